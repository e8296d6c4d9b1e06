"""Choosing the terms of a model from the data: curves, steps, products and categories.

The search is stepwise, in the manner of Friedman's (1991) adaptive regression splines. A round fits
the model (`forms`) and screens every candidate roughly (`screening`). The most promising are then
added and dropped by their exact gains (`stepwise`), against their `costs`.

It needs only sums over the rows, and no random numbers.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import combinations, combinations_with_replacement
from math import sqrt
from typing import NamedTuple

import numpy as np

from causalang.stats.basis import Predictor, Product, Shape, variables_of
from causalang.stats.costs import Costs
from causalang.stats.families import dense_families, fillers
from causalang.stats.forms import Form, Response
from causalang.stats.pursuit import pursue
from causalang.stats.screening import (
    Candidates,
    Scan,
    best_place,
    best_products,
    descending,
    screening_sums,
    step_sums,
)
from causalang.stats.stepwise import Stepwise

_MOST_TERMS = 80, 160  # that one model adds: the root of the number of units, within these
_UNITS_FOR_A_TERM = 8
_WITH_GRIDS = 1.25  # times as many
_MOST_ROUNDS, _TRIAL_ROUNDS = 10, 2
_LEAST_POOL, _POOL = 8, 48  # candidates that get an exact test in a round
_WORTH_TESTING = 0.6  # of its cost, that a term's rough gain must reach
_MOST_BLENDS = 3
_MOST_PARENTS = 16  # beside the added terms
_MOST_PAIRED = 8  # variables whose pairs and steps are parents, even with no effect of their own
_MOST_SQUARED = 4  # variables in a quadratic blend
_MOST_IN_A_ROW = 8  # knots of one variable in one round
_IN_A_FAMILY = 4.0  # a gain that counts towards taking all the terms of its kind
_SPLINE, _NEXT_SPLINE = 2.33, 1.28  # the z for a spline in a dose: alone, and beside other terms
# Terms that gain g in both models would have left a bias of g / sqrt(n) standard errors.
_WORTH_A_ROUND = 0.2
_EXACT = 30  # times its cost, that a term gains where no fainter one is likely to follow


class Selection(NamedTuple):
    """The added terms, the variables that are taken as categories, and the terms that came near
    their cost, with what they lacked. It `is_exact` where more rows would hardly change it,
    since its new terms have no knots and are far from faint. Its `kinks` are the hinges that were
    found in a dose, though a spline may have taken their place."""

    products: tuple[Product, ...] = ()
    codes: frozenset[int] = frozenset()
    shortfalls: Mapping[Product, float] = {}
    is_exact: bool = True
    kinks: tuple[Shape, ...] = ()


def select(
    response: Response,
    variables: Iterable[int],
    known: Selection,
    is_clustered: bool = False,
    is_sparing: bool = False,
) -> Selection:
    """What is `known` already, and what a response needs beyond that."""
    predictors = [response.basis.predictors[i] for i in variables]
    start = _Search(response, predictors, known, is_sparing)
    if is_clustered:
        plain = [(shape,) for predictor in start.free for shape in predictor.plain(False)]
        response.design_effects = start.form.design_effects(plain)
    best = _best(start)
    products, codes = (*best.given, *best.added), frozenset(best.codes)
    return Selection(products, codes, best.shortfalls, best.is_exact(known), best.kinks)


def _best(plain: "_Search") -> "_Search":
    """A blend draws a greedy search away from products that may fit better, so the two compete."""
    blended = plain.fork()
    plain.run(_TRIAL_ROUNDS)
    has_grown = len(plain.form.terms) > len(blended.form.terms)
    rival = plain.form if has_grown and plain.is_done else None
    for _ in range(_MOST_BLENDS):
        if not blended.seek_blend(blended.lines, rival):
            break
        blended.fit([*blended.given, *(p for blend in blended.blends for p in blend.grid(7))])
    if has_grown and len(bent := plain.most_bent()) > 1:
        pairs = list(combinations_with_replacement(bent, 2))
        blended.take_as_codes(plain.codes)
        blended.fit([*pairs, *(p for p in plain.added if plain.lacks(p, variables_of(bent)))])
        blended.seek_blend([*((line,) for line in bent), *pairs])
    best = plain
    if set(blended.blends) - set(plain.blends):
        blended.fit()
        blended.run(_TRIAL_ROUNDS)
        best = min(plain, blended, key=_Search.loss)
        best.blends = [b for b in blended.blends if best.lacks((b.line,), best.codes)]
    best.run(_MOST_ROUNDS - _TRIAL_ROUNDS)
    doses = (predictor for predictor in best.predictors if predictor.role == "dose")
    if spline := tuple(product for dose in doses for product in best.spline_for(dose)):
        known = Selection(spline, kinks=best.kinks)
        best = _Search(best.response, best.predictors, known, best.is_sparing)
        best.run(_MOST_ROUNDS)
    room = _WITH_GRIDS * best.most_terms - len(best.added) - len(best.given)
    best.given += fillers(best.form, best.added, best.leading(), best.codes, room)
    return best


class _Search:
    """Its `given` terms stay, and those that it has `added` may be dropped again."""

    def __init__(
        self,
        response: Response,
        predictors: Sequence[Predictor],
        known: Selection,
        is_sparing: bool,
    ) -> None:
        self.response, self.basis, self.predictors = response, response.basis, predictors
        self.free = [predictor for predictor in predictors if predictor.role != "held"]
        in_use = {shape.variable for product in known.products for shape in product}
        self.blends = [self.basis.predictors[i] for i in self.basis.blends if i in in_use]
        self.given, self.codes = list(known.products), set(known.codes)
        self.added: list[Product] = []
        self.dropped: set[Product] = set()
        self._known_kinks = known.kinks
        at_hand = {predictor.index for predictor in (*self.free, *self.blends)}
        self.leads = [product for product in known.shortfalls if variables_of(product) <= at_hand]
        self.shortfalls: dict[Product, float] = {}
        self.costs = Costs(response, self.free, is_sparing, known.shortfalls)
        most = np.clip(sqrt(response.n), *_MOST_TERMS)
        self.most_terms = min(most, response.sizes.min() / _UNITS_FOR_A_TERM)
        self.is_sparing, self.is_done = is_sparing, False
        self.starts: dict[Product, np.ndarray] = {}
        self.fit()

    def fit(self, terms: Sequence[Product] | None = None) -> None:
        base = [(shape,) for p in self.predictors for shape in p.base(p.index in self.codes)]
        terms = [*self.given, *self.added] if terms is None else terms
        self.form = Form(self.response, list(dict.fromkeys([(), *base, *terms])), self.starts)
        self.starts = self.form.by_term

    def fork(self) -> "_Search":
        other = copy(self)
        for name in ("given", "added", "codes", "blends", "costs"):
            setattr(other, name, copy(getattr(self, name)))
        return other

    def run(self, rounds: int) -> None:
        """From a fitted model, to one that no term is worth adding to."""
        for _ in range(rounds):
            if self.is_done:
                return
            gains, codes = self.screen()
            before = [*self.given, *self.added]
            if codes:
                self.take_as_codes(codes)
            else:
                surplus = self.step(self.pool(gains))
                if surplus < _WORTH_A_ROUND * sqrt(self.response.n):
                    self.is_done = not self.take_family(gains)
                if before == [*self.given, *self.added]:
                    return
            self.fit()
            if self.move_steps():
                self.fit()

    def is_exact(self, known: Selection) -> bool:
        own = [p for p in (*self.given, *self.added) if p not in known.products]
        if not own or not all(shape.is_straight for product in own for shape in product):
            return not own
        least = _EXACT * self.form.noise.mean() * max(self.costs.of(p, set()) for p in own)
        return bool(self.form.strengths[[self.form.terms.index(p) for p in own]].min() > least)

    def loss(self) -> float:
        """The deviance, and a cost for each column, each knot and each weight of a blend."""
        used = {shape.variable for product in self.added for shape in product}
        weights = sum(len(self.basis.blends.get(variable, ())) for variable in used)
        knots = sum(shape.has_knot for shape in set().union(*self.added))
        columns = len(self.form.terms) + weights + knots / 2
        return round(self.form.deviance() + self.costs.of_a_column * columns, 3)

    @property
    def bent(self) -> set[int]:
        return self.codes.union(*map(variables_of, [*self.given, *self.added]))

    @property
    def kinks(self) -> tuple[Shape, ...]:
        doses = {predictor.index for predictor in self.free if predictor.role == "dose"}
        hinges = (p[0] for p in self.added if len(p) == 1 and p[0].kind == "above")
        return (*self._known_kinks, *(hinge for hinge in hinges if hinge.variable in doses))

    @property
    def lines(self) -> list[Product]:
        numbers = (p for p in self.free if p.role == "number" and not p.has_levels)
        return [(p.line,) for p in numbers if p.index not in self.codes]

    def strongest(self, among: Collection[Product]) -> list[Product]:
        terms = (self.form.terms[i] for i in descending(self.form.strengths))
        return [product for product in terms if product in among]

    def leading(self) -> list[Predictor]:
        """The few variables with the strongest terms."""
        free = {predictor.index: predictor for predictor in self.free}
        found = (
            shape.variable for product in self.strongest(self.form.by_term) for shape in product
        )
        return [free[i] for i in dict.fromkeys(found) if i in free][:_MOST_PAIRED]

    def most_bent(self) -> tuple[Shape, ...]:
        """The lines of the few numbers that have the strongest added terms."""
        lines = {line.variable: line for (line,) in self.lines}
        terms = self.strongest({*self.added, *self.given})
        bent = dict.fromkeys(s.variable for p in terms for s in p if s.variable in lines)
        return tuple(sorted(lines[variable] for variable in list(bent)[:_MOST_SQUARED]))

    def lacks(self, product: Product, variables: Iterable[int]) -> bool:
        return self.basis.sources(product).isdisjoint(variables)

    def seek_blend(self, terms: Sequence[Product], rival: Form | None = None) -> bool:
        """Of some terms of the fitted model, unless a `rival` has followed the bend already."""
        # The outcome has had its search, so a faint bend in the treatment can leave little bias.
        least = _WORTH_A_ROUND / 2 * sqrt(self.response.n) * self.is_sparing
        if blend := pursue(self.form, terms, least, rival):
            self.blends.append(self.basis.add_blend(blend))
        return bool(blend)

    def spline_for(self, dose: Predictor) -> list[Product]:
        """A fixed quadratic spline to start again from, if the dose bends.

        A curve that just passes its tests can still be off by several standard errors at one dose.
        """
        if dose.has_levels:
            return []
        spline = dose.spline()
        own = [p for p in self.added if variables_of(p) == {dose.index}]
        if not own and self.form.joint_test(spline).z < (_NEXT_SPLINE if self.bent else _SPLINE):
            return []
        kinds = ("log", "above") if len(own) == 1 else ("log",)  # a spline would round off a kink
        return [*spline, *(p for p in own if len(p) == 1 and p[0].kind in kinds)]

    def take_as_codes(self, variables: Collection[int]) -> None:
        self.codes.update(variables)
        self.given = [product for product in self.given if self.lacks(product, variables)]
        self.added = [product for product in self.added if self.lacks(product, variables)]
        self.leads = [product for product in self.leads if self.lacks(product, variables)]
        self.blends = [blend for blend in self.blends if self.lacks((blend.line,), variables)]
        self.starts, self.shortfalls = {}, {}

    def candidates(self) -> Candidates:
        numbers = {p.index: p for p in self.free if not (p.has_levels or p.index in self.codes)}
        scans = [((), p.index) for p in (*numbers.values(), *self.blends)] + [
            (tuple(shape for shape in product if shape.variable != variable), variable)
            for product in self.added
            for variable in sorted(variables_of(product) & numbers.keys())
        ]
        plain = [(shape,) for p in self.free for shape in p.plain(p.index in self.codes)]
        coarse = [(shape,) for predictor in numbers.values() for shape in predictor.coarse]
        single = [product for product in (*self.given, *self.added) if len(product) == 1]
        binary = {predictor.index for predictor in self.free if predictor.is_binary}
        lines = {p for p in plain if p[0].kind == "line" or p[0].variable in binary}
        strongest = self.strongest(lines.union(p for p in (*self.given, *self.added) if len(p) < 3))
        paired = [product[0] for product in strongest if product in lines][:_MOST_PAIRED]
        leading = self.leading()
        numbered = {predictor.index for predictor in leading} & numbers.keys()
        levels = [(s,) for p in leading if p.index not in numbers for s in p.plain(True)]
        parents = [
            *strongest[: _MOST_PARENTS + len(self.added)],
            *(tuple(sorted(pair)) for pair in combinations(paired, 2)),
            *((shape, shape) for shape in paired if shape.kind == "line"),
            *(p for p in coarse if p[0].kind == "step" and p[0].variable in numbered),
            *levels[: 2 * _MOST_PARENTS if numbers else 0],
        ]
        return Candidates(
            list(dict.fromkeys(plain + single)),
            coarse,
            list(dict.fromkeys(parents)),
            list(dict.fromkeys(scans)),
        )

    def screen(self) -> tuple[dict[Product, float], list[int]]:
        """The rough gains of the most promising terms, and the variables that look like codes."""
        plain, coarse, parents, scans = candidates = self.candidates()
        terms = self.form.terms
        squares, of_pairs, of_parents, *bins = self.form.total(partial(screening_sums, candidates))
        noise, least = self.response.noise(squares, len(terms)), 1 if self.added else 4
        gains = best_products(parents, [*plain, *coarse], of_parents, noise, least, 2 * _POOL)
        gains |= best_products(plain, plain, of_pairs, noise, least, 2 * _POOL)
        codes = []
        for (parent, variable), sums in zip(scans, bins, strict=True):
            predictor = self.basis.predictors[variable]
            scan = Scan(self.basis, terms, parent, predictor, sums, noise)
            gains |= scan.gains
            effect = self.response.design_effects.get(variable, 1.0)
            if not parent and predictor.may_be_codes and scan.looks_like_codes(effect):
                codes.append(variable)
            elif not parent and predictor.role != "dose" and scan.is_rough(effect):
                gains |= self.knots_in_a_row(scan)
        self.costs.weigh_density([*self.given, *self.added], gains)
        return gains, codes

    def knots_in_a_row(self, scan: Scan) -> dict[Product, float]:
        """Several that pay together: the first step of a staircase gains less than the next."""
        bent, row, surplus, best = self.bent, dict[Product, float](), [0.0], 0
        while len(row) < _MOST_IN_A_ROW and len(row) - best < 3:
            worth = {p: g - self.costs.of(p, bent) for p, g in scan.gains.items() if p[0].has_knot}
            term = list(worth)[descending(list(worth.values()))[0]]
            if term in row:
                break
            row[term], bent = scan.gains[term], bent | variables_of(term)
            surplus.append(surplus[-1] + worth[term])
            best, scan = int(np.argmax(surplus)), scan.after(term)
        paying = dict(list(row.items())[:best])
        if paying and surplus[1] < 0:  # uneven noise must not be what pays for them
            test = self.form.joint_test(list(paying))
            if test.statistic > sum(paying.values()) - surplus[best]:
                self.costs.vouch_for(paying)
        return paying

    def take_family(self, gains: dict[Product, float]) -> bool:
        least, present = self.costs.beyond(_IN_A_FAMILY), {*self.given, *self.added}
        notable = [product for product, gain in gains.items() if gain > least]
        for family in dense_families(self.basis, self.lines, self.codes, present, notable):
            if 0 < len(set(family) - present) <= self.most_terms:
                self.given = list(dict.fromkeys([*self.given, *family]))
                self.added = [product for product in self.added if product not in family]
                return True
        return False

    def pool(self, gains: dict[Product, float]) -> list[Product]:
        """The terms for an exact test, whose work grows as the square of their number: the first
        few, and those that come near their cost once the clear ones are added."""
        bent, present = self.bent, set(self.form.terms)
        costs = {p: self.costs.of(p, bent) for p in gains if gains[p] > 1 and p not in present}
        new, worth = list(costs), [gains[product] / cost for product, cost in costs.items()]
        leads = [product for product in self.leads if product not in present]
        if not self.added and max(worth, default=0) < _WORTH_TESTING:
            return leads
        pool = [new[i] for i in descending(worth)[:_POOL]]
        bent = bent.union(*(variables_of(p) for p in pool if gains[p] > costs[p]))
        rest = (p for p in pool[_LEAST_POOL:] if gains[p] > _WORTH_TESTING * self.costs.of(p, bent))
        return [*pool[:_LEAST_POOL], *rest, *leads]

    def step(self, pool: Sequence[Product]) -> float:
        """Adds and drops terms while that pays. Returns what the new ones gained beyond costs."""
        self.shortfalls = {}
        if not pool:
            return 0
        bent = self.codes.union(*map(variables_of, self.given))
        stepwise = Stepwise(self.form, pool, self.added, self.dropped, self.costs, bent)
        stepwise.run(self.most_terms)
        self.added, self.dropped = stepwise.added, stepwise.dropped
        if not self.is_sparing:
            self.shortfalls = stepwise.shortfalls()
        return stepwise.surplus

    def move_steps(self) -> bool:
        """Puts each step where it now fits best, in all its terms. Returns whether any moved."""
        own = {shape for product in self.added for shape in product if shape.kind == "step"}
        steps = sorted(own.difference(*self.given))
        if not steps:
            return False
        squares, *binned = self.form.total(partial(step_sums, steps))
        noise = self.response.noise(squares, len(self.form.terms))
        moved: dict[Shape, Shape] = {}
        for step, sums in zip(steps, binned, strict=True):
            predictor = self.basis.predictors[step.variable]
            place = best_place(step, predictor, np.tensordot(1 / noise, sums, 1))
            if place != step and step.variable not in {shape.variable for shape in moved}:
                moved[step] = place
        renamed = {p: tuple(sorted(moved.get(shape, shape) for shape in p)) for p in self.added}
        self.starts = self.starts | {new: self.starts[old] for old, new in renamed.items()}
        self.added = [p for p in dict.fromkeys(renamed.values()) if p not in self.given]
        return bool(moved)
