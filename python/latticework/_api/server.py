"""`serve`, which puts an archive on the network."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from latticework._api.access import folder_for_serving
from latticework._api.locations import scanner_for
from latticework._base.arguments import expect, flag, whole_number
from latticework._base.compute import scheduler
from latticework._base.errors import InputError
from latticework._base.extras import needing
from latticework._base.files import StrPath
from latticework._store.store import is_url

if TYPE_CHECKING:
    from distributed import Client


def serve(
    path: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8420,
    tls_cert: StrPath | None = None,
    tls_key: StrPath | None = None,
    behind_proxy: bool = False,
    max_concurrent: int = 128,
    max_upload_mb: int = 1700,
    timeout: float = 20,
    cluster: str | Client | None = None,
    device: str = "auto",
    threads: int | None = None,
    on_ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serve an archive over HTTP until told to stop, and then finish the requests in progress.

    The server needs no key. Every client needs a credential, which `Credentials.add` makes. The
    call logs to the logger `latticework.server`, and raises the process's limit on open files.

    In the main thread, SIGINT and SIGTERM make it return, and SIGHUP makes it read the certificate
    again; the earlier handlers are put back afterwards. In any other thread it leaves signals
    alone, and only `stop` ends it. It runs its own event loop, so from asyncio give it a thread.

    Args:
        path: An archive's folder, or an empty or new folder in which a client will create one.
        host: The address to listen on. Any but a loopback address needs TLS.
        port: With 0, any port that is free.
        tls_cert: The certificate chain, in PEM.
        tls_key: Its private key, unless `tls_cert` holds that too.
        behind_proxy: A proxy provides TLS, so any address is allowed without a certificate.
        max_concurrent: The most requests in progress. One credential may have half of them.
        max_upload_mb: The largest upload. The default fits any batch that `seal` makes.
        timeout: For how many seconds a client may be silent.
        cluster: As for `Archive.open`.
        device: Where to search.
        threads: How many of the CPU's threads to use.
        on_ready: Called with the URL once the port is open. Requests wait until it returns.
        stop: Setting this event, from any thread, stops the server.

    Raises:
        TlsRequired: Credentials and tokens would cross a network in the clear.
        NetworkError: The port is in use, or the address is not this machine's.
    """
    if is_url(path):
        raise InputError("a server needs a folder, not another server's URL")
    if tls_key and not tls_cert:
        raise InputError("tls_key needs tls_cert")
    if not isinstance(timeout, int | float) or not 0.1 <= timeout <= 3600:
        raise InputError(f"timeout must be from 0.1 to 3600 seconds, not {timeout!r}")
    port = whole_number(port, "port", 0, 65535)
    requests = whole_number(max_concurrent, "max_concurrent", 2, 4096)
    upload_bytes = whole_number(max_upload_mb, "max_upload_mb", 1, 2**63) * 1_000_000
    if not (on_ready is None or callable(on_ready)):
        raise InputError(f"on_ready must be a function, not {type(on_ready).__name__}")
    stop = expect(stop or threading.Event(), threading.Event, "stop")
    expect(host, str, "host")
    behind_proxy = flag(behind_proxy, "behind_proxy")
    scheduler(device if cluster is None else "cpu", threads)  # A cluster has its own devices.
    with needing("server"):
        from latticework._http.server.capacity import Limits
        from latticework._http.server.http_server import HttpServer, Listener
        from latticework._http.server.service import Service

    listener = Listener(host, port, tls_cert, tls_key, behind_proxy)
    with listener.socket, ExitStack() as stack:
        scanner = stack.enter_context(closing(scanner_for(cluster)))
        folder = folder_for_serving(path, may_create=True)
        service = Service(folder, scanner, device, threads, timeout)
        stack.callback(service.close)
        greeting = f"serving {path} at {listener.url}: {service.describe()}"
        limits = Limits(requests, upload_bytes, timeout)
        server = HttpServer(service, listener, limits, greeting, stop)
        if on_ready:
            on_ready(listener.url)
        server.run()
