"""Formulas of `and` and `or`, as the pairing schemes share a secret over them.

Shares are additive, after Lewko and Waters, so to recombine them takes no multiplication.
"""

from collections.abc import Container, Iterator
from itertools import chain, count, product
from typing import NamedTuple

from _latticework_bench.baselines.curve import Fr


class Gate(NamedTuple):
    """It needs all of its operands, or any. An attribute may appear only once in a policy."""

    needs_all: bool
    operands: tuple["Gate | str", ...]


Policy = Gate | str
Row = dict[int, int]  # A sparse row of a span program: its columns, each with 1 or -1.


def span_program(policy: Policy) -> dict[str, Row]:
    """Return each attribute's row. Those that `chosen` gives add up to (1, 0, 0, ...)."""
    columns = count(1)

    def rows(node: Policy, row: Row) -> Iterator[tuple[str, Row]]:
        if isinstance(node, str):
            yield node, row
            return
        for operand in node.operands[:-1]:
            own = row
            if node.needs_all:
                column = next(columns)
                own, row = row | {column: 1}, {column: -1}
            yield from rows(operand, own)
        yield from rows(node.operands[-1], row)

    pairs = list(rows(policy, {0: 1}))
    if len(program := dict(pairs)) < len(pairs):
        raise ValueError("an attribute appears twice")
    return program


def shares(policy: Policy, secret: Fr) -> dict[str, Fr]:
    """Return each attribute's share."""
    program = span_program(policy)
    vector = {column: Fr.random() for row in program.values() for column in row} | {0: secret}
    return {
        name: sum((vector[j] if sign > 0 else -vector[j] for j, sign in row.items()), Fr())
        for name, row in program.items()
    }


def chosen(policy: Policy, attributes: Container[str]) -> list[str] | None:
    """Return the fewest of the attributes that satisfy the policy, or None."""
    if isinstance(policy, str):
        return [policy] if policy in attributes else None
    ways = [way for one in policy.operands if (way := chosen(one, attributes)) is not None]
    if not policy.needs_all:
        return min(ways, key=len, default=None)
    return [name for way in ways for name in way] if len(ways) == len(policy.operands) else None


def clauses(policy: Policy) -> list[tuple[str, ...]]:
    """Return the sets of attributes of which any one satisfies the policy."""
    if isinstance(policy, str):
        return [(policy,)]
    ways = map(clauses, policy.operands)
    return [tuple(chain(*way)) for way in product(*ways)] if policy.needs_all else [*chain(*ways)]


def authority_of(attribute: str) -> str:
    """Where there are several authorities, an attribute is named like `payroll.clerk`."""
    return attribute.partition(".")[0]
