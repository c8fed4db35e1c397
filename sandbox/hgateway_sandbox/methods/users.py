"""`users.*` and `usergroups.*`."""

from ..directory import TEAM_ID, User
from ..errors import SlackError
from ..schema import Json
from ..workspace import Workspace
from .arguments import flag, page, required, user_in


def _wire(workspace: Workspace, user: User) -> Json:
    profile = {"display_name": user.display_name, "real_name": user.display_name}
    if "users:read.email" in workspace.scopes and not (user.external or user.bot):
        profile["email"] = user.email
    return {
        "id": user.id,
        "team_id": user.team_id,
        "name": user.name,
        "real_name": user.display_name,
        "profile": profile,
        "deleted": user.deleted,
        "is_bot": user.bot,
        "is_restricted": user.guest,
        "is_ultra_restricted": False,
    }


def info(workspace: Workspace, args: Json) -> Json:
    return {"user": _wire(workspace, user_in(workspace, args, "user"))}


def everyone(workspace: Workspace, args: Json) -> Json:
    users, more = page(args, list(workspace.users.values()), lambda user: not user.external)
    return {"members": [_wire(workspace, user) for user in users], **more}


def by_email(workspace: Workspace, args: Json) -> Json:
    email = required(args, "email").lower()
    for user in workspace.users.values():
        if user.email.lower() == email and not (user.deleted or user.external or user.bot):
            return {"user": _wire(workspace, user)}
    raise SlackError("users_not_found")


def groups(workspace: Workspace, args: Json) -> Json:
    return {
        "usergroups": [
            {"id": group.id, "team_id": TEAM_ID, "handle": group.handle, "name": group.handle}
            | ({"users": sorted(group.members)} if flag(args, "include_users") else {})
            for group in workspace.groups.values()
        ]
    }


def group_members(workspace: Workspace, args: Json) -> Json:
    if group := workspace.groups.get(required(args, "usergroup")):
        return {"users": sorted(group.members)}
    raise SlackError("no_such_subteam")
