"""How a document is recognised again: by digests that only its sealer can compute.

docs/reference/input.md says what counts as the same, and docs/formats.md gives each digest.
"""

import json
import os
import re
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from latticework._base.errors import StorageError
from latticework._formats.header import labelled_hash
from latticework._seal.item import CHUNK_BYTES, CHUNK_MESSAGES, FindKnown, Item, gathered
from latticework._sealed.digests import DIGEST_BYTES, IF_DELETED, Alias
from latticework._store.sqlite.database import insert_all, select_in
from latticework._text.document import Document
from latticework._text.origin import NEVER_READ, Origin

_Folders = tuple[str, ...]
_ROTATED = re.compile(r"(?<=.)[._-](?:old|\d[\dT._-]*)$")


class _Tally:
    """Counts equal keys in a temporary file, so that memory does not grow with the input."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
            "CREATE TABLE seen (key BLOB PRIMARY KEY, count INTEGER) WITHOUT ROWID; BEGIN"
        )

    def count(self, keys: list[bytes]) -> list[int]:
        """Return how many equal keys came before each."""
        try:
            totals = dict(
                select_in(self._connection, "SELECT key, count FROM seen WHERE key", keys)
            )
            counts = []
            for key in keys:
                counts.append(totals.get(key, 0))
                totals[key] = counts[-1] + 1
            insert_all(self._connection, "INSERT OR REPLACE INTO seen", list(totals.items()))
        except sqlite3.Error as error:
            raise StorageError(
                f"cannot write to the temporary folder: {error}",
                hint="free some space there, or set TMPDIR to another folder",
            ) from error
        return counts

    def close(self) -> None:
        """Remove the file."""
        self._connection.close()


class _Name(NamedTuple):
    """What a digest is made from. Equal documents are told apart by a number, counted from 0."""

    content: bytes
    counted_as: bytes | None  # The key in the run's tally; None if the number is `number`.
    number: int = 0
    folders: _Folders | None = None  # Those that the document has under this name, if others.
    chain: list[bytes] | None = None  # For a line, the witnesses that the next alias will need.
    witness: bytes | None = None  # One more that it needs, unless its message was deleted.


@lru_cache(1024)
def _as_json(folders: _Folders) -> bytes:
    return json.dumps(folders).encode()


def label_tags(digest: bytes, labels: Iterable[str], key: bytes) -> dict[bytes, str]:
    """Return each label under its tag, which shows nothing of it."""
    return {labelled_hash("label", digest, label.encode(), key=key): label for label in labels}


class _Namer:
    """Gives each document its names: the one to store it under, and then its aliases."""

    def __init__(self, key: bytes, find_known: FindKnown) -> None:
        self._key = key
        self._find_known = find_known
        self._log: tuple[int, _Folders] | None = None
        self._chains: dict[_Folders, list[bytes]] = {}

    def _hash(self, label: str, *parts: bytes) -> bytes:
        return labelled_hash(label, *parts, key=self._key)

    def names(self, document: Document) -> list[_Name]:
        identity = document.identity
        if identity is None:
            return []
        if isinstance(identity, Origin):
            return self._names_of_read(document, identity)
        content = self._content((document.kind, document.data), document.folders)
        if not identity:
            return [_Name(content, content)]
        return [_Name(self._hash("own", identity.encode(errors="surrogatepass"), content), None)]

    def _digest(self, content: bytes, number: int) -> bytes:
        return self._hash("message", content, number.to_bytes(8, "little"))

    def _content(self, reading: tuple[str, bytes], folders: _Folders) -> bytes:
        return self._hash("content", reading[0].encode(), _as_json(folders), reading[1])

    def _names_of_read(self, document: Document, origin: Origin) -> list[_Name]:
        """Name a line by all its file's lines so far, and anything else by bytes and folders.

        The aliases are its names if a folder further up had been the source.
        """
        is_as_read = document.data == origin.data
        reading = (origin.first_reading if is_as_read else None) or (document.kind, document.data)
        split = len(document.folders) - len(origin.folders)
        has_its_folders = split >= 0 and document.folders[split:] == origin.folders
        given = document.folders[:split] if has_its_folders else document.folders

        line, bookmark, shorter = None, origin.bookmark, []
        if origin.line_hash:
            parts = origin.line_hash, b"" if is_as_read else document.data
            content = self._hash("line", _as_json((*given, origin.home)), *parts)
            line = _Name(content, None, bookmark.repeat) if bookmark else _Name(content, content)
            if origin.trace and is_as_read:  # Its first line may have been sealed, and deleted.
                content = self._hash("line", _as_json((*given, origin.home)), origin.trace[0], b"")
                shorter.append(_Name(content, None, line.number, witness=IF_DELETED))
            if bookmark and not bookmark.is_from_start:  # The others are counted from the start.
                return [line, *shorter]

        # A followed mbox may be written anew, and is then counted from its start.
        scope = origin.file.to_bytes(8, "little") if bookmark else b""
        above = origin.above if has_its_folders else ()
        longer = [(*given, *above[-i:], *origin.folders) for i in range(1, len(above) + 1)]
        if line and origin.unit == "line":
            if reading == NEVER_READ:
                return [line, *shorter]
            return [
                line,
                *shorter,
                *self._first_names(reading, [document.folders, *longer], origin),
            ]

        content = self._content(reading, document.folders)
        own = _Name(content, content + scope)
        here = self._hash("place", _as_json(above), content) + scope
        names = [own, *(_Name(self._content(reading, x), here, folders=x) for x in longer)]
        if origin.unit == "row" and len(origin.folders) == 1 and longer:
            names[:2] = _Name(names[1].content, names[1].content), own
        if line:
            names.insert(0 if bookmark else len(names), line)
        return names

    def _first_names(
        self, reading: tuple[str, bytes], paths: list[_Folders], origin: Origin
    ) -> list[_Name]:
        """Return the names that format version 1 may have given to a line of a log.

        That knew a line by its bytes and folders alone. So that another day's equal line is not
        taken for it, the archive must know the log's first line and the line before as well. An
        entry of several lines goes by its first, if the archive knows its last too.
        """
        file = origin.file
        if self._log != (log := (file, paths[0])):
            unrotated = [(*x[:-1], _ROTATED.sub("", x[-1])) for x in paths if x]
            firsts = {x: self._digest(self._content(reading, x), 0) for x in paths + unrotated}
            known = self._find_known(list(firsts.values()))
            self._log = log
            self._chains = {x: [] for x, one in firsts.items() if known is None or one in known}
        names = []
        for folders, chain in self._chains.items():
            content = self._content(reading, folders)
            scope = b"" if folders == paths[0] else file.to_bytes(8, "little")
            last = origin.trace and self._digest(self._content(origin.trace[1], folders), 0)
            names.append(_Name(content, content + scope, chain=chain, witness=last))
        return names

    def item(self, document: Document, names: list[_Name], numbers: dict[bytes, int]) -> Item:
        if not names:
            return Item(os.urandom(DIGEST_BYTES), document, is_new=True)
        origin = document.identity if isinstance(document.identity, Origin) else None
        aliases, folders = [], {}
        for name in names:
            number = name.number if name.counted_as is None else numbers[name.counted_as]
            digest = self._digest(name.content, number)
            if name.witness:
                for witness in dict.fromkeys([name.witness, IF_DELETED]):
                    aliases.append(Alias(digest, (*(name.chain or ()), witness)))
            else:
                aliases.append(Alias(digest, tuple(name.chain or ())))
            if name.chain is not None:
                name.chain[:] = name.chain[0] if name.chain else digest, digest
            if name.folders:
                folders[digest] = name.folders
        digest, bookmark = aliases.pop(0).digest, origin and origin.bookmark
        tags = label_tags(digest, document.labels, self._key)
        return Item(digest, document, None, tuple(aliases), folders, tags, bookmark=bookmark)


def identify(
    documents: Iterable[Document | None], key: bytes, find_known: FindKnown
) -> Generator[Item | None]:
    """Yield each document with its digests. None, which asks for a commit, is passed on."""
    namer = _Namer(key, find_known)
    sized = ((one, len(one.data), None) if one else None for one in documents)
    with closing(_Tally()) as tally:
        for chunk in gathered(sized, CHUNK_MESSAGES, CHUNK_BYTES):
            if not chunk:
                yield None
            names = list(map(namer.names, chunk))
            keys = [[*dict.fromkeys(x.counted_as for x in each if x.counted_as)] for each in names]
            counts = iter(tally.count([key for each in keys for key in each]))
            for document, its_names, its_keys in zip(chunk, names, keys, strict=True):
                yield namer.item(document, its_names, dict(zip(its_keys, counts, strict=False)))
