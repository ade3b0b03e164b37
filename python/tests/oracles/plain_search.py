"""A plain-text search of Enron-style mail: the oracle for encrypted search.

It shares nothing with the product, not even Python's `email`, and parses no query: each query is
built as its text together with a predicate. It reads single-part messages in ASCII or Latin-1.
"""

import base64
import calendar
import datetime
import itertools
import quopri
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# The headers that a field covers. A term without a field also covers the body.
HEADERS = {
    "": ("subject", "from", "to", "cc"),
    "subject": ("subject",),
    "from": ("from",),
    "to": ("to", "cc", "bcc"),
    "cc": ("cc",),
    "bcc": ("bcc",),
}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
OPERATORS = ("and", "or", "not")


def words(text):
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return [word[:64] for word in re.findall(r"[^\W_]+", text)]


def addresses(header):
    return re.findall(r'[^\s<>(),"]+@[^\s<>(),"]+', header.lower())


# Messages


@dataclass(frozen=True)
class Mail:
    path: Path
    data: bytes
    folders: tuple[str, ...]
    headers: dict[str, str]
    body: str
    date: datetime.date | None
    # For each field, the words of each text that it covers, as " one two three ".
    texts: dict[str, list[str]]


def load(root: Path) -> list[Mail]:
    """Read every message under `root`, in order of path. Its own name is the first folder."""
    mails = []
    for path in sorted(root.rglob("*")):
        parts = path.relative_to(root).parts
        if path.is_file() and not any(part.startswith(".") for part in parts):
            mails.append(parse(path, (root.resolve().name, *parts[:-1]), path.read_bytes()))
    return mails


def parse(path, folders, data):
    head, _, raw_body = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    headers = {}
    for line in re.sub(r"\n(?=[ \t])", "", head.decode("latin-1")).split("\n"):
        name, _, value = line.partition(":")
        headers.setdefault(name.lower(), _decode_header(value.strip()))
    body = _decode(raw_body, headers.get("content-transfer-encoding", "").lower())

    def spaced(text):
        return f" {' '.join(words(text))} "

    texts = {
        field: [spaced(headers[name]) for name in names if name in headers]
        for field, names in HEADERS.items()
    }
    texts[""].append(spaced(body))
    folders = tuple(name.lower() for name in folders if name not in ("cur", "new"))
    return Mail(path, data, folders, headers, body, _date(headers.get("date", "")), texts)


def _decode(data, encoding):
    if encoding == "quoted-printable":
        data = quopri.decodestring(data)
    elif encoding == "base64":
        data = base64.b64decode(data)
    return data.decode("latin-1")


def _decode_header(value):
    def decoded(match):
        if match[1] in "bB":
            return _decode(match[2].encode("latin-1"), "base64")
        return _decode(match[2].replace("_", "=20").encode("latin-1"), "quoted-printable")

    return re.sub(r"=\?[^?\s]+\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?", decoded, value)


def _date(header):
    match = re.search(rf"(\d\d?) +({'|'.join(MONTHS)}) +(\d{{4}})\b", header.lower())
    year = int(re.sub("^00(?=0)", "20", match[3])) if match else 0  # Some programs wrote 0001.
    if year < 1900:
        return None
    try:
        return datetime.date(year, MONTHS.index(match[2]) + 1, int(match[1]))
    except ValueError:
        return None


# Queries


@dataclass(frozen=True)
class Query:
    text: str
    matches: Callable[[Mail], bool]

    def hits(self, mails):
        return {mail.path for mail in mails if self.matches(mail)}


EVERYTHING = Query("*", lambda mail: True)


def term(typed, field=""):
    """A word, or words that must follow one another within one header or the body."""
    needle = f" {' '.join(words(typed))} "
    if " " in typed or typed.lower() in OPERATORS:
        typed = f'"{typed}"'
    return Query(
        f"{field}:{typed}" if field else typed,
        lambda mail: any(needle in text for text in mail.texts[field]),
    )


def address(field, typed):
    """A whole address or, without an `@`, a whole domain."""

    def matches(mail):
        found = addresses(" ".join(mail.headers.get(name, "") for name in HEADERS[field]))
        return any(typed.lower() in (one, one.rpartition("@")[2]) for one in found)

    return Query(f"{field}:{typed}", matches)


def folder(name):
    typed = f'"{name}"' if " " in name else name
    return Query(f"folder:{typed}", lambda mail: name.lower() in mail.folders)


def message_id(typed):
    return Query(f"id:{typed}", lambda mail: mail.headers.get("message-id") == f"<{typed}>")


def dates(first, last=None):
    """One year, month or day; or a range with both ends included, where "" leaves an end open."""
    text = f"date:{first}" if last is None else f"date:{first}..{last}"
    last = first if last is None else last

    def matches(mail):
        day = mail.date and mail.date.isoformat()
        return day is not None and day >= first and day[: len(last)] <= last

    return Query(text, matches)


# Boolean forms, each with its meaning spelled out: NOT binds tightest, then AND, then OR.
FORMS = {
    "{a} {b}": lambda a, b, c: a and b,
    "{a} AND {b} and {c}": lambda a, b, c: a and b and c,
    "{a} OR {b}": lambda a, b, c: a or b,
    "{a} -{b}": lambda a, b, c: a and not b,
    "{a} Not {b}": lambda a, b, c: a and not b,
    "-{a}": lambda a, b, c: not a,
    "NOT {a} {b}": lambda a, b, c: (not a) and b,
    "not {a} oR {b}": lambda a, b, c: (not a) or b,
    "{a} or {b} {c}": lambda a, b, c: a or (b and c),
    "{a} And {b} OR {c}": lambda a, b, c: (a and b) or c,
    "({a} OR {b}) {c}": lambda a, b, c: (a or b) and c,
    "{a} -({b} Or {c})": lambda a, b, c: a and not (b or c),
    "NOT ({a} {b})": lambda a, b, c: not (a and b),
    "{a} AND NOT ({b} -{c})": lambda a, b, c: a and not (b and not c),
    "(({a}) (not {b} or {c}))": lambda a, b, c: a and ((not b) or c),
    "* -{a} -{b}": lambda a, b, c: not a and not b,
}


def combine(form, a, b=EVERYTHING, c=EVERYTHING):
    """Put single terms into one of `FORMS`."""
    return Query(
        form.format(a=a.text, b=b.text, c=c.text),
        lambda mail: FORMS[form](a.matches(mail), b.matches(mail), c.matches(mail)),
    )


def varied_queries(mails, count=200, seed=0, inventor=None) -> list[tuple[str, set[Path]]]:
    """Return `count` different queries of every kind, each with the paths of its hits."""
    queries = {}
    for query in itertools.islice((inventor or Inventor)(mails, seed).queries(), 20 * count):
        if query and query.text not in queries:
            queries[query.text] = query.hits(mails)
            if len(queries) == count:
                break
    if len(queries) < count:
        raise ValueError(f"{len(mails)} messages gave {len(queries)} queries, not {count}")
    return list(queries.items())


class Inventor:
    """Makes queries from what the messages hold. A kind gives None for a message that lacks it."""

    def __init__(self, mails, seed):
        self.mails = mails
        self.random = random.Random(seed)
        self.frequency = Counter()
        for mail in mails:
            self.frequency.update(set("".join(mail.texts[""]).split()))
        self.forms = itertools.cycle(FORMS)
        self.turns = Counter()

    def queries(self):
        if not self.mails:
            return
        yield EVERYTHING
        yield from (term(operator) for operator in ("and", "OR", "Not"))
        kinds = (
            self.rare_word, self.frequent_word, self.absent_word, self.subject_word,
            self.whole_address, self.boolean, self.odd_address, self.domain, self.address_word,
            self.folder, self.boolean, self.message_id, self.date, self.date_range, self.phrase,
            self.boolean, self.words_apart, self.field_phrase, self.split_word, self.boolean,
            self.negated_phrase, self.phrase_across_texts,
        )  # fmt: skip
        yield from self.of_each(kinds)

    def of_each(self, kinds):
        for kind in itertools.cycle(kinds):
            self.turns[kind.__name__] += 1
            tries = (kind(self.random.choice(self.mails)) for _ in range(200))
            yield next(filter(None, tries), None)

    def in_turn(self, kind, *options):
        """Go through the options of a kind in order, so that a short run has them all."""
        return options[self.turns[kind] % len(options)]

    def pick(self, items):
        return self.random.choice(items) if items else None

    def any_case(self, text):
        return self.pick((text, text, text.upper(), text.title())) if text.isascii() else text

    def run_of(self, found, length):
        if len(found) < length:
            return None
        start = self.random.randrange(len(found) - length + 1)
        return self.any_case(" ".join(found[start : start + length]))

    def by_frequency(self, mail):
        found = set("".join(mail.texts[""]).split())
        return sorted(found, key=lambda word: (self.frequency[word], word))

    def rare_word(self, mail):
        word = self.pick(self.by_frequency(mail)[:3])
        return word and term(self.any_case(word))

    def frequent_word(self, mail):
        word = self.pick(self.by_frequency(mail)[-40:])
        return word and term(self.any_case(word))

    def absent_word(self, mail):
        """A word cut short, one made longer, or one of a header that is not searched."""
        stem = self.pick(self.by_frequency(mail)) or "zz"
        hidden = self.pick(words(" ".join(mail.headers.values())))
        word = self.in_turn("absent_word", stem[:-1], stem[:60] + "s", hidden)
        return term(word) if word and word not in self.frequency else None

    def subject_word(self, mail):
        word = self.run_of(words(mail.headers.get("subject", "")), 1)
        return word and term(word, "subject")

    def correspondent(self, kind, mail):
        """A field, and an address from one of its headers that can be typed without quotes."""
        header = self.in_turn(kind, "from", "to", "cc", "from", "bcc")
        found = addresses(mail.headers.get(header, ""))
        typable = [one for one in found if re.fullmatch(r"[\w.][\w.'-]*@[\w-]+(\.[\w-]+)+", one)]
        return "from" if header == "from" else "to", self.pick(typable)

    def whole_address(self, mail):
        field, one = self.correspondent("whole_address", mail)
        return one and address(field, self.any_case(one))

    def odd_address(self, mail):
        field, one = self.correspondent("odd_address", mail)
        return address(field, one) if one and re.search(r"\.\.|^\.|'|_", one) else None

    def domain(self, mail):
        field, one = self.correspondent("domain", mail)
        return one and address(field, self.any_case(one.rpartition("@")[2]))

    def address_word(self, mail):
        field, one = self.correspondent("address_word", mail)
        return one and term(self.run_of(words(one), 1), field)

    def folder(self, mail):
        return folder(self.any_case(self.pick(mail.folders))) if mail.folders else None

    def message_id(self, mail):
        match = re.fullmatch(r"<([\w.@-]+)>", mail.headers.get("message-id", ""))
        return match and message_id(match[1])

    def date(self, mail):
        return mail.date and dates(mail.date.isoformat()[: self.in_turn("date", 4, 7, 10)])

    def date_range(self, mail):
        """A range with an end on or near the message's date, and few days to spell out."""
        if not mail.date:
            return None
        day, week = mail.date, datetime.timedelta(6)
        month_end = day.replace(day=calendar.monthrange(day.year, day.month)[1])
        ends = self.in_turn(
            "date_range",
            (f"{day}", f"{day + week}"),
            (f"{day:%Y-%m}", ""),
            ("", f"{day:%Y-%m}"),
            (f"{day - 15 * week:%Y-%m}", f"{day}"),
            (f"{day.year - 1}", f"{day.year}"),
            (f"{max(day, month_end - week)}", ""),
            (f"{day:%Y-%m}", f"{day + 40 * week:%Y-%m}"),
            ("", f"{day.year}"),
        )
        return dates(*ends)

    def phrase(self, mail):
        run = self.run_of(mail.texts[""][-1].split(), self.pick((2, 2, 3, 4)))
        return run and term(run)

    def words_apart(self, mail):
        """Two words of a message that are not neighbours in it: AND finds it, a phrase must not."""
        common = self.by_frequency(mail)[-30:]
        if len(common) < 2:
            return None
        query = term(" ".join(self.random.sample(common, 2)))
        return None if query.matches(mail) else query

    def field_phrase(self, mail):
        field = self.in_turn("field_phrase", "subject", "from", "subject", "to")
        text = mail.headers.get(field, "")
        run = self.run_of(words(text if field == "subject" else text.partition(",")[0]), 2)
        return run and term(run, field)

    def split_word(self, mail):
        joint = self.in_turn("split_word", "'", "'", "-", "[_']")
        word = self.pick(re.findall(rf"\b[A-Za-z]+{joint}[A-Za-z]+\b", mail.body))
        return word and term(word)

    def negated_phrase(self, mail):
        """Excluding all that holds the phrase's words, in any order, would lose this message."""
        apart = self.words_apart(mail)
        form = self.in_turn("negated_phrase", "{a} -{b}", "{a} Not {b}")
        return apart and combine(form, term(words(apart.text)[0]), apart)

    def phrase_across_texts(self, mail):
        """The last word of one header, then the first of another or of the body."""
        texts = [found for text in mail.texts[""] if (found := text.split())]
        if len(texts) < 2:
            return None
        first, second = self.pick([*itertools.pairwise(texts), (texts[0], texts[-1])])
        return term(f"{first[-1]} {second[0]}")

    def boolean(self, mail):
        """Terms from two messages, so that they are neither all true nor all false together."""
        kinds = (
            self.frequent_word, self.frequent_word, self.frequent_word, self.subject_word,
            self.whole_address, self.folder, self.date, self.phrase,
        )  # fmt: skip
        terms = [self.pick(kinds)(one) for one in (mail, self.pick(self.mails), mail)]
        return combine(next(self.forms), *terms) if all(terms) else None
