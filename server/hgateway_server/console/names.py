"""People and channels by name. A page is rendered with their IDs, and Slack is asked after."""

import asyncio
import re
from contextlib import suppress

from markupsafe import Markup

from hgateway_present.text import undisguised
from hgateway_routing.core import Core
from hgateway_routing.errors import LookupFailed

# Nobody else's text can look like this, since every `<` in it has been escaped.
_MENTION = re.compile(r'<span class="mention">([@#])(\w+)</span>')
_MOST_LOOKUPS = 25
_PATIENCE_SECONDS = 1.0


def mention(address: str) -> Markup:
    return Markup('<span class="mention">{}</span>').format(address)


async def filled_in(html: str, core: Core) -> str:
    """Replace the IDs in a page by names. An ID stays if Slack is slow to say whose it is."""
    known: dict[tuple[str, ...], str] = {}

    async def look_up(sigil: str, slack_id: str) -> None:
        with suppress(LookupFailed):
            if sigil == "@" and (person := await core.directory.person(slack_id)):
                known[sigil, slack_id] = person.name
            elif sigil == "#" and (channel := await core.directory.channel(slack_id.lower())):
                # Slack keeps a private channel's name from those who are not in it.
                name = "a private channel" if channel.is_private else f"#{channel.name}"
                known[sigil, slack_id] = name

    wanted = list(dict.fromkeys(_MENTION.findall(html)))[:_MOST_LOOKUPS]
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await asyncio.gather(*(look_up(*each) for each in wanted))

    def named(found: re.Match[str]) -> str:
        return str(mention(undisguised(known.get(found.groups(), found[2]))))

    return _MENTION.sub(named, html)
