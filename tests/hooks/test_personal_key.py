"""An engineer's whole path: a key from Slack, two commands, and a card in their own messages."""

from tests.support.admin import hgateway, write
from tests.support.keys import take_key


async def test_from_a_key_in_slack_to_a_card_of_ones_own(
    idle_gateway, laptop, slack, ana, admin, background
):
    write("agents: {engineers: {people: {groups: finance-leads}, include: [coding]}}")
    gateway = await idle_gateway.start()
    await laptop.install("claude", gateway.url, HGATEWAY_AGENT_API_KEY=await take_key(ana))
    assert (await laptop.command("doctor")).status == 0

    pushing = background(laptop.shell("git push --force"))
    await ana.click(await slack.wait_for_message("@ana", "git push --force"), "Approve")
    assert (await pushing).answer["hookSpecificOutput"]["permissionDecision"] == "allow"

    await hgateway("keys", "revoke", "--user", "ana@example.com")
    assert "an operator revoked it" in (await laptop.shell("ls")).refusal
