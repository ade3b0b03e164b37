"""`abe` as a program uses it: shapes, errors, files and byte strings."""

import os
import pickle
import stat

import numpy as np
import pytest

import latticework as lw
from latticework import abe
from peks_oracle import closed

SCHEMA = {"team": ["legal", "audit"], "contractor": bool, "level": {"from": 1, "to": 3}}
COUNSEL = {"team": "legal", "contractor": False, "level": 2}
MEBIBYTE = 1 << 20


@pytest.fixture(scope="module")
def master():
    return abe.setup(SCHEMA)


@pytest.fixture(scope="module")
def counsel(master):
    return abe.issue(master, COUNSEL)


def test_one_bad_capsule_costs_the_others_nothing(master, counsel):
    good, session = abe.encapsulate(master.public, "team = legal")
    locked, _ = abe.encapsulate(master.public, "team = audit")
    foreign, _ = abe.encapsulate(abe.setup(SCHEMA).public, "team = legal")
    data = good.to_bytes()
    flipped = data[:-1] + bytes([data[-1] ^ 1])
    unreduced = data[:64] + b"\xff" * (len(data) - 64)
    bad = [
        (locked, lw.AccessDenied, "do not satisfy the policy 'team = audit'"),
        (foreign, lw.KeyMismatch, f"for authority {foreign.key_id[:8]}, but the key is from"),
        (flipped, lw.FormatError, "damaged, or was forged"),
        (unreduced, lw.FormatError, "damaged, or was forged"),
        (data[:-1], lw.FormatError, "truncated"),
        (data + b"x", lw.FormatError, "its size does not fit"),
        (data[:36], lw.FormatError, "truncated"),
        (b"", lw.FormatError, "truncated"),
        (master.public.to_bytes(), lw.FormatError, "an authority's public key, not a capsule"),
        (data[:8] + b"\x03" + data[9:], lw.FormatError, "format version 3"),
    ]
    for item, error, message in bad:
        with pytest.raises(error, match=message):
            abe.decapsulate(counsel, item)
    batch, errors = [good, *(item for item, _, _ in bad), memoryview(data)], {}
    found = abe.decapsulate(counsel, iter(batch), on_error=errors.__setitem__)
    assert found == [session, *[None] * len(bad), session]
    assert [*map(type, errors.values())] == [error for _, error, _ in bad[1:]]
    assert [*errors] == [*range(2, len(bad) + 1)]
    with pytest.warns(UserWarning, match="item 1 was not opened: the capsule is damaged") as caught:
        assert abe.decapsulate(counsel, [good, flipped]) == [session, None]
    assert caught[0].filename == __file__


def test_shapes(master, counsel):
    auditor = abe.issue(master, COUNSEL | {"team": "audit"})
    capsule, session = abe.encapsulate(master.public, "team = legal")
    assert abe.decapsulate([counsel, auditor], capsule) == [session, None]
    assert abe.decapsulate([auditor, counsel], [capsule] * 2) == [[None] * 2, [session] * 2]
    assert (abe.decapsulate(counsel, []), abe.decapsulate([], [capsule])) == ([], [])
    assert abe.encapsulate(master.public, "team = legal")[1] != session
    assert (capsule.policy, capsule.key_id) == ("team = legal", master.key_id)


@pytest.mark.parametrize("size", [0, 1, MEBIBYTE - 1, MEBIBYTE, 2 * MEBIBYTE + 1])
def test_byte_strings_of_any_size(master, counsel, size):
    data, policy = os.urandom(size), abe.Policy(master.public, "level >= 2")
    sealed = abe.encrypt(master.public, policy, data)
    assert len(sealed) == policy.nbytes + size + 16 * max(1, -(-size // MEBIBYTE))
    assert abe.decrypt(counsel, sealed) == abe.decrypt(counsel, np.frombuffer(sealed, "B")) == data
    other = abe.encrypt(master.public, "level > 2", data)
    assert abe.decrypt(counsel, [other, sealed]) == [None, data]
    with pytest.raises(lw.AccessDenied):
        abe.decrypt(counsel, other)


def test_chunks_cannot_be_cut_moved_or_changed(master, counsel):
    sealed = abe.encrypt(master.public, "not contractor", bytes(3 * MEBIBYTE))
    step = MEBIBYTE + 16
    capsule = sealed[: -3 * step]
    a, b, c = (sealed[len(capsule) + i * step :][:step] for i in range(3))
    for rest in (b"", a + b, b + a + c, a + b + c + c, a + b + c[:-1] + bytes([c[-1] ^ 1])):
        with pytest.raises(lw.FormatError, match="after the capsule are damaged"):
            abe.decrypt(counsel, capsule + rest)


def test_files(master, counsel, tmp_path):
    capsule, session = abe.encapsulate(master.public, "team = legal")
    for name, thing in {"m": master, "p": master.public, "k": counsel, "c": capsule}.items():
        thing.save(tmp_path / name)
        data = type(thing).load(tmp_path / name).to_bytes()
        assert data == thing.to_bytes()
        assert master.key_id[:8] in repr(thing)
        assert len(repr(thing)) < 80
        if name != "c":
            with pytest.raises(lw.StorageError, match="never overwritten"):
                thing.save(tmp_path / name)
            for damaged in (data[:-1], data[:200] + bytes([data[200] ^ 1]) + data[201:]):
                with pytest.raises(lw.FormatError, match="does not match its checksum"):
                    type(thing).from_bytes(damaged)
            for forged in (data[:-17], data[:16] + bytes(16) + data[32:-16], data[:50]):
                with pytest.raises(lw.FormatError, match="malformed"):
                    type(thing).from_bytes(closed(forged))
    issued = abe.issue(abe.MasterKey.load(tmp_path / "m"), COUNSEL)
    assert (
        abe.decapsulate([abe.AttributeKey.load(tmp_path / "k"), issued], capsule) == [session] * 2
    )
    assert pickle.loads(pickle.dumps([master.public, capsule])) == [master.public, capsule]
    for name, secret in (("m", master), ("k", counsel)):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
        with pytest.raises(TypeError, match="never pickled"):
            pickle.dumps(secret)
        locked = secret.to_bytes(passphrase="open")
        assert type(secret).from_bytes(locked, passphrase="open").to_bytes() == secret.to_bytes()
        with pytest.raises(lw.KeyMismatch, match="wrong passphrase"):
            type(secret).from_bytes(locked, passphrase="shut")
    with pytest.raises(lw.FormatError, match="is an authority's secret key, not an attribute key"):
        abe.AttributeKey.load(tmp_path / "m")
    with pytest.raises(lw.FormatError, match="trapdoor is not short"):
        abe.MasterKey.from_bytes(closed(master.to_bytes()[:-2064] + b"\x15" * 2048))


def test_attributes_as_typed_or_from_numpy(master, counsel):
    for given in (
        {"level": "2", "contractor": "False", "team": "legal"},
        {"level": np.int8(2), "contractor": np.False_, "team": np.str_("legal")},
    ):
        assert abe.issue(master, given).attributes == counsel.attributes == COUNSEL
    assert master.public.schema == SCHEMA | {"contractor": "bool", "level": [1, 2, 3]}
    assert counsel.public == master.public


def test_attributes_may_be_pairs_as_a_person_types_them(master):
    pairs = [("level", "2"), ("team", "legal"), ("contractor", "false")]
    assert abe.issue(master, iter(pairs)).attributes == COUNSEL
    assert abe.Policy(master.public, "level > 1").allows(pairs)
    with pytest.raises(lw.InputError, match="team is given twice"):
        abe.issue(master, [*pairs, ("team", "audit")])
    for wrong in (None, "ab", [("team", "legal", "audit")]):
        with pytest.raises(lw.InputError, match=r"\(name, value\) pairs"):
            abe.issue(master, wrong)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("heading", "newline"), [("", "\n"), ("[attributes]", "\r\n"), ("", "\r")])
def test_a_schema_file_as_editors_save_it(tmp_path, encoding, heading, newline):
    lines = [heading, 'team = ["légal"]', 'contractor = "bool"', "level = { from = 1, to = 2 }"]
    (path := tmp_path / "schema.toml").write_bytes(newline.join(lines).encode(encoding))
    assert abe.load_schema(path) == {"team": ["légal"], "contractor": "bool", "level": [1, 2]}


def test_a_schema_file_may_have_an_attribute_named_like_the_heading(tmp_path):
    (path := tmp_path / "schema.toml").write_text("attributes = { from = 1, to = 2 }")
    assert abe.load_schema(path) == {"attributes": [1, 2]}


def test_a_bad_schema_file_is_named(tmp_path):
    path = tmp_path / "schema.toml"
    with pytest.raises(lw.NotFound, match=r"schema\.toml"):
        abe.load_schema(path)
    for data, error, message in [
        ('team = ["légal"]'.encode("cp1252"), lw.InputError, " is not UTF-8"),
        (b"team = legal", lw.InputError, " is not valid TOML: .*line 1"),
        (b"", lw.InputError, ": the schema has no attributes"),
        (b"level = { from = 1, to = 100000 }", lw.LimitExceeded, ": a schema's attributes"),
        (b" " * (16 * MEBIBYTE + 1), lw.LimitExceeded, " has over 16 MiB"),
    ]:
        path.write_bytes(data)
        with pytest.raises(error, match=rf"schema\.toml{message}"):
            abe.load_schema(path)


def test_wrong_arguments_are_named(master, counsel, key):
    foreign = abe.Policy(abe.setup(SCHEMA).public, "contractor")
    for call, error, message in [
        (lambda: abe.issue(master, {"team": "legal"}), lw.InputError, "for contractor, level"),
        (lambda: abe.issue(master, COUNSEL | {"x": 1}), lw.InputError, "no attribute 'x'"),
        (lambda: abe.issue(master, COUNSEL | {"level": 4}), lw.InputError, "level has no value 4"),
        (lambda: abe.issue(master, COUNSEL | {"level": True}), lw.InputError, "no value True"),
        (lambda: abe.issue(master, COUNSEL | {"contractor": 0}), lw.InputError, "no value 0"),
        (lambda: abe.issue(master, COUNSEL | {"team": ["legal"]}), lw.InputError, "no value"),
        (lambda: abe.issue(master, ["team"]), lw.InputError, "must be a Mapping"),
        (lambda: abe.issue(master.public, COUNSEL), lw.InputError, "MasterKey, not abe.PublicKey"),
        (lambda: abe.encapsulate(key.public, "contractor"), lw.InputError, "abe.PublicKey, not"),
        (lambda: abe.encapsulate(master.public, None), lw.InputError, "must be a str"),
        (lambda: abe.encapsulate(master.public, foreign), lw.KeyMismatch, "is for authority"),
        (lambda: abe.encrypt(master.public, "contractor", "x"), lw.InputError, "bytes, not str"),
        (lambda: abe.decapsulate(master, []), lw.InputError, "AttributeKey, not abe.MasterKey"),
        (lambda: abe.decapsulate(counsel, ["x"]), lw.InputError, "bytes, not str"),
    ]:
        with pytest.raises(error, match=message):
            call()
