"""What passes between a server and the key's holder, who settles its index."""

from array import array
from collections.abc import Sequence
from typing import Literal, NamedTuple

from latticework._base.errors import FormatError
from latticework._formats import row_file
from latticework._formats.header import Buffer, Header, Kind
from latticework._sealed.block import SALT_BYTES, Block, StoredBlocks, file_of
from latticework._text.keywords.words import RULE_VERSION

_NAME = "the settlement"

GroupKind = Literal["rows", "open", "settled"]


class Group(NamedTuple):
    """The messages of one block, or of one segment of rows.

    Attributes:
        kind: Which of those it is.
        ids: Its messages that are not deleted, in rising order.
        keywords: For an open block, its number of rows, and otherwise 0.
        has_lost: Whether it was sealed with messages that have since been deleted or moved.
        salt: That of its block, or nothing for rows.
        labelled: Those of its ids for which it holds only labels, since another block has the rest.
        locked: How many of its messages are under a policy.
        rule: The keyword rule that it was sealed by.
    """

    kind: GroupKind
    ids: list[int]
    keywords: int
    has_lost: bool
    salt: bytes = b""
    labelled: Sequence[int] = ()
    locked: int = 0
    rule: int = RULE_VERSION


class Settlement(NamedTuple):
    """A settled block that is to take its messages over from the blocks with the salts `replaces`.

    It takes them from every segment of rows too. Other blocks keep what they have of them.
    `notes` says how many labels each message had been given since it was stored. One that has got
    another meanwhile keeps its old index, because the block lacks that label.
    """

    header: Header
    block: Block
    notes: Sequence[int]
    replaces: Sequence[bytes] = ()

    def parts(self) -> list[Buffer]:
        """Return its file, in parts."""
        table = b"".join([array("I", self.notes).tobytes(), *self.replaces])
        return file_of(Kind.SETTLEMENT, self.header, self.block, table)

    @classmethod
    def parse(cls, data: memoryview) -> "Settlement":
        """Check all of a file, and view it. Raises FormatError."""
        file = row_file.parse(Kind.SETTLEMENT, data, _NAME, rule=RULE_VERSION)
        stored = StoredBlocks(file, _NAME)
        block = stored.only(_NAME)
        if not block.is_settled or len(set(block.ids) - {0}) != len(block.ids):
            raise FormatError(f"{_NAME} is malformed: it needs a settled block, with each id once")
        split = 4 * len(block.ids)
        notes, salts = stored.rest_of_table[:split], bytes(stored.rest_of_table[split:])
        if len(notes) != split or len(salts) % SALT_BYTES:
            raise FormatError(f"{_NAME} is malformed: its table does not fit its messages")
        replaces = [salts[at : at + SALT_BYTES] for at in range(0, len(salts), SALT_BYTES)]
        return cls(file.header, block, notes.cast("I").tolist(), replaces)
