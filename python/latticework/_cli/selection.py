"""Choosing messages by their ids, by a file of ids or by a query."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import latticework as lw
from latticework._cli.terminal import Skips, UsageError

SomeIds = Annotated[
    list[int] | None, typer.Argument(metavar="[ID...]", help="As `search` lists them.")
]
ByQuery = Annotated[
    str | None, typer.Option("--query", metavar="QUERY", help="Its hits, in place of ids.")
]
IdFile = Annotated[
    Path | None,
    typer.Option(
        "--ids", metavar="FILE", help="A list of ids, or a table with a column id; - for stdin."
    ),
]


def read_ids(path: Path) -> list[int]:
    """Read the file of `--ids`."""
    return lw.read_ids(sys.stdin.buffer if str(path) == "-" else path)


def check_choice(ids: list[int] | None, query: str | None, path: Path | None, key: object) -> None:
    """Raise UsageError unless the messages are named in exactly one way."""
    if [bool(ids), query is not None, path is not None].count(True) != 1:
        raise UsageError("name the messages in one way: by their ids, --query or --ids FILE")
    if query is not None and not key:
        raise UsageError("a query needs the secret key", hint="add --key NAME.key")


def chosen(
    archive: "lw.Archive",
    ids: list[int] | None,
    query: str | None,
    path: Path | None,
    keys: tuple["lw.SecretKey | None", "list[lw.abe.AttributeKey] | None"],
    skips: Skips | None,
) -> list[int]:
    """Return the ids in order. A candidate that cannot be decided is skipped, or else taken."""
    if query is None:
        return sorted(set(read_ids(path) if path else ids or ()))
    hits = list(archive.hits(query, keys[0], attributes=keys[1], detail="id", on_skip=skips))
    for hit in hits:
        if skips and hit.is_undecided and hit.locked:
            skips(f"message {hit.id}", "it is locked, so whether it is a hit cannot be decided")
    return [hit.id for hit in hits if not (skips and hit.is_undecided)]


def listed(ids: list[int], most: int = 50) -> str:
    """Return the first of some ids, for a line of output."""
    return " ".join(map(str, ids[:most])) + f" and {len(ids) - most:,} more" * (len(ids) > most)
