import shutil
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest
from playwright.async_api import Page, expect

from tests.bot.page import fill
from tests.examples.terminals import GATEWAY_PORT, Terminal, langgraph_port, reserved, shell_blocks
from tests.support.browser import open_page
from tests.support.servers import ROOT

PATIENCE_MS = 60_000


@dataclass(frozen=True)
class Example:
    """A running example: the README's last terminal, and the page that `hgateway dev` printed."""

    agent: Terminal
    page: Page

    async def answer(self, question, button, entries=None):
        await self._card(question).get_by_role("button", name=button, exact=True).click()
        if entries:
            dialog = self.page.locator("dialog.modal")
            await fill(dialog, entries)
            await dialog.get_by_role("button", name="Send").click()

    async def shows(self, question, text):
        await expect(self._card(question)).to_contain_text(text, timeout=PATIENCE_MS)

    def _card(self, question):
        return self.page.locator("article.message", has_text=question)


@pytest.fixture
async def follow_readme(tmp_path):
    """Runs the commands of an example's README, unchanged, in a copy of the examples."""

    async def follow(name):
        leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.sqlite*")
        folder = shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=leftovers) / name
        blocks = shell_blocks(folder / "README.md")
        stack.enter_context(reserved([GATEWAY_PORT, *filter(None, map(langgraph_port, blocks))]))
        for number, commands in enumerate(blocks):
            terminal = Terminal(commands, folder, logs=tmp_path / f"terminal-{number}")
            stack.callback(print, terminal)  # pytest shows it if the test fails.
            stack.callback(terminal.close)
            if "hgateway dev" in commands:
                page_url = (await terminal.prints(r"Your team's view: (\S+)\n"))[1]
            elif "langgraph dev" in commands:
                await terminal.serves(f"http://127.0.0.1:{langgraph_port(commands)}")
        page = await stack.enter_async_context(open_page(page_url))
        page.set_default_timeout(PATIENCE_MS)
        return Example(terminal, page)

    async with AsyncExitStack() as stack:
        yield follow
