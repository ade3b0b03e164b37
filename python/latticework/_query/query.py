"""`Query`, and the parser that makes one from text by this grammar.

query   = all { OR all }
all     = near { [AND] near }
near    = operand { NEAR/n operand }
operand = (NOT | "-") operand | [field ":"] ( "(" query ")" | word | quoted )
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

from latticework._base.arguments import expect
from latticework._base.errors import InputError, LimitExceeded
from latticework._query.clause import UNDECIDED, Clause, Group, combine
from latticework._query.families import Family, Thread, stemmer
from latticework._query.finders import Finder, Near
from latticework._query.lexer import Token, tokens
from latticework._query.shape import MAX_DEPTH, MAX_KEYWORDS, MAX_NODES, Node, Operator, Shape
from latticework._query.terms import Context, Tags, term
from latticework._text.keywords.fields import MAIL_FIELDS
from latticework._text.keywords.words import RULE_VERSION

if TYPE_CHECKING:
    from latticework._text.content import Content

_MAX_LENGTH = 1 << 17  # Characters: room for 1,024 of the longest words, each with a field.
_USUAL_NEARNESS = 10


def _shape_of(root: Clause, indices: dict[str, int]) -> Shape:
    """Return a clause's shape, and enter each new keyword in `indices`."""

    def node_for(words: Group) -> Node:
        if isinstance(words, frozenset):
            return UNDECIDED
        nodes = [Node(Operator.KEYWORD, (), indices.setdefault(x, len(indices))) for x in words]
        return nodes[0] if len(nodes) == 1 else Node(Operator.OR, tuple(nodes))

    return Shape(root.without_words(node_for))


@dataclasses.dataclass(frozen=True)
class Query:
    """A query, as `parse` gives it.

    Attributes:
        text: The query as it was typed.
        language: The language in which its bare words are stemmed, if they are.
        unusual_fields: The fields that it names without quotes and that mail never has, such
            as `level` or a misspelt `form`. Only a record or a line of text can match those.
        families: Its terms that stand for many keywords, each with the place of its first use.
        bare_words: The words that it asks for with no field and no quotes.
    """

    text: str
    language: str | None
    unusual_fields: tuple[Token, ...]
    families: Mapping[Family, Token]
    bare_words: tuple[str, ...]
    _root: Clause = dataclasses.field(repr=False)

    @cached_property
    def _flat(self) -> tuple[Shape, tuple[str, ...]]:
        indices: dict[str, int] = {}
        return _shape_of(self._root, indices), tuple(indices)

    @property
    def shape(self) -> Shape:
        """How its keywords combine."""
        return self._flat[0]

    @property
    def keywords(self) -> tuple[str, ...]:
        """The distinct keywords that need a trapdoor, in the order of the shape's indices."""
        return self._flat[1]

    @property
    def fits_a_token(self) -> bool:
        """Whether it is within the limits of one token, as it is until it has been expanded."""
        return len(self.keywords) <= MAX_KEYWORDS and _size(self.shape.root) <= MAX_NODES

    @property
    def has_ids(self) -> bool:
        """Whether it names tags or notes, which only the reader knows."""
        return any(one.ids is not None for one in self._root.walk())

    @property
    def excluded_ids(self) -> frozenset[int]:
        """The messages that it leaves out for their tags or notes."""
        wanted = {one.ids for one in self._root.walk(with_excluded=False)}
        marked = (x.ids for x in self._root.walk() if x.ids and not x.family)
        return frozenset().union(*(ids for ids in marked if ids not in wanted))

    @property
    def threads(self) -> dict[Thread, tuple[str, ...]]:
        """The keywords of each thread that has been expanded."""
        clauses = self._root.walk()
        return {x.family: x.words for x in clauses if type(x.family) is Thread and x.words}

    @property
    def rule(self) -> int:
        """The oldest keyword rule that can answer it."""
        return RULE_VERSION if self.threads else max(one.rule for one in self._root.walk())

    @cached_property
    def finders(self) -> tuple[Finder, ...]:
        """Its terms that have a place in text, except those that it excludes."""
        clauses = self._root.walk(with_excluded=False)
        return tuple(dict.fromkeys(finder for clause in clauses for finder in clause.finders))

    def expanded(self, words: Mapping[Family, Collection[str] | int]) -> Query:
        """Return it with these keywords in the place of some or all of its families."""
        return dataclasses.replace(self, _root=self._root.expanded(words))

    def in_groups(self) -> tuple[Shape, list[Group]]:
        """Return a small shape, and the group that each of its indices stands for."""
        groups: dict[Group, int] = {}

        def node_for(words: Group) -> Node:
            return Node(Operator.KEYWORD, (), groups.setdefault(words, len(groups)))

        return Shape(self._root.without_words(node_for)), list(groups)

    def matches(self, content: Content) -> bool:
        """Tell exactly whether a document with this content satisfies the query, phrases too."""
        return self._root.holds(content)


class _Parser:
    """Parses by recursive descent. Each rule takes where it stands, and its depth."""

    def __init__(self, text: str, top: Context) -> None:
        self._top = top
        self._tokens = tokens(text, has_near=not top.is_as_released)
        self._next = next(self._tokens)
        self._previous: Token | None = None
        self._indices: dict[str, int] = {}
        self._size = 0
        self._field: Token | None = None
        self._unusual: dict[str, Token] = {}
        self._families: dict[Family, Token] = {}
        self._bare_words: dict[str, None] = {}

    def query(self) -> Query:
        root = self._any(self._top, 0)
        if self._next.kind != "end":
            raise self._next.error("this parenthesis was never opened")
        found = (*self._unusual.values(),), self._families, (*self._bare_words,)
        query = Query(self._next.query, self._top.language, *found, root)
        _check_size(_size(query.shape.root))
        return query

    def _take(self) -> Token:
        self._previous, self._next = self._next, next(self._tokens)
        return self._previous

    def _any(self, context: Context, depth: int) -> Clause:
        operands = [self._all(context, depth)]
        while self._next.kind == "or":
            self._take()
            operands.append(self._all(context, depth))
        return combine(Operator.OR, operands)

    def _all(self, context: Context, depth: int) -> Clause:
        operands = self._near(context, depth)
        while self._next.kind not in ("or", ")", "end"):
            if self._next.kind == "and":
                self._take()
            operands += self._near(context, depth)
        return combine(Operator.AND, operands)

    def _near(self, context: Context, depth: int) -> list[Clause]:
        """Return one operand, or a clause for each two neighbours in `a NEAR b NEAR c`."""
        left, pairs = self._operand(context, depth), []
        while self._next.kind == "near":
            operator, right = self._take(), self._operand(context, depth)
            fields = {finder.field for finder in left.finders + right.finders}
            if not (left.finders and right.finders) or len(fields) > 1:
                raise operator.error(
                    "NEAR joins words or phrases of the same field",
                    'write "natural gas" NEAR/5 (price OR cost), or subject:(gas NEAR/5 price)',
                )
            if not (most := int(operator.text.partition("/")[2] or _USUAL_NEARNESS)):
                raise operator.error("no two words are 0 apart", "neighbours are NEAR/1")
            test = Near((left.finders, right.finders), most)
            pairs.append(Clause(Operator.PHRASE, (left, right), test=test))
            left = right
        return pairs or [left]

    def _operand(self, context: Context, depth: int) -> Clause:
        if depth > MAX_DEPTH:
            raise LimitExceeded(f"the query is nested past the limit of depth {MAX_DEPTH}")
        if self._next.kind in ("and", "or", "near", ")", "end"):
            raise self._missing_term()
        token = self._take()
        if token.kind == "not":
            before = self._bare_words.copy()
            excluded, self._bare_words = self._operand(context, depth + 1), before
            return Clause(Operator.NOT, (excluded,))
        if token.kind == "field":
            if context.field:
                raise token.error(f"a field cannot stand inside {context.field}:(...)")
            self._field = token
            return self._operand(
                context._replace(field=token.text, is_column=token.is_quoted), depth
            )
        if token.kind == "(":
            inside = self._any(context, depth + 1)
            if self._next.text != ")":
                raise token.error("this parenthesis is never closed")
            self._take()
            return inside
        return self._noted(term(token, context), token, context)

    def _noted(self, clause: Clause, token: Token, context: Context) -> Clause:
        """Take note of a term, and check the limits, so that no more terms are read past them."""
        for family in filter(None, (one.family for one in clause.walk())):
            self._families.setdefault(family, token)
        is_usual = context.field in MAIL_FIELDS and (
            context.field != "thread" or not (clause.finders or token.text.isdigit())
        )
        if (
            context.field
            and self._field
            and not (is_usual or context.is_column or clause.ids is not None)
        ):
            self._unusual.setdefault(context.field, self._field)
        if token.kind == "word" and not context.field and token.text.isalpha() and clause.words:
            self._bare_words[clause.words[0]] = None
        self._size += _size(_shape_of(clause, self._indices).root)
        if len(self._indices) > MAX_KEYWORDS:
            raise LimitExceeded(
                f"the query expands to more than the limit of {MAX_KEYWORDS:,} keywords",
                hint="split it into several queries, or give date ranges both of their ends",
            )
        _check_size(self._size)
        return clause

    def _missing_term(self) -> InputError:
        found, previous = self._next, self._previous
        for token in (previous, found):
            if token and token.kind in ("and", "or", "not", "near"):
                side = "after" if token is previous else "before"
                hint = f'to search for the word itself, quote it: "{token.text}"'
                problem = f"{token.text.upper()} needs a term {side} it"
                return token.error(problem, hint if token.text != "-" else None)
        if previous is None and found.kind == "end":
            return found.error("the query is empty", "* finds everything")
        if previous is None:
            return found.error("this parenthesis was never opened")
        if found.kind == "end":
            return previous.error("this parenthesis is never closed")
        return previous._replace(end=found.end).error("these parentheses are empty")


def _size(node: Node) -> int:
    return sum(1 for _ in node.walk())


def _check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise LimitExceeded(
            f"the query expands to more than the limit of {MAX_NODES:,} keywords and operators, "
            "counting repeats"
        )


def parse(
    text: str,
    language: str | None = None,
    *,
    is_as_released: bool = False,
    tags: Callable[[], Tags] | None = None,
) -> Query:
    """Parse a query such as `"gas price" from:sales -date:2001-03..`.

    With a `language`, its bare words stand for all with the same stem. `is_as_released` is for the
    query inside a token of format version 1, which read NEAR, ranges and their like as plain words.
    `tags` is called only if the query has a term that needs them.

    Raises:
        QueryError: The query is malformed, or uses syntax that is not supported.
        LimitExceeded: It expands to more than 1,024 keywords, or is nested more than 32 deep.
    """
    if len(expect(text, str, "a query")) > _MAX_LENGTH:
        raise LimitExceeded(
            f"the query has {len(text):,} characters; the limit is {_MAX_LENGTH:,} characters "
            f"and {MAX_KEYWORDS:,} keywords"
        )
    if language is not None:
        stemmer(expect(language, str, "the language"))
    return _Parser(text, Context("", False, language, is_as_released, tags and cache(tags))).query()
