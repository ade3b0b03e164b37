"""What an earlier release stored still opens, and means the same."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import latticework as lw
from latticework import _native, abe, peks
from latticework._formats.header import Kind
from latticework._http.protocol import read_page
from latticework._sealed.settlement import Settlement
from latticework._sources.following.bookmark import Bookmark
from latticework._store.credentials import CredentialFile
from latticework._text.keywords.words import RULE_VERSION
from latticework.experimental import lwe_peks, rank_abe, rhibe
from support import as_version_1

GOLDEN = Path(__file__).parents[1] / "golden"
DOCUMENTS = [
    lw.Document(
        b"Subject: gas\n\ngas price\n",
        source="in.mbox#1",
        folders=["inbox"],
        labels=["work"],
        envelope=b"From desk Mon May 14 09:00:00 2001\n",
        trailer=b"\n",
    ),
    lw.Document("gone"),
    lw.Document("price gas", folders=["inbox"]),
    lw.Document.from_record({"k": "é"}),
]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(GOLDEN / "v1", tmp_path / "v1"))


@pytest.mark.parametrize(("name", "passphrase"), [("plain.key", None), ("locked.key", "golden")])
def test_keys_and_tokens(name, passphrase):
    key = lw.SecretKey.load(name, passphrase=passphrase)
    assert key.public == lw.PublicKey.load("plain.pub")
    old, text = lw.Token.load("phrase.token"), '"gas price" OR -folder:inbox'
    new = as_version_1(key.token(text))
    assert (new._shape, new._probes, key._query_of(old).text) == (old._shape, old._probes, text)


def test_the_archive():
    key, token = lw.SecretKey.load("plain.key"), lw.Token.load("phrase.token")
    archive = lw.Archive.open("mail.lw")
    archive.verify()
    assert archive.search(token) == [1, 3, 4]
    assert archive.find(token, key) == [DOCUMENTS[0], DOCUMENTS[3]]
    assert archive.search(key.token("(label:work subject:gas) OR k:e OR gone")) == [1, 4]
    again = [replace(document, identity="") for document in DOCUMENTS]
    assert archive.add(lw.seal(again, key.public, sealer_key="sealer.key")) == [1, 2, 3, 4]
    assert archive.add([lw.SealedBatch.from_bytes(Path("late.batch").read_bytes())]) == [5]
    archive.compact()
    assert archive.find("*", key) == [DOCUMENTS[0], *DOCUMENTS[2:], lw.Document("late")]


@pytest.mark.parametrize("params", ["ntru-2048", "paper-1024", "paper-512"])
def test_the_other_parameter_sets(params):
    key, token = lw.SecretKey.load(f"{params}.key"), lw.Token.load(f"{params}.token")
    archive = lw.Archive.open(f"{params}.lw")
    archive.verify()
    assert (archive.params, archive.search(token)) == (params, [2])
    assert as_version_1(key.token("gas")) == token
    assert archive.find("*", key) == [lw.Document("lunch"), lw.Document("gas")]


def test_every_parameter_set_has_an_archive_here():
    stored = {lw.Archive.open(path).params for path in Path().glob("*.lw")}
    assert stored == {parameters.name for parameters in _native.parameter_sets()}


def test_every_kind_has_a_file_here():
    stored = {path.read_bytes()[:8] for path in GOLDEN.rglob("*") if path.is_file()}
    # This one's magic string is inside each archive's database.
    assert {kind for kind in Kind if kind.magic not in stored} == {Kind.CATALOGUE}


def test_the_packed_layout_outside_an_archive():
    key, archive = lw.SecretKey.load("packed.key"), lw.Archive.open("packed.lw")
    [number] = archive.add([lw.SealedBatch.from_bytes(Path("packed.batch").read_bytes())])
    assert archive.search(key.token("late")) == [number]
    assert key.open(archive.fetch([number])) == [lw.Document("late news")]
    ciphertexts = peks.Ciphertexts.load("packed.ciphertexts")
    assert peks.match(peks.trapdoor(key._peks, "urgent"), ciphertexts).tolist() == [False, True]


def test_a_page_from_a_server():
    key, user = lw.SecretKey.load("plain.key"), abe.AttributeKey.load("user.key")
    _, page = read_page(Path("four.page").read_bytes(), "the page", RULE_VERSION)
    assert [(one.id, one.digest) for one in page] == [(1, b"d" * 32), (2, b""), (3, b""), (4, b"")]
    plain, absent, locked, damaged = (one.sealed for one in page)
    assert lw.unseal([plain, locked], key, attributes=user) == [DOCUMENTS[0], lw.Document("gas")]
    assert (absent, str(damaged)) == (None, "it is damaged")


def test_credentials():
    credentials = CredentialFile(Path())
    assert credentials.find("golden")[:2] == ("gateway", ("read", "write"))
    assert credentials.find("other") is None


def test_the_batch_layer():
    secret, trapdoor = peks.SecretKey.load("peks.key"), peks.Trapdoor.load("urgent.trapdoor")
    assert secret.public == peks.PublicKey.load("peks.pub")
    assert peks.trapdoor(secret, "urgent") == trapdoor
    assert peks.match(trapdoor, peks.Ciphertexts.load("two.ciphertexts")).tolist() == [False, True]


def test_policies():
    key, master = lw.SecretKey.load("plain.key"), abe.MasterKey.load("org.key")
    assert master.public == abe.PublicKey.load("org.pub")
    archive = lw.Archive.open("policy.lw")
    archive.verify()
    for user in (abe.AttributeKey.load("user.key"), abe.issue(master, {"on": True})):
        assert abe.decrypt(user, Path("on.sealed").read_bytes()) == b"golden"
        assert archive.find("gas", key, attributes=user) == [lw.Document("gas")]
    again = {"authority": master.public, "policy": "on", "sealer_key": "sealer.key"}
    assert archive.add(lw.seal([lw.Document("gas", identity="")], key.public, **again)) == [1]


def test_lwe_peks():
    secret, trapdoor = lwe_peks.SecretKey.load("lwe.key"), lwe_peks.Trapdoor.load("lwe.trapdoor")
    assert secret.public == lwe_peks.PublicKey.load("lwe.pub")
    assert lwe_peks.trapdoor(secret, "urgent") == trapdoor
    assert lwe_peks.find(trapdoor, lwe_peks.Ciphertexts.load("lwe.ciphertexts")).tolist() == [0]


def test_rhibe():
    root, legal, desk = (rhibe.SecretKey.load(f"rhibe-{x}.key") for x in ("root", "legal", "desk"))
    ledger, update = rhibe.Ledger.open("rhibe.ledger"), rhibe.KeyUpdate.load("rhibe.update")
    assert root.public == rhibe.PublicKey.load("rhibe.pub")
    assert ledger.children() == {"audit": 8, "legal": None}
    assert rhibe.derive(root, "legal", ledger).to_bytes() == legal.to_bytes()
    above, own = rhibe.key_update(root, 7, ledger), rhibe.Ledger.create("own", legal)
    assert rhibe.key_update(legal, 7, own, parent_update=above) == update
    key = rhibe.PeriodKey.load("rhibe-period.key")
    assert rhibe.period_key(desk, update).to_bytes() == key.to_bytes()
    assert rhibe.decrypt(key, Path("rhibe.sealed").read_bytes()) == b"golden"


@pytest.mark.parametrize("name", ["rank-128", "rank-192", "rank-256"])
def test_rank_abe(name):
    secret, sealed = rank_abe.SecretKey.load(f"{name}.key"), Path(f"{name}.sealed").read_bytes()
    assert secret.public == rank_abe.PublicKey.load(f"{name}.pub")
    assert rank_abe.decrypt(secret, {"team": "legal"}, sealed) == b"golden"


def test_version_2_of_the_catalogue_and_what_came_with_it(tmp_path):
    v2, key = shutil.copytree(GOLDEN / "v2", tmp_path / "v2"), lw.SecretKey.load("paper-512.key")
    archive, gas = lw.Archive.open(v2 / "amended"), lw.Document("gas", labels=["held"])
    archive.verify()
    assert archive.find("label:held", key) == archive.find("*", key) == [gas]
    _, [record] = read_page((v2 / "noted.page").read_bytes(), "the page", RULE_VERSION)
    assert key.open([record.sealed]) == [gas]
    again = [lw.Document(text, identity=text) for text in ("gas", "gone", "oil")]
    assert archive.add(lw.seal(again, key.public, sealer_key="sealer.key")) == [1, 2, 3]
    assert archive.add([lw.SealedBatch.from_bytes((v2 / "blind.batch").read_bytes())]) == [4, 5]
    assert next(archive.watch(key.token("*"), cursor=v2 / "watch.cursor")) == [4, 5]
    bookmark, digest = Bookmark.from_bytes((v2 / "follow.cursor").read_bytes(), v2)
    assert (bookmark[1:5], bookmark.repeat, digest) == ((10, 12, 1, b"a" * 32), 1, b"d" * 32)


def test_blocks_and_what_came_with_them(tmp_path):
    v2, key = shutil.copytree(GOLDEN / "v2", tmp_path / "v2"), lw.SecretKey.load("paper-512.key")
    archive, token = lw.Archive.open(v2 / "blocks"), lw.Token.load(v2 / "gas.token")
    archive.verify()
    assert (key.token("gas"), archive.search(token)) == (token, [*range(1, 18), 19])
    assert (archive.search(key.token("label:held")), len(archive)) == ([2], 18)
    assert archive.info().blocks_with_residue == 1
    scoped = archive.search(lw.Token.load(v2 / "scoped.token"))
    assert (scoped, scoped.uncovered) == ([1, *range(3, 17)], [2, 17, 19])
    assert archive.words(key, "n1") == ["n1", *(f"n{i}" for i in range(10, 17))]
    batches = [
        lw.SealedBatch.from_bytes((v2 / f"{x}.batch").read_bytes()) for x in ("open", "settled")
    ]
    assert (archive.add(batches), archive.search(key.token("late"))) == ([20, 21], [20, 21])
    assert (
        archive._store.settle(Settlement.parse(memoryview((v2 / "two.settlement").read_bytes())))
        == 2
    )
    assert (archive.info().blocks_with_residue, archive.search(key.token("oil"))) == (0, [17])


@pytest.mark.filterwarnings("ignore:the words of 1 locked")
def test_rule_2_and_a_review(tmp_path):
    v2, key = shutil.copytree(GOLDEN / "v2", tmp_path / "v2"), lw.SecretKey.load("paper-512.key")
    archive = lw.Archive.open(v2 / "reviewed")
    archive.verify()
    first = archive.audit()[0]
    assert first == ("2027-01-02T02:52:23.058114Z", "local:root", "added", ((1, 17),))
    assert (len(archive.audit()), archive.held(), archive.format_versions) == (9, [1], (2, 2))
    notes = archive.annotations(key)  # The first tags are under a key that `reseal` left.
    assert {tag: sorted(ids) for tag, ids in notes.tagged().items()} == {
        "privileged": [1, 2],
        "todo": [1],
    }
    assert [note.text for note in notes.notes(1)] == ["Ask counsel."]
    [credential] = lw.Credentials(v2 / "reviewed").list()
    assert (credential.roles, credential.expires) == (("review",), "2027-01-03T02:52:23Z")
    for query, expected in (
        (lw.Token.load(v2 / "rule-2.token"), 1),
        ("turbine filename:plan cc:legal hedg* thread:1", 1),
        ("status:500..599 date:2001-05-15T10", 2),
        ("sum:15000", 3),
    ):
        assert [document.id for document in archive.find(query, key)] == [expected], query
    [hit] = archive.hits("turbine", key, detail="summary")
    assert (hit.summary.subject, hit.summary.date[:10]) == ("Hedging", "2001-05-14")


def test_a_revocable_authority(tmp_path):
    v2, key = shutil.copytree(GOLDEN / "v2", tmp_path / "v2"), lw.SecretKey.load("paper-512.key")
    master, public = (
        abe.MasterKey.load(v2 / "revocable.key"),
        abe.PublicKey.load(v2 / "revocable.pub"),
    )
    archive, sealed = lw.Archive.open(v2 / "reviewed"), (v2 / "epoch-3.sealed").read_bytes()
    assert (public, archive.policies()) == (
        master.public.at_epoch(3),
        [("on", public.key_id, 1, 3)],
    )
    for user in (
        abe.AttributeKey.load(v2 / "epoch-3.key"),
        abe.issue(master, {"on": True}, epoch=3),
    ):
        assert abe.decrypt(user, sealed) == b"golden"
        assert archive.find("gas", key, attributes=user) == [lw.Document("gas")]
    with pytest.raises(lw.AccessDenied):
        abe.decrypt(abe.issue(master, {"on": True}, epoch=2), sealed)
    again = {"authority": public.at_epoch(4), "policy": "on", "sealer_key": "sealer.key"}
    assert archive.add(lw.seal([lw.Document("gas", identity="gas")], key.public, **again)) == [18]
