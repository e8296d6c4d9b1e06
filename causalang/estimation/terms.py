"""The terms of a sample's models, chosen by the data unless the user wrote them.

One set of terms serves all the models of an estimate: whatever the outcome needs and whatever the
treatment needs (double selection; Belloni, Chernozhukov and Hansen 2014). Each is an expression of
the language, so from there on it is treated as a written one is.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import floor, log10, prod, sqrt
from typing import NamedTuple, TypeVar

import numpy as np

from causalang.data.column import Column
from causalang.dsl import tree
from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.models import ForRows, design_for, is_category, membership
from causalang.estimation.plan import ChosenTerms, Plan
from causalang.estimation.sample import Range, Rows, Sample, blank_indicator, values_in
from causalang.estimation.thinning import stripes_for, thinned
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts
from causalang.messages import Message
from causalang.stats.basis import (
    FEWEST_UNITS,
    Basis,
    Points,
    Product,
    Role,
    Shape,
    variables_of,
)
from causalang.stats.forms import Response, Stratum
from causalang.stats.terms import Selection, select

T = TypeVar("T")
_SEARCHING = Message("choosing terms")
_UNITS_FOR_A_COLUMN = 4  # with fewer in an arm, the arms are searched together
# A large sample is searched on so many units, times the root of their number, if that is less than
# such a share. A term that the first miss leaves a bias of at most a quarter of a standard error.
_KEPT, _MOST_KEPT = (100, 400), (0.2, 0.5)
_MANY = 0.2  # of the units
_NEAR = 0.15  # of the units, that may lie between a kink and the hinge that was found for it
_FAR = 2.0  # spreads from 0, beyond which a variable is centred in its powers and products


class Target(NamedTuple):
    """A response whose model needs terms. It has a model in each of the `strata`, and those also
    have a straight line in each `held` column. Under the link "logit" it has two values."""

    response: ForRows
    link: str = "identity"
    strata: Sequence[Group | ForRows] = ("everyone",)
    held: Sequence[ForRows] = ()


def settled(plan: Plan, sample: Sample) -> Plan:
    """The plan with the terms that its models will have."""
    if plan.terms_named or plan.method.search is None:
        return plan
    return plan.with_terms(plan.method.search(plan, sample))


def for_adjustment(plan: Plan, sample: Sample, mediators: Sequence[str] = ()) -> ChosenTerms:
    """The terms of the outcome and of the treatment, in the adjusted variables."""
    estimand, names = plan.estimand, [*plan.adjust, *mediators]
    if estimand.numeric:
        others = sorted(estimand.treatments - {estimand.treatment})
        targets = [outcome_target(sample), Target(lambda rows: rows.t)]
        roles: dict[str, Role] = {estimand.treatment: "dose"}
        roles |= {name: "shifted" for name in others if not sample.is_discrete(name)}
        return choose_terms(sample, [*names, estimand.treatment, *others], targets, roles)
    fewest = _UNITS_FOR_A_COLUMN * design_for(sample, names).width + 2 * FEWEST_UNITS
    # The ATT needs no model of the treated, but if they are many, they help to show the form.
    many = max(fewest, sample.n * _MANY)
    arms = [
        arm
        for arm in estimand.signs
        if mediators or arm != estimand.population or sample.units[arm] >= many
    ]
    outcome = outcome_target(sample)._replace(strata=arms)
    if min(sample.units[arm] for arm in arms) < fewest:
        outcome = outcome._replace(strata=[in_an_arm], held=[is_treated])
    targets = [outcome, Target(is_treated, "logit", [in_an_arm])]
    if estimand.population == "everyone":  # units may be at a third level of the treatment
        targets += [Target(in_an_arm, "logit")] * sample.has_other_levels
    return choose_terms(sample, names, targets)


def outcome_target(sample: Sample) -> Target:
    return Target(lambda rows: rows.y, "logit" if sample.outcome_levels else "identity")


def column_target(sample: Sample, name: str) -> Target:
    link = "logit" if sample.column(name).kind == "binary" else "identity"
    return Target(lambda rows: keys_of(rows.columns[name]).astype(float), link)


def is_treated(rows: Rows) -> np.ndarray:
    return rows.member("treated")


def in_an_arm(rows: Rows) -> np.ndarray:
    return rows.member("treated") + rows.member("control")


def choose_terms(
    sample: Sample,
    names: Sequence[str],
    targets: Sequence[Target],
    roles: Mapping[str, Role] | None = None,
) -> ChosenTerms:
    """The terms in some variables that any of the targets needs.

    A variable with the role "dose" is in the first target's model alone.
    """
    sample = sample.effective
    if not names or sample.n < 2 * FEWEST_UNITS:
        return ChosenTerms()
    design_for(sample, names)  # refuses too many columns
    filled = (n for n, filler in sample.reader.filled.items() if filler.is_marked and n in names)
    blanks = [partial(values_in, blank_indicator(name)) for name in filled]
    targets = [target._replace(held=[*target.held, *blanks]) for target in targets]
    columns, held = sample.table.columns(names), [f for target in targets for f in target.held]
    own: list[Role] = [(roles or {}).get(column.name, _role(column)) for column in columns]
    job = _Job(partial(_columns, names, held), own, len(held), targets)
    for some, ranges, is_last in _growing(sample, job):
        basis = _basis(some, job.read, own + ["held"] * len(held), ranges)
        if found := _selection(some, basis, job, unless_inexact=not is_last):
            break
    return _Writer(sample, columns, basis).terms(found or Selection())


class _Job(NamedTuple):
    """`read` gives a column for each role, and then those that the targets hold."""

    read: Callable[[Rows], list[np.ndarray]]
    roles: Sequence[Role]
    held: int
    targets: Sequence[Target]

    def numbers(self, rows: Rows) -> list[np.ndarray]:
        return [*self.read(rows), np.asarray(self.targets[0].response(rows), float)]


def _growing(sample: Sample, job: _Job) -> Iterator[tuple[Sample, Sequence[Range], bool]]:
    """The rows to search, with the ranges of all rows if they are fewer, and whether they are the
    last. A small arm is thinned no more than it would be beside one of its own size."""
    units = min(
        (sample.sizes[g] * 2 for g in ARMS if sample.sizes.get(g)),
        default=sample.sizes["everyone"],
    )
    first, last = (kept / sqrt(min(units, sample.census.height)) for kept in _KEPT)
    if first < _MOST_KEPT[0]:
        is_ordered = [role != "category" for role in job.roles] + [False] * job.held
        stripes, ranges = stripes_for(sample, job.numbers, is_ordered)
        if stripes:
            yield thinned(sample, stripes, first), ranges, False
            if last < _MOST_KEPT[1]:
                yield thinned(sample, stripes, last), ranges, True
    yield sample, (), True


def _selection(sample: Sample, basis: Basis, job: _Job, unless_inexact: bool) -> Selection | None:
    found, start = Selection(), len(job.roles)
    for number, target in enumerate(job.targets):
        variables = [i for i, role in enumerate(job.roles) if not (number and role == "dose")]
        usable = [p for p in found.products if basis.sources(p).issubset(variables)]
        others = [product for product in found.products if product not in usable]
        lines, start = range(start, start + len(target.held)), start + len(target.held)
        if variables and (strata := _strata(sample, job.read, target)):
            found = select(
                Response(basis, strata, target.link),
                [*variables, *lines],
                found._replace(products=tuple(usable)),
                is_clustered=bool(sample.reader.cluster),
                is_sparing=number > 0 or unless_inexact,
            )
            found = found._replace(products=(*others, *found.products))
        for rows in sample.held:
            rows.memo.pop(_PointReader, None)
        if unless_inexact and not found.is_exact:
            return None
    return found


def _role(column: Column) -> Role:
    return "ordinal" if column.kind == "codes" else "category" if is_category(column) else "number"


def fixed_spline(sample: Sample, name: str) -> ChosenTerms:
    """The terms that a dose gets once it is seen to bend, whatever the outcome."""
    sample = sample.effective
    basis = _basis(sample, partial(_columns, [name], ()), ["dose"])
    spline = Selection(tuple(basis.predictors[0].spline()))
    return _Writer(sample, [sample.column(name)], basis).terms(spline)


def corners_at(chosen: ChosenTerms, name: str, doses: Sequence[float]) -> ChosenTerms:
    """A hinge at each of the doses that is near a kink."""
    near = (at for at in doses if any(low <= at <= high for low, high in chosen.kinks))
    return ChosenTerms(tuple(_hinge(tree.Name(name), at) for at in near))


def _columns(names: Sequence[str], held: Sequence[ForRows], rows: Rows) -> list[np.ndarray]:
    own = (keys_of(rows.columns[name]) for name in names)
    return [np.asarray(column, float) for column in (*own, *(line(rows) for line in held))]


def _basis(
    sample: Sample,
    read: Callable[[Rows], list[np.ndarray]],
    roles: list[Role],
    ranges: Sequence[Range] = (),
) -> Basis:
    """The `ranges` of a larger sample count as two more rows, since its terms must hold there."""

    def add_up(function: Callable[[Sequence[np.ndarray], np.ndarray], T]) -> T:
        if sample.table.streamed:
            return sample.sum(lambda rows: function(read(rows), rows.counts), _SEARCHING)
        columns, counts = read(sample.whole()), sample.whole().counts
        if ranges:
            columns = [np.r_[x, r.low, r.high] for x, r in zip(columns, ranges, strict=False)]
            counts = np.r_[counts, 1, 1]
        return function(columns, counts)

    return Basis(add_up, roles, sample.n)


@dataclass(frozen=True, eq=False)
class _PointReader:
    """How rows become the `Points` of one model. It holds no data."""

    read: Callable[[Rows], list[np.ndarray]]
    response: ForRows
    within: Group | ForRows
    origin: float
    unit: float

    def apply(self, function: Callable[[Points], T], rows: Rows) -> T:
        known = rows.memo.setdefault(_PointReader, {})
        if self not in known:
            inside = membership(self.within, rows) > 0
            at = slice(None) if inside.all() else np.flatnonzero(inside)
            clusters = rows.clusters
            known[self] = Points(
                [column[at] for column in self.read(rows)],
                (self.response(rows)[at] - self.origin) / self.unit,
                rows.counts[at],
                None if clusters is None else clusters[at],
            )
        points = known[self]
        return function(points) if len(points.counts) else None  # type: ignore[return-value]

    def add_up(self, sample: Sample, function: Callable[[Points], T]) -> T:
        return sample.sum(partial(self.apply, function), _SEARCHING)


def _strata(
    sample: Sample, read: Callable[[Rows], list[np.ndarray]], target: Target
) -> list[Stratum]:
    """Those with enough units, and a response that varies."""
    found: list[Stratum] = []
    for within in target.strata:
        raw = _PointReader(read, target.response, within, 0, 1)
        size, total, extent = raw.add_up(sample, _extent) or (0, 0, Range(0, 0))
        origin, unit = extent.low, extent.high - extent.low
        if size < 2 * FEWEST_UNITS or not 0 < unit < np.inf:
            continue
        if target.link == "identity":
            origin = total / size
            unit *= sqrt(raw.add_up(sample, partial(_squares, origin, unit)) / size)
        found.append(partial(replace(raw, origin=origin, unit=unit).add_up, sample))
    return found


def _extent(points: Points) -> tuple[float, float, Range]:
    return points.counts.sum(), points.counts @ points.response, Range.of(points.response)


def _squares(origin: float, unit: float, points: Points) -> float:
    return float(points.counts @ np.square((points.response - origin) / unit))


class _Writer:
    """Puts a selection into expressions, and into words."""

    def __init__(self, sample: Sample, columns: Sequence[Column], basis: Basis) -> None:
        self._columns, self._basis, self._glance = columns, basis, sample.glance
        self._predictors = basis.predictors

    def terms(self, selection: Selection) -> ChosenTerms:
        # With the line, the indicators of all values but the two at the ends give each its mean.
        codes = [self._predictors[i] for i in sorted(selection.codes)]
        levels = [(level,) for predictor in codes for level in predictor.levels()[1:-1]]
        products = sorted(selection.products, key=_order)
        words = [
            Message("{name:name} as {n} categories", name=self._name(p.index), n=len(p.edges))
            for p in codes
        ]
        exprs = tuple(self._product(product) for product in (*levels, *products))
        kinks = tuple(self._predictors[k.variable].around(k.at, _NEAR) for k in selection.kinks)
        return ChosenTerms(exprs, tuple(dict.fromkeys([*words, *self._words(products)])), kinks)

    def _name(self, variable: int) -> str:
        return self._columns[variable].name

    def _words(self, products: Sequence[Product]) -> Iterator[Message]:
        for variables, same in groupby(products, lambda product: sorted(variables_of(product))):
            own = list(same)
            names = list(map(self._name, sorted(self._basis.sources(own[0]))))
            shapes = [product[0] for product in own]
            steps = [shape.at for shape in shapes if shape.kind == "step"]
            if not self._basis.blends.keys().isdisjoint(variables):
                yield Message("a bend in a combination of {names:names-and}", names=names)
            elif len(names) > 1:
                yield Message("a product of {names:names-and}", names=names)
            elif len(steps) == len(shapes) == 1:
                yield Message("a step in {name:name} above {at:number}", name=names[0], at=steps[0])
            elif len(steps) == len(shapes):
                yield Message("steps in {name:name}", name=names[0])
            else:
                yield Message("a curve in {name:name}", name=names[0])

    def _product(self, product: Product) -> tree.Expr:
        return _times([self._shape(shape) for shape in product])

    def _variable(self, variable: int) -> tree.Expr:
        if variable not in self._basis.blends:
            return tree.Name(self._name(variable))
        summands = []
        for lines, weight in self._basis.blends[variable]:
            means, spreads = zip(*map(self._basis.moments, lines), strict=True)
            own = zip(lines, means, strict=True)
            centred = [_less(self._variable(line.variable), mean) for line, mean in own]
            summands.append(
                tree.Binary("*", tree.Constant(weight / prod(spreads)), _times(centred))
            )
        return tree.chained("+", summands)

    def _shape(self, shape: Shape) -> tree.Expr:
        predictor = self._predictors[shape.variable]
        x, at = self._variable(shape.variable), tree.Constant(shape.at)
        match shape.kind:
            case "level" if self._columns[shape.variable].kind == "binary":
                return x
            case "level":
                values = self._glance[self._name(shape.variable)]
                is_text = isinstance(values, Texts)
                return tree.equals(x, values.levels[int(shape.at)] if is_text else shape.at)
            case "step" | "levels":
                return tree.Binary(">", x, at)
            case "above":
                return _hinge(x, shape.at)
            case "below":
                return tree.Call("max", (tree.Binary("-", at, x), tree.Constant(0)))
            case "log":
                is_below = shape.at < predictor.median
                return tree.Call(
                    "log", (_less(x, shape.at) if is_below else tree.Binary("-", at, x),)
                )
        if abs(predictor.median) <= _FAR * predictor.spread:
            return x
        return _less(x, round(predictor.median, -floor(log10(predictor.spread))))


def _order(product: Product) -> tuple[int, list[int], int, Product]:
    variables = sorted(variables_of(product))
    return len(variables), variables, len(product), product


def _times(factors: Sequence[tree.Expr]) -> tree.Expr:
    powers = ((factor, len(list(same))) for factor, same in groupby(factors))
    return tree.chained(
        "*", (x if k == 1 else tree.Binary("^", x, tree.Constant(k)) for x, k in powers)
    )


def _hinge(x: tree.Expr, knot: float) -> tree.Expr:
    return tree.Call("max", (_less(x, knot), tree.Constant(0)))


def _less(x: tree.Expr, amount: float) -> tree.Expr:
    return tree.Binary("-" if amount > 0 else "+", x, tree.Constant(abs(amount))) if amount else x
