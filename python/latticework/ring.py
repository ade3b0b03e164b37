"""Batched polynomial arithmetic in Z_modulus[x] / (x^n + 1).

An array's last dimension holds a polynomial, with the constant term first, and any dimensions
before that make a batch. n is a power of two from 16 to 65,536. Items may be any integers, and are
reduced first. Results are residues, exact and the same on every device. They are uint32, or uint64
for a modulus of 2^32 or more.

Arrays on a GPU (CuPy, PyTorch, or anything else with DLPack) are computed there, and give an array
of the same library on the same GPU. Everything else gives a NumPy array.

These functions are for public data: they are not constant-time, and wipe nothing.
"""

import math
import numbers
from typing import Any

import numpy as np

from latticework import _native
from latticework._base import compute, dlpack
from latticework._base.arguments import expect, flag, whole_number
from latticework._base.errors import InputError

__all__ = ["convolve", "intt", "ntt"]

_Shape = tuple[int, ...]


def convolve(
    a: Any,
    b: Any,
    modulus: int,
    *,
    cyclic: bool = False,
    out: Any = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Return the product of each polynomial of `a` with the one in the same place of `b`.

    The leading dimensions broadcast as NumPy's do, so a single polynomial multiplies them all.

    Args:
        a: Polynomials.
        b: Polynomials of the same length.
        modulus: From 2 to 2^62. A prime that is 1 mod 2n is several times faster than others.
        cyclic: Whether to multiply modulo x^n - 1 instead of x^n + 1.
        out: An array of integers to fill and return. It may be `a` or `b`. It saves time only if it
            is contiguous, has items of the result's size, and shares no memory with them.
        device: Where to compute.
        threads: How many of the CPU's threads to use.
    """
    modulus = whole_number(modulus, "the modulus", 2, 2**62)
    cyclic = flag(cyclic, "cyclic")
    gpu = _common_gpu(device, a=a, b=b, **({} if out is None else {"out": out}))
    if gpu is None:
        a, b = _on_host(a, "a", modulus), _on_host(b, "b", modulus)
    shape = _broadcast(shape_a := _shape(a, "a"), shape_b := _shape(b, "b"))
    if out is not None:
        _check_out(out, shape, modulus, is_on_host=gpu is None)
    example = a
    if math.prod(shape_a) == shape[-1] != math.prod(shape_b):  # Only b is transformed just once.
        a, b = b, a
    if gpu is not None:
        on, capsule = compute.scheduler(f"cuda:{gpu}", threads), dlpack.capsule_of
        arrays = capsule(a), capsule(b), None if out is None else capsule(out)
        words = _native.convolve_on_gpu(on, gpu, modulus, cyclic, shape[:-1], *arrays)
        return dlpack.like(dlpack.GpuArray(words, gpu, shape), example) if out is None else out
    kind = np.dtype(np.uint32 if modulus < 2**32 else np.uint64)
    result = out if _is_direct(out, kind, a, b) else _new_array(shape, kind)
    rows = _rows(a, shape), _rows(b, b.shape if b.size == shape[-1] else shape)
    _native.convolve(compute.scheduler(device, threads), modulus, cyclic, *rows, result)
    if out is not None and out is not result:
        out[...] = result
    return result if out is None else out


def ntt(a: Any, modulus: int, *, device: str = "auto", threads: int | None = None) -> Any:
    """Return each polynomial's values at the n roots of x^n + 1.

    Value i is that at psi^(2i + 1), where psi = g^((modulus - 1) / 2n) and g is the least quadratic
    non-residue. The values of a product are the products of the values.

    Raises:
        InputError: `modulus` is not a prime below 2^32 that is 1 mod 2n.
    """
    return _transform(a, modulus, False, device, threads)


def intt(a: Any, modulus: int, *, device: str = "auto", threads: int | None = None) -> Any:
    """Return the polynomials that have these values. It undoes `ntt`, and raises what that does."""
    return _transform(a, modulus, True, device, threads)


def _transform(a: Any, modulus: int, is_inverse: bool, device: str, threads: int | None) -> Any:
    modulus = whole_number(modulus, "the modulus of a transform", 2, 2**32 - 1)
    if (gpu := _common_gpu(device, a=a)) is not None:
        shape, on = _shape(a, "a"), compute.scheduler(f"cuda:{gpu}", threads)
        words = _native.transform_on_gpu(on, gpu, modulus, is_inverse, dlpack.capsule_of(a))
        return dlpack.like(dlpack.GpuArray(words, gpu, shape), a)
    a = _on_host(a, "a", modulus)
    out = _new_array(_shape(a, "a"), np.dtype(np.uint32))
    on = compute.scheduler(device, threads)
    _native.transform(on, modulus, is_inverse, _rows(a, a.shape), out)
    return out


def _common_gpu(device: str, **arrays: object) -> int | None:
    """Return the GPU that holds all the arrays, or None if they are all on the host."""
    gpus = {name: dlpack.gpu_of(array) for name, array in arrays.items()}
    places = {name: "the host" if gpu is None else f"cuda:{gpu}" for name, gpu in gpus.items()}
    for name, place in places.items():
        if place != places["a"]:
            raise InputError(f"a is on {places['a']} and {name} on {place}; move one to the other")
    if gpus["a"] is not None and device not in ("auto", "cuda", places["a"]):
        raise InputError(f"an array on {places['a']} is computed there, not on {device!r}")
    return gpus["a"]


def _shape(array: Any, name: str) -> _Shape:
    shape = tuple(map(int, array.shape))
    if not shape:
        raise InputError(f"{name} must have the shape [n] or [..., n], not []")
    if not 16 <= shape[-1] <= 65536 or shape[-1].bit_count() != 1:
        raise InputError(
            f"a polynomial's length must be a power of two from 16 to 65,536, not {shape[-1]}"
        )
    return shape


def _broadcast(first: _Shape, second: _Shape) -> _Shape:
    if first[-1] != second[-1]:
        raise InputError(
            f"the polynomials must have the same length, not {first[-1]} and {second[-1]}"
        )
    try:
        return first if first == second or not second[1:] else np.broadcast_shapes(first, second)
    except ValueError:
        raise InputError(f"the shapes {[*first]} and {[*second]} do not broadcast") from None


def _check_out(out: Any, shape: _Shape, modulus: int, *, is_on_host: bool) -> None:
    if is_on_host:
        expect(out, np.ndarray, "out")
        if out.dtype.kind not in "iu" or np.iinfo(out.dtype).max < modulus - 1:
            raise InputError(f"out must hold integers up to {modulus - 1}, and {out.dtype} cannot")
        if not out.flags.writeable:
            raise InputError("out is read-only")
    if tuple(out.shape) != shape:
        raise InputError(f"out must have the shape {[*shape]}, not {[*out.shape]}")


def _is_direct(out: Any, kind: np.dtype[Any], *operands: Any) -> bool:
    """Tell whether kernels can write there. A tile may run twice, so operands must stay whole."""
    if type(out) is not np.ndarray or any(np.may_share_memory(out, one) for one in operands):
        return False
    return out.flags.carray and out.dtype.isnative and out.itemsize == kind.itemsize


def _rows(array: Any, shape: _Shape) -> Any:
    """Return the polynomials of an array of that shape as a matrix, in place if that can be."""
    return (array if array.shape == shape else np.broadcast_to(array, shape)).reshape(-1, shape[-1])


def _on_host(value: Any, name: str, modulus: int) -> Any:
    """Return an array of native integers, which is `value`'s own memory if at all possible."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked items")
    try:
        array = np.asarray(value)
        if array.dtype.kind == "f" and isinstance(value, list | tuple):
            array = np.array(value, object)  # NumPy turns [-1, 2**63] into floats.
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    if array.dtype.kind == "O" and all(isinstance(x, numbers.Integral) for x in array.flat):
        return np.array([int(x) % modulus for x in array.flat], np.uint64).reshape(array.shape)
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers, not {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _new_array(shape: _Shape, kind: np.dtype[Any]) -> Any:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    count = math.prod(shape)
    memory = np.empty(count + 15, kind)
    first = -memory.ctypes.data % 64 // kind.itemsize
    return memory[first : first + count].reshape(shape)
