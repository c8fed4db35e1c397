import pytest

from tests.support.node import built


@pytest.fixture(autouse=True)
def _built():
    built("table.js")
