"""Sealing and opening annotations.

The holder of the secret key derives the usual key from it. `reseal` may have only the new public
key, so it draws one, and stores that sealed to the public key.
"""

import json
import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from latticework._formats.header import labelled_hash
from latticework._sealed.annotation import KEY_HOLDER, MARK_BYTES, SealedAnnotation
from latticework._sealed.body import SUITE
from latticework._sealed.keyring import run_beside
from latticework._sealed.keys import PublicKey, SecretKey

Change = dict[str, Any]  # docs/formats.md lists its keys.

_INFO = b"latticework annotation key "
_NAME_BYTES, _NONCE_BYTES = 8, 12
_USUAL_NAME = bytes(_NAME_BYTES)
_LEAST_PADDED_BYTES = 256  # Any change to a tag or two has this one size.


def _usual_key(key: SecretKey) -> AESGCM:
    return AESGCM(labelled_hash("annotation key", key._body_key.seeds))


class AnnotationSealer:
    """Seals changes. `keys` is what must be stored before the first of them."""

    def __init__(self, key: SecretKey | PublicKey) -> None:
        self.keys: list[SealedAnnotation] = []
        if isinstance(key, SecretKey):
            self._name, self._cipher = _USUAL_NAME, _usual_key(key)
            return
        secret, mark = os.urandom(32), os.urandom(MARK_BYTES)
        sealed = SUITE.encrypt(secret, key._hpke, info=_INFO + key._header.key_id)
        self._name, self._cipher = mark[:_NAME_BYTES], AESGCM(secret)
        self.keys.append(SealedAnnotation(KEY_HOLDER, mark, sealed))

    def seal(self, number: int, change: Change, mark: bytes | None = None) -> SealedAnnotation:
        """Return a change to one message, padded to a power of two."""
        text = json.dumps(change, ensure_ascii=False, separators=(",", ":")).encode()
        padded = text.ljust(max(_LEAST_PADDED_BYTES, 1 << (len(text) - 1).bit_length()))
        mark, nonce = mark or os.urandom(MARK_BYTES), os.urandom(_NONCE_BYTES)
        sealed = self._name + nonce + self._cipher.encrypt(nonce, padded, mark)
        return SealedAnnotation(number, mark, sealed)


class AnnotationOpener:
    """Opens an archive's annotations, which must come in their order."""

    def __init__(self, key: SecretKey) -> None:
        self._key, self._ciphers = key, {_USUAL_NAME: _usual_key(key)}

    def _open(self, one: SealedAnnotation) -> Change | None:
        name, rest = one.sealed[:_NAME_BYTES], one.sealed[_NAME_BYTES:]
        try:
            if one.id == KEY_HOLDER:
                info = _INFO + self._key._header.key_id
                secret = SUITE.decrypt(one.sealed, self._key._body_key.hpke, info=info)
                self._ciphers.setdefault(one.mark[:_NAME_BYTES], AESGCM(secret))
                return {}
            text = self._ciphers[name].decrypt(rest[:_NONCE_BYTES], rest[_NONCE_BYTES:], one.mark)
            change = json.loads(text.rstrip())
        except (InvalidTag, KeyError, RecursionError, ValueError):
            return None
        if not isinstance(change, dict) or not {"time", "by"} <= change.keys():
            return None
        lists = [change.get(name, []) for name in ("add", "remove")]
        texts = [change.get(name, "") for name in ("time", "by", "note", "withdraws")]
        is_sound = all(type(x) is list for x in lists)
        return change if is_sound and {*map(type, texts + lists[0] + lists[1])} == {str} else None

    def open(self, annotations: list[SealedAnnotation]) -> list[Change | None]:
        """Return each one's change, which is empty for a key, or None if it does not open."""
        [changes] = run_beside([lambda: [*map(self._open, annotations)]])
        return changes
