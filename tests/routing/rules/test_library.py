"""The functions that we add to CEL."""

import pytest

from hgateway_routing.rules.cel import library
from hgateway_routing.rules.cel.mistakes import mistakes
from hgateway_routing.rules.conditions import Amount, Condition, Conditions, Undecided

MONDAY_AT_NINE_IN_BERLIN = 1_767_600_000


def facts(x, **more):
    return {"agent": "a", "key": "k", "call": {"cwd": "/app"}, "values": {"x": x}, **more}


@pytest.mark.parametrize(
    ("source", "x", "expected"),
    [
        ("shell(values.x).read_only", "ls", True),
        ("shell(values.x).read_only", "frobnicate", False),
        ("shell(values.x).read_only", "ls\0; rm a", None),
        ("shell(values.x).read_only", ["ls"], None),
        ('shell(values.x).writes == ["/app/b/a"]', "cd b && rm a", True),
        ("shell(values.x).writes == []", "python a.py", None),
        ('inside(shell(values.x).reads, "/app")', "frobnicate /etc", None),
        ('shell(values.x).commands.all(c, c[0] != "rm")', "$X a", None),
        ('shell(values.x).commands.all(c, c[0] in ["ls", "cat"])', "ls a; " * 400, True),
        ('shell(values.x).runs("git push")', "env git -C a push", True),
        ('shell(values.x).runs("git push")', "frobnicate", None),
        ("values.x.map(c, shell(c)).all(s, s.read_only)", ["ls", "rm a"], False),
        ('sql(values.x, "postgres").unbounded', "DELETE FROM t", True),
        ('sql(values.x, "postgres").unbounded', "CALL wipe()", None),
        ('sql(values.x, "postgres").read_only', "CALL wipe()", False),
        ('cel.bind(q, sql(values.x, "mysql"), q.changes == ["t"])', "DELETE FROM t", True),
        ('inside(values.x, "out")', "out/../escaped.txt", False),
        ('inside(values.x, "")', "a", None),
        ('inside(values.x, "/app")', [1], None),
        ('host(values.x) == "a.example"', "Ann <ann@A.example>", True),
        ("links(values.x) == []", {"a": ["see b.com"]}, False),
        ("links(values.x) == []", "login password=[masked]", None),
        ('values.x.trim().lowerAscii().split(",")[1] == "b"', " A,B ", True),
    ],
)
def test_an_answer_is_certain_or_there_is_none(source, x, expected):
    found = Conditions([Condition(source)]).verdicts(facts(x)).get(0, False)
    assert (None if isinstance(found, Undecided) else found) is expected


def test_now_is_never_remembered_by_labels():
    office = Condition('key == "k" && now.getHours("Europe/Berlin") == 9')
    assert office.holds(facts("", now=MONDAY_AT_NINE_IN_BERLIN))
    assert not office.holds(facts("", now=MONDAY_AT_NINE_IN_BERLIN + 3600))


def test_a_command_is_parsed_once_for_all_rules_and_its_budget():
    before, given = library._command.cache_info().misses, facts("rm once twice")
    both = [Condition(f"shell(values.x).{each}") for each in ("read_only", "only_files")]
    Conditions(both).verdicts(given)
    assert Amount("size(shell(values.x).writes)").of(given) == 2
    assert library._command.cache_info().misses == before + 1


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("!shell(values.x).raed_only", "Did you mean read_only?"),
        ('cel.bind(q, sql(values.x, "mysql"), q.tabels == [])', "Did you mean tables?"),
        ('!sql(values.x, "postgress").read_only', "Did you mean postgres?"),
        ("has(shell(values.x).writes)", "Test .understood"),
        ('key == "k" && shell(values.x)', "Add a field"),
        ('"netwrok" in shell(values.x).does', "Did you mean network?"),
        ('"DROP" in sql(values.x, "mysql").kinds', "lower case"),
    ],
)
def test_a_slip_is_found_at_load_and_fails_closed(source, remedy):
    condition = Condition(source)
    assert remedy in next(mistakes(condition.root)).remedy
    with pytest.raises(Undecided):
        condition.holds(facts("select 1"))
