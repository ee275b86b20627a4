"""Airflow 3's requests that create, change and delete many Variables, Connections or pools."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from headwater.api.inputs import MAX_LISTED, Body
from headwater.api.routing import Document
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError, NotFoundError
from headwater.store.database import Transaction

B = TypeVar("B", bound=Body)


class Action(Body, Generic[B]):
    action: Literal["create", "update", "delete"]
    entities: list[B | str] = Field(max_length=MAX_LISTED)
    action_on_existence: Literal["fail", "skip", "overwrite"] = "fail"
    action_on_non_existence: Literal["fail", "skip"] = "fail"
    update_mask: list[str] | None = None


class BulkBody(Body, Generic[B]):
    actions: list[Action[B]] = Field(max_length=10)


@dataclass(frozen=True)
class Keeper(Generic[B]):
    """What can be done to one kind. `change` and `delete` raise `NotFoundError`."""

    name_of: Callable[[B], str]
    create: Callable[[B], object]
    """Raises `ConflictError`."""
    change: Callable[[str, B, list[str] | None], object]
    delete: Callable[[str], object]


def carry_out(tx: Transaction, body: BulkBody[B], keeper: Keeper[B]) -> Document:
    """Each action is done whole, or not at all and reported."""
    results: dict[str, dict[str, list[Any]]] = {}
    for action in body.actions:
        result = results.setdefault(action.action, {"success": [], "errors": []})
        try:
            with tx.savepoint():
                names = [_apply(action, entity, keeper) for entity in action.entities]
        except HeadwaterError as error:
            status = {ConflictError: 409, NotFoundError: 404}.get(type(error), 400)
            result["errors"].append({"error": str(error), "status_code": status})
        else:
            result["success"] += [name for name in names if name is not None]
    return results


def _apply(action: Action[B], entity: B | str, keeper: Keeper[B]) -> str | None:
    """Gives its name, unless it was skipped."""
    name = entity if isinstance(entity, str) else keeper.name_of(entity)
    try:
        if action.action == "delete":
            keeper.delete(name)
        elif isinstance(entity, str):
            raise InvalidError(f"To {action.action} {name!r}, give its fields, not only its name.")
        elif action.action == "update":
            keeper.change(name, entity, action.update_mask)
        else:
            return name if _create(action, name, entity, keeper) else None
    except NotFoundError:
        if action.action_on_non_existence == "fail":
            raise
        return None
    return name


def _create(action: Action[B], name: str, entity: B, keeper: Keeper[B]) -> bool:
    try:
        keeper.create(entity)
    except ConflictError:
        if action.action_on_existence == "fail":
            raise
        if action.action_on_existence == "skip":
            return False
        keeper.change(name, entity, None)
    return True
