import shutil
import subprocess

import pytest

from tests.release.installs import Install
from tests.support.servers import ROOT

FIRST_RELEASE = "c675002b44853fa6a4e906e01f81421043a40f25"


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The first release's files, from git history."""
    git, folder = ["git", "-C", ROOT], tmp_path_factory.mktemp("first-release")
    is_there = [*git, "cat-file", "-e", FIRST_RELEASE]
    if not shutil.which("git") or subprocess.run(is_there, capture_output=True).returncode:
        pytest.skip(f"the first release ({FIRST_RELEASE[:7]}) needs a clone with its full history")
    archive = subprocess.check_output([*git, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-f", "-", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture
def first_sdk(first_release):
    return Install(first_release / "sdk")
