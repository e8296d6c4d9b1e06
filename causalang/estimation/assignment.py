"""How chance could have given the same rows their treatment in another way."""

from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock
from causalang.dsl.errors import CausalError
from causalang.expr.coding import keys_of
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stats.codes import cells_of, codes_of, departs
from causalang.stats.permutations import Arrangements


class Assignment(NamedTuple):
    """A unit is a row, or a cluster. `units` has that of each row, and `examples` a row that holds
    each label."""

    arrangements: Arrangements
    units: np.ndarray
    examples: np.ndarray

    def donors(self, labels: np.ndarray) -> np.ndarray:
        """For each row, one whose treatment it takes under this arrangement."""
        return np.asarray(self.examples[labels[self.units]])


def causes_of(graph: Graph, treatment: str) -> list[str]:
    """Those that hold the treatment's chances fixed, and so must have been measured."""
    if graph.parents[treatment] & graph.latent or graph.spouses.get(treatment):
        problem = Message(
            "{treatment:name} has a hidden cause, so it is not known how else it might have been "
            "assigned",
            treatment=treatment,
        )
        advice = Message("this needs a treatment that chance decided, given measured causes")
        raise CausalError("not-randomised", problem, advice)
    return sorted(graph.parents[treatment])


def cells_in(block: RowBlock, names: list[str]) -> np.ndarray:
    """A blank counts as one more value."""
    columns = (np.unique(keys_of(block[name]), return_inverse=True)[1] for name in names)
    return cells_of(columns, len(block))


def assignment_of(
    block: RowBlock, labels: np.ndarray, causes: list[str], cluster: str | None
) -> Assignment:
    """`labels` are codes for the treatment."""
    cells = cells_in(block, causes)
    cluster = None if cluster in causes else cluster  # within which the treatment is dealt out
    units = codes_of(block[cluster]) if cluster else np.arange(len(block))
    if cluster and (departs(labels, units).any() or departs(cells, units).any()):
        problem = Message(
            "the treatment or its causes vary within {cluster:name}, so clusters cannot move whole",
            cluster=cluster,
        )
        advice = Message(
            "if it was assigned within each {cluster:name}, leave out `cluster`, and draw an arrow "
            "from {cluster:name} to the treatment",
            cluster=cluster,
        )
        raise CausalError("not-randomised", problem, advice)
    first = np.unique(units, return_index=True)[1]
    arrangements = Arrangements(labels[first], cells[first])
    if arrangements.count == 1 or np.mean(np.bincount(cells[first])[cells[first]] == 1) > 0.5:
        problem = Message(
            "the treatment can change places only among units that agree in {causes:set}, and too "
            "few do",
            causes=causes,
        )
        advice = Message("if it was assigned within groups, make the group its only cause")
        raise CausalError("not-randomised", problem, advice)
    return Assignment(arrangements, units, np.unique(labels, return_index=True)[1])
