"""Overlap (positivity), judged by what the answer rests on.

A unit has no counterpart in an arm if no unit there shares one of its levels, or if its chance of
that arm is slight and the arm has hardly a unit with so slight a one. The outcome models carry a
few such units. With more, or with a handful of weights, the estimate is refused.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import log, prod
from typing import NamedTuple, cast

import numpy as np

from causalang.data.column import Column
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.models import design_for
from causalang.estimation.plan import Checked, Detail, Plan
from causalang.estimation.propensity import Propensity
from causalang.estimation.sample import Range, Rows, Sample
from causalang.expr.batched import as_array, as_float, in_any_round, larger, smaller, sqrt
from causalang.expr.coding import level_codes
from causalang.messages import Message, Prose
from causalang.messages.names import format_literal, format_name, format_settings
from causalang.messages.numbers import format_number

_SLIGHT = 0.04  # of an arm's share of the units: a chance that is 0.02 between equal arms
_NEXT_TO_NONE = 0.004
_FEW = 5  # units of an arm, which cannot speak for all those with chances as slight as theirs
_MOST_SLIGHT = 0.05  # of the population, which is allowed however many the rows
_MOST_CARRIED = 0.1  # and which is never passed, however few
_MOST_RARE = 0.15  # of the population, in levels that are missing from an arm by luck
_STRAINED = 0.02  # of the units
_EXPECTED = 7.0  # units of an arm in a level, from which to find none is not luck
HANDFUL = 10  # units that an arm's weights must be worth, or else a fifth of the arm
_MOST_CELLS = 10_000  # with more, most are empty by luck
_BY_LUCK = 0.001  # the chance, over all cells, of a gap that is wrongly taken for a rule
LADDER = _SLIGHT * 10.0 ** (np.arange(-60, 1) / 10)
_OVERLAP = Message("overlap")


class _Reach(NamedTuple):
    """How well one arm covers the population. Those of blocks add up."""

    probabilities: Range  # of being treated, among the arm's own rows
    weights: np.ndarray  # their sum and that of their squares, as they are and capped
    own: np.ndarray  # the arm's units on each rung of the ladder of chances
    others: np.ndarray  # and the rest of the population
    rare: float


class _Judged(NamedTuple):
    reaches: dict[Group, _Reach]
    carried: dict[Group, float]
    problem: Message | None


def check_overlap(
    plan: Plan, sample: Sample, propensity: Propensity, is_weighted: bool = False
) -> Checked:
    """Refuses where the answer would rest on extrapolation, or on a handful of weights."""
    if sample.reader.resampling:
        return Checked([], [], {})
    reaches, carried, problem = _judge(plan, sample, propensity, is_weighted)
    ranges = [
        Message(
            "from {low:.3g} to {high:.3g} where {where}",
            low=reaches[arm].probabilities.low,
            high=reaches[arm].probabilities.high,
            where=_where(plan, arm),
        )
        for arm in ARMS
        if sample.sizes[arm]
    ]
    name = plan.estimand.arm_name("treated")
    found = Message("the chance of {name} runs {ranges:and}", name=name, ranges=ranges)
    worth = [
        Message(
            "the {size:,.0f} where {where} count as {effective:,.0f}",
            size=sample.units[arm],
            where=_where(plan, arm),
            effective=_effective(reaches[arm].weights[0]),
        )
        for arm in carried
    ]
    check = Message("{found}. Once weighted, {worth:and}", found=found, worth=worth)
    refusals = (
        [CausalError("overlap", problem, _way_forward(plan, sample, propensity))] if problem else []
    )
    checked = Checked([(Message("Overlap"), found)], [], {"overlap": check}, refusals)
    return with_carried(checked, plan, {} if problem else carried)


def with_carried(checked: Checked, plan: Plan, carried: Mapping[Group, float]) -> Checked:
    """Counts the units that have no counterpart in each arm."""
    counts = [
        Message(
            "{n:# unit has|# units have} no counterpart where {where}", n=n, where=_where(plan, arm)
        )
        for arm, n in carried.items()
        if in_any_round(n > 0)
    ]
    if not counts:
        return checked
    text = Message("{counts:and}; so few are left to the models", counts=counts)
    return checked._replace(
        details=[*checked.details, (Message("Carried"), text)],
        fields={"carried": round(sum(carried.values()))},
    )


def is_strained(overlap: Checked, sample: Sample) -> bool:
    """Whether so many units are carried that weights alone may well miss them."""
    return cast(int, (overlap.fields or {}).get("carried", 0)) > _STRAINED * sample.n


def most_carried(size: float) -> float:
    """The units of a population that can lie wholly outside an arm's reach. Were their effect off
    by a standard deviation of the outcome, that would move the answer by about half its error."""
    return smaller(sqrt(size), _MOST_CARRIED * size)


def beyond_reach(own: np.ndarray, others: np.ndarray, size: float) -> float:
    """The `others` whose chance is slighter than that of all but a few of an arm's `own` units, if
    they are too many to carry; else 0. Both are counted on the rungs of the `LADDER`."""
    beyond = others * (np.cumsum(own) < _FEW)
    slight, none = beyond.sum(), beyond @ (LADDER <= _NEXT_TO_NONE * 1.001)
    most_slight = smaller(larger(2 * sqrt(size), _MOST_SLIGHT * size), _MOST_CARRIED * size)
    return as_float(slight) if none > most_carried(size) or slight > most_slight else 0.0


def _judge(plan: Plan, sample: Sample, propensity: Propensity, is_weighted: bool) -> _Judged:
    estimand, size = plan.estimand, sample.sizes[plan.estimand.population]
    columns = [c for c in sample.table.columns(plan.adjust) if len(c.levels) > 1]
    shares = {arm: max(sample.sizes[arm], 1) / sample.sizes["everyone"] for arm in ARMS}
    levels = sample.sum(partial(_level_sizes, columns), _OVERLAP) if columns else []
    views = {
        arm: _View(propensity, arm, shares[arm], _absent(columns, levels, i, shares[arm]))
        for i, arm in enumerate(ARMS)
    }
    capped = propensity.capped(sample)
    reaches = sample.sum(
        lambda rows: {a: v.reach(capped, rows) for a, v in views.items()}, _OVERLAP
    )
    carried: dict[Group, float] = {a: 0.0 for a in estimand.signs if a != estimand.population}
    if estimand.is_tilted:
        decided = Message(
            "the adjusted variables all but decide {treatment:name}, so hardly any unit might have "
            "gone either way",
            treatment=estimand.treatment,
        )
        return _Judged(reaches, carried, None if has_common_range(sample, propensity) else decided)
    problems = []
    for arm in carried:
        reach = reaches[arm]
        carried[arm] = reach.others @ (np.cumsum(reach.own) == 0) + reach.rare
        most_rare = _MOST_RARE * size
        if beyond_reach(reach.own, reach.others, size) or reach.rare > most_rare:
            rungs = int((np.cumsum(reach.own) < _FEW).sum())
            slight = reach.others[:rungs].sum()
            highest = LADDER[rungs - 1] if slight and reach.rare <= most_rare else 0
            example = sample.sum(partial(views[arm].example, plan.adjust, highest))
            problems.append(no_counterpart(plan, arm, slight + reach.rare, example[min(example)]))
        elif gap := _empty_cells(sample, columns, views[arm]):
            if gap.is_rule and gap.units > most_carried(size):
                those = Message("those with {settings}", settings=gap.example)
                problems.append(no_counterpart(plan, arm, gap.units, those))
            if gap.is_rule or len(columns) == len(plan.adjust):
                carried[arm] = max(carried[arm], gap.units)
        effective = _effective(reach.weights[0 if plan.terms_named else 1])
        if is_weighted and effective < smaller(HANDFUL, sample.units[arm] / 5):
            problem = Message(
                "the answer would rest on a handful of weights: the {size:,.0f} units where "
                "{where} count as {effective:.2g}",
                size=sample.units[arm],
                where=_where(plan, arm),
                effective=effective,
            )
            problems.append(problem)
    return _Judged(reaches, carried, problems[0] if problems else None)


def _effective(sums: np.ndarray) -> float:
    return as_float(sums[0] ** 2 / sums[1]) if sums[1] else 0.0


def _codes(rows: Rows, column: Column) -> np.ndarray:
    return level_codes(rows.columns[column.name], column.levels)


def _level_sizes(columns: Sequence[Column], rows: Rows) -> list[np.ndarray]:
    """For each column, the units at each level: in the two arms, and in all."""
    amounts = [*(rows.counts * rows.member(arm) for arm in ARMS), rows.counts]
    coded = ((_codes(rows, column), len(column.levels)) for column in columns)
    return [as_array([np.bincount(codes, each, k) for each in amounts]) for codes, k in coded]


def _absent(
    columns: Sequence[Column], sizes: Sequence[np.ndarray], arm: int, share: float
) -> list[tuple[Column, np.ndarray]]:
    """Masks of the levels that are small enough to be missing from the arm by luck, and are."""
    masks = ((s[arm] == 0) & (s[2] > 0) & (s[2] * share < _EXPECTED) for s in sizes)
    return [(column, mask) for column, mask in zip(columns, masks, strict=True) if mask.any()]


@dataclass(frozen=True)
class _View:
    """The population as seen from one arm, which has a `share` of all the units."""

    propensity: Propensity
    arm: Group
    share: float
    absent: Sequence[tuple[Column, np.ndarray]]

    def _outside(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the population outside the arm: in the absent levels, and elsewhere."""
        outside = rows.member(self.propensity.population) > rows.member(self.arm)
        is_rare = np.zeros(len(rows), bool)
        for column, mask in self.absent:
            is_rare |= mask[_codes(rows, column)]
        return outside & is_rare, outside & ~is_rare

    def reach(self, capped: Propensity, rows: Rows) -> _Reach:
        propensity, member, counts = self.propensity, rows.member(self.arm), rows.counts
        chances = propensity.chance(rows, self.arm) / self.share
        low = np.flatnonzero(in_any_round(chances <= _SLIGHT))
        rungs, (is_rare, is_other) = np.searchsorted(LADDER, chances[low]), self._outside(rows)
        weights = propensity.weights(rows, self.arm)
        return _Reach(
            _range(propensity, self.arm, rows),
            as_array(
                [
                    [counts @ w, rows.squared_counts @ w**2]
                    for w in (weights, weights.clip(0, capped.caps[self.arm]))
                ]
            ),
            np.bincount(rungs, rows.block.frequencies[low] * member[low], len(LADDER) + 1)[:-1],
            np.bincount(rungs, counts[low] * is_other[low], len(LADDER) + 1)[:-1],
            counts @ is_rare,
        )

    def example(self, names: Sequence[str], highest: float, rows: Rows) -> dict[int, Message]:
        """A row with a chance up to `highest`, or else in an absent level, under its number."""
        is_rare, is_other = self._outside(rows)
        is_slight = self.propensity.chance(rows, self.arm) / self.share <= highest
        found = np.flatnonzero(is_other & is_slight if highest else is_rare)
        if not len(found):
            return {}
        row = found[0]
        rare = [column.name for column, mask in self.absent if mask[_codes(rows, column)[row]]]
        shown = rare or self._setting_apart(rows, row) or names
        return {int(rows.block.rows[row]): describe_row(rows, shown, row)}

    def _setting_apart(self, rows: Rows, row: int) -> list[str]:
        matrix = rows.matrix(self.propensity.design)
        offsets = matrix[row] - matrix.mean(axis=0)
        pulls = sum(np.abs(offsets * model.coefficients) for model in self.propensity.fits)
        return self.propensity.design.variables(np.asarray(pulls > np.max(pulls) / 4))


class _EmptyCells(NamedTuple):
    units: float
    example: str
    is_rule: bool


def _empty_cells(sample: Sample, columns: Sequence[Column], view: _View) -> _EmptyCells | None:
    """The units of the population whose cell has no row in the arm.

    A propensity model with no interactions gives such a cell a fair chance of the arm. Whether the
    gap is luck or a rule depends on how many units it expected there.
    """
    shape = [len(column.levels) for column in columns]
    if len(columns) < 2 or (count := prod(shape)) > _MOST_CELLS:
        return None

    def sums(rows: Rows) -> list[np.ndarray]:
        cells = np.ravel_multi_index([_codes(rows, column) for column in columns], shape)
        wanted, present = rows.member(view.propensity.population), rows.member(view.arm)
        amounts = wanted, present, view.propensity.chance(rows, view.arm)
        return [np.bincount(cells, rows.counts * amount, count) for amount in amounts]

    wanted, present, expected = sample.sum(sums, _OVERLAP)
    expected = np.where((wanted > 0) & (present == 0), expected, -1)
    is_rule = expected > log(count / _BY_LUCK)
    empty = is_rule if is_rule.any() else expected >= 0
    if not empty.any():
        return None
    worst = zip(columns, np.unravel_index(expected.argmax(), shape), strict=True)
    example = format_settings((c.name, c.label(c.levels[i])) for c, i in worst)
    return _EmptyCells(wanted[empty].sum(), example, bool(is_rule.any()))


def has_common_range(sample: Sample, propensity: Propensity) -> bool:
    """Whether some units lie in the range of propensities that both arms have, as the ATO needs."""
    ranges = sample.sum(lambda rows: [_range(propensity, arm, rows) for arm in ARMS], _OVERLAP)
    low, high = max(r.low for r in ranges) * (1 - 1e-9), min(r.high for r in ranges) * (1 + 1e-9)

    def inside(rows: Rows) -> float:
        p = propensity.fit.predict(rows)
        return float(rows.compared @ ((p >= low) & (p <= high)))

    return sample.sum(inside, _OVERLAP) >= min(HANDFUL, *(sample.sizes[arm] for arm in ARMS))


def _range(propensity: Propensity, arm: Group, rows: Rows) -> Range:
    chances, member = propensity.score(rows), rows.member(arm)
    return Range(as_float((chances + (1 - member)).min()), as_float((chances * member).max()))


def _way_forward(plan: Plan, sample: Sample, propensity: Propensity) -> Message:
    """It names only questions that have passed on these rows."""
    if not has_common_range(sample, propensity):
        return Message(
            "no adjustment can compare arms that have so little in common. It takes data in which "
            "like units got both treatments, or a design such as `iv` or `did`"
        )
    ways = list(_other_questions(plan, sample, propensity))
    if plan.terms_named:
        ways.append(Message("leave out `terms`, in case the model's form is at fault"))
    keep = Message("`keep` a range in which both arms occur")
    return Message("{ways:clauses}; or {last}", ways=ways, last=keep) if ways else keep


def _other_questions(plan: Plan, sample: Sample, propensity: Propensity) -> Iterator[Message]:
    estimand = plan.estimand

    def passes(kind: str) -> bool:
        other = plan.with_estimand(kind=kind)
        own = Propensity(other.estimand.population, propensity.fit)
        return _judge(other, sample, own, is_weighted=True).problem is None

    if estimand.kind in ("ATE", "ATT", "ATU"):
        yield Message(
            "ask for ATO({treatment:name}, {outcome}), the effect among those who might have gone "
            "either way",
            treatment=estimand.treatment,
            outcome=unparse(_as_asked(estimand.outcome)),
        )
    for kind in filter(passes, ("ATT", "ATU") if estimand.kind == "ATE" else ()):
        yield Message("ask for the {kind}, which does not need these units", kind=kind)


def _as_asked(outcome: tree.Expr) -> tree.Expr:
    """`balance` and `overlap` read only where the outcome is known, by the stand-in `y = y`."""
    match outcome:
        case tree.Binary("=", left, right) if left == right:
            return left
    return outcome


def overlap_population(plan: Plan, sample: Sample, propensity: Propensity) -> Checked:
    """Whom an ATO is about: the means in which they differ most from all the units."""
    design = design_for(sample, plan.adjust)

    def sums(rows: Rows) -> np.ndarray:
        matrix, tilt = rows.matrix(design), propensity.presence(rows).values
        counts = rows.compared
        return np.array([*(counts * tilt**k @ matrix for k in range(3)), counts @ matrix**2])

    totals = sample.sum(sums, _OVERLAP)
    everyone, tilted, _, squares = totals[:, 1:] / totals[:, :1]
    gaps = np.nan_to_num(np.abs(tilted - everyone) / np.sqrt(squares - everyone**2))
    labels, centres = design.labels[1:], design.centre[1:]
    means = [
        Message(
            "{label} averages {own:number} (in all, {all:number})",
            label=labels[i],
            own=tilted[i] + centres[i],
            all=everyone[i] + centres[i],
        )
        for i in np.argsort(-gaps.round(6), kind="stable")[:3]
    ]
    worth = _effective(totals[1:3, 0])
    about = Message(
        "those who might have gone either way, worth {worth:,.0f} of the {n:,.0f} units",
        worth=worth,
        n=totals[0, 0],
    )
    details: list[Detail] = [(Message("Describes"), about)]
    details += [(Message("Among them"), Message("{means:clauses}", means=means))] if means else []
    population = dict(zip(map(str, labels), (tilted + centres).tolist(), strict=True))
    return Checked(details, [], {}, fields={"population": population})


def no_counterpart(plan: Plan, arm: Group, count: float, example: Prose) -> Message:
    """The problem of units like `example`, of which there are next to none in an arm."""
    return Message(
        "{count:# unit has|# units have} no counterpart where {where}, so the data cannot say how "
        "they would fare there\nfor example: {example}",
        count=count,
        where=_where(plan, arm),
        example=example,
    )


def _where(plan: Plan, arm: Group) -> Prose:
    estimand = plan.estimand
    is_rest = arm == "control" and estimand.control is None
    return f"not ({estimand.arm_name('treated')})" if is_rest else estimand.arm_name(arm)


def describe_row(rows: Rows, names: Sequence[str], row: int) -> Message:
    """`row 7 of f.csv, with a = 1`."""
    values = ", ".join(f"{format_name(name)} = {_value(rows, name, row)}" for name in names[:6])
    return Message("{place}, with {values}", place=rows.block.place(row), values=values)


def _value(rows: Rows, name: str, row: int) -> str:
    column = rows.columns[name]
    if isinstance(column, np.ndarray):
        return format_number(float(column[row]))
    return format_literal(column.levels[column.codes[row]])
