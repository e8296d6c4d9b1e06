"""The refusal of a rate in a table of counts, where each unit would have its row's very rate."""

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.sample import Sample
from causalang.messages import Message

_MANY_UNITS = 20  # to a row
_MOSTLY = 0.75


def check_rates(table: DataTable, sample: Sample) -> list[CausalError]:
    counts = table.source.counts
    if not counts or table.source.tallies or len(sample.reader.outcomes) != 1:
        return []
    outcome, bindings = sample.reader.outcomes[0], table.recipe.bindings
    written = tree.rewrite(
        outcome, lambda e: bindings.get(e.name) if isinstance(e, tree.Name) else None
    )
    for part in tree.walk(written):
        match part:
            case tree.Binary("/", top, tree.Name(name)):
                if table.source.matches(name) == table.source.matches(counts):
                    return [_refusal(outcome, counts, unparse(top))]
    return [_refusal(outcome, counts, "...")] if _are_rates(sample) else []


def _are_rates(sample: Sample) -> bool:
    """Fractions that many units share, but that do not recur as a real outcome's values would."""
    census, values = sample.census, sample.census.outcome_values
    if not sample.reader.arms or sample.n < _MANY_UNITS * census.height or not census.first:
        return False
    if min(values) < 0 or max(values) > 1 or set(values) <= {0, 1}:
        return False
    first = sample.reader.read(census.first.block).y
    return len(np.unique(first)) > _MOSTLY * len(first)


def _refusal(outcome: tree.Expr, counts: str, successes: str) -> CausalError:
    problem = Message(
        "{outcome} is an average over each row's {counts:name}\n`counts` gives every unit of a row "
        "that very value, which hides how they vary, so the error would be far too small.",
        outcome=unparse(outcome),
        counts=counts,
    )
    advice = Message(
        "in `data`, write `with trials = {counts:name}, successes = {successes}` in place of "
        "`counts`, and take the successes as the outcome; or leave out `counts`, so that each row "
        "is one unit",
        counts=counts,
        successes=successes,
    )
    return CausalError("rate-with-counts", problem, advice)
