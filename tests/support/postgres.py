"""A real Postgres of the test's own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pg8000.native

from tests.support.servers import child, free_port, wait_until_up

# Debian and Homebrew keep the server's programs off PATH.
PLACES = ("usr/lib/postgresql/*", "opt/homebrew/opt/postgresql*", "usr/local/opt/postgresql*")


@contextmanager
def postgres_server():
    """Start a server, and yield a connection to it."""
    installed = (each for place in PLACES for each in Path("/").glob(f"{place}/bin/initdb"))
    initdb = shutil.which("initdb") or next(installed, None)
    assert initdb, "Postgres is missing. Install it with: make postgres"
    # Postgres refuses to run as root, and other users cannot enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        data, log, port = Path(folder, "data"), Path(folder, "log"), free_port()
        create = [
            initdb,
            "-D",
            data,
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, cwd=folder, **user)
        program = Path(initdb).resolve().with_name("postgres")
        serve = [program, "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]

        def connect():
            return pg8000.native.Connection("test", "127.0.0.1", "postgres", port)

        with child(serve, log, cwd=folder, **user) as process:
            try:
                with wait_until_up(process, connect, pg8000.native.Error, log) as connection:
                    yield connection
            finally:
                # Killing it would leave its workers and shared memory behind.
                process.send_signal(signal.SIGQUIT)
                process.wait()
