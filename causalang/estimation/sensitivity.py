"""How strong a hidden confounder would have to be.

The robustness value and the benchmark bounds are those of Cinelli and Hazlett (2020), and the
E-value is that of VanderWeele and Ding (2017). A strength is a partial R².
"""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.models import covariance, design_for
from causalang.estimation.plan import Plan
from causalang.estimation.sample import Rows, Sample
from causalang.messages import Message
from causalang.stats import distributions
from causalang.stats.design import Design
from causalang.stats.glm import independent_columns, invert, products, too_large
from causalang.stats.sandwich import Covariance


class TreatmentCoefficient(NamedTuple):
    """A least-squares coefficient with its classical error, which fixes how far a confounder can
    move it. Its interval is `wider` by a factor where there are `clusters`."""

    value: float
    se: float
    df: float
    wider: float = 1.0
    clusters: int | None = None

    def critical(self, alpha: float, lost: int = 0) -> float:
        """In classical errors, once some degrees of freedom are `lost`."""
        df = self.clusters - 1 if self.clusters else self.df - lost
        return self.wider * abs(float(distributions.t_quantile(df, alpha / 2)))

    @property
    def f(self) -> float:
        """Cohen's partial f."""
        return abs(self.value) / (self.se * math.sqrt(self.df))

    @property
    def partial_r2(self) -> float:
        return self.f**2 / (1 + self.f**2)

    def robustness(self, alpha: float = 1.0) -> float:
        """The strength, equal on treatment and outcome, that leaves the effect at 0.

        With `alpha` below 1, the strength that leaves it no longer significant at that level.
        """
        critical = self.critical(alpha, 1) / math.sqrt(self.df - 1)
        margin = self.f - critical
        if margin <= 0:
            return 0.0
        if self.f * critical > 1:  # the worst confounder is then weaker on the outcome
            return (self.f**2 - critical**2) / (1 + self.f**2)
        return 2 / (1 + math.sqrt(1 + 4 / margin**2))

    def confounded(self, on_treatment: float, on_outcome: float) -> "TreatmentCoefficient":
        """The coefficient once a confounder of these strengths, acting against it, is added."""
        bias = self.se * math.sqrt(self.df * on_outcome * on_treatment / (1 - on_treatment))
        inflation = (1 - on_outcome) / (1 - on_treatment) * self.df / (self.df - 1)
        value = self.value - math.copysign(bias, self.value)
        return self._replace(value=value, se=self.se * math.sqrt(inflation))


def bound(on_treatment: float, on_outcome: float, times: float) -> tuple[float, float] | None:
    """The strengths of a confounder `times` as strong as a covariate; None if either reaches 1."""
    if times * on_treatment >= 1 - on_treatment:
        return None
    treatment = times * on_treatment / (1 - on_treatment)
    shared = times * on_treatment**2 / ((1 - times * on_treatment) * (1 - on_treatment))
    factor = (math.sqrt(times) + math.sqrt(shared)) ** 2 / (1 - shared)
    if factor * on_outcome >= 1 - on_outcome:
        return None
    return treatment, factor * on_outcome / (1 - on_outcome)


def e_value(risk_ratio: float) -> float:
    ratio = max(risk_ratio, 1 / risk_ratio)
    return ratio + math.sqrt(ratio) * math.sqrt(ratio - 1)


def approximate_risk_ratio(standardised_difference: float) -> float:
    """What a difference in means comes to as a risk ratio, for the E-value."""
    return math.exp(0.91 * max(-500, min(500, standardised_difference)))


class PartialFit:
    """The regression of the outcome on the treatment and the adjusted variables."""

    def __init__(self, plan: Plan, sample: Sample) -> None:
        self._plan, self._sample = plan, sample.effective
        first = sample.reader.read(sample.glance)
        self._origin = np.array([first.t[0] * plan.estimand.numeric, first.y[0]])
        self._gram = self._products(())
        self.size = self._gram[0, 0]
        self.mean_t, self.mean_y = (self._gram[0, -2:] / self.size + self._origin).tolist()
        squares = self._gram.diagonal()[-2:] - self._gram[0, -2:] ** 2 / self.size
        self.sd_y = math.sqrt(max(squares[1], 0) / max(self.size - 1, 1))
        self._left, rank = _left_over(self._gram)
        df = float(self.size - rank - 1)
        self._check(squares, df)
        (tt, ty), _ = self._left
        self.coefficient = TreatmentCoefficient(
            float(ty / tt), math.sqrt(_residual(self._left) / df / tt), df
        )
        if sample.reader.cluster:
            spread = self._clustered(rank + 1)
            wider = spread.se / self.coefficient.se
            self.coefficient = self.coefficient._replace(wider=wider, clusters=spread.clusters)

    def _clustered(self, parameters: int) -> Covariance:
        design, origin = design_for(self._sample, self._plan.adjust, self._plan.terms), self._origin
        gram, slope, spread = self._gram, self.coefficient.value, self._left[0, 0]
        others = invert(gram[:-2, :-2], independent_columns(gram[:-2, :-2])) @ gram[:-2, -2:]

        def influence(rows: Rows) -> np.ndarray:
            t, y = (np.column_stack([rows.t, rows.y]) - origin - rows.matrix(design) @ others).T
            return np.asarray(t * (y - slope * t) * (rows.compared > 0) / spread)

        return covariance(self._sample, influence, parameters)

    def strengths(self, names: Collection[str]) -> tuple[float, float]:
        """The partial R² of some adjusted variables with the treatment, and with the outcome."""
        without, _ = _left_over(self._products(names))
        on_treatment = 1 - self._left[0, 0] / without[0, 0]
        on_outcome = 1 - _residual(self._left) / _residual(without)
        return max(float(on_treatment), 0.0), max(float(on_outcome), 0.0)

    def _products(self, left_out: Collection[str]) -> np.ndarray:
        plan = self._plan
        names = [name for name in plan.adjust if name not in left_out]
        terms = [term for term in plan.terms if set(tree.names_in(term)).isdisjoint(left_out)]
        design = design_for(self._sample, names, terms)
        with np.errstate(over="ignore", invalid="ignore"):
            gram = self._sample.sum(partial(_products, design, self._origin))
        if not np.isfinite(gram).all():
            raise too_large()
        return gram

    def _check(self, squares: np.ndarray, df: float) -> None:
        if df < 2:
            problem = Message(
                "{size:,.0f} rows are too few for this regression and one more variable",
                size=self.size,
            )
            raise CausalError("too-few-rows", problem, Message("use more rows, or adjust for less"))
        if self._left[0, 0] <= 1e-11 * squares[0]:
            problem = Message(
                "the adjusted variables fix {treatment:name} exactly",
                treatment=self._plan.estimand.treatment,
            )
            raise CausalError(
                "overlap", problem, Message("no units that are alike differ in treatment")
            )
        if _residual(self._left) <= 1e-11 * squares[1]:
            problem = Message(
                "the regression fits the outcome exactly, so it leaves a confounder nothing"
            )
            raise CausalError(
                "no-variation", problem, Message("look for a copy of the outcome in `adjust`")
            )


def _products(design: Design, origin: np.ndarray, rows: Rows) -> np.ndarray:
    matrix = np.vstack([rows.matrix(design).T, rows.t - origin[0], rows.y - origin[1]]).T
    return products(matrix, rows.compared)


def _left_over(gram: np.ndarray) -> tuple[np.ndarray, int]:
    """The products of the treatment and the outcome once the other columns are fitted."""
    kept = independent_columns(gram[:-2, :-2])
    across = gram[:-2, -2:]
    return gram[-2:, -2:] - across.T @ invert(gram[:-2, :-2], kept) @ across, int(kept.sum())


def _residual(left: np.ndarray) -> float:
    return float(left[1, 1] - left[0, 1] ** 2 / left[0, 0])
