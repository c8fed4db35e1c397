"""A view's inputs as an HTML form, and the response that comes back from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape
from multidict import MultiDict

from hgateway_present import changes
from hgateway_present.inputs import Date, Input, Json, Text, Unreadable
from hgateway_present.lines import Line
from hgateway_present.pickers import (
    MOST_LISTED,
    Option,
    PickOne,
    PickSeveral,
    RankByMenus,
    RankByNumbers,
)
from hgateway_present.text import unix_lines
from hgateway_present.views import Path, view_of
from hgateway_present.views.choices import impact
from hgateway_routing.requests.base import Response
from hgateway_routing.requests.records import Request
from hgateway_sdk import Choice, InvalidResponse

CONSENT = "consent"
WHOLE_FORM = "form"


class Mistakes(Exception):
    """What to show beside a form's controls, by their names."""

    def __init__(self, by_name: Mapping[str, str]) -> None:
        super().__init__(by_name)
        self.by_name = dict(by_name)


@dataclass(frozen=True)
class Control:
    """`values` are what it holds: a text, the numbers of what is picked, or each option's place."""

    name: str
    kind: str
    label: str
    values: Sequence[str]
    options: Sequence[Option] = ()
    hint: str | None = None
    is_optional: bool = False

    @property
    def is_numbered(self) -> bool:
        """Whether the labels alone would not say which option is which."""
        return len({" ".join(each.label.split()) for each in self.options}) < len(self.options)

    @property
    def text(self) -> Markup:
        """Character for character, since it will be sent back."""
        return escape("".join(self.values[:1]))


class AnswerForm:
    """With `posted`, it holds what was sent, so a form that is refused keeps what was typed."""

    def __init__(
        self, request: Request, posted: MultiDict[str] | None = None, *, overriding: bool = False
    ) -> None:
        self._content, self._posted = request.content, posted
        self._view = view_of(request.content, None if overriding else request.terms.editable)
        inputs = self._view.inputs() | ({} if overriding else self._view.presumed())
        self._inputs = {f"input{n}": each for n, each in enumerate(inputs.items())}

    def controls(self) -> list[Control]:
        locked = self._view.locked()
        return [
            control(name, asked, self._posted)
            for name, (path, asked) in self._inputs.items()
            if path not in locked
        ]

    def locked(self) -> list[Line]:
        return changes.proposed(self._view.locked().values())

    def read(self) -> Response:
        """The valid response. Raises `Mistakes`."""
        posted, given, mistakes = self._posted or MultiDict(), self._view.blank(), {}
        for name, (path, asked) in self._inputs.items():
            # Not by what is locked now: the terms may have tightened since the form was drawn.
            if path in self._view.fields() and name not in posted:
                continue
            try:
                _put(given, path, read_value(asked, posted.getall(name, [])))
            except Unreadable as problem:
                mistakes[name] = str(problem)
        # A refusal uses no values, so none can stand in its way.
        refusal = self._content._refusal if self._content._is_refusal(given) else None
        try:
            response: Response = self._content.validate_response(given)
        except InvalidResponse as invalid:
            if refusal is None:
                raise Mistakes(self.beside_controls(invalid.problems) | mistakes) from None
            return dict(refusal)
        if mistakes and refusal is None:
            raise Mistakes(mistakes)
        return response

    def beside_controls(self, problems: Mapping[str, str]) -> dict[str, str]:
        locked = self._view.locked()
        names = {".".join(at): name for name, (at, _) in self._inputs.items() if at not in locked}
        return {names.get(place, WHOLE_FORM): problem for place, problem in problems.items()}


def warning(choices: Sequence[Choice]) -> str:
    """What a person has to tick a box for, if anything."""
    return " · ".join(f"{each.label}: {impact(each)}" for each in choices if each.irreversible)


def check_consent(request: Request, response: Response | None, posted: MultiDict[str]) -> None:
    chosen = view_of(request.content).chosen(response) if response else ()
    if warning(chosen) and CONSENT not in posted:
        raise Mistakes({CONSENT: "Tick this to go ahead: it cannot be undone."})


def control(name: str, asked: Input, posted: MultiDict[str] | None) -> Control:
    def values(*initial: object) -> list[str]:
        is_sent = posted is not None and (name in posted or isinstance(asked, PickSeveral))
        if posted and is_sent:
            return posted.getall(name, [])
        return [str(each) for each in initial if each is not None]

    match asked:
        case Text():
            text = _shown(asked)
            # A box of one line would drop the line breaks.
            is_long = asked.multiline or len(text) > 60 or "\n" in text
            kind = "json" if isinstance(asked, Json) else "textarea" if is_long else "text"
            hint = asked.hint(text) or asked.placeholder
            is_optional = not asked.required and asked.value is None
            return Control(name, kind, asked.label, values(text), (), hint, is_optional)
        case Date():
            held, is_optional = values(asked.value), not asked.required
            return Control(name, "date", asked.label, held, (), asked.placeholder, is_optional)
        case PickOne():
            kind = "radio" if len(asked.options) <= MOST_LISTED else "select"
            held, is_optional = values(asked.initial), not asked.required
            return Control(name, kind, asked.label, held, asked.options, asked.hint, is_optional)
        case PickSeveral():
            return Control(name, "checkbox", asked.label, values(), asked.options)
        case RankByMenus() | RankByNumbers():
            places = values(*range(1, len(asked.options) + 1))
            return Control(name, "rank", "Your order, best first", places, asked.options)
    raise TypeError(f"The console has no control for {type(asked).__name__}.")


def read_value(asked: Input, values: list[str]) -> Any:
    """Raises `Unreadable`."""
    typed = unix_lines("".join(values[:1]))
    match asked:
        case Text():
            if asked.required and not typed.strip():
                raise Unreadable("This field is required.")
            return asked.value if typed == _shown(asked) else asked.parse(typed)
        case Date():
            return typed or None
        case PickOne():
            picked = _picked(asked.options, values)
            if asked.required and not picked:
                raise Unreadable("Pick one.")
            return picked[0] if picked else asked.unpicked
        case PickSeveral():
            return _picked(asked.options, values)
        case RankByMenus() | RankByNumbers():
            places = [str(place) for place in range(1, len(asked.options) + 1)]
            if sorted(values) != sorted(places):
                raise Unreadable(f"Give each a different place, from 1 to {len(places)}.")
            return [asked.options[values.index(place)].value for place in places]
    raise TypeError(f"The console cannot read {type(asked).__name__}.")


def _shown(asked: Text) -> str:
    """As a browser sends it back if nobody touches it."""
    return unix_lines(asked.written()).replace("\0", "\ufffd")


def _picked(options: Sequence[Option], values: list[str]) -> list[Any]:
    numbered = {str(number): each.value for number, each in enumerate(options)}
    if any(value not in numbered for value in values if value):
        raise Unreadable("That is not one of the options.")
    return [numbered[value] for value in values if value]


def _put(response: Response, path: Path, value: Any) -> None:
    parent: dict[str, Any] = response.setdefault(path[0], {}) if path[1:] else response
    parent[path[-1]] = value
