"""What cannot be answered is an error, never an answer to another question."""

import pytest

import latticework as lw
from latticework import abe
from latticework._query import parse
from latticework._search import field_check
from support import add, message, run


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key.save("work.key")
    archive = lw.Archive.create("mail.lw", key.public)
    add(archive, key, message("Raptor 4607."), message("Raptor.", sender="risk@example.com"))
    return archive


def ids(archive, key, query):
    return [document.id for document in archive.find(query, key)]


@pytest.mark.parametrize(
    "query",
    [
        *("raptor ONEAR/5 ljm", "raptor NEAR~5 ljm", "a w/3 b", "a AROUND(3) b"),
        *("subject:500..599", "500..599", "name:a..c"),
        *("status>499", "status!=200", "size:<5MB", "status:[500 TO 599]"),
        *('"gas price"~5', "raptor~", "gas ~0.8", "gas^2", "gas|power", "gas&&power", "a XOR b"),
        *("gas !power", "gas \N{EN DASH}power", "{gas power}", "path:/a.+b/"),
        *("from:a@example.com,b@example.com", "status:5xx", "status:-500", "raptor /5 ljm"),
    ],
)
def test_syntax_that_is_not_supported_is_an_error(query):
    with pytest.raises(lw.QueryError, match=r"is not supported\n.*\n +\^"):
        parse(query)


@pytest.mark.parametrize(
    "query",
    [
        *("near", '"NEAR"', "near miss", 'status:"500..599"', "date:2001..2002", "10.0.0.1", "w/o"),
        *("from:<a@example.com>", "to:t..o@example.com", "path:/var/log/", "path:../a", "wait..."),
        *(
            "id:1..2@example.com",
            "http://example.com/~a?b>1",
            "AT&T",
            "+4420",
            "help!",
            "level=error",
        ),
    ],
)
def test_text_that_only_resembles_it_is_searched_for(query):
    assert parse(query).keywords


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("raptor -form:risk@example.com", "from: is probably meant"),
        ("raptor OR subjet:note", "subject: is probably meant"),
        ("-attachment:pdf", "filename:NAME"),
        ("before:2001", "date:..2001"),
    ],
)
def test_a_mistaken_field_is_an_error(archive, key, query, hint):
    for call in (lambda: archive.find(query, key), lambda: key.token(query)):
        with pytest.raises(lw.QueryError, match="field") as caught:
            call()
        assert hint in caught.value.hint
    assert run("search", "mail.lw", query, "--key", "work.key", "--count", status=2).out == ""


def test_a_field_counts_once_any_message_has_it(archive, key, monkeypatch):
    with pytest.raises(lw.QueryError, match=r"no message in mail\.lw has a field level:"):
        archive.find("raptor -level:debug", key)
    assert ids(archive, key, 'raptor -"level":debug') == [1, 2]
    add(archive, key, "level=info form=1040")
    assert ids(archive, key, "raptor -level:debug") == [1, 2]
    assert (ids(archive, key, "form:1040"), ids(archive, key, "form:w2")) == ([3], [])
    assert archive.search(key.token('"form":1040 level:info')) == [3]

    add(archive, key, *["filler"] * 10)
    monkeypatch.setattr(field_check, "_MOST_OPENED", 2)
    assert ids(archive, key, "level:info") == [3]  # A hit is evidence enough.
    with pytest.raises(lw.QueryError, match="none of 1 messages has a field level:"):
        archive.find("level:debug", key)


def test_locked_mail_may_have_any_field(archive, key):
    policy = abe.Policy(abe.setup({"counsel": bool}).public, "counsel")
    archive.add(lw.seal([lw.Document("level=info")], key.public, policy=policy))
    assert ids(archive, key, "level:debug") == []
    with pytest.raises(lw.QueryError, match="mail has no field form:"):
        archive.find("form:desk", key)


def test_export_does_not_take_an_id_for_a_word(archive, tmp_path):
    line = "export", "mail.lw", "--key", "work.key", "-o"
    assert "--id 2" in run(*line, "none", "2", status=2).err
    assert "no message 4607" in run(*line, "none", "--id", "4607", status=1).err
    run(*line, "by-id", "--id", "2", "--id", "2")
    run(*line, "by-word", '"4607"')
    assert sorted(str(x.relative_to(tmp_path)) for x in tmp_path.rglob("*.eml")) == [
        "by-id/2.eml",
        "by-word/1.eml",
    ]


def test_ids_survive_a_reseal_in_several_runs(archive, key, other_key):
    master = abe.setup({"team": ["a", "b"]})
    other_key.public.save("new.pub")
    for team in "ab":
        abe.issue(master, {"team": team}).save(f"{team}.key")

    def lock(text, team, **options):
        policy, document = (
            abe.Policy(master.public, f"team = {team}"),
            lw.Document(text, identity=""),
        )
        return archive.add(lw.seal([document], key.public, policy=policy), **options)

    def reseal(*options, status):
        line = "reseal", "mail.lw", "--key", "work.key", "--to", "new.pub", "--into", "new.lw"
        return run(*line, *options, status=status)

    assert lock("n3", "a") + lock("n4", "b") + add(archive, key, "n5") == [3, 4, 5]
    assert lock("n6", "a") + lock("n7", "b") == [6, 7]
    assert "Not copied: 4 messages" in reseal(status=3).out
    new = lw.Archive.open("new.lw")
    with pytest.raises(lw.NotFound, match="message 3 was not copied"):
        new.fetch([3])
    assert "Deleted:    0\n" in run("info", "new.lw").out

    archive.delete([7])
    assert lock("n5", "a", replace=True) + add(archive, key, "n9") == [8, 9]
    reseal("--attributes", "a.key", "--replace", status=3)
    reseal("--attributes", "b.key", status=0)
    new.verify()
    for number, word in ((3, "n3"), (4, "n4"), (6, "n6"), (8, "n5"), (9, "n9")):
        assert new.search(other_key.token(word)) == [number]
    assert (new.search(other_key.token("*")), new._store.last_id()) == ([1, 2, 3, 4, 6, 8, 9], 9)
    with pytest.raises(lw.NotFound, match="message 7 has been deleted"):
        new.fetch([7])
