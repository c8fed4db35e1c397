"""A Redis server of our own, for a gateway that was given none."""

import asyncio
import fcntl
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import structlog
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from ..errors import StartupError

log = structlog.get_logger()

# Redis stops when our end of its standard input closes, which happens even on `kill -9`.
_STOP_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@"'
_LONGEST_SOCKET_PATH = 100
_LOCK_SECONDS = 5


@asynccontextmanager
async def private_redis(data_dir: Path) -> AsyncIterator[str]:
    """Run Redis on a Unix socket, writing every change to disk. Yields the socket's path."""
    with ExitStack() as stack:
        folder, lock = _open(data_dir, stack)
        await _acquire(lock, folder)
        socket = str(folder / "redis.sock")
        if len(socket.encode()) > _LONGEST_SOCKET_PATH:
            short = stack.enter_context(tempfile.TemporaryDirectory(prefix="hgateway-", dir="/tmp"))
            socket = f"{short}/redis.sock"
        server = _Server(folder, socket, lock)
        try:
            await server.start()
            supervisor = asyncio.create_task(server.keep_running())
            try:
                yield socket
            finally:
                supervisor.cancel()
        finally:
            await server.stop()


class _Server:
    def __init__(self, folder: Path, socket: str, lock: IO[str]) -> None:
        self._folder, self._socket, self._lock = folder, socket, lock
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        options = {
            "port": "0",
            "unixsocket": self._socket,
            "unixsocketperm": "700",
            "dir": str(self._folder),
            "logfile": "redis.log",
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        self._process = process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _STOP_WITH_PARENT, "sh", server_program()),
            *(word for name, value in options.items() for word in (f"--{name}", value)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            # Its own session, so that Ctrl-C does not stop it before we have drained.
            start_new_session=True,
            # It holds the lock too, so that no successor opens the files while it still writes.
            pass_fds=[self._lock.fileno()],
        )
        async with Redis(unix_socket_path=self._socket, retry=Retry(NoBackoff(), 0)) as redis:
            while process.returncode is None:
                with suppress(RedisError):
                    await redis.dbsize()
                    return
                await asyncio.sleep(0.02)
        raise StartupError(f"Redis would not start. Its reason is in {self._folder}/redis.log.")

    async def keep_running(self) -> None:
        """Restart the server whenever it stops, until cancelled."""
        while True:
            if self._process:
                log.error("private_redis_stopped", status=await self._process.wait())
                await self.stop()
            try:
                await self.start()
            except (StartupError, OSError) as error:
                log.error("private_redis_not_started", error=str(error))
            await asyncio.sleep(1)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            await process.wait()


def server_program() -> str:
    if program := shutil.which("redis-server") or shutil.which("valkey-server"):
        return program
    raise StartupError(
        "There is no redis-server or valkey-server on PATH. Install one "
        "(apt install redis-server, or brew install redis), or set REDIS_URL."
    )


def _open(data_dir: Path, stack: ExitStack) -> tuple[Path, IO[str]]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return data_dir.resolve(), stack.enter_context((data_dir / "lock").open("w"))
    except OSError as error:
        raise StartupError(
            f"Cannot keep data in {data_dir}: {error.strerror}. Set HGATEWAY_DATA_DIR or REDIS_URL."
        ) from None


async def _acquire(lock: IO[str], folder: Path) -> None:
    """Lock the folder, allowing a moment for the Redis of a killed gateway to exit."""
    for _ in range(_LOCK_SECONDS * 20):
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        await asyncio.sleep(0.05)
    raise StartupError(
        f"Another gateway is using {folder}. Stop it, or set another HGATEWAY_DATA_DIR. "
        "Replicas share a REDIS_URL."
    )
