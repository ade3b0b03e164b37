"""`Sealer`: from documents to sealed batches, in bounded memory.

There are three stages. Chunks of items are compared with the archive. Worker processes find each
message's keywords and seal its body. This process then encrypts the keywords of a whole batch on
all threads, and under a policy the bodies too, since their key belongs to the batch.

Each stage gathers messages until it has enough, or until a pause says that what it has is to be
committed now. A pause is None among messages or batches, and an empty list among lists of messages.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from latticework import _native
from latticework._base.errors import Error, LimitExceeded
from latticework._base.workers import PAUSE, WorkerDied, ordered_map
from latticework._index.kinds import layout_for
from latticework._index.layout import IndexName, Layout, SealingKeys
from latticework._seal.bundle import Bundle, Prepared
from latticework._seal.epochs import renewed
from latticework._seal.item import (
    CHUNK_BYTES,
    CHUNK_MESSAGES,
    FindKnown,
    Item,
    Recognition,
    gathered,
)
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed.batch import SKIPPED, Entry, Label, SealedBatch
from latticework._sealed.block_lists import seal_summaries, summary_line
from latticework._sealed.body import POLICY_OVERHEAD_BYTES, encode, label_document
from latticework._sealed.capsules import NO_POLICY, policy_id
from latticework._sealed.keys import PublicKey, SecretKey
from latticework._store.store import Appetite, Commit, Sink, Store, most_batch_bytes
from latticework._text.content import extract
from latticework._text.document import Document
from latticework._text.keywords.fields import whole_keyword

if TYPE_CHECKING:
    from latticework.abe import Policy

_NO_MEMORY = "there is not enough memory to seal it"

_Item = TypeVar("_Item")

OnSkip = Callable[[str, str], None]
Items = Callable[[FindKnown], Generator[Item | None]]
ParseTask = list[tuple[Document | None, bool]]  # Documents, and whether each needs a new body.


def sealing_keys(key: PublicKey | SecretKey) -> SealingKeys:
    """Return what an index is sealed with. With the secret key, that is settled blocks."""
    if isinstance(key, PublicKey):
        return SealingKeys(key._peks, key._seal_word_list)
    public, root = key.public, key._word_root
    return SealingKeys(public._peks, public._seal_word_list, root, partial(seal_summaries, root))


class Parsed(NamedTuple):
    """A worker's result. One line for each keyword is far quicker to pass on than a list."""

    keywords: bytes = b""
    body: bytes = b""
    summary: bytes = b""
    problem: str = ""  # Why it cannot be sealed.
    unread: tuple[str, ...] = ()


def parse(
    document: Document, kind: type[Layout], body_of: Callable[[Document], bytes] | None = None
) -> Parsed:
    """Find a document's keywords, and make its body if that is wanted. It never raises."""
    try:
        content = extract(document, keeps_text=False, summarises=kind.keeps_summaries)
        keywords = "\n".join(kind.in_sealing_order(content.keywords)).encode()
        summary = summary_line(content.summary) if content.summary else b""
        body = body_of(document) if body_of else b""
        return Parsed(keywords, body, summary, unread=tuple(content.unread))
    except Error as error:
        return Parsed(problem=str(error))
    except MemoryError:
        return Parsed(problem=_NO_MEMORY)
    except Exception as error:  # Its text might quote the message.
        return Parsed(problem=f"parsing it failed with {type(error).__name__}")


def _parse_all(
    body_of: Callable[[Document], bytes], kind: type[Layout], task: ParseTask
) -> list[Parsed]:
    return [
        Parsed() if document is None else parse(document, kind, body_of if needs_body else None)
        for document, needs_body in task
    ]


def parse_one_by_one(
    call: Callable[[list[_Item]], list[Parsed]], task: list[_Item]
) -> list[Parsed]:
    """Repeat a task whose worker died, in order to find the document that is to blame."""
    call([])  # If that fails too, no document is.
    results = []
    for one in task:
        try:
            results += call([one])
        except WorkerDied:
            problem = "the process that parsed it was killed, perhaps for want of memory"
            results.append(Parsed(problem=problem))
    return results


@dataclass(repr=False)
class Sealer:
    """The settings of a job, and the stages that carry it out.

    Attributes:
        key: With the secret key, the index is made of settled blocks.
        index: The index that was asked for, or None for the one that the archive grows by.
        authority_path: The file of the policy's authority, whose epoch is followed.
    """

    key: PublicKey | SecretKey
    on: _native.Scheduler
    workers: int
    on_skip: OnSkip | None
    policy: "Policy | None" = None
    index: IndexName | None = None
    authority_path: Path | None = None
    public: PublicKey = field(init=False)
    layout: Layout = field(init=False)
    _most_bytes: int = field(init=False)

    def __post_init__(self) -> None:
        self.public = self.key.public if isinstance(self.key, SecretKey) else self.key
        self._aim_at(None)

    def _aim_at(self, sink: Sink | None) -> None:
        """Choose the index and the size of a batch that suit both this machine and an archive."""
        usual, wanted_bytes = sink.appetite() if sink else Appetite("blocks", most_batch_bytes())
        self.layout = layout_for(sealing_keys(self.key), self.index, usual)
        self._most_bytes = min(wanted_bytes, most_batch_bytes())

    def batches(self, items: Items) -> Iterator[SealedBatch]:
        """Seal everything, with no archive to ask."""
        self._aim_at(None)
        recognition = self._recognition(lambda _: None, False, Totals())
        with closing(self._chunks(items, recognition, lambda _: None)) as chunks:
            for batch in filter(None, self.encrypted(chunks)):
                recognition.forget(len(batch))
                yield batch

    def commit(
        self, items: Items, sink: Sink, replace: bool, totals: Totals, progress: OnProgress
    ) -> Generator[Commit]:
        """Seal what an archive lacks, and commit it batch by batch."""
        sink.check_key(self.public._header, "the public key")
        self._aim_at(sink)
        recognition = self._recognition(sink.known, replace, totals)
        with (
            closing(self._chunks(items, recognition, progress)) as chunks,
            closing(self.encrypted(chunks)) as batches,
        ):
            for commit in sink.commit_each(batches, replace):
                recognition.acknowledge(len(commit.ids))
                yield commit

    def estimate(
        self, items: Items, store: Store | None, replace: bool, totals: Totals, progress: OnProgress
    ) -> int:
        """Count in `totals` what `commit` would add, and return how much of that is index."""
        self._aim_at(store)
        recognition = self._recognition(store.known if store else lambda _: {}, replace, totals)
        index_bytes = 0
        with (
            closing(self._chunks(items, recognition, progress)) as chunks,
            closing(self._bundles(chunks)) as bundles,
        ):
            for bundle in filter(None, bundles):
                entries = [message.entry for message in bundle.messages]
                recognition.forget(len(entries))
                added = sum(bool(one.body) for one in entries)
                notes = [[x.note for x in one.labels if x.note] for one in entries]
                totals.seen += sum(one.digest != SKIPPED.digest for one in entries)
                totals.added += added
                totals.pairs += sum(one.keywords for one in entries)
                totals.labelled += sum(map(bool, notes))
                totals.unread.update(reason for one in entries for reason in one.unread)
                totals.size_bytes += sum(len(note) for some in notes for note in some)
                totals.size_bytes += sum(len(one.body) for one in entries)
                if self.policy and added:
                    totals.size_bytes += self.policy.nbytes + added * POLICY_OVERHEAD_BYTES
                index_bytes += (size_bytes := bundle.index.size_bytes())
                totals.size_bytes += size_bytes
                progress(totals)
        return index_bytes

    def chunk_size(self) -> tuple[int, int]:
        """Return the most messages, and the bytes, of each list that `encrypted` is given."""
        return CHUNK_MESSAGES, CHUNK_BYTES

    def encrypted(self, chunks: Iterable[list[Item]]) -> Generator[SealedBatch | None]:
        """Yield the batches for these items, and the pauses between them."""
        with closing(self._bundles(chunks)) as bundles:
            yield from map(self._encrypt_what_fits, bundles)

    def parsed(
        self, work: Callable[[ParseTask], list[Parsed]], tasks: Iterable[tuple[ParseTask, int]]
    ) -> Generator[list[Parsed]]:
        """Yield `work(task)` for each task, in order. A task comes with its size, or with PAUSE."""
        return ordered_map(work, tasks, self.workers, parse_one_by_one)

    def _recognition(self, find_known: FindKnown, replace: bool, totals: Totals) -> Recognition:
        policy, name = self.policy, NO_POLICY
        if policy is not None:
            public, text = policy.public, policy.text.encode()
            name = policy_id(public._header.key_id, policy._plain_clauses, text, public.epoch)
        return Recognition(find_known, name, replace, totals)

    def _chunks(
        self, items: Items, recognition: Recognition, progress: OnProgress
    ) -> Generator[list[Item]]:
        with closing(items(recognition.find_known)) as each:
            sized = (x and (x, x.size_bytes, x.kept._capsule if x.kept else None) for x in each)
            for chunk in gathered(sized, *self.chunk_size()):
                if chunk:
                    if self.policy and self.authority_path:
                        self.policy = renewed(self.policy, self.authority_path)
                    recognition.totals.read += len(chunk)
                    progress(recognition.totals)
                yield recognition.sifted(chunk)

    def _new_bundle(self) -> Bundle:
        capsule_bytes = self.policy.nbytes if self.policy else 0
        return Bundle(self.layout.draft(self._most_bytes, capsule_bytes), self.policy)

    def _bundles(self, chunks: Iterable[list[Item]]) -> Generator[Bundle | None]:
        """Yield the messages of each batch, and the pauses between them."""
        bundle = self._new_bundle()
        with closing(self._prepared(chunks)) as messages:
            for message in messages:
                if message and not bundle.add(message):
                    yield bundle
                    (bundle := self._new_bundle()).add(message)
                if bundle.messages and (message is None or bundle.is_full()):
                    yield bundle
                    bundle = self._new_bundle()
                if message is None:
                    yield None
        if bundle.messages:
            yield bundle

    def _prepared(self, chunks: Iterable[list[Item]]) -> Generator[Prepared | None]:
        """Yield each message in order. One that the archive has gets no keywords and no body."""
        waiting: deque[list[Item]] = deque()

        def task(chunk: list[Item]) -> tuple[ParseTask, int]:
            waiting.append(chunk)
            wanted = [(item.document, item.kept is None) for item in chunk]
            return wanted, sum(item.size_bytes for item in chunk) if chunk else PAUSE

        body_of = encode if self.policy else self.public._seal_body
        work = partial(_parse_all, body_of, type(self.layout))
        with closing(self.parsed(work, map(task, chunks))) as done:
            for results in done:
                chunk = waiting.popleft()
                yield from map(self._joined, chunk, results) if chunk else [None]

    def _joined(self, item: Item, parsed: Parsed) -> Prepared:
        source = item.document.source if item.document else ""
        if parsed.problem:
            return self._refuse(source, parsed.problem, item.stand_in)
        body = item.kept._body if item.kept else parsed.body
        labels, lists = [], [parsed.keywords] * bool(body)
        for tag, label in item.tags.items():
            note = self.public._seal_body(label_document(label)) if item.needs_notes else b""
            labels.append(Label(tag, note))
            lists += [str(whole_keyword("label", label)).encode()] * item.needs_notes
        count = parsed.keywords.count(b"\n") + bool(parsed.keywords)
        entry = Entry(item.digest, 0, body, count, item.aliases, tuple(labels), parsed.unread)
        capsule = item.kept._capsule if item.kept else None
        return Prepared(entry, tuple(lists), parsed.summary, capsule, source, item.stand_in)

    def _refuse(self, source: str, reason: str, stand_in: bytes) -> Prepared:
        if self.on_skip is None:
            raise LimitExceeded(f"cannot seal {source or 'a document'}: {reason}")
        self.on_skip(source or "a document", reason)
        return Prepared(Entry(stand_in, 0, b""))

    def _encrypt_what_fits(self, bundle: Bundle | None) -> SealedBatch | None:
        """Encrypt a batch. If its only new message is too large for memory, that one is refused."""
        if bundle is None:
            return None
        bundle.policy = self.policy  # Its epoch may have passed while the messages were gathered.
        try:
            return bundle.sealed(self.public._header, self.on)
        except MemoryError:
            *others, last = bundle.messages
            if any(one.entry.all_units or one.entry.body for one in others):
                raise
        rest = self._new_bundle()
        rest.messages = [*others, self._refuse(last.source, _NO_MEMORY, last.stand_in)]
        return rest.sealed(self.public._header, self.on)
