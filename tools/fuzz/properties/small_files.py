"""Keys, trapdoors, tokens and credentials. A new format is one more entry in `FORMATS`."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import latticework as lw
from latticework import _native, abe, peks
from latticework._base.compute import scheduler
from latticework._formats import passphrase
from latticework._formats.header import (
    HEADER_BYTES,
    Header,
    Kind,
    read_header,
    wrap,
)
from latticework._http import protocol
from latticework._index.kinds import Scanner
from latticework._seal import identity, sealer_key
from latticework._sealed.body import open_with_key
from latticework._sealed.messages import SealedDocument
from latticework._search import watcher
from latticework._sources.following.bookmark import Bookmark
from latticework._store import audit, credentials
from latticework._store.role import Role
from latticework.abe._authority_keys import _PUBLIC_BYTES, _after_schema
from properties import golden, repairs, scratch
from properties.editing import Format, target_of
from properties.target import words_of

_DOCUMENT = lw.Document("gas")
_WORDS = words_of('"bool"|"a","b"|[1,2]|{"ordered":[|null|[]|{}|1e9|"admin"|\\ud800|\\n|,"on":')


def _file(
    kind: Kind, of: Any, use: Callable[[Any], object], repair: repairs.Repair = repairs.checksum
) -> Format[Any]:
    """Return the entry of a class that has `from_bytes` and `to_bytes`."""
    locked = golden.read("locked.key")

    def samples() -> list[bytes]:
        return [data for data in golden.files_of(kind) if data != locked]

    return Format(kind, samples, repair, of.from_bytes, of.to_bytes, use)


def _hash_id(kind: Kind, label: str) -> repairs.Repair:
    def id_of(start: memoryview, payload: bytes) -> bytes:
        return Header.of_key(read_header(kind, start, "").parameter_set, payload, label).key_id

    return repairs.key_id(id_of)


def _issuer_id(start: memoryview, payload: bytes) -> bytes:
    return _authority_id(start, payload[1:])


def _authority_id(_start: memoryview, payload: bytes) -> bytes:
    schema, rest = _after_schema(payload)
    key = _native.AbePublicKey.from_bytes(schema.all_sizes, rest[:_PUBLIC_BYTES])
    return abe.PublicKey(schema, key)._header.key_id


def _encrypt(key: peks.PublicKey) -> None:
    rows = _rows_of(key)
    assert len(peks.Ciphertexts.from_bytes(rows.to_bytes())) == 1


def _rows_of(key: peks.PublicKey) -> peks.Ciphertexts:
    return peks.encrypt(key, ["gas"])


def _find_own_keyword(key: peks.SecretKey) -> None:
    with suppress(lw.DeviceError):  # Its witness or its sampler's version is another.
        assert peks.match(peks.trapdoor(key, "gas"), _rows_of(key.public)).tolist() == [True]


def _seal(key: lw.PublicKey) -> None:
    assert key._seal_body(_DOCUMENT)


def _open_own_message(key: lw.SecretKey) -> None:
    sealed = SealedDocument(key.public._seal_body(_DOCUMENT), 1, key.key_id)
    assert open_with_key(sealed, key._body_key) == _DOCUMENT
    with suppress(lw.DeviceError):
        assert key._query_of(key.token('"a b"')).text == '"a b"'


def _scan(header: Any, trapdoors: list[_native.Trapdoor]) -> list[set[int]]:
    segments = (one.segment for one in golden.archives().values())
    rows = next(one.rows for one in segments if one.header.parameters == header.parameters)
    found = _native.find(scheduler("cpu", 1), trapdoors, [rows.native])
    return [set(memoryview(one).cast("Q")) for one in found.rows_in(0).values()]


def _search(token: lw.Token) -> None:
    stored = (one.segment for one in (*golden.archives().values(), golden.with_blocks()))
    segments = [one for one in stored if one.header.parameters == token._header.parameters]
    hits = Scanner().scan(segments, token._probes, 0, device="cpu", threads=1)
    certain, possible = token._shape.evaluate(hits, lambda: set(range(100)))
    assert certain <= possible
    if not token._shape.exact and (key := golden.keys().get(token._header.key_id)):
        with suppress(lw.FormatError):
            assert key._query_of(token).shape == token._shape


def _first_values(key: abe.PublicKey) -> dict[str, Any]:
    return {attribute.name: attribute.values[0] for attribute in key._schema.attributes}


def _policy_for(key: abe.PublicKey, values: dict[str, Any]) -> abe.Policy:
    tests = (f"{name} = {json.dumps(str(x), ensure_ascii=False)}" for name, x in values.items())
    return abe.Policy(key, " and ".join(tests))


def _encapsulate(key: abe.PublicKey) -> None:
    key = key.at_epoch(0) if key.is_revocable and key.epoch is None else key
    capsule, _ = abe.encapsulate(key, _policy_for(key, _first_values(key)))
    assert capsule.key_id == key.key_id


def _open_own_capsule(key: abe.AttributeKey) -> None:
    public = key.public if key.epoch is None else key.public.at_epoch(key.epoch)
    capsule, session = abe.encapsulate(public, _policy_for(public, key.attributes))
    assert abe.decapsulate(key, capsule) == session


def _issue(master: abe.MasterKey) -> None:
    epoch = 7 if master.public.is_revocable else None
    _open_own_capsule(abe.issue(master, _first_values(master.public), epoch=epoch))


@cache
def _locked_keys_cipher() -> bytes:
    return passphrase._derive("golden", golden.read("locked.key")[HEADER_BYTES + 1 :][:16])


def _unlock(data: bytes) -> lw.SecretKey:
    """Argon2id is slow on purpose, so every salt gives what the stored one does."""
    cipher = _locked_keys_cipher()
    with patch.object(passphrase, "_derive", lambda *_: cipher):
        return lw.SecretKey.from_bytes(data, passphrase="golden")


def _is_the_locked_key(key: lw.SecretKey) -> None:
    assert key.to_bytes() == golden.read("plain.key")


def _read_credentials(data: bytes) -> credentials.CredentialFile:
    known = credentials.CredentialFile(scratch.written(credentials.FILE_NAME, data).parent)
    known.all()
    return known


def _revoke_each(known: credentials.CredentialFile) -> None:
    for sha256, one in known.by_hash().items():
        assert one.allows(Role.ADMIN) == (Role.ADMIN in one.roles)
        assert (one.name + one.created + sha256).isprintable()
        known.revoke(one.name)
    assert known.all() == []


def _read_audit(data: bytes) -> audit.AuditPage:
    folder = scratch.written(audit.FILE_NAME, data).parent
    return audit.AuditLog(folder, golden.with_blocks().segment.header).page(0)


def _show_each(page: audit.AuditPage) -> None:
    for entry in page.entries:
        assert (entry.action in audit.ACTIONS, entry.time.isprintable()) == (True, True)


def _token_lists() -> list[bytes]:
    return [
        golden.read("paper-512.token") * 2
        + golden.read("phrase.token")
        + golden.read("../v2/gas.token")
    ]


def _each_checksum(data: bytes) -> bytes:
    tokens = []
    with suppress(lw.FormatError):
        while 0 < (size := lw.Token._size_of_first(memoryview(data), "")) <= len(data):
            tokens.append(repairs.checksum(data[:size]))
            data = data[size:]
    return b"".join([*tokens, data])


FORMATS: list[Format[Any]] = [
    _file(
        Kind.PEKS_PUBLIC_KEY,
        peks.PublicKey,
        _encrypt,
        _hash_id(Kind.PEKS_PUBLIC_KEY, "peks key id"),
    ),
    _file(
        Kind.PEKS_SECRET_KEY, peks.SecretKey, _find_own_keyword, repairs.parsed_id(peks.SecretKey)
    ),
    _file(Kind.PEKS_TRAPDOOR, peks.Trapdoor, lambda one: _scan(one._header, [one._trapdoor])),
    _file(Kind.PUBLIC_KEY, lw.PublicKey, _seal, _hash_id(Kind.PUBLIC_KEY, "key id")),
    _file(Kind.SECRET_KEY, lw.SecretKey, _open_own_message, repairs.parsed_id(lw.SecretKey)),
    _file(Kind.TOKEN, lw.Token, _search),
    _file(Kind.ABE_PUBLIC_KEY, abe.PublicKey, _encapsulate, repairs.key_id(_authority_id)),
    _file(Kind.ABE_MASTER_KEY, abe.MasterKey, _issue, repairs.parsed_id(abe.MasterKey)),
    _file(Kind.ABE_ATTRIBUTE_KEY, abe.AttributeKey, _open_own_capsule, repairs.key_id(_issuer_id)),
    Format(
        "a key with a passphrase",
        lambda: [golden.read("locked.key")],
        repairs.checksum,
        _unlock,
        None,
        _is_the_locked_key,
    ),
    Format(
        Kind.SEALER_KEY,
        partial(golden.files_of, Kind.SEALER_KEY),
        repairs.checksum,
        lambda data: sealer_key.load_sealer_key(scratch.written("sealer.key", data)),
        partial(wrap, Kind.SEALER_KEY, None),
        lambda key: [*identity.identify([lw.Document("gas", identity="")], key, lambda _: None)],
    ),
    Format(
        Kind.WATCH_CURSOR,
        partial(golden.files_of, Kind.WATCH_CURSOR),
        repairs.checksum,
        partial(watcher.read_cursor, name="the cursor"),
        lambda parts: watcher.cursor_bytes(*parts),
        lambda parts: parts[1].to_bytes(8, signed=True),
    ),
    Format(
        Kind.FOLLOW_CURSOR,
        partial(golden.files_of, Kind.FOLLOW_CURSOR),
        repairs.checksum,
        partial(Bookmark.from_bytes, cursor=Path("cursor")),
        lambda parts: parts[0].to_bytes(parts[1]),
        lambda parts: parts[0].in_next_file(1, 1).after(1, bytes(32), 1).to_bytes(parts[1]),
    ),
    Format(
        Kind.CREDENTIALS,
        partial(golden.files_of, Kind.CREDENTIALS),
        repairs.checksum,
        _read_credentials,
        None,
        _revoke_each,
    ),
    Format(Kind.AUDIT, partial(golden.files_of, Kind.AUDIT), bytes, _read_audit, None, _show_each),
    Format(
        "the tokens of a request",
        _token_lists,
        _each_checksum,
        protocol.read_tokens,
        lambda tokens: b"".join(token.to_bytes() for token in tokens),
        lambda tokens: [*map(_search, tokens)],
    ),
]

SMALL_FILES = target_of(FORMATS, _WORDS)
