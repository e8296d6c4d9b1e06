"""The plot of an estimate: a forest of intervals, bars by level, or a curve with its band."""

from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Literal

from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.estimation.cells import describe_cell
from causalang.expr.quantities import Measure
from causalang.messages import Message, Prose
from causalang.stdlib.estimate_report import EstimateRow, Estimates, is_effect, number_along, title


def chart(estimates: Estimates) -> Chart:
    quantity, first = estimates.quantity, estimates.rows[0].inference
    if along := number_along(estimates):
        return _curves(estimates, along)
    if quantity.columns and isinstance(quantity, Measure):
        return _by_level(estimates, "bars" if quantity.kind == "P" else "points")
    if first.estimate.chart and not quantity.columns:
        return first.estimate.chart()
    alone = first.plan.method.name if first.plan else Message("estimate")
    rows: dict[Prose, EstimateRow] = {
        describe_cell(row.cell) or alone: row for row in estimates.rows
    }
    return forest(title(estimates), rows, estimates.level, is_effect(estimates))


def _curves(estimates: Estimates, along: str) -> Chart:
    """A line with its band for each value of the other columns, and the truth where it is known."""
    series = []
    groups = _grouped(estimates, [key for key in estimates.quantity.columns if key != along])
    for label, rows in groups.items():
        values, low, high = _numbers(rows)
        x = [float(row.cell[along]) for row in rows]
        truths = [float(row.truth) for row in rows if row.truth is not None]
        has_truth = len(truths) == len(rows) and len(groups) == 1
        series.append(
            Series("line", x, values, Message("estimate") if has_truth else label, low, high)
        )
        series += [Series("line", x, truths, Message("true value"), overall=True)] * has_truth
    zero = [Reference("y", 0)] * is_effect(estimates)
    return Chart(title(estimates), [Panel(along, _axis_title(estimates.level), series, zero)])


def _grouped(estimates: Estimates, keys: Sequence[str]) -> dict[str, list[EstimateRow]]:
    groups: dict[str, list[EstimateRow]] = {}
    for row in estimates.rows:
        groups.setdefault(describe_cell({key: row.cell[key] for key in keys}), []).append(row)
    return groups


def forest(
    heading: Prose, rows: Mapping[Prose, EstimateRow], level: float, marks_zero: bool = True
) -> Chart:
    """Each estimate on a line of its own, under its label."""
    values, low, high = _numbers(rows.values())
    series, references = [Series("points", values, list(rows), "", low, high)], []
    known = {label: row.truth for label, row in rows.items() if row.truth is not None}
    if len(known) == len(rows) and len(set(known.values())) == 1:
        references.append(Reference("x", max(known.values()), Message("true value")))
    elif known:
        series.append(Series("points", list(known.values()), list(known), Message("true value")))
    references += [Reference("x", 0)] * marks_zero
    return Chart(heading, [Panel(_axis_title(level), "", series, references)])


def _by_level(estimates: Estimates, kind: Literal["bars", "points"]) -> Chart:
    """The first column runs along the bottom, and each value of the others has a series."""
    along, *others = estimates.quantity.columns
    series = []
    for label, rows in _grouped(estimates, others).items():
        values, low, high = _numbers(rows)
        series.append(
            Series(kind, [str(row.cell[along]) for row in rows], values, label, low, high)
        )
    return Chart(title(estimates), [Panel(along, _axis_title(estimates.level), series)])


def _axis_title(level: float) -> Message:
    return Message("estimate and {level:percent} interval", level=level)


def _numbers(rows: Iterable[EstimateRow]) -> tuple[list[float], list[float], list[float]]:
    """The estimates and the ends of their intervals. An open interval is not drawn."""
    inferences = [row.inference for row in rows]
    low = [float(f.low) if isfinite(f.low) else f.value for f in inferences]
    high = [float(f.high) if isfinite(f.high) else f.value for f in inferences]
    return [inference.value for inference in inferences], low, high
