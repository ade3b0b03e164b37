"""`keygen` and `token`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import latticework as lw
from latticework._cli import options
from latticework._cli.key_files import (
    load_keys,
    load_protected,
    new_pair,
    new_passphrase,
    save_pair,
)
from latticework._cli.terminal import EXPERIMENTAL, UsageError, note, printable, size


def keygen(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Gives NAME.key and NAME.pub.")],
    params: options.Params = "ntru-1024",
    passphrase: options.Passphrase = False,
    allow_weak: Annotated[
        bool, typer.Option("--allow-weak", help="Accept paper-1024 and paper-512, for studies.")
    ] = False,
) -> None:
    """Make a key pair. No existing file is overwritten."""
    secret_path, public_path = paths = new_pair(name)
    key = lw.SecretKey.generate(params, allow_weak=allow_weak)
    save_pair(key, key.public, paths, new_passphrase(passphrase))
    chosen = lw.parameter_sets()[key.params]
    print(f"Key {key.key_id[:8]}: {key.params}, about {chosen.security_bits} bits")
    print(printable(f"  {secret_path}  searches and opens. Back it up: nothing can replace it."))
    print(printable(f"  {public_path}  seals. Give it to senders, and keep it from the server."))
    if chosen.is_experimental:
        print(f"{chosen.name} is {EXPERIMENTAL}.")


def token(
    query: options.Query,
    key: options.Key,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The token, or - for stdout.")
    ],
    scope: Annotated[
        str | None,
        typer.Option(
            metavar="ARCHIVE", help="Search only the blocks that this archive has settled by now."
        ),
    ] = None,
    words_of: Annotated[
        str | None,
        typer.Option(
            metavar="ARCHIVE", help="Expand terms such as hedg* from this archive's words."
        ),
    ] = None,
    stem: options.Stem = None,
    attributes: options.Attributes = None,
    threads: options.Threads = None,
) -> None:
    """Make a token, which runs one query with no secret key.

    A token works on future mail too, and cannot be revoked. With --scope it never matches later
    mail.
    """
    if scope and words_of:
        raise UsageError("--scope and --words-of do not go together", hint="--scope does both")
    if (place := scope or words_of) is None:
        if stem or attributes:
            raise UsageError("--stem and --attributes need --words-of ARCHIVE, or --scope")
        made = load_protected(lw.SecretKey, key).token(query, threads=threads)
    else:
        secret, others = load_keys(opened := lw.Archive.open(place), key, attributes)
        assert secret is not None
        make = opened.scoped_token if scope else partial(opened.token, threads=threads)
        made = make(query, secret, stem=stem, attributes=others)
    if str(output) != "-":
        made.save(output)
        note(f"Wrote {output} ({size(len(made.to_bytes()))}) for key {made.key_id[:8]}.")
    elif sys.stdout.isatty():
        raise UsageError("a token is binary, and stdout is a terminal", hint="use -o FILE")
    else:
        sys.stdout.buffer.write(made.to_bytes())
