"""Reads SQL and says what it does. Whatever is not positively understood is not read-only."""

from .query import DIALECTS, MAX_DEPTH, MAX_LENGTH, MAX_TOKENS, Query

__all__ = ["DIALECTS", "MAX_DEPTH", "MAX_LENGTH", "MAX_TOKENS", "Query", "read_query"]


def read_query(text: str, dialect: str) -> Query:
    """Say what the statements in a text do. Bad input gives a `Query` with a `problem`.

    >>> read_query("UPDATE orders SET paid = true", "postgres").effects
    ('changes every row of orders',)
    """
    if dialect not in DIALECTS:
        return Query(problem=f"the dialect must be one of {', '.join(sorted(DIALECTS))}")
    if len(text) > MAX_LENGTH:
        return Query(problem=f"it is longer than {MAX_LENGTH:,} characters")
    # Importing sqlglot is slow, and most gateways never need it.
    from .statements import read_statements

    return read_statements(text, DIALECTS[dialect])
