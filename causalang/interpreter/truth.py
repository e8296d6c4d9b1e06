"""A model's mechanisms, and the true values behind its simulated data."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.expr.contrasts import Contrast, Level
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import (
    Effect,
    Quantity,
    column_name,
    expressions_of,
    is_potential,
    parts_of,
    set_in,
    variables_in,
    with_contrast,
)
from causalang.expr.quantity_syntax import normal_expression
from causalang.interpreter.data import table_of
from causalang.interpreter.model import Model
from causalang.interpreter.quantities import check_names
from causalang.interpreter.simulation import draw, simulation_of
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.scm import mechanisms, solver
from causalang.scm import simulation as simulations
from causalang.scm import system as systems

if TYPE_CHECKING:
    from causalang.data.table import DataTable
    from causalang.interpreter.session import Session
    from causalang.scm.simulation import Simulation
    from causalang.scm.system import System


def install(model: Model, written: Iterable["systems.Declared"]) -> None:
    """Each takes the place of its variable's last one, and of the edges that it alone added."""
    new = {mechanism.name: mechanism for mechanism in written}
    model.declare([name for m in new.values() for name in (*m.parents, m.name)])
    if old := [(parent, name) for name in new for parent in sorted(model.graph.parents[name])]:
        model.disconnect([edge for edge in old if edge in model.implied_edges])
    model.connect([(p, name) for name, m in new.items() for p in m.parents], implied=True)
    for name, mechanism in new.items():
        model.journal.put(model.mechanisms, name, mechanism)


def system_of(model: Model) -> "System":
    """The mechanisms as they are now."""
    if model.supposed:
        problem = Message("`supposing` changes only the graph, so it has no true values")
        hint = Message("copy the model, as in `model other = main`, and change a mechanism there")
        raise CausalError("unsupported", problem, hint)
    return model.derived(
        "system", lambda: systems.System(model.mechanisms, model.graph, model.types)
    )


def is_symbolic(model: Model) -> bool:
    """Whether some mechanism holds a symbol."""
    return any(getattr(mechanism, "symbols", ()) for mechanism in model.mechanisms.values())


def solver_of(model: Model, seed: int = 0, draws: int | None = None) -> "solver.Solver":
    return solver.Solver(system_of(model), seed=seed, draws=draws)


def levels_of(session: "Session", name: str) -> Sequence[Level] | None:
    """The values of a variable under the mechanisms, or None if they are too many to list."""
    return solver_of(session.model).levels(name)


def new_simulation(model: Model, size: int, seed: object) -> "Simulation":
    given = model.mechanisms.keys() | model.bindings.keys()
    lacking = [name for name in model.graph if name not in given]
    if lacking or not model.mechanisms:
        name = format_name(lacking[0] if lacking else "x")
        message = Message("this model has no mechanisms, so there is nothing to draw from")
        if lacking:
            message = Message(
                "{name} has no mechanism, so there is nothing to draw from", name=name
            )
        hint = Message(
            "give each variable one, as in {name} ~ Normal(0, 1) or P({name} = 1) = 0.5", name=name
        )
        raise CausalError("no-mechanism", message, hint)
    system = system_of(model)
    system.check_unconfounded(model.mechanisms)
    for name in model.mechanisms:
        mechanisms.require_numbers(system.mechanism(name))
    selected = tuple(sorted(model.graph.selected & model.mechanisms.keys()))
    return simulations.Simulation(system.frozen(), size, seed, selected)


def with_potential_outcomes(
    session: "Session", exprs: Sequence[tree.Expr]
) -> tuple["DataTable", list[tree.Expr]]:
    """The model's table with a column for each `y[t = 0]` in the expressions, and the expressions
    with those columns' names in their place."""
    table, simulation = table_of(session), simulation_of(session.model)
    normal = [normal_expression(expr, session.model.graph) for expr in exprs]
    outcomes = list(dict.fromkeys(p for expr in normal for p in leaves(expr) if is_potential(p)))
    if not outcomes:
        return table, list(exprs)
    if simulation is None:
        message = Message(
            "data hold only what happened, and {outcomes} may not have",
            outcomes=unparse(outcomes[0]),
        )
        hint = Message("after `simulate`, each unit has its potential outcomes")
        raise CausalError("not-simulated", message, hint, outcomes[0].span)
    check_names(session, outcomes)

    def named(part: tree.Expr) -> tree.Expr | None:
        return tree.Name(column_name(part), span=part.span) if is_potential(part) else None

    return table.on(draw(simulation, outcomes)), [tree.rewrite(e, named) for e in normal]


def true_value(session: "Session", quantity: Quantity, contrast: Contrast | None = None) -> Any:
    """A number or rows, for the kept units, under the mechanisms as they were at `simulate`.

    None if the data were not simulated, or if the mechanisms do not determine it. A value that
    had to be sampled is `Uncertain`, or has an `se` in its row.
    """
    model = session.model
    simulation = simulation_of(model)
    if not simulation or model.supposed or model.graph.selected.difference(simulation.selected):
        return None
    key = (
        quantity,
        contrast,
        model.own_filters,
        simulation.selected,
        *model.bindings.items(),
        *model.types.items(),
    )
    if key not in simulation.truths:
        simulation.truths[key] = _work_out(model, simulation, quantity, contrast)
    return simulation.truths[key]


def _work_out(
    model: Model, simulation: "Simulation", quantity: Quantity, contrast: Contrast | None
) -> Any:
    is_true = (tree.equals(tree.Name(s), 1) for s in simulation.selected)
    kept = (*model.own_filters, *is_true)
    effects = [part for part in parts_of(quantity) if isinstance(part, Effect)]
    if not all(isinstance(leaf, tree.Name) for condition in kept for leaf in leaves(condition)):
        return None  # a fit depends on the sample
    try:
        system = _with_bindings(simulation.system, model, quantity)
        if system is None:
            return None
        if contrast and effects:
            quantity = with_contrast(quantity, *contrast)
        is_shift = bool(contrast and contrast.is_shift)
        solution = solver.Solver(system, kept=kept, shifts=is_shift).solve(quantity)
    except CausalError:
        return None
    return solution.value() if solution.columns else solution.number()


def _with_bindings(system: "System", model: Model, quantity: Quantity) -> "System | None":
    """The system with an equation for each bound name that is used. None if such a name is set by
    an intervention, or hides a simulated column."""
    bound = model.bindings.keys() & variables_in(expressions_of(quantity))
    if bound & system.written.keys() or model.bindings.keys() & set_in(quantity):
        return None
    equations = {name: mechanisms.read_equation(name, model.bindings[name], True) for name in bound}
    if any(parent not in system.written for e in equations.values() for parent in e.parents):
        return None
    return systems.System({**system.written, **equations}, system.graph, model.types)
