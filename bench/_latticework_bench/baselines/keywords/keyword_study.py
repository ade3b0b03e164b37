"""The times and sizes of the keyword schemes, as in the studies that they belong beside."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any

from _latticework_bench.baselines.keywords import tags
from _latticework_bench.baselines.names import GENTRY
from _latticework_bench.lab import Lab, check

_WORDS = [b"word%d" % i for i in range(5000)]  # As in the core: pair i has word i mod 5,000.
_BYTES_A_TAG = 200  # While its index is made.
_MOST_PAIRINGS = 10_000  # In one search. Its time is in proportion to the pairs.
_BATCH = 256
_BY_PAIRINGS = {"BCOP": "bcop", GENTRY: "gentry"}
# Each with what it needs.
_DETERMINISTIC = {"ESE by NTRU": ("ese_ntru", "numpy"), "ESE by ElGamal": ("ese_elgamal", "pymcl")}


def _pairs(lab: Lab) -> list[int]:
    full = [1000, 10_000, 50_000, 200_000, 1_000_000]
    most = max(1, lab.budget_bytes // _BYTES_A_TAG)
    return sorted(
        {min(x, most) for x in lab.settings.sweep("pairs", [1000, 10_000, 100_000], full)}
    )


def _index(made: Sequence[bytes], pairs: int) -> tags.TagIndex:
    index = tags.TagIndex(made[i % len(made)] for i in range(pairs))
    check(list(index.find(made[0])) == list(range(0, pairs, len(made))), "an index of tags")
    return index


def _tags(lab: Lab) -> None:
    subject, tag = "deterministic tags", partial(tags.tag, os.urandom(32))
    for operation in ("encrypt", "trapdoor"):
        names = "peks", operation, subject
        lab.measure(names, lambda: list(map(tag, _WORDS)), items=len(_WORDS), with_t=True)
    for part in ("ciphertext", "trapdoor"):
        lab.record("sizes", part, subject, [len(tag(b"word"))], unit="B")
    made = list(map(tag, _WORDS))
    for pairs in _pairs(lab):
        find, names = partial(_index(made, pairs).find, made[0]), ("pairs", "search", subject)
        lab.measure(names, find, rounds=5 * lab.repeats, sweep={"pairs": pairs})


def _deterministic(lab: Lab, subject: str, scheme: Any) -> None:
    (secret, public), words = scheme.keygen(), _WORDS[:_BATCH]
    made, tag = scheme.encrypt(public, words), partial(tags.tag, b"")
    index = _index(list(map(tag, made)), pairs := _pairs(lab)[-1])

    def search() -> None:
        check(index.find(tag(*scheme.encrypt(public, words[:1])))[0] == 0, subject)

    for operation, action, items in (
        ("keygen", scheme.keygen, 1),
        ("encrypt", partial(scheme.encrypt, public, words), _BATCH),
        ("decrypt", lambda: check(scheme.decrypt(secret, made) == words, subject), _BATCH),
        (f"search {pairs:,} pairs", search, 1),
    ):
        lab.measure(("ese", operation, subject), action, items=items, with_t=True)
    lab.record("sizes", "ciphertext", subject, [len(made[0])], unit="B")


def _by_pairings(lab: Lab, subject: str, scheme: Any) -> None:
    from _latticework_bench.baselines.curve import serialised

    secret, public = scheme.keygen()
    trapdoor, fresh = scheme.trapdoor(secret, _WORDS[0]), (b"%d" % i for i in count())
    most = _MOST_PAIRINGS // (100 if lab.settings.quick else 1)
    sizes = [pairs for pairs in _pairs(lab) if pairs <= most] or [most]
    rows = [scheme.encrypt(public, _WORDS[i % len(_WORDS)]) for i in range(sizes[-1])]

    def search(pairs: int) -> None:
        found = [i for i in range(pairs) if scheme.matches(trapdoor, rows[i])]
        check(found == list(range(0, pairs, len(_WORDS))), subject)

    for operation, action in {
        "keygen": scheme.keygen,
        "encrypt": lambda: scheme.encrypt(public, next(fresh)),
        "trapdoor": lambda: scheme.trapdoor(secret, next(fresh)),
        "test": lambda: check(scheme.matches(trapdoor, rows[0]), subject),
    }.items():
        lab.measure(("peks", operation, subject), action, with_t=True, rounds=5 * lab.repeats)
    for pairs in sizes:
        names, rounds = ("pairs", "search", subject), min(2, lab.repeats)
        lab.measure(names, partial(search, pairs), rounds=rounds, sweep={"pairs": pairs})
    parts = {
        "public key": public,
        "secret key": secret,
        "ciphertext": rows[0],
        "trapdoor": trapdoor,
    }
    for part, value in parts.items():
        lab.record("sizes", part, subject, [len(serialised(value))], unit="B")


def study(lab: Lab) -> None:
    """Measure every scheme."""
    _tags(lab)
    for subject, (module, needed) in _DETERMINISTIC.items():
        if lab.has(needed, subject):
            _deterministic(lab, subject, import_module(f"{__package__}.{module}"))
    for subject, module in _BY_PAIRINGS.items():
        if lab.has("pymcl", subject):
            _by_pairings(lab, subject, import_module(f"{__package__}.{module}"))
