"""`Reader`: opening the hits of a search, and deciding their phrases."""

from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from latticework._base.errors import FormatError, InputError, LimitExceeded
from latticework._query import Query
from latticework._sealed.block_lists import open_summaries, summary_in
from latticework._sealed.keyring import Keyring, Locked, Opener, run_beside, run_openers
from latticework._sealed.keys import SecretKey
from latticework._sealed.messages import SealedDocument
from latticework._sealed.token import Token
from latticework._search import columns
from latticework._store.store import Store
from latticework._text.document import Document, Summary

if TYPE_CHECKING:
    from latticework._search.annotations import Annotations
    from latticework._search.snippets import Snippet

# The first hits are opened in this process, since the caller may want no more. Worker processes
# take the rest if there are enough of them to repay their start.
_FIRST_HITS = 256
_HITS_WORTH_WORKERS = 2000
_SUMMARISED_TOGETHER = 16_384

Detail = Literal["document", "summary", "id"]


class Hit(NamedTuple):
    """A message that satisfies a query, or may.

    Attributes:
        id: Its id in the archive.
        is_undecided: True if it has the words of a phrase, but the reader's keys cannot show
            whether they stand together.
        document: The message, if that was asked for and it opens.
        summary: Its source, date, sender and subject, if those were asked for and it opens.
        locked: The reason, if none of the reader's keys fits it.
        snippet: The words around the query's terms, if those were asked for and it opens.
        copies: The ids of its copies among the hits, if those are folded into it.
        fields: The value of each of the fields that were asked for, which may be None.
    """

    id: int
    is_undecided: bool = False
    document: Document | None = None
    summary: Summary | None = None
    locked: Locked | None = None
    snippet: "Snippet | None" = None
    copies: tuple[int, ...] = ()
    fields: Mapping[str, object] = {}


class Wish(NamedTuple):
    """How much of each hit is wanted."""

    detail: Detail = "document"
    has_snippet: bool = False
    fields: tuple[str, ...] = ()

    @classmethod
    def of(cls, detail: Detail, has_snippet: bool = False, fields: Iterable[str] = ()) -> "Wish":
        """Check a caller's arguments."""
        if detail not in ("document", "summary", "id"):
            raise InputError(f"detail must be 'document', 'summary' or 'id', not {detail!r}")
        names = columns.checked(fields)
        return cls(detail, bool(has_snippet) or "snippet" in names, names)

    @property
    def least(self) -> Detail:
        """What has to be known of a message in order to grant it."""
        if self.detail == "document" or self.has_snippet or columns.needs_the_document(self.fields):
            return "document"
        return "summary" if set(self.fields) - set(columns.OF_THE_HIT) else self.detail

    def granted(self, hit: Hit, summary: Summary | None, document: Document | None = None) -> Hit:
        """Return the hit with what is wanted of its summary and its document."""
        return hit._replace(
            document=document if self.detail == "document" else None,
            summary=summary if self.detail == "summary" else None,
            fields=columns.values(self.fields, summary, document) if self.fields else hit.fields,
        )


def as_skip(number: int, why: Exception) -> tuple[str, str]:
    """Return the name and the reason that `on_skip` takes for a message."""
    name = f"message {number}"
    return name, str(why).removeprefix(f"{name} ")


class _Job(NamedTuple):
    hit: Hit
    open: Opener


class _Outcome(NamedTuple):
    hit: Hit | None  # None if it is shown to be false, or has been deleted since the search.
    problem: FormatError | LimitExceeded | None = None


def _examine(query: Query | None, wish: Wish, jobs: list[_Job]) -> Iterator[_Outcome]:
    for (hit, _), document in zip(jobs, run_openers([job.open for job in jobs]), strict=True):
        if isinstance(document, FormatError):
            yield _Outcome(hit, document)
            continue
        try:
            if query is not None and hit.is_undecided:
                from latticework._text.content import extract

                if not query.matches(extract(document)):
                    yield _Outcome(None)
                    continue
                hit = Hit(hit.id)
            if wish.has_snippet:
                from latticework._search.snippets import snippet_of

                hit = hit._replace(snippet=snippet_of(document, query.finders if query else ()))
            needs_summary = wish.detail == "summary" or wish.fields
            yield _Outcome(
                wish.granted(hit, document.summary() if needs_summary else None, document)
            )
        except LimitExceeded as error:
            yield _Outcome(hit, error)


def _examine_all(query: Query | None, wish: Wish, jobs: list[_Job]) -> list[_Outcome]:
    return list(_examine(query, wish, jobs))


class Reader:
    """An archive, the keys that open its messages, and how much of each hit is wanted."""

    def __init__(
        self,
        store: Store,
        key: SecretKey | None,
        keyring: Keyring,
        wish: Wish,
        on_skip: Callable[[str, str], None],
    ) -> None:
        self.store, self.key, self.keyring = store, key, keyring
        self.wish = wish
        self.annotations: Annotations | None = None  # If the wish has fields that need them.
        self._on_skip = on_skip

    def wishing(self, wish: Wish) -> "Reader":
        """Return a reader that wants something else of each hit."""
        return Reader(self.store, self.key, self.keyring, wish, self._on_skip)

    def query_of(self, token: Token) -> Query | None:
        """Return the query behind a token, if the reader has to decide it and can."""
        return self.key._query_of(token) if self.key and not token.exact else None

    def hits(
        self, ids: Sequence[int], undecided: Container[int] = (), query: Query | None = None
    ) -> Generator[Hit]:
        """Yield these candidates in order, except those that are undecided and fail the query.

        Senders are not authenticated, so a message may not open. That is reported to `on_skip`,
        and it stays a hit.
        """
        done = 0
        if self.wish.least == "summary" and self.key and len(ids) > _FIRST_HITS:
            yield from self._opened(ids[: (done := _FIRST_HITS)], undecided, query, {})
            while some := ids[done : done + _SUMMARISED_TOGETHER]:
                if not (listed := self._listed([x for x in some if x not in undecided])):
                    break  # The rest are opened in one go, so that workers start only once.
                yield from self._opened(some, undecided, query, listed)
                done += len(some)
        yield from self._opened(ids[done:], undecided, query, {})

    def _listed(self, ids: list[int]) -> dict[int, str]:
        """Return the lines that settled blocks have for these messages among their summaries."""
        assert self.key is not None
        root, wanted, lists = self.key._word_root, set(ids), self.store.summaries(ids)
        opened = run_beside([partial(open_summaries, root, x.salt, x.sealed) for x in lists])
        pairs = (zip(x.ids, lines, strict=False) for x, lines in zip(lists, opened, strict=True))
        return {n: line for some in pairs for n, line in some if line and n in wanted}

    def _opened(
        self,
        ids: Sequence[int],
        undecided: Container[int],
        query: Query | None,
        listed: dict[int, str],
    ) -> Generator[Hit]:
        least = self.wish.least

        def must_open(number: int) -> bool:
            if least == "id":
                return query is not None and number in undecided
            return number not in listed

        with closing(self._outcomes(list(filter(must_open, ids)), undecided, query)) as outcomes:
            for number in ids:
                if number in listed:
                    summary = summary_in(listed[number])
                    hit = Hit(number, summary=summary)
                    yield self.wish.granted(hit, summary) if self.wish.fields else hit
                elif not must_open(number):
                    yield Hit(number, number in undecided)
                else:
                    found, problem = next(outcomes)
                    if problem is not None:
                        self._on_skip(*as_skip(number, problem))
                    if found is not None:
                        yield found

    def _pages(
        self, ids: list[int], undecided: Container[int]
    ) -> Iterator[tuple[list[_Job | _Outcome], int]]:
        """Yield what there is to do for each hit, a page at a time, with the page's size."""
        for page in self.store.pages(ids):
            steps: list[_Job | _Outcome] = []
            for (number, _, _), opener in zip(page, self.keyring.openers(page), strict=True):
                hit = Hit(number, number in undecided)
                if isinstance(opener, Locked):
                    steps.append(_Outcome(hit._replace(locked=opener)))
                elif isinstance(opener, FormatError):
                    steps.append(_Outcome(hit, opener))
                else:
                    steps.append(_Job(hit, opener) if opener else _Outcome(None))
            yield steps, sum(len(x._body) for *_, x in page if isinstance(x, SealedDocument))

    def _outcomes(
        self, ids: list[int], undecided: Container[int], query: Query | None
    ) -> Generator[_Outcome]:
        """Open these messages, and yield the outcome for each, in order and in bounded memory."""
        workers = self.keyring.workers
        split = _FIRST_HITS if len(ids) >= _HITS_WORTH_WORKERS and workers else len(ids)
        for steps, _ in self._pages(ids[:split], undecided):
            examined = _examine(query, self.wish, [x for x in steps if isinstance(x, _Job)])
            yield from (next(examined) if isinstance(x, _Job) else x for x in steps)
        if split == len(ids):
            return
        from latticework._base.workers import ordered_map

        waiting: deque[list[_Job | _Outcome]] = deque()

        def tasks() -> Iterator[tuple[list[_Job], int]]:
            for steps, size in self._pages(ids[split:], undecided):
                waiting.append(steps)
                yield [x for x in steps if isinstance(x, _Job)], size

        work = partial(_examine_all, query, self.wish)
        with closing(ordered_map(work, tasks(), workers)) as pages:
            for done in map(iter, pages):
                yield from (next(done) if isinstance(x, _Job) else x for x in waiting.popleft())
