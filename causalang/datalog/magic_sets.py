"""Rewrites rules so that they derive only what a question needs (magic sets).

A predicate that is called with some arguments known gets a copy for those positions, and a demand
relation that collects the values asked for. Each rule of the copy is led by that relation.

A call that is negated, is to an aggregate, or knows only constants is a `Subquery`: it is answered
first, by an evaluation of its own. So the rewritten rules are always stratified.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from causalang.datalog.best_rows import BestRelation
from causalang.datalog.factoring import Adornment, Positions, factor
from causalang.datalog.program import (
    Aggregate,
    Atom,
    Best,
    CallPattern,
    Computed,
    Goal,
    Predicate,
    Rule,
    Same,
    Variable,
)
from causalang.datalog.relation import Demand, Ids, Relation, picker
from causalang.datalog.sips import Guides, key_positions
from causalang.dsl.unparse import unparse

_A_HANDFUL = 10  # facts, which are worth reading before any call, linked to it or not


class Subquery(NamedTuple):
    """At least all the facts of a predicate that fit a pattern."""

    predicate: Predicate
    pattern: CallPattern


class RuleStratum(NamedTuple):
    """Predicates that use each other, and so are computed together.

    `height` counts the recursions that they rest on, their own included.
    """

    members: frozenset[Predicate]
    recursive: bool
    aggregates: bool
    height: int
    optimises: bool = False  # some member keeps only its best rows


class Predicates(Protocol):
    """What a rewriting reads of the database."""

    ids: Ids
    groups: dict[Predicate, RuleStratum]
    best: dict[Predicate, Best]
    few: int  # facts, up to which a relation singles values out as a constant does

    def rules(self, predicate: Predicate) -> Sequence[Rule]: ...

    def whole(self, predicate: Predicate) -> Relation | None: ...


Suspended = Generator[Subquery, Relation, Any]
"""Work that stops to have requests answered. It is not recursion, as predicates may nest deeply."""


class Rewriting:
    """The rules for one request.

    Unless it is `bold`, no goal that could be refused decides what is demanded. If it is `traced`,
    every fact that a derivation in the request's own group uses is kept, for proofs.
    """

    def __init__(
        self, catalogue: Predicates, request: Subquery, bold: bool, traced: bool = False
    ) -> None:
        self.catalogue, self.request, self.bold, self.traced = catalogue, request, bold, traced
        self.home = catalogue.groups[request.predicate]
        self.rules: list[Rule] = []
        self.copies: dict[Adornment, tuple[Relation, Relation]] = {}
        self._unwritten: list[Adornment] = []
        self._growing: set[Relation] = set()
        self._positions = self._pushable(request)
        self.answers, demand = self._copy(request.predicate, self._positions)
        constants = picker(self._positions)(request.pattern)
        demand.add_rows([tuple(catalogue.ids[constant] for constant in constants)])

    def _pushable(self, request: Subquery) -> tuple[int, ...]:
        if self.home.aggregates and self.home.recursive:
            return ()
        heads = [rule.head.arguments for rule in self.catalogue.rules(request.predicate)]
        positions = tuple(
            position
            for position, term in enumerate(request.pattern)
            if term is not None and not any(isinstance(h[position], Aggregate) for h in heads)
        )
        return self._of_the_group(request.predicate, positions)

    def _of_the_group(self, predicate: Predicate, positions: Positions) -> Positions:
        """Whether a row is the best can be told only from its whole group."""
        best = self.catalogue.best.get(predicate)
        return tuple(p for p in positions if p != best.position) if best else positions

    def write(self) -> Suspended:
        for predicate, positions in self._unwritten:
            for rule in self._restricted(predicate, positions):
                body = yield from self._resolve(rule, led=bool(positions))
                self.rules.append(replace(rule, body=body))

    def _copy(self, predicate: Predicate, positions: Positions) -> tuple[Relation, Relation]:
        key = (predicate, positions)
        if key not in self.copies:
            answers = Relation(predicate.arity, predicate)
            if best := self.catalogue.best.get(predicate):
                answers = BestRelation(predicate, best, self.catalogue.ids)
            self.copies[key] = (answers, Demand(len(positions)))
            self._growing.add(self.copies[key][0])
            self._unwritten.append(key)
        return self.copies[key]

    def _restricted(self, predicate: Predicate, positions: Positions) -> list[Rule]:
        answers, demand = self.copies[predicate, positions]
        rules, group = self.catalogue.rules(predicate), self.catalogue.groups[predicate]
        may_factor = self.bold and group.recursive and not (self.traced and group is self.home)
        if may_factor and not group.optimises and 0 < len(positions) < predicate.arity:
            factored = factor(
                self.catalogue.rules, group.members, (predicate, positions), demand, answers
            )
            if factored:
                return factored
        restricted = []
        for rule in rules:
            arguments = rule.head.arguments
            lead = [Atom(demand, picker(positions)(arguments))] if positions else []
            body = (*lead, *rule.body)
            restricted.append(replace(rule, head=Atom(answers, arguments), body=body, origin=rule))
        return restricted

    def _resolve(self, rule: Rule, led: bool) -> Suspended:
        """The body with a relation in each atom."""
        guides = Guides()
        if led:
            guides.add(rule.body[0])
            if rule.head.predicate is self.answers and not self.home.recursive:
                guides.fix(rule.body[0].mentions, picker(self._positions)(self.request.pattern))
        # Sorted, so that the order in which goals were written cannot change what is demanded.
        waiting = sorted(rule.body[led:], key=lambda g: unparse(g.source) if g.source else "")
        others = []
        while waiting:
            goal = min(waiting, key=lambda goal: self._urgency(goal, guides.known))
            waiting.remove(goal)
            if isinstance(goal, Atom):
                if self._searches(goal):
                    guides.searched |= goal.variables - guides.known
                goal = replace(goal, predicate=(yield from self._relation_for(goal, rule, guides)))
            if self._can_guide(goal, rule, guides.known):
                guides.add(goal)
                self._note_constants(goal, guides)
            else:
                others.append(goal)
        return (*guides.goals, *others)

    def _urgency(self, goal: Goal, known: set[Variable]) -> tuple[float, ...]:
        """Lowest for the goal that narrows the rest most cheaply."""
        if not goal.is_ready(known):
            return (4,)
        if not isinstance(goal, Atom) or goal.negated:
            return (0,)
        whole = self._whole(goal)
        height = 0 if whole else 1 + self.catalogue.groups[goal.predicate].height
        if whole and whole.size <= _A_HANDFUL:
            return (1, False, 0, whole.size)
        if positions := key_positions(goal, known):
            return (1, bool(height), -len(positions) / len(goal.arguments), height)
        if whole:
            return (2 if whole.size <= self.catalogue.few else 3, 0, whole.size)
        return (2, height, len(goal.arguments))

    def _whole(self, atom: Atom) -> Relation | None:
        if isinstance(atom.predicate, Relation):
            return atom.predicate
        if self.catalogue.groups[atom.predicate] is self.home:
            return None
        return self.catalogue.whole(atom.predicate)

    def _searches(self, atom: Atom) -> bool:
        """Whether the atom rests on a recursion, and so may cost a search for each call."""
        group = self.catalogue.groups.get(atom.predicate)
        return bool(group and group.height)

    def _group_of(self, rule: Rule) -> RuleStratum:
        return self.catalogue.groups[(rule.origin or rule).head.predicate]

    def _can_guide(self, goal: Goal, rule: Rule, known: set[Variable]) -> bool:
        if not goal.is_ready(known):
            return False
        if isinstance(goal, Computed):
            # Arithmetic inside a recursion could demand new values for ever.
            endless = goal.target and goal.inputs and self._group_of(rule).recursive
            return self.bold and not endless and not (goal.cost and goal.inputs)
        if isinstance(goal, Atom) and not goal.negated and not key_positions(goal, known):
            return goal.predicate not in self._growing and goal.predicate.size <= self.catalogue.few
        return True

    def _note_constants(self, guide: Goal, guides: Guides) -> None:
        """`?t = x`, and `treatment(?t)` with one fact, are as good as writing the constant."""
        if isinstance(guide, Same) and not guide.negated:
            guides.fix(guide.mentions, guides.pattern(guide)[::-1])
        elif isinstance(guide, Atom) and not guide.negated and guide.predicate.size == 1:
            guide.predicate.load()
            terms = self.catalogue.ids.terms
            guides.fix(guide.arguments, [terms[number] for number in guide.predicate.rows()[0]])

    def _relation_for(self, atom: Atom, rule: Rule, guides: Guides) -> Suspended:
        if whole := self._whole(atom):
            return whole
        group, positions = self.catalogue.groups[atom.predicate], key_positions(atom, guides.known)
        # Rows that may yet be beaten must reach no rule, so only one that runs last may wait.
        is_last = rule.head.predicate is self.answers and not self.home.recursive
        if group is self.home or (group.optimises and group is self._group_of(rule)):
            positions = positions if self._positions or group is not self.home else ()
        elif self._stands_alone(atom, group, guides) or (group.optimises and not is_last):
            return (yield Subquery(atom.predicate, guides.pattern(atom)))
        elif self._searches(atom) and len(positions) == len(atom.arguments):
            # A second search from the other arguments beats one for each find of the first.
            found = [i for i in positions if atom.arguments[i] in guides.searched]
            if len(found) == 1 < len(positions):
                positions = tuple(i for i in positions if i not in found)
        positions = self._of_the_group(atom.predicate, positions)
        answers, demand = self._copy(atom.predicate, positions)
        if positions:
            head = Atom(demand, picker(positions)(atom.arguments))
            body = guides.bearing_on(head)
            self.rules.append(replace(rule, head=head, body=body, origin=None, helper=True))
        return answers

    def _stands_alone(self, atom: Atom, group: RuleStratum, guides: Guides) -> bool:
        if atom.negated or group.aggregates or (self.home.aggregates and self.home.recursive):
            return True
        varying = atom.variables - guides.constants.keys()
        # One search from the constants beats one for each value of the only other argument.
        searches = group.height > 0 and len(varying) == 1 and guides.pattern(atom).count(None) == 1
        return guides.known.isdisjoint(varying) or (searches and len(atom.arguments) > 1)
