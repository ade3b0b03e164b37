"""`ring.convolve` beside the tfhe-ntt crate, which cargo downloads and builds for this CPU.

The peer gets its best case: its plan is made beforehand, and it works in place, allocating nothing.
Ours is given `out`, so it allocates no result either, but it reads one array and writes another.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from _latticework_bench.lab import Lab, check
from latticework import ring

# Each is 1 mod 2^17. Both libraries change their method above 2^50.
_PRIMES = 132120577, 1125899903827969, 4611686018425815041
_BATCH_BYTES = 8 << 20


def _built(folder: Path) -> ctypes.CDLL | None:
    crate = shutil.copytree(Path(__file__).with_name("tfhe-ntt"), folder / "crate")
    environment = os.environ | {"RUSTFLAGS": "-C target-cpu=native"}
    line = ["cargo", "build", "--release", "--quiet", "--target-dir", str(folder)]
    if subprocess.run(line, cwd=crate, env=environment).returncode:
        return None
    return ctypes.CDLL(str(folder / "release" / "libtfhe_ntt_peer.so"))


def _compare(lab: Lab, peer: ctypes.CDLL, n: int, prime: int) -> None:
    kind = np.dtype(np.uint32 if prime < 2**32 else np.uint64)
    make_plan, convolve = peer[f"plan_{kind}"], peer[f"convolve_{kind}"]
    make_plan.argtypes, make_plan.restype = [ctypes.c_size_t, ctypes.c_uint64], ctypes.c_void_p
    convolve.argtypes, convolve.restype = [*[ctypes.c_void_p] * 3, ctypes.c_size_t], None
    if not (plan := make_plan(n, prime)):
        return lab.skip(f"tfhe-ntt at n = {n}", "it has no plan for that size")
    shape = _BATCH_BYTES // kind.itemsize // n, n
    a = np.random.default_rng(n).integers(prime, size=shape, dtype=kind)
    product = partial(ring.convolve, a, a[0], prime, device="cpu", threads=1)
    out, batch = product(), product()  # For their alignment.
    batch[:] = a
    theirs = partial(convolve, plan, a.ctypes.data, batch.ctypes.data, len(a))
    theirs()
    check(np.array_equal(batch, out), "tfhe-ntt")
    return lab.measure(
        ("tfhe-ntt", "convolution", f"{prime.bit_length()}-bit prime"),
        partial(product, out=out),
        items=len(a),
        beside={"tfhe-ntt": theirs},
        rounds=4 * lab.repeats,
        sweep={"n": n},
    )


def study(lab: Lab) -> None:
    """Measure each degree, on one thread."""
    if not shutil.which("cargo"):
        return lab.skip("tfhe-ntt", "cargo is not installed")
    with tempfile.TemporaryDirectory(prefix="latticework-bench-") as folder:
        if (peer := _built(Path(folder))) is None:
            return lab.skip("tfhe-ntt", "it did not build")
        for n in lab.settings.sweep("degrees", [1024, 4096], [256, 1024, 4096, 16384, 65536]):
            for prime in _PRIMES:
                _compare(lab, peer, n, prime)
    return None
