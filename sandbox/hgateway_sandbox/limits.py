"""What a message or a view may hold, from Slack's reference, read strictly where it is vague."""

import json

from .blocks import controls, nodes
from .elements import (
    BUTTONS,
    ID,
    IMAGE,
    NUMBER_INPUT,
    PICKERS,
    TEXT_INPUT,
    URL,
    any_text,
    plain_text,
    text_kinds,
)
from .schema import (
    Json,
    Rule,
    array,
    boolean,
    by_type,
    distinct,
    holds,
    integer,
    length,
    one_of,
    problem,
    record,
    string,
)

# Undocumented: apps report `msg_blocks_too_long` from about this size.
MESSAGE_CHARACTERS = 13_000
VIEW_BYTES = 250_000


# Rich text

EMPHASIS = record({}, bold=boolean, italic=boolean, strike=boolean, code=boolean)
LITERALS = {
    "text": record({"text": string()}, style=EMPHASIS),
    "link": record({"url": URL}, text=string(), unsafe=boolean, style=EMPHASIS),
}
LEAVES = array(
    by_type(
        **LITERALS,
        user=record({"user_id": ID}, style=EMPHASIS),
        usergroup=record({"usergroup_id": ID}, style=EMPHASIS),
        channel=record({"channel_id": ID}, style=EMPHASIS),
        broadcast=record({"range": one_of("here", "channel", "everyone")}),
        emoji=record({"name": string()}, unicode=string()),
        date=record(
            {"timestamp": integer(), "format": string()}, fallback=string(), url=URL, style=EMPHASIS
        ),
    )
)
BORDER = integer(0, 1)
PARAGRAPH = record({"elements": LEAVES})
RICH_PART = by_type(
    rich_text_section=PARAGRAPH,
    rich_text_quote=record({"elements": LEAVES}, border=BORDER),
    rich_text_preformatted=record({"elements": array(by_type(**LITERALS))}, border=BORDER),
    rich_text_list=record(
        {
            "style": one_of("bullet", "ordered"),
            "elements": array(by_type(rich_text_section=PARAGRAPH)),
        },
        indent=integer(0, 8),
        offset=integer(),
        border=BORDER,
    ),
)

# Blocks

RICH_TEXT = record({"elements": array(RICH_PART)}, block_id=ID)
BLOCKS = {
    "section": record(
        {},
        holds(lambda block: "text" in block or "fields" in block, "must provide text or fields"),
        text=any_text(3000),
        fields=array(any_text(2000), 10),
        accessory=by_type(**BUTTONS, **PICKERS, image=IMAGE),
        expand=boolean,
        block_id=ID,
    ),
    "header": record({"text": plain_text(150)}, block_id=ID),
    "context": record(
        {"elements": array(by_type(**text_kinds(3000), image=IMAGE), 10)}, block_id=ID
    ),
    "actions": record(
        {"elements": array(by_type(**BUTTONS, **PICKERS), 25)},
        distinct("action_id", lambda block: block["elements"]),
        block_id=ID,
    ),
    "divider": record({}, block_id=ID),
    "rich_text": RICH_TEXT,
}
CELL = by_type(raw_text=record({"text": string()}), rich_text=RICH_TEXT)
COLUMN = record({}, align=one_of("left", "center", "right"), is_wrapped=boolean)


def _input(**fields: Rule) -> Rule:
    return record(
        {"label": plain_text(2000), "element": by_type(**PICKERS, **fields)},
        hint=plain_text(2000),
        optional=boolean,
        dispatch_action=boolean,
        block_id=ID,
    )


# Surfaces


def _blocks(most: int, **extra: Rule) -> Rule:
    return array(by_type(**BLOCKS, **extra), most, least=0)


def _only(kind: str, surface: Json) -> list[Json]:
    return [block for block in surface["blocks"] if block["type"] == kind]


def _characters(kind: str, most: int) -> Rule:
    return holds(
        lambda it: sum(length(node.get("text", "")) for node in nodes(_only(kind, it))) <= most,
        f"{kind} blocks must hold no more than {most} characters in all",
    )


def _has_one_focus(view: Json) -> bool:
    return sum(element.get("focus_on_load", 0) for _, element in controls(view["blocks"])) <= 1


BLOCK_IDS = distinct("block_id", lambda surface: surface["blocks"])
ONE_FOCUS = holds(_has_one_focus, "only one element may have focus_on_load")
VIEW_FIELDS = {
    "private_metadata": string(3000, empty=True),
    "callback_id": string(255, empty=True),
    "external_id": string(255, empty=True),
}
MESSAGE = record(
    {
        "blocks": _blocks(
            50,
            input=_input(plain_text_input=TEXT_INPUT),
            markdown=record({"text": string()}, block_id=ID),
            table=record(
                {"rows": array(array(CELL, 20), 100)},
                column_settings=array(COLUMN, 20),
                block_id=ID,
            ),
        )
    },
    BLOCK_IDS,
    holds(lambda message: len(_only("table", message)) <= 1, "only_one_table_allowed"),
    _characters("table", 10_000),
    _characters("markdown", 12_000),
)
VIEW = by_type(
    modal=record(
        {
            "title": plain_text(24),
            "blocks": _blocks(
                100, input=_input(plain_text_input=TEXT_INPUT, number_input=NUMBER_INPUT)
            ),
        },
        BLOCK_IDS,
        ONE_FOCUS,
        holds(
            lambda view: "submit" in view or not _only("input", view),
            "must define submit to use an input block",
        ),
        **VIEW_FIELDS,
        submit=plain_text(24),
        close=plain_text(24),
        clear_on_close=boolean,
        notify_on_close=boolean,
    ),
    home=record(
        {"blocks": _blocks(100, input=_input(plain_text_input=TEXT_INPUT))},
        BLOCK_IDS,
        ONE_FOCUS,
        **VIEW_FIELDS,
    ),
)


def _serialized(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def judge_message(blocks: object) -> tuple[str, list[str]]:
    """The error code that Slack would use for these blocks, and the problems, if there are any."""
    if not isinstance(blocks, list):
        return "invalid_blocks_format", [problem("must provide an array", "/blocks")]
    if problems := list(MESSAGE({"blocks": blocks}, "")):
        return "invalid_blocks", problems
    if (size := length(_serialized(blocks))) > MESSAGE_CHARACTERS:
        complaint = f"msg_blocks_too_long: {size} characters, limit {MESSAGE_CHARACTERS}"
        return "msg_blocks_too_long", [problem(complaint, "/blocks")]
    return "", []


def judge_view(view: object) -> tuple[str, list[str]]:
    """The error code that Slack would use for this view, and the problems, if there are any."""
    if problems := list(VIEW(view, "/view")):
        return "invalid_arguments", problems
    if (size := len(_serialized(view).encode("utf-8", "surrogatepass"))) > VIEW_BYTES:
        complaint = f"view_too_large: {size} bytes, limit {VIEW_BYTES}"
        return "view_too_large", [problem(complaint, "/view")]
    return "", []


def check_message(blocks: object) -> list[str]:
    """Why Slack would refuse a message with these blocks. Empty if it would not.

    >>> check_message([{"type": "divider", "colour": "red"}])
    ['invalid additional property: colour [json-pointer:/blocks/0]']
    """
    return judge_message(blocks)[1]


def check_view(view: object) -> list[str]:
    """Why Slack would refuse this modal or Home view. Empty if it would not.

    >>> check_view({"type": "modal", "blocks": []})
    ['missing required field: title [json-pointer:/view]']
    """
    return judge_view(view)[1]
