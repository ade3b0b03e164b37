"""The CP-ABE of Waters (2011) with hashed attributes, as a KEM. Decryption is n + 2 pairings."""

from collections.abc import Iterable
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.policies import Policy, chosen, shares
from _latticework_bench.baselines.curve import G1, G2, GT, Fr, hashed, pairing, times_g1, times_g2


class Public(NamedTuple):
    """a g and e(g, g)^alpha."""

    point: G1
    value: GT


class Key(NamedTuple):
    """(alpha + a t) g, t g, and t H(x) for each attribute."""

    k: G1
    t: G2
    parts: dict[str, G1]


class Capsule(NamedTuple):
    """s g, and for each attribute's share, (share a g - r H(x), r g)."""

    policy: Policy
    s: G2
    parts: dict[str, tuple[G1, G2]]


def setup() -> tuple[tuple[Fr, Fr], Public]:
    """Return a master key and its public key."""
    alpha, a = Fr.random(), Fr.random()
    return (alpha, a), Public(times_g1(a), curve.fixed(curve.target(), alpha))


def issue(master: tuple[Fr, Fr], attributes: Iterable[str]) -> Key:
    """Return a user's key."""
    (alpha, a), t = master, Fr.random()
    return Key(times_g1(alpha + a * t), times_g2(t), {x: hashed(x) * t for x in attributes})


def encapsulate(public: Public, policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s, parts = Fr.random(), {}
    for name, share in shares(policy, s).items():
        r = Fr.random()
        parts[name] = curve.fixed(public.point, share) - hashed(name) * r, times_g2(r)
    return Capsule(policy, times_g2(s), parts), curve.session_key(curve.fixed(public.value, s))


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None if the key's attributes do not satisfy the policy."""
    if (names := chosen(capsule.policy, key.parts)) is None:
        return None
    blinding = pairing(curve.total(capsule.parts[x][0] for x in names), key.t)
    blinding *= curve.product(pairing(key.parts[x], capsule.parts[x][1]) for x in names)
    return curve.session_key(pairing(key.k, capsule.s) / blinding)
