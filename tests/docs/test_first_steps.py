"""What a newcomer copies from the docs, run as written."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.agents import click, output, python, shows
from tests.support.servers import ROOT

PAGES = [page for each in ("", "sdk/", "docs/", "examples/*/") for page in ROOT.glob(f"{each}*.md")]


@pytest.mark.slow
async def test_the_agent_in_the_readme_ships(gateway, slack):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    async with python("-c", code) as agent:
        card = await click(slack, "Ship build 412?", "Approve")

        assert await output(agent) == "{'shipped': True}\n"
    await shows(slack, card, "The agent has resumed")


@pytest.mark.slow
async def test_the_guard_in_the_readme_refunds(gateway, slack):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    async with python("-c", code) as agent:
        card = await click(slack, "A-1042", "Approve")

        assert await output(agent) == "Refunded 120 on A-1042\n"
    await shows(slack, card, "Ran")


def test_the_http_page_shows_the_example_script():
    script = (ROOT / "examples/plain_http/ask.sh").read_text()

    assert script.partition("set -eu\n")[2] in (ROOT / "docs/http.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.slow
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
    for part in ("templates", "static"):
        folders = (ROOT / "server", tmp_path / "site")
        source, built = (
            [f.name for f in (each / "hgateway_server/console" / part).iterdir()]
            for each in folders
        )
        assert sorted(built) == sorted(source)
