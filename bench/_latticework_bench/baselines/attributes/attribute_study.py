"""The times and sizes of the schemes, against the number of attributes."""

from _latticework_bench.baselines.attributes.catalogue import AUTHORITIES, SCHEMES, Family
from _latticework_bench.lab import Lab

_STUDIES = {
    Family.CIPHERTEXT_POLICY: "abe",
    Family.KEY_POLICY: "kp-abe",
    Family.SEVERAL_AUTHORITIES: "authorities",
}


def _sweep(lab: Lab, family: Family) -> list[int]:
    """The survey gives its figures at 10 and 20 attributes, so even a quick run has those."""
    if family is Family.SEVERAL_AUTHORITIES:
        return lab.settings.sweep("attributes", [10, 20], [AUTHORITIES * n for n in (1, 2, 3, 4)])
    return lab.attributes[: 2 if family is Family.KEY_POLICY and lab.settings.quick else None]


def study(lab: Lab) -> None:
    """Measure every scheme."""
    for scheme in SCHEMES:
        if not lab.has("pymcl", scheme.name):
            continue
        from _latticework_bench.baselines.attributes.trial import Trial

        for attributes in _sweep(lab, scheme.family):
            trial, sweep = Trial(scheme, attributes), {"attributes": attributes}
            for operation, action in trial.operations.items():
                names = _STUDIES[scheme.family], operation, scheme.name
                lab.measure(names, action, with_t=True, rounds=lab.single_rounds, sweep=sweep)
            for part, size in zip(("key", "capsule"), trial.sizes, strict=True):
                lab.record("growth", part, scheme.name, [size], unit="B", sweep=sweep)
