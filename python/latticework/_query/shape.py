"""The shape of a query: how its keywords combine, with no word in it. A token carries it.

Encoding: the nodes in prefix order, three bytes each: an operator (u8), then an argument (u16,
little-endian). For KEYWORD the argument is the keyword's index. For the others it is the number
of operands, which follow: one for NOT, at least two for AND and OR, at least one for PHRASE, and
none for EVERYTHING.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from latticework._base.errors import FormatError

MAX_KEYWORDS = 1024
MAX_DEPTH = 32  # Of parentheses and negations in the text of a query.
MAX_NODES = 8192  # Keywords may repeat, so their limit does not bound the size.

# The top level and each pair of parentheses give an OR of ANDs. NEAR and a term add a few levels.
_MAX_TREE_DEPTH = 2 * (MAX_DEPTH + 1) + 8
_NODE = struct.Struct("<BH")


class Operator(IntEnum):
    """What a node of a shape does. The values are stored in tokens."""

    KEYWORD = 0
    EVERYTHING = 1
    NOT = 2
    AND = 3
    OR = 4
    PHRASE = 5  # It needs all its operands, and then only the opened message decides it.


_OPERAND_COUNTS = {
    Operator.EVERYTHING: range(1),
    Operator.NOT: range(1, 2),
    Operator.AND: range(2, MAX_NODES),
    Operator.OR: range(2, MAX_NODES),
    Operator.PHRASE: range(1, MAX_NODES),
}


class Node(NamedTuple):
    """An operator with its operands, or a keyword by its index."""

    operator: Operator
    operands: tuple[Node, ...] = ()
    keyword: int = 0

    def walk(self) -> Iterator[Node]:
        """Yield this node and all below it, in prefix order."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += reversed(node.operands)


@dataclass(frozen=True, slots=True)
class Shape:
    """A Boolean formula over the indices of a query's keywords."""

    root: Node

    @classmethod
    def any_of(cls, count: int) -> Shape:
        """Return the shape for any of so many keywords, or with none for every message."""
        nodes = tuple(Node(Operator.KEYWORD, keyword=index) for index in range(count))
        return cls(
            nodes[0] if count == 1 else Node(Operator.OR if count else Operator.EVERYTHING, nodes)
        )

    @property
    def exact(self) -> bool:
        """Whether keywords alone decide the query, as they do when it has no phrase."""
        return all(node.operator != Operator.PHRASE for node in self.root.walk())

    def to_bytes(self) -> bytes:
        """Return the encoding that the module's docstring describes."""
        return b"".join(
            _NODE.pack(node.operator, len(node.operands) or node.keyword)
            for node in self.root.walk()
        )

    @classmethod
    def from_bytes(cls, data: bytes, keyword_count: int) -> Shape:
        """Read the shape of a query that has `keyword_count` keywords.

        Raises:
            FormatError: `data` is not exactly one shape that uses each of the keywords.
        """
        if not 0 <= keyword_count <= MAX_KEYWORDS:
            raise _damaged(f"it is for {keyword_count:,} keywords; the limit is {MAX_KEYWORDS:,}")
        if len(data) % _NODE.size or len(data) > MAX_NODES * _NODE.size:
            raise _damaged(f"it cannot be {len(data):,} bytes long")
        nodes = _NODE.iter_unpack(data)
        root = _read_node(nodes, 0)
        if next(nodes, None) is not None:
            raise _damaged("bytes follow its end")
        used = {node.keyword for node in root.walk() if node.operator == Operator.KEYWORD}
        if used != set(range(keyword_count)):
            raise _damaged(f"it does not refer to exactly the {keyword_count:,} keywords given")
        return cls(root)

    def evaluate(
        self, hits: Sequence[set[int]], everything: Callable[[], set[int]]
    ) -> tuple[set[int], set[int]]:
        """Return the ids that certainly satisfy the query, and those that possibly do.

        The second set includes the first, and equals it if the shape is exact. Both are new.

        Args:
            hits: For each keyword, the ids of the messages that have it.
            everything: Gives all ids. Called once if the answer can hold messages that have none
                of the keywords, and otherwise not at all.
        """
        certain = _bound(self.root, hits, upper=False)
        possible = certain if self.exact else _bound(self.root, hits, upper=True)
        universe = everything() if certain.inverted or possible.inverted else set()
        return certain.within(universe), possible.within(universe)


def _damaged(reason: str) -> FormatError:
    return FormatError(f"the shape of the query is damaged: {reason}")


def _read_node(nodes: Iterator[tuple[int, ...]], depth: int) -> Node:
    if depth > _MAX_TREE_DEPTH:
        raise _damaged(f"it is nested past the limit of depth {MAX_DEPTH}")
    fields = next(nodes, None)
    if fields is None:
        raise _damaged("it ends early")
    code, argument = fields
    if code > max(Operator):
        raise _damaged(f"{code} is not an operator")
    operator = Operator(code)
    if operator == Operator.KEYWORD:
        return Node(operator, keyword=argument)
    if argument not in _OPERAND_COUNTS[operator]:
        raise _damaged(f"{operator.name} cannot have {argument:,} operands")
    operands = tuple([_read_node(nodes, depth + 1) for _ in range(argument)])
    return Node(operator, operands)


class _Ids(NamedTuple):
    """A set of ids or, if inverted, all other ids. With it, NOT needs no list of all ids."""

    ids: set[int]
    inverted: bool = False

    def __invert__(self) -> _Ids:
        return _Ids(self.ids, not self.inverted)

    def within(self, universe: set[int]) -> set[int]:
        return universe - self.ids if self.inverted else set(self.ids)


def _bound(node: Node, hits: Sequence[set[int]], *, upper: bool) -> _Ids:
    """Return a superset of the ids that satisfy `node` if `upper`, and otherwise a subset."""
    match node.operator:
        case Operator.KEYWORD:
            return _Ids(hits[node.keyword])
        case Operator.NOT:
            return ~_bound(node.operands[0], hits, upper=not upper)
        case Operator.PHRASE if not upper:
            return _Ids(set())
        case Operator.OR:
            return ~_intersection(~_bound(each, hits, upper=upper) for each in node.operands)
        case _:
            return _intersection(_bound(each, hits, upper=upper) for each in node.operands)


def _intersection(operands: Iterator[_Ids]) -> _Ids:
    required: set[int] | None = None
    excluded: set[int] = set()
    for ids, inverted in operands:
        if inverted:
            excluded |= ids
        else:
            required = ids if required is None else required & ids
    if required is None:
        return _Ids(excluded, inverted=True)
    return _Ids(required - excluded if excluded else required)
