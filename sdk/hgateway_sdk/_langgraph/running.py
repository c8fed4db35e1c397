"""Taking a thread through all of its questions, in a process that waits for the answers."""

import asyncio
from collections.abc import Mapping
from typing import Any

from .._errors import NotAsked
from .thread import GraphThread, ThreadInterrupts
from .updates import ask_again, close_dropped, is_update

LOOK_SECONDS = 2.0
_SLOWEST_LOOK_SECONDS = 30.0


async def run_to_its_end(thread: GraphThread, input: Any) -> Any:
    is_new_input = thread.graph.checkpointer and input is not None
    if thread.graph.checkpointer:
        await close_dropped(thread)
    if is_new_input:
        # New input drops the thread's open questions, so their cards are to close.
        await thread.ask_all(await thread.state())
    result = await thread.start(input)
    if not thread.graph.checkpointer:
        if _is_paused(result):
            raise NotAsked(
                "the graph paused, but has no checkpointer to resume from; "
                "compile it with one, such as InMemorySaver()"
            )
        return result
    if is_new_input:
        await thread.requests.abandon(but=(await thread.ask_all(await thread.state())).dialogues)
    while (state := await _current(thread)).interrupts:
        interrupts = await thread.ask_all(state)
        if asked := interrupts.ready:
            # Asking may have waited out an outage, and a stale resume is not harmless.
            if await thread.showing(asked):
                result = await thread.resume(asked, {})
                if not thread.was_withheld(asked):
                    await thread.requests.confirm(asked.dialogue.requests)
        else:
            interrupts.raise_any_problem()
            await thread.requests.keep_only(interrupts.dialogues)
            await _wait(thread, interrupts, state)
    await thread.requests.abandon()
    if state.next:
        raise NotAsked(
            f"the graph stopped before {state.next[0]!r} without a question; "
            "use interrupt() in place of a breakpoint, and run a thread in one place at a time"
        )
    # If other code has answered and finished the thread, this only reads its result.
    if _is_paused(result) and _is_paused(result := await thread.carry_on({})):
        raise NotAsked("the graph has paused again; run a thread in one place at a time")
    return result


async def _current(thread: GraphThread) -> Any:
    """Read the thread's state, and ask again the questions that an update has dropped."""
    state = await thread.state()
    if not await ask_again(thread, state):
        return state
    state = await thread.state()
    if state.next and not state.interrupts:
        raise NotAsked(
            f"the thread's state was updated, and it now waits before {state.next[0]!r} with no "
            "question; to let it go on, run it with None as input"
        )
    return state


async def _wait(thread: GraphThread, interrupts: ThreadInterrupts, paused: Any) -> None:
    """Return once there is an answer, or other code has changed the thread and is done with it."""
    news = asyncio.ensure_future(thread.requests.wait(interrupts.dialogues))
    seconds, last = LOOK_SECONDS, paused.config
    try:
        while not (await asyncio.wait([news], timeout=seconds))[0]:
            state = await thread.state()
            is_at_rest = state.interrupts or is_update(state) or not state.next
            if is_at_rest and state.config == last != paused.config:
                return
            is_still = state.config == last
            seconds = min(1.2 * seconds, _SLOWEST_LOOK_SECONDS) if is_still else LOOK_SECONDS
            last = state.config
        news.result()
    finally:
        news.cancel()


def _is_paused(result: Any) -> bool:
    return isinstance(result, Mapping) and "__interrupt__" in result
