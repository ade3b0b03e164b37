"""Real mail, several clients, crashes and backups."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import latticework as lw
import plain_search
from gpus import CACHE, PTXRUN, require_ptxrun
from latticework._http.client import session
from servers import Server, until
from shared_data import SHARED, needs_shared
from support import COMMAND, add, flip, run, write_tree


@needs_shared
def test_two_senders_upload_real_mail_while_a_reader_searches(tmp_path, key):
    with tarfile.open(SHARED / "enron-sample.tar.xz", "r|xz") as sample:
        files = (one for one in sample if one.isfile())
        mail = {
            f"{'ab'[i % 2]}/{one.name}": sample.extractfile(one).read()
            for i, one in zip(range(500), files, strict=False)
        }
    root = write_tree(tmp_path / "in", mail)
    key.public.save(tmp_path / "work.pub")
    with Server(tmp_path, key=key) as server, ThreadPoolExecutor(2) as senders:

        def send(name):
            line = "seal", root / name, "--to", "work.pub", "--into", server.url
            return server.run(*line, "--sealer-key", f"{name}.key", who="write").out

        sent = [senders.submit(send, name) for name in "ab"]
        reader, token, seen = server.open("read"), key.token("the"), []
        while not all(one.done() for one in sent):
            seen.append(reader.search(token))
        assert all(one.result().startswith("Sealed 250 messages") for one in sent)
        final = reader.search(token)
        assert all(hits == final[: len(hits)] for hits in seen)
        assert len(set(map(len, seen))) > 2

        local = lw.Archive.open(server.path)
        paths = {one.id: Path(one.source) for one in reader.find("*", key)}
        mails = [one for name in "ab" for one in plain_search.load(root / name)]
        queries = plain_search.varied_queries(mails, 100)
        tokens = [key.token(text) for text, _ in queries]
        answers = reader.search_many(tokens)
        assert answers == local.search_many(tokens)
        for (text, expected), hits in zip(queries, answers, strict=True):
            ids = hits if hits.exact else [one.id for one in reader.find(text, key)]
            assert {paths[number] for number in ids} == expected, text


def test_sigkill_during_uploads_loses_nothing_that_was_acknowledged(tmp_path, key, monkeypatch):
    monkeypatch.setattr(session, "_ATTEMPTS", 1)
    acknowledged, unanswered, numbers, pauses = {}, [], count(), random.Random(1)

    def send(archive):
        while True:
            texts = [f"common word{next(numbers)}" for _ in range(20)]
            batches = list(lw.seal(map(lw.Document, texts), key.public, threads=1))
            try:
                acknowledged.update(zip(archive.add(batches), texts, strict=True))
            except lw.NetworkError:
                return unanswered.append((texts, batches))

    with Server(tmp_path, key=key) as server, ThreadPoolExecutor(3) as senders:
        for _ in range(5):
            goal = len(acknowledged) + 150
            running = [senders.submit(send, server.open("write")) for _ in range(3)]
            until(lambda: len(acknowledged) >= goal)  # noqa: B023
            threading.Event().wait(pauses.random() / 20)
            assert server.stop(signal.SIGKILL) == -signal.SIGKILL
            for one in running:
                one.result()
            server.start()
            archive = server.open()
            archive.verify()
            held = {one.id: one.data.decode() for one in archive.find("common", key)}
            assert held.items() >= acknowledged.items()
            assert len(held) % 20 == 0  # A batch is whole, or absent.
        for texts, batches in unanswered:
            acknowledged.update(zip(archive.add(batches), texts, strict=True))
        assert {one.id: one.data.decode() for one in archive.find("*", key)} == acknowledged
        assert len(set(acknowledged.values())) == len(acknowledged) == next(numbers)


def test_sigterm_lets_a_request_finish(tmp_path, key):
    [data] = (batch.to_bytes() for batch in lw.seal([lw.Document("last")], key.public))
    with Server(tmp_path, key=key) as server, server.connect():
        with server.begin("/v1/batches", len(data), data[:-1]) as sock:
            until(lambda: server.slots("uploads"))
            server.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(1.5)
            sock.sendall(data[-1:])
            assert sock.recv(100).startswith(b"HTTP/1.1 200")
            assert server.process.wait(20) == 0
        assert len(lw.Archive.open(server.path)) == 1


def test_damage_is_an_error_and_reseal_saves_the_rest(tmp_path, key):
    key.save(tmp_path / "work.key")
    key.public.save(tmp_path / "work.pub")
    with Server(tmp_path, key=key) as server:
        archive = server.open()
        add(archive, key, "gas one", "gas two")
        flip(next(server.path.glob("segments/*")), 500)
        for action in (lambda: archive.search(key.token("gas")), archive.verify):
            with pytest.raises(lw.FormatError, match=r"\d: segments/\w+\.segment is damaged"):
                action()
        server.run(
            "reseal", server.url, "--key", "work.key", "--to", "work.pub", "--into", "new.lw"
        )
        assert lw.Archive.open(tmp_path / "new.lw").search(key.token("gas")) == [1, 2]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="it needs the sqlite3 command")
def test_the_documented_backup_of_a_running_server_restores(tmp_path, key):
    page = (Path(__file__).resolve().parents[3] / "docs" / "server.md").read_text()
    script = re.search(r"## Backup.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    with Server(tmp_path, key=key) as server, ThreadPoolExecutor(1) as thread:
        archive, stop = server.open(), threading.Event()

        def send():
            for number in count():
                if add(archive, key, f"mail {number}") and stop.is_set():
                    return

        sending = thread.submit(send)
        held, statuses = 0, []
        for _ in range(2):
            until(lambda: len(archive) > held + 20)  # noqa: B023
            held = len(archive)
            variables = {"ARCHIVE": server.path, "BACKUP": tmp_path / "copy"}
            variables["PATH"] = Path(sys.executable).parent
            statuses.append(subprocess.call(["/bin/sh", "-c", script], env=os.environ | variables))
        stop.set()
        sending.result()
        assert statuses == [0, 0]
        server.stop()
        shutil.rmtree(server.path)
        files = len(list(tmp_path.glob("copy/segments/*")))
        run("restore", tmp_path / "copy", "--into", server.path)
        server.start()
        archive.verify()
        assert archive.search(key.token("mail")) == list(range(1, len(archive) + 1))
        assert (len(archive) >= held, archive._store.summary().segments) == (True, files)


def test_the_index_stays_resident_on_an_emulated_gpu(tmp_path, key):
    require_ptxrun()
    options = {"command": [PTXRUN, *COMMAND], "env": {"XDG_CACHE_HOME": CACHE}}
    with Server(tmp_path, "--device", "cuda:0", key=key, **options) as server:
        archive, token = server.open(), key.token("gas")

        def rows():
            names = "scanned_rows", "resident_rows"
            return [server.metric(f'latticework_{x}_total{{device="cuda:0"}}') for x in names]

        add(archive, key, "gas price", "lunch")
        assert (archive.search(token), rows()) == ([1], [16, 0])
        add(archive, key, "more gas")
        archive.verify()
        assert (archive.search(token), rows()) == ([1, 3], [16 + 32, 16])
        response = server.http().post("/v1/search", content=token.to_bytes())
        result = {"ids": [1, 3], "exact": True, "undecided": [], "uncovered": [], "outdated": 0}
        assert json.loads(response.text) == {"last_id": 3, "results": [result]}
