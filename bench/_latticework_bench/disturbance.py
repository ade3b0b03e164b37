"""Notices when other work on the machine has spoilt a measurement, as the measuring core does."""

import os
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_LOOKS = 8


def _ready_tasks_of(process: int) -> int:
    """Count a process's threads that are running or want to, and those of its descendants."""
    total = 0
    with suppress(OSError):
        for task in Path(f"/proc/{process}/task").iterdir():
            with suppress(OSError):  # It may just have ended.
                total += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
                children = map(int, (task / "children").read_text().split())
                total += sum(map(_ready_tasks_of, children))
    return total


def _is_crowded(threads: int) -> bool:
    """Tell whether other programs now leave fewer cores than that."""
    spare = max(0, (os.cpu_count() or 1) - threads)
    ready = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    return ready - 1 > spare and ready - _ready_tasks_of(os.getpid()) > spare


def is_busy(threads: int) -> bool:
    """Tell whether the machine stays crowded, and not just for a moment."""
    for _ in range(_LOOKS):
        if not _is_crowded(threads):
            return False
        time.sleep(0.002)
    return True


class Witness:
    """Takes the samples of one action, and watches what else goes on meanwhile."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._samples = self._held_up = self._crowded = 0

    def time(self, timed: Callable[[], float]) -> float:
        """Take one sample, with a call that returns its own seconds."""
        sleeps, started = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, time.thread_time()
        seconds = timed()
        is_short = time.thread_time() - started < 0.9 * seconds
        # A thread that waits for its helpers or for a GPU is off its core for reasons of its own.
        self._held_up += is_short and resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw == sleeps
        self._crowded += is_busy(self._threads)
        self._samples += 1
        return seconds

    @property
    def is_disturbed(self) -> bool:
        """Whether most samples lost a tenth of their time, or over three in four were crowded."""
        return 2 * self._held_up > self._samples or 4 * self._crowded > 3 * self._samples
