"""`Archive`: every operation on stored mail, the same for a folder and for a server."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from latticework._api.locations import create_store, open_store
from latticework._base.arguments import expect, expect_many, whole_number
from latticework._base.compute import scheduler, worker_count
from latticework._base.errors import InputError, LimitExceeded
from latticework._base.files import StrPath, path_text
from latticework._base.secrecy import discreet
from latticework._formats.stored import Keyed
from latticework._sealed.messages import Hits
from latticework._sealed.token import Token, fits_a_scoped_token
from latticework._store.folder import Folder
from latticework._store.store import PolicyUse, Progress, Store, Summary, is_url
from latticework._text.keywords.words import FIRST_RULE, RULE_VERSION

if TYPE_CHECKING:
    from distributed import Client

    from latticework._index.layout import IndexName
    from latticework._query import Query
    from latticework._seal.totals import OnProgress, Totals
    from latticework._sealed.batch import SealedBatch
    from latticework._sealed.keys import PublicKey, SecretKey
    from latticework._sealed.messages import SealedDocument
    from latticework._search.reader import Detail, Reader, Wish
    from latticework._search.results import Results, Sort
    from latticework._search.settler import Settler
    from latticework._search.vocabulary import Words
    from latticework._search.watcher import Cursor, Watch
    from latticework._store.copies.backup import Copied
    from latticework._store.copies.restoration import Restored
    from latticework._text.document import Document
    from latticework.abe import AttributeKey

    _Attributes = AttributeKey | Iterable[AttributeKey] | None
    _OnSkip = Callable[[str, str], None] | None


def _numbers(ids: Iterable[int]) -> list[int]:
    return [whole_number(number, "an id", 0, 2**63 - 1) for number in expect_many(ids, "ids")]


def _warn(name: str, reason: str) -> None:
    warnings.warn(f"skipped {name}: {reason}", stacklevel=2)


def _unstemmed(token: Token, stem: str | None) -> Token:
    if stem is not None:
        raise InputError("a token's words are fixed, so `stem` goes with a query")
    return token


def _quiet(*_: object) -> None:
    pass


class Archive(Keyed):
    """Sealed messages that can be searched without any key, in a folder or behind a server.

    It comes from `create` or `open`. Threads and processes may use one archive at the same time:
    each search sees one committed state, and writers take turns. `len` counts its messages. It
    pickles as its path or URL alone.

    With a URL, any call may also raise NetworkError, or AccessDenied if the server refuses the
    credential. The server then searches on devices of its own choice.
    """

    def __init__(self, _store: Store, _has_cluster: bool, /) -> None:
        self._has_cluster = _has_cluster
        self._store = _store
        self._header = _store.header

    @classmethod
    @discreet
    def create(
        cls,
        path: StrPath,
        public: PublicKey,
        *,
        credential: str | None = None,
        ca_file: StrPath | None = None,
        cluster: str | Client | None = None,
    ) -> Self:
        """Make an empty archive for a key. It stores the key's id, not the key.

        The options are those of `open`. On a server, it takes an administrator's credential.

        Raises:
            StorageError: `path` exists and is not an empty folder, or the server has an archive.
        """
        from latticework._sealed.keys import PublicKey

        header = expect(public, PublicKey, "the key")._header
        return cls(create_store(path, header, credential, ca_file, cluster), cluster is not None)

    @classmethod
    @discreet
    def open(
        cls,
        path: StrPath,
        *,
        credential: str | None = None,
        ca_file: StrPath | None = None,
        cluster: str | Client | None = None,
    ) -> Self:
        """Open an archive. Raises NoArchive if one could be made there, NotFound or FormatError.

        Args:
            path: A folder, or a server's URL.
            credential: For a server; by default LATTICEWORK_CREDENTIAL.
            ca_file: The certificates that may vouch for a server; by default LATTICEWORK_CA_FILE,
                or else the system's.
            cluster: For a folder, a Dask scheduler's address or a `Client`, whose workers then do
                the scanning.
        """
        return cls(open_store(path, credential, ca_file, cluster), cluster is not None)

    def close(self) -> None:
        """Unmap the index, or disconnect. Nothing is lost, and a later call opens it again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.info().messages

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.open, (self.location,)

    @property
    def location(self) -> str:
        """Its absolute path or its URL."""
        return self._store.location

    @property
    def format_versions(self) -> tuple[int, int]:
        """The version of its files' format, and the oldest keyword rule of its mail."""
        held = self.info()
        return held.format_version, FIRST_RULE if held.outdated else RULE_VERSION

    def info(self) -> Summary:
        """Return the number of its messages and the sizes of its files."""
        return self._store.summary()

    def policies(self) -> list[PolicyUse]:
        """Return the text, the authority and the number of messages of each policy in use."""
        return self._store.policies()

    def last_id(self) -> int:
        """Return the highest id that it has given, or 0."""
        return self._store.last_id()

    def check_key(self, item: PublicKey | SecretKey | Token, name: str = "the key") -> None:
        """Raise KeyMismatch, which calls it `name`, unless a key or token is for this archive."""
        self._store.check_key(expect(item, Keyed, name)._header, name)

    def require(self, ids: Iterable[int]) -> None:
        """Raise NotFound, with what became of it, unless each of these messages is there."""
        self._store.require(_numbers(ids))

    def add(self, batches: Iterable[SealedBatch], *, replace: bool = False) -> list[int]:
        """Store what `seal` gives, and return an id for each document, in order.

        Each batch is on disk before the next. A message that was added before is not stored again,
        but keeps its id and gets any new labels; one that was deleted does not come back. So after
        any failure, the same call finishes the job, for documents that have an `identity`.

        With `replace`, a message that is there under another policy, or none, is deleted and stored
        anew, with a new id.

        Raises:
            InputError: Without `replace`, there is such a message.
            KeyMismatch: The batches were sealed for another key.
            StorageError: The disk is nearly full. What was committed is kept.
        """
        from latticework._seal.batches import add_batches

        ids: list[int] = []
        add_batches(self._store, batches, replace, None, ids)
        return ids

    def ingest(
        self,
        batches: Iterable[SealedBatch],
        *,
        replace: bool = False,
        progress: OnProgress | None = None,
    ) -> Totals:
        """Store batches as `add` does, but return only counts, which suits an endless stream.

        `progress` is called with the counts so far as messages are read and after each commit,
        perhaps in another thread.
        """
        from latticework._seal.batches import add_batches

        return add_batches(self._store, batches, replace, progress)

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
        attributes: _Attributes = None,
        threads: int | None = None,
    ) -> Token:
        """Return a token as `SecretKey.token` does, for a query that may have terms like `hedg*`.

        Those stand for the words that the archive has now, and a warning says so. `stem` and
        `attributes` are as for `hits`.
        """
        parsed = self._standing(query, key, stem, attributes, threads)
        if terms := " ".join(dict.fromkeys(term.text for term in parsed.families.values())):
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
        attributes: _Attributes,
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
        self, query: str, key: SecretKey, *, stem: str | None = None, attributes: _Attributes = None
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

    def _reader(
        self,
        query: object,
        key: SecretKey | None,
        attributes: _Attributes,
        on_skip: _OnSkip,
        device: str,
        threads: int | None,
        wish: Wish | None = None,
    ) -> Reader:
        from latticework._sealed.keys import keyring_of
        from latticework._search.reader import Reader, Wish

        keyring = keyring_of(key, attributes, "auto" if self._has_cluster else device, threads)
        if key is not None:
            self.check_key(key, "the secret key")
        elif isinstance(query, str):
            raise InputError("a query needs the secret key; without it, pass a token")
        return Reader(self._store, key, keyring, wish or Wish(), on_skip or _warn)

    def hits(
        self,
        query: str | Token | Iterable[int],
        key: SecretKey | None = None,
        *,
        attributes: _Attributes = None,
        detail: Detail = "document",
        stem: str | None = None,
        sort: Sort = "id",
        unique: bool = False,
        offset: int = 0,
        limit: int | None = None,
        snippets: bool = False,
        fields: Iterable[str] = (),
        on_skip: _OnSkip = None,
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
                folder, labels, attachments, size, text, snippet, copies, a header, or a field.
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
        if isinstance(query, str):
            inquiry = Inquiry(reader, device, threads)
            parsed = inquiry.expanded(parse(query, stem))
            return Results(reader, inquiry.candidates(parsed), parsed, arrangement, inquiry)
        if isinstance(query, Token):
            candidates = self.search(_unstemmed(query, stem), device=device, threads=threads)
            return Results(reader, candidates, reader.query_of(query), arrangement, None)
        self._store.require(candidates := Hits(_numbers(query)))
        return Results(reader, candidates, None, arrangement, None)

    def find(
        self,
        query: str | Token,
        key: SecretKey | None = None,
        *,
        attributes: _Attributes = None,
        stem: str | None = None,
        on_locked: Callable[[int, str | None], None] | None = None,
        on_skip: _OnSkip = None,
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
        return self.hits(f"thread:{id:d}" if is_linked else [id], key, **options)

    def _new_hits(
        self, token: Token, after: int | None, cursor: StrPath | None, *where: Any
    ) -> tuple[Cursor, Iterator[Hits]]:
        from latticework._search.watcher import Cursor, new_hits

        self.check_key(expect(token, Token, "the token"), "the token")
        if token.is_scoped:
            raise InputError("a scoped token never matches new mail", hint="make it with no scope")
        scheduler(*where)  # The device and threads are checked now, and not when mail comes.
        start = Cursor(self._store, cursor, None if after is None else _numbers([after])[0])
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
        attributes: _Attributes = None,
        detail: Detail = "document",
        stem: str | None = None,
        after: int | None = None,
        cursor: StrPath | None = None,
        limit: int | None = None,
        on_skip: _OnSkip = None,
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

    def fetch(self, ids: Iterable[int]) -> list[SealedDocument]:
        """Return these messages, still sealed, for `unseal` or `SecretKey.open`.

        Raises:
            NotFound: One of them was never added, or has been deleted.
        """
        return self._store.fetch(_numbers(ids))

    def _settler(
        self,
        key: SecretKey | None,
        attributes: _Attributes,
        on_skip: _OnSkip,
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
        return Settler(reader, scheduler("cpu", threads), on_skip or _warn)

    def delete(
        self,
        ids: Iterable[int],
        key: SecretKey | None = None,
        *,
        attributes: _Attributes = None,
        on_skip: _OnSkip = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """Erase these messages' bodies and hide their keywords, all or none.

        With the secret key the keywords are erased too, and the blocks that had them are settled as
        by `compact`. Sealing a deleted message again does not bring it back.

        Raises:
            NotFound: One of them was never added, or has been deleted.
        """
        settler = self._settler(key, attributes, on_skip, device, threads)
        self._store.delete(_numbers(ids))
        if settler:
            settler.settle_after_deletion()
            self._store.erase_hidden()
            self._warn_of_residue()

    def compact(
        self,
        key: SecretKey | None = None,
        *,
        attributes: _Attributes = None,
        on_skip: _OnSkip = None,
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
        settler, tell = self._settler(key, attributes, on_skip, device, threads), progress or _quiet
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
        self._store.verify(threads, progress or _quiet)

    def reseal(
        self,
        into: Archive,
        key: SecretKey,
        public: PublicKey | SecretKey,
        *,
        index: IndexName | None = None,
        attributes: _Attributes = None,
        replace: bool = False,
        on_skip: _OnSkip = None,
        progress: OnProgress | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Totals:
        """Copy this archive, which `key` opens, into another one that was created for `public`.

        Ids, sources, folders, labels and deletions are kept, and a second call adds only what is
        new. The index is not read, so this also replaces a damaged one. Mail under a policy keeps
        it, but is copied only if `attributes` open it. `on_skip` is told of each message that is
        not copied, whose id is kept free. `public` and `index` are as for `seal`, and `replace`
        and `progress` as for `ingest`.
        """
        from latticework._seal.pipeline import Sealer
        from latticework._sealed.keys import PublicKey, SecretKey
        from latticework._search.salvage import reseal

        if expect(into, Archive, "into").location == self.location:
            raise InputError("an archive cannot be resealed into itself")
        if not isinstance(public, SecretKey):
            expect(public, PublicKey, "public")
        into.check_key(public, "the public key")
        expect(key, SecretKey, "the key")
        reader = self._reader(None, key, attributes, on_skip, device, threads)
        on, workers = scheduler(device, threads), worker_count(None, threads)
        sealer = Sealer(public, on, workers, on_skip or _warn, None, index)
        return reseal(reader, into._store, sealer, replace, progress or _quiet)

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

        return back_up(*self._folders(path), threads, progress or _quiet)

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

        return restore(*self._folders(into), threads, progress or _quiet)
