"""The part of `Archive` that searches it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from latticework._api.archive.connection import Connection
from latticework._base.arguments import expect, expect_many, message_ids, whole_number
from latticework._base.compute import scheduler
from latticework._base.errors import InputError, LimitExceeded
from latticework._base.files import StrPath
from latticework._sealed.messages import Hits
from latticework._sealed.token import Token, fits_a_scoped_token

if TYPE_CHECKING:
    from latticework._api.archive.connection import Attributes, OnSkip
    from latticework._query import Query
    from latticework._query.terms import Tags
    from latticework._sealed.keys import SecretKey
    from latticework._search.reader import Detail
    from latticework._search.results import Results, Sort
    from latticework._search.vocabulary import Words
    from latticework._search.watcher import Cursor, Watch
    from latticework._text.document import Document


def _unstemmed(token: Token, stem: str | None) -> Token:
    if stem is not None:
        raise InputError("a token's words are fixed, so `stem` goes with a query")
    return token


class Searching(Connection):
    """Tokens, searches and watching."""

    def search(self, token: Token, *, device: str = "auto", threads: int | None = None) -> Hits:
        """Return the ids of the messages that satisfy the token's query, oldest first.

        Whoever runs this learns which messages matched. With a phrase, see `Hits.exact`, and with
        a scoped token, `Hits.uncovered`.

        Raises:
            KeyMismatch: The token and the archive were made for different keys.
            InputError: The token is of format version 1, and the archive has a settled block; or
                the archive has mail of an older keyword rule than the query needs.
            FormatError: The archive is damaged. Damage never looks like a lack of hits.
        """
        return self.search_many([token], device=device, threads=threads)[0]

    def search_many(
        self, tokens: Iterable[Token], *, device: str = "auto", threads: int | None = None
    ) -> list[Hits]:
        """Return what `search` would for each token, from one pass over the index."""
        checked = [expect(token, Token, "a token") for token in expect_many(tokens, "tokens")]
        for token in checked:
            self._store.check_key(token._header, "the token")
        return self._store.search(checked, device, threads)

    def token(
        self,
        query: str,
        key: SecretKey,
        *,
        stem: str | None = None,
        attributes: Attributes = None,
        threads: int | None = None,
    ) -> Token:
        """Return a token as `SecretKey.token` does, for a query that may have terms like `hedg*`.

        Those stand for the words that the archive has now, and a warning says so. `stem` and
        `attributes` are as for `hits`.
        """
        parsed = self._standing(query, key, stem, attributes, threads)
        if terms := " ".join(
            dict.fromkeys(
                f"{x.field}:{term.text}".lstrip(":") for x, term in parsed.families.items()
            )
        ):
            warnings.warn(
                f"for {terms} the token holds only what {self._store.name} has now, "
                "and so misses words that come with later mail",
                stacklevel=2,
            )
        return key._token_of(parsed, threads)

    def _standing(
        self,
        query: str,
        key: SecretKey,
        stem: str | None,
        attributes: Attributes,
        threads: int | None,
    ) -> Query:
        """Parse and expand the query of a token that will be kept."""
        from latticework._sealed.keys import SecretKey, standing_query
        from latticework._search.inquiry import Inquiry

        reader = self._reader(
            query, expect(key, SecretKey, "the key"), attributes, None, "auto", threads
        )
        parsed = Inquiry(reader, "auto", threads).expanded(standing_query(query, stem))
        if not parsed.fits_a_token:
            raise LimitExceeded(
                f"the query stands for {len(parsed.keywords):,} keywords, and a token holds 1,024",
                hint="give more of the word, or search with the key",
            )
        return parsed

    def scoped_token(
        self, query: str, key: SecretKey, *, stem: str | None = None, attributes: Attributes = None
    ) -> Token:
        """Return a token that searches only the blocks that are settled now, and never later mail.

        Even with the public key, nobody can guess its words. A block that is settled again, as
        after a deletion, leaves its scope.

        Raises:
            InputError: The archive has no settled block.
            QueryError: As for `token`.
        """
        parsed, (salts, _) = self._standing(query, key, stem, attributes, None), self._store.scope()
        if not salts:
            hint = "settle it first: latticework compact ARCHIVE --key NAME.key"
            raise InputError(
                f"{self._store.name} has no settled block for a token's scope", hint=hint
            )
        if not fits_a_scoped_token(len(parsed.keywords), salts):
            raise LimitExceeded("with so many keywords and blocks, the token would pass 8 MiB")
        return key._token_of(parsed, None, salts)

    def words(self, key: SecretKey, prefix: str = "") -> Words:
        """Return the keywords that start with `prefix`, from the sealed word lists of its blocks.

        Whoever sealed a block wrote its list, so a word here need not have a hit. `Words.unlisted`
        names the messages that no list covers. The server does not learn the prefix.
        """
        from latticework._sealed.keys import SecretKey
        from latticework._search.vocabulary import Vocabulary

        reader = self._reader(None, expect(key, SecretKey, "the key"), None, None, "auto", None)
        return Vocabulary(reader).words(expect(prefix, str, "the prefix"))

    def _tags(self, key: SecretKey) -> Tags:
        return self._annotations_for(key)._for_a_query()

    def hits(
        self,
        query: str | Token | Iterable[int],
        key: SecretKey | None = None,
        *,
        attributes: Attributes = None,
        detail: Detail = "document",
        stem: str | None = None,
        sort: Sort = "id",
        unique: bool = False,
        offset: int = 0,
        limit: int | None = None,
        snippets: bool = False,
        fields: Iterable[str] = (),
        on_skip: OnSkip = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Results:
        """Search now, and open the messages one by one as the result is iterated over.

        Unlike `find` it holds few messages at a time, and yields a `Hit` for locked ones too.

        Args:
            query: A query, its token, or the ids of the messages that are wanted.
            key: The archive's secret key. It makes the token for a query, decides phrases, and
                opens the messages that have no policy.
            attributes: An attribute key, or several, for messages under a policy.
            detail: Whether each hit has its "document", only its "summary", or only its "id".
            stem: A language, such as "english". Each bare word then finds all with its stem.
            sort: "id" for the order of sealing, or "date". A minus sign before it reverses that.
            unique: Whether copies of a message are folded into the first, as its `Hit.copies`.
            offset: How many hits to pass over.
            limit: The most hits to give.
            snippets: Whether each hit has the words around the query's terms.
            fields: The names of the values for `Hit.fields`: id, date, from, subject, source,
                folder, labels, attachments, size, text, snippet, copies, tags, notes, a header, or
                a field of a record.
            on_skip: Any sender can attach a keyword to a body that does not open. This is called
                with the name of such a hit and the reason. By default that is a warning.
            device: Where to compute.
            threads: How many of the CPU's threads to use.

        Raises:
            QueryError: The query is malformed, or names a field that no message has.
            InputError: The archive has mail of an older keyword rule than the query needs.
            NotFound: One of the ids was never given, or its message has been deleted.
        """
        from latticework._query import parse
        from latticework._search.inquiry import Inquiry
        from latticework._search.reader import Wish
        from latticework._search.results import Arrangement, Results

        wish = Wish.of(detail, snippets, fields)
        arrangement = Arrangement.of(sort, unique, offset, limit)
        reader = self._reader(query, key, attributes, on_skip, device, threads, wish)
        if {"tags", "notes"}.intersection(wish.fields):
            if key is None:
                raise InputError("tags and notes need the secret key")
            reader.annotations = self._annotations_for(key)
            reader.annotations.refresh()
        if isinstance(query, str):
            assert key is not None
            inquiry = Inquiry(reader, device, threads)
            parsed = inquiry.expanded(parse(query, stem, tags=lambda: self._tags(key)))
            return Results(reader, inquiry.candidates(parsed), parsed, arrangement, inquiry)
        if isinstance(query, Token):
            candidates = self.search(_unstemmed(query, stem), device=device, threads=threads)
            return Results(reader, candidates, reader.query_of(query), arrangement, None)
        self._store.require(candidates := Hits(message_ids(query)))
        return Results(reader, candidates, None, arrangement, None)

    def find(
        self,
        query: str | Token,
        key: SecretKey | None = None,
        *,
        attributes: Attributes = None,
        stem: str | None = None,
        on_locked: Callable[[int, str | None], None] | None = None,
        on_skip: OnSkip = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> list[Document]:
        """Return exactly the documents that satisfy a query and that the keys open, oldest first.

        The arguments and the errors are those of `hits`. Without the secret key the query must be
        a token, and a phrase gives only candidates, with a warning.

        `on_locked` is called with the id and the policy of each hit that the keys do not fit; the
        policy is None if the hit needs `key`. By default one warning gives their number.
        """
        if key is None and (attributes is None or not isinstance(query, Token)):
            raise InputError("without the secret key, `find` needs a token and `attributes`")
        query = query if isinstance(query, Token) else expect(query, str, "the query")
        found = self.hits(
            query,
            key,
            attributes=attributes,
            stem=stem,
            on_skip=on_skip,
            device=device,
            threads=threads,
        )
        hits = list(found)
        locked = [(hit.id, hit.locked) for hit in hits if hit.locked]
        if on_locked is not None:
            for number, why in locked:
                on_locked(number, why.policy)
        elif locked:
            warnings.warn(f"{len(locked):,} hit(s) left out; {locked[0][1]}", stacklevel=2)
        if missed := len(found.candidates.uncovered):
            warnings.warn(f"{missed:,} message(s) are outside the token's scope", stacklevel=2)
        if any(hit.is_undecided and hit.document for hit in hits):
            warnings.warn("without the secret key, a phrase gives only candidates", stacklevel=2)
        return [hit.document for hit in hits if hit.document is not None]

    def thread(self, id: int, key: SecretKey, **options: Any) -> Results:
        """Return the mail that this message is linked to by replies, with itself, in order of date.

        The options are those of `hits`.

        Raises:
            Locked: The keys do not open the message.
            NotFound: It was never added, or has been deleted.
        """
        from latticework._sealed.keys import SecretKey, unseal
        from latticework._text.mail import facts

        expect(key, SecretKey, "the key")
        [first] = unseal(self.fetch([id]), key, attributes=options.get("attributes"))
        is_linked = facts.message_id(head := first._head()) or facts.links(head)
        options.setdefault("sort", "date")
        query = f'thread:{id:d} -"thread":{id:d}'  # A log may have a field of that name.
        return self.hits(query if is_linked else [id], key, **options)

    def _new_hits(
        self, token: Token, after: int | None, cursor: StrPath | None, *where: Any
    ) -> tuple[Cursor, Iterator[Hits]]:
        from latticework._search.watcher import Cursor, new_hits

        self.check_key(expect(token, Token, "the token"), "the token")
        if token.is_scoped:
            raise InputError("a scoped token never matches new mail", hint="make it with no scope")
        scheduler(*where)  # The device and threads are checked now, and not when mail comes.
        start = Cursor(self._store, cursor, None if after is None else message_ids([after])[0])
        return start, new_hits(self._store, token, start, *where)

    def watch(
        self,
        token: Token,
        *,
        after: int | None = None,
        cursor: StrPath | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Hits]:
        """Yield the ids of new messages that satisfy a token as they arrive, in lists, for ever.

        While a server is away it warns and keeps trying, and then misses and repeats nothing.

        Args:
            token: The query.
            after: Start after the message with this id; by default, after the last there is now.
            cursor: A file that records each list of hits as dealt with when the next is asked for.
                If it is there, watching resumes from it, and `after` is not used.
            device: Where to compute.
            threads: How many of the CPU's threads to use.
        """
        return self._new_hits(token, after, cursor, device, threads)[1]

    def watch_hits(
        self,
        query: str | Token,
        key: SecretKey | None = None,
        *,
        attributes: Attributes = None,
        detail: Detail = "document",
        stem: str | None = None,
        after: int | None = None,
        cursor: StrPath | None = None,
        limit: int | None = None,
        on_skip: OnSkip = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Watch:
        """Watch as `watch` does, and yield each new message as the `Hit` that `hits` would give.

        A hit counts as dealt with when the next is asked for. With `limit`, it ends after so many.
        A term such as `hedg*` is decided by opening new messages, so it finds new words too.
        """
        from latticework._sealed.keys import standing_query
        from latticework._search.inquiry import Inquiry
        from latticework._search.reader import Wish
        from latticework._search.watcher import Watch

        reader = self._reader(query, key, attributes, on_skip, device, threads, Wish.of(detail))
        parsed: Query | None
        if isinstance(query, str) and key is not None:
            parsed = Inquiry(reader, device, threads).with_threads(standing_query(query, stem))
            token = key._token_of(parsed, threads)
        else:
            token = _unstemmed(expect(query, Token, "the token"), stem)
            self.check_key(token, "the token")
            parsed = reader.query_of(token)
        most = 0 if limit is None else whole_number(limit, "limit", 1, 2**63 - 1)
        return Watch(reader, parsed, *self._new_hits(token, after, cursor, device, threads), most)
