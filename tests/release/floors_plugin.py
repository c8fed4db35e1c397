"""Stands in for tests/conftest.py in `scripts/floors.sh`, where there is no gateway to import."""

import pytest


@pytest.fixture(autouse=True)
def _empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
