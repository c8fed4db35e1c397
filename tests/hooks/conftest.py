import pytest

from tests.support.hooks import Laptop


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)
