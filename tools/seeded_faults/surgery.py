"""Changing a piece of the product's code, in this process only, and putting it back."""

import ast
import contextlib
import functools
import importlib
import inspect
from pathlib import Path
from typing import NamedTuple


class Cut(NamedTuple):
    """`old` must stand exactly once in the module, inside one function or one assignment."""

    module: str
    old: str
    new: str


class MovedError(Exception):
    """The code is no longer as a cut expects, so the cut would prove nothing."""


@contextlib.contextmanager
def applied(cuts):
    sources = {}
    with contextlib.ExitStack() as undo:
        for cut in cuts:
            module = importlib.import_module(f"headwater.{cut.module}")
            source = sources.get(module) or Path(module.__file__).read_text()
            if (count := source.count(cut.old)) != 1:
                raise MovedError(f"{cut.old!r} stands {count} times in {cut.module}, not once.")
            line = source[: source.index(cut.old)].count("\n") + 1
            sources[module] = source.replace(cut.old, cut.new)
            _swap(undo, module, *_compiled(sources[module], module.__file__), line)
        yield


@functools.cache
def _compiled(source, path):
    tree = ast.parse(source)
    return tree, compile(tree, path, "exec")


def _swap(undo, module, tree, code, line):
    owner, node = module, _statement_at(tree, line)
    if isinstance(node, ast.ClassDef):
        owner, node = getattr(module, node.name), _statement_at(node, line)
    if isinstance(node, ast.FunctionDef):
        # The function itself is changed, as other modules have imported it by name.
        found = inspect.getattr_static(owner, node.name)
        target, name = inspect.unwrap(getattr(found, "fget", found)), "__code__"
        value = _code_of(code, target.__qualname__)
    elif isinstance(node, ast.Assign) and owner is module:
        target, name = module, node.targets[0].id
        value = eval(compile(ast.Expression(node.value), module.__file__, "eval"), vars(module))
    else:
        raise MovedError(f"Line {line} of {module.__name__} is in no function or assignment.")
    undo.callback(setattr, target, name, getattr(target, name))
    setattr(target, name, value)


def _statement_at(parent, line):
    return next((each for each in parent.body if each.lineno <= line <= each.end_lineno), None)


def _code_of(code, qualified_name):
    for inner in filter(inspect.iscode, code.co_consts):
        if inner.co_qualname == qualified_name:
            return inner
        if qualified_name.startswith(f"{inner.co_qualname}."):
            return _code_of(inner, qualified_name)
    raise MovedError(f"{qualified_name} is not where it was.")
