"""How alike two arms are in each variable, before and after weighting, from sums over blocks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from causalang.data.column import Column
from causalang.dsl.errors import CausalError
from causalang.estimation.models import ForRows, is_category
from causalang.estimation.plan import Weigher
from causalang.estimation.sample import Rows, Sample
from causalang.expr.coding import level_codes
from causalang.expr.columns import Texts, is_missing
from causalang.messages import Message
from causalang.messages.names import format_literal, format_name
from causalang.stats.design import MAX_COLUMNS, Design
from causalang.stats.intervals import p_value
from causalang.stats.sandwich import ClusterSums, cluster_sums


class Imbalance(NamedTuple):
    """`before` and `after` are in units of the unweighted spread, and None where there is none."""

    variable: str
    treated: float | None
    control: float | None
    before: float | None
    after: float | None
    p: float | None


def differences(sample: Sample, names: Sequence[str], weigh: Weigher | None) -> list[Imbalance]:
    columns = sample.table.columns(names)
    for column in columns:
        if len(column.levels) > MAX_COLUMNS:
            problem = Message(
                "{name:name} has more than {columns:,} levels to compare",
                name=column.name,
                columns=MAX_COLUMNS,
            )
            raise CausalError("limit", problem, Message("merge levels with `bind`"))
    sample = sample.effective
    centres = [_centre(column, sample.glance[column.name]) for column in columns]
    add_up = partial(_sums, columns, centres, weigh)
    sums = (
        add_up(sample.whole())
        if isinstance(weigh, np.ndarray)
        else sample.sum(add_up, Message("comparing the arms"))
    )
    with np.errstate(all="ignore"):  # an arm may have no value, or no spread
        return [
            difference
            for column, centre, totals in zip(columns, centres, sums, strict=True)
            for difference in _differences(
                column, centre, totals, weigh is not None, sample, partial(_values, column, centre)
            )
        ]


def term_differences(sample: Sample, design: Design, weigh: Weigher | None) -> list[Imbalance]:
    """The same for each column of a design, after its intercept."""
    sample = sample.effective

    def add_up(rows: Rows) -> np.ndarray:
        matrix, weights = rows.matrix(design), _arm_weights(weigh, rows)
        return np.array([weights @ matrix, weights @ matrix**2])

    sums, squares = add_up(sample.whole()) if isinstance(weigh, np.ndarray) else sample.sum(add_up)
    return [
        difference
        for i, label in enumerate(design.labels[1:], 1)
        for difference in _differences(
            Column(str(label), "numeric", (), 0, False),
            design.centre[i],
            np.column_stack([sums[:, 0], sums[:, i], squares[:, i]]),
            weigh is not None,
            sample,
            partial(_term_values, design, i),
        )
    ]


def _term_values(design: Design, i: int, rows: Rows) -> np.ndarray:
    return rows.matrix(design)[:, i : i + 1]


def _values(column: Column, centre: float, rows: Rows) -> np.ndarray:
    """A number about its centre, or an indicator for each level. A blank is NaN."""
    values = rows.columns[column.name]
    if not is_category(column):
        return np.asarray(values - centre)[:, None]
    marks = level_codes(values, column.levels)[:, None] == np.arange(len(column.levels))
    return np.where(is_missing(values)[:, None], np.nan, marks)


def _clustered(
    sample: Sample, values: ForRows, means: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, float]:
    """The errors of the gaps between the arms' means, and their degrees of freedom."""

    def sums(rows: Rows) -> ClusterSums:
        members = np.column_stack([rows.member("treated"), rows.member("control")])
        gaps = np.nan_to_num(values(rows) - members @ means)
        shares = gaps * (members @ ([1, -1] / sizes))[:, None]
        assert rows.clusters is not None
        return cluster_sums(np.hstack([members, shares]), rows.counts, rows.clusters)

    totals = sample.sum(sums).by_cluster()
    fewest = int(np.count_nonzero(totals[:, :2], axis=0).min())
    if fewest < 2:
        return np.full(means.shape[1], np.nan), 1
    return np.sqrt((totals[:, 2:] ** 2).sum(axis=0) * fewest / (fewest - 1)), fewest - 1


def _arm_weights(weigh: Weigher | None, rows: Rows) -> np.ndarray:
    """A row for each arm, raw and then weighted."""
    arms = np.array([rows.member("treated"), rows.member("control")]) * rows.counts
    own = weigh(rows) if callable(weigh) else weigh
    return np.vstack([arms, arms if own is None else arms * own])


def _centre(column: Column, values: np.ndarray) -> float:
    """A typical value, about which sums of squares lose no digits."""
    return 0.0 if is_category(column) else float(np.nan_to_num(np.fmax.reduce(values)))


def _sums(
    columns: Sequence[Column], centres: Sequence[float], weigh: Weigher | None, rows: Rows
) -> list[np.ndarray]:
    """For each row of `_arm_weights`: level counts, or sums of 1, x and x²."""
    weights = _arm_weights(weigh, rows)
    totals, sums = weights.sum(axis=1), []
    for column, centre in zip(columns, centres, strict=True):
        values = rows.columns[column.name]
        if is_category(column):
            size = len(column.levels)
            is_text = isinstance(values, Texts)
            codes = values.codes % (size + 1) if is_text else np.searchsorted(column.levels, values)
            sums.append(np.array([np.bincount(codes, w, size + 1)[:size] for w in weights]))
            continue
        x, known = values - centre, totals
        if column.missing:
            x, known = np.nan_to_num(x), weights @ ~is_missing(values)
        sums.append(np.column_stack([known, weights @ x, weights @ (x * x)]))
    return sums


def _differences(
    column: Column,
    centre: float,
    sums: np.ndarray,
    is_weighted: bool,
    sample: Sample,
    values: ForRows,
) -> list[Imbalance]:
    if is_category(column):
        sizes = sums.sum(axis=1, keepdims=True)
        means = sums / sizes
        spreads = means * (1 - means)
        name = format_name(column.name)
        labels = [f"{name} = {format_literal(column.label(level))}" for level in column.levels]
    else:
        sizes, labels = sums[:, :1], [column.name]
        means = sums[:, 1:2] / sizes
        spreads = np.maximum(sums[:, 2:] / sizes - means**2, 0)
        if column.kind != "binary":
            spreads *= sizes / np.maximum(sizes - 1, 1)
    gaps, unit = means[::2] - means[1::2], np.sqrt(spreads[:2].mean(axis=0))
    before, after = np.where(gaps == 0, 0, gaps / unit)
    se, df = np.sqrt((spreads[:2] / sizes[:2]).sum(axis=0)), max(float(sizes[:2].min()) - 1, 1)
    if sample.reader.cluster:
        se, df = _clustered(sample, values, means[:2], sizes[:2, 0])
    z = gaps[0] / se
    found = [
        Imbalance(
            label,
            _finite(means[0, i] + centre),
            _finite(means[1, i] + centre),
            _finite(before[i]),
            _finite(after[i]) if is_weighted else None,
            None if np.isnan(z[i]) else p_value(float(z[i]), df),
        )
        for i, label in enumerate(labels)
    ]
    return found[1:] if len(found) == 2 else found


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None


def clusters_in_arms(sample: Sample) -> tuple[int, int] | None:
    """How many clusters each arm was given, if each went whole to one."""
    if not sample.reader.cluster:
        return None

    def sums(rows: Rows) -> ClusterSums:
        members = np.column_stack([rows.member("treated"), rows.member("control")])
        assert rows.clusters is not None
        return cluster_sums(members, rows.counts, rows.clusters)

    reader = sample.reader
    assigned = tuple(name for name, _ in reader.arms["treated"])
    everyone = Sample(
        sample.table, replace(reader, required=assigned, outcomes=(), carried=tuple(reader.names))
    )
    present = everyone.sum(sums).by_cluster() > 0
    treated, control = present.sum(axis=0).tolist()
    return None if present.all(axis=1).any() else (treated, control)
