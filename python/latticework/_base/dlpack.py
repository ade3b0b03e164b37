"""Arrays that live on a GPU, taken and given back through DLPack."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from latticework import _native
from latticework._base.errors import InputError

_CUDA = 2
_CUDA_MANAGED = 13
_DEFAULT_STREAM = 1  # CUDA's legacy default stream, which the back end waits for.
_VERSION = (1, 0)


def gpu_of(array: object) -> int | None:
    """Return the number of the GPU that holds `array`, or None if it is not on one."""
    if not hasattr(array, "__dlpack_device__"):
        return None
    kind, ordinal = array.__dlpack_device__()
    return int(ordinal) if kind in (_CUDA, _CUDA_MANAGED) else None


def _its_device(array: Any) -> AbstractContextManager[object]:
    """Make the array's GPU current, because PyTorch and CuPy synchronise only with that one."""
    torch, device = sys.modules.get("torch"), getattr(array, "device", None)
    if torch is not None and isinstance(array, torch.Tensor):
        device = torch.cuda.device(device)
    return device if isinstance(device, AbstractContextManager) else nullcontext()


def capsule_of(array: Any) -> object:
    """Return the array's DLPack capsule. Its library's pending work will finish before ours."""
    try:
        with _its_device(array):
            return array.__dlpack__(stream=_DEFAULT_STREAM, max_version=_VERSION)
    except TypeError as error:
        raise InputError(
            f"the array's library does not support DLPack 1.0: {error}",
            hint="upgrade that library, or pass a NumPy array",
        ) from error
    except BufferError as error:
        raise InputError(f"the array's library would not share it: {error}") from error


class GpuArray:
    """A finished result on a GPU, for any library's `from_dlpack`."""

    def __init__(self, words: _native.GpuWords, ordinal: int, shape: tuple[int, ...]) -> None:
        self._words = words
        self._ordinal = ordinal
        self.shape = shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._ordinal

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(
                f"this result can only be shared where it is, on cuda:{self._ordinal}"
            )
        if max_version is None or max_version < _VERSION:
            raise BufferError("this result can only be shared with a library that has DLPack 1.0")
        return self._words.to_capsule(self.shape)


def like(result: GpuArray, example: object) -> Any:
    """Return a result as an array of the example's library, if that has a `from_dlpack`."""
    if hasattr(example, "__array_namespace__"):
        libraries = [example.__array_namespace__()]
    else:
        names = (kind.__module__.partition(".")[0] for kind in type(example).__mro__)
        libraries = [sys.modules.get(name) for name in names]
    for library in libraries:
        if convert := getattr(library, "from_dlpack", None):
            return convert(result)
    return result
