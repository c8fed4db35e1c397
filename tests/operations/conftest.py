import shutil

import pytest

from hgateway_server.config import reload
from tests.operations.support import EXAMPLE, WEBHOOK_SECRET, Admin
from tests.support.harness import ADMIN_TOKEN


@pytest.fixture(autouse=True)
def _quick_reloads(monkeypatch):
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.02)


@pytest.fixture
def admin(idle_gateway, monkeypatch):
    monkeypatch.setenv("HGATEWAY_ADMIN_TOKEN", ADMIN_TOKEN)
    return Admin(idle_gateway)


@pytest.fixture
def example(monkeypatch):
    """The example file in the working directory, with the variables that it names."""
    shutil.copy(EXAMPLE, "hgateway.yml")
    monkeypatch.setenv("BILLING_KEY", "billing-key")
    monkeypatch.setenv("SUPPORT_KEY", "support-key")
    monkeypatch.setenv("SUPPORT_WEBHOOK_SECRET", WEBHOOK_SECRET)
