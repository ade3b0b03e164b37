"""`seal` and `reseal`."""

import math
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import latticework as lw
from latticework._cli import options
from latticework._cli.key_files import load_keys, load_protected
from latticework._cli.sealing_report import counting, print_result, run_and_tell, suggest_settling
from latticework._cli.signals import stopping_gently
from latticework._cli.terminal import TRY_AGAIN, Skips, UsageError, counted, note, printable, size
from latticework._cli.terminal import report as report_error


def _check_options(given: set[str]) -> None:
    for pair in (
        ("--to", "--key"),
        ("--follow", "--dry-run"),
        ("--follow", "--one-message"),
        ("--spool", "--dry-run"),
        ("--spool", "--replace"),
    ):
        if given.issuperset(pair):
            raise UsageError(f"{pair[0]} and {pair[1]} do not go together")
    if given.isdisjoint(("--to", "--key")):
        raise UsageError("no key was named", hint="add --to NAME.pub, or --key NAME.key")
    if "--cursor" in given and "--follow" not in given:
        raise UsageError("--cursor goes with --follow")
    if given.isdisjoint(("--into", "--dry-run")):
        raise UsageError("no archive was named", hint="add --into ARCHIVE, or --dry-run")
    if given.isdisjoint(("SOURCE", "--spool", "--one-message")):
        raise UsageError("no source was named", hint="name files or folders, or - for stdin")


def _batches(count: int) -> str:
    return "1 batch" if count == 1 else f"{count:,} batches"


def _policy(authority: Path | None, text: str | None) -> "lw.abe.Policy | None":
    if (authority is None) != (text is None):
        raise UsageError("--authority and --policy go together")
    if authority is None or text is None:
        return None
    policy = lw.abe.Policy(lw.abe.PublicKey.load(authority), text)
    clauses = counted(policy.clauses, "clause")
    note(f"The policy has {clauses}, and costs {policy.nbytes:,} bytes for each batch of messages.")
    if policy.public.epoch is not None:
        note(f"Only attribute keys of epoch {policy.public.epoch} will open this mail.")
    note("The archive's secret key will not open this mail, but can test any word against it.")
    return policy


def _existing(
    place: str, public: "lw.PublicKey", credential: str | None = None
) -> "lw.Archive | None":
    try:
        archive = lw.Archive.open(place, credential=credential)
    except lw.NoArchive:
        return None
    archive.check_key(public, "the public key")
    return archive


def _created(place: str, public: "lw.PublicKey", credential: str | None = None) -> "lw.Archive":
    try:
        return lw.Archive.create(place, public, credential=credential)
    except lw.AccessDenied as error:
        error.hint = "the server has no archive yet; an administrator runs `latticework create`"
        raise
    except lw.StorageError:
        if archive := _existing(place, public, credential):  # Another sealer has just made it.
            return archive
        raise


@contextmanager
def _full_disk_is_temporary() -> Iterator[None]:
    """Exit with 75 on a full disk, since a mail server bounces a message on any other status."""
    try:
        yield
    except lw.StorageError as error:
        if not error.is_disk_full:
            raise
        report_error(error)
        raise typer.Exit(TRY_AGAIN) from None


def _dry_run(
    batches: Iterable["lw.SealedBatch"],
    archive: "lw.Archive | None",
    into: str | None,
    replace: bool,
) -> "lw.Totals":
    with counting("Counting") as update:
        done, index = lw.estimate(batches, archive, replace=replace, progress=update)
    parts = f"{index:,} bytes of index and {done.size_bytes - index:,} of bodies"
    print_result("Would seal", done, f": {parts}.")
    if into is not None and not lw.is_url(into):
        target = Path(into).absolute()
        place = next(path for path in (target, *target.parents) if path.exists())
        if (free := shutil.disk_usage(place).free) < done.size_bytes:
            note(f"warning: the disk that holds {place} has only {size(free)} free")
    return done


def seal(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="Messages, mboxes, PSTs, folders, tar, zip, CSV, JSON Lines, logs; - for stdin.",
            show_default=False,
        ),
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="NAME.pub", help="The public key to seal for.")
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="NAME.key",
            help="The secret key, in place of --to. It seals settled blocks, which are small.",
        ),
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(
            metavar="ARCHIVE",
            help="A folder or a server's URL. The archive is made if it is not there.",
        ),
    ] = None,
    index: options.Index = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Make label:WORD find these messages, old or new."),
    ] = None,
    folder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Put everything in this folder, which folder:NAME then finds.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take only the first N messages.")
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option(
            "--day-first/--month-first",
            help="How 03/04/2023 is read. By default the other dates of its file decide.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count messages, pairs and bytes; write nothing.")
    ] = False,
    follow: Annotated[
        bool,
        typer.Option(
            "--follow",
            help="Go on sealing one file as it grows, is rotated or is truncated, until stopped.",
        ),
    ] = False,
    cursor: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where --follow keeps its place. By default it is in the user's state folder.",
        ),
    ] = None,
    one_message: Annotated[
        bool,
        typer.Option("--one-message", help="Take stdin as one message, whatever lines it holds."),
    ] = False,
    flush_after: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=86_400,
            help="Commit what a pipe or a followed file has given within so long.",
        ),
    ] = 2,
    spool: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep sealed batches here while the server is away, and send them when it is "
            "back. With no source, only send them.",
        ),
    ] = None,
    authority: Annotated[
        Path | None, typer.Option(metavar="ORG.pub", help="Whose attributes --policy names.")
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="EXPR",
            help="Who may open these messages, such as 'team = legal and not contractor'.",
        ),
    ] = None,
    replace: options.Replace = False,
    sealer_key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The secret by which messages are recognised again, made on first use. "
            "By default it is in the user's state folder.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            is_eager=True,
            help="A Dask scheduler, whose workers then do the sealing. They see the plain text.",
        ),
    ] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    report: options.ShowReport = False,
) -> None:
    """Seal mail or logs into an archive. The public key is enough for that.

    What is there already is not added twice, so running it again finishes a job that was stopped,
    or adds what is new. Lines from a pipe are always new. A failure that is worth retrying exits
    with status 75.
    """
    flags: dict[str, object] = {
        "SOURCE": sources,
        "--to": to,
        "--key": key,
        "--into": into,
        "--dry-run": dry_run,
        "--replace": replace,
        "--follow": follow,
        "--cursor": cursor,
        "--one-message": one_message,
        "--spool": spool,
    }
    _check_options({name for name, value in flags.items() if value})
    if key and index == options.IndexName.PAIRS:
        raise UsageError("--key seals settled blocks, so --index pairs needs --to")
    if math.isnan(flush_after):
        raise UsageError("--flush-after must be a number")
    sources = sources or ["-"] * one_message
    if one_message and sources != ["-"]:
        raise UsageError("--one-message reads standard input, so its only source is -")
    if follow and (len(sources) != 1 or sources == ["-"] or Path(sources[0]).is_dir()):
        raise UsageError("--follow takes one file", hint="a pipe is followed without it")
    if spool and not lw.is_url(into or ""):
        raise UsageError("--spool goes with a server's URL in --into")
    skips = Skips()
    source = lw.read(
        *sources,
        on_skip=skips,
        follow=follow,
        cursor=cursor or (lw.follow_cursor(sources[0], into) if follow and into else None),
        one_message=one_message,
        folder=folder,
        limit=limit and min(limit, sys.maxsize),
        day_first=day_first,
    )
    is_piped = source.is_live and not follow
    with ExitStack() as stack:
        signals = stack.enter_context(stopping_gently(source.stop)) if source.is_live else []
        if is_piped or one_message:
            stack.enter_context(_full_disk_is_temporary())
        secret = load_protected(lw.SecretKey, key) if key else None
        public = secret.public if secret else lw.PublicKey.load(to or Path())
        batches = lw.seal(
            source,
            secret or public,
            index=options.index_name(index),
            labels=label or (),
            authority=authority if authority and authority.is_file() else None,  # Not a pipe.
            policy=_policy(authority, policy),
            sealer_key=sealer_key,
            on_skip=skips,
            device=device,
            threads=threads,
            cluster=cluster,
            flush_after=flush_after,
        )
        waiting = lw.Spool(spool, into, public, on_skip=skips) if spool and into else None
        archive = _existing(into, public) if into and not waiting else None
        has_input = follow or source.peek() is not None
        if not (has_input or signals or (waiting and sources in ([], ["-"]))):
            raise lw.InputError(f"no messages were found in {', '.join(sources)}")
        if into is None or dry_run:
            done = _dry_run(batches, archive, into, replace)
        elif waiting and not has_input:
            before, done = len(waiting), waiting.add()
            print(printable(f"Sent {_batches(max(0, before - len(waiting)))} to {into}."))
        else:
            if cluster:
                note("The cluster's scheduler and workers will see this mail as plain text.")
            target = waiting or archive or _created(into, public)
            if isinstance(target, lw.Archive):
                add = partial(target.ingest, batches, replace=replace)
            else:
                add = partial(target.add, batches)
            done = run_and_tell(add, into, limit, is_piped or "-" in sources, bool(waiting))
            if isinstance(target, lw.Archive) and done.added and not source.is_live:
                suggest_settling(target, into)
    if replace and archive and (added := done.added - done.replaced):
        note(f"warning: {counted(added, 'message')} replaced nothing; any other copy stays")
        note("hint: a message is recognised only with the same folders, --folder and sealer key")
    if spool and waiting and (count := len(waiting)):
        wait = f"{_batches(count)} wait{'s' * (count == 1)}"
        note(
            f"{wait} in {spool.absolute()}. The next `seal` with this --spool sends what is there."
        )
        if not has_input:
            raise typer.Exit(TRY_AGAIN)
    if signals and is_piped:
        is_lost = one_message and not has_input
        kept = "the message is not sealed" if is_lost else "all before is sealed"
        note(f"Stopped by a signal before the end of the input; {kept}.")
        raise typer.Exit(128 + signals[0])
    skips.finish()


def reseal(
    archive: options.Place,
    key: options.Key,
    into: Annotated[str, typer.Option(metavar="NEW", help="The new archive's folder or URL.")],
    to: Annotated[
        Path | None, typer.Option(metavar="NEW.pub", help="The public key to seal for.")
    ] = None,
    new_key: Annotated[
        Path | None,
        typer.Option(
            metavar="NEW.key", help="The new secret key, in place of --to. It seals settled blocks."
        ),
    ] = None,
    query: Annotated[
        str | None,
        typer.Option("--query", metavar="QUERY", help="Copy only its hits, as a part to share."),
    ] = None,
    index: options.Index = None,
    attributes: options.Attributes = None,
    replace: options.Replace = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
    report: options.ShowReport = False,
) -> None:
    """Copy an archive to a new key or parameter set, or share a part of it.

    Sources, folders, labels, ids and deletions are kept. So are tags, notes, holds and credentials,
    except with --query. The old archive is not changed. Only its
    bodies are read, so this also repairs a damaged index. Mail under a policy keeps it. To index
    that mail again it must be opened, so it is named and skipped unless --attributes fit it.
    Its id is kept free, for a later run that has the right keys.
    """
    if (to is None) == (new_key is None):
        raise UsageError("name one new key", hint="give --to NEW.pub, or --new-key NEW.key")
    old, skips = lw.Archive.open(archive), Skips()
    is_same_folder = os.path.realpath(into) == os.path.realpath(old.location)
    if old.location == into.rstrip("/") or is_same_folder:
        raise UsageError("--into must name another archive")
    credential = os.environ.get("LATTICEWORK_INTO_CREDENTIAL") or None
    if lw.is_url(archive) and lw.is_url(into) and credential is None:
        raise UsageError(
            "two servers need two credentials",
            hint="put that of --into in LATTICEWORK_INTO_CREDENTIAL",
        )
    secret, others = load_keys(old, key, attributes)
    settler = load_protected(lw.SecretKey, new_key) if new_key else None
    public = settler.public if settler else lw.PublicKey.load(to or Path())
    assert secret is not None
    if query is not None and public.key_id == old.key_id:
        raise UsageError("a part is shared under another key, since this one opens all the mail")
    if query is not None and not old.hits(query, secret, attributes=others).candidates:
        raise lw.InputError("the query has no hits, so there is nothing to share")
    new = _existing(into, public, credential) or _created(into, public, credential)
    copy = partial(
        old.reseal, new, secret, settler or public, index=options.index_name(index), on_skip=skips
    )
    run_and_tell(
        partial(
            copy, query=query, attributes=others, replace=replace, device=device, threads=threads
        ),
        into,
    )
    suggest_settling(new, into)
    skips.finish()
