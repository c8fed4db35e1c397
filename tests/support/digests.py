"""A person's way through a digest."""


async def review(person, digest):
    person.screen.modals.clear()
    await person.click(digest, "Review…")
    return await person.wait_for_modal("Review")


async def press(slack, person, label):
    """Click in the open modal, and wait for it to be drawn anew."""
    seen = person.modal.revision
    await person.click(person.modal, label)
    await slack.until(lambda: person.modal.revision > seen)


async def tick_all(slack, person):
    label = next(each for each in person.modal.buttons if each.startswith("Tick all"))
    await press(slack, person, label)


async def answer_page(slack, person, answer):
    await tick_all(slack, person)
    await person.submit({"Answer": answer})
    return await person.wait_for_modal("took effect", within=40)
