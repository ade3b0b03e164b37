"""Gentry's IBE as PEKS, standing in for Zhang and Imai's scheme, whose definition was not at hand.

Its key and its trapdoor have the elements that the PEKS paper's sizes imply for that scheme.
"""

import os
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.curve import G1, G2, GT, Fr, pairing, times_g1, times_g2


class Secret(NamedTuple):
    """a, the key that gives each keyword its t, and the public Q."""

    a: Fr
    key: bytes
    q: G2


class Public(NamedTuple):
    """a g, Q and F = e(g, Q)."""

    point: G1
    q: G2
    value: GT


class Trapdoor(NamedTuple):
    """t and (Q - t h)/(a - id(w))."""

    t: Fr
    point: G2


class Ciphertext(NamedTuple):
    """s (a - id(w)) g, E^s, and a hash of F^s."""

    u: G1
    v: GT
    tag: bytes


def keygen() -> tuple[Secret, Public]:
    """Return a secret key and its public key."""
    a, log = Fr.random(), Fr.random()
    q = times_g2(log)
    return Secret(a, os.urandom(32), q), Public(times_g1(a), q, curve.fixed(curve.target(), log))


def encrypt(public: Public, keyword: bytes) -> Ciphertext:
    """Every base lasts, so this takes only look-ups in tables."""
    s = Fr.random()
    u = curve.fixed(public.point, s) - times_g1(s * curve.scalar_of(b"keyword", keyword))
    tag = curve.session_key(curve.fixed(public.value, s))
    return Ciphertext(u, curve.fixed(curve.target(), s), tag)


def trapdoor(secret: Secret, keyword: bytes) -> Trapdoor:
    """Return what tests for one keyword. It is the same every time, as Gentry's proof needs."""
    t = curve.scalar_of(b"trapdoor", keyword, secret.key)
    inverse = ~(secret.a - curve.scalar_of(b"keyword", keyword))
    return Trapdoor(t, curve.fixed(secret.q, inverse) - times_g2(t * inverse))


def matches(trapdoor: Trapdoor, ciphertext: Ciphertext) -> bool:
    """Test, with one pairing. A forged row whose U is zero would match everything."""
    u, v, tag = ciphertext
    return not u.is_zero() and curve.session_key(pairing(u, trapdoor.point) * v**trapdoor.t) == tag
