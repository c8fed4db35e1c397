"""Each type, from a node of a real graph to the response that the node gets back."""

import pytest

from hgateway_present.views.base import _VIEWS
from hgateway_sdk._content_base import CONTENT_TYPES
from hgateway_sdk._protocol.call_content import CallContent
from tests.bot.gallery import examples
from tests.bot.samples import open_modal


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
async def test_the_documented_example_gets_the_documented_response(example, gateway, slack, ana):
    run = example.start()
    card = await slack.wait_for_message("#ops")

    if example.entries:
        await open_modal(ana, card, example.button)
        await ana.submit(example.entries)
    else:
        await ana.click(card, example.button)

    # By repr, since 80 == 80.0 and True == 1.
    assert repr((await run)["answer"]) == repr(example.response)
    assert ana.modal is None
    await slack.wait_for_message("#ops", "The agent has resumed")
    assert "@Ana" in card.text
    assert card.buttons == ["Details"]


def test_every_content_type_has_a_view_and_an_example():
    assert set(_VIEWS) == {*CONTENT_TYPES.values(), CallContent}
    assert len(examples()) == len(CONTENT_TYPES)
