"""Tells the kinds of statement apart, and reads those that sqlglot has no tree for."""

import re

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from .allowed import check_table_name, check_tree
from .effects import Effects, tables_in
from .query import Query, UnclearSql
from .syntax import NAME, Statement, split

# These patterns match a statement's outline.
_NAME = r'(?:\w+|")(?: \. (?:\w+|"))*'
_OPTION = (
    r"(?:analy[sz]e|verbose|costs|settings|buffers|wal|timing|summary|memory|generic_plan)"
    r"(?: (?:true|false|on|off|0|1))?|(?:format|using)(?: =)? \w+"
)
_EXPLAIN = re.compile(
    rf"(?:explain|describe|desc)(?: \( (?:(?:{_OPTION}) (?:, )?)+\)"
    rf"|(?: (?:{_OPTION}|query plan|extended|formatted)(?= ))*) "
)
_ANALYZE = re.compile(r"analy[sz]e(?! (?:false|off|0) )")
_DESCRIBE = re.compile(rf"(?:explain|describe|desc) (?:(?:table|view|extended) )?(?={_NAME}$)")
_SHOW = re.compile(r"""show(?: (?:i?like '|for '(?: @ ')?|(?!(?:where|into)\b)\w+\b|[".,]))+""")
_PRAGMA = re.compile(
    r"pragma (?:\w+ \. )?(?:(?:table_x?info|table_list|index_list|index_x?info|foreign_key_list"
    r"""|foreign_key_check|integrity_check|quick_check)(?: \( (?:\w+|['"]) \))?"""
    r"|database_list|collation_list|function_list|compile_options|encoding|foreign_keys"
    r"|freelist_count|journal_mode|page_count|page_size|schema_version|user_version)"
)
_TRANSACTION = re.compile(
    r"(begin|start(?= transaction)|commit|rollback)(?: transaction| tran| work)?(?: read only)?"
)
_TRANSACTION_EFFECTS = {
    "begin": "begins a transaction",
    "commit": "commits the transaction",
    "rollback": "rolls back the transaction",
}
# T-SQL needs no semicolon between statements, and sqlglot takes the next one's verb for an alias.
_TSQL_VERB = re.compile(
    r"""\b(?:alter|backup|begin|break|checkpoint|close|commit|continue|create|dbcc|deallocate|declare
    |deny|drop(?!\ column|\ constraint)|dump|exec|execute|go|goto|grant|if(?!\ exists\ [\w"])|kill
    |load|merge|open|print|raiserror|readtext|reconfigure|restore|return|revert|revoke|rollback|save
    |setuser|shutdown|truncate|updatetext|use|waitfor|while|writetext
    |(?<!then\ )(?:delete|insert|update))\b""",
    re.VERBOSE,
)
_EXPLAINABLE = (exp.Query, exp.Values, exp.Insert, exp.Update, exp.Delete, exp.Merge)


def read_statements(text: str, dialect: str) -> Query:
    """Read each statement. One that is not understood does not hide the effects of the others."""
    try:
        statements = split(text, dialect)
    except UnclearSql as error:
        return Query(problem=str(error))
    effects = Effects()
    problem = None if statements else "it has no statement"
    for statement in statements:
        try:
            _read(statement, effects)
        except UnclearSql as error:
            problem = problem or str(error)
    return effects.as_query(problem)


def _read(statement: Statement, effects: Effects) -> None:
    outline = statement.outline
    if found := _TRANSACTION.fullmatch(outline):
        kind = found[1].replace("start", "begin")
        effects.add(kind, _TRANSACTION_EFFECTS[kind])
    elif statement.dialect == "tsql":
        _read_tsql(statement, effects)
    elif statement.dialect in ("sqlite", "duckdb") and _PRAGMA.fullmatch(outline):
        effects.add("pragma")
    elif found := _SHOW.match(outline):
        _read_show(statement, statement.after(found[0]), effects)
    elif found := _DESCRIBE.match(outline):
        effects.add("describe")
        _note_tables(statement.after(found[0]), effects, TokenType.SELECT, TokenType.FROM)
    elif found := _EXPLAIN.match(outline):
        if _ANALYZE.search(found[0]):
            _read_tree(statement.after(found[0]), effects)
        else:
            effects.add("explain")
            _note_tables(statement.after(found[0]), effects)
    elif outline.startswith("replace into "):
        _read_tree(statement.after("replace"), effects, replaces=True)
    else:
        _read_tree(statement, effects)


def _read_tree(statement: Statement, effects: Effects, *, replaces: bool = False) -> exp.Expr:
    tree = statement.parse(TokenType.INSERT) if replaces else statement.parse()
    if replaces:
        tree.set("alternative", "replace")
    effects.read(tree)
    check_tree(tree, statement.dialect)
    return tree


def _read_tsql(statement: Statement, effects: Effects) -> None:
    tree = _read_tree(statement, effects)
    verbs = _TSQL_VERB.findall(statement.outline)
    if verbs not in ([], [tree.key.removesuffix("table")]):
        raise UnclearSql("it may hold several statements with no semicolon between them")


def _read_show(statement: Statement, rest: Statement, effects: Effects) -> None:
    effects.add("show")
    for token, word in zip(statement.tokens, statement.words, strict=True):
        if word == NAME:
            check_table_name(token.text, statement.dialect)
    if rest.words[:1] == ["where"]:
        _note_tables(rest, effects, TokenType.SELECT)
    elif rest.words:
        raise UnclearSql("this form of SHOW is not known to be harmless")


def _note_tables(statement: Statement, effects: Effects, *first: TokenType) -> None:
    """Check a statement that is only planned. Planning can call its functions."""
    tree = statement.parse(*first)
    if not isinstance(tree, _EXPLAINABLE):
        raise UnclearSql("only queries and changes to rows are known to be safe to explain")
    check_tree(tree, statement.dialect)
    effects.tables += tables_in(tree)
