"""Turning a `HitlSpec` into its register body."""

from .._protocol.spec import spec_to_wire

__all__ = ["spec_to_wire"]
