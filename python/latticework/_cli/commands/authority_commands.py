"""`authority init`, `authority issue` and `authority advance`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import latticework as lw
from latticework._cli import options
from latticework._cli.key_files import load_protected, new_pair, new_passphrase, save_pair
from latticework._cli.terminal import UsageError, counted, printable, size


def _value_count(form: Any) -> int:
    """Return the number of an attribute's values, from its entry in `PublicKey.schema`."""
    return 2 if form == "bool" else len(form["ordered"] if isinstance(form, dict) else form)


def init(
    name: Annotated[str, typer.Argument(metavar="ORG", help="Gives ORG.key and ORG.pub.")],
    schema: Annotated[Path, typer.Option(metavar="FILE", help="The attributes, in TOML.")],
    revocable: Annotated[
        bool, typer.Option("--revocable", help="Give each key an epoch, so that it can be revoked.")
    ] = False,
    passphrase: options.Passphrase = False,
) -> None:
    """Make an authority, which issues attribute keys. Its schema can never change.

    \b
    A schema has a line for each attribute:
      team = ["legal", "audit"]
      contractor = "bool"
      level = { from = 1, to = 5 }
      clearance = { ordered = ["public", "internal", "secret"] }
    """
    paths = new_pair(name)
    master = lw.abe.setup(lw.abe.load_schema(schema), revocable=revocable)
    public = master.public.at_epoch(0) if revocable else master.public
    save_pair(master, public, paths, new_passphrase(passphrase))
    sizes = [*map(_value_count, master.public.schema.values())]
    listed = f"{counted(len(sizes), 'attribute')}, {counted(sum(sizes), 'value')}"
    print(f"Authority {master.key_id[:8]}: {listed}" + ", epoch 0" * revocable)
    print(
        printable(f"  {paths[0]}  issues keys, and so opens everything. Guard it and back it up.")
    )
    print(printable(f"  {paths[1]}  seals under a policy. Give it to senders."))


def _epoch_to_issue(authority: "lw.abe.MasterKey", path: Path, wanted: int | None) -> int:
    beside = path.with_name(f"{path.name.removesuffix('.key')}.pub")
    try:
        public = lw.abe.PublicKey.load(beside)
    except lw.NotFound:
        raise lw.NotFound(
            f"the current epoch is in {beside}, which is not there",
            hint="put the latest copy that senders were given beside the authority's key",
        ) from None
    if public.key_id != authority.key_id or public.epoch is None:
        raise lw.KeyMismatch(
            f"{beside} does not hold the epoch of authority {authority.key_id[:8]}"
        )
    if wanted is not None and wanted > public.epoch:
        raise UsageError(
            f"{beside} is at epoch {public.epoch}, and a key for a later one could not be revoked"
        )
    return public.epoch if wanted is None else wanted


def issue(
    master: Annotated[Path, typer.Argument(metavar="ORG.key", help="The authority's key.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="USER.key", help="The new attribute key.")
    ],
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="One value for each attribute of the schema."),
    ] = None,
    epoch: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="An earlier epoch than that of ORG.pub, for old mail."
        ),
    ] = None,
    passphrase: options.Passphrase = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Issue an attribute key. No existing file is overwritten.

    A revocable authority's key opens the mail of one epoch: that of the ORG.pub beside ORG.key.
    """
    given = []
    for item in values or ():
        name, is_pair, value = item.partition("=")
        if passphrase and not value.strip("="):  # Base64 may end so.
            raise options.stray_argument()
        if not is_pair:
            raise UsageError(f"expected NAME=VALUE, not {item!r}", hint=f"such as {name}=true")
        given.append((name, value))
    authority = load_protected(lw.abe.MasterKey, master)
    if authority.public.is_revocable:
        epoch = _epoch_to_issue(authority, master, epoch)
    key = lw.abe.issue(authority, given or {}, epoch=epoch, device=device, threads=threads)
    key.save(output, passphrase=new_passphrase(passphrase))
    whose = f"authority {key.key_id[:8]}" + ("" if epoch is None else f", epoch {epoch}")
    print(printable(f"Wrote {output} ({size(output.stat().st_size)}) for {whose}."))


def advance(
    public: Annotated[Path, typer.Argument(metavar="ORG.pub", help="It is changed in place.")],
) -> None:
    """Begin a revocable authority's next epoch, whose mail no key so far will open."""
    print(printable(f"{public} is now at epoch {lw.abe.advance(public).epoch}."))
    print("Issue a new key to each reader who stays, and give every sender this file.")
