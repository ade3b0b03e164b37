"""Archives that mix the kinds of index, settling them, and scoped tokens."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
import warnings
from contextlib import nullcontext
from pathlib import Path

import pytest

import latticework as lw
from _latticework_datasets import synthetic
from latticework import abe
from latticework._sealed.block_lists import open_word_list
from latticework._search import settler
from latticework._store.folder import Folder
from servers import Server
from support import COMMAND, FATAL, message, run

GOLDEN = Path(__file__).parents[1] / "golden" / "v1"


@pytest.fixture
def archive(tmp_path, key):
    key.save(tmp_path / "work.key")
    key.public.save(tmp_path / "work.pub")
    return lw.Archive.create(tmp_path / "mail.lw", key.public)


def seal(archive, key, *texts, **options):
    return archive.add(lw.seal([lw.Document(x, identity=x) for x in texts], key, **options))


def kinds(archive):
    return sorted((group.kind, group.ids) for group in archive._store.groups())


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_hits_of_a_model(archive, key, tmp_path, seed):
    chance, model, texts = random.Random(seed), {}, {}
    words = [*"abcde", "label:x", "label:y"]
    tokens = [key.token(word) for word in words] + [key.token("-a")]
    ways = [(key.public, "pairs"), (key.public, "blocks"), (key, None)]
    warnings.simplefilter("ignore")
    for step in range(45):
        (sealer, index), some = chance.choice(ways), chance.sample([*model], min(len(model), 3))
        match chance.choice(["seal"] * 4 + ["label", "label", "delete", "compact"]):
            case "seal":
                fill = " ".join(f"f{j}" for j in range(chance.choice([0, 20])))
                new = [
                    f"s{step} n{i} {fill} {' '.join(chance.sample('abcde', 2))}" for i in range(4)
                ]
                for number, text in zip(seal(archive, sealer, *new, index=index), new, strict=True):
                    model[number], texts[number] = set(text.split()), text
            case "label":
                label = chance.choice("xy")
                seal(archive, sealer, *map(texts.get, some), index=index, labels=[label])
                for number in some:
                    model[number].add(f"label:{label}")
            case "delete":
                archive.delete(some, chance.choice([None, key]))
                model = {number: kept for number, kept in model.items() if number not in some}
            case "compact":
                archive.compact(secret := chance.choice([None, key]))
                held = archive.info()
                assert held.hidden == 0
                assert not (secret and (held.open_blocks or held.settling_saves_bytes))
        expected = [[x for x in model if word in model[x]] for word in words]
        expected.append([x for x in model if "a" not in model[x]])
        assert (archive.search_many(tokens), len(archive)) == (expected, len(model))
        assert [x.id for x in archive.hits("b", key, detail="id")] == expected[1]
        after = chance.randrange(archive.last_id() + 1)
        newer = [[x for x in ids if x > after] for ids in expected]
        assert archive._store.search(tokens, "cpu", 1, after) == newer
    archive.backup(tmp_path / "backup")
    assert lw.Archive.open(tmp_path / "backup").search_many(tokens) == expected


@pytest.mark.parametrize("name", ["mail", "packed", "ntru-2048", "paper-512"])
def test_an_archive_of_version_1_grows_and_settles(tmp_path, name):
    key = lw.SecretKey.load(GOLDEN / f"{'plain' if name == 'mail' else name}.key")
    old = lw.Token.load(GOLDEN / f"{'phrase' if name == 'mail' else name}.token")
    archive = lw.Archive.open(shutil.copytree(GOLDEN / f"{name}.lw", tmp_path / "old"))
    assert archive.format_versions == (1, 1)
    seal(archive, key.public, "first", sealer_key=GOLDEN / "sealer.key")
    assert {kind for kind, _ in kinds(archive)} == {"rows"}
    if name != "packed":
        [number] = seal(archive, key.public, "gas price", index="blocks")
        assert number in archive.search(old)
        seal(archive, key.public, "third")
        assert [kind for kind, _ in kinds(archive)].count("open") == 2
    before = archive.find("*", key), archive.find("gas", key), archive.find("-first", key)
    assert archive.compact(key) == len(archive)
    assert [kind for kind, _ in kinds(archive)] == ["settled"]
    assert (archive.find("*", key), archive.find("gas", key), archive.find("-first", key)) == before
    assert archive.format_versions == (2, 2)
    with pytest.raises(lw.InputError, match="format version 1"):
        archive.search(old)
    archive.verify()


def test_an_index_that_a_key_cannot_seal_is_refused(key, packed_key):
    for sealer, index, problem in [
        (key, "pairs", "pairs need the public key"),
        (packed_key.public, "blocks", "only its own index"),
        (key.public, "rows", "'blocks' or 'pairs', not 'rows'"),
    ]:
        with pytest.raises(lw.InputError, match=problem):
            lw.seal([], sealer, index=index)


def test_a_scoped_token_never_matches_later_mail_and_names_it(archive, key, tmp_path):
    with pytest.raises(lw.InputError, match="no settled block"):
        archive.scoped_token("gas", key)
    seal(archive, key, "gas one", "oil two", "gas three")
    run("token", "gas", "--key", "work.key", "--scope", "mail.lw", "-o", "gas.token", cwd=tmp_path)
    gas, others = lw.Token.load(tmp_path / "gas.token"), archive.scoped_token("-gas", key)
    assert gas.is_scoped
    assert run("search", "mail.lw", "--token", "gas.token", cwd=tmp_path).out == "1\n3\n"
    seal(archive, key, "gas four")
    seal(archive, key.public, "gas five")
    seal(archive, key.public, "oil six", index="pairs")
    seal(archive, key.public, "gas one", labels=["late"])
    found = archive.search_many([gas, others])
    assert (found, found[0].uncovered, found[1].uncovered) == ([[3], [2]], *[[1, 4, 5, 6]] * 2)
    done = run("search", "mail.lw", "--token", "gas.token", status=3, cwd=tmp_path)
    assert (done.out, "4 messages (1 4-6)" in done.err) == ("3\n", True)
    with pytest.warns(UserWarning, match="outside the token's scope"):
        assert [x.id for x in archive.find(gas, key)] == [3]
    with pytest.raises(lw.InputError, match="never matches new mail"):
        archive.watch(gas)


def test_a_query_sends_a_scoped_token_only_while_that_covers_everything(archive, key, monkeypatch):
    sent, search, scope = [], Folder.search, Folder.scope

    def noting(self, tokens, *rest):
        sent.append(tokens[0].is_scoped)
        return search(self, tokens, *rest)

    def outrun(self):
        found = scope(self)
        seal(archive, key.public, "gas late")
        return found

    monkeypatch.setattr(Folder, "search", noting)
    seal(archive, key, "gas price", "price gas")
    assert ([x.id for x in archive.find('"gas price"', key)], sent) == ([1], [True])
    monkeypatch.setattr(Folder, "scope", outrun)
    assert ([x.id for x in archive.find("gas", key)], sent[1:]) == ([1, 2, 3], [True, False])
    assert (len(archive.find("gas", key)), sent[3:]) == (3, [False])


def test_locked_mail_is_settled_only_with_attributes_and_is_never_listed(archive, key, tmp_path):
    master = abe.setup({"legal": bool})
    abe.issue(master, {"legal": True}).save(tmp_path / "counsel.key")
    seal(archive, key.public, *(f"gas p{i}" for i in range(17)))
    seal(archive, key.public, "gas secret", "oil", authority=master.public, policy="legal")
    err = run("compact", "mail.lw", "--key", "work.key", status=3, cwd=tmp_path).err
    assert "skipped message 18: is locked" in err
    assert "its whole block stays open until --attributes open it" in err
    assert kinds(archive) == [("open", [18, 19]), ("settled", [*range(1, 18)])]
    assert archive.search(key.token("secret")) == [18]
    archive.delete([1])
    run("compact", "mail.lw", "--key", "work.key", "--attributes", "counsel.key", cwd=tmp_path)
    assert kinds(archive) == [("settled", [*range(2, 18)]), ("settled", [18, 19])]
    assert archive.search(key.token("secret")) == [18]
    words = archive.words(key)
    assert (words, words.unlisted) == (sorted(["gas", *(f"p{i}" for i in range(1, 17))]), [18, 19])


@pytest.fixture
def legal():
    """How to seal under a policy, and a key that opens such mail."""
    master = abe.setup({"legal": bool})
    return {"authority": master.public, "policy": "legal"}, abe.issue(master, {"legal": True})


def test_a_locked_message_in_a_settled_block_holds_up_no_other(archive, key, legal):
    policy, counsel = legal
    texts = [f"gas p{i}" for i in range(20)]
    seal(archive, key.public, *texts)
    seal(archive, key.public, "gas secret", **policy)
    assert archive.compact(key, attributes=counsel) == 21
    warnings.simplefilter("error")
    seal(archive, key.public, *texts[:5], "gas new", labels=["todo"])
    archive.delete([3], key)
    archive.compact(key)
    assert (archive.compact(key), archive.info().open_blocks) == (0, 0)
    assert archive.words(key, "p1") == sorted(f"p{i}" for i in [1, *range(10, 20)])
    found = archive.search_many(map(key.token, ["secret", "label:todo", "gas"]))
    assert found == [[21], [1, 2, 4, 5, 22], [1, 2, *range(4, 23)]]


@pytest.mark.parametrize(
    ("is_locked", "words", "index"),
    [(False, 3, "blocks"), (True, 40, "blocks"), (False, 40, "pairs")],
)
def test_a_label_is_settled_by_itself_and_leaves_its_messages_block_alone(
    archive, key, legal, is_locked, words, index
):
    policy = legal[0] if is_locked else {}
    texts = [" ".join(f"w{i}x{j}" for j in range(words)) for i in range(20)]
    seal(archive, key, *texts, **policy)
    [before], pairs = archive._store.groups(), archive.info().pairs
    warnings.simplefilter("error")
    for label in "ab":
        seal(archive, key.public, texts[0], labels=[label], index=index, **policy)
        seal(archive, key.public, f"guess {label}")
        assert archive.compact(key) == 2
    assert before in archive._store.groups()
    assert archive.info().pairs == pairs + 2 * 16 + 1 + 3  # The second member has both labels.
    assert archive.search(key.token("w0x2 label:a label:b")) == [1]


def test_labels_of_locked_mail_and_the_lists_of_replaced_or_deleted_mail_are_not_given(
    archive, key, legal
):
    texts = [f"gas p{i}" for i in range(20)]
    seal(archive, key, *texts)
    assert "p7" in archive.words(key)
    locked = [lw.Document(x, identity=x) for x in texts[7:8]]
    assert archive.add(lw.seal(locked, key.public, **legal[0]), replace=True) == [21]
    assert not any(x.word_list or x.summaries for x in archive._store.snapshot().segments[0].blocks)

    seal(archive, key, *(f"oil q{i}" for i in range(20)))
    assert archive._store.summaries([*range(22, 42)])
    archive.delete([22])
    assert (archive.words(key), archive._store.summaries([*range(23, 42)])) == ([], [])

    [batch] = lw.seal(map(lw.Document, texts), key.public, labels=["falcon"], **legal[0])
    sealed = key._body_key, key._header.key_id, batch._index.salt, batch._index.word_list
    assert open_word_list(*sealed) == []


def test_a_label_cannot_pass_for_its_message(key):
    [batch] = lw.seal([lw.Document("gas", identity="gas")], key, labels=["x"])
    lw.SealedBatch.from_bytes(batch.to_bytes())
    codes = batch._index.codes[0][: 16 * 8].tobytes()
    batch._index = batch._index._replace(counts=[16, 16], codes=[memoryview(2 * codes)])
    with pytest.raises(lw.FormatError, match="do not fit its index"):
        lw.SealedBatch.from_bytes(batch.to_bytes())


def test_a_note_that_does_not_open_costs_its_message_nothing(archive, key):
    seal(archive, key.public, "gas")
    [batch] = lw.seal([lw.Document("gas", identity="gas")], key.public, labels=["x"])
    [entry] = batch._entries
    batch._entries[0] = entry._replace(labels=(entry.labels[0]._replace(note=b"junk"),))
    assert archive.add([batch]) == [1]
    warnings.simplefilter("error")
    assert archive.compact(key) == 1
    assert [(x.data, x.labels) for x in archive.find("gas", key)] == [(b"gas", ())]


def test_an_outage_does_not_change_an_archives_index(archive, key, tmp_path):
    seal(archive, key.public, "first", index="pairs")
    with Server(tmp_path) as server:
        line = "seal", "-", "--to", "work.pub", "--into", server.url, "--spool", "spool"
        server.run(*line, stdin=b"second\n")
        server.stop()
        server.run(*line, stdin=b"third\n")
        server.start()
        server.run(*line, stdin=b"fourth\n")
    assert (len(archive), {kind for kind, _ in kinds(archive)}) == (4, {"rows"})


def test_reseal_with_the_new_secret_key_makes_settled_blocks(archive, key, other_key, tmp_path):
    seal(archive, key.public, "gas", "oil")
    other_key.save(tmp_path / "new.key")
    line = "reseal", "mail.lw", "--key", "work.key", "--into", "new.lw"
    assert "name one new key" in run(*line, status=2, cwd=tmp_path).err
    run(*line, "--new-key", "new.key", cwd=tmp_path)
    new = lw.Archive.open(tmp_path / "new.lw")
    assert (kinds(new), new.search(other_key.token("oil"))) == ([("settled", [1, 2])], [2])


def test_a_message_that_does_not_open_keeps_its_whole_block_open(archive, key):
    [batch] = lw.seal([lw.Document("gas"), lw.Document("forged")], key.public)
    batch._entries[1] = batch._entries[1]._replace(body=b"\1" + os.urandom(2000))
    archive.add([batch])
    seal(archive, key.public, "gas oil")
    skipped = []
    assert archive.compact(key, on_skip=lambda name, _: skipped.append(name)) == 1
    assert (skipped, kinds(archive)) == (["message 2"], [("open", [1, 2]), ("settled", [3])])


def test_small_settled_blocks_are_joined_once_they_are_many(archive, key):
    for number in range(15):
        seal(archive, key, f"gas n{number}")
    assert (archive.compact(key), archive.info().settled_blocks) == (0, 15)
    seal(archive, key, "gas last")
    assert (archive.compact(key), archive.info().settled_blocks) == (16, 1)
    for number in range(16):  # These are joined too, but not with the larger block.
        seal(archive, key, f"oil n{number}")
    assert (archive.compact(key), archive.info().settled_blocks) == (16, 2)


@pytest.mark.parametrize("event", ["delete", "label", "settle", "compact"])
def test_what_happens_during_a_swap_is_not_lost(archive, key, tmp_path, monkeypatch, event):
    seal(archive, key.public, "gas one", "gas two")
    seal(archive, key.public, "gas three", index="pairs")
    other = lw.Archive.open(tmp_path / "mail.lw")
    close = settler._Swapper.close

    def interrupted(self):
        monkeypatch.undo()
        if event == "label":
            seal(other, key.public, "gas two", labels=["late"])
        elif event == "settle":
            other.compact(key)
        else:
            other.delete([2])
        if event == "compact":
            other.compact()
        close(self)

    warnings.simplefilter("ignore")
    monkeypatch.setattr(settler._Swapper, "close", interrupted)
    archive.compact(key)
    expected = [[1, 2, 3] if event in ("label", "settle") else [1, 3], [2] * (event == "label")]
    for _ in range(2):
        assert archive.search_many(map(key.token, ["gas", "label:late"])) == expected
        archive.verify()
        archive.compact(key)
    assert (
        sorted(x for kind, ids in kinds(archive) if kind == "settled" for x in ids) == expected[0]
    )
    assert {kind for kind, _ in kinds(archive)} == {"settled"}


CRASH = f"""
import os, sys
import latticework as lw
from latticework._index import blocks
from latticework._search import settler
from latticework._store.sqlite import catalogue

archive, key, left = lw.Archive.open(sys.argv[1]), lw.SecretKey.load(sys.argv[2]), int(sys.argv[3])
blocks.MOST_MEMBERS = settler.MOST_MEMBERS = 3
{FATAL}
os.fsync, os.link, os.unlink, os.rename = map(fatal, (os.fsync, os.link, os.unlink, os.rename))
catalogue.Draft.set_state = fatal(catalogue.Draft.set_state)
archive.compact(key, threads=1)
"""


def test_a_crash_at_every_step_of_settling_loses_no_hit(archive, key, tmp_path):
    seal(archive, key.public, "gas a", "gas b", "oil c", "gas d", index="pairs")
    seal(archive, key.public, "gas e", "gas f", index="blocks")
    archive.delete([5])
    settled = []
    for step in range(100):
        path = shutil.copytree(tmp_path / "mail.lw", tmp_path / str(step))
        done = subprocess.run([sys.executable, "-c", CRASH, path, tmp_path / "work.key", str(step)])
        (copy := lw.Archive.open(path)).verify()
        assert copy.search(key.token("gas")) == [1, 2, 4, 6]
        settled.append(copy.info().settled_blocks)
        if done.returncode != 9:
            break
    assert (done.returncode, list(dict.fromkeys(settled))) == (0, [0, 1, 2])


@pytest.mark.parametrize("victim", ["settler", "sealer", "server"])
def test_kills_at_random_moments_lose_no_hit(archive, key, tmp_path, victim):
    print("seed", seed := random.randrange(2**32))
    chance = random.Random(seed)
    synthetic.write(tmp_path / "mail", 160)
    mail = [lw.PlainText(one) for one in lw.read(tmp_path / "mail")]
    expected = [number for number, one in enumerate(mail, 1) if "the" in one.keywords]
    with Server(tmp_path) as server:
        # With so little memory, each run makes many blocks and many swaps.
        env = server.env() | {"LATTICEWORK_MEMORY_MB": "20" if victim == "sealer" else "1"}
        sealing = ["seal", "mail", "--to", "work.pub", "--into", server.url, "--threads", "1"]
        settling = ["compact", server.url, "--key", "work.key", "--threads", "1"]
        if victim != "sealer":
            server.run(*sealing)
        for _ in range(3):
            before = set(tmp_path.glob("mail.lw/segments/*"))
            line = sealing if victim == "sealer" else settling
            process = subprocess.Popen([*COMMAND, *line], cwd=tmp_path, env=env)
            while process.poll() is None and set(tmp_path.glob("mail.lw/segments/*")) <= before:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.03))
            if victim == "server":
                server.stop(signal.SIGKILL)
                server.start()
            process.kill()
            process.wait()
            archive.verify()
            hits = archive.search(key.token("the"))
            assert hits == [number for number in expected if number <= hits._last_id]
        server.run(*sealing)
        server.run(*settling)
        assert [x.id for x in server.open("read").hits("the", key, detail="id")] == expected
    assert (len(archive), archive.info().open_blocks) == (160, 0)


def test_a_server_takes_settled_blocks_from_a_sender_and_swaps_only_for_an_administrator(
    archive, key, tmp_path
):
    (tmp_path / "app.log").write_text("".join(f"gas n{i}\n" for i in range(20)))
    with Server(tmp_path, "--max-upload-mb", 1) as server:
        server.run("seal", "app.log", "--key", "work.key", "--into", server.url, who="write")
        wide = [" ".join(f"w{i}x{j}" for j in range(100)) for i in range(5)]
        seal(server.open("write"), key.public, *wide)  # One block of them would pass the limit.
        assert archive.info().open_blocks == 3
        line = "compact", server.url, "--key", "work.key"
        assert "needs the role admin" in server.run(*line, who="read", status=1).err
        server.run("delete", server.url, 3, "--key", "work.key")
        assert "Settled 5 messages" in server.run(*line).out
        reader = server.open("read")
        assert reader.words(key, "n1") == sorted(f"n{i}" for i in [1, *range(10, 20)])
        assert reader.words(key).unlisted == [21, 22, 23, 24, 25]
        scoped = reader.scoped_token("n2 OR n3 OR w4x99", key)
        seal(archive, key.public, "n3")
        hits = reader.search(scoped)
        assert (hits, hits.uncovered) == ([4, 25], [26])


@pytest.mark.parametrize("is_remote", [False, True])
def test_many_hits_are_listed_from_the_summaries_just_as_from_their_bodies(
    archive, key, tmp_path, monkeypatch, is_remote
):
    master = abe.setup({"legal": bool})
    counsel = abe.issue(master, {"legal": True})
    mail = [message(f"gas price {i}", f"Süß \U0001f600 {i}") for i in range(300)]
    mail += [message("price gas", "long " * 300), message("gas", date="never"), b"\xff gas"]
    archive.add(lw.seal([lw.Document(x, source=f"\udcff/{i}") for i, x in enumerate(mail)], key))
    seal(archive, key.public, "gas locked", authority=master.public, policy="legal")
    archive.delete([7])
    archive.compact(key, attributes=counsel)
    seal(archive, key.public, "gas open")
    fetched = []
    with Server(tmp_path) if is_remote else nullcontext() as server:
        reader = server.open("read") if server else archive
        pages = reader._store.pages
        monkeypatch.setattr(reader._store, "pages", lambda ids: fetched.extend(ids) or pages(ids))
        listed = [(x.id, x.summary) for x in reader.hits("gas", key, detail="summary")]
        assert fetched[256:] == [301, 304, 305]
        opened = [(x.id, x.document and x.document.summary()) for x in reader.hits("gas", key)]
        assert (listed, len(listed), listed[-2]) == (opened, 304, (304, None))
        assert len([*reader.hits('"gas price"', key, detail="summary")]) == 299


def test_the_newest_hits_come_first(archive, key, tmp_path):
    seal(archive, key, "gas price", "price gas", "gas price too", "oil", "the gas price")
    key.token("gas").save(tmp_path / "gas.token")
    line = "search", "mail.lw", "--newest", 2
    done = run(*line, '"gas price"', "--key", "work.key", cwd=tmp_path)
    assert [row.split()[0] for row in done.out.splitlines()] == ["ID", "5", "3"]
    assert done.err == "The newest 2 hits.\n"
    assert run(*line, "--token", "gas.token", cwd=tmp_path).out == "5\n3\n"
    run(*line, "--token", "gas.token", "--limit", 1, status=2, cwd=tmp_path)
