"""Mail under policies, beside plainly sealed mail, in Python and through the commands."""

import json
import pickle
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import latticework as lw
from _latticework_datasets import synthetic
from latticework import abe
from support import message, run, stored, write_tree

SCHEMA = 'team = ["legal", "audit"]\ncontractor = "bool"\nlevel = { from = 1, to = 3 }\n'
LEGAL, SENIOR = "team = legal and not contractor", "level >= 3"
MAIL = {
    "open/1.": message("The gas price rose.", "Open"),
    "legal/1.": message("The gas price is disputed.", "Dispute"),
    "legal/2.": message("The price of gas, again.", "Again"),
    "senior/1.": message("Merger, at a fair gas price.", "Merger"),
}
SEAL = "--to work.pub --into mail.lw"


def sh(line, **options):
    return run(*shlex.split(line), **options)


def under(policy):
    return f"--authority org.pub --policy '{policy}'"


@pytest.fixture(scope="module")
def original(tmp_path_factory, key, other_key):
    """Messages 1 (open), 2 and 3 (legal) and 4 (senior), and keys that open one policy each."""
    folder = write_tree(
        tmp_path_factory.mktemp("policies"), MAIL | {"schema.toml": SCHEMA.encode()}
    )
    for name, pair in (("work", key), ("new", other_key)):
        pair.save(folder / f"{name}.key")
        pair.public.save(folder / f"{name}.pub")
    for line in (
        "authority init org --schema schema.toml",
        "authority issue org.key team=legal contractor=false level=1 -o counsel.key",
        "authority issue org.key level=3 team=audit contractor=true -o auditor.key",
        f"seal open {SEAL}",
        f"seal legal {SEAL} {under(LEGAL)}",
        f"seal senior {SEAL} {under(SENIOR)}",
        "token gas --key work.key -o gas.token",
        "token '\"gas price\"' --key work.key -o phrase.token",
    ):
        sh(line, cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def folder(original, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(original, tmp_path / "copy"))
    return copy


def listed(arguments, archive="mail.lw"):
    """For each hit its subject, or if it is locked, its policy in brackets."""
    hits = map(json.loads, sh(f"search {archive} {arguments} --format json").out.splitlines())
    return {
        hit["id"]: (f"[{hit['policy']}]" if "locked" in hit else hit["subject"])
        + "?" * ("undecided" in hit)
        for hit in hits
    }


def sql(statement, *values):
    with closing(sqlite3.connect("mail.lw/catalogue.sqlite")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_one_search_opens_other_messages_for_each_reader():
    legal, senior = f"[{LEGAL}]", f"[{SENIOR}]"
    assert listed("gas --key work.key") == {1: "Open", 2: legal, 3: legal, 4: senior}
    assert listed("gas --key work.key --attributes auditor.key") == {
        1: "Open",
        2: legal,
        3: legal,
        4: "Merger",
    }
    assert listed("--token gas.token --attributes counsel.key") == {
        1: "[None]",
        2: "Dispute",
        3: "Again",
        4: senior,
    }
    both = listed("--token gas.token --attributes counsel.key --attributes auditor.key")
    assert [*both.values()] == ["[None]", "Dispute", "Again", "Merger"]
    table = sh("search mail.lw --token gas.token --attributes auditor.key").out
    assert re.search(rf"1 +\(locked\) +needs the archive's key\n +2 +\(locked\) +{LEGAL}\n", table)
    assert sh("search mail.lw --token gas.token --format json").out.startswith('{"id": 1}\n')


def test_a_phrase_in_a_locked_hit_is_undecided():
    query = "'\"gas price\"' --key work.key"
    assert listed(f"{query} --attributes counsel.key") == {
        1: "Open",
        2: "Dispute",
        4: f"[{SENIOR}]?",
    }
    out, err = sh(f"search mail.lw {query} --count")
    assert (out, err.count("may not have the phrase")) == ("4\n", 1)
    assert listed("--token phrase.token --attributes counsel.key")[3] == "Again?"


def test_show_and_export(folder):
    assert re.search(
        rf"Policy: +{LEGAL}\n.*disputed", sh("show mail.lw 2 --attributes counsel.key").out, re.S
    )
    assert (
        f"message 2 is locked: it needs an attribute key for the policy '{LEGAL}'"
        in sh("show mail.lw 2 --key work.key", status=1).err
    )
    out, err = sh("show mail.lw 1 2 --attributes counsel.key", status=3)
    assert out.startswith("Message: 2\n")
    assert "skipped message 1: is locked: it needs the archive's secret key" in err
    err = sh("export mail.lw --token gas.token --attributes counsel.key -o out", status=3).err
    assert (
        f"skipped message 4: is locked: it needs an attribute key for the policy '{SENIOR}'" in err
    )
    exported = {path.name: path.read_bytes() for path in (folder / "out").iterdir()}
    assert exported == {"2.eml": MAIL["legal/1."], "3.eml": MAIL["legal/2."]}
    assert b"disputed" not in stored(folder / "mail.lw")


def test_info_and_the_cost():
    assert re.findall(
        r"Policy: +(\d) messages?, authority \w{8}: (.*)", sh("info mail.lw").out
    ) == [("2", LEGAL), ("1", SENIOR)]
    cost = abe.Policy(abe.PublicKey.load("org.pub"), SENIOR).nbytes
    out, err = sh(f"seal legal --to work.pub --dry-run {under(SENIOR)}")
    assert f"1 clause, and costs {cost:,} bytes" in err
    assert "can test any word" in err
    bodies = int(re.search(r"([\d,]+) of bodies", out)[1].replace(",", ""))
    assert bodies == cost + sql("SELECT sum(length(sealed)) FROM bodies WHERE id IN (2, 3)")[0][0]


def test_another_policy_is_refused_without_replace(folder):
    assert (
        "Already there" in sh(f"seal legal {SEAL} {under('not contractor and team != audit')}").out
    )
    [(old_body,)], before = (
        sql("SELECT sealed FROM bodies WHERE id = 1"),
        stored(folder / "mail.lw"),
    )
    for line in (f"open {under(SENIOR)}", f"legal {under(SENIOR)}", "legal", "legal --dry-run"):
        err = sh(f"seal {line} {SEAL}", status=1).err
        assert re.search(r"error: \w+/1\. is in the archive already.*\nhint: .*--replace", err)
    assert stored(folder / "mail.lw") == before
    sh("delete mail.lw 3")
    for source in ("open", "legal", "legal"):
        sh(f"seal {source} {SEAL} {under(SENIOR)} --replace")
    assert listed("'*' --key work.key --attributes auditor.key") == {
        4: "Merger",
        5: "Open",
        6: "Dispute",
    }
    assert old_body[-40:] not in stored(folder / "mail.lw")
    assert LEGAL.encode() not in stored(
        folder / "mail.lw"
    )  # Its capsule went with its last message.
    sh("compact mail.lw")
    sh("verify mail.lw")
    for flag in ("--dry-run", ""):
        assert "Taken from under a policy" in sh(f"seal senior {SEAL} --replace {flag}").out
    assert listed("merger --key work.key") == {7: "Merger"}


def test_replace_says_when_it_found_nothing_to_replace():
    err = sh(f"seal open --folder other {SEAL} {under(SENIOR)} --replace").err
    assert "1 message replaced nothing" in err
    assert "replaced nothing" not in sh(f"seal open {SEAL} {under(SENIOR)} --replace").err


def test_locked_hits_hold_on_to_no_capsule(key):
    archive = lw.Archive.open("mail.lw")
    [locked] = [hit.locked for hit in archive.hits([2], key)]
    assert (locked.policy, locked.__traceback__, locked.__context__) == (LEGAL, None, None)


def test_reseal_keeps_policies_and_names_what_it_cannot_open():
    reseal = "reseal mail.lw --key work.key --to new.pub --into"
    keys = "--attributes counsel.key --attributes auditor.key"
    sh(f"{reseal} new.lw {keys}")
    for options in ("", keys):
        assert listed(f"gas --key new.key {options}", "new.lw") == listed(
            f"gas --key work.key {options}"
        )
    out, err = sh(f"{reseal} part.lw --attributes auditor.key", status=3)
    assert out.splitlines()[1:] == ["Not copied: 2 messages."]
    assert re.findall(r"skipped message (\d): is locked", err) == ["2", "3"]
    assert listed("gas --key new.key", "part.lw") == {1: "Open", 4: f"[{SENIOR}]"}
    assert (
        "Already there, or deleted from it: 2"
        in sh(f"{reseal} part.lw --attributes counsel.key").out
    )
    assert len(listed(f"gas --key new.key {keys}", "part.lw")) == 4
    sh(f"seal open {SEAL} {under(SENIOR)} --replace")
    assert "still has it from before" in sh(f"{reseal} new.lw", status=3).err
    assert "already, with no policy" in sh(f"{reseal} new.lw {keys}", status=1).err
    assert "Given another policy or epoch: 1" in sh(f"{reseal} new.lw {keys} --replace").out
    assert "Open" not in listed("gas --key new.key", "new.lw").values()
    sh("verify new.lw")


def test_damage_to_a_capsule_is_found():
    [(name, data)] = sql(
        "SELECT id, data FROM capsules WHERE id = (SELECT capsule FROM locks WHERE id = 4)"
    )
    sql("UPDATE capsules SET data = ? WHERE id = ?", data[:-1] + bytes([data[-1] ^ 1]), name)
    for line in (
        "verify mail.lw",
        "show mail.lw 4 --attributes auditor.key",
    ):
        assert "does not match its checksum" in sh(line, status=1).err
    out, err = sh("info mail.lw", status=1)
    assert "Messages:   4" in out
    assert "does not match its checksum" in err
    out, err = sh("search mail.lw gas --key work.key --attributes counsel.key", status=3)
    assert re.search("skipped message 4: .*does not match its checksum", err)
    assert "Dispute" in out
    sql("DELETE FROM capsules WHERE id = ?", name)
    assert "is missing" in sh("verify mail.lw", status=1).err
    sql("DELETE FROM locks WHERE id = 4")
    assert "capsule of message 4 is not listed" in sh("verify mail.lw", status=1).err


def test_a_forged_capsule_costs_only_its_own_messages(key, monkeypatch):
    to_bytes = abe.Capsule.to_bytes
    monkeypatch.setattr(abe.Capsule, "to_bytes", lambda self: to_bytes(self)[:-8] + bytes(8))
    forged = lw.seal(
        [lw.Document("gas")], key.public, authority=abe.PublicKey.load("org.pub"), policy=LEGAL
    )
    assert lw.Archive.open("mail.lw").add(forged) == [5]
    out, err = sh("search mail.lw gas --key work.key --attributes counsel.key", status=3)
    assert "skipped message 5: cannot be opened: the capsule is damaged, or was forged" in err
    assert "Dispute" in out


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("authority init org --schema schema.toml", 1, "org.key already exists"),
        ("authority init x --schema none.toml", 1, "cannot read none.toml"),
        ("authority init x --schema open/1.", 1, "not valid TOML: .*line 1"),
        ("authority init x --schema org.pub", 1, "org.pub is not UTF-8"),
        (
            "authority issue org.key team=legal -o x.key",
            1,
            "no value was given for contractor, level",
        ),
        (
            "authority issue org.key team=sales -o x.key",
            1,
            "no value 'sales'\nhint: it may be legal, audit",
        ),
        ("authority issue org.key team=legal team=audit -o x.key", 1, "team is given twice"),
        ("authority issue org.key contractor -o x.key", 2, "expected NAME=VALUE"),
        ("authority issue work.key -o x.key", 1, "is a secret key, not an authority's secret key"),
        (
            "authority issue org.key team=legal contractor=true level=1 -o org.key",
            1,
            "never overwritten",
        ),
        (f"seal open {SEAL} --policy contractor", 2, "go together"),
        (f"seal open {SEAL} {under('team = legal x')}", 2, r"team = legal x\n +\^"),
        (f"seal open {SEAL} {under('level > 3')}", 2, "nobody can satisfy"),
        (
            f"seal open {SEAL} --authority work.pub --policy x",
            1,
            "is a public key, not an authority's",
        ),
        ("search mail.lw gas --attributes counsel.key", 2, "a query needs the secret key"),
        ("search mail.lw gas --key counsel.key", 1, "is an attribute key, not a secret key"),
        ("show mail.lw 2", 2, "no key was named"),
        ("export mail.lw --token gas.token -o out", 2, "no key was named"),
    ],
)
def test_mistakes_are_named(folder, line, status, text):
    before = stored(folder)
    assert re.search(text, sh(line, status=status).err)
    assert stored(folder) == before


def test_another_authoritys_key_is_named(folder, monkeypatch):
    monkeypatch.setenv("LATTICEWORK_PASSPHRASE", "open")
    (folder / "other.toml").write_text("[attributes]\r\n" + SCHEMA, encoding="utf-16")
    sh("authority init other --schema other.toml --passphrase")
    sh("authority issue other.key team=legal contractor=false level=3 -o x.key --passphrase")
    out, err = sh("search mail.lw --token gas.token --attributes x.key")
    assert out.count("(locked)") == 4
    assert (
        len(re.findall(r"warning: the capsule is for authority \w{8}, but the key is from", err))
        == 1
    )
    assert "but the key is from authority" in sh("show mail.lw 2 --attributes x.key", status=1).err
    assert listed("dispute --key work.key --attributes x.key --attributes counsel.key") == {
        2: "Dispute"
    }


def test_python(key, device):
    archive, counsel = lw.Archive.open("mail.lw"), abe.AttributeKey.load("counsel.key")
    locked = {}
    found = archive.find(
        "gas", key, attributes=counsel, on_locked=locked.__setitem__, device=device
    )
    assert ([document.id for document in found], locked) == ([1, 2, 3], {4: SENIOR})
    with pytest.warns(UserWarning, match=r"2 hit\(s\) left out; message 1 is locked"):
        assert archive.find(key.token("gas"), attributes=[counsel]) == found[1:]
    sealed = pickle.loads(pickle.dumps(archive.fetch([1, 2, 3])))
    assert [one.policy for one in sealed] == [None, LEGAL, LEGAL]
    assert lw.unseal(sealed, key, attributes=counsel, device=device) == found
    with pytest.raises(lw.AccessDenied, match="message 2 is locked"):
        key.open(sealed)
    with pytest.raises(lw.InputError, match="needs a token"):
        archive.find("gas", attributes=counsel)


def test_each_batch_has_one_capsule_and_travels_as_bytes(key, folder, monkeypatch):
    monkeypatch.setenv("LATTICEWORK_MEMORY_MB", "100")
    counsel = abe.AttributeKey.load("counsel.key")
    documents = [lw.Document(data, identity=path) for path, data in synthetic.generate(150)]
    batches = list(lw.seal(documents, key.public, policy=abe.Policy(counsel.public, LEGAL)))
    archive = lw.Archive.open("mail.lw")
    ids = archive.add(lw.SealedBatch.from_bytes(batch.to_bytes()) for batch in batches)
    assert sql("SELECT count(*) FROM capsules") == [(2 + len(batches),)]
    assert len(batches) > 1
    assert lw.unseal(archive.fetch(ids), attributes=counsel) == documents
    assert len({sealed._body[33:65] for sealed in archive.fetch(ids)}) == 150  # The salts.
    assert archive.add(batches) == ids

    plain = list(lw.seal(documents[:2], key.public))
    with pytest.raises(lw.InputError, match=f"message {ids[0]} is in the archive already"):
        archive.add(plain)
    assert archive.add(plain, replace=True) == [ids[-1] + 1, ids[-1] + 2]
    batches[0]._capsules.clear()
    with pytest.raises(lw.FormatError, match="capsules are not those of its messages"):
        lw.SealedBatch.from_bytes(batches[0].to_bytes())


def test_a_token_alone_loads_no_cryptography():
    line = [sys.executable, "-X", "importtime", "-m", "latticework", "search", "mail.lw"]
    done = subprocess.run([*line, "--token", "gas.token"], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "2", "3", "4"]
    assert not re.search("cryptography|numpy|latticework.abe", done.stderr)
