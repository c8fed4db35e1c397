"""What is known about a text of SQL, and the limits on what is read."""

from dataclasses import dataclass

MAX_LENGTH = 100_000
MAX_TOKENS = 10_000
MAX_DEPTH = 24

_NAMES = """bigquery clickhouse databricks doris dremio drill druid duckdb dune exasol hive
materialize mysql oracle postgres presto redshift risingwave singlestore snowflake spark spark2
sqlite starrocks teradata trino tsql"""
DIALECTS = {name: name for name in _NAMES.split()} | {"athena": "trino", "fabric": "tsql"}
"""sqlglot's name for each dialect, and the dialect that it is read as."""


@dataclass(frozen=True, slots=True)
class Query:
    """What a text of SQL does. Unless it is `understood`, the lists and `unbounded` are partial."""

    read_only: bool = False
    kinds: tuple[str, ...] = ()
    """Lower-case verbs, such as `select` or `drop`. An upsert is an `insert` and an `update`."""
    tables: tuple[str, ...] = ()
    """In lower case. `public.users` is listed as `users` too, so no spelling slips past a rule."""
    changes: tuple[str, ...] = ()
    """Those of `tables` that are written."""
    unbounded: bool = False
    """Whether an `UPDATE` or `DELETE` has no condition on its table's rows."""
    effects: tuple[str, ...] = ()
    """What it does besides reading, in plain words."""
    problem: str | None = None
    """Why it was not all understood. This never quotes a value, which could be a secret."""

    @property
    def understood(self) -> bool:
        return self.problem is None


class UnclearSql(Exception):
    """Raised at a part of a query whose effect is not certain. The message says which."""
