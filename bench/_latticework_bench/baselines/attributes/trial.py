"""`Trial`: one scheme at one size, with a policy that requires every attribute."""

from functools import partial
from importlib import import_module

from _latticework_bench.baselines import curve
from _latticework_bench.baselines.attributes.catalogue import AUTHORITIES, Family, Scheme
from _latticework_bench.baselines.attributes.lsw import NOT
from _latticework_bench.baselines.attributes.policies import Gate
from _latticework_bench.lab import Action, check


class Trial:
    """It has the `operations` to time, and the `sizes` of a key and of a capsule."""

    def __init__(self, scheme: Scheme, attributes: int) -> None:
        code = import_module(f"{__package__}.{scheme.module}")
        names = [f"authority{i % AUTHORITIES}.{i}" for i in range(attributes)]
        absent = names[1::2] if scheme.is_negated else []
        policy = Gate(True, tuple(NOT * (x in absent) + x for x in names))
        held = [x for x in names if x not in absent]
        self.operations: dict[str, Action] = {"setup": code.setup} if hasattr(code, "setup") else {}
        if scheme.family is Family.SEVERAL_AUTHORITIES:
            centre = [setup() for setup in self.operations.values()]  # LW11 and RW15 have none.
            self.operations["authorities"] = found = partial(code.authorities, *centre, names)
        else:
            found = code.setup
        master, public = found()
        for_key, for_capsule = (
            (policy, held) if scheme.family is Family.KEY_POLICY else (held, policy)
        )
        issue, encrypt = (
            partial(code.issue, master, for_key),
            partial(code.encapsulate, public, for_capsule),
        )
        key, (capsule, session) = issue(), encrypt()
        self.operations |= {
            "keygen": issue,
            "encrypt": encrypt,
            "decrypt": lambda: check(code.decapsulate(key, capsule) == session, scheme.name),
        }
        self.sizes = len(curve.serialised(key)), len(curve.serialised(capsule))
        check(self.sizes == scheme.sizes(attributes), f"the sizes of {scheme.name}")
