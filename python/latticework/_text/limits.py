"""The limits on one message."""

from latticework._base.errors import LimitExceeded

MAX_MESSAGE_BYTES = 256 << 20
MAX_KEYWORDS = 100_000
MAX_HEADER_BYTES = 4 << 20  # One header of a message, or all those of a part.
MAX_CELLS = 100_000  # In one row of a table.
MAX_DEPTH = 64  # Multiparts and attached messages around a part; brackets around a JSON value.
MAX_FILE_DEPTH = 8  # Zip files and their like around an attached file.

TOO_LARGE = "larger than the limit of 256 MiB for one message"
RECORD_TOO_DEEP = f"the record is nested past the limit of depth {MAX_DEPTH}"


def check_header_size(size_bytes: int) -> None:
    """Raise LimitExceeded if `size_bytes` is past the limit for headers."""
    if size_bytes > MAX_HEADER_BYTES:
        raise LimitExceeded("the message has headers past the limit of 4 MiB")
