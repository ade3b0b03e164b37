"""The study `network`: a query and an upload through an emulation of the PEKS paper's network."""

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import latticework as lw
from _latticework_bench import relay, server
from _latticework_bench.lab import Lab, check

_ECHO_BYTES = 1 << 21


@contextmanager
def _far(url: str) -> Iterator[str]:
    host, _, port = url.rpartition(":")
    with relay.relayed(int(port)) as near:
        yield f"{host}:{near}"


def _control(lab: Lab) -> bool:
    """Tell whether an echo shows the delay and the rate that the relay stands for, within 10%."""
    _, *times = relay.echoes([256, *[256, _ECHO_BYTES] * 5])
    trip = min(times[::2])
    rate = _ECHO_BYTES / (min(times[1::2]) - trip)
    shares = trip / (2 * relay.DELAY_SECONDS), rate / relay.BYTES_A_SECOND
    if not (is_true := all(abs(share - 1) < 0.1 for share in shares)):
        lab.skip("network", f"the relay gave {trip * 1e3:.1f} ms and {rate * 8e-6:.0f} Mbit/s")
    return is_true


def _upload(lab: Lab, served: server.Study, url: str, subject: str, is_new: bool) -> None:
    """Time the storing of a line with one word, which is sealed beforehand."""
    sealer_key, public = served.folder / "sealer.key", served.key.public
    lines = [lw.Document("upload") for _ in range(1 + lab.repeats)]
    batches = [[*lw.seal([x], public, index="pairs", sealer_key=sealer_key)] for x in lines]
    with served.open(url) as archive:
        lab.measure(
            ("network", "upload", subject),
            lambda: check(len(archive.add(batches.pop())) == 1, "an upload"),
            before=archive.close if is_new else int,
            sweep={"pairs": served.pairs},
            emulated=True,
        )


def study(lab: Lab) -> None:
    """Measure on new connections and on kept ones."""
    for served in server.studies(lab, "network", [10_000], [200_000]):
        if not _control(lab):
            return
        for subject, is_new in (("a new connection", True), ("a kept connection", False)):
            parts = served.dissect(lab, _far, is_new=is_new)
            total = [sum(map(median, parts.values()))]
            for part, samples in (parts | {"total": total}).items():
                lab.record(
                    "network",
                    part,
                    subject,
                    samples,
                    sweep={"pairs": served.pairs},
                    threads=server.threads_of(part),
                    emulated=True,
                )
            with served.served() as url, _far(url) as far:
                _upload(lab, served, far, subject, is_new)
