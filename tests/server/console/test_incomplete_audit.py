"""The console over an archive, and over a gap in it."""

import httpx
import pytest

from tests.routing.audit.support import file, seal
from tests.support.callers import Caller
from tests.support.past import write_past


async def test_a_missing_file_is_said_and_fails_the_export(gateway, browser, redis_prefix):
    await gateway.stop(), await gateway.start(hgateway_archive="audit")
    await write_past(gateway.core.keyspace.redis, redis_prefix, 40)
    head = await seal(Caller(gateway), 100)
    audrey = await browser("audrey")
    page = await audrey.get("/console/decisions")
    assert "The search is complete" in page.text
    assert "Run" in (await page.follow("Run")).text

    file(head.number).unlink()
    page = await audrey.get("/console/decisions")
    assert "is missing" in page.text and "The search is complete" not in page.text
    assert "is missing" in (await audrey.get("/console/rules/suggestions")).text
    with pytest.raises(httpx.HTTPError):
        await audrey.get("/console/decisions/export")
