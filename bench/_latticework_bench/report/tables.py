"""A report as sections of text and tables, in their order."""

from collections.abc import Iterator, Sequence
from statistics import quantiles

from _latticework_bench.report import comparisons, summary, targets, units
from _latticework_bench.report.points import Point, machine_names, merged
from _latticework_bench.report.section import Section
from _latticework_bench.report.views import VIEWS, Grid, View
from _latticework_bench.results import Result


def quartiles(samples: Sequence[float]) -> tuple[float, float]:
    """Return the first and the third."""
    low, _, high = quantiles(samples, method="inclusive") if len(samples) > 1 else [samples[0]] * 3
    return low, high


def _cell(view: View, point: Point | None) -> str:
    if point is None:
        return ""
    one, value = point.measurement, point.value(view.is_median)
    text = units.quantity(value, one.unit)
    if view.x == "attributes" and view.is_median:
        low, high = quartiles(one.samples)
        text += f" ± {(high - low) / 2 / value:.0%}"
    scale = value / one.best if one.best else 1
    ratios = [units.ratio(x * scale, name) for name in view.ratios if (x := one.ratio(name))]
    return point.marked(f"{text} ({', '.join(ratios)})" if ratios else text)


def _table(view: View, grid: Grid) -> list[list[str]]:
    if view.x is None:
        names = dict.fromkeys(name for series in grid.values() for name in series)
        cells = ([x, *(_cell(view, grid[op].get(x, {}).get(0)) for op in grid)] for x in names)
        return [["", *grid], *cells]
    xs = sorted({x for series in grid.values() for points in series.values() for x in points})
    table = [[view.x, *(f"{x:,}" for x in xs)]]
    is_one_series = len({name for series in grid.values() for name in series}) == 1
    for operation, series in grid.items():
        for name, points in series.items():
            label = name if len(grid) == 1 else f"{operation}: {name}"
            if is_one_series and len(grid) > 1:
                table[0][0], label = f"{name}; {view.x}", operation
            table.append([label, *(_cell(view, points.get(x)) for x in xs)])
    return table


def crossovers(grid: Grid) -> Iterator[str]:
    """Say from which size on each GPU stays ahead of its machine's CPU."""
    for series in grid.values():
        every = [(x, point) for points in series.values() for x, point in points.items()]
        cpus = {
            (p.machine, x): p.measurement.best for x, p in every if p.measurement.device == "cpu"
        }
        for name, points in series.items():
            if any(
                p.measurement.device == "cpu" or p.measurement.emulated for p in points.values()
            ):
                continue
            if sizes := sorted(x for x, point in points.items() if (point.machine, x) in cpus):
                slower = [
                    x for x in sizes if points[x].measurement.best >= cpus[points[x].machine, x]
                ]
                ahead = [x for x in sizes if x > max(slower, default=0)]
                verdict = (
                    f"overtakes the CPU at {ahead[0]:,}" if ahead else "does not overtake the CPU"
                )
                is_disturbed = any(point.measurement.disturbed for _, point in every)
                doubt = ", in a run that was disturbed" * is_disturbed
                yield f"{name[0].upper()}{name[1:]} {verdict}{doubt}."


def _machines(results: Sequence[Result]) -> Section:
    table = [["Name", "Hardware", "Devices", "Software", "Run"]]
    for name, one in zip(machine_names(results), results, strict=True):
        machine = one.machine
        memory = units.quantity(machine["memory_bytes"], "B")
        hardware = f"{machine['processor']}, {machine['cores']} cores, {memory}"
        devices = "; ".join(f"{device}: {text}" for device, text in machine["devices"].items())
        driver = f"; driver {machine['driver']}" if machine.get("driver") else ""
        software = f"{machine['system']}, {machine['architecture']}, compiler {machine['compiler']}"
        run = f"{one.date[:10]}, commit {one.commit}" + ", quick" * one.quick
        row = [name, hardware + ", emulated" * machine["emulated"], devices + driver, software, run]
        table += [row] * (row not in table)
    return Section("Machines", "", table)


def _yardsticks(points: Sequence[Point]) -> Section:
    """T, and the bandwidth that bounds each device's largest search."""
    table = [["Yardstick", "Figure"]]
    timed = [point for point in points if not point.measurement.emulated]
    for machine in dict.fromkeys(point.machine for point in timed):
        own = [point for point in timed if point.machine == machine]
        every_t = [
            (x.measurement.disturbed, t) for x in own for t in x.measurement.beside.get("T", ())
        ]
        if every_t:
            is_disturbed, t = min(every_t)
            name = ", ".join(filter(None, ["T", machine]))
            table.append([name, units.quantity(t, "s") + ", disturbed" * is_disturbed])
        reads = [
            x for x in own if x.measurement.study == "pairs" and "read" in x.measurement.beside
        ]
        largest = {
            ", ".join(["A plain read", *x.where()]): x
            for x in reads
            if x.measurement.device != "reference"
        }
        for name, point in largest.items():
            one = point.measurement
            rate = units.quantity(one.bytes / min(one.beside["read"]), "B")
            table.append([name, point.marked(f"{rate}/s, over {units.quantity(one.bytes, 'B')}")])
    text = (
        "Many figures are also given as a multiple of a yardstick, which is timed in turns with "
        "the figure itself. T is the time in which the library NTL tests one ntru-1024 ciphertext "
        "by a full product, on one thread. So 23 T is 23 times as slow as that, and T/125 is 125 "
        "times as fast. A plain read is the fastest vectorised sum of the same bytes, so a search "
        "that takes 1.5 reads takes 1.5 times as long as merely reading its index. Unless a table "
        "says otherwise, each figure is the best of its samples, on one thread of the CPU."
    )
    return Section("Yardsticks", text, table)


def sections(results: Sequence[Result]) -> list[Section]:
    """Return the summary, and then all that there is something to show in."""
    points = merged(results)
    goals = "These are the project's own goals for speed and size. The later sections explain them."
    aims = Section("Targets", goals, [["What", "Measured", "Target", ""], *targets.rows(points)])
    found = [_machines(results), _yardsticks(points), aims]
    for view in VIEWS:
        if grid := view.grid(points):
            text = " ".join([view.caption, *(crossovers(grid) if view.study == "gpu" else ())])
            found.append(Section(view.title, text, _table(view, grid), view))
    found += comparisons.sections(points)
    named = zip(machine_names(results), results, strict=True)
    skipped = dict.fromkeys((name, x["what"], x["why"]) for name, one in named for x in one.skipped)
    found.append(Section("Not measured", "", [["Machine", "What", "Why"], *map(list, skipped)]))
    return [summary.section(results, points), *(one for one in found if len(one.table) > 1)]
