"""Taking a thread through all of its questions, in a process that waits for the answers."""

from collections.abc import Mapping
from typing import Any

from .._errors import NotAsked
from .thread import GraphThread


async def run_to_its_end(thread: GraphThread, input: Any) -> Any:
    is_new_input = thread.graph.checkpointer and input is not None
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
    while (state := await thread.state()).interrupts:
        interrupts = await thread.ask_all(state)
        if asked := interrupts.ready:
            # Asking may have waited out an outage, and a stale resume is not harmless.
            if await thread.showing(asked):
                result = await thread.resume(asked, {})
                await thread.requests.confirm(asked.dialogue.requests)
        else:
            interrupts.raise_any_problem()
            await thread.requests.keep_only(interrupts.dialogues)
            await thread.requests.wait(interrupts.dialogues)
    await thread.requests.abandon()
    if state.next:
        raise NotAsked(
            f"the graph stopped before {state.next[0]!r} without a question; "
            "use interrupt() in place of a breakpoint, and run a thread in one place at a time"
        )
    # If other code has answered and finished the thread, this only reads its result.
    return await thread.carry_on({}) if _is_paused(result) else result


def _is_paused(result: Any) -> bool:
    return isinstance(result, Mapping) and "__interrupt__" in result
