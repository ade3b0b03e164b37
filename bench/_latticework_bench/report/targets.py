"""What the project aims at, each as the most that a ratio may be."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from _latticework_bench.report import units
from _latticework_bench.report.points import Point
from _latticework_bench.results import Measurement


class _Target(NamedTuple):
    what: str
    study: str
    operation: str
    subject: str  # How it starts.
    yardstick: str
    most: float
    applies: Callable[[Measurement], bool] = lambda one: one.device == "cpu"


def _at(**sweep: int) -> Callable[[Measurement], bool]:
    return lambda one: one.device == "cpu" and sweep.items() <= one.sweep.items()


def _is_large_on_gpu(one: Measurement) -> bool:
    return one.device.startswith("cuda") and one.sweep.get("pairs") == 200_000


def _is_plain_avx2(one: Measurement) -> bool:
    return one.subject == "the fold, avx2" and one.sweep.get("pairs") == 200_000


_NTRU, _PACKED, _ABE, _MAIL = "ntru-1024", "packed-2048", "abe-2048", _at(messages=5000)
_OPEN, _SETTLED, _YEARS = "open blocks,", "settled blocks", "the same for date:2001.."
_HIBE = "rhibe-2048, depth 2"
# How many times as fast as tfhe-ntt.
_CONVOLUTIONS = (
    ("27-bit prime", 1024, 1.6),
    ("27-bit prime", 4096, 1.6),
    ("50-bit prime", 4096, 1),
    ("62-bit prime", 4096, 1),
)
_TARGETS = (
    _Target("Key pair", "peks", "keygen", _NTRU, "T", 10_000),
    _Target("Trapdoor", "peks", "trapdoor", _NTRU, "T", 40),
    _Target("Encrypting a new keyword", "peks", "encrypt", _NTRU, "T", 1 / 3),
    _Target(
        "Encrypting mail's keywords", "mailbox", "encrypt a keyword", _NTRU, "T", 1 / 3.5, _MAIL
    ),
    _Target(
        "One query, each test",
        "queries",
        "test",
        _NTRU,
        "T",
        1 / 100,
        _at(queries=1, pairs=200_000),
    ),
    _Target(
        "64 queries, each test",
        "queries",
        "test",
        _NTRU,
        "T",
        1 / 420,
        _at(queries=64, pairs=200_000),
    ),
    _Target("One query, 200,000 pairs", "pairs", "search", _NTRU, "read", 1.2, _at(pairs=200_000)),
    _Target(
        "One query, with only AVX2",
        "ladder",
        "test",
        "the fold, avx2",
        "read",
        1.35,
        _is_plain_avx2,
    ),
    _Target("One query, 200,000 pairs", "pairs", "search", _NTRU, "read", 1.25, _is_large_on_gpu),
    _Target("Open blocks: the archive", "indexes", "size", _OPEN, "mail", 10),
    _Target("Settled blocks: the archive", "indexes", "size", _SETTLED, "mail", 2.5),
    _Target("Open blocks: sealing", "indexes", "seal", _OPEN, "pairs", 1 / 3),
    _Target("Open blocks: one keyword", "indexes", "one keyword", _OPEN, "pairs", 1 / 20),
    _Target("Settled blocks: one keyword", "indexes", "one keyword", _SETTLED, "pairs", 1 / 200),
    _Target("Settled blocks: a command", "indexes", "search --count", _SETTLED, "start", 1.3),
    _Target("Settled blocks: 99 years", "indexes", _YEARS, _SETTLED, "keyword", 2),
    _Target("Packed: the index", "mailbox", "index", _PACKED, _NTRU, 1 / 30, _MAIL),
    _Target(
        "Packed: one query", "mailbox", "search, beside ntru-1024", _PACKED, _NTRU, 1 / 25, _MAIL
    ),
    _Target("Packed: one query", "mailbox", "search", _PACKED, "read", 1.3, _MAIL),
    _Target("Packed: sealing", "mailbox", "seal", _PACKED, "parsing", 4, _MAIL),
    _Target("A remote query", "server", "a remote query", "", "local", 1.3, _at(pairs=200_000)),
    _Target(
        "32 clients",
        "server",
        "each of 32 clients' queries",
        "",
        "one client",
        1 / 1.7,
        _at(pairs=200_000),
    ),
    _Target("CP-ABE setup, 32 attributes", "abe", "setup", _ABE, "T", 200, _at(attributes=32)),
    _Target("CP-ABE key issue", "abe", "keygen", _ABE, "T", 1200, _at(attributes=32)),
    _Target("CP-ABE encryption", "abe", "encrypt", _ABE, "T", 130, _at(attributes=32)),
    _Target(
        "CP-ABE unchecked decryption",
        "abe",
        "unchecked decrypt",
        _ABE,
        "read",
        1.45,
        _at(attributes=32),
    ),
    *(
        _Target(
            f"Convolution, {prime}, n = {n:,}",
            "tfhe-ntt",
            "convolution",
            prime,
            "tfhe-ntt",
            1 / gain,
            _at(n=n),
        )
        for prime, n, gain in _CONVOLUTIONS
    ),
    _Target("An LWE-PEKS test", "lwe-peks", "test", "", "read", 1.3, _at(pairs=2048)),
    _Target("HIBE, depth 2: derive", "rhibe", "derive", _HIBE, "T", 20_000),
    _Target("HIBE, depth 2: decrypt", "rhibe", "decrypt", _HIBE, "T", 200),
    _Target("rank-128: key pair", "rank-abe", "keygen", "rank-128", "T", 15),
    _Target("rank-128: encrypt", "rank-abe", "encrypt", "rank-128", "T", 6),
    _Target("rank-128: decrypt", "rank-abe", "decrypt", "rank-128", "T", 20),
)


def rows(points: Sequence[Point]) -> Iterator[list[str]]:
    """Yield what each target is, its figure and its bound. Emulated times do not count.

    A figure from a busy machine neither meets its target nor misses it.
    """
    for target in _TARGETS:
        best: dict[str, tuple[bool, float]] = {}
        for point in points:
            one = point.measurement
            is_its_own = (one.study, one.operation) == (target.study, target.operation)
            if not is_its_own or not one.subject.startswith(target.subject) or one.emulated:
                continue
            if target.applies(one) and (found := one.ratio(target.yardstick)):
                name = ", ".join([target.what, *point.where()])
                best[name] = min((one.disturbed, found), best.get(name, (True, found)))
        for name, (is_disturbed, found) in best.items():
            figures = (units.ratio(x, target.yardstick) for x in (found, target.most))
            verdict = "met" if found <= target.most else "missed"
            yield [name, *figures, "disturbed" if is_disturbed else verdict]
