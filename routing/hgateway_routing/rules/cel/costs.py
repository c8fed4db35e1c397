"""Estimating what an expression's loops would cost, before they run on the event loop.

The engine counts the turns of loops, but not what a turn costs, and cannot be stopped. Timing it
would let two replicas come to two verdicts. Outside loops, the cost follows the size of the data.
"""

from .reading import Reading, Size
from .syntax import Node

# The unit is one value in a list or map that is handed to a function, as to `==`.
MOST_COST = 75_000
_CHARACTER, _COPIED_ITEM, _COMPILED_PATTERN = 1 / 500, 1 / 50, 100
_MOST_TURNS = 10_000

_TOUCHES_NO_DATA = {"field", "has", "_[_]", "size", "list", "map", "dyn", "_?_:_", "bind"}
_GIVES_NO_DATA = {
    *("has", "size", "@in", "matches", "contains", "startsWith", "endsWith", "int", "double"),
    *("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "_&&_", "_||_", "!_"),
}


def cost(node: Node, reading: Reading, turns: float = 1) -> float:
    """Return what it costs to evaluate a node `turns` times."""
    if node.op == "loop":
        over, step = node.args
        items = _size(over, reading).items
        inner = min(turns * items, _MOST_TURNS)
        # `map` and `filter` copy their result so far on each turn.
        copies = inner * items / 2 * _COPIED_ITEM if node.value else 0
        return cost(over, reading, turns) + cost(step, reading, inner) + copies
    own = turns * _each_turn(node, reading) if turns > 1 else 0
    return own + sum(cost(each, reading, turns) for each in node.args)


def _each_turn(node: Node, reading: Reading) -> float:
    if node.op in _TOUCHES_NO_DATA or any(each.op == "accumulator" for each in node.args):
        return 0
    sizes = [_size(each, reading) for each in node.args]
    if node.op == "@in" and node.args[1].place and sizes[1].parts <= sizes[1].items:
        # A flat list in the facts is made into a set, once.
        sizes.pop()
    is_compiled = node.op == "matches" and node.args[1].origins
    bulk = sum(each.parts + each.characters * _CHARACTER for each in sizes)
    return bulk + (_COMPILED_PATTERN if is_compiled else 0)


def _size(node: Node, reading: Reading) -> Size:
    """What a function gives is taken to be as large as its arguments, and split into characters."""
    if node.op == "bound":
        return _size(node.value, reading)
    if node.op in _GIVES_NO_DATA or (node.op == "loop" and not node.value):
        return Size()
    if node.op in ("name", "field", "item", "_[_]") and {d for _, d in node.origins} == {0}:
        return _sum([reading.size(path) for path, _ in node.origins])
    if node.op == "item":
        whole = _size(node.value, reading)
        share = 1 / (whole.items or 1)
        return Size(whole.parts * share, whole.parts * share, whole.characters * share)
    if node.op == "loop":
        over, step = (_size(each, reading) for each in node.args)
        return Size(over.items, over.items * step.parts, over.items * step.characters)
    total = _sum([_size(each, reading) for each in node.args[: 1 if node.op == "_[_]" else None]])
    if node.op in ("list", "map"):
        return Size(len(node.args), len(node.args) + total.parts, total.characters)
    if node.op in ("_+_", "_?_:_", "dyn", "bind"):
        return total
    return Size(max(total.items, total.parts, total.characters), total.parts, total.characters)


def _sum(sizes: list[Size]) -> Size:
    return Size(
        sum(each.items for each in sizes),
        sum(each.parts for each in sizes),
        sum(each.characters for each in sizes),
    )
