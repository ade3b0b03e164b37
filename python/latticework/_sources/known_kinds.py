"""The kinds of source, in the order in which each is asked whether a file is its own."""

from latticework._sources.kinds import binary, json_document, log, mailbox, outlook, table
from latticework._sources.source import SourceKind

KINDS = (
    SourceKind(mailbox.read, mailbox.needs_more),
    SourceKind(outlook.read),
    SourceKind(binary.refuse, binary.needs_more),  # Any binary kind belongs above this row.
    SourceKind(mailbox.read_damaged),
    SourceKind(json_document.read, json_document.needs_more),
    SourceKind(log.read_json_lines),
    SourceKind(table.read, table.needs_more),
    SourceKind(log.read),  # It takes whatever is left.
)
