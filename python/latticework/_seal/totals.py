"""`Totals`: what a run of sealing has done so far."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from latticework._store.store import Commit


@dataclass
class Totals:
    """The counts of one run of `Archive.ingest`, `Archive.reseal`, `Spool.add` or `estimate`.

    Attributes:
        read: The messages that have been read so far.
        seen: Those that are committed, including any that the archive had already.
        added: Those that were stored.
        pairs: The keywords of those, summed over the messages.
        size_bytes: What they take in the archive.
        labelled: The messages that were there already, and have got a label.
        replaced: Those of `added` that took the place of a copy under another policy, or none.
        unlocked: Those of `replaced` that now have no policy, so that the archive's key opens them.
        behind: Those that were there already in an earlier epoch, and were left so.
        lost: The messages that `reseal` could not copy.
        deleted: Those that `reseal` deleted from the copy, since the original has deleted them.
        credentials: How many of a server's credentials `reseal` has copied.
        expected: How many messages there will be, if that is known.
        unread: For each reason, how many files of the stored messages could not be read.
    """

    read: int = 0
    seen: int = 0
    added: int = 0
    pairs: int = 0
    size_bytes: int = 0
    labelled: int = 0
    replaced: int = 0
    unlocked: int = 0
    behind: int = 0
    lost: int = 0
    deleted: int = 0
    credentials: int = 0
    expected: int | None = None
    unread: Counter[str] = field(default_factory=Counter)

    def _count(self, commit: Commit) -> None:
        self.seen += commit.seen
        self.added += sum(commit.stored)
        self.pairs += commit.pairs
        self.size_bytes += commit.size_bytes
        self.labelled += commit.labelled
        self.unread.update(commit.unread)


OnProgress = Callable[[Totals], None]
