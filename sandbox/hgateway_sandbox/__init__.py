"""A strict local stand-in for Slack, with a web page."""

from .api import ApiCall
from .directory import Channel, Group, User
from .errors import Refused
from .limits import check_message, check_view
from .link import AppAck
from .person import Person
from .sandbox import Sandbox
from .surfaces import Message, View

__all__ = [
    "ApiCall",
    "AppAck",
    "Channel",
    "Group",
    "Message",
    "Person",
    "Refused",
    "Sandbox",
    "User",
    "View",
    "check_message",
    "check_view",
]
