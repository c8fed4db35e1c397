"""Prints what is public in whichever release is importable, as JSON.

`offers` are things that a program may rely on, so a release may only add to them. `demands` are
what a caller has to give, by callable, so a release may only take from them.
"""

import importlib
import inspect
import json
import pkgutil
from collections import defaultdict
from inspect import Parameter

import typer.main

import hgateway_sdk
from hgateway_server import cli

offers = set()
demands = defaultdict(list)


def is_public(dotted_name):
    return not any(part.startswith("_") for part in dotted_name.split("."))


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("hgateway_sdk")


def note_module(module):
    offers.add(module.__name__)
    own = [name for name, value in vars(module).items() if is_public(name) and is_ours(value)]
    defined = [name for name in own if vars(module)[name].__module__ == module.__name__]
    for name in getattr(module, "__all__", defined):
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        offers.add(path)
        if inspect.isclass(value):
            note_class(path, value)
        elif inspect.isfunction(value):
            note_signature(path, value)


def note_class(path, cls):
    offers.update(f"{path} is a {base.__name__}" for base in cls.__mro__ if is_nameable(base))
    ours = [base for base in cls.__mro__ if is_ours(base)]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    # A framework's hook is for the framework to call, so we may stop overriding one.
    names -= {name for base in cls.__mro__ if base not in ours for name in vars(base)}
    for name in filter(is_public, names):
        offers.add(f"{path}.{name}")
        if inspect.isroutine(method := getattr(cls, name, None)) and is_ours(method):
            note_signature(f"{path}.{name}", method)
    # Typed dicts and plain exceptions have a constructor with no signature.
    if inspect.isfunction(cls.__init__):
        note_signature(path, cls)


def is_nameable(base):
    return base.__name__ in hgateway_sdk.__all__ or base.__module__ == "builtins"


def note_signature(path, function):
    required = demands[path]
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            offers.add(f"{path} takes {each.kind.description} arguments")
            continue
        if each.kind is not Parameter.KEYWORD_ONLY:
            offers.add(f"{path} takes {each.name} at position {position}")
        if each.kind is not Parameter.POSITIONAL_ONLY:
            offers.add(f"{path} takes {each.name}=")
        if each.default is Parameter.empty:
            required.append(each.name)


def note_command(path, command):
    offers.add(path)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments]
    offers.update(f"{path} takes argument {position}" for position in range(len(arguments)))
    offers.update(f"{path} {flag}" for each in options for flag in each.opts + each.secondary_opts)
    demands[path] = [
        *(f"argument {position}" for position, each in enumerate(arguments) if each.required),
        *(each.opts[0] for each in options if each.required),
    ]
    for name, subcommand in getattr(command, "commands", {}).items():
        note_command(f"{path} {name}", subcommand)


if __name__ == "__main__":
    note_module(hgateway_sdk)
    for found in pkgutil.walk_packages(hgateway_sdk.__path__, "hgateway_sdk."):
        if is_public(found.name):
            note_module(importlib.import_module(found.name))
    note_command("hgateway", typer.main.get_command(cli.app))
    files = [hgateway_sdk.__file__, cli.__file__]
    print(json.dumps({"files": files, "offers": sorted(offers), "demands": demands}))
