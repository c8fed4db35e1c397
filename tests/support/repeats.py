"""Divides a test's cases between `make test` and `make release-check`."""

import math

import pytest
from hypothesis import settings


def for_release(*cases):
    """Return parameters that only `make release-check` runs. A tuple holds several arguments."""
    rows = (each if isinstance(each, tuple) else (each,) for each in cases)
    return [pytest.param(*row, marks=pytest.mark.release) for row in rows]


def examples(most, **more):
    """Return Hypothesis settings for `most` examples, of which `make test` tries a share."""
    share = settings().max_examples / settings.get_profile("release").max_examples
    return settings(max_examples=math.ceil(most * share), **more)
