"""Files that no kind can read. Each is refused, with advice if its format is known."""

from latticework._sources.clutter import is_clutter
from latticework._sources.source import Found, Source, Unreadable

_FOREIGN_FORMATS = {
    b"SQLi": "a SQLite database; export its tables as CSV first",
    b"LPKS": "a binary journal; pipe it in through `journalctl -o json --file`",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through `zstd -dc`",
    b"\x04\x22\x4d\x18": "compressed with lz4; pipe it in through `lz4 -dc`",
    b"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
    b"%PDF": "a PDF file, not mail, a table or a log",
}
_CONTROL_BYTES = bytes([*range(7), *range(14, 26), *range(28, 32)])


def _is_binary(start: bytes) -> bool:
    # A tenth of random bytes are control codes. A log has a few at most, after a crash.
    controls = len(start) - len(start.translate(None, _CONTROL_BYTES))
    return controls * 50 > len(start)


def needs_more(start: bytes, _seconds: float) -> bool:
    """Wait for a whole block of binary data, which may be the start of an archive."""
    return _is_binary(start)


def refuse(source: Source) -> Found | None:
    """Raise Unreadable for a file that is not text, unless it is a mail program's index."""
    start, place = source.start, source.place
    is_garbled = source.wide_codec and start.count("\ufffd".encode()) * 200 > len(start)
    reason = _FOREIGN_FORMATS.get(start[:4])
    if not (_is_binary(start) or is_garbled or (reason and start[:4] != b"SQLi")):
        return None
    if place.named or not is_clutter(place.name, start):
        raise Unreadable(reason or "binary data, not mail, a table or a log")
    return iter(())
