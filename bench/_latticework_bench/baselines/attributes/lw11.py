"""The ABE of Lewko and Waters (2011) for several authorities, in Charm's prime-order form.

There is no central authority. A user's name ties the parts of a key together. Decryption is n + 1
pairings.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.policies import (
    Policy,
    chosen,
    shares,
)
from _latticework_bench.baselines.curve import (
    G1,
    G2,
    GT,
    Fr,
    pairing,
    times_g1,
    times_g2,
)

Secret = tuple[Fr, Fr]  # a and y.
Published = tuple[GT, G2]  # E^a and y h.


class Key(NamedTuple):
    """a g + y H(user) for each attribute."""

    user: str
    parts: dict[str, G1]


class Capsule(NamedTuple):
    """For each attribute's shares l of s and o of zero, (E^(l + a r), r h, (y r + o) h)."""

    policy: Policy
    parts: dict[str, tuple[GT, G2, G2]]


def authorities(names: Iterable[str]) -> tuple[dict[str, Secret], dict[str, Published]]:
    """Return the secrets and the public keys of some attributes, which are all independent."""
    master = {name: (Fr.random(), Fr.random()) for name in names}
    return master, {
        x: (curve.fixed(curve.target(), a), times_g2(y)) for x, (a, y) in master.items()
    }


def user_point(user: str) -> G1:
    """Return H(user), which is apart from every attribute's point."""
    return G1.hash(b"\xff" + user.encode())


def issue(master: dict[str, Secret], attributes: Iterable[str], user: str = "") -> Key:
    """Return parts for a user, by default a new one. Each authority may do this alone."""
    point = user_point(user := user or uuid4().hex)
    return Key(user, {x: times_g1(master[x][0]) + point * master[x][1] for x in attributes})


def rows(
    policy: Policy, s: Fr, key_of: Callable[[str], Published]
) -> Iterator[tuple[str, Fr, tuple[GT, G2, G2]]]:
    """Yield each attribute, with its r and its part of a capsule."""
    zeros = shares(policy, Fr())
    for name, share in shares(policy, s).items():
        (value, point), r = key_of(name), Fr.random()
        masked = curve.fixed(curve.target(), share) * value**r
        yield name, r, (masked, times_g2(r), point * r + times_g2(zeros[name]))


def encapsulate(public: dict[str, Published], policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key."""
    s = Fr.random()
    parts = {name: part for name, _, part in rows(policy, s, public.__getitem__)}
    return Capsule(policy, parts), curve.session_key(curve.fixed(curve.target(), s))


def unmasked(user: str, chosen_parts: Sequence[tuple[G1, tuple[GT, G2, G2]]]) -> GT:
    """Return E^s, from each chosen attribute's part of the key and of the capsule."""
    value = curve.product(a / pairing(d, b) for d, (a, b, _) in chosen_parts)
    return value * pairing(user_point(user), curve.total(c for _, (_, _, c) in chosen_parts))


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None."""
    if (names := chosen(capsule.policy, key.parts)) is None:
        return None
    return curve.session_key(unmasked(key.user, [(key.parts[x], capsule.parts[x]) for x in names]))
