"""An acknowledged click with no word against it was recorded. People rely on that."""

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["socket", "http"])
@pytest.mark.parametrize("trouble", ["refused", "unknown_button"])
async def test_a_refused_click_is_acknowledged_only_once_the_person_has_been_told(
    idle_gateway, slack, mode, trouble
):
    await (await idle_gateway.start(mode)).ask()
    card, gus = (await slack.wait_for_message("#ops")).snapshot(), slack.person("gus")
    if trouble == "unknown_button":
        card.blocks[1]["elements"][0]["action_id"] = "from-a-later-release"
    slack.faults.add("response_url", drop_request=True)
    slack.faults.add("chat.postMessage", drop_request=True)

    assert not (await gus.click(card, "Approve")).ok
    assert (await gus.click(card, "Approve")).ok
    assert "recorded" in gus.notices[0]
