"""`estimate Q with permutations = N`: Fisher's p-value, in the answer and as a picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isqrt

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl.blocks import Block, Table, Text
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.estimation.fisher import PermutationTest, permutation_test
from causalang.estimation.inference import Inference
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stdlib.estimate_report import EstimateRow

_MOST_BANDS = 40
_MEANING = Text(
    Message(
        "The p-value supposes that the treatment changes no unit's outcome. Each other assignment "
        "would then have shown the same outcomes, so its estimate can be worked out. This needs no "
        "large sample and no normal errors. The interval is still the usual one."
    )
)


def tested(inference: Inference, table: DataTable, graph: Graph, number: int) -> Inference:
    test = permutation_test(inference, table, graph, number)
    counts = {"p": test.p, "extreme": test.extreme, "n": len(test.estimates)}
    text = (
        Message(
            "{p:p}, exactly: {extreme:,} of all {n:,} assignments give an estimate so far from 0",
            **counts,
        )
        if test.is_exact
        else Message(
            "{p:p}: {extreme:,} of {n:,} random assignments give an estimate so far from 0",
            **counts,
        )
    )
    estimate = inference.estimate
    estimate.details.append((Message("Permutations"), text))
    if test.causes:
        estimate.details.append(
            (Message("Permuted"), Message("among units alike in {causes:set}", causes=test.causes))
        )
    estimate.fields |= {"permutations": len(test.estimates), "enumerated": test.is_exact}
    estimate.chart = lambda: _chart(test, inference.value)
    return replace(inference, interval=inference.interval._replace(p=test.p))


def table_of_tests(rows: Sequence[EstimateRow]) -> Iterator[Block]:
    """For a quantity with several rows, whose own table has no p-values."""
    if columns := list(rows[0].cell):
        cells = [
            [*cell.values(), found.p, found.estimate.fields["permutations"]]
            for cell, found, _ in rows
        ]
        yield Table([*columns, "p", Message("assignments")], cells)


def explanation(rows: Sequence[EstimateRow]) -> list[Block]:
    return [*table_of_tests(rows), _MEANING]


def _chart(test: PermutationTest, actual: float) -> Chart:
    values = test.estimates[np.isfinite(test.estimates)]
    # An odd number of bands about 0, so that the two tails are cut alike.
    reach, bands = np.abs(values).max() or 1, min(_MOST_BANDS, isqrt(len(values))) | 1
    # A value on an edge goes to the inner band, on either side.
    counts, edges = np.histogram(values * (1 - 1e-9), bands, (-reach, reach))
    series = Series("histogram", edges.tolist(), counts.tolist())._replace(sample=values.tolist())
    marks = [Reference("x", actual, Message("actual estimate")), Reference("x", -actual)]
    title = Message("If the treatment did nothing ({p:p})", p=test.p)
    return Chart(title, [Panel(Message("estimate"), Message("assignments"), [series], marks)])
