"""Every route, as every role. What each should admit is stated here, apart from the table."""

import pytest

from hgateway_server.console.routes import TABLE

PEOPLE = [None, "ana", "audrey", "otto", "ada"]
NOBODY, ANYONE, AUDITOR, OPERATOR, ADMIN = range(5)
LEAST = {
    "GET /static/{name}": NOBODY,
    "GET /sign-in": NOBODY,
    "POST /sign-in": NOBODY,
    "GET ": ANYONE,
    "GET /inbox/rows": ANYONE,
    "POST /inbox/ticked": ANYONE,
    "GET /inbox/review": ANYONE,
    "POST /inbox/review": ANYONE,
    "GET /account": ANYONE,
    "GET /keys": ANYONE,
    "POST /keys": ANYONE,
    "POST /keys/revoke": ANYONE,
    "POST /sign-out": ANYONE,
    "POST /sign-ins/end": OPERATOR,
    "GET /requests/{id}": ANYONE,
    "GET /requests/{id}/news": ANYONE,
    "GET /requests/{id}/value": ANYONE,
    "GET /requests/{id}/session": ANYONE,
    "POST /requests/{id}/ask": ANYONE,
    "POST /requests/{id}/answer": ANYONE,
    "GET /requests/{id}/grant": ANYONE,
    "POST /requests/{id}/grant": ANYONE,
    "POST /requests/{id}/revoke": ANYONE,
    "POST /pause": OPERATOR,
    "POST /unpause": OPERATOR,
    "GET /overview": AUDITOR,
    "GET /requests": AUDITOR,
    "GET /decisions": AUDITOR,
    "GET /decisions/rows": AUDITOR,
    "GET /decisions/export": AUDITOR,
    "GET /decision/{id}": AUDITOR,
    "GET /decision/{id}/session": AUDITOR,
    "GET /rules": AUDITOR,
    "GET /rules/suggestions": AUDITOR,
    "POST /rules/try": AUDITOR,
    "POST /requests/{id}/withdraw": OPERATOR,
    "POST /requests/{id}/retry": OPERATOR,
    "POST /requests/{id}/dismiss": OPERATOR,
    "GET /requests/{id}/override": ADMIN,
    "POST /requests/{id}/override": ADMIN,
}
# Signing out comes last, for the sake of the others.
ROUTES = sorted(TABLE, key=lambda route: route.path == "/sign-out")


def address(route, request_id):
    return "/console" + route.path.format(id=request_id, name="console.js")


def test_every_route_is_listed_here():
    assert {f"{route.method} {route.path}" for route in TABLE} == set(LEAST)


@pytest.mark.parametrize("rank", range(5), ids=map(str, PEOPLE))
async def test_each_role_is_admitted_where_it_should_be(browser, gateway, rank):
    request_id, theirs = await gateway.ask("A secret plan?"), await browser(PEOPLE[rank])
    form = {"csrf": await theirs.csrf()} if rank else {}

    for route in ROUTES:
        data = form if route.method == "POST" else None
        reply = await theirs.http.request(
            route.method, address(route, request_id), data=data, follow_redirects=False
        )

        if rank < LEAST[f"{route.method} {route.path}"]:
            assert reply.status_code == (403 if rank else 401), route.path
            assert "secret plan" not in reply.text
        elif route.path != "/sign-in":
            # A 403 here is about this request, and not the route.
            assert reply.status_code in (200, 303, 403, 404, 409, 422), route.path
            assert "takes the role" not in reply.text and "was changed" not in reply.text
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert "unsafe" not in reply.headers["Content-Security-Policy"]
        assert (reply.headers["Cache-Control"] == "no-store") != ("static" in route.path)


async def test_no_form_counts_without_its_token_or_from_another_site(browser, gateway):
    request_id, ada, other = await gateway.ask(), await browser("ada"), await browser("ada")
    own = {"csrf": await ada.csrf()}
    attempts = [
        (own, {"Origin": "https://elsewhere.example"}),
        (own, {"Origin": "null"}),
        (own, {"Sec-Fetch-Site": "same-site"}),
        ({}, {}),
        ({"csrf": "é"}, {}),
        ({"csrf": await other.csrf()}, {}),
    ]

    for route in (each for each in ROUTES if each.method == "POST"):
        for form, headers in attempts[: 3 if route.path == "/sign-in" else None]:
            reply = await ada.http.post(address(route, request_id), data=form, headers=headers)

            assert reply.status_code == 403, (route.path, form, headers)
            assert "Nothing was changed" in reply.text


async def test_a_private_request_is_shown_on_no_route_to_an_outsider(browser, gateway, slack):
    request_id = await gateway.ask("A secret plan?", channels=["#finance"])
    await slack.wait_for_message("#finance")
    slack.add_user("zed")
    zed, request = await browser("zed"), await gateway.core.store.get(request_id)
    sent = {"csrf": await zed.csrf(), "id": request_id, "editing": "yes", "input0": "0"}

    for route in ROUTES:
        for more in ({}, {"digest": request.digest}, {"digest": request.digest, "preview": "yes"}):
            data = sent | more if route.method == "POST" else None
            path = f"{address(route, request_id)}?id={request_id}"
            reply = await zed.http.request(route.method, path, data=data)

            assert "secret plan" not in reply.text, route.path
            assert "{id}" not in route.path or reply.status_code == 403, route.path
    assert (await gateway.status(request_id))["state"] == "pending"


async def test_what_goes_wrong_is_a_page_that_says_so(ana, slack):
    for path in ("nowhere", "static/nothing.js", "requests/hitl_gone"):
        page = await ana.get(f"/console/{path}")
        assert (page.status, page.all("h1")) == (404, ["Not found"])
    assert (await ana.get("/console/")).all("h1") == ["Inbox"]
    assert (await ana.http.post("/console/sign-out", content=b"a" * 2**21)).status_code == 413
    assert (await ana.http.post("/console/sign-out", content=b"a&" * 3000)).status_code == 413

    slack.faults.add("users.info", error="internal_error", times=9)
    page = await ana.get()

    assert (page.status, page.all("h1")) == (503, ["Slack is not answering"])


async def test_nonsense_in_an_address_or_a_form_fails_no_route(browser, gateway):
    request_id, ada = await gateway.ask(), await browser("ada")
    names = "agent key stage cursor span where since page id token format edit entry back tap "
    names += "waive input0 reason question tool args state person ticked answer stated"
    own = f"csrf={await ada.csrf()}&digest={(await gateway.core.store.get(request_id)).digest}"

    for route in ROUTES[:-1]:
        for value in ("%ff%ed%a0%80", "%00%0a", "-1"):
            given = "&".join(f"{name}={value}" for name in names.split())
            body = f"{own}&editing=yes&{given}" if route.method == "POST" else None
            path = f"{address(route, request_id)}?{given}"

            assert (await ada.http.request(route.method, path, content=body)).status_code < 500, (
                path
            )
