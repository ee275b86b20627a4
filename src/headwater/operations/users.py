"""Making, changing and deleting accounts."""

from msgspec.structs import replace

from headwater.model.access import ACCOUNT_ROLES, Account, Role
from headwater.model.errors import ConflictError, InvalidError, NotFoundError
from headwater.model.limits import MAX_ID_CHARS, MAX_PASSWORD_CHARS
from headwater.operations.passwords import hash_password
from headwater.rules.payloads import check_name, check_text
from headwater.rules.suggestions import did_you_mean
from headwater.store import users
from headwater.store.database import Transaction

_ROLES = {role.value: role for role in ACCOUNT_ROLES} | {"op": Role.OPERATOR, "user": Role.OPERATOR}


def account_role(name: str) -> Role:
    """Airflow's names are understood: Admin, Op, User and Viewer."""
    if name.lower() not in _ROLES:
        fix = did_you_mean(name.lower(), _ROLES, otherwise="Give viewer, operator or admin.")
        raise InvalidError(f"{name[:100]!r} is not a role that a user can have.{fix}")
    return _ROLES[name.lower()]


def require_account(tx: Transaction, username: str) -> Account:
    account = users.find_account(tx, username)
    if account is None:
        known = [each.username for each in users.list_accounts(tx)]
        raise NotFoundError(f"User {username!r} is not known.{did_you_mean(username, known)}")
    return account


def account_with_email(tx: Transaction, email: str) -> Account:
    found = [each for each in users.list_accounts(tx) if email and each.email == email]
    if not found:
        raise NotFoundError(f"No user has the address {email!r}.")
    if len(found) > 1:
        raise ConflictError(f"{len(found)} users have the address {email!r}. Give a user name.")
    return found[0]


def create_user(tx: Transaction, account: Account, password: str) -> None:
    name = account.username
    check_name(name, "A user name")
    if ":" in name or not name.isprintable() or name != name.strip():
        raise InvalidError(
            f"The user name {name!r} cannot be sent in a Basic login. Leave out colons, control "
            "characters and spaces at its ends."
        )
    for detail in (account.first_name, account.last_name, account.email):
        check_text(detail, "A user's name or address", MAX_ID_CHARS)
    account_role(account.role)
    if users.find_account(tx, name) is not None:
        raise ConflictError(f"User {name!r} exists already. Reset its password, or set its role.")
    users.add_account(tx, account, _hashed(password))


def reset_password(tx: Transaction, username: str, password: str) -> Account:
    """It also ends the user's sessions and login tokens."""
    account = require_account(tx, username)
    users.set_password_hash(tx, username, _hashed(password))
    return account


def set_role(tx: Transaction, username: str, role: Role) -> Account:
    account = require_account(tx, username)
    if account_role(role) is not Role.ADMIN:
        _keep_an_admin(tx, account)
    users.set_role(tx, username, role)
    return replace(account, role=role)


def delete_user(tx: Transaction, username: str) -> Account:
    account = require_account(tx, username)
    _keep_an_admin(tx, account)
    users.delete_account(tx, username)
    return account


def _keep_an_admin(tx: Transaction, leaving: Account) -> None:
    if [each for each in users.list_accounts(tx) if each.role is Role.ADMIN] == [leaving]:
        raise ConflictError(f"User {leaving.username!r} is the only admin. Make another first.")


def _hashed(password: str) -> str:
    if not password:
        raise InvalidError("A password cannot be empty.")
    check_text(password, "The password", MAX_PASSWORD_CHARS)
    return hash_password(password)
