"""What each content type shows and asks. A new type needs one `ContentView` subclass here."""

from . import approval, call, context, decision, edit
from .base import ContentView, Path, Tap, view_of

__all__ = [
    "ContentView",
    "Path",
    "Tap",
    "approval",
    "call",
    "context",
    "decision",
    "edit",
    "view_of",
]
