"""Neyman's repeated assignment: the same units, with only their treatment drawn afresh.

Simulated units keep their noise. A table's rows keep their cells, and its outcome is a binding that
picks one of each row's potential outcomes, as in `bind y = y1 if t else y0`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalang.data.table import ArraySource, DataSource, DataTable, Decoded
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.assignment import Assignment, assignment_of, causes_of
from causalang.estimation.cells import TableCell, cells_of
from causalang.estimation.estimands import Regime
from causalang.estimation.inference import checked_task
from causalang.estimation.sample import Sample, is_level
from causalang.estimation.tasks import Task
from causalang.expr.batched import as_float
from causalang.expr.columns import numbers
from causalang.expr.lineage import columns_of
from causalang.expr.quantities import Arithmetic, parts_of, potential
from causalang.interpreter.calls import read_call
from causalang.interpreter.data import table_of, unweighted_table
from causalang.interpreter.estimates import Asked, asked_of
from causalang.interpreter.registry import QUESTIONS
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import draw, simulation_of
from causalang.interpreter.truth import new_simulation
from causalang.messages import Message
from causalang.scm.mechanisms import Draw, Equation
from causalang.scm.simulation import Simulation
from causalang.stats.codes import codes_of

MAX_HELD = 200_000_000  # a table's rows times rounds
_WITH_OWN_VALUE = ("ATE", "ATT", "ATU", "mean")


@dataclass(frozen=True)
class SimulatedUnits:
    simulation: Simulation
    treatment: str
    seed: object
    every = None  # its assignments are never listed

    def __call__(self, number: int) -> Simulation:
        return replace(self.simulation, redrawn=(self.treatment, (self.seed, number)))

    def had(self, table: DataTable, regime: Regime, names: Sequence[str]) -> DataSource:
        """The units, with these variables as they would be under the regime."""
        settings = {name: tree.Constant(level) for name, level in regime}
        written = list(self.simulation.system.written)
        wanted = [potential(n, settings) if n in names else tree.Name(n) for n in written]
        return ArraySource(dict(zip(written, self.simulation.values(wanted), strict=True)))


class _Reassigned(DataSource):
    """A table in which each row takes one column's value from its donor."""

    def __init__(self, source: DataSource, column: str, donors: np.ndarray) -> None:
        super().__init__(source.label, dates=source.dates)
        self.names, self.rows, self.types = source.names, source.rows, source.types
        self._source, self._column, self._donors = source, column, donors

    def decode(self, column: str, declared: str | None) -> Decoded:
        values = self._source.load({column: declared})[column]
        values = values[self._donors] if column == self._column else values
        return Decoded(values, self._source.spellings(column, declared))


@dataclass(frozen=True)
class TableUnits:
    """`places` are those of the kept rows in the source, and `labels` has a row for each round."""

    source: DataSource
    column: str
    places: np.ndarray
    assignment: Assignment
    labels: np.ndarray

    @property
    def every(self) -> int | None:
        """The number of rounds, if they are all the possible assignments."""
        return len(self.labels) if len(self.labels) == self.assignment.arrangements.count else None

    def __call__(self, number: int) -> DataSource:
        return self._taking(self.assignment.donors(self.labels[number]))

    def had(self, table: DataTable, regime: Regime, names: Sequence[str]) -> DataSource:
        ((name, level),) = regime
        holds = is_level(table.read([name])[name], table.column(name).level(level))
        if not holds.any():
            problem = Message("no row has {name:name} = {level:literal}", name=name, level=level)
            raise CausalError("no-rows", problem, Message("choose a level that the table has"))
        return self._taking(holds.argmax())

    def _taking(self, donors: np.ndarray | np.intp) -> DataSource:
        every = np.arange(len(self.source.rows))
        every[self.places] = self.places[donors]
        return _Reassigned(self.source, self.column, every)


SameUnits = SimulatedUnits | TableUnits


def units_and_truths(
    session: Session, question: tree.Expr, treatment: str, rounds: int, seed: int
) -> tuple[SameUnits, list["OwnValue"]]:
    """Only an `estimate` has true values."""
    asked = None
    if isinstance(question, tree.Call) and question.name == "estimate":
        (quantity,), options = read_call(session, QUESTIONS["estimate"], question)
        asked = asked_of(session, quantity, options | {"permutations": None})
    units: SameUnits
    if simulation_of(session.model):
        units = _simulated_units(session, treatment, seed)
        table = table_of(session).on(draw(units.simulation))
    else:
        cluster = checked_task(*asked, _cells(asked)[0]).reader.cluster if asked else None
        units, table = _table_units(session, treatment, cluster, rounds, seed), table_of(session)
    if asked is None:
        return units, []
    asked = asked._replace(request=replace(asked.request, table=table))
    return units, list(_own_values(asked, units, treatment))


def _cells(asked: Asked) -> Sequence[TableCell]:
    request, quantity = asked
    return cells_of(parts_of(quantity), request.table) if quantity.columns else [{}]


def _simulated_units(session: Session, treatment: str, seed: object) -> SimulatedUnits:
    model, last = session.model, simulation_of(session.model)
    assert last
    simulation, mechanism = (
        new_simulation(model, last.size, last.seed),
        model.mechanisms.get(treatment),
    )
    if not mechanism or (
        isinstance(mechanism, Equation)
        and not any(isinstance(part, Draw) for part in tree.walk(mechanism.expr))
    ):
        problem = Message("{name:name} has no draw of its own to make again", name=treatment)
        advice = Message("give it one, as in {name:name} := Bernoulli(0.5)", name=treatment)
        raise CausalError("not-randomised", problem, advice)
    _check_same_units(session, treatment)
    return SimulatedUnits(simulation, treatment, seed)


def _table_units(
    session: Session, treatment: str, cluster: str | None, rounds: int, seed: int
) -> TableUnits:
    """Every assignment once, if there are no more of them than `rounds`."""
    model, table = session.model, unweighted_table(session, "redraw")
    own = columns_of(treatment, {})
    if not any(name != treatment and own <= it.ingredients for name, it in model.bound.items()):
        problem = Message(
            "these data do not say what each unit would show under another {name:name}",
            name=treatment,
        )
        advice = Message(
            "use `simulate`; or give both potential outcomes, as in `bind y = y1 if {name:name} "
            "else y0`; or test for no effect, with `permutations = 10000` on `estimate`",
            name=treatment,
        )
        raise CausalError("not-simulated", problem, advice)
    if (
        table.streamed
        or table.counted
        or treatment in model.bindings
        or table.size * rounds > MAX_HELD
    ):
        problem = Message(
            "`redraw` needs a small table, with a row for each unit and a column {name:name}",
            name=treatment,
        )
        raise CausalError("arguments", problem, Message("write such a table, or use `simulate`"))
    _check_same_units(session, treatment)
    causes = causes_of(model.graph, treatment)
    needed = [treatment, *filter(None, [cluster])]
    block = table.read([*needed, *causes])
    if not block.complete(needed).all():
        problem = Message("some rows lack {names:names-or}", names=needed)
        raise CausalError("missing-values", problem, Message("give each row a value"))
    assignment = assignment_of(block, codes_of(block[treatment]), causes, cluster)
    ways = assignment.arrangements
    batches = (
        ways.every() if ways.count <= rounds else ways.some(rounds, np.random.default_rng(seed))
    )
    places, column = (
        np.searchsorted(table.source.rows, block.rows),
        table.source.column_of(treatment),
    )
    return TableUnits(table.source, column, places, assignment, np.vstack(list(batches)))


def _check_same_units(session: Session, treatment: str) -> None:
    graph = session.model.sample_graph
    if graph.descendants([treatment]) & graph.selected:
        problem = Message(
            "{name:name} bears on which units are kept, so they would not stay the same",
            name=treatment,
        )
        advice = Message("select only on what was settled before the treatment")
        raise CausalError("selection", problem, advice)


@dataclass(frozen=True)
class OwnValue:
    """A quantity's true value in these very units. That of the ATT changes with the assignment.

    `gains` has, for each of the `tasks`, what every kept row adds to its mean.
    """

    cell: TableCell
    tasks: Sequence[Task]
    gains: Sequence[np.ndarray]
    combine: Callable[[Sequence[float]], float] = sum

    def __call__(self, table: DataTable) -> float:
        means = []
        for task, gains in zip(self.tasks, self.gains, strict=True):
            assert task.plan
            rows = Sample(table, task.reader).whole()
            inside = rows.member(task.plan.estimand.population)
            means.append(as_float(gains[rows.used] @ inside / inside.sum()))
        return as_float(self.combine(means))


def _own_values(asked: Asked, units: SameUnits, treatment: str) -> Iterator[OwnValue]:
    """One for each row of the quantity's table, if it is made of effects of this treatment."""
    request, quantity = asked
    table = request.table

    def gains(task: Task) -> np.ndarray:
        assert task.plan
        estimand, total = task.plan.estimand, np.zeros(table.size)
        read = tree.names_in(estimand.outcome)
        own = [
            n
            for name in read
            for n in tree.names_in(table.recipe.bindings.get(name, tree.Name(name)))
        ]
        if isinstance(units, TableUnits) and units.column.casefold() not in map(str.casefold, own):
            problem = Message(
                "the outcome is not bound to {name:name}, so a new assignment would not change it",
                name=treatment,
            )
            advice = Message("write `bind y = y1 if {name:name} else y0`", name=treatment)
            raise CausalError("not-simulated", problem, advice)
        blanks = np.zeros(table.size, np.int64)
        for arm, sign in estimand.signs.items():
            block = table.on(units.had(table, estimand.arms[arm], own)).read(read)
            outcomes = numbers(block.evaluate(estimand.outcome), estimand.outcome)
            total, blanks = total + sign * outcomes, blanks + np.isnan(outcomes)
        # A unit that lacks both outcomes is left out of every round.
        if (is_partial := blanks == 1).any():
            problem = Message(
                "{place} lacks a potential outcome, so the units' own value is not known",
                place=table.read([]).place(int(is_partial.argmax())),
            )
            advice = Message("fill in the blank, or take that row out of the table")
            raise CausalError("missing-values", problem, advice)
        return total

    for cell in _cells(asked):
        whole = checked_task(request, quantity, cell)
        tasks = whole.parts if isinstance(quantity, Arithmetic) else [whole]
        if all(_has_own_value(task, treatment) for task in tasks):
            combine = quantity.combine if isinstance(quantity, Arithmetic) else sum
            yield OwnValue(cell, tasks, [gains(task) for task in tasks], combine)


def _has_own_value(task: Task, treatment: str) -> bool:
    """Each unit's share must be the same under every assignment. That of one more unit of a dose is
    not, and an instrument finds a local effect."""
    if not (plan := task.plan) or plan.options.instruments:
        return False
    estimand = plan.estimand
    return (
        estimand.kind in _WITH_OWN_VALUE
        and estimand.treatments == {treatment}
        and estimand.signs.keys() <= estimand.arms.keys()
    )
