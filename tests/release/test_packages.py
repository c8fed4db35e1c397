"""The two distributions: `hgateway`, which is everything, and `hgateway-agent`, the SDK alone."""

import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.release.installs import Install
from tests.support.agents import click
from tests.support.servers import ROOT

WHOLE, ALONE = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "sdk")
)
MOST_DISTRIBUTIONS = 16
# What an agent's own dependencies could conflict with, or what has no wheels everywhere.
HEAVY = {"aiohttp", "cel-expr-python", "langgraph", "redis", "slack-sdk", "typer", "uvloop"}


def requirements(project):
    extras = project["optional-dependencies"].values()
    return [Requirement(line) for lines in [project["dependencies"], *extras] for line in lines]


def installed_for(distribution, extras=()):
    """The installed distributions that this one needs, directly or not, by name."""
    found = {}
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ["", *extras]):
            dependency = metadata.distribution(needed.name)
            assert needed.specifier.contains(dependency.version)
            found[canonicalize_name(needed.name)] = dependency
            found |= installed_for(dependency, needed.extras)
    return found


def test_both_have_one_version():
    assert ALONE["version"] == WHOLE["version"]


def test_the_whole_has_what_the_sdk_needs_and_never_fetches_the_sdk_by_name():
    names = {canonicalize_name(each.name) for each in requirements(WHOLE)}

    assert {canonicalize_name(each.name) for each in requirements(ALONE)} <= names
    assert not names & {"hgateway-agent", "hgateway-sdk"}


def test_each_floor_is_the_version_that_is_tested():
    lines = (ROOT / "sdk/floors.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    floors = {
        each.name: Version(bound.version)
        for each in requirements(ALONE)
        for bound in each.specifier
        if bound.operator == ">="
    }

    assert floors == {name: Version(pins[name]) for name in floors}


async def test_the_sdks_wheel_asks_with_only_its_few_dependencies(gateway, slack, tmp_path):
    site = tmp_path / "site"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT / "sdk", check=True, capture_output=True)  # noqa: ASYNC221
    with zipfile.ZipFile(next(tmp_path.glob("hgateway_agent-*.whl"))) as wheel:
        wheel.extractall(site)
    assert [each.parent.name for each in site.glob("*/py.typed")] == ["hgateway_sdk"]

    needed = installed_for(metadata.Distribution.at(next(site.glob("*.dist-info"))))
    assert len(needed) + 1 <= MOST_DISTRIBUTIONS
    assert not HEAVY & needed.keys()

    for distribution in needed.values():
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(distribution.locate_file(top))
    # -S leaves out site-packages, so nothing else can be imported.
    alone = Install(site, (sys.executable, "-S"))
    async with alone.running("ask") as agent:
        await click(slack, "Ship?", "Approve")

        assert (await alone.result(agent))[0] == {"decision": "approve"}
