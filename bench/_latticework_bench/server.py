"""A server over TLS on this machine's loopback address. The clients share its cores."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import latticework as lw
from _latticework_bench.lab import Lab, check, time_of
from _latticework_bench.mailbox import typical_queries
from _latticework_datasets.synthetic import generate
from latticework._base.compute import thread_count
from latticework._base.extras import install_hint
from latticework._http.protocol import Route
from latticework._text.content import extract

if TYPE_CHECKING:
    from latticework._http.client.session import Session

CLIENTS = 32
_TURNS = 8
_Way = Callable[[str], AbstractContextManager[str]]


class Study:
    """An archive of generated mail with up to so many pairs, each a row, and a certificate."""

    def __init__(self, pairs: int, key: lw.SecretKey, folder: Path) -> None:
        import trustme

        self.pairs = pairs
        self.key, self.folder, self.path = key, folder, folder / "mail.lw"
        mail: list[lw.Document] = []
        keywords = []
        for path, data in generate(pairs):
            document = lw.Document(data, source=path)
            if (pairs := pairs - len(words := extract(document).keywords)) < 0 and mail:
                break
            mail.append(document)
            keywords.append(words)
        with lw.Archive.create(self.path, key.public) as archive:
            archive.add(lw.seal(mail, key.public, index="pairs", sealer_key=folder / "sealer.key"))
        queries = typical_queries(keywords, CLIENTS)
        self.words, self.expected = list(queries), list(queries.values())
        self.tokens = list(map(key.token, queries))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        self.credential = ""

    @contextmanager
    def served(self) -> Iterator[str]:
        """Run a server, and give its URL."""
        line = [sys.executable, "-m", "latticework", "serve", "mail.lw", "--port", "0"]
        log, out = self.folder / "log", self.folder / "out"
        with log.open("w") as errors, out.open("a") as printed:
            line += ["--tls-cert", "server.pem"]
            server = subprocess.Popen(line, cwd=self.folder, stdout=printed, stderr=errors)
        try:
            while not (url := re.search(r"https://[\d.]+:\d+", log.read_text())):
                check(server.poll() is None, log.read_text())
                time.sleep(0.05)
            self.credential = out.read_text().strip()
            yield url[0]
        finally:
            server.terminate()
            server.wait()

    def open(self, url: str) -> lw.Archive:
        """Return a client with a connection of its own."""
        return lw.Archive.open(url, credential=self.credential, ca_file=self.folder / "ca.pem")

    def ask(self, archive: lw.Archive, which: int, times: int = 1) -> None:
        """Run one of the queries, and check it."""
        for _ in range(times):
            check(archive.search(self.tokens[which]) == self.expected[which], self.words[which])

    def compare(self, lab: Lab, url: str) -> None:
        """Compare a remote query with a local one, and many clients with one."""
        clients, local = [self.open(url) for _ in self.tokens], lw.Archive.open(self.path)
        measure = partial(lab.measure, threads=thread_count(), sweep={"pairs": self.pairs})
        far, near = (partial(self.ask, x, 0) for x in (clients[0], local))
        names = "server", "a remote query", "ntru-1024"
        measure(names, far, beside={"local": near}, rounds=5 * lab.repeats)

        def together() -> None:
            list(threads.map(partial(self.ask, times=_TURNS), clients, range(CLIENTS)))

        with ThreadPoolExecutor(CLIENTS) as threads:
            items, names = (
                _TURNS * len(clients),
                ("server", f"each of {CLIENTS} clients' queries", "ntru-1024"),
            )
            alone = {"one client": partial(far, times=items)}
            measure(names, together, items=items, beside=alone, rounds=min(3, lab.repeats))

    def timed(self, session: "Session") -> tuple[float, float]:
        """Return the seconds of one query in the server's search, and outside it."""
        started = time.perf_counter()
        response = session.request(Route.SEARCH, [self.tokens[0].to_bytes()])
        check(response.json()["results"][0]["ids"] == self.expected[0], "a timed query")
        total = time.perf_counter() - started
        inside = float(response.headers["Server-Timing"].partition("=")[2]) / 1e3
        return inside, total - inside

    def dissect(
        self, lab: Lab, way: _Way = nullcontext, *, is_new: bool = False
    ) -> dict[str, Sequence[float]]:
        """Return samples of the trapdoor, the network, the disk and Test, each apart.

        `way` gives the URL by which to reach the server's. With `is_new` each query connects anew.
        """
        from latticework._http.client.session import Session

        cold, warm = [], []
        for _ in range(min(3, lab.repeats)):
            for path in self.path.glob("segments/*"):
                with path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            with self.served() as own, way(own) as url:
                session = Session(url, self.credential, self.folder / "ca.pem")
                cold.append(self.timed(session)[0])
                for _ in range(lab.repeats):
                    if is_new:
                        session.close()
                    warm.append(self.timed(session))
                session.close()
        test, network = zip(*warm, strict=True)
        return {
            "trapdoor": [time_of(partial(self.key.token, word)) for word in self.words],
            "network": network,
            "disk": [max(1e-6, seconds - median(test)) for seconds in cold],
            "test": test,
        }


def threads_of(part: str) -> int:
    """Return the threads that work on a part of a query. The server's search has all the cores."""
    return 1 if part in ("trapdoor", "network") else thread_count()


def studies(lab: Lab, name: str, quick: Sequence[int], full: Sequence[int]) -> Iterator[Study]:
    """Yield an archive of each size, or note that the study of that name cannot run."""
    if missing := [one for one in ("fastapi", "httpx", "trustme") if not find_spec(one)]:
        lab.skip(name, f"{missing[0]} is not installed; {install_hint('server', 'bench')}")
        return
    key = lw.SecretKey.generate()
    for pairs in lab.settings.sweep("pairs", quick, full):
        with tempfile.TemporaryDirectory(prefix="latticework-bench-") as folder:
            yield Study(pairs, key, Path(folder))


def study(lab: Lab) -> None:
    """Dissect a query at each size, and at the largest, try many clients."""
    sizes = [1000, 10_000], [1000, 10_000, 50_000, 100_000, 200_000]
    for served in studies(lab, "server", *sizes):
        for part, samples in served.dissect(lab).items():
            threads, sweep = threads_of(part), {"pairs": served.pairs}
            lab.record("server", "dissection", part, samples, threads=threads, sweep=sweep)
        if served.pairs == lab.settings.sweep("pairs", *sizes)[-1]:
            with served.served() as url:
                served.compare(lab, url)
