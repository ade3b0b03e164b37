"""The ABE of Rouselakis and Waters (2015), as in Charm: LW11 with one key for each authority.

Decryption is 2n + 1 pairings.
"""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes import lw11
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    authority_of,
    chosen,
)
from _latticework_bench.baselines.curve import (
    G1,
    G2,
    GT,
    Fr,
    hashed,
    pairing,
    times_g2,
)


class Key(NamedTuple):
    """For each attribute, (LW11's part + t H(x), t h)."""

    user: str
    parts: dict[str, tuple[G1, G2]]


class Capsule(NamedTuple):
    """For each attribute, LW11's part and r H(x)."""

    policy: Policy
    parts: dict[str, tuple[tuple[GT, G2, G2], G1]]


def authorities(names: Iterable[str]) -> tuple[dict[str, lw11.Secret], dict[str, lw11.Published]]:
    """Return the secrets and the public keys of those attributes' authorities."""
    return lw11.authorities(set(map(authority_of, names)))


def issue(master: dict[str, lw11.Secret], attributes: Iterable[str], user: str = "") -> Key:
    """Return parts for a user, by default a new one. Each authority may do this alone."""
    blinds = {x: Fr.random() for x in attributes}
    user, common = lw11.issue(master, set(map(authority_of, blinds)), user)
    return Key(
        user, {x: (common[authority_of(x)] + hashed(x) * t, times_g2(t)) for x, t in blinds.items()}
    )


def encapsulate(public: dict[str, lw11.Published], policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s = Fr.random()
    rows = lw11.rows(policy, s, lambda name: public[authority_of(name)])
    parts = {name: (part, hashed(name) * r) for name, r, part in rows}
    return Capsule(policy, parts), curve.session_key(curve.fixed(curve.target(), s))


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    if (names := chosen(capsule.policy, key.parts)) is None:
        return None
    value = lw11.unmasked(key.user, [(key.parts[x][0], capsule.parts[x][0]) for x in names])
    blinding = curve.product(pairing(capsule.parts[x][1], key.parts[x][1]) for x in names)
    return curve.session_key(value * blinding)
