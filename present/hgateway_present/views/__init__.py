"""How each content type looks in Slack. A new type needs one `View` subclass in this package."""

from . import approval, call, context, decision, edit
from .base import Path, Tap, View, view_of

__all__ = ["Path", "Tap", "View", "approval", "call", "context", "decision", "edit", "view_of"]
