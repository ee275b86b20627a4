"""A task's output, written where its value will be needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from headwater.model.definitions import ResultWidth, SumWidth, Width, ZipWidth
from headwater.sdk import scaffolds
from headwater.sdk.edges import DependencyMixin, EdgeModifier
from headwater.sdk.exceptions import UnmappableXComTypePushed, XComNotFound
from headwater.sdk.resolving import NOTSET, Reference, Resolvable, references_in
from headwater.sdk.results import RETURN_KEY, ComputedSequence, read_result

if TYPE_CHECKING:
    from headwater.sdk.operator import BaseOperator


def mappable_items(value: object, source: object) -> Sequence[Any]:
    """What mapping over `value` goes through: a list's items, or a dict's (key, value) pairs."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise UnmappableXComTypePushed(
            f"{source!r} is a {type(value).__name__}. Only a list or a dict can be mapped over."
        )
    return value


class XComArg(Resolvable, DependencyMixin):
    """`XComArg(task)` is `task.output`. In a template field it also makes the edge."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(PlainXComArg if cls is XComArg else cls)

    iter_xcom_references = staticmethod(references_in)

    @property
    def roots(self) -> Sequence["BaseOperator"]:
        return [task for task, _ in self.iter_references()]

    @property
    def leaves(self) -> Sequence["BaseOperator"]:
        return self.roots

    def set_upstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        for task in self.roots:
            task.set_upstream(task_or_task_list, edge_modifier)

    def set_downstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        for task in self.roots:
            task.set_downstream(task_or_task_list, edge_modifier)

    def width(self) -> Width:
        """How many instances mapping over this makes."""
        raise NotImplementedError

    def resolve_items(self, context: Mapping[str, Any]) -> Sequence[Any]:
        return mappable_items(self.resolve(context), self)

    def map(self, f: Callable[[Any], Any]) -> "XComArg":
        return MapXComArg(self, f)

    def zip(self, *others: "XComArg", fillvalue: Any = NOTSET) -> "XComArg":
        return ZipXComArg([self, *others], fillvalue)

    def concat(self, *others: "XComArg") -> "XComArg":
        return ConcatXComArg([self, *others])


def _of_operator(name: str) -> Any:
    return property(
        lambda self: getattr(self.operator, name),
        lambda self, value: setattr(self.operator, name, value),
    )


class PlainXComArg(XComArg):
    is_setup = _of_operator("is_setup")
    is_teardown = _of_operator("is_teardown")
    on_failure_fail_dagrun = _of_operator("on_failure_fail_dagrun")

    def __init__(self, operator: "BaseOperator", key: str = RETURN_KEY) -> None:
        self.operator = operator
        self.key = key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainXComArg) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.operator, self.key))

    def __getitem__(self, key: str) -> "PlainXComArg":
        if not isinstance(key, str):
            raise ValueError(
                f"The output of task {self.operator.task_id!r} is indexed by XCom key, not by "
                f"{key!r}. Pass it whole to a task, and index it there."
            )
        return PlainXComArg(self.operator, key)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(
            f"The output of task {self.operator.task_id!r} is not known until it runs, so it "
            "cannot be looped over or unpacked here. Use .expand(), or pass it to a task."
        )

    def __repr__(self) -> str:
        key = "" if self.key == RETURN_KEY else f", {self.key!r}"
        return f"XComArg({self.operator!r}{key})"

    def __str__(self) -> str:
        """A template, so that an output can be part of an f-string."""
        task = self.operator
        arguments = f"task_ids={task.task_id!r}, dag_id={task.dag_id!r}, key={self.key!r}"
        return f"{{{{ task_instance.xcom_pull({arguments}) }}}}"

    def __enter__(self) -> scaffolds.Scaffold:
        return scaffolds.enter(self.roots)

    def __exit__(self, *_error: object) -> None:
        scaffolds.leave()

    def as_setup(self) -> Self:
        self.operator.as_setup()
        return self

    def as_teardown(
        self, *, setups: Any = None, on_failure_fail_dagrun: bool | None = None
    ) -> Self:
        self.operator.as_teardown(setups=setups, on_failure_fail_dagrun=on_failure_fail_dagrun)
        return self

    def iter_references(self) -> Iterator[Reference]:
        yield self.operator, self.key

    def width(self) -> Width:
        if self.key != RETURN_KEY:
            raise ValueError(
                f"Key {self.key!r} of task {self.operator.task_id!r} cannot be mapped over: only a "
                "whole return value can. Add a task that returns that part."
            )
        return ResultWidth(self.operator.task_id)

    def resolve(self, context: Mapping[str, Any]) -> Any:
        value = read_result(self.operator, self.key, context)
        if value is not NOTSET:
            return value
        if self.key == RETURN_KEY or self.operator.multiple_outputs:
            return None
        raise XComNotFound(self.operator.dag_id, self.operator.task_id, self.key)


class _Derived(XComArg):
    """A sequence computed from other outputs."""

    def __init__(self, args: Sequence[XComArg]) -> None:
        for arg in args:
            if not isinstance(arg, XComArg):
                raise TypeError(f"zip() and concat() take tasks' outputs, not {arg!r}.")
        self.args = args
        self._widths = tuple(arg.width() for arg in args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.args))})"

    def iter_references(self) -> Iterator[Reference]:
        return references_in(self.args)


class MapXComArg(_Derived):
    def __init__(self, arg: XComArg, function: Callable[[Any], Any]) -> None:
        if hasattr(function, "expand"):
            raise ValueError("map() takes a plain function. To run a @task on each, use .expand().")
        super().__init__([arg])
        self.function = function

    def width(self) -> Width:
        return self._widths[0]

    def resolve(self, context: Mapping[str, Any]) -> Sequence[Any]:
        items = self.args[0].resolve_items(context)
        return ComputedSequence(items.__len__, lambda index: self.function(items[index]))


class ZipXComArg(_Derived):
    def __init__(self, args: Sequence[XComArg], fillvalue: Any = NOTSET) -> None:
        super().__init__(args)
        self.fillvalue = fillvalue

    def width(self) -> Width:
        return ZipWidth(self._widths, longest=self.fillvalue is not NOTSET)

    def resolve(self, context: Mapping[str, Any]) -> Sequence[Any]:
        parts = [arg.resolve_items(context) for arg in self.args]
        length = (min if self.fillvalue is NOTSET else max)(map(len, parts))
        return ComputedSequence(
            lambda: length,
            lambda at: tuple(part[at] if at < len(part) else self.fillvalue for part in parts),
        )


class ConcatXComArg(_Derived):
    def width(self) -> Width:
        return SumWidth(self._widths)

    def resolve(self, context: Mapping[str, Any]) -> Sequence[Any]:
        values = [arg.resolve(context) for arg in self.args]
        # As in Airflow, a dict adds its keys.
        parts = [list(v) if isinstance(v, Mapping) else mappable_items(v, self) for v in values]

        def item(index: int) -> Any:
            for part in parts:
                if index < len(part):
                    return part[index]
                index -= len(part)
            raise IndexError(index)

        return ComputedSequence(lambda: sum(map(len, parts)), item)
