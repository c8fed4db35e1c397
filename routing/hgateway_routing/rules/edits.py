"""Putting an answer's edits through the rules again, since they judge the values to be used."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from hgateway_sdk import ContentEditContent, HitlContent, ToolArgsEditContent
from hgateway_sdk._shared import CallContent, MaskDisturbed, unmasked

from ..errors import EditRefused
from ..requests.base import Response
from ..requests.terms import Terms
from .facts import DRAFT, Edits, Facts, edited, edits_in
from .rules import (
    Match,
    Matcher,
    Rule,
    limited_to,
    only_refusable,
    routing_rules,
    union,
    usual_key,
    with_safeguards,
    without_go_ahead_by_default,
)


def terms_for_edits(
    matches: Matcher, terms: Terms, facts: Facts, content: HitlContent[Any], response: Response
) -> Terms:
    """Tighten the terms by the rules that the edited values meet. Raises `EditRefused`."""
    if not (edits := edits_in(content, response)):
        return terms
    ways = [matches(each) for each in edited(facts, edits)]
    found, met = [match for way in ways for match in way], terms.rules
    for way in ways:
        terms = _held_to_recipients(terms, way, content)
    terms = tightened(terms, found, content)
    if isinstance(content, ContentEditContent):
        places = {"content": DRAFT}
    else:
        part = "args" if isinstance(content, ToolArgsEditContent) else "values"
        places = {f"{part}.{key}": key for key in edits}
    editable = edits.keys() if terms.editable is None else terms.editable
    if locked := [place for place, key in places.items() if key not in editable]:
        raise EditRefused(dict.fromkeys(locked, "A rule does not let this be changed."))
    if isinstance(content, CallContent):
        _check_masks(edits)
    for match in found:
        is_new = match.rule.name not in met
        if _stops(match.rule, content) or (is_new and _decides_otherwise(match.rule, response)):
            named = [place for place, key in places.items() if match.rule.when.may_read(key)]
            doubt = f": it could not be evaluated, as {match.doubt}" if match.doubt else ""
            problem = f"Rule {match.rule.name} does not allow this value{doubt}."
            problem += f" {match.rule.reason}" if match.rule.reason else ""
            raise EditRefused(dict.fromkeys(named or places, problem))
    return terms


def _check_masks(edits: Edits) -> None:
    """Refuse an edit after which the agent could not put back what it masked."""
    for key, (shown, new) in edits.items():
        try:
            unmasked(new, shown, from_json(to_json(shown).replace(b"[masked]", b"secret")))
        except MaskDisturbed:
            problem = "Leave each word that has [masked] in it as it is, or write it out in full."
            raise EditRefused({f"values.{key}": problem}) from None


def tightened(terms: Terms, found: Sequence[Match], content: HitlContent[Any]) -> Terms:
    """Add these rules' safeguards to the terms, and their approvers to the recipients."""
    for match in found:
        rule, stricter = match.rule, with_safeguards(terms, match)
        if _stops(rule, content):
            stricter = only_refusable(stricter, f"rule {rule.name} refuses its latest values")
        if stricter == terms and not (rule.ask and rule.name not in terms.rules):
            continue
        terms = without_go_ahead_by_default(stricter, content).but(
            primary=union(terms.primary, rule.primary),
            secondary=union(terms.secondary, rule.secondary),
            rules=union(terms.rules, [rule.name]),
            reasons=union(terms.reasons, [rule.reason]),
            remind_every=min(filter(None, (terms.remind_every, rule.remind_every)), default=None),
        )
        if terms.ttl is None and rule.ttl:
            default = content._refusal if content._is_refusal(rule.default_response) else None
            timers = terms.but(ttl=rule.ttl, escalates=rule.escalates, default_response=default)
            terms = without_go_ahead_by_default(timers, content)
    return terms


def _held_to_recipients(terms: Terms, found: Sequence[Match], content: HitlContent[Any]) -> Terms:
    """Limit the approvers to those whom these values would have gone to, if no rule lists any."""
    routers = routing_rules(found)
    primary = [to for rule in routers for to in rule.primary]
    if (
        all(rule.name in terms.rules for rule in routers)
        or set(terms.primary) <= set(primary)
        or any(match.rule.approver_list for match in found)
    ):
        return terms
    secondary = [to for rule in routers for to in rule.secondary]
    terms = limited_to(terms, (*primary, *secondary))
    return without_go_ahead_by_default(terms, content).but(
        cover=terms.cover and all(rule.cover for rule in routers),
        primary=union(terms.primary, primary),
        rules=union(terms.rules, (rule.name for rule in routers)),
    )


def _stops(rule: Rule, content: HitlContent[Any]) -> bool:
    return rule.refuses or rule.fails_to_refuse(content)


def _decides_otherwise(rule: Rule, response: Response) -> bool:
    """Say whether a rule gives another choice, such as `escalate`, that an edit would evade."""
    decision = (rule.decision or {}).get("decision", "approve")
    return usual_key(str(decision)) != "approve" and decision != response.get("decision", decision)
