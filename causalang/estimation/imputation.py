"""A panel's untreated outcomes, imputed from untreated rows, and the gaps from them.

This follows Borusyak, Jaravel and Spiess (2024): unit and period effects are fitted on untreated
rows alone, so no treated row ever serves as a control. The variance is Gardner's (2022), in which
the treated units are a sample too.
"""

import math
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from causalang.estimation.panels import PanelData
from causalang.estimation.plan import Estimate
from causalang.stats.intervals import p_value

MOST_LEADS = 5
_FEW_DF = 4.5


class MeanGap(NamedTuple):
    """A mean gap between outcomes and their imputed values.

    `spread_from` says whose spread the variance rests on. A side with one cluster shows none, so
    it takes the other's; with one cluster a side, only the rows are left.
    """

    value: float
    se: float  # NaN where nothing shows any spread
    df: float
    influence: np.ndarray
    rows: int
    treated_clusters: int
    control_clusters: int
    spread_from: Literal["both", "controls", "treated", "rows"]

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.influence, self.se, df=self.df, averaged=self.rows)


class Imputation:
    def __init__(self, panel: PanelData, fitted: np.ndarray) -> None:
        self._panel, self.fitted = panel, fitted
        self.fit = panel.fit(panel.counts * fitted)
        self.imputable = self.fit.predictable & ~self.fit.unseen & (panel.counts > 0)
        self._gaps = self.fit.residuals(panel.outcome)

    def mean_gap(self, rows: np.ndarray) -> MeanGap:
        """Over some imputable rows that were not fitted."""
        panel = self._panel
        total = panel.counts @ rows
        shares, n = rows / total, round(panel.counts / panel.factors @ rows)
        value = float((panel.counts * shares) @ self._gaps)
        weights = shares - self.fitted * self.fit.project(panel.counts * shares)
        terms = weights * (self._gaps - value * rows)
        totals = np.bincount(panel.clusters, panel.counts * terms)
        sway = np.bincount(panel.clusters, panel.counts * weights**2)
        treated = np.bincount(panel.clusters, rows) > 0
        sides = [treated, ~treated & (sway > 1e-20 * sway.max())]
        sizes = int(sides[0].sum()), int(sides[1].sum())
        if max(sizes) == 1:
            size = panel.counts @ (rows | self.fitted)
            df = float(size - self.fit.parameters - 1)
            variance = panel.counts * panel.factors @ terms**2 * size / df if df > 0 else math.nan
            return MeanGap(value, math.sqrt(variance), max(df, 1), terms, n, *sizes, "rows")
        fitted = 1, 1 + panel.traits.shape[1]  # numbers, from each side's clusters
        parts = [
            _spread(totals[side], sway[side], k)
            for side, k in zip(sides, fitted, strict=True)
            if side.sum() > 1
        ]
        if min(sizes) > 1:
            parts = _with_borrowing(parts, [sway[side].sum() for side in sides])
        variance = sum(part for part, _ in parts)
        unsteadiness = sum(part**2 / df for part, df in parts)
        df = variance**2 / unsteadiness if unsteadiness else sum(sizes) - 1
        if 1 not in sizes:
            return MeanGap(value, math.sqrt(variance), df, terms, n, *sizes, "both")
        is_lone = sizes[0] == 1
        se = math.sqrt(variance * sway.sum() / sway[sides[is_lone]].sum())
        return MeanGap(value, se, df, terms, n, *sizes, "controls" if is_lone else "treated")


def _spread(totals: np.ndarray, sway: np.ndarray, fitted: int) -> tuple[float, float]:
    """One side's share of the variance, and its degrees of freedom, which large clusters cut."""
    effective = sway.sum() ** 2 / (sway @ sway)
    variance = totals @ totals * len(totals) / max(len(totals) - fitted, 1)
    return float(variance), max(float(effective) - 1, 1)


def _with_borrowing(
    parts: list[tuple[float, float]], sways: list[float]
) -> list[tuple[float, float]]:
    """A few clusters may agree by luck, so their side is taken as no less noisy than the other."""
    few, many = sorted(range(2), key=lambda side: parts[side][1])
    (own, own_df), (other, other_df) = parts[few], parts[many]
    borrowed = other * sways[few] / sways[many]
    if own_df >= _FEW_DF or other_df < 2 * _FEW_DF or own >= borrowed:
        return parts
    return [(other + borrowed, other_df)]


class EventStudy:
    """Gaps by the number of periods since a unit's treatment began."""

    def __init__(self, panel: PanelData, imputation: Imputation, asked: np.ndarray) -> None:
        """`asked` marks the treated rows to average. The placebos are those of their units."""
        self._panel, self._imputation, self._asked = panel, imputation, asked
        self._of_their_units = (np.bincount(panel.units, asked) > 0)[panel.units]

    @cached_property
    def leads(self) -> dict[int, MeanGap]:
        """Placebo gaps: the last periods before the start, imputed from those before them."""
        since = self._panel.since
        longest = -int(since[self._of_their_units].min())
        count = min(longest - 1, MOST_LEADS)
        if count < 1:
            return {}
        placebo = Imputation(
            self._panel, self._imputation.fitted & ~(self._of_their_units & (since >= -count))
        )
        return self._gaps(placebo, range(-count, 0), placebo.imputable & self._of_their_units)

    @cached_property
    def lags(self) -> dict[int, MeanGap]:
        times = range(int(self._panel.since[self._asked].max()) + 1)
        return self._gaps(self._imputation, times, self._asked)

    def pre_trend_p(self) -> float | None:
        """The least p of the placebo gaps, with Bonferroni's correction, if any can be tested."""
        rounding = 1e-10 * float(np.abs(self._panel.outcome).max()) or 1
        tests = [
            p_value(gap.value / max(gap.se, rounding), gap.df)
            for gap in self.leads.values()
            if not math.isnan(gap.se)
        ]
        return min(1.0, float(min(tests)) * len(tests)) if tests else None

    def _gaps(self, imputation: Imputation, times: range, usable: np.ndarray) -> dict[int, MeanGap]:
        chosen = ((time, usable & (self._panel.since == time)) for time in times)
        return {time: imputation.mean_gap(rows) for time, rows in chosen if rows.any()}
