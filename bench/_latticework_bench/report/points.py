"""Measurements from several results, each with the name of its machine."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from _latticework_bench.results import Measurement, Result


class Point(NamedTuple):
    """A measurement. `machine` is empty if the report has only one."""

    machine: str
    measurement: Measurement

    def where(self, with_threads: bool = True) -> list[str]:
        """Return what sets it apart from one thread of the only machine's CPU."""
        one = self.measurement
        has_threads = with_threads and one.threads > 1 and one.device == "cpu"
        parts = [one.device * (one.device != "cpu"), f"{one.threads} threads" * has_threads]
        return [part for part in (*parts, self.machine, "emulated" * one.emulated) if part]

    def value(self, is_median: bool) -> float:
        """Return its figure."""
        return median(self.measurement.samples) if is_median else self.measurement.best

    def marked(self, text: str) -> str:
        """Return the text of its figure, with a warning if the machine was busy."""
        return text + ", disturbed" * self.measurement.disturbed


class Place(NamedTuple):
    """Where to look for a measurement. Its subject may go on after a comma."""

    study: str
    operation: str
    subject: str
    sweep: Mapping[str, int] = {}

    def has(self, one: Measurement) -> bool:
        """Tell whether that is one, on any device."""
        is_its_own = (one.study, one.operation) == (self.study, self.operation)
        is_named = f"{one.subject},".startswith(f"{self.subject},")
        return is_its_own and is_named and self.sweep.items() <= one.sweep.items()


def best(points: Iterable[Point], *, is_median: bool) -> Point | None:
    """Return the least. One that was disturbed stands only if all were."""
    return min(points, key=lambda x: (x.measurement.disturbed, x.value(is_median)), default=None)


def machine_names(results: Sequence[Result]) -> list[str]:
    """Return a name for each result. They share one only if they may be read as one run."""
    traits = [
        (one.machine["name"], one.machine["processor"], one.machine["simd"], one.commit)
        for one in results
    ]

    def name(own: tuple[str, ...]) -> str:
        namesakes = [other for other in traits if other[0] == own[0]]
        telling = [x for i, x in enumerate(own) if any(other[i] != x for other in namesakes)]
        return f"{own[0]} ({', '.join(telling)})" if telling else own[0]

    return list(map(name, traits))


def merged(results: Sequence[Result]) -> list[Point]:
    """Return every measurement."""
    names = machine_names(results)
    return [
        Point(name if len(set(names)) > 1 else "", measurement)
        for name, result in zip(names, results, strict=True)
        for measurement in result.measurements
    ]
