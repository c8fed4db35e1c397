"""The order in which a new request is answered: by a rule, under a grant, or by people."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ..errors import Withheld
from ..requests.posted import Posted
from ..requests.records import Request
from ..requests.terms import Terms
from ..threads import off_loop
from .grants import GrantActions
from .lifecycle import use_of
from .limits import APPROVE

T = TypeVar("T")


async def route(
    posted: Posted,
    request: Request,
    commit: Callable[[Request], Awaitable[T]],
    grants: GrantActions | None,
) -> T:
    """Commit the request in the first of those ways for which `commit` raises no `Withheld`."""
    if request.terms.decision is not None:
        try:
            return await commit(request)
        except Withheld as why:
            request = request.but(terms=await off_loop(posted.bulk, posted.terms, str(why)))
    if grants and request.terms.grants:
        async for origin in grants.covering(request):
            use, charge = use_of(origin)
            terms = Terms(decision=APPROVE, rules=request.terms.rules, charges=(charge,), grant=use)
            with suppress(Withheld):
                return await commit(request.but(terms=terms))
        if await grants.is_paused(request.agent):
            request = request.but(asked_while_paused=True)
    return await commit(request)
