"""The protocol buffer messages in which the engine gives out and takes back a checked expression.

The engine ships no descriptor, so this has the fields of `cel/expr/checked.proto` and
`syntax.proto` that are read here. The others pass through unchanged.
"""

from functools import cache
from typing import Any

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
