"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

import latticework as lw
from latticework._cli.terminal import UsageError, note

Place = Annotated[
    str, typer.Argument(metavar="ARCHIVE", help="The archive's folder, or its server's URL.")
]
Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS",
        is_eager=True,
        help="A Dask scheduler, whose workers then do the scanning.",
    ),
]
Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="As `search` lists them.")]

_QUERY_HELP = (
    'Words, "phrases", pre*, ~stem, field:value, date:FROM..TO, AND, OR, NOT or -, NEAR/5, ( ), '
    "or * for all."
)
Query = Annotated[str, typer.Argument(metavar="QUERY", help=_QUERY_HELP)]
OptionalQuery = Annotated[str | None, typer.Argument(metavar="[QUERY]", help=_QUERY_HELP)]

Stem = Annotated[
    str | None,
    typer.Option(
        "--stem", metavar="LANGUAGE", help="Let each bare word find its other forms, as ~word does."
    ),
]

_KEY = typer.Option("--key", metavar="NAME.key", help="The secret key.")
Key = Annotated[Path, _KEY]
OptionalKey = Annotated[Path | None, _KEY]
Attributes = Annotated[
    list[Path] | None,
    typer.Option(
        "--attributes",
        metavar="USER.key",
        help="An attribute key, for mail under a policy, or a folder of them. It may be repeated.",
    ),
]
Passphrase = Annotated[
    bool,
    typer.Option(
        "--passphrase",
        help="Protect the new secret key by a passphrase, typed or in LATTICEWORK_PASSPHRASE.",
    ),
]


def stray_argument() -> UsageError:
    """Return the error for a word too many beside `--passphrase`, which may be the passphrase."""
    return UsageError(
        "an argument is not understood, and is not repeated here: --passphrase takes no value",
        hint="type the passphrase when asked, or set LATTICEWORK_PASSPHRASE",
    )


Replace = Annotated[
    bool,
    typer.Option(
        "--replace", help="Seal anew, with new ids, messages of another policy or an earlier epoch."
    ),
]
TokenPath = Annotated[
    Path | None, typer.Option("--token", metavar="FILE", help="A token, in place of the query.")
]
Recipient = Annotated[
    Path, typer.Option("--to", metavar="NAME.pub", help="The public key to seal for.")
]


class IndexName(StrEnum):
    """What `--index` can ask for."""

    BLOCKS = "blocks"
    PAIRS = "pairs"


Index = Annotated[
    IndexName | None,
    typer.Option(
        "--index",
        help="By default blocks, unless the archive has so far held only pairs. The index pairs "
        "has a row for each keyword of each message, and is about 20 times as large.",
    ),
]


def index_name(index: IndexName | None) -> Literal["blocks", "pairs"] | None:
    """Return the value of `--index` as the API takes it."""
    return None if index is None else "pairs" if index == IndexName.PAIRS else "blocks"


def _checked_params(name: str) -> str:
    if name not in (sets := lw.parameter_sets()):
        raise UsageError(f"the parameter set must be one of {', '.join(sets)}, not {name!r}")
    return name


Params = Annotated[
    str,
    typer.Option(
        "--params",
        metavar="SET",
        callback=_checked_params,
        help="ntru-1024; ntru-2048 for the long term; or packed-2048, which is experimental "
        "(no cryptographer has reviewed it), for a small index without settling.",
    ),
]


def _checked_device(context: typer.Context, value: str) -> str:
    """Refuse a device that this machine lacks, unless a cluster's workers are to use it."""
    try:
        if not context.params.get("cluster"):
            lw.device(value)
    except lw.InputError as error:
        raise UsageError(str(error)) from None
    return value


Device = Annotated[
    str,
    typer.Option(
        "--device",
        metavar="DEVICE",
        callback=_checked_device,
        help="auto, cpu, cuda[:N] or reference.",
    ),
]


def _start_report(context: typer.Context, is_asked: bool) -> None:
    def print_report() -> None:
        for line in str(report).splitlines():
            note(line)

    if is_asked:
        report = context.with_resource(lw.Report())
        context.call_on_close(print_report)


# A command need not look at this option, since its callback does the work.
ShowReport = Annotated[
    bool, typer.Option("--report", callback=_start_report, help="Say which device did how much.")
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", min=1, max=1024, help="By default, all cores."),
]
