from tests.agents.conftest import background, client, configure  # noqa: F401
