import asyncio

import httpx
import pytest
import structlog

from hgateway_server.config.settings import load_settings
from hgateway_server.dev.gateway import dev_gateway
from hgateway_server.errors import StartupError
from tests.server.console.support import Browser, link_for, start


async def test_a_link_is_private_survives_previews_and_works_once(browser, slack):
    link = await link_for(slack, "ana")
    first, second = await browser(), await browser()

    forms = [await each.get(link) for each in (first, second)]
    assert "Continue as Ana" in forms[0].text
    assert (await first.get()).status == 401
    pages = await asyncio.gather(*(form.press("Sign in") for form in forms))

    assert sorted(page.status for page in pages) == [200, 401]
    assert "no longer works" in (await first.get(link)).text
    assert slack.messages("#general") == []


async def test_links_and_sign_ins_end_by_themselves(ana, gateway, slack):
    link, keyspace = await link_for(slack, "ana"), gateway.core.keyspace
    now = await keyspace.now()
    for kind, seconds in {"sign-in-links": 300, "sign-ins": 12 * 3600}.items():
        key = keyspace.key(kind, slack.user("ana").id)
        [(hashed, ends)] = await keyspace.redis.zrange(key, 0, -1, withscores=True)
        assert seconds - 60 < ends - now <= seconds
        assert hashed not in link + str(ana.http.cookies)
        await keyspace.redis.zincrby(key, -seconds - 1, hashed)

    assert [(await ana.get(each)).status for each in (link, "/console")] == [401, 401]


async def test_a_link_signs_in_nobody_else_and_is_no_cookie(browser, slack):
    link, visitor = await link_for(slack, "ana"), await browser()
    as_ada = link.replace(slack.user("ana").id, slack.user("ada").id)
    visitor.http.cookies.set("hgateway_console", link.partition("=")[2])

    assert (await visitor.http.post(as_ada)).status_code == 401
    assert (await visitor.get()).status == 401


@pytest.mark.parametrize("name", ["ana", "ada"])
async def test_someone_who_has_left_loses_access_for_good(browser, slack, name):
    theirs, link = await browser(name), await link_for(slack, name)

    slack.user(name).deleted = True
    assert (await theirs.http.post(link)).status_code == 401
    assert (await theirs.get()).status == 401
    slack.user(name).deleted = False

    assert (await theirs.get()).status == 401


async def test_sign_ins_can_be_ended(browser):
    phone, desk, tablet = [await browser("ana") for _ in range(3)]
    copied = await browser()
    copied.http.cookies.update(phone.http.cookies)

    await (await phone.get("/console/account")).press("Sign out")
    assert [(await each.get()).status for each in (copied, desk)] == [401, 200]
    await (await desk.get("/console/account")).press("Sign out everywhere")

    assert (await tablet.get()).status == 401


async def test_an_operator_signs_someone_else_out(ana, browser):
    account = await (await browser("otto")).get("/console/account")

    refused = await account.press("End their sign-ins", {"Email": "anna@example.com"})
    assert (refused.status, refused.value("Email")) == (422, "anna@example.com")
    done = await refused.press("End their sign-ins", {"Email": "ana@example.com"})

    assert "Ana is signed out everywhere" in done.text
    assert (await ana.get()).status == 401


async def test_a_cards_link_leads_to_its_request_after_signing_in(browser, gateway, slack):
    request_id = await gateway.ask("Ship it?")
    card, visitor = await slack.wait_for_message("#ops"), await browser()
    address = f"{gateway.url}/console/requests/{request_id}"
    assert f"<{address}|Open in the console>" in str(card.blocks)

    turned_away = await visitor.get(address)
    assert "/hgateway console" in turned_away.text
    assert "Ship it?" not in turned_away.text

    assert (await visitor.sign_in("ana")).all("h1") == ["Ship it?"]


async def test_behind_an_https_proxy_the_cookie_is_secure(idle_gateway, slack):
    gateway = await start(idle_gateway, hgateway_public_url="https://acme.example/gate/")
    link = await link_for(slack, "ana")
    assert link.startswith("https://acme.example/gate/console/sign-in?")

    async with httpx.AsyncClient() as proxy:
        own = link.replace("https://acme.example/gate", gateway.url)
        reply = await proxy.post(own, headers={"Origin": "https://acme.example"})

    flags = set(reply.headers["Set-Cookie"].split("; "))
    assert {"HttpOnly", "SameSite=Lax", "Secure", "Path=/gate/console"} <= flags
    assert reply.headers["Location"] == "/gate/console"


async def test_no_token_is_logged(browser, slack):
    visitor = await browser()
    with structlog.testing.capture_logs() as lines:
        link = await link_for(slack, "ana")
        await visitor.http.put(link)
        await visitor.http.post(link)
        await visitor.http.post(link)

    assert {"http_call_failed", "console_signed_in"} <= {line["event"] for line in lines}
    for token in (link.partition("=")[2], visitor.http.cookies["hgateway_console"]):
        assert token.partition(".")[2] not in str(lines)


async def test_without_a_public_url_there_is_no_console(idle_gateway, slack):
    gateway = await idle_gateway.start()
    await gateway.ask()
    await slack.person("ana").command("/hgateway console")

    assert "HGATEWAY_PUBLIC_URL" in slack.person("ana").notices[-1]
    assert (await gateway.http.get("/console")).status_code == 404
    assert "console" not in (await slack.wait_for_message("#ops")).text


async def test_in_dev_ana_is_an_admin_and_ben_is_not():
    async with dev_gateway(load_settings(port=0), with_console=True) as local:
        for name, status in {"ana": 200, "ben": 403}.items():
            theirs = Browser(local)
            await theirs.sign_in(name)

            assert (await theirs.get("/console/overview")).status == status
            await theirs.http.aclose()


@pytest.mark.parametrize(
    "url",
    ["acme.example", "https://a.example/?x", "https://u:p@a.example", "https://a.example/console"],
)
def test_a_public_url_that_would_give_broken_links_is_refused(url):
    with pytest.raises(StartupError, match="HGATEWAY_PUBLIC_URL: must be"):
        load_settings(hgateway_public_url=url)
