"""The gateway is killed as a budget or a grant is drawn on, and the call is counted once."""

import httpx
import pytest

from tests.routing.allowances.test_grants import ARGS, allow_for, is_covered, made, offering
from tests.support.agents import shows
from tests.support.callers import allow
from tests.support.repeats import for_release
from tests.support.replicas import killed_at

pytestmark = pytest.mark.slow

TWO_CALLS = {
    "budget": allow("true") | {"budget": {"count": 2, "per": "1h"}},
    "grant": offering(uses=2),
}


@pytest.mark.parametrize("moment", ["after", *for_release("before")])
@pytest.mark.parametrize("allowance", TWO_CALLS)
async def test_a_call_that_is_repeated_after_a_kill_draws_once(
    allowance, moment, start, slack, tmp_path
):
    call = await start(TWO_CALLS[allowance])
    if allowance == "grant":
        await made(call)
        await shows(slack, await allow_for(slack), "Allowed until")

    event = "decided" if allowance == "budget" else "resolved"
    async with killed_at(f"{moment}:{event}", call.gateway, tmp_path):
        with pytest.raises(httpx.TransportError):
            await call("restart", ARGS, call_id="lost")

    assert (await call("restart", ARGS, call_id="lost"))["verdict"] == "allow"
    assert [await is_covered(call) for _ in range(2)] == [True, False]
