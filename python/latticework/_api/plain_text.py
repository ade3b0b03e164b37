"""`PlainText`: searching a document that is not sealed."""

from latticework import _query
from latticework._base.arguments import expect
from latticework._text.content import extract
from latticework._text.document import Document


class PlainText:
    """What a document can be found by, with no key. It shows why a query does or does not find it.

    Attributes:
        keywords: All that `seal` would encrypt for it: words, and terms such as `from:kay`.
        unread: For each of its files whose text cannot be read, the reason.

    Raises:
        LimitExceeded: The document is too large, or too deeply nested, to be sealed.
    """

    def __init__(self, document: Document) -> None:
        self._content = extract(expect(document, Document, "the document"))
        self.keywords = frozenset(self._content.keywords)
        self.unread = tuple(self._content.unread)

    def matches(self, query: str, *, stem: str | None = None) -> bool:
        """Tell whether `Archive.find` would find it by this query. No thread is followed."""
        return _query.parse(expect(query, str, "the query"), stem).matches(self._content)
