"""`create`, `info`, `verify`, `delete`, `compact`, `backup` and `restore`.

None needs a secret key, but `delete` and `compact` settle the index if they are given it.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import latticework as lw
from latticework._cli import options, selection
from latticework._cli.key_files import load_keys
from latticework._cli.terminal import (
    EXPERIMENTAL,
    SKIPPED,
    Skips,
    UsageError,
    counted,
    note,
    printable,
    progress,
    size,
)


def create(archive: options.Place, to: options.Recipient) -> None:
    """Make an empty archive for a key, as `seal` does by itself.

    With a URL, an administrator so fixes the key of a server that started on an empty folder. The
    server gets the key's id, and not the key.
    """
    made = lw.Archive.create(archive, lw.PublicKey.load(to))
    print(printable(f"Made {archive} for key {made.key_id[:8]}."))


def info(archive: options.Place) -> None:
    """Describe an archive."""
    opened = lw.Archive.open(archive)
    held, chosen = opened.info(), lw.parameter_sets()[opened.params]
    caveat = "; too weak for anything but studies" * chosen.is_for_studies
    caveat += f"; {EXPERIMENTAL}" * chosen.is_experimental
    pending = f" ({held.hidden:,} with keywords for `compact` to erase)" if held.hidden else ""
    is_padded = chosen.is_experimental or bool(held.open_blocks or held.settled_blocks)
    lines = {
        "Key id": opened.key_id,
        "Parameters": f"{chosen.name} (about {chosen.security_bits} bits{caveat})",
        "Format": "version {}, keyword rule {}".format(*opened.format_versions),
        "Messages": f"{held.messages:,}",
        "Deleted": f"{held.last_id - held.messages - held.gaps:,}{pending}",
        "Pairs": f"{held.pairs:,}" + ", with padding" * is_padded,
        "Index": f"{size(held.index_bytes)} in {counted(held.segments, 'segment')}",
        "Catalogue": size(held.catalogue_bytes),
    }
    if held.open_blocks or held.settled_blocks:
        lines["Blocks"] = f"{held.open_blocks:,} open, {held.settled_blocks:,} settled"
    if held.settling_saves_bytes:
        lines["Settling"] = f"`compact --key` would save {size(held.settling_saves_bytes)}"
    if held.outdated:
        some = counted(held.outdated, "message")
        lines["Outdated"] = f"{some}, whose attachments are not searched until `compact --key`"
    if held.blocks_with_residue:
        blocks = counted(held.blocks_with_residue, "open block")
        lines["Residue"] = f"{blocks} may show words of deleted messages, until `compact --key`"
    if on_hold := len(opened.held()):
        lines["On hold"] = f"{on_hold:,}"
    if held.gaps:
        lines["Not copied"] = f"{held.gaps:,}, whose ids are kept for `reseal` or `seal` to fill"
    for name, value in lines.items():
        print(f"{name + ':':12}{value}")
    for text, authority, count, epoch in opened.policies():
        whose = f"authority {authority[:8]}" + ("" if epoch is None else f", epoch {epoch}")
        line = f"{counted(count, 'message')}, {whose}: {' '.join(text.split())}"
        print(printable(f"{'Policy:':12}{line}"))


def verify(archive: options.Place, threads: options.Threads = None) -> None:
    """Read a whole archive, and check it against its checksums."""
    opened = lw.Archive.open(archive)
    with progress("Verifying") as update:
        opened.verify(threads=threads, progress=update)
    held = opened.info()
    contents = f"{counted(held.messages, 'message')}, {size(held.size_bytes)}"
    print(printable(f"{archive} is intact: {contents}."))


def _keys_for_settling(
    opened: "lw.Archive", key: Path | None, attributes: list[Path] | None
) -> tuple["lw.SecretKey | None", "list[lw.abe.AttributeKey] | None"]:
    if attributes and not key:
        raise UsageError("--attributes serves settling, which also needs --key")
    return load_keys(opened, key, attributes)


def _finish(opened: "lw.Archive", skips: Skips) -> None:
    """Exit with 3 if a message was not settled, or a residue is left. Both have been named."""
    skips.finish()
    if opened.info().blocks_with_residue:
        raise typer.Exit(SKIPPED)


def _confirm(question: str) -> None:
    print(printable(f"{question} for good? [y/N] "), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (sys.stdin and sys.stdin.isatty() and answer):
        note("")
    if answer.strip().lower() not in ("y", "yes"):
        raise lw.Error("nothing was deleted", hint=None if answer else "in a script, add --yes")


def delete(
    archive: options.Place,
    ids: selection.SomeIds = None,
    query: selection.ByQuery = None,
    path: selection.IdFile = None,
    key: options.OptionalKey = None,
    attributes: options.Attributes = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the ids, and delete nothing.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="With --query or --ids, do not ask first.")
    ] = False,
    threads: options.Threads = None,
) -> None:
    """Delete messages for good: all of those named, or none.

    Their bodies are erased and their keywords hidden at once. With --key the keywords are erased
    too; without it, `compact --key` does that later. Sealing a deleted message again does not bring
    it back. With --query or --ids, it shows the count and asks first. A message on hold stops all
    of it.
    """
    selection.check_choice(ids, query, path, key)
    opened, skips = lw.Archive.open(archive), Skips()
    secret, others = _keys_for_settling(opened, key, attributes)
    ids = selection.chosen(opened, ids, query, path, (secret, others), skips)
    listed = f"{counted(len(ids), 'message')}: {selection.listed(ids)}".removesuffix(": ")
    is_asked = (query is not None or path is not None) and bool(ids) and not yes
    if dry_run or is_asked:
        opened.require(ids)
        if held := sorted(set(ids).intersection(opened.held())):
            problem = f"{counted(len(held), 'message')} on hold: {selection.listed(held)}"
            raise lw.OnHold(f"nothing can be deleted, with {problem}", hint="leave those out")
    if dry_run:
        print(f"Would delete {listed}")
        return skips.finish()
    if is_asked:
        _confirm(f"Delete {len(ids):,} of the {counted(len(opened), 'message')} in {archive}")
    opened.delete(ids, secret, attributes=others, on_skip=skips, threads=threads)
    print(f"Deleted {listed}")
    return _finish(opened, skips) if secret else None


def compact(
    archive: options.Place,
    key: options.OptionalKey = None,
    attributes: options.Attributes = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Erase what is left of deleted messages, and merge small segments.

    With --key it also settles the index, which makes that far smaller and faster to search. Mail
    under a policy is settled only if --attributes open it. Without --key, an open block keeps a
    trace of the words of its deleted messages, and the status is then 3.
    """
    opened, skips = lw.Archive.open(archive), Skips()
    secret, others = _keys_for_settling(opened, key, attributes)
    before = opened.info().size_bytes
    with progress("Compacting") as update:
        settled = opened.compact(
            secret,
            attributes=others,
            on_skip=skips,
            progress=update,
            device=device,
            threads=threads,
        )
    if secret:
        print(f"Settled {counted(settled, 'message')}.")
    after = opened.info().size_bytes
    print(printable(f"Compacted {archive} from {size(before)} to {size(after)}."))
    _finish(opened, skips)


def _folder(place: str) -> str:
    if lw.is_url(place):
        raise UsageError(
            "a backup is made and restored between folders, not through a server's URL",
            hint="run it on the server's machine; the server may go on meanwhile",
        )
    return place


def backup(
    archive: Annotated[
        str, typer.Argument(metavar="ARCHIVE", callback=_folder, help="The archive's folder.")
    ],
    destination: Annotated[
        str,
        typer.Argument(
            metavar="DEST", callback=_folder, help="A new folder, or an earlier backup."
        ),
    ],
    threads: options.Threads = None,
) -> None:
    """Bring a backup up to date, while the archive is in use.

    Both are verified. Only what is new is copied, and what was erased is erased there too. If the
    archive is damaged or has lost mail, the backup is left as it was.
    """
    with progress("Backing up") as update:
        done = lw.Archive.open(archive).backup(destination, threads=threads, progress=update)
    contents = f"{counted(done.messages, 'message')}; {size(done.copied_bytes)} had to be copied"
    print(printable(f"{destination} is a verified backup of {archive}: {contents}."))


def restore(
    source: Annotated[
        str, typer.Argument(metavar="BACKUP", callback=_folder, help="What `backup` has made.")
    ],
    into: Annotated[
        str,
        typer.Option(
            metavar="ARCHIVE", callback=_folder, help="The archive to replace, or a new folder."
        ),
    ],
    threads: options.Threads = None,
) -> None:
    """Put a backup in an archive's place.

    Mail that was erased from that archive after the backup stays erased, and revoked credentials
    stay revoked. If the archive holds mail that the backup lacks, it is kept beside the new one.
    """
    with progress("Restoring") as update:
        done = lw.Archive.open(source).restore(into, threads=threads, progress=update)
    print(printable(f"Restored {counted(done.messages, 'message')} from {source} into {into}."))
    if done.erased:
        print(f"Erased since the backup, and so left out: {counted(done.erased, 'message')}.")
        if lw.Archive.open(into).info().blocks_with_residue:
            note(f"hint: to erase their words too, run: latticework compact {into} --key NAME.key")
    if done.newer:
        newer = counted(done.newer, "message")
        print(f"Sealed or labelled since the backup, which is missing: {newer}.")
    if done.kept_at:
        ending = "Remove it once it is not needed."
        if done.held:
            held = f"{counted(len(done.held), 'message')} on hold: {selection.listed([*done.held])}"
            ending = f"Do not remove it yet, because only it has {held}."
        note(f"The replaced archive is kept at {done.kept_at}. {ending}")
        note(
            "hint: to bring its newer mail back, seal the sources again, or run: "
            f"latticework reseal {done.kept_at} --key NAME.key --to NAME.pub --into {into}"
        )
    if not done.replaced:
        note(f"There was no archive at {into}, so no erasure after the backup could be applied.")
    for problem in done.unread:
        note(f"warning: {problem}")
    if done.unread:
        note("hint: delete or revoke again whatever was deleted or revoked after the backup")
        raise typer.Exit(SKIPPED)
