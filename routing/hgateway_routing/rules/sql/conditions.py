"""Tells a condition that picks rows from one that only looks as if it did, such as `1 = 1`."""

from collections.abc import Iterator

from sqlglot import exp


def narrows(condition: exp.Expr, table: exp.Table, *, negated: bool = False) -> bool:
    """Whether a condition depends on the table's row, or is plainly false.

    This catches the usual ways of writing "always". It proves nothing: `id > 0` may match all.
    """
    while isinstance(condition, exp.Paren | exp.Not):
        negated ^= isinstance(condition, exp.Not)
        condition = condition.this
    if isinstance(condition, exp.And | exp.Or):
        parts = (narrows(each, table, negated=negated) for each in _operands(condition))
        return any(parts) if isinstance(condition, exp.And) != negated else all(parts)
    if isinstance(condition, exp.Boolean):
        return bool(condition.this) == negated
    if isinstance(condition, exp.Binary):
        left, right = condition.this, condition.expression
        if isinstance(condition, exp.EQ) and _is_digit(left) and _is_digit(right):
            return bool(left == right) == negated
        if isinstance(left, exp.Column) and left == right:
            return False
        if isinstance(condition, exp.Like | exp.ILike) and {*right.name} == {"%"}:
            return False
    return _reads_row(condition, table)


def _operands(chain: exp.Expr) -> Iterator[exp.Expr]:
    """List the operands of `a OR b OR c`, which may be too many to recurse through."""
    kind = type(chain)
    return (each for each in chain.dfs(lambda n: type(n) is not kind) if type(each) is not kind)


def _is_digit(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and not node.is_string and len(node.name) == 1


def _reads_row(condition: exp.Expr, table: exp.Table) -> bool:
    name = table.alias_or_name.lower()
    for node in condition.walk(prune=lambda each: isinstance(each, exp.Select)):
        if isinstance(node, exp.Column) and node.table.lower() in ("", name):
            return True
        if isinstance(node, exp.Select):
            own = {each.alias_or_name.lower() for each in node.find_all(exp.Table)}
            if name in {each.table.lower() for each in node.find_all(exp.Column)} - own:
                return True
    return False
