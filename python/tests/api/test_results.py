"""Lists of hits: their order, pages, snippets, copies, columns and counts, and saved files."""

import csv
import io
import json

import pytest

import latticework as lw
from attached_files import carrier, lines_in_pdf, part, pdf
from latticework._search import reader
from support import add, message, run

FIRST = message("x " * 80 + "the gas  price\nrose " + "y " * 80, "=1+1", "Desk <DESK@example.com>")
MAIL = [
    ("inbox", b"Message-ID: <1@example.com>\n" + FIRST),
    ("sent", message("gas", "Earlier", "audit@example.com", "14 May 2001 17:00:00 +0200")),
    ("sent", b"Message-ID: <2@example.com>\n" + FIRST.replace(b"\n", b"\r\n")),
    ("inbox", carrier(part(pdf(lines_in_pdf(b"Deep down the gas flows")), "a.pdf"))),
    ("inbox", message("price of gas", "Later", date="2 Jun 2001 09:00:00 +0000")),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory, key):
    folder = tmp_path_factory.mktemp("results")
    key.save(folder / "k.key")
    archive = lw.Archive.create(folder / "a.lw", key.public)
    documents = [lw.Document(data, folders=[name]) for name, data in MAIL]
    archive.add(lw.seal([*documents, *(lw.Document(f"n={n}") for n in range(20))], key))
    return folder


@pytest.fixture(params=["opened", "from the block's summaries"])
def hits(request, home, key, monkeypatch):
    if request.param != "opened":
        monkeypatch.setattr(reader, "_FIRST_HITS", 0)
    return lambda query="gas", **options: lw.Archive.open(home / "a.lw").hits(query, key, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sort": "date"}, [2, 1, 3, 5, 4]),  # By the instant, and those with no date last.
        ({"sort": "-date"}, [5, 3, 1, 2, 4]),
        ({"sort": "-id", "offset": 1, "limit": 2}, [4, 3]),
        ({"sort": "date", "unique": True, "offset": 1}, [1, 5, 4]),
        ({"query": '"gas price"', "offset": 1}, [3]),
        ({"query": 'gas -"gas price"', "sort": "-date", "limit": 2}, [5, 2]),
        ({"offset": 9}, []),
    ],
)
@pytest.mark.parametrize("detail", ["document", "summary", "id"])
def test_order_and_pages(hits, options, expected, detail):
    assert [hit.id for hit in hits(detail=detail, **options)] == expected


def test_copies_are_folded_and_counted_once(hits):
    assert [hit.copies for hit in hits(unique=True)] == [(3,), (), (), ()]
    assert [*hits().count_by("from").items()] == [("desk@example.com", 4), ("audit@example.com", 1)]
    assert hits(unique=True).count_by("folder") == {"inbox": 3, "sent": 1}
    assert [*hits().count_by("month").items()] == [("2001-05", 3), ("2001-06", 1), (None, 1)]
    assert hits('"gas price"').count_by("month") == {"2001-05": 2}


def test_snippets_mark_the_terms_also_in_a_file(hits):
    first, _, filed = (hit.snippet for hit in hits('"gas price" OR ~flow', snippets=True))
    assert [first.text[start:end] for start, end in first.marks] == ["gas price"]
    assert (first.text[0], first.text[-1], len(first.text) < 170) == ("…", "…", True)
    assert filed == lw.Snippet("Deep down the gas flows", ((18, 23),))


def test_fields(hits):
    [hit] = hits("flows", fields=["id", "To", "attachments", "cc", "folder"])
    expected = [4, "team@example.com", ["a.pdf"], None, "inbox"]
    assert [*hit.fields.values()] == expected
    assert [hit.fields for hit in hits("n:7", fields=["n"])] == [{"n": "7"}]
    for name in ("subjet", "nothing"):
        with pytest.raises(lw.QueryError, match=f"field {name}"):
            list(hits(fields=[name]))


@pytest.mark.parametrize("wrong", [{"sort": "size"}, {"offset": -1}, {"fields": "id"}])
def test_wrong_arguments(hits, wrong):
    with pytest.raises(lw.InputError):
        hits(**wrong)


def test_the_command_line(home):
    def search(*options, status=0):
        return run("search", "a.lw", "--key", "k.key", *options, cwd=home, status=status)

    table = search("gas", "--format", "csv", "--sort", "-date", "--unique", "--offset", 1).out
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [(x["id"], x["subject"], x["copies"]) for x in rows][:2] == [
        ("1", "'=1+1", "3"),
        ("2", "Earlier", ""),
    ]
    out = search("flows", "--format", "json", "--fields", "id,attachments", "--snippets").out
    expected = {"id": 4, "attachments": ["a.pdf"], "snippet": "Deep down the gas flows"}
    assert json.loads(out) == expected
    assert search("gas", "--count-by", "folder").out == "3  inbox\n2  sent\n"
    assert search("flow").err == "0 hits. ~flow would also find flows.\n"
    assert "Deep down" in search("flow", "--stem", "english", "--snippets").out
    assert "no option" in search("gas", "--count-by", "month", "--limit", 1, status=2).err
    run("show", "a.lw", 4, "--key", "k.key", "--save-attachments", "files", cwd=home)
    assert (home / "files" / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t=", "\r=", "a;=", "a\n=", "＝"])
def test_no_cell_is_a_formula_whatever_the_separator(start):
    lw.write_csv([{f"{start}A1": f"{start}SUM(A1)", "n": "-3.5"}], file := io.StringIO())
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(file.getvalue()), delimiter=separator):
            formulas = [x for x in row if x.lstrip()[:1] in tuple("=+-@＝")]
            assert formulas in ([], ["-3.5"])
    assert file.getvalue().endswith(",-3.5\n")


def test_no_name_leaves_the_folder_or_overwrites_a_file(tmp_path):
    names = "../../up.txt", "/etc/abs.txt", "..", ".profile", "link", "-rf", "a" * 400 + ".pdf"
    parts = [part(b"%d" % n, name) for n, name in enumerate([*names, "up.txt"])]
    parts.append(b"Content-Disposition: attachment; filename*=utf-8''..%5Cc%00%0A.txt\n\nlast")
    (folder := tmp_path / "deep" / "out").mkdir(parents=True)
    (folder / "link").symlink_to(tmp_path / "target")
    document = lw.Document(carrier(*parts))
    paths = lw.save_attachments(document, folder)
    assert [path.name for path in paths] == [
        *("up.txt", "abs.txt", "attachment", "profile", "link (2)", "rf", "a" * 160 + ".pdf"),
        *("up (2).txt", "c__.txt"),
    ]
    assert [path.read_bytes() for path in paths] == [one.data for one in document.attachments()]
    assert lw.save_attachments(document, folder) == paths
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(paths)
    assert {path.parent for path in paths} == {folder}


def test_seal_counts_what_it_could_not_read(tmp_path, key):
    archive = lw.Archive.create(tmp_path, key.public)
    add(archive, key, FIRST)
    document = lw.Document(carrier(part(b"%PDF-1.4"), part(b"\0\1\2")), identity="")
    totals = archive.ingest(lw.seal([document], key.public))
    assert totals.unread == {"damaged": 1, "of a format that is not read": 1}
    assert archive.search(key.token("has:unread")) == [2]
    assert not archive.ingest(lw.seal([document], key.public)).unread
