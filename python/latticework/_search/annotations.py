"""`Annotations`: the tags and notes that the holders of an archive's key give its messages."""

import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple
from unicodedata import normalize

from latticework._base.arguments import expect, expect_many, message_ids
from latticework._base.errors import InputError, LimitExceeded, NotFound
from latticework._query.terms import Tags, tag_name
from latticework._sealed.annotation import KEY_HOLDER, AnnotationPage, SealedAnnotation
from latticework._sealed.keys import SecretKey
from latticework._search.annotation_cipher import AnnotationOpener, AnnotationSealer, Change
from latticework._store.audit import local_user
from latticework._store.store import Store

_TAG = re.compile(r"[^\W_][^\s\"“”„()*?,]{0,63}")
_MOST_TAGS_AT_ONCE = 64
_MOST_NOTE_CHARACTERS = 5000
_MOST_AUTHOR_CHARACTERS = 64


class Note(NamedTuple):
    """A reviewer's words about a message. `time` is in UTC, and `name` is for `withdraw_note`."""

    text: str
    author: str
    time: str
    name: str


def _checked_tags(tags: str | Iterable[str]) -> list[str]:
    given = [tags] if isinstance(tags, str) else expect_many(tags, "the tags")
    names = [*dict.fromkeys(tag_name(expect(tag, str, "a tag")) for tag in given)]
    for name in names:
        if not (_TAG.fullmatch(name) and name.isprintable()):
            raise InputError(
                f"{name!r:.80} cannot be a tag",
                hint="start with a letter or a digit, and use up to 64 characters, with no space, "
                "comma, quote, parenthesis, * or ?",
            )
    if len(names) > _MOST_TAGS_AT_ONCE:
        raise LimitExceeded(f"one change may have {_MOST_TAGS_AT_ONCE} tags, not {len(names):,}")
    return names


def _checked_text(text: str, what: str, most: int) -> str:
    text = normalize("NFC", expect(text, str, what).encode(errors="replace").decode()).strip()
    if not text:
        raise InputError(f"{what} is empty")
    if len(text) > most:
        raise LimitExceeded(f"{what} has {len(text):,} characters, and the limit is {most:,}")
    return text


def pages(store: Store, after: int = 0) -> Iterator[AnnotationPage]:
    """Yield all the annotations after a place. The last page is empty."""
    while True:
        yield (page := store.annotations(after))
        if not page.annotations or page.place <= after:
            return
        after = page.place


class Annotations:
    """What `Archive.annotations` gives. The archive learns which messages have any, and no more.

    Each change is appended, and all are applied in order. So reviewers who work at the same time
    lose nothing, and of two who set one tag on one message, the later counts. The methods that
    read give the state at the last `refresh`, or at the last change made through this object.
    """

    def __init__(self, _store: Store, _key: SecretKey, /) -> None:
        self._store, self._key, self._lock = _store, _key, threading.RLock()
        self._forget()

    def _forget(self) -> None:
        self._opener = AnnotationOpener(self._key)
        self._tagged: dict[str, set[int]] = {}  # Every tag that was used, in the order of that.
        self._notes: dict[int, dict[str, Note]] = {}
        self._place = self._count = 0

    def _apply(self, annotation: SealedAnnotation, change: Change) -> None:
        number, name = annotation.id, annotation.mark.hex()
        for tag in change.get("remove", ()):
            self._tagged.get(tag, set()).discard(number)
        for tag in change.get("add", ()):
            self._tagged.setdefault(tag, set()).add(number)
        if "note" in change:
            note = Note(change["note"], change["by"], change["time"], name)
            self._notes.setdefault(number, {})[name] = note
        if "withdraws" in change:
            self._notes.get(number, {}).pop(change["withdraws"], None)

    def _catch_up(self) -> bool:
        """Apply the new changes, and tell whether the archive still has all the earlier ones."""
        unopened = []
        for page in pages(self._store, self._place):
            changes = self._opener.open(page.annotations)
            self._place, self._count = page.place, self._count + len(changes)
            for one, change in zip(page.annotations, changes, strict=True):
                if change is not None:
                    self._apply(one, change)
                elif one.id != KEY_HOLDER:
                    unopened.append(one.id)
        if unopened:
            warnings.warn(
                f"{len(unopened):,} tag(s) or note(s) were not written with this archive's key, "
                f"and are ignored; the first is on message {unopened[0]}",
                stacklevel=3,
            )
        return self._count == page.total

    def refresh(self) -> None:
        """Read what other reviewers have changed."""
        with self._lock:
            if not self._catch_up():  # Some have been deleted with their messages.
                self._forget()
                self._catch_up()

    def _change(self, ids: list[int], author: str | None, **change: object) -> None:
        if KEY_HOLDER in ids:
            self._store.require([KEY_HOLDER])
        by = _checked_text(author or local_user(), "the author's name", _MOST_AUTHOR_CHARACTERS)
        whole = {"time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), "by": by, **change}
        sealer = AnnotationSealer(self._key)
        if ids:
            self._store.annotate([sealer.seal(number, whole) for number in dict.fromkeys(ids)])
        self.refresh()

    def tag(
        self,
        ids: Iterable[int],
        add: str | Iterable[str] = (),
        remove: str | Iterable[str] = (),
        *,
        author: str | None = None,
    ) -> None:
        """Give these messages some tags, and take others off. Letter case does not count.

        Raises:
            InputError: A name cannot be a tag's.
            NotFound: One of the messages is not there. No other is changed.
        """
        added, removed = _checked_tags(add), _checked_tags(remove)
        for tag in set(added).intersection(removed):
            raise InputError(f"the tag {tag} cannot be both added and removed")
        changes = {name: tags for name, tags in (("add", added), ("remove", removed)) if tags}
        self._change(message_ids(ids) if changes else [], author, **changes)

    def add_note(self, id: int, text: str, *, author: str | None = None) -> None:
        """Add a note of up to 5,000 characters. The author is by default the system's user."""
        note = _checked_text(text, "the note", _MOST_NOTE_CHARACTERS)
        self._change(message_ids([id]), author, note=note)

    def withdraw_note(self, id: int, name: str, *, author: str | None = None) -> None:
        """Stop showing the note with this `Note.name`. Its sealed text goes with its message."""
        self.refresh()
        if all(note.name != name for note in self.notes(id)):
            raise NotFound(f"message {id} has no such note")
        self._change(message_ids([id]), author, withdraws=name)

    def tags(self, id: int) -> list[str]:
        """Return a message's tags, in the order of their first use in the archive."""
        with self._lock:
            return [tag for tag, ids in self._tagged.items() if id in ids]

    def notes(self, id: int) -> list[Note]:
        """Return a message's notes, oldest first."""
        with self._lock:
            return [*self._notes.get(id, {}).values()]

    def tagged(self) -> dict[str, frozenset[int]]:
        """Return the messages of each tag that was ever used, in the order of first use."""
        with self._lock:
            return {tag: frozenset(ids) for tag, ids in self._tagged.items()}

    def _for_a_query(self) -> Tags:
        with self._lock:
            self.refresh()
            return Tags(self.tagged(), frozenset(n for n, notes in self._notes.items() if notes))
