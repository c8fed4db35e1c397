"""docs/architecture.md is a map of the code as it is."""

import re
from typing import get_args, get_type_hints

from hgateway_routing.requests.records import DeliveryState, Request
from tests.support.servers import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
PATHS = set(re.findall(r"`([\w./-]*/[\w.-]*|[\w-]*\.(?:py|lua|txt|toml|yml)|\.\w+)`", PAGE))
PACKAGES = [init.parent for init in ROOT.glob("*/hgateway_*/__init__.py")]
STARTS = [ROOT, *PACKAGES, *(package.parent for package in PACKAGES)]


def places(path):
    return [start / path for start in STARTS if (start / path).exists()]


def test_every_path_names_exactly_one_file_or_folder():
    assert "requests/lifecycle.py" in PATHS
    assert {path: places(path) for path in PATHS if len(places(path)) != 1} == {}


def test_every_folder_of_the_gateway_and_the_sdk_is_on_the_map():
    folders = {init.parent for package in PACKAGES for init in package.glob("*/__init__.py")}
    unmapped = folders - {place for path in PATHS for place in places(path)}

    assert {folder.relative_to(ROOT).as_posix() for folder in unmapped} == {
        "sandbox/hgateway_sandbox/methods",
        "sdk/hgateway_sdk/utils",
    }


def test_the_diagram_has_the_states_of_the_record():
    diagram = re.search(r"```mermaid\n(.*?)```", PAGE, re.DOTALL)[1]
    states = get_args(get_type_hints(Request.state.fget)["return"])

    assert set(re.findall(r"--> (\w+)", diagram)) == {*states, *get_args(DeliveryState)}
