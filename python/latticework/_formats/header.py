"""The header that opens every file, and the checksum that closes a small one (docs/formats.md)."""

import struct
from enum import Enum
from hashlib import blake2b
from typing import NamedTuple

from latticework import _native
from latticework._base.errors import Error, FormatError, InputError, KeyMismatch
from latticework._base.files import StrPath, explained, open_to_read

KEY_ID_BYTES = 16
CHECKSUM_BYTES = 16
_HEADER = struct.Struct("<8sHHI16s")
HEADER_BYTES = _HEADER.size
_UPGRADE = "upgrade latticework"
MAX_SMALL_FILE_BYTES = 16 << 20  # The largest attribute key takes 12 MiB.

Buffer = bytes | bytearray | memoryview


class ParameterSet(NamedTuple):
    """A parameter set of a scheme other than NTRU-PEKS, whose sets the native module lists."""

    id: int
    name: str


AnySet = ParameterSet | _native.Parameters

ABE_SET = ParameterSet(256, "abe-2048")
LWE_SET = ParameterSet(257, "lwe-2048")
RHIBE_SET = ParameterSet(258, "rhibe-2048")
RANK_SETS = [ParameterSet(259 + i, f"rank-{bits}") for i, bits in enumerate((128, 192, 256))]


class Kind(Enum):
    """A kind of file: its magic string, its name in errors, and its sets if they are not NTRU's."""

    SECRET_KEY = b"LTWKSKEY", "a secret key"
    PUBLIC_KEY = b"LTWKPKEY", "a public key"
    SEALER_KEY = b"LTWKSEAL", "a sealer key"
    TOKEN = b"LTWKTOKN", "a token"
    BATCH = b"LTWKBTCH", "a sealed batch"
    SEGMENT = b"LTWKSEGM", "a segment"
    SETTLEMENT = b"LTWKSETL", "a settlement"
    CATALOGUE = b"LTWKCATL", "a catalogue"
    CREDENTIALS = b"LTWKCRED", "a server's credentials"
    AUDIT = b"LTWKAUDT", "an archive's audit log"
    PAGE = b"LTWKPAGE", "a page of messages"
    WATCH_CURSOR = b"LTWKWCUR", "a cursor of `watch`"
    FOLLOW_CURSOR = b"LTWKFCUR", "a cursor of a followed file"
    PEKS_SECRET_KEY = b"LTWKPKSK", "a peks.SecretKey"
    PEKS_PUBLIC_KEY = b"LTWKPKPK", "a peks.PublicKey"
    PEKS_TRAPDOOR = b"LTWKPKTD", "a peks.Trapdoor"
    PEKS_CIPHERTEXTS = b"LTWKPKCT", "a peks.Ciphertexts"
    ABE_MASTER_KEY = b"LTWKABMK", "an authority's secret key", ABE_SET
    ABE_PUBLIC_KEY = b"LTWKABPK", "an authority's public key", ABE_SET
    ABE_ATTRIBUTE_KEY = b"LTWKABAK", "an attribute key", ABE_SET
    ABE_CAPSULE = b"LTWKABCP", "a capsule", ABE_SET
    LWE_SECRET_KEY = b"LTWKLWSK", "an lwe_peks.SecretKey", LWE_SET
    LWE_PUBLIC_KEY = b"LTWKLWPK", "an lwe_peks.PublicKey", LWE_SET
    LWE_TRAPDOOR = b"LTWKLWTD", "an lwe_peks.Trapdoor", LWE_SET
    LWE_CIPHERTEXTS = b"LTWKLWCT", "an lwe_peks.Ciphertexts", LWE_SET
    RHIBE_SECRET_KEY = b"LTWKHBSK", "a rhibe.SecretKey", RHIBE_SET
    RHIBE_PUBLIC_KEY = b"LTWKHBPK", "a rhibe.PublicKey", RHIBE_SET
    RHIBE_PERIOD_KEY = b"LTWKHBDK", "a rhibe.PeriodKey", RHIBE_SET
    RHIBE_KEY_UPDATE = b"LTWKHBKU", "a rhibe.KeyUpdate", RHIBE_SET
    RHIBE_LEDGER = b"LTWKHBLG", "a rhibe.Ledger", RHIBE_SET
    RHIBE_CIPHERTEXT = b"LTWKHBCT", "a ciphertext of rhibe", RHIBE_SET
    RANK_SECRET_KEY = b"LTWKRKSK", "a rank_abe.SecretKey", *RANK_SETS
    RANK_PUBLIC_KEY = b"LTWKRKPK", "a rank_abe.PublicKey", *RANK_SETS
    RANK_CIPHERTEXT = b"LTWKRKCT", "a ciphertext of rank_abe", *RANK_SETS

    def __init__(self, magic: bytes, noun: str, *sets: ParameterSet) -> None:
        self.magic = magic
        self.noun = noun
        self.sets = sets or _native.parameter_sets()


# The format versions of the kinds that have any other than 1.
_VERSIONS: dict[Kind, tuple[int, ...]] = dict.fromkeys(
    (Kind.TOKEN, Kind.BATCH, Kind.SEGMENT, Kind.CATALOGUE, Kind.CREDENTIALS, Kind.ABE_CAPSULE),
    (1, 2),
) | {Kind.SETTLEMENT: (2,)}


class Header(NamedTuple):
    """Names the key pair that a file belongs to, and the version of its keyword rule (or 0)."""

    parameter_set: AnySet
    key_id: bytes
    rule: int = 0

    @classmethod
    def of_key(cls, parameter_set: AnySet, public_key: bytes, label: str = "key id") -> "Header":
        """Return the header for a key pair. Its key id is a hash of the public key's payload."""
        name = parameter_set.name.encode()
        return cls(parameter_set, labelled_hash(label, name, public_key, size=KEY_ID_BYTES))

    @property
    def parameters(self) -> _native.Parameters:
        """The NTRU parameters. Only the files of `peks` and of archives have them."""
        assert isinstance(self.parameter_set, _native.Parameters)
        return self.parameter_set

    @property
    def short_id(self) -> str:
        """The first eight digits of the key id, which is how errors name a key."""
        return self.key_id[:4].hex()

    def pack(self, kind: Kind, version: int = 1) -> bytes:
        """Return the first bytes of a file of that kind."""
        return _HEADER.pack(kind.magic, version, self.parameter_set.id, self.rule, self.key_id)

    def require(self, other: "Header", other_name: str, own_name: str) -> None:
        """Raise KeyMismatch unless `other` is the same header. The names go into the message."""
        if other != self:
            raise KeyMismatch(f"{other_name} is for {other}, but {own_name} for {self}")

    def __str__(self) -> str:
        return f"{self.parameter_set.name} key {self.short_id}"


def labelled_hash(label: str, *parts: Buffer, size: int = 32, key: bytes = b"") -> bytes:
    """Return BLAKE2b of the label and each part, every one preceded by its length in 8 bytes."""
    state = blake2b(digest_size=size, key=key)
    for part in (label.encode(), *parts):
        state.update(len(part).to_bytes(8, "little"))
        state.update(part)
    return state.digest()


def checksum(*parts: Buffer) -> bytes:
    """Return the unkeyed BLAKE2b-128 of the parts together. It finds damage, not forgery."""
    state = blake2b(digest_size=CHECKSUM_BYTES)
    for part in parts:
        state.update(part)
    return state.digest()


def as_view(data: Buffer) -> memoryview:
    """Return the argument of a `from_bytes` as a flat view of bytes."""
    try:
        return memoryview(data).cast("B")
    except TypeError:
        raise InputError(f"expected bytes, not {type(data).__name__}") from None


def padded(data: Buffer, start: int, size: int) -> bytes:
    """Return `size` bytes from `start`, padded if `data` is short. The caller checks its length."""
    return bytes(data[start : start + size]).ljust(size, b"\0")


def too_new(name: str, what: str, number: int) -> FormatError:
    """Return the error for a version, a set or a rule whose number this release does not know."""
    return FormatError(
        f"{name} has {what} {number}, which this release does not know: "
        "it is from a newer release, or damaged",
        hint=_UPGRADE,
    )


def is_too_new(error: Error) -> bool:
    """Tell whether the data that caused an error may be sound, and only from a newer release."""
    return error.hint == _UPGRADE


def _fields(kind: Kind, data: memoryview, name: str) -> tuple[int, int, bytes]:
    """Check the magic string and the version, and return the set's id, the rule and the key id."""
    if len(data) < HEADER_BYTES and kind.magic.startswith(data[:8]):
        raise FormatError(f"{name} is truncated: it has only {len(data)} bytes")
    magic, version, set_id, rule, key_id = _HEADER.unpack(padded(data, 0, HEADER_BYTES))
    if magic != kind.magic:
        for other in Kind:
            if magic == other.magic:
                raise FormatError(f"{name} is {other.noun}, not {kind.noun}")
        raise FormatError(f"{name} is not {kind.noun}, or its first bytes are damaged")
    if version not in _VERSIONS.get(kind, (1,)):
        raise too_new(name, "format version", version)
    return set_id, rule, key_id


def _header(kind: Kind, fields: tuple[int, int, bytes], name: str, rule: int) -> Header:
    set_id, found_rule, key_id = fields
    if not min(rule, 1) <= found_rule <= rule:
        raise too_new(name, "keyword rule", found_rule)
    for parameter_set in kind.sets:
        if parameter_set.id == set_id:
            return Header(parameter_set, key_id, found_rule)
    raise too_new(name, "parameter set", set_id)


def _payload(data: memoryview, name: str) -> memoryview:
    is_short = len(data) < HEADER_BYTES + CHECKSUM_BYTES
    if is_short or checksum(data[:-CHECKSUM_BYTES]) != data[-CHECKSUM_BYTES:]:
        raise FormatError(
            f"{name} is damaged or truncated: it does not match its checksum",
            hint="restore it from a backup",
        )
    return data[HEADER_BYTES:-CHECKSUM_BYTES]


def read_header(kind: Kind, data: memoryview, name: str, *, rule: int = 0) -> Header:
    """Return the header of `data`, which must be of that kind. `rule` is the newest known."""
    return _header(kind, _fields(kind, data, name), name, rule)


def version_of(data: Buffer) -> int:
    """Return the format version of a file whose header has been read."""
    return int.from_bytes(as_view(data)[8:10], "little")


def framed(start: bytes, payload: bytes) -> bytes:
    """Return a small file, which is a packed header, a payload and a checksum of the two."""
    return start + payload + checksum(start, payload)


def wrap(kind: Kind, header: Header | None, payload: bytes, version: int = 1) -> bytes:
    """Return a small file of that kind. With no header, its set and its key id are zero."""
    return framed((header or Header(ParameterSet(0, ""), b"")).pack(kind, version), payload)


def unwrap_view(kind: Kind, data: Buffer, name: str, *, rule: int = 0) -> tuple[Header, memoryview]:
    """Check a small file, and return its header and a view of its payload."""
    fields = _fields(kind, view := as_view(data), name)
    payload = _payload(view, name)  # This comes first, so that damage is not called a newer set.
    return _header(kind, fields, name, rule), payload


def unwrap(kind: Kind, data: Buffer, name: str, *, rule: int = 0) -> tuple[Header, bytes]:
    """Check a small file, and return its header and a copy of its payload."""
    header, payload = unwrap_view(kind, data, name, rule=rule)
    return header, bytes(payload)


def payload_of(kind: Kind, data: Buffer, name: str) -> bytes:
    """Check a small file that belongs to no key pair, and return its payload."""
    _fields(kind, view := as_view(data), name)
    return bytes(_payload(view, name))


def read_small_file(path: StrPath, most_bytes: int = MAX_SMALL_FILE_BYTES) -> bytes:
    """Read a file of bounded size. A longer one is cut short, so that it fails its checks."""
    with explained("read", path), open_to_read(path) as file:
        return file.read(most_bytes + 1)
