"""Semi-naive evaluation of rules whose atoms hold relations, and their aggregates.

Each recursive goal has a window on its relation. Firing it joins the rows that it has not seen
with the rows that the rule's other goals have, so no combination is tried twice.
"""

import math
from collections.abc import Iterable, Sequence, Set
from itertools import islice
from typing import Any

import numpy as np

from causalang.datalog.best_rows import BestRelation, incomparable
from causalang.datalog.indexes import IdColumn, grouped
from causalang.datalog.limits import (
    MAX_FACTS,
    MAX_NEW_VALUES,
    MAX_ROUNDS,
    MAX_WIDE_ROUNDS,
    SPARE_ROUNDS,
    WIDE,
    Exhausted,
    RuleFault,
)
from causalang.datalog.operators import DeltaWindow, SolutionBatch, as_columns, as_rows
from causalang.datalog.planner import JoinPlan, QueryContext
from causalang.datalog.program import Aggregate, Argument, Atom, Computed, Rule, used_by
from causalang.datalog.relation import FEW_ROWS, Demand, Ids, Relation
from causalang.datalog.stratification import components
from causalang.datalog.terms import LARGEST_WHOLE, Term, format_term, from_term, sort_of, to_term
from causalang.dsl.errors import CausalError
from causalang.messages import Message

_LONGEST_THREAD = 500  # rows, after which the choice of columns is weighed again


def fixpoint(context: QueryContext, rules: Iterable[Rule]) -> None:
    """Fills the relations in the heads. What is negated or aggregated must not be recursive."""
    rules_of: dict[Relation, list[Rule]] = {}
    for rule in rules:
        rules_of.setdefault(rule.head.predicate, []).append(rule)
    for group in components(rules_of, lambda relation: used_by(rules_of.get(relation, ()))):
        own, members = [r for member in group for r in rules_of.get(member, ())], set(group)
        _saturate(context, own, members)
        if any(isinstance(member, BestRelation) and member.beaten for member in group):
            _derive_the_winners(context, own, members)


def _derive_the_winners(context: QueryContext, rules: Sequence[Rule], group: Set[Relation]) -> None:
    best = [member for member in group if isinstance(member, BestRelation)]
    for member in group:
        context.budget.facts -= member.size
        if isinstance(member, BestRelation):
            member.start_again()
        elif not isinstance(member, Demand):
            member.clear()
    _saturate(context, rules, group)
    if any(member.lacking() for member in best):
        for member in best:
            member.assume_the_rest()
        _saturate(context, rules, group)
    for rule in rules:
        if rule.head.predicate in best and rule.head.predicate.lacking():
            problem = Message(
                "a best row of {name} follows only from a row that was beaten", name=rule.name
            )
            hint = Message(
                "a better row must never lead to a worse one: let one predicate recurse, and "
                "aggregate over it in a second"
            )
            raise RuleFault("unstratified", problem, hint).blame(rule)


def _saturate(context: QueryContext, rules: Sequence[Rule], group: Set[Relation]) -> None:
    firings: list[_Firing] = []
    try:
        for rule in rules:
            windows = {atom: DeltaWindow() for atom in rule.atoms if atom.predicate in group}
            firings += [_Firing(context, rule, windows, atom) for atom in windows]
            if not windows:
                _fire_once(context, rule, alone=len(rules) == 1)
        busy = True
        while busy:
            busy = False
            for firing in firings:
                if firing.window.seen < firing.relation.size:
                    busy, rule = True, firing.rule
                    firing.fire()
                    if len(firings) == 1:
                        firing.follow_a_thread()
                    if firing.improvements > SPARE_ROUNDS:
                        firing.check_improvements(group)
    except RuleFault as fault:
        raise fault.blame(rule) from None


def _fire_once(context: QueryContext, rule: Rule, alone: bool) -> None:
    head = rule.head.predicate
    if not rule.aggregates:
        plan = JoinPlan(context, rule, rule.head.arguments)
        # Solutions are distinct, so a head that keeps all their variables repeats no fact.
        keeps_all = all(goal.variables <= rule.head.variables for goal in rule.body)
        all_new = alone and keeps_all and not head.size
        for batch in plan.run():
            _store(context, head, plan, batch, all_new)
    elif columns := _aggregate(context, rule):
        head.add_columns(columns)


def _store(
    context: QueryContext,
    head: Relation,
    plan: JoinPlan,
    batch: SolutionBatch,
    all_new: bool = False,
) -> None:
    before = head.size
    if not head.arity:
        head.add_rows([()])
    elif head.favours_rows(len(batch)):
        head.add_rows(map(plan.pick, as_rows(batch)))
    else:
        head.add_columns(as_columns(batch).pick(plan.output), all_new)
    context.budget.store(head.size - before)


class _Firing:
    """A recursive rule, as it is run on the new rows of one of its goals."""

    def __init__(
        self, context: QueryContext, rule: Rule, windows: dict[Atom, DeltaWindow], news: Atom
    ) -> None:
        self.context, self.rule, self.windows, self.news = context, rule, windows, news
        self.window, self.relation = windows[news], news.predicate
        self._others = [window for atom, window in windows.items() if atom is not news]
        self._invents = _invents_values(rule.origin or rule)
        self._rounds = self._new_values = 0
        self.improvements = 0  # rounds in which it beat a row
        self._stale_at = -math.inf

    def fire(self) -> None:
        context, window, head = self.context, self.window, self.rule.head.predicate
        window.upto = self.relation.size
        if not self._others or all(other.seen for other in self._others):
            if context.budget.facts >= self._stale_at:
                self._replan()
            values, beaten = context.ids.bulk, getattr(head, "beaten", 0)
            for batch in self._plan.run():
                _store(context, head, self._plan, batch)
                if self._invents:
                    self._new_values += context.ids.bulk - values
                    values = context.ids.bulk
                    self._check_growth()
            self._rounds += 1
            self.improvements += getattr(head, "beaten", 0) > beaten
        window.seen = window.upto

    def follow_a_thread(self) -> None:
        """Goes on while a rule that feeds itself finds few rows a round, as along a chain. Such
        rounds are many, and to weigh rows against columns in each would take most of their time."""
        window, head, plan = self.window, self.relation, self._plan
        if self._invents or isinstance(head, BestRelation) or not plan.ran_on_rows:
            return
        before = head.size
        while 0 < head.size - window.seen <= FEW_ROWS and head.size - before < _LONGEST_THREAD:
            window.upto = head.size
            if (rows := plan.run_on_rows()) is None:
                break
            head.add_rows(map(plan.pick, rows))
            window.seen = window.upto
        self.context.budget.store(head.size - before)

    def _replan(self) -> None:
        """The best order of the goals changes as their relations grow."""
        rule = self.rule
        self._plan = JoinPlan(self.context, rule, rule.head.arguments, (), self.windows, self.news)
        self._stale_at = 2 * self.context.budget.facts + 200

    def check_improvements(self, relations: Set[Relation]) -> None:
        """A best path goes through no group twice, so it is found in as many rounds as groups."""
        groups = sum(r.size - r.beaten for r in relations if isinstance(r, BestRelation))
        if self.improvements > groups + SPARE_ROUNDS:
            problem = Message(
                "{name} keeps improving on its best rows, and was stopped after {n:,} rounds",
                name=self.rule.name,
                n=self.improvements,
            )
            hint = Message(
                "look for a cycle in the facts that lowers a min, or raises a max, each time round"
            )
            raise Exhausted(problem, hint)

    def _check_growth(self) -> None:
        if self._rounds >= (MAX_WIDE_ROUNDS if self.relation.size > WIDE else MAX_ROUNDS):
            problem = Message(
                "the recursion in {name} keeps making new values, and was stopped after {n:,} "
                "rounds",
                name=self.rule.name,
                n=self._rounds,
            )
        elif self._new_values > MAX_NEW_VALUES and not isinstance(self.relation, BestRelation):
            problem = Message(
                "the recursion in {name} keeps making new values, and was stopped after {n:,} of "
                "them",
                name=self.rule.name,
                n=MAX_NEW_VALUES,
            )
        else:
            return
        raise Exhausted(problem, Message("add a goal that ends it, such as ?n < 100"))


def _invents_values(rule: Rule) -> bool:
    from_facts = {v for atom in rule.atoms if not atom.negated for v in atom.variables}
    return any(
        isinstance(goal, Computed) and goal.inputs and goal.target not in (None, *from_facts)
        for goal in rule.body
    )


def _aggregate(context: QueryContext, rule: Rule) -> list[IdColumn] | None:
    """The columns of the rule's facts, or None if its body has no solution."""
    arguments = rule.head.arguments
    keys = [argument for argument in arguments if not isinstance(argument, Aggregate)]
    measured = [a.variable for a in arguments if isinstance(a, Aggregate) and a.function != "count"]
    size, columns = _solutions(context, rule, list(dict.fromkeys([*keys, *measured])))
    if not size:
        return None
    groups, group_of = grouped([columns[k] for k in keys]) if keys else ([], np.zeros(size, int))
    counts = np.bincount(group_of) if keys else np.array([size])

    def column(argument: Argument | Aggregate) -> IdColumn:
        if not isinstance(argument, Aggregate):
            return groups[keys.index(argument)]
        if argument.function == "count":
            return context.ids.of_numbers(counts.astype(float))
        reduce = {"min": _extreme, "max": _extreme, "set": _sets}.get(argument.function, _total)
        return reduce(argument.function, columns[argument.variable], group_of, counts, context.ids)

    try:
        return list(map(column, arguments))
    except CausalError as error:
        raise CausalError(error.code, rule.blame(error.problem), error.advice, rule.span) from None


def _solutions(
    context: QueryContext, rule: Rule, wanted: list[Argument]
) -> tuple[int, dict[Argument, IdColumn]]:
    plan = JoinPlan(context, rule, wanted)
    size, pieces = 0, []
    for batch in plan.run():
        size += len(batch)
        if size > MAX_FACTS:
            raise Exhausted(Message("this aggregates more than {n:,} solutions", n=MAX_FACTS))
        pieces.append(as_columns(batch).pick(plan.output))
    return size, dict(zip(wanted, map(np.concatenate, zip(*pieces, strict=True)), strict=False))


def _extreme(
    function: str, column: IdColumn, group_of: np.ndarray, counts: np.ndarray, ids: Ids
) -> IdColumn:
    terms, ranks = ids.ranked(column)
    least, most = np.full(len(counts), len(terms)), np.zeros(len(counts), int)
    np.minimum.at(least, group_of, ranks)
    np.maximum.at(most, group_of, ranks)
    sorts = np.array(list(map(sort_of, terms)))
    for group in np.flatnonzero((sorts[least] != sorts[most]) | (sorts[most] == "set"))[:1]:
        raise incomparable(function, terms[least[group]], terms[most[group]])
    return ids.column(terms)[least if function == "min" else most]


def _sets(
    function: str, column: IdColumn, group_of: np.ndarray, counts: np.ndarray, ids: Ids
) -> IdColumn:
    members = map(ids.terms.__getitem__, column[group_of.argsort()].tolist())
    return ids.column([frozenset(islice(members, size)) for size in counts.tolist()])


def _total(
    function: str, column: IdColumn, group_of: np.ndarray, counts: np.ndarray, ids: Ids
) -> IdColumn:
    divisors = counts if function == "mean" else np.ones_like(counts)
    numbers = ids.numbers(column)
    if np.abs(numbers).sum() < LARGEST_WHOLE and (numbers == np.rint(numbers)).all():
        return ids.of_numbers(np.bincount(group_of, numbers) / divisors)
    terms, ranks = ids.ranked(column)
    values = np.array([_number(function, term) for term in terms], object)
    parts = np.split(values[ranks[group_of.argsort()]], np.cumsum(counts)[:-1])
    return ids.column(map(_exact_share, parts, divisors.tolist()))


def _number(function: str, term: Term) -> Any:
    if sort_of(term) not in ("number", "truth"):
        problem = Message(
            "{function} needs numbers, not {x}", function=function, x=format_term(term)
        )
        raise CausalError("type", problem, Message("count counts values of any kind"))
    return from_term(term)


def _exact_share(values: np.ndarray, divisor: int) -> Term:
    """Rounded once, so that the order of the solutions cannot change it."""
    try:
        whole = all(isinstance(value, int) for value in values)
        total = sum(values) if whole else math.fsum(values)
    except OverflowError:
        hint = Message("numbers go up to 1e308")
        raise CausalError("not-finite", Message("this sum is too large"), hint) from None
    return to_term(total if divisor == 1 else total / divisor)
