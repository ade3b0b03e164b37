"""Exports, shared parts, credentials that end, holds and the audit log."""

import csv
import hashlib
import io
import json
import os
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import latticework as lw
from latticework import abe
from latticework._store.credentials import CredentialFile, hashed
from servers import Server
from support import add, message, run, stored

MAIL = [message("gas price", "=SUM(A1)"), message("outside secret"), message("price of gas")]
LINES = ["2001-05-14 gas low\n\tat a.B(c)", "unshared", "2001-05-15 gas high"]


@pytest.fixture
def archive(tmp_path, key, other_key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key.save("k.key")
    other_key.public.save("reviewer.pub")
    made = lw.Archive.create("mail.lw", key.public)
    add(made, key, *MAIL, *LINES, folders=["desk", "inbox"])
    return made


def sh(command, *arguments, **options):
    return run(command, "mail.lw", *arguments, "--key", "k.key", **options)


def test_a_zip_has_the_originals_and_a_manifest(archive, key):
    policy = {"authority": abe.setup({"on": bool}).public, "policy": "on"}
    archive.add(lw.seal([lw.Document("gas")], key.public, **policy))
    assert "Exported 4 messages" in sh("export", "gas", "-o", "set.zip", status=3).err
    assert Path("set.zip").stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile("set.zip") as file:
        files = {name: file.read(name) for name in file.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    table = list(csv.DictReader(io.StringIO(files.pop("manifest.csv").decode("utf-8-sig"))))
    lines = f"{LINES[0]}\n{LINES[2]}\n".encode()
    assert files == {"mail/1.eml": MAIL[0], "mail/3.eml": MAIL[2], "lines.txt": lines}
    assert manifest["items"][0] == {
        "id": 1,
        "file": "mail/1.eml",
        "line": None,
        "folder": "desk/inbox",
        "date": "2001-05-14T09:00:00-07:00",
        "from": "desk@example.com",
        "subject": "=SUM(A1)",
        "sha256": hashlib.sha256(MAIL[0]).hexdigest(),
    }
    assert (manifest["query"], [one["id"] for one in manifest["left_out"]]) == ("gas", [7])
    assert ([row["line"] for row in table], table[0]["subject"]) == (
        ["", "", "1", "3"],
        "'=SUM(A1)",
    )
    assert "already exists" in sh("export", "gas", "-o", "set.zip", status=1).err


def test_lines_become_one_file_and_a_failure_leaves_none(archive):
    Path("chosen.csv").write_text("Chosen;\n;\nsubject;ID\na;6,0\n\nb;5\n", "utf-16")
    sh("export", "--ids", "chosen.csv", "-o", "lines.txt")
    assert Path("lines.txt").read_text() == f"{LINES[2]}\n{LINES[1]}\n"
    assert "is mail" in sh("export", "*", "-o", "all.log", status=1).err
    assert not [*Path().glob("all*")]


def test_a_zip_that_is_cut_short_is_no_zip():
    def failing():
        yield lw.Document(b"a", id=1)
        raise lw.NetworkError("gone")

    with pytest.raises(lw.NetworkError):
        lw.export(failing(), file := io.BytesIO(), form="zip")
    assert not zipfile.is_zipfile(file)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "3\n5\n6\n",
            "\ufeffid\r\n3\r\n\r\n5.0\r\n6",
            "3, 5 6 3",
            "#3\n#5 # twice\n6",
            "# of 2001\n3;5-6",
            '"3"\n"5..6"',
        ),
        'id,subject\n3,"a,\n7"\n5,b\n6,c\n',
        '{"id": 3}\n{"id": 5}\n{"id": 6}\n',
        '{"items": [{"id": 3}, {"id": 5}, {"id": 6}]}',
        "[3, 5, 6]",
    ],
)
def test_ids_as_people_save_them(text):
    assert lw.read_ids(io.BytesIO(text.encode())) == [3, 5, 6]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("3\n1,234", "line 2"),
        ("1.234", "line 1"),
        ("3 2001-05-14 a", "'2001-05-14'"),
        ("", "no ids"),
        ("Doc,Pages\n3,10\n5,20\n", "line 2: this may be a table"),
        ('"","x"\n"1",25\n', "line 2: this may be a table"),
        ("id\n1 234", "line 2"),
        ('id\tsubject\n1\t"Hello\n2\tb\n', "not a table"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(text, problem):
    with pytest.raises(lw.InputError, match=problem):
        lw.read_ids(io.BytesIO(text.encode()))


def test_a_shared_part_has_its_ids_and_nothing_of_the_rest(archive, key, other_key):
    archive.annotations(key).tag([3], "privileged")
    archive.annotations(key).add_note(1, "ours")
    archive.hold([1])
    lw.Credentials("mail.lw").add("insider", "read")
    share = "--to", "reviewer.pub", "--into", "part.lw"
    assert "Sealed 3 messages" in sh("reseal", "--query", "gas -tag:privileged", *share).out
    part = lw.Archive.open("part.lw")
    part.verify()
    found = part.find("*", other_key)
    assert (found, [x.id for x in found]) == (
        [x.document for x in archive.hits([1, 4, 6], key)],
        [1, 4, 6],
    )
    assert [one.id for page in part._store.salvage(range(1, 7)) for one in page if one.sealed] == [
        1,
        4,
        6,
    ]
    assert not part.search(other_key.token("outside OR unshared OR of"))
    assert not {"outside", "unshared", "of"} & set(part.words(other_key))
    assert (part.annotations(other_key).tagged(), part.held()) == ({}, [])
    assert lw.Credentials("part.lw").is_new
    for record in next(archive._store.salvage(range(1, 7))):
        assert record.digest[:16] not in stored(Path("part.lw"))
    with pytest.raises(lw.NotFound, match="was not copied"):
        part.fetch([2])
    with pytest.raises(lw.KeyMismatch):
        other_key.open(archive.fetch([2]))

    archive.delete([4])
    sh("reseal", "--query", '"price of"', *share)
    assert [one.id for one in part.find("*", other_key)] == [1, 3, 6]
    assert "nothing to share" in sh("reseal", "--query", "absent", *share, status=1).err
    with pytest.raises(lw.InputError, match="another key"):
        archive.reseal(lw.Archive.create("same.lw", key.public), key, key.public, query="gas")


def test_a_credential_ends_and_outlasts_a_new_key(tmp_path, key, other_key):
    with Server(tmp_path, key=key) as server:
        secret = server.run(
            "credential", "add", server.url, "counsel", "--role", "read", "--expires", "30d"
        ).out
        server.secrets |= {"counsel": secret.strip(), "old": "lwc_old"}
        [*_, made] = lw.Credentials(server.path).list()
        left = datetime.fromisoformat(made.expires) - datetime.now(UTC)
        assert (timedelta(29) < left <= timedelta(30), len(server.open("counsel"))) == (True, 0)
        CredentialFile(server.path).add(
            "old", [lw.Role.ADMIN], hashed("lwc_old"), "2001-05-14T09:00:00Z"
        )
        with pytest.raises(lw.AccessDenied, match="expired at 2001-05-14"):
            server.open("old")
        assert "expired 2001" in server.run("credential", "list", server.url).out
        new = lw.Archive.create(tmp_path / "new.lw", other_key.public)
        assert server.open().reseal(new, key, other_key.public).credentials == 4
        assert CredentialFile(tmp_path / "new.lw").find(secret.strip()).expires == made.expires


@pytest.mark.parametrize("expires", ["30", "1m", "0d", "2001-05-14", "soon", "9" * 9 + "w", 30])
def test_an_end_that_is_unclear_or_past_is_refused(tmp_path, expires):
    with pytest.raises(lw.InputError):
        lw.Credentials(tmp_path).add("a", "read", expires=expires)
    assert not os.listdir(tmp_path)  # noqa: PTH208


def test_delete_asks_first_and_a_hold_stops_it(archive):
    for answer in (b"", b"n\n"):
        said = sh("delete", "--query", "price", stdin=answer, status=1).err
        assert "Delete 2 of the 6 messages" in said
    assert sh("hold", "--query", '"price of"').out == "Put 1 message on hold; 1 in all.\n"
    assert sh("hold").out == "3\n"
    for way in (("--query", "price"), ("--query", "price", "--yes"), (1, 3), (3, "--dry-run")):
        assert "on hold" in sh("delete", *way, stdin=b"y\n", status=1).err
    assert len(archive) == 6
    assert sh("release", 3, 4).out == "Released 1 message; 0 still on hold.\n"
    assert sh("delete", "--query", "price", stdin=b"y\n").out == "Deleted 2 messages: 1 3\n"


def test_the_audit_log_says_who_did_what(tmp_path, key):
    with Server(tmp_path, key=key) as server:
        add(server.open("write"), key, *MAIL, *LINES)
        server.open("read").find("price", key)
        server.open().hold([2])
        with pytest.raises(lw.OnHold):
            server.open().delete([2])
        with pytest.raises(lw.AccessDenied):
            server.open("read").release([2])
        with pytest.raises(lw.AccessDenied):
            server.open("read").audit()
        server.open().delete([4, 5])
        lw.Archive.open(server.path).fetch([6])
        *served, local = entries = server.open().audit()
        assert [(x.who, x.action, x.ids) for x in served] == [
            *(("write", "added", [1, 2, 3, 4, 5, 6]), ("read", "fetched", [1, 3])),
            *(("admin", "held", [2]), ("admin", "deleted", [4, 5])),
        ]
        assert (local.who[:6], local.action, local.ids) == ("local:", "fetched", [6])
        assert datetime.now(UTC) - datetime.fromisoformat(served[0].time) < timedelta(1)
        lines = server.run("audit", server.url, "--id", 3, "--since", "2001-01-01").out.splitlines()
        assert [x.split()[1:] for x in lines] == [["write", "added", "3"], ["read", "fetched", "3"]]

    archive = lw.Archive.open(server.path)
    for _ in range(2):
        archive.backup(tmp_path / "backup")
    lw.Archive.open(tmp_path / "backup").restore(tmp_path / "restored")
    assert lw.Archive.open(tmp_path / "restored").audit() == entries
    log = server.path / "audit"
    log.write_bytes(log.read_bytes()[:-3])  # A crash has cut the last entry short.
    archive.fetch([1])
    said = run("audit", server.path, "--format", "json", status=3)
    assert ([json.loads(x)["ids"] for x in said.out.splitlines()][-2:], "1 of" in said.err) == (
        *([[4, 5], [1]], True),
    )


def test_a_shared_part_takes_nothing_from_another_archive(archive, key, other_key):
    part, new_key = lw.Archive.create("part.lw", other_key.public), lw.SecretKey.generate()
    archive.reseal(part, key, other_key.public, query="gas")
    short, alike = (lw.Archive.create(name, key.public) for name in ("short.lw", "alike.lw"))
    add(short, key, "oil", "gas")
    add(alike, key, *(f"gas {i}" for i in range(9)))
    archive.reseal(rotated := lw.Archive.create("new.lw", new_key.public), key, new_key.public)
    for source, secret in ((short, key), (alike, key), (rotated, new_key)):
        with pytest.raises(lw.InputError, match="was not shared from"):
            source.reseal(part, secret, other_key.public, query="gas")
    assert part.search(other_key.token("*")) == [1, 3, 4, 6]


def test_mail_that_a_restore_has_lost_stays_in_a_shared_part_and_its_hold_is_named(
    archive, key, other_key
):
    archive.backup("backup.lw")
    add(archive, key, "late gas")
    archive.hold([1, 7])
    archive.reseal(
        part := lw.Archive.create("part.lw", other_key.public), key, other_key.public, query="late"
    )
    assert (
        "only it has 1 message on hold: 7." in run("restore", "backup.lw", "--into", "mail.lw").err
    )
    assert (
        lw.Archive.open("mail.lw").reseal(part, key, other_key.public, query="unshared").deleted
        == 0
    )
    assert part.search(other_key.token("*")) == [5, 7]


def test_a_backup_ends_a_hold_only_if_the_archive_has_released_it(archive):
    archive.backup("backup.lw")
    backup = lw.Archive.open("backup.lw")
    for _ in range(2):  # The second time, the backup's log has an earlier release.
        archive.hold([2])
        with pytest.raises(lw.StorageError, match="hold on message 2"):
            backup.backup("mail.lw")
        archive.backup("backup.lw")
        assert archive.held() == backup.held() == [2]
        archive.release([2])
        archive.backup("backup.lw")
        assert backup.held() == []


def test_an_untagged_copy_of_a_withheld_message_is_named(archive, key):
    add(archive, key, MAIL[0], folders=["desk", "sent"])
    archive.annotations(key).tag([1, 2], "privileged")
    archive.delete([2])
    share = "--to", "reviewer.pub", "--into", "part.lw"
    for line in (
        ("export", "gas -tag:privileged", "-o", "a.zip"),
        ("reseal", "--query", "gas -tag:privileged", *share),
    ):
        assert "1 of the hits, 7, are copies" in sh(*line).err
    assert "copies" not in sh("export", "gas tag:privileged", "-o", "b.zip").err


def test_deleting_a_file_of_ids_asks_first(archive):
    Path("ids.txt").write_text("1\n2\n")
    assert "Delete 2 of the 6" in sh("delete", "--ids", "ids.txt", stdin=b"n\n", status=1).err
    assert (len(archive), "Deleted 2" in sh("delete", "--ids", "ids.txt", "--yes").out) == (6, True)
