"""The least-squares or logit fit of a formula, with errors that know counts and clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.formula import (
    INTERCEPT,
    Coefficient,
    ModelFormula,
    outcome_of,
    regressors,
)
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.sample import cluster_keys
from causalang.estimation.tails import is_skewed, shape_of
from causalang.estimation.units import Suspect, widest
from causalang.expr.batched import as_array, as_float, larger, sqrt
from causalang.messages import Message
from causalang.messages.names import first_few
from causalang.stats.codes import codes_of
from causalang.stats.design import standardise
from causalang.stats.glm import (
    GLM,
    WeightedRows,
    fit_batch,
    independent_columns,
    invert,
    products,
    too_large,
)
from causalang.stats.power_sums import Moments
from causalang.stats.sandwich import cluster_sums, for_uneven, sandwich, squared_influence

_PERFECT = 1e-24  # of the total sum of squares: what is left is rounding
_STILL_MOVING = 0.1  # a step in the log odds that a logit with a maximum no longer makes


class Regression(NamedTuple):
    """`total` and `residual` are sums of squares, or for a logit deviances."""

    formula: ModelFormula
    coefficients: list[Coefficient]
    values: np.ndarray
    errors: np.ndarray | None  # None with no more rows than coefficients; NaN where clusters cancel
    df: float
    total: float
    residual: float
    block: RowBlock  # the rows used
    outcome: np.ndarray
    fitted: np.ndarray
    dropped: int
    clusters: int | None
    f: float | None  # tests that every slope is 0, by the same kind of errors
    cluster: str | None
    widening: list[tuple[float, float]] | None  # of each interval, where there are clusters
    noise: Moments | None  # of the residuals, where they are skewed
    levers: np.ndarray | None  # and then how far a residual of 1 moves each coefficient

    @property
    def r2(self) -> float | None:
        return larger(0.0, 1 - self.residual / self.total) if self.total else None

    @property
    def adjusted_r2(self) -> float | None:
        n, width = self.block.size, len(self.coefficients)
        if not self.total or n <= width:
            return None
        return 1 - self.residual / self.total * (n - self.formula.has_intercept) / (n - width)

    @property
    def slopes(self) -> int:
        return len(self.coefficients) - self.formula.has_intercept


def fit_formula(
    formula: ModelFormula,
    table: DataTable,
    family: str,
    se: str,
    cluster: str | None,
    suspects: Sequence[Suspect] = (),
) -> Regression:
    """With no `cluster`, it takes one of the `suspects` if that widens an error."""
    columns = [cluster] if cluster else [suspect.column for suspect in suspects]
    everything = table.read(dict.fromkeys([*formula.names, *columns]))
    outcome = outcome_of(formula, everything)
    usable = ~np.isnan(outcome) & everything.complete([cluster] if cluster else [])
    matrix, coefficients, rows = regressors(formula, table, everything, usable)
    block, outcome = (everything, outcome) if rows.all() else (everything.take(rows), outcome[rows])
    counts = block.weighted()
    with np.errstate(over="ignore", invalid="ignore"):  # the check refuses what is not finite
        back = standardise(matrix, counts, formula.has_intercept)
    n, width, is_logit = block.size, len(coefficients), family == "logit"
    if is_logit:
        _refuse_collinear(products(matrix, counts), n, coefficients)
        outcome = _as_event(outcome, formula.outcome)
        model, total, residual = _logit(WeightedRows(matrix, outcome, counts))
    else:
        model, total, residual = _linear(
            WeightedRows(matrix, outcome, counts), formula.has_intercept
        )
        _refuse_collinear(model.information, n, coefficients)
    fitted, df = model.mean(matrix), np.inf if is_logit else n - width
    groups = codes_of(block[cluster]) if cluster else None
    errors = f = widening = noise = kept_levers = None
    if n > width:
        sizes = np.abs(back).max(axis=1)  # kept out of the square, which could overflow
        units = back / sizes[:, None]
        if se == "robust":
            levers = (units @ model.inverse @ matrix.T).T
            if not is_logit and residual > _PERFECT * total:
                noise = shape_of((outcome - fitted) / sqrt(residual), counts)
                noise, kept_levers = (noise, levers * sizes) if is_skewed(noise) else (None, None)
            levers *= (counts / block.frequencies)[:, None]  # a sampling weight counts squared
            influence = levers * (outcome - fitted)[:, None]
            if (
                not cluster
                and residual > _PERFECT * total
                and (cluster := _found(suspects, coefficients, influence, block))
            ):
                groups = codes_of(cluster_keys(block, cluster))
            if groups is not None:
                sums = cluster_sums(levers, block.frequencies, groups).by_cluster()
                apart = cluster_sums(levers**2, block.frequencies, groups).by_cluster()
                widening = [for_uneven(sway) for sway in (apart + sums**2).T]
            parameters = 0 if is_logit and not cluster else width  # HC0 for a logit, else HC1
            squares = squared_influence(influence, block.frequencies, groups)
            covariance, _, _, cancelled = sandwich(squares, n, parameters, cluster)
            if cancelled is not None:
                sizes = np.where(cancelled, np.nan, sizes)
        else:
            covariance = units @ model.inverse @ units.T * (1 if is_logit else residual / df)
        errors = sizes * np.sqrt(covariance.diagonal())
        if not is_logit and residual > _PERFECT * total:
            slopes = slice(int(formula.has_intercept), None)
            f = _wald((units @ model.coefficients)[slopes], covariance[slopes, slopes])
    clusters = None if groups is None else int(groups.max()) + 1
    return Regression(
        formula,
        coefficients,
        back @ model.coefficients,
        errors,
        clusters - 1 if clusters else df,
        total,
        residual,
        block,
        outcome,
        fitted,
        everything.size - n,
        clusters,
        f,
        cluster,
        widening,
        noise,
        kept_levers,
    )


def _found(
    suspects: Sequence[Suspect],
    coefficients: list[Coefficient],
    influence: np.ndarray,
    block: RowBlock,
) -> str | None:
    """Each is judged by the slopes of the variable that gave it away, or else by them all."""
    inflations = []
    read = [tree.names_in(c.term) for c in coefficients]
    for suspect in suspects:
        name, assigned = suspect.column, suspect.assigned
        among = [i for i, names in enumerate(read) if (assigned in names if assigned else names)]
        sums = cluster_sums(influence, block.frequencies, cluster_keys(block, name))
        inflations.append((name, suspect.inflation(sums, among or [0])))
    return widest(inflations)


def _wald(values: np.ndarray, covariance: np.ndarray) -> float | None:
    """None where the errors cannot tell, as with no more clusters than values."""
    errors = np.sqrt(covariance.diagonal())
    if not len(values) or not errors.all():
        return None
    correlation, t = covariance / np.outer(errors, errors), values / errors
    if np.linalg.eigvalsh(correlation)[0] <= 1e-12:
        return None
    return as_float(t @ np.linalg.inv(correlation) @ t / len(t))


def _refuse_collinear(gram: np.ndarray, n: int, columns: list[Coefficient]) -> None:
    if not np.isfinite(gram).all():
        raise too_large()
    kept = independent_columns(gram)
    if kept.all():
        return
    if n < len(columns):
        message = Message(
            "{rows:# row|# rows} cannot fix {n:,} coefficients", rows=n, n=len(columns)
        )
        raise CausalError("too-few-rows", message, Message("use fewer terms, or more rows"))
    first = int(kept.argmin())
    weights = invert(gram, kept)[:first] @ gram[:, first]
    involved = (columns[i] for i in np.flatnonzero(np.abs(weights) > 1e-6))
    others = [column.label for column in involved if column.term != INTERCEPT]
    label, term, _ = columns[first]
    if others:
        problem = Message(
            "{label} follows exactly from {others}, so it has no coefficient of its own",
            label=label,
            others=first_few(others, 8),
        )
        advice = Message("leave {term} out, or one of the others", term=unparse(term))
    else:
        problem = Message(
            "{label} is the same in every row, so it has no coefficient of its own", label=label
        )
        advice = Message("leave {term} out", term=unparse(term))
    raise CausalError("collinear", problem, advice, term.span)


def _linear(batch: WeightedRows, has_intercept: bool) -> tuple[GLM, float, float]:
    """The model, with the total and the residual sum of squares."""
    matrix, y, counts = batch
    with np.errstate(over="ignore", invalid="ignore"):
        centre = (y[0] if np.ptp(y) == 0 else counts @ y / counts.sum()) * has_intercept
        total = as_float(counts @ (y - centre) ** 2)
    if not np.isfinite(total):
        raise too_large()
    model = fit_batch(WeightedRows(matrix, y - centre, counts))
    model.coefficients[0] += centre
    return model, total, as_float(counts @ model.score(model.linear_predictor(matrix), y) ** 2)


def _as_event(outcome: np.ndarray, expr: tree.Expr) -> np.ndarray:
    high = outcome == outcome.max()
    if high.all() or not (high | (outcome == outcome.min())).all():
        name = unparse(expr)
        message = Message(
            "a logit needs an outcome with two values, which {name} does not have", name=name
        )
        hint = Message("name an event, as in ({name} > 0) ~ x, or leave out `family`", name=name)
        raise CausalError("type", message, hint, expr.span)
    return high.astype(float)


def _logit(batch: WeightedRows) -> tuple[GLM, float, float]:
    """The model, with the null and the residual deviance."""
    matrix, y, counts = batch
    try:
        model = fit_batch(batch, "logit")
    except CausalError:  # it did not converge
        model = None
    if model is None or np.abs(matrix @ model.last_step).max() >= _STILL_MOVING:
        raise CausalError(
            "separation",
            Message(
                "the terms predict the outcome perfectly in some rows, so the logit has no finite "
                "coefficients"
            ),
            Message("merge rare levels, leave out the term that does it, or leave out `family`"),
        )
    arms = as_array([counts @ y, counts @ (1 - y)])
    losses = np.logaddexp(0, (1 - 2 * y) * (matrix @ model.coefficients))
    return model, -2 * as_float(arms @ np.log(arms / arms.sum())), 2 * as_float(counts @ losses)
