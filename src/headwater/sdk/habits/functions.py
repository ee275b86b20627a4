"""Habits in a task's Python function."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterator
from enum import Enum, auto
from typing import Any

from headwater.model.habits import Habit, HabitKind
from headwater.sdk.habits.templates import DATES, TRIGGERING

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_GUARDS = (ast.If, ast.IfExp, ast.Try, ast.BoolOp, ast.FunctionDef, ast.Lambda)


class _Holds(Enum):
    MAPPING = auto()
    ITEMS = auto()
    LISTS = auto()
    EVENTS = auto()


def function_habits(
    function: Callable[..., Any], file: str, by_position: int, by_name: Collection[str] | None
) -> Iterator[Habit]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return
    words = {*code.co_varnames, *code.co_cellvars, *(c for c in code.co_consts if type(c) is str)}
    if words.isdisjoint(DATES) and words.isdisjoint(TRIGGERING):
        return
    try:
        lines, first_line = inspect.getsourcelines(code)
        tree = ast.parse(textwrap.dedent("".join(lines))).body[0]
    except (OSError, SyntaxError, IndexError):
        return
    if not isinstance(tree, _Function):
        return
    in_file = code.co_filename.endswith(f"/{file}")
    for kind, text, line in (*_dates(tree, by_position, by_name), *_Firsts(tree).found()):
        yield Habit(kind, text, first_line + line - 1 if in_file else None)


def _dates(
    tree: _Function, by_position: int, by_name: Collection[str] | None
) -> Iterator[tuple[HabitKind, str, int]]:
    arguments = tree.args
    positional = arguments.args[by_position : len(arguments.args) - len(arguments.defaults)]
    keyword = [a for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not d]
    for each in (*positional, *keyword):
        if by_name is not None and each.arg in DATES and each.arg not in by_name:
            yield HabitKind.NEEDS_DATE, each.arg, each.lineno
    contexts = {arguments.kwarg.arg} if arguments.kwarg else set()
    given = set(by_name or ())
    for node in _unguarded(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("get_current_context"))):
                contexts.add(name)
            case ast.Subscript(ast.Name(), ast.Constant(str(key)), ast.Store()):
                given.add(key)
            case ast.Subscript(ast.Name(name), ast.Constant(str(key)), ast.Load()):
                if name in contexts and key in DATES and key not in given:
                    yield HabitKind.NEEDS_DATE, key, node.lineno
            case ast.Subscript(ast.Call(ast.Name("get_current_context")), ast.Constant(str(key))):
                if key in DATES:
                    yield HabitKind.NEEDS_DATE, key, node.lineno


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """What runs whatever the run is like: nothing under a condition, or after an early return."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, _GUARDS) or _suppresses(child)):
            yield child
            yield from _unguarded(child)
        elif any(isinstance(each, ast.Return | ast.Raise) for each in ast.walk(child)):
            return


def _suppresses(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and any("suppress(" in ast.unparse(i) for i in node.items)


class _Firsts:
    """Follows the triggering events through a function's plain assignments and loops."""

    def __init__(self, tree: _Function) -> None:
        self._nodes = sorted(
            (node for node in ast.walk(tree) if isinstance(node, ast.expr | ast.stmt)),
            key=lambda node: (node.lineno, node.col_offset),
        )
        self._names: dict[str, _Holds | None] = dict.fromkeys(TRIGGERING, _Holds.MAPPING)
        self._gone_through: set[_Holds | None] = set()

    def found(self) -> list[tuple[HabitKind, str, int]]:
        """A function that also goes through them, orders them or expects one has thought of it."""
        firsts = []
        for node in self._nodes:
            self._bind(node)
            if isinstance(node, ast.expr) and (inner := _first_of(node)) is not None:
                firsts.append((self._holds(inner), ast.unparse(node), node.lineno))
        kinds = {_Holds.LISTS: HabitKind.FIRST_ASSET, _Holds.EVENTS: HabitKind.FIRST_EVENT}
        return [
            (kinds[held], text, line)
            for held, text, line in firsts
            if held in kinds and held not in self._gone_through
        ]

    def _bind(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value):
                self._names[name] = self._holds(value)
            case ast.For(target, source):
                self._loop(target, source)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                for each in node.generators:
                    self._loop(each.target, each.iter)
            case ast.Call(ast.Attribute(owner, "sort" | "reverse")):
                self._note_seen(self._holds(owner))
            case ast.Compare(ast.Call(ast.Name("len"), [counted]), [how], [ast.Constant(1)]):
                if isinstance(how, ast.Eq | ast.NotEq | ast.Gt):
                    self._note_seen(self._holds(counted))

    def _note_seen(self, held: _Holds | None) -> None:
        self._gone_through.add(_Holds.EVENTS if held is _Holds.EVENTS else held and _Holds.LISTS)

    def _loop(self, target: ast.expr, source: ast.expr) -> None:
        held = self._holds(source)
        self._note_seen(held)
        match held, target:
            case (_Holds.LISTS, ast.Name(name)) | (_Holds.ITEMS, ast.Tuple([_, ast.Name(name)])):
                self._names[name] = _Holds.EVENTS

    def _holds(self, node: ast.expr) -> _Holds | None:
        match node:
            case ast.Name(name):
                return self._names.get(name)
            case ast.Subscript(_, ast.Constant(key)) | ast.Call(args=[ast.Constant(key), *_]) if (
                key in TRIGGERING
            ):
                return _Holds.MAPPING
            case ast.Call(ast.Name("list" | "iter" | "tuple"), [inner]) | ast.BoolOp(
                _, [inner, *_]
            ):
                return self._holds(inner)
            case ast.Call(ast.Attribute(owner, method)) if self._holds(owner) is _Holds.MAPPING:
                by_method = {"values": _Holds.LISTS, "items": _Holds.ITEMS, "get": _Holds.EVENTS}
                return by_method.get(method)
            case ast.Subscript(owner) if self._holds(owner) is _Holds.MAPPING:
                return _Holds.EVENTS
        whole = _first_of(node)
        return _Holds.EVENTS if whole and self._holds(whole) is _Holds.LISTS else None


def _first_of(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Subscript(inner, ast.Constant(0)) | ast.Call(ast.Name("next"), [inner, *_]):
            return inner
    return None
