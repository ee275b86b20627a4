"""Habits in Jinja templates."""

import functools
import re
from collections.abc import Collection, Iterator

import jinja2
from jinja2 import nodes

from headwater.model.habits import Habit, HabitKind
from headwater.sdk.context import AIRFLOW_2_DATE_KEYS, DATE_KEYS

TRIGGERING = ("triggering_asset_events", "triggering_dataset_events")
DATES = DATE_KEYS | AIRFLOW_2_DATE_KEYS

_WORTH_PARSING = re.compile(rf"\b({'|'.join([*DATES, *TRIGGERING])})\b")
_PIECES = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\\.|.", re.DOTALL)
_COMMENT_LINE = re.compile(r"^[ \t]*#[^{}\n]*$", re.MULTILINE)
_BINDS = re.compile(r"\b(?:for\s+(.+?)\s+in|set\s+(\w+)\s*=)(.*)", re.DOTALL)
_FREE_TEXT = re.compile(r"\b(extra|uri|partition_key|version)\b")
_MADE_SAFE = re.compile(r"\|\s*(int|float|length|count|\w*quote\w*)\b[^|]*$|\bquote\(")


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> nodes.Template | None:
    try:
        return jinja2.Environment(extensions=["jinja2.ext.do"]).parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None


def template_habits(text: str, own_names: Collection[str]) -> Iterator[Habit]:
    tree = _parsed(text) if _WORTH_PARSING.search(text) else None
    if tree is None:
        return
    names = list(tree.find_all(nodes.Name))
    assigned = {name.name for name in names if name.ctx != "load"}
    if not _looks_first(tree):
        for name in sorted(DATES & {each.name for each in names} - assigned - set(own_names)):
            yield Habit(HabitKind.NEEDS_DATE, name)
    gone_through = {_depth_of_loop(loop.iter) for loop in tree.find_all(nodes.For)}
    for node in tree.find_all((nodes.Filter, nodes.Getitem)):
        if (depth := _depth(_first_of(node))) is not None and depth not in gone_through:
            kind = HabitKind.FIRST_EVENT if depth else HabitKind.FIRST_ASSET
            yield Habit(kind, "| first" if isinstance(node, nodes.Filter) else "[0]")


def _looks_first(tree: nodes.Template) -> bool:
    """A template with a condition or a default may well know that the date can be absent."""
    guarded = any(each.name in ("default", "d") for each in tree.find_all(nodes.Filter))
    return guarded or any(tree.find(kind) for kind in (nodes.If, nodes.CondExpr, nodes.Or))


def _first_of(node: nodes.Node) -> nodes.Node | None:
    if isinstance(node, nodes.Filter) and node.name == "first":
        return node.node
    if isinstance(node, nodes.Getitem) and node.arg == nodes.Const(0):
        return node.node
    return None


def _depth(node: nodes.Node | None) -> int | None:
    """0 for the assets' lists of events, 1 for one asset's events, None for anything else."""
    match node:
        case nodes.Filter(name="list"):
            return _depth(node.node)
        case nodes.Call(node=nodes.Getattr(node=nodes.Name(name=name), attr=method)):
            return {"values": 0, "get": 1}.get(method) if name in TRIGGERING else None
        case nodes.Getitem(node=nodes.Name(name=name)) if name in TRIGGERING:
            return 1
    inner = None if node is None else _first_of(node)
    return 1 if inner is not None and _depth(inner) == 0 else None


def _depth_of_loop(source: nodes.Node) -> int | None:
    match source:
        case (
            nodes.Name(name=name)
            | nodes.Call(node=nodes.Getattr(node=nodes.Name(name=name), attr="items"))
        ):
            return 0 if name in TRIGGERING else None
    return _depth(source)


def _only_tested(expression: str) -> bool:
    """`'a' if event.extra.x else 'b'` pastes nothing of the event's."""
    tree = _parsed(f"{{{{ {expression} }}}}")
    match tree.body if tree else None:
        case [
            nodes.Output(nodes=[nodes.CondExpr(expr1=nodes.Const(), expr2=nodes.Const() | None)])
        ]:
            return True
    return False


def shell_habits(command: str) -> Iterator[Habit]:
    """Free text from an event, put where the shell splits and expands it."""
    sources = {*TRIGGERING, "inlet_events"}
    if not any(source in command for source in sources):
        return
    quote = ""
    for piece in _PIECES.findall(_COMMENT_LINE.sub("", command)):
        if piece.startswith("{%") and (bound := _BINDS.search(piece)):
            if sources & set(re.findall(r"\w+", bound[3])):
                sources.update(re.findall(r"\w+", bound[1] or bound[2]))
        elif piece.startswith("{{"):
            expression = piece[2:-2].strip("-+ \n")
            from_event = sources & set(re.findall(r"\w+", expression))
            unsafe = _FREE_TEXT.search(expression) and not _MADE_SAFE.search(expression)
            if from_event and unsafe and not quote and not _only_tested(expression):
                yield Habit(
                    HabitKind.UNQUOTED_IN_SHELL, f"{{{{ {' '.join(expression.split())} }}}}"
                )
        elif piece in ("'", '"') and quote in ("", piece):
            quote = "" if quote else piece
