"""Fisher's randomisation test. If the treatment changes no unit's outcome, the estimate under any
other assignment can be worked out from the rows at hand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.table import DataTable
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.estimation.assignment import Assignment, assignment_of, causes_of, cells_in
from causalang.estimation.estimands import ARMS
from causalang.estimation.inference import Inference
from causalang.estimation.plan import Plan
from causalang.estimation.sample import Rows, Sample
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stats.codes import cells_of, codes_of
from causalang.stats.permutations import count_arrangements

MAX_DEALT = 10**10  # units times permutations
MAX_UNITS = 20_000_000  # that counted rows are spread out into
_TIE = 1e-9  # of the outcome's spread
_TRIALS = 3  # assignments on which a short cut must agree with the method
_UNITS_FOR_A_KIND = 10  # with more, it is quicker to draw how many of each kind are treated
_MOST_FAILED = 0.1
_PERMUTING = Message("permuting")

Statistic = Callable[[np.ndarray], np.ndarray]
"""The estimate under each assignment of a batch."""


class PermutationTest(NamedTuple):
    """`estimates` has one for each assignment, the actual one among them; NaN if it gave none.
    `extreme` counts those at least as far from 0 as the actual one, and those that gave none."""

    estimates: np.ndarray
    extreme: int
    is_exact: bool
    causes: list[str]

    @property
    def p(self) -> float:
        return self.extreme / len(self.estimates)


def permutation_test(
    inference: Inference, table: DataTable, graph: Graph, number: int
) -> PermutationTest:
    """`table` is the whole one: that of a cell may lack the treatment's causes."""
    plan, reader = _plan_of(inference), inference.sample.reader
    causes = causes_of(graph, plan.estimand.treatment)
    reader = replace(reader, carried=(*reader.carried, *causes))
    if table.weighted:
        problem = Message("{name} cannot honour sampling weights", name="permutations")
        raise CausalError("weights", problem, Message("leave out {name}", name="permutations"))
    sample = Sample(table, reader)
    random, rows = np.random.default_rng(plan.common.seed), sample.whole()
    is_plain = plan.method.compares_arms and not (plan.options.for_precision or plan.censoring)
    with np.errstate(all="ignore"):
        drawn = _by_kinds(rows, causes, number, random) if is_plain else None
        estimates, actual, is_exact = drawn or _by_units(inference, sample, causes, number, random)
    if (failed := int(np.isnan(estimates).sum())) > _MOST_FAILED * len(estimates):
        problem = Message(
            "{failed:,} of {n:,} assignments gave no estimate", failed=failed, n=len(estimates)
        )
        advice = Message("adjust for fewer variables, or use `via difference`")
        raise CausalError("too-few-rows", problem, advice)
    reach = abs(actual) - _TIE * (np.nanmax(np.abs(estimates)) + np.nanstd(rows.y))
    return PermutationTest(estimates, int((~(np.abs(estimates) < reach)).sum()), is_exact, causes)


def _plan_of(inference: Inference) -> Plan:
    plan = inference.plan
    if not plan or not plan.estimand.is_contrast or plan.estimand.mediators:
        problem = Message("`permutations` tests whether one treatment has any effect")
        raise CausalError("arguments", problem, Message("ask for ATE(t, y)"))
    if len(plan.estimand.treatments) > 1 or (
        plan.method.criterion and not plan.method.compares_arms
    ):
        problem = Message(
            "`permutations` needs a treatment that chance decided, and {method} does not rest on "
            "that",
            method=plan.method.name,
        )
        advice = Message("test the effect of what was randomised, or leave out `permutations`")
        raise CausalError("not-randomised", problem, advice)
    return plan


def _by_kinds(
    rows: Rows, causes: list[str], number: int, random: np.random.Generator
) -> tuple[np.ndarray, float, bool] | None:
    """A plain difference, where many units share each outcome, in a time that ignores how many."""
    counts, cells = rows.compared, cells_in(rows.block, causes)
    kinds = cells_of([cells, rows.y], len(rows))
    if rows.reader.cluster or not _UNITS_FOR_A_KIND * (kinds.max() + 1) < counts.sum() < 1e9:
        return None
    treated, everyone = np.bincount(cells, counts * rows.t), np.bincount(cells, counts)
    if count_arrangements(np.column_stack([treated, everyone - treated])) <= number:
        return None
    if (kinds.max() + 1) * number > MAX_DEALT // _UNITS_FOR_A_KIND:
        return None
    first = np.unique(kinds, return_index=True)[1]
    y = rows.y - counts @ rows.y / counts.sum()
    sizes, sums = np.bincount(kinds, counts).round().astype("int64"), np.zeros(number)
    for cell, own in enumerate(
        np.split(np.arange(len(first)), np.cumsum(np.bincount(cells[first]))[:-1])
    ):
        wanted, left = np.full(number, round(treated[cell]), "int64"), sizes[own].sum()
        for kind in own:
            left -= sizes[kind]
            taken = random.hypergeometric(sizes[kind], left, wanted)
            sums += taken * y[first[kind]]
            wanted -= taken
    sums[0] = (counts * rows.t) @ y
    estimates = sums / treated.sum() + sums / (counts.sum() - treated.sum())
    return estimates, estimates[0], False


def _by_units(
    inference: Inference,
    sample: Sample,
    causes: list[str],
    number: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, float, bool]:
    """The estimates, the actual one, and whether they are of every assignment."""
    plan, reader = _plan_of(inference), sample.reader
    block = sample.whole().block
    if block.weights is not None and sample.table.counted and not reader.cluster:
        _check_size(block.size, 1, MAX_UNITS)
        each = np.repeat(np.arange(len(block)), block.weights.round().astype("int64"))
        block = replace(block.take(each), weights=None)
    rows = reader.read(block)
    labels = codes_of(rows.t)
    moving = np.flatnonzero(rows.compared)  # a unit at a third level keeps it
    assignment = assignment_of(block.take(moving), labels[moving], causes, reader.cluster)
    arrangements = assignment.arrangements
    is_exact = arrangements.count <= number
    number = int(min(number, arrangements.count))
    _check_size(len(arrangements.labels), number, MAX_DEALT)

    statistic = _refitting(inference, sample, block, moving, assignment)
    actual = arrangements.labels[None]
    batches = (
        arrangements.every() if is_exact else chain([actual], arrangements.some(number - 1, random))
    )
    if short := _weighted_means(plan, rows, causes, moving, assignment):
        trials = np.vstack([actual, *arrangements.some(_TRIALS, np.random.default_rng(0))])
        if np.allclose(short(trials), statistic(trials), 0, 1e-7 * np.nanstd(rows.y)):
            found = track(map(short, batches), -(-number // arrangements.batch), _PERMUTING)
            return np.concatenate(list(found)), short(actual)[0], is_exact
    singly: Iterator[np.ndarray] = (one[None] for batch in batches for one in batch)
    estimates = np.concatenate(list(map(statistic, track(singly, number, _PERMUTING))))
    return estimates, statistic(actual)[0], is_exact


def _check_size(units: int, number: int, most: int) -> None:
    if units * number > most:
        problem = Message("{units:,} units are too many to permute so often", units=units)
        advice = Message("with so many, the usual p-value serves: leave out `permutations`")
        raise CausalError("limit", problem, advice)


def _refitting(
    inference: Inference, sample: Sample, block: RowBlock, moving: np.ndarray, design: Assignment
) -> Statistic:
    """The method itself, with the terms and the repair that the actual rows called for."""
    plan, found = _plan_of(inference), inference.estimate
    if not plan.terms_named:
        plan = replace(
            plan.with_terms(found.terms), terms_named=True, is_repaired=found.is_repaired
        )
    name, own = plan.estimand.treatment, {n: block[n] for n in sample.reader.names}

    def estimate(labels: np.ndarray) -> float:
        donors = np.arange(len(block))
        donors[moving] = moving[design.donors(labels)]
        table = sample.table.holding(replace(block, columns=own | {name: block[name][donors]}))
        other = Sample(table, sample.reader)
        try:
            if plan.censoring:
                return inference.task.compute(other, []).value
            return plan.method.estimator(plan, other).value
        except CausalError:
            return np.nan

    return lambda batch: np.array([estimate(labels) for labels in batch], float)


def _weighted_means(
    plan: Plan, rows: Rows, causes: list[str], moving: np.ndarray, design: Assignment
) -> Statistic | None:
    """The difference within each cell of the adjusted variables, averaged. Most methods come to
    that where those cells are the design's, and it takes one product for a whole batch."""
    if plan.estimand.numeric or not set(plan.adjust) <= set(causes):
        return None
    strata, y = cells_in(rows.block, list(plan.adjust)), rows.y - rows.y.mean()
    sizes = {
        group: np.bincount(strata, rows.counts * rows.member(group))[strata]
        for group in (plan.estimand.population, "treated", "control")
    }
    up, down = (rows.counts * sizes[plan.estimand.population] / sizes[arm] for arm in ARMS)
    shares = np.column_stack(
        [np.bincount(design.units, each[moving]) for each in (up * y, up, down * y, down)]
    )
    totals = shares.sum(axis=0)

    def statistic(batch: np.ndarray) -> np.ndarray:
        treated = batch.astype(float) @ shares
        control = totals - treated
        return np.asarray(treated[:, 0] / treated[:, 1] - control[:, 2] / control[:, 3])

    return statistic
