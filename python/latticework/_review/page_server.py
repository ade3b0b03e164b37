"""Listening on a loopback port, and opening the browser there."""

import logging
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

import latticework as lw
from latticework._review.desk import Desk
from latticework._review.endpoints import application
from latticework._review.guard import Guard

_SWITCH_SECONDS = 0.001  # A request must not wait long for a thread that counts hits.


def _open_browser(link: str, folder: Path) -> None:
    """Go through a private file, since all users of a machine can see a command's arguments."""
    (page := folder / "review.html").write_text(f'<meta http-equiv="refresh" content="0;{link}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def serve_page(
    archive: lw.Archive,
    key: lw.SecretKey,
    attributes: list[lw.abe.AttributeKey] | None,
    author: str | None,
    port: int,
    on_ready: Callable[[str], None],
    *,
    opens_browser: bool,
) -> None:
    """Serve the page until a signal comes. `on_ready` is called with its link."""
    app, secret = application(Desk(archive, key, attributes, author)), secrets.token_urlsafe(32)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        problem = (error.strerror or "").partition(" (while")[0].lower()
        raise lw.NetworkError(f"cannot listen on port {port}: {problem}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, TemporaryDirectory(prefix="latticework-") as folder, suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            Guard(app, port, secret),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        sys.setswitchinterval(_SWITCH_SECONDS)
        on_ready(link := f"http://127.0.0.1:{port}/{secret}/")
        if opens_browser:
            _open_browser(link, Path(folder))
        uvicorn.Server(config).run([listener])
