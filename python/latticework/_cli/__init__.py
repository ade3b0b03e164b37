"""The `latticework` command. It calls the public API, and nothing beneath that.

A public name is imported on first use, so annotations that use one are written in quotes.
"""

import atexit
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from latticework import Error, PolicyError, QueryError, Unavailable, __version__
from latticework._cli.commands import (
    archive_commands,
    authority_commands,
    demo,
    key_commands,
    reading_commands,
    review_commands,
    seal_commands,
    search_commands,
    server_commands,
    study_commands,
)
from latticework._cli.options import stray_argument
from latticework._cli.terminal import (
    FAILED,
    TRY_AGAIN,
    WRONG_USAGE,
    UsageError,
    example,
    note,
    report,
)

_COMMANDS: dict[Callable[..., None], str] = {
    demo.demo: "demo",
    key_commands.keygen: "keygen work",
    seal_commands.seal: "seal maildir/ --to work.pub --into mail.lw",
    search_commands.search: "search mail.lw '\"gas price\" from:kay -lunch' --key work.key",
    key_commands.token: "token 'budget date:2001' --key work.key -o budget.token",
    search_commands.thread: "thread mail.lw 17 --key work.key",
    reading_commands.show: "show mail.lw 17 42 --key work.key",
    reading_commands.export: "export mail.lw folder:inbox --key work.key -o inbox.mbox",
    review_commands.review: "review mail.lw --key work.key",
    review_commands.tag: "tag mail.lw +privileged -todo 17 42 --key work.key",
    review_commands.note: "note mail.lw 17 'Ask counsel.' --key work.key",
    review_commands.hold: "hold mail.lw --query tag:privileged --key work.key",
    review_commands.release: "release mail.lw 17 42",
    review_commands.audit: "audit mail.lw --id 17",
    seal_commands.reseal: "reseal mail.lw --key old.key --to new.pub --into new.lw",
    archive_commands.create: "create https://mail.example.com:8420 --to work.pub",
    archive_commands.info: "info mail.lw",
    archive_commands.verify: "verify mail.lw",
    archive_commands.delete: "delete mail.lw 17 42 --dry-run",
    archive_commands.compact: "compact mail.lw --key work.key",
    archive_commands.backup: "backup mail.lw /backups/mail.lw",
    archive_commands.restore: "restore /backups/mail.lw --into mail.lw",
    server_commands.serve: "serve mail.lw --host 0.0.0.0 --tls-cert site.crt --tls-key site.key",
    search_commands.watch: "watch https://mail.example.com:8420 urgent --key work.key",
    study_commands.devices: "devices",
    study_commands.bench: "bench --quick -o results",
}
_DATASETS: dict[Callable[..., None], str] = {
    study_commands.enron: "dataset enron -o corpus/",
    study_commands.synthetic: "dataset synthetic -o maildir --messages 10000",
}
_AUTHORITY: dict[Callable[..., None], str] = {
    authority_commands.init: "authority init org --schema schema.toml",
    authority_commands.issue: "authority issue org.key team=legal contractor=false -o counsel.key",
    authority_commands.advance: "authority advance org.pub",
}
_CREDENTIALS: dict[Callable[..., None], str] = {
    server_commands.add: "credential add mail.lw gateway --role write",
    server_commands.list_: "credential list mail.lw",
    server_commands.revoke: "credential revoke mail.lw gateway",
}
# What starts an exclusion, or the removal of a tag. `-x` alone is otherwise taken for an option,
# and so is `-oFILE` where there is such an option.
_NEGATIONS = dict.fromkeys(("search", "watch"), r"-[^-].") | {"tag": r"-(?!h$)[^-]"}
_NEGATIONS |= dict.fromkeys(("token", "export"), r"-[^-o].")
_REPORT = "bench report"  # `bench` takes studies, so it cannot be a group. This is one name.
_TAKING_A_VALUE = "-o", "--output", "--key", "--token", "--attributes", "--sort", "--query", "--ids"


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.allow_extra_args = "--passphrase" in args  # Or Typer's error would quote them.
        if super().parse_args(ctx, args):
            raise stray_argument()
        return []


def _group(summary: str, line: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        epilog=example(line),
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"latticework {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _build() -> typer.Typer:
    app = _group("Seal mail with post-quantum searchable encryption, and search it.", "demo")
    app.callback()(_options)
    dataset = _group("Get mail to try things on.", _DATASETS[study_commands.synthetic])
    issuer = _group("Issue keys for mail under a policy.", _AUTHORITY[authority_commands.init])
    access = _group("Say who may use a server.", _CREDENTIALS[server_commands.add])
    groups = {app: _COMMANDS, issuer: _AUTHORITY, access: _CREDENTIALS, dataset: _DATASETS}
    for group, commands in groups.items():
        for command, line in commands.items():
            group.command(command.__name__.rstrip("_"), cls=_Command, epilog=example(line))(command)
    merging = example("bench report results/*.json -o report")
    app.command(_REPORT, cls=_Command, epilog=merging, hidden=True)(study_commands.report)
    app.add_typer(access, name="credential")
    app.add_typer(issuer, name="authority")
    app.add_typer(dataset, name="dataset")
    return app


def _protect_negations(arguments: list[str]) -> list[str]:
    """Keep a query such as `-lunch` from being read as options, by a space that it ignores."""
    if not arguments or arguments[0] not in _NEGATIONS:
        return arguments
    negation, protected = _NEGATIONS[arguments[0]], arguments[:1]
    for word in arguments[1:]:
        is_negation = re.match(negation, word) and protected[-1] not in _TAKING_A_VALUE
        protected.append(f" {word}" if is_negation else word)
    return protected


def _words(arguments: list[str]) -> list[str]:
    """Return the command line as Typer must see it."""
    if arguments[:1] == ["bench"]:
        at = 1
        while arguments[at : at + 1] in (["-o"], ["--output"]):  # It is the report's option too.
            at += 2
        if arguments[at : at + 1] == ["report"]:
            return [_REPORT, *arguments[1:at], *arguments[at + 1 :]]
    return _protect_negations(arguments)


def main() -> NoReturn:
    """Run the command, and turn each foreseeable failure into a message and an exit status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed before the command started.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="replace")  # No message's text may stop the output.
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    atexit.register(gc.freeze)  # Python's last collections would be a fifth of a short command.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            _build()(args=_words(sys.argv[1:]), prog_name="latticework")
        finally:
            sys.stdout.flush()
    except Error as error:
        report(error)
        if isinstance(error, Unavailable):
            sys.exit(TRY_AGAIN)
        sys.exit(
            WRONG_USAGE if isinstance(error, PolicyError | QueryError | UsageError) else FAILED
        )
    except MemoryError:
        note("error: out of memory")
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            report(Error(str(error)))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush would complain again.
    sys.exit(FAILED)
