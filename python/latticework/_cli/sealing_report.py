"""What `seal`, `reseal` and `demo` say about their progress and their result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import latticework as lw
from latticework._cli.terminal import counted, note, printable, progress, size

_WORTH_SETTLING_BYTES = 10_000_000


def contents(done: "lw.Totals") -> str:
    """Return "3 messages, 40 pairs"."""
    return f"{counted(done.added, 'message')}, {counted(done.pairs, 'pair')}"


@contextmanager
def counting(title: str, total: int | None = None) -> Iterator[Callable[["lw.Totals"], None]]:
    """Show a progress bar, and give the function that moves it."""
    with progress(title) as update:
        yield lambda done: update(done.read, total or done.expected, contents(done))


def print_result(verb: str, done: "lw.Totals", ending: str) -> None:
    """Print the totals, and a line for each kind of message that was not simply added."""
    print(printable(f"{verb} {contents(done)}, {size(done.size_bytes)}{ending}"))
    counts = {
        "Already there, or deleted from it": done.seen - done.added,
        "Already there, and given a label": done.labelled,
        "Given another policy or epoch": done.replaced - done.unlocked,
        "Left in an earlier epoch, which --replace would change": done.behind,
        "Taken from under a policy, for the archive's key to open": done.unlocked,
        "Not copied": done.lost,
        "Deleted from the copy too": done.deleted,
    }
    for what, count in counts.items():
        if count:
            print(f"{what}: {counted(count, 'message')}.")
    if done.credentials:
        print(f"Kept {counted(done.credentials, 'credential')}.")
    if done.unread:
        reasons = ", ".join(f"{count:,} {why}" for why, count in done.unread.most_common())
        files = counted(done.unread.total(), "attachment")
        print(printable(f"Stored, but not searchable: {files} ({reasons})."))
        print("The query has:unread finds their messages.")


def suggest_settling(archive: "lw.Archive", name: str) -> None:
    """Say how much settling would save, if that is worth a command."""
    with suppress(lw.AccessDenied):  # A sender's credential may not ask.
        if (saved := archive.info().settling_saves_bytes) >= _WORTH_SETTLING_BYTES:
            note(f"hint: `latticework compact {name} --key NAME.key` would save {size(saved)}")


def run_and_tell(
    add: Callable[..., "lw.Totals"],
    into: str,
    total: int | None = None,
    is_piped: bool = False,
    is_spooled: bool = False,
) -> "lw.Totals":
    """Call `add(progress=...)` under a progress bar, and say how it ended, even if it failed."""
    started = time.perf_counter()
    try:
        with counting("Sealing", total) as update:
            done = add(progress=update)
    except (lw.InputError, lw.AccessDenied):  # Running it again would not help.
        raise
    except BaseException:
        with suppress(lw.Error):
            held = "all that it acknowledged"
            if not lw.is_url(into):
                held = counted(len(lw.Archive.open(into)), "message")
            rest = "sealing the same input again adds the rest"
            rest = "what the pipe gave after that is not stored" if is_piped else rest
            note(f"Stopped. {into} holds {held}; {rest}.")
        raise
    where = f"{'for' if is_spooled else 'into'} {into}"
    print_result("Sealed", done, f", {where} in {time.perf_counter() - started:.1f} s.")
    return done
