"""The sandbox's errors: Slack's own, and what a person could not do."""

from typing import Any


class SlackError(Exception):
    """A Web API call that Slack would answer with `{"ok": false, "error": code}`."""

    def __init__(self, code: str, **details: Any) -> None:
        super().__init__(code)
        self.code = code
        self.details = details


class Refused(Exception):
    """Something that a person could not do in Slack's client, such as press a missing button."""
