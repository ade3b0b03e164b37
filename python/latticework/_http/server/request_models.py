"""The JSON bodies that a server accepts. Their docstrings go into its OpenAPI description."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from latticework._http import protocol
from latticework._sealed.annotation import MOST_SEALED_BYTES
from latticework._store.credentials import HASH_PATTERN, TIME_PATTERN
from latticework._store.role import Role

_Id = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
_KeyId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_Hash = Annotated[str, Field(pattern=HASH_PATTERN)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt option must not be ignored.


class NewArchive(_Request):
    """A key pair's parameter set and id."""

    params: Annotated[str, Field(pattern="^[a-z0-9-]{1,32}$", examples=["ntru-1024"])]
    key_id: _KeyId


class Digests(_Request):
    """The digests by which a sender recognises its messages."""

    digests: Annotated[list[_Hash], Field(max_length=protocol.MOST_DIGESTS)]


class Ids(_Request):
    ids: Annotated[list[_Id], Field(max_length=protocol.MOST_IDS)]


class PageIds(_Request):
    """The messages wanted. A page may hold only the first of them; ask again for the rest."""

    ids: Annotated[list[_Id], Field(max_length=protocol.MOST_PAGE_IDS)]


class Deletion(Ids):
    """`key_id` guards against the wrong archive. `deleted_ok` allows ids that are deleted."""

    key_id: _KeyId | None = None
    deleted_ok: Annotated[bool, Field(strict=True)] = False


class Hold(Ids):
    """With `held` false, the messages are released."""

    held: Annotated[bool, Field(strict=True)]


class NewAnnotation(_Request):
    id: _Id
    mark: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    sealed: Annotated[str, Field(pattern="^([0-9a-f]{2})+$", max_length=2 * MOST_SEALED_BYTES)]


class NewAnnotations(_Request):
    """`key_id` guards against the wrong archive."""

    key_id: _KeyId
    annotations: Annotated[list[NewAnnotation], Field(max_length=protocol.MOST_ANNOTATIONS)]


class NewJob(_Request):
    kind: Literal["verify", "compact", "erase"]


class NewCredential(_Request):
    """The client draws the secret, of at least 256 random bits, and sends only its hash."""

    roles: Annotated[list[Role], Field(min_length=1, max_length=4)]
    sha256: _Hash
    expires: Annotated[str, Field(pattern=TIME_PATTERN)] | None = None
