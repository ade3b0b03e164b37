"""A view as SVG: a panel for each operation, on logarithmic axes."""

import io
import math
import textwrap
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

from _latticework_bench.report import colours, units
from _latticework_bench.report.points import Point
from _latticework_bench.report.tables import quartiles
from _latticework_bench.report.views import Grid, View
from latticework._base.extras import needing

with needing("bench"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

_MARKERS = "osD^vP<>ph*d"
_LINES = "-", "--", "-.", ":"
_GREY = "#777777"
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#E4E4E4",
    "legend.handlelength": 3.5,
    "svg.hashsalt": "latticework",  # The same results give the same file.
    "text.parse_math": False,
}


def _tick(value: float, unit: str) -> str:
    """Powers of ten are not round in minutes."""
    return f"{value:,.0f} s" if unit == "s" and value >= 1 else units.quantity(value, unit)


def _label_values(axis: Any, unit: str, low: float, high: float) -> None:
    subs = (1, 2, 5) if high < 100 * low else (1,)
    axis.set_major_locator(LogLocator(subs=subs, numticks=12 if len(subs) > 1 else 7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, unit)))
    axis.set_minor_formatter(NullFormatter())


class _Look(NamedTuple):
    colour: str
    marker: str
    line: str


def _looks(view: View, grid: Grid) -> dict[str, _Look]:
    """Give each series its scheme's colour and a marker. Lines tell devices and machines apart."""
    subjects = {
        name: next(iter(points.values())).measurement.subject
        for series in grid.values()
        for name, points in series.items()
    }
    owners = {name: view.scheme or colours.scheme_of(x) or x for name, x in subjects.items()}
    distinct, looks, seen = list(dict.fromkeys(owners.values())), {}, Counter[str]()
    for name, owner in owners.items():
        index, (lap, line) = distinct.index(owner), divmod(seen[owner], len(_LINES))
        colour = colours.SCHEMES.get(owner, colours.GREYS[index % len(colours.GREYS)])
        looks[name] = _Look(colour, _MARKERS[(index + lap) % len(_MARKERS)], _LINES[line])
        seen[owner] += 1
    return looks


def _cross(axes: Axes, x: float, y: float) -> None:
    axes.scatter(x, y, 130, "black", marker="x", linewidths=0.9, zorder=3)


def _dots(axes: Axes, view: View, looks: dict[str, _Look], points: dict[str, Point]) -> None:
    """Dots and not bars, since a logarithmic axis has no zero for a bar to start from."""
    values = {name: point.value(view.is_median) for name, point in points.items()}
    names = list(looks)
    low, high = max(min(values.values()), 1e-12), max(*values.values(), 1e-12)
    for name, point in points.items():
        one, y = point.measurement, names.index(name)
        colour, marker = looks[name].colour, {"cpu": "o", "reference": "s"}.get(one.device, "D")
        axes.plot(
            values[name], y, marker, color=colour, mfc="white" if one.emulated else colour, ms=7
        )
        if one.disturbed:
            _cross(axes, values[name], y)
        text = units.quantity(values[name], one.unit)
        if view.name == "ladder" and (share := one.ratio("T")) and share < 0.5:
            text += f" ({units.ratio(share, 'T')})"
        axes.annotate(text, (values[name], y), (8, 0), textcoords="offset points", va="center")
    room = max(high / low, 10) ** (0.12 if view.name == "ladder" else 0.55)
    axes.set(xscale="log", xlim=(low / 2, high * room * 2), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(
        range(len(names)), [textwrap.fill(name, 44, break_on_hyphens=False) for name in names]
    )
    axes.xaxis.set_major_locator(LogLocator(numticks=7 if view.name == "ladder" else 4))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _tick(x, one.unit)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")


def _lines(
    axes: Axes, view: View, looks: dict[str, _Look], series: dict[str, dict[int, Point]]
) -> None:
    for name, points in series.items():
        xs, (colour, marker, line) = sorted(points), looks[name]
        ones = [points[x].measurement for x in xs]
        ys = [points[x].value(view.is_median) for x in xs]
        face = "white" if ones[0].emulated else colour
        axes.plot(xs, ys, line, marker=marker, ms=4, color=colour, mfc=face, label=name)
        for x, y, one in zip(xs, ys, ones, strict=True):
            if one.disturbed:
                _cross(axes, x, y)
        if view.is_median:  # The darker band is between the quartiles, and the lighter has all.
            for ends in (quartiles, lambda samples: (min(samples), max(samples))):
                lows, highs = zip(*(ends(one.samples) for one in ones), strict=True)
                axes.fill_between(xs, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.set(xscale="log", yscale="log", xlabel=view.x)
    xs = sorted({x for points in series.values() for x in points})
    ticks = [x for x, later in pairwise(xs) if later > 1.1 * x] + xs[-1:]  # Or labels would touch.
    axes.set_xticks(ticks, [f"{x:,}" for x in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    if high < 4 * low:  # A narrow axis would make noise look like a trend.
        low, high = axes.set_ylim(math.sqrt(low * high) / 2, math.sqrt(low * high) * 2)
    _label_values(axes.yaxis, ones[0].unit, low, high)
    axes.grid()


def draw(view: View, grid: Grid, footnote: str) -> bytes:
    """Return the picture, in SVG."""
    looks = _looks(view, grid)
    every = (
        point for series in grid.values() for points in series.values() for point in points.values()
    )
    footnote += ". T is NTL's time, taken anew beside each row" * (view.name == "ladder")
    if any(point.measurement.disturbed for point in every):
        footnote += ". A cross marks a figure that other work on the machine disturbed."
    columns = len(grid) if view.x is None else 3 if len(grid) > 4 else min(2, len(grid))
    rows = math.ceil(len(grid) / columns)
    height = 1.3 + 0.27 * len(looks) if view.x is None else 0.9 + 2.9 * rows + 0.11 * len(looks)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((8 if columns == 1 else 10.5, height), layout="constrained")
        figure.suptitle(view.title, weight="bold")
        panels = figure.subplots(rows, columns, squeeze=False, sharey=view.x is None).ravel()
        for axes, (operation, series) in zip(panels, grid.items(), strict=False):
            axes.set_title(operation if len(grid) > 1 else "")
            if view.x is None:
                _dots(axes, view, looks, {name: points[0] for name, points in series.items()})
            else:
                _lines(axes, view, looks, series)
        for axes in panels[len(grid) :]:
            axes.set_visible(False)
        footnote = textwrap.fill(footnote, 120)
        if view.x is None:
            figure.supxlabel(footnote, color=_GREY, size=8)
        else:
            lines = {line.get_label(): line for axes in panels for line in axes.lines}
            legend = figure.legend(
                handles=list(lines.values()), loc="outside lower center", ncols=2, frameon=False
            )
            legend.set_title(footnote)
            legend.get_title().set(color=_GREY, size=8)
        figure.savefig(
            picture := io.BytesIO(),
            format="svg",
            metadata={"Date": None, "Creator": None},
        )
    return picture.getvalue()
