"""Who asked for a request, who gets it and who may answer it, in words."""

from collections.abc import Iterable

from hgateway_routing.requests.records import Request
from hgateway_routing.requests.terms import ApproverList

from .sentences import Mention, Sentence, addressee, joined, listed, say


def requesters(request: Request, *, is_in_channel: bool) -> Sentence:
    """Say who asked for a request."""
    addresses = [f"@{name}" for name in request.terms.requesters]
    # The agent may choose this name, so in a channel it must ping nobody.
    quiet = (_quietly(each, "someone named in Details") for each in addresses)
    asked = list(dict.fromkeys(quiet if is_in_channel else map(addressee, addresses)))
    return say("🙋 Requested by {}, who may not answer", listed(asked, most=3)) if asked else ()


def approvers(request: Request) -> Sentence:
    """Say who may answer a request."""
    lists = joined(", and also in ", map(approver_list, request.approver_lists[:3]))
    later = [to for each in request.approver_lists if each.backup for to in each.backup.addresses]
    is_to_come = later and not request.escalated
    backups = say("; {} too, once it escalates", recipients(later)) if is_to_come else ()
    covers = ", or their cover," if request.terms.cover else ""
    return lists and say("🔒 Only {}{} may answer{}", lists, covers, backups)


def approver_list(allowed: ApproverList) -> Sentence:
    """Name the people, groups and channels of one list."""
    users = [addressee(f"@{name}") for name in allowed.users]
    groups = [addressee(f"&{name}") for name in allowed.groups]
    channels = [say("members of {}", addressee(f"#{name}")) for name in allowed.channels]
    return listed([*users, *groups, *channels], "or")


def recipients(addresses: Iterable[str]) -> Sentence:
    """Name a few addresses without pinging anyone."""
    return listed(list(dict.fromkeys(_quietly(to, "a colleague") for to in addresses)), most=3)


def _quietly(address: str, unnamed: str) -> Mention | str:
    """Name an address without pinging anyone. A person known only by ID is `unnamed`."""
    shown = addressee(address)
    return unnamed if isinstance(shown, Mention) and address.startswith("@") else shown
