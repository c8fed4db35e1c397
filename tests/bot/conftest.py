import pytest


@pytest.fixture
def ana(slack):
    return slack.person("ana")


@pytest.fixture
def ben(slack):
    return slack.person("ben")


@pytest.fixture
def ask(gateway, slack):
    """Ask as `gateway.ask` does, and return the request's id and its card."""

    async def ask(*content, where="#ops", **options):
        seen = len(slack.messages(where))
        place = {"channels": [where]}
        if where.startswith("@"):
            place = {"channels": [], "users": [slack.user(where).id]}
        request_id = await gateway.ask(*content, **place, **options)
        return request_id, (await slack.until(lambda: slack.messages(where)[seen:]))[0]

    return ask


@pytest.fixture
def response(gateway):
    async def response(request_id):
        return (await gateway.outcome(request_id))["response"]

    return response
