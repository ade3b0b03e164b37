"""What the head of a message says of its date, its thread, its labels and its copies."""

import csv
import re
from hashlib import blake2b
from itertools import islice

from latticework._text.keywords.dates import iso_date
from latticework._text.keywords.fields import whole, whole_keyword
from latticework._text.mail.headers import Head, decode_words
from latticework._text.utf8 import PIECE_BYTES, decode

_MESSAGE_ID = re.compile(r"<([^<>]{1,998}+)>")
_MOST_LINKS = 1000
_MOST_LABEL_CHARACTERS = 1 << 16
_SAME_IN_A_COPY = "date", "from", "to", "cc", "subject"


def date_of(head: Head, envelope: bytes) -> str | None:
    """Return the date of the Date header, or else of delivery, or else of an mbox's envelope."""
    if found := iso_date(next(head.texts("date"), "")):
        return found
    for _, trace in islice(head.others("received"), 100):
        if found := iso_date(trace.rpartition(";")[2]):
            return found
    found = iso_date(" ".join(decode(envelope).split()[2:]))
    return None if found and found.startswith("1970-01-01") else found  # That stands for none.


def message_id(head: Head) -> str:
    """Return the Message-ID as `id:` spells it, or an empty string."""
    keyword = whole_keyword("id", "".join(next(head.texts("message-id"), "").split())) or ""
    return keyword.removeprefix("id:").removeprefix("<>")


def links(head: Head) -> list[str]:
    """Return the Message-IDs that a message refers to, with the start of its thread first."""
    found: list[str] = []
    for _, text in sorted(head.others("references", "in-reply-to"), key=lambda x: x[0] < "r"):
        named = [one[1] for one in islice(_MESSAGE_ID.finditer(text), _MOST_LINKS)]
        found += named or [text] * ("@" in text and " " not in text)
    # A long header may be folded in the middle of an id.
    return [*dict.fromkeys(filter(None, ("".join(whole(x).split()) for x in found)))][:_MOST_LINKS]


def gmail_labels(head: Head) -> list[str]:
    """Return the labels that Google Takeout has written into a message."""
    text = head.before_delivery("x-gmail-labels")[:_MOST_LABEL_CHARACTERS]
    if not text:
        return []
    cells = next(csv.reader([" ".join(decode_words(text).split())], skipinitialspace=True), [])
    return [label for cell in cells if (label := cell.strip())]


def fingerprint(data: bytes, head: Head) -> str:
    """Return a name that copies share: messages with the same body, date, people and subject."""
    same = b"\0".join([b" ".join(head.first(name).split()) for name in _SAME_IN_A_COPY])
    state = blake2b(same, digest_size=10)
    end = len(data) - len(data[-8:]) + len(data[-8:].rstrip(b"\r\n"))
    for start in range(head.body_start, end, PIECE_BYTES):
        state.update(data[start : min(end, start + PIECE_BYTES)].replace(b"\r", b""))
    return state.hexdigest()
