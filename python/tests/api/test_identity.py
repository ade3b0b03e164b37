"""Sealing a source again adds nothing, and two equal events are both kept."""

import gzip
import io
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import latticework as lw
from latticework import abe
from support import message, run, stored, write_tree

GOLDEN = Path(__file__).parents[1] / "golden" / "v1"
LINE = b"backup failed\n"


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lw.Archive.create("mail.lw", key.public)


@pytest.fixture(params=["asking", "blind"])
def added(request, archive, key):
    """Seal sources, and return how many messages that adds. Blind batches have travelled."""

    def seal(*sources, into=archive, public=key.public, **options):
        before, batches = len(into), lw.seal(lw.read(*sources), public, **options)
        if request.param == "blind":
            batches = pickle.loads(pickle.dumps(list(batches)))
        into.add(batches)
        into.verify()
        return len(into) - before

    return seal


@pytest.mark.parametrize(
    ("name", "data"),
    [("app.log", LINE), ("app.jsonl", b'{"a": 1}\n'), ("t.csv", b"id,text\n1,a\n")],
)
def test_two_hosts_equal_entries_are_both_kept(added, tmp_path, name, data):
    write_tree(tmp_path, {f"logs/web1/{name}": data, f"logs/web2/{name}": data})
    assert [added(f"logs/{host}/{name}") for host in ("web1", "web2", "web1")] == [1, 1, 0]
    assert added("logs/web2") == 0


def test_another_days_equal_line_is_kept(added, tmp_path):
    for day in (b"monday\n", b"tuesday\n"):
        write_tree(tmp_path, {"app.log": day + LINE})
        assert added("app.log") == 2


def test_a_log_that_looks_like_a_table_is_known_as_a_log(added, tmp_path):
    monday, tuesday = b"login|ilse\nview|ravi\nedit|noor\n", b"quit|ilse\nsave|dana\nedit|noor\n"
    for text, count in ((monday, 3), (tuesday, 3), (tuesday + b"quit|ravi\n", 1)):
        write_tree(tmp_path, {"app.log": text})
        assert added("app.log") == count
    Path("app.log").rename("app.log.1")
    assert added("app.log.1") == 0


def test_growth_renaming_and_compression_add_nothing(added, tmp_path):
    write_tree(tmp_path, {"logs/app.log": b"tick\ntick"})
    assert added("logs/app.log") == 2
    write_tree(tmp_path, {"logs/app.log": b"tick\r\ntick\r\n\r\ntick\r\n"})
    assert added("logs") == 1
    Path("logs/app.log.1.gz").write_bytes(gzip.compress(Path("logs/app.log").read_bytes()))
    Path("logs/app.log").write_bytes(b"tick\nnew\n")
    assert (added("logs/app.log.1.gz"), added(tmp_path / "logs"), added("logs")) == (0, 2, 0)


def test_entries_of_a_pipe_are_always_new_and_its_mail_is_not(added):
    for data, again in ((LINE, 1), (b"id,text\n1,a\n", 1), (message("Once."), 0)):
        assert (added(io.BytesIO(data)), added(io.BytesIO(data))) == (1, again)


def test_a_line_piped_in_twice_is_kept_twice(archive, key):
    key.public.save("work.pub")
    for _ in range(2):
        run("seal", "-", "--to", "work.pub", "--into", "mail.lw", stdin=LINE)
    assert archive.search(key.token("failed")) == [1, 2]


def test_a_document_is_new_unless_it_has_an_identity(archive, key):
    def add(*documents, **options):
        return archive.add(lw.seal(documents, key.public), **options)

    assert add(lw.Document("ping")) + add(lw.Document("ping")) == [1, 2]
    first, second = (lw.Document.from_record({"a": 1}, identity=name) for name in "xy")
    assert add(first, second, first) + add(second) == [3, 4, 3, 4]
    assert add(lw.Document.from_record({"a": 2}, identity="x")) == [5]
    batches = list(lw.seal([lw.Document("ping")], key.public))
    assert archive.add(batches * 2) == [6, 6]
    with pytest.raises(lw.InputError, match="cannot replace"):
        add(lw.Document("ping"), replace=True)
    with pytest.raises(lw.InputError, match="identity must be a str"):
        lw.Document("ping", identity=7)


def test_a_changed_document_is_not_taken_for_the_one_that_was_read(archive, key, tmp_path):
    [line] = lw.read(write_tree(tmp_path, {"app.log": LINE}) / "app.log")
    changed = [replace(line, data=b"other"), replace(line, folders=["a", *line.folders])]
    for expected in ([1, 2, 3], [1, 2, 3]):
        assert [archive.add(lw.seal([x], key.public))[0] for x in (line, *changed)] == expected


def test_a_part_of_what_was_sealed_adds_nothing_and_revives_nothing(added, archive, tmp_path):
    same = message("Same.")
    files = {"inbox/1.": same, "inbox/2.": same, "inbox/3.": message("Gone."), "sent/1.": same}
    files["old/t.csv"] = b"id,text\n1,a\n"
    files["old/a.mbox"] = b"From a Mon May 14 09:00:00 2001\n" + same
    write_tree(tmp_path / "mail" / "desk", files)
    assert added("mail") == 6
    archive.delete([3])
    for part in ("", "inbox", "old", *files):
        assert added(Path("mail/desk", part)) == 0, part
    assert added("mail/desk/sent/1.", "mail/desk/inbox/1.", "mail/desk/inbox/2.") == 0
    write_tree(tmp_path, {"other/inbox/1.": same})
    assert added("other/inbox") == 1


def test_a_part_that_is_replaced_keeps_its_folders(archive, key, tmp_path):
    write_tree(tmp_path, {"desk/inbox/1.": message("Gas.")})
    archive.add(lw.seal(lw.read("desk"), key.public))
    policy = abe.Policy(abe.setup({"counsel": bool}).public, "counsel")
    assert archive.add(lw.seal(lw.read("desk/inbox"), key.public, policy=policy), replace=True) == [
        2
    ]
    assert archive.search(key.token("folder:desk")) == [2]
    with pytest.raises(lw.NotFound, match="message 1 has been replaced"):
        archive.fetch([1])


@pytest.fixture
def released(added, tmp_path):
    """An archive that format version 1 made of every kind of source, and a way to add to it."""
    shutil.copytree(GOLDEN / "sources", tmp_path / "old")
    key, archive = lw.SecretKey.load(GOLDEN / "paper-512.key"), lw.Archive.open("old/archive")
    options = {"into": archive, "public": key.public, "sealer_key": GOLDEN / "sealer.key"}
    return lambda *names: added(*(Path("old/files", name) for name in names), **options)


def test_the_sources_of_a_released_archive_add_nothing(released):
    logs = "app.log", "app.log.1.gz", "events.jsonl", "latin.log", "list.json"
    tables = [f"tables/{name}.csv" for name in ("goods", "japan", "sales")]
    before = stored(Path("old/archive"))
    assert released("desk", *(f"web1/{name}" for name in logs), *tables, "pack.tar.gz") == 0
    assert released("desk/inbox") == 0
    assert stored(Path("old/archive")) == before
    assert (released("web1/bars.log"), released("web1/bars.log")) == (1, 0)  # Its lost first line.


def test_a_released_archives_log_is_known_in_a_subfolder_and_after_rotation(released):
    Path("old/files/web1/app.log").rename("old/files/web1/app.log.2")
    assert released("web1/app.log.2") == 0
    assert released("deep/logs") == released("deep/logs/a.log") == 0


def test_a_released_archive_takes_new_lines_and_equal_ones_of_another_day(released):
    log = Path("old/files/web1/app.log")
    log.write_bytes(log.read_bytes() + b"start\n")
    assert released("web1/app.log") == 1
    log.write_bytes(b"tuesday\ntick\nstop\n")
    assert released("web1/app.log") == 3


def test_a_label_reaches_mail_that_is_already_there(added, archive, key, tmp_path):
    write_tree(tmp_path, {f"m/{x}/{i}": message(f"gas price {i}") for x in "abc" for i in range(2)})
    added("m", labels=["old"])
    archive.delete([4])
    pairs = archive._store.summary().pairs
    assert (added("m", labels=["old"]), archive._store.summary().pairs) == (0, pairs)
    for _ in range(2):
        assert added("m/b", "m/c/1", labels=["legal", "held"]) == 0
    for _ in range(2):
        assert archive.search(key.token("label:legal label:held label:old")) == [3, 6]
        found = archive.find('label:legal "gas price"', key)
        assert [(x.id, x.labels) for x in found] == [(n, ("old", "legal", "held")) for n in (3, 6)]
        assert archive.search(key.token("0")) == [1, 3, 5]
        archive.compact()


def test_later_labels_are_resealed_and_erased(packed_key, other_key, tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path, {"plain/1": message("A."), "locked/1": message("B.")}))
    master = abe.setup({"counsel": bool})
    master.public.save("org.pub")
    abe.issue(master, {"counsel": True}).save("user.key")
    packed_key.save("old.key")
    packed_key.public.save("old.pub")
    other_key.public.save("new.pub")

    def seal_and_reseal(*labels):
        line = "--to", "old.pub", "--into", "old.lw", *(f"--label={x}" for x in labels)
        out = run("seal", "plain", *line).out
        run("seal", "locked", *line, "--authority", "org.pub", "--policy", "counsel")
        keys = "--key", "old.key", "--attributes", "user.key"
        if labels:
            assert "given a label: 1 message" in out
            run("reseal", "old.lw", *keys, "--to", "new.pub", "--into", "new.lw")

    for labels in ((), ("one",), ("two",)):
        seal_and_reseal(*labels)
    new, user = lw.Archive.open("new.lw"), abe.AttributeKey.load("user.key")
    found = new.find("label:one label:two", other_key, attributes=user)
    assert [(one.id, one.labels) for one in found] == [(1, ("one", "two")), (2, ("one", "two"))]
    notes = [note[100:200] for one in new.fetch([1, 2]) for note in one._notes]
    assert (len(notes), all(x in stored(Path("new.lw")) for x in notes)) == (3, True)
    new.delete([1, 2])
    assert not any(x in stored(Path("new.lw")) for x in notes)
    new.verify()


def test_an_entry_that_grows_loses_no_frame_and_revives_no_deleted_line(added, archive, tmp_path):
    line, frame = b"2024-01-01 10:00:0%d ERROR failed\n", b"\tat a.B.c(B.java:7)\n"
    write_tree(tmp_path, {"app.log": line % 1})
    assert added("app.log") == 1
    archive.delete([1])
    write_tree(tmp_path, {"app.log": line % 1 + frame + line % 2})
    assert added("app.log") == 1
    write_tree(tmp_path, {"app.log": line % 1 + frame + line % 2 + frame})
    assert (added("app.log"), added("app.log")) == (1, 0)


def test_frames_below_a_released_archives_last_line_are_added(released):
    log = Path("old/files/web1/app.log")
    log.write_bytes(log.read_bytes() + b"\tat a.B.c(B.java:7)\nlater\n")
    assert (released("web1/app.log"), released("web1/app.log")) == (2, 0)
