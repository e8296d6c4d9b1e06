"""What a term must gain, as a chi-squared statistic, for a search to add it.

The first term costs what chance alone seldom gives to any term of its kind, so that straight lines
are left alone. Later ones cost less: they are likelier, and faint ones add up to a bias.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from math import comb, inf, log

from causalang.stats.basis import Predictor, Product, is_pair, variables_of
from causalang.stats.forms import Response

# Beyond twice the logarithm of the number of variables or pairs to choose from.
_CURVE, _KNOT, _PAIR, _COMPLEX = 8.0, 12.5, 8.0, 15.0
_RELIEF = 3.0  # off those, once any variable is known to bend
# In variables that are known to bend.
_NEXT_CURVE, _NEXT_KNOT, _NEXT_STEP, _NEXT_PAIR, _NEXT_COMPLEX = 3.0, 5.5, 8.5, 4.0, 8.0
_SPARING = 5.0  # on top of those
_DOSE_CURVE = 5.0  # a missed bend in the dose goes straight into the answer
_DOSE_STEP = 18.0  # and so does a false step
_FURTHER_KNOT = 4.0  # in one product
_WEIGHT = 1.5  # for each of the fitted weights of a blend
_STRATUM = 3.0  # for each one after the first, and for a second response
_LEAST = 3.0  # of a term that other evidence speaks for
_NOTABLE, _BY_CHANCE = 6.6, 0.02  # a gain, and twice the share of pairs that chance gives it
_MANY, _DENSE = 5, 3.0


class Costs:
    """A search for a treatment's terms `is_sparing`: one that chance gave it only spoils the
    overlap. `shortfalls` say by how much some terms missed their cost for an earlier response."""

    def __init__(
        self,
        response: Response,
        free: Sequence[Predictor],
        is_sparing: bool,
        shortfalls: Mapping[Product, float],
    ) -> None:
        self._response, self._free = response, len(free)
        self._surcharge, self._relief = (_SPARING, 0.0) if is_sparing else (0.0, _RELIEF)
        self._for_strata = _STRATUM * (len(response.strata) - 1)
        numbers = sum(not predictor.has_levels for predictor in free)
        levels = sum(len(p.plain(False)) for p in free if p.has_levels)
        self._for_variables = 2 * log(max(numbers, 1))
        self._for_pairs = 2 * log(max(comb(numbers + levels, 2), 1))
        self._if_dense = inf  # of a square or a pair, once many of them are known to matter
        self._caps = {p: max(gap + _STRATUM, _LEAST + 1) for p, gap in shortfalls.items()}

    def of(self, product: Product, bent: Set[int]) -> float:
        """With the variables that are known to be `bent`."""
        cost = self._by_kind(product, bent) + self._for_strata
        cost = min(cost, self._caps.get(product, inf), self._if_dense if is_pair(product) else inf)
        if effects := self._response.design_effects:
            cost *= min(effects.get(name, 1.0) for name in self._response.basis.sources(product))
        return cost

    def _by_kind(self, product: Product, bent: Set[int]) -> float:
        names, basis, shape = variables_of(product), self._response.basis, product[0]
        relief = self._relief if bent else 0.0
        if len(names) > 1:
            first, later = (_PAIR, _NEXT_PAIR) if is_pair(product) else (_COMPLEX, _NEXT_COMPLEX)
            again = 2 * log(len(bent)) + later + self._surcharge if names <= bent else inf
            knots = sum(shape.has_knot for shape in product)
            return min(self._for_pairs + first - relief, again) + _FURTHER_KNOT * max(knots - 1, 0)
        if basis.predictors[shape.variable].role == "dose":
            if not shape.has_knot:
                return _DOSE_CURVE
            if names <= bent:  # its spline has the faint bends already
                return _DOSE_STEP if shape.kind == "step" else _KNOT
            relief = 0.0
        if names <= bent:
            knot = _NEXT_STEP if shape.kind == "step" else _NEXT_KNOT
            return (knot if shape.has_knot else _NEXT_CURVE) + self._surcharge
        weights = _WEIGHT * len(basis.blends.get(shape.variable, ()))
        return self._for_variables + (_KNOT if shape.has_knot else _CURVE) + weights - relief

    @property
    def of_a_column(self) -> float:
        """For comparing two whole models."""
        return _NEXT_PAIR + self._for_strata

    def beyond(self, gain: float) -> float:
        """The gain that is as rare here as this one is in one stratum of independent units."""
        return (gain + self._for_strata) * self._response.design_effect

    def vouch_for(self, products: Iterable[Product]) -> None:
        """They pay together, though the first would not alone."""
        self._caps = self._caps | dict.fromkeys(products, _LEAST + self._for_strata)

    def weigh_density(self, present: Iterable[Product], gains: Mapping[Product, float]) -> None:
        """Many small products add up to a large bias. The more there are, the likelier the next."""
        notable = self.beyond(_NOTABLE)
        pairs = filter(is_pair, (*present, *(p for p, gain in gains.items() if gain > notable)))
        possible = comb(self._free + 1, 2)
        count = len({frozenset(variables_of(pair)) for pair in pairs}) - _BY_CHANCE * possible
        if count >= _MANY:
            self._if_dense = _DENSE + self._for_strata / _STRATUM + 3 * log(possible / count)
