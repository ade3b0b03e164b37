"""`review`, `tag`, `note`, `hold`, `release` and `audit`."""

import json
import sys
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

import latticework as lw
from latticework._cli import options, selection, terminal
from latticework._cli.key_files import load_keys
from latticework._cli.terminal import Skips, UsageError, counted, printable, printable_lines

Author = Annotated[
    str | None,
    typer.Option("--author", metavar="NAME", help="Who it is from; by default, your user name."),
]


class AuditFormat(StrEnum):
    """How `audit` lists its entries."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def review(
    archive: options.Place,
    key: options.Key,
    attributes: options.Attributes = None,
    author: Author = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default, any that is free.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    """Open a page in the browser on which to search, read, tag and export.

    The key stays in this process, which listens only on 127.0.0.1, and only to its own link. It
    runs until Ctrl-C.
    """
    from latticework._review.page_server import serve_page

    opened = lw.Archive.open(archive)
    secret, others = load_keys(opened, key, attributes)
    assert secret is not None

    def on_ready(link: str) -> None:
        print(link, flush=True)
        terminal.note(f"Reviewing {archive} at that link, which is a secret. Ctrl-C stops it.")

    serve_page(opened, secret, others, author, port, on_ready, opens_browser=not no_browser)


def _changes(words: list[str]) -> tuple[list[str], list[str], list[int]]:
    """Return the tags to add, those to remove, and the ids."""
    words = [word.strip() for word in words]
    for word in words:
        if not (word.startswith(("+", "-")) or (word.isdecimal() and len(word) < 19)):
            hint = f"write +{word} to add that tag, or -{word} to remove it"
            hint = "put spaces between ids, or use --ids FILE" if word[:1].isdecimal() else hint
            raise UsageError(f"{word} is neither a change of a tag nor an id", hint=hint)
    added, removed = ([word[1:] for word in words if word[0] == sign] for sign in "+-")
    return added, removed, [int(word) for word in words if word.isdecimal()]


def tag(
    archive: options.Place,
    key: options.Key,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[+TAG] [-TAG] [ID...]", help="Tags to add and remove, and ids."),
    ] = None,
    query: selection.ByQuery = None,
    path: selection.IdFile = None,
    attributes: options.Attributes = None,
    author: Author = None,
) -> None:
    """Add and remove tags, which the query tag:NAME finds. With no change, list them.

    Only the holders of the secret key can read tags.
    """
    (added, removed, ids), skips = _changes(words or []), Skips()
    if is_chosen := bool(added or removed or ids or path or query is not None):
        selection.check_choice(ids, query, path, key)
    opened = lw.Archive.open(archive)
    secret, _ = keys = load_keys(opened, key, attributes)
    assert secret is not None
    annotations = opened.annotations(secret)
    chosen = selection.chosen(opened, ids, query, path, keys, skips)
    if added or removed:
        annotations.tag(chosen, added, removed, author=author)
        changes = " ".join([*(f"+{x}" for x in added), *(f"-{x}" for x in removed)])
        print(printable(f"Tagged {counted(len(chosen), 'message')}: {changes}"))
    elif is_chosen:
        opened.require(chosen)
        for number in chosen:
            print(printable(" ".join([str(number), *annotations.tags(number)])))
    else:
        counts = {name: len(some) for name, some in annotations.tagged().items() if some}
        for name in sorted(counts):
            print(printable(f"{counts[name]:>{len(f'{max(counts.values()):,}')},}  {name}"))
        if not counts:
            terminal.note("No message has a tag.")
    skips.finish()


def note(
    archive: options.Place,
    id: Annotated[int, typer.Argument(metavar="ID", help="The message.")],
    key: options.Key,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The new note.")] = None,
    withdraw: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Withdraw the Nth note of the list.")
    ] = None,
    author: Author = None,
) -> None:
    """Add a note to a message, and list its notes. Only the secret key's holders can read them."""
    opened = lw.Archive.open(archive)
    secret, _ = load_keys(opened, key, None)
    assert secret is not None
    opened.require([id])
    notes = (annotations := opened.annotations(secret)).notes(id)
    if withdraw is not None:
        if withdraw > len(notes):
            raise lw.NotFound(f"message {id} has {counted(len(notes), 'note')}")
        annotations.withdraw_note(id, notes[withdraw - 1].name, author=author)
    if text is not None:
        annotations.add_note(id, text, author=author)
    for position, one in enumerate(annotations.notes(id), 1):
        lines = printable_lines(one.text).replace("\n", "\n   ")
        print(printable(f"{position}. {one.time} {one.author}: ") + lines)
    if not annotations.notes(id):
        terminal.note(f"Message {id} has no notes.")


def hold(
    archive: options.Place,
    ids: selection.SomeIds = None,
    query: selection.ByQuery = None,
    path: selection.IdFile = None,
    key: options.OptionalKey = None,
    attributes: options.Attributes = None,
) -> None:
    """Protect messages from deletion. With none named, list those that are on hold.

    A query holds the hits that it has now, and any locked message that may be one.
    """
    opened = lw.Archive.open(archive)
    if not ids and query is None and path is None:
        sys.stdout.writelines(f"{number}\n" for number in opened.held())
        return
    selection.check_choice(ids, query, path, key)
    chosen = selection.chosen(opened, ids, query, path, load_keys(opened, key, attributes), None)
    opened.hold(chosen)
    print(f"Put {counted(len(chosen), 'message')} on hold; {len(opened.held()):,} in all.")


def release(
    archive: options.Place,
    ids: selection.SomeIds = None,
    query: selection.ByQuery = None,
    path: selection.IdFile = None,
    key: options.OptionalKey = None,
    attributes: options.Attributes = None,
) -> None:
    """Take messages off hold, so that they can be deleted again."""
    selection.check_choice(ids, query, path, key)
    opened, skips = lw.Archive.open(archive), Skips()
    chosen = selection.chosen(opened, ids, query, path, load_keys(opened, key, attributes), skips)
    held = set(opened.held())
    opened.release(chosen)
    left = len(held.difference(chosen))
    print(f"Released {counted(len(held) - left, 'message')}; {left:,} still on hold.")
    skips.finish()


def _in_utc(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"{text!r:.60} is not a date such as 2026-01-05") from None
    return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%S")


def audit(
    archive: options.Place,
    id: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="Only what concerns this message.")
    ] = None,
    who: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this credential, or local:USER.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only from this day or time on, in UTC.")
    ] = None,
    style: Annotated[AuditFormat, typer.Option("--format")] = AuditFormat.TABLE,
) -> None:
    """List who added, fetched, annotated, held or deleted which messages, and when."""
    start, skips = _in_utc(since) if since else "", Skips()
    entries = [
        entry if id is None else entry._replace(runs=((id, id),))
        for entry in lw.Archive.open(archive).audit(on_skip=skips)
        if entry.time >= start and who in (None, entry.who)
        if id is None or any(first <= id <= last for first, last in entry.runs)
    ]
    rows = (
        one._asdict() | {"ids": " ".join(f"{a}" if a == b else f"{a}..{b}" for a, b in one.runs)}
        for one in entries
    )
    if style == AuditFormat.CSV:
        lw.write_csv(rows, sys.stdout, ("time", "who", "action", "ids"))
    elif style == AuditFormat.JSON:
        for one in entries:
            print(
                json.dumps({"time": one.time, "who": one.who, "action": one.action, "ids": one.ids})
            )
    elif not entries:
        terminal.note("The audit log has no such entry.")
    else:
        width = max(len(one.who) for one in entries)
        for row in rows:
            start = f"{row['time'][:19]}Z  {row['who']:{width}}  {row['action']:9}"
            print(printable(f"{start}  {row['ids']}"))
    skips.finish()
