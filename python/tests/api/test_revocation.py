"""Revocation by epochs: in the scheme, in archives, and through the commands."""

import json
import os
import pickle
import random
import shlex
import threading

import numpy as np
import pytest

import abe_oracle as oracle
import latticework as lw
from latticework import abe, hazmat
from peks_oracle import closed
from servers import Server
from support import message, run, write_tree

SCHEMA = {"team": ["legal", "audit", "desk"], "contractor": bool, "level": range(1, 5)}
COUNSEL = {"team": "legal", "contractor": False, "level": 3}
FIRST_EPOCH = 9  # The number of its value, after the schema's own.


@pytest.fixture(scope="module")
def master():
    return abe.setup(SCHEMA, revocable=True)


@pytest.fixture(scope="module")
def authority(master):
    return oracle.Authority(master.public.to_bytes())


def test_a_key_opens_only_its_own_epoch(master):
    keys = [abe.issue(master, COUNSEL, epoch=epoch) for epoch in (0, 1, 1023)]
    stranger = abe.issue(master, COUNSEL | {"team": "desk"}, epoch=1)
    text = "team = audit or team = legal and not contractor"
    sealed = [abe.encrypt(master.public.at_epoch(key.epoch), text, b"x") for key in keys]
    assert abe.decrypt([*keys, stranger], sealed) == [
        [b"x", None, None],
        [None, b"x", None],
        [None, None, b"x"],
        [None, None, None],
    ]
    with pytest.raises(lw.AccessDenied, match="key is for epoch 0, and the capsule for epoch 1"):
        abe.decrypt(keys[0], sealed[1])
    assert (keys[1].attributes, keys[1].public.schema) == (COUNSEL, abe.setup(SCHEMA).public.schema)


def test_with_the_check_bypassed_old_and_spliced_keys_get_half_the_bits_wrong(master, authority):
    seed = os.urandom(32)
    data = hazmat.abe_encapsulate(master.public.at_epoch(5), "team = legal", seed=seed)[
        0
    ].to_bytes()
    _, [clause] = authority.parse(data)

    def wrong(bits):
        return int(np.sum(bits != oracle.bits_of(seed)))

    revoked = abe.issue(master, COUNSEL, epoch=4)
    stays = abe.issue(master, COUNSEL | {"team": "desk"}, epoch=5)
    values, current = authority.key(abe.issue(master, COUNSEL, epoch=5).to_bytes())
    assert wrong(authority.decrypt(clause, values, current)) == 0
    old, other = (authority.key(key.to_bytes())[1] for key in (revoked, stays))
    for parts in (
        old,
        np.concatenate([old[:-5], other[-5:]]),
        np.concatenate([other[:4], old[4:-5], other[-5:]]),
        np.concatenate([old[:-5], current[-5:]]),
    ):
        assert 80 < wrong(authority.decrypt(clause, values, parts)) < 176
    assert 80 < wrong(authority.decrypt(clause, values[:-1], old[:-5])) < 176

    at = 48 + len("team = legal") + 1  # The same in the product, with a clause that claims epoch 4.
    claimed = data[:at] + bytes([data[at] ^ 0b1100000]) + data[at + 1 :]
    assert abe.Capsule.from_bytes(claimed).epoch == 4
    assert 80 < wrong(oracle.bits_of(hazmat.abe_decrypt_unchecked(revoked, claimed))) < 176
    with pytest.raises(lw.FormatError, match="damaged, or was forged"):
        abe.decapsulate(revoked, claimed)
    with pytest.raises(lw.FormatError, match="do not have one epoch"):
        abe.Capsule.from_bytes(data[:at] + bytes([data[at] | 0b100000]) + data[at + 1 :])


def test_every_clause_of_a_random_policy_has_exactly_the_epoch(master, authority):
    chance, plain = random.Random(1), abe.setup(SCHEMA).public
    tests = "team = legal", "team != desk", "contractor", "level > 2", "not level = 1"
    for _ in range(12):
        pairs = (" and ".join(chance.sample(tests, 2)) for _ in range(chance.randint(1, 3)))
        text, epoch = " or ".join(pairs), chance.randrange(1024)
        capsule, _ = abe.encapsulate(master.public.at_epoch(epoch), text)
        clauses = [values for values, *_ in authority.parse(capsule.to_bytes())[1]]
        assert {tuple(x[x >= FIRST_EPOCH]) for x in clauses} == {(FIRST_EPOCH + epoch,)}
        without = abe.Policy(plain, text)
        assert (capsule.epoch, len(clauses)) == (epoch, without.clauses)
        assert 0 <= capsule.nbytes - without.nbytes - 61_440 * len(clauses) <= 192 * len(clauses)


def test_the_epoch_is_saved_outside_the_key_id(master, tmp_path):
    public = master.public.at_epoch(1022)
    assert (public.key_id, master.public.epoch) == (master.key_id, None)
    assert pickle.loads(pickle.dumps(abe.Policy(public, "contractor"))).public == public
    public.save(tmp_path / "real.pub")
    (tmp_path / "org.pub").symlink_to("real.pub")
    assert abe.advance(tmp_path / "org.pub") == abe.PublicKey.load(tmp_path / "real.pub") != public
    with pytest.raises(lw.LimitExceeded, match="1,023 is the last"):
        abe.advance(tmp_path / "org.pub")
    with pytest.raises(lw.FormatError, match="past the last"):
        abe.PublicKey.from_bytes(closed(public.to_bytes()[:-20] + (1024).to_bytes(4, "little")))


def test_no_epoch_is_ever_assumed(master):
    plain, stale = abe.setup(SCHEMA), abe.Policy(master.public.at_epoch(0), "contractor")
    many = {f"a{i}": bool for i in range(128)}
    for call, cause in [
        (lambda: abe.encrypt(master.public, "contractor", b""), "has no epoch, so it cannot seal"),
        (lambda: abe.encrypt(master.public.at_epoch(1), stale, b""), "made in epoch 0"),
        (lambda: abe.issue(master, COUNSEL), "needs an epoch"),
        (lambda: abe.issue(master, COUNSEL, epoch=1024), "from 0 to 1023"),
        (lambda: abe.issue(master, COUNSEL | {"@epoch": 1}, epoch=0), "no attribute '@epoch'"),
        (lambda: abe.issue(plain, COUNSEL, epoch=0), "has no epochs"),
        (lambda: plain.public.at_epoch(0), "has no epochs"),
        (lambda: abe.Policy(stale.public, "contractor or @epoch = 3"), "cannot stand here"),
        (lambda: abe.setup({"@epoch": range(1024)}), "cannot name an attribute"),
        (lambda: abe.setup(many, revocable=True), "at most 127 attributes"),
    ]:
        with pytest.raises(lw.Error, match=cause):
            call()


@pytest.mark.parametrize("place", ["folder", "server", "batches"])
def test_mail_moves_only_forward_and_only_when_it_is_replaced(master, key, tmp_path, place):
    def seal(archive, epoch, text="team = legal", **options):
        policy = abe.Policy(master.public.at_epoch(epoch), text)
        batches = lw.seal([lw.Document("gas", identity="")], key.public, policy=policy)
        return archive.add(list(batches) if place == "batches" else batches, **options)

    def follow(archive, sender):
        assert seal(sender, 1) == seal(sender, 256) == seal(archive, 1, replace=True) == [1]
        assert seal(archive, 256, "team in (legal)", replace=True) == [2]
        with pytest.warns(UserWarning, match="has mail of epoch 256, but this is sealed for"):
            assert seal(sender, 1) == [2]
        with pytest.raises(lw.InputError, match="nothing may be replaced"):
            seal(archive, 1, replace=True)
        assert archive.policies() == [("team in (legal)", master.key_id, 1, 256)]
        old, new = (abe.issue(master, COUNSEL, epoch=epoch) for epoch in (1, 256))
        [hit] = archive.hits("gas", key, attributes=old)
        assert (hit.locked.epoch, "in epoch 256" in str(hit.locked)) == (256, True)
        assert archive.find("gas", key, attributes=[old, new]) == [lw.Document("gas")]

    if place == "server":
        with Server(tmp_path, key=key) as server:
            follow(server.open(), server.open("write"))
    else:
        follow(*[lw.Archive.create(tmp_path, key.public)] * 2)


def test_the_commands(key, tmp_path, monkeypatch):
    files = {"old.eml": message("Gas.", "Old"), "new.eml": message("Gas.", "New")}
    monkeypatch.chdir(write_tree(tmp_path, files | {"s.toml": b'on = "bool"', "keys/notes": b""}))
    key.save("work.key")

    def sh(line, **options):
        return run(*shlex.split(line), **options)

    def readable(keys):
        hits = sh(f"search m.lw gas --key work.key --attributes {keys} --format json").out
        return [hit.get("subject", hit.get("epoch")) for hit in map(json.loads, hits.splitlines())]

    seal = "--key work.key --into m.lw --authority org.pub --policy on"
    assert "epoch 0" in sh("authority init org --schema s.toml --revocable").out
    sh(f"seal old.eml {seal}")
    empty = sh("search m.lw gas --key work.key --attributes keys", status=1)
    assert "keys has no attribute key" in empty.err
    sh("authority issue org.key on=true -o keys/0.key")
    stale = (tmp_path / "org.pub").read_bytes()
    assert "now at epoch 1" in sh("authority advance org.pub").out
    piped = f"seal new.eml {seal.replace('org.pub', '/dev/stdin')} --dry-run"
    assert "Would seal 1 message" in sh(piped, stdin=(tmp_path / "org.pub").read_bytes()).out
    assert "keys of epoch 1 will open" in sh(f"seal new.eml {seal}").err
    assert readable("keys") == ["Old", 1]
    assert "epoch 1: on" in sh("search m.lw gas --key work.key --attributes keys/0.key").out
    assert "epoch 1." in sh("authority issue org.key on=true -o keys/1.key").out
    sh("authority issue org.key on=true --epoch 0 -o early.key")
    assert (readable("keys"), readable("early.key")) == (["Old", "New"], ["Old", 1])
    assert [", epoch 0: on" in (info := sh("info m.lw").out), ", epoch 1: on" in info] == [True] * 2
    late = "authority issue org.key on=true --epoch 2 -o late.key"
    assert "could not be revoked" in sh(late, status=2).err
    sh(f"seal old.eml {seal} --replace")
    assert readable("keys/0.key") == [1, 1]
    (tmp_path / "org.pub").write_bytes(stale)
    assert "has mail of epoch 1" in sh(f"seal old.eml {seal}").err
    assert "nothing may be replaced" in sh(f"seal old.eml {seal} --replace", status=1).err
    assert readable("keys/0.key") == [1, 1]
    (tmp_path / "org.pub").unlink()
    assert "the current epoch is in org.pub" in sh(late, status=1).err


def test_no_ordinary_route_takes_mail_back_to_a_revoked_epoch(master, key, other_key, tmp_path):
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    copy = lw.Archive.create(tmp_path / "b.lw", other_key.public)
    readers = [abe.issue(master, COUNSEL, epoch=epoch) for epoch in (0, 1)]

    def sealed(epoch, policy="team = legal", text="gas"):
        authority = master.public.at_epoch(epoch)
        return lw.seal(
            [lw.Document(text, identity="")], key.public, authority=authority, policy=policy
        )

    def reseal(**options):
        archive.reseal(copy, key, other_key.public, attributes=readers, **options)

    archive.add(sealed(0))
    reseal()
    assert archive.ingest(sealed(1)).behind == 1
    archive.add(sealed(1), replace=True)
    with pytest.raises(lw.InputError, match="in an earlier epoch"):
        reseal()
    reseal(replace=True)
    for batches in (sealed(0, "level = 3"), list(sealed(0, "level = 3"))):
        with pytest.raises(lw.InputError, match="nothing may be replaced"):
            archive.add(batches, replace=True)
    assert [use.epoch for one in (archive, copy) for use in one.policies()] == [1, 1]
    with pytest.warns(UserWarning, match="has mail of epoch 1"):
        archive.add(list(sealed(0, text="oil")))


def test_a_running_sender_follows_its_authoritys_file(master, key, tmp_path):
    archive, path = lw.Archive.create(tmp_path / "a.lw", key.public), tmp_path / "org.pub"
    master.public.at_epoch(0).save(path)
    committed = threading.Semaphore(0)

    def lines():
        for step in (lambda: abe.advance(path), lambda: path.write_bytes(b"half"), int):
            yield lw.Document("gas")
            assert committed.acquire(timeout=60)
            step()

    def progress(totals):
        if totals.added not in counts:
            counts.add(totals.added)
            committed.release()

    counts, batches = (
        {0},
        lw.seal(lines(), key.public, authority=path, policy="level = 3", flush_after=0),
    )
    with pytest.warns(UserWarning, match="goes on in epoch 1"):
        archive.ingest(batches, progress=progress)
    assert [one.epoch for one in archive.fetch([1, 2, 3])] == [0, 1, 1]
