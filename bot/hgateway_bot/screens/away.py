"""The form of `/hgateway away`, and what a person is told of their own absence."""

from datetime import date

from hgateway_present.answering import Mistakes
from hgateway_present.sentences import Sentence, Time, listed, person, say
from hgateway_routing.people.absences import Plan
from hgateway_routing.people.directory import Absence

from ..blockkit.blocks import Block, button, compact, context, field, form_modal, section
from ..blockkit.inputs import Submission
from .controls import Action

FORM = "away"

BACK = "👋 *Welcome back.* Your cover no longer gets your cards, or answers for you."
NOT_AWAY = "You had no absence set."

_COVER = (
    "They get the cards that are sent to you, private ones too. "
    "They can answer for you only where a rule allows it."
)


def form(plan: Plan) -> Block:
    cover = compact(type="users_select", initial_user=plan.cover)
    blocks = [
        field("first", "First day", _picker(plan.first)),
        field("last", "Last day", _picker(plan.last)),
        field("cover", "Cover", cover, optional=True, hint=_COVER),
        context(
            "A request escalates at once if everyone who was asked is away. "
            "`/hgateway back` ends your absence early."
        ),
    ]
    return form_modal("Away", "Save", FORM, blocks)


def read(submission: Submission) -> Plan:
    """Read the absence that was entered. Raises `Mistakes`."""
    days = []
    for name in ("first", "last"):
        try:
            days.append(date.fromisoformat(submission.text(name, "selected_date")))
        except ValueError:
            raise Mistakes({name: "Choose a day."}) from None
    return Plan(days[0], days[1], submission.text("cover", "selected_user") or None)


def described(absence: Absence) -> Sentence:
    cover = say("{} is your cover", person(absence.cover)) if absence.cover else "You have no cover"
    starts, ends = Time(absence.starts), Time(absence.ends)
    return say("🌴 **You are away** from {} until {}. {}.", starts, ends, cover)


def in_inbox(own: Absence | None, covered: list[str]) -> list[Block]:
    blocks = [section(described(own), button("I am back", Action.BACK, FORM))] if own else []
    if covered:
        blocks.append(
            context(say("🌴 You are covering for {}", listed(list(map(person, covered)))))
        )
    return blocks


def _picker(day: date) -> Block:
    return {"type": "datepicker", "initial_date": day.isoformat()}
