import pytest

from tests.support.keys import KEY, Holder


@pytest.fixture
def rules():
    return "agents: {engineers: {people: true}}"


async def test_a_person_takes_a_key_sees_it_once_and_revokes_it(gateway, ana):
    page = await (await ana.get("/console/account")).follow("Take or revoke a key")
    page = await page.press("New key for engineers")
    agent = Holder(gateway, KEY.search(page.text)[0])
    assert f"HGATEWAY_URL={gateway.url} hgateway-hook install claude" in page.text
    assert await agent.refusal() is None

    page = await ana.get("/console/keys")
    assert not KEY.search(page.text)
    assert "All of your keys have ended." in (await page.press("Revoke all my keys")).text
    assert "revoked" in await agent.refusal()


async def test_a_guest_is_told_why_there_is_none(browser):
    gus = await browser("gus")
    page = await gus.get("/console/keys")
    assert ("full members" in page.text, page.buttons) == (True, [])
    sent = {"csrf": await gus.csrf(), "agent": "engineers"}
    assert (await gus.http.post("/console/keys", data=sent)).status_code == 409
