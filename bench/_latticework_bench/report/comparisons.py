"""A table for each paper, with our figures beside its own."""

from collections.abc import Iterator, Sequence

from _latticework_bench.report import units
from _latticework_bench.report.points import Place, Point, best
from _latticework_bench.report.published import CP_ABE, DECRYPTION_GAINS, PAPERS, Figure, Paper
from _latticework_bench.report.section import Section

_CAVEAT = (
    "The published figures were not measured here, and are from other machines. Ours are medians, "
    "on one thread of the CPU unless a row says otherwise."
)


def _found(points: Sequence[Point], place: Place) -> Point | None:
    return best((x for x in points if place.has(x.measurement)), is_median=True)


def _ours(points: Sequence[Point], place: Place) -> tuple[Point, float] | None:
    """Return our point and its scale. A search's time is in proportion to its pairs."""
    if point := _found(points, place):
        return point, 1
    if place.study == "pairs":
        every = (x.measurement for x in points if place._replace(sweep={}).has(x.measurement))
        pairs = max((x.sweep.get("pairs", 0) for x in every), default=0)
        if pairs and (point := _found(points, place._replace(sweep={"pairs": pairs}))):
            return point, place.sweep["pairs"] / pairs
    return None


def _cells(points: Sequence[Point], figure: Figure) -> list[str]:
    """Return our figure, what it is of, and how it compares."""
    if figure.ours is None:
        return ["none", "Not built: the survey reports a published break", ""]
    if (found := _ours(points, figure.ours)) is None:
        return ["not measured", figure.ours.subject, ""]
    point, scale = found
    one, value = point.measurement, point.value(is_median=True) * scale
    text = point.marked(units.quantity(value, one.unit) + ", projected" * (scale != 1))
    is_alike = one.unit == figure.unit and not one.disturbed
    verdict = (
        units.compared(value, figure.value, one.unit) if figure.value and value and is_alike else ""
    )
    return [text, ", ".join([one.subject, *point.where()]), verdict]


def _table(points: Sequence[Point], paper: Paper) -> list[list[str]]:
    table, last = [["System", "What", "Published", "On", "Ours", "Of", "Ours is"]], ""
    for figure in paper.figures:
        absent = "only plotted" if figure.ours else "no figure"
        theirs = units.quantity(figure.value, figure.unit) if figure.value else absent
        name, last = figure.system * (figure.system != last), figure.system
        table.append([name, figure.what, theirs, figure.machine, *_cells(points, figure)])
    return table


def _gains(points: Sequence[Point], operation: str) -> Iterator[tuple[int, float, bool]]:
    """Yield the attributes, how many times as fast as Waters 2011, and whether it was disturbed."""
    for attributes in range(6, 33):
        sweep = {"attributes": attributes}
        ours = _found(points, Place("abe", operation, "abe-2048", sweep))
        theirs = _found(points, Place("abe", "decrypt", "Waters 2011", sweep))
        if ours and theirs:
            is_disturbed = ours.measurement.disturbed or theirs.measurement.disturbed
            yield (
                attributes,
                theirs.value(is_median=True) / ours.value(is_median=True),
                is_disturbed,
            )


def _headline(points: Sequence[Point]) -> Section:
    table = [["Lattices", "Against", "On", "Attributes", "Times as fast"]]
    for machine, (low, high) in DECRYPTION_GAINS.items():
        table.append(["PALISADE, published", "OpenABE", machine, "6 to 32", f"{low} to {high}"])
    for machine in dict.fromkeys(point.machine for point in points):
        own = [point for point in points if point.machine == machine]
        for operation, name in (
            ("unchecked decrypt", "unchecked, in a batch"),
            ("decrypt", "checked"),
        ):
            if found := list(_gains(own, operation)):
                sizes, gains, disturbed = zip(*found, strict=True)
                spans = (
                    " to ".join(dict.fromkeys(map(units.number, (min(x), max(x)))))
                    for x in (sizes, gains)
                )
                row = [f"abe-2048, {name}", "our Waters 2011", machine or "this machine", *spans]
                table.append([*row[:-1], row[-1] + ", disturbed" * any(disturbed)])
    text = (
        "The headline of that paper is how much faster lattices decrypt than pairings. Its OpenABE "
        "resists chosen ciphertexts, and so does our checked decryption. Its PALISADE, our "
        "unchecked decryption and our Waters 2011 do not."
    )
    return Section("Decryption by lattices against pairings", text, table if len(table) > 3 else [])


def sections(every: Sequence[Point]) -> Iterator[Section]:
    """Yield a section for each paper of which something was measured."""
    points = [
        point
        for point in every
        if (one := point.measurement).study == "network"
        or ((one.device, one.threads) == ("cpu", 1) and (one.unit == "B" or not one.emulated))
    ]
    for paper in PAPERS:
        if any(figure.ours and _ours(points, figure.ours) for figure in paper.figures):
            yield Section(
                f"Beside the paper: {paper.name}", f"{paper.text} {_CAVEAT}", _table(points, paper)
            )
        if paper is CP_ABE:
            yield _headline(points)
