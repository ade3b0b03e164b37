"""The PEKS paper's network, emulated between two ports of the loopback address."""

import socket
import socketserver
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread

DELAY_SECONDS = 0.0126  # Each way.
BYTES_A_SECOND = 75e6 / 8
_CHUNK_BYTES = 16384


def _deliver(flying: SimpleQueue[tuple[float, bytes]], target: socket.socket) -> None:
    with suppress(OSError):
        while True:
            due, data = flying.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                return target.shutdown(socket.SHUT_WR)
            target.sendall(data)


def _carry(source: socket.socket, target: socket.socket) -> None:
    """Carry one direction until it ends. A chunk leaves when the line is free, and lands later."""
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    flying: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
    (landing := Thread(target=_deliver, args=(flying, target), daemon=True)).start()
    free_at = 0.0
    with suppress(OSError):
        while data := source.recv(_CHUNK_BYTES):
            free_at = max(free_at, time.monotonic()) + len(data) / BYTES_A_SECOND
            flying.put((free_at + DELAY_SECONDS, data))
    flying.put((time.monotonic() + DELAY_SECONDS, b""))
    landing.join()


@contextmanager
def listening(handler: type[socketserver.BaseRequestHandler]) -> Iterator[int]:
    """Serve each connection on a thread of its own, and give the port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def relayed(port: int) -> Iterator[int]:
    """Give a port that leads to that one through the emulated network."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            time.sleep(2 * DELAY_SECONDS)  # TCP's handshake.
            with socket.create_connection(("127.0.0.1", port)) as far:
                (back := Thread(target=_carry, args=(far, self.request), daemon=True)).start()
                _carry(self.request, far)
                back.join()

    with listening(Relay) as own:
        yield own


class _Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := self.request.recv(_CHUNK_BYTES):
            self.request.sendall(data)


def echoes(sizes_bytes: list[int]) -> list[float]:
    """Return the seconds of an echo of each size, in turn on one new connection through a relay."""
    with listening(_Echo) as port, relayed(port) as near:
        times = [time.monotonic()]
        with socket.create_connection(("127.0.0.1", near)) as line, line.makefile("rb") as answers:
            for size in sizes_bytes:
                line.sendall(data := bytes(range(256)) * (size // 256))
                if answers.read(len(data)) != data:
                    raise OSError("the relay changed an echo")
                times.append(time.monotonic())
    return [later - earlier for earlier, later in pairwise(times)]
