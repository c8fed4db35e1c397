"""Parses a script into a flat list of statements, checking the parser's work.

tree-sitter is made for editors. With no error it can join two lines into one command, skip text,
or hang a redirect on a whole list. So the text between nodes is checked, and lists are flattened
for the reader to group as bash does.
"""

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .effects import NotUnderstood

MAX_BYTES = 100_000
MAX_DEPTH = 64
MAX_OPERATORS = 2_000

_BASH = Language(tree_sitter_bash.language())
_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*+")
_SPACE = re.compile(rb"(?:[ \t\n]|\\\n)*+")
_DELIMITER = re.compile(r"""(['"]?)([\w.-]+)\1""")
_OPERATORS = {"&&", "||", "|", "|&", "&", ";"}
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
_BRACKETS = {"(", ")", "{", "}", "$(", "<(", "`"}
_GROUPING = {"list", "pipeline", "elif_clause", "else_clause", "do_group"}
_SIMPLE = {"command", "declaration_command", "variable_assignments"}
_EXPRESSIONS = {"unary_expression", "binary_expression"}


@dataclass
class ShellStatement:
    """A simple command's words, or a compound statement, with its redirects."""

    compound: Node | None = None
    assignments: list[Node] = field(default_factory=list)
    words: list[Node] = field(default_factory=list)
    redirects: list[tuple[str, Node]] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)  # here-documents that bash expands
    negated: bool = False
    then: str = ";"  # the operator after it


class Source:
    """A parsed script. Raises `NotUnderstood` if it is past a limit, or is not valid."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
            raise NotUnderstood(f"a command of over {MAX_BYTES:,} bytes")
        if re.search("[\0\ud800-\udfff]", text):
            raise NotUnderstood("a NUL or a broken character")
        if sum(map(text.count, ("|", "&", "<<"))) > MAX_OPERATORS:
            raise NotUnderstood(f"a command with over {MAX_OPERATORS:,} operators")
        depth = 0
        for bracket in re.findall(r"[(){}\[\]]", text):
            depth = depth + 1 if bracket in "({[" else max(depth - 1, 0)
            if depth > MAX_DEPTH:
                raise NotUnderstood(f"brackets nested over {MAX_DEPTH} deep")
        self.data = text.encode()
        self.root = Parser(_BASH).parse(self.data).root_node
        if self.root.has_error:
            raise NotUnderstood("the command's syntax")
        nodes = self.root.children
        self._gap(0, nodes[0].start_byte if nodes else len(self.data), _SPACE)
        self._gap(nodes[-1].end_byte if nodes else 0, len(self.data), _SPACE)

    def text(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace")

    def statements(self, nodes: list[Node]) -> list[ShellStatement]:
        """List the statements among sibling nodes, in the order that they are written."""
        found: list[ShellStatement] = []
        pending, end = nodes[::-1], nodes[0].start_byte if nodes else 0
        separated, negated = True, False
        while pending:
            node = pending.pop()
            kind = node.type
            if kind in _GROUPING or kind in ("redirected_statement", "negated_command"):
                pending += node.children[::-1]
                continue
            gap = self._gap(end, node.start_byte, _SPACE)
            separated |= b"\n" in gap.replace(b"\\\n", b"")
            if kind == "comment":
                before = self.data[max(node.start_byte - 2, 0) : node.start_byte]
                if not (separated or gap.replace(b"\\\n", b"")) or before == b"\\\n":
                    raise NotUnderstood(self.text(node))
            elif kind in _OPERATORS and found:
                found[-1].then, separated = kind, True
            elif kind in _KEYWORDS or kind in _BRACKETS or kind == "!":
                after = self.data[node.end_byte : node.end_byte + 1]
                if kind in ("{", "!") or kind in _KEYWORDS:
                    if after not in b" \t\n;|&)<>" or (not separated and kind != "!"):
                        raise NotUnderstood(self.text(node.parent or node))
                elif kind == "}" and not separated:
                    raise NotUnderstood(self.text(node.parent or node))
                negated, separated = negated or kind == "!", True
            else:
                if separated:
                    found.append(ShellStatement(negated=negated))
                elif not kind.endswith("_redirect"):
                    raise NotUnderstood(self.text(node))
                tail = self._extend(found[-1], node, end if not separated else None)
                separated = negated = False
                if tail:
                    found += self._after_document(found[-1], tail)
            end = node.end_byte
        return found

    def _after_document(self, statement: ShellStatement, tail: list[Node]) -> list[ShellStatement]:
        """List the statements that follow a here-document's delimiter on its line."""
        if tail[0].type == "pipeline":
            tail = [*tail[0].children, *tail[1:]]
        if tail[0].type not in _OPERATORS or len(tail) < 2:
            raise NotUnderstood(self.text(tail[0]))
        self._gap(tail[0].end_byte, tail[1].start_byte, _BLANKS)
        statement.then = tail[0].type
        return self.statements(tail[1:])

    def _extend(self, statement: ShellStatement, node: Node, end: int | None) -> list[Node]:
        """Add a node to a statement that ends at `end`. Return what follows a here-document."""
        kind = node.type
        if kind in _SIMPLE or kind == "test_command":
            return self._parts(statement, node.children, None)
        if kind == "variable_assignment" or kind.endswith("_redirect"):
            return self._parts(statement, [node], end)
        statement.compound = node
        return []

    def _parts(self, statement: ShellStatement, nodes: list[Node], end: int | None) -> list[Node]:
        pending = nodes[::-1]
        tail: list[Node] = []
        while pending:
            node = pending.pop()
            kind = node.type
            if kind in _EXPRESSIONS:
                pending += node.children[::-1]
                continue
            if end is not None:
                self._check_apart(end, node)
            end = node.end_byte
            if kind == "heredoc_redirect":
                tail = self._here_document(statement, node)
            elif kind.endswith("_redirect"):
                self._redirect(statement, node)
            elif statement.compound:
                raise NotUnderstood(self.text(node))
            elif kind == "variable_assignment" and not statement.words:
                statement.assignments.append(node)
            else:
                statement.words.append(node)
        return tail

    def _check_apart(self, end: int, node: Node) -> None:
        """Require that bash too starts a new word or redirect of the same command here."""
        if self._gap(end, node.start_byte, _BLANKS).replace(b"\\\n", b""):
            return
        # A number or `{name}` that touches a redirect is its descriptor.
        descriptor = re.search(rb"((^|\s)\d+|\})$", self.data[max(end - 24, 0) : end])
        if descriptor or not node.type.endswith("_redirect") or self.text(node)[0] not in "<>&":
            raise NotUnderstood(self.text(node.parent or node))

    def _operator(self, node: Node) -> tuple[Node, list[Node]]:
        """Split a redirect into its operator and what follows, dropping a descriptor."""
        first, *rest = node.children
        if first.type != "file_descriptor":
            return first, rest
        # After `1< file`, a write to /dev/stdout would land in that file.
        if not re.match("[0-9]>", self.text(node)):
            raise NotUnderstood(self.text(node))
        return rest[0], rest[1:]

    def _redirect(self, statement: ShellStatement, node: Node) -> None:
        operator, rest = self._operator(node)
        # sh reads `a &> b c` as two commands.
        if not rest or (operator.type.startswith("&") and rest[1:]):
            raise NotUnderstood(self.text(node))
        self._gap(operator.end_byte, rest[0].start_byte, _BLANKS)
        statement.redirects.append((operator.type, rest[0]))
        self._parts(statement, rest[1:], rest[0].end_byte)

    def _here_document(self, statement: ShellStatement, node: Node) -> list[Node]:
        """Check that a here-document ends where bash ends it, and return the rest of its line."""
        operator, (start, *rest) = self._operator(node)
        delimiter = _DELIMITER.fullmatch(self.text(start))
        line = [each for each in rest if each.type not in ("heredoc_body", "heredoc_end")]
        line_end = (line[-1] if line else start).end_byte
        opening = self.data[node.start_byte : line_end]
        first, *body = self.data[line_end : node.end_byte].decode(errors="replace").split("\n")
        lines = [each.lstrip("\t") for each in body] if operator.type == "<<-" else body
        if (
            delimiter is None
            or b"\n" in opening
            or first.strip(" \t")
            or lines[-1:] != [delimiter[2]]
            or self.data[node.end_byte : node.end_byte + 1] not in b"\n"
            or any(each.startswith(delimiter[2]) for each in lines[:-1])
        ):
            raise NotUnderstood("where a here-document ends")
        self._gap(operator.end_byte, start.start_byte, _BLANKS)
        if not delimiter[1]:
            statement.documents.append("\n".join(body))
        own = [each for each in line if each.type.endswith("_redirect")]
        if line[: len(own)] != own:
            raise NotUnderstood(opening.decode(errors="replace"))
        self._parts(statement, own, start.end_byte)
        if tail := line[len(own) :]:
            self._gap((own[-1] if own else start).end_byte, tail[0].start_byte, _BLANKS)
        return tail

    def loop_words(self, nodes: list[Node]) -> list[Node]:
        """Return the words of a `for` loop's header, checked to be apart."""
        statement = ShellStatement()
        self._parts(statement, nodes, None)
        return statement.words

    def check_space(self, before: Node, after: Node) -> None:
        self._gap(before.end_byte, after.start_byte, _SPACE)

    def _gap(self, start: int, end: int, allowed: re.Pattern[bytes]) -> bytes:
        gap = self.data[start:end]
        if not allowed.fullmatch(gap):
            raise NotUnderstood(
                f"the text around {self.data[start : end + 20].decode(errors='replace')}"
            )
        return gap
