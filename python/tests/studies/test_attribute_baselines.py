"""The baselines of attribute-based encryption. A control goes around the check of the policy."""

import random
from itertools import chain, combinations

import pytest

from _latticework_bench.baselines.attributes.catalogue import SCHEMES, Family
from baselines import baseline

NAMES = A, B, C, D, E = "hr.a", "hr.b", "it.c", "it.d", "law.e"
SUBSETS = [set(x) for x in chain.from_iterable(combinations(NAMES, n) for n in range(1, 6))]
BY_MODULE = {one.module: one for one in SCHEMES if not one.is_negated}


def gate(needs_all, *operands):
    return baseline("attributes.policies").Gate(needs_all, operands)


def holds(policy, held):
    if isinstance(policy, str):
        return policy[4:] not in held if policy.startswith("not ") else policy in held
    return (all if policy.needs_all else any)(holds(one, held) for one in policy.operands)


def random_policy(choices, leaves):
    if len(leaves) == 1:
        return leaves[0]
    cut = choices.randrange(1, len(leaves))
    sides = (random_policy(choices, side) for side in (leaves[:cut], leaves[cut:]))
    return gate(choices.random() < 0.6, *sides)


class System:
    """One scheme's authority or authorities, whichever of key and capsule has the policy."""

    def __init__(self, module):
        self.code, self.family = baseline(f"attributes.{module}"), BY_MODULE[module].family
        self.is_key_policy = self.family is Family.KEY_POLICY
        if self.family is Family.SEVERAL_AUTHORITIES:
            centre = [self.code.setup()] if hasattr(self.code, "setup") else []
            self.master, self.public = self.code.authorities(*centre, NAMES)
        else:
            self.master, self.public = self.code.setup()

    def issue(self, what):
        return self.code.issue(self.master, what)

    def seal(self, what):
        return self.code.encapsulate(self.public, what)

    def meet(self, policy, held):
        """A key, a capsule and its session key."""
        first, second = (policy, held) if self.is_key_policy else (held, policy)
        return self.issue(first), *self.seal(second)

    def forced(self, key, capsule, names):
        """What decryption gives with those attributes' parts, as if they were enough."""
        if self.is_key_policy:
            tries = [(key._replace(policy=gate(True, *names)), capsule)]
        elif hasattr(capsule, "policy"):
            tries = [(key, capsule._replace(policy=gate(True, *names)))]
        else:
            tries = [(key, capsule._replace(parts={(*names,): x})) for x in capsule.parts.values()]
        found = {self.code.decapsulate(*one) for one in tries}
        assert None not in found
        return found


@pytest.fixture(params=BY_MODULE)
def system(request):
    return System(request.param)


def test_exactly_the_satisfying_attributes_open_a_capsule(system):
    policy = gate(False, gate(True, A, B, gate(False, C, D)), E)
    sessions = set()
    for held in SUBSETS:
        key, capsule, session = system.meet(policy, held)
        assert system.code.decapsulate(key, capsule) == (session if holds(policy, held) else None)
        sessions.add(session)
    assert len(sessions) == len(SUBSETS)


def test_attributes_that_fall_short_give_another_session_key(system):
    choices, tried = random.Random(19), 0
    for _ in range(12):
        policy = random_policy(choices, choices.sample(NAMES, 5))
        key, capsule, session = system.meet(policy, held := choices.choice(SUBSETS))
        for count in range(1, len(held) + 1):
            for names in combinations(sorted(held), count):
                if not holds(policy, held):
                    assert session not in system.forced(key, capsule, names), (policy, names)
                    tried += 1
    assert tried > 10
    key, capsule, session = system.meet(gate(True, A, C), [A, C])
    assert system.forced(key, capsule, [A, C]) == {session}


def test_spliced_renamed_and_foreign_keys_give_another_session_key(system):
    other = System(system.code.__name__.rpartition(".")[2])
    if system.is_key_policy:
        first, second = system.issue(gate(True, A, B)), system.issue(gate(True, C, D))
        (capsule, session), own = system.seal([A, D]), gate(True, A, D)
    else:
        first, second = system.issue([A, C]), system.issue([D])
        (capsule, session), own = system.seal(gate(True, A, D)), [A, D]
    spliced = [one._replace(parts=first.parts | second.parts) for one in (first, second)]
    renamed = first._replace(parts=dict(zip((A, D), first.parts.values(), strict=True)))
    for key in (*spliced, other.issue(own), *[renamed] * (not system.is_key_policy)):
        assert session not in system.forced(key, capsule, [A, D])
    assert system.forced(system.issue(own), capsule, [A, D]) == {session}


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda one: one.name)
def test_sizes_follow_the_formulas(scheme):
    formulas = {
        "Waters 2011": lambda n: (144 + 48 * n, 96 + 144 * n),
        "BSW07": lambda n: (96 + 144 * n, 48 + 144 * n),
        "FAME": lambda n: (432 + 144 * n, 288 + 144 * n),
        "GPSW06": lambda n: (144 * n, 96 + 48 * n),
        "LSW10": lambda n: (144 * n, 96 + 144 * n),
        "LSW10 with half negated": lambda n: (144 * n + 48 * n, 96 + 72 * n),
        "KP-FAME": lambda n: (288 + 144 * n, 288 + 144 * n),
        "LW11": lambda n: (48 * n, 768 * n),
        "RW15": lambda n: (144 * n, 816 * n),
        "MKE08": lambda n: (96 + 48 * n, 720),
        "BDABE": lambda n: (144 + 144 * n, 864),
    }
    for n in (2, 6):
        trial = baseline("attributes.trial").Trial(scheme, n)
        assert trial.sizes == formulas[scheme.name](n)
        trial.operations["decrypt"]()


@pytest.mark.parametrize(("module", "each"), [("mke", 720), ("bdabe", 864)])
def test_a_capsule_has_a_part_for_each_clause(module, each):
    capsule, _ = System(module).seal(gate(True, gate(False, A, B), gate(False, C, D, E)))
    assert len(baseline("curve").serialised(capsule)) == 6 * each


def test_a_negated_leaf_needs_its_attribute_to_be_absent():
    system, choices = System("lsw"), random.Random(10)
    for _ in range(4):
        policy = random_policy(choices, [f"not {A}", B, f"not {C}", D, f"not {E}"])
        key = system.issue(policy)
        for held in SUBSETS:
            capsule, session = system.seal(held)
            found = system.code.decapsulate(key, capsule)
            assert found == (session if holds(policy, held) else None), (policy, held)
    key, capsule, session = system.meet(f"not {A}", [A, B])
    skipping = capsule._replace(parts={B: capsule.parts[B]})  # A's term would divide by zero.
    assert system.code.decapsulate(key, skipping) not in (session, None)
    with pytest.raises(ValueError, match="needs an attribute"):
        system.seal([])


def rescaled(part, factor):
    if isinstance(part, tuple | list):
        return type(part)(point * factor for point in part)
    return part * factor


@pytest.mark.parametrize("has_the_fault", [False, True])
@pytest.mark.parametrize("module", ["mke", "bdabe"])
def test_a_user_cannot_rescale_one_attribute_into_another(module, has_the_fault, monkeypatch):
    curve, mke = baseline("curve"), baseline("attributes.mke")
    if has_the_fault:  # Rabe's: a public hash times one secret.
        sound = mke.scalar
        monkeypatch.setattr(mke, "scalar", lambda keys, x: sound(keys, "hr") * curve.identity(x))
    system = System(module)
    key, capsule, session = system.meet(B, [A])
    forged = key._replace(parts={B: rescaled(key.parts[A], curve.identity(B) / curve.identity(A))})
    assert (session in system.forced(forged, capsule, [B])) == has_the_fault


@pytest.mark.parametrize("has_the_fault", [False, True])
@pytest.mark.parametrize("module", ["gpsw", "lsw", "kp_fame"])
def test_a_capsules_attribute_cannot_be_rescaled(module, has_the_fault, monkeypatch):
    curve = baseline("curve")

    def known(name):  # Rabe's hash, which is a known multiple of g.
        return curve.times_g1(curve.identity(name))

    if has_the_fault:
        for name in ("gpsw", "lsw"):
            monkeypatch.setattr(baseline(f"attributes.{name}"), "hashed", known)
        monkeypatch.setattr(
            baseline("attributes.fame"),
            "point",
            lambda name, *place: known(str(name)) * curve.identity(repr(place)),
        )
    system = System(module)
    key, capsule, session = system.meet(B, [A])
    part = rescaled(capsule.parts[A], curve.identity(B) / curve.identity(A))
    assert (session in system.forced(key, capsule._replace(parts={B: part}), [B])) == has_the_fault


@pytest.mark.parametrize("module", ["lw11", "rw15"])
def test_authorities_that_never_met_serve_one_user(module):
    code = baseline(f"attributes.{module}")
    (first, public), (second, more) = code.authorities([A]), code.authorities([C])
    capsule, session = code.encapsulate(public | more, gate(True, A, C))
    key = code.issue(first, [A], "desk")
    for user in ("desk", "other"):
        joined = key._replace(parts=key.parts | code.issue(second, [C], user).parts)
        assert (code.decapsulate(joined, capsule) == session) == (user == "desk")


def test_every_authority_of_bdabe_opens_everything():
    system, curve = System("bdabe"), baseline("curve")
    capsule, session = system.seal(gate(True, A, C))
    [((a, _, c), _, c_prime)] = capsule.parts.values()
    in_g1, in_g2 = system.master.shares["law"]
    assert (
        curve.session_key(a / (curve.pairing(c, in_g2) * curve.pairing(in_g1, c_prime))) == session
    )


def test_a_repeated_attribute_is_refused():
    with pytest.raises(ValueError, match="twice"):
        baseline("attributes.policies").span_program(gate(False, A, gate(True, A, B)))
