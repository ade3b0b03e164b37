"""Deterministic tags (the PEKS paper's section 3.4): a search is a look-up in a sorted list.

Equal keywords have equal tags, so the server sees which messages share each word before any query,
and whoever has the public key can read the words off by guessing.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

TAG_BYTES = 16


def tag(public: bytes, keyword: bytes) -> bytes:
    """Return what serves as both the ciphertext and the trapdoor."""
    return hashlib.blake2b(keyword, key=public, digest_size=TAG_BYTES).digest()


class TagIndex:
    """Tags in order, each with the position where it came."""

    def __init__(self, tags: Iterable[bytes]) -> None:
        unsorted = np.frombuffer(b"".join(tags), f"S{TAG_BYTES}")
        self._positions = np.argsort(unsorted, kind="stable")
        self._tags = unsorted[self._positions]

    def find(self, wanted: bytes) -> NDArray[np.intp]:
        """Return the positions of a tag, rising."""
        first, end = self._tags.searchsorted(wanted), self._tags.searchsorted(wanted, "right")
        return self._positions[first:end]


def padded(keyword: bytes) -> bytes:
    """Return the 32 bytes that deterministic encryption takes: a length, the keyword and zeros."""
    if len(keyword) > 31:
        raise ValueError(f"a keyword has at most 31 bytes, not {len(keyword)}")
    return bytes([len(keyword)]) + keyword.ljust(31, b"\0")


def unpadded(message: bytes) -> bytes:
    """Return the keyword. Whoever decrypts must encrypt it again, to check the padding too."""
    return message[1 : 1 + message[0]]
