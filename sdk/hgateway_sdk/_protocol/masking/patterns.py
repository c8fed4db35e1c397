"""Which keys and which pieces of text are too sensitive to show.

Every pattern starts at a boundary or a fixed prefix and repeats possessively or up to a bound,
so the time taken is linear in the text.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Literal

from .scanning import Scanner

MASKED = "[masked]"

Arguments = Literal["credentials", "personal"]
"""What is masked in arguments under review: credentials alone, or personal details too."""


class Holds(Enum):
    """What a key's name says of its value."""

    ANYTHING = auto()
    ALLOWED = auto()
    SECRET = auto()
    IDENTIFIER = auto()
    PERSONAL_NUMBER = auto()


# These three are matched against a key's words, joined by underscores.
_ABOUT_A_VALUE = re.compile(
    r"(^|_)(ids?|uuid|count|at|time|timestamp|ts|millis|date|name|type|status|length|limit|budget|usage"
    r"|expiry|expires(_in)?|ttl|url|policy|file|path|dir)$"
)
_SECRET_KEY = re.compile(
    r"pass_?(word|wd|phrase|code)|credential|authorization|cookie|connection_?string"
    r"|secrets?(_|$)|(^|_)(pwd|cvv|cvc|ssn|otp|jwt|bearer)(_|$)|(^|_)(auth|pin|pass)$"
    r"|(api|access|private|secret|signing|encryption|master|license|account|ssh)_?keys?(_|$)"
    r"|(openai|anthropic|stripe|slack|github|gitlab|aws|google|gemini|langsmith|client|app)_keys?$"
    r"|(access|refresh|auth|api|session)_?tokens(_|$)"
    r"|^(?!(max|min|num|total)_|.*_per_).*token(_value|_\d+)?$"
)
_PERSONAL_KEY = re.compile(
    r"(^|_)(phones?|telephone|mobile|tel|fax|msisdn|iban|pan|credit_card"
    r"|(phone|mobile|card|cc|account|routing)_?(numbers?|num|no))$"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")

_CREDENTIAL = Scanner(
    r"""
      -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----
        (?s:.*?)(?:-----END[A-Z ]{0,50}-----|\Z)
    | (?<![\w-])(?:
          eyJ[\w-]{5,}+\.[\w.-]{5,}+                          # JSON Web Token
        | (?:sk|xox[a-z]|xapp|glpat|pypi)-(?=[\w-]{0,40}[\dA-Z])[\w-]{10,}+
        | (?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|lsv2)_\w{10,}+
        | (?:hf|npm|gsk|hgk)_[A-Za-z\d]{30,}+
        | (?:AKIA|ASIA)[A-Z\d]{16}\b
        | (?:AIza|ya29\.|SG\.)[\w.-]{30,}+
      )
    | (?<=hooks\.slack\.com/services/)[\w/]++
    | (?<=\b[Bb]earer\ )(?=[a-z]{0,19}[A-Z\d_]|[a-z]{20})[\w.~+/=-]{8,}+
    | (?<=\bBasic\ )(?=.[a-z]{0,19}[A-Z\d=])[A-Za-z\d+/]{8,}+=*+
    """,
    re.VERBOSE | re.ASCII,
)
_URL_PASSWORD = Scanner(r"(://[^\s:/@]{0,200}+:)([^\s/]{1,500})(?=@)")
_SAME_COMMAND = r"(?:[^\n|;&]|(?<=\\)\n){0,500}?"
COMMAND_PASSWORD = r"""
      (?<![\w-])--(?:[a-z]{1,20}-){0,2}(?:password|passwd|passphrase|token|secret|api-?key)
      \ ["']?(?![-<>|&;])
    | \bcurl\b...\ (?:-u|--user)[ =]?["']?[^\s:"']{1,200}+:
    | \b(?:mysql\w{0,5}|mariadb)\b...\ -p["']?
    | (?:\bsshpass|\b(?:docker|podman|az)\ login\b...)\ -p\ ?["']?
    | \b(?:redis|valkey)-cli\b...\ -a\ ["']?
""".replace("...", _SAME_COMMAND)
SQL_PASSWORD = r"\b(?i:password|identified\ by)\ '"
_PHRASE = r"""(?<=')[^'\n]{1,500}+(?=') | (?<=")[^"\n]{1,500}+(?=") | [^\s"']{1,500}+"""
_COMMAND_PASSWORD = Scanner(f"({COMMAND_PASSWORD}|{SQL_PASSWORD}) ({_PHRASE})", re.VERBOSE)
_ASSIGNMENT = Scanner(
    r"""(?<![\w-])(?P<key>(?i:(?:api|access|secret|private)\ (?=key))?[\w-]{1,80}+)
        (?:\\?["']?[ \t]{0,8}(?:=>|[:=](?!=))[ \t]{0,8}|(?P<prose>\ is:?\ ))""",
    re.VERBOSE,
)
_ASSIGNED = re.compile(
    r"""\\"(?:[^\\]|\\(?!"))*+(?:\\")? | "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'?
      | \[[^\]]*+\]? | \{[^}]*+\}? | (?i:(?:bearer|basic|token)\ )?[^\s"']++""",
    re.VERBOSE | re.DOTALL,
)
# What stands where a secret could, and says where to find one: a placeholder, a column or a file.
_REFERENCE = re.compile(
    r"""(?: \? | %(?:\(\w++\))?s | \$\d{1,3} | :[a-z_]++ | (?i:null|none|true|false)
          | [a-z_]\w{0,30}\.[a-z_]{0,30}(?:token|password|secret|key|pin)
          | (?:src=|@)?(?:~|\.\.?)?(?:/[a-z.][a-z\d_.-]*+){2,}+
        )[,;)]*+""",
    re.VERBOSE,
)
# What shells, SQL, paths and URLs act on.
SYNTAX = r"""(?:[\s;,|&$`<>()"']|\.\./|/\*|\*/|://|@(?=[\w-]+\.\w|\[masked]))"""
# A secret that starts as a path does keeps that start, so that its mask is not taken on trust.
_BETWEEN_SYNTAX = re.compile(rf"(\A[/~.@]{{1,3}}{SYNTAX}*+|{SYNTAX}++)")
# Each of these ends a URL's host, so in its password one would change where the URL leads.
_BETWEEN_URL_SYNTAX = re.compile(rf"((?:{SYNTAX}|[#?\\])++)")
_IN_QUERY = re.compile(r"""[^\s"'&#]++""")
# Every credential and secret key has one of these, in lower case. Most text has none.
_HINTS = (
    *("pass", "secret", "token", "key", "auth", "pin", "cred", "cookie", "connection", "pwd"),
    *("cvv", "cvc", "ssn", "otp", "jwt", "bearer", "basic ", "://"),
    *("curl", "mysql", "mariadb", "login", "-cli", "identified"),
    *("eyj", "sk-", "sk_", "xox", "xapp", "glpat", "pypi", "rk_", "hgk_", "whsec", "lsv2", "hf_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat", "npm_", "akia", "asia", "aiza"),
    *("ya29", "sg.", "hooks.slack"),
)
_WRAPPED = re.compile(r"""(?si)(\\?["'])?((?:bearer|basic|token) )?(.*?)(\1)?""")
_EMAIL = Scanner(r"(?<![\w.+%-])([\w.+%-])[\w.+%-]*+(?=@(?:[\w-]++\.){1,8}[^\W\d_]{2})")
_IBAN = Scanner(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", re.ASCII)
_CARD = Scanner(
    r"""(?=[3-6]|2[2-7])(?<!\w)(?<!\d\.)(?<![\da-f]{4}-)     # not in a fraction or a UUID
        (?: \d{13,19} | \d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}) )
        (?!\w|\.\d|-[\da-f]{4})""",
    re.VERBOSE | re.ASCII,
)
_PHONE = Scanner(
    r"""(?<![\w+.-])
        (?: \+(?!\d+\.\d+\b(?!\.\d))[1-9](?:[ .()-]{0,2}\d){7,14}
          | (?:1[ .-])?(?:\([2-9]\d\d\)\ ?|[2-9]\d\d[.-])\d{3}[.-]\d{4} )
        (?!\w|[.-]\d)""",
    re.VERBOSE | re.ASCII,
)


class Masking:
    """The masking rules, with an agent's own keys added. `allow_keys` wins over everything."""

    def __init__(
        self,
        enabled: bool = True,
        extra_keys: Iterable[str] = (),
        allow_keys: Iterable[str] = (),
        arguments: Arguments = "credentials",
    ) -> None:
        self.enabled = enabled
        self._arguments = arguments
        self._hides_personal = True
        self._shows_syntax = False
        self._known: Collection[str] = ()
        self._extra = {_spelling(key) for key in extra_keys} - {""}
        self._allowed = {_spelling(key) for key in allow_keys} - {""}

    @property
    def allowed_keys(self) -> list[str]:
        """List the keys that are sent in clear, for the gateway to honour. `*` is every key."""
        return sorted(self._allowed) if self.enabled else ["*"]

    def allowing(self, keys: Collection[str]) -> "Masking":
        """Return a masking that also leaves these keys alone."""
        if not keys:
            return self
        allowed = self._allowed.union(keys)
        return Masking(self.enabled and "*" not in keys, self._extra, allowed, self._arguments)

    @cached_property
    def for_arguments(self) -> "Masking":
        """The masking for values under review. It shows addresses, which approvers must see."""
        masking = copy(self)
        masking._hides_personal = self._arguments == "personal"
        masking._shows_syntax = True
        return masking

    @cached_property
    def for_credentials(self) -> "Masking":
        """The masking for text whose addresses and accounts must still be compared."""
        masking = copy(self)
        masking._hides_personal = False
        return masking

    def knowing(self, secrets: Collection[str]) -> "Masking":
        """Return a masking that also hides these very texts, wherever they turn up."""
        masking = copy(self)
        masking._known = secrets
        vars(masking).pop("for_arguments", None)
        return masking

    def holds(self, key: str) -> Holds:
        spelling = _spelling(key) if self._allowed or self._extra else ""
        if not self.enabled or spelling in self._allowed:
            return Holds.ALLOWED
        return Holds.SECRET if spelling in self._extra else _by_name(key[-100:])

    def may_hide(self, json: str) -> bool:
        """Say whether a value that is written as this JSON could have anything to mask."""
        is_broad = self._hides_personal or self._extra or self._known
        return self.enabled and bool(is_broad or _has_hint(json))

    def text(self, text: str, holds: Holds = Holds.ANYTHING) -> str:
        """Hide a text's credentials, and part of each personal detail."""
        if not self.enabled or holds is Holds.ALLOWED:
            return text
        if self._extra or _has_hint(text):
            text = self._without_credentials(text)
        text = self._without_known(text)
        if not self._hides_personal:
            return text
        if "@" in text:
            text = _EMAIL.sub(lambda found: f"{found[1]}***", text)
        text = _IBAN.sub(_iban, text)
        if holds is Holds.PERSONAL_NUMBER:
            return _last_four_digits(text)
        if holds is Holds.IDENTIFIER:
            return text
        text = _CARD.sub(_card, text)
        return _PHONE.sub(lambda phone: _last_four_digits(phone[0]), text)

    def words(self, words: Sequence[str]) -> list[str]:
        """Hide the passwords in a command that is given as a list of words."""
        line = " ".join(re.sub(r"""[\s"']""", "_", word) for word in words)
        shown = list(words)
        if self.enabled and _has_hint(line):
            index = start = 0
            for found in _COMMAND_PASSWORD.finditer(line):
                while start + len(words[index]) < found.start(2):
                    index, start = index + 1, start + len(words[index]) + 1
                word, at = words[index], found.start(2) - start
                shown[index] = word[:at] + self._mask(word[at:])
        return shown

    def _without_credentials(self, text: str) -> str:
        text = _CREDENTIAL.sub(lambda found: self._mask(found[0]), text)
        text = _URL_PASSWORD.sub(lambda url: url[1] + self._mask(url[2], _BETWEEN_URL_SYNTAX), text)
        text = _COMMAND_PASSWORD.sub(lambda found: found[1] + self._mask(found[2]), text)
        return self._without_assigned_secrets(text)

    def _without_assigned_secrets(self, text: str) -> str:
        """Hide the value in `password=...`, `"api_key": "..."` and `my password is ...`."""
        kept, done = [], 0
        for assignment in _ASSIGNMENT.finditer(text):
            if assignment.end() <= done or self.holds(assignment["key"]) is not Holds.SECRET:
                continue
            is_in_query = text.endswith(("?", "&"), 0, assignment.start())
            value = is_in_query and _IN_QUERY.match(text, assignment.end())
            value = value or _ASSIGNED.match(text, assignment.end())
            if value and not (assignment["prose"] and _is_plain_word(value[0])):
                kept += [text[done : value.start()], self._mask(value[0])]
                done = value.end()
        return "".join([*kept, text[done:]])

    def _without_known(self, text: str) -> str:
        found = sorted((each for each in self._known if each in text), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, found)), MASKED, text) if found else text

    def _mask(self, secret: str, syntax: re.Pattern[str] = _BETWEEN_SYNTAX) -> str:
        """Hide a secret. Under review its syntax stays, or `$(rm -r /)` would pass for one."""
        if not (self._shows_syntax and (wrapped := _WRAPPED.fullmatch(secret))):
            return MASKED
        opening, scheme, words, closing = wrapped.groups("")
        if syntax is _BETWEEN_SYNTAX and _REFERENCE.fullmatch(words):
            return secret
        parts = syntax.split(words)
        parts[::2] = [word and MASKED for word in parts[::2]]
        return "".join([opening, scheme, *parts, closing])


def _has_hint(text: str) -> bool:
    # In a long text, a search for each is three times as fast as one pattern for all.
    text = text.lower()
    return any(hint in text for hint in _HINTS)


def _spelling(key: str) -> str:
    """Normalise a key, so that `orderRef`, `order_ref` and `order-ref` are the same."""
    return "".join(filter(str.isalnum, key)).casefold()


@lru_cache(maxsize=4096)
def _by_name(key: str) -> Holds:
    words = "_".join(_WORD.findall(key)).lower()
    if about := _ABOUT_A_VALUE.search(words):
        is_id = about[2] in ("id", "ids", "uuid", "at", "time", "timestamp", "ts", "millis")
        return Holds.IDENTIFIER if is_id else Holds.ANYTHING
    if _SECRET_KEY.search(words):
        return Holds.SECRET
    return Holds.PERSONAL_NUMBER if _PERSONAL_KEY.search(words) else Holds.ANYTHING


def _is_plain_word(text: str) -> bool:
    """Whether this is an ordinary word, as in "the token is expired", and so no secret."""
    word = text.rstrip(".,;!?")
    return word.isalpha() and word.islower()


def _last_four_digits(text: str) -> str:
    hidden = sum(map(str.isdecimal, text)) - 4
    return re.sub(r"\d", "*", text, count=hidden) if hidden > 0 else text


def _card(match: re.Match[str]) -> str:
    digits = [int(each) for each in reversed(match[0]) if each.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])
    return match[0] if luhn % 10 else _last_four_digits(match[0])


def _iban(match: re.Match[str]) -> str:
    # The pattern also takes in short capitalised words that follow, such as a currency.
    groups = match[0].split(" ")
    for count in range(len(groups), 0, -1):
        iban = "".join(groups[:count])
        number = "".join(str(int(each, 36)) for each in iban[4:] + iban[:4])
        if len(iban) >= 15 and int(number) % 97 == 1:
            return " ".join([iban[:2] + "*" * (len(iban) - 6) + iban[-4:], *groups[count:]])
    return match[0]
