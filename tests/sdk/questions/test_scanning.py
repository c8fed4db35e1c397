"""A long text is searched a window at a time, and nothing is missed at a seam."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgateway_sdk._protocol.masking import patterns, scanning

SCANNERS = [each for each in vars(patterns).values() if isinstance(each, scanning.Scanner)]
PIECES = [
    *("Bearer abcDEF123456", "ghp_abcdefghij12", "https://u:hunter2@host", "password=", "x", " "),
    *("mysql -phunter2", "curl -u a:b", "-----BEGIN PRIVATE KEY-----", "\n", "ana@example.com"),
    *("4242 4242 4242 4242", "+49 170 1234567", "DE89370400440532013000"),
]


@pytest.mark.parametrize("seam", [1, 2])
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8), st.integers(-30, 2))
def test_windows_find_what_one_pass_does(seam, pieces, shift):
    text = "." * (seam * scanning.WINDOW + shift) + "".join(pieces) + "\n" * 40
    assert len(SCANNERS) > 5
    for each in SCANNERS:
        found, expected = each.finditer(text), each._whole.finditer(text)
        assert [match.regs for match in found] == [match.regs for match in expected]
        assert each.sub(lambda _: "#", text) == each._whole.sub("#", text)
