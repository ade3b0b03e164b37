"""Damage gives an error that names it, or changes nothing. It never changes an answer."""

import os
import random
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

import latticework as lw
from latticework import abe, peks
from peks_oracle import closed
from support import add, flip

TEXTS = ["alpha beta", "beta gamma", "gamma delta", "delta beta"]


@pytest.fixture(scope="module")
def files(key):
    secret = peks.keygen("paper-512")
    [batch] = lw.seal([lw.Document("a b")], key.public)
    things = [key, key.public, key.token('"a b"'), batch, secret, secret.public]
    return [*things, peks.trapdoor(secret, "a"), peks.encrypt(secret.public, ["a", "b"])]


@pytest.mark.parametrize("index", range(8))
def test_every_kind_of_file_refuses_damage(files, index):
    data, parse = files[index].to_bytes(), type(files[index]).from_bytes
    chosen = random.Random(index)
    places = [*range(80), *chosen.sample(range(len(data)), 200), *range(len(data) - 40, len(data))]
    for place in places:
        changed = bytearray(data)
        changed[place] ^= 1 << chosen.randrange(8)
        with pytest.raises(lw.FormatError, match="damaged"):
            parse(changed)
        with pytest.raises(lw.FormatError, match="truncated"):
            parse(data[:place])
    with pytest.raises(lw.FormatError, match="damaged"):
        parse(data + b"\0")
    with pytest.raises(lw.FormatError, match=r"format version 3.*newer release"):
        parse(closed(data[:8] + b"\3" + data[9:-16]))
    with pytest.raises(lw.FormatError, match=r"parameter set 99.*newer release"):
        parse(closed(data[:10] + b"\x63" + data[11:-16]))
    with pytest.raises(lw.FormatError, match=r"is a .*, not a "):
        parse(files[index - 1].to_bytes())


@pytest.mark.parametrize("index", [0, 1, 2, 4, 5, 6])
def test_a_right_checksum_does_not_excuse_a_wrong_payload(files, index):
    data, parse = files[index].to_bytes()[:-16], type(files[index]).from_bytes
    for changed in (data[:32], data[:40], data[:-1], data + b"\0", data[:-400] + b"\xff" * 400):
        with pytest.raises(lw.FormatError):
            parse(closed(changed))


def test_reserved_bytes_and_tables_are_refused(files):
    data = files[7].to_bytes()
    rows, sums = data[64:-32], data[-32:-16]
    for head, table in ((data[:63] + b"\1", b""), (data[:40] + b"\1" + data[41:64], b"x")):
        with pytest.raises(lw.FormatError, match="malformed"):
            peks.Ciphertexts.from_bytes(head + rows + closed(head + table + sums)[64:])


def test_a_public_key_of_low_order_is_refused(key):
    data = key.public.to_bytes()
    with pytest.raises(lw.FormatError, match="X25519"):
        lw.PublicKey.from_bytes(closed(data[:1216] + bytes(32) + data[1248:-16]))


def test_a_token_names_its_keyword_rule(key):
    data = key.token("a").to_bytes()
    with pytest.raises(lw.FormatError, match="keyword rule 3"):
        lw.Token.from_bytes(closed(data[:12] + b"\3" + data[13:-16]))


@pytest.fixture
def path(tmp_path, key):
    """Its largest segment is of the index `pairs`. test_blocks.py damages blocks."""
    archive = lw.Archive.create(tmp_path / "mail.lw", key.public)
    add(archive, key, *TEXTS[:3], index="pairs")
    add(archive, key, TEXTS[3])
    archive.delete([2])
    return tmp_path / "mail.lw"


def largest_segment(path):
    return max((path / "segments").iterdir(), key=lambda file: file.stat().st_size)


def outcome(path, key, tokens):
    """Whether `verify` objects. What works must be right, and `verify` must miss nothing."""
    failures = []

    def attempt(action, expected):
        try:
            assert action(lw.Archive.open(path)) == expected
        except lw.Error as error:
            failures.append(str(error))
            return True
        return False

    def texts(archive):
        return [document.data.decode() for document in key.open(archive.fetch([1, 3, 4]))]

    attempt(lambda archive: archive.search_many(tokens), [[1, 4], [3], [1, 3, 4]])
    attempt(texts, [TEXTS[0], *TEXTS[2:]])
    objects = attempt(lambda archive: archive.verify(), None)
    assert objects or not failures
    assert all(str(path) in failure for failure in failures), failures
    return objects


@pytest.fixture(scope="module")
def tokens(key):
    return [key.token(query) for query in ("beta", "-beta", "*")]


def test_any_flipped_bit_of_a_segment_is_found(path, key, tokens):
    segment = largest_segment(path)
    size, chosen = segment.stat().st_size, random.Random(1)
    assert not outcome(path, key, tokens)
    for place in [*range(64), *chosen.sample(range(size), 100), *range(size - 1800, size, 7)]:
        flip(segment, place, bit := chosen.randrange(8))
        assert outcome(path, key, tokens), place
        flip(segment, place, bit)


def test_no_flipped_bit_of_the_catalogue_changes_an_answer(path, key, tokens):
    catalogue = path / "catalogue.sqlite"
    original, chosen = catalogue.read_bytes(), random.Random(2)
    used = [place for place, byte in enumerate(original) if byte or place % 16_384 < 24]
    page_starts = [page + at for page in range(0, len(original), 16_384) for at in range(12)]
    found = 0
    for place in [*range(120), *page_starts, *chosen.sample(used, 500)]:
        flip(catalogue, place, chosen.randrange(8))
        found += outcome(path, key, tokens)
        for leftover in path.glob("catalogue.sqlite-*"):
            leftover.unlink()
        catalogue.write_bytes(original)
    assert found > 400


@pytest.mark.parametrize("kept", [0, 10, 100, 4096, -4096, -1])
@pytest.mark.parametrize("name", ["segment", "catalogue"])
def test_truncation_is_found(path, key, tokens, name, kept):
    file = largest_segment(path) if name == "segment" else path / "catalogue.sqlite"
    file.write_bytes(file.read_bytes()[:kept])
    assert outcome(path, key, tokens)


def test_a_segment_that_shrinks_while_mapped_is_an_error(path, tokens):
    archive = lw.Archive.open(path)
    archive.search(tokens[0])
    largest_segment(path).write_bytes(b"")
    for call in (lambda: archive.search(tokens[0]), lambda: archive.fetch([1])):
        with pytest.raises(lw.FormatError, match="truncated"):
            call()


def test_a_segment_that_shrinks_while_the_catalogue_is_idle_is_an_error(path, tokens):
    os.utime(path / "catalogue.sqlite", (0, 0))  # A search then has no need to open it again.
    archive, segment = lw.Archive.open(path), largest_segment(path)
    archive.search(tokens[0])
    os.truncate(segment, segment.stat().st_size - 1)
    with pytest.raises(lw.FormatError, match="truncated"):
        archive.search(tokens[0])


def test_a_missing_or_swapped_segment_is_named(path, tokens):
    large = largest_segment(path)
    [small] = set((path / "segments").iterdir()) - {large}
    shutil.copy(small, large)
    with pytest.raises(lw.FormatError, match=f"{large.name} is not the segment"):
        lw.Archive.open(path).search(tokens[0])
    large.unlink()
    with pytest.raises(lw.FormatError, match=f"damaged.*{large.name}"):
        lw.Archive.open(path).search(tokens[0])


@pytest.mark.parametrize("place", [1000, -400])
def test_a_merge_of_blocks_does_not_launder_damage(tmp_path, key, place):
    archive = lw.Archive.create(tmp_path, key.public)
    add(archive, key, *TEXTS)
    flip(largest_segment(tmp_path), place)
    add(archive, key, "more")
    with pytest.raises(lw.FormatError, match="do not match their checksum"):
        archive.compact()


def test_a_merge_does_not_launder_damage(path):
    flip(largest_segment(path), 1000)
    with pytest.raises(lw.FormatError, match="rows 0 to 5 do not match their checksum"):
        lw.Archive.open(path).compact()
    flip(largest_segment(path), 1000)
    lw.Archive.open(path).verify()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", r"format version 3.*newer release"),
        ("DELETE FROM state", "list of segments is missing"),
        ("UPDATE state SET record = substr(record, 1, length(record) - 8)", "checksum"),
        ("DELETE FROM bodies WHERE id = 3", "other messages than its segments"),
        ("UPDATE OR REPLACE bodies SET id = 2 WHERE id = 3", "body of message 3 is missing"),
        ("UPDATE messages SET digest = x'00' WHERE id = 3", "message 3 does not match"),
    ],
)
def test_edits_to_the_catalogue_are_named(path, statement, message):
    with closing(sqlite3.connect(path / "catalogue.sqlite", isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(lw.FormatError, match=message):
        lw.Archive.open(path).verify()


def test_a_batch_must_account_for_its_rows(key):
    [data] = (
        batch.to_bytes() for batch in lw.seal([lw.Document("a b")], key.public, index="pairs")
    )
    table_at = 64 + 2 * 3360
    changed = data[: table_at + 32] + struct.pack("<I", 1) + data[table_at + 36 : -16]
    with pytest.raises(lw.FormatError, match="messages do not fit its index"):
        lw.SealedBatch.from_bytes(changed + closed(changed[:64] + changed[table_at:])[-16:])


def test_an_index_that_gives_another_message_is_not_believed(path, key):
    catalogue = path / "catalogue.sqlite"
    with closing(sqlite3.connect(catalogue)) as connection:
        [(digest,)] = connection.execute("SELECT digest FROM messages WHERE id = 3")
    # The index follows the table, and has the id after the digest.
    flip(catalogue, catalogue.read_bytes().rindex(digest) + len(digest), 0)
    with pytest.raises(lw.FormatError, match="index of messages is wrong"):
        add(lw.Archive.open(path), key, TEXTS[2])


@pytest.fixture
def locked(key):
    policy = abe.Policy(abe.setup({"counsel": bool}).public, "counsel")
    [batch] = lw.seal([lw.Document("gas")], key.public, policy=policy)
    return batch


def test_a_batch_must_have_the_very_capsule_that_it_names(locked):
    [(name, capsule)] = locked._capsules.items()
    changed = capsule.data[:-1] + bytes([capsule.data[-1] ^ 1])
    locked._capsules[name] = capsule._replace(data=changed)
    with pytest.raises(lw.FormatError, match="capsules are not those of its messages"):
        lw.SealedBatch.from_bytes(locked.to_bytes())


def test_a_capsule_that_is_listed_under_another_policy_is_found(path, locked):
    lw.Archive.open(path).add([locked])
    with closing(sqlite3.connect(path / "catalogue.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE capsules SET policy = zeroblob(64)")
    with pytest.raises(lw.FormatError, match=r"capsule \w+ does not match its checksum"):
        lw.Archive.open(path).verify()
