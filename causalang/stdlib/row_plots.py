"""Plots straight from rows: a distribution, a conditional mean, and the true means beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from causalang.data import binning
from causalang.data.binning import Extent, View
from causalang.data.block import MAX_MISSING_SHARE
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.blocks import Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Series
from causalang.dsl.results import Result, Uncertain
from causalang.dsl.unparse import unparse, unparse_all
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import Measure, column_name, is_potential
from causalang.interpreter.data import UNWEIGHTED, has_data, recipe_of, table_of
from causalang.interpreter.expressions import answer
from causalang.interpreter.quantities import check_names
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import draw
from causalang.interpreter.truth import (
    levels_of,
    new_simulation,
    true_value,
    with_potential_outcomes,
)
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

MAX_GROUPS = 7  # as many as there are colours that stay apart

_DRAWS = 100_000
_MOST_CELLS_DRAWN = 20_000_000
_MOST_BARS = 50
_DENSITY = Message("density")
_FINE_BANDS = 512  # from which a density is smoothed
_TRUE_POINTS = 25  # along a true curve


class Bands(NamedTuple):
    """How a numeric variable is shown: in so many `bins`, as a smooth `density`, or as both."""

    bins: int | None
    density: bool


class PlottedRows(NamedTuple):
    table: DataTable
    drawn: bool  # from the mechanisms, for a model that has no data


def distribution(session: Session, expr: tree.Expr, bands: Bands) -> Result:
    if not (has_data(session) or any(bands)) and _is_finite(session, [expr]):
        return answer(session, tree.Call("P", (expr,), span=expr.span))
    if any(map(is_potential, leaves(expr))):
        table, (column,) = with_potential_outcomes(session, [expr])
        return _distribution(PlottedRows(table, drawn=False), View(column), bands, unparse(expr))
    return _distribution(_rows(session, [expr]), View(expr), bands)


def of_numbers(session: Session, measure: Measure, bands: Bands) -> Result | None:
    """The plot of `P(y | ...)` or `E[y | x, ...]` where y or x is numeric, and so has no table."""
    is_distribution = measure.kind == "P" and len(measure.over) == 1 and not measure.targets
    # The probability of one event is the mean of its truth.
    is_mean = (
        measure.kind in ("E", "P")
        and len(measure.targets) == 1
        and not measure.over
        and bool(measure.by)
    )
    if not (is_distribution or is_mean) or not measure.is_plain or measure.is_nested:
        return None
    axes = (*measure.over, *measure.by)
    if not has_data(session) and _is_finite(session, axes):
        return None
    rows = _rows(session, measure.expressions)
    numeric = [axis for axis in axes if rows.table.column(column_name(axis)).kind == "numeric"]
    groups = [axis for axis in axes if axis not in numeric]
    if not numeric:
        return None
    if len(numeric) > 1 or len(groups) > 1 or (is_distribution and numeric[0] != axes[0]):
        message = Message(
            "{source} varies in too many ways for one picture", source=unparse(measure.source)
        )
        hint = Message(
            "plot P(y | group) or E[y | x, group], with one numeric and one discrete variable"
        )
        raise CausalError("no-picture", message, hint)
    group = next(iter(groups), None)
    if group and len(rows.table.column(column_name(group)).levels) > MAX_GROUPS:
        message = Message(
            "{group} has more than {groups} levels, too many to tell apart",
            group=unparse(group),
            groups=MAX_GROUPS,
        )
        hint = Message("plot one at a time, with {group} = a level", group=unparse(group))
        raise CausalError("limit", message, hint)
    view = View(numeric[0], measure.targets[0] if is_mean else None, group, measure.where)
    if is_mean and bands.density:
        message = Message("a conditional mean has no density")
        raise CausalError("unknown-option", message, Message("leave out {name}", name="density"))
    if is_mean:
        return _conditional_mean(session, rows, view, bands.bins)
    return _distribution(rows, view, bands)


def _rows(session: Session, exprs: Sequence[tree.Expr]) -> PlottedRows:
    if has_data(session):
        if table_of(session).weighted:
            session.notify(UNWEIGHTED)
        return PlottedRows(table_of(session), drawn=False)
    check_names(session, exprs)
    model = session.model
    size = min(_DRAWS, _MOST_CELLS_DRAWN // len(model.graph) + 1)
    source = draw(new_simulation(model, size, seed=0))
    return PlottedRows(source.table(recipe_of(model)), drawn=True)


def _is_finite(session: Session, exprs: Sequence[tree.Expr]) -> bool:
    """Whether the mechanisms give these few enough values for an exact table."""
    check_names(session, exprs)
    names = [column_name(expr) for expr in exprs if isinstance(expr, tree.Name)]
    levels = (levels_of(session, name) for name in names)
    return len(names) == len(exprs) and all(found and len(found) <= _MOST_BARS for found in levels)


def _extent(rows: PlottedRows, view: View) -> Extent:
    extent = binning.extent(rows.table, view)
    if not extent.size:
        message = _where(view, Message("no row has a value for {x}", x=unparse(view.x)))
        raise CausalError("no-rows", message, Message("`describe` shows the values of each column"))
    return extent


def _distribution(rows: PlottedRows, view: View, bands: Bands, name: str = "") -> Result:
    extent, name = _extent(rows, view), name or column_name(view.x)
    as_shares = rows.drawn or view.group is not None
    if bands.density:
        return _density(rows, view, extent, bands, name)
    if extent.is_text or (not bands.bins and _is_discrete(rows.table, view.x, extent)):
        counts = binning.value_counts(rows.table, view)
        levels = [_label(rows.table, view.x, level) for level in counts]
        heights = [count / extent.size if as_shares else round(count) for count in counts.values()]
        series = [Series("bars", [str(level) for level in levels], heights)]
        value = [{name: x, "value": y} for x, y in zip(levels, heights, strict=True)]
    else:
        edges = binning.band_edges(extent, bands.bins)
        series, value = [], []
        for level, found in binning.band_counts(rows.table, view, edges).items():
            heights = (found / found.sum() if as_shares else found.astype(int)).tolist()
            group = _group(rows.table, view, level)
            series.append(Series("histogram", edges.tolist(), heights, _legend(group)))
            cut = zip(edges[:-1].tolist(), edges[1:].tolist(), heights, strict=True)
            value += [group | {"from": a, "to": b, "value": height} for a, b, height in cut]
    unit = Message("units") if rows.table.counted else Message("rows")
    title = _where(view, Message("The distribution of {name}", name=name))
    panel = Panel(name, Message("share") if as_shares else unit, series)
    return _result(rows, extent, value, Chart(title, [panel]))


def _density(rows: PlottedRows, view: View, extent: Extent, bands: Bands, name: str) -> Result:
    is_two_levels = extent.whole and extent.high - extent.low == 1
    if extent.is_text or _is_one_value([extent.low, extent.high]) or is_two_levels:
        message = Message("{name} has separate levels, and so no density", name=name)
        raise CausalError("type", message, Message("leave out {name}", name="density"))
    series, value = [], []
    if bands.bins:
        edges = binning.band_edges(extent, bands.bins)
        for level, counts in binning.band_counts(rows.table, view, edges).items():
            series.append(_scaled(edges, counts, _legend(_group(rows.table, view, level))))
    edges = binning.band_edges(extent, _FINE_BANDS)
    for level, counts in binning.band_counts(rows.table, view, edges).items():
        group = _group(rows.table, view, level)
        series.append(curve := _smoothed(edges, counts, _legend(group)))
        value += [group | {name: x, "value": y} for x, y in zip(curve.x, curve.y, strict=True)]
    title = _where(view, Message("The distribution of {name}", name=name))
    return _result(rows, extent, value, Chart(title, [Panel(name, _DENSITY, series)]))


def _is_one_value(values: Sequence[float]) -> bool:
    """But for rounding, which leaves nothing to cut into bands."""
    return max(values) - min(values) <= 1e-12 * max(map(abs, values))


def _scaled(edges: np.ndarray, counts: np.ndarray, label: Prose) -> Series:
    heights = counts / counts.sum() / np.diff(edges)
    return Series("histogram", edges.tolist(), heights.tolist(), label)


def _smoothed(edges: np.ndarray, counts: np.ndarray, label: Prose) -> Series:
    """A normal kernel with Silverman's bandwidth. It is mirrored at both ends, so that no mass
    lies where no value can, such as below 0."""
    places, shares = np.arange(len(counts)), counts / counts.sum()
    sd = np.sqrt(shares @ (places - shares @ places) ** 2)
    low, high = np.searchsorted(np.cumsum(shares), [0.25, 0.75])
    bandwidth = max(0.9 * (min(sd, (high - low) / 1.34) or sd) * counts.sum() ** -0.2, 0.5)
    kernel = np.exp(-0.5 * (np.arange(-len(counts), len(counts) + 1) / bandwidth) ** 2)
    smooth = np.convolve(np.pad(shares, len(counts), "symmetric"), kernel / kernel.sum(), "valid")
    width = edges[1] - edges[0]
    return Series("density", (edges[:-1] + width / 2).tolist(), (smooth / width).tolist(), label)


def cut_anew(panel: Panel, bands: Bands) -> Panel:
    """A panel of histograms that have their samples."""
    if any(_is_one_value(old.sample) for old in panel.series):
        return panel
    series = []
    for old in panel.series:
        if bands.bins:
            counts, edges = np.histogram(old.sample, bands.bins)
            plain = Series("histogram", edges.tolist(), counts.tolist(), old.label)
            series.append(_scaled(edges, counts, old.label) if bands.density else plain)
        if bands.density:
            counts, edges = np.histogram(old.sample, _FINE_BANDS)
            series.append(_smoothed(edges, counts, old.label))
    return panel._replace(series=series, y_label=_DENSITY if bands.density else panel.y_label)


def with_true_means(session: Session, panel: Panel, outcome: tree.Expr, terms: tree.Expr) -> Panel:
    """A regression's panel, with the curves that simulated data came from if it has one regressor.

    E[y | do(x)] is there only where the eye can tell it from E[y | x].
    """
    if tree.names_in(terms)[:1] != [panel.x_label] or len(set(tree.names_in(terms))) > 1:
        return panel
    name, points = str(panel.x_label), panel.series[0]
    mean, places = Measure("E", (outcome,)), _places(points.x)
    y, x = unparse(outcome), format_name(name)
    seen = _true_curve(
        session,
        {at: replace(mean, where=(tree.equals(tree.Name(name), at),)) for at in places},
        Message("true {quantity}", quantity=f"E[{y} | {x}]"),
    )
    done = _true_curve(
        session,
        {at: replace(mean, do=((name, at),)) for at in places},
        Message("true {quantity}", quantity=f"E[{y} | do({x})]"),  # not prose
    )
    if seen and done:
        on_done = np.interp(np.array(seen.x, float), np.array(done.x, float), np.array(done.y))
        gaps = on_done - np.array(seen.y)
        if np.abs(gaps).max() <= 0.02 * np.ptp(np.array(points.y)):
            done = None
    return panel._replace(series=[*panel.series, *filter(None, (seen, done))])


def _places(along: Sequence[Any]) -> list[float]:
    """Values that occur, so that each can be conditioned on, about evenly spaced."""
    values = np.unique(along)
    if len(values) > _TRUE_POINTS:
        values = values[np.searchsorted(values, np.linspace(values[0], values[-1], _TRUE_POINTS))]
    return [int(x) if x.is_integer() else x for x in map(float, np.unique(values))]


def _true_curve(session: Session, means: Mapping[float, Measure], label: Prose) -> Series | None:
    """None unless the data were simulated, and the mechanisms give every one of these means."""
    places = list(means)
    if isinstance(true_value(session, means[places[0]]), Uncertain):  # sampled, which takes longer
        places = [*places[: -1 : len(places) // 6 or 1], places[-1]]
    found = takewhile(lambda y: y is not None, (true_value(session, means[at]) for at in places))
    heights = list(map(float, found))
    if len(heights) < len(places):
        return None
    return Series("line", places, heights, label, overall=True)


def _conditional_mean(session: Session, rows: PlottedRows, view: View, bins: int | None) -> Result:
    assert view.y
    table, extent = rows.table, _extent(rows, view)
    # A counted row is many units, so one dot for it would mislead.
    points = {} if table.counted else binning.some_points(table, view)
    series, value = [], []
    for level, means in binning.band_means(table, view, extent, bins).items():
        group = _group(table, view, level)
        x, y, low, high, size = (column.tolist() for column in means)
        if level in points:
            series.append(Series("points", *points[level], _legend(group)))
        label = _legend(group) or Message("mean in each band, with its 95% interval")
        series.append(Series("line", x, y, label, low, high))
        given = (*view.where, *([tree.equals(view.group, level)] if view.group else []))
        measures = {
            at: Measure("E", (view.y,), where=(tree.equals(view.x, at), *given))
            for at in _places(points[level][0] if level in points else [])
        }
        if truth := measures and _true_curve(session, measures, Message("true mean")):
            series.append(truth)
        for at, mean, count in zip(x, y, size, strict=True):
            value.append(group | {column_name(view.x): at, "value": mean, "n": round(count)})
    title = _where(
        view, Message("The mean of {y} at each {x}", y=column_name(view.y), x=column_name(view.x))
    )
    chart = Chart(title, [Panel(column_name(view.x), column_name(view.y), series)])
    return _result(rows, extent, value, chart)


def _result(
    rows: PlottedRows, extent: Extent, value: Sequence[Mapping[str, object]], chart: Chart
) -> Result:
    if rows.drawn:
        basis = Message("From {n:# draw|# draws} from the mechanisms", n=extent.size)
    elif rows.table.counted:
        basis = Message("From {n:# unit|# units}", n=extent.size)
    else:
        basis = Message("From {n:# row|# rows}", n=extent.size)
    if extent.missing:
        basis = Message("{basis}; {n:,} more lack a value", basis=basis, n=extent.missing)
    report = [Text(basis, "answer")]
    if extent.missing > MAX_MISSING_SHARE * (extent.size + extent.missing):
        warning = Message(
            "the rows that lack a value may differ from the ones that the picture shows."
        )
        report.append(Text(warning, "warning"))
    fields = {"n": extent.size, "dropped": extent.missing}
    return Result(value, lambda: report, fields, chart=lambda: chart)


def _is_discrete(table: DataTable, expr: tree.Expr, extent: Extent) -> bool:
    if isinstance(expr, tree.Name):
        return table.column(expr.name).kind != "numeric"
    return extent.whole and extent.high - extent.low <= 1


def _label(table: DataTable, expr: tree.Expr, level: Level) -> Level:
    if isinstance(expr, tree.Name):
        return table.column(expr.name).label(level)
    return level if isinstance(level, str) else round(level)


def _group(table: DataTable, view: View, level: Level) -> dict[str, Level]:
    return {column_name(view.group): _label(table, view.group, level)} if view.group else {}


def _legend(group: Mapping[str, object]) -> str:
    return "".join(f"{name} = {level}" for name, level in group.items())


def _where(view: View, clause: Message) -> Message:
    """The clause, with the view's conditions if it has any."""
    if not view.where:
        return clause
    return Message(
        "{clause}, where {conditions}", clause=clause, conditions=unparse_all(view.where)
    )
