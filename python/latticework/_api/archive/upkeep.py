"""The part of `Archive` that deletes from it, compacts it, checks it and copies it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from latticework._api.archive.connection import Connection, quiet, warn_of_skip
from latticework._api.archive.searching import Searching
from latticework._base.arguments import expect, message_ids
from latticework._base.compute import scheduler, worker_count
from latticework._base.errors import InputError
from latticework._base.files import StrPath, path_text
from latticework._store.folder import Folder
from latticework._store.store import Progress, is_url

if TYPE_CHECKING:
    from latticework._api.archive.connection import Attributes, OnSkip
    from latticework._index.layout import IndexName
    from latticework._seal.totals import OnProgress, Totals
    from latticework._sealed.keys import PublicKey, SecretKey
    from latticework._search.settler import Settler
    from latticework._store.copies.backup import Copied
    from latticework._store.copies.restoration import Restored


class Upkeep(Searching):
    """What an archive's keeper does."""

    def _settler(
        self,
        key: SecretKey | None,
        attributes: Attributes,
        on_skip: OnSkip,
        device: str,
        threads: int | None,
    ) -> Settler | None:
        """Check the arguments of a call that settles if it has the key."""
        if key is None:
            if attributes is not None:
                raise InputError("`attributes` serve settling, which also needs the secret key")
            return None
        from latticework._search.settler import Settler

        reader = self._reader(None, key, attributes, on_skip, device, threads)
        return Settler(reader, scheduler("cpu", threads), on_skip or warn_of_skip)

    def delete(
        self,
        ids: Iterable[int],
        key: SecretKey | None = None,
        *,
        attributes: Attributes = None,
        on_skip: OnSkip = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """Erase these messages' bodies and hide their keywords, all or none.

        With the secret key the keywords are erased too, and the blocks that had them are settled as
        by `compact`. Sealing a deleted message again does not bring it back.

        Raises:
            NotFound: One of them was never added, or has been deleted.
            OnHold: One of them is on hold.
        """
        settler = self._settler(key, attributes, on_skip, device, threads)
        self._store.delete(message_ids(ids))
        if settler:
            settler.settle_after_deletion()
            self._store.erase_hidden()
            self._warn_of_residue()

    def compact(
        self,
        key: SecretKey | None = None,
        *,
        attributes: Attributes = None,
        on_skip: OnSkip = None,
        progress: Progress | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> int:
        """Erase what is left of deleted messages but their digests, and merge small segments.

        Without the secret key, an open block that has lost a message keeps the rows of its words. A
        warning then says so. With the key, the whole index is first settled, which removes that
        residue and makes it several times smaller. The result is the number of messages settled.

        Args:
            key: The archive's secret key.
            attributes: An attribute key, or several, without which locked mail is not settled.
            on_skip: Called with the name of each message that does not open, and the reason. Its
                whole block stays as it is, and can still be searched. By default that is a warning.
            progress: Called with the work done and its total: in messages while it settles, and
                then in bytes.
            device: Where capsules are opened.
            threads: How many of the CPU's threads to use.
        """
        settler, tell = self._settler(key, attributes, on_skip, device, threads), progress or quiet
        settled = settler.settle_all(tell) if settler else 0
        self._store.compact(tell)
        self._warn_of_residue()
        return settled

    def _warn_of_residue(self) -> None:
        if count := self.info().blocks_with_residue:
            warnings.warn(
                f"{count:,} open block(s) may still show words of deleted messages to the key's "
                "holder, or to a later token; `compact --key` erases them",
                stacklevel=3,
            )

    def verify(self, *, threads: int | None = None, progress: Progress | None = None) -> None:
        """Read the whole archive, and raise FormatError at the first damage. It needs no key.

        `progress` is called with the bytes of index done and their total.
        """
        self._store.verify(threads, progress or quiet)

    def reseal(
        self,
        into: Connection,
        key: SecretKey,
        public: PublicKey | SecretKey,
        *,
        query: str | None = None,
        index: IndexName | None = None,
        attributes: Attributes = None,
        replace: bool = False,
        on_skip: OnSkip = None,
        progress: OnProgress | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Totals:
        """Copy this archive, which `key` opens, into another one that was created for `public`.

        Ids, sources, folders, labels and deletions are kept, and a second call adds only what is
        new. The index is not read, so this also replaces a damaged one. Mail under a policy keeps
        it, but is copied only if `attributes` open it. `on_skip` is told of each message that is
        not copied, whose id is kept free. `public` and `index` are as for `seal`, and `replace`
        and `progress` as for `ingest`. Tags, notes and holds are copied too, and by the first call
        the server's credentials.

        With a `query`, the copy is a part to share. It gets only the hits, with their ids, sources,
        folders and labels, and nothing else of this archive.
        """
        from latticework._seal.pipeline import Sealer
        from latticework._sealed.keys import PublicKey, SecretKey
        from latticework._search.resealing.salvage import reseal
        from latticework._search.resealing.sharing import share

        if not isinstance(into, Connection):
            raise InputError(f"into must be an Archive, not {type(into).__name__}")
        if into.location == self.location:
            raise InputError("an archive cannot be resealed into itself")
        if not isinstance(public, SecretKey):
            expect(public, PublicKey, "public")
        into.check_key(public, "the public key")
        expect(key, SecretKey, "the key")
        reader = self._reader(None, key, attributes, on_skip, device, threads)
        on, workers = scheduler(device, threads), worker_count(None, threads)
        sealer = Sealer(public, on, workers, on_skip or warn_of_skip, None, index)
        if query is None:
            return reseal(reader, into._store, sealer, replace, progress or quiet)
        if public.key_id == self.key_id:
            raise InputError(
                "a part is shared under another key, since this one opens the whole archive",
                hint="have the reviewer run `latticework keygen`, and send you the public key",
            )
        options: dict[str, Any] = {"attributes": attributes, "device": device, "threads": threads}
        hits = self.hits(expect(query, str, "query"), key, detail="id", on_skip=on_skip, **options)
        hits.warn_of_excluded_copies()
        return share(reader, [*hits], into._store, sealer, replace, progress or quiet)

    def _folders(self, other: StrPath) -> tuple[Folder, Path]:
        if is_url(other) or not isinstance(self._store, Folder):
            raise InputError("a backup is made and restored between folders, not through a URL")
        return self._store, Path(path_text(other))

    def backup(
        self, path: StrPath, *, threads: int | None = None, progress: Progress | None = None
    ) -> Copied:
        """Bring the backup in a folder up to this archive's state, while writers go on.

        Both are verified. Only what is new or damaged there is copied, and what has been erased
        here is erased there. The backup is an archive, and goes from one whole state to the next.

        Raises:
            FormatError: This archive is damaged. The backup is left as it was.
            StorageError: The folder holds something else, or mail that this archive has lost.
        """
        from latticework._store.copies.backup import back_up

        return back_up(*self._folders(path), threads, progress or quiet)

    def restore(
        self, into: StrPath, *, threads: int | None = None, progress: Progress | None = None
    ) -> Restored:
        """Put this backup in the place of the archive in a folder, or into a new one.

        What was erased from that archive after the backup stays erased, as far as it can still be
        read. If it holds mail that the backup lacks, or may, it is kept in a folder beside it.

        Raises:
            FormatError: This backup is damaged. Nothing is changed.
            KeyMismatch: The folder holds an archive for another key.
        """
        from latticework._store.copies.restoration import restore

        return restore(*self._folders(into), threads, progress or quiet)
