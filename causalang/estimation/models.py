"""Models fitted to a sample: their designs, their predictions, and their share in an error."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from math import prod

import numpy as np

from causalang.data.column import Column
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.estimands import Group
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Assumption, Detail, Plan
from causalang.estimation.sample import Range, Rows, Sample, blank_indicator, is_level
from causalang.expr.batched import as_array, larger, smaller
from causalang.expr.contrasts import Level
from causalang.messages import Message, Prose
from causalang.messages.names import first_few, format_literal
from causalang.stats.design import MAX_COLUMNS, Design, DesignFactor, term_width
from causalang.stats.glm import (
    GLM,
    LINKS,
    SETTLED,
    WeightedRows,
    fit_glm,
    independent_columns,
    products,
)
from causalang.stats.sandwich import ClusterSums, Covariance, sandwich, squared_influence

_SETTLED_IN_A_DRAW = 0.01  # a last step of a tenth of a standard error, which leaves far less
_TAME = 7.0  # an index that no row of a first guess may pass
_FEWEST_CROWDED = 20  # columns, below which a model is never shrunk for their number alone
_UNITS_FOR_A_COLUMN = 5
_MOST_LEVERAGE = 0.8
ForRows = Callable[[Rows], np.ndarray]


@dataclass(frozen=True, eq=False)
class FittedModel(GLM):
    """A model of a `response`, fitted `within` a group, or to the rows that a function marks.

    For a logit or probit, the response lies `between` two values. A model that was fitted together
    with another arm's has that arm's share in its error as its `partner`.
    """

    design: Design
    response: ForRows
    within: Group | ForRows
    between: tuple[float, float]
    own_inverse: np.ndarray | None = None  # for leverages, where terms may follow single rows
    partner: "FittedModel | None" = None

    @property
    def parameters(self) -> int:
        """Those that the small-sample factor must allow for, where leverages do not."""
        return self.rank if self.own_inverse is None else 1

    def index(self, rows: Rows) -> np.ndarray:
        """It is kept with the rows, so never write to it."""
        return rows.once(
            (self, "index"), lambda: self.linear_predictor(rows.matrix(self.design)), is_kept=True
        )

    def predict(self, rows: Rows) -> np.ndarray:
        (low, high), index = self.between, self.index(rows)
        mean = index.copy() if self.link == "identity" else LINKS[self.link].probability(index)
        return mean if self.between == (0, 1) else low + (high - low) * mean

    def slope(self, rows: Rows) -> np.ndarray:
        """The derivative of each prediction in its index."""
        if self.link == "identity":
            return np.ones(len(rows))
        (low, high), link, index = self.between, LINKS[self.link], self.index(rows)
        probability = link.probability(index)
        return (high - low) * probability * link.log_slope(index, probability)

    def gradient(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        """The derivative in the coefficients of the weighted sum of the predictions."""
        return (weights * self.slope(rows)) @ rows.matrix(self.design)

    def influence(self, rows: Rows, gradient: np.ndarray) -> np.ndarray:
        """Each row's share in the error of `gradient @ coefficients`.

        A matrix of gradients, one to a column, gives a column for each.
        """
        matrix = rows.matrix(self.design)
        score = self.score(self.index(rows), _rescaled(self.response(rows), self.between))
        score *= self.member(rows) * self.inflation(rows)
        own = as_array(((matrix @ (self.inverse @ gradient)).T * score).T)
        return own + self.partner.influence(rows, gradient) if self.partner else own

    def inflation(self, rows: Rows) -> np.ndarray | float:
        """What makes up for each row's pull on its own prediction, as in HC3."""
        if self.own_inverse is None:
            return 1.0
        if (self, "inflation") not in rows.memo:
            matrix, (low, high) = rows.matrix(self.design), self.between
            leverage = np.einsum("ij,ij->i", matrix @ self.own_inverse, matrix)
            leverage *= self.member(rows) * self.slope(rows) / (high - low)
            if rows.reader.scale and rows.factors is not None:
                leverage *= rows.factors
            rows.memo[self, "inflation"] = 1 / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        found: np.ndarray = rows.memo[self, "inflation"]
        return found

    def member(self, rows: Rows) -> np.ndarray:
        """1 for the rows that the model is fitted to."""
        return membership(self.within, rows)


def fit(
    sample: Sample,
    design: Design,
    response: ForRows,
    link: str = "identity",
    within: Group | ForRows = "everyone",
    between: tuple[float, float] = (0, 1),
    penalty: np.ndarray | None = None,
) -> FittedModel:
    def batch(rows: Rows) -> WeightedRows:
        weights = rows.counts * membership(within, rows)
        return WeightedRows(rows.matrix(design), _rescaled(response(rows), between), weights)

    def solve(some: Sample, start: np.ndarray, tolerance: float = SETTLED) -> GLM:
        return fit_glm(
            lambda sums: some.sum(lambda rows: sums(batch(rows)), Message("fitting")),
            link,
            start,
            some.n,
            penalty,
            tolerance,
        )

    def is_tame(guess: GLM, some: Sample) -> bool:
        reach = some.sum(lambda rows: Range.of(guess.linear_predictor(rows.matrix(design))))
        return max(-reach.low, reach.high) < _TAME

    start, solved = np.zeros(design.width), None
    draw, key = sample.reader.resampling, (link, design.terms, isinstance(within, str) and within)
    if link == "identity":  # from near the mean, however large that is
        first = response(replace(sample.reader, resampling=None).read(sample.glance))[0]
        start = as_array([first, *start[1:]])
    elif draw and key in draw.starts:  # one bootstrap draw is much like another
        coefficients, centre = draw.starts[key]
        near = np.append(
            coefficients[0] + coefficients @ (design.centre - centre), coefficients[1:]
        )
        with suppress(CausalError):
            solved = solve(sample, near, max(_SETTLED_IN_A_DRAW / sample.n, SETTLED))
    elif pilot := sample.pilot:  # a tame fit to the first rows of a large table saves passes
        with suppress(CausalError):
            start = guess.coefficients if is_tame(guess := solve(pilot, start), pilot) else start
    if solved is None or not solved.kept.all():  # a column that is left out must stay at 0
        solved = solve(sample, start)
    is_first = draw and draw.draws.start == 0 and link != "identity"
    if draw and is_first and solved.kept.all() and is_tame(solved, sample):
        draw.starts[key] = solved.coefficients, design.centre
    return FittedModel(
        **vars(solved), design=design, response=response, within=within, between=between
    )


def membership(within: Group | ForRows, rows: Rows) -> np.ndarray:
    return rows.member(within) if isinstance(within, str) else within(rows)


def at_level(name: str, level: Level, rows: Rows) -> np.ndarray:
    return is_level(rows.columns[name], level).astype(float)


def _rescaled(response: np.ndarray, between: tuple[float, float]) -> np.ndarray:
    low, high = between
    return response if between == (0, 1) else (response - low) / (high - low)


def covariance(
    sample: Sample, influence: ForRows | np.ndarray | None, parameters: int = 1
) -> Covariance:
    """`influence` is as in `Estimate`, and may have a column for each of several estimates."""
    assert influence is not None
    if isinstance(influence, PlainMeans) and influence.needs_no_rows(sample):
        variance = sum(shape.squares for shape in influence.of_influence.values())
        return sandwich(as_array([[variance]]), sample.n, parameters)

    def squares(rows: Rows) -> np.ndarray | ClusterSums:
        shares = influence(rows) if callable(influence) else influence
        if rows.factors is not None and not rows.reader.cluster:  # a weight counts squared
            shares = (shares.T * np.sqrt(rows.factors)).T
        return squared_influence(shares, rows.counts, rows.clusters)

    label = Message("measuring the error")
    total = sample.sum(squares, label) if callable(influence) else squares(sample.whole())
    return sandwich(total, sample.n, parameters, sample.reader.cluster)


def design_for(sample: Sample, names: Iterable[str], terms: Iterable[tree.Expr] = ()) -> Design:
    """A category gives an indicator for each level but its first, in a product too."""
    exprs = list(dict.fromkeys([*map(tree.Name, names), *terms]))
    sample.table.columns(name for expr in exprs for name in tree.names_in(expr))
    factored = [tuple(_factor(sample, part) for part in tree.operands("*", expr)) for expr in exprs]
    _check_width(exprs, [term_width(term) for term in factored])
    used = {name for expr in exprs for name in tree.names_in(expr)}
    marks = (
        blank_indicator(n) for n, f in sample.reader.filled.items() if f.is_marked and n in used
    )
    factored += [(DesignFactor(tree.Name(mark), (mark,)),) for mark in marks]
    return Design.of(factored, sample.glance)


def interactions(sample: Sample, names: Iterable[str], most_cells: float) -> list[tree.Expr]:
    """The terms that give each cell of the discrete variables its own mean, if they are few."""
    discrete = [name for name in names if len(sample.column(name).levels) > 1]
    if prod(len(sample.column(name).levels) for name in discrete) > most_cells:
        return []
    groups = (
        group for size in range(1, len(discrete)) for group in combinations(discrete, size + 1)
    )
    return [tree.chained("*", map(tree.Name, group)) for group in groups]


def is_category(column: Column) -> bool:
    """Whether models take the column as indicators. One of two numbers needs none."""
    return column.is_text or column.kind in ("categorical", "codes")


def _factor(sample: Sample, expr: tree.Expr) -> DesignFactor:
    written = unparse(expr)
    if isinstance(expr, tree.Name) and is_category(column := sample.column(expr.name)):
        levels = column.levels[1:]
        labels = (f"{written} = {format_literal(column.label(level))}" for level in levels)
        return DesignFactor(expr, tuple(labels), levels)
    return DesignFactor(expr, (written,))


def _check_width(exprs: Sequence[tree.Expr], widths: Sequence[int]) -> None:
    if sum(widths) > MAX_COLUMNS:
        widest = exprs[widths.index(max(widths))]
        raise CausalError(
            "limit",
            Message(
                "the model would have {sum:,} columns, {widths:,} of them for {widest}, and the "
                "limit is {columns:,}",
                sum=sum(widths),
                widths=max(widths),
                widest=unparse(widest),
                columns=MAX_COLUMNS,
            ),
            Message(
                "merge levels with `bind`, or use `via stratification` or `via fixed_effects`, "
                "which build no column for each level"
            ),
        )


def fit_outcome(
    sample: Sample,
    design: Design,
    within: Group | ForRows = "everyone",
    response: ForRows | None = None,
    flexible: bool = False,
) -> FittedModel:
    """`response` takes the outcome's place, and lies in the same range."""
    levels = sample.outcome_levels
    link, response = "logit" if levels else "identity", response or (lambda rows: rows.y)
    penalty = shrinkage(sample, design) if flexible and levels else None
    model = fit(sample, design, response, link, within, levels or (0, 1), penalty)
    return replace(model, own_inverse=model.inverse) if flexible else model


def is_flexible(plan: Plan, sample: Sample) -> bool:
    """Whether the data chose terms in a number. Those in categories only give cells their means."""
    names = {name for term in plan.chosen.exprs for name in tree.names_in(term)}
    return not all(map(sample.is_discrete, names))


def needs_shrinking(plan: Plan, sample: Sample, design: Design) -> bool:
    """Whether the form is the data's to choose, and is flexible or has too many columns."""
    smallest = reduce(smaller, (sample.units[arm] for arm in plan.estimand.signs))
    is_crowded = design.width > larger(_FEWEST_CROWDED, smallest / _UNITS_FOR_A_COLUMN)
    is_crowded |= bool(plan.chosen.exprs) and design.width > _FEWEST_CROWDED
    return (is_crowded and not plan.terms_named) or is_flexible(plan, sample)


def shrinkage(sample: Sample, design: Design) -> np.ndarray:
    """A penalty on the variance of the linear predictor, so on no particular way to write it.

    It weighs as much as one unit, and more where the columns are many for the rows.
    """
    if design not in sample.products:
        sample.products[design] = sample.sum(partial(_products_in, design, "everyone"))
    moments = sample.products[design] / sample.sizes["everyone"]
    spread = moments - np.outer(moments[0], moments[0])
    is_varied = spread.diagonal() > 1e-12 * moments.diagonal()
    weight = 1 + independent_columns(moments).sum() ** 2 / sample.n
    return as_array(weight * spread * np.outer(is_varied, is_varied))


def fit_arms_together(
    sample: Sample, design: Design, response: ForRows | None = None, pull: float = 1.0
) -> dict[Group, FittedModel]:
    """An outcome model in each arm, with a penalty on the variance of their difference.

    Where one arm has no rows to speak of, its model follows the other's, at the usual distance.
    Each row's leverage counts `pull` times in the error.
    """
    levels, k, outcome = sample.outcome_levels, design.width, response or (lambda rows: rows.y)
    link, between = ("logit", levels) if levels else ("identity", (0, 1))
    arms: dict[Group, slice] = {"treated": slice(k), "control": slice(k, None)}

    def batches(rows: Rows) -> list[WeightedRows]:
        matrix, y = rows.matrix(design), _rescaled(outcome(rows), between)
        return [WeightedRows(matrix, y, rows.counts * rows.member(arm)) for arm in arms]

    start, own = np.zeros(2 * k), 0.5 if levels else 1e-6
    if not levels:
        start[::k] = outcome(replace(sample.reader, resampling=None).read(sample.glance))[0]
    joint = fit_glm(
        lambda sums: sample.sum(lambda rows: sums(*batches(rows)), Message("fitting")),
        link,
        start,
        sample.n,
        np.kron([[1 + own, -1], [-1, 1 + own]], shrinkage(sample, design)),
    )

    def share(arm: Group, in_error_of: Group) -> FittedModel:
        at, inverse = arms[arm], joint.inverse[arms[arm]]
        return FittedModel(
            link,
            joint.coefficients[at],
            joint.information[at, at],
            inverse[:, arms[in_error_of]],
            joint.kept[at],
            joint.last_step[at],
            design,
            outcome,
            arm,
            between,
            own_inverse=pull * inverse[:, at],
        )

    pairs = zip(arms, reversed(arms), strict=True)
    return {arm: replace(share(arm, arm), partner=share(other, arm)) for arm, other in pairs}


def unseen_in(model: FittedModel, sample: Sample, group: Group) -> Prose | None:
    """A column that varies in the group in a way that the model's own rows never showed."""
    if model.kept.all():
        return None
    column = model.undetermined(sample.sum(partial(_products_in, model.design, group)))
    return None if column is None else model.design.labels[column]


def repeated_columns(plan: Plan, model: FittedModel) -> list[Detail]:
    """The report's line on the user's columns that the model could not use."""
    unused = ~model.kept & (model.information.diagonal() > 0)
    labels = [model.design.labels[column] for column in np.flatnonzero(unused)[:7]]
    shown = first_few(map(str, labels), 6)
    return (
        [
            (
                Message("Left out"),
                Message("{shown}: the other terms already say as much", shown=shown),
            )
        ]
        if labels and not plan.chosen.exprs
        else []
    )


def _products_in(design: Design, group: Group, rows: Rows) -> np.ndarray:
    return products(rows.matrix(design), rows.counts * rows.member(group))


def pooled_model_line(model: FittedModel) -> Detail:
    text = (
        Message("linear, for all rows")
        if model.link == "identity"
        else Message("logistic, for all rows")
    )
    return Message("Outcome model"), text


def outcome_model(statement: Message) -> Assumption:
    unchecked = Message("Not checked here. `compare` shows whether other methods agree.")
    return Assumption(Message("Outcome model"), statement, unchecked)
