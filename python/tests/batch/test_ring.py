"""`ring` on each device, against Python's own integers."""

import array

import numpy as np
import pytest

import latticework as lw
from latticework import ring

PRIME = 132120577
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]


def product(a, b, modulus, sign=-1):
    """By Kronecker's substitution: one product of very long integers."""
    n = len(a)
    x, y = (sum(int(c) % modulus << 144 * i for i, c in enumerate(p)) for p in (a, b))
    data = (x * y).to_bytes(36 * n, "little")
    full = [int.from_bytes(data[18 * i : 18 * i + 18], "little") for i in range(2 * n)]
    return [(low + sign * high) % modulus for low, high in zip(full[:n], full[n:], strict=True)]


def items(dtype, *shape):
    """Any values of the type, its least and its greatest among them."""
    limits = np.iinfo(dtype)
    made = np.random.default_rng(1).integers(limits.min, limits.max, shape, dtype, endpoint=True)
    made[..., :2] = limits.min, limits.max
    return made


LONG = [2**32, 16760833 * 16736257, 4611686018425815041, 2**62]


@pytest.mark.parametrize("modulus", [2, 3329, 12289, PRIME, 2**27, 4293918721, 2**32 - 1, *LONG])
def test_products_are_exact(device, modulus):
    for n in (16, 1024):
        a = items(np.int64, 3, n)
        a[2] = modulus - 1
        found = ring.convolve(a, a, modulus, device=device)
        assert found.dtype == (np.uint64 if modulus in LONG else np.uint32)
        assert found.tolist() == [product(row, row, modulus) for row in a]
        shared = ring.convolve(a, a[0], modulus, device=device, threads=2)
        assert shared.tolist() == [product(row, a[0], modulus) for row in a]
        cyclic = ring.convolve(a, a[0], modulus, cyclic=True, device=device)
        assert cyclic.tolist() == [product(row, a[0], modulus, 1) for row in a]


def test_leading_dimensions_broadcast(device):
    a, b = items(np.int16, 2, 1, 3, 16), items(np.uint64, 4, 1, 16)
    for x, y in [(a, b), (b, a), (a, b[0]), (a[0, 0, 0], b), (a.transpose(2, 1, 0, 3), a[:, 0, 0])]:
        rows = (one.reshape(-1, 16) for one in np.broadcast_arrays(x, y))
        found = ring.convolve(x, y, LONG[1], device=device)
        assert found.shape == np.broadcast_shapes(x.shape, y.shape)
        assert found.reshape(-1, 16).tolist() == [
            product(*pair, LONG[1]) for pair in zip(*rows, strict=True)
        ]
    assert np.array_equal(ring.ntt(a, 97, device=device)[1, 0], ring.ntt(a[1, 0], 97))


@pytest.mark.parametrize("modulus", [PRIME, LONG[2]])
def test_out_may_be_any_array_that_can_hold_the_result(device, modulus):
    kind = np.uint32 if modulus == PRIME else np.uint64
    a = items(kind, 40, 64)
    expected = ring.convolve(a, a[7], modulus)
    wide = np.zeros((40, 128), np.int64)
    for out in (a.copy(), wide[:, ::2], np.zeros((40, 64), np.int64), np.zeros((40, 64), ">u8")):
        assert ring.convolve(a, a[7], modulus, out=out, device=device) is out
        assert np.array_equal(out, expected)
    assert not wide[:, 1::2].any()
    same, shifted = a.copy(), np.concatenate([a, a[:1]])
    assert np.array_equal(ring.convolve(same, same[7], modulus, out=same, device=device), expected)
    assert np.array_equal(ring.convolve(shifted[:-1], a[7], modulus, out=shifted[1:]), expected)


@pytest.mark.parametrize("dtype", [*INTEGERS, np.dtype(">i4"), np.dtype(np.longlong)], ids=str)
def test_any_type_and_stride(device, dtype):
    whole = items(dtype.newbyteorder("="), 64, 64).astype(dtype)
    unaligned = np.frombuffer(b"x" + whole.tobytes(), dtype, offset=1).reshape(64, 64)
    views = [
        whole[:2, :32],
        whole[:4:2, ::2],
        whole[1::-1, :31:-1],
        whole.T[:2, :32],
        unaligned.reshape(-1, 32)[:2],
        np.broadcast_to(whole[0, :32], (2, 32)),
    ]
    before = whole.copy()
    for a, b in zip(views, reversed(views), strict=True):
        expected = [product(x, y, 193) for x, y in zip(a, b, strict=True)]
        assert ring.convolve(a, b, 193, device=device).tolist() == expected
        expected = [product(x, y, 2**40 + 1) for x, y in zip(a, b, strict=True)]
        assert ring.convolve(a, b, 2**40 + 1, device=device).tolist() == expected
        back = ring.intt(ring.ntt(a, 193, device=device), 193, device=device)
        assert back.tolist() == [[int(x) % 193 for x in row] for row in a]
    assert np.array_equal(whole, before)


def test_lists_and_other_sequences():
    one = [1] + [0] * 15
    for values in ([-1, 2**63] * 8, [10**30, -(10**30)] * 8, [True, False] * 8, range(16)):
        assert ring.convolve(values, one, 97).tolist() == [x % 97 for x in values]
        assert ring.convolve(values, one, 2**62 - 1).tolist() == [x % (2**62 - 1) for x in values]
    assert ring.convolve(array.array("h", range(16)), [one], np.int64(97)).shape == (1, 16)


def test_a_single_polynomial_may_be_on_either_side(device):
    a = items(np.uint32, 5, 16)
    expected = [product(row, a[0], 1000) for row in a]
    for x, y in [(a, a[0]), (a[0], a), (a, a[:1]), (a[:1], a)]:
        assert ring.convolve(x, y, 1000, device=device).tolist() == expected
    assert ring.convolve(a[1], a[0], 1000, device=device).tolist() == expected[1]
    for x, y in [(a[:0], a[0]), (a[:1], a[:0]), (a[:0], a[:0])]:
        assert ring.convolve(x, y, 1000, device=device).shape == (0, 16)
    assert ring.ntt(a[:0], 97, device=device).shape == (0, 16)


@pytest.mark.parametrize("q", [257, PRIME, 2013265921, 4293918721])
def test_the_transform_is_as_documented(device, q):
    a = items(np.int32, 64)
    g = next(g for g in range(2, q) if pow(g, (q - 1) // 2, q) != 1)
    points = [pow(g, (q - 1) // 128 * (2 * i + 1), q) for i in range(64)]
    values = [sum(int(c) * pow(x, j, q) for j, c in enumerate(a)) % q for x in points]
    assert ring.ntt(a, q, device=device).tolist() == values
    squares = [value * value for value in values]
    assert ring.intt(squares, q, device=device).tolist() == product(a, a, q)


def test_a_large_batch_is_shared_out_and_reported():
    a = items(np.uint32, 2001, 1024)
    with lw.Report() as outer, lw.Report() as report:
        found = ring.convolve(a, a[::-1], PRIME, device="cpu", threads=3)
    assert np.array_equal(found, ring.convolve(a, a[::-1], PRIME, device="reference"))
    assert [(name, work.items) for name, work in report.devices.items()] == [("cpu", 2001)]
    assert str(report).startswith("cpu: 2,001 items (0 resident), ")
    assert outer.devices == {}


ZEROS = np.zeros((3, 16), np.int8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ring.convolve(ZEROS, ZEROS, 1),
            "modulus must be .* from 2 to 4611686018427387904, not 1",
        ),
        (lambda: ring.convolve(ZEROS, ZEROS, 2**62 + 1), "not 4611686018427387905"),
        (lambda: ring.ntt(ZEROS, LONG[2]), "of a transform must be .* to 4294967295"),
        (lambda: ring.convolve(ZEROS, ZEROS, 97, cyclic="no"), "cyclic must be a bool"),
        (lambda: ring.convolve(ZEROS, ZEROS, 257, out=ZEROS), "up to 256, and int8 cannot"),
        (lambda: ring.convolve(ZEROS, ZEROS, 97, out=ZEROS[0]), r"shape \[3, 16\], not \[16\]"),
        (lambda: ring.convolve(ZEROS, ZEROS, 97, out=[0]), "out must be a .*ndarray"),
        (lambda: ring.convolve(ZEROS, ZEROS, 97, out=np.broadcast_to(0, (3, 16))), "read-only"),
        (lambda: ring.convolve(ZEROS, ZEROS, 97.0), "not 97.0"),
        (lambda: ring.convolve(ZEROS, ZEROS[:2], 97), r"\[3, 16\] and \[2, 16\] do not broadcast"),
        (lambda: ring.convolve(ZEROS, [0] * 32, 97), "same length, not 16 and 32"),
        (lambda: ring.convolve(ZEROS[:, :8], [0] * 8, 97), "from 16 to 65,536, not 8"),
        (lambda: ring.ntt([0] * 48, 97), "power of two .* not 48"),
        (lambda: ring.ntt(np.zeros((2, 0), int), 97), "not 0"),
        (lambda: ring.ntt(np.broadcast_to(0, (2**20, 2**17)), 97), "not 131072"),
        (lambda: ring.convolve(ZEROS, 5, 97), r"b must have the shape .* not \[\]"),
        (lambda: ring.ntt(ZEROS / 2, 97), "integers, not float64"),
        (lambda: ring.ntt([0.5] * 16, 97), "must hold integers"),
        (lambda: ring.ntt([None] * 16, 97), "must hold integers"),
        (lambda: ring.ntt([[0] * 16, [0]], 97), "cannot be read as an array"),
        (lambda: ring.ntt(np.ma.masked_equal(ZEROS, 0), 97), "masked"),
        (lambda: ring.ntt(ZEROS, 101), "1 mod 32, but 101 is 5 mod 32"),
        (lambda: ring.intt(ZEROS[:0], 33), "33 is not prime"),
        (lambda: ring.ntt(ZEROS, 97, device="gpu"), "not 'gpu'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lw.InputError, match=message):
        call()


def test_more_cores_than_the_limit_on_threads_are_no_error(monkeypatch):
    monkeypatch.delenv("LATTICEWORK_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(2000)))
    one = np.eye(1, 16, dtype=np.uint32)
    assert np.array_equal(ring.convolve(one, one, 97, device="cpu"), one)
