"""Byte strings of any size under a policy: a capsule, then the bytes in authenticated chunks."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any, Unpack, overload

from latticework._base.arguments import each, expect
from latticework._base.compute import DeviceOptions, scheduler
from latticework._base.errors import Error, FormatError, InputError
from latticework._base.outcomes import BatchOptions, OnError, Outcome, in_shape, is_one
from latticework._formats import chunks
from latticework._formats.header import Buffer, as_view
from latticework.abe._authority_keys import AttributeKey, PublicKey
from latticework.abe._capsule import Capsule, Parts, leading
from latticework.abe._policy import Policy, policy_for
from latticework.abe._session_keys import Sealed, open_capsules, parsed, seal_capsule


@overload
def encrypt(
    public: PublicKey, policy: str | Policy, data: Buffer, **options: Unpack[DeviceOptions]
) -> bytes: ...
@overload
def encrypt(
    public: PublicKey,
    policy: str | Policy | Iterable[str | Policy],
    data: Iterable[Buffer],
    **options: Unpack[DeviceOptions],
) -> list[bytes]: ...
def encrypt(
    public: PublicKey,
    policy: str | Policy | Iterable[str | Policy],
    data: Any,
    *,
    device: str = "auto",
    threads: int | None = None,
) -> bytes | list[bytes]:
    """Return `data`, encrypted so that only keys that satisfy the policy open it.

    It grows by a capsule, which is large, and by 16 bytes a MiB. A list of data gives a list, with
    a capsule for each item, and may have a list of as many policies. It raises what `encapsulate`
    does, before anything is encrypted.
    """
    on, expanded = scheduler(device, threads), cache(partial(policy_for, public))

    def seal(rule: Policy, plain: memoryview) -> bytes:
        capsule, session = seal_capsule(rule, on)
        return chunks.seal("abe", session, capsule._data, plain)

    def checked(given: Any) -> Policy:
        return expanded(given if isinstance(given, Policy) else expect(given, str, "the policy"))

    if is_one(data):
        return seal(checked(policy), as_view(data))
    items = each(data, "the data", as_view)
    if isinstance(policy, str) or not isinstance(policy, Iterable):
        rules = [checked(policy)] * len(items)
    elif len(rules := each(policy, "the policy", checked)) != len(items):
        raise InputError(f"there are {len(rules):,} policies for {len(items):,} items")
    return [*map(seal, rules, items)]


def _opened(item: Sealed, parts: Parts | Error, session: Outcome) -> Outcome:
    if isinstance(session, Error) or isinstance(parts, Error):
        return session
    rest = as_view(b"" if isinstance(item, Capsule) else item)[parts.nbytes :]
    if (plain := chunks.unseal("abe", session, rest)) is None:
        return FormatError("the encrypted bytes after the capsule are damaged or truncated")
    return plain


@overload
def decrypt(keys: AttributeKey, ciphertexts: Buffer, **options: Unpack[DeviceOptions]) -> bytes: ...
@overload
def decrypt(
    keys: AttributeKey, ciphertexts: Iterable[Buffer], **options: Unpack[BatchOptions]
) -> list[bytes | None]: ...
@overload
def decrypt(
    keys: Iterable[AttributeKey],
    ciphertexts: Buffer | Iterable[Buffer],
    **options: Unpack[BatchOptions],
) -> list[Any]: ...
def decrypt(
    keys: AttributeKey | Iterable[AttributeKey],
    ciphertexts: Buffer | Iterable[Buffer],
    *,
    on_error: OnError | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Decrypt one ciphertext or a batch. Results and errors are as in `decapsulate`."""
    on = scheduler(device, threads)

    def open_all(many: list[AttributeKey], items: list[Sealed]) -> list[list[Outcome]]:
        capsules = [parsed(x, lambda data: leading(as_view(data), "the ciphertext")) for x in items]
        return [[*map(_opened, items, capsules, row)] for row in open_capsules(many, capsules, on)]

    return in_shape(AttributeKey, keys, ciphertexts, on_error, open_all)
