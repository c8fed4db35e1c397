import pytest

from tests.server.console.support import Browser, start


@pytest.fixture
def rules():
    """More of the configuration file. A test parametrizes this."""
    return ""


@pytest.fixture
async def gateway(idle_gateway, rules):
    return await start(idle_gateway, rules)


@pytest.fixture
async def browser(gateway):
    """Makes a browser, signed in as this person if one is named."""
    made = []

    async def browser(name=None):
        made.append(one := Browser(gateway))
        if name:
            assert (await one.sign_in(name)).status == 200
        return one

    yield browser
    for each in made:
        await each.http.aclose()


@pytest.fixture
async def ana(browser):
    return await browser("ana")
