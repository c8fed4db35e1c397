"""Rendering Markdown must not change what a person is asked to approve."""

import pytest

from hgateway_bot.blockkit.markdown import markdown


def shown(source):
    return "\n".join(each.text for each in markdown(source))


@pytest.mark.parametrize(
    "source",
    [
        "rm -r /srv/*/logs/*/old",
        "Copy src/**/a/**/b",
        "2*3*4",
        "Delete __init__.py and __pycache__",
        r"del C:\data\*.bak on \\server",
        "```TRUNCATE\nusers\n```",
        '[pay](https://example.com "9000")',
        "| a |\n|---|\n| 1 | 90000 |",
    ],
)
def test_marks_that_mean_something_else_are_kept(source):
    assert shown(source) == source


def test_emphasis_between_words_is_still_emphasis():
    assert shown("It is **late**, (*very*) late. **Note:** ~~no~~.") == (
        "It is late, (very) late. Note: no."
    )


@pytest.mark.parametrize(
    ("source", "numbers"), [("17. a\n42. b\n99. c", [17, 42, 99]), ("1. a\n1. b", [1, 2])]
)
def test_a_list_keeps_its_own_numbers(source, numbers):
    assert [each.number for each in markdown(source)] == numbers
