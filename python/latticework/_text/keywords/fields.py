"""The spelling of `field:value` keywords: field names, whole values and addresses."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from unicodedata import normalize

from latticework._base.arguments import expect
from latticework._base.errors import InputError
from latticework._text.keywords.words import MAX_WORD_LENGTH, fold, readings, runs
from latticework._text.utf8 import mend

ADDRESS_FIELDS = frozenset({"from", "to", "cc", "bcc"})
WHOLE_FIELDS = frozenset({"folder", "id", "label"})  # Their values are never split into words.
MAIL_FIELDS = ADDRESS_FIELDS | WHOLE_FIELDS | {"subject", "date", "filename", "has", "thread"}
HAS_ATTACHMENT, HAS_UNREAD = "has:attachment", "has:unread"

MAX_NAME_LENGTH = 128
_MAX_VALUE_LENGTH = 1000  # More than a line of mail may hold.

# `email.utils.getaddresses` differs between patch releases, recurses on nested comments and is
# quadratic in the size of a group. Only the addresses are needed here, and no nesting.
_ATOM = r'[^\x00-\x20"(),:;<>@\[\]]++'
_QUOTED = r'(?<!\\)"(?:[^"\\]++|\\.)*+"'
_ADDRESS = re.compile(
    rf"((?:{_ATOM}|{_QUOTED}){{1,16}}+)"
    rf"(?:@({_ATOM}|\[[^\s\[\]]*+\])(?:@({_ATOM}))?)?"
    r"|\([^()]*+\)",
    re.ASCII,
)
_OBSCURED_ADDRESS = re.compile(rf"({_ATOM}) at ({_ATOM})(?: \(.*\))?", re.ASCII)
_BRACKETED = re.compile(r"<([^<>]+)>")
_MAILBOX_SUFFIX = re.compile(r"\.(?:mbox|mbx|sbd|csv|tsv|json|jsonl|ndjson|log|txt|pst|ost)$")
_IMAP_ESCAPE = re.compile(r"&([A-Za-z0-9+,]*+)-")
_MOST_LABEL_CHARACTERS = 63  # Of one label of a domain.
_NOT_IN_A_LABEL = re.compile('[\\s\x00-\x1f\x7f-\x9f\ud800-\udfff"“”„()*?]')

# A date outside these years is absurd and gets no keywords. That lets a range with an open end be
# a short and yet exact list of years.
FIRST_YEAR = 1900
LAST_YEAR = 2099


def field_name(name: str) -> str:
    """Return the words of `name` joined by `_`: `Order ID` and `order.id` give `order_id`."""
    return "_".join(runs(name[: 2 * MAX_NAME_LENGTH]))[:MAX_NAME_LENGTH]


def whole(value: str) -> str:
    """Return `value` folded but not split, with single spaces."""
    return " ".join(fold(mend(value[:_MAX_VALUE_LENGTH])).split())


def whole_keyword(field: str, value: str) -> str | None:
    """Return the keyword for `value` in one of the `WHOLE_FIELDS`; None if it is blank."""
    value = whole(value)
    if field == "id" and (bracketed := _BRACKETED.search(value)):
        value = bracketed[1].strip()
    elif field == "folder":
        value = value.lstrip(".") or value
    return f"{field}:{value}" if value else None


def whole_keywords(field: str, value: str) -> list[str]:
    """Return the keywords for a whole value as it is written, and in its plain form."""
    texts = (text for text, _ in readings(value[:_MAX_VALUE_LENGTH]))
    forms = [value] if field == "id" else texts
    return [*dict.fromkeys(filter(None, (whole_keyword(field, text) for text in forms)))]


def hour_keyword(hour: int) -> str:
    """Return the keyword of that hour of any day. All days share it, so it costs few rows."""
    return f"date:t{hour:02}"


def link_keyword(message_id: str) -> str:
    """Return the keyword of the messages that refer to the one with `id:message_id`."""
    return f"thread:<{message_id}>"


def folder_name(name: str) -> str:
    """Decode a name that is in IMAP's modified UTF-7, such as `Vertr&AOQ-ge`. Keep any other."""

    def decoded(escape: re.Match[str]) -> str:
        text = base64.b64decode(escape[1].replace(",", "/") + "==").decode("utf-16-be")
        if text and (text.isascii() or len(escape[1]) % 8 not in (0, 3, 6)):
            raise ValueError
        return text or "&"

    if "&" in name and name.isascii():
        with suppress(ValueError):
            return _IMAP_ESCAPE.sub(decoded, name)
    return name


def folder_keywords(path: str) -> Iterator[str]:
    """Yield the keywords for each folder in a path such as `work/legal`.

    Besides its name, `inbox.mbox` answers to `inbox`, and a Maildir's `.Work.Legal` to each level.
    """
    for name in path[:_MAX_VALUE_LENGTH].split("/"):
        yield from _names_of_folder(name)


@lru_cache(256)
def _names_of_folder(name: str) -> tuple[str, ...]:
    names = []
    for spelling in {name, folder_name(name)}:
        names += [spelling, _MAILBOX_SUFFIX.sub("", whole(spelling))]
        names += spelling.split(".") if name.startswith(".") else []
    return tuple({keyword for name in names for keyword in whole_keywords("folder", name)})


def addresses(header: str) -> Iterator[tuple[str, str]]:
    """Yield the local part and the domain of each address in a From, To, Cc or Bcc header, folded.

    What only looks like an address, inside a quoted name or a comment, is left out. One that a
    gateway has extended, `a@b@c`, is given both without and with the last part.
    """
    if "@" not in header and (obscured := _OBSCURED_ADDRESS.fullmatch(header)):
        header = f"{obscured[1]}@{obscured[2]}"  # As the archives of mailing lists write it.
    for match in _ADDRESS.finditer(header):
        if match[2]:
            local, domain = match[1].replace('"', ""), match[2]
            if domain.endswith("'"):  # Outlook's 'name@example.com'
                local, domain = local.removeprefix("'"), domain[:-1]
            if match[0].isascii() and '"' not in match[0] and len(match[0]) < _MAX_VALUE_LENGTH:
                yield local.lower(), domain.lower()
            else:
                yield whole(local), whole(domain)
            if match[3]:
                yield whole(f"{local}@{domain}"), whole(match[3])


def _respelled_label(label: str, to_unicode: bool) -> str:
    if len(label) > _MOST_LABEL_CHARACTERS:
        return label
    if not to_unicode:
        return label if label.isascii() else f"xn--{label.encode('punycode').decode()}"
    with suppress(UnicodeError):
        return mend(label[4:].encode().decode("punycode")) if label.startswith("xn--") else label
    return label


def respelled_addresses(header: str) -> Iterator[str]:
    """Yield each address whose domain is in punycode with that in Unicode, and the other way."""
    if header.isascii() and "xn--" not in header.lower():
        return
    for match in _ADDRESS.finditer(header):
        domain = normalize("NFKC", (match[2] or "")[:_MAX_VALUE_LENGTH]).lower().rstrip("'")
        other = ".".join(_respelled_label(x, domain.isascii()) for x in domain.split("."))
        if other != domain:
            yield f"{match[1]}@{other}"


def check_label(label: str) -> None:
    """Refuse a label that the query `label:LABEL` could not find.

    Raises:
        InputError: The label is too long, has no letter or digit, or holds what a query takes
            for syntax.
    """
    expect(label, str, "a label")
    hint = "a label is one word, such as legal or audit-2001"
    if len(label) > MAX_WORD_LENGTH:
        raise InputError(
            f"a label has at most {MAX_WORD_LENGTH} characters, not {len(label):,}", hint=hint
        )
    if bad := _NOT_IN_A_LABEL.search(label):
        raise InputError(f"the label {label!r} holds {bad[0]!r}, which a label may not", hint=hint)
    if not runs(label):
        raise InputError(f"the label {label!r} has no letter or digit", hint=hint)
