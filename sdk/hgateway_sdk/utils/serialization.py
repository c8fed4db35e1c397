"""Turning a `HitlSpec` into its register body."""

from .._spec import spec_to_wire

__all__ = ["spec_to_wire"]
