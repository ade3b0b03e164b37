"""Malformed files whose checksums are right, of the kinds that fuzzing has shown to get through."""

import json
import struct

import pytest

import latticework as lw
from latticework._formats import row_file
from latticework._formats.header import HEADER_BYTES, Kind, checksum, payload_of, wrap
from latticework._http import protocol
from latticework._index.kinds import open_segment
from latticework._store.credentials import CredentialFile
from latticework._store.snapshot import State
from properties import golden


@pytest.fixture
def segment():
    return golden.archives()["ntru-2048.lw"].segment


def state_of(segment, next_id, messages, *hidden):
    entry = struct.pack("<16sQQQ16s", *segment.entry._replace(messages=messages))
    ids = struct.pack(f"<{len(hidden)}Q", *hidden)
    payload = struct.pack("<QQQ", next_id, 1, len(hidden)) + entry + ids
    return State.from_bytes(wrap(Kind.CATALOGUE, segment.header, payload), "it")


@pytest.mark.parametrize("missing", [1, 8, 16])
def test_a_checksum_cannot_overlap_the_header(segment, missing):
    whole = wrap(Kind.PAGE, segment.header, b"")
    assert payload_of(Kind.PAGE, whole, "it") == b""
    start = whole[: HEADER_BYTES - missing]
    with pytest.raises(lw.FormatError, match="truncated"):
        payload_of(Kind.PAGE, start + checksum(start), "it")


def test_a_state_may_hide_every_message(segment):
    state = state_of(segment, 3, 2, 1, 2)
    assert (state.messages, state.deleted) == (0, {1, 2})


@pytest.mark.parametrize(
    ("numbers", "problem"),
    [
        ((0, 0), "ids are out of order"),
        ((9, 4, 2, 1), "ids are out of order"),
        ((9, 4, 2, 2), "ids are out of order"),
        ((9, 4, 0), "ids are out of order"),
        ((9, 4, 9), "ids are out of order"),
        ((9, 1, 1, 2), "numbers of messages are impossible"),
        ((9, 9), "numbers of messages are impossible"),
        ((9, 9, 1), "numbers of messages are impossible"),
        ((2**63, 2), "numbers of messages are impossible"),
    ],
)
def test_a_state_with_impossible_numbers_is_refused(segment, numbers, problem):
    with pytest.raises(lw.FormatError, match=f"it is malformed: its {problem}"):
        state_of(segment, *numbers)


@pytest.mark.parametrize("table", [(1, 2, 3, 2), (1, 2, 2**63, 2), (1, 1, 1, 2), (2, 1, 1, 2)])
def test_a_segment_is_not_cut_by_a_table_that_is_out_of_order(segment, table, tmp_path):
    data = row_file.to_bytes(Kind.SEGMENT, segment.header, segment.rows, struct.pack("<4Q", *table))
    (tmp_path / "segment").write_bytes(data)
    entry = segment.entry._replace(checksum=data[-16:])
    opened = open_segment(tmp_path / "segment", segment.header, entry)
    for cut in (lambda: [*opened.without(())], lambda: opened.rows_from(1)):
        with pytest.raises(lw.FormatError, match="its messages are out of order"):
            cut()


_ABSENT, _DAMAGE, _CAPSULE, _DIGEST = 0, 2, 3, 4


@pytest.mark.parametrize(
    "pieces",
    [
        [(_ABSENT, 1, b"x")],
        [(_DAMAGE, 1, b"\xff")],
        [(_DIGEST, 2, bytes(32)), (_ABSENT, 1, b"")],
        [(_DIGEST, 1, bytes(32)), (_DIGEST, 1, bytes(32)), (_ABSENT, 1, b"")],
        [(_DIGEST, 1, b""), (_ABSENT, 1, b"")],
        [(_ABSENT, 1, b""), (_DIGEST, 2, bytes(32))],
        [(_CAPSULE, 1, b"x"), (_ABSENT, 1, b"")],
    ],
)
def test_a_page_with_stray_pieces_is_refused(segment, pieces):
    payload = b"".join(struct.pack("<BQI", *head, len(data)) + data for *head, data in pieces)
    with pytest.raises(lw.FormatError, match="pieces that are not those of its messages"):
        protocol.read_page(wrap(Kind.PAGE, segment.header, payload), "it", segment.header.rule)


_ONE = {"name": "a", "roles": ["read"], "created": "2001-05-14T09:00:00Z", "sha256": "0" * 64}


def credentials_in(folder, listed, header=None):
    data = wrap(Kind.CREDENTIALS, header, json.dumps(listed).encode())
    (folder / "credentials").write_bytes(data)
    return CredentialFile(folder).by_hash()


@pytest.mark.parametrize(
    "change",
    [
        {"name": "a;b"},
        {"name": "a\n"},
        {"name": None},
        {"roles": {"admin": False}},
        {"roles": ["root"]},
        {"created": "\x1b[2J"},
        {"sha256": 0},
        {"sha256": ""},
        {"more": 1},
    ],
)
def test_a_credential_with_a_bad_field_is_refused(tmp_path, change):
    with pytest.raises(lw.FormatError, match="not a list of valid credentials"):
        credentials_in(tmp_path, [_ONE | change])


def test_credentials_are_a_list_without_repeats_under_a_blank_header(tmp_path, segment):
    assert credentials_in(tmp_path, [_ONE]) == {"0" * 64: ("a", ("read",), _ONE["created"], None)}
    with pytest.raises(lw.FormatError, match="not a list of valid credentials"):
        credentials_in(tmp_path, {})
    for change in ({"name": "b", "roles": ["admin"]}, {"sha256": "1" * 64}):
        with pytest.raises(lw.FormatError, match="share a name or a hash"):
            credentials_in(tmp_path, [_ONE, _ONE | change])
    with pytest.raises(lw.FormatError, match="blank header"):
        credentials_in(tmp_path, [_ONE], segment.header)
