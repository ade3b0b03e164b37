"""What a batch means for one archive: which of its messages and labels are new, and their ids."""

from itertools import chain

from latticework._index.segment import Placement
from latticework._sealed import digests
from latticework._sealed.batch import SKIPPED, Entry, SealedBatch
from latticework._sealed.capsules import PolicyConflict, capsule_id_in, stays
from latticework._sealed.messages import Known
from latticework._store.sqlite.catalogue import Catalogue, Draft, StoredLabel


class Intake:
    """A batch, compared with the catalogue. Nothing is changed until `record`.

    Attributes:
        ids: Each entry's id, or 0 for one that was skipped.
        stored: Whether each entry's body is to be stored.
        placements: The parts of the batch's index that are to be stored, and their ids.
        replaced: The old ids of messages that are stored anew under another policy.
        labelled: The ids of messages that were there, and get a label.
    """

    def __init__(self, batch: SealedBatch, view: Catalogue, next_id: int, replace: bool) -> None:
        self._batch = batch
        self._may_replace = replace
        self._heirs: dict[int, int] = {}  # For each replaced message, the number of its entry.
        self.next_id = next_id
        self.ids: list[int] = []
        self.stored: list[bool] = []
        self.placements: list[Placement] = []
        self.replaced: set[int] = set()
        self.labelled: set[int] = set()
        self._appended: list[tuple[int, bytes, bytes]] = []
        self._filled: list[tuple[int, bytes, bytes]] = []
        self._labels: dict[bytes, StoredLabel] = {}

        entries = batch._entries
        wanted = chain.from_iterable(digests.to_look_up(x.digest, x.aliases) for x in entries)
        self._known = view.known(wanted)
        gaps = [digests.gap_for(x.digest) for x in entries] if view.count_gaps() else []
        self._gaps = view.known(gaps)
        self._placed = {SKIPPED.digest: Known(0, None)}  # What this batch has settled so far.
        start = 0
        for entry in entries:
            if self._place(entry, start).policy is not None:
                self._take_labels(entry, start + entry.units, view)
            start += entry.all_units

    def _place(self, entry: Entry, start: int) -> Known:
        """Give an entry, whose units begin at `start`, its old id, a gap's id or a new one."""
        digest = digests.resolve(entry.digest, entry.aliases, self._known)
        held = self._placed.get(digest) or self._held(digest, entry)
        self.stored.append(held is None and bool(entry.body))
        if held is None and entry.labels and not entry.body:  # Its message is not here.
            self.ids.append(0)
            return Known(0, None)
        if held is None:
            gap = self._gaps.pop(digests.gap_for(digest), None)
            is_free = gap is not None and gap.policy is None and digest not in self._known
            number = gap.id if gap and is_free else self.next_id
            self.next_id += not is_free
            (self._filled if is_free else self._appended).append((number, digest, entry.body))
            if entry.body:
                self.placements.append(Placement(number, start, entry.units))
            held = Known(number, self._batch._policy_of(entry) if entry.body else None)
        self._placed[digest] = held
        self.ids.append(held.id)
        return held

    def _held(self, digest: bytes, entry: Entry) -> Known | None:
        """Return the message as the archive has it, unless the entry is to take its place."""
        held = self._known.get(digest)
        if held is None or held.policy is None or not entry.body:
            return held
        policy = self._batch._policy_of(entry)
        if stays(held.policy, policy, may_replace=self._may_replace):
            return held
        if not self._may_replace:
            raise PolicyConflict.between(f"message {held.id}", held.policy, policy)
        self.replaced.add(held.id)
        self._heirs[held.id] = len(self.ids)
        return None

    def _take_labels(self, entry: Entry, start: int, view: Catalogue) -> None:
        number, is_stored = self.ids[-1], self.stored[-1]
        for tag, note in entry.labels:
            mark = digests.label_mark(tag, number)
            if is_stored:  # Its own body and index have the label.
                self._labels[mark] = StoredLabel(number, mark, b"")
                self.placements += [Placement(number, start, 1, is_spare=True)] * bool(note)
            elif note and mark not in self._labels and not view.known([mark]):
                self._labels[mark] = StoredLabel(number, mark, note)
                self.placements.append(Placement(number, start, 1))
                self.labelled.add(number)
            start += bool(note)

    def __bool__(self) -> bool:
        return bool(self._appended or self._filled or self._labels)

    def _capsule_ids(self) -> dict[bytes, None]:
        names = (capsule_id_in(body) for *_, body in chain(self._appended, self._filled))
        return dict.fromkeys(filter(None, names))

    @property
    def body_bytes(self) -> int:
        """The size of what is added to the catalogue."""
        sealed = [body for *_, body in chain(self._appended, self._filled, self._labels.values())]
        sealed += [self._batch._capsules[name].data for name in self._capsule_ids()]
        return sum(map(len, sealed))

    def record(self, draft: Draft) -> None:
        """Make the changes to the catalogue."""
        for number, entry in self._heirs.items():
            annotations = [*draft.review.annotations(number)]
            draft.review.add(one._replace(id=self.ids[entry]) for one in annotations)
            draft.erase(number)
            draft.set_digest(number, digests.replaced())
        for name in self._capsule_ids():
            draft.add_capsule(self._batch._capsules[name])
        for message in self._filled:
            draft.fill_gap(*message)
        draft.append(self._appended)
        draft.add_labels(self._labels.values())
