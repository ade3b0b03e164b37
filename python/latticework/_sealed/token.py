"""A query as the server sees it: a shape, and a probe for each keyword."""

import struct
from collections.abc import Sequence
from io import BytesIO
from operator import lt
from typing import NamedTuple, Self

from latticework import _native
from latticework._base.errors import FormatError
from latticework._formats.header import (
    CHECKSUM_BYTES,
    HEADER_BYTES,
    Buffer,
    Header,
    Kind,
    padded,
    read_header,
    unwrap,
    version_of,
    wrap,
)
from latticework._formats.stored import Stored, reading
from latticework._query.shape import MAX_KEYWORDS, Shape
from latticework._text.keywords.words import RULE_VERSION

KEY_BYTES = 32  # Of a word key, a salt, a block's key, and the keyword's id in a trapdoor.
_MOST_SCOPE_BYTES = 8 << 20  # Half of what a file or a request may hold.


class Probe(NamedTuple):
    """What a token holds for one keyword.

    A usual token has the first two fields, and one of format version 1 only the first. A scoped
    token has only the last two.

    Attributes:
        trapdoor: It matches rows, and through them it gets the keyword's key in open blocks.
        word_key: It gives the keyword's key in every settled block.
        salts: The salts of some settled blocks, sorted and joined.
        block_keys: The keyword's key in each of those.
    """

    trapdoor: bytes = b""
    word_key: bytes = b""
    salts: bytes = b""
    block_keys: bytes = b""


def split_keys(joined: bytes) -> list[bytes]:
    """Cut salts or keys that are joined apart again."""
    return [joined[at : at + KEY_BYTES] for at in range(0, len(joined), KEY_BYTES)]


def fits_a_scoped_token(keywords: int, salts: bytes) -> bool:
    """Tell whether a token for so many keywords can be scoped to the blocks with these salts."""
    return (keywords + 1) * len(salts) <= _MOST_SCOPE_BYTES


def _sizes(header: Header, version: int, payload: Buffer) -> tuple[int, list[int], list[int]]:
    """Return a payload's number of keywords, and the sizes of its first parts and of a probe's."""
    numbers = 2 + version
    count, shape, query, *salts = struct.unpack(f"<{numbers}I", padded(payload, 0, 4 * numbers))
    scope = KEY_BYTES * sum(salts)
    trapdoor = header.parameters.entry_bytes[0] + KEY_BYTES
    probe = [0, 0, scope] if scope else [trapdoor, KEY_BYTES * (version > 1), 0]
    return count, [4 * numbers, shape, query, scope], probe


class Token(Stored):
    """Lets its holder run one query.

    It comes from `SecretKey.token`, `Archive.scoped_token`, `load` or `from_bytes`.
    """

    _kind = Kind.TOKEN
    _is_private = _is_replaceable = True

    def __init__(
        self,
        _header: Header,
        _shape: Shape,
        _probes: Sequence[Probe],
        _query: bytes,
        _salts: bytes = b"",
        _version: int = 2,
        /,
    ) -> None:
        self._header = _header  # Its rule is the oldest that can answer it.
        self._shape = _shape
        self._probes = _probes
        self._sealed_query = _query  # Only with phrases, and only the secret key opens it.
        self._salts = _salts
        self._version = _version

    @property
    def exact(self) -> bool:
        """False if the query has a phrase, which only a reader with the secret key can decide."""
        return self._shape.exact

    @property
    def keyword_rule(self) -> int:
        """The oldest keyword rule whose mail it can search."""
        return self._header.rule

    @property
    def keyword_count(self) -> int:
        """The number of distinct keywords that a search tests."""
        return len(self._probes)

    @property
    def is_scoped(self) -> bool:
        """Whether it searches only some settled blocks, and so can never match later mail."""
        return bool(self._salts)

    def to_bytes(self) -> bytes:
        """Return the contents of its file."""
        shape, salts = self._shape.to_bytes(), len(self._salts) // KEY_BYTES
        numbers = [len(self._probes), len(shape), len(self._sealed_query), salts]
        parts = [struct.pack(f"<{2 + self._version}I", *numbers[: 2 + self._version])]
        parts += shape, self._sealed_query, self._salts
        parts += (x.trapdoor + x.word_key + x.block_keys for x in self._probes)
        return wrap(self._kind, self._header, b"".join(parts), self._version)

    @classmethod
    def _size_of_first(cls, data: memoryview, name: str) -> int:
        """Return the size of the token that `data` starts with, by its own account."""
        header = read_header(cls._kind, data, name, rule=RULE_VERSION)
        count, first, probe = _sizes(header, version_of(data), data[HEADER_BYTES:])
        return HEADER_BYTES + sum(first) + count * sum(probe) + CHECKSUM_BYTES

    @classmethod
    def _decode(cls, data: Buffer, name: str) -> Self:
        header, payload = unwrap(cls._kind, data, name, rule=RULE_VERSION)
        count, first, probe = _sizes(header, version := version_of(data), payload)
        if count > MAX_KEYWORDS:
            raise FormatError(f"{name} has {count:,} keywords; the limit is {MAX_KEYWORDS:,}")
        with reading(name):
            if len(payload) != sum(first) + count * sum(probe):
                raise FormatError("its parts do not add up to its size")
            read = BytesIO(payload).read
            _, encoded_shape, query, salts = map(read, first)
            shape = Shape.from_bytes(encoded_shape, count)
            if shape.exact == bool(query):
                raise FormatError("it must have a sealed query if it has phrases, and only then")
            if not all(map(lt, each := split_keys(salts), each[1:])):
                raise FormatError("its salts are out of order")
            probes = []
            for _ in range(count):
                trapdoor, word_key, block_keys = map(read, probe)
                if trapdoor:
                    _native.Trapdoor.from_bytes(header.parameters, trapdoor)
                probes.append(Probe(trapdoor, word_key, salts, block_keys))
        return cls(header, shape, probes, query, salts, version)
