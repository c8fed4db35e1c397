"""Runs each case of the table against every front in `fronts/`.

A module there lists its `FRONTS`. Each is a `Front`, which gives a model's calls to `tools.TOOLS`.
"""

import importlib
from pathlib import Path

import pytest

from tests.sdk.gate import tools

_MODULES = sorted((Path(__file__).parent / "fronts").glob("*.py"))
FRONTS = [
    front
    for each in _MODULES
    for front in importlib.import_module(f"tests.sdk.gate.fronts.{each.stem}").FRONTS
]


def pytest_generate_tests(metafunc):
    if "front" in metafunc.fixturenames:
        needed = {mark.args[0] for mark in metafunc.definition.iter_markers("needs")}
        fit = [each for each in FRONTS if needed <= each.traits]
        sample = metafunc.definition.get_closest_marker("sample")
        cases = []
        for each in fit:
            is_repeat = sample and each.name not in sample.args
            marks = [*each.marks, *[pytest.mark.release] * bool(is_repeat)]
            cases.append(pytest.param(each, id=each.name, marks=marks))
        metafunc.parametrize("front", cases, indirect=True)


@pytest.fixture
async def front(request, ruled, tmp_path, monkeypatch):
    (log := tmp_path / "ran.jsonl").touch()
    monkeypatch.setenv(tools.LOG, str(log))
    async with request.param.serving(ruled) as front:
        yield front
