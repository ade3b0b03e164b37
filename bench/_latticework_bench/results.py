"""The file that a run writes (docs/performance/benchmarks.md), with every sample."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from latticework._base.errors import FormatError
from latticework._base.files import explained, new_file

FORMAT, VERSION = "latticework-bench", 1
_TEXTS = "name", "processor", "architecture", "system", "compiler", "simd"


def _samples(values: Sequence[float]) -> list[float]:
    if not values or not all(type(x) in (int, float) and 0 <= x < 1e30 for x in values):
        raise ValueError("a measurement needs samples, and none can be negative")
    return [value if isinstance(value, int) else float(f"{value:.6g}") for value in values]


@dataclass
class Measurement:
    """Samples are for one item, and so are those of the yardsticks that were timed beside it."""

    study: str
    operation: str
    subject: str
    samples: Sequence[float]
    sweep: Mapping[str, int] = field(default_factory=dict)
    beside: Mapping[str, Sequence[float]] = field(default_factory=dict)
    unit: str = "s"  # Or "B", or "" for a count.
    device: str = "cpu"
    threads: int = 1
    emulated: bool = False
    disturbed: bool = False  # Other work on the machine has spoilt it.
    bytes: float = 0  # The fewest that an item must move, where memory bounds it.

    def __post_init__(self) -> None:
        self.samples = _samples(self.samples)
        self.beside = {name: _samples(values) for name, values in self.beside.items()}
        texts = self.study, self.operation, self.subject, self.device
        numbers = self.threads, *self.sweep.values()
        if not all(isinstance(x, str) for x in texts) or not all(type(x) is int for x in numbers):
            raise ValueError("a measurement has a field of the wrong type")
        if self.unit not in ("s", "B", "") or not math.isfinite(self.bytes):
            raise ValueError("a measurement has an unknown unit")
        if self.unit == "s" and not all(map(min, [self.samples, *self.beside.values()])):
            raise ValueError("a time cannot be zero")

    @property
    def best(self) -> float:
        """Noise only ever adds time."""
        return min(self.samples)

    def ratio(self, yardstick: str) -> float | None:
        """Return it as a multiple of a yardstick, if it has that one."""
        least = min(self.beside.get(yardstick, [0]))
        return self.best / least if least else None


@dataclass
class Result:
    """One run on one machine."""

    release: str
    commit: str
    date: str
    quick: bool
    machine: dict[str, Any]
    skipped: list[dict[str, str]]
    measurements: list[Measurement]

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        """Read a file's contents, or raise FormatError. Unknown fields are ignored."""
        try:
            whole = json.loads(data)
            if whole["format"] != FORMAT:
                raise ValueError("it is of another format")
            if whole["version"] != VERSION:
                raise FormatError(f"{name} is from a newer release", hint="upgrade latticework")
            known = {one.name for one in fields(Measurement)}
            machine = dict(whole["machine"])
            machine |= {key: str(machine[key]) for key in _TEXTS}
            machine |= {key: int(machine[key]) for key in ("cores", "memory_bytes")}
            machine |= {"devices": dict(machine["devices"]), "emulated": bool(machine["emulated"])}
            return cls(
                str(whole["release"]),
                str(whole["commit"]),
                str(whole["date"]),
                bool(whole["quick"]),
                machine,
                [{key: str(one[key]) for key in ("what", "why")} for one in whole["skipped"]],
                [Measurement(**{k: x[k] for k in known & x.keys()}) for x in whole["measurements"]],
            )
        except (
            AttributeError,
            KeyError,
            OverflowError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise FormatError(f"{name} is not a result of `latticework bench`: {why}") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file."""
        with explained("read", path):
            return cls.parse(path.read_bytes(), str(path))

    def save(self, path: Path, *, replace: bool = False) -> None:
        """Write a file, with a line for each measurement."""
        head = {"format": FORMAT, "version": VERSION} | asdict(self)
        lines = ",\n".join(f"  {json.dumps(one)}" for one in head.pop("measurements"))  # type: ignore[attr-defined]
        text = f'{json.dumps(head, indent=1)[:-2]},\n "measurements": [\n{lines}\n ]\n}}\n'
        with new_file(path, replaces=b"{" if replace else None) as file:
            file.write(text.encode())
