"""Checks on what callers pass, with errors that name the argument."""

import operator
from collections.abc import Callable, Iterable
from typing import TypeVar

from latticework._base.errors import InputError

_T = TypeVar("_T")
_U = TypeVar("_U")
_SCHEMES = "abe", "peks", "lwe_peks", "rhibe", "rank_abe"  # Each has a `PublicKey`.


def _name(kind: type) -> str:
    """Return a type's name for an error, with its scheme before it, as in `peks.PublicKey`."""
    home = kind.__module__.split(".")
    layers = [name for name in home[1:] if home[0] == "latticework" and name in _SCHEMES]
    return ".".join([*layers, kind.__name__])


def expect(value: object, kind: type[_T], name: str) -> _T:
    """Return `value` if it is a `kind`, or raise an InputError that shows only its type."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {_name(kind)}, not {_name(type(value))}")
    return value


def flag(value: object, name: str) -> bool:
    """Return True or False, given either as Python's or as NumPy's, or raise InputError."""
    is_numpys = getattr(value, "dtype", None) == "bool" and not getattr(value, "ndim", 0)
    return bool(value) if is_numpys else expect(value, bool, name)


def expect_many(values: Iterable[_T], name: str) -> Iterable[_T]:
    """Return `values` if it is an iterable other than a str or bytes, or raise InputError."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list or other iterable, not one {_name(type(values))}")
    return values


def each(items: Iterable[_T], name: str, check: Callable[[_T], _U]) -> list[_U]:
    """Return what `check` gives for each item. An InputError gets the item's position."""
    checked: list[_U] = []
    try:
        checked.extend(map(check, items))
    except InputError as error:
        error.args = (f"{name} at position {len(checked)}: {error}",)
        raise
    return checked


def keyword_bytes(keywords: Iterable[str | bytes]) -> list[bytes]:
    """Return keywords as bytes, from any sequence, a pandas Series or an Arrow array."""
    for method in ("to_pylist", "tolist"):
        if hasattr(keywords, method):
            keywords = getattr(keywords, method)()
            break
    if hasattr(keywords, "columns"):  # Iterating over a data frame would give its column names.
        raise InputError("keywords must be one column, not a whole table")
    items = list(expect_many(keywords, "keywords"))
    try:
        return [item if type(item) is bytes else str.encode(item) for item in items]  # type: ignore[arg-type]
    except (TypeError, UnicodeEncodeError):
        return [text_bytes(item, f"the keyword at position {i}") for i, item in enumerate(items)]


def text_bytes(item: object, name: str) -> bytes:
    """Return bytes as they are, and str as UTF-8. No error shows the contents."""
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    if isinstance(item, str):
        try:
            return item.encode()
        except UnicodeEncodeError:
            raise InputError(f"{name} has a lone surrogate") from None
    if item is None or type(item).__name__ in ("NAType", "NaTType") or str(item) == "nan":
        raise InputError(f"{name} is null")
    raise InputError(f"{name} must be str or bytes, not {type(item).__name__}")


def whole_number(value: int, name: str, least: int, most: int) -> int:
    """Return a Python or NumPy integer as an int, or raise InputError if it is out of range."""
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if not least <= number <= most or isinstance(value, bool):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return number


def message_ids(ids: Iterable[int]) -> list[int]:
    """Return a caller's ids of messages as a list, or raise InputError."""
    given = list(expect_many(ids, "ids"))
    if set(map(type, given)) == {int} and min(given) >= 0 and max(given) < 2**63:
        return given  # A long list is checked at once.
    return [whole_number(number, "an id", 0, 2**63 - 1) for number in given]
