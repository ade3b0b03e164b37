"""The two lists that a block carries for its reader, each compressed, padded and encrypted.

The *word list* has the block's distinct keywords, by which a reader expands a prefix. It comes from
whoever sealed the block, so it only suggests words, and never decides a hit. The *summaries* let a
reader list many hits without opening each. Only the key's holder can write those.
"""

import json
import zlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from latticework import _native
from latticework._formats.header import labelled_hash
from latticework._sealed.body import SUITE, BodyKey
from latticework._text.document import Summary

_INFO = b"latticework word list "
_MOST_BYTES = 64 << 20  # Of a list's plain text. A block with more words has no word list.
_MOST_SUMMARY_BYTES = 1024
_NONCE = bytes(12)  # Each salt gives a key that is used once.
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def _packed(text: bytes) -> bytes:
    compressed = zlib.compress(text, 9)
    return compressed.ljust(_native.padded_size(len(compressed)), b"\0")


def _lines(packed: bytes, most: int) -> list[str]:
    """Undo `_packed`, and cut the text into at most so many lines, or raise ValueError."""
    unpacker = zlib.decompressobj()
    try:
        *lines, rest = unpacker.decompress(packed, _MOST_BYTES + 1).decode().split("\n", most)
    except zlib.error:
        raise ValueError from None
    if rest or not unpacker.eof:
        raise ValueError
    return lines


def seal_word_list(
    key: hpke.MLKEM768X25519PublicKey, key_id: bytes, salt: bytes, words: bytes
) -> bytes:
    """Seal a block's keywords, each of which ends in a line feed."""
    if len(words) > _MOST_BYTES:
        return b""
    return SUITE.encrypt(_packed(words), key, info=_INFO + key_id + salt)


def open_word_list(key: BodyKey, key_id: bytes, salt: bytes, sealed: bytes) -> list[str] | None:
    """Return a block's keywords, or None if this is not a list that was sealed for it."""
    try:
        packed = SUITE.decrypt(sealed, key.hpke, info=_INFO + key_id + salt)
        return _lines(packed, _native.MOST_BLOCK_KEYWORDS)
    except (InvalidTag, ValueError):
        return None


def summary_line(summary: Summary) -> bytes:
    """Return a message's line among the summaries, which is empty if it would be long."""
    line = _to_json(summary).encode()
    return line if len(line) <= _MOST_SUMMARY_BYTES else b""


def _cipher(word_root: bytes, salt: bytes) -> AESGCM:
    return AESGCM(labelled_hash("summaries key", word_root, salt))


def seal_summaries(word_root: bytes, salt: bytes, lines: Sequence[bytes]) -> bytes:
    """Seal a line for each member of a block."""
    return _cipher(word_root, salt).encrypt(_NONCE, _packed(b"\n".join(lines) + b"\n"), None)


def open_summaries(word_root: bytes, salt: bytes, sealed: bytes) -> list[str]:
    """Return a line for each member, or none at all if the key's holder did not write them."""
    try:
        packed = _cipher(word_root, salt).decrypt(_NONCE, sealed, None)
        return _lines(packed, _native.MOST_BLOCK_MEMBERS)
    except (InvalidTag, ValueError):
        return []


def summary_in(line: str) -> Summary:
    """Read a line that is not empty."""
    return Summary(*json.loads(line))
