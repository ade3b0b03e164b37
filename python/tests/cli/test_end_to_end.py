"""Whole mailboxes through the commands, against a plain-text search that shares no code."""

import csv
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest

import latticework as lw
import plain_search
from _latticework_datasets import synthetic
from expanding_search import ExpandingInventor
from shared_data import SHARED, needs_shared
from support import run


def check_queries(archive, key, queries, paths):
    """Return the candidates of each query."""
    assert sum(bool(expected) for _, expected in queries) > 0.6 * len(queries)
    all_hits = archive.search_many([key.token(text) for text, _ in queries])
    for (text, expected), hits in zip(queries, all_hits, strict=True):
        found = {paths[number] for number in hits}
        if not hits.exact:
            assert found >= expected, text
            found = {paths[document.id] for document in archive.find(text, key)}
        assert found == expected, text
    return all_hits


def check_mailbox(root, folder, key, *options):
    """Return the archive's size over the mail's."""
    if not (folder / "work.key").exists():
        key.save(folder / "work.key")
        key.public.save(folder / "work.pub")
    mails = plain_search.load(root)
    # Each body holds its path, so the name of the temporary folder must not count in its size.
    run("seal", root.relative_to(folder), *options, "--into", "mail.lw", cwd=folder)
    listing = run("search", "mail.lw", "*", "--key", "work.key", "--format", "json", cwd=folder)
    paths = {hit["id"]: folder / hit["source"] for hit in map(json.loads, listing.out.splitlines())}
    assert sorted(paths.values()) == sorted(mail.path for mail in mails)

    run("export", "mail.lw", "*", "--key", "work.key", "-o", "out", cwd=folder)
    for number, path in paths.items():
        assert (folder / "out" / f"{number}.eml").read_bytes() == path.read_bytes()

    archive = lw.Archive.open(folder / "mail.lw")
    check_queries(archive, key, queries := plain_search.varied_queries(mails, 200), paths)
    for text, expected in queries[::25]:
        out = run("search", "mail.lw", text, "--key", "work.key", "--format", "ids", cwd=folder).out
        assert {paths[int(number)] for number in out.split()} == expected, text
    archive.close()
    ratio = size_of(folder / "mail.lw") / size_of(root)
    for name in ("mail.lw", "out"):
        shutil.rmtree(folder / name)
    return ratio


def test_generated_mail_with_a_row_for_each_pair(tmp_path, key):
    synthetic.write(tmp_path / "maildir", 400)
    check_mailbox(tmp_path / "maildir", tmp_path, key, "--to", "work.pub", "--index", "pairs")


@needs_shared
def test_a_real_enron_mailbox(tmp_path, key):
    with tarfile.open(SHARED / "enron-sample.tar.xz", "r|xz") as sample:
        for member in sample:
            if member.isfile() and member.name.startswith("maildir/allen-p/"):
                (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / member.name).write_bytes(sample.extractfile(member).read())
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 3034
    mailbox = tmp_path / "maildir" / "allen-p"
    assert check_mailbox(mailbox, tmp_path, key, "--to", "work.pub") <= 20
    assert check_mailbox(mailbox, tmp_path, key, "--key", "work.key") <= 2.8


@needs_shared
@pytest.mark.parametrize("corpus", ["mail-formats", "mail-cases"])
def test_every_expected_row_holds_in_an_archive(tmp_path, key, corpus):
    with (SHARED / corpus / "expected.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    archive = lw.Archive.create(tmp_path, key.public)
    names = {row["file"] for row in rows}
    ids = {
        name: archive.add(lw.seal(lw.read(SHARED / corpus / name), key.public)) for name in names
    }
    assert len(rows) > 30
    for row in rows:
        query = (
            row.get("query")
            or {"body": "", "from": "from:", "subject": "subject:"}[row["where"]] + row["word"]
        )
        found = {document.id for document in archive.find(query, key)}
        positions = {at for at, number in enumerate(ids[row["file"]], 1) if number in found}
        if corpus == "mail-cases":
            assert bool(positions) == (row["match"] == "yes"), row
        else:
            assert positions == set(map(int, row["messages"].split(","))), row


@pytest.fixture(scope="module")
def sample():
    """The bytes of each file of the Enron sample, and the same as the oracle parses them."""
    with tarfile.open(SHARED / "enron-sample.tar.xz", "r|xz") as members:
        files = {Path(one.name): members.extractfile(one).read() for one in members if one.isfile()}
    return files, [plain_search.parse(path, path.parts[:-1], data) for path, data in files.items()]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@needs_shared
def test_the_whole_enron_sample_in_blocks(tmp_path, key, sample):
    files, mails = sample
    key.save(tmp_path / "work.key")
    key.public.save(tmp_path / "work.pub")
    run("seal", SHARED / "enron-sample.tar.xz", "--to", "work.pub", "--into", "a", cwd=tmp_path)
    archive, paths = lw.Archive.open(tmp_path / "a"), dict(enumerate(files, 1))
    mail_bytes = sum(map(len, files.values()))
    assert size_of(tmp_path / "a") <= 10 * mail_bytes
    queries = plain_search.varied_queries(mails, 200)
    candidates = check_queries(archive, key, queries, paths)

    gone, tokens = range(5, len(files), 50), [key.token(text) for text, _ in queries]
    left = [[number for number in hits if number not in gone] for hits in candidates]
    archive.delete(gone)
    assert archive.search_many(tokens[:60]) == left[:60]
    run("compact", "a", status=3, cwd=tmp_path)
    assert archive.search_many(tokens[:60]) == left[:60]
    run("compact", "a", "--key", "work.key", cwd=tmp_path)
    assert size_of(tmp_path / "a") <= 2.5 * mail_bytes
    assert archive.search_many(tokens) == left

    expanding = plain_search.varied_queries(mails, 200, inventor=ExpandingInventor)
    assert sum(bool(expected) for _, expected in expanding) > 180
    for text, expected in expanding:
        found = {paths[hit.id] for hit in archive.hits(text, key, detail="id")}
        assert found == expected - {paths[number] for number in gone}, text


@needs_shared
def test_the_whole_enron_sample_in_a_packed_index(tmp_path, key, packed_key, sample):
    (files, mails), source = sample, SHARED / "enron-sample.tar.xz"
    packed_key.public.save(tmp_path / "packed.pub")
    done = run("seal", source, "--to", "packed.pub", "--into", "mail.lw", cwd=tmp_path)
    pairs = int(re.search(r"([\d,]+) pairs", done.out)[1].replace(",", ""))
    assert 3360 * pairs >= 30 * size_of(tmp_path / "mail.lw" / "segments")
    archive = lw.Archive.open(tmp_path / "mail.lw")
    documents = archive.find("*", packed_key)
    assert [document.data for document in documents] == list(files.values())
    queries = plain_search.varied_queries(mails, 200)
    check_queries(archive, packed_key, queries, dict(enumerate(files, 1)))
