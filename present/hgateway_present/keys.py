"""What a person is told with a new personal key."""

import shlex

from hgateway_routing.keys.records import LIFETIME_DAYS

HOW = "Run these, and paste the key when asked. Instead of claude: codex, gemini or cursor."
CARE = (
    f"It is shown only now, and works for {LIFETIME_DAYS} days. "
    "Whoever has it can run an agent in your name."
)


def commands(gateway_url: str | None) -> str:
    """Write the commands that put a key to use. The key stays out of the shell's history."""
    address = f"HGATEWAY_URL={shlex.quote(gateway_url.rstrip('/'))} " if gateway_url else ""
    return f"{address}hgateway-hook install claude\nhgateway-hook doctor"


def revoked(count: int) -> str:
    ended = "Your key has ended." if count == 1 else f"Your {count} keys have ended."
    return ended if count else "You have no key."
