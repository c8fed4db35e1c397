"""`hgateway demo`: a dev gateway, sample agents, and scripted people for `--auto`."""

import asyncio
import json
import os
import secrets
import sys
import webbrowser
from collections.abc import Awaitable, Coroutine
from pathlib import Path
from typing import Any

import typer

import hgateway_sdk as hg
from hgateway_sandbox import Sandbox

from ..config.settings import Settings
from ..logs import configure_logs
from ..process import stop_signal
from . import mail_agent, on_call
from .demo_agent import COMPLAINT, explain, support_agent
from .gateway import dev_gateway

_PATIENCE_SECONDS = 20
_ADVICE = (
    "A support agent is settling a complaint, and waits for you in #ops.\n"
    "Unsure? Tap “Ask the agent…” first, and find its reply in the card's thread.\n"
    f"Leave its refund for {_PATIENCE_SECONDS} seconds, and Lead gets it in a DM as well."
)
_SCRIPTED = {
    "upheld": True,
    "remedy": "refund",
    "refunded": 329,
    "reply": "We are sorry about the tank. €329 is on its way back to your card.",
}


async def run_demo(*, auto: bool, is_on_call: bool = False) -> bool:
    """Run the demo, and return whether the agent ended with the answers that it was given."""
    # None of the user's settings apply: their agents and rules would change what happens.
    settings = Settings.model_construct(
        port=0, hgateway_config=Path(__file__).with_suffix(".yml"), hgateway_log_level="warning"
    )
    configure_logs(settings)
    stop = stop_signal()
    stopping = asyncio.create_task(stop.wait())
    key = os.environ["HGATEWAY_DEMO_KEY"] = secrets.token_urlsafe()
    async with dev_gateway(settings, stopping=stop, with_console=True) as local:
        os.environ.update(HGATEWAY_URL=local.url, HGATEWAY_AGENT_API_KEY=key)
        hg.init()
        typer.echo(f"\nYour team's view: {local.slack.page_url}\n{local.console_advice}\n")
        play = _on_call if is_on_call else _complaint_and_mail
        scenario = asyncio.create_task(play(local.slack, auto))
        await asyncio.wait([scenario, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not scenario.done():
            scenario.cancel()
            return not auto
        is_as_scripted = scenario.result()
        if auto:
            return is_as_scripted
        if not is_on_call:
            typer.echo("\nFor tool calls, a grant and a burst, run the demo with --on-call.")
        typer.echo("\nThe page stays up until you press Ctrl-C.")
        await stopping
        return True


async def _complaint_and_mail(slack: Sandbox, auto: bool) -> bool:
    graph = support_agent(1 if auto else _PATIENCE_SECONDS)
    work = hg.arun(graph, COMPLAINT, explain=explain)
    case = await (_scripted(work, _play_the_team(slack)) if auto else _live(work, slack, _ADVICE))
    result = {name: value for name, value in case.items() if name not in COMPLAINT}
    typer.echo(f"\nThe graph's result: {json.dumps(result, ensure_ascii=False)}")

    typer.echo("" if auto else mail_agent.ADVICE)
    mailing = mail_agent.forward_invoice()
    sent = await (_scripted(mailing, mail_agent.play_the_team(slack)) if auto else mailing)
    typer.echo(f"\nThe mail agent wrote to: {', '.join(sent)}")
    return (result, sent) == (_SCRIPTED, mail_agent.SCRIPTED)


async def _on_call(slack: Sandbox, auto: bool) -> bool:
    work = on_call.night_shift()
    if auto:
        result = await _scripted(work, on_call.play_the_team(slack))
    else:
        result = await _live(work, slack, on_call.ADVICE)
    typer.echo(f"\nThe agent's result: {json.dumps(result)}")
    return bool(result == on_call.SCRIPTED)


async def _live(work: Awaitable[Any], slack: Sandbox, advice: str) -> Any:
    typer.echo(advice)
    if sys.stdout.isatty() and (sys.platform == "darwin" or "DISPLAY" in os.environ):
        await asyncio.to_thread(webbrowser.open, slack.page_url)
    return await work


async def _scripted(work: Awaitable[Any], team: Coroutine[Any, Any, None]) -> Any:
    async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        tasks.create_task(team)
        return await work


async def _play_the_team(slack: Sandbox) -> None:
    ana, ben, lead = map(slack.person, ("ana", "ben", "lead"))

    card = await slack.wait_for_message("#ops", "Uphold", within=60)
    ana.reply(card, "@hgateway what did the customer say?")
    await slack.until(lambda: "cracked water tank" in card.replies[-1].text, within=60)
    typer.echo("#ops   Ana asks what the customer said, and the agent replies in the thread.")

    await ana.click(card, "Approve")
    typer.echo("#ops   Ana upholds the claim.")

    await ben.click(await slack.wait_for_message("#ops", "What do we offer", within=60), "Refund")
    typer.echo("#ops   Ben picks a refund.")

    card = await slack.wait_for_message("@lead", "Refund order", within=60)
    typer.echo("#ops   Nobody approves it in time, so it goes to Lead.")
    await lead.click(card, "Edit…")
    await lead.wait_for_modal()
    consent = {"If your answer cannot be undone": ["I understand"]}
    await lead.submit(
        {"Amount (€)": "329", "Decision": "Refund", "Reason": "They keep the grinder.", **consent}
    )
    typer.echo("@lead  Lead changes €349 to €329, and refunds.")

    await ana.click(await slack.wait_for_message("#ops", "Check my reply", within=60), "Edit…")
    form = await ana.wait_for_modal()
    await ana.submit({form.inputs[0]: _SCRIPTED["reply"]})
    typer.echo("#ops   Ana rewrites the reply.")
