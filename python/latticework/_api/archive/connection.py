"""The part of `Archive` that opens it, describes it, and adds to it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from latticework._api.locations import create_store, open_store
from latticework._base.arguments import expect, message_ids
from latticework._base.errors import InputError
from latticework._base.files import StrPath
from latticework._base.secrecy import discreet
from latticework._formats.stored import Keyed
from latticework._sealed.token import Token
from latticework._store.store import PolicyUse, Store, Summary
from latticework._text.keywords.words import FIRST_RULE, RULE_VERSION

if TYPE_CHECKING:
    from distributed import Client

    from latticework._seal.totals import OnProgress, Totals
    from latticework._sealed.batch import SealedBatch
    from latticework._sealed.keys import PublicKey, SecretKey
    from latticework._sealed.messages import SealedDocument
    from latticework._search.annotations import Annotations
    from latticework._search.reader import Reader, Wish
    from latticework.abe import AttributeKey

    Attributes = AttributeKey | Iterable[AttributeKey] | None
    OnSkip = Callable[[str, str], None] | None


def warn_of_skip(name: str, reason: str) -> None:
    """Do what `on_skip` does by default."""
    warnings.warn(f"skipped {name}: {reason}", stacklevel=2)


def quiet(*_: object) -> None:
    """Do what `progress` does by default."""


class Connection(Keyed):
    """An open archive. The other parts of `Archive` build on this."""

    def __init__(self, _store: Store, _has_cluster: bool, /) -> None:
        self._has_cluster = _has_cluster
        self._store = _store
        self._header = _store.header
        self._annotations: Annotations | None = None

    @classmethod
    @discreet
    def create(
        cls,
        path: StrPath,
        public: PublicKey,
        *,
        credential: str | None = None,
        ca_file: StrPath | None = None,
        cluster: str | Client | None = None,
    ) -> Self:
        """Make an empty archive for a key. It stores the key's id, not the key.

        The options are those of `open`. On a server, it takes an administrator's credential.

        Raises:
            StorageError: `path` exists and is not an empty folder, or the server has an archive.
        """
        from latticework._sealed.keys import PublicKey

        header = expect(public, PublicKey, "the key")._header
        return cls(create_store(path, header, credential, ca_file, cluster), cluster is not None)

    @classmethod
    @discreet
    def open(
        cls,
        path: StrPath,
        *,
        credential: str | None = None,
        ca_file: StrPath | None = None,
        cluster: str | Client | None = None,
    ) -> Self:
        """Open an archive. Raises NoArchive if one could be made there, NotFound or FormatError.

        Args:
            path: A folder, or a server's URL.
            credential: For a server; by default LATTICEWORK_CREDENTIAL.
            ca_file: The certificates that may vouch for a server; by default LATTICEWORK_CA_FILE,
                or else the system's.
            cluster: For a folder, a Dask scheduler's address or a `Client`, whose workers then do
                the scanning.
        """
        return cls(open_store(path, credential, ca_file, cluster), cluster is not None)

    def close(self) -> None:
        """Unmap the index, or disconnect. Nothing is lost, and a later call opens it again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.info().messages

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.open, (self.location,)

    @property
    def location(self) -> str:
        """Its absolute path or its URL."""
        return self._store.location

    @property
    def format_versions(self) -> tuple[int, int]:
        """The version of its files' format, and the oldest keyword rule of its mail."""
        held = self.info()
        return held.format_version, FIRST_RULE if held.outdated else RULE_VERSION

    def info(self) -> Summary:
        """Return the number of its messages and the sizes of its files."""
        return self._store.summary()

    def policies(self) -> list[PolicyUse]:
        """Return each policy in use: its text, authority, number of messages and epoch."""
        return self._store.policies()

    def last_id(self) -> int:
        """Return the highest id that it has given, or 0."""
        return self._store.last_id()

    def check_key(self, item: PublicKey | SecretKey | Token, name: str = "the key") -> None:
        """Raise KeyMismatch, which calls it `name`, unless a key or token is for this archive."""
        self._store.check_key(expect(item, Keyed, name)._header, name)

    def require(self, ids: Iterable[int]) -> None:
        """Raise NotFound, with what became of it, unless each of these messages is there."""
        self._store.require(message_ids(ids))

    def add(self, batches: Iterable[SealedBatch], *, replace: bool = False) -> list[int]:
        """Store what `seal` gives, and return an id for each document, in order.

        Each batch is on disk before the next. A message that was added before is not stored again,
        but keeps its id and gets any new labels; one that was deleted does not come back. So after
        any failure, the same call finishes the job, for documents that have an `identity`.

        With `replace`, a message that is there under another policy, or none, or in an earlier
        epoch, is deleted and stored anew, with a new id.

        Raises:
            InputError: Without `replace`, there is a message under another policy, or none.
            KeyMismatch: The batches were sealed for another key.
            StorageError: The disk is nearly full. What was committed is kept.
        """
        from latticework._seal.batches import add_batches

        ids: list[int] = []
        add_batches(self._store, batches, replace, None, ids)
        return ids

    def ingest(
        self,
        batches: Iterable[SealedBatch],
        *,
        replace: bool = False,
        progress: OnProgress | None = None,
    ) -> Totals:
        """Store batches as `add` does, but return only counts, which suits an endless stream.

        `progress` is called with the counts so far as messages are read and after each commit,
        perhaps in another thread.
        """
        from latticework._seal.batches import add_batches

        return add_batches(self._store, batches, replace, progress)

    def fetch(self, ids: Iterable[int]) -> list[SealedDocument]:
        """Return these messages, still sealed, for `unseal` or `SecretKey.open`.

        Raises:
            NotFound: One of them was never added, or has been deleted.
        """
        return self._store.fetch(message_ids(ids))

    def _reader(
        self,
        query: object,
        key: SecretKey | None,
        attributes: Attributes,
        on_skip: OnSkip,
        device: str,
        threads: int | None,
        wish: Wish | None = None,
    ) -> Reader:
        from latticework._sealed.keys import keyring_of
        from latticework._search.reader import Reader, Wish

        keyring = keyring_of(key, attributes, "auto" if self._has_cluster else device, threads)
        if key is not None:
            self.check_key(key, "the secret key")
        elif isinstance(query, str):
            raise InputError("a query needs the secret key; without it, pass a token")
        return Reader(self._store, key, keyring, wish or Wish(), on_skip or warn_of_skip)

    def _annotations_for(self, key: SecretKey) -> Annotations:
        """Return the one object that holds its tags, so that each is fetched only once."""
        from latticework._sealed.keys import SecretKey
        from latticework._search.annotations import Annotations

        self.check_key(expect(key, SecretKey, "the key"), "the secret key")
        self._annotations = self._annotations or Annotations(self._store, key)
        return self._annotations
