"""Arrays in a GPU's memory, through DLPack.

CuPy and PyTorch cannot run under ptxrun. In their place NumPy writes and reads the capsules, and
only the address and the device in them are changed. Where there is a GPU, the real ones run too.
"""

import ctypes
import gc
import os

import numpy as np
import pytest

import latticework as lw
from gpus import LIBRARY, require_cuda
from latticework import _native, ring
from latticework._base import dlpack
from latticework._base.compute import scheduler

ON_CPU, ON_GPU = 1, 2
TO_DEVICE, TO_HOST = 1, 2
PRIME = 12289


class Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (("data", ctypes.c_void_p), ("kind", ctypes.c_int), ("ordinal", ctypes.c_int))

    @classmethod
    def of(cls, capsule):
        is_versioned = "versioned" in repr(capsule)
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )(capsule, b"dltensor_versioned" if is_versioned else b"dltensor")
        return cls.from_address(pointer + 32 * is_versioned)


class Runtime:
    def __init__(self):
        self.library = ctypes.CDLL(str(LIBRARY))  # Its symbols include the runtime's.
        self.ordinal = _native.count_gpus() - 1
        self.allocations = []

    def call(self, name, *arguments):
        wide = [ctypes.c_size_t(x) if isinstance(x, int) else x for x in arguments]
        assert self.library.cudaSetDevice(self.ordinal) == 0
        assert getattr(self.library, name)(*wide) == 0

    def free_bytes(self):
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cudaMemGetInfo", ctypes.byref(free), ctypes.byref(total))
        return free.value

    def put(self, host):
        address = ctypes.c_size_t()
        self.call("cudaMalloc", ctypes.byref(address), host.nbytes)
        self.allocations.append(address.value)
        self.call("cudaMemcpy", address.value, host.ctypes.data, host.nbytes, TO_DEVICE)
        return Array(host, address.value - host.ctypes.data, self.ordinal)

    def read_back(self, array):
        """Give the host's view the values that the GPU now has."""
        address = array.view.ctypes.data
        self.call("cudaMemcpy", address, address + array.shift, array.view.nbytes, TO_HOST)
        return array.view

    def get(self, result, dtype=np.uint32):
        host = np.empty(result.shape, dtype)
        runtime = self

        class Mirror:
            def __dlpack_device__(self):
                return ON_CPU, 0

            def __dlpack__(self, **options):
                capsule = result.__dlpack__(max_version=options.get("max_version"))
                head = Head.of(capsule)
                assert (head.kind, head.ordinal) == (ON_GPU, runtime.ordinal)
                runtime.call("cudaMemcpy", host.ctypes.data, head.data or 0, host.nbytes, TO_HOST)
                head.data, head.kind, head.ordinal = host.ctypes.data, ON_CPU, 0
                return capsule

        return np.from_dlpack(Mirror()).copy()


class Array:
    """A view on a GPU, laid out like a view on the host. It has no way to give its values."""

    def __init__(self, view, shift, ordinal):
        self.view, self.shift, self.ordinal, self.shape = view, shift, ordinal, view.shape

    def __getitem__(self, index):
        return type(self)(self.view[index], self.shift, self.ordinal)

    def __dlpack_device__(self):
        return ON_GPU, self.ordinal

    def __dlpack__(self, *, stream, **options):
        assert stream == 1
        capsule = self.view.__dlpack__(**options)
        head = Head.of(capsule)
        head.data, head.kind, head.ordinal = head.data + self.shift, ON_GPU, self.ordinal
        return capsule


class OldArray(Array):
    def __dlpack__(self, *, stream):
        return super().__dlpack__(stream=stream)


class UnversionedArray(Array):
    def __dlpack__(self, *, stream, max_version):
        return super().__dlpack__(stream=stream)


@pytest.fixture
def gpu():
    require_cuda()
    runtime = Runtime()
    yield runtime
    for address in runtime.allocations:
        runtime.call("cudaFree", address)


def values(dtype):
    return np.random.default_rng(2).integers(-(2**63), 2**63, (6, 64)).astype(dtype)


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u4", "i8", "u8"])
def test_results_equal_the_cpus_and_stay_on_the_gpu(gpu, dtype):
    host = values(dtype)
    there = gpu.put(host)
    for a, b in [
        np.s_[:, 2],
        np.s_[1, :],
        np.s_[1, 2],
        np.s_[:0, 2],
        (np.s_[::2, ::2], np.s_[:2:-1, :31:-1]),
    ]:
        for modulus in (PRIME, 2**27):
            found = ring.convolve(there[a], there[b], modulus)
            assert np.array_equal(gpu.get(found), ring.convolve(host[a], host[b], modulus))
        values_there = ring.ntt(there[a], PRIME, device="cuda")
        assert np.array_equal(gpu.get(values_there), ring.ntt(host[a], PRIME))
        expected = ring.intt(ring.ntt(host[a], PRIME), PRIME)
        assert np.array_equal(gpu.get(ring.intt(values_there, PRIME)), expected)


def test_leading_dimensions_long_moduli_and_cyclic_products(gpu):
    host = values("i8").reshape(2, 3, 4, 16)
    there = gpu.put(host)
    for a, b in [
        np.s_[:, :],
        (np.s_[:], np.s_[1, 2, 3]),
        (np.s_[0, 0, 0], np.s_[:, ::2]),
        (np.s_[:, :1], np.s_[1, :, :1]),
        (np.s_[::-1, 1:, ::2], np.s_[:, None, 0, :2]),
        (np.s_[:, :0], np.s_[0, 0]),
    ]:
        for modulus, cyclic in ((PRIME, True), (1000, True), (2**62, False)):
            expected = ring.convolve(host[a], host[b], modulus, cyclic=cyclic)
            found = ring.convolve(there[a], there[b], modulus, cyclic=cyclic)
            assert np.array_equal(gpu.get(found, expected.dtype), expected)
        assert np.array_equal(gpu.get(ring.ntt(there[a], PRIME)), ring.ntt(host[a], PRIME))


@pytest.mark.parametrize(("dtype", "modulus"), [("u4", PRIME), ("i8", 2**61 - 1)])
def test_out_is_filled_where_it_is_even_if_it_is_an_operand(gpu, dtype, modulus):
    there, out = gpu.put(values(dtype)), gpu.put(np.zeros((6, 64), dtype))
    expected = ring.convolve(values(dtype), values(dtype)[::-1], modulus)
    for target in (out, there):
        assert ring.convolve(there, there[::-1], modulus, out=target) is target
        assert gpu.read_back(target).tolist() == expected.tolist()


def test_libraries_from_before_dlpack_1_are_refused_by_name(gpu):
    host = values("u4")
    there = gpu.put(host)
    for kind in (OldArray, UnversionedArray):
        with pytest.raises(lw.InputError, match=r"DLPack 1\.0"):
            ring.ntt(kind(host, there.shift, there.ordinal), PRIME)
    with pytest.raises(BufferError, match=r"DLPack 1\.0"):
        ring.ntt(there, PRIME).__dlpack__()


def test_an_old_capsule_is_refused_before_any_gpu_is_used():
    with pytest.raises(lw.InputError, match=r"does not support DLPack 1\.0"):
        dlpack.capsule_of(OldArray(values("u4"), 0, 0))
    capsule = dlpack.capsule_of(UnversionedArray(values("u4"), 0, 0))
    with pytest.raises(lw.InputError, match=r"from before DLPack 1\.0"):
        _native.transform_on_gpu(scheduler("cpu"), 0, PRIME, False, capsule)


def test_the_result_goes_to_the_arrays_library_and_is_freed_with_its_last_user(gpu):
    class Library(Array):
        def __array_namespace__(self):
            return self

        def from_dlpack(self, result):
            return ["converted", result.__dlpack__(stream=7, max_version=(1, 0))]

    host = np.ones((256, 4096), np.uint32)
    there = gpu.put(host)
    with lw.Report() as report:
        result = ring.ntt(Library(host, there.shift, there.ordinal), 786433)
    assert result[0] == "converted"
    assert report.devices[f"cuda:{gpu.ordinal}"].items == 256
    gc.collect()
    while_held = gpu.free_bytes()
    del result
    assert gpu.free_bytes() - while_held >= host.nbytes


def test_misplaced_and_unfit_arrays_are_named(gpu):
    host = values("u4")
    there = gpu.put(host)
    for call, message in [
        (lambda: ring.convolve(there, host, 97), r"a is on cuda:\d+ and b on the host"),
        (lambda: ring.ntt(there, PRIME, device="cpu"), "is computed there, not on 'cpu'"),
        (lambda: ring.ntt(gpu.put(values("f4")), PRIME), "must hold integers"),
        (lambda: ring.convolve(there, there, 97, out=host), "and out on the host"),
        (lambda: ring.convolve(there, there, 2**40, out=there), "have 64 bits an item"),
        (lambda: ring.convolve(there, there, 97, out=there[::-1]), "must be contiguous"),
        (lambda: ring.convolve(there, there, 2**31 + 1, out=gpu.put(values("i4"))), "up to"),
        (lambda: ring.ntt(there[:, :48], PRIME), "not 48"),
        (lambda: ring.ntt(there, 1000), "needs a prime"),
        (lambda: ring.convolve(there, there[:2], 97), "do not broadcast"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            call()
    with pytest.raises(BufferError, match="only be shared where it is"):
        ring.ntt(there, PRIME).__dlpack__(dl_device=(ON_CPU, 0))


@pytest.mark.may_skip
@pytest.mark.skipif("PTXRUN" in os.environ, reason="they need a real GPU")
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_real_libraries(name):
    require_cuda()
    library = pytest.importorskip(name)
    host = values("i8")
    if name == "torch" and not library.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    there = library.asarray(host) if name == "cupy" else library.asarray(host, device="cuda")
    found = ring.convolve(there + 1, there[0], PRIME)
    assert type(found) is type(there)
    assert found.tolist() == ring.convolve(host + 1, host[0], PRIME).tolist()
