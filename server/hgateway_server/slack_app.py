"""The Slack app's manifest."""

from importlib.resources import files
from typing import Any

import yaml


def manifest() -> dict[str, Any]:
    described: dict[str, Any] = yaml.safe_load((files(__package__) / "manifest.yml").read_text())
    return described
