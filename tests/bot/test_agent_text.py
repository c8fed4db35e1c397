"""What an agent writes is readable, and can neither ping anyone nor pass for something else."""

import pytest

import hgateway_sdk as hg
from hgateway_bot.screens.forms import SlackForm
from hgateway_sandbox.blocks import nodes
from tests.bot.samples import ANA, card_of, open_modal, record

LOUD = f"<!channel> @here <@{ANA.id}> @finance-leads <https://evil.test|your bank>"


def leaves(prompt, kind):
    return [node for node in nodes(card_of(record(prompt)).blocks[0]) if node.get("type") == kind]


async def test_nothing_that_an_agent_or_a_person_writes_pings(ask, gateway, slack, ben):
    content = hg.ModifyApprovalContent(
        f"{LOUD} https://example.com/report",
        [hg.Choice("approve", LOUD, LOUD, impact_hint=LOUD), hg.Choice("reject", "No")],
        [hg.ModifiableField("note", LOUD, LOUD, "string")],
    )
    _, card = await ask(content, key=LOUD, node=LOUD, approvers={"groups": ["finance-leads"]})
    # The gateway itself mentions the approvers.
    assert card.pings == ["@finance-leads"]

    await open_modal(ben, card, "Edit…")
    await ben.submit({LOUD: f"{LOUD}!", "Reason": LOUD})

    await slack.wait_for_message("#ops", "with edits")
    assert card.pings == ["@Ben"]


def test_markdown_keeps_its_emphasis_and_code():
    prompt = "Go?\n\nIt is **big**, *new* and `fast`.\n\n```\na < b\n```"

    styles = {leaf["text"]: leaf.get("style") for leaf in leaves(prompt, "text")}

    assert [styles[word] for word in ("Go?", "big", "new", "`fast`")] == [
        {"bold": True},
        {"bold": True},
        {"italic": True},
        {"code": True},
    ]
    assert leaves(prompt, "rich_text_preformatted")[0]["elements"][0]["text"] == "a < b"


def test_a_table_is_set_in_columns():
    card = card_of(record("| Item | Sum |\n|---|---|\n| Shipping | 9 |"))

    assert card.text.startswith("Item      Sum\nShipping  9")


@pytest.mark.parametrize(
    ("source", "shown", "links"),
    [
        ("[bank](https://evil.test/a)", "bank (https://evil.test/a)", ["https://evil.test/a"]),
        ("![logo](https://a.test/x.png)", "logo (https://a.test/x.png)", ["https://a.test/x.png"]),
        ("[https://a.test](https://b.test)", "https://a.test (https://b.test)", ["https://b.test"]),
        ("See https://a.test/x.", "See https://a.test/x.", ["https://a.test/x"]),
        (
            "[a](https://b\u0430nk.test)",
            "a (https://xn--bnk-6cd.test)",
            ["https://xn--bnk-6cd.test"],
        ),
        ("[a](https://bank.test@evil.test)", "a (https://bank.test@evil.test)", []),
        ("[a](slack://open)", "[a](slack://open)", []),
    ],
)
def test_every_link_shows_its_real_address(source, shown, links):
    assert card_of(record(source)).text.splitlines()[0] == shown
    assert leaves(source, "link") == [{"type": "link", "url": url} for url in links]


@pytest.mark.parametrize(
    "source",
    [
        "Go?\n\n[x]: hidden",
        "Go? <!-- hidden -->",
        "Go?\n\n" + ">" * 40 + " hidden",
        'Go? [a](https://a.test "hidden")',
        "Go?\n\n```also hidden\ncode\n```",
        "Go?\n\n| a |\n|---|\n| b | hidden |",
    ],
)
def test_markdown_cannot_hide_words(source):
    assert "hidden" in card_of(record(source)).text


@pytest.mark.parametrize("override", ["\u202e", "\u202d", "\u2067"])
def test_a_direction_override_is_made_visible(override):
    card = card_of(record(f"Run invoice{override}fdp.exe?"))

    assert "invoice\ufffdfdp.exe" in card.text
    assert "invoice\ufffdfdp.exe" in card.fallback


def test_a_box_to_edit_keeps_an_override_and_warns_of_it():
    form = SlackForm(record(hg.ContentEditContent("Check", "pay \u202e001"))).modal("metadata")

    assert form["blocks"][1]["element"]["initial_value"] == "pay \u202e001"
    assert "invisible characters" in form["blocks"][1]["hint"]["text"]


def test_right_to_left_text_and_emoji_are_left_as_they_are():
    prompt = "האם לאשר\u200f 👩\u200d💻 هل توافق؟"

    assert card_of(record(prompt)).text.startswith(prompt)
