"""What a newcomer copies from the docs, run as written."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.servers import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]


async def approved(slack, *command):
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    card = await slack.wait_for_message("#ops", containing="Ship build 412?", within=60)
    await slack.person("ana").click(card, "Approve")
    output, _ = await process.communicate()
    await slack.until(lambda: "The agent has resumed" in card.text)
    return output.decode()


async def test_the_agent_in_the_readme_ships(gateway, slack):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]

    assert await approved(slack, sys.executable, "-c", code) == "{'shipped': True}\n"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
async def test_the_cycle_with_curl(gateway, slack):
    script = ROOT / "examples/plain_http/ask.sh"

    assert json.loads(await approved(slack, "sh", script))["response"] == {"decision": "approve"}
    assert script.read_text().partition("set -eu\n")[2] in (ROOT / "docs/http.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_demo_runs_from_the_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    code = "from hgateway_server import cli; print(cli.__file__); cli.app(['demo', '--auto'])"
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path / "site")}

    output = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)

    assert output.startswith(str(tmp_path / "site"))
    assert '"refunded": 329' in output
    assert (tmp_path / "site/hgateway_sandbox/py.typed").exists()
