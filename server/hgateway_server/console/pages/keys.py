"""A person's own keys: taking one, and revoking them."""

from aiohttp import web

from hgateway_present import keys
from hgateway_routing.errors import Denied
from hgateway_routing.keys.actions import NewKey

from ..routes import route
from ..visit import Visit


@route("GET /keys", needs="sign-in")
async def _keys(visit: Visit, new: NewKey | None = None) -> web.Response:
    agents, why_not = [], ""
    try:
        agents = await visit.core.keys.agents_for(visit.viewer.id)
    except Denied as denial:
        why_not = str(denial)
    return await visit.page(
        "keys.html",
        agents=agents,
        why_not=why_not,
        own=await visit.core.keys.own(visit.viewer.id),
        new=new,
        words=keys,
        commands=keys.commands(visit.site.address.public_url),
    )


@route("POST /keys", needs="sign-in")
async def _take(visit: Visit) -> web.Response:
    """Show a new key in the reply itself, since a redirect would have to carry it."""
    return await _keys(visit, await visit.core.keys.issue(visit.viewer.id, visit.typed("agent")))


@route("POST /keys/revoke", needs="sign-in")
async def _revoke(visit: Visit) -> web.Response:
    await visit.core.keys.revoke_own(visit.viewer.id)
    return visit.redirect("/keys", "All of your keys have ended.")
