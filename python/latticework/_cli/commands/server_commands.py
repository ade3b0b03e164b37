"""The commands that run a server and say who may use it: `serve` and `credential`."""

import os
import re
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

import latticework as lw
from latticework._cli import options
from latticework._cli.terminal import UsageError, note, printable


def _log_to_stderr() -> None:
    import logging

    class Formatter(logging.Formatter):
        def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
            when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            return printable(f"{when} {record.levelname} {record.message}")

    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.getLogger().addHandler(handler)
    logging.getLogger("latticework.server").setLevel(logging.INFO)


def _offer_first_credential(archive: str) -> None:
    """Make a new server's administrator, unless systemd's journal would keep the secret."""
    credentials, stdout = lw.Credentials(archive), os.fstat(sys.stdout.fileno())
    advice = "`latticework credential add` makes one"
    if not credentials.is_new:
        if not credentials.list():
            note(f"warning: every credential has been revoked; {advice}")
    elif os.environ.get("JOURNAL_STREAM") == f"{stdout.st_dev}:{stdout.st_ino}":
        note(f"warning: there is no credential yet; {advice}")
    else:
        add(archive, "admin", [lw.Role.ADMIN])


def serve(
    archive: Annotated[
        str, typer.Argument(metavar="ARCHIVE", help="An archive's folder, or an empty or new one.")
    ],
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs TLS.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="With 0, any that is free.")
    ] = 8420,
    tls_cert: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The certificate chain, in PEM. SIGHUP reads it again."),
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its private key, unless that file has it.")
    ] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy provides TLS, so allow any address.")
    ] = False,
    max_concurrent: Annotated[
        int,
        typer.Option(
            metavar="N", min=2, max=4096, help="At once. One credential may have half of them."
        ),
    ] = 128,
    max_upload_mb: Annotated[
        int, typer.Option(metavar="N", min=1, help="The default fits any batch that `seal` makes.")
    ] = 1700,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, max=3600, help="How long a client may be silent."),
    ] = 20,
    cluster: options.Cluster = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Serve an archive over HTTP. The server needs no key, public or secret.

    Every client needs a credential. The first start makes an administrator's, and prints it once.
    """
    if lw.is_url(archive):
        raise UsageError("a server needs a folder, not another server's URL")
    if tls_key and not tls_cert:
        raise UsageError("--tls-key needs --tls-cert")
    if not timeout > 0:
        raise UsageError("--timeout must be a number")

    def on_ready(_: str) -> None:
        _offer_first_credential(archive)
        _log_to_stderr()

    try:
        lw.serve(
            archive,
            host=host,
            port=port,
            tls_cert=tls_cert,
            tls_key=tls_key,
            behind_proxy=behind_proxy,
            max_concurrent=max_concurrent,
            max_upload_mb=max_upload_mb,
            timeout=timeout,
            cluster=cluster,
            device=device,
            threads=threads,
            on_ready=on_ready,
        )
    except lw.TlsRequired as error:
        hint = "add --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS"
        raise UsageError(str(error), hint=hint) from None


def _not_a_secret(name: str) -> str:
    if re.search("lwc_[0-9a-f]{16}", name):
        raise UsageError(
            "NAME is a credential itself, and not its name",
            hint="`latticework credential list` shows the names",
        )
    return name


Name = Annotated[
    str,
    typer.Argument(metavar="NAME", callback=_not_a_secret, help="What the server's log calls it."),
]


def add(
    archive: options.Place,
    name: Name,
    role: Annotated[
        list[lw.Role],
        typer.Option(
            help="read: search and fetch. review: tag as well. write: add mail. admin: everything. "
            "It may be given more than once."
        ),
    ],
    expires: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="After 12h, 30d or 2w, or at the end of a date."),
    ] = None,
) -> None:
    """Make a credential, and print it. Only its hash is stored. A server takes it at once."""
    print(lw.Credentials(archive).add(name, role, expires=expires), flush=True)
    note(f"That is the credential {name}, for LATTICEWORK_CREDENTIAL. It cannot be shown again.")


def list_(archive: options.Place) -> None:
    """List each credential's name, roles and dates."""
    entries = lw.Credentials(archive).list()
    width = max((len(one.name) for one in entries), default=0)
    for one in entries:
        end = f"  {'expired' if one.has_expired else 'expires'} {one.expires}" * bool(one.expires)
        print(printable(f"{one.name:{width}}  {','.join(one.roles):10}  {one.created}{end}"))
    if not entries:
        note("There are no credentials.")


def revoke(archive: options.Place, name: Name) -> None:
    """Revoke a credential. A running server refuses it from the next request on."""
    lw.Credentials(archive).revoke(name)
    print(f"Revoked {name}.")
