"""Running a parser on a hostile file, in a process of its own with limits on time and memory.

A parser is a generator of `Piece`. Its process is kept for the next file, and ends when its parent
does. The replies are plain bytes and never pickles, since a file may have taken the parser over.
"""

import atexit
import io
import json
import os
import pickle
import resource
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from importlib import import_module
from typing import IO, NamedTuple

from latticework._base.errors import Error

_FRAME = struct.Struct("<12sIQd")  # A kind, the sizes of a name and of data, and the seconds used.
_READY, _DONE, _FAILED = "ready", "done", "failed"
_WAITING_FACTOR = 20  # On a busy machine, so many seconds may pass for each that a parser gets.
_MOST_NAME_BYTES = 1 << 16
_START = (
    f"import json, sys; sys.path[:] = json.loads(sys.argv[1]);from {__name__} import serve; serve()"
)

DAMAGED, TOO_SLOW, TOO_LARGE = "damaged", "past the limit of time", "past the limit of size"


class Piece(NamedTuple):
    """Something that a parser has found. The parser and its caller agree on the kinds."""

    kind: str
    name: str = ""
    data: bytes = b""


class Failure(Exception):
    """A parser has not finished its file. The message is DAMAGED, TOO_SLOW or TOO_LARGE."""


class Allowance:
    """What some files may cost together.

    Attributes:
        seconds: The processor's time that is left.
        size_bytes: How many more bytes of pieces are taken.
    """

    def __init__(self, seconds: float, size_bytes: int) -> None:
        self.seconds, self.size_bytes = seconds, size_bytes


Parser = Callable[[IO[bytes], int], Iterator[Piece]]  # It takes a file, and the bytes it may give.


def _limit(which: int, value: int) -> None:
    _, hard = resource.getrlimit(which)
    resource.setrlimit(which, (value if hard < 0 else min(value, hard), hard))


def _arm(seconds: float) -> None:
    """Have the kernel end this process once it has computed for so long. Zero disarms."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, _WAITING_FACTOR * seconds)


def _answer(replies: IO[bytes]) -> None:
    def send(piece: Piece, seconds: float = 0) -> None:
        name = piece.name.encode(errors="replace")[:_MOST_NAME_BYTES]
        replies.write(_FRAME.pack(piece.kind.encode(), len(name), len(piece.data), seconds) + name)
        replies.write(piece.data)
        replies.flush()

    name, source, seconds, size_bytes, memory_bytes, is_renewed = pickle.load(sys.stdin.buffer)
    module, _, function = name.rpartition(".")
    parser: Parser = getattr(import_module(module), function)
    _limit(resource.RLIMIT_AS, memory_bytes)
    send(Piece(_READY))
    left = seconds
    with io.BytesIO(source) if isinstance(source, bytes) else os.fdopen(source, "rb") as file:
        pieces = parser(file, size_bytes)
        while True:
            started = time.process_time()
            _arm(max(left, 0.001))
            try:
                piece = next(pieces, Piece(_DONE))
            except MemoryError:
                piece = Piece(_FAILED, TOO_LARGE)
            except BaseException:  # A library in Rust reports a panic so.
                piece = Piece(_FAILED, DAMAGED)
            _arm(0)
            send(piece, used := time.process_time() - started)
            if piece.kind in (_DONE, _FAILED):
                return
            left = seconds if is_renewed else left - used


def serve() -> None:
    """Run in the parser's process: answer until the parent closes the pipe."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints may quote the file, and goes nowhere.
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for which in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE):  # No plain text reaches a disk.
        _limit(which, 0)
    with suppress(EOFError, BrokenPipeError):
        while True:
            _limit(resource.RLIMIT_AS, sys.maxsize)
            _answer(replies)
    os._exit(0)


_idle: list[subprocess.Popen[bytes]] = []


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(BrokenPipeError), process:
        pass


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)  # They are the parent's to talk to.


def _process(descriptors: list[int]) -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while not descriptors:
            if (process := _idle.pop()).poll() is None:
                return process
            _end(process)
    return subprocess.Popen(
        [sys.executable, "-BP", "-c", _START, json.dumps(list(map(str, sys.path)))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={k: v for k, v in os.environ.items() if not k.startswith("LATTICEWORK_")},
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C is for the parent to handle.
    )


def _reply(replies: IO[bytes], most_bytes: int) -> tuple[Piece, float]:
    """Read one piece and the seconds that it took, or raise EOFError or Failure."""
    if len(frame := replies.read(_FRAME.size)) < _FRAME.size:
        raise EOFError
    kind, name_bytes, size_bytes, seconds = _FRAME.unpack(frame)
    if name_bytes > _MOST_NAME_BYTES or size_bytes > most_bytes:
        raise Failure(TOO_LARGE)
    name, data = replies.read(name_bytes).decode(errors="replace"), replies.read(size_bytes)
    if len(data) < size_bytes:
        raise EOFError
    return Piece(kind.rstrip(b"\0").decode("latin-1"), name, data), seconds


def parsed(
    parser: str,
    source: bytes | int,
    allowance: Allowance,
    seconds: float,
    memory_bytes: int,
    *,
    is_renewed: bool = False,
) -> Generator[Piece]:
    """Yield what a parser finds in a file, and take its cost from the allowance.

    Args:
        parser: The full name of a `Parser`. This process never imports it.
        source: The file's bytes, or its descriptor.
        allowance: What this file and others may still cost.
        seconds: The most that this one may take.
        memory_bytes: The most that the parser's process may take.
        is_renewed: Whether each piece may take all of that, as in a mailbox of any size.

    Raises:
        Failure: The file cannot be read to its end.
        Error: The parser cannot be started, which says nothing about the file.
    """
    if (seconds := min(seconds, allowance.seconds)) <= 0:
        raise Failure(TOO_SLOW)
    descriptors = [] if isinstance(source, bytes) else [source]
    process, has_started, is_reusable = _process(descriptors), False, False
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        job = parser, source, seconds, allowance.size_bytes, memory_bytes, is_renewed
        pickle.dump(job, process.stdin)
        process.stdin.flush()
        has_started = _reply(process.stdout, 0)[0].kind == _READY
        while True:
            piece, used = _reply(process.stdout, allowance.size_bytes)
            if not is_renewed:
                allowance.seconds -= used
                allowance.size_bytes -= len(piece.data)
            if piece.kind in (_DONE, _FAILED):
                is_reusable = not descriptors and piece.name != TOO_LARGE
                if piece.kind == _FAILED:
                    raise Failure(TOO_LARGE if piece.name == TOO_LARGE else DAMAGED)
                return
            yield piece
    except (EOFError, BrokenPipeError):
        if not has_started:
            raise Error(
                f"the process that runs {parser} did not start",
                hint="free some memory, or install latticework again with its dependencies",
            ) from None
        status = process.wait()
        is_slow = status in (-signal.SIGPROF, -signal.SIGALRM)
        allowance.seconds -= seconds if is_slow else min(seconds, 1)
        # Libraries in C and Rust abort or trap when they get no more memory.
        is_large = status in (-signal.SIGABRT, -signal.SIGKILL, -signal.SIGTRAP, -signal.SIGILL)
        raise Failure(TOO_SLOW if is_slow else TOO_LARGE if is_large else DAMAGED) from None
    finally:
        _idle.append(process) if is_reusable else _end(process)
