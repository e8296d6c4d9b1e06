"""The simulation behind a model's data, where they were drawn from its mechanisms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from causalang.data import table
from causalang.dsl import tree
from causalang.expr.quantities import column_name
from causalang.interpreter.model import Model

if TYPE_CHECKING:
    from causalang.scm.simulation import Simulation


def simulation_of(model: Model) -> "Simulation | None":
    """What draws the model's data, with the variables that are selected now."""
    simulation = getattr(model.data, "origin", None)
    if simulation is None:
        return None
    selected = tuple(sorted(model.graph.selected & simulation.system.written.keys()))
    return simulation if selected == simulation.selected else replace(simulation, selected=selected)


def draw(simulation: "Simulation", outcomes: Sequence[tree.Expr] = ()) -> "table.DataSource":
    """A column for each variable, and for each of these potential outcomes."""
    variables = [*map(tree.Name, simulation.system.written), *outcomes]
    columns = zip(map(column_name, variables), simulation.values(variables), strict=True)
    return table.ArraySource(dict(columns), origin=simulation)


def current_source(model: Model) -> "table.DataSource | None":
    """The model's data. A simulation is drawn again if `selected` has changed since."""
    simulation = simulation_of(model)
    if simulation is None or model.data is None or simulation is model.data.origin:
        return model.data
    return model.derived("reselected", lambda: draw(simulation))
