"""The commands, run as a user runs them."""

import json
import mailbox
import os
import pty
import re
import shlex
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

import latticework as lw
from latticework._sealed.batch import Entry
from support import COMMAND, flip, message, run, stored, write_tree

MAIL = {
    "inbox/1.": message("The gas price rose.", "Prices"),
    "inbox/2.": message("The price of gas fell. Lunch?\nFrom here on, less.", "Re: Prices"),
    "sent/1.": message("Budget attached.", "Größe 会議", "audit@example.com").replace(
        b"\n", b"\r\n"
    ),
}
COMMANDS = [
    *["", "demo", "keygen", "seal", "search", "token", "show", "export", "reseal", "info"],
    *["verify", "delete", "compact", "devices", "dataset", "dataset enron", "dataset synthetic"],
    *["authority", "authority init", "authority issue", "bench", "create", "serve", "watch"],
    *["credential", "credential add", "credential list", "credential revoke"],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, key, other_key):
    """A working folder with keys, three messages, and their archive."""
    monkeypatch.chdir(tmp_path)
    for name, pair in (("work", key), ("other", other_key)):
        pair.save(f"{name}.key")
        pair.public.save(f"{name}.pub")
    write_tree(tmp_path / "mail", MAIL)
    lw.Archive.create("mail.lw", key.public).add(lw.seal(lw.read("mail"), key.public))
    return tmp_path


def sh(line, **options):
    return run(*shlex.split(line), **options)


def ids(query, archive="mail.lw", key="work"):
    return sh(f"search {archive} {query} --key {key}.key --format ids").out.split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_in_an_example(command):
    assert re.search(rf"Example:\n +latticework {command}.*\n\Z", sh(f"{command} --help").out)


def test_keygen_says_the_strength_and_overwrites_nothing(folder):
    assert "ntru-1024, about 136 bits" in sh("keygen new").out
    assert stat.S_IMODE((folder / "new.key").stat().st_mode) == 0o600
    assert lw.SecretKey.load("new.key").public == lw.PublicKey.load("new.pub")
    (folder / "half.pub").write_text("mine")
    os.link("work.key", "key.mbox")
    before = stored(folder)
    for line in (
        "keygen new",
        "keygen half",
        "token gas --key work.key -o work.key",
        "token gas --key work.key -o other.pub",
        "export mail.lw gas --key work.key -o other.key",
        "export mail.lw gas --key work.key -o key.mbox",
        "dataset synthetic -o work.key",
    ):
        assert "already exists" in sh(line, status=1).err, line
    assert "not an archive" in sh("seal mail --to work.pub --into work.key", status=1).err
    line = "seal mail --to work.pub --into mail.lw --sealer-key work.key"
    assert "is a secret key, not a sealer key" in sh(line, status=1).err
    assert stored(folder) == before


def test_weak_sets_need_an_override():
    assert "--allow-weak" in sh("keygen weak --params paper-512", status=1).err
    assert "about 70 bits" in sh("keygen weak --params paper-512 --allow-weak").out


def test_a_passphrase(monkeypatch):
    assert "LATTICEWORK_PASSPHRASE" in sh("keygen safe --passphrase", status=1).err
    monkeypatch.setenv("LATTICEWORK_PASSPHRASE", "long enough")
    sh("keygen safe --passphrase")
    sh("token gas --key safe.key -o gas.token")
    monkeypatch.setenv("LATTICEWORK_PASSPHRASE", "another")
    assert "wrong passphrase for safe.key" in sh("token a --key safe.key -o t", status=1).err


def test_search_formats():
    table = sh("search mail.lw 'gas OR budget' --key work.key")
    assert table.out.splitlines() == [
        "ID  DATE        FROM                          SUBJECT",
        " 1  2001-05-14  desk@example.com              Prices",
        " 2  2001-05-14  desk@example.com              Re: Prices",
        " 3  2001-05-14  audit@example.com             Größe 会議",
    ]
    assert table.err == "3 hits.\n"
    assert json.loads(sh("search mail.lw budget --key work.key --format json").out) == {
        "id": 3,
        "source": "mail/sent/1.",
        "date": "2001-05-14T09:00:00-07:00",
        "from": "audit@example.com",
        "subject": "Größe 会議",
    }
    assert sh("search mail.lw '\"gas price\"' --key work.key --count").out == "1\n"
    assert ids("'-\"gas price\"' --limit 1 --device reference --threads 1") == ["2"]
    assert ids(f"-lunch --limit {10**30}") == ["1", "3"]
    assert sh("search mail.lw absent --key work.key") == ("", "0 hits.\n")


def test_a_token_needs_no_secret_and_says_when_it_gives_candidates():
    sh("token gas --key work.key -o query.token")
    assert sh("search mail.lw --token query.token") == ("1\n2\n", "")
    sh("token '\"gas price\"' --key work.key -o query.token")
    loose = sh("search mail.lw --token query.token --format json")
    assert loose.out == '{"id": 1}\n{"id": 2}\n'
    assert "only candidates" in loose.err
    assert sh("search mail.lw --token query.token --key work.key --format ids") == ("1\n", "")


def test_seal_counts_what_a_dry_run_predicts(folder):
    before = stored(folder)
    dry = sh("seal mail --to work.pub --into new.lw --label june --index pairs --dry-run").out
    assert stored(folder) == before
    pairs, index = re.match(r"Would seal 3 messages, (\d+) pairs, .*: ([\d,]+) bytes", dry).groups()
    assert int(index.replace(",", "")) == 3360 * int(pairs)
    assert (
        "Sealed 2 messages"
        in sh("seal mail --to work.pub --into new.lw --label june --limit 2 --index pairs").out
    )
    assert "Would seal 1 message" in sh("seal mail --to work.pub --into new.lw --dry-run").out
    again = sh("seal mail --to work.pub --into new.lw --label june").out
    assert re.match(r"Sealed 1 message.*\nAlready there.*: 2 messages", again)
    assert re.search(rf"Messages: +3\n.*\nPairs: +{pairs}\n", sh("info new.lw").out)
    assert ids("label:june", "new.lw") == ["1", "2", "3"]


def test_seal_reads_standard_input_and_names_what_it_skips(folder):
    sh("seal - --to work.pub --into mail.lw", stdin=b'{"level": "error"}\n{"level": "info"}\n')
    assert ids("level:info") == ["5"]
    wordy = message(" ".join(map(str, range(100_001))))
    write_tree(folder / "mixed", {"a": bytes(range(256)), "b": wordy, "c": message("fine")})
    done = sh("seal mixed --to work.pub --into mail.lw", status=3)
    assert re.search(
        r"skipped mixed/a: .*\nskipped mixed/b: .*100,000.*\n.*skipped 2 inputs", done.err
    )
    assert ids("fine") == ["6"]


def test_show():
    assert sh("show mail.lw 1 --key work.key").out == (
        "Message: 1\nSource:  mail/inbox/1.\nDate:    Mon, 14 May 2001 09:00:00 -0700\n"
        "From:    desk@example.com\nTo:      team@example.com\nSubject: Prices\n\n"
        "The gas price rose.\n"
    )


def test_export_gives_back_every_byte(folder):
    for _ in range(2):  # The second run finds its files there.
        sh("export mail.lw '*' --key work.key -o out")
    assert [(folder / f"out/{n}.eml").read_bytes() for n in (1, 2, 3)] == list(MAIL.values())
    (folder / "out/2.eml").write_text("edited")
    assert (
        "out/2.eml already exists" in sh("export mail.lw '*' --key work.key -o out", status=1).err
    )

    sh("export mail.lw gas --key work.key -o out.mbox")
    box = mailbox.mbox("out.mbox")
    quoted = [data.replace(b"\nFrom here", b"\n>From here") for data in MAIL.values()]
    assert [box.get_bytes(number) for number in (0, 1)] == quoted[:2]
    box.close()

    original = (folder / "out.mbox").read_bytes().replace(b">From here", b"From here").rstrip()
    (folder / "in.mbox").write_bytes(original)
    sh("seal in.mbox --to work.pub --into box.lw")
    assert sh("export box.lw '*' --key work.key -o -").out.encode() == original
    sh("seal out.mbox --to work.pub --into box.lw")
    both = sh("export box.lw '*' --key work.key -o-").out.encode()
    assert both == original + b"\n\n" + (folder / "out.mbox").read_bytes()


def test_delete_compact_and_reseal():
    assert sh("delete mail.lw 1 --dry-run").out == "Would delete 1 message: 1\n"
    assert ids("gas") == ["1", "2"]
    sh("delete mail.lw 1")
    assert re.search(r"Deleted: +1 \(1 with keywords", sh("info mail.lw").out)
    sh("compact mail.lw --key work.key")
    sh("keygen long --params ntru-2048")
    for expected in ("Sealed 2 messages", "Sealed 0 messages"):
        assert expected in sh("reseal mail.lw --key work.key --to long.pub --into new.lw").out
    assert "Sealed 0 messages" in sh("seal mail --to long.pub --into new.lw").out
    old = lw.Archive.open("mail.lw").find("folder:mail", lw.SecretKey.load("work.key"))
    new = lw.Archive.open("new.lw").find("folder:mail", lw.SecretKey.load("long.key"))
    assert (new, [document.id for document in new]) == (old, [2, 3])
    assert "new.lw is intact: 2 messages" in sh("verify new.lw").out
    sh("delete mail.lw 3")
    assert (
        "copy too: 1 message" in sh("reseal mail.lw --key work.key --to long.pub --into new.lw").out
    )
    assert ids("'*'", "new.lw", "long") == ["2"]


def test_reseal_saves_what_is_intact(folder):
    body = lw.Archive.open("mail.lw").fetch([2])[0]._body
    catalogue = folder / "mail.lw/catalogue.sqlite"
    flip(catalogue, catalogue.read_bytes().index(body[:50]))
    next(folder.glob("mail.lw/segments/*")).unlink()
    assert "latticework reseal" in sh("verify mail.lw", status=1).err
    done = sh("reseal mail.lw --key work.key --to work.pub --into new.lw", status=3)
    assert re.search("skipped message 2: .*checksum", done.err)
    assert ids("'*'", "new.lw") == ["1", "3"]
    assert "Sealed 1 message" in sh("seal mail --to work.pub --into new.lw").out


def test_a_new_sealer_key_is_pointed_out(folder):
    line = "seal mail --to work.pub --into mail.lw --sealer-key typo"
    assert "no sealer key at typo" in sh(f"{line} --dry-run").err
    assert not (folder / "typo").exists()


def test_a_folder_is_put_in_front_of_all_others():
    sh("seal - --to work.pub --into mail.lw --folder two", stdin=b"backup failed\n")
    assert ids("folder:two") == ids("failed") == ["4"]


def test_closed_streams_are_no_failure():
    assert sh("verify mail.lw", preexec_fn=lambda: os.close(1)) == ("", "")
    out, _ = sh("search mail.lw lunch --key work.key", preexec_fn=lambda: os.close(2))
    assert len(out.splitlines()) == 2


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("search mail.lw gas --key other.key", 1, r"other.key is for key \w{8}, but mail.lw was"),
        ("search mail.lw gas --key work.pub", 1, "work.pub is a public key, not a secret key"),
        ("search mail.lw gas --key none.key", 1, "cannot read none.key: no such file"),
        ("search none.lw gas --key work.key", 1, "no archive at none.lw"),
        ("search mail.lw --token work.key", 1, "is a secret key, not a token"),
        ("search mail.lw gas --key work.key --device cuda:99", 1, "cuda.* is unavailable: "),
        ("search mail.lw 'gas (price' --key work.key", 2, r"gas \(price\n +\^"),
        ("search mail.lw 'bu*dg' --key work.key", 2, r"bu\*dg\n +\^"),
        (f"search mail.lw '{'(' * 40}a{')' * 40}' --key work.key", 1, "32"),
        (f"search mail.lw '{' '.join(map(str, range(1025)))}' --key work.key", 1, "1,024"),
        ("search mail.lw gas --key work.key --device gpu", 2, "not 'gpu'"),
        ("search mail.lw caf\udce9 --key work.key", 2, "not text"),
        ("search mail.lw --token none --format table", 2, "needs the secret key"),
        ("keygen new --params ntru-1", 2, "one of ntru-1024"),
        ("export mail.lw gas --key work.key -o one.eml", 2, "would be a folder"),
        ("seal mail --to work.pub --into http://127.0.0.1:1/x", 1, "needs a credential"),
        ("search mail.lw gas", 2, "needs the secret key"),
        ("search mail.lw --key work.key", 2, "either a query or --token"),
        ("seal none --to work.pub --into new.lw", 1, "none"),
        ("seal - --to work.pub --into new.lw", 1, "no messages were found in -"),
        ("seal mail --to work.pub", 2, "--into ARCHIVE"),
        ("seal mail --to other.pub --into mail.lw", 1, "mail.lw was sealed for key"),
        ("seal mail --to work.pub --into mail", 1, "mail is not an archive"),
        ("reseal mail.lw --key other.key --to other.pub --into new.lw", 1, "other.key is for key"),
        ("reseal mail.lw --key work.key --to work.pub --into mail.lw", 2, "another archive"),
        ("show mail.lw 1 4 --key work.key", 1, "no message 4 in mail.lw"),
        ("delete mail.lw 1 4", 1, "no message 4 in mail.lw"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_mistake_is_named_and_changes_nothing(folder, line, status, message):
    before = stored(folder), sorted(folder.iterdir())
    out, err = sh(line, status=status)
    assert out == ""
    assert re.match(rf"error: (?s:.*){message}", err), err
    assert (stored(folder), sorted(folder.iterdir())) == before


@pytest.mark.parametrize(
    "name", ["work.key", "gas.token", "mail.lw/segments/*", "mail.lw/*.sqlite"]
)
def test_damage_is_named(folder, key, name):
    key.token("gas").save("gas.token")
    [file] = folder.glob(name)
    line = "search mail.lw --token gas.token --key work.key"
    flip(file, file.read_bytes().index(b"LTWKCATL") + 50 if file.suffix == ".sqlite" else 200)
    assert re.match(rf"error: \S*{file.name} is damaged", sh(line, status=1).err)
    file.write_bytes(file.read_bytes()[:1000])
    assert re.match(rf"error: \S*{file.name} is (damaged|truncated)", sh(line, status=1).err)


def test_a_message_cannot_steer_the_terminal_or_an_export(folder, key):
    codes = "\x1b]0;title\x07\x1b[2J\x9b31m\x08\x7f\u202e"
    hostile = message(f"trap {codes}\rover", f"../../x {codes} =?utf-8?q?=1B[0m=0A?=", f"{codes}@x")
    write_tree(
        folder / "bad", {f"{codes}/../{codes}.eml": hostile, f"{codes}.bin": bytes(range(256))}
    )
    outputs = [*sh("seal bad --to work.pub --into mail.lw", status=3)]
    steering = lw.Document(hostile, source="../../escape", folders=["..", "/etc"])
    lw.Archive.open("mail.lw").add(lw.seal([steering], key.public))
    for line in ("search mail.lw trap", "search mail.lw trap --format json", "show mail.lw 4 5"):
        outputs += sh(f"{line} --key work.key")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", "".join(outputs))
    assert outputs[2].count("\n") == 3
    before = set(folder.rglob("*"))
    sh("export mail.lw trap --key work.key -o a/b/out")
    assert {str(p.relative_to(folder)) for p in set(folder.rglob("*")) - before if p.is_file()} == {
        "a/b/out/4.eml",
        "a/b/out/5.eml",
    }


def test_a_body_that_does_not_open_hides_no_other_hit(key):
    [batch] = lw.seal([lw.Document("gas")], key.public)
    batch._entries = [Entry(bytes(range(32)), 1, b"\1" + bytes(2000))]
    lw.Archive.open("mail.lw").add([batch])
    out, err = sh("search mail.lw gas --key work.key", status=3)
    assert [line.split()[0] for line in out.splitlines()] == ["ID", "1", "2", "4"]
    assert "skipped message 4: cannot be opened" in err
    with pytest.warns(UserWarning, match="skipped message 4: cannot be opened"):
        assert [document.id for document in lw.Archive.open("mail.lw").find("gas", key)] == [1, 2]


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, *shlex.split("seal mail --to work.pub --into new.lw")]
    environment = {**os.environ, "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        arguments, stderr=theirs, stdout=subprocess.PIPE, env=environment
    ) as process:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while block := terminal.read(4096):
                shown += block
        assert process.stdout.read().startswith(b"Sealed 3 messages")
    assert re.search(rb"Sealing.*3 messages", shown)


def test_a_closed_pipe_or_a_full_device_is_no_crash():
    arguments = [*COMMAND, *shlex.split("search mail.lw gas --key work.key --format ids")]
    reading, writing = os.pipe()
    os.close(reading)
    full = os.open("/dev/full", os.O_WRONLY)
    for target, expected in ((writing, b""), (full, b"error: .*No space left on device\n")):
        with os.fdopen(target, "wb") as stdout:
            done = subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE)
        assert done.returncode == 1
        assert re.fullmatch(expected, done.stderr)


def test_search_imports_only_what_it_needs():
    arguments = ["-m", "latticework", *shlex.split("search mail.lw subject:gas --key work.key")]
    log = subprocess.run([sys.executable, "-v", *arguments], capture_output=True, text=True).stderr
    imported = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
    assert "sqlite3" in imported
    assert not imported & {
        "numpy",
        "rich",
        "tarfile",
        "concurrent.futures",
        "latticework._text.mail.mime",
    }


def test_devices():
    lines = sh("devices").out
    assert re.fullmatch(r"cpu +\w+ kernels.*\n(cuda.*\n)+reference +NTL .*\n", lines)


def test_the_demo_on_generated_and_on_given_mail():
    assert "generated" in sh("demo --pairs 3000").out
    assert sh("dataset synthetic -o made.tar.gz --messages 30").out == "made.tar.gz\n"
    out = sh("demo made.tar.gz").out
    assert "30 messages, read from made.tar.gz" in out
    assert out.count("agrees") == 5
    assert re.search(r"reference .* projected", out)
    legal, audit = re.findall(r"team=\w+ level=1  opens \d+, [1-9]\d* locked: (.*)", out)
    assert legal != audit
