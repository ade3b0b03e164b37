"""What the commands that take a query or a token share."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import latticework as lw
from latticework._cli.terminal import Skips, UsageError, counted, note


def check_question(
    query: str | None, token_path: Path | None, key_path: Path | None, stem: str | None
) -> None:
    """Raise UsageError unless there is one question, and the key that it needs."""
    if stem is not None and query is None:
        raise UsageError("--stem goes with a query")
    if (query is None) == (token_path is None):
        raise UsageError("give either a query or --token FILE")
    if query is not None and key_path is None:
        raise UsageError("a query needs the secret key", hint="add --key NAME.key")


def load_token(archive: "lw.Archive", path: Path, has_key: bool) -> "lw.Token":
    """Read a token, and warn if its hits will be only candidates."""
    token = lw.Token.load(path)
    archive.check_key(token, str(path))
    if not (has_key or token.exact):
        note("warning: the query has a phrase, so without --key these are only candidates")
    return token


def with_warnings(hits: Iterable["lw.Hit"], has_key: bool) -> Iterator["lw.Hit"]:
    """Pass hits on, and say once what is wrong with the locked ones."""
    said: set[str] = set()
    for hit in hits:
        if hit.locked:
            problems = {hit.locked.hint} if hit.locked.hint else set()
            if hit.is_undecided and has_key:
                problems.add("a locked hit has the phrase's words, but may not have the phrase")
            for problem in problems - said:
                note(f"warning: {problem}")
            said |= problems
        yield hit


def name_uncovered(hits: "lw.Hits", skips: Skips) -> None:
    """Name the messages that a scoped token could not search, as ranges of ids."""
    runs = groupby(enumerate(hits.uncovered), lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    if ranges := [str(ids[0]) if len(ids) == 1 else f"{ids[0]}-{ids[-1]}" for ids in ends]:
        name = f"{counted(len(hits.uncovered), 'message')} ({' '.join(ranges)})"
        skips(name, "outside the token's scope, and so not searched")
