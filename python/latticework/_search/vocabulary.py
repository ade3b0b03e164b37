"""The keywords of an archive, from the sealed lists of its blocks and from its other messages."""

import warnings
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import takewhile

from latticework._base.errors import Error, LimitExceeded
from latticework._index.segment import BlockList
from latticework._query.families import Family
from latticework._sealed.block_lists import open_word_list
from latticework._sealed.keyring import Locked, Opener, run_beside, run_openers
from latticework._sealed.messages import SealedDocument
from latticework._search.reader import Reader


class Words(list[str]):
    """What `Archive.words` gives: keywords, in sorted order.

    Attributes:
        unlisted: The ids of the messages whose keywords may be missing. Those are under a policy,
            or are not in a block, or their block is very small or has lost a message.
    """

    unlisted: Sequence[int] = ()


def _starting(words: list[str], start: str) -> Iterator[str]:
    """Yield the words of a sorted list that have this start."""
    later = map(words.__getitem__, range(bisect_left(words, start), len(words)))
    return takewhile(lambda word: word.startswith(start), later)


def _keywords_of(openers: list[Opener]) -> list[str]:
    from latticework._text.content import extract

    found = set[str]()
    for document in run_openers(openers):
        if not isinstance(document, Error):
            with suppress(LimitExceeded):  # Its sender has sealed something else than it claims.
                found |= extract(document, keeps_text=False).keywords
    return sorted(found)


class Vocabulary:
    """The words that a reader can learn of. The server does not see which of them are wanted."""

    def __init__(self, reader: Reader) -> None:
        assert reader.key is not None
        self._reader, self._key = reader, reader.key
        self._unlisted = set[int]()
        self._locked = 0

    @cached_property
    def _lists(self) -> list[BlockList]:
        return self._reader.store.word_lists()

    def listed(self) -> Iterator[list[str]]:
        """Yield each block's list. One that does not open leaves its messages unlisted."""
        opener = partial(open_word_list, self._key._body_key, self._reader.store.header.key_id)
        for one in self._lists:
            [words] = run_beside([partial(opener, one.salt, one.sealed)]) if one.sealed else [None]
            self._unlisted.update(one.ids if words is None else ())
            yield words or []

    @property
    def unlisted(self) -> list[int]:
        """The messages that no list covers, once `listed` has been run through."""
        return sorted(self._unlisted)

    def _opened(self, ids: list[int]) -> Iterator[list[str]]:
        """Yield the keywords of these messages, sorted, for a page of them at a time."""
        from latticework._base.workers import ordered_map

        def tasks() -> Iterator[tuple[list[Opener], int]]:
            for page in self._reader.store.pages(ids):
                openers = self._reader.keyring.openers(page)
                self._locked += sum(isinstance(one, Locked) for one in openers)
                size = sum(len(x._body) for *_, x in page if isinstance(x, SealedDocument))
                yield [x for x in openers if x is not None and not isinstance(x, Error)], size

        with closing(ordered_map(_keywords_of, tasks(), self._reader.keyring.workers)) as pages:
            yield from pages

    def words(self, prefix: str) -> Words:
        """Return the listed words with this start."""
        words = Words(sorted({word for some in self.listed() for word in _starting(some, prefix)}))
        words.unlisted = self.unlisted
        return words

    def members(
        self, families: Collection[Family], most_opened: int | None = None
    ) -> dict[Family, set[str]]:
        """Return each family's keywords. Messages in no list are opened, if they are few enough."""
        seen: dict[Family, set[str]] = {family: set() for family in families}

        def take(lists: Iterator[list[str]]) -> None:
            for words in lists:
                for family, found in seen.items():
                    found.update(_starting(words, family.start))

        if families:
            take(self.listed())
            if self._unlisted and (most_opened is None or len(self._unlisted) <= most_opened):
                take(self._opened(self.unlisted))
        if self._locked and most_opened is None:
            warnings.warn(
                f"the words of {self._locked:,} locked message(s) cannot be listed, so those are "
                "searched only for the forms and values that other messages have",
                stacklevel=1,
            )
        return {family: set(filter(family.admits, found)) for family, found in seen.items()}
