"""`Desk`: an archive with a reviewer's keys, and what the page's requests share."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

import latticework as lw

_PADDING = 64


class Desk:
    """The keys never leave it.

    A browser keeps addresses in its history, so a page's address holds its query only sealed. The
    key for that follows from the secret key, so an address also works after a restart.
    """

    def __init__(
        self,
        archive: lw.Archive,
        key: lw.SecretKey,
        attributes: list[lw.abe.AttributeKey] | None,
        author: str | None,
    ) -> None:
        self.archive, self.author = archive, author
        self._key, self._attributes = key, attributes
        self.annotations = archive.annotations(key)
        self._addresses = AESSIV(blake2b(key.to_bytes(), person=b"review address").digest())

    def hits(self, query: str | Iterable[int], **options: Any) -> lw.Results:
        """Search. A message that does not open is a hit with nothing in it."""
        options |= {"attributes": self._attributes, "on_skip": lambda *_: None}
        return self.archive.hits(query, self._key, **options)

    def thread(self, number: int) -> lw.Results:
        """Return the summaries of a message's thread."""
        return self.archive.thread(number, self._key, attributes=self._attributes, detail="summary")

    def document(self, number: int) -> lw.Document:
        """Open a message, or raise the reason why that cannot be done."""
        return lw.unseal(self.archive.fetch([number]), self._key, attributes=self._attributes)[0]

    def sealed(self, query: str) -> str:
        """Return a query as an address holds it."""
        text = json.dumps(query).encode()
        sealed = self._addresses.encrypt(text + b" " * (-len(text) % _PADDING), None)
        return urlsafe_b64encode(sealed).decode().rstrip("=")

    def unsealed(self, address: str) -> str:
        """Return the query in an address."""
        try:
            return str(json.loads(self._addresses.decrypt(urlsafe_b64decode(address + "=="), None)))
        except (InvalidTag, ValueError):
            raise lw.InputError("this address is cut short, or is for another archive") from None
