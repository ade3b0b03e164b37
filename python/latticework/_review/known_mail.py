"""`KnownMail`: the summaries that have been opened so far, in columns that sort and count fast."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

import latticework as lw

Ids = NDArray[np.int64]

UNKNOWN, OPEN, LOCKED, DAMAGED = range(4)
NONE = 0  # The code of an empty text.

_TEXTS = "from", "folder", "month", "subject", "copies", "threads"
_ADDRESS = re.compile(r"[^\s<>\"(),;:]{1,256}@[^\s<>\"(),;:]{1,256}(?=>|$)")
_REPLY = re.compile(r"(?:(?:re|fwd?|aw|wg): *)*+")


@lru_cache(1 << 16)
def _address(sender: str) -> str:
    found = _ADDRESS.findall(sender[-600:].strip())
    return found[-1].lower() if found else sender[:200]


class KnownMail:
    """A row for each id. A text is kept once, and its rows hold its number, which is its *code*."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._codes: dict[str, dict[str, int]] = {name: {"": NONE} for name in _TEXTS}
        self._texts: dict[str, list[str]] = {name: [""] for name in _TEXTS}
        columns = [("state", "u1"), ("date", "f8"), *((name, "i4") for name in _TEXTS)]
        self._rows = np.zeros(0, columns)

    def _reach(self, ids: Ids) -> None:
        if (missing := int(ids.max(initial=0)) + 1 - len(self._rows)) > 0:
            self._rows = np.concatenate([self._rows, np.zeros(missing, self._rows.dtype)])

    def column(self, name: str, ids: Ids) -> NDArray[np.generic]:
        """Return these messages' `state`, their `date`, or the codes of one of their texts."""
        with self._lock:
            self._reach(ids)
            return self._rows[name][ids]

    def text(self, name: str, code: int) -> str:
        """Return the text that has this code in a column."""
        return self._texts[name][code]

    def _code(self, name: str, text: str) -> int:
        codes = self._codes[name]
        if (code := codes.setdefault(text, len(codes))) == len(self._texts[name]):
            self._texts[name].append(text)
        return code

    def _row(self, hit: lw.Hit) -> tuple[float, ...]:
        if (summary := hit.summary) is None:
            return LOCKED if hit.locked else DAMAGED, np.nan, *[NONE] * len(_TEXTS)
        date, subject = summary.timestamp, (summary.subject or "")[:100].lower()
        texts = (
            _address(summary.sender or ""),
            summary.folder,
            summary.date[:7] if summary.date and summary.date[4:] else "",
            _REPLY.sub("", subject, 1),
            summary.fingerprint,
            summary.conversation or summary.fingerprint,
        )
        return OPEN, np.nan if date is None else date, *map(self._code, _TEXTS, texts)

    def learn(self, hits: Iterable[lw.Hit]) -> None:
        """Enter the summaries of these hits."""
        listed = list(hits)
        ids = np.array([hit.id for hit in listed], np.int64)
        with self._lock:
            self._reach(ids)
            self._rows[ids] = np.array([*map(self._row, listed)], self._rows.dtype)

    def ranks(self, name: str, ids: Ids) -> NDArray[np.float64]:
        """Return numbers that sort as these messages' values do, with NaN for those with none."""
        if name in ("id", "date"):
            return (ids if name == "id" else self.column(name, ids)).astype(np.float64)
        codes, places = np.unique(self.column(name, ids), return_inverse=True)
        texts = [self._texts[name][code].lower() for code in codes.tolist()]
        ranks = np.argsort(sorted(range(len(texts)), key=texts.__getitem__)).astype(np.float64)
        return np.where(codes == NONE, np.nan, ranks)[places]
