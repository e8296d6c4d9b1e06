"""An estimate redone in bootstrap draws, which do not depend on how the rows are stored."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isfinite, nan

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.cluster import spread
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.missing import check_rows
from causalang.estimation.moments import PartEstimate, finite
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import CommonOptions
from causalang.estimation.sample import Rows, Sample
from causalang.estimation.standard_order import in_standard_order
from causalang.estimation.tasks import Task
from causalang.messages import Message, Prose
from causalang.stats.bootstrap import Resampling
from causalang.stats.sandwich import ClusterSums

_MOST_FAILED = 0.1  # of the draws


def draws_of(
    task: Task, sample: Sample, means: Sequence[PlainMeans | None], common: CommonOptions
) -> tuple[list[float], Message]:
    """The estimate in each draw that has one, and the report's line on them. `means` has one for
    each of the task's leaves, or None for a leaf that is more than plain means."""
    draws, label = common.bootstrap, Message("bootstrap")
    table, keys, places = in_standard_order(sample.table, _content(task), task.reader.cluster)
    resampling = Resampling(common.seed, range(draws), task.reader.cluster or None, keys, places)
    results: list[float | Prose] = [nan] * draws
    if all(means):
        results = _all_at_once(task, filter(None, means), table, resampling).tolist()
    left = [number for number, result in enumerate(results) if result != result]
    one = partial(_draw, task, table, resampling)
    # The first draw leaves its fits for the others. A streamed table's own sums go to the cluster.
    cluster = None if table.streamed else sample.table.cluster
    redone = [*map(one, left[:1]), *(spread(one, left[1:], cluster, label) if left[1:] else ())]
    for number, result in zip(left, redone, strict=True):
        results[number] = result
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


def _all_at_once(
    task: Task, means: Iterator[PlainMeans], table: DataTable, resampling: Resampling
) -> np.ndarray:
    """Each draw's value of plain means, or of arithmetic on them. A draw is NaN where it must be
    redone alone, as when a group has under two units."""
    if not task.parts:
        return _plain_means(next(means), table, resampling)
    values = np.full(len(resampling.draws), nan)
    parts = np.array([_all_at_once(part, means, table, resampling) for part in task.parts])
    if not task.function:
        return values
    for number, known in enumerate(parts.T):
        with suppress(CausalError), np.errstate(all="ignore"):
            values[number] = finite(task.function, known) if np.isfinite(known).all() else nan
    return values


def _plain_means(means: PlainMeans, table: DataTable, resampling: Resampling) -> np.ndarray:
    """Every draw's value, from one matrix product of the draws' counts with a few columns."""
    reader = means.reader
    if cluster := resampling.cluster:
        reader = replace(reader, cluster=cluster, carried=(*reader.carried, cluster))
        keys, totals = Sample(table, reader).sum(partial(_cluster_sums, means)).with_keys()
        sums = resampling.cluster_sums(totals, keys)
    else:
        sums = table.sum(partial(_row_sums, means, resampling), reader.names, Message("bootstrap"))
    units, sizes, gaps = np.split(sums, 3, axis=1)
    signs = np.array([*means.signs.values()])
    return np.asarray(means.value + gaps / np.where(units < 2, nan, sizes) @ signs)


def _columns(means: PlainMeans, rows: Rows) -> np.ndarray:
    """For each group: who is in it, their sampling weights, and their weighted deviations."""
    members = np.array([rows.member(group) for group in means.signs])
    weights = members if rows.block.sampling is None else members * rows.block.sampling
    gaps = rows.y - np.array([[mean] for mean in means.means.values()])
    return np.vstack([members, weights, weights * gaps]).T


def _cluster_sums(means: PlainMeans, rows: Rows) -> ClusterSums:
    assert rows.clusters is not None
    return ClusterSums.of(_columns(means, rows), rows.block.frequencies, rows.clusters)


def _row_sums(means: PlainMeans, resampling: Resampling, block: RowBlock) -> np.ndarray:
    rows = means.reader.read(block)
    columns = np.zeros((len(block), 3 * len(means.signs)))
    columns[rows.used] = _columns(means, rows)
    return resampling.row_sums(columns, block.frequencies, block.identity)


def _content(task: Task) -> Sequence[str]:
    """The columns to sort by. Outcomes lead, since their order owes nothing to spelling."""

    def outcomes(task: Task) -> list[str]:
        own = [name for outcome in task.reader.outcomes for name in tree.names_in(outcome)]
        return own + [name for part in task.parts for name in outcomes(part)]

    reader = task.reader
    return [n for n in dict.fromkeys([*outcomes(task), *reader.names]) if n != reader.cluster]


def _draw(task: Task, table: DataTable, resampling: Resampling, number: int) -> float | Prose:
    """The estimate in one draw, or why there is none."""
    try:
        return float(_redone(task, table, resampling.only(number)).estimate.value)
    except CausalError as error:
        return error.problem


def _redone(task: Task, table: DataTable, resampling: Resampling) -> PartEstimate:
    sample = Sample.weighted(table, replace(task.reader, resampling=resampling))
    check_rows(sample, task.plan)
    with np.errstate(all="ignore"):
        parts = [_redone(part, table, resampling) for part in task.parts]
        return PartEstimate(sample, task.compute(sample, parts))
