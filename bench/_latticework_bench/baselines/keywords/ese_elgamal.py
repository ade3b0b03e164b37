"""Deterministic encryption of keywords by hashed ElGamal in G1 (the PEKS paper's section 3.4).

The coins are a hash of the public key and the keyword. So equal keywords give equal ciphertexts,
which lets `TagIndex` find them, and is what leaks.
"""

import hashlib
from collections.abc import Sequence

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.curve import G1, Fr, times_g1
from _latticework_bench.baselines.keywords.tags import padded, unpadded

_POINT_BYTES = 48


def _masked(data: bytes, shared: G1) -> bytes:
    mask = hashlib.blake2b(shared.serialize(), digest_size=32, person=b"mask").digest()
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(32)


def keygen() -> tuple[tuple[Fr, G1], G1]:
    """Return a secret key and its public key."""
    public = times_g1(x := Fr.random())
    return (x, public), public


def encrypt(public: G1, keywords: Sequence[bytes]) -> list[bytes]:
    """Return r g and the masked message, for each keyword."""

    def one(message: bytes) -> bytes:
        r = curve.scalar_of(b"coins", public.serialize() + message)
        return curve.serialised([times_g1(r), _masked(message, curve.fixed(public, r))])

    return [one(padded(keyword)) for keyword in keywords]


def decrypt(secret: tuple[Fr, G1], ciphertexts: Sequence[bytes]) -> list[bytes | None]:
    """Return each keyword, or None where encrypting it again gives something else."""
    x, public = secret

    def one(data: bytes) -> bytes | None:
        try:
            point = G1.deserialize(data[:_POINT_BYTES])
        except ValueError:
            return None
        keyword = unpadded(_masked(data[_POINT_BYTES:], point * x))
        return keyword if encrypt(public, [keyword]) == [data] else None

    return list(map(one, ciphertexts))
