"""The key-policy ABE of Goyal, Pandey, Sahai and Waters (2006), hashed as in OpenABE.

Decryption is n + 1 pairings. Nobody may know H(x) as a multiple of g, or one attribute of a capsule
could be turned into another.
"""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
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
    pairing,
    times_g1,
    times_g2,
)


class Key(NamedTuple):
    """For each attribute's share of a, (share g + r H(x), r h)."""

    policy: Policy
    parts: dict[str, tuple[G1, G2]]


class Capsule(NamedTuple):
    """s h, and s H(x) for each attribute."""

    c: G2
    parts: dict[str, G1]


def setup() -> tuple[Fr, GT]:
    """Return the secret a, and the public key E^a."""
    a = Fr.random()
    return a, curve.fixed(curve.target(), a)


def key_part(name: str, share: Fr) -> tuple[G1, G2]:
    """Return what a key holds for one attribute."""
    r = Fr.random()
    return times_g1(share) + hashed(name) * r, times_g2(r)


def issue(master: Fr, policy: Policy) -> Key:
    """Return a user's key."""
    return Key(policy, {x: key_part(x, share) for x, share in shares(policy, master).items()})


def encapsulate(public: GT, attributes: Iterable[str]) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s = Fr.random()
    capsule = Capsule(times_g2(s), {x: hashed(x) * s for x in attributes})
    return capsule, curve.session_key(curve.fixed(public, s))


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    if (names := chosen(key.policy, capsule.parts)) is None:
        return None
    blinding = curve.product(pairing(capsule.parts[x], key.parts[x][1]) for x in names)
    return curve.session_key(
        pairing(curve.total(key.parts[x][0] for x in names), capsule.c) / blinding
    )
