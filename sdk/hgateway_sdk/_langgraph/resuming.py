"""What a worker does with an answer. Any step may be its process's last, so each is safe to redo.

An answer is confirmed only once its thread has ended, or its next questions are registered.
Until then the gateway offers it again, and the checkpoint says how far the last worker got.
"""

import logging
from typing import Any

from .._drivers.dialogue import identity_in
from .._protocol.reasons import Reason
from .._wire import Question, Receipt, Status
from .markers import outermost_task_id, raised_by_task
from .thread import AskedInterrupt, GraphThread, ThreadInterrupts

log = logging.getLogger("hgateway_sdk")


async def deliver(answer: Status, thread: GraphThread) -> None:
    """Take the thread as far as its answers go. The caller holds the thread's lease."""
    if answer.envelope is None:
        return
    question, state = answer.envelope.question, await thread.state()
    task_id = outermost_task_id(question.checkpoint_ns)
    is_in_its_step = any(task.id == task_id for task in state.tasks)
    if not is_in_its_step and not _tags(task_id).items() <= (state.metadata or {}).items():
        await thread.requests.confirm([answer], await _late_receipt(task_id, state, thread))
        return

    used: list[Status] = []
    interrupts = await thread.ask_all(state)
    is_unsure = was_cut_short(state) or any(map(_may_have_had_its_answer, interrupts.asked))
    if is_unsure and not any(each.stops_a_retry for each in interrupts.asked):
        async with thread.requests.failing([answer]):
            await thread.carry_on(_tags(task_id))
        for each in interrupts.asked:
            # The replay may have changed its value, and only a resume tells whether that matters.
            if thread.checks(each) and await thread.showing(each):
                await thread.resume(each, _tags(each.task.id))
        before, interrupts = interrupts, await thread.ask_all(await thread.state())
        for each in before.asked:
            if each.dialogue.is_ready and not interrupts.shows(each.interrupt_id):
                used += each.dialogue.requests
    while asked := interrupts.ready:
        await thread.resume(asked, _tags(asked.task.id))
        used += () if thread.was_withheld(asked) else asked.dialogue.requests
        interrupts = await thread.ask_all(await thread.state())

    for problem in interrupts.unknown:
        log.error("not_asked: %s", problem)
    if interrupts.untaken:
        raise interrupts.untaken[0]
    await thread.requests.confirm(used)
    await thread.requests.keep_only(interrupts.dialogues)
    is_used = any(each.hitl_instance_id == answer.hitl_instance_id for each in used)
    if not is_used and (receipt := _unused_receipt(answer, question, interrupts)):
        await thread.requests.confirm([answer], receipt)


def was_cut_short(state: Any) -> bool:
    """Whether the thread has neither ended nor paused in all of its unfinished tasks."""
    paused = sum(bool(task.interrupts) for task in state.tasks)
    return len(state.next) > paused if paused else bool(state.tasks)


def _may_have_had_its_answer(asked: AskedInterrupt) -> bool:
    """A replay tells, and LangGraph would hand a second resume to the node's next question.

    A task that failed keeps showing its last interrupt, and a subgraph's parent does until the
    subgraph returns.
    """
    is_nested = not raised_by_task(asked.interrupt_id, f"{asked.task.name}:{asked.task.id}")
    return asked.dialogue.is_ready and (is_nested or asked.task.error is not None)


def _unused_receipt(
    answer: Status, question: Question, interrupts: ThreadInterrupts
) -> Receipt | None:
    """For an answer that this worker did not send. `None` has it offered again."""
    for batch in interrupts.dialogues:
        if any(each.hitl_instance_id == answer.hitl_instance_id for each in batch.requests):
            return Receipt.superseded(Reason.BATCH_INCOMPLETE) if batch.withdrawn else None
    if interrupts.shows(identity_in(question).partition(":")[0]):
        # The interrupt is still there, but with other arguments than were answered.
        return Receipt.superseded(Reason.MOVED_ON)
    return Receipt()


async def _late_receipt(task_id: str, state: Any, thread: GraphThread) -> Receipt:
    """For an answer whose task is past. Whatever runs on the thread now is someone else's."""
    if state.created_at is None:
        return Receipt(outcome="failed", reason="the worker's checkpointer has no such thread")
    if await thread.has_checkpoint(_tags(task_id)):
        return Receipt()
    return Receipt.superseded(Reason.MOVED_ON)


def _tags(task_id: str) -> dict[str, str]:
    """Marks the checkpoints that follow from an answer to this task."""
    return {"hitl_resumed_task": task_id}
