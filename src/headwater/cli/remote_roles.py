"""Which commands a server runs for a remote caller, and for whom. Any other is refused."""

from headwater.model.access import Role
from headwater.model.errors import InvalidError

_BY_ROLE = {
    Role.POSTER: {"events": "post"},
    Role.VIEWER: {
        "": "why trace",
        "dags": "list list-import-errors details list-runs next-execution state",
        "tasks": "list state states-for-dag-run logs",
        "backfill": "list",
        "assets": "list details",
        "events": "list",
        "alerts": "list",
        "peers": "list refused",
        "pools": "list get export",
        "workers": "list",
    },
    Role.OPERATOR: {
        "dags": "trigger pause unpause backfill clear mark release",
        "tasks": "clear mark",
        "backfill": "create",
        "assets": "materialize",
        "events": "replay",
        "peers": "retry dismiss",
        "variables": "list get set delete import",
        "pools": "set delete import",
    },
    Role.ADMIN: {
        "": "audit",
        "connections": "list get add delete import",
        "users": "list delete set-role",
        "tokens": "list revoke",
    },
}

ROLES = {
    f"{group} {name}".strip(): role
    for role, groups in _BY_ROLE.items()
    for group, names in groups.items()
    for name in names.split()
}

_SECRETS = "a server never gives out secrets"
_LOGINS = "it makes a login, which would outlast the token that asked for it"
_REASONS = {
    "variables export": _SECRETS,
    "connections export": _SECRETS,
    "tokens create": _LOGINS,
    "users create": _LOGINS,
    "users reset-password": _LOGINS,
}


def role_for(command: str) -> Role:
    if command not in ROLES:
        reason = _REASONS.get(command, "it needs the files of the machine that it runs on")
        raise InvalidError(
            f"`headwater {command[:100]}` cannot work on a remote server: {reason}. "
            "Run it on that machine, without --url or HEADWATER_URL."
        )
    return ROLES[command]
