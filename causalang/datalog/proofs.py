"""The last step in the derivation of a fact, and the goal at which a rule fails to give one.

A proof is the last step, asked again of each premise. Nothing is recorded for it while a query
runs: a step is found by solving a rule's body with the fact in its head. In a recursion, the
premises must also be older than the fact, or the proof could go round in a circle.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from causalang.datalog.database import Database
from causalang.datalog.magic_sets import RuleStratum
from causalang.datalog.operators import as_rows
from causalang.datalog.planner import JoinPlan, QueryContext
from causalang.datalog.program import (
    Aggregate,
    Argument,
    Atom,
    CallPattern,
    Goal,
    Predicate,
    Rule,
    Same,
    Substitution,
    TermRow,
    Variable,
    is_known,
)
from causalang.datalog.relation import IdRow, Relation
from causalang.datalog.terms import sort_key
from causalang.dsl.errors import CausalError

EXAMPLES = 5


class Instances(NamedTuple):
    """The first few solutions of some goals, and how many there are."""

    examples: list[Substitution]
    total: int


class ProofStep(NamedTuple):
    """A rule and the solutions of its body that give a fact: one, unless the rule aggregates."""

    rule: Rule
    instances: Instances


def fitting(rule: Rule, pattern: Sequence[Argument]) -> list[Goal]:
    """Goals that make the head of a rule fit a pattern, apart from its aggregates."""
    return [
        Same(argument, term)
        for argument, term in zip(rule.head.arguments, pattern, strict=True)
        if term is not None and not isinstance(argument, Aggregate)
    ]


def instances(
    database: Database, rule: Rule, goals: Sequence[Goal], wanted: Iterable[Variable]
) -> Instances:
    variables = sorted(wanted, key=lambda variable: variable.name)
    found = database.solve(replace(rule, head=Atom(None, tuple(variables)), body=tuple(goals)))
    rows = found.rows(EXAMPLES)
    return Instances([dict(zip(variables, row, strict=True)) for row in rows], found.size)


def conclusions(database: Database, rule: Rule, pattern: CallPattern) -> list[TermRow]:
    """The first few facts that one rule gives, whatever the pattern says of its aggregates."""
    return database.solve(replace(rule, body=(*fitting(rule, pattern), *rule.body))).rows(EXAMPLES)


def reason_by(database: Database, rule: Rule, row: TermRow) -> ProofStep | None:
    """How a rule that is not recursive gives a fact, if it does."""
    if rule.aggregates and row not in conclusions(database, rule, row):
        return None
    found = instances(database, rule, [*fitting(rule, row), *rule.body], _variables(rule))
    if not rule.aggregates:
        found = Instances(found.examples[:1], min(found.total, 1))
    return ProofStep(rule, found) if found.total else None


def _variables(rule: Rule) -> list[Variable]:
    return sorted({v for goal in rule.body for v in goal.variables}, key=lambda v: v.name)


class Prover:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._traces: dict[RuleStratum, _Trace] = {}

    def reason(self, predicate: Predicate, row: TermRow) -> ProofStep | None:
        """Why a fact that is true is so. None if it is simply given."""
        database = self.database
        rules, group = database.program[predicate].rules, database.groups[predicate]
        if not rules or database.is_given(predicate, row):
            return None
        for rule in rules:
            may_stand_alone = rule.aggregates or not group.recursive
            if may_stand_alone and (reason := reason_by(database, rule, row)):
                return reason
        reason = self._traces[group].reason(predicate, row) if group in self._traces else None
        if reason is None:
            self._traces[group] = _Trace(database, predicate, row)
            reason = self._traces[group].reason(predicate, row)
        if reason is None:  # a best row that holds itself up, round a cycle
            reason = next(filter(None, (reason_by(database, rule, row) for rule in rules)))
        return reason


class _Trace:
    """The relations of one evaluation of a recursion, which know when each fact was derived."""

    def __init__(self, database: Database, predicate: Predicate, row: TermRow) -> None:
        self._ids = database.ids
        self._group = database.groups[predicate].members
        self._copies: dict[Predicate, dict[Relation, list[Rule]]] = {}
        self._plans: dict[Rule, tuple[JoinPlan, list[Variable], list[Atom]]] = {}
        for rule in database.trace(predicate, row).rules:
            head = rule.head.predicate
            if head.predicate in self._group and not rule.aggregates:
                self._copies.setdefault(head.predicate, {}).setdefault(head, []).append(rule)

    def reason(self, predicate: Predicate, row: TermRow) -> ProofStep | None:
        fact = tuple(map(self._ids.__getitem__, row))
        copies = self._copies.get(predicate, {})
        times = {time: copy for copy in copies if (time := copy.time_of(fact)) is not None}
        if not times:
            return None
        derived = min(times)
        for rule in copies[times[derived]]:
            older = [(time, v) for time, v in self._solutions(rule, fact) if time < derived]
            if older and rule.origin:
                _, values = older[0] if len(older) == 1 else min(older, key=_plainest)
                return ProofStep(rule.origin, Instances([values], 1))
        return None

    def _solutions(self, rule: Rule, fact: IdRow) -> Iterator[tuple[int, Substitution]]:
        """Each with the time of its newest recursive premise."""
        if rule not in self._plans:
            self._plans[rule] = self._plan(rule)
        plan, variables, recursive = self._plans[rule]
        terms = self._ids.terms
        for batch in plan.run(fact):
            for solution in as_rows(batch):
                found, newest, end = plan.pick(solution), -1, len(variables)
                for atom in recursive:
                    start, end = end, end + len(atom.arguments)
                    newest = max(newest, atom.predicate.time_of(found[start:end]))
                yield newest, dict(zip(variables, map(terms.__getitem__, found), strict=False))

    def _plan(self, rule: Rule) -> tuple[JoinPlan, list[Variable], list[Atom]]:
        given = [Variable(f"proved {i}", hidden=True) for i in range(len(rule.head.arguments))]
        variables = _variables(rule)
        recursive = [atom for atom in rule.atoms if atom.predicate.predicate in self._group]
        wanted = [*variables, *(argument for atom in recursive for argument in atom.arguments)]
        fitted = replace(rule, body=(*fitting(rule, given), *rule.body))
        return JoinPlan(QueryContext(self._ids), fitted, wanted, given), variables, recursive


def _plainest(solution: tuple[int, Substitution]) -> tuple[Any, ...]:
    time, values = solution
    return time, [sort_key(term) for term in values.values()]


class FailedGoal(NamedTuple):
    """`tried` are the values that the goals before it leave for the goal's variables."""

    goal: Goal
    tried: Instances


def failure(database: Database, rule: Rule, pattern: CallPattern) -> FailedGoal | None:
    """The first goal that leaves no solution, in nearly the written order; None if none does."""
    waiting = [*fitting(rule, pattern), *rule.body]
    passed: list[Goal] = []
    bound: set[Variable] = set()
    while ready := [goal for goal in waiting if goal.is_ready(bound)]:
        # Goals with a known argument go first, so that no relation is computed whole without need.
        goal = next((g for g in ready if any(is_known(a, bound) for a in g.mentions)), ready[0])
        waiting.remove(goal)
        try:
            if not instances(database, rule, [*passed, goal], ()).total:
                return FailedGoal(goal, instances(database, rule, passed, goal.variables & bound))
        except CausalError as refusal:
            if refusal.code == "limit":
                raise
            continue  # the query had an answer, so a later goal is false for the rows refused
        passed.append(goal)
        bound |= goal.variables
    return None
