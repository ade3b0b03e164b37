"""Sharing: resealing only the hits of a query, for another key."""

from collections.abc import Iterator

from latticework._base.errors import InputError
from latticework._formats.header import labelled_hash
from latticework._seal.pipeline import Sealer
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed import digests
from latticework._sealed.messages import Record, SealedDocument
from latticework._search.reader import Hit, Reader
from latticework._search.resealing.salvage import copy_records, delete_stale
from latticework._store.store import Store

_HALF = 16


def _digest(reader: Reader, number: int, sealed: object = None) -> bytes:
    """Return a message's digest in a shared part.

    The first half, which is all that a gap keeps, follows from the id. So no other message need be
    fetched, and the part holds nothing of one. The second half ties it to this archive's message.
    """
    assert reader.key is not None
    start = "shared message", reader.key._body_key.seeds, number.to_bytes(8, "little")
    body = sealed._body if isinstance(sealed, SealedDocument) else b""
    return labelled_hash(*start, size=_HALF) + labelled_hash(*start, body, size=_HALF)


def _deleted_since(reader: Reader, copy: Store) -> list[bytes]:
    """Return the digests in the copy of what has been deleted here, unless it is another's part."""
    store, pages = reader.store, copy.salvage(range(1, copy.last_id() + 1))
    given = {
        x.id: x.digest
        for page in pages
        for x in page
        if x.digest and not digests.is_placeholder(x.digest)
    }
    last_id, absent = store.last_id(), []
    foreign = [x for x in given if x > last_id or given[x][:_HALF] != _digest(reader, x)[:_HALF]]
    for page in () if foreign else store.pages([*given]):
        for number, _, sealed in page:
            if sealed is None:
                absent.append(number)
            elif (
                isinstance(sealed, SealedDocument)
                and _digest(reader, number, sealed) != given[number]
            ):
                foreign.append(number)
    if foreign:
        raise InputError(
            f"message {foreign[0]} of {copy.name} was not shared from {store.name}",
            hint="ids would clash, so share into a new folder, also after a change of key",
        )
    records = (one for page in (store.salvage(absent) if absent else ()) for one in page)
    return [given[one.id] for one in records if not one.digest.startswith(digests.GAP)]


def share(
    reader: Reader,
    hits: list[Hit],
    copy: Store,
    sealer: Sealer,
    replace: bool,
    progress: OnProgress,
) -> Totals:
    """Seal only these hits into `copy`, and keep the other ids free for a later call."""
    assert sealer.on_skip is not None
    on_skip = sealer.on_skip

    def pages() -> Iterator[list[Record]]:
        following = 1
        for page in reader.store.pages(ids):
            records: list[Record] = []
            for number, _, sealed in page:
                free = range(following, number)
                records += (Record(x, digests.gap_for(_digest(reader, x)), None) for x in free)
                records.append(Record(number, _digest(reader, number, sealed), sealed))
                following = number + 1
            yield records

    deleted = _deleted_since(reader, copy) if copy.last_id() else []
    ids = [hit.id for hit in hits if not hit.is_undecided]
    totals = Totals(expected=max(ids, default=0), lost=len(hits) - len(ids))
    for hit in (hit for hit in hits if hit.is_undecided):
        on_skip(f"message {hit.id}", "it does not open, so whether it is a hit cannot be decided")
    copy_records(reader, pages(), copy, sealer, replace, totals, progress)
    totals.deleted = delete_stale(copy, deleted, on_skip)
    return totals
