"""A report's first screen: what ran where, and the GPU against the CPU against the papers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from _latticework_bench.report import units
from _latticework_bench.report.points import Place, Point, best, machine_names
from _latticework_bench.report.published import CP_ABE, NTRU, PAIRS, PALISADE, PEKS
from _latticework_bench.report.section import Section
from _latticework_bench.results import Measurement, Result


class _Job(NamedTuple):
    what: str
    places: Sequence[Place]
    published: float | None = None
    is_projected: bool = False


def _published(what: str) -> float:
    figures = (x for x in (*PEKS.figures, *CP_ABE.figures) if x.system in (NTRU, PALISADE))
    return next(x.value for x in figures if x.what == what and x.value)


def _jobs(points: Sequence[Point]) -> Iterator[_Job]:
    searches = [Place("pairs", "search", "ntru-1024")]
    searches += [Place("gpu", "search", subject) for subject in ("in place", "resident")]
    every = (x.measurement for x in points if any(one.has(x.measurement) for one in searches))
    if sizes := {one.sweep.get("pairs", 0) for one in every if not one.emulated} - {0}:
        pairs = PAIRS if PAIRS in sizes else max(sizes)
        seconds = _published(f"search {PAIRS:,} pairs") * pairs / PAIRS
        places = [place._replace(sweep={"pairs": pairs}) for place in searches]
        yield _Job(
            f"Search {pairs:,} pairs of a keyword and a message", places, seconds, pairs != PAIRS
        )
    many = Place("queries", "test", "ntru-1024", {"queries": 64})
    yield _Job("Test one pair, with 64 queries at once", [many], _published("test"))
    for what, operation in (
        ("Encrypt a keyword", "encrypt"),
        ("Make a keyword's trapdoor", "trapdoor"),
    ):
        yield _Job(what, [Place("peks", operation, "ntru-1024")], _published(operation))
    for what, operation, published in (
        ("Encrypt to a policy of 32 attributes", "encrypt", _published("encrypt, 32 attributes")),
        ("Decrypt that, with its check", "decrypt", None),
    ):
        yield _Job(what, [Place("abe", operation, "abe-2048", {"attributes": 32})], published)
    product = Place("ntt", "convolution", "27-bit prime", {"n": 1024})
    yield _Job("Multiply polynomials of degree 1,024", [product])


def _is_on_gpu(one: Measurement) -> bool:
    return one.device.startswith("cuda")


def _cell(point: Point | None) -> str:
    if point is None:
        return "not run"
    where = [part for part in point.where() if part != point.measurement.device]
    return point.marked(", ".join([units.quantity(point.measurement.best, "s"), *where]))


def _row(points: Sequence[Point], job: _Job) -> list[str] | None:
    own = [x for x in points if any(place.has(x.measurement) for place in job.places)]
    real = [x for x in own if not x.measurement.emulated]
    gpu = best((x for x in real if _is_on_gpu(x.measurement)), is_median=False)
    cpu = best((x for x in real if x.measurement.device == "cpu"), is_median=False)
    if not gpu and not cpu:
        return None
    times = {
        name: x.measurement.best
        for name, x in (("GPU", gpu), ("CPU", cpu))
        if x and not x.measurement.disturbed
    }
    times |= {"paper": job.published} if job.published else {}
    words = (
        f"The {name} is {units.compared(times[name], times[other], 's')} as the {other}."
        for name, other in pairwise(times)
    )
    paper = (
        units.quantity(job.published, "s") + ", projected" * job.is_projected
        if job.published
        else "no figure"
    )
    return [job.what, _cell(gpu), _cell(cpu), paper, " ".join(words)]


def _device(one: Measurement, machine: Mapping[str, Any]) -> str:
    if one.device == "reference":
        return "the slow reference device"
    if _is_on_gpu(one):
        described = machine["devices"].get(one.device, "unknown")
        return f"the {'emulated ' * one.emulated}GPU {one.device} ({described})"
    described = f"{machine['processor']}, {machine['cores']} cores, {machine['simd']}"
    return f"the {'emulated ' * machine['emulated']}CPU ({described})"


def _devices(results: Sequence[Result]) -> Iterator[str]:
    """Yield a sentence for each machine, on the devices that were timed."""
    used: dict[str, dict[str, None]] = {}
    for name, result in zip(machine_names(results), results, strict=True):
        for one in result.measurements:
            if one.unit == "s":
                used.setdefault(name, {})[_device(one, result.machine)] = None
    for name, own in used.items():
        yield f"On {name}, the studies used {' and '.join(own)}."


def section(results: Sequence[Result], points: Sequence[Point]) -> Section:
    """Return it. The first paragraph says whether a GPU ran."""
    timed = [point.measurement for point in points if point.measurement.unit == "s"]
    if any(_is_on_gpu(one) and not one.emulated for one in timed):
        verdict = "A real GPU ran."
    elif any(map(_is_on_gpu, timed)):
        verdict = "No GPU ran. The GPU's code ran in an emulator, whose times say nothing of a GPU."
    else:
        verdict = "No GPU ran, so every time in this report is a CPU's."
    sentences = list(_devices(results))
    if disturbed := sum(one.disturbed for one in timed):
        sentences.append(
            f"Other work on the machine disturbed {disturbed} of the {len(timed)} times. "
            "Such a time is marked, and meets no target."
        )
    if rows := [row for job in _jobs(points) if (row := _row(points, job))]:
        sentences.append(
            "The table has the best time of each device, with the default parameters. The papers "
            "used other parameters, and other CPUs."
        )
    table = [["Job", "GPU", "CPU", "Paper", "In words"], *rows] if rows else []
    return Section("Summary", f"{verdict}\n\n{' '.join(sentences)}".strip(), table)
