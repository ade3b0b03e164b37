"""`Clause`: a part of a query, with its words."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from latticework._query.families import Family
from latticework._query.finders import Finder
from latticework._query.shape import Node, Operator
from latticework._text.keywords.words import FIRST_RULE

if TYPE_CHECKING:
    from latticework._text.content import Content

_EVERYTHING = Node(Operator.EVERYTHING)
UNDECIDED = Node(Operator.PHRASE, (_EVERYTHING,))  # It leaves every message to the reader.

Group = tuple[str, ...] | frozenset[int]  # Keywords of which any will do, or some messages' ids.
NodeFor = Callable[[Group], Node]


class Clause(NamedTuple):
    """A node of a query. Unlike the `Node` of a shape, it holds its words.

    Attributes:
        operator: What it does.
        operands: What it does that to.
        words: For KEYWORD, those of which a message needs any one.
        family: For KEYWORD, what the words are expanded from. Until then they are None.
        ids: For KEYWORD, in place of words, the messages that reviewers have marked so.
        test: For PHRASE, what the reader asks of a message that satisfies all the operands.
        finders: The ways in which it may stand in text, if it is a term that has a place.
        rule: The oldest keyword rule that can answer it.
    """

    operator: Operator
    operands: tuple[Clause, ...] = ()
    words: tuple[str, ...] | None = None
    family: Family | None = None
    ids: frozenset[int] | None = None
    test: Callable[[Content], bool] | None = None
    finders: tuple[Finder, ...] = ()
    rule: int = FIRST_RULE

    def holds(self, content: Content) -> bool:
        """Tell whether `content` satisfies the clause."""
        if self.ids is not None:
            return content.id in self.ids
        if self.operator == Operator.KEYWORD:
            is_listed = not content.keywords.isdisjoint(self.words or ())
            return is_listed or bool(self.family and any(map(self.family.admits, content.keywords)))
        results = (operand.holds(content) for operand in self.operands)
        match self.operator:
            case Operator.NOT:
                return not next(results)
            case Operator.OR:
                return any(results)
            case _:
                return all(results) and (self.test is None or self.test(content))

    def walk(self, *, with_excluded: bool = True) -> Iterator[Clause]:
        """Yield it and the clauses below it, which may leave out those below a NOT."""
        yield self
        for operand in self.operands if with_excluded or self.operator != Operator.NOT else ():
            yield from operand.walk(with_excluded=with_excluded)

    def expanded(self, words: Mapping[Family, Collection[str] | int]) -> Clause:
        """Return it with these words, or this one message, for some of its families."""
        if self.family and (given := words.get(self.family)) is not None:
            if isinstance(given, int):
                return self._replace(ids=frozenset([given]))
            return self._replace(words=tuple(sorted(given)))
        return self._replace(operands=tuple([one.expanded(words) for one in self.operands]))

    def without_words(self, node_for: NodeFor) -> Node:
        """Return its shape. A family that is not expanded is left to the reader, for all mail."""
        if self.operator != Operator.KEYWORD:
            return Node(self.operator, tuple([x.without_words(node_for) for x in self.operands]))
        if self.words is None:
            return UNDECIDED if self.ids is None else node_for(self.ids)
        return node_for(self.words) if self.words else Node(Operator.NOT, (_EVERYTHING,))


def any_of(*keywords: str, rule: int = FIRST_RULE) -> Clause:
    """Return the clause for a message that has one of these keywords."""
    return Clause(Operator.KEYWORD, words=tuple(dict.fromkeys(keywords)), rule=rule)


def combine(operator: Operator, operands: list[Clause]) -> Clause:
    """Return the AND or the OR of one or more clauses. An OR of terms can stand beside NEAR."""
    if len(operands) == 1:
        return operands[0]
    has_a_place = operator == Operator.OR and all(one.finders for one in operands)
    finders = [finder for one in operands for finder in one.finders] if has_a_place else []
    return Clause(operator, tuple(operands), finders=tuple(finders))
