"""Tail probabilities and quantiles of the standard distributions, for numbers or arrays.

scipy computes them, and is loaded on first use. Degrees of freedom come first.
"""

from typing import TypeVar, cast

import numpy as np

from causalang.expr.batched import as_float, by_cell
from causalang.lazy import special

Numbers = TypeVar("Numbers", float, np.ndarray)


def normal_cdf(z: Numbers) -> Numbers:
    return cast(Numbers, by_cell(special.ndtr, z))


def t_cdf(df: float, t: Numbers) -> Numbers:
    return cast(Numbers, by_cell(special.stdtr, df, t))


def t_quantile(df: Numbers, probability: float) -> Numbers:
    return cast(Numbers, by_cell(special.stdtrit, df, probability))


def chi2_tail(df: float, statistic: float) -> float:
    return float(special.chdtrc(df, statistic))


def f_tail(numerator_df: float, denominator_df: float, statistic: float) -> float:
    return as_float(special.fdtrc(numerator_df, denominator_df, statistic))


def f_quantile(numerator_df: float, denominator_df: float, probability: float) -> float:
    return float(special.fdtri(numerator_df, denominator_df, probability))


def binomial_tail(successes: int, failures: int, probability: float) -> float:
    """The probability of at least so many successes in so many trials."""
    return float(special.betainc(successes, failures + 1, probability))
