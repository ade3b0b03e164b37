"""A message's body: its bytes and where they came from, sealed to a key or under a policy."""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from latticework._base.errors import FormatError
from latticework._formats.header import labelled_hash
from latticework._sealed.capsules import BODY_PREFIX_BYTES, UNDER_A_POLICY, StoredCapsule
from latticework._sealed.messages import SealedDocument
from latticework._text.document import Document

SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_INFO = b"latticework body "
_TO_THE_ARCHIVE_KEY = b"\x01"  # A body's first byte says who can open it.
_LENGTHS = struct.Struct("<III")
_to_json = json.JSONEncoder(separators=(",", ":")).encode
_USUAL_DETAILS = {  # A body leaves out those that have these values.
    "source": "",
    "folders": (),
    "labels": (),
    "kind": "mail",
    "dated": None,
    "decimal_comma": False,
}
_SALT_BYTES = 32
_NONCE = bytes(12)  # Each salt gives a key that is used once.
POLICY_OVERHEAD_BYTES = BODY_PREFIX_BYTES + _SALT_BYTES + 16


class BodyKey:
    """The part of a secret key that opens bodies. It can be pickled for a worker process."""

    _MLKEM_SEED_BYTES = 64
    SEED_BYTES = _MLKEM_SEED_BYTES + 32

    def __init__(self, seeds: bytes) -> None:
        lattice = mlkem.MLKEM768PrivateKey.from_seed_bytes(seeds[: self._MLKEM_SEED_BYTES])
        curve = x25519.X25519PrivateKey.from_private_bytes(seeds[self._MLKEM_SEED_BYTES :])
        self.seeds = seeds
        self.public = (
            lattice.public_key().public_bytes_raw() + curve.public_key().public_bytes_raw()
        )
        self.hpke = hpke.MLKEM768X25519PrivateKey(lattice, curve)

    def __reduce__(self) -> tuple[type[BodyKey], tuple[bytes]]:
        return BodyKey, (self.seeds,)


def encode(document: Document) -> bytes:
    """Return the plain text of a body."""
    details = {
        name: value
        for name, usual in _USUAL_DETAILS.items()
        if (value := getattr(document, name)) != usual
    }
    parts = _to_json(details).encode(), document.envelope, document.trailer
    return b"".join([_LENGTHS.pack(*map(len, parts)), *parts, document.data])


def _decode(sealed: SealedDocument, decrypt: Callable[[], bytes]) -> Document:
    """Decrypt and parse a body. Anyone may have sealed it, so nothing in it is trusted."""
    try:
        plain = decrypt()
        parts = []
        at = _LENGTHS.size
        for length in _LENGTHS.unpack_from(plain):
            parts.append(plain[at : at + length])
            at += length
        if at > len(plain):
            raise ValueError
        given = _USUAL_DETAILS | json.loads(parts[0])
        details: dict[str, Any] = {name: given[name] for name in _USUAL_DETAILS}
        return Document(plain[at:], envelope=parts[1], trailer=parts[2], id=sealed.id, **details)
    except (InvalidTag, RecursionError, TypeError, ValueError, struct.error):
        raise FormatError(
            f"message {sealed.id} cannot be opened: it is damaged, or was not sealed for this key"
        ) from None


def seal_to_key(document: Document, key: hpke.MLKEM768X25519PublicKey, key_id: bytes) -> bytes:
    """Return a body that the archive's secret key opens."""
    return _TO_THE_ARCHIVE_KEY + SUITE.encrypt(encode(document), key, info=_INFO + key_id)


def open_with_key(sealed: SealedDocument, key: BodyKey) -> Document:
    """Decrypt a body that was sealed to the archive's key, or raise FormatError."""

    def decrypt() -> bytes:
        if not sealed._body.startswith(_TO_THE_ARCHIVE_KEY):
            raise ValueError
        return SUITE.decrypt(sealed._body[1:], key.hpke, info=_INFO + bytes.fromhex(sealed.key_id))

    return _decode(sealed, decrypt)


def label_document(label: str) -> Document:
    """Return what is sealed as the note of a label that is added to a message later."""
    return Document(b"", labels=[label])


def added_labels(sealed: SealedDocument, key: BodyKey) -> list[str]:
    """Open a message's notes, which are sealed to the archive's key.

    The archive's checksums cover them, so one that does not open is a sender's nonsense. It holds
    no label, and must not cost the message.
    """
    labels: list[str] = []
    for note in sealed._notes:
        with suppress(FormatError):
            labels += open_with_key(SealedDocument(note, sealed.id, sealed.key_id), key).labels
    return labels


def with_added_labels(
    open_body: Callable[[], Document], sealed: SealedDocument, key: BodyKey
) -> Document:
    """Return an opened message, with the labels of its notes after its own."""
    document = open_body()
    labels = dict.fromkeys([*document.labels, *added_labels(sealed, key)])
    return replace(document, labels=tuple(labels))


def _cipher(session: bytes, start: bytes) -> AESGCM:
    return AESGCM(labelled_hash("body key", session, start))


def seal_to_capsule(plain: bytes, capsule: StoredCapsule, session: bytes) -> bytes:
    """Return a body that the capsule's session key opens.

    The body names no archive, so `reseal` can copy it as it is, policy included.
    """
    start = UNDER_A_POLICY + capsule.id + os.urandom(_SALT_BYTES)
    return start + _cipher(session, start).encrypt(_NONCE, plain, None)


def open_with_session(sealed: SealedDocument, session: bytes) -> Document:
    """Decrypt a body that was sealed under a policy, or raise FormatError."""
    split = BODY_PREFIX_BYTES + _SALT_BYTES
    cipher = _cipher(session, sealed._body[:split])
    return _decode(sealed, lambda: cipher.decrypt(_NONCE, sealed._body[split:], None))
