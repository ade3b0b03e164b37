"""Counts that fill in while the page asks."""

import pytest

import latticework as lw
from latticework._review import hit_set
from latticework._review.counts import counts_of
from latticework._review.desk import Desk
from latticework._review.known_mail import KnownMail
from review_page import mailbox
from support import message


@pytest.fixture
def desk(tmp_path, key, monkeypatch):
    monkeypatch.setattr(hit_set, "_STEP", 8)
    monkeypatch.setattr(hit_set, "_ASKED_TOGETHER", 50)
    archive = lw.Archive.create(tmp_path, key.public)
    odd = lw.Document(
        message("gas price", sender='"A*" <"o r"@example.com>'), folders=['a "b" (c)']
    )
    archive.add(lw.seal([*mailbox(), odd, lw.Document('user="x*y" gas price')], key))
    return Desk(archive, key, None, None)


@pytest.mark.parametrize("query", ["price", '"gas price"'])
def test_counts_are_partial_until_they_equal_the_archive_s(desk, query):
    known, seen = KnownMail(), []
    hit_set.HitSet(desk, known, "folder:sent").advance(60, lambda: False)  # Some are known already.
    hits = hit_set.HitSet(desk, known, query)
    while not (counts := counts_of(hits, known))["complete"]:
        assert sum(one["count"] for one in counts["senders"]) == counts["counted"]
        assert hits.listing("date", "copies").fold == "none"
        seen.append(counts["counted"])
        hits.advance(60, lambda: True)
    assert (len(set(seen)) > 3, seen == sorted(seen)) == (True, True)
    results = desk.hits(query, detail="id", sort="date")
    assert hits.listing("date", "none").firsts.tolist() == [hit.id for hit in results]
    months = {x["label"]: x["count"] for x in counts["months"] if x["count"]}
    assert months | {None: 1} == results.count_by("month")
    for one in (*counts["folders"], *counts["senders"], *counts["months"]):
        assert len([*desk.hits(f"{query} {one['term']}")]) == one["count"] or not one["term"], one


def test_messages_may_be_deleted_meanwhile(desk):
    hits = hit_set.HitSet(desk, KnownMail(), "*")
    hits.advance(60, lambda: True)
    desk.archive.delete([5, 100, 126])
    hits.advance(60, lambda: False)
    assert (hits.is_complete, len(hits.listing("from", "none").firsts)) == (True, 123)


def test_an_address_opens_only_with_its_key(desk, tmp_path, other_key):
    address = desk.sealed("tag:privileged")
    assert (desk.unsealed(address), len(desk.sealed("a"))) == ("tag:privileged", len(address))
    other = Desk(lw.Archive.create(tmp_path / "b", other_key.public), other_key, None, None)
    with pytest.raises(lw.InputError, match="another archive"):
        other.unsealed(address)
