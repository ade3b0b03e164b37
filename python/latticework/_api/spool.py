"""`Spool`, which lets a sender go on sealing while its server is away."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from latticework._api.locations import session_for
from latticework._base.arguments import expect
from latticework._base.errors import InputError, NoArchive
from latticework._base.files import StrPath, path_text
from latticework._base.secrecy import discreet
from latticework._http.client.remote import Remote
from latticework._http.client.spool_folder import SpoolFolder
from latticework._seal.batches import add_batches
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed.batch import SealedBatch
from latticework._sealed.keys import PublicKey
from latticework._store.store import is_url
from latticework._text.keywords.words import FIRST_RULE


def _warn(name: str, reason: str) -> None:
    warnings.warn(f"set aside {name}: {reason}", stacklevel=2)


class Spool:
    """A folder where sealed batches, never plain text, wait while a server is away.

    `len` counts the batches that wait. One that the server refuses for what it holds is renamed to
    NAME.refused, with a warning, so that it does not hold up the others.

    Args:
        folder: It is made if it is not there. Several processes may share it.
        url: The server. If it has no archive yet, one is made, if the credential allows that.
        public: The archive's public key.
        credential: By default LATTICEWORK_CREDENTIAL.
        ca_file: As for `Archive.open`.
        on_skip: Called with the name of a refused batch and the reason, in place of the warning.
    """

    @discreet
    def __init__(
        self,
        folder: StrPath,
        url: str,
        public: PublicKey,
        *,
        credential: str | None = None,
        ca_file: StrPath | None = None,
        on_skip: Callable[[str, str], None] | None = None,
    ) -> None:
        header = expect(public, PublicKey, "the key")._header._replace(rule=FIRST_RULE)
        if not is_url(url):
            raise InputError(f"a spool is for a server's URL, and {url} is a folder")
        session, path = session_for(url, credential, ca_file), Path(path_text(folder))

        def connect(seconds: float | None) -> Remote:
            try:
                return Remote(session.impatient(seconds))
            except NoArchive:
                return Remote.create(session.impatient(seconds), header)

        self._folder = SpoolFolder(path, session.url, header, connect, on_skip or _warn)

    def add(
        self, batches: Iterable[SealedBatch] = (), *, progress: OnProgress | None = None
    ) -> Totals:
        """Write each batch to the folder, and send all that waits whenever the server is there.

        It returns once all are on disk, here or there. Call it again, with no batches, to retry.
        `progress` is as for `Archive.ingest`.
        """
        return add_batches(self._folder, batches, False, progress)

    def close(self) -> None:
        """Disconnect. What waits stays in the folder."""
        self._folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._folder.waiting())

    def __bool__(self) -> bool:
        return True
