"""The PEKS of Boneh, Di Crescenzo, Ostrovsky and Persiano, with keywords in the cheaper group."""

from typing import NamedTuple

from _latticework_bench.baselines.curve import G1, G2, Fr, pairing, session_key, times_g2


class Ciphertext(NamedTuple):
    """r g and H2(e(H1(w), h)^r)."""

    point: G2
    tag: bytes


def keygen() -> tuple[Fr, G2]:
    """Return a secret key and its public key."""
    secret = Fr.random()
    return secret, times_g2(secret)


def encrypt(public: G2, keyword: bytes) -> Ciphertext:
    """The power is taken before the pairing, where it is cheapest."""
    r = Fr.random()
    return Ciphertext(times_g2(r), session_key(pairing(G1.hash(keyword) * r, public)))


def trapdoor(secret: Fr, keyword: bytes) -> G1:
    """Return what tests for one keyword."""
    return G1.hash(keyword) * secret


def matches(trapdoor: G1, ciphertext: Ciphertext) -> bool:
    """Test, with one pairing."""
    return session_key(pairing(trapdoor, ciphertext.point)) == ciphertext.tag
