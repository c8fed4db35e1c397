"""An expression's syntax tree, and the places in the facts that the expression reads.

A function that is not named here is taken to read the whole of each argument, so a new one needs
no change.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from typing import Any

# The engine ships no descriptor for its checked expressions, so these are the fields of
# `cel/expr/checked.proto` and `syntax.proto` that are read here. The others pass through.
# A field is `name:number:type`. A star marks a list. A `?` marks one of a message's alternatives.
_MESSAGES = {
    "Any": "value:2:Checked",
    "Checked": "expr:4:Expr",
    "Expr": "?constant:3:Constant ?ident:4:Ident ?select:5:Select ?call:6:Call ?list:7:List "
    "?map:8:Map ?loop:9:Loop",
    "Constant": "?null:1:int64 ?bool:2:bool ?int:3:int64 ?uint:4:uint64 ?double:5:double "
    "?string:6:string ?bytes:7:bytes",
    "Ident": "name:1:string",
    "Select": "operand:1:Expr field:2:string test_only:3:bool",
    "Call": "target:1:Expr function:2:string *args:3:Expr",
    "List": "*elements:1:Expr",
    "Map": "*entries:2:Entry",
    "Entry": "key:3:Expr value:4:Expr",
    "Loop": "variable:1:string range:2:Expr accumulator:3:string start:4:Expr step:6:Expr "
    "result:7:Expr",
}


class Step(Enum):
    """A step of a path, other than a field's name. The last two only end one."""

    ANY = "any item of a list, or any value of a map"
    EACH = "what a loop goes through: the items of a list, or the keys of a map"
    SHAPE = "only the length of a list, or the keys of a map"
    PRESENCE = "only whether the field is there"


Path = tuple[str | Step, ...]
"""A variable and the steps from it, as in `("state", "items", Step.EACH, "price")`."""

Origin = tuple[Path, int]
"""Where a value comes from, and inside how many lists the expression has since put it."""


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. `op` is a function as CEL names it, such as `_==_` or `size`, or one of these.

    | `op`                  | `args`                   | `value`                        |
    | `constant`, `name`    |                          | The constant, or the variable  |
    | `field`, `has`        | What holds the field     | The field                      |
    | `list`, `map`         | Items, or keys and values|                                |
    | `loop`                | The range and the step   | Whether it builds a list       |
    | `bind`                | The value and the body   |                                |
    | `item`, `bound`       |                          | The range, or the bound value  |

    The receiver of a member function is its first argument.
    """

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None
    place: tuple[str, ...] = ()
    """The variable and fields that it names, if it is nothing more."""
    origins: frozenset[Origin] = frozenset()
    expr: Any = field(default=None, repr=False)
    """The engine's own node."""

    @property
    def text(self) -> str | None:
        """The text, if this is a string literal."""
        return self.value if self.op == "constant" and isinstance(self.value, str) else None

    @property
    def name(self) -> str:
        return ".".join(self.place)

    def nodes(self) -> Iterator["Node"]:
        """Yield every node under this one before its parent, and this one last."""
        for each in self.args:
            yield from each.nodes()
        yield self

    def operands(self, op: str) -> list["Node"]:
        """Return the parts of a chain such as `a && b && c`, or this node if it is no chain."""
        return [e for each in self.args for e in each.operands(op)] if self.op == op else [self]


def joined(op: str, nodes: list[Node]) -> Node:
    """Join nodes in a balanced tree, since the engine takes only shallow ones."""
    half = len(nodes) // 2
    return Node(op, (joined(op, nodes[:half]), joined(op, nodes[half:]))) if half else nodes[0]


def parser_of(node: Node) -> str | None:
    """Return `shell` or `sql`, if a node plainly stands for what that function gives."""
    if node.op == "bound":
        return parser_of(node.value)
    if node.op == "item" and node.value.op == "list" and node.value.args:
        return parser_of(node.value.args[0])
    return node.op if node.op in ("shell", "sql") else None


def walk(expr: Any, variables: Collection[str]) -> tuple[Node, frozenset[Path]]:
    """Return the tree of a checked expression, and all that its value can depend on."""
    walker = _Walker(variables)
    root = walker.node(expr, {})
    walker.read(root)
    return root, frozenset(walker.paths)


class _Walker:
    def __init__(self, variables: Collection[str]) -> None:
        self._variables = variables
        self.paths: set[Path] = set()

    def read(self, node: Node, *steps: str | Step) -> None:
        """Note that a node's value is used: whole, or only the part at these steps."""
        for path, depth in node.origins:
            self.paths.add((*path, *steps) if not depth else path)

    def node(self, expr: Any, scope: Mapping[str, Node]) -> Node:
        part = getattr(expr, kind := expr.WhichOneof("kind"))
        match kind:
            case "constant":
                which = part.WhichOneof("kind")
                found = Node("constant", value=None if which == "null" else getattr(part, which))
            case "ident":
                found = scope.get(part.name) or self._name(part.name.lstrip("."))
            case "select":
                holder = self.node(part.operand, scope)
                found = (self._has if part.test_only else self._field)(holder, part.field)
            case "list":
                items = tuple(self.node(each, scope) for each in part.elements)
                inside = {(path, depth + 1) for each in items for path, depth in each.origins}
                found = self._passing("list", items, inside)
            case "map":
                pairs = (each for entry in part.entries for each in (entry.key, entry.value))
                found = self._call("map", tuple(self.node(each, scope) for each in pairs))
            case "call":
                args = [part.target, *part.args] if part.HasField("target") else part.args
                found = self._call(part.function, tuple(self.node(each, scope) for each in args))
            case _:
                found = self._loop(part, scope)
        return replace(found, expr=expr)

    def _name(self, name: str) -> Node:
        if name not in self._variables:
            return Node("type", value=name)
        return Node("name", (), name, (name,), frozenset({((name,), 0)}))

    def _field(self, holder: Node, name: str) -> Node:
        place = holder.place and (*holder.place, name)
        return Node("field", (holder,), name, place, _inside(holder, name))

    def _has(self, holder: Node, name: str) -> Node:
        self.read(holder, name, Step.PRESENCE)
        return Node("has", (holder,), name)

    def _call(self, op: str, args: tuple[Node, ...]) -> Node:
        match op, args:
            case "_[_]", (holder, index) if index.text is not None:
                return self._field(holder, index.text)
            case "_[_]", (holder, index):
                self.read(index)
                return Node(op, args, origins=_inside(holder, Step.ANY))
            case "size", (holder,):
                self._read_shape(holder)
            case "@in", (item, holder) if item.text is not None:
                self.read(holder, item.text, Step.PRESENCE)
            case "@in", (item, holder):
                self.read(item)
                self.read(holder, Step.EACH)
            case "_?_:_", (test, one, other):
                self.read(test)
                return self._passing(op, args, one.origins | other.origins)
            case "_+_" | "dyn", _:
                return self._passing(op, args, {each for arg in args for each in arg.origins})
            case _:
                for each in args:
                    self.read(each)
        return Node(op, args)

    def _passing(self, op: str, args: tuple[Node, ...], origins: Collection[Origin]) -> Node:
        """Make a node that hands its operands on. What becomes of it decides what is read."""
        for each in args:
            self._read_shape(each)
        return Node(op, args, origins=frozenset(origins))

    def _read_shape(self, node: Node) -> None:
        self.paths.update((*path, Step.SHAPE) for path, depth in node.origins if not depth)

    def _loop(self, loop: Any, scope: Mapping[str, Node]) -> Node:
        """Read a macro, which CEL has expanded. `cel.bind` is a loop over nothing."""
        start = self.node(loop.start, scope)
        if loop.variable == "#unused":
            bound = replace(start, op="bound", args=(), value=start)
            given = start if start.op == "constant" else bound
            body = self.node(loop.result, {**scope, loop.accumulator: given})
            return Node("bind", (start, body), origins=body.origins)
        over = self.node(loop.range, scope)
        self._read_shape(over)
        item = Node("item", value=over, origins=_inside(over, Step.EACH))
        inner = {**scope, loop.variable: item, loop.accumulator: Node("accumulator")}
        step = self.node(loop.step, inner)
        return Node("loop", (over, step), start.op == "list", origins=step.origins)


def _inside(holder: Node, step: str | Step) -> frozenset[Origin]:
    return frozenset(
        (path, depth - 1) if depth else ((*path, step), 0) for path, depth in holder.origins
    )


@cache
def message(name: str) -> Any:
    """Return the class of the message with this name."""
    from google.protobuf.message_factory import GetMessageClass

    return GetMessageClass(_descriptors().message_types_by_name[name])


@cache
def _descriptors() -> Any:
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool

    file = FileDescriptorProto(name="checked.proto")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        if "?" in fields:
            described.oneof_decl.add(name="kind")
        for each in fields.split():
            label, number, kind = each.lstrip("*?").split(":")
            described.field.add(
                name=label,
                number=int(number),
                label="LABEL_REPEATED" if each[0] == "*" else "LABEL_OPTIONAL",
                type="TYPE_MESSAGE" if kind in _MESSAGES else f"TYPE_{kind.upper()}",
                type_name=kind if kind in _MESSAGES else None,
                oneof_index=0 if each[0] == "?" else None,
            )
    return DescriptorPool().AddSerializedFile(file.SerializeToString())
