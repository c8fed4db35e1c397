"""A person who asks, and an agent that polls over HTTP."""

POLLS = {"fetch": True, "questions": True}
ASK = "Ask the agent…"


async def open_card(gateway, *content, place="#ops", **options):
    request_id = await gateway.ask(*content, **{"delivery": POLLS, **options})
    return request_id, await gateway.slack.wait_for_message(place)


async def ask_by_form(person, surface, text):
    await person.click(surface, ASK)
    await person.wait_for_modal("Ask the agent")
    ack = await person.submit({"Question": text})
    told = person.modal.text
    person.close_modal()
    assert ack.ok
    return told


async def in_thread(slack, card, text, within=20):
    def found():
        ours = (each for each in card.replies if each.author is slack.bot)
        return next((each for each in ours if text in each.text), None)

    return await slack.until(found, within, what=f"{text!r} in the thread")


def messages(request_id):
    return f"/api/v1/sdk/hitl/{request_id}/messages"


async def next_question(gateway, request_id, **query):
    polled = await gateway.http.get(messages(request_id), params={"wait": 20, **query})
    return polled.raise_for_status().json()["next"]


async def reply(gateway, request_id, text, **more):
    return await gateway.http.post(messages(request_id), json={"text": text, **more})
