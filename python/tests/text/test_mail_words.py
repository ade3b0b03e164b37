import hashlib
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latticework._base.errors import InputError
from latticework._text import utf8
from latticework._text.keywords.unicode_14 import is_assigned
from latticework._text.keywords.words import RULE_VERSION, fold, keywords, readings, runs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Gas, gas and GAS prices", "gas and prices"),
        ("o'reilly snake_case e-mail 3.5", "o reilly snake case e mail 3 5"),
        ("Brücke BRU\u0308CKE Gruß", "brucke gruss"),
        ("İstanbul Tiếng Việt", "istanbul tieng viet"),
        ("Οδυσσεύς ΟΔΥΣΣΕΎΣ", "οδυσσευσ"),
        ("søn Łódź", "søn łodz"),
        ("Йод ёж", "йод ёж"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("ﬁle Ｆｕｌｌ x²", "file full x2"),
        ("大阪で", "大 大阪 阪 阪で で"),
        ("ｶﾞｽ", "ガ ガス ス"),
        ("한국", "한 한국 국"),
        ("ไทย", "ไ ไท ท ทย ย"),
        ("abc大阪2001。京", "abc 大 大阪 阪 2001 京"),
        ("葛\U000e0100飾", "葛 葛飾 飾"),
        ("\u2764\ufe0flove don\u00b4t", "love don t"),
        ("a\udc80b\x00c", "a b c"),
        ("a\U0001e030b \U00031350", "a b"),  # Letters since Unicode 15.
        ("ılık ILIK", "ılık ilik"),
        ("كَتَبَ كـتـاب", "كَتَبَ كـتـاب كتب كتاب"),
        ("שָׁלוֹם", "שָׁלוֹם שלום"),
        ("con\u00adtract a\u2060b", "con tract a b contract ab"),
        ("ລາວ", "ລາວ ລ ລາ າ າວ ວ"),
        ("", ""),
        ("?! …", ""),
    ],
)
def test_keywords(text, expected):
    assert keywords(text) == expected.split()


@pytest.mark.parametrize("letter", ["x", "ж"])
def test_a_long_word_is_cut(letter):
    assert keywords(f"{letter * 400} end {letter * 64}") == [letter * 64, "end"]


def test_an_unspaced_run_is_not_cut():
    assert keywords("あ" * 100 + "大阪")[-3:] == ["大", "大阪", "阪"]


def test_only_text_has_keywords():
    with pytest.raises(InputError, match="not bytes"):
        keywords(b"gas")


@pytest.mark.may_skip
@pytest.mark.skipif(unicodedata.unidata_version != "14.0.0", reason="needs Python's Unicode 14")
def test_the_table_is_unicode_14():
    assert all(
        is_assigned(point) == (unicodedata.category(chr(point)) != "Cn")
        for point in range(sys.maxunicode + 1)
    )


def test_the_rule_is_the_one_that_archives_were_sealed_with():
    planes = (*range(0x33000), *range(0xE0000, 0xE0200))
    text = " ".join(f"{chr(point)}a{chr(point)}\u0301" for point in planes)
    lines = [f" {' '.join(runs(*reading))} ".encode() for reading in readings(text)]
    digests = [hashlib.sha256(line).hexdigest()[:32] for line in lines]
    assert len(digests) == RULE_VERSION
    assert digests == ["678e03e583773ebb955eecdd17762644", "fd9943496ee088262e7cb3ad08338538"]


@given(st.text(st.characters(max_codepoint=127)))
def test_the_ascii_path_agrees_with_the_general_one(text):
    assert runs(text) == runs(text + "\u00a0")


@given(st.text("aжо\u0301\u0316\u0327\u0345\u0f73\uff9e", min_size=40, max_size=90))
def test_piles_of_marks_are_ordered_as_unicode_orders_them(text):
    text = "ж" + "\u0301\u0316" * 20 + text
    assert fold(text) == fold(unicodedata.normalize("NFKC", text))


@given(st.text("ab é\u0301<\u0338大阪。,"))
def test_cutting_text_into_pieces_changes_nothing(text):
    expected = keywords(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utf8, "PIECE_BYTES", 2)
        assert keywords(text) == expected


@given(st.text())
def test_a_keyword_finds_itself(text):
    for keyword in keywords(text):
        assert keyword in keywords(keyword)
