"""Making a new run like an earlier one: a server starts each from nothing.

A run's arguments can hold secrets. They are passed on, and never kept or logged.
"""

from collections.abc import Collection, Mapping
from typing import Any

Run = Mapping[str, Any]

# As a run has them, and as a new one is given them.
_OPTIONS = {
    "interrupt_before": "interrupt_before",
    "interrupt_after": "interrupt_after",
    "webhook": "webhook",
    "durability": "durability",
    "feedback_keys": "feedback_keys",
    "subgraphs": "stream_subgraphs",
    "resumable": "stream_resumable",
}
# Some routes put these in a run, but the one that creates a run refuses them.
_REFUSED_STREAM_MODES = (None, "tools", "lifecycle")
_TRACING = {"__langsmith_project__": "project_name", "__langsmith_example_id__": "example_id"}
_STRICT = "__pregel_strict_resume"
# What is one run's alone. A pinned checkpoint would fork the thread again on each resume.
_OF_ONE_RUN = (
    *("run_id", "thread_id", "graph_id", "assistant_id", "cron_id", "langgraph_request_id"),
    *("checkpoint_id", "checkpoint_ns", "checkpoint_map", "langsmith-trace", _STRICT),
    *("langgraph_auth_user", "langgraph_auth_user_id", "langgraph_auth_permissions"),
)
_OWN_BREAKPOINTS = "hitl_interrupt_after"
REPLAYS = "hitl_replays"
"""On a run that only replays: the identity of an answered interrupt, its requests and the round."""
_TAGS = (
    *("hitl_instance_id", "hitl_round", "hitl_interrupt", "hitl_with", "hitl_calls"),
    *(_OWN_BREAKPOINTS, REPLAYS),
)


def resuming(
    origin: Run, answers: Mapping[str, Any], tags: Mapping[str, Any], *, strict: bool
) -> dict[str, Any]:
    """Build the body of a run that goes on with answers by interrupt id, or with none to retry."""
    body = _like(origin)
    body["metadata"] |= tags
    if answers:
        body["command"] = {"resume": dict(answers)}
    if answers and strict:
        # Without this, LangGraph hands a repeat of a task's first answer to its next question.
        body["config"]["configurable"][_STRICT] = True
    return body


def asking_again(origin: Run) -> dict[str, Any]:
    """Build the body of a run that stops after one step, should that step no longer ask."""
    body = _like(origin)
    body["metadata"][_OWN_BREAKPOINTS] = body.get("interrupt_after", [])
    return body | {"interrupt_after": "*"}


def user_of(run: Run) -> str:
    """Name the user whom the server took the run's caller for. Empty on a server without auth."""
    return str(_configurable(run).get("langgraph_auth_user_id") or "")


def tags_of(run: Run) -> Run:
    return run.get("metadata") or {}


def has_goto(run: Run) -> bool:
    return bool(((run.get("kwargs") or {}).get("command") or {}).get("goto"))


def is_under_way(run: Run) -> bool:
    return run["status"] in ("pending", "running")


def _like(run: Run) -> dict[str, Any]:
    kwargs, configurable = dict(run.get("kwargs") or {}), _configurable(run)
    if _OWN_BREAKPOINTS in tags_of(run):
        kwargs["interrupt_after"] = tags_of(run)[_OWN_BREAKPOINTS]
    modes = kwargs.get("stream_mode") or ()
    options = {name: kwargs.get(stored) for stored, name in _OPTIONS.items()} | {
        "stream_mode": [each for each in modes if each not in _REFUSED_STREAM_MODES],
        "langsmith_tracer": {
            new: v for old, new in _TRACING.items() if (v := configurable.get(old))
        },
    }
    # `context` has what the caller gave. The rest came from headers, or is the server's own.
    added = {k: v for k, v in configurable.items() if k[:2] != "__" and k != "user_id"}
    # Sent as `context`, every key that a `context_schema` lacks would be dropped.
    context = kwargs.get("context") or {}
    values = _without(added | context, _OF_ONE_RUN)
    # Python's server mirrors the two, and refuses both at once. JavaScript's keeps them apart.
    if configurable.keys().isdisjoint([*context, "langgraph_request_id"]):
        options["context"] = context
    config = _without(kwargs.get("config") or {}, ("metadata", "run_id"))
    return {name: value for name, value in options.items() if value} | {
        "assistant_id": run["assistant_id"],
        "config": config | {"configurable": values},
        "metadata": _without(tags_of(run), (*_TAGS, *_OF_ONE_RUN)),
        # The other strategies lose the answer, run a sibling twice or delete state.
        "multitask_strategy": "reject",
    }


def _configurable(run: Run) -> Run:
    return ((run.get("kwargs") or {}).get("config") or {}).get("configurable") or {}


def _without(mapping: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}
