"""Every link to a page or a heading resolves, and nothing in the manual is orphaned."""

import re

import pytest

from tests.support.servers import ROOT

PAGES = [
    page
    for folder in ("", "sdk/", "docs/", "examples/", "examples/*/", "examples/*/*/")
    for page in sorted(ROOT.glob(f"{folder}*.md"))
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """Each local link, as the file that it leads to and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def resolves(target, anchor):
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not resolves(*link)] == []


def test_pages_that_the_source_names_exist():
    folders = ("*/hgateway_*", "benchmarks", "scripts")
    sources = [file for folder in folders for file in ROOT.glob(f"{folder}/**/*.py")]
    text = "".join(file.read_text() for file in (*sources, ROOT / "sdk/README.md"))
    named = set(re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", text))

    assert named
    assert [(path, anchor) for path, anchor in named if not resolves(ROOT / path, anchor)] == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) - dict(links(ROOT / "README.md")).keys() == set()


def test_every_image_is_shown():
    shown = {target for page in PAGES for target, _ in links(page)}

    assert set(ROOT.glob("docs/images/*")) - shown == set()
