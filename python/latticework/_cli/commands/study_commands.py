"""`bench`, `dataset` and `devices`: measuring this machine, and getting mail to measure with."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

import latticework as lw
from latticework._cli.terminal import UsageError, counted, note, printable, progress, size


def _sweep(what: str) -> Any:
    return typer.Option(metavar="N,N...", help=f"The {what} to try.")


def report(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Results of `bench`, from any machines.")
    ],
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For the report's files.")
    ] = Path("bench-results"),
) -> None:
    """Merge results into one HTML page, with SVG plots, Markdown and CSV beside it.

    Only the files of an earlier report are replaced.
    """
    from _latticework_bench.report.writing import write
    from _latticework_bench.results import Result

    print(printable(str(write(list(map(Result.load, files)), folder))))


def bench(
    studies: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY...]",
            help="By default: peks sizes pairs queries abe ntt threads ladder gpu lwe-peks rhibe "
            "rank-abe baselines growth mailbox. Only by name, or as `all`: indexes server network "
            "corpus tfhe-ntt kernels.",
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For the result and its report.")
    ] = Path("bench-results"),
    quick: Annotated[bool, typer.Option("--quick", help="Fewer sizes and samples.")] = False,
    device: Annotated[
        list[str] | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            help="cpu, reference or cuda[:N], and may be repeated; by default all.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What a report calls this machine.")
    ] = None,
    mail: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="For `mailbox` and `indexes`; by default the Enron corpus if it is there.",
        ),
    ] = None,
    messages: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For `mailbox`, `indexes` and `corpus`.")
    ] = None,
    pairs: Annotated[str | None, _sweep("numbers of keyword-file pairs")] = None,
    queries: Annotated[str | None, _sweep("numbers of queries in a pass")] = None,
    attributes: Annotated[str | None, _sweep("numbers of attributes")] = None,
    degrees: Annotated[str | None, _sweep("degrees of polynomials")] = None,
    batches: Annotated[str | None, _sweep("numbers of polynomials in a call")] = None,
    threads: Annotated[str | None, _sweep("numbers of threads")] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Samples for each measurement.")
    ] = None,
    memory_mb: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="For the largest batch; by default half of what is available."
        ),
    ] = None,
) -> None:
    """Measure the papers' operations with this project's code, parameters and curve.

    It uses every device of this machine, and writes a new JSON file with every sample, and a
    report. --quick takes about a minute.

    `bench report FILE... -o DIR` merges results from several machines.
    """
    from _latticework_bench.lab import Settings
    from _latticework_bench.running import WrongOptions, run

    given = {"name": name, "pairs": pairs, "queries": queries, "attributes": attributes}
    given |= {"degrees": degrees, "batches": batches, "threads": threads}
    options = (*given.items(), ("repeats", repeats), ("memory-mb", memory_mb))
    flags = {flag: str(value) for flag, value in options if value is not None}
    settings, words = Settings(quick, device or (), mail, messages, flags), studies or []
    if words[:1] == ["report"]:
        if not words[1:] or settings != Settings():  # Its options came before the word.
            raise UsageError("`bench report` takes one result or more, and no option but -o")
        return report(list(map(Path, words[1:])), output)
    try:
        print(printable(str(path := run(words, settings, output))), flush=True)
    except WrongOptions as error:
        raise UsageError(str(error), hint=error.hint) from None
    if find_spec("matplotlib") is None:
        return note("hint: with the extra [bench], `latticework bench report` makes a page of it")
    return report([path], output)


def enron(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="By default, the user's cache."),
    ] = None,
    url: Annotated[str | None, typer.Option(metavar="MIRROR", help="Another address.")] = None,
) -> None:
    """Download the Enron corpus (443 MB), and print its path.

    A download that was stopped is resumed, and a finished one is not repeated.
    """
    from _latticework_datasets import enron as corpus

    with progress("Downloading") as update:
        path = corpus.download(
            output,
            url=url or corpus.URL,
            progress=lambda done, total: update(done, total, size(done)),
        )
    print(printable(str(path)))


def synthetic(
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="PATH", help="A new folder, .tar or .tar.gz file."),
    ],
    messages: Annotated[int, typer.Option(metavar="N", min=1, help="How many.")] = 1000,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Decides every byte.")] = 0,
) -> None:
    """Generate mail that is shaped like Enron's."""
    from _latticework_datasets import synthetic as generator

    with progress("Generating") as update:
        generator.write(output, messages, seed=seed, progress=update)
    note(f"Generated {counted(messages, 'message')}.")
    print(printable(str(output)))


def devices() -> None:
    """List the devices that --device can name, or why one is unavailable."""
    for one in lw.devices():
        line = one.description if one.is_available else f"unavailable: {one.description}"
        if one.threads:
            line += f", {counted(one.threads, 'thread')}; this CPU runs {', '.join(one.targets)}"
        elif one.is_available and one.name.startswith("cuda"):
            line += f"; passed its self-test; keeps up to {size(one.budget_bytes)}"
        print(printable(f"{one.name:11}{line}"))
