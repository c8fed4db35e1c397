"""The shapes and limits of Block Kit's text objects, options and elements."""

import re
from datetime import date
from typing import Any

from .blocks import options_of
from .schema import (
    Json,
    Rule,
    array,
    boolean,
    by_type,
    distinct,
    holds,
    integer,
    one_of,
    record,
    string,
)


def is_number(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"-?([0-9]+|[0-9]*\.[0-9]+)", value))


def is_date(value: Any) -> bool:
    try:
        return bool(date.fromisoformat(value).isoformat() == value)
    except (TypeError, ValueError):
        return False


# Text and other composition objects


def text_kinds(most: int) -> dict[str, Rule]:
    return {
        "plain_text": record({"text": string(most)}, emoji=boolean),
        "mrkdwn": record({"text": string(most)}, verbatim=boolean),
    }


def any_text(most: int) -> Rule:
    return by_type(**text_kinds(most))


def plain_text(most: int) -> Rule:
    return by_type(plain_text=text_kinds(most)["plain_text"])


def _option(text: Rule, **extra: Rule) -> Rule:
    return record({"text": text, "value": string(150)}, description=text, **extra)


ID = string(255)
URL = string(3000)
STYLE = one_of("primary", "danger")
MENU_OPTION = _option(plain_text(75))
LIST_OPTION = _option(any_text(75))
CONFIRM = record(
    {
        "title": plain_text(100),
        "text": any_text(300),
        "confirm": plain_text(30),
        "deny": plain_text(30),
    },
    style=STYLE,
)

# Elements


def _starts_on_listed_options(element: Json) -> bool:
    initial = [element["initial_option"]] if "initial_option" in element else []
    listed = options_of(element)
    return all(option in listed for option in element.get("initial_options", initial))


def _ordered(low: str, high: str) -> Rule:
    return holds(
        lambda element: float(element.get(low, "-inf")) <= float(element.get(high, "inf")),
        f"{low} must not exceed {high}",
    )


NUMBER = holds(is_number, "must be a number in a string")
CHOICES = (
    distinct("value", options_of),
    holds(_starts_on_listed_options, "an initial option must exactly match one of the options"),
)
ONE_SOURCE = holds(
    lambda element: ("options" in element) != ("option_groups" in element),
    "must provide either options or option_groups",
)
WHOLE_NUMBERS = holds(
    lambda element: (
        element["is_decimal_allowed"]
        or not any("." in element.get(f"{key}_value", "") for key in ("initial", "min", "max"))
    ),
    "values must be whole numbers unless is_decimal_allowed",
)
CONTROL = {"action_id": ID, "confirm": CONFIRM, "focus_on_load": boolean}
PICKER = {**CONTROL, "placeholder": plain_text(150)}
MENU = {
    **PICKER,
    "options": array(MENU_OPTION, 100),
    "option_groups": array(
        record({"label": plain_text(75), "options": array(MENU_OPTION, 100)}), 100
    ),
}
FIELD = {
    "action_id": ID,
    "focus_on_load": boolean,
    "placeholder": plain_text(150),
    "dispatch_action_config": record(
        {}, trigger_actions_on=array(one_of("on_enter_pressed", "on_character_entered"), 2)
    ),
}
IMAGE = record({"image_url": URL, "alt_text": string(2000)})

BUTTONS = {
    "button": record(
        {"text": plain_text(75)},
        action_id=ID,
        value=string(2000),
        url=URL,
        style=STYLE,
        confirm=CONFIRM,
        accessibility_label=string(75),
    ),
    "overflow": record(
        {"options": array(_option(plain_text(75), url=URL), 5, least=2)},
        *CHOICES,
        action_id=ID,
        confirm=CONFIRM,
    ),
}
PICKERS = {
    "static_select": record({}, ONE_SOURCE, *CHOICES, **MENU, initial_option=MENU_OPTION),
    "multi_static_select": record(
        {},
        ONE_SOURCE,
        *CHOICES,
        **MENU,
        initial_options=array(MENU_OPTION),
        max_selected_items=integer(1),
    ),
    "radio_buttons": record(
        {"options": array(LIST_OPTION, 10)}, *CHOICES, **CONTROL, initial_option=LIST_OPTION
    ),
    "checkboxes": record(
        {"options": array(LIST_OPTION, 10)}, *CHOICES, **CONTROL, initial_options=array(LIST_OPTION)
    ),
    "datepicker": record({}, **PICKER, initial_date=holds(is_date, "must be YYYY-MM-DD")),
    "users_select": record({}, **PICKER, initial_user=ID),
    "multi_users_select": record(
        {}, **PICKER, initial_users=array(ID), max_selected_items=integer(1)
    ),
    "conversations_select": record(
        {},
        **PICKER,
        initial_conversation=ID,
        default_to_current_conversation=boolean,
        filter=record(
            {},
            include=array(one_of("im", "mpim", "private", "public")),
            exclude_bot_users=boolean,
            exclude_external_shared_channels=boolean,
        ),
    ),
}
TEXT_INPUT = record(
    {},
    _ordered("min_length", "max_length"),
    **FIELD,
    multiline=boolean,
    initial_value=string(3000),
    min_length=integer(0, 3000),
    max_length=integer(1, 3000),
)
NUMBER_INPUT = record(
    {"is_decimal_allowed": boolean},
    _ordered("min_value", "max_value"),
    WHOLE_NUMBERS,
    **FIELD,
    initial_value=NUMBER,
    min_value=NUMBER,
    max_value=NUMBER,
)
