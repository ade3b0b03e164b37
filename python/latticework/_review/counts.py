"""The counts beside a list of hits, each with the term that narrows the query to it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from latticework._review.hit_set import HitSet
from latticework._review.known_mail import DAMAGED, LOCKED, NONE, Ids, KnownMail

Json = dict[str, object]

_MOST_VALUES = 40
_MOST_BARS = 96
_LONGEST_GAP = 6  # More empty months in a row, as before a wrong date, are drawn as one.


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _term(name: str, text: str) -> str:
    if name == "folder":
        return f"folder:{_quoted(text)}"
    return ("from:" if "@" in text else "") + _quoted(text.replace("*", " "))


def _counted(known: KnownMail, name: str, ids: Ids, most: int | None) -> list[tuple[str, int]]:
    counts = np.bincount(known.column(name, ids).astype(np.int64), minlength=1)
    counts[NONE] = 0
    codes = np.flatnonzero(counts)
    codes = codes[np.argsort(-counts[codes], kind="stable")][:most]
    return [(known.text(name, code), int(counts[code])) for code in codes.tolist()]


def _bars(months: list[tuple[str, int]]) -> list[Json]:
    """Return a bar for each month, or for each year if those would be too many."""
    per_year = 12 if len(months) <= _MOST_BARS else 1
    counts = Counter[int]()
    for month, count in months:
        counts[int(month[:4]) * per_year + (int(month[5:]) - 1) % per_year] += count
    bars: list[Json] = []
    for before, period in zip([None, *sorted(counts)], sorted(counts), strict=False):
        empty = 0 if before is None else period - before - 1
        bars += [{"label": "", "count": 0, "term": ""}] * (empty if empty <= _LONGEST_GAP else 1)
        label = f"{period // 12}-{period % 12 + 1:02}" if per_year == 12 else str(period)
        bars.append({"label": label, "count": counts[period], "term": f"date:{label}"})
    return bars


def tag_counts(hits: HitSet, tagged: Mapping[str, frozenset[int]]) -> Json:
    """Return how many of the hits have each tag, and how many have any."""
    having = {x: np.isin(hits.ids, np.fromiter(ids, np.int64)) for x, ids in tagged.items()}
    tags = [
        {"label": tag, "count": int(mask.sum()), "term": f"tag:{tag}", "all": len(tagged[tag])}
        for tag, mask in having.items()
    ]
    return {"tags": tags, "tagged": int(np.any([*having.values()], axis=0).sum())}


def counts_of(hits: HitSet, known: KnownMail) -> Json:
    """Return the counts of those hits whose summaries are known."""
    is_complete, ids, candidates = hits.is_complete, hits.ids, hits.results.candidates
    opened = ids[: hits.summarised]
    states = known.column("state", opened)
    values = {
        name: [
            {"label": text, "count": count, "term": _term(name, text)}
            for text, count in _counted(known, name, opened, _MOST_VALUES)
        ]
        for name in ("folder", "from")
    }
    return {
        "complete": is_complete,
        "hits": len(ids),
        "isExact": candidates.exact or is_complete,
        "counted": len(opened),
        "locked": int((states == LOCKED).sum()),
        "damaged": int((states == DAMAGED).sum()),
        "unread": int(np.isin(ids, hits.unread).sum()),
        "outdated": candidates.outdated,
        "folders": values["folder"],
        "senders": values["from"],
        "months": _bars(_counted(known, "month", opened, None)),
    }
