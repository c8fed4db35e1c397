"""One function for each content type, which builds the content and asks it."""

from collections.abc import Sequence
from typing import Unpack

from .. import _content as contents
from .. import _responses as responses
from .._cascade import FeatureKeywords, Features
from .._fields import Choice, FormField, FreetextInput, ModifiableField, ToolArg
from .client import raise_interrupt


def raise_approval(
    hitl_key: str,
    prompt: str,
    *,
    choices: Sequence[Choice] | None = None,
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.BinaryApprovalResponse:
    """Ask for one of a few choices: approve or reject, unless `choices` says otherwise.

    raise_approval("ship", "Ship build 412?")["decision"]
    """
    content = contents.BinaryApprovalContent(prompt, _or_default(choices))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_approval_with_edits(
    hitl_key: str,
    prompt: str,
    *,
    choices: Sequence[Choice] | None = None,
    modifiable: Sequence[ModifiableField] = (),
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.ModifyApprovalResponse:
    """Ask for approval of values that may be changed first. `values` holds the changed ones.

    raise_approval_with_edits("refund", "Refund?", modifiable=[amount]).get("values", {})
    """
    content = contents.ModifyApprovalContent(prompt, _or_default(choices), list(modifiable))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_pick_one_option(
    hitl_key: str,
    prompt: str,
    *,
    options: Sequence[Choice],
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.SingleDecisionResponse:
    """Ask for one of the options.

    raise_pick_one_option("region", "Where first?", options=regions)["selected"]
    """
    content = contents.SingleDecisionContent(prompt, list(options))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_pick_multiple_options(
    hitl_key: str,
    prompt: str,
    *,
    options: Sequence[Choice],
    min_select: int = 1,
    max_select: int | None = None,
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.MultiDecisionResponse:
    """Ask for several of the options.

    raise_pick_multiple_options("regions", "Where?", options=regions, max_select=2)["selected"]
    """
    content = contents.MultiDecisionContent(prompt, list(options), min_select, max_select)
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_ranking_options(
    hitl_key: str,
    prompt: str,
    *,
    options: Sequence[Choice],
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.RankDecisionResponse:
    """Ask for the options to be put in order.

    raise_ranking_options("rollout", "Order the rollout", options=regions)["ranking"]
    """
    content = contents.RankDecisionContent(prompt, list(options))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_req_for_context(
    hitl_key: str,
    prompt: str,
    *,
    input: FreetextInput | None = None,
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.FreetextContextResponse:
    """Ask for some text.

    raise_req_for_context("account", "Whose ticket?", input=FreetextInput("Account"))["value"]
    """
    content = contents.FreetextContextContent(prompt, input or FreetextInput("Answer"))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_form_fill(
    hitl_key: str,
    prompt: str,
    *,
    fields: Sequence[FormField],
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.FormContextResponse:
    """Ask for typed fields to be filled in.

    raise_form_fill("ship", "Shipping", fields=[FormField("n", "Boxes", "number")])["values"]
    """
    content = contents.FormContextContent(prompt, list(fields))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_confirm_context(
    hitl_key: str,
    prompt: str,
    *,
    statement: str = "",
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.ConfirmContextResponse:
    """Ask whether something is so.

    raise_confirm_context("euros", "Check", statement="It is in euros.")["confirmed"]
    """
    content = contents.ConfirmContextContent(prompt, statement)
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_draft(
    hitl_key: str,
    prompt: str,
    *,
    draft: str = "",
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.ContentEditResponse:
    """Have a draft edited.

    raise_draft("reply", "Check the reply", draft=reply)["content"]
    """
    content = contents.ContentEditContent(prompt, draft)
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def raise_tool_args_edit(
    hitl_key: str,
    prompt: str,
    *,
    tool_name: str,
    args: Sequence[ToolArg],
    fallback: object = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> responses.ToolArgsEditResponse:
    """Have a tool call's arguments checked and corrected.

    raise_tool_args_edit("query", "Check this", tool_name="run_sql", args=[limit])["args"]
    """
    content = contents.ToolArgsEditContent(prompt, tool_name, list(args))
    return raise_interrupt(hitl_key, content, features, fallback=fallback, **flat)


def _or_default(choices: Sequence[Choice] | None) -> list[Choice]:
    return contents._approve_or_reject() if choices is None else list(choices)
