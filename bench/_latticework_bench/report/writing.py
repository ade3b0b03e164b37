"""A report's files: one page that stands alone, its plots, the same in Markdown, and CSV."""

import base64
import csv
import io
import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import chain, repeat
from pathlib import Path
from statistics import median

from _latticework_bench.report.points import machine_names, merged
from _latticework_bench.report.published import PAPERS
from _latticework_bench.report.section import Section
from _latticework_bench.report.tables import quartiles, sections
from _latticework_bench.report.views import VIEWS
from _latticework_bench.results import Measurement, Result
from latticework._base.files import explained, new_file

PAGE = "report.html"
_NOTE = (
    "Made by `latticework bench report`, from results that hold every sample. "
    "The manual's page on benchmarks gives the method."
)
_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>latticework: performance</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
section { overflow-x: auto; padding-bottom: 1rem } img { max-width: 100% }
summary { cursor: pointer }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: .25rem .6rem; text-align: left }
#summary h2 + p { font-size: 1.15rem; font-weight: 600 } #summary table { font-size: 15px }
#summary td:not(:first-child, :last-child) { white-space: nowrap }
nav ul { columns: 20rem; padding: 0; list-style: none }
</style>
<h1>latticework: performance</h1>
"""
_MOST_OPEN_ROWS = 12
_SWEPT = "pairs", "queries", "attributes", "n", "batch", "messages"
_CSV_START = "origin,machine,study,"


def _plain(text: str) -> str:
    """Return text that Markdown leaves as it is."""
    return re.sub(r"([|<*\\[])", r"\\\1", " ".join(text.split()))


def markdown(parts: Sequence[Section]) -> str:
    """Return the text and the tables."""
    blocks = ["# Performance"]
    for part in parts:
        blocks += [f"## {part.title}", *map(_plain, filter(None, part.text.split("\n\n")))]
        if rows := [f"| {' | '.join(map(_plain, row))} |" for row in part.table]:
            blocks.append("\n".join([rows[0], "|---" * len(part.table[0]) + "|", *rows[1:]]))
        if part is parts[0]:
            blocks += [
                "## Contents",
                "\n".join(f"- [{x.title}](#{x.anchor})" for x in parts[1:]),
                _NOTE,
            ]
    return "\n\n".join(blocks) + "\n"


def _html_table(table: list[list[str]]) -> str:
    rows = (
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in zip(chain(["th"], repeat("td")), table, strict=False)
    )
    return "\n".join(["<table>", *rows, "</table>"])


def _html(parts: Sequence[Section], pictures: dict[str, bytes]) -> str:
    lines = [_HEAD]
    for part in parts:
        lines.append(f'<section id="{part.anchor}"><h2>{escape(part.title)}</h2>')
        lines += (f"<p>{escape(text)}</p>" for text in part.text.split("\n\n") if text)
        table = _html_table(part.table)
        if picture := part.view and pictures.get(part.view.name):
            data = base64.b64encode(picture).decode()
            lines.append(f'<img alt="{escape(part.title)}" src="data:image/svg+xml;base64,{data}">')
        if picture or len(part.table) > _MOST_OPEN_ROWS:
            table = f"<details><summary>The table of figures</summary>{table}</details>"
        lines.append(f"{table}</section>")
        if part is parts[0]:
            lines.append("<nav><h2>Contents</h2><ul>")
            lines += (f'<li><a href="#{x.anchor}">{escape(x.title)}</a></li>' for x in parts[1:])
            lines.append(f"</ul><p>{_NOTE.replace('`', '')}</p></nav>")
    return "\n".join([*lines, "</html>\n"])


def _rows(results: Sequence[Result]) -> Iterator[tuple[str, str, Measurement]]:
    """Yield each figure's origin and machine. A published one is under its paper's own labels."""
    for name, result in zip(machine_names(results), results, strict=True):
        for one in result.measurements:
            yield "emulated" if one.emulated else "measured", name, one
    for paper in PAPERS:
        for system, machine, what, value, unit in dict.fromkeys(x[:5] for x in paper.figures):
            if value:
                what, unit = (f"{what}, in cycles", "") if unit == "cycles" else (what, unit)
                yield (
                    "published",
                    machine,
                    Measurement(paper.name, what, system, [value], unit=unit),
                )


def _csv(results: Sequence[Result]) -> str:
    every = list(_rows(results))
    yardsticks = list(dict.fromkeys(name for *_, one in every for name in one.beside))
    heading = f"{_CSV_START}operation,subject,device,threads".split(",")
    heading += [*_SWEPT, "unit", "samples", "best", "q1", "median", "q3", "worst"]
    rows: list[list[object]] = [
        [*heading, *(f"over {x}" for x in yardsticks), "depth", "disturbed"]
    ]
    for origin, machine, one in every:
        texts = machine, one.study, one.operation, one.subject, one.device
        low, high = quartiles(one.samples)
        figures = (
            one.best,
            low,
            median(one.samples),
            high,
            max(one.samples),
            *map(one.ratio, yardsticks),
        )
        # A spreadsheet would run a text that starts like a formula.
        row = [origin, *(re.sub(r"^(?=[=+\-@\t\r])", "'", text) for text in texts), one.threads]
        row += [*(one.sweep.get(name, "") for name in _SWEPT), one.unit, len(one.samples)]
        row += ("" if x is None else f"{x:.6g}" for x in figures)
        rows.append([*row, one.sweep.get("depth", ""), int(one.disturbed)])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def write(results: Sequence[Result], folder: Path) -> Path:
    """Write every file, and return the page. Only an earlier report's files are replaced."""
    from _latticework_bench.report.plots import draw

    points, parts, names = merged(results), sections(results), machine_names(results)
    machines = "; ".join(
        dict.fromkeys(
            f"{name}, {one.machine['simd']}" for name, one in zip(names, results, strict=True)
        )
    )
    pictures = {
        view.name: draw(view, view.grid(points), machines)
        for *_, view in parts
        if view and view.is_plotted
    }
    files = {f"{name}.svg": (data, "<?xml") for name, data in pictures.items()}
    for name, text, start in (
        ("report.md", markdown(parts), "# Performance"),
        ("report.csv", _csv(results), _CSV_START),
        (PAGE, _html(parts, pictures), _HEAD[:150]),
    ):
        files[name] = text.encode(errors="replace"), start
    with explained("create", folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / f"{view.name}.svg" for view in VIEWS if view.name not in pictures):
            if path.is_file() and b'<g id="figure_1">' in path.read_bytes():  # An earlier report's.
                path.unlink()
    for name, (data, start) in files.items():
        with new_file(folder / name, replaces=start.encode(), sync=False) as file:
            file.write(data)
    return folder / PAGE
