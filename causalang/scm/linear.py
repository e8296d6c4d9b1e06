"""Closed forms for linear models, where all that matters is a weighted sum of noise terms.

Means and covariances need no more than that. Probabilities and evidence need normal noise: the
evidence may give the values of some normal sums, and a range for one. The mean of a comparison of
normal sums is its probability.
"""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse, unparse_all
from causalang.expr.evaluate import evaluate, leaves
from causalang.expr.operators import COMPARISONS
from causalang.lazy import Deferred
from causalang.messages import Message
from causalang.scm.distributions import FAMILIES, violations
from causalang.scm.mechanisms import Draw, Equation, ProbabilityTable, as_level, snapped
from causalang.scm.network import Network, Ref
from causalang.scm.query import NodeQuery, constant, overflow, summands
from causalang.scm.refusals import NotApplicable, giving_way, impossible

integrate = Deferred("scipy.integrate")
stats = Deferred("scipy.stats")

_ROUNDING = 1e-11  # relative to what a sum was made of, less than this is zero

ONE = "one"


class Noise(NamedTuple):
    """A term with mean 0, or with none if `has_mean` is false."""

    owner: str
    number: int
    sd: float
    is_normal: bool = False
    has_mean: bool = True
    draw: Hashable = None  # tells apart one variable's draws under different parameters


class Opaque(NamedTuple):
    """A part that is not linear. Two that are the same still cancel."""

    part: Hashable


LinearSum = dict[Any, float]
"""The weight of `ONE`, and of each node, `Noise` and `Opaque`."""


class LinearSums:
    """Writes expressions as weighted sums of independent noise terms, as far as they are such.

    The nodes of `whole` are not looked into, unless they are the same for all units.
    """

    def __init__(self, network: Network, nodes: Iterable[int], whole: Container[int] = ()) -> None:
        self.network = network
        self.fixed: dict[int, Any] = {}
        self._own: dict[int, LinearSum] = {}
        with giving_way():
            for node in nodes:
                value = self._node(node)
                if node in whole and isinstance(value, dict):
                    value = {Opaque(Ref(network.nodes[node].name, node)): 1.0}
                (self._own if isinstance(value, dict) else self.fixed)[node] = value

    def of(self, expr: tree.Expr) -> LinearSum:
        """The expression in terms of noise alone, by one pass back through the nodes."""
        value = self.read(expr)
        if isinstance(value, str | frozenset):
            raise NotApplicable
        total = dict(_as_sum(value))
        for node, own in reversed(self._own.items()):
            if weight := total.pop(node, 0):
                for term, factor in own.items():
                    total[term] = total.get(term, 0) + weight * factor
        if not all(map(math.isfinite, total.values())):
            raise NotApplicable
        return {term: weight for term, weight in total.items() if weight}

    def read(self, expr: tree.Expr) -> Any:
        """A `LinearSum` of nodes, or the value itself where it is the same for all units."""
        match expr:
            case tree.Constant(value):
                return value
            case Ref(node=node):
                return self.fixed.get(node, {node: 1.0})
            case Draw():
                return self._draw(expr)
            case tree.Binary("+" | "-" | "*" | "/"):
                return self._arithmetic(expr)
            case tree.Unary("-", operand):
                return self._arithmetic(tree.Binary("-", tree.Constant(0), operand))
            case tree.Conditional(then, test, otherwise) if self._is_fixed(test):
                holds = not self.read(tree.Unary("not", test))  # a text is refused
                return self.read(then if holds else otherwise)
        if self._is_fixed(expr):
            return evaluate(expr, lambda ref: self.fixed[ref.node])
        return {Opaque(expr): 1.0}

    def _is_fixed(self, expr: tree.Expr) -> bool:
        return all(isinstance(leaf, Ref) and leaf.node in self.fixed for leaf in leaves(expr))

    def _node(self, node: int) -> Any:
        name, mechanism, parents, _, value = self.network.nodes[node]
        if isinstance(mechanism, Equation):
            value = self.read(self.network.expression(node))
            return value if isinstance(value, dict) else as_level(snapped(value))
        if isinstance(mechanism, ProbabilityTable):
            return (
                {Opaque(node): 1.0}
                if parents
                else _pick(name, 0, mechanism.levels, mechanism.probabilities)
            )
        return value

    def _arithmetic(self, expr: tree.Binary) -> Any:
        left, right, sign = self.read(expr.left), self.read(expr.right), expr.operator
        if not (isinstance(left, dict) or isinstance(right, dict)):
            return evaluate(tree.Binary(sign, tree.Constant(left), tree.Constant(right)), leaves)
        if not all(isinstance(side, dict | int | float) for side in (left, right)):
            raise NotApplicable
        if sign in "+-":
            total = dict(_as_sum(left))
            for term, weight in _as_sum(right).items():
                total[term] = total.get(term, 0) + (weight if sign == "+" else -weight)
            return total
        if sign == "*" and not isinstance(left, dict):
            left, right = right, left
        if isinstance(right, dict) or (sign == "/" and not right):
            return {Opaque(expr): 1.0}
        return {term: w * right if sign == "*" else w / right for term, w in left.items()}

    def _draw(self, draw: Draw) -> LinearSum:
        if draw.name == "Normal" and not isinstance(sd := self.read(draw.args[1]), dict | str):
            mean = self.read(draw.args[0])
            if sd < 0 or isinstance(mean, str):
                raise NotApplicable
            return _as_sum(mean) | {Noise(draw.owner, draw.index, 1.0, is_normal=True): sd}
        if not all(map(self._is_fixed, draw.args)):
            return {Opaque(draw): 1.0}
        parameters = draw.parameters(lambda ref: self.fixed[ref.node])
        if violations(draw.name, parameters):
            raise NotApplicable
        if draw.name == "Choice":
            return _pick(draw.owner, draw.index, draw.levels, np.array(parameters), draw)
        with np.errstate(all="ignore"):
            mean, variance = map(float, FAMILIES[draw.name].moments(*parameters))
        noise = Noise(draw.owner, draw.index, math.sqrt(variance), False, mean == mean, draw)
        return {ONE: mean if noise.has_mean else 0, noise: 1.0}


def _pick(
    owner: str, index: int, levels: Any, probabilities: np.ndarray, draw: Hashable = None
) -> LinearSum:
    if isinstance(levels[0], str):
        return {Opaque((owner, index, draw)): 1.0}
    mean = float(np.average(levels, weights=probabilities))
    sd = math.sqrt(np.average((np.array(levels) - mean) ** 2, weights=probabilities))
    return {ONE: mean, Noise(owner, index, sd, draw=draw): 1.0}


def _as_sum(value: Any) -> LinearSum:
    return value if isinstance(value, dict) else {ONE: float(value)}


class StandardForm(NamedTuple):
    """`mean + loadings @ z`, for independent z of mean 0 and variance 1, and `slopes` on the
    values that were left open. `scale` is the size of what went into the mean."""

    mean: float
    loadings: np.ndarray
    slopes: np.ndarray
    scale: float


class Contradiction(Exception):
    """The evidence cannot all hold."""


class NoiseSpace:
    """The noise terms of some sums, and what has been learnt about them."""

    def __init__(self, sums: Iterable[LinearSum], open_values: int = 0) -> None:
        terms = dict.fromkeys(term for own in sums for term in own if isinstance(term, Noise))
        self.noises = list(terms)
        self._places = {noise: place for place, noise in enumerate(terms)}
        self._open = open_values
        self._known: list[StandardForm] = []  # each is zero; their loadings are orthonormal

    def form(self, own: LinearSum) -> StandardForm:
        """The sum, given all that is known. An infinite variance counts as 1 here."""
        loadings = np.zeros(len(self.noises))
        for term, weight in own.items():
            if term != ONE:
                loadings[self._places[term]] = weight * (term.sd if term.sd < math.inf else 1)
        mean, slopes, before = own.get(ONE, 0.0), np.zeros(self._open), np.abs(loadings)
        scale = abs(mean)
        for known in self._known:
            if overlap := float(loadings @ known.loadings):
                mean, slopes = mean - overlap * known.mean, slopes - overlap * known.slopes
                loadings -= overlap * known.loadings
                before = np.maximum(before, np.abs(overlap * known.loadings))
                scale += abs(overlap) * known.scale
        loadings[np.abs(loadings) <= _ROUNDING * before] = 0
        return StandardForm(mean, loadings, slopes, scale)

    def learn(self, own: LinearSum, open_value: int | None = None) -> None:
        """That the sum is zero, or else that it equals one of the open values."""
        mean, loadings, slopes, scale = self.form(own)
        if open_value is not None:
            slopes[open_value] -= 1
        if size := float(np.linalg.norm(loadings)):
            self._known.append(
                StandardForm(mean / size, loadings / size, slopes / size, scale / size)
            )
        elif open_value is None and abs(mean) > _ROUNDING * scale:
            raise Contradiction


class NormalRange(NamedTuple):
    """That `direction @ z`, which is standard normal, lies between two numbers."""

    direction: np.ndarray | None = None
    low: float = -math.inf
    high: float = math.inf

    def narrowed(self, positive: StandardForm) -> "NormalRange | None":
        """Where the form is above zero too, if it lies along the same direction."""
        mean, loadings, *_ = positive
        size = math.hypot(*loadings)  # whose squares could overflow
        direction = loadings / size if self.direction is None else self.direction
        along = float(loadings @ direction)
        if np.linalg.norm((loadings - along * direction) / size) > 1e-9:
            return None
        if along > 0:
            return NormalRange(direction, max(self.low, -mean / along), self.high)
        return NormalRange(direction, self.low, min(self.high, -mean / along))

    @property
    def probability(self) -> float:
        # Taken from the nearer tail, where small probabilities keep their digits.
        low, high = (-self.high, -self.low) if self.high < 0 else (self.low, self.high)
        return max(0.0, (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2)

    def mean(self, form: StandardForm) -> float:
        return form.mean + self._along(form) * self._moments()[0]

    def covariance(self, a: StandardForm, b: StandardForm) -> float:
        shrinkage = self._along(a) * self._along(b) * (1 - self._moments()[1])
        return float(a.loadings @ b.loadings) - shrinkage

    def _along(self, form: StandardForm) -> float:
        return 0.0 if self.direction is None else float(form.loadings @ self.direction)

    def _moments(self) -> tuple[float, float]:
        """The mean and variance of the truncated standard normal."""
        if self.direction is None:
            return 0.0, 1.0
        mean, variance = stats.truncnorm.stats(self.low, self.high)
        return float(mean), float(variance)


def ranges(first: NormalRange, positive: Iterable[StandardForm]) -> list[NormalRange]:
    """A range for each direction, within which all the forms are above zero."""
    found = [first]
    for form in positive:
        for place, known in enumerate([*found, NormalRange()]):
            if narrowed := known.narrowed(form):
                found[place : place + 1] = [narrowed]
                break
        if len(found) > 2:
            raise NotApplicable
    return found


def joint_probability(both: Sequence[NormalRange]) -> float:
    """Of one range, or of two: the second's probability, integrated along the rarer one."""
    outer, *rest = sorted(both, key=lambda own: own.probability)
    if not rest or not outer.probability:
        return outer.probability
    inner = rest[0]
    assert outer.direction is not None and inner.direction is not None
    slope = float(outer.direction @ inner.direction)
    sd = float(np.linalg.norm(inner.direction - slope * outer.direction))

    def density(z: float) -> float:
        given = NormalRange(None, (inner.low - slope * z) / sd, (inner.high - slope * z) / sd)
        return math.exp(-z * z / 2) / math.sqrt(2 * math.pi) * given.probability

    low, high = max(outer.low, min(outer.high, 0) - 12), min(outer.high, max(outer.low, 0) + 12)
    edges = ((end + k * sd) / slope for end in inner[1:] for k in (-8, 0, 8) if slope)
    bends = [z for z in edges if low < z < high]
    return float(
        integrate.quad(
            density, low, high, points=bends or None, epsabs=0, epsrel=1e-11, full_output=1
        )[0]
    )


class ClosedForm(NamedTuple):
    """The value is `value + slopes @ by`, where the query has `by`.

    `set_aside` tells that some conditions had no bearing on it, and may yet be impossible.
    """

    value: float
    slopes: Sequence[float]
    set_aside: bool


class _Comparison(NamedTuple):
    """That a normal sum is above zero, is zero, or is not."""

    sign: str
    own: LinearSum
    condition: tree.Binary


def solve_linear(query: NodeQuery) -> ClosedForm:
    if query.over:
        raise NotApplicable
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            closed = _LinearQuery(query).solve()
        except Contradiction:
            raise impossible(query.where) from None
    if not math.isfinite(closed.value):
        raise overflow(query)
    return closed


class _LinearQuery:
    """A query whose evidence is split into comparisons of normal sums, and what is set `aside`."""

    def __init__(self, query: NodeQuery) -> None:
        self.query = query
        self.sums = LinearSums(query.network, query.nodes)
        self.claims: list[_Comparison] = []
        self.aside: list[tree.Expr] = []
        for condition in query.where:
            claim = self._claim(condition)
            if claim is False:
                raise Contradiction
            if isinstance(claim, _Comparison):
                self.claims.append(claim)
            elif claim is None:
                self.aside.append(condition)
        if self.aside:
            self.aside += [claim.condition for claim in self.claims if claim.sign != "="]
            self.claims = [claim for claim in self.claims if claim.sign == "="]
        upstream = query.network.ancestors(self.aside)
        self.entangled = {query.network.nodes[node].name for node in upstream}

    def solve(self) -> ClosedForm:
        query = self.query
        if query.kind == "P":
            events = [self._claim(target) for target in query.targets]
            if None in events or query.by:
                raise NotApplicable
            claims = [event for event in events if isinstance(event, _Comparison)]
            self._condition([claim.own for claim in claims])
            return ClosedForm(self._probability(claims) * all(events), (), bool(self.aside))
        if query.kind == "E":
            return self._mean()
        targets = [self._linear(target) for target in query.targets]
        self._condition(targets)
        a, b = (self._form(own, 2) for own in (targets[0], targets[-1]))
        value = self.range.covariance(a, b)
        for which, form in enumerate((a, b) if query.kind == "Corr" else ()):
            if not form.loadings.any():
                raise constant(query, which)
            if not 0 < (variance := self.range.covariance(form, form)) < math.inf:
                raise NotApplicable
            value /= math.sqrt(variance)
        value = min(1, max(-1, value)) if query.kind == "Corr" else value
        return ClosedForm(value, [0] * len(query.by), bool(self.aside))

    def _mean(self) -> ClosedForm:
        """Of a linear part, of comparisons of normal sums, which count as 1 or 0, and of any
        products of two linear parts in the question itself."""
        query, products = self.query, []
        rest = self.sums.of(query.targets[0])
        for _, term in () if query.by else summands(query.targets[0]):
            if (sides := _sides(term)) and (weight := rest.pop(Opaque(term), 0)):
                products.append((weight, [self._linear(side) for side in sides]))
        parts = [] if query.by else [term.part for term in rest if isinstance(term, Opaque)]
        claims = {part: self._claim(part) for part in parts if isinstance(part, tree.Binary)}
        events = [
            (rest.pop(Opaque(part)), claim)
            for part, claim in claims.items()
            if isinstance(claim, _Comparison)
        ]
        factors = [side for _, sides in products for side in sides]
        is_heavy = any(term != ONE and term.sd == math.inf for own in factors for term in own)
        is_open = products and query.network.undetermined(query.nodes)
        if is_heavy or is_open or not _is_linear(rest):
            raise NotApplicable
        self._condition([rest, *factors, *(claim.own for _, claim in events)])
        form, mean = self._form(rest, 1), self.range.mean
        value = mean(form) + sum(weight * self._probability([claim]) for weight, claim in events)
        for weight, pair in products:
            a, b = (self._form(own, 2) for own in pair)
            value += weight * (self.range.covariance(a, b) + mean(a) * mean(b))
        return ClosedForm(value, form.slopes.tolist(), bool(self.aside))

    def _probability(self, claims: Sequence[_Comparison]) -> float:
        positive = self._undecided(claims, lambda own: self._form(own, 0))
        if positive is None:
            return 0.0
        return min(1, joint_probability(ranges(self.range, positive)) / self.range.probability)

    def _condition(self, targets: Sequence[LinearSum]) -> None:
        """Sets `space` and `range` to what the evidence says."""
        given = [self._linear(ref) for ref in self.query.by]
        if not all(map(_is_normal, given)):
            raise NotApplicable
        self.space = NoiseSpace([*targets, *given, *(c.own for c in self.claims)], len(given))
        for claim in self.claims:
            if claim.sign == "=":
                self.space.learn(claim.own)
        for number, own in enumerate(given):
            self.space.learn(own, number)
        others = [claim for claim in self.claims if claim.sign != "="]
        if others and given:
            raise NotApplicable
        positive = self._undecided(others, self.space.form)
        self.range, *more = ranges(NormalRange(), positive or ())
        if positive is None or self.range.low >= self.range.high:
            raise Contradiction
        if more or self.range.probability < 1e-290:
            raise NotApplicable

    def _undecided(
        self, claims: Sequence[_Comparison], form_of: Callable[[LinearSum], StandardForm]
    ) -> list[StandardForm] | None:
        """The forms that must be above zero, or None if one of the claims is surely false."""
        positive = []
        for sign, own, _ in claims:
            form = form_of(own)
            if form.loadings.any():
                positive += [form] * sign.startswith(">")
                holds = sign != "="
            else:
                holds = COMPARISONS[sign](form.mean * (abs(form.mean) > 1e-11 * form.scale), 0)
            if not holds:
                return None
        return positive

    def _form(self, own: LinearSum, moments: int) -> StandardForm:
        """The sum given the evidence, which must have so many finite moments."""
        form = self.space.form(own)
        for place in form.loadings.nonzero()[0]:
            noise = self.space.noises[place]
            if noise.owner in self.entangled:
                raise NotApplicable
            if moments == 2 and noise.sd == math.inf and self._is_one_sided():
                raise NotApplicable
            if (moments == 2 and noise.sd == math.inf) or not noise.has_mean:
                raise self._not_finite(noise, moments)
        return form

    def _is_one_sided(self) -> bool:
        """A covariance can be finite though one variance is not."""
        return self.query.kind == "Cov" and len(set(self.query.targets)) > 1

    def _not_finite(self, noise: Noise, moments: int) -> CausalError:
        assert isinstance(noise.draw, tree.Expr)
        asked = f"{self.query.kind}[{unparse_all(self.query.targets)}]"
        values = {"quantity": asked, "draw": unparse(noise.draw), "name": noise.owner}
        hint = Message(
            "a sample would show a number, but it would never settle; ask for a probability"
        )
        return CausalError(
            "not-finite",
            Message(
                "{quantity} is not finite: {draw}, in {name:name}, has no finite mean", **values
            )
            if moments == 1
            else Message(
                "{quantity} is not finite: {draw}, in {name:name}, has no finite variance", **values
            ),
            hint,
        )

    def _linear(self, expr: tree.Expr) -> LinearSum:
        own = self.sums.of(expr)
        if not _is_linear(own):
            raise NotApplicable
        return own

    def _claim(self, condition: tree.Expr) -> _Comparison | bool | None:
        """A condition as a claim, or its truth if that is fixed, or None if it is neither."""
        value = self.sums.read(condition)
        if isinstance(value, int | float):
            return bool(value)
        match condition:
            case tree.Binary("=" | "!=" | ">" | ">=" | "<" | "<=" as sign, left, right):
                if any(isinstance(self.sums.read(side), str) for side in (left, right)):
                    return None
                sides = (right, left) if "<" in sign else (left, right)
                own = self.sums.of(tree.Binary("-", *sides))
                if _is_normal(own):
                    return _Comparison(sign.replace("<", ">"), own, condition)
        return None


def _sides(term: tree.Expr) -> tuple[tree.Expr, ...]:
    """The two factors of a product or a square."""
    match term:
        case tree.Binary("*", left, right):
            return left, right
        case tree.Binary("^", base, tree.Constant(2)):
            return base, base
    return ()


def _is_linear(own: LinearSum) -> bool:
    return all(term == ONE or isinstance(term, Noise) for term in own)


def _is_normal(own: LinearSum) -> bool:
    return all(term == ONE or (isinstance(term, Noise) and term.is_normal) for term in own)
