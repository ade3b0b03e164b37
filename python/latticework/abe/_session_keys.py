"""Sealing a session key under a policy, and opening batches of capsules."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Unpack, overload

from latticework import _native
from latticework._base.compute import DeviceOptions, scheduler
from latticework._base.errors import AccessDenied, Error, FormatError, KeyMismatch
from latticework._base.outcomes import BatchOptions, OnError, Outcome, in_shape
from latticework._formats.header import Buffer
from latticework.abe._authority_keys import AttributeKey, PublicKey
from latticework.abe._capsule import Capsule, Parts, parts_of
from latticework.abe._policy import Policy, policy_for

Sealed = Capsule | Buffer


def seal_capsule(
    policy: Policy, on: _native.Scheduler, message: bytes | None = None
) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key. `message` replaces the random 32-byte seed."""
    data, head = _native.new_bytes(policy.nbytes), policy._head
    data[: len(head)] = head
    session = policy.public._key.encapsulate(on, head, policy._list, message, data[len(head) :])
    return Capsule(data), session


def encapsulate(
    public: PublicKey, policy: str | Policy, *, device: str = "auto", threads: int | None = None
) -> tuple[Capsule, bytes]:
    """Return a capsule, and the fresh 32-byte session key that it gives to allowed keys.

    Raises:
        PolicyError: The policy is malformed, names what the schema lacks, or allows nobody.
        LimitExceeded: It has over 64 clauses, or its capsule over 256 MiB.
    """
    return seal_capsule(policy_for(public, policy), scheduler(device, threads))


def open_capsules(
    keys: Sequence[AttributeKey],
    capsules: Sequence[Parts | Error],
    on: _native.Scheduler,
    *,
    is_checked: bool = True,
) -> list[list[Outcome]]:
    """Return for each key what each capsule holds, or why it does not open."""
    requests = [
        (key._key, parts.head, parts.clauses, parts.body)
        for key in keys
        for parts in capsules
        if isinstance(parts, Parts) and parts.header == key._header
    ]
    answers = iter(_native.abe_open(on, requests, is_checked))

    def outcome(key: AttributeKey, parts: Parts | Error) -> Outcome:
        if isinstance(parts, Error):
            return parts
        if parts.header != key._header:
            return KeyMismatch(
                f"the capsule is for authority {parts.header.short_id}, "
                f"but the key is from authority {key.key_id[:8]}"
            )
        if (answer := next(answers)) is None:
            if key.epoch != parts.epoch:
                return AccessDenied(
                    f"the key is for epoch {key.epoch}, and the capsule for epoch {parts.epoch}"
                )
            return AccessDenied(f"the key's attributes do not satisfy {parts.needs}")
        return answer or FormatError("the capsule is damaged, or was forged")

    return [[outcome(key, parts) for parts in capsules] for key in keys]


def parsed(item: Sealed, parse: Callable[[Buffer], Parts] = parts_of) -> Parts | Error:
    """Return the parts of an item's capsule, or the error that parsing it raised."""
    try:
        return item._parts if isinstance(item, Capsule) else parse(item)
    except FormatError as error:
        return error


@overload
def decapsulate(
    keys: AttributeKey, capsules: Sealed, **options: Unpack[DeviceOptions]
) -> bytes: ...
@overload
def decapsulate(
    keys: AttributeKey, capsules: Iterable[Sealed], **options: Unpack[BatchOptions]
) -> list[bytes | None]: ...
@overload
def decapsulate(
    keys: Iterable[AttributeKey],
    capsules: Sealed | Iterable[Sealed],
    **options: Unpack[BatchOptions],
) -> list[Any]: ...
def decapsulate(
    keys: AttributeKey | Iterable[AttributeKey],
    capsules: Sealed | Iterable[Sealed],
    *,
    on_error: OnError | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Return each capsule's session key, or None where the key does not open it.

    Capsules may have any policies, and may be given as their bytes. Several keys give a list with
    the result for each. A capsule that is damaged, or is for another authority, does not stop the
    batch: it gives None, and `on_error` is called with its position and the error. Without
    `on_error` there is a warning.

    One key and one capsule, neither in a list, give the session key or raise.

    Raises:
        AccessDenied: The key's attributes do not satisfy the policy.
        KeyMismatch: The key is from another authority.
        FormatError: The capsule is damaged or forged.
    """
    on = scheduler(device, threads)
    return in_shape(
        AttributeKey,
        keys,
        capsules,
        on_error,
        lambda many, items: open_capsules(many, [*map(parsed, items)], on),
    )
