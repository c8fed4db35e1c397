"""The Slack app's manifest."""

import io
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from .config.settings import http_url
from .errors import StartupError

_EVENTS_PATH = "/slack/events"


def manifest() -> dict[str, Any]:
    described: dict[str, Any] = YAML(typ="safe").load(manifest_text())
    return described


def manifest_text(public_url: str | None = None) -> str:
    """Return the manifest for Socket Mode or, given the gateway's address, for HTTP mode."""
    if public_url is None:
        return (files(__package__) / "manifest.yml").read_text()
    described, url = manifest(), _events_url(public_url)
    settings = described["settings"]
    settings["socket_mode_enabled"] = False
    settings["interactivity"]["request_url"] = url
    settings["event_subscriptions"]["request_url"] = url
    for command in described["features"]["slash_commands"]:
        command["url"] = url
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096  # Or a long address is moved to a line of its own.
    yaml.dump(described, text)
    return text.getvalue()


def creation_link(text: str) -> str:
    """Return a link at which Slack offers to create an app from this manifest."""
    return f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(text, safe='')}"


def bot_events(path: Path | None = None) -> list[str]:
    """Return the events in our manifest, or in an installed app's (YAML or JSON)."""
    try:
        described = YAML(typ="safe").load(path.read_text()) if path else manifest()
        subscriptions = described["settings"].get("event_subscriptions") or {}
        return list(subscriptions.get("bot_events") or ())
    except OSError as error:
        raise StartupError(f"{path} cannot be read: {error.strerror}.") from None
    except (YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StartupError(f"{path} is not a Slack app's manifest.") from None


def _events_url(public_url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(http_url(public_url))
        if parts.scheme == "https" and not (parts.query or parts.fragment):
            return public_url.rstrip("/").removesuffix(_EVENTS_PATH) + _EVENTS_PATH
    raise StartupError("--url takes the gateway's public address, such as https://hitl.example.com")
