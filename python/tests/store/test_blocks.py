"""What blocks store and show, read by an oracle that was written from the format."""

import random
import struct
from collections import Counter

import pytest

import latticework as lw
from block_oracle import Reader, code, padded, token_parts
from latticework._index import blocks as block_index
from latticework._sealed.settlement import Settlement
from peks_oracle import closed
from support import add, flip, run

TEXTS = [f"all w{i} {'even' if i % 2 else 'odd'} {'naïve' * (i == 3)}" for i in range(1, 21)]


@pytest.fixture(scope="module")
def small_key():
    return lw.SecretKey.generate("paper-512", allow_weak=True)


@pytest.fixture(scope="module")
def oracle(small_key):
    return Reader(small_key.to_bytes(), small_key.public.to_bytes())


@pytest.fixture
def archive(tmp_path, small_key):
    return lw.Archive.create(tmp_path / "mail.lw", small_key.public)


@pytest.fixture(params=["open", "settled"])
def sealing_key(request, small_key):
    return small_key.public if request.param == "open" else small_key


def stored_blocks(oracle, tmp_path):
    files = sorted(tmp_path.glob("mail.lw/segments/*"))
    return [block for file in files for block in oracle.blocks(file.read_bytes())]


def trapdoor(key, word):
    _, [parts] = token_parts(key.token(word).to_bytes(), 1536 + 32)
    return parts[:-32]


def sealed(key, texts):
    [batch] = lw.seal(list(map(lw.Document, texts)), key, workers=0)
    return batch.to_bytes()


def test_the_oracle_reads_what_the_product_wrote(archive, small_key, sealing_key, oracle, tmp_path):
    archive.add(lw.seal(list(map(lw.Document, TEXTS)), sealing_key))
    [block] = stored_blocks(oracle, tmp_path)
    expected = {"all": range(1, 21), "even": range(1, 21, 2), "w7": [7], "naive": [3], "absent": []}
    for word, ids in expected.items():
        token = small_key.token(word)
        assert oracle.hits([block], word, trapdoor(small_key, word)) == set(ids)
        assert archive.search(token) == list(ids)
        assert token.to_bytes()[-48:-16] == oracle.word_key(word)
    assert (block.is_settled, block.sealed) == (sealing_key is small_key, 20)
    assert len(block.rows) == (0 if block.is_settled else 32)
    assert all(one.codes == sorted(one.codes) and len(one.codes) == 16 for one in block.members)
    size, words = oracle.words(block)
    assert words == sorted({"all", "even", "odd", "naive", *(f"w{i}" for i in range(1, 21))})
    assert size == padded(size)
    if block.is_settled:
        expected = [["", None, None, text.strip(), ""] for text in TEXTS]
        assert [line[:5] for line in oracle.summaries(block)] == expected
    else:
        assert block.summaries == b""
    assert (archive.words(small_key), archive.words(small_key, "w2")) == (words, ["w2", "w20"])


def test_the_product_reads_what_the_oracle_wrote(archive, small_key, oracle, tmp_path):
    add(archive, small_key, "one", "two", "three")
    messages = {3: [f"x{i}" for i in range(100)], 1: ["x7"]}
    data = oracle.settlement(messages, [bytes(32)])  # No block has that salt.
    assert archive._store.settle(Settlement.parse(memoryview(data))) == 0
    data = oracle.settlement(messages, [block.salt for block in stored_blocks(oracle, tmp_path)])
    assert archive._store.settle(Settlement.parse(memoryview(data))) == 2
    archive.verify()
    tokens = map(small_key.token, ["x7", "x99", "two", "one"])
    assert archive.search_many(tokens) == [[1, 3], [3], [2], []]


def test_a_scoped_token_holds_only_the_keys_of_its_blocks(archive, small_key, oracle, tmp_path):
    for text in ("gas", "gas oil"):
        archive.add(lw.seal([lw.Document(text)], small_key))
    blocks = sorted(stored_blocks(oracle, tmp_path))
    salts, [keys] = token_parts(archive.scoped_token("gas", small_key).to_bytes(), 0)
    assert salts == [block.salt for block in blocks]
    assert keys == b"".join(oracle.key(block, "gas", b"") for block in blocks)


def test_nothing_repeats_among_equal_messages_or_between_two_runs(sealing_key, oracle):
    blocks = [oracle.blocks(sealed(sealing_key, ["gas price"] * 300))[0] for _ in range(2)]
    codes = [one for block in blocks for member in block.members for one in member.codes]
    assert len(set(codes)) == len(codes) == 2 * 300 * 16
    c0 = [row[0].tobytes() for block in blocks for row in block.rows]
    assert len(set(c0)) == len(c0)
    assert blocks[0].salt != blocks[1].salt


def bias(codes):
    """How many standard deviations the most uneven bit of some codes is from a half."""
    ones = [sum(one >> bit & 1 for one in codes) for bit in range(64)]
    return max(abs(count - len(codes) / 2) for count in ones) / (len(codes) / 4) ** 0.5


def test_real_codes_and_padding_are_both_uniform(small_key, sealing_key, oracle):
    words = "abcdefgh"
    [block] = oracle.blocks(sealed(sealing_key, [" ".join(words)] * 300))
    keys = [oracle.key(block, word, trapdoor(small_key, word)) for word in words]
    real = {code(key, member.position) for key in keys for member in block.members}
    padding = {one for member in block.members for one in member.codes} - real
    assert (len(real), len(padding)) == (2400, 2400)
    assert max(bias(real), bias(padding)) < 6
    assert bias({one | (one >> 1 & one >> 2 & 1) for one in padding}) > 6  # The control.


def test_a_keywords_row_may_be_anywhere(small_key, oracle):
    gas = trapdoor(small_key, "gas")
    blocks = (oracle.blocks(sealed(small_key.public, ["gas", "price"]))[0] for _ in range(160))
    places = Counter(i for block in blocks for i, _ in oracle.matching_rows(block, "gas", gas))
    assert places.total() == 160
    assert sum((places[i] - 10) ** 2 / 10 for i in range(16)) < 65  # Passed once in 30 million.


def test_frequencies_do_not_show_in_sizes_or_tables(sealing_key, oracle):
    one_common = [f"common a{i}" for i in range(10)]
    all_rare = [f"b{i:06} {i % 4}" for i in range(10)]
    texts = [[text.ljust(20) for text in some] for some in (one_common, all_rare)]
    files = [sealed(sealing_key, some) for some in texts]
    assert (len(files[0]), files[0][:64]) == (len(files[1]), files[1][:64])
    tables = []
    for data in files:
        count, _, _, annex = struct.unpack_from("<4Q", data, 32)
        table = data[64 + count * 1824 + annex :][: 8 + 64 + 10 * 20]
        tables.append(table.replace(oracle.blocks(data)[0].salt, b""))
    assert tables[0] == tables[1]


def test_only_the_key_erases_a_deleted_messages_rows(archive, small_key, oracle, tmp_path):
    add(archive, small_key, *TEXTS)
    small_key.save(tmp_path / "work.key")
    secret = trapdoor(small_key, "w7")
    run("delete", "mail.lw", 7, cwd=tmp_path)
    err = run("compact", "mail.lw", status=3, cwd=tmp_path).err
    assert "1 open block(s)" in err
    assert "compact --key" in err
    assert "Residue:    1 open block" in run("info", "mail.lw", cwd=tmp_path).out
    [block] = stored_blocks(oracle, tmp_path)
    assert len(oracle.matching_rows(block, "w7", secret)) == 1
    assert (oracle.hits([block], "w7", secret), block.word_list) == (set(), b"")
    assert [one.position for one in block.members] == [*range(6), *range(7, 20)]
    assert archive.words(small_key).unlisted == archive.search(small_key.token("all"))

    assert "Settled 19 messages" in run("compact", "mail.lw", "--key", "work.key", cwd=tmp_path).out
    assert "Residue" not in run("info", "mail.lw", cwd=tmp_path).out
    [block] = stored_blocks(oracle, tmp_path)
    assert (block.rows, block.sealed, "w7" in oracle.words(block)[1]) == ([], 19, False)


def test_deleting_with_the_key_settles_only_the_blocks_that_it_touches(
    archive, small_key, sealing_key, oracle, tmp_path
):
    archive.add(lw.seal(list(map(lw.Document, TEXTS)), sealing_key))
    add(archive, small_key, "untouched")
    add(archive, small_key, "alone")
    small_key.save(tmp_path / "work.key")
    run("delete", "mail.lw", 7, 22, "--key", "work.key", cwd=tmp_path)
    untouched, settled = sorted(stored_blocks(oracle, tmp_path), key=lambda block: block.sealed)
    assert (untouched.is_settled, settled.is_settled, settled.sealed) == (False, True, 19)
    assert "w7" not in oracle.words(settled)[1]
    assert archive.info().hidden == 0


def test_the_residue_goes_with_a_blocks_last_message(archive, small_key, tmp_path):
    add(archive, small_key, "one", "two")
    archive.delete([1])
    with pytest.warns(UserWarning, match="compact --key"):
        archive.compact()
    archive.delete([2])
    run("compact", "mail.lw", cwd=tmp_path)
    assert list(tmp_path.glob("mail.lw/segments/*")) == []


def test_a_block_closes_before_each_limit(small_key, sealing_key, oracle, monkeypatch):
    def sizes(texts):
        batches = lw.seal(list(map(lw.Document, texts)), sealing_key, workers=0)
        return [oracle.blocks(batch.to_bytes())[0].sealed for batch in batches]

    with monkeypatch.context() as patch:
        patch.setattr(block_index, "MOST_KEYWORDS", 12)
        assert sizes([f"all a{i} b{i} c{i}" for i in range(7)]) == [3, 3, 1]
    with monkeypatch.context() as patch:
        patch.setattr(block_index, "_MOST_BODY_BYTES", 25_000)
        assert sizes(["a" + " " * 10_000] * 5) == [2, 2, 1]
    monkeypatch.setenv("LATTICEWORK_MEMORY_MB", "1")
    assert sizes(["a" + " " * 30_000] * 5) == [3, 2]


def test_a_full_block_holds_32768_messages(archive, small_key):
    lines = [lw.Document(f"n{i % 1000}") for i in range(32_769)]
    assert len(archive.add(lw.seal(lines, small_key))) == 32_769
    assert sorted(len(group.ids) for group in archive._store.groups()) == [1, 32_768]
    assert archive.search(small_key.token("n768")) == list(range(769, 32_770, 1000))


def test_a_flipped_bit_in_any_part_of_a_block_never_changes_an_answer(
    archive, small_key, sealing_key, tmp_path
):
    archive.add(lw.seal(list(map(lw.Document, TEXTS)), sealing_key))
    [segment] = tmp_path.glob("mail.lw/segments/*")
    tokens = [small_key.token(word) for word in ("even", "w20", "-all")]
    answers = archive.search_many(tokens), archive.words(small_key)
    rows, table, _, annex = struct.unpack_from("<4Q", segment.read_bytes(), 32)
    sizes = [64, rows * 1536, rows * 32, rows * 256, 20 * 128, annex - 20 * 128, 72, table - 72]
    sizes.append(segment.stat().st_size - sum(sizes))
    chosen, start = random.Random(3), 0
    for size in sizes:
        for place in chosen.sample(range(start, start := start + size), min(size, 24)):
            flip(segment, place, bit := chosen.randrange(8))
            damaged = lw.Archive.open(tmp_path / "mail.lw")
            with pytest.raises(lw.FormatError, match=segment.name):
                assert (damaged.search_many(tokens), damaged.words(small_key)) == answers
            with pytest.raises(lw.FormatError, match=segment.name):
                damaged.verify()
            flip(segment, place, bit)
    assert start == segment.stat().st_size


def test_settling_mends_a_damaged_block(archive, small_key, tmp_path):
    add(archive, small_key, *TEXTS)
    flip(next(tmp_path.glob("mail.lw/segments/*")), 1000)
    assert archive.compact(small_key) == 20
    archive.verify()


# The place from the start of the table, the new bytes, and the complaint.
@pytest.mark.parametrize(
    ("place", "new", "complaint"),
    [
        (0, b"\2", "too short"),
        (8 + 32, b"\3", "newer release"),
        (8 + 34, b"\3", "newer release"),
        (8 + 36, b"\1", "newer release"),
        (8 + 40, b"\x10", "number of rows"),
        (8 + 44, b"\3", "one block, whole"),
        (8 + 44, struct.pack("<I", 32_769), "numbers of messages"),
        (8 + 52, b"\1", "list lies past"),
        (8 + 56, b"\1", "list lies past"),
        (8 + 60, b"\1", "newer release"),
        (72, b"\1", "do not fit its index"),
        (72 + 16, b"\x0e", "number of codes"),
        (72 + 24, b"\x10", "belong to no block"),
        (72 + 32, b"\1", "positions"),
        (72 + 36, b"\2", "positions"),
        (72 + 40 + 32, b"\2", "do not fit its index"),
    ],
)
def test_a_right_checksum_does_not_excuse_a_wrong_table(small_key, place, new, complaint):
    data = sealed(small_key, ["a", "b"])
    table_at = 64 + 2 * 128
    changed = data[: table_at + place] + new + data[table_at + place + len(new) : -16]
    with pytest.raises(lw.FormatError, match=complaint):
        lw.SealedBatch.from_bytes(changed + closed(changed[:64] + changed[table_at:])[-16:])


def test_unsorted_codes_are_refused(small_key):
    [batch] = lw.seal([lw.Document("a")], small_key)
    [codes] = batch._index.codes
    codes[:16] = bytes(codes[8:16]) + bytes(codes[:8])
    with pytest.raises(lw.FormatError, match="codes are out of order"):
        lw.SealedBatch.from_bytes(batch.to_bytes())


def test_a_word_list_that_does_not_open_leaves_its_messages_unlisted(archive, small_key):
    first, second = (next(iter(lw.seal(list(map(lw.Document, TEXTS)), small_key))) for _ in "ab")
    second._index = second._index._replace(word_list=first._index.word_list)
    archive.add([first, second])
    words = archive.words(small_key, "e")
    assert (words, words.unlisted) == (["even"], list(range(21, 41)))
