"""The CP-ABE of Bethencourt, Sahai and Waters (2007), as a KEM. Decryption is 2n + 1 pairings."""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.policies import Policy, chosen, shares
from _latticework_bench.baselines.curve import G1, G2, GT, Fr, hashed, pairing, times_g1, times_g2


class Public(NamedTuple):
    """beta g and e(g, g)^alpha."""

    point: G1
    value: GT


class Key(NamedTuple):
    """(alpha + r)/beta g, and for each attribute, (r g + r_x H(x), r_x g)."""

    d: G2
    parts: dict[str, tuple[G1, G2]]


class Capsule(NamedTuple):
    """s beta g, and for each attribute's share, (share g, share H(x))."""

    policy: Policy
    c: G1
    parts: dict[str, tuple[G2, G1]]


def setup() -> tuple[tuple[Fr, Fr], Public]:
    """Return a master key and its public key."""
    alpha, beta = Fr.random(), Fr.random()
    return (alpha, beta), Public(times_g1(beta), curve.fixed(curve.target(), alpha))


def issue(master: tuple[Fr, Fr], attributes: Iterable[str]) -> Key:
    """Return a user's key."""
    (alpha, beta), r = master, Fr.random()
    own, blinds = times_g1(r), {name: Fr.random() for name in attributes}
    parts = {x: (own + hashed(x) * blind, times_g2(blind)) for x, blind in blinds.items()}
    return Key(times_g2((alpha + r) / beta), parts)


def encapsulate(public: Public, policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s = Fr.random()
    parts = {x: (times_g2(share), hashed(x) * share) for x, share in shares(policy, s).items()}
    return Capsule(policy, curve.fixed(public.point, s), parts), curve.session_key(
        curve.fixed(public.value, s)
    )


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None if the key's attributes do not satisfy the policy."""
    if (names := chosen(capsule.policy, key.parts)) is None:
        return None
    value = pairing(capsule.c, key.d)
    for name in names:
        (d, d_prime), (c, c_prime) = key.parts[name], capsule.parts[name]
        value *= pairing(-d, c) * pairing(c_prime, d_prime)
    return curve.session_key(value)
