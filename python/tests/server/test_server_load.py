"""Too many clients, and slow ones."""

import json
import os
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest

import latticework as lw
from latticework._store import lock
from servers import Server, until
from support import add

MEBIBYTE = 1 << 20


def is_closed(sock):
    """Wait for the server to hang up."""
    with suppress(ConnectionError):
        while sock.recv(MEBIBYTE):
            pass
    return True


@pytest.fixture(scope="module")
def impatient(tmp_path_factory, key):
    with Server(tmp_path_factory.mktemp("impatient"), "--timeout", 1, key=key) as started:
        yield started


@pytest.fixture(scope="module")
def small(tmp_path_factory, key):
    options = "--max-concurrent", 32, "--timeout", 300
    with Server(tmp_path_factory.mktemp("small"), *options, key=key) as started:
        add(started.open(), key, "lunch")
        yield started


def add_large(server, key, size):
    [batch] = lw.seal([lw.Document(f"large {size}")], key.public)
    batch._entries[0] = batch._entries[0]._replace(body=b"\1" + os.urandom(size))
    [number] = server.open().add([batch])
    assert server.open().fetch([number])[0]._body == batch._entries[0].body
    return json.dumps({"ids": [number]}).encode()


def test_silence_is_cut_off_at_every_stage(impatient):
    with ExitStack() as stack:
        no_handshake = socket.create_connection(("127.0.0.1", impatient.port), 30)
        no_request, half_head, answered = (impatient.connect() for _ in range(3))
        half_head.sendall(b"GET /health HTTP/1.1\r\nHo")
        answered.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\nGET /he")
        refused = impatient.begin("/v1/batches", 10**9, b"some", who=None)
        bodies = [impatient.begin(f"/v1/{route}", 100, b"some") for route in ("batches", "search")]
        for sock in bodies:
            assert sock.recv(100).startswith(b"HTTP/1.1 408")
        for sock in (no_handshake, no_request, half_head, answered, refused, *bodies):
            assert is_closed(stack.enter_context(sock))
    until(lambda: impatient.slots("work") == impatient.slots("uploads") == 0)


@pytest.mark.parametrize("part", ["head", "body"])
def test_a_trickle_is_cut_off_too(impatient, part):
    with impatient.begin("/v1/search", 10**6) if part == "body" else impatient.connect() as sock:
        sock.sendall(b"GET /health HTTP/1.1\r\nX: ")
        sock.settimeout(0.1)
        for _ in range(300):
            try:
                sock.sendall(b"x")
                assert sock.recv(100)[:12] == (b"HTTP/1.1 408" if part == "body" else b"")
                return
            except TimeoutError:
                continue
            except ConnectionError:
                return
        pytest.fail("the server is still listening")


def test_a_client_that_does_not_read_is_cut_off(impatient, key):
    body = add_large(impatient, key, 24 * MEBIBYTE)
    with impatient.begin("/v1/fetch", len(body), body, receive_buffer=4096):
        until(lambda: "ms unread" in impatient.log)
        until(lambda: impatient.slots("work") == impatient.slots("uploads") == 0)


def test_a_slow_but_steady_reader_gets_everything(impatient, key):
    body = add_large(impatient, key, 8 * MEBIBYTE)
    with impatient.begin("/v1/fetch", len(body), body, receive_buffer=8192) as sock:
        size = 0
        while size < 8 * MEBIBYTE:
            chunk = sock.recv(16384)
            assert chunk
            size += len(chunk)
            time.sleep(0.125 if size < MEBIBYTE // 2 else 0)  # Four time-outs at 128 KiB/s.


def test_an_upload_does_not_wait_for_ever_for_the_write_lock(impatient, key):
    [data] = (batch.to_bytes() for batch in lw.seal([lw.Document("waits")], key.public))
    with lock.held(impatient.path):
        response = impatient.http().post("/v1/batches", content=data)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert impatient.http().post("/v1/batches", content=data).json()["stored"] == [True]


def test_a_watcher_that_leaves_frees_its_slot(small):
    with small.connect() as sock:
        route = f"/v1/last-id?after={small.open()._store.last_id()}&wait=60"
        head = f"GET {route} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {small.secrets['read']}"
        sock.sendall(f"{head}\r\n\r\n".encode())
        until(lambda: small.slots("watchers") == 1)
    until(lambda: small.slots("watchers") == 0, 40)


def test_too_many_requests_are_told_when_to_come_back(small, key):
    token = key.token("lunch").to_bytes()

    def search(who):
        response = small.http(who).post("/v1/search", content=token)
        return response.status_code, response.headers.get("Retry-After")

    def stall(who):
        return [stack.enter_context(small.begin("/v1/search", 9, who=who)) for _ in range(16)]

    small.add_credential("other", "read")
    with ExitStack() as stack:
        stalled = stall("read")
        until(lambda: small.slots("work") == 16)
        assert (search("read"), search("other")) == ((429, "1"), (200, None))
        stall("other")
        until(lambda: search("admin") == (503, "1"))
        assert small.http(None).get("/health").status_code == 200
        assert small.slots("work") == 32
        threading.Timer(0.5, stalled[0].close).start()
        assert small.open("read").search(key.token("lunch")) == [1]  # The client waits its turn.
    until(lambda: small.slots("work") == 0)


def test_idle_connections_make_room_for_those_with_work(small, key):
    with ExitStack() as stack:
        working = stack.enter_context(small.begin("/v1/exists", 12, b'{"ids": [1]'))
        until(lambda: small.slots("work") == 1)
        address = "127.0.0.1", small.port
        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(400)]
        assert small.open("read").search(key.token("lunch")) == [1]
        assert all(map(is_closed, idle[:250]))
        until(lambda: small.metric("latticework_connections") <= 136)
        working.sendall(b"}")
        assert working.recv(100).startswith(b"HTTP/1.1 204")


def test_memory_does_not_grow_with_what_slow_clients_send_or_leave_unread(small, key):
    body = add_large(small, key, 40 * MEBIBYTE)
    before = small.private_bytes()
    with ExitStack() as stack:
        for _ in range(2):
            sock = stack.enter_context(small.begin("/v1/batches", 10**9, who="write"))
            for _ in range(150):
                sock.sendall(bytes(MEBIBYTE))
        for _ in range(12):
            sock = small.begin("/v1/fetch", len(body), body, who="read", receive_buffer=4096)
            assert stack.enter_context(sock).recv(100).startswith(b"HTTP/1.1 200")
        sock = stack.enter_context(small.begin("/v1/batches", 10**9, who=None))
        for _ in range(150):
            sock.sendall(bytes(MEBIBYTE))
        assert (small.slots("uploads"), small.slots("work")) == (2, 12)
        assert small.private_bytes() - before < 60 * MEBIBYTE  # Of 930 that are in transit.
    assert sorted(path.name for path in small.path.iterdir()) == [
        "audit",
        "catalogue.sqlite",
        "credentials",
        "lock",
        "segments",
    ]
