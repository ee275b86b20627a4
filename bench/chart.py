"""The chart: for each headline figure, a bar for each system, on a linear scale of its own."""

from collections.abc import Iterator, Sequence
from html import escape

from bench.results import Result
from bench.trial import AIRFLOWS, EVERY_SYSTEM, HEADWATERS, TITLES
from bench.verdicts import amount

_PANEL_WIDTH, _LABELS_WIDTH, _LONGEST_BAR, _MARGIN = 470, 172, 160, 16
_HEAD_HEIGHT, _ROW_HEIGHT, _BAR_HEIGHT = 50, 21, 14
_OURS, _THEIRS, _INK, _FAINT = "#1769aa", "#a9b0b8", "#1f2328", "#59636e"


def draw(results: Sequence[Result]) -> str:
    """SVG. Its figures are those measured on Airflow too, or else all that have a target."""
    panels: dict[tuple[str, float, str], dict[str, Result]] = {}
    for each in results:
        panels.setdefault((each.workload, each.scale, each.figure.name), {})[each.system] = each
    compared = [panel for panel in panels.values() if panel.keys() & AIRFLOWS]
    aimed = [p for p in panels.values() if any(each.figure.targets for each in p.values())]
    if not (chosen := compared or aimed):
        return ""
    panel_height = _HEAD_HEIGHT + _ROW_HEIGHT * max(map(len, chosen)) + _MARGIN
    width = 2 * _MARGIN + _PANEL_WIDTH * min(len(chosen), 2)
    height = _MARGIN + panel_height * ((len(chosen) + 1) // 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' role="img" font-family="system-ui, sans-serif" font-size="12.5" fill="{_INK}">',
        "<title>Benchmark figures by system</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    for index, panel in enumerate(chosen):
        left, top = _MARGIN + index % 2 * _PANEL_WIDTH, _MARGIN + index // 2 * panel_height
        parts += [f'<g transform="translate({left} {top})">', *_panel(panel), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _panel(by_system: dict[str, Result]) -> Iterator[str]:
    results = [by_system[system] for system in EVERY_SYSTEM if system in by_system]
    first = results[0].figure
    title = escape(first.name[0].upper() + first.name[1:])
    yield f'<text y="14" font-size="14" font-weight="600">{title}</text>'
    better = "Longer" if first.is_rate else "Shorter"
    yield f'<text y="32" fill="{_FAINT}">{better} is better</text>'
    largest = max(each.figure.value for each in results) or 1
    for row, each in enumerate(results):
        top, is_ours = _HEAD_HEIGHT - 6 + row * _ROW_HEIGHT, each.system in HEADWATERS
        length = max(1.0, _LONGEST_BAR * each.figure.value / largest)
        name = f"Headwater, {TITLES[each.system]}" if is_ours else TITLES[each.system]
        yield f'<text x="{_LABELS_WIDTH - 8}" y="{top + 11.5}" text-anchor="end">{name}</text>'
        yield (
            f'<rect x="{_LABELS_WIDTH}" y="{top}" width="{length:.1f}" height="{_BAR_HEIGHT}"'
            f' fill="{_OURS if is_ours else _THEIRS}"/>'
        )
        style = f'font-weight="600" fill="{_OURS}"' if is_ours else f'fill="{_FAINT}"'
        place = f'x="{_LABELS_WIDTH + length + 6:.1f}" y="{top + 11.5}"'
        yield f"<text {place} {style}>{escape(amount(each.figure))}</text>"
