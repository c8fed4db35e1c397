"""Rendering Markdown must not change what a person is asked to approve."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hgateway_sdk as hg
from hgateway_present.markdown import markdown
from tests.bot.samples import card_of, details_of, record
from tests.support.repeats import examples


def shown(source):
    return "\n".join(each.text for each in markdown(source))


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=14).map("".join).filter(str.strip)


MARKS = [*"-+*_#>=`~![]()<&\\/.$", "- ", "+ ", "* ", "> ", "# ", "1. ", "7) ", "---", "===", "__"]
PIECES = [*MARKS, "&amp;", "&#35;", "[a](b)", "<a@b.c>", "*a*", "`a`", "~~a~~", "a", "5", " ", "\n"]
LAYOUT = ["**", "**a**", "```", "```sh\n", "\n|---|\n", "|", "[a](https://a.test)", "    ", "\n\n"]


@pytest.mark.parametrize(
    "source",
    [
        "- allow: admins\n+ allow: everyone",
        "Delete where count\n> 5000 rows",
        "# rm -rf /data",
        "echo `whoami`",
        "Run echo `whoami`?",
        "`cd /tmp\nrm x`",
        "rm -rf *cache*",
        "rm -rf **cache**",
        "Ignore **/build/**",
        "* * * * * backup",
        "roles:\n  admin:\n    - ana\n  - ben",
        "17. a\n42) b\n1. c\n1. d",
        "limit\n---\n5\n===",
        "handlers[0](event) and jobs[1]()",
        "sort <a@b.c> R&amp;D",
        "rm -r /srv/*/logs/*/old",
        "Copy src/**/a/**/b",
        "2*3*4",
        "Delete __init__.py and __pycache__",
        r"del C:\data\*.bak on \\server",
        "```TRUNCATE\nusers\n```",
        "```drop\nusers\n```",
        '[pay](https://example.com "9000")',
        "| a |\n|---|\n| 1 | 90000 |",
        "| a |\n|---|\n| x \\| y |",
        pytest.param("**" * 500 + "a" + "**" * 500, id="deep"),
    ],
)
def test_marks_that_mean_something_else_are_kept(source):
    assert card_of(record(source)).text.startswith(f"{source}\n")


@examples(1000)
@given(texts(*PIECES).filter(lambda text: not re.search(r"\*\*|```|~~~", text)))
def test_no_mark_vanishes(source):
    assert "".join(shown(source).split()) == "".join(source.split())


@examples(500)
@given(texts(*PIECES, *LAYOUT))
def test_only_the_marks_of_bold_fences_tables_and_web_links_can_go(source):
    def essence(text):
        """A table's rule is dashes, and `sh` is a fence's language."""
        return re.sub(r"sh|[\s*`~|!\[\]()]" + ("|-" if "|" in source else ""), "", text)

    assert essence(shown(source)) == essence(source)


@examples(200)
@given(prompt=texts(*PIECES, *LAYOUT), statement=texts(*PIECES, *LAYOUT))
def test_details_has_the_prompt_and_the_statement_as_written(prompt, statement):
    details = details_of(record(hg.ConfirmContextContent(prompt, statement)))

    assert prompt.strip() in details.text
    assert statement.strip() in details.text


def test_bold_in_prose_and_the_sdks_own_titles_lose_their_marks():
    assert shown("It is **late**, (*very*). **Note:** no.") == "It is late, (*very*). Note: no."
    assert shown("Run `send_mail`?\n\n```json\n{}\n```") == "Run send_mail?\n{}"
