"""Closing, and asking again, the questions that `update_state` drops from a thread."""

from typing import Any

from .._protocol.coverage import is_refusal
from .._protocol.reasons import Reason
from .._wire import Receipt, Status
from .markers import outermost_task_id, raised_by_task
from .thread import GraphThread


def is_update(state: Any) -> bool:
    return bool((state.metadata or {}).get("source") == "update")


async def close_dropped(thread: GraphThread) -> None:
    """Close the cards that an update has dropped, before the caller runs the thread anew."""
    state = await thread.state()
    if not state.interrupts and (before := await _before_updates(thread, state)):
        await _close(thread, await _requests_of(thread, before), Reason.STATE_UPDATED)


async def ask_again(thread: GraphThread, state: Any, answer: Status | None = None) -> bool:
    """Close the cards that an update has made pointless, and ask anew where that is safe.

    Returns whether there were any. With a worker's `answer`, only if that is one of them.
    """
    if state.interrupts and answer is None:
        return False
    before = await _before_updates(thread, state)
    if before is None or (answer and not _is_for(answer, before)):
        return False
    requests = await _requests_of(thread, before)
    # With the new state the node may not ask, and would then act against a refusal or an edit.
    is_wanted = requests and not any(map(_was_stopped, requests))
    if is_wanted and _is_unstarted(state) and _only_asks(before, state):
        # Should the step no longer ask, those after it are not ours to start.
        await thread.run_one_step()
        state = await thread.state()
    # The old answer is given up last, so that it brings another worker here if this one dies.
    interrupts = await thread.ask_all(state)
    if interrupts.untaken:
        raise interrupts.untaken[0]
    reason = Reason.LEFT_WAITING if state.next and not interrupts.asked else Reason.STATE_UPDATED
    await _close(thread, [*requests, *([answer] if answer else [])], reason)
    return True


async def _before_updates(thread: GraphThread, state: Any) -> Any:
    """Find the paused state that `update_state` has replaced, if there is one."""
    while is_update(state) and state.parent_config:
        state = await thread.state(state.parent_config)
        if any(task.interrupts for task in state.tasks):
            return state
    return None


def _is_for(answer: Status, state: Any) -> bool:
    task_id = answer.envelope and outermost_task_id(answer.envelope.question.checkpoint_ns)
    return any(task.id == task_id for task in state.tasks)


def _is_unstarted(state: Any) -> bool:
    return not any(task.interrupts or task.error or task.result for task in state.tasks)


def _only_asks(before: Any, after: Any) -> bool:
    """Whether running the step again would only ask, and repeat no finished work."""
    steps = [[(task.name, task.path) for task in each.tasks] for each in (before, after)]
    return steps[0] == steps[1] and all(
        task.interrupts
        and not (task.error or task.result)
        and all(raised_by_task(each.id, f"{task.name}:{task.id}") for each in task.interrupts)
        for task in before.tasks
    )


def _was_stopped(request: Status) -> bool:
    is_overruled = request.envelope.overrules if request.envelope else False
    return request.state == "withdrawn" or is_refusal(request.response) or is_overruled


async def _requests_of(thread: GraphThread, state: Any) -> list[Status]:
    dialogues = (await thread.ask_all(state)).dialogues
    return [status for each in dialogues for status in each.requests]


async def _close(thread: GraphThread, requests: list[Status], reason: Reason) -> None:
    for request in {each.hitl_instance_id: each for each in requests}.values():
        if not await thread.requests.api.withdraw(request.hitl_instance_id, reason):
            await thread.requests.confirm([request], Receipt.superseded(reason))
