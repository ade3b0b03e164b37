"""The ABE of Müller, Katzenbeisser and Eckert (2008) for several authorities.

It is Rabe's, without that library's second copy of every element. A central master makes users, and
can open everything. A policy is expanded to clauses, and decryption is 2 pairings.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    authority_of,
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


class Centre(NamedTuple):
    """The master's secret y, and the public P and Y = E^y."""

    y: Fr
    point: G2
    value: GT


class Master(NamedTuple):
    """The centre, and each authority's key for `scalar`."""

    centre: Centre
    keys: dict[str, bytes]


class Public(NamedTuple):
    """P, and (k g, Y^k) for each attribute's scalar k."""

    point: G2
    parts: dict[str, tuple[G1, GT]]


class Key(NamedTuple):
    """y h + u P, and k u g for each attribute."""

    d: G2
    parts: dict[str, G1]


class Capsule(NamedTuple):
    """For each clause, with k the sum of its scalars, (K Y^(k r), r P, r k g)."""

    parts: dict[tuple[str, ...], tuple[GT, G2, G1]]


def scalar(keys: dict[str, bytes], name: str) -> Fr:
    """Return an attribute's k. Were it a public hash times a secret, users could rescale parts."""
    return curve.scalar_of(b"authority", name.encode(), keys[authority_of(name)])


def setup() -> Centre:
    """Return the central master."""
    y = Fr.random()
    return Centre(y, times_g2(Fr.random()), curve.fixed(curve.target(), y))


def authorities(centre: Centre, names: Collection[str]) -> tuple[Master, Public]:
    """Return the secrets and the public keys of those attributes' authorities."""
    keys = {authority: os.urandom(32) for authority in set(map(authority_of, names))}
    scalars = {x: scalar(keys, x) for x in names}
    parts = {x: (times_g1(k), curve.fixed(centre.value, k)) for x, k in scalars.items()}
    return Master(centre, keys), Public(centre.point, parts)


def issue(master: Master, attributes: Iterable[str]) -> Key:
    """Return a new user's key. The authorities see only u g."""
    u = Fr.random()
    d, user = times_g2(master.centre.y) + curve.fixed(master.centre.point, u), times_g1(u)
    return Key(d, {x: user * scalar(master.keys, x) for x in attributes})


def clause_part(public: Public, clause: Sequence[str], value: GT, r: Fr) -> tuple[GT, G2, G1]:
    """Return what hides the value K under one clause."""
    points, values = zip(*(public.parts[x] for x in clause), strict=True)
    return value * curve.product(values) ** r, curve.fixed(public.point, r), curve.total(points) * r


def encapsulate(public: Public, policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    value = curve.fixed(curve.target(), Fr.random())
    parts = {one: clause_part(public, one, value, Fr.random()) for one in clauses(policy)}
    return Capsule(parts), curve.session_key(value)


def satisfied(every: Iterable[tuple[str, ...]], key: Key) -> tuple[str, ...] | None:
    """Return a clause of which the key has all the attributes."""
    return next((clause for clause in every if key.parts.keys() >= set(clause)), None)


def unmasked(key: Key, clause: Sequence[str], part: tuple[GT, G2, G1]) -> GT:
    """Return K."""
    a, b, c = part
    return a * pairing(curve.total(key.parts[x] for x in clause), b) / pairing(c, key.d)


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    if (clause := satisfied(capsule.parts, key)) is None:
        return None
    return curve.session_key(unmasked(key, clause, capsule.parts[clause]))
