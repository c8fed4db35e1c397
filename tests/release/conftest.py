import shutil
import subprocess

import pytest

from tests.release.installs import Install
from tests.support.servers import ROOT

RELEASE = "4eb436fe9a96020c7a62ce36e611b2722e995c9b"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The last release's files, from git history."""
    git, folder = ["git", "-C", ROOT], tmp_path_factory.mktemp("release")
    is_there = [*git, "cat-file", "-e", RELEASE]
    if not shutil.which("git") or subprocess.run(is_there, capture_output=True).returncode:
        pytest.skip(f"the last release ({RELEASE[:7]}) needs a clone with its full history")
    archive = subprocess.check_output([*git, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-f", "-", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture
def released_sdk(release):
    return Install(release / "sdk")
