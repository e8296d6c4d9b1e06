"""Answers queries, and keeps what it derived until what that rests on changes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from causalang.datalog.limits import MAX_FACTS, MAX_ROWS, MAX_VALUES, Exhausted
from causalang.datalog.magic_sets import Rewriting, RuleStratum, Subquery
from causalang.datalog.planner import HelperRefused, QueryContext
from causalang.datalog.program import (
    Aggregate,
    Atom,
    Best,
    CallPattern,
    Definition,
    Predicate,
    Program,
    Rule,
    TermRow,
    Variable,
    used_by,
)
from causalang.datalog.relation import GivenRelation, Ids, Relation
from causalang.datalog.seminaive import fixpoint
from causalang.datalog.stratification import competing, stratify
from causalang.datalog.terms import Term
from causalang.messages import Message

T = TypeVar("T")

QUERY = Predicate("", 0, "query")

_ALWAYS_FEW = 1000
_MOST_PATTERNS_KEPT = 64  # for one predicate


class Solutions(NamedTuple):
    """Sorted rows. Each column is its distinct terms in order, and each row's place among them."""

    size: int
    columns: list[tuple[list[Term], np.ndarray]]

    def rows(self, limit: int) -> list[TermRow]:
        return list(self.formed(lambda term: term, limit))

    def ordered(self, keys: Sequence[tuple[int, int]]) -> "Solutions":
        """By these columns first, each with 1 for rising or -1 for falling."""
        order = np.lexsort([sign * self.columns[column][1] for column, sign in reversed(keys)])
        return Solutions(self.size, [(terms, places[order]) for terms, places in self.columns])

    def formed(
        self, form: Callable[[Term], T], limit: int | None = None
    ) -> Iterator[tuple[T, ...]]:
        """The first rows. Each distinct term in them is put into `form` once."""
        columns = []
        for terms, places in self.columns:
            shown = places[:limit]
            used = np.flatnonzero(np.bincount(shown))
            values = np.empty(len(terms), object)
            values[used] = np.fromiter(map(form, map(terms.__getitem__, used.tolist())), object)
            columns.append(values[shown].tolist())
        return zip(*columns, strict=True) if columns else repeat((), self.size)


@dataclass
class _Known:
    """What is held of one predicate. It is good while the versions in `basis` are the same."""

    basis: Hashable
    rules: Sequence[Rule]
    given: Relation | None
    derived: dict[CallPattern, Relation] = field(default_factory=dict)
    stamp: object = field(default_factory=object)


class Database:
    def __init__(self) -> None:
        self.program: dict[Predicate, Definition] = {}
        self.best: dict[Predicate, Best] = {}
        self.groups: dict[Predicate, RuleStratum] = {}
        self.few = _ALWAYS_FEW
        self._forget()

    def _forget(self) -> None:
        self.ids = Ids()
        self._known: dict[Predicate, _Known] = {}

    def open(self, program: Program) -> None:
        """Makes this the program that queries are about. It defines all that its rules use."""
        held = sum(r.size for known in self._known.values() for r in known.derived.values())
        if held > MAX_FACTS or self.ids.bulk > MAX_VALUES // 2:
            self._forget()
        self.program, self.groups, self.best = dict(program), {}, {}
        self.few = max([_ALWAYS_FEW, *(d.facts.size // 4 for d in program.values() if d.facts)])
        with self._guarded():
            for members in stratify(program, lambda predicate: program[predicate].rules):
                self._open_group(members)

    def _open_group(self, members: list[Predicate]) -> None:
        best = competing({member: self.program[member].rules for member in members})
        self.best |= best
        for member in best:
            plain = list(map(_without_aggregate, self.program[member].rules))
            self.program[member] = self.program[member]._replace(rules=plain)
        rules = [rule for member in members for rule in self.program[member].rules]
        used = set(used_by(rules))
        below = used.difference(members)
        recursive = below != used
        height = recursive + max((self.groups[other].height for other in below), default=0)
        aggregates = any(rule.aggregates for rule in rules)
        group = RuleStratum(frozenset(members), recursive, aggregates, height, bool(best))
        versions = [(member, self.program[member].version) for member in members]
        basis = frozenset([*versions, *(self._known[other].stamp for other in below)])
        for member in members:
            self.groups[member] = group
            if member not in self._known or self._known[member].basis != basis:
                self._known[member] = self._fresh(member, basis)

    def _fresh(self, predicate: Predicate, basis: Hashable) -> _Known:
        _, rules, facts = self.program[predicate]
        given = facts and GivenRelation(predicate, facts, self.ids)
        if given and rules:
            anything = tuple(Variable(str(i), hidden=True) for i in range(predicate.arity))
            copying = replace(
                rules[0], head=Atom(predicate, anything), body=(Atom(given, anything),)
            )
            rules = [copying, *rules]
        return _Known(basis, rules, given)

    def rules(self, predicate: Predicate) -> Sequence[Rule]:
        """Its rules. Where it has facts too, the first rule copies those."""
        return self._known[predicate].rules

    def whole(self, predicate: Predicate) -> Relation | None:
        known = self._known[predicate]
        return known.derived.get((None,) * predicate.arity) if known.rules else known.given

    def is_given(self, predicate: Predicate, row: TermRow) -> bool:
        given = self._known[predicate].given
        fact = tuple(map(self.ids.__getitem__, row))
        return bool(given and given.lookup(tuple(range(len(row))))(fact))

    def solve(self, query: Rule, *alternatives: Rule) -> Solutions:
        """The rows of the query's head. Its goals may use any predicate of the open program."""
        predicate = QUERY._replace(arity=len(query.head.arguments))
        rules = [replace(r, head=Atom(predicate, r.head.arguments)) for r in (query, *alternatives)]
        self.groups[predicate] = RuleStratum(frozenset([predicate]), False, query.aggregates, 0)
        with self._guarded():
            self._known[predicate] = _Known(None, rules, None)
            found = self._derive(Subquery(predicate, (None,) * predicate.arity)).answers
        if found.size > MAX_ROWS:
            hint = Message("ask about fewer, or count them with a rule such as n(count(?a)) :- ...")
            problem = Message("the answer has more than {n:,} rows", n=MAX_ROWS)
            raise Exhausted(problem, hint).blame(query)
        columns = [self.ids.ranked(column) for column in found.table()]
        order = np.lexsort([places for _, places in reversed(columns)]) if columns else None
        return Solutions(found.size, [(terms, places[order]) for terms, places in columns])

    def trace(self, predicate: Predicate, row: TermRow) -> Rewriting:
        """An evaluation of one fact that keeps all that its recursion went through."""
        with self._guarded():
            return self._derive(Subquery(predicate, row), traced=True)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """An interrupt may leave a relation half changed, and a limit much that is of no use."""
        try:
            yield
        except BaseException as error:
            if getattr(error, "code", "limit") == "limit":
                self._forget()
            raise

    def _derive(self, request: Subquery, traced: bool = False) -> Rewriting:
        try:
            return self._evaluate(Rewriting(self, request, bold=True, traced=traced))
        except HelperRefused:
            return self._evaluate(Rewriting(self, request, bold=False, traced=traced))

    def _evaluate(self, top: Rewriting) -> Rewriting:
        context = QueryContext(self.ids)
        stack = [(top, top.write())]
        answer: Any = None
        while stack:
            rewriting, writing = stack[-1]
            try:
                request = writing.send(answer)
            except StopIteration:
                fixpoint(context, rewriting.rules)
                stack.pop()
                if stack:
                    self._keep(rewriting)
                answer = rewriting.answers
                continue
            answer = self._known[request.predicate].derived.get(request.pattern)
            if answer is None:
                inner = Rewriting(self, request, top.bold)
                stack.append((inner, inner.write()))
        return top

    def _keep(self, done: Rewriting) -> None:
        derived = self._known[done.request.predicate].derived
        if len(derived) >= _MOST_PATTERNS_KEPT:
            del derived[next(iter(derived))]
        derived[done.request.pattern] = done.answers
        for (predicate, positions), (answers, _) in done.copies.items():
            if not positions:
                self._known[predicate].derived[(None,) * predicate.arity] = answers


def _without_aggregate(rule: Rule) -> Rule:
    """The rule that offers each of its solutions, for a relation that keeps the best."""
    arguments = tuple(a.variable if isinstance(a, Aggregate) else a for a in rule.head.arguments)
    return replace(rule, head=Atom(rule.head.predicate, arguments))
