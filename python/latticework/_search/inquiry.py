"""`Inquiry`: a typed query on its way to candidates. It is expanded, sent, and checked."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from latticework._base.errors import Error, LimitExceeded
from latticework._query import Query
from latticework._query.families import Family, Stem, Thread, keywords_of_thread
from latticework._query.shape import MAX_KEYWORDS, Shape
from latticework._sealed.messages import Hits
from latticework._sealed.token import Token, fits_a_scoped_token
from latticework._search.reader import Reader
from latticework._text.keywords.words import RULE_VERSION

if TYPE_CHECKING:
    from latticework._search.vocabulary import Vocabulary

MOST_EXPANDED = 1 << 16  # Keywords of one query.
_MOST_OPENED_FOR_ADVICE = 256


class Inquiry:
    """Asks an archive on behalf of the holder of its secret key.

    If all the archive is settled, its tokens are scoped, so that they are of no use on later mail.
    """

    def __init__(self, reader: Reader, device: str, threads: int | None) -> None:
        assert reader.key is not None
        self._reader, self._key, self._store = reader, reader.key, reader.store
        self._device, self._threads = device, threads

    @cached_property
    def _vocabulary(self) -> "Vocabulary":
        from latticework._search.vocabulary import Vocabulary

        return Vocabulary(self._reader)

    @cached_property
    def _salts(self) -> bytes:
        salts, is_everything = self._store.scope()
        return salts if is_everything else b""

    def _scope_for(self, keywords: int) -> bytes:
        return self._salts if fits_a_scoped_token(keywords, self._salts) else b""

    def _is_overtaken(self, answers: list[Hits]) -> bool:
        """Tell whether the archive has outgrown the scope meanwhile, and if so, drop the scope."""
        if is_overtaken := any(hits.uncovered for hits in answers):
            self._salts = b""
        return is_overtaken

    def _having_any(
        self, groups: Sequence[Sequence[str]], rule: int
    ) -> tuple[list[set[int]], Hits]:
        """Return who has any keyword of each group, and the answer that covers the fewest messages.

        An empty group gives every message. A large one takes several tokens.
        """
        parts = [
            (index, group[first : first + MAX_KEYWORDS])
            for index, group in enumerate(groups)
            for first in range(0, len(group) or 1, MAX_KEYWORDS)
        ]
        while True:
            tokens = [
                self._key._token_for_any(words, rule, self._scope_for(len(words)), self._threads)
                for _, words in parts
            ]
            answers = self._store.search(tokens, self._device, self._threads)
            if not self._is_overtaken(answers):
                break
        found = [set[int]() for _ in groups]
        for (index, _), hits in zip(parts, answers, strict=True):
            found[index].update(hits)
        return found, min(answers, key=lambda hits: hits._last_id)

    def _message_ids(self, ids: set[int]) -> set[str]:
        """Return the Message-IDs that these messages have or refer to."""
        from latticework._text.mail import facts

        names = set[str]()
        for page in self._store.pages(sorted(ids)):
            for document in self._reader.keyring.open(page):
                if isinstance(document, Error):
                    warnings.warn(f"a thread may go on unseen, since {document}", stacklevel=1)
                elif document is not None:
                    head = document._head()
                    names.update([facts.message_id(head), *facts.links(head)])
        return names - {""}

    def _thread(self, first: int | str) -> list[str] | int:
        """Return a thread's keywords, by following its links, or a message that has no link."""
        met, names = set[int](), set[str]()
        new = {first} if isinstance(first, str) else self._message_ids({first})
        if isinstance(first, int) and not new:
            [[record]] = self._store.pages([first])
            return first if record.sealed else []
        while new:
            names |= new
            [found], _ = self._having_any([keywords_of_thread(sorted(new))], RULE_VERSION)
            new, met = self._message_ids(found - met) - names, met | found
        return keywords_of_thread(sorted(names))

    def with_threads(self, query: Query) -> Query:
        """Return the query with only its threads expanded."""
        threads = (family for family in query.families if isinstance(family, Thread))
        return query.expanded({family: self._thread(family.first) for family in threads})

    def expanded(self, query: Query) -> Query:
        """Return the query with the keywords that the archive has for each of its families."""
        if not query.families:
            return query
        listed = [family for family in query.families if not isinstance(family, Thread)]
        words = self._vocabulary.members(listed)
        if sum(map(len, words.values())) > MOST_EXPANDED:
            largest = max(words, key=lambda family: len(words[family]))
            raise LimitExceeded(
                f"{query.families[largest].text} stands for {len(words[largest]):,} keywords, and "
                f"the limit for one query is {MOST_EXPANDED:,}",
                hint="give more of the word, or a narrower range",
            )
        return self.with_threads(query).expanded(words)

    def _at_once(self, query: Query, fields: list[list[int]]) -> tuple[Hits, list[bool]]:
        while True:
            token = self._key._token_of(query, self._threads, self._scope_for(len(query.keywords)))
            others = [  # These have the same probes, and so cost no more scanning.
                Token(
                    token._header,
                    Shape.any_of(len(x)),
                    [token._probes[i] for i in x],
                    b"",
                    token._salts,
                )
                for x in fields
            ]
            hits, *matches = self._store.search([token, *others], self._device, self._threads)
            if not self._is_overtaken([hits]):
                return hits, [*map(bool, matches)]

    def _in_parts(self, query: Query, fields: list[list[int]]) -> tuple[Hits, list[bool]]:
        """Answer a query that is too large for one token, or has tags, by combining answers."""
        shape, groups = query.in_groups()
        keywords = [group for group in groups if isinstance(group, tuple)]
        having, oldest = self._having_any(keywords or [()], query.rule)
        answers = dict(zip(keywords, having, strict=False))
        found = [answers[group] if isinstance(group, tuple) else set(group) for group in groups]
        certain, possible = shape.evaluate(found, lambda: self._having_any([()], query.rule)[0][0])
        ids = sorted(number for number in possible if number <= oldest._last_id)
        hits = Hits._of(ids, shape.exact, possible - certain, oldest._last_id, (), oldest.outdated)
        matched = {x for group, some in answers.items() if some for x in group}
        return hits, [any(query.keywords[i] in matched for i in indices) for indices in fields]

    def candidates(self, query: Query) -> Hits:
        """Search for an expanded query. Raises QueryError if no message has one of its fields."""
        fields = {
            field: [i for i, x in enumerate(query.keywords) if x.startswith(f"{field.text}:")]
            for field in query.unusual_fields
            if field.text != "thread" or not (query.threads or query.has_ids)
        }
        asked = {field: indices for field, indices in fields.items() if indices}
        answer = self._at_once if query.fits_a_token and not query.has_ids else self._in_parts
        hits, matches = answer(query, [*asked.values()])
        matched = {field for field, is_met in zip(asked, matches, strict=True) if is_met}
        if unseen := [field for field in fields if field not in matched]:
            from latticework._search.field_check import require_fields

            require_fields(self._reader, self._vocabulary, unseen, hits)
        return hits

    def other_forms(self, query: Query) -> dict[str, list[str]]:
        """Return, for each bare word that has some, the other listed words with its stem."""
        stems: dict[str, Family] = {x: Stem.of("", x, None) for x in query.bare_words}
        found = self._vocabulary.members(stems.values(), _MOST_OPENED_FOR_ADVICE)
        forms = {x: sorted(found[stem].difference(query.keywords)) for x, stem in stems.items()}
        return {word: others for word, others in forms.items() if others}
