"""The key-policy form of FAME, as the library Rabe has it. Decryption is 6 pairings."""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines.attributes import fame
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    chosen,
    span_program,
)
from _latticework_bench.baselines.curve import (
    G1,
    G2,
    times_g1,
)

setup = fame.setup


class Key(NamedTuple):
    """sk_0, and a triple for each row of the policy."""

    policy: Policy
    zero: list[G2]
    parts: dict[str, list[G1]]


class Capsule(NamedTuple):
    """ct_0, and a triple for each attribute."""

    zero: list[G2]
    parts: dict[str, list[G1]]


def issue(master: fame.Master, policy: Policy) -> Key:
    """Return a user's key. A column's triple is shared by all rows, so that it cancels."""
    issuer, program = fame.Issuer(master), span_program(policy)
    later = {j for row in program.values() for j in row} - {0}
    columns = {0: list(map(times_g1, master.d))} | {j: issuer.triple(j) for j in later}
    parts = {
        name: [
            sum((columns[j][i] if sign > 0 else -columns[j][i] for j, sign in row.items()), own)
            for i, own in enumerate(issuer.triple(name))
        ]
        for name, row in program.items()
    }
    return Key(policy, issuer.zero, parts)


def encapsulate(public: fame.Public, attributes: Iterable[str]) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s, zero, session = fame.begin_capsule(public)
    parts = {
        x: [fame.point(x, i, 0) * s[0] + fame.point(x, i, 1) * s[1] for i in range(3)]
        for x in attributes
    }
    return Capsule(zero, parts), session


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    if (names := chosen(key.policy, capsule.parts)) is None:
        return None
    keys, rows = ([one.parts[x] for x in names] for one in (key, capsule))
    return fame.pair_up(key.zero, keys, capsule.zero, rows)
