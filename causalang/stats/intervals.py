"""Critical values and p-values. Large samples do without scipy, which is slow to import."""

from math import inf
from statistics import NormalDist

from causalang.expr.batched import as_float, erfc, log1p, sqrt
from causalang.stats import distributions

_NEARLY_NORMAL = 1_000  # degrees of freedom from which a small correction to the normal gives t


def critical_value(level: float, df: float = inf) -> float:
    """The number of standard errors on each side of a two-sided interval."""
    tail = (1 - level) / 2
    if df >= _NEARLY_NORMAL:
        z = -NormalDist().inv_cdf(tail)
        return z + (z**3 + z) / (4 * df) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * df**2)
    return -as_float(distributions.t_quantile(df, tail))


def p_value(z: float, df: float = inf) -> float:
    """The two-sided p-value of an estimate that lies so many standard errors from zero."""
    if df >= _NEARLY_NORMAL:
        if df < inf:  # the normal deviate with the same tail
            z = sqrt((df - 0.5) * log1p(z * z / df))
        return erfc(abs(z) / sqrt(2))
    return 2 * as_float(distributions.t_cdf(df, -abs(z)))
