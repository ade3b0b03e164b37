"""What the studies in Python share: their settings, timing in turns, and the record."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import product
from typing import Any

from _latticework_bench.disturbance import Witness, is_busy
from _latticework_bench.results import Measurement, Result
from latticework import _native, peks
from latticework._base.compute import thread_count
from latticework._base.errors import Error

Action = Callable[[], object]
_T_ROWS = 256
_BRIEF_SECONDS = 0.01


@dataclass
class Settings:
    """The command's options. `flags` are those for the measuring core, without their dashes."""

    quick: bool = False
    devices: Sequence[str] = ()
    mail: str | None = None
    messages: int | None = None
    flags: Mapping[str, str] = field(default_factory=dict)

    def sweep(self, name: str, quick: Sequence[int], full: Sequence[int]) -> list[int]:
        """Return what a flag gave, which the core has checked, or else a default."""
        if name in self.flags:
            return sorted(set(map(int, self.flags[name].split(","))))
        return list(quick if self.quick else full)


def check(is_right: bool, what: str) -> None:
    """Stop if an answer is wrong."""
    if not is_right:
        raise Error(f"wrong answer: {what}")


def time_of(action: Action) -> float:
    """Return the seconds that a call takes, less the release of its result."""
    started = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - started
    del result
    return seconds


def fastest_read(buffers: Sequence[memoryview], threads: int) -> Action:
    """Return a plain read: the fastest way found to sum these bytes, where they are."""

    def read(streams: int, ahead_bytes: int) -> None:
        for buffer in buffers:
            _native.plain_read(buffer, threads, streams, ahead_bytes)

    ways = [partial(read, *style) for style in product((1, 2, 4), (0, 2048, 4096, 8192))]
    return min(ways, key=lambda way: min(time_of(way) for _ in range(3)))


class Lab:
    """It adds to a result that the core began."""

    def __init__(self, settings: Settings, result: Result) -> None:
        self.settings = settings
        self.result = result
        [self.repeats] = settings.sweep("repeats", [3], [11])
        self.single_rounds = self.repeats * (1 if settings.quick else 3)  # For a single call.
        self.attributes = settings.sweep("attributes", [10, 20, 32], [6, 8, 10, 16, 20, 32, 128])
        self.threads = settings.sweep("threads", *[[thread_count()]] * 2)[-1]
        self.budget_bytes: int = result.machine["budget_bytes"]
        self.gpus = [name for name in result.machine["devices"] if name.startswith("cuda")]

    def skip(self, what: str, why: str) -> None:
        """Note what was not measured."""
        print(f"skipped {what}: {why}", file=sys.stderr)
        self.result.skipped.append({"what": what, "why": why})

    def has(self, package: str, what: str) -> bool:
        """Tell whether a package is there, and note what is skipped if it is not."""
        if not (is_there := find_spec(package) is not None):
            self.skip(what, f"{package} is not installed")
        return is_there

    @cached_property
    def _t(self) -> tuple[Action, int]:
        """The yardstick T, as the core takes it, and its items."""
        secret = peks.keygen()
        rows = peks.encrypt(secret.public, map(str, range(_T_ROWS)), device="cpu").to("reference")
        trapdoor = peks.trapdoor(secret, "0", device="cpu")
        return partial(peks.match, trapdoor, rows, device="reference", threads=1), _T_ROWS

    def record(
        self, study: str, operation: str, subject: str, samples: Sequence[float], **more: Any
    ) -> None:
        """Add a measurement that has just been taken."""
        more.setdefault("emulated", self.result.machine["emulated"])
        if more.get("unit", "s") == "s" and "disturbed" not in more:
            more["disturbed"] = is_busy(more.get("threads", 1))
        self.result.measurements.append(Measurement(study, operation, subject, samples, **more))

    def measure(
        self,
        names: tuple[str, str, str],
        action: Action,
        *,
        items: float = 1,
        beside: Mapping[str, Action] | None = None,
        with_t: bool = False,
        rounds: int | None = None,
        before: Action = int,
        is_warmed: bool = True,
        **more: Any,
    ) -> None:
        """Warm up, and then time an action and its yardsticks in turns.

        Those `beside` it handle as many items. `before` runs ahead of each turn, untimed.
        """
        sides = {name: (one, items) for name, one in {"": action, **(beside or {})}.items()}
        sides |= {"T": self._t} if with_t else {}
        is_brief = False
        if is_warmed:
            before()
            own_seconds, *_ = (time_of(side) for side, _ in sides.values())
            is_brief = own_seconds < _BRIEF_SECONDS
        witnesses = {name: Witness(more.get("threads", 1)) for name in sides}
        samples: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(rounds or self.repeats):
            before()
            for name, (side, count) in sides.items():
                if with_t and (name == "T" or is_brief):
                    side()  # The other side has pushed its data out of the cache.
                samples[name].append(witnesses[name].time(partial(time_of, side)) / count)
        is_disturbed = any(one.is_disturbed for one in witnesses.values())
        self.record(*names, samples.pop(""), beside=samples, disturbed=is_disturbed, **more)
