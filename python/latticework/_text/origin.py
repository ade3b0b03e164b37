"""Where `read` found a document. Its digest is made from this, so that it is sealed only once."""

from typing import Literal, NamedTuple, Protocol

NEVER_READ = "", b""  # The first reading of a line that format version 1 took for a header.


class Checkpoint(Protocol):
    """The place in a followed file that comes after a document."""

    @property
    def repeat(self) -> int:
        """How many earlier files of the followed name began with the same lines."""

    @property
    def is_from_start(self) -> bool:
        """Whether this run has read the first file from its start."""

    def save(self, digest: bytes) -> None:
        """Record that the document is stored under this digest, so that a restart resumes here."""


class Origin(NamedTuple):
    """The `identity` of a document that `read` yields.

    Attributes:
        unit: What it is: a message, a row of a table, or a line of a log.
        file: A number that tells its file from the others of the same run.
        data: Its bytes as they were read. A caller may have changed the document since.
        folders: Its folders as they were read.
        above: The folders on the disk above `folders`, outermost first.
        home: The name of the folder that its file really lies in.
        line_number: For a row or a line, the number of its last line. Blank lines do not count.
        line_hash: The hash of all lines of the file up to that one.
        first_reading: The kind and bytes that its digest is made from, if they are not its own.
            Format version 1 detected no charset and took every first row for a header, and
            sealed each line of a log apart. A delivered message's `From ` line does not count, and
            an item of Outlook is known by its properties.
        trace: For an entry of several lines, the `line_hash` of its first, and the first reading
            of its last. It may have been sealed before those after its first were written.
        bookmark: In a followed file, where to resume once it is stored.
    """

    unit: Literal["mail", "row", "line"]
    file: int
    data: bytes
    folders: tuple[str, ...]
    above: tuple[str, ...]
    home: str
    line_number: int = 0
    line_hash: bytes = b""
    first_reading: tuple[str, bytes] | None = None
    trace: tuple[bytes, tuple[str, bytes]] | None = None
    bookmark: Checkpoint | None = None

    def __repr__(self) -> str:
        return f"<the origin of a {self.unit}>"
