"""No two unrelated classes in the source share a name."""

import re
from collections import defaultdict

from tests.support.servers import ROOT

# Each name is one thing, as two packages see it.
RELATED = {
    "Channel": ["routing", "sandbox"],
    "Directory": ["routing", "sandbox"],
    "Outcome": ["routing", "server"],
    "Person": ["routing", "sandbox"],
    "Request": ["routing", "server"],
    "Settings": ["sdk", "server"],
    "Workspace": ["sandbox", "server"],
}


def test_only_related_classes_share_a_name():
    packages = defaultdict(list)
    for path in sorted(ROOT.glob("*/hgateway_*/**/*.py")):
        for name in re.findall(r"^class (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE):
            packages[name].append(path.relative_to(ROOT).parts[0])

    assert {name: found for name, found in packages.items() if found[1:]} == RELATED
