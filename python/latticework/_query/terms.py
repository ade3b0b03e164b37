"""The clause that each kind of term gives."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import NamedTuple
from unicodedata import normalize

from latticework._query.clause import Clause, any_of, combine
from latticework._query.families import Prefix, Range, Stem, Thread
from latticework._query.finders import Phrase
from latticework._query.foreign_syntax import refuse_foreign_syntax
from latticework._query.lexer import Token
from latticework._query.periods import dates
from latticework._query.shape import Operator
from latticework._text.keywords.fields import (
    ADDRESS_FIELDS,
    HAS_ATTACHMENT,
    HAS_UNREAD,
    MAIL_FIELDS,
    WHOLE_FIELDS,
    addresses,
    whole,
    whole_keyword,
    whole_keywords,
)
from latticework._text.keywords.words import RULE_VERSION, is_unspaced, pairs, readings, runs

_LIST = re.compile("[ ,;]")
_DOMAIN = re.compile(r"[^\s@.]++(?:\.[^\s@.]++)+")
# `a.b` may be a domain or the start of an address. With these endings it is not somebody's name.
_SURELY_A_DOMAIN = re.compile(
    r"\.(?:com|org|net|edu|gov|mil|int|info|biz|example|invalid|test"
    r"|at|au|be|br|ca|ch|cn|cz|de|dk|es|eu|fi|fr|io|it|jp|kr|mx|nl|nz|pl|pt|ru|se|tw|uk|us|za)$"
)
_NUMBER = r"[-+]?\d{1,40}(?:\.\d{1,40})?"
_RANGE = re.compile(rf"(?=.*\d)(?:({_NUMBER})?\.\.({_NUMBER})?|([<>])(=?)({_NUMBER}))", re.ASCII)
_INFINITY = Decimal("Infinity")
_HAS = {"attachment": HAS_ATTACHMENT, "attachments": HAS_ATTACHMENT, "unread": HAS_UNREAD}
_SINCE_RULE_2 = frozenset({"cc", "bcc", "has", "filename", "thread"})


class Tags(NamedTuple):
    """The messages of each tag that an archive has ever had, and those with a note."""

    tagged: Mapping[str, frozenset[int]]
    noted: frozenset[int]


def tag_name(text: str) -> str:
    """Return a tag as it is stored."""
    return normalize("NFKC", text).lower()


class Context(NamedTuple):
    """Where a term stands.

    Attributes:
        field: Its field, or "" for any text.
        is_column: Whether the field's name is in quotes, and so only names a record's field.
        language: The language in which bare words are stemmed, if they are.
        is_as_released: Whether it is from a token of format version 1, whose terms never expand.
        tags: What reads the archive's tags, if the reader can.
    """

    field: str = ""
    is_column: bool = False
    language: str | None = None
    is_as_released: bool = False
    tags: Callable[[], Tags] | None = None


def term(token: Token, context: Context) -> Clause:
    """Return the clause for a word or a quoted string.

    Raises:
        QueryError: The term has syntax that is not supported, or nothing that a message could have.
    """
    field, is_bare = context.field, token.kind == "word"
    if is_bare and token.text == "*" and not field:
        return Clause(Operator.EVERYTHING)
    if context.tags and not context.is_column:
        if field == "has" and token.text.lower() in ("note", "notes"):
            return Clause(Operator.KEYWORD, ids=context.tags().noted)
        if field == "tag" and (tagged := context.tags().tagged):  # Or else it is a log's field.
            return _tag(token, tagged)
    is_column = field in _SINCE_RULE_2 and (context.is_column or context.is_as_released)
    if is_bare and not context.is_as_released:
        if expanding := _expanding(token, context, is_column):
            return _ruled(expanding, field, is_column)
        refuse_foreign_syntax(token, field)
    _refuse_wildcards(token, field)
    return _words(token, field) if is_column else _ruled(_exact(token, field), field, False)


def _tag(token: Token, tagged: Mapping[str, frozenset[int]]) -> Clause:
    """Return the clause for a tag. A slip in `-tag:privileged` must not exclude nothing."""
    name = tag_name(token.text)
    is_a_start = token.kind == "word" and name.endswith("*")
    names = [x for x in tagged if (x.startswith(name[:-1]) if is_a_start else x == name)]
    if not names:
        close = get_close_matches(name, tagged, 1)
        advice = (
            f"tag:{close[0]} is probably meant"
            if close
            else f"the tags are {', '.join([*tagged][:20])}"
        )
        hint = f'{advice}; for a field of a table or a log, write "tag":'
        raise token.error("no message has ever had this tag", hint)
    return Clause(Operator.KEYWORD, ids=frozenset[int]().union(*map(tagged.__getitem__, names)))


def _ruled(clause: Clause, field: str, is_column: bool) -> Clause:
    is_new = field in _SINCE_RULE_2 and field != "thread" and not is_column
    return clause._replace(rule=RULE_VERSION) if is_new else clause


def _exact(token: Token, field: str) -> Clause:
    if field == "date":
        return dates(token)
    if field in WHOLE_FIELDS:
        return _whole(token, field)
    if field in ADDRESS_FIELDS:
        return _correspondent(token, field)
    if field == "thread":
        return _thread(token)
    if field != "has":
        return _words(token, field)
    if token.text.lower() not in _HAS:
        hint = 'for a kind of file, write filename:pdf; for a field of a table, write "has":'
        raise token.error(
            "has: takes attachment or unread, or in a search with the key, note", hint
        )
    return any_of(_HAS[token.text.lower()])


def _expanding(token: Token, context: Context, is_column: bool) -> Clause | None:
    """Return the clause for a prefix, a stem or a range of numbers, or None for any other term."""
    field, text = context.field, token.text
    if field in ("date", "has") and not is_column:
        return None
    if text.endswith("*") and not re.search(r"^~|[*?]", text[:-1]):
        return _prefix(token._replace(text=text[:-1]), field)
    has_numbers = field and (field not in MAIL_FIELDS or field in ("id", "thread") or is_column)
    if has_numbers and (bounds := _RANGE.fullmatch(text)):
        return _range(token, field, *bounds.groups(""))
    is_a_distance = re.fullmatch(r"~[\d.]+", text)  # As other engines write `"gas price"~5`.
    if text.startswith("~") and field not in WHOLE_FIELDS and not is_a_distance:
        if not _is_one_word(text[1:]):
            raise token.error("~ takes one word", "write ~hedge for hedge, hedges and hedging")
        return _stem(text[1:], field, context.language)
    if context.language and field in ("", "subject") and text.isalpha() and _is_one_word(text):
        refuse_foreign_syntax(token, field)
        return _stem(text, field, context.language)
    return None


def _is_one_word(text: str) -> bool:
    found = runs(*readings(text)[-1])
    return len(found) == 1 and not is_unspaced(found[0], True) and not re.search(r"[*?~]", text)


def _stem(word: str, field: str, language: str | None) -> Clause:
    forms = (found[0] for read in readings(word) if len(found := runs(*read)) == 1)
    families = dict.fromkeys(Stem.of(field, form, language) for form in forms)
    return combine(
        Operator.OR, [Clause(Operator.KEYWORD, family=x, finders=(x,)) for x in families]
    )


def _prefix(token: Token, field: str) -> Clause:
    is_address = field in ADDRESS_FIELDS and re.search(r"[@.]", token.text)
    if is_address or field in WHOLE_FIELDS or (field and not token.text):
        *outer, last = token.text.split("/") if field == "folder" else [token.text]
        forms = dict.fromkeys(whole(text).lstrip("<@") for text, _ in readings(last))
        starts = [Clause(Operator.KEYWORD, family=Prefix(field, text)) for text in forms]
        above = [any_of(*found) for name in outer if (found := whole_keywords(field, name))]
        return combine(Operator.AND, [*above, combine(Operator.OR, starts)])
    return _words(token, field, is_open=True)


def _range(token: Token, field: str, least: str, most: str, *comparison: str) -> Clause:
    sign, or_equal, bound = comparison
    least, most = least or bound * (sign == ">"), most or bound * (sign == "<")
    excluded = Decimal(bound) if sign and not or_equal else None
    family = Range(field, Decimal(least or -_INFINITY), Decimal(most or _INFINITY), excluded)
    if family.least > family.most:
        raise token.error("this range ends before it starts", "put the smaller number first")
    values = Clause(Operator.KEYWORD, family=family)
    return Clause(Operator.PHRASE, (values,), test=family, rule=RULE_VERSION)


def _thread(token: Token) -> Clause:
    """Return the clause for a thread of mail. A log may have a field of this name too."""
    if token.text.isascii() and token.text.isdigit() and len(token.text) < 19:
        of_mail = Clause(Operator.KEYWORD, family=Thread("thread", int(token.text)))
        return combine(Operator.OR, [_words(token, "thread"), of_mail])
    if not (name := whole_keyword("id", token.text)) or not re.search(r"@|^<.+>$", token.text):
        return _words(token, "thread")
    family = Thread("thread", name.removeprefix("id:"))
    return Clause(Operator.KEYWORD, family=family, rule=RULE_VERSION)


def _refuse_wildcards(token: Token, field: str) -> None:
    if token.kind == "quoted":
        wildcards = "" if field in WHOLE_FIELDS else "*"
    else:
        wildcards = "*" if "/" in token.text else "*?"  # A URL's question mark is no wildcard.
    for wildcard in wildcards:
        if wildcard in token.text:
            hint = "the one wildcard is a * at the end of a word, outside quotes: budg*"
            if field in WHOLE_FIELDS:
                hint = f"give the value or its start, in quotes if the {wildcard} is part of it"
            elif field == "filename" or field in ADDRESS_FIELDS:
                hint = "write filename:pdf for a kind of file, and from:example.com for a domain"
            raise token.at(wildcard).error("this wildcard cannot be searched for", hint)


def _whole(token: Token, field: str) -> Clause:
    values = token.text.split("/") if field == "folder" else [token.text]
    found = [any_of(*texts) for value in values if (texts := whole_keywords(field, value))]
    if not found:
        raise token.error(f"{field}: has no value")
    return combine(Operator.AND, found)


def _correspondent(token: Token, field: str) -> Clause:
    """Return the clause for a term in `from:` and its like: an address, a domain or a name."""
    value = whole(token.text).removeprefix("<").removesuffix(">")
    if not _LIST.search(value) and (found := list(addresses(value))):
        local, domain = found[-1]
        return any_of(f"{field}:{local}@{domain}")
    if value.startswith("@") and " " not in value and runs(value):
        return any_of(f"{field}:{value[1:]}")
    if not _DOMAIN.fullmatch(value):
        return _words(token, field)
    if _SURELY_A_DOMAIN.search(value):
        return any_of(f"{field}:{value}")
    return combine(Operator.OR, [any_of(f"{field}:{value}"), _words(token, field)])


def _words(token: Token, field: str, *, is_open: bool = False) -> Clause:
    """Return the clause for words in a row, as they are written or in their plain form.

    The written form is all that mail under rule 1 has. With `is_open`, the last word is a prefix.
    """
    forms = {}
    for text, is_plain in readings(token.text):
        if found := runs(text, is_plain):
            phrase = Phrase.of(field, found, is_plain, is_open=is_open)
            forms[phrase] = _phrase(phrase, found, is_plain, is_open)
    if not forms:
        raise token.error(
            "this term has no letter or digit",
            "punctuation is not sealed; the operators are AND, OR, NOT and -",
        )
    return combine(Operator.OR, list(forms.values()))


def _phrase(phrase: Phrase, found: list[str], is_plain: bool, is_open: bool) -> Clause:
    words: list[str] = []
    for run in found:
        words += pairs(run) if len(run) > 1 and is_unspaced(run, is_plain) else [run]
    count, last = len(words), []
    if is_open and not is_unspaced(found[-1], is_plain):
        last = [Clause(Operator.KEYWORD, family=Prefix(phrase.field, words.pop()))]
    prefix = f"{phrase.field}:" if phrase.field else ""
    operands = (*(any_of(prefix + word) for word in dict.fromkeys(words)), *last)
    if count == 1:
        return operands[0]._replace(finders=(phrase,))
    return Clause(Operator.PHRASE, operands, test=phrase, finders=(phrase,))
