"""An authority's keys, and those that it issues."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack, overload

from latticework import _native
from latticework._base.arguments import each, expect, flag, whole_number
from latticework._base.compute import DeviceOptions, scheduler
from latticework._base.errors import FormatError, InputError, LimitExceeded
from latticework._base.files import StrPath, new_file, path_text
from latticework._formats.header import ABE_SET, Header, Kind
from latticework._formats.stored import Protected, PublicHalf, SecretHalf
from latticework.abe._attribute_schema import EPOCHS, Assignment, Schema, Value

_PUBLIC_BYTES = 32 + 3 * 12_288


def _with_schema(schema: Schema, rest: bytes) -> bytes:
    return len(schema.encoded).to_bytes(4, "little") + schema.encoded + rest


def _after_schema(payload: bytes) -> tuple[Schema, bytes]:
    end = 4 + int.from_bytes(payload[:4], "little")
    return Schema.decode(payload[4:end]), payload[end:]


def _checked_epoch(schema: Schema, epoch: int) -> int:
    if not schema.is_revocable:
        raise InputError(
            "this authority has no epochs, and can never be given them",
            hint="make a new one with --revocable (revocable=True in `abe.setup`)",
        )
    return whole_number(epoch, "the epoch", 0, EPOCHS - 1)


class PublicKey(PublicHalf[_native.AbePublicKey]):
    """Lets anyone encrypt. It comes from `MasterKey.public`, `load` or `from_bytes`."""

    _kind = Kind.ABE_PUBLIC_KEY
    _id_label = "abe key id"

    def __init__(
        self, _schema: Schema, _key: _native.AbePublicKey, _epoch: int | None = None, /
    ) -> None:
        self._schema = _schema
        self._epoch: int | None = None  # The key id does not cover it.
        super().__init__(ABE_SET, _key)
        self._epoch = _epoch

    @property
    def schema(self) -> dict[str, object]:
        """Its attributes, in a form that `setup` takes."""
        return self._schema.described()

    @property
    def is_revocable(self) -> bool:
        """Whether the authority's keys and capsules each belong to an epoch."""
        return self._schema.is_revocable

    @property
    def epoch(self) -> int | None:
        """The epoch that it seals for. One that is taken from a secret key has none."""
        return self._epoch

    def at_epoch(self, epoch: int) -> Self:
        """Return a revocable authority's key for sealing in that epoch, from 0 to 1,023."""
        return type(self)(self._schema, self._key, _checked_epoch(self._schema, epoch))

    def _payload(self) -> bytes:
        epoch = b"" if self._epoch is None else self._epoch.to_bytes(4, "little")
        return _with_schema(self._schema, self._key.to_bytes()) + epoch

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        schema, rest = _after_schema(payload)
        epoch = None
        if schema.is_revocable and len(rest) == _PUBLIC_BYTES + 4:
            rest, epoch = rest[:-4], int.from_bytes(rest[-4:], "little")
            if epoch >= EPOCHS:
                raise FormatError("its epoch is past the last")
        return cls(schema, _native.AbePublicKey.from_bytes(schema.all_sizes, rest), epoch)


class MasterKey(Protected, SecretHalf[PublicKey, _native.AbeMasterKey]):
    """Issues any key, and so can open everything. It comes from `setup`, `load` or `from_bytes`."""

    _kind = Kind.ABE_MASTER_KEY

    @classmethod
    def _generate(
        cls, described: Mapping[str, object], revocable: bool, seed: bytes | None
    ) -> Self:
        schema = Schema(described, flag(revocable, "revocable"))
        key = _native.AbeMasterKey.generate(schema.all_sizes, seed)
        return cls(PublicKey(schema, key.public_key()), key)

    def _payload(self) -> bytes:
        return _with_schema(self._public._schema, self._key.to_bytes())

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        schema, rest = _after_schema(payload)
        key = _native.AbeMasterKey.from_bytes(schema.all_sizes, rest)
        return cls(PublicKey(schema, key.public_key()), key)


class AttributeKey(Protected, SecretHalf[PublicKey, _native.AbeAttributeKey]):
    """Opens what its attributes allow. It comes from `issue`, `load` or `from_bytes`."""

    _kind = Kind.ABE_ATTRIBUTE_KEY

    @property
    def attributes(self) -> dict[str, Value]:
        """The value of each attribute that the key was issued with."""
        chosen = zip(self._public._schema.attributes, self._key.choices(), strict=False)
        return {attribute.name: attribute.values[choice] for attribute, choice in chosen}

    @property
    def epoch(self) -> int | None:
        """The only epoch whose capsules it opens, or None if its authority has no epochs."""
        return self._key.choices()[-1] if self._public.is_revocable else None

    def _payload(self) -> bytes:
        return self._public._payload() + self._key.to_bytes()

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        schema, rest = _after_schema(payload)
        public = _native.AbePublicKey.from_bytes(schema.all_sizes, rest[:_PUBLIC_BYTES])
        key = _native.AbeAttributeKey.from_bytes(scheduler("cpu"), public, rest[_PUBLIC_BYTES:])
        return cls(PublicKey(schema, public), key)


def setup(schema: Mapping[str, object], *, revocable: bool = False) -> MasterKey:
    """Make an authority for a fixed set of attributes. Its public half is the result's `public`.

    Args:
        schema: For each name: `bool`; a list of texts; a list or range of whole numbers, which
            policies may compare; or `{"ordered": [...]}` for texts that they may, lowest first.
        revocable: Whether each key and capsule belongs to an epoch. To seal, then use
            `public.at_epoch(n)`.

    Raises:
        InputError: The schema is malformed.
        LimitExceeded: It has over 128 attributes, or 65,536 values in all.
    """
    return MasterKey._generate(schema, revocable, None)


def advance(path: StrPath) -> PublicKey:
    """Raise the epoch in the file of a revocable authority's public key, and return the new key.

    Raises:
        InputError: The key has no epoch.
        LimitExceeded: It is at the last one.
    """
    public = PublicKey.load(path)
    if public.is_revocable and public.epoch is None:
        raise InputError(f"{path} has no epoch", hint="save `public.at_epoch(n)` in its place")
    if public.epoch == EPOCHS - 1:
        raise LimitExceeded(f"epoch {EPOCHS - 1:,} is the last", hint="make a new authority")
    later = public.at_epoch((public.epoch or 0) + 1)
    with new_file(os.path.realpath(path_text(path)), replaces=later._kind.magic) as file:
        file.write(later.to_bytes())
    return later


@overload
def issue(
    master: MasterKey,
    attributes: Assignment,
    *,
    epoch: int | None = None,
    **options: Unpack[DeviceOptions],
) -> AttributeKey: ...
@overload
def issue(
    master: MasterKey,
    attributes: Iterable[Mapping[str, object]],
    *,
    epoch: int | None = None,
    **options: Unpack[DeviceOptions],
) -> list[AttributeKey]: ...
def issue(
    master: MasterKey,
    attributes: Any,
    *,
    epoch: int | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> AttributeKey | list[AttributeKey]:
    """Make a key with one value for each attribute, or for a list of mappings, a list of keys.

    One key's `attributes` are a mapping or a list of (name, value) pairs. A value may be given as
    the text that a person would type, such as "true" or "3". A revocable authority needs `epoch`,
    and the key opens the capsules of no other.

    Raises:
        InputError: An attribute is unknown, missing or repeated, or its value is not in the schema.
    """
    public = expect(master, MasterKey, "the authority's key").public
    schema, on = public._schema, scheduler(device, threads)
    if epoch is None and schema.is_revocable:
        raise InputError("a revocable authority's key needs an epoch", hint="give epoch=")
    last = [] if epoch is None else [_checked_epoch(schema, epoch)]
    if hasattr(attributes, "columns"):
        raise InputError("attributes cannot be a table", hint='give table.to_dict("records")')
    if isinstance(attributes, Iterable) and not isinstance(attributes, Mapping | str):
        attributes = list(attributes)
    if not isinstance(attributes, list) or not all(isinstance(x, Mapping) for x in attributes):
        return AttributeKey(public, master._key.issue(on, schema.choices(attributes) + last))
    readers = each(attributes, "the attributes", schema.choices)
    return [AttributeKey(public, master._key.issue(on, choices + last)) for choices in readers]
