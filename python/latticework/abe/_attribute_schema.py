"""The attributes that an authority issues, and the values that each may have."""

import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from latticework._base.errors import FormatError, InputError, LimitExceeded
from latticework._base.files import StrPath
from latticework._formats.header import read_small_file

MAX_ATTRIBUTES = 128
MAX_VALUES = 65_536
EPOCHS = 1024
_EPOCH = "@epoch"  # No user's attribute can have this name.
_MAX_TEXT = 256
_MAX_BYTES = 4 << 20
_MAX_FILE_BYTES = 16 << 20
RESERVED = ("and", "or", "not", "of", "in")
_NAME = re.compile(r"[^\W\d][\w.-]*")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_FORMS = "bool, a list of values, {ordered = [...]} or {from = 1, to = 5}"

Value = bool | int | str
Assignment = Mapping[str, object] | Iterable[tuple[str, object]]


def normal(text: str) -> str:
    """Return `text` in NFC, so that it is the same however a keyboard composes its accents."""
    return unicodedata.normalize("NFC", text)


def whole_number(text: str) -> int | None:
    """Return the integer that `text` spells, or None if it is not one."""
    return int(text) if _NUMBER.fullmatch(text) else None


def _listed(items: Sequence[Value]) -> str:
    shown = ", ".join(str(x).lower() if isinstance(x, bool) else str(x) for x in items[:12])
    return shown + (f" and {len(items) - 12:,} more" if len(items) > 12 else "")


@dataclass
class Attribute:
    """One attribute of a schema. Its values are False and True, rising numbers, or texts."""

    name: str
    values: tuple[Value, ...]
    is_ordered: bool

    @property
    def kind(self) -> type:
        """The type of its values."""
        return type(self.values[0])

    @cached_property
    def _places(self) -> dict[object, int]:
        return {value: place for place, value in enumerate(self.values)}

    def place(self, given: object) -> int:
        """Return the index of a value, which may be given as text, such as "true" or "3"."""
        value = given.item() if hasattr(given, "item") and not hasattr(given, "__len__") else given
        if isinstance(value, str):
            value = normal(str(value))
            if self.kind is bool:
                value = {"false": False, "true": True}.get(value.lower())
            elif self.kind is int:
                value = whole_number(value)
        if type(value) is not self.kind or value not in self._places:
            raise InputError(
                f"{self.name} has no value {given!r}", hint=f"it may be {_listed(self.values)}"
            )
        return self._places[value]

    def described(self) -> object:
        """Return the attribute's entry in a schema, using only types that JSON has."""
        if self.kind is bool:
            return "bool"
        is_ranked = self.is_ordered and self.kind is str
        return {"ordered": list(self.values)} if is_ranked else list(self.values)


def _too_many() -> LimitExceeded:
    return LimitExceeded(f"a schema's attributes have at most {MAX_VALUES:,} values together")


def _values(name: str, listed: object) -> tuple[Value, ...]:
    if not isinstance(listed, list | tuple | range):
        raise InputError(f"attribute {name} must be {_FORMS}, not {listed!r:.80}")
    if listed[MAX_VALUES:]:
        raise _too_many()
    values: tuple[Value, ...]
    if all(isinstance(value, str) for value in listed):
        values = tuple(normal(str(value)) for value in listed)
    elif all(isinstance(value, Integral) and not isinstance(value, bool) for value in listed):
        values = tuple(map(int, listed))
    elif set(map(repr, listed)) == {"False", "True"} and len(listed) == 2:
        return False, True
    else:
        raise InputError(f"the values of {name} must be all texts or all whole numbers")
    seen = set()
    for value in values:
        if isinstance(value, int) and abs(value) >= 10**18:
            raise InputError(f"the values of {name} must have at most 18 digits")
        if isinstance(value, str) and not (0 < len(value) <= _MAX_TEXT and value.isprintable()):
            raise InputError(
                f"a value of {name} must be 1 to {_MAX_TEXT} printable characters, "
                f"not {value!r:.80}"
            )
        if value in seen:
            raise InputError(f"attribute {name} lists {value!r} twice")
        seen.add(value)
    if not values:
        raise InputError(f"attribute {name} has no values")
    return values


def _attribute(given: object, form: object) -> Attribute:
    name = normal(given) if isinstance(given, str) else ""
    if not _NAME.fullmatch(name) or len(name) > _MAX_TEXT or name.lower() in RESERVED:
        raise InputError(
            f"{given!r:.80} cannot name an attribute",
            hint=f"use letters, digits, _ . and -, start with a letter, "
            f"and avoid {_listed(RESERVED)}",
        )
    if form is bool or (isinstance(form, str) and form.lower() in ("bool", "boolean")):
        return Attribute(name, (False, True), False)
    is_ordered = isinstance(form, Mapping) and set(form) == {"ordered"}
    if isinstance(form, Mapping) and is_ordered:
        form = form["ordered"]
    elif isinstance(form, Mapping) and set(form) == {"from", "to"}:
        if not all(type(end) is int for end in form.values()):
            raise InputError(f"`from` and `to` of {name} must be whole numbers")
        form = range(form["from"], form["to"] + 1)
    values = _values(name, form)
    if type(values[0]) is not int:
        return Attribute(name, values, is_ordered and type(values[0]) is str)
    if is_ordered and list(values) != sorted(values):
        raise InputError(f"the numbers of {name} are ordered by size, so they must rise")
    return Attribute(name, tuple(sorted(values)), True)


class Schema:
    """A checked list of attributes. `sizes` has the number of values of each.

    If it is revocable, the scheme gets one more attribute, the epoch, which only `all_sizes` lists.
    """

    def __init__(self, described: Mapping[str, object], is_revocable: bool = False) -> None:
        if not isinstance(described, Mapping):
            raise InputError(f"a schema must be a mapping, not {type(described).__name__}")
        if not described:
            raise InputError("the schema has no attributes")
        if len(described) > MAX_ATTRIBUTES:
            raise LimitExceeded(
                f"the schema has {len(described):,} attributes; the limit is {MAX_ATTRIBUTES}"
            )
        self.attributes: list[Attribute] = []
        self.sizes: list[int] = []
        self._places: dict[str, int] = {}
        for name, form in described.items():
            attribute = _attribute(name, form)
            if self._places.setdefault(attribute.name, len(self.sizes)) != len(self.sizes):
                raise InputError(f"the schema has attribute {attribute.name} twice")
            self.attributes.append(attribute)
            self.sizes.append(len(attribute.values))
            if sum(self.sizes) > MAX_VALUES:
                raise _too_many()
        self.is_revocable = is_revocable
        self.all_sizes = self.sizes + [EPOCHS] * is_revocable
        if len(self.all_sizes) > MAX_ATTRIBUTES or sum(self.all_sizes) > MAX_VALUES:
            raise LimitExceeded(
                f"a revocable schema has at most {MAX_ATTRIBUTES - 1} attributes, and "
                f"{MAX_VALUES - EPOCHS:,} values in all"
            )
        stored = self.described() | ({_EPOCH: [*range(EPOCHS)]} if is_revocable else {})
        self.encoded = json.dumps(stored, ensure_ascii=False, separators=(",", ":")).encode()
        if len(self.encoded) > _MAX_BYTES:
            raise LimitExceeded("a schema's names and values take at most 4 MiB together")

    @classmethod
    def decode(cls, encoded: bytes) -> "Schema":
        """Return the schema whose stored JSON is `encoded`, or raise FormatError."""
        try:
            stored = dict(json.loads(encoded))
            schema = cls(stored, stored.pop(_EPOCH, None) is not None)
        except (RecursionError, TypeError, ValueError):
            raise FormatError("its schema is not valid") from None
        if schema.encoded != encoded:
            raise FormatError("its schema is not in the one valid form")
        return schema

    def described(self) -> dict[str, object]:
        """Return the schema as a mapping that the constructor takes."""
        return {attribute.name: attribute.described() for attribute in self.attributes}

    def place(self, name: object) -> int:
        """Return the index of the attribute with that name, or raise InputError."""
        place = self._places.get(normal(name)) if isinstance(name, str) else None
        if place is None:
            raise InputError(
                f"there is no attribute {name!r}", hint=f"the schema has {_listed([*self._places])}"
            )
        return place

    def choices(self, given: Assignment) -> list[int]:
        """Return, for each attribute, the index of the one value that is given for it."""
        pairs = given.items() if isinstance(given, Mapping) else given
        chosen: dict[int, int] = {}
        for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
            if (
                not isinstance(pair, tuple | list)
                or len(pair) != 2
                or isinstance(pair[0], tuple | list)
            ):
                raise InputError(
                    "the attributes must be a Mapping, or (name, value) pairs",
                    hint="for several readers, give a list of Mappings",
                )
            name, value = pair
            if (place := self.place(name)) in chosen:
                raise InputError(
                    f"{name} is given twice, but a key has one value for each attribute"
                )
            chosen[place] = self.attributes[place].place(value)
        if missing := [name for name, place in self._places.items() if place not in chosen]:
            raise InputError(
                f"no value was given for {_listed(missing)}",
                hint="a key has one value for every attribute, false ones too",
            )
        return [chosen[place] for place in range(len(chosen))]


def load_schema(path: StrPath) -> dict[str, object]:
    """Read and check a schema in a TOML file, and return it in a form that `setup` takes.

    The file has a line for each attribute, such as `team = ["legal", "audit"]`. The lines may stand
    under one heading, `[attributes]`.

    Raises:
        NotFound: There is no such file.
        InputError: It is not TOML, or not a valid schema. The message names the file.
    """
    import tomllib

    import webencodings

    if len(data := read_small_file(path, _MAX_FILE_BYTES)) > _MAX_FILE_BYTES:
        raise LimitExceeded(f"{path} has over 16 MiB, too much for a schema")
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")  # A BOM may say UTF-16.
        found = tomllib.loads(io.StringIO(text, newline=None).read())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8", hint="save it again in that encoding") from None
    except (RecursionError, ValueError) as error:
        hint = 'a line is like team = ["legal", "audit"], or contractor = "bool"'
        raise InputError(f"{path} is not valid TOML: {error}", hint=hint) from None
    table = found.get("attributes") if len(found) == 1 else None
    if isinstance(table, dict) and set(table) not in ({"ordered"}, {"from", "to"}):
        found = table
    try:
        return Schema(found).described()
    except InputError as error:
        raise type(error)(f"{path}: {error}", hint=error.hint) from None
