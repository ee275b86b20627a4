"""Printing what a trial found."""

from collections.abc import Mapping, Sequence

_EXAMPLES = 5


def print_figures(figures: Mapping[str, object]) -> None:
    print()
    for name, value in figures.items():
        print(f"  {name:<48}{value}")


def print_breaches(breaches: Mapping[str, Sequence[str]]) -> bool:
    """True if there are none."""
    print()
    for name, found in breaches.items():
        print(f"  {len(found)} {name}")
        for each in found[:_EXAMPLES]:
            print(f"      {each}")
    held = not any(breaches.values())
    print("PASSED" if held else "FAILED. The folder above has the evidence.", flush=True)
    return held
