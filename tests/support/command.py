"""The `hgateway` command, run in this process: starting another takes a second each time."""

import asyncio
import io
import os
import sys
import threading
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import structlog

from hgateway_server.cli import app

# The environment and the standard streams belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str


class _Capture(io.StringIO):
    """Keeps what the command writes. The test's gateway logs from the main thread, and passes."""

    def __init__(self, stream):
        super().__init__()
        self._stream = stream

    def write(self, text):
        is_gateways = threading.current_thread() is threading.main_thread()
        return self._stream.write(text) if is_gateways else super().write(text)


async def hgateway(*arguments, **variables):
    """Run a command. Without a Slack address of the test's own, it has none that works.

    `serve`, `dev` and `demo` handle signals, and so need a process of their own.
    """
    return await asyncio.to_thread(_run, arguments, variables)


def _run(arguments, variables):
    with _ONE_AT_A_TIME, ExitStack() as stack:
        env = {"SLACK_API_URL": "http://127.0.0.1:1/api/", **os.environ, **variables}
        stack.enter_context(patch.dict(os.environ, env))
        _undo_log_settings(stack)
        out = stack.enter_context(redirect_stdout(_Capture(sys.stdout)))
        err = stack.enter_context(redirect_stderr(_Capture(sys.stderr)))
        try:
            app([str(each) for each in arguments], prog_name="hgateway")
        except SystemExit as ending:
            return Ran(ending.code or 0, out.getvalue(), err.getvalue())
        raise AssertionError("The command did not exit.")


def _undo_log_settings(stack):
    """A logger cached under the command's settings would be deaf to later tests' `capture_logs`."""
    configure = structlog.configure

    def uncached(**settings):
        configure(**settings | {"cache_logger_on_first_use": False})

    stack.callback(configure, **structlog.get_config())
    stack.enter_context(patch("structlog.configure", uncached))
    stack.enter_context(patch("logging.basicConfig"))
