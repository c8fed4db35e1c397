"""What rules see of the values that only a validator can make."""

from collections.abc import Iterable
from typing import Annotated

import pytest
from pydantic import AfterValidator, TypeAdapter, v1

from hgateway_sdk._gate.arguments import Arguments
from hgateway_sdk._gate.values import BadArguments
from hgateway_sdk._shared import Masking


class Old(v1.BaseModel):
    wipe: bool = True


def shown(given, made):
    return Arguments({"x": given}, Masking(), lambda _: {"x": made}).shown["x"]


@pytest.mark.parametrize(
    ("given", "made", "expected"),
    [
        ({}, Old(), {"wipe": True}),
        ({}, {"wipe": True, "limit": float("inf")}, {"wipe": True, "limit": "inf"}),
        ({"users": [7]}, {"users": [object()], "wipe": True}, {"users": [7], "wipe": True}),
        (
            ["PROD"],
            TypeAdapter(Iterable[Annotated[str, AfterValidator(str.lower)]]).validate_python(
                ["PROD"]
            ),
            ["prod"],
        ),
    ],
)
def test_only_the_leaf_that_json_cannot_hold_has_a_stand_in(given, made, expected):
    assert shown(given, made) == expected


def test_an_object_that_was_made_from_more_than_an_id_is_refused():
    with pytest.raises(BadArguments, match="a value of type object"):
        shown({"region": "eu"}, object())
