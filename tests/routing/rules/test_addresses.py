"""Hosts, links, and the addresses and accounts that a text mentions."""

import random
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest
from yarl import URL

from hgateway_routing.rules.addresses import as_mention, host, links, mentions


@pytest.mark.parametrize(
    "text",
    [
        *("https://ACME.example", "http://acme.example:80/a@b.example?c#d", "acme.example/@ann"),
        *("Ann@Acme.Example", "mailto:ann@acme.example", '"Lee, Ann" <ann@acme.example>'),
    ],
)
def test_host(text):
    assert host(text) == "acme.example"


def test_an_ip_address_has_one_form():
    assert host("http://192.0.2.1/") == "192.0.2.1"
    assert host("http://[2001:DB8:0::1]:80") == "2001:db8::1"


@pytest.mark.parametrize(
    "text",
    [
        *("", "word", "https://", "https:a.example", "https:///a.example", "file://a.example/etc"),
        *("https://a.example\\@b.example", "https://a.example@b.example", "https://a.example./"),
        *("https://\u0430.example", "https://\u212a.example", "https://a%2eexample", "http://a:b"),
        *("http://3221225985", "http://0xc0.0.2.1", "http://192.0.2", "http://192.0.2.01"),
        *("http://[::ffff:c000:201]", "https://a.example\t.b.example", "https://a.example/\0"),
        *("a@b.example,c@d.example", "a@b.example <c@d.example>", "a%b.example@c.example"),
        *("a.example/b@c.example", "mailto:a@b.example?cc=c", "https://[masked].example"),
    ],
)
def test_a_host_that_parsers_could_dispute_cannot_be_evaluated(text):
    with pytest.raises(ValueError, match=r"^its? "):
        host(text)


def test_other_parsers_agree_with_every_host_that_is_given():
    chance, given = random.Random(0), 0
    pieces = [*"/\\@:.#?[]% \t;0\u3002", "a.example", "B.example", "80", "0x1", "%2e", "//"]
    for _ in range(5000):
        url = "https://" + "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        try:
            ours = host(url)
        except ValueError:
            continue
        given += 1
        assert urlsplit(url).hostname == ours, url
        with suppress(ValueError, httpx.InvalidURL):
            assert httpx.URL(url).host == URL(url).host == ours, url
    assert given > 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://a.com/x?y=1, or (www.b.com).", "https://a.com/x?y=1 www.b.com"),
        ("notes.docx, v1.2, e.g. 3.14, ann.name@a.com and HTTP: no", ""),
        (
            "[https://a.com/x](https://b.com/y_(z))c.org",
            "https://a.com/x https://b.com/y_(z) c.org",
        ),
        ("[https://a.com](http://intranet)", "https://a.com http://intranet"),
        (
            "<a href='//intranet/x'>_b.com_</a> <https://c.com|d>",
            "//intranet/x b.com https://c.com",
        ),
        ("https://a.com/?to=https://b.com", "https://a.com/?to= https://b.com"),
        (
            "Go to a.co.uk/x! Or 192.0.2.1:80, a.co.za, run.sh",
            "a.co.uk/x 192.0.2.1:80 a.co.za run.sh",
        ),
    ],
)
def test_links(text, expected):
    assert links(text) == expected.split()


def test_links_are_found_at_any_depth_and_in_keys():
    value = {"a.com": [1, None, {"body": "b.com a.com"}]}
    for _ in range(5000):
        value = [value]
    assert links(value) == ["a.com", "b.com"]


@pytest.mark.parametrize(
    "link",
    [
        *(
            "https://a.com@b.com",
            'https://a.com"@3221225985',
            "https://a.com\\.b.com",
            "http:b.com",
        ),
        *(
            "\u0430cme.com",
            "b\u200ba.com",
            "b\u3002com",
            "https://a.com.b://a.com",
            "a.com:x@b.com",
        ),
        *("javascript:go()", "data:text/html,x", "http://0x7f.1", "https://user:[masked]@a.com"),
    ],
)
def test_an_unclear_link_cannot_be_evaluated_but_is_still_mentioned(link):
    with pytest.raises(ValueError, match="more than one way"):
        links(f"See {link} now")
    assert mentions(f"See {link} now")[0].host is None


@pytest.mark.parametrize(
    ("written", "kind", "folded"),
    [
        ("Ann.O'Lee+x@Acme.com", "address", "ann.o'lee+x@acme.com"),
        ("\u212aim@acme.com", "address", "\u212aim@acme.com"),
        ("HTTPS://WWW.Acme.com/", "link", "acme.com"),
        ("www.acme.com:8443/Path?Q=1#F", "link", "acme.com:8443/Path?Q=1#F"),
        ("ftp://acme.com", "link", "ftp://acme.com"),
        ("gb82 west 1234 5698 7654 32", "iban", "GB82WEST12345698765432"),
        ("BE68 5390 0754 7034", "iban", "BE68539007547034"),
        ("GB00WEST12345698765432", "iban", "GB00WEST12345698765432"),
    ],
)
def test_folding(written, kind, folded):
    (found,) = mentions(f"Use '{written}'.")
    assert (found.kind, found.text, found.folded) == (kind, written, folded)
    assert mentions(f"{written} THEN go") == [found]
    assert as_mention(written) == found


@pytest.mark.parametrize("text", ["notes.docx", "mail a@b.com", "ab12cdef0123456789abcdef01234567"])
def test_other_values_are_not_one_mention(text):
    assert as_mention(text) is None
