"""Seeded versions of calls that normally draw their own randomness, and what those hide.

They are for tests and studies. Whoever knows a seed knows the key, the keywords or the session key,
and two batches under one seed reveal theirs.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from latticework import abe, peks
from latticework._base.arguments import expect
from latticework._base.compute import scheduler
from latticework._base.errors import InputError
from latticework._base.outcomes import OnError, in_shape
from latticework.abe._policy import policy_for
from latticework.abe._session_keys import Sealed, open_capsules, parsed, seal_capsule
from latticework.peks._ntru_keys import DEFAULT_PARAMS

__all__ = [
    "abe_decrypt_unchecked",
    "abe_encapsulate",
    "abe_setup",
    "peks_encrypt",
    "peks_keygen",
    "peks_polynomials",
]


def peks_keygen(params: str = DEFAULT_PARAMS, *, seed: bytes) -> peks.SecretKey:
    """Make a `peks` key pair from a 32-byte seed. It is the same on every machine."""
    return peks.SecretKey._generate(params, expect(seed, bytes, "the seed"))


def peks_encrypt(
    public: peks.PublicKey,
    keywords: Iterable[str | bytes],
    *,
    seed: bytes,
    device: str = "auto",
    threads: int | None = None,
) -> peks.Ciphertexts:
    """Encrypt keywords from a 32-byte seed. Every device and thread count gives the same bytes."""
    on = scheduler(device, threads)
    return peks.Ciphertexts._encrypt(public, keywords, on, expect(seed, bytes, "the seed"))


def peks_polynomials(item: peks.Ciphertexts | peks.PublicKey | peks.Trapdoor) -> tuple[Any, int]:
    """Return a copy of an object's polynomials as coefficients, and their modulus, for `ring`.

    A batch gives the c0 of each ciphertext, in the shape [ciphertexts, n]. A public key gives h,
    and a trapdoor t, in the shape [n]. docs/formats.md defines them.
    """
    import numpy as np

    from latticework import ring

    if not isinstance(item, peks.Ciphertexts | peks.PublicKey | peks.Trapdoor):
        raise InputError(f"a {type(item).__name__} has no polynomials of `peks`")
    parameters, is_batch = item._header.parameters, isinstance(item, peks.Ciphertexts)
    primes, size = parameters.primes, parameters.entry_bytes[0]
    data = item._rows.sections[0] if isinstance(item, peks.Ciphertexts) else item._payload()[:size]
    slots = np.frombuffer(data, "<u4")
    if primes[0] < 2**24:  # Each 128 slots take 96 words.
        words = slots.reshape(-1, 3, 32)
        tops = sum(words[:, t : t + 1] >> 24 << 8 * t for t in range(3))
        slots = np.concatenate([words & 0xFFFFFF, tops], axis=1)
    slots = slots.reshape(-1, len(primes), parameters.degree)
    whole, modulus = ring.intt(slots[:, 0], primes[0]), primes[0]
    for i, p in enumerate(primes[1:], 1):  # Garner's method.
        step = (ring.intt(slots[:, i], p).astype(np.int64) - whole) * pow(modulus, -1, p) % p
        whole, modulus = (whole + modulus * step).astype(np.uint64), modulus * p
    return whole if is_batch else whole[0], modulus


def abe_setup(
    schema: Mapping[str, object], *, revocable: bool = False, seed: bytes
) -> abe.MasterKey:
    """Make an `abe` authority from a 32-byte seed. It is the same on every machine."""
    return abe.MasterKey._generate(schema, revocable, expect(seed, bytes, "the seed"))


def abe_encapsulate(
    public: abe.PublicKey,
    policy: str | abe.Policy,
    *,
    seed: bytes,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[abe.Capsule, bytes]:
    """Make a capsule from a 32-byte seed, which is the message that the bare scheme encrypts."""
    on = scheduler(device, threads)
    return seal_capsule(policy_for(public, policy), on, expect(seed, bytes, "the seed"))


def abe_decrypt_unchecked(
    keys: abe.AttributeKey | Iterable[abe.AttributeKey],
    capsules: Sealed | Iterable[Sealed],
    *,
    on_error: OnError | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Run the bare decryption that the paper measures. Shapes are as in `abe.decapsulate`.

    It gives each capsule's seed, and does not encrypt again to check it. A damaged capsule gives
    wrong bytes, and whoever sees the results for capsules of their own making learns the key.
    """
    on = scheduler(device, threads)

    def open_all(many: list[abe.AttributeKey], items: list[Sealed]) -> Any:
        return open_capsules(many, [*map(parsed, items)], on, is_checked=False)

    return in_shape(abe.AttributeKey, keys, capsules, on_error, open_all)
