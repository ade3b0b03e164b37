"""An archive's key pair: NTRU-PEKS for the keywords, and ML-KEM-768 with X25519 for the bodies."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from latticework import _query, peks
from latticework._base.arguments import expect, expect_many, keyword_bytes
from latticework._base.compute import parameter_set
from latticework._base.errors import Error, FormatError, InputError
from latticework._base.secrecy import SecretBytes
from latticework._formats.header import Header, Kind, labelled_hash
from latticework._formats.stored import Protected, SmallFile
from latticework._query.families import Thread
from latticework._query.field_names import is_doubtful, unknown_field
from latticework._query.shape import Shape
from latticework._sealed.block_lists import seal_word_list
from latticework._sealed.body import BodyKey, seal_to_key
from latticework._sealed.keyring import Keyring
from latticework._sealed.messages import Record, SealedDocument
from latticework._sealed.token import Probe, Token, split_keys
from latticework._text.document import Document
from latticework.peks._ntru_keys import DEFAULT_PARAMS

if TYPE_CHECKING:
    from latticework.abe import AttributeKey

_MLKEM_PUBLIC_BYTES = 1184
_X25519_BYTES = 32
_IS_JSON = b"\xff"  # No text starts so.
_QUERY_PADDING = 256  # A token shows its query's length only to this many bytes.


class PublicKey(SmallFile):
    """Lets anyone seal mail. It comes from `SecretKey.public`, `load` or `from_bytes`.

    Keep it from the server: with it, whoever sees a token can test guesses at its keywords.
    """

    _kind = Kind.PUBLIC_KEY

    def __init__(self, _body_keys: bytes, _peks: peks.PublicKey, /) -> None:
        self._body_keys = _body_keys
        self._peks = _peks
        self._hpke = hpke.MLKEM768X25519PublicKey(
            mlkem.MLKEM768PublicKey.from_public_bytes(_body_keys[:_MLKEM_PUBLIC_BYTES]),
            x25519.X25519PublicKey.from_public_bytes(_body_keys[_MLKEM_PUBLIC_BYTES:]),
        )
        self._header = Header.of_key(_peks._header.parameters, self._payload())

    def _payload(self) -> bytes:
        return self._body_keys + self._peks._payload()

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        split = _MLKEM_PUBLIC_BYTES + _X25519_BYTES
        keyword_key = peks.PublicKey._parse(header, payload[split:])
        try:
            key = cls(payload[:split], keyword_key)
            key._seal_body(Document(b""))  # Only a trial shows a point of low order.
        except ValueError:
            raise FormatError("it does not hold valid ML-KEM and X25519 keys") from None
        return key

    def _seal_body(self, document: Document) -> bytes:
        return seal_to_key(document, self._hpke, self._header.key_id)

    def _seal_word_list(self, salt: bytes, words: bytes) -> bytes:
        return seal_word_list(self._hpke, self._header.key_id, salt, words)


class SecretKey(Protected):
    """Makes tokens and opens messages. It comes from `generate`, `load` or `from_bytes`."""

    _kind = Kind.SECRET_KEY

    def __init__(self, _body_seeds: bytes, _peks: peks.SecretKey, /) -> None:
        self._body_key = BodyKey(_body_seeds)
        self._peks = _peks
        self._queries = AESSIV(labelled_hash("query key", _body_seeds, size=64))
        self._word_root = SecretBytes(labelled_hash("word root", _body_seeds))
        self._public = PublicKey(self._body_key.public, _peks.public)
        self._header = self._public._header

    @classmethod
    def generate(cls, params: str = DEFAULT_PARAMS, *, allow_weak: bool = False) -> Self:
        """Make a key pair.

        Args:
            params: "ntru-1024", or "ntru-2048" for the long term. "packed-2048" keeps the index
                small even if messages are sealed one by one. It is experimental: its construction
                is this project's own, and no cryptographer has reviewed it.
            allow_weak: Also accept "paper-1024" and "paper-512", which are for studies.
        """
        parameters = parameter_set(params)
        if parameters.is_for_studies and not allow_weak:
            raise InputError(
                f"{params} has only about {parameters.security_bits} bits of security, "
                "and is meant for studies",
                hint="use ntru-1024, or insist with --allow-weak (allow_weak=True in Python)",
            )
        return cls(os.urandom(BodyKey.SEED_BYTES), peks.keygen(params))

    @property
    def public(self) -> PublicKey:
        """The matching public key."""
        return self._public

    def token(self, query: str, *, threads: int | None = None) -> Token:
        """Return a token with which a server can answer `query` without learning its words.

        The same query always gives the same token, and it works on future mail too.

        Raises:
            QueryError: The query is malformed, or has a field such as `form:`, which is more likely
                a mistake than a column's name. In quotes, any name is taken. A term that expands,
                such as `hedg*`, needs `Archive.token`.
            LimitExceeded: It has over 1,024 keywords, or is nested deeper than 32.
        """
        parsed = standing_query(query)
        for term in parsed.families.values():
            raise term.error(
                "this term stands for words that only an archive can list",
                "add --words-of ARCHIVE; in Python, call Archive.token",
            )
        return self._token_of(parsed, threads)

    def _probes(self, keywords: list[bytes], salts: bytes, threads: int | None) -> list[Probe]:
        word_keys = [labelled_hash("word key", self._word_root, word) for word in keywords]
        if salts:
            each = split_keys(salts)
            keys = ((labelled_hash("settled block key", x, key) for x in each) for key in word_keys)
            return [Probe(salts=salts, block_keys=b"".join(some)) for some in keys]
        trapdoors = peks.trapdoor(self._peks, keywords, threads=threads)
        return [Probe(x._payload(), key) for x, key in zip(trapdoors, word_keys, strict=True)]

    def _token_of(self, parsed: _query.Query, threads: int | None, salts: bytes = b"") -> Token:
        """Return a query's token, which is scoped to some settled blocks if it is given salts."""
        probes = self._probes(keyword_bytes(parsed.keywords), salts, threads)
        sealed_query = b""
        if not parsed.shape.exact:
            threads_of_mail = [(family.first, words) for family, words in parsed.threads.items()]
            text = _IS_JSON + json.dumps([parsed.text, parsed.language, threads_of_mail]).encode()
            text += b"\x80"
            padded = text + bytes(-len(text) % _QUERY_PADDING)
            sealed_query = self._queries.encrypt(padded, [parsed.shape.to_bytes()])
        header = self._header._replace(rule=parsed.rule)
        return Token(header, parsed.shape, probes, sealed_query, salts)

    def _token_for_any(
        self, words: Sequence[str], rule: int, salts: bytes, threads: int | None
    ) -> Token:
        """Return a token for the messages that have any of these keywords, or with none for all."""
        probes = self._probes(keyword_bytes(words), salts, threads)
        return Token(self._header._replace(rule=rule), Shape.any_of(len(words)), probes, b"", salts)

    def _query_of(self, token: Token) -> _query.Query:
        """Return the query behind a token with phrases, so that they can be decided."""
        try:
            padded = self._queries.decrypt(token._sealed_query, [token._shape.to_bytes()])
        except InvalidTag:
            raise FormatError("the token was altered, or not made with this key") from None
        if not (data := padded.rstrip(b"\0")[:-1]).startswith(_IS_JSON):
            return _query.parse(data.decode(), is_as_released=True)
        text, language, threads = json.loads(data[1:])
        return _query.parse(text, language).expanded({Thread("thread", x): y for x, y in threads})

    def open(self, sealed: Iterable[SealedDocument]) -> list[Document]:
        """Decrypt what `Archive.fetch` gave, in order.

        Raises:
            AccessDenied: A message was sealed under a policy. `unseal` opens those.
            KeyMismatch: A message is from an archive with another key.
            FormatError: A message does not decrypt.
        """
        return unseal(sealed, self)

    def _payload(self) -> bytes:
        return self._body_key.seeds + self._peks._payload()

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        split = BodyKey.SEED_BYTES
        return cls(payload[:split], peks.SecretKey._parse(header, payload[split:]))


def standing_query(text: str, language: str | None = None) -> _query.Query:
    """Parse the query of a token that will be kept, and refuse a field that is likely a mistake."""
    parsed = _query.parse(expect(text, str, "the query"), language)
    for field in filter(is_doubtful, parsed.unusual_fields):
        raise unknown_field(field, f"mail has no field {field.text}:")
    return parsed


def keyring_of(
    key: SecretKey | None,
    attributes: "AttributeKey | Iterable[AttributeKey] | None" = None,
    device: str = "auto",
    threads: int | None = None,
) -> Keyring:
    """Check a caller's keys, and return what opens messages with them."""
    if key is None:
        return Keyring(None, "", attributes, device, threads)
    body_key = expect(key, SecretKey, "the key")._body_key
    return Keyring(body_key, key.key_id, attributes, device, threads)


def unseal(
    sealed: Iterable[SealedDocument],
    key: SecretKey | None = None,
    *,
    attributes: "AttributeKey | Iterable[AttributeKey] | None" = None,
    device: str = "auto",
    threads: int | None = None,
) -> list[Document]:
    """Decrypt what `Archive.fetch` gave, in order.

    Args:
        sealed: The messages.
        key: The archive's secret key, which opens those that have no policy, and no others.
        attributes: An attribute key, or several, for those that have one.
        device: Where capsules are opened.
        threads: How many of the CPU's threads do that.

    Raises:
        AccessDenied: None of the keys fits a message.
        KeyMismatch: A message is from an archive with another key.
        FormatError: A message does not decrypt.
    """
    many = expect_many(sealed, "the messages to open")
    page = [Record(expect(one, SealedDocument, "a message to open").id, b"", one) for one in many]
    opened = keyring_of(key, attributes, device, threads).open(page)
    for outcome in opened:
        if isinstance(outcome, Error):
            raise outcome
    return [one for one in opened if isinstance(one, Document)]
