"""The oracle for prefixes, stems, nearness, hours and copies' fields. It walks lists of words.

Its stemmer is Snowball's in pure Python, and the product's is the one in C.
"""

import re
from functools import cache

from snowballstemmer.english_stemmer import EnglishStemmer

from plain_search import Inventor, Query, address, addresses, combine, term, words

stem_of = cache(EnglishStemmer().stemWord)


def _in(field, typed):
    return f"{field}:{typed}" if field else typed


def prefix(start, field=""):
    needle = f" {start}"
    return Query(_in(field, f"{start}*"), lambda mail: any(needle in x for x in mail.texts[field]))


def stem(word, vocabulary, field=""):
    forms = {other for other in vocabulary if stem_of(other) == stem_of(word)}
    return Query(
        _in(field, f"~{word}"),
        lambda mail: any(f" {form} " in text for text in mail.texts[field] for form in forms),
    )


def near(first, second, most, field=""):
    """Two words, of which the second may end in `*`, at different places at most `most` apart."""
    needle = f" {second[:-1]}" if second.endswith("*") else f" {second} "

    def holds(text):
        if f" {first} " not in text or needle not in text:
            return False
        found = text.split()
        return any(
            f" {other} ".startswith(needle)
            for at, word in enumerate(found)
            if word == first
            for other in found[max(0, at - most) : at] + found[at + 1 : at + 1 + most]
        )

    typed = f'("{first}" NEAR/{most} {second if "*" in second else term(second).text})'
    return Query(_in(field, typed), lambda mail: any(map(holds, mail.texts[field])))


def times(day, first, last):
    """From one hour or minute of a day to another, on the sender's clock."""

    def matches(mail):
        time = mail.date == day and re.search(r"\d\d:\d\d", mail.headers["date"])[0]
        return bool(time) and first <= time and time[: len(last)] <= last

    return Query(f"date:{day}T{first}..{day}T{last}", matches)


class ExpandingInventor(Inventor):
    def queries(self):
        return self.of_each((
            self.prefix, self.stem, self.near, self.copied, self.field_prefix, self.mixed,
            self.field_stem, self.near, self.times, self.mixed, self.near_a_prefix,
        ))  # fmt: skip

    def long_word(self, mail, field=""):
        return self.pick(re.findall(r"(?<= )[a-z]{5,}(?= )", "".join(mail.texts[field])))

    def prefix(self, mail, field=""):
        word = self.long_word(mail, field)
        return word and prefix(word[: self.random.randint(2, len(word))], field)

    def field_prefix(self, mail):
        return self.prefix(mail, self.in_turn("field_prefix", "subject", "from", "to", "cc"))

    def stem(self, mail, field=""):
        word = self.long_word(mail, field)
        return word and stem(word, self.frequency, field)

    def field_stem(self, mail):
        return self.stem(mail, "subject")

    def near(self, mail, cut=None):
        """Two words that are just near enough in this message, or just too far apart."""
        field = self.pick(("", "", "", "subject"))
        gap, found = self.random.randint(1, 12), "".join(mail.texts[field][-1:]).split()
        if len(found) <= gap:
            return None
        at = self.random.randrange(len(found) - gap)
        first, second = self.random.sample([found[at], found[at + gap]], 2)
        if cut and not (second.isalpha() and len(second) > cut):
            return None
        most = max(1, gap - self.random.randint(0, 1))
        return near(first, f"{second[:cut]}*" if cut else second, most, field)

    def near_a_prefix(self, mail):
        return self.near(mail, 4)

    def copied(self, mail):
        field = self.in_turn("copied", "cc", "bcc", "cc")
        one = self.pick(addresses(mail.headers.get(field, "")))
        if not (one and re.fullmatch(r"[\w.]+@[\w.]+\.com", one)):
            return None
        return self.pick((address(field, one), term(self.pick(words(one)), field)))

    def times(self, mail):
        if not (mail.date and (time := re.search(r"(\d\d):\d\d", mail.headers["date"]))):
            return None
        ends = self.in_turn("times", (time[1], time[1]), (time[0], "23"), ("00:30", time[0]))
        return times(mail.date, *ends) if ends[0] <= ends[1] else None

    def mixed(self, mail):
        kinds = self.prefix, self.stem, self.near, self.field_prefix, self.copied, self.phrase
        terms = [self.pick(kinds)(one) for one in (mail, self.pick(self.mails), mail)]
        return combine(next(self.forms), *terms) if all(terms) else None
