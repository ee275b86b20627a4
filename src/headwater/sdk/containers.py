"""Small functions on lists and dicts that DAG files import from Airflow."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

__all__ = [
    "as_flattened_list",
    "as_tuple",
    "chunks",
    "exactly_one",
    "is_container",
    "merge_dicts",
    "partition",
    "prune_dict",
]

T = TypeVar("T")


def is_container(obj: object) -> bool:
    return isinstance(obj, Iterable) and not isinstance(obj, str)


def as_tuple(obj: Any) -> tuple[Any, ...]:
    return tuple(obj) if is_container(obj) else (obj,)


def as_flattened_list(iterable: Iterable[Iterable[T]]) -> list[T]:
    return list(itertools.chain.from_iterable(iterable))


def chunks(items: Sequence[T], chunk_size: int) -> Iterator[Sequence[T]]:
    if chunk_size < 1:
        raise ValueError(f"chunk_size is {chunk_size}; it must be at least 1.")
    return (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))


def partition(pred: Callable[[T], object], iterable: Iterable[T]) -> tuple[list[T], list[T]]:
    """Those that fail the test, then those that pass it."""
    sides: tuple[list[T], list[T]] = ([], [])
    for item in iterable:
        sides[bool(pred(item))].append(item)
    return sides


def exactly_one(*args: object) -> bool:
    return [bool(arg) for arg in args].count(True) == 1


def merge_dicts(dict1: Mapping[Any, Any], dict2: Mapping[Any, Any]) -> dict[Any, Any]:
    """A new dict in which the second wins, except that dicts under one key are merged."""
    merged = {**dict1, **dict2}
    for key in dict1.keys() & dict2.keys():
        if isinstance(dict1[key], dict) and isinstance(dict2[key], dict):
            merged[key] = merge_dicts(dict1[key], dict2[key])
    return merged


def prune_dict(val: Any, mode: str = "strict") -> Any:
    """Without None at any depth; in mode `truthy`, without anything false."""
    if mode not in ("strict", "truthy"):
        raise ValueError(f"mode is {mode!r}; it must be 'strict' or 'truthy'.")

    def stays(item: object) -> bool:
        return item is not None if mode == "strict" else bool(item)

    if isinstance(val, dict):
        return {key: kept for key, item in val.items() if stays(kept := prune_dict(item, mode))}
    if isinstance(val, list):
        return [kept for item in val if stays(kept := prune_dict(item, mode))]
    return val
