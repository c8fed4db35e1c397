"""Checking that the audit has somewhere to go, and for how long Redis can hold it if not."""

from redis.exceptions import RedisError

from hgateway_routing.audit.archive import Archive
from hgateway_routing.audit.events import EntryId
from hgateway_routing.audit.log import END
from hgateway_routing.audit.stream import AuditStream, Usage
from hgateway_routing.errors import AuditIncomplete
from hgateway_routing.findings import Finding, failure, ok, warning
from hgateway_routing.store.admission import CEILING
from hgateway_routing.store.keyspace import Keyspace

from ..config.archive import open_archive
from ..config.settings import Settings
from ..errors import StartupError
from ..redis.connect import connected

_DAY = 86400
_MAKE_ROOM = (
    "Set HGATEWAY_ARCHIVE, which loses nothing. Or run `hgateway audit drop-calls --before 1d`, "
    "which keeps people's decisions."
)


async def audit_findings(settings: Settings) -> list[Finding]:
    """Check the archive. The private Redis is not asked, since a running gateway may hold it."""
    usage, lately = None, 0
    try:
        if settings.redis_url:
            async with connected(settings) as redis:
                stream = AuditStream(Keyspace(redis, settings.hgateway_redis_prefix))
                usage = await stream.usage()
                _, first, last = await stream.locate(EntryId.at(usage.now - _DAY), END)
                lately = last - first + 1
    except (StartupError, RedisError):
        # The checks of Redis have said why.
        return []
    if settings.archive:
        return [await _archive(open_archive(settings, settings.archive), usage)]
    assert usage
    if usage.head:
        fact = "Redis records an archive of the audit, but HGATEWAY_ARCHIVE is not set."
        return [failure(fact, "Set it as on the other replicas.")]
    return [forecast(usage, lately, settings.hgateway_audit_retention_days)]


async def _archive(archive: Archive, usage: Usage | None) -> Finding:
    try:
        if usage and usage.head:
            await archive.head(usage.head)
        await archive.probe()
    except AuditIncomplete as error:
        remedy = "Check HGATEWAY_ARCHIVE and its credentials. Every replica needs the same archive."
        return failure(f"The audit cannot be archived: {error.problems[0]}.", remedy)
    return ok(f"The audit is archived in {archive.place}.")


def forecast(usage: Usage, lately: int, retention_days: float) -> Finding:
    """Say when Redis will refuse calls, if the audit goes on growing as in the last day."""
    each = usage.stream_bytes / max(1, usage.entries)
    daily = each * lately * _DAY / min(max(usage.oldest_seconds, 60), _DAY)
    fact = f"The audit has no archive, and grows in Redis by {daily / 2**20:,.1f} MiB a day."
    if not usage.limit:
        level = f"{daily * retention_days / 2**20:,.0f} MiB"
        words = f"{fact} Redis has no memory limit, and would need {level} for its retention."
        return warning(words, _MAKE_ROOM) if daily * retention_days > 2**30 else ok(words)
    room = max(0, usage.limit * CEILING - usage.used)
    if not daily or daily * retention_days - usage.stream_bytes < room:
        return ok(f"{fact} Redis has room for all {retention_days:,.0f} days of its retention.")
    return warning(
        f"{fact} It has {room / daily:,.1f} days left until calls are refused.", _MAKE_ROOM
    )
