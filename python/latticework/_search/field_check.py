"""Refusing a query that names a field which the archive lacks.

The index cannot tell a field that no message has from a value that none has. So when nothing
matches a field's terms, the reader looks for it in the word lists, and then in unlisted messages.
"""

from collections.abc import Iterator, Sequence

from latticework._base.errors import LimitExceeded
from latticework._query.field_names import is_doubtful, unknown_field
from latticework._query.lexer import Token
from latticework._sealed.messages import Hits, SealedDocument
from latticework._search.reader import Reader
from latticework._search.vocabulary import Vocabulary
from latticework._text.document import Document

_MOST_OPENED = 2000  # Half of them hits, and half spread over the whole archive.
_FIRST_OPENED = 16


def _spread(ids: Sequence[int], count: int) -> list[int]:
    return list(ids[:: -max(1, -(-len(ids) // count))])


def _opened(reader: Reader, ids: list[int]) -> Iterator[Document | None]:
    """Yield each message that is there, or None for one that does not open."""
    for some in (ids[:_FIRST_OPENED], ids[_FIRST_OPENED:]):
        for page in reader.store.pages(some):
            sealed = [record for record in page if isinstance(record.sealed, SealedDocument)]
            yield from (x if isinstance(x, Document) else None for x in reader.keyring.open(sealed))


def _fields_of(document: Document, with_inner: bool) -> set[str]:
    """Return a record's fields. Rule 1 had none of those that lie inside another's text."""
    try:
        fields = document._record().fields() if document.kind != "mail" else ()
        return {x.name for x in fields if with_inner or not x.is_inner}
    except LimitExceeded:
        return set()


def require_fields(reader: Reader, vocabulary: Vocabulary, fields: list[Token], hits: Hits) -> None:
    """Raise QueryError unless some message may have each of these fields."""
    known, wanted = set[str](), {field.text for field in fields}
    for words in vocabulary.listed():
        known.update(x.partition(":")[0] for x in words if ":" in x and ":<" not in x)
        if wanted <= known:
            return
    unlisted = vocabulary.unlisted
    count = _MOST_OPENED if len(unlisted) <= _MOST_OPENED else _MOST_OPENED // 2
    likely = _spread(sorted(set(hits).intersection(unlisted)), _MOST_OPENED // 2)
    ids = list(dict.fromkeys(likely + _spread(unlisted, count)))
    opened = closed = 0
    for document in _opened(reader, ids):
        opened, closed = opened + bool(document), closed + (document is None)
        known |= _fields_of(document, not hits.outdated) if document else set()
        if wanted <= known:
            return
    for field in (field for field in fields if field.text not in known):
        if hits.outdated and opened and not is_doubtful(field):
            raise field.error(
                f"nothing has a field {field.text}:, but keyword rule 1 read fewer fields",
                "if the name is right, upgrade with `latticework compact ARCHIVE --key NAME.key`",
            )
        name = field.text
        if closed or not (opened or known):  # Nobody here can tell.
            if is_doubtful(field):
                raise unknown_field(field, f"mail has no field {name}:, and nothing matches it")
        elif len(ids) == len(unlisted):
            problem = f"no message in {reader.store.name} has a field {name}:"
            if name == "thread":
                problem = f"this names no mail in {reader.store.name}, and no log there has {name}:"
            raise unknown_field(field, problem, known)
        else:
            problem = f"nothing matches this, and none of {opened:,} messages has a field {name}:"
            raise unknown_field(field, problem, known)
