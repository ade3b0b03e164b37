"""The key-policy ABE of Lewko, Sahai and Waters (2010): GPSW06, with leaves such as `not x`.

Keys and capsules are those of the library Rabe, which leaves decryption with `not` unfinished. Here
that is a reconstruction. It takes two pairings and two products for each attribute of the capsule.
"""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes import gpsw
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    chosen,
    shares,
)
from _latticework_bench.baselines.curve import (
    G1,
    G2,
    GT,
    Fr,
    hashed,
    identity,
    pairing,
    times_g1,
    times_g2,
)

NOT = "not "


class Public(NamedTuple):
    """E^a, b g, b^2 g and b c g."""

    value: GT
    b: G1
    bb: G1
    bc: G1


class Key(NamedTuple):
    """GPSW06's parts, and for `not x`, (share g + r b^2 g, r h, r (b id(x) + c) h)."""

    policy: Policy
    parts: dict[str, tuple[G1, G2] | tuple[G1, G2, G2]]


class Capsule(NamedTuple):
    """s h, and (s H(y), z b g, z (id(y) b^2 g + b c g)) for each y, where the z add up to s."""

    c: G2
    parts: dict[str, tuple[G1, G1, G1]]


def setup() -> tuple[tuple[Fr, Fr, Fr], Public]:
    """Return a master key and its public key."""
    (a, value), b, c = gpsw.setup(), Fr.random(), Fr.random()
    return (a, b, c), Public(value, times_g1(b), times_g1(b * b), times_g1(b * c))


def issue(master: tuple[Fr, Fr, Fr], policy: Policy) -> Key:
    """Return a user's key."""
    a, b, c = master

    def negated(leaf: str, share: Fr) -> tuple[G1, G2, G2]:
        r, x = Fr.random(), identity(leaf.removeprefix(NOT))
        return times_g1(share + r * b * b), times_g2(r), times_g2(r * (b * x + c))

    leaves = shares(policy, a).items()
    return Key(
        policy, {x: (negated if x.startswith(NOT) else gpsw.key_part)(x, y) for x, y in leaves}
    )


def encapsulate(public: Public, attributes: Iterable[str]) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    if not (splits := {y: Fr.random() for y in attributes}):
        raise ValueError("a capsule needs an attribute")
    s, times = curve.total(splits.values()), curve.fixed
    parts = {
        y: (
            hashed(y) * s,
            times(public.b, z),
            times(public.bb, z * identity(y)) + times(public.bc, z),
        )
        for y, z in splits.items()
    }
    return Capsule(times_g2(s), parts), curve.session_key(times(public.value, s))


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    true = {x for x in key.parts if x.startswith(NOT) != (x.removeprefix(NOT) in capsule.parts)}
    if (names := chosen(key.policy, true)) is None:
        return None

    def blinding(leaf: str) -> GT:
        part = key.parts[leaf]
        if len(part) == 2:
            return pairing(capsule.parts[leaf][0], part[1])
        x = identity(leaf.removeprefix(NOT))
        weights = {y: ~(x - identity(y)) for y in capsule.parts}
        u, v = (curve.total(capsule.parts[y][i] * w for y, w in weights.items()) for i in (1, 2))
        return pairing(u, part[2]) / pairing(v, part[1])

    whole = pairing(curve.total(key.parts[x][0] for x in names), capsule.c)
    return curve.session_key(whole / curve.product(map(blinding, names)))
