"""Every line of a followed file is stored exactly once."""

import gzip
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import latticework as lw
from latticework._sources import source
from latticework._sources.following import rotation
from servers import Server, until
from support import COMMAND, message, run

LOG = Path("app.log")


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rotation, "_HANDOVER_SECONDS", 0.1)
    monkeypatch.setattr(source, "_PATIENCE_SECONDS", 0.05)
    return lw.Archive.create("mail.lw", key.public)


def append(text, path=LOG):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def following(archive, key):
    """Follow the log in a thread. Give a function that waits until the archive holds a text."""

    @contextmanager
    def follow(path=LOG):
        documents = lw.read(path, follow=True, cursor="cursor", on_skip=pytest.fail)
        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(archive.add, lw.seal(documents, key.public, flush_after=0))

            def holds(*texts):
                until(lambda: len(archive) >= len(texts) or done.done())
                assert [one.text.strip() for one in archive.find("*", key)] == list(texts)

            try:
                yield holds
            finally:
                documents.stop()
                done.result()

    return follow


def rename():
    for number in (2, 1):
        if Path(f"app.log.{number}").exists():
            Path(f"app.log.{number}").rename(f"app.log.{number + 1}")
    LOG.rename("app.log.1")


def compress():
    Path(f"app.log-{time.time_ns()}.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    LOG.unlink()


def copy_and_truncate():
    shutil.copy(LOG, f"app-20010514-{time.time_ns()}.log")
    os.truncate(LOG, 0)


def test_half_a_line_waits_for_its_end_even_across_a_restart(following):
    append("one\ntw")
    with following() as holds:
        holds("one")
        append("o\nthr")
        holds("one", "two")
    append("ee\n")
    with following() as holds:
        holds("one", "two", "three")


@pytest.mark.parametrize("rotate", [rename, compress, copy_and_truncate])
@pytest.mark.parametrize("is_running", [True, False])
def test_rotation_loses_and_repeats_nothing(following, archive, key, rotate, is_running):
    """Each file starts with the same line, which is another event each time."""

    def rotate_twice():
        for text in ("start\nb\n", "start\nc\nd\n"):
            append("late\n")
            rotate()
            time.sleep(0.02)
            append(text)

    expected = "start", "a", "late", "start", "b", "late", "start", "c", "d"
    append("start\na\n")
    with following() as holds:
        holds("start", "a")
        if is_running:
            rotate_twice()
            holds(*expected)
    if not is_running:
        rotate_twice()
    with following() as holds:
        append("e\n")
        holds(*expected, "e")
    archive.add(lw.seal(lw.read(*Path().glob("app*")), key.public))
    assert len(archive) == len(expected) + 1


def test_a_writer_may_go_on_with_the_renamed_file_or_leave_a_hole(following):
    append("one\n")
    with following() as holds:
        holds("one")
        rename()
        LOG.touch()
        time.sleep(0.3)
        append("two\n", Path("app.log.1"))
        with LOG.open("w", buffering=1) as file:
            file.write("three\n")
            holds("one", "two", "three")
            os.truncate(LOG, 0)
            file.write("four\n")
            holds("one", "two", "three", "four")
    with following() as holds:
        append("five\n")
        holds("one", "two", "three", "four", "five")


@pytest.mark.parametrize("is_running", [True, False])
def test_a_second_writer_may_be_slow_to_leave_the_renamed_file(following, is_running):
    append("one\nha")
    with following() as holds:
        holds("one")
        rename()
        append("two\n")
        holds("one", "ha", "two")
        if is_running:
            append("lf\nlate\n", Path("app.log.1"))
            holds("one", "ha", "two", "half", "late")
    if not is_running:
        append("lf\nlate\n", Path("app.log.1"))
    with following() as holds:
        append("three\n")
        holds("one", "ha", "two", "half", "late", "three")


def test_restarts_add_nothing_that_was_sealed_without_following(following, archive, key):
    append("id,text\n1,a\n2,b\n", table := Path("t.csv"))
    archive.delete(archive.add(lw.seal(lw.read(table), key.public))[:1])
    for _ in range(3):
        with following(table):
            time.sleep(0.3)
    assert len(archive) == 1


def test_a_cursor_is_not_believed_over_the_archive(following, archive):
    append("one\n")
    with following() as holds:
        holds("one")
        archive.backup("copy")
        append("two\n")
        holds("one", "two")
    lw.Archive.open("copy").restore("mail.lw")
    with following() as holds:
        holds("one", "two")


def test_a_table_and_an_mbox_can_be_followed(following, archive, key):
    append("id,text\n1,a\n", table := Path("t.csv"))
    archive.add(lw.seal(lw.read(table), key.public))
    for count in (2, 3):
        with following(table) as holds:
            append(f"{count},a\n", table)
            holds(*(f"id: {i + 1}\ntext: a" for i in range(count)))
    archive.delete([1, 2, 3])
    Path("cursor").unlink()
    for texts in (["One."], ["One.", "Two."]):
        append(f"From a Mon May 14 09:00:00 2001\n{message(texts[-1]).decode()}\n", Path("box"))
        with following("box") as holds:
            holds(*texts)


def test_what_cannot_be_followed_is_refused(archive, key):
    key.public.save("work.pub")
    Path("one.eml").write_bytes(message("Text."))
    line = "seal", "--follow", "--to", "work.pub", "--into", "mail.lw"
    assert "cannot follow one.eml: it is one message" in run(*line, "one.eml", status=1).err
    assert "--follow takes one file" in run(*line, ".", status=2).err


@pytest.mark.parametrize("spool", [[], ["--spool", "spool"]], ids=["direct", "spooled"])
def test_random_kills_of_the_sealer_and_the_server(archive, key, tmp_path, spool):
    """FOLLOWED_LINES=100000 makes it a longer trial."""
    print("seed", seed := random.randrange(2**32))
    chosen, count = random.Random(seed), int(os.environ.get("FOLLOWED_LINES", 4000))
    lines = ["tick" if chosen.random() < 0.3 else f"n{i}" for i in range(count)]
    key.public.save("work.pub")
    LOG.touch()

    def write():
        text, step = "".join(f"{line}\n" for line in lines), 400
        for turn, at in enumerate(range(0, len(text), step)):
            append(text[at : at + step])
            if text[at : at + step].endswith("\n") and turn % 3 == 0:
                LOG.rename(f"app.log-{time.time_ns()}")
                LOG.touch()
            time.sleep(0.1)

    with Server(tmp_path) as server, Path("err").open("w") as err:

        def start():
            line = "seal", LOG, "--follow", *spool, "--to", "work.pub", "--into", server.url
            options = {"env": server.env("write"), "stdout": err, "stderr": err}
            return subprocess.Popen([*COMMAND, *line, "--flush-after", "0.2"], **options)

        sealer, writer, kills = start(), threading.Thread(target=write), Counter()
        try:
            until(lambda: "/v1/archive" in server.log and time.sleep(0.5) is None)
            writer.start()
            while writer.is_alive() or len(kills) < 2:
                time.sleep(chosen.uniform(0.2, 2))
                kills[is_server := chosen.random() < 0.35] += 1
                if is_server:
                    server.stop(signal.SIGKILL)
                    server.start()
                if not is_server or sealer.poll() is not None:
                    sealer.kill()
                    assert sealer.wait() in (-signal.SIGKILL, 75), Path("err").read_text()
                    sealer = start()
            until(lambda: len(archive) >= count or sealer.poll() == 75, 300)
            if sealer.poll() == 75:
                sealer = start()
                until(lambda: len(archive) >= count, 300)
        finally:
            sealer.kill()
            sealer.wait()
    print("kills of the server and the sealer", kills[True], kills[False])
    archive.verify()
    assert [document.data.decode() for document in archive.find("*", key)] == lines
