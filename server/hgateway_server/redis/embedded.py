"""A Redis server of our own, for a gateway that was given none."""

import asyncio
import fcntl
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO

import structlog
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from ..config.settings import Settings
from ..errors import StartupError
from .memory import default_limit

log = structlog.get_logger()

# Redis stops when our end of its standard input closes, which happens even on `kill -9`.
_STOP_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@"'
_LONGEST_SOCKET_PATH = 100
_LOCK_SECONDS = 5
_CRASHES, _CRASHES_KEPT = "redis.crashes", timedelta(days=7)


@asynccontextmanager
async def private_redis(settings: Settings, on_crash: Callable[[str], None]) -> AsyncIterator[str]:
    """Run Redis on a Unix socket, writing every change to disk. Yields the socket's path."""
    with ExitStack() as stack:
        folder, lock = _open(settings.hgateway_data_dir, stack)
        await _acquire(lock, folder)
        socket = str(folder / "redis.sock")
        if len(socket.encode()) > _LONGEST_SOCKET_PATH:
            short = stack.enter_context(tempfile.TemporaryDirectory(prefix="hgateway-", dir="/tmp"))
            socket = f"{short}/redis.sock"
        server = _Server(folder, socket, lock, memory_limit(settings))
        try:
            await server.start()
            supervisor = asyncio.create_task(server.keep_running(on_crash))
            try:
                yield socket
            finally:
                supervisor.cancel()
        finally:
            await server.stop()


class _Server:
    def __init__(self, folder: Path, socket: str, lock: IO[str], memory: int) -> None:
        self._folder, self._socket, self._lock, self._memory = folder, socket, lock, memory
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
            "maxmemory": str(self._memory),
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

    async def keep_running(self, on_crash: Callable[[str], None]) -> None:
        """Restart the server whenever it stops, until cancelled."""
        while True:
            if self._process:
                status = await self._process.wait()
                log.error("private_redis_stopped", status=status)
                _note_crash(self._folder)
                remedy = crash_remedy(self._folder)
                on_crash(f"The private Redis crashed with status {status}. {remedy}")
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


def memory_limit(settings: Settings) -> int:
    return int(settings.hgateway_redis_memory or default_limit())


def crash_remedy(folder: Path) -> str:
    return f"Read {folder}/redis.log. If it ran out of memory, lower HGATEWAY_REDIS_MEMORY."


def recent_crashes(folder: Path) -> list[str]:
    """List the times of the last week's crashes, oldest first."""
    oldest = (datetime.now(UTC) - _CRASHES_KEPT).isoformat()
    try:
        return [at for at in (folder / _CRASHES).read_text().split() if at > oldest]
    except OSError:
        return []


def _note_crash(folder: Path) -> None:
    times = *recent_crashes(folder), datetime.now(UTC).isoformat(timespec="seconds")
    # A full disk may be what stopped it.
    with suppress(OSError):
        (folder / _CRASHES).write_text("\n".join(times))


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
