"""Merge the results of one or more runs, print them as Markdown tables, and draw the chart."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from bench import chart, estimate
from bench.figures import Figure
from bench.results import Result, Results, merge
from bench.trial import AIRFLOWS, HEADWATERS, TITLES
from bench.verdicts import amount, best_airflow, judge, lead, number

_MARKED = re.compile(r"(<!-- bench: (\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)

_Rows = dict[tuple[str, float, str], dict[str, Result]]
"""By workload, scale and figure, each system's result."""


def sections(results: Results) -> dict[str, str]:
    """Markdown, by the name that marks its place in a page. It is empty if nothing was measured."""
    rows: _Rows = {}
    for each in results.results:
        rows.setdefault((each.workload, each.scale, each.figure.name), {})[each.system] = each
    usual = {key: row for key, row in rows.items() if key[1] == 1}
    costs = {key: row for key, row in usual.items() if key[0] == estimate.WORKLOAD}
    return {
        "machine": "".join(f"{machine}.\n" for machine in results.machines),
        "figures": _figures({key: row for key, row in usual.items() if key not in costs}),
        "scaled": _figures({key: row for key, row in rows.items() if key not in usual}),
        "costs": _figures(costs),
        "estimate": _table(estimate.HEADINGS, list(estimate.rows(results.results))),
        "airflow": _table(
            ["figure", *(TITLES[each] for each in AIRFLOWS), "lead on SQLite", "on PostgreSQL"],
            list(_against_airflow(rows, results.results)),
        ),
        "targets": _targets(_at_usual_size(results.results)),
        "failures": _table(
            ["failed", "on", "because"],
            [[f.workload, f.system, f.message.strip().split("\n")[-1]] for f in results.failures],
        ),
    }


def _at_usual_size(results: Sequence[Result]) -> Sequence[Result]:
    """The targets are set for it. A trial at another size alone is still held to them."""
    return [each for each in results if each.scale == 1] or results


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows] if rows else []
    cells = ((cell.replace("|", "\\|") for cell in line) for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    figure, details = result.figure, []
    if figure.p99 is not None and (figure.samples or 0) > 1:
        details.append(f"p99 {number(figure.p99)}, n={figure.samples:,}")
    if result.floor_ms and any(target.of == "floor" for target in figure.targets):
        details.append(f"{number(figure.value / result.floor_ms)} floors")
    details += [figure.note] if figure.note else []
    return amount(figure) + (f" ({'; '.join(details)})" if details else "")


def _workload(workload: str, scale: float) -> str:
    return f"`{workload}`" if scale == 1 else f"`{workload} --scale {scale:g}`"


def _figures(rows: _Rows) -> str:
    lines = [
        [_workload(workload, scale), name, *(_cell(row.get(system)) for system in HEADWATERS)]
        for (workload, scale, name), row in rows.items()
        if row.keys() & HEADWATERS
    ]
    return _table(["workload", "figure", *(TITLES[each] for each in HEADWATERS)], lines)


def _against_airflow(rows: _Rows, results: Sequence[Result]) -> Iterator[list[str]]:
    for (_, scale, name), row in rows.items():
        if best := best_airflow(next(iter(row.values())), results):
            leads = [_lead(row[s].figure, best.figure) if s in row else "" for s in HEADWATERS]
            title = name if scale == 1 else f"{name} (`--scale {scale:g}`)"
            yield [title, *(_cell(row.get(system)) for system in AIRFLOWS), *leads]


def _lead(ours: Figure, theirs: Figure) -> str:
    if not ours.value or ours.capped:
        return ""
    return f"{'more than ' * theirs.capped}{number(lead(ours, theirs))} times"


def _targets(results: Sequence[Result]) -> str:
    lines = [
        [
            f"{_workload(result.workload, result.scale)}, {result.figure.name}",
            TITLES[result.system],
            asked,
            reached,
            "met" if met else "**missed**",
        ]
        for result, asked, reached, met in judge(results)
    ]
    return _table(["figure", "on", "target", "reached", ""], lines)


def show(results: Results, chart_file: Path | None) -> None:
    for name, text in sections(results).items():
        if text:
            print(f"\n## {name.capitalize()}\n\n{text}", end="")
    if chart_file and (svg := chart.draw(_at_usual_size(results.results))):
        chart_file.write_text(svg)
        print(f"\nThe chart is in {chart_file}.")


def fill_page(page: str, results: Results) -> str:
    """A marked place for which nothing was measured keeps what it has."""
    texts = sections(results)
    return _MARKED.sub(
        lambda mark: f"{mark[1]}\n{text}\n{mark[3]}" if (text := texts[mark[2]]) else mark[0], page
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="results; a later one overrides")
    add("--chart", type=Path, metavar="SVG", help="draw the chart there")
    add("--page", type=Path, metavar="MD", help="fill in its marked tables: docs/performance.md")
    add("--json", type=Path, help="save the merged results there")
    arguments = parser.parse_args()
    try:
        results = merge(arguments.files)
        show(results, arguments.chart)
        if arguments.json:
            results.save(arguments.json)
        if arguments.page:
            arguments.page.write_text(fill_page(arguments.page.read_text(), results))
    except OSError as error:
        sys.exit(str(error))
    except msgspec.DecodeError as error:
        sys.exit(f"A file does not hold results of `python -m bench`: {error}")


if __name__ == "__main__":
    main()
