"""`hgateway serve`, fitted to a short run, and without any guards that are named as arguments.

A run that lacks a guard must fail.
"""

import sys
from dataclasses import replace

from hgateway_bot.directory import SlackDirectory
from hgateway_bot.posting.cards import CardPoster
from hgateway_bot.posting.digests import DigestPoster
from hgateway_routing.allowances import store as allowances
from hgateway_routing.audit import sealing
from hgateway_routing.calls import gate as calls
from hgateway_routing.delivery.langgraph import resume
from hgateway_routing.delivery.langgraph.client import Thread
from hgateway_routing.requests import answering as approvers
from hgateway_routing.requests.transition import Transition
from hgateway_routing.store.replication import Replication
from hgateway_server.cli import app
from tests.support.pacing import SLACK_SPEED, keep_pace

from .allowances import DIGESTED


def first_answer_wins():
    Transition.is_still_open = lambda *_: True


def guests_are_refused():
    person = SlackDirectory.person

    async def as_a_member(self, user_id):
        return replace(await person(self, user_id), is_full_member=True)

    SlackDirectory.person = as_a_member


def edits_meet_the_rules():
    approvers.terms_for_edits = lambda _, terms, *rest: terms


def one_resume():
    """Remove the guard against a second resume, both in the gateway and at the server."""
    runs, resuming = Thread.runs, resume.resuming

    async def without_resumes(self, *args, **kwargs):
        found = await runs(self, *args, **kwargs)
        return [run for run in found if "hitl_instance_id" not in run["metadata"]]

    Thread.runs = without_resumes
    resume.resuming = lambda *args, **named: (
        resuming(*args, **named) | {"multitask_strategy": "enqueue"}
    )


def calls_are_spent_once():
    verdict_for = calls.verdict_for
    calls.verdict_for = lambda request, _, large: verdict_for(request, request.call.attempt, large)


def lost_posts_are_looked_for():
    async def nothing(*_):
        return []

    CardPoster._find_posts = nothing


def allowances_are_counted():
    for_script = allowances._for_script
    allowances._for_script = lambda charge: for_script(charge.but(amount=0))


def a_replica_confirms():
    async def nothing(_):
        pass

    Replication.confirmed = lambda _, work, *rest: work()
    Replication.require_link = nothing


def files_are_whole():
    pack = sealing.pack
    sealing.pack = lambda records: pack([*records][1:])


def digest_only_bursts():
    """Give every other question a card of its own, which is what its people look for."""
    gather = DigestPoster.gather

    async def gather_some(self, request, *rest):
        is_burst = request.question.hitl_key.startswith(DIGESTED)
        return await gather(self, request, *rest) if is_burst else None

    DigestPoster.gather = gather_some


GUARDS = {
    guard.__name__: guard
    for guard in (
        first_answer_wins,
        guests_are_refused,
        edits_meet_the_rules,
        one_resume,
        calls_are_spent_once,
        lost_posts_are_looked_for,
        allowances_are_counted,
        a_replica_confirms,
        files_are_whole,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        GUARDS[name]()
    keep_pace(SLACK_SPEED)
    digest_only_bursts()
    # So that sealing is often under way when a process is killed.
    sealing.FILE_EVENTS = 50
    app(["serve"])
