"""The JSON bodies that a server sends. Their docstrings go into its OpenAPI description."""

from dataclasses import dataclass, fields
from types import UnionType
from typing import Any, Literal, dataclass_transform, get_args, get_origin

from latticework._store.role import Role


@dataclass_transform()
class Answer:
    """The base of the bodies. It makes each a dataclass, which FastAPI can describe and send."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)


def decode(kind: Any, value: Any) -> Any:
    """Turn parsed JSON into an `Answer`, or into a value of the type of one of its fields.

    Unknown fields are ignored, since a later release may add some. Anything else that does not fit
    raises AttributeError, LookupError, TypeError or ValueError.
    """
    if type(value) is kind:
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else decode(parts[0], value)
    if origin is list and type(value) is list:
        is_ready = set(map(type, value)) <= {parts[0]}  # A long list of ids is checked at once.
        return value if is_ready else [decode(parts[0], one) for one in value]
    if origin is dict:
        return {name: decode(parts[1], one) for name, one in value.items()}
    if origin is Literal and value in parts:
        return value
    if kind is Role:
        return Role(value)
    if origin is None and issubclass(kind, Answer):
        return kind(*(decode(field.type, value[field.name]) for field in fields(kind)))
    raise TypeError


class Problem(Answer):
    """An error. `error` is a code for programs, and `message` names the cause."""

    error: str
    message: str
    hint: str | None


class Health(Answer):
    """The server is taking requests."""

    status: Literal["ok"]


class Identity(Answer):
    """The parameter set and id of the archive's key, and the oldest keyword rule that it takes.

    `index` is what the archive grows by, and `batch_bytes` the largest batch that the server wants.
    """

    params: str
    key_id: str
    keyword_rule: int
    index: Literal["blocks", "pairs"]
    batch_bytes: int


class Summary(Answer):
    """The archive's sizes. In blocks and in a packed index, `pairs` includes padding.

    `hidden` counts deleted messages that are still in the index. `gaps` counts the ids that
    are kept free for messages that could not be copied from another archive. `outdated` counts
    the messages that an older keyword rule has indexed.
    """

    messages: int
    last_id: int
    hidden: int
    pairs: int
    segments: int
    index_bytes: int
    catalogue_bytes: int
    gaps: int
    open_blocks: int
    settled_blocks: int
    blocks_with_residue: int
    settling_saves_bytes: int
    format_version: int
    outdated: int


class PolicyUse(Answer):
    """A policy, its authority's key id, the number of messages under it, and any epoch."""

    text: str
    authority: str
    messages: int
    epoch: int | None


class Policies(Answer):
    """The policies in use, oldest first."""

    policies: list[PolicyUse]


class Epochs(Answer):
    """The latest epoch of any message, under the key id of each revocable authority."""

    epochs: dict[str, int]


class LastId(Answer):
    """The highest id that any message has been given, or 0."""

    last_id: int


class Census(LastId):
    """The last id, and the number of messages whose bodies are lost to damage."""

    missing: int


class KnownMessage(Answer):
    """A message's id and its policy's. `policy` is empty for none, and null if it was deleted."""

    id: int
    policy: str | None


class KnownMessages(Answer):
    """Those of the digests that were ever added, each with its message."""

    known: dict[str, KnownMessage]


class Receipt(Answer):
    """The id of each message of a batch, now on disk, and whether this request stored it.

    `labelled` counts the messages that were there already, and gained a label.
    """

    ids: list[int]
    stored: list[bool]
    size_bytes: int
    labelled: int


class Result(Answer):
    """One token's hits. `undecided` ids have the words of a phrase, but may lack the phrase.

    `uncovered` lists the messages that a scoped token could not search. `outdated` counts those
    that an older keyword rule has indexed.
    """

    ids: list[int]
    exact: bool
    undecided: list[int]
    uncovered: list[int]
    outdated: int


class Results(LastId):
    """A result for each token, in order. They cover the messages up to `last_id`."""

    results: list[Result]


class Scope(Answer):
    """The settled blocks' salts, sorted and joined in hexadecimal, and whether that is all."""

    salts: str
    is_everything: bool


class BlockList(Answer):
    """Some messages, their block's salt and one of its lists, in hexadecimal or else empty."""

    ids: list[int]
    salt: str
    sealed: str


class BlockLists(Answer):
    """A list for each block. A message may be in several."""

    lists: list[BlockList]


class Group(Answer):
    """The messages of one block, or of one segment of rows.

    `keywords` is an open block's number of rows. `has_lost` says that it once had more messages.
    `salt` is its block's, in hexadecimal. `labelled` lists the ids for which it holds only labels,
    `locked` counts its messages that are under a policy, and `rule` is its keyword rule.
    """

    kind: Literal["rows", "open", "settled"]
    ids: list[int]
    keywords: int
    has_lost: bool
    salt: str
    labelled: list[int]
    locked: int
    rule: int


class Groups(Answer):
    """Every message, in the groups in which they are settled."""

    groups: list[Group]


class Settled(Answer):
    """How many messages the settled block now indexes."""

    messages: int


class Annotation(Answer):
    """A sealed change to a message's tags or notes, and its random mark, in hexadecimal."""

    id: int
    mark: str
    sealed: str


class Annotations(Answer):
    """The next annotations, the `place` to ask after next, and how many there are in all."""

    annotations: list[Annotation]
    place: int
    total: int


class Held(Answer):
    """The messages that are on hold."""

    ids: list[int]


class AuditEntry(Answer):
    """Who did what, and when. Each of `runs` is the first and the last of some ids."""

    time: str
    who: str
    action: str
    runs: list[list[int]]


class Audit(Answer):
    """The next entries, the `place` to ask after next, and how many were damaged."""

    entries: list[AuditEntry]
    place: int
    damaged: int


class JobState(Answer):
    """A job's progress, with `done` and `total` in bytes."""

    finished: bool
    done: int
    total: int
    failure: Problem | None


class ListedCredential(Answer):
    """A credential without its secret. Times are in UTC."""

    name: str
    roles: list[Role]
    created: str
    expires: str | None
    sha256: str


class ListedCredentials(Answer):
    """The credentials, oldest first."""

    credentials: list[ListedCredential]
