"""Turns the body of a rule into a sequence of operators, and runs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from causalang.datalog.limits import QueryBudget
from causalang.datalog.operators import (
    Compare,
    Compute,
    DeltaWindow,
    Exclude,
    FullScan,
    Join,
    PlanStep,
    SolutionBatch,
    as_columns,
    as_rows,
)
from causalang.datalog.program import (
    Argument,
    Atom,
    Computed,
    Goal,
    Rule,
    Same,
    Substitution,
    Variable,
    values_text,
)
from causalang.datalog.relation import FEW_ROWS, IdRow, Ids, picker
from causalang.datalog.sips import join_order, key_positions
from causalang.dsl.errors import CausalError
from causalang.messages import Message, Prose


class HelperRefused(Exception):
    """A goal was refused in a helper rule, which cannot tell whether that matters."""


@dataclass
class QueryContext:
    """What all the plans of one query share."""

    ids: Ids
    budget: QueryBudget = field(default_factory=QueryBudget)


class JoinPlan:
    """Finds the solutions of a rule's body, as far as `wanted` goes.

    `given` are variables whose values come with each run. `news` is the atom that reads only the
    new rows of its window. If the rule aggregates, every solution comes exactly once.
    """

    def __init__(
        self,
        context: QueryContext,
        rule: Rule,
        wanted: Sequence[Argument],
        given: Sequence[Variable] = (),
        windows: Mapping[Atom, DeltaWindow] | None = None,
        news: Atom | None = None,
    ) -> None:
        self._context, self._rule, self._windows = context, rule, windows or {}
        mentioned = [*wanted, *(argument for goal in rule.body for argument in goal.mentions)]
        constants = [c for c in dict.fromkeys(mentioned) if not isinstance(c, Variable | None)]
        self._constants = tuple(context.ids[constant] for constant in constants)
        self._slots: dict[Argument, int] = {
            known: slot for slot, known in enumerate([*constants, *given])
        }
        self._width = len(self._slots)
        self._steps: list[PlanStep] = []
        self._new_slots: dict[Join, range] = {}
        if news:
            self._add_join(news, (), news=True)
        goals = join_order((goal for goal in rule.body if goal is not news), self._bound())
        for done, goal in enumerate(goals, 1):
            self._add(goal, goals[done:])
        self.output = [self._slots[argument] for argument in wanted]
        self.pick = picker(self.output)
        self._drop_unread_slots()

    def run(self, given: IdRow = ()) -> Iterator[SolutionBatch]:
        self.ran_on_rows = True
        return self._run([self._constants + given], 0)

    def _run(self, batch: SolutionBatch, start: int) -> Iterator[SolutionBatch]:
        for done, step in enumerate(self._steps[start:], start + 1):
            if not step.favours_rows(len(batch)):
                self.ran_on_rows = False
                for piece in step.on_columns(as_columns(batch)):
                    if piece.size:
                        yield from self._run(piece, done)
                return
            batch = step.on_rows(batch if type(batch) is list else as_rows(batch))
            if not batch:
                return
        yield batch

    def run_on_rows(self) -> list[IdRow] | None:
        """As `run`, without weighing the two forms at each step. None if the rows get many."""
        rows = [self._constants]
        for step in self._steps:
            if len(rows := step.on_rows(rows)) > FEW_ROWS:
                return None
        return rows

    def _bound(self) -> set[Variable]:
        return {known for known in self._slots if isinstance(known, Variable)}

    def _add(self, goal: Goal, later: Sequence[Goal]) -> None:
        slots = self._slots
        if isinstance(goal, Computed):
            self._add_compute(goal, later)
        elif isinstance(goal, Same):
            if goal.left in slots and goal.right in slots:
                self._steps.append(Compare(slots[goal.left], slots[goal.right], goal.negated))
            else:
                known, new = sorted(goal.mentions, key=lambda side: side not in slots)
                slots[new] = slots[known]
        elif isinstance(goal, Atom):
            positions = key_positions(goal, self._bound())
            if not goal.negated:
                return self._add_join(goal, positions)
            if not positions:
                goal.predicate.load()
            reads = [slots[goal.arguments[position]] for position in positions]
            self._steps.append(Exclude(goal.predicate, positions, reads))

    def _add_join(self, atom: Atom, positions: Sequence[int], news: bool = False) -> None:
        slots = self._slots
        reads = [slots[atom.arguments[position]] for position in positions]
        join = (Join if positions else FullScan)(atom.predicate, positions, reads)
        join.budget, join.window = self._context.budget, self._windows.get(atom)
        if isinstance(join, FullScan):
            join.news = news
        self._steps.append(join)
        self._new_slots[join] = range(self._width, self._width + len(atom.arguments))
        for position, argument in enumerate(atom.arguments):
            if argument not in slots:
                slots[argument] = self._width
            elif position not in positions:
                self._steps.append(Compare(slots[argument], self._width))
            self._width += 1

    def _add_compute(self, goal: Computed, later: Sequence[Goal]) -> None:
        slots, context = self._slots, self._context
        bound = {known: slot for known, slot in slots.items() if isinstance(known, Variable)}
        inputs = [slots[variable] for variable in goal.inputs]
        refused = _on_refusal(context, replace(self._rule, body=tuple(later)), goal, bound)
        step = Compute(goal, inputs, slots.get(goal.target), context.ids, context.budget, refused)
        step.reads = list(bound.values())  # all of them, to name the row that is refused
        self._steps.append(step)
        if step.binds:
            slots[goal.target] = self._width
            self._width += 1

    def _drop_unread_slots(self) -> None:
        live = frozenset(self.output)
        for step in reversed(self._steps):
            step.live = live
            live = live.union(step.reads)
        if self._rule.aggregates:
            return
        carried: set[int] = set()  # the slots in which rows differ
        for join, new in self._new_slots.items():
            join.once = join.live.isdisjoint(new)
            if not join.once:
                needed = join.live.union(join.reads)
                join.thins = not carried <= needed
                carried &= needed
                carried.update(s for i, s in enumerate(new) if i not in join.positions)


def _on_refusal(
    context: QueryContext, rest: Rule, goal: Computed, bound: Mapping[Variable, int]
) -> Callable[[IdRow, CausalError], None]:
    """A refusal counts only if no other goal is false, and `rest` has those not yet tried."""
    values_of = picker(list(bound.values()))
    plan = cache(lambda: JoinPlan(context, rest, (), list(bound)))

    def refused(row: IdRow, error: CausalError) -> None:
        if any(plan().run(values_of(row))):
            if rest.helper:
                raise HelperRefused
            raise Refusal(error, rest, goal, {v: context.ids.terms[row[bound[v]]] for v in bound})

    return refused


class Refusal(CausalError):
    """What a goal raised for a row, where no other goal of its rule is false."""

    def __init__(self, error: CausalError, rule: Rule, goal: Computed, row: Substitution) -> None:
        problem = error.problem
        if named := values_text(dict(sorted(row.items(), key=lambda pair: pair[0].name))):
            problem = Message(
                "{headline} (for {values}){details}",
                headline=_Lines(problem, slice(1)),
                values=named,
                details=_Lines(problem, slice(1, None)),
            )
        problem = rule.blame(problem) if rule.name else problem
        super().__init__(error.code, problem, error.advice, rule.span and (error.span or rule.span))
        self.rule, self.goal = rule, goal


@dataclass
class _Lines:
    """The first line of a problem, or the rest, in whichever language it comes to be shown."""

    problem: Prose
    part: slice

    def __str__(self) -> str:
        return "".join(str(self.problem).partition("\n")[self.part])
