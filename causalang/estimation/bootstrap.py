"""An estimate redone in bootstrap draws, which do not depend on how the rows are stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import isfinite

import numpy as np

from causalang.data.cluster import spread
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.missing import check_rows
from causalang.estimation.moments import PartEstimate
from causalang.estimation.plan import CommonOptions
from causalang.estimation.sample import Sample, cluster_keys
from causalang.estimation.subgroups import MOST_SORTED
from causalang.estimation.tasks import Task
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts
from causalang.messages import Message, Prose
from causalang.stats.bootstrap import Resampling, in_order_of_content, ranks_of_rows

_MOST_FAILED = 0.1  # of the draws


def draws_of(task: Task, sample: Sample, common: CommonOptions) -> tuple[list[float], Message]:
    """The estimate in each draw that has one, and the report's line on them."""
    table, draws, cluster = sample.table, common.bootstrap, sample.table.cluster
    if table.streamed and table.sum(len, []) > MOST_SORTED:
        keys, cluster = _stored_keys(sample), None  # each draw's own sums go there
    else:
        table, keys = _in_standard_order(table, task)
    results = spread(
        partial(_draw, task, table, keys, common.seed), range(draws), cluster, Message("bootstrap")
    )
    values = [result for result in results if isinstance(result, float) and isfinite(result)]
    kept, lost = len(values), draws - len(values)
    if kept < (1 - _MOST_FAILED) * draws:
        cause = next((r for r in results if not isinstance(r, float)), Message("it is not finite"))
        raise CausalError(
            "bootstrap",
            Message(
                "{lost:,} of {draws:,} bootstrap draws gave no answer: {cause:headline}",
                lost=lost,
                draws=draws,
                cause=cause,
            ),
            Message(
                "the estimate leans on a few rows; leave out `bootstrap` for the analytic error"
            ),
        )
    return values, (
        Message("percentiles of {kept:,} draws; {lost:,} more gave no answer", kept=kept, lost=lost)
        if lost
        else Message("percentiles of {kept:,} draws", kept=kept)
    )


def _in_standard_order(table: DataTable, task: Task) -> tuple[DataTable, np.ndarray | None]:
    """The rows sorted, and equal ones merged; or else the clusters in the order of their rows."""
    reader = task.reader
    block = table.read(reader.names)
    content = [keys_of(block[name]) for name in _content(task)]
    content += [] if block.sampling is None else [block.sampling]
    ranks, counts = ranks_of_rows(content, len(block)), block.frequencies
    if reader.cluster:
        keys = cluster_keys(block, reader.cluster)
        return table.holding(block), in_order_of_content(keys, ranks, counts)
    merged = block.take(np.unique(ranks, return_index=True)[1])
    numbers = np.arange(1, len(merged) + 1)
    merged = replace(merged, rows=numbers, label="", weights=np.bincount(ranks, counts))
    return table.holding(merged), None


def _content(task: Task) -> Sequence[str]:
    """The outcomes come first, since their order owes nothing to how levels are spelt."""

    def outcomes(task: Task) -> list[str]:
        own = [name for outcome in task.reader.outcomes for name in tree.names_in(outcome)]
        return own + [name for part in task.parts for name in outcomes(part)]

    reader = task.reader
    return [n for n in dict.fromkeys([*outcomes(task), *reader.names]) if n != reader.cluster]


def _stored_keys(sample: Sample) -> np.ndarray | None:
    if not (name := sample.reader.cluster):
        return None
    glance = sample.glance[name]
    if isinstance(glance, Texts):
        return np.arange(len(glance.levels))
    return np.array(sample.table.levels(name))


def _draw(
    task: Task, table: DataTable, keys: np.ndarray | None, seed: int, number: int
) -> float | Prose:
    """The estimate in one draw, or why there is none."""
    try:
        return float(_redone(task, table, Resampling.draw((seed, number), keys)).estimate.value)
    except CausalError as error:
        return error.problem


def _redone(task: Task, table: DataTable, resampling: Resampling) -> PartEstimate:
    sample = Sample.weighted(table, replace(task.reader, resampling=resampling))
    check_rows(sample, task.plan)
    with np.errstate(all="ignore"):
        parts = [_redone(part, table, resampling) for part in task.parts]
        return PartEstimate(sample, task.compute(sample, parts))
