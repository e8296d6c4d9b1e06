"""The intervals of a regression: the textbook's, unless `estimate` would repair the like."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.intervals import LONG_TAIL, UNEVEN_CLUSTERS, Choice, of_arms
from causalang.estimation.plan import CommonOptions, Estimate
from causalang.estimation.regress import Regression
from causalang.estimation.regress_rows import plan_for
from causalang.estimation.sample import Sample
from causalang.estimation.tails import may_skew, shape_of, skew_of_slope
from causalang.messages import Message
from causalang.stats.intervals import critical_value, p_value
from causalang.stats.margins import long_tailed, symmetric
from causalang.stats.sandwich import NEGLIGIBLE_WIDENING


class CoefficientInterval(NamedTuple):
    low: float | None = None
    high: float | None = None
    p: float | None = None
    repair: Message | None = None  # why it is not the textbook's


def intervals_of(fit: Regression, table: DataTable, level: float) -> Iterator[CoefficientInterval]:
    errors = np.full(len(fit.values), np.nan) if fit.errors is None else fit.errors
    reach = critical_value(level, max(fit.df, 1))
    for i, (value, se) in enumerate(zip(fit.values.tolist(), errors.tolist(), strict=True)):
        if np.isnan(se) or not fit.total:
            yield CoefficientInterval()
            continue
        usual = value - reach * se, value + reach * se
        found = CoefficientInterval(*usual, p_value(value / se, fit.df) if se else None)
        for choice in _repairs(fit, table, i, value, se) if se else ():
            if choice.distance_from(usual, level) > choice.negligible * se:
                found = CoefficientInterval(*choice.ends(level), choice.p, choice.reason)
                break
        yield found


def _repairs(
    fit: Regression, table: DataTable, i: int, value: float, se: float
) -> Iterator[Choice]:
    """The most thorough comes first."""
    if fit.levers is not None and i >= fit.formula.has_intercept:
        counts, residuals = fit.block.weighted(), fit.outcome - fit.fitted
        lever, noise = shape_of(fit.levers[:, i], counts), fit.noise
        assert noise
        if may_skew(noise, fit.clusters or lever.carriers):
            if choice := _as_arms(fit, table, i, Estimate(value, fit.levers[:, i] * residuals, se)):
                yield choice
            elif not fit.cluster and (skewness := skew_of_slope(lever, noise)):
                margins = long_tailed(value, se, skewness)
                yield Choice(margins, fit.df, LONG_TAIL, NEGLIGIBLE_WIDENING)
    if fit.widening:
        factor, df = fit.widening[i]
        margins = symmetric(value, se * factor)
        yield Choice(margins, min(df, fit.df), UNEVEN_CLUSTERS, NEGLIGIBLE_WIDENING)


def _as_arms(fit: Regression, table: DataTable, i: int, slope: Estimate) -> Choice | None:
    """Where the coefficient compares two levels of a variable that no other term reads."""
    formula, coefficient = fit.formula, fit.coefficients[i]
    term, read = coefficient.term, [name for t in formula.terms for name in tree.names_in(t)]
    if not (isinstance(term, tree.Name) and read.count(term.name) == 1 and formula.has_intercept):
        return None
    plan = plan_for(table, formula, coefficient, term.name, CommonOptions(fit.cluster or None))
    if plan.estimand.numeric:
        return None
    sample = Sample.weighted(table, plan.reader(table))
    assert slope.se and isinstance(slope.influence, np.ndarray)
    if len(sample.whole()) != len(fit.block):  # a term has no value in some of its rows
        return None
    levels = table.column(term.name).levels
    step = 1 if coefficient.contrast else levels[1] - levels[0]
    effect = Estimate(slope.value * step, slope.influence * step)
    try:
        choice = of_arms(plan, sample, effect, slope.se * step, fit.df)
    except CausalError:  # an arm is a single cluster
        return None
    return choice._replace(margins=choice.margins.scaled(1 / step))
