"""A gateway, a sandbox and a browser to take pictures with, and the refund that most show."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from playwright.async_api import Error

import hgateway_sdk as hg
from hgateway_sandbox import Sandbox
from hgateway_server.manifest import manifest
from tests.bot.samples import CONSENT
from tests.support.harness import Harness
from tests.support.servers import ROOT

IMAGES = ROOT / "docs" / "images"

REFUND = hg.ModifyApprovalContent(
    "Refund order 1042?\n\nThe parcel arrived **9 days late**. It is Maya's first complaint.",
    choices=[
        hg.Choice("approve", "Refund", irreversible=True, impact_hint="Money leaves the account"),
        hg.Choice("reject", "Decline"),
    ],
    modifiable=[
        hg.ModifiableField("amount", "Amount (EUR)", 120, hg.FieldType.NUMBER),
        hg.ModifiableField("note", "Note", "Late parcel", hg.FieldType.STRING),
    ],
)
STATE = {
    "order": 1042,
    "customer": "m***@example.com",
    "messages": [
        {"type": "human", "content": "My parcel came nine days late. Can I have my money back?"},
        {"type": "ai", "content": "", "tool_calls": [{"name": "track", "args": {"order": 1042}}]},
        {"type": "tool", "name": "track", "content": "delivered 9 days after the promised date"},
    ],
}
REFUSED_IN_AN_HOUR = {
    "seconds": 3600,
    "on_expiry": "default-response",
    "default_response": {"decision": "reject"},
}
EDIT = {
    "Amount (EUR)": "80",
    CONSENT: True,
    "Reason": "Shipping and a third of the order.",
}


class Studio:
    def __init__(self, slack, gateway, page):
        self.slack, self.gateway, self.page = slack, gateway, page
        self.ana = slack.person("ana")
        self.dialog = page.locator("dialog.modal")

    async def rule(self, text, **settings):
        await self.gateway.stop()
        rules = Path("rules.yml")
        await asyncio.to_thread(rules.write_text, text)
        await self.gateway.start(hgateway_config=rules, **settings)

    async def visit(self, place, width, height=900, person="ana"):
        await self.page.set_viewport_size({"width": width, "height": height})
        await self.page.goto(f"{self.slack.page_url}?as={person}&in={place}")

    async def card(self, showing=""):
        card = self.page.locator("article.message:not(.ephemeral)", has_text=showing).last
        await self.page.mouse.move(0, 0)
        # A card that is redrawn meanwhile is another element.
        with suppress(Error):
            return await card.screenshot()
        return await card.screenshot()

    async def modal(self):
        await self.dialog.evaluate("dialog => dialog.style.borderRadius = 0")
        return await self.dialog.screenshot()

    async def ask_refund(self, **options):
        options |= {"key": "refund", "state": STATE, "ttl": REFUSED_IN_AN_HOUR}
        request_id = await self.gateway.ask(REFUND, **options)
        return request_id, await self.slack.wait_for_message("#ops", "Refund order")

    async def edit(self, person, card):
        await person.click(card, "Edit…")
        await person.wait_for_modal()
        await person.submit(EDIT)

    async def deliver(self, request_id):
        await self.gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered")

    async def save(self, name, *columns):
        """Lay out pictures side by side. Each column is a list of them."""
        cells = "".join(f"<div>{''.join(map(_img, column))}</div>" for column in columns)
        await self.page.goto("about:blank")
        await self.page.set_viewport_size({"width": 2000, "height": 1200})
        await self.page.set_content(
            "<style>main{display:inline-flex;gap:12px;align-items:start;padding:1px}"
            "div{display:grid;gap:12px}img{border:1px solid #ddd;border-radius:8px}</style>"
            f"<main>{cells}</main>"
        )
        await self.page.locator("main").screenshot(path=IMAGES / f"{name}.png")


def _img(png):
    return f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}">'


@asynccontextmanager
async def fresh_studio(redis_url, page):
    async with Sandbox(manifest()) as slack:
        with pytest.MonkeyPatch.context() as environment:
            gateway = Harness(slack, redis_url, environment)
            try:
                yield Studio(slack, await gateway.start(), page)
            finally:
                await gateway.close()
