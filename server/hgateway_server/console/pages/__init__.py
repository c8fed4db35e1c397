"""A module for each page. Importing one adds its routes to the table."""

from . import (
    allowances,
    decisions,
    inbox,
    operating,
    overview,
    request,
    review,
    rules,
    signing_in,
    suggestions,
)

__all__ = [
    "allowances",
    "decisions",
    "inbox",
    "operating",
    "overview",
    "request",
    "review",
    "rules",
    "signing_in",
    "suggestions",
]
