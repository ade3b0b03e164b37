"""`Results`: the hits of a search, sorted, folded, cut to a page, or counted."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from latticework._base.arguments import expect, whole_number
from latticework._base.errors import InputError
from latticework._query import Query
from latticework._sealed.messages import Hits
from latticework._search import columns
from latticework._search.reader import Hit, Reader, Wish
from latticework._text.document import Document, Summary
from latticework._text.keywords.fields import addresses

if TYPE_CHECKING:
    from latticework._search.inquiry import Inquiry
    from latticework._search.snippets import Snippet

Sort = Literal["id", "-id", "date", "-date"]
CountBy = Literal["from", "folder", "month"]


class Arrangement(NamedTuple):
    """The order of the hits, whether copies are folded, and which part of the list is wanted."""

    sort: Sort = "id"
    unique: bool = False
    offset: int = 0
    end: int | None = None

    @classmethod
    def of(cls, sort: Sort, unique: bool, offset: int, limit: int | None) -> "Arrangement":
        """Check a caller's arguments."""
        if sort not in ("id", "-id", "date", "-date"):
            raise InputError(f"sort must be 'id', '-id', 'date' or '-date', not {sort!r}")
        start = whole_number(offset, "offset", 0, sys.maxsize)
        most = sys.maxsize if limit is None else whole_number(limit, "limit", 0, sys.maxsize)
        return cls(sort, bool(unique), start, min(start + most, sys.maxsize))


@lru_cache(1 << 14)
def _address(sender: str | None) -> str | None:
    return next((f"{local}@{domain}" for local, domain in addresses(sender or "")), sender)


_COUNTED: dict[str, Callable[[Summary], str | None]] = {
    "from": lambda summary: _address(summary.sender),
    "folder": lambda summary: summary.folder or None,
    "month": lambda summary: summary.date[:7] if summary.date and summary.date[4:] else None,
}


def _folded(hits: Iterable[Hit]) -> list[Hit]:
    """Fold each set of copies into the one that was sealed first."""
    same: dict[object, list[Hit]] = {}
    for hit in hits:
        same.setdefault((hit.summary and hit.summary.fingerprint) or hit.id, []).append(hit)
    return [
        x._replace(copies=tuple(y.id for y in rest)) if rest else x for x, *rest in same.values()
    ]


class Results:
    """What `Archive.hits` gives. Iterating over it opens the messages, and yields a `Hit` for each.

    Attributes:
        candidates: The ids that the search found. With a phrase, some of them may not be hits.
        fields: The names in each hit's `fields`.
    """

    def __init__(
        self,
        _reader: Reader,
        _candidates: Hits,
        _query: Query | None,
        _arrangement: Arrangement,
        _inquiry: "Inquiry | None",
        /,
    ) -> None:
        self._reader, self.candidates, self._query = _reader, _candidates, _query
        self._arrangement, self._inquiry = _arrangement, _inquiry
        self._typed = typed = _reader.wish.fields
        # A name loses its quotes, unless they tell a record's `"id"` from the message's own.
        self.fields = tuple(x if x.strip('"') in typed else x.strip('"') for x in typed)

    def _summarised(self) -> Iterable[Hit]:
        reader = self._reader.wishing(Wish("summary"))
        hits = reader.hits(self.candidates, self.candidates._undecided, self._query)
        return _folded(hits) if self._arrangement.unique else hits

    def _as_sealed(self) -> Iterator[Hit]:
        """Yield the hits by their ids, and open no more than are needed."""
        sort, _, start, end = self._arrangement
        ids, undecided = self.candidates[:: -1 if sort == "-id" else 1], self.candidates._undecided
        if not undecided:
            return self._reader.hits(ids[start:end], (), self._query)
        return islice(self._reader.hits(ids, undecided, self._query), start, end)

    def _as_summarised(self) -> Iterator[Hit]:
        """Yield the hits in an order that needs all the summaries. Those with no date are last."""
        sort, _, start, end = self._arrangement
        sign, wish = -1 if sort.startswith("-") else 1, self._reader.wish

        def place(hit: Hit) -> tuple[bool, float, int]:
            when = (hit.summary.timestamp if hit.summary else None) if sort.endswith("date") else 0
            return when is None, sign * (when or 0), sign * hit.id

        page = sorted(self._summarised(), key=place)[start:end]
        if wish.least != "document":
            yield from (wish.granted(hit, hit.summary) for hit in page)
            return
        opened = self._reader.hits([hit.id for hit in page if hit.summary], (), self._query)
        following = next(opened, None)
        for hit in page:
            if not hit.summary:
                yield hit
            elif following and following.id == hit.id:  # Or else it has just been deleted.
                yield following._replace(copies=hit.copies, is_undecided=hit.is_undecided)
                following = next(opened, None)

    def __iter__(self) -> Iterator[Hit]:
        is_by_id = self._arrangement.sort.endswith("id") and not self._arrangement.unique
        hits = self._as_sealed() if is_by_id else self._as_summarised()
        return self._with_fields(hits) if self.fields else hits

    def _with_fields(self, hits: Iterator[Hit]) -> Iterator[Hit]:
        """Complete the fields. At the end, refuse an unusual name that no hit had."""
        unseen = {x for x in self._typed if x not in columns.USUAL and not x.startswith('"')}
        last = None
        for hit in hits:
            own: dict[str, object] = {"id": hit.id, "copies": [*hit.copies]}
            own |= {
                "snippet": hit.snippet and hit.snippet.text,
                "locked": hit.locked and str(hit.locked),
            }
            if annotations := self._reader.annotations:
                notes = [note.text for note in annotations.notes(hit.id)]
                own |= {"tags": annotations.tags(hit.id), "notes": notes}
            fields = {name: own.get(name, hit.fields.get(name)) for name in self._typed}
            unseen = {name for name in unseen if fields[name] is None}
            last = hit.id if hit.fields else last
            yield hit._replace(fields=dict(zip(self.fields, fields.values(), strict=True)))
        if last and unseen:
            documents = (x.document for x in self._reader.wishing(Wish()).hits([last]))
            records = (x._record() for x in documents if x and x.kind != "mail")
            others = [field.name for record in records for field in record.fields()]
            raise columns.unknown_column(min(unseen), f"no hit has a field {min(unseen)}", others)

    def count_by(self, what: CountBy) -> dict[str | None, int]:
        """Count all the hits by their sender's address, their folder or their month.

        Months come in order, and the others with the most hits first. None, which is last, counts
        the hits that have no such value or are locked. With `unique`, copies count once.
        """
        if what not in _COUNTED:
            raise InputError(f"hits are counted by 'from', 'folder' or 'month', not {what!r}")
        counts = Counter(hit.summary and _COUNTED[what](hit.summary) for hit in self._summarised())
        is_timeline = what == "month"
        order = sorted(counts, key=lambda x: (x is None, 0 if is_timeline else -counts[x], x or ""))
        return {value: counts[value] for value in order}

    def warn_of_excluded_copies(self) -> None:
        """Warn if a hit is a copy of a message that the query leaves out for its tag."""
        if not self._query or not (
            excluded := self._query.excluded_ids.difference(self.candidates)
        ):
            return
        others = self._reader.wishing(Wish("summary")).hits(sorted(excluded))
        marked = {hit.summary.fingerprint for hit in others if hit.summary} - {""}
        if ids := [
            x.id for x in self._summarised() if x.summary and x.summary.fingerprint in marked
        ]:
            warnings.warn(
                f"{len(ids):,} of the hits, {' '.join(map(str, ids[:50]))}, are copies of messages "
                "that the query leaves out for a tag; tag them too to withhold them",
                stacklevel=2,
            )

    def other_forms(self) -> dict[str, list[str]]:
        """Return, for each bare word of the query, the archive's other words with the same stem."""
        query = self._query
        return (
            self._inquiry.other_forms(query) if self._inquiry and query and query.bare_words else {}
        )

    def snippet(self, document: Document) -> "Snippet":
        """Return the words of a document around the query's terms, or else how it begins."""
        from latticework._search.snippets import snippet_of

        finders = self._query.finders if self._query else ()
        return snippet_of(expect(document, Document, "the document"), finders)

    def marks(self, text: str, field: str = "") -> list[tuple[int, int]]:
        """Return where the query's terms stand in `text`, which is a body or else that field."""
        from latticework._search.snippets import marks_in

        finders = self._query.finders if self._query else ()
        return marks_in(text, [one for one in finders if one.field in ("", field)])
