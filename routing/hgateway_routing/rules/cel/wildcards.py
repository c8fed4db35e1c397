"""Spotting wildcards in plain text, and anchors that a pattern meant as plain text."""

import re

# With a space, it may be a command that has the wildcard itself, such as `rm -rf /*`.
_GLOBS = {
    "startsWith": r"()([\w/.~@:-]+)(\*\*?)",
    "endsWith": r"(\*\*/\*|\*)([\w/.@-]+)()",
    "contains": r"(\*)([\w/.@-]+)(\*)",
}
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?[^:)]*[:)]|\{\d+,?\d*\}|.",
    re.DOTALL,
)
_CHARACTER = re.compile(r"[^\\.^$|()*+?\n]|\\[^\w\n]|\\[dw]")


def without_wildcard(test: str, text: str) -> str | None:
    """Return the text that a test such as `endsWith("*.pem")` was meant to look for."""
    found = re.fullmatch(_GLOBS[test], text) if test in _GLOBS else None
    return found[2] if found else None


def with_anchors_escaped(pattern: str) -> str:
    """Escape each `$` that a character must follow, and each `^` that one must come before."""
    tokens = ["", *_TOKEN.findall(pattern), "", ""]
    for at, token in enumerate(tokens[:-2]):
        is_optional = tokens[at + 2].startswith(("?", "*", "{0"))
        is_early = token == "$" and _CHARACTER.fullmatch(tokens[at + 1]) and not is_optional
        if is_early or (token == "^" and _CHARACTER.fullmatch(tokens[at - 1])):
            tokens[at] = "\\" + token
    return "".join(tokens)
