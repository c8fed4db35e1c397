"""What a rule's response was evidently meant to say, where it is written in other words."""

import re
from difflib import get_close_matches

from ..requests.base import Response

USUAL_KEYS = {
    "reject": r"den(y|ied)|declined?|refused?|block(ed)?|disapproved?|rejection|no|false",
    "approve": r"allow(ed)?|approval|true",
}


def usual_key(given: str) -> str | None:
    """`reject` or `approve`, if this is a spelling or a synonym of one."""
    word = given.strip().lower()
    meant = [key for key, words in USUAL_KEYS.items() if re.fullmatch(words, word)]
    return next(iter(meant or get_close_matches(word, USUAL_KEYS, 1, 0.83)), None)


def says_no(response: Response) -> bool:
    """Only for a response that the content does not take: a real choice `block` may be an act."""
    if "confirmed" in response:
        return str(response["confirmed"]).strip().lower() not in ("true", "yes", "on", "1")
    given = response.get("decision", response.get("selected", ""))
    return "reject" in map(usual_key, re.findall("[a-z]+", str(given).lower())[:1])
