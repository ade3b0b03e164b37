"""Which lines of a log belong to the entry above them, as those of a stack trace do."""

import re

MOST_LINES = 2000  # In one entry. Java cuts a trace off after 1,024 frames.
MOST_BYTES = 1 << 20

_STAMP_BYTES = 80
_STAMP = re.compile(
    rb"(?<![\w.])\d\d?:\d\d|T\d\d:\d\d|\A\[ *+\d++\.\d++\]|\A\[?\d{8}[T _-]\d|\A\[?1\d{9}\b"
)
_LEVELS = rb"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRITICAL|SEVERE|FATAL)\b"
_TROUBLE = re.compile(
    rb"\b(?:WARN(?:ING)?|ERROR|CRITICAL|SEVERE|FATAL)\b|(?:\blevel=|\[)(?:warn|error|crit|fatal)"
)
_OF_DOTNET = re.compile(
    rb"(?:trce|dbug|info|warn|fail|crit): [\w.]++\[\d++\]"
)  # Its text is below.
_GO_CALL = re.compile(rb"created by \S|[\w./*()-]+\(.*\)$")
_OWN_ENTRY = re.compile(rb'\W{0,2}%s|[\w.]++=\S|\{"|#' % _LEVELS)
# A frame in Java, .NET, JavaScript, Python, Ruby or PHP, or what stands between such frames.
_FRAME = re.compile(
    rb'\s++(?:at \S|File "|from \S++:\d|\.\.\. \d++ |Suppressed: |---)|#\d++ [/{\[]'
    rb"|Caused by: |Traceback \(most recent|Stack trace:|stack backtrace:|goroutine \d++ \["
    rb"|During handling of the above|The above exception was|--- End of "
)
_EXCEPTION = re.compile(rb"[\w.$]{0,200}?(?:Exception|Error|Throwable|Interrupt|Exit)(?::|$)")
_JOURNAL_ENTRY = b"__CURSOR="  # `journalctl -o export` writes a field to a line.


def continues(first: bytes, last: bytes, is_a_trace: bool, line: bytes) -> bool:
    """Tell whether `line` goes on with the entry that has these first and last lines.

    `is_a_trace` says whether one of the entry's lines was a frame.
    """
    if first.startswith(_JOURNAL_ENTRY):
        return not line.startswith(_JOURNAL_ENTRY)
    is_indented, is_exception = line[:1].isspace(), _EXCEPTION.match(line)
    if is_frame(line) or (
        is_indented and (last.startswith(b'  File "') or _OF_DOTNET.match(first))
    ):
        return True
    if last.startswith((b"goroutine ", b"\t/")) and _GO_CALL.match(line, 0, 300):
        return True
    if not is_exception and _STAMP.search(line, 0, 24 if is_indented else _STAMP_BYTES):
        return False
    if not _STAMP.search(first, 0, _STAMP_BYTES):
        # Python names the exception below its frames, and other languages above them.
        ends_a_trace = last.startswith((b"  File", b"    ")) and not last.lstrip().startswith(
            b"at "
        )
        is_announced = first is last and _TROUBLE.search(first, 0, 200)
        return bool(
            (is_a_trace and is_indented) or (is_exception and (ends_a_trace or is_announced))
        )
    if is_indented or is_exception:
        return True
    return not _OWN_ENTRY.match(line) and (is_a_trace or bool(_TROUBLE.search(first, 0, 200)))


def is_frame(line: bytes) -> bool:
    """Tell whether a line can only be part of a stack trace."""
    return _FRAME.match(line) is not None
