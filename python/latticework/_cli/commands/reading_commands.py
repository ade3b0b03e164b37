"""`show` and `export`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import latticework as lw
from latticework._cli import options, selection
from latticework._cli.key_files import load_keys, require_a_key
from latticework._cli.questions import check_question, load_token, name_uncovered, with_warnings
from latticework._cli.terminal import (
    Skips,
    UsageError,
    counted,
    note,
    printable,
    printable_lines,
    progress,
)

_NUMBERS = re.compile(r"(\d+)(?:[\s,]+\d+)*", re.ASCII)


def _skip_locked(hit: "lw.Hit", skips: Skips) -> None:
    name = f"message {hit.id}"
    skips(name, str(hit.locked).removeprefix(f"{name} "))


def _fail(name: str, reason: str) -> NoReturn:
    raise lw.FormatError(f"{name} {reason}")


def show(
    archive: options.Place,
    ids: options.Ids,
    key: options.OptionalKey = None,
    attributes: options.Attributes = None,
    save_attachments: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write their files here. None is overwritten."),
    ] = None,
) -> None:
    """Print messages as a reader sees them. `export` gives their exact bytes."""
    require_a_key(key, attributes)
    opened, skips = lw.Archive.open(archive), Skips()
    secret, others = load_keys(opened, key, attributes)
    annotations = opened.annotations(secret) if secret else None
    for position, hit in enumerate(opened.hits(ids, secret, attributes=others, on_skip=_fail)):
        if hit.locked and len(ids) == 1:
            raise hit.locked
        if (document := hit.document) is None:
            _skip_locked(hit, skips)
            continue
        fields: dict[str, str | None] = {"Message": str(hit.id), "Source": document.source}
        fields["Labels"] = ", ".join(document.labels)
        fields["Policy"] = opened.fetch([hit.id])[0].policy if attributes else None
        if document.kind == "mail":
            names = "Date", "From", "To", "Cc", "Subject"
            fields.update(zip(names, document.headers(*names), strict=True))
        lines = [*fields.items()]
        if annotations:
            lines.append(("Tags", " ".join(annotations.tags(hit.id))))
            notes = annotations.notes(hit.id)
            lines += (("Note", f"{' '.join(x.text.split())} ({x.author})") for x in notes)
        head = "".join(printable(f"{k + ':':9}{text}") + "\n" for k, text in lines if text)
        print(
            "\n" * (position > skips.count) + head + "\n" + printable_lines(document.text).rstrip()
        )
        if save_attachments is not None:
            paths = lw.save_attachments(document, save_attachments)
            for line in [f"Saved {path}" for path in paths] or [f"Message {hit.id} has no files."]:
                note(line)
    skips.finish()


def _refuse_numbers(query: str | None) -> None:
    if query is not None and (numbers := _NUMBERS.fullmatch(query.strip())):
        ids = " ".join(f"--id {number}" for number in re.findall(r"\d+", numbers[0])[:3])
        raise UsageError(
            f"{numbers[0]} may be meant as a message's id, or as a word to search for",
            hint=f"for the message, write {ids}; for the word, quote it: '\"{numbers[1]}\"'",
        )


def export(
    archive: options.Place,
    output: Annotated[
        Path,
        typer.Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A folder for ID.eml files; a new file NAME.zip, NAME.mbox or, for lines of logs, "
            "NAME.txt; or - for an mbox on stdout.",
        ),
    ],
    query: options.OptionalQuery = None,
    ids: Annotated[
        list[int] | None,
        typer.Option(
            "--id",
            metavar="ID",
            min=0,
            max=2**63 - 1,
            help="A message, in place of the query. It may be repeated.",
        ),
    ] = None,
    path: selection.IdFile = None,
    key: options.OptionalKey = None,
    token: options.TokenPath = None,
    attributes: options.Attributes = None,
    stem: options.Stem = None,
    cluster: options.Cluster = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    report: options.ShowReport = False,
) -> None:
    """Write the messages that satisfy a query, or have these ids, byte for byte.

    No file is overwritten. A hit that the keys do not fit is named and skipped.
    """
    require_a_key(key, attributes)
    if str(output) == "-" and sys.stdout.isatty():
        raise UsageError("raw mail can steer a terminal", hint="use -o PATH, or `latticework show`")
    if output.suffix.lower() == ".eml" and not output.is_dir():
        raise UsageError(f"{output} would be a folder of ID.eml files", hint="name a folder")
    if (ids or path) and (query is not None or token is not None):
        raise UsageError("give either a query, --token FILE or --id ID")
    ids = [*(ids or ()), *(selection.read_ids(path) if path else ())]
    if not ids:
        _refuse_numbers(query)
        check_question(query, token, key, stem)
    opened, skips = lw.Archive.open(archive, cluster=cluster), Skips()
    secret, others = load_keys(opened, key, attributes)
    asked = load_token(opened, token, bool(key)) if token else query
    found = opened.hits(
        list(dict.fromkeys(ids or ())) if asked is None else asked,
        secret,
        attributes=others,
        stem=stem,
        on_skip=skips,
        device=device,
        threads=threads,
    )
    found.warn_of_excluded_copies()
    with progress("Exporting") as update:

        def documents() -> Iterator["lw.Hit"]:
            for done, hit in enumerate(with_warnings(found, bool(key))):
                update(done, len(found.candidates))
                if hit.locked:
                    _skip_locked(hit, skips)
                yield hit

        target = sys.stdout.buffer if str(output) == "-" else output
        count = lw.export(documents(), target, query=query and query.strip())
    note(f"Exported {counted(count, 'message')} to {output}.")
    name_uncovered(found.candidates, skips)
    skips.finish()
