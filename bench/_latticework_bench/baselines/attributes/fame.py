"""FAME, the CP-ABE of Agrawal and Chase (2017), as a KEM. Decryption is 6 pairings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.policies import Policy, chosen, span_program
from _latticework_bench.baselines.curve import G1, G2, GT, Fr, hashed, pairing, times_g1, times_g2

Triples = Sequence[Sequence[G1]]


class Master(NamedTuple):
    """Two, two and three scalars."""

    a: list[Fr]
    b: list[Fr]
    d: list[Fr]


class Public(NamedTuple):
    """a_t h and e(g, h)^(d_t a_t + d_3), for t = 1, 2."""

    points: list[G2]
    values: list[GT]


class Key(NamedTuple):
    """The paper's sk_0, sk' and each sk_y."""

    zero: list[G2]
    prime: list[G1]
    parts: dict[str, list[G1]]


class Capsule(NamedTuple):
    """The paper's ct_0 and each ct_i."""

    policy: Policy
    zero: list[G2]
    parts: dict[str, list[G1]]


def point(name: str | int, place: int, t: int) -> G1:
    """The name is an attribute, or the number of a column."""
    return hashed(f"fame {place} {t} {name!r}")


def setup() -> tuple[Master, Public]:
    """Return a master key and its public key."""
    master = a, _, d = Master(*([Fr.random() for _ in range(count)] for count in (2, 2, 3)))
    values = [curve.fixed(curve.target(), d[t] * a[t] + d[2]) for t in range(2)]
    return master, Public(list(map(times_g2, a)), values)


class Issuer:
    """The randomness of one key."""

    def __init__(self, master: Master) -> None:
        r1, r2 = Fr.random(), Fr.random()
        self._scalars = [master.b[0] * r1, master.b[1] * r2, r1 + r2]
        self._inverses = [~one for one in master.a]
        self.zero = list(map(times_g2, self._scalars))

    def triple(self, name: str | int, offsets: Sequence[Fr] = (Fr(),) * 3) -> list[G1]:
        """Return the key's three points for an attribute or a column, each plus an offset of g."""
        sigma = Fr.random()
        two = [
            curve.total(point(name, i, t) * (x * inverse) for i, x in enumerate(self._scalars))
            + times_g1(offsets[t] + sigma * inverse)
            for t, inverse in enumerate(self._inverses)
        ]
        return [*two, times_g1(offsets[2] - sigma)]


def issue(master: Master, attributes: Iterable[str]) -> Key:
    """Return a user's key."""
    issuer = Issuer(master)
    return Key(issuer.zero, issuer.triple(0, master.d), {x: issuer.triple(x) for x in attributes})


def begin_capsule(public: Public) -> tuple[tuple[Fr, Fr], list[G2], bytes]:
    """Return two fresh scalars, and the ct_0 and the session key that they give."""
    s = Fr.random(), Fr.random()
    zero = [*map(curve.fixed, public.points, s), times_g2(s[0] + s[1])]
    return s, zero, curve.session_key(curve.product(map(curve.fixed, public.values, s)))


def encapsulate(public: Public, policy: Policy) -> tuple[Capsule, bytes]:
    """Return a capsule and its session key. A row's points are added before they are multiplied."""
    s, zero, session = begin_capsule(public)

    def base(name: str, row: dict[int, int], place: int, t: int) -> G1:
        columns = (
            point(j, place, t) if sign > 0 else -point(j, place, t) for j, sign in row.items()
        )
        return sum(columns, point(name, place, t))

    parts = {
        name: [base(name, row, i, 0) * s[0] + base(name, row, i, 1) * s[1] for i in range(3)]
        for name, row in span_program(policy).items()
    }
    return Capsule(policy, zero, parts), session


def pair_up(key_zero: list[G2], keys: Triples, zero: list[G2], rows: Triples) -> bytes:
    """Return the session key, from the chosen parts of a key and of a capsule."""
    return curve.session_key(
        curve.product(
            pairing(curve.total(x[i] for x in keys), zero[i])
            * pairing(-curve.total(x[i] for x in rows), key_zero[i])
            for i in range(3)
        )
    )


def decapsulate(key: Key, capsule: Capsule) -> bytes | None:
    """Return the session key, or None if the key's attributes do not satisfy the policy."""
    if (names := chosen(capsule.policy, key.parts)) is None:
        return None
    keys, rows = ([one.parts[x] for x in names] for one in (key, capsule))
    return pair_up(key.zero, [key.prime, *keys], capsule.zero, rows)
