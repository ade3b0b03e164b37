"""The rows of the revocable HIBE paper's Table 4, and the sizes, for WZH+ at both depths."""

from collections.abc import Callable
from itertools import count
from typing import TypeVar

from _latticework_bench.baselines.hierarchy import wzh
from _latticework_bench.baselines.hierarchy.toy_lattices import M
from _latticework_bench.baselines.names import WZH
from _latticework_bench.lab import Lab, check

_Made = TypeVar("_Made")


def _measured(lab: Lab, where: str, operation: str, make: Callable[[int], _Made]) -> _Made:
    """Time calls that each get a new number, so that no matrix is at hand, and return the last."""
    made, numbers = [], count()
    names, rounds = ("rhibe", operation, f"{WZH}, {where}"), 1 if lab.settings.quick else None
    lab.measure(
        names, lambda: made.append(make(next(numbers))), with_t=True, rounds=rounds, is_warmed=False
    )
    return made[-1]


def _level(
    lab: Lab, parent: wzh.SecretKey, above: wzh.Update | None
) -> tuple[wzh.SecretKey, wzh.Update]:
    depth = len(parent.identity) + 1
    where = f"depth {depth}"
    child = _measured(lab, where, "derive", lambda i: wzh.derive(parent, f"child {i}", i))
    # As many calls are timed at each depth, so the last ones are for the same period.
    update = _measured(lab, where, "key update", lambda i: wzh.key_update(parent, i, [], above))
    key = _measured(
        lab, where, "period key", lambda i: wzh.period_key(child, update._replace(period=i))
    )
    sealed = [wzh.encrypt(child.public, child.identity, update.period, i % 2) for i in range(20)]
    for operation, action, items in (
        ("encrypt", lambda: wzh.encrypt(child.public, child.identity, update.period, 1), 1),
        ("decrypt", lambda: check([wzh.decrypt(key, x) for x in sealed] == [0, 1] * 10, WZH), 20),
    ):
        lab.measure(("rhibe", operation, f"{WZH}, {where}"), action, items=items, with_t=True)
    check(len(sealed[0].parts) == (2 * depth + 1) * M, f"the size of {WZH}")
    for part, arrays in {
        "public key": child.public,
        "secret key": [child.a.vectors, child.b.vectors, *child.nodes.values()],
        "an update": [*update.nodes.values(), *(x for pair in update.inherited for x in pair)],
        "a period key": [key.own, *(x for pair in key.pairs for x in pair)],
        "ciphertext": [sealed[0].parts, sealed[0].parts[:1]],  # The masked bit is one more residue.
    }.items():
        size = sum(array.nbytes for array in arrays)
        lab.record("growth", part, WZH, [size], unit="B", sweep={"depth": depth})
    return child, update


def study(lab: Lab) -> None:
    """Measure the root, its child, and that one's."""
    root = _measured(lab, "the root", "setup", lambda _: wzh.setup())
    _level(lab, *_level(lab, root, None))
