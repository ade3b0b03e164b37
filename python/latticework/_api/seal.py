"""`seal`, which turns documents into batches for an archive, and the calls that go with it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from latticework._api.archive import Archive
from latticework._base.arguments import expect, expect_many
from latticework._base.compute import scheduler, worker_count
from latticework._base.errors import InputError
from latticework._base.files import StrPath, path_text, state_folder
from latticework._base.secrecy import discreet
from latticework._formats.header import labelled_hash
from latticework._index.layout import IndexName
from latticework._seal.batches import Batches
from latticework._seal.pipeline import OnSkip, Sealer
from latticework._seal.sealer_key import load_sealer_key, sealer_key_path
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed.batch import SealedBatch
from latticework._sealed.keys import PublicKey, SecretKey
from latticework._store.store import is_url
from latticework._text.document import Document
from latticework._text.keywords.fields import check_label

if TYPE_CHECKING:
    from distributed import Client

    from latticework import abe


def _checked_policy(
    authority: abe.PublicKey | None, policy: str | abe.Policy | None
) -> abe.Policy | None:
    """Return the policy that the arguments `authority` and `policy` name, if any."""
    if authority is None and policy is None:
        return None
    from latticework.abe._policy import Policy, policy_for

    if authority is None and isinstance(policy, Policy):
        return policy
    if authority is None or policy is None:
        raise InputError("`authority` and `policy` go together, and only one was given")
    return policy_for(authority, policy)


@discreet
def seal(
    documents: Iterable[Document],
    public: PublicKey | SecretKey,
    *,
    index: IndexName | None = None,
    labels: Iterable[str] = (),
    authority: abe.PublicKey | StrPath | None = None,
    policy: str | abe.Policy | None = None,
    sealer_key: StrPath | None = None,
    on_skip: OnSkip | None = None,
    device: str = "auto",
    threads: int | None = None,
    workers: int | None = None,
    cluster: str | Client | None = None,
    flush_after: float = 2,
) -> Iterable[SealedBatch]:
    """Seal documents lazily, in bounded memory. It needs no secret key.

    Pass the result straight to `Archive.add`, which then skips what it holds before that is
    encrypted. A document is known again by its `identity`: `read` gives it one, and one that you
    make yourself is new every time unless you give it one.

    Args:
        documents: Any iterable of `Document`, such as `read(path)`.
        public: The archive's public key, which seals open blocks. Its secret key may be given
            instead, and seals settled blocks, which are several times smaller.
        index: "blocks", or "pairs" for a row for each keyword of each message. By default it is
            blocks, unless the archive has so far held only pairs.
        labels: Words by which `label:` finds each of these documents, also those that the archive
            has already.
        authority: The public key of the authority whose attributes `policy` names, or its file.
            With a file, a long run moves to each new epoch as soon as that file has it.
        policy: Who may open these documents. The archive's secret key then does not, though its
            holder can still test any word against them. An `abe.Policy` needs no `authority`.
        sealer_key: The file with the secret by which this sealer recognises a message again. It is
            made on first use, by default in the user's state folder. If the archive has mail by
            then, a warning says that this mail will not be recognised.
        on_skip: Called with the source and the reason for a document that cannot be sealed, which
            is then left out, and gets the id 0. Without it such a document raises LimitExceeded.
        device: Where keywords are encrypted.
        threads: How many threads do that; by default, all cores.
        workers: How many processes parse; 0 parses in this one.
        cluster: A Dask scheduler's address, or a `Client`, whose workers then do the sealing. They
            and the scheduler see the plain text and the public key, but no other key.
        flush_after: While `documents` is silent, `Archive.add` commits what it has given within so
            many seconds. If you iterate over the batches yourself, that holds for `read`; any
            other iterator must first give its next document.
    """
    if not isinstance(public, SecretKey):
        expect(public, PublicKey, "the key")
    if not isinstance(flush_after, Real) or not 0 <= float(flush_after) <= 1e6:
        raise InputError(f"flush_after must be a number of seconds, not {flush_after!r}")
    added = tuple(expect_many(labels, "labels"))
    for label in added:
        check_label(expect(label, str, "a label"))
    key_path = sealer_key_path(sealer_key)
    if os.path.lexists(key_path):
        load_sealer_key(key_path)  # A wrong file is refused before anything is read.
    on = scheduler(device if cluster is None else "cpu", threads)
    path = None
    if isinstance(authority, str | os.PathLike):
        from latticework.abe import PublicKey as AuthorityKey

        authority = AuthorityKey.load(path := Path(path_text(authority)).absolute())
    job = public, on, worker_count(workers, threads), on_skip, _checked_policy(authority, policy)
    sealer = Sealer(*job, index, path)
    if cluster is not None:
        from latticework._cluster import cluster_sealer, link

        sealer = cluster_sealer.ClusterSealer(
            *job, index, path, link=link.Link(cluster), device=device, threads=threads
        )
    documents = expect_many(documents, "documents")
    return Batches(documents, added, sealer, key_path, float(flush_after))


def estimate(
    batches: Iterable[SealedBatch],
    archive: Archive | None = None,
    *,
    replace: bool = False,
    progress: OnProgress | None = None,
) -> tuple[Totals, int]:
    """Count what adding the result of `seal` to an archive would store, and write nothing.

    It returns the totals, and how many of their bytes would be index. With no archive, everything
    counts as new. `replace` and `progress` are as for `Archive.ingest`.
    """
    if not isinstance(batches, Batches):
        raise InputError(f"an estimate needs the result of `seal`, not {type(batches).__name__}")
    store = None if archive is None else expect(archive, Archive, "the archive")._store
    return batches._estimate(store, replace, progress)


def follow_cursor(source: StrPath, archive: StrPath) -> Path:
    """Return the usual `cursor` for `read` to follow a file into an archive, as the command does.

    It is in the user's state folder, under a name that depends on both.
    """
    place = path_text(archive).rstrip("/") if is_url(archive) else Path(archive).absolute()
    names = map(os.fsencode, (Path(path_text(source)).absolute(), place))
    return state_folder() / "follow" / f"{labelled_hash('cursor', *names, size=16).hex()}.cursor"
