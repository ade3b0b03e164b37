"""What a server and its clients agree on: routes, limits, errors and binary bodies."""

import struct
from collections.abc import Iterator, Sequence
from enum import Enum, IntEnum
from typing import NamedTuple

from latticework._base import errors
from latticework._base.errors import FormatError
from latticework._formats.header import Header, Kind, checksum, unwrap
from latticework._sealed.capsules import PolicyConflict, StoredCapsule, capsule_id_in
from latticework._sealed.messages import Record, SealedDocument
from latticework._sealed.token import Token
from latticework._store.credentials import NameTaken
from latticework._store.lock import LockBusy
from latticework._store.role import Role

# The most that one request may hold. The bytes leave room for the largest token.
MOST_TOKENS = 64
MOST_TOKEN_BYTES = 16 << 20
MOST_IDS = 100_000
MOST_PAGE_IDS = 256
MOST_DIGESTS = 4096
MOST_ANNOTATIONS = 4096

BINARY = "application/octet-stream"

_PIECE = struct.Struct("<BQI")  # A piece's kind, its message's id, and its size.


class Route(Enum):
    """Each route's method, its path, and the role that it needs, or None if any role will do."""

    HEALTH = "GET", "/health", None
    METRICS = "GET", "/metrics", Role.READ
    OPENAPI = "GET", "/v1/openapi.json", None
    IDENTITY = "GET", "/v1/archive", None
    LAST_ID = "GET", "/v1/last-id", None
    EPOCHS = "GET", "/v1/epochs", None
    DIGESTS = "POST", "/v1/digests", Role.WRITE
    UPLOAD = "POST", "/v1/batches", Role.WRITE
    SEARCH = "POST", "/v1/search", Role.READ
    FETCH = "POST", "/v1/fetch", Role.READ
    EXISTS = "POST", "/v1/exists", Role.READ
    SCOPE = "GET", "/v1/scope", Role.READ
    WORD_LISTS = "GET", "/v1/word-lists", Role.READ
    SUMMARIES = "POST", "/v1/summaries", Role.READ
    SUMMARY = "GET", "/v1/summary", Role.READ
    POLICIES = "GET", "/v1/policies", Role.READ
    ANNOTATIONS = "GET", "/v1/annotations", Role.READ
    HELD = "GET", "/v1/holds", Role.READ
    ANNOTATE = "POST", "/v1/annotations", Role.REVIEW
    HOLD = "POST", "/v1/holds", Role.ADMIN
    AUDIT = "GET", "/v1/audit", Role.ADMIN
    CREATE = "PUT", "/v1/archive", Role.ADMIN
    DELETE = "POST", "/v1/delete", Role.ADMIN
    JOB = "PUT", "/v1/jobs/{name}", Role.ADMIN
    GROUPS = "GET", "/v1/groups", Role.ADMIN
    SETTLE = "POST", "/v1/settlements", Role.ADMIN
    CENSUS = "GET", "/v1/census", Role.ADMIN
    SALVAGE = "POST", "/v1/salvage", Role.ADMIN
    LIST_CREDENTIALS = "GET", "/v1/credentials", Role.ADMIN
    ADD_CREDENTIAL = "PUT", "/v1/credentials/{name}", Role.ADMIN
    REVOKE_CREDENTIAL = "DELETE", "/v1/credentials/{name}", Role.ADMIN

    def __init__(self, method: str, path: str, role: Role | None) -> None:
        self.method, self.path, self.role = method, path, role


class ArchiveDamaged(FormatError):
    """The damage is in a server's archive, and not in what the client sent."""


class ErrorCode(NamedTuple):
    status: int
    raised: type[errors.Error]  # What a client raises when it receives the code.
    cause: type[errors.Error] | None = None  # The error that a server reports by the code, if any.


ERRORS = {
    "bad_request": ErrorCode(400, errors.InputError, errors.InputError),
    "malformed": ErrorCode(400, FormatError),
    "unauthorized": ErrorCode(401, errors.AccessDenied),
    "forbidden": ErrorCode(403, errors.AccessDenied),
    "not_found": ErrorCode(404, errors.NotFound, errors.NotFound),
    "no_route": ErrorCode(404, errors.NetworkError),
    "wrong_method": ErrorCode(405, errors.NetworkError),
    "too_slow": ErrorCode(408, errors.Unavailable),
    "no_archive": ErrorCode(409, errors.NoArchive, errors.NoArchive),
    "key_mismatch": ErrorCode(409, errors.KeyMismatch, errors.KeyMismatch),
    "policy_conflict": ErrorCode(409, PolicyConflict, PolicyConflict),
    "on_hold": ErrorCode(409, errors.OnHold, errors.OnHold),
    "taken": ErrorCode(409, errors.StorageError, NameTaken),
    "too_large": ErrorCode(413, errors.LimitExceeded, errors.LimitExceeded),
    "too_many": ErrorCode(429, errors.Unavailable),
    "damaged": ErrorCode(500, ArchiveDamaged, FormatError),
    "device": ErrorCode(500, errors.DeviceError, errors.DeviceError),
    "internal": ErrorCode(500, errors.Error, errors.Error),
    "cluster": ErrorCode(502, errors.Unavailable, errors.NetworkError),
    "busy": ErrorCode(503, errors.Unavailable, LockBusy),
    "storage": ErrorCode(507, errors.StorageError, errors.StorageError),
}


def read_tokens(data: bytes) -> list[Token]:
    """Read tokens that follow one another, or raise FormatError or LimitExceeded."""
    rest = memoryview(data)
    tokens: list[Token] = []
    while rest or not tokens:
        if len(tokens) == MOST_TOKENS:
            raise errors.LimitExceeded(f"a search may have at most {MOST_TOKENS} tokens")
        name = f"token {len(tokens) + 1}" if tokens else "the token"
        size = Token._size_of_first(rest, name)
        tokens.append(Token._decode(rest[:size], name))
        rest = rest[size:]
    return tokens


class _Piece(IntEnum):
    """A page is a run of pieces. One of the first three kinds ends each message."""

    ABSENT = 0
    BODY = 1
    DAMAGE = 2
    CAPSULE = 3
    DIGEST = 4
    NOTE = 5


def _pieces(page: Sequence[Record]) -> Iterator[tuple[_Piece, int, bytes]]:
    sent = set()
    for number, digest, sealed in page:
        if digest:
            yield _Piece.DIGEST, number, digest
        if sealed is None:
            yield _Piece.ABSENT, number, b""
        elif isinstance(sealed, FormatError):
            yield _Piece.DAMAGE, number, str(sealed).encode(errors="replace")
        else:
            if sealed._capsule and sealed._capsule.id not in sent:
                sent.add(sealed._capsule.id)
                yield _Piece.CAPSULE, number, sealed._capsule.data
            yield from ((_Piece.NOTE, number, note) for note in sealed._notes)
            yield _Piece.BODY, number, sealed._body


def write_page(header: Header, page: Sequence[Record]) -> bytes:
    """Encode sealed messages, with each capsule that they need only once."""
    parts = [header.pack(Kind.PAGE)]
    for kind, number, data in _pieces(page):
        parts += _PIECE.pack(kind, number, len(data)), data
    return b"".join([*parts, checksum(*parts)])


def read_page(data: bytes, name: str, rule: int) -> tuple[Header, list[Record]]:
    """Decode a page, or raise FormatError unless it is just what `write_page` would give."""
    header, payload = unwrap(Kind.PAGE, data, name, rule=rule)
    page: list[Record] = []
    capsules: dict[bytes | None, StoredCapsule | None] = {None: None}
    pieces = []
    notes: list[bytes] = []
    at, digest = 0, b""
    while at + _PIECE.size <= len(payload):
        kind, number, size = _PIECE.unpack_from(payload, at)
        at += _PIECE.size + size
        piece = payload[at - size : at]
        pieces.append((kind, number, piece))
        sealed: SealedDocument | FormatError | None = None
        if kind == _Piece.DIGEST:
            digest = piece
            continue
        if kind == _Piece.NOTE:
            notes.append(piece)
            continue
        if kind == _Piece.CAPSULE:
            capsule = StoredCapsule.of(piece)
            capsules[capsule.id] = capsule
            continue
        if kind == _Piece.DAMAGE:
            sealed = FormatError(piece.decode(errors="replace"))
        elif kind == _Piece.BODY and (needed := capsule_id_in(piece)) in capsules:
            key_id = header.key_id.hex()
            sealed = SealedDocument(piece, number, key_id, capsules[needed], tuple(notes))
        elif kind != _Piece.ABSENT:
            raise FormatError(f"{name} is malformed: message {number} is not whole")
        page.append(Record(number, digest, sealed))
        digest, notes = b"", []
    if at != len(payload):
        raise FormatError(f"{name} is malformed: its parts do not add up to its size")
    if pieces != [*_pieces(page)]:
        raise FormatError(f"{name} is malformed: it has pieces that are not those of its messages")
    return header, page
