"""What a resealed archive gets from the old one besides its mail."""

import warnings

from latticework._base.errors import AccessDenied, FormatError
from latticework._seal.pipeline import OnSkip
from latticework._sealed.annotation import KEY_HOLDER
from latticework._sealed.keys import PublicKey, SecretKey
from latticework._search.annotation_cipher import AnnotationOpener, AnnotationSealer
from latticework._search.annotations import pages
from latticework._search.reader import Reader
from latticework._store.store import Store


def copy_credentials(old: Store, new: Store) -> int:
    """Add the old credentials whose names are free in the new archive, and return their number."""
    try:
        wanted = {x: one for x, one in old.credentials().by_hash().items() if not one.has_expired}
        present = new.credentials().by_hash() if wanted else {}
        names = {one.name for one in present.values()}
        missing = {
            x: one for x, one in wanted.items() if x not in present and one.name not in names
        }
        for sha256, one in missing.items():
            new.credentials().add(one.name, one.roles, sha256, one.expires)
    except (AccessDenied, FormatError) as error:
        warnings.warn(f"the credentials were not copied: {error}", stacklevel=4)
        return 0
    return len(missing)


def _new_ids(old: Store, new: Store, ids: set[int]) -> dict[int, int]:
    """Return the id in the new archive of each of these messages that it has."""
    found: dict[int, int] = {}
    for page in old.salvage(sorted(ids)):
        known = new.known([record.digest for record in page if record.digest])
        pairs = ((record.id, known.get(record.digest)) for record in page)
        found |= {number: one.id for number, one in pairs if one and one.policy is not None}
    return found


def _copy_review(reader: Reader, new: Store, key: PublicKey | SecretKey) -> None:
    assert reader.key is not None
    old, opener, sealer = reader.store, AnnotationOpener(reader.key), AnnotationSealer(key)
    annotations, held = [one for page in pages(old) for one in page.annotations], old.held()
    ids = _new_ids(old, new, {one.id for one in annotations}.union(held) - {KEY_HOLDER})
    present = {one[:2] for page in (pages(new) if annotations else ()) for one in page.annotations}
    copies = [
        sealer.seal(ids[one.id], change, one.mark)
        for one, change in zip(annotations, opener.open(annotations), strict=True)
        if change and one.id in ids and (ids[one.id], one.mark) not in present
    ]
    if copies:
        new.annotate(sealer.keys + copies)
    if held := [ids[number] for number in held if number in ids]:
        new.hold(held, True)


def copy_review(reader: Reader, new: Store, key: PublicKey | SecretKey, on_skip: OnSkip) -> None:
    """Give the new archive's messages the tags, notes and holds that they lack."""
    try:
        _copy_review(reader, new, key)
    except (AccessDenied, FormatError) as error:
        on_skip("the tags, notes and holds", str(error))
