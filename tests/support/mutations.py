"""Seeded damage to JSON that was once valid. No value here is, or can become, an address."""

import copy

ODDITIES = [
    *(None, True, False, 0, -1, 1, 0.5, -0.0, 2**31, 2**63, -(2**64), 10**400, 1e308, 1e-320),
    *(
        float("nan"),
        float("inf"),
        "",
        " ",
        "0",
        "-1",
        "1e999",
        "9" * 5000,
        "a b\nc",
        "\0",
        "\ud800",
    ),
    *("\u202e\U0001f4a5", "#", "@", "<!here>", "{}", "tap:", "details-page:x", "é" * 3100),
    *(
        "approve",
        "number",
        "date",
        "dropdown",
        "hitl_" + "0" * 24,
        "forward-to-secondary-responder",
    ),
    *(
        [],
        {},
        [None],
        [[]],
        [{}],
        [""],
        ["a", "a"],
        {"": ""},
        {"type": "x"},
        {"decision": "approve"},
    ),
]
# The gateway calls this address, so it is the sandbox's own or it is absent.
UNTOUCHED = ("response_url", "response_urls")


def mutated(dice, original):
    root = {"root": copy.deepcopy(original)}
    for _ in range(dice.choice([1, 1, 1, 2, 3])):
        parent, key = dice.choice(list(_places(root)))
        oddity, move = copy.deepcopy(dice.choice(ODDITIES)), dice.random()
        if parent is not root and (move < 0.15 or key in UNTOUCHED):
            del parent[key]
        elif move < 0.25 and isinstance(parent, list):
            parent += [copy.deepcopy(parent[key]) for _ in range(dice.choice([1, 60]))]
        elif move < 0.25:
            parent[dice.choice(["", "\0", "__class__", "x" * 300])] = oddity
        else:
            parent[key] = oddity
    return root["root"]


def garbled(dice, data):
    """Bytes cut short, or with a few overwritten."""
    if dice.random() < 0.3:
        return data[: dice.randrange(len(data))]
    at = dice.randrange(len(data))
    return data[:at] + dice.randbytes(2) + data[at + 2 :]


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and key not in UNTOUCHED:
            yield from _places(node[key])
