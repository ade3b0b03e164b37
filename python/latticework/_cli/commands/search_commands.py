"""`search`, `thread` and `watch`."""

import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import latticework as lw
from latticework._cli import listing, options
from latticework._cli.key_files import load_keys
from latticework._cli.listing import Format
from latticework._cli.questions import check_question, load_token, name_uncovered, with_warnings
from latticework._cli.terminal import Skips, UsageError, counted, note

_MOST_FORMS = 6
_MOST_MESSAGES_FOR_FORMS = 50_000  # With more, reading all the word lists outlasts the search.


class Sort(StrEnum):
    """What `--sort` can ask for."""

    DATE = "date"
    LATEST = "-date"
    ID = "id"
    NEWEST = "-id"


class CountBy(StrEnum):
    """What `--count-by` can ask for."""

    FROM = "from"
    FOLDER = "folder"
    MONTH = "month"


def _bare_line(style: Format, number: int) -> str:
    return f'{{"id": {number}}}' if style == Format.JSON else str(number)


def _csv_row(hit: "lw.Hit") -> dict[str, object]:
    return {**hit.fields, **({"subject": "(locked)"} if hit.locked else {})}


def _write_hits(found: "lw.Results", style: Format, has_key: bool) -> int:
    """Print the hits, and return their number."""
    hits, total = with_warnings(found, has_key), 0
    if style == Format.CSV:
        return lw.write_csv(map(_csv_row, hits), sys.stdout, found.fields)
    for line in map(
        listing.lister(style, max(found.candidates, default=0), bool(found.fields)), hits
    ):
        total += 1
        sys.stdout.write(line + "\n")
    sys.stdout.flush()
    return total


def _other_forms(found: "lw.Results") -> str:
    sentences = []
    for word, forms in found.other_forms().items():
        some = ", ".join(sorted(sorted(forms, key=len)[:_MOST_FORMS]))
        more = f" and {len(forms) - _MOST_FORMS:,} more" * (len(forms) > _MOST_FORMS)
        sentences.append(f" ~{word} would also find {some}{more}.")
    return "".join(sentences)


def _tell_of_outdated(hits: "lw.Hits", archive: str) -> None:
    if hits.outdated:
        note(
            f"hint: {counted(hits.outdated, 'message')} of keyword rule 1 had no attachments or "
            f"Gmail labels read; `latticework compact {archive} --key NAME.key` reads those"
        )


def search(
    archive: options.Place,
    query: options.OptionalQuery = None,
    key: options.OptionalKey = None,
    token: options.TokenPath = None,
    attributes: options.Attributes = None,
    stem: options.Stem = None,
    style: listing.Style = None,
    fields: listing.Fields = None,
    snippets: listing.Snippets = False,
    unique: listing.Unique = False,
    sort: Annotated[
        Sort | None, typer.Option(help="By date, or by id as they were sealed. A - reverses it.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of hits.")] = False,
    count_by: Annotated[
        CountBy | None, typer.Option(help="Print the number of hits for each of these.")
    ] = None,
    offset: Annotated[int, typer.Option(metavar="N", min=0, help="Pass over N hits.")] = 0,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Stop after N hits.")
    ] = None,
    newest: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The same as --sort -id --limit N.")
    ] = None,
    cluster: options.Cluster = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    report: options.ShowReport = False,
) -> None:
    """List the messages that satisfy a query, by default in the order in which they were sealed.

    With --key the hits are exact. A token alone needs no secret and gives ids, which for a query
    with a phrase are only candidates. Mail under a policy opens only with --attributes; a hit that
    the keys do not fit is listed as locked, with its policy.
    """
    can_open, skips = bool(key or attributes), Skips()
    style = listing.chosen(style, can_open)
    check_question(query, token, key, stem)
    if newest is not None and (limit is not None or sort):
        raise UsageError(f"--newest and {'--sort' if sort else '--limit'} do not go together")
    if count_by and (
        count or fields or snippets or sort or offset or (limit, newest) != (None, None)
    ):
        raise UsageError("--count-by counts all the hits, so it takes no option about their list")
    order, limit = (sort or Sort.ID, limit) if newest is None else (Sort.NEWEST, newest)
    if not can_open and (fields or snippets or unique or count_by or order.endswith("date")):
        raise UsageError("that needs the hits to be opened", hint="add --key or --attributes")
    names = [] if count else listing.field_names(style, fields, snippets, unique)
    is_bare = count or style == Format.IDS or not can_open
    start, most = min(offset, sys.maxsize), limit and min(limit, sys.maxsize)
    opened = lw.Archive.open(archive, cluster=cluster)
    secret, others = load_keys(opened, key, attributes)
    asked = load_token(opened, token, bool(key)) if token else str(query)
    found = None
    if isinstance(asked, lw.Token) and not can_open:
        ids = opened.search(asked, device=device, threads=threads)
    else:
        found = opened.hits(
            asked,
            secret,
            attributes=others,
            detail="id" if is_bare or names else "summary",
            stem=stem,
            sort=order.value,
            unique=unique,
            offset=start,
            limit=most,
            snippets=snippets and not count,
            fields=names,
            on_skip=skips,
            device=device,
            threads=threads,
        )
        ids = found.candidates
    if found and count_by:
        listing.write_counts(found.count_by(count_by.value), count_by, style)
    elif not found or (is_bare and ids.exact and not unique and order.endswith("id")):
        page = ids[:: -1 if order == Sort.NEWEST else 1][start:][:most]  # Nothing is opened.
        lines = [str(len(page))] if count else (_bare_line(style, number) for number in page)
        sys.stdout.writelines(line + "\n" for line in lines)
    elif count:
        print(sum(1 for _ in with_warnings(found, bool(key))))
    elif style != Format.TABLE:
        _write_hits(found, style, bool(key))
    else:
        total = _write_hits(found, style, bool(key))
        which = f"The {'first' if newest is None else 'newest'} " * (total == limit and not start)
        after = f" after the first {start:,}" * bool(start)
        forms = _other_forms(found) if not total or len(opened) <= _MOST_MESSAGES_FOR_FORMS else ""
        note(f"{which}{counted(total, 'hit')}{after}.{forms}")
    _tell_of_outdated(ids, archive)
    name_uncovered(ids, skips)
    skips.finish()


def thread(
    archive: options.Place,
    id: Annotated[int, typer.Argument(metavar="ID", help="Any message of the thread.")],
    key: options.Key,
    attributes: options.Attributes = None,
    style: listing.Style = None,
    fields: listing.Fields = None,
    snippets: listing.Snippets = False,
    unique: listing.Unique = False,
) -> None:
    """List the mail that a message is linked to by replies, in order of date."""
    style, skips = listing.chosen(style, True), Skips()
    names = listing.field_names(style, fields, snippets, unique)
    opened = lw.Archive.open(archive)
    secret, others = load_keys(opened, key, attributes)
    assert secret is not None
    wanted: dict[str, Any] = {"fields": names, "snippets": snippets, "unique": unique}
    detail = "id" if names else "summary"
    found = opened.thread(id, secret, attributes=others, detail=detail, on_skip=skips, **wanted)
    total = _write_hits(found, style, True)
    if style == Format.TABLE:
        note(f"{counted(total, 'message')} in the thread.")
    skips.finish()


def watch(
    archive: options.Place,
    query: options.OptionalQuery = None,
    key: options.OptionalKey = None,
    token: options.TokenPath = None,
    attributes: options.Attributes = None,
    style: listing.Style = None,
    stem: options.Stem = None,
    after: Annotated[
        int | None,
        typer.Option(
            metavar="ID", min=0, help="Start after this message; by default, after the newest."
        ),
    ] = None,
    cursor: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Keep the place in this file. If it is there, it counts instead of --after.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N hits.")
    ] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """List each new message that satisfies a query, as it arrives.

    Only new messages are tested. If the connection drops it says so and keeps trying, and then
    misses and repeats nothing. With --cursor, that holds across its own restarts too.
    """
    style, skips = listing.chosen(style, bool(key or attributes)), Skips()
    check_question(query, token, key, stem)
    if style == Format.CSV:
        raise UsageError("`watch` writes a table, JSON or ids")
    opened = lw.Archive.open(archive)
    secret, others = load_keys(opened, key, attributes)
    watched = opened.watch_hits(
        load_token(opened, token, bool(key)) if token else str(query),
        secret,
        attributes=others,
        detail="summary" if (key or attributes) and style != Format.IDS else "id",
        stem=stem,
        after=after,
        cursor=cursor,
        limit=limit and min(limit, sys.maxsize),
        on_skip=skips,
        device=device,
        threads=threads,
    )
    line_of = listing.lister(style, max(99_999, 10 * opened.last_id()))
    note(f"Watching {archive} for messages after {watched.after}.")
    with closing(watched):
        for hit in with_warnings(watched, bool(key)):
            print(line_of(hit) if key or attributes else _bare_line(style, hit.id), flush=True)
    skips.finish()
