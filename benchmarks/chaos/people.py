"""The people of a run. They click what they see, disagree, and try again only after an error."""

import asyncio
import itertools
import random
import time
from collections import defaultdict
from contextlib import suppress

from .evidence import Card, Click
from .network import question_in
from .script import CHANNELS, CLICKABLE, FORBIDDEN


class People:
    def __init__(self, slack, seed):
        self.clicks = defaultdict(list)
        self._slack, self._seed = slack, seed
        self._messages = defaultdict(list)
        self._read = dict.fromkeys(CHANNELS, 0)
        self._numbers = itertools.count()
        self._users = {}
        for name in CHANNELS:
            slack.add_channel(name, members=["ana", "ben", "cho"])
        self._timelines = {name: slack.timelines[slack.channel(f"#{name}").id] for name in CHANNELS}

    def messages(self, question):
        """Find a question's messages by their words, not by any id of the gateway's."""
        timeline = self._timelines[question.channel]
        for message in timeline[self._read[question.channel] :]:
            self._messages[question_in(message.fallback)].append(message)
        self._read[question.channel] = len(timeline)
        return self._messages[question.name]

    def cards(self, question):
        return [Card(message.text, message.buttons) for message in self.messages(question)]

    def hear(self, question):
        """Add to each click what its person has been told, in the channel or in a DM."""
        for click in self.clicks[question.name]:
            user = self._users[click.person]
            direct = self._slack.timelines[self._slack.direct_message(user).id]
            screen = self._slack.screens[user.id]
            heard = [*screen.ephemerals, *screen.modals, *direct]
            click.told = "\n".join(message.text for message in heard)

    async def attend(self, question):
        dice = random.Random(f"{self._seed} {question.name}")
        # Hundreds of waiters on the sandbox's own signal would all wake at its every change.
        while not self.messages(question):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        card = self.messages(question)[0]
        # As on a phone that is behind, the buttons stay after the request has closed.
        shown = card.snapshot()
        await asyncio.sleep(dice.uniform(0, 1.5 * question.ttl if question.ttl else 0.5))
        pause = 1
        while "Approve" in shown.buttons:
            choices = dice.sample(CLICKABLE, dice.choice([1, 2, 2, 3]))
            if question.required == 2:
                choices = ["approve", "approve", *["defer"] * dice.randint(0, 1)]
            choices += [FORBIDDEN] * (dice.random() < 0.2)
            choices = [each for each in choices if each in question.choices]
            choices = ["approve"] if question.amount or not choices else choices
            dice.shuffle(choices)
            await asyncio.gather(*(self._click(question, shown, choice) for choice in choices))
            self.hear(question)
            taken = [each.choice for each in self.clicks[question.name] if each.was_taken]
            if any(taken.count(choice) >= question.required for choice in taken):
                return
            # Retrying at a fixed pace would pile more load on a gateway that is already behind.
            await asyncio.sleep(pause := min(2 * pause, 16))
            shown = card.snapshot()

    async def _click(self, question, shown, choice):
        name, is_guest = f"p{next(self._numbers):06d}", choice == FORBIDDEN
        user = self._slack.add_user(name, guest=is_guest)
        click = Click(self._slack.label(user.id), choice, time.time(), is_guest, question.amount)
        self._users[click.person], person = user, self._slack.person(name)
        if question.amount and not await self._opens_form(person, shown):
            return
        self.clicks[question.name].append(click)
        if question.amount:
            ack = await person.submit({"Decision": "Approve", "Amount": str(question.amount)})
        else:
            ack = await person.click(shown, choice.title())
        click.acknowledged, click.ended_at = ack.ok, time.time()

    async def _opens_form(self, person, shown):
        await person.click(shown, "Edit…")
        with suppress(TimeoutError):
            return await person.wait_for_modal("Decision", within=3)
