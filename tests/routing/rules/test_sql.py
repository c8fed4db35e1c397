"""What `read_query` says of each kind of statement."""

import logging
import re
import subprocess
import sys

import pytest

from hgateway_routing.rules.sql import DIALECTS, MAX_DEPTH, MAX_LENGTH, MAX_TOKENS, read_query


def cases(**by_dialect):
    """Each dialect's queries, one to a line."""
    return [
        (dialect, line.strip().replace("<LF>", "\n").replace("<CR>", "\r"))
        for dialect, lines in by_dialect.items()
        for line in lines.strip().split("\n")
    ]


READS = cases(
    postgres=r"""
    SELECT 1; SELECT 2; -- done
    /* it's; DROP TABLE t */ SELECT 'DELETE FROM t', $$;$$, $a$'$a$, E'\'', 'a''b', 'q'
    (SELECT 1) UNION ALL (SELECT 2) EXCEPT VALUES (3)
    TABLE t
    SELECT n, count(*) FROM (SELECT k, count(o) FROM c LEFT OUTER JOIN o ON k = 1) AS x (k, n)
    SELECT 100.00 * sum(CASE WHEN p LIKE 'P%' THEN 1 ELSE 0 END) FROM t HAVING avg(q) > .06 - 0.01
    SELECT 1 FROM t WHERE NOT EXISTS (SELECT * FROM u WHERE a <> 1) AND b BETWEEN 1 AND 1 + 10
    WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 5) TABLE n
    SELECT sum(a * (1 - b)) FROM t WHERE d <= date '1998-12-01' - interval '90' day GROUP BY c
    SELECT extract(year FROM d), substring(a FROM 1 FOR 2), trim(BOTH 'x' FROM a) FROM t
    SELECT DISTINCT ON (a) count(*) FILTER (WHERE b) OVER (PARTITION BY a ROWS 1 PRECEDING) FROM t
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a), string_agg(a, ',' ORDER BY b) FROM t
    SELECT pg_size_pretty(pg_catalog.pg_total_relation_size('t'::regclass)), now(), current_date
    SELECT j->'a'->>'b', j #> '{a}', j @> '{}', j ? 'a', a ~* 'x', a = ANY(ARRAY[1]) FROM t
    SELECT e.key, g.n FROM t, jsonb_each(j) e, generate_series(1, 2) g(n), unnest(a) u
    SELECT * FROM t WHERE a LIKE 'x\_' ESCAPE '\' AND b = $1 AND c = %s AND d > ALL (SELECT 1)
    SELECT a, ARRAY(SELECT 1), date_part('day', d), ceil(a) FROM t GROUP BY ROLLUP (a, b)
    SELECT * FROM t WHERE password = '[masked]'
    EXPLAIN DELETE FROM t
    EXPLAIN (FORMAT JSON, ANALYZE false) UPDATE t SET a = 1
    EXPLAIN (ANALYZE, BUFFERS) SELECT 1
    EXPLAIN ANALYZE VERBOSE SELECT 1
    EXPLAIN (SELECT 1)
    SHOW search_path
    SHOW ALL
    """,
    sqlite="""
    SELECT T1.name FROM singer AS T1 JOIN concert AS T2 JOIN c ON T1.id = T2.id WHERE x = "O'Neil"
    SELECT CAST(SUM(IIF(`Free Meal (K-12)` > 1, 1, 0)) AS REAL) * 100 / COUNT([a/b c]) FROM frpm
    SELECT strftime('%Y', d), julianday('now'), instr(a, 'b'), date(d, '+1 day') FROM t
    SELECT group_concat(DISTINCT a), max(a, b), replace(a, 'x', ''), a || b FROM t LIMIT 1, 2
    SELECT count(*), rank() OVER (ORDER BY a DESC NULLS LAST) FROM t WHERE a NOT IN (SELECT 1)
    SELECT * FROM a JOIN b JOIN c JOIN d JOIN e JOIN f ON a.x = b.x AND c.x = d.x
    SELECT time(d), datetime(d), char(65), like('a', b), left_, match_id, year FROM Match
    EXPLAIN QUERY PLAN SELECT * FROM t
    PRAGMA table_info('t')
    """,
    mysql=r"""
    SELECT 'a\'; DROP TABLE t; --'
    SELECT date_add(d, INTERVAL 1 DAY), if(a, 1, 2), group_concat(a SEPARATOR ','), @@version # hi
    SELECT timestampdiff(YEAR, a, curdate()), convert(a, CHAR), j->>'$.a' FROM t USE INDEX (i)
    SHOW CREATE TABLE `t`
    SHOW FULL COLUMNS FROM d.t LIKE 'a%'
    SHOW STATUS WHERE Variable_name = 'Uptime'
    DESCRIBE d.t
    DESC `t`
    EXPLAIN FORMAT=JSON SELECT 1
    """,
    tsql="""
    SELECT TOP 5 [delete], isnull(a, 0), dateadd(day, -1, getdate()), N'é' FROM dbo.t WITH (NOLOCK)
    SELECT convert(varchar(10), d, 120), datepart(year, d), 1e5, 0x1F, 1.5 FROM t
    SELECT a FROM t ORDER BY a OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY
    """,
    bigquery=r"""
    SELECT * EXCEPT (a), SAFE.parse_date('%Y', b), safe_cast(a AS INT64) FROM `p-1.d.t`, UNNEST(x) y
    SELECT regexp_contains(a, r'\d'), STRUCT(1 AS a), x[OFFSET(0)], date_trunc(d, MONTH) FROM d.t
    """,
    snowflake="""
    SELECT v:a.b::string, iff(a, 1, 2), f.value FROM t, LATERAL flatten(input => v) f QUALIFY a = 1
    SELECT * FROM t, TABLE(flatten(v))
    SHOW TABLES IN SCHEMA d.s
    DESCRIBE TABLE d.s.t
    """,
    duckdb="""
    FROM t SELECT list_transform([1], x -> x + 1), {'a': 1}, arg_max(a, b) GROUP BY ALL
    DESCRIBE SELECT 1
    SHOW TABLES
    """,
    oracle="SELECT nvl(a, 0), sysdate FROM v$session WHERE rownum < 5",
)

UNCLEAR = cases(
    postgres=r"""
    ;
    -- nothing
    SELECT 'unended
    SELECT pg_terminate_backend(1)
    SELECT lower(setval('s', 1)::text)
    SELECT * FROM dblink('x', 'DROP TABLE t') AS t(a int)
    SELECT query_to_xml('SELECT 1', true, true, '')
    SELECT pg_read_file('/etc/passwd')
    SELECT mine.lower('a')
    SELECT mine.substring('a', 1)
    SELECT mine.sum(a) FILTER (WHERE b) OVER () FROM t
    SELECT * FROM mine.generate_series(1, 2)
    SELECT * FROM mine.unnest(a)
    SELECT * FROM t, LATERAL mine.lower(a)
    SELECT "LOWER"('a')
    SELECT "SUBSTRING"('a', 1)
    SELECT (1).pg_terminate_backend
    SELECT n.pg_terminate_backend FROM abs(1) n
    SELECT unnest.pg_terminate_backend FROM unnest(ARRAY[1])
    SELECT n.pg_terminate_backend FROM ROWS FROM (abs(1)) n
    SELECT n.pg_terminate_backend FROM t, LATERAL unnest(ARRAY[1]) n
    SELECT n.pg_terminate_backend FROM CAST(1 AS int) n
    SELECT int4.pg_terminate_backend FROM CAST(1 AS int)
    SELECT abs.pg_terminate_backend FROM t, LATERAL pg_catalog.abs(1)
    SELECT 1 OPERATOR(mine.+) 2
    SELECT 1 AS$$; DROP TABLE t; --$$
    SELECT E'a'<LF>'\' , '; DROP TABLE t; --'
    SELECT 1 /* /* */ */
    SELECT 1 \gexec
    SELECT [masked]
    SELECT 1 -- [masked]
    SELECT "[masked]"
    CHECKPOINT
    VACUUM
    DO $$ BEGIN DELETE FROM t; END $$
    CALL p()
    SET search_path = mine
    COPY t TO PROGRAM 'true'
    COMMIT PREPARED 'x'
    EXPLAIN SELECT mine()
    EXPLAIN ("analyze") DELETE FROM t
    EXPLAIN EXECUTE p
    WITH c AS (DROP TABLE t) SELECT 1
    TRUNCATE t CASCADE
    DROP SCHEMA s CASCADE
    CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql
    UPDATE t SET a = mine() WHERE id = 1
    """,
    mysql="""
    SELECT 1 /*!50000 ; DROP TABLE t */
    SELECT 1 /*M! ; DROP TABLE t */
    SELECT a FROM t ORDER /*! , sleep(1) */ BY a
    SELECT /*+ SET_VAR(a=1) */ 1
    SELECT 1 --\u00a0; DROP TABLE t
    SELECT 1 {# ; DROP TABLE t; #}
    SELECT 1 INTO OUTFILE '/tmp/x'
    SELECT 1 INTO @a
    SELECT @a := 1
    SELECT sleep(9)
    SELECT load_file('/etc/passwd')
    SHOW TABLES WHERE mine()
    """,
    sqlite="""
    SELECT load_extension('x')
    SELECT @abs(');DELETE/**/FROM/**/t;--')
    SELECT 1 -- <CR>'<LF>; DELETE FROM t; --'
    SELECT 1 WHERE 1 IN secrets
    PRAGMA user_version = 3
    PRAGMA journal_mode(off)
    SELECT * FROM main.PRAGMA_optimize
    EXPLAIN PRAGMA foreign_keys = 0
    ATTACH 'x' AS x
    """,
    tsql="""
    SELECT 1 DELETE FROM t
    SELECT 1DELETE FROM t
    SELECT 1 SHUTDOWN
    SELECT * FROM t COMMIT
    UPDATE t SET a = 1 WHERE id = 1 DELETE FROM u
    SELECT NEXT VALUE FOR s
    SELECT * FROM t WITH (TABLOCKX)
    SELECT * FROM openrowset('a', 'b', 'c')
    WITH c AS (SELECT * FROM t) DELETE FROM c
    UPDATE x SET a = 1 FROM (SELECT * FROM t) x
    DELETE FROM t OUTPUT deleted.a INTO log
    SHOW x
    """,
    snowflake="""
    SELECT s.nextval
    SELECT system$abort_session(1)
    SELECT * FROM identifier('t')
    SELECT * FROM TABLE('t')
    SELECT * FROM @stage
    SHOW TABLES ->> DROP TABLE t
    """,
    duckdb="""
    FROM 'https://files.example/a'
    FROM 'a.csv'
    DESCRIBE "a.parquet"
    SELECT * FROM read_csv('a')
    """,
    bigquery="SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1')",
    oracle="SELECT q'[ ' ]', mine() FROM dual --'",
    clickhouse="SELECT * FROM url('https://files.example')",
    nonsense="SELECT 1",
)


@pytest.mark.parametrize(("dialect", "text"), READS)
def test_a_read_is_read_only(dialect, text):
    query = read_query(text, dialect)
    assert (query.problem, query.read_only, query.changes, query.effects) == (None, True, (), ())


@pytest.mark.parametrize(("dialect", "text"), [*UNCLEAR, ("postgres", "SELECT '\0'")])
def test_what_is_unclear_is_not_read_only(dialect, text):
    query = read_query(text, dialect)
    assert not query.understood
    assert not query.read_only


@pytest.mark.parametrize(("dialect", "text"), READS)
def test_an_unknown_function_is_seen_wherever_a_number_can_stand(dialect, text):
    for number in re.finditer(r"(?<=[ (\[])\d+(?![\w.])", text):
        changed = f"{text[: number.start()]}mine(){text[number.end() :]}"
        assert not read_query(changed, dialect).read_only, changed


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_tells_a_read_from_a_write(dialect):
    assert read_query("SELECT count(*), 'a' FROM t WHERE b > 1", dialect).read_only
    assert read_query("SELECT 1; DELETE FROM t", dialect).effects == ("deletes every row of t",)


WRITES = cases(
    postgres=r"""
    UPDATE Orders SET a = 1 | update | orders | changes every row of Orders
    DELETE FROM public.t WHERE id = 1 | delete | public.t t | deletes rows of public.t
    SELECT 'a\'; DROP TABLE users; --' | select drop | users | drops table users
    WITH d AS (DELETE FROM t RETURNING *) TABLE d | select delete | t | deletes every row of t
    EXPLAIN (ANALYSE) DELETE FROM t | delete | t | deletes every row of t
    SELECT * INTO u FROM t | select create | u | creates table u
    SELECT * FROM t FOR UPDATE | select lock |  | locks the rows that it reads
    INSERT INTO t (a) SELECT a FROM u ON CONFLICT DO NOTHING | insert | t | adds rows to t
    TRUNCATE t | truncate | t | deletes every row of t
    CREATE TABLE u (id int PRIMARY KEY, a text NOT NULL) | create | u | creates table u
    CREATE INDEX i ON t (a) | create | t | creates an index on t
    ALTER TABLE t DROP COLUMN a | alter drop | t | alters table t; drops column a of t
    ALTER TABLE t RENAME TO u | alter | t u | alters table t; renames t to u
    GRANT SELECT ON t TO ann | grant | t | grants access to t
    COMMIT | commit |  | commits the transaction
    MERGE INTO t USING u ON t.a = b WHEN MATCHED THEN DELETE | merge delete | t | deletes rows of t
    UPDATE t SET a = 1 FROM u AS t2 WHERE t.a = t2.a | update | t | changes rows of t
    """,
    mysql="""
    REPLACE INTO t VALUES (1) | insert delete | t | adds rows to t; replaces rows of t
    UPDATE t x JOIN u y ON x.a = y.a SET y.b = 1 WHERE y.a = 1 | update | u | changes rows of u
    UPDATE t, u SET b = 1 WHERE a = 1 | update | t u | changes rows of t; changes rows of u
    DELETE x FROM t x JOIN u WHERE x.a = u.a | delete | t | deletes rows of t
    INSERT t SET a = 1 ON DUPLICATE KEY UPDATE a = 2 | insert update | t | adds rows to t; changes rows of t
    """,  # noqa: E501
    tsql="""
    UPDATE x SET a = 1 FROM t x WHERE x.a = 2 | update | t | changes rows of t
    DROP TABLE IF EXISTS t | drop | t | drops table t
    """,
)


@pytest.mark.parametrize(("dialect", "case"), WRITES)
def test_a_write_is_described(dialect, case):
    text, kinds, changes, effects = case.split(" | ")
    query = read_query(text, dialect)
    assert (query.problem, query.read_only) == (None, False)
    assert (query.kinds, query.changes) == (tuple(kinds.split()), tuple(changes.split()))
    assert "; ".join(query.effects) == effects


@pytest.mark.parametrize(
    ("where", "unbounded"),
    [
        *[(each, True) for each in ("true", "1=1", "(2 > 1)", "'a' = 'a'", "NOT false", "id = id")],
        *[(each, True) for each in ("id = 1 OR 1=1", "NOT (id = 1 AND false)", "a LIKE '%'")],
        *[(each, True) for each in ("u.id = 1", "EXISTS (SELECT 1 FROM t WHERE t.id = 1)")],
        *[(each, False) for each in ("id = 1", "1=1 AND t.id = 1", "false", "1=0", "a OR b")],
        *[(each, False) for each in ("id IN (SELECT 1)", "EXISTS (SELECT FROM v WHERE a = t.a)")],
        pytest.param(" OR ".join(["id = 1"] * 1500), False, id="long"),
    ],
)
def test_a_condition_must_pick_rows(where, unbounded):
    query = read_query(f"DELETE FROM t USING u WHERE {where}", "postgres")
    assert (query.problem, query.unbounded) == (None, unbounded)


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ("WITH c AS (SELECT * FROM t) SELECT * FROM c JOIN s.u ON true", {"t", "s.u", "u"}),
        ("WITH users AS (SELECT * FROM users) SELECT * FROM users", {"users"}),
        ("SELECT * FROM (WITH users AS (SELECT 1) SELECT 1) x, users", {"users"}),
        ("WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a", {"b"}),
        ("SELECT 1 WHERE 1 IN (TABLE users)", {"users"}),
        ("SELECT 1 WHERE EXISTS (TABLE users)", {"users"}),
        ("SELECT * FROM (TABLE users) x", {"users"}),
        ("EXPLAIN DELETE FROM t", {"t"}),
    ],
)
def test_no_table_hides_behind_a_query(text, tables):
    assert set(read_query(text, "postgres").tables) == tables


def test_an_unclear_statement_does_not_hide_the_others():
    query = read_query("SELECT mine(); DROP TABLE users", "postgres")
    assert query.effects == ("drops table users",)
    assert query.problem == "it calls mine(), which is not known to be harmless"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("SELECT 1" + " " * MAX_LENGTH, "longer than"),
        ("SELECT 1" + ",1" * (MAX_TOKENS // 2), "words and symbols"),
        ("SELECT " + "(" * (MAX_DEPTH + 1) + "1" + ")" * (MAX_DEPTH + 1), "deep"),
        ("SELECT " + "NOT " * 3000 + "true", "could not be parsed"),
        ("SELECT " + "date(" * MAX_DEPTH + "1 1 1" + ")" * MAX_DEPTH, "pars"),
        ("SELECT * FROM a" + " JOIN a" * 40, "too intricate"),
        ("UPDATE t" + ", t" * 64 + " SET a = 1", "more than 64 tables"),
    ],
    ids=range(7),
)
def test_limits(text, problem):
    assert problem in read_query(text, "postgres").problem


def test_a_query_at_the_greatest_depth_is_read():
    assert read_query("SELECT " + "abs(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH, "postgres").read_only


@pytest.mark.parametrize("text", ["ALTER ROLE a PASSWORD 'hunter2'", "SELECT 'hunter2' FROM FROM"])
def test_no_value_is_logged_or_quoted(text, caplog):
    with caplog.at_level(logging.DEBUG):
        assert "hunter2" not in read_query(text, "postgres").problem
    assert not caplog.records


def test_sqlglot_is_imported_only_when_needed():
    code = "import sys, hgateway_routing.rules.sql; sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
