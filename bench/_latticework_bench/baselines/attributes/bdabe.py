"""BDABE, as in Rabe and with no blockchain: MKE08 in both groups, where authorities make users.

It was not compared with its paper. Every authority can open everything, from its share of the
master's secret. Decryption is 4 pairings.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes import mke
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    clauses,
)
from _latticework_bench.baselines.curve import (
    G1,
    G2,
    GT,
    Fr,
    pairing,
    times_g1,
    times_g2,
)


class Master(NamedTuple):
    """MKE08's, P' in G1, and each authority's share (a g, (y - a) h)."""

    first: mke.Master
    point: G1
    shares: dict[str, tuple[G1, G2]]


class Public(NamedTuple):
    """MKE08's, P', and k h for each attribute."""

    first: mke.Public
    point: G1
    parts: dict[str, G2]


class Key(NamedTuple):
    """(y - a) h + u P, a g + u P', and (k u g, k u h) for each attribute."""

    d: G2
    d_prime: G1
    parts: dict[str, tuple[G1, G2]]


class Capsule(NamedTuple):
    """For each clause, MKE08's part, r P' and r k h."""

    parts: dict[tuple[str, ...], tuple[tuple[GT, G2, G1], G1, G2]]


def setup() -> tuple[mke.Centre, G1]:
    """Return the central master, and P'."""
    return mke.setup(), times_g1(Fr.random())


def authorities(centre: tuple[mke.Centre, G1], names: Collection[str]) -> tuple[Master, Public]:
    """Return the secrets and the public keys of those attributes' authorities."""
    (master, public), point = mke.authorities(centre[0], names), centre[1]
    halves = {authority: Fr.random() for authority in master.keys}
    given = {x: (times_g1(a), times_g2(master.centre.y - a)) for x, a in halves.items()}
    parts = {x: times_g2(mke.scalar(master.keys, x)) for x in names}
    return Master(master, point, given), Public(public, point, parts)


def issue(master: Master, attributes: Iterable[str]) -> Key:
    """Return a key for a user whom one of the authorities makes. The others see u g and u h."""
    (centre, keys), u = master.first, Fr.random()
    in_g1, in_g2 = next(iter(master.shares.values()))
    user, scalars = (times_g1(u), times_g2(u)), {x: mke.scalar(keys, x) for x in attributes}
    parts = {x: (user[0] * k, user[1] * k) for x, k in scalars.items()}
    return Key(in_g2 + curve.fixed(centre.point, u), in_g1 + curve.fixed(master.point, u), parts)


def encapsulate(public: Public, policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    value, parts = curve.fixed(curve.target(), Fr.random()), {}
    for clause in clauses(policy):
        r = Fr.random()
        first = mke.clause_part(public.first, clause, value, r)
        parts[clause] = (
            first,
            curve.fixed(public.point, r),
            curve.total(map(public.parts.get, clause)) * r,
        )
    return Capsule(parts), curve.session_key(value)


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    half = mke.Key(key.d, {x: part[0] for x, part in key.parts.items()})
    if (clause := mke.satisfied(capsule.parts, half)) is None:
        return None
    first, b, c = capsule.parts[clause]
    second = pairing(b, curve.total(key.parts[x][1] for x in clause)) / pairing(key.d_prime, c)
    return curve.session_key(mke.unmasked(half, clause, first) * second)
