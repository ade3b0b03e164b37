"""Past each limit there is a refusal, in little memory. At the limit, the work is done."""

import bz2
import gzip
import lzma
import os
import resource
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest

import latticework as lw
from latticework import abe, ring
from support import add, message, run

MEBIBYTE = 1 << 20
BOMB_MEBIBYTES = 560  # More than the memory that the command is given.
HEAD = message("gas")


def capped(mebibytes):
    """Options for a process whose heap cannot grow past that. One thread means no workers."""
    limit = (mebibytes * MEBIBYTE,) * 2
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, limit),
        "env": os.environ | {"LATTICEWORK_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    }


def nested(depth):
    part = b"Content-Type: message/rfc822\n\n"
    return part * depth + HEAD


def words(count):
    return " ".join(f"w{i}" for i in range(count))


def alternatives(count):
    """A policy of that many clauses, no two of which merge."""
    return " or ".join(f"(a = {i} and b = {i})" for i in range(count))


def write_sparse(path):
    with path.open("wb") as file:
        file.write(HEAD)
        file.truncate(256 * MEBIBYTE + 1)


def write_bomb(path, compress, head=HEAD):
    path.write_bytes(compress(head) + compress(b"x" * 8 * MEBIBYTE) * (BOMB_MEBIBYTES // 8))


def write_tar_bomb(path):
    member = tarfile.TarInfo("bomb.eml")
    member.size = BOMB_MEBIBYTES * MEBIBYTE
    write_bomb(path, gzip.compress, member.tobuf() + HEAD)
    with path.open("ab") as file:
        file.write(gzip.compress(bytes(2048)))


def write_zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle,
        bundle.open("bomb.eml", "w") as member,
    ):
        member.writelines([HEAD, *[b"x" * MEBIBYTE] * BOMB_MEBIBYTES])


ENVELOPE = b"From desk Mon May 14 09:00:00 2001\n"
TOO_LARGE = {
    "large.eml": write_sparse,
    "bomb.eml.gz": lambda path: write_bomb(path, gzip.compress),
    "bomb.eml.xz": lambda path: write_bomb(path, lzma.compress),
    "bomb.eml.bz2": lambda path: write_bomb(path, bz2.compress),
    "bomb.mbox.gz": lambda path: write_bomb(path, gzip.compress, ENVELOPE + HEAD),
    "bomb.log.gz": lambda path: write_bomb(path, gzip.compress, b"x"),
    "bomb.jsonl.gz": lambda path: write_bomb(path, gzip.compress, b'{"a": "'),
    "bomb.csv.gz": lambda path: write_bomb(path, gzip.compress, b"id,text\n1,"),
    "bomb.tar.gz": write_tar_bomb,
    "bomb.zip": write_zip_bomb,
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_message_that_is_too_large_is_skipped_in_bounded_memory(tmp_path, key, name):
    key.public.save(tmp_path / "work.pub")
    TOO_LARGE[name](tmp_path / name)
    (tmp_path / "small.eml").write_bytes(HEAD)
    line = "seal", name, "small.eml", "--to", "work.pub", "--into", "mail.lw"
    out, err = run(*line, status=3, cwd=tmp_path, **capped(512))
    assert (out[:16], name in err, "256 MiB" in err) == ("Sealed 1 message", True, True), err


REFUSED = {
    "seal(words(100_001))": "100,000",
    "seal(words(3_000_000))": "100,000",
    "key.token(words(1025))": "1,024",
    "key.token(words(1_000_000))": "limit",
    "key.token('(' * 33 + 'gas' + ')' * 33)": "32",
    "key.token('(' * 1_000_000)": "limit",
    "abe.setup({f'a{i}': bool for i in range(129)})": "128",
    "abe.Policy(two.public, alternatives(65))": "64",
    "abe.Policy(wide.public, ' and '.join(f'(a{i} or a{i + 64})' for i in range(64)))": "64",
    "abe.Policy(wide.public, ' or '.join(f'a{i}' for i in range(64)))": "256",
    "ring.convolve(*[np.broadcast_to(0, (1 << 20, 1 << 17))] * 2, 97)": "65,536",
    "ring.convolve(*[np.broadcast_to(0, (1 << 30, 8))] * 2, 97)": "16",
    "ring.convolve(*[np.broadcast_to(0, (1 << 30, 16))] * 2, 1 << 63)": str(2**62),
}


def test_every_other_limit_is_named_in_bounded_memory(tmp_path):
    script = f"""
        import sys
        import numpy as np
        import latticework as lw
        from latticework import abe, ring
        sys.path.append({str(Path(__file__).parent)!r})
        from test_limits import alternatives, words

        key = lw.SecretKey.generate()
        two = abe.setup(dict.fromkeys("ab", list(range(65))))
        wide = abe.setup({{f"a{{i}}": bool for i in range(128)}})
        seal = lambda data: list(lw.seal([lw.Document(data)], key.public))
        for call in {list(REFUSED)!r}:
            try:
                eval(call)
                print("it was accepted")
            except lw.InputError as error:
                print(repr(str(error)[:300]))
    """
    line = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        line,
        cwd=Path(__file__).parents[1] / "helpers",
        capture_output=True,
        text=True,
        **capped(400),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for (call, limit), said in zip(REFUSED.items(), done.stdout.splitlines(), strict=True):
        assert limit in said, (call, said)


def test_a_message_at_each_limit_is_sealed_and_found(tmp_path, packed_key):
    archive = lw.Archive.create(tmp_path, packed_key.public)
    largest = b"Subject: large\nContent-Type: application/octet-stream\n\n".ljust(
        256 * MEBIBYTE, b"x"
    )
    others = words(100_000), nested(64), nested(10**6)
    assert add(archive, packed_key, largest, *others) == [1, 2, 3, 4]
    assert archive.find("large", packed_key)[0].data == largest
    for query, expected in ((words(1024), 2), ("w99999", 2), ("(" * 32 + "gas" + ")" * 32, 3)):
        assert archive.search(packed_key.token(query)) == [expected]


def test_a_policy_at_each_limit_opens():
    wide = abe.setup({f"a{i}": bool for i in range(128)})
    numbers = abe.setup({name: list(range(65)) for name in "ab"})
    for master, text, values, is_at_limit in (
        (numbers, alternatives(64), {"a": 63, "b": 63}, lambda x: x.clauses == 64),
        (
            wide,
            " or ".join(f"a{i}" for i in range(17)),
            dict.fromkeys(wide.public.schema, True),
            lambda x: x.nbytes > 240 * MEBIBYTE,
        ),
    ):
        policy = abe.Policy(master.public, text)
        assert is_at_limit(policy)
        capsule, session = abe.encapsulate(master.public, policy)
        assert abe.decapsulate(abe.issue(master, values), [capsule]) == [session]


@pytest.mark.parametrize("n", [16, 65_536])
@pytest.mark.parametrize("modulus", [2, 2**32 - 1])
def test_a_convolution_at_each_limit_is_exact(n, modulus):
    minus_ones = np.full((1, n), -1)
    expected = [(2 * j + 2 - n) % modulus for j in range(n)]
    assert ring.convolve(minus_ones, minus_ones, modulus).tolist() == [expected]
