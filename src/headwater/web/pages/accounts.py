"""Users, tokens and the audit log."""

from fastapi import APIRouter, Depends, Response

from headwater.api.access import Admin, Form, admin
from headwater.model.access import Account, Role
from headwater.model.errors import ConflictError, InvalidError
from headwater.operations import tokens, users
from headwater.store.audit import list_entries
from headwater.store.tokens import list_tokens
from headwater.store.users import list_accounts
from headwater.web import forms
from headwater.web.paging import Before, Number, backwards, numbered
from headwater.web.visits import Visiting, go

router = APIRouter(include_in_schema=False, dependencies=[Depends(admin)])


@router.get("/users")
def user_list(visit: Visiting, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        return visit.page("users", page=numbered(visit.to, list_accounts(tx), page))


@router.get("/users/edit")
def user_form(visit: Visiting, username: str = "") -> Response:
    with visit.database.read() as tx:
        role = users.require_account(tx, username).role if username else Role.VIEWER
    return visit.page("user_form", form={"username": username, "role": role})


@router.post("/users/edit")
def save_user(visit: Visiting, fields: Form, username: str = "") -> Response:
    def act() -> str:
        role, password = users.account_role(fields.get("role", "")), fields.get("password", "")
        if not username:
            name, email = fields.get("username", ""), fields.get("email", "")
            with visit.change("users create", f"{name} as {role}") as tx:
                users.create_user(tx, Account(name, role, visit.now, email=email), password)
        else:
            subject = f"{username} as {role}{', with a new password' if password else ''}"
            with visit.change("users edit", subject) as tx:
                users.set_role(tx, username, role)
                if password:
                    users.reset_password(tx, username, password)
        return visit.to("/users", done="saved")

    return visit.submit(act, lambda error: visit.page("user_form", error, form=fields))


@router.post("/users/delete")
def delete_user(visit: Visiting, username: str) -> Response:
    with visit.change("users delete", username) as tx:
        users.delete_user(tx, username)
    return go(visit.to("/users", done="deleted"))


@router.get("/tokens")
def token_list(visit: Visiting, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        return visit.page("tokens", page=numbered(visit.to, list_tokens(tx), page))


@router.get("/tokens/new")
def token_form(visit: Visiting) -> Response:
    return visit.page("token_form", form={}, secret=None)


@router.post("/tokens/new")
def create_token(visit: Visiting, caller: Admin, fields: Form) -> Response:
    """The secret is in this answer and nowhere else, so there is no redirect."""
    name, asked = fields.get("name", ""), fields.get("role", "")
    try:
        role = Role.POSTER if asked == Role.POSTER else users.account_role(asked)
        with visit.change("tokens create", f"{name} as {role}") as tx:
            _, secret = tokens.create_token(
                tx,
                caller,
                name,
                role,
                visit.now,
                prefixes=fields.get("prefixes", "").split(),
                expires_at=forms.moment(fields, "expires_at", visit.now),
            )
    except (InvalidError, ConflictError) as error:
        return visit.page("token_form", str(error), form=fields, secret=None)
    return visit.page("token_form", form=fields, secret=secret)


@router.post("/tokens/revoke")
def revoke_token(visit: Visiting, name: str) -> Response:
    with visit.change("tokens revoke", name) as tx:
        tokens.revoke_token(tx, name)
    return go(visit.to("/tokens", done="revoked"))


@router.get("/audit")
def audit_log(visit: Visiting, q: str = "", actor: str = "", before: Before = None) -> Response:
    with visit.database.read() as tx:
        page = backwards(
            visit.to,
            lambda n: list_entries(tx, n, before_id=before, actor=actor or None, subject=q or None),
            lambda entry: entry.id,
            before,
        )
    return visit.page("audit", page=page)
