"""Regression discontinuity: the effect at a cutoff, from the jump in the outcome there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import BEYOND_CHANCE, FAR_BEYOND_CHANCE
from causalang.estimation.criteria import without_effects
from causalang.estimation.models import covariance, design_for, is_category
from causalang.estimation.plan import (
    Assumption,
    Checked,
    Detail,
    Estimate,
    Options,
    Plan,
    method,
    option,
)
from causalang.estimation.sample import Rows, Sample, is_level
from causalang.estimation.thresholds import threshold_in
from causalang.expr.columns import is_missing
from causalang.graph.separation import leading_to
from causalang.graph.store import Graph
from causalang.messages import Message, Prose
from causalang.stats.bunching import Bunching, bunching, histogram
from causalang.stats.intervals import critical_value, p_value
from causalang.stats.local_polynomials import (
    VALUES_TO_CHOOSE,
    VALUES_TO_FIT,
    Bandwidths,
    Curve,
    Cutoff,
    Jump,
    jump,
)

WEAK = 10.0  # the squared z of the jump in the treatment, below which a ratio is refused
_FEWEST_UNITS = 5  # on a side, within the bandwidth
_NEARLY_NORMAL = 30  # degrees of freedom, from which the interval is the textbook one
_MOST_LEVELS = 20  # of a category that is checked for a jump
_SLIGHT = 0.01  # of a covariate's standard deviation: a jump that only the lines' bias makes
_BINS = 20  # on each side of a picture


@dataclass(frozen=True)
class RdOptions(Options):
    running: str | None = option(
        None, "column", Message("For `rd`: the number that has the cutoff, such as a score.")
    )
    cutoff: float | None = option(
        None, "number", Message("For `rd`: the value of `running` at which the treatment jumps.")
    )
    bandwidth: float | None = option(
        None,
        "number",
        Message(
            "For `rd`: how far from the cutoff rows are used. By default, that of least mean "
            "squared error."
        ),
    )
    covariates: tuple[str, ...] = ()  # those that should not jump
    adjusted: tuple[str, ...] = ()

    @property
    def for_precision(self) -> Sequence[str]:
        return self.adjusted

    @property
    def pretreatment(self) -> Sequence[str]:
        return self.columns

    @property
    def indices(self) -> Sequence[str]:
        return self.columns

    @property
    def assigned(self) -> Sequence[str]:
        return self.columns

    @property
    def json(self) -> dict[str, object]:
        return {"running": self.running, "cutoff": self.cutoff}


def by_cutoff(plan: Plan[RdOptions], graph: Graph) -> Plan:
    estimand, running, bandwidth = plan.estimand, plan.options.running, plan.options.bandwidth
    ends = estimand.treatments | estimand.outcomes
    if running is None or plan.options.cutoff is None or running in ends:
        problem = Message(
            "rd needs `running`, a number other than the treatment and the outcome, and its "
            "`cutoff`"
        )
        raise CausalError(
            "arguments", problem, Message("write `with running = score, cutoff = 60`")
        )
    if bandwidth is not None and bandwidth <= 0:
        problem = Message("the bandwidth must be above 0")
        raise CausalError("arguments", problem, Message("leave out `bandwidth`"))
    plan = without_effects(plan, graph, [running])
    options = replace(
        plan.options, covariates=_covariates(plan, graph, running), adjusted=plan.adjust
    )
    if unfit := set(plan.adjust).difference(options.covariates):
        problem = Message(
            "rd cannot adjust for {name:name}, which changes with the side of the cutoff",
            name=min(unfit),
        )
        raise CausalError("invalid-adjustment", problem, Message("leave it out of `adjust`"))
    reason = Message("units just below and just above the cutoff are alike, but for the treatment")
    return replace(plan, options=options, reason=reason)


def _covariates(plan: Plan, graph: Graph, running: str) -> tuple[str, ...]:
    """What only passes the cutoff on to the treatment, such as being eligible, jumps by design."""
    estimand, own = plan.estimand, {running} & set(graph)
    passes_on = graph.descendants(own) | (
        graph.ancestors(estimand.treatments) - graph.ancestors(own)
    )
    passes_on -= leading_to(graph, estimand.outcomes, estimand.treatments)
    later = graph.descendants(estimand.treatments | estimand.outcomes)
    return tuple(sorted(set(graph) - passes_on - later - own - graph.latent - graph.selected))


@method(
    Message(
        "Regression discontinuity: the jump in the outcome where `running` passes `cutoff`, over "
        "the jump in the treatment. It describes the units at the cutoff."
    ),
    title=Message("regression discontinuity"),
    assumptions={
        "continuity": Assumption(
            Message("Continuity"),
            Message("Nothing else that bears on the outcome jumps at the cutoff."),
            Message("The graph has no earlier variable whose jump could be checked."),
        ),
        "no_sorting": Assumption(
            Message("No sorting"), Message("Units cannot choose their side of the cutoff.")
        ),
        "monotonicity": Assumption(
            Message("Monotonicity"),
            Message("Passing the cutoff moves every unit's treatment the same way, if at all."),
        ),
    },
    model_options=("adjust",),
    options=RdOptions,
    estimands=("ATE",),
    criterion=by_cutoff,
    numeric=True,
    bootstrap=False,
    only_when_named=True,
)
def rd(plan: Plan[RdOptions], sample: Sample) -> Estimate:
    rows = sample.whole()
    cutoff = _cutoff(plan, sample)
    outcome, treatment = cutoff.curves(rows.y), cutoff.curves(rows.t)
    bandwidths = _bandwidths(plan, cutoff, outcome)
    is_sharp = _is_sharp(cutoff, rows.t, max(bandwidths))

    def jumps(widths: Bandwidths) -> tuple[Jump, Jump, np.ndarray]:
        """In the treatment and the outcome; and the response whose jump has their ratio's error."""
        t, y, curves = rows.t, rows.y, (treatment, outcome)
        if plan.adjust:
            covariates = rows.matrix(design_for(sample, plan.adjust))[:, 1:]
            t, y = (cutoff.without(covariates, each, widths.main) for each in (t, y))
            curves = cutoff.curves(t), cutoff.curves(y)
        first, second = _first_stage(plan, curves[0], widths), jump(curves[1], widths)
        return first, second, y - second.value / first.value * t

    if (plan.adjust or not is_sharp) and not plan.options.bandwidth:
        bandwidths = _bandwidths(plan, cutoff, cutoff.curves(jumps(bandwidths)[2]))
    first, second, response = jumps(bandwidths)
    ratio, scale = second.value / first.value, plan.estimand.dose_change / first.value
    value = scale * second.value
    centre = value + scale * (second.corrected - ratio * first.corrected)
    shares, errors, df = _errors(plan, sample, cutoff, response, bandwidths)
    se, robust_se = (abs(scale) * errors).tolist()
    reach, levels = critical_value(plan.common.level, df) * robust_se, sample.outcome_levels
    most = levels[1] - levels[0] if levels and not plan.estimand.numeric else inf
    low, high = np.clip([centre - reach, centre + reach], -most, most).tolist()
    density = bunching(cutoff)
    shown = {unparse(plan.estimand.outcome): outcome}
    shown |= {} if is_sharp else {plan.estimand.treatment: treatment}
    estimate = Estimate(
        value,
        scale * shares,
        se,
        interval=(low, high),
        p=p_value(centre / robust_se, df) if robust_se else float(not centre),
        label="LATE",
        among=_whom(plan, cutoff, is_sharp),
        fields={"bandwidth": bandwidths.main, "bias_bandwidth": bandwidths.bias, "sharp": is_sharp},
        chart=lambda: _chart(plan, cutoff, shown, bandwidths.main, density),
    )
    estimate.including(_describe(cutoff, bandwidths, centre))
    if df < _NEARLY_NORMAL:
        text = Message("widened, since few rows or clusters lie near the cutoff")
        estimate.details.append((Message("Interval"), text))
    estimate.including(_check_assignment(plan, first, is_sharp))
    estimate.including(_check_bunching(density))
    return estimate.including(_check_covariates(plan, sample, cutoff))


def _cutoff(plan: Plan[RdOptions], sample: Sample) -> Cutoff:
    running, at, rows = str(plan.options.running), plan.options.cutoff, sample.whole()
    assert at is not None
    if sample.column(running).is_text:
        problem = Message("{name:name} is not a number, so it has no cutoff", name=running)
        raise CausalError(
            "type", problem, Message("use a column of numbers; for dates, one that counts the days")
        )
    values, counts = np.asarray(rows.columns[running], float), rows.compared
    is_at = values == at
    if abs(at) < 1e6:  # a file may hold 0.7 in single precision
        is_at |= values == float(np.float32(at))
    offsets = np.where(is_at, 0, values - at)
    is_above = (offsets > 0) | (is_at & ~_belongs_below(offsets, rows.t, counts))
    if not (counts @ is_above and counts @ ~is_above):
        problem = Message(
            "{running:name} runs from {low:number} to {high:number}, so one side of the cutoff has "
            "no rows",
            running=running,
            low=values.min(),
            high=values.max(),
        )
        raise CausalError("cutoff", problem, Message("give `cutoff` in the units of `running`"))
    _check_place(plan, rows, is_above)
    factors = 1 if rows.factors is None else np.where(counts > 0, rows.factors, 1)
    cutoff = Cutoff(offsets, is_above, counts, np.where(counts > 0, counts / factors, 1))
    if (found := cutoff.values_within()) < (
        VALUES_TO_FIT if plan.options.bandwidth else VALUES_TO_CHOOSE
    ):
        problem = Message(
            "{running:name} has only {n:# value|# values} on one side of the cutoff",
            running=running,
            n=found,
        )
        advice = Message("rd needs 5 on each side, or 3 if you give `bandwidth`")
        raise CausalError("too-few-rows", problem, advice)
    return cutoff


def _check_place(plan: Plan[RdOptions], rows: Rows, is_above: np.ndarray) -> None:
    """Refuses a cutoff that lies elsewhere than the threshold that settles the treatment."""
    running, used = str(plan.options.running), rows.compared > 0
    values = np.asarray(rows.columns[running])[used]
    found = threshold_in(values, rows.t[used])
    if found and (is_above[used] != (values > found.below)).any():
        problem = Message(
            "{treatment:name} changes where {running:name} passes {found:literal}, and not at "
            "{cutoff:literal}",
            treatment=plan.estimand.treatment,
            running=running,
            found=found.cutoff,
            cutoff=plan.options.cutoff,
        )
        advice = Message(
            "write `cutoff = {found:literal}`; for a placebo cutoff, `bind` a treatment that "
            "changes there",
            found=found.cutoff,
        )
        raise CausalError("cutoff", problem, advice)


def _belongs_below(offsets: np.ndarray, treatment: np.ndarray, counts: np.ndarray) -> np.bool_:
    """Whether the rows right at the cutoff are treated like those below, as by `score > 60`."""
    at = (offsets == 0) & (counts > 0)
    sides = [(sign * offsets > 0) & (counts > 0) for sign in (-1, 1)]
    if not (at.any() and all(side.any() for side in sides)):
        return np.False_
    near = [s & (np.abs(offsets) <= np.quantile(np.abs(offsets[s]), 0.1)) for s in sides]
    own, below, above = (np.average(treatment[m], weights=counts[m]) for m in (at, *near))
    se = treatment[near[1]].std() * sqrt(1 / at.sum() + 1 / near[1].sum())
    return np.bool_(abs(own - above) > max(abs(own - below), 2.6 * se))


def _bandwidths(plan: Plan[RdOptions], cutoff: Cutoff, curves: Sequence[Curve]) -> Bandwidths:
    given = plan.options.bandwidth
    found = Bandwidths(given, given) if given else cutoff.bandwidths(curves)
    fewest = min(cutoff.units_within(found.main))
    if fewest < _FEWEST_UNITS or cutoff.values_within(found.main) < VALUES_TO_FIT:
        problem = Message(
            "within {bandwidth:number} of the cutoff, one side has too few rows or values of "
            "{running:name} to fit a curve",
            bandwidth=found.main,
            running=plan.options.running,
        )
        advice = Message("each side needs 5 rows and 3 values; widen `bandwidth`, or leave it out")
        raise CausalError("too-few-rows", problem, advice)
    return found


def _is_sharp(cutoff: Cutoff, treatment: np.ndarray, bandwidth: float) -> bool:
    near = (side.rows[np.abs(cutoff.offsets[side.rows]) < bandwidth] for side in cutoff.sides)
    return not any(np.ptp(treatment[rows]) for rows in near)


def _first_stage(plan: Plan[RdOptions], curves: Sequence[Curve], bandwidths: Bandwidths) -> Jump:
    found = jump(curves, bandwidths)
    if abs(found.value) <= 1e-9 * max(np.abs(curve.means).max() for curve in curves):
        raise _no_jump(plan, 0.0, 1.0)
    return found


def _no_jump(plan: Plan[RdOptions], size: float, p: float) -> CausalError:
    problem = Message(
        "{treatment:name} jumps by only {size:number} at the cutoff ({p:p}), too unclearly for the "
        "outcome's jump to be divided by it",
        treatment=plan.estimand.treatment,
        size=size,
        p=p,
    )
    advice = Message(
        "check `cutoff`; or ask for the effect of passing it, with `bind passed = {running:name} "
        ">= {cutoff:literal}; passed -> {treatment:name}` and that as the treatment",
        treatment=plan.estimand.treatment,
        running=plan.options.running,
        cutoff=plan.options.cutoff,
    )
    return CausalError("weak-cutoff", problem, advice)


def _errors(
    plan: Plan[RdOptions], sample: Sample, cutoff: Cutoff, response: np.ndarray, widths: Bandwidths
) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows' shares in the error of a jump, its plain and robust errors, and their df."""
    shares = cutoff.influence(response, widths, by_neighbours=True)
    errors = np.sqrt(cutoff.counts**2 / cutoff.units @ shares**2)
    if not sample.reader.cluster:
        df = cutoff.degrees_of_freedom(widths)
        return shares[:, 0], errors, df if df < _NEARLY_NORMAL else inf
    shares = cutoff.influence(response, widths, by_neighbours=False)
    clustered = np.sqrt(covariance(sample, shares).matrix.diagonal())
    clusters = np.asarray(sample.whole().clusters)
    near = [len(np.unique(clusters[side.rows[shares[side.rows, 0] != 0]])) for side in cutoff.sides]
    # A column that was found may be only a copy of `running`, whose few values say too little.
    least = errors if plan.assigned_by_group else 0
    return shares[:, 0], np.maximum(clustered, least), max(min(near) - 1, 1)


def _whom(plan: Plan[RdOptions], cutoff: Cutoff, is_sharp: bool) -> tuple[tree.Expr, ...]:
    """The conditions for being at the cutoff, and for being moved by it."""
    running, at = tree.Name(str(plan.options.running)), float(plan.options.cutoff or 0)
    below, above = (float(side.distances[0]) for side in cutoff.sides)
    reach = min(below, above) and max(below, above, cutoff.spread / 50)
    near = tree.Binary(
        "<=",
        tree.Call("abs", (tree.Binary("-", running, tree.Constant(at)),)),
        tree.Constant(reach),
    )
    taken = [
        tree.Call(plan.estimand.treatment, (tree.equals(running, value),), None, "[]")
        for value in (at - below, at + above)
    ]
    return (near,) if is_sharp else (near, tree.Binary("!=", *taken))


def _describe(cutoff: Cutoff, bandwidths: Bandwidths, centre: float) -> Checked:
    below, above = cutoff.units_within(bandwidths.main)
    window = Message(
        "{bandwidth:number}, which holds {below:,} rows below the cutoff and {above:,} above",
        bandwidth=bandwidths.main,
        below=below,
        above=above,
    )
    correction = Message(
        "the interval and p are centred on {centre:number}, which allows for the curves' bend",
        centre=centre,
    )
    details: list[Detail] = [
        (Message("Bandwidth"), window),
        (Message("Bias correction"), correction),
    ]
    return Checked(details, [], {}, (), {"n_below": below, "n_above": above})


def _check_assignment(plan: Plan[RdOptions], first: Jump, is_sharp: bool) -> Checked:
    names = {"running": plan.options.running, "cutoff": plan.options.cutoff}
    label, fields = Message("Effect for"), {"first_stage": first.value}
    if is_sharp:
        text = Message(
            "the units at {running:name} = {cutoff:number}, where the side settles the treatment "
            "(sharp)",
            **names,
        )
        checks = {"monotonicity": Message("the side settles the treatment")}
        return Checked([(label, text)], [], checks, (), fields)
    text = Message(
        "the units at {running:name} = {cutoff:number} that the cutoff moves (fuzzy): "
        "{treatment:name} jumps by {size:number} (standard error {se:number})",
        treatment=plan.estimand.treatment,
        size=first.value,
        se=first.se,
        **names,
    )
    refusals = []
    if first.value**2 < WEAK * first.se**2:
        refusals.append(_no_jump(plan, first.value, p_value(first.value / first.se)))
    return Checked([(label, text)], [], {}, refusals, fields)


def _check_bunching(found: Bunching | None) -> Checked:
    label = Message("Bunching")
    if found is None:
        text = Message("not checked: too few rows or values lie near the cutoff")
        return Checked([(label, text)], [], {"no_sorting": text}, (), {"density_p": None})
    text = Message(
        "{share:.0%} of the units at the cutoff lie just above it, where half would without "
        "sorting ({p:p})",
        share=found.above / (found.above + found.below or 1),
        p=found.p,
    )
    refusals = []
    if found.p < FAR_BEYOND_CHANCE:
        problem = Message("units bunch on one side of the cutoff: {found}", found=text)
        advice = Message(
            "`plot` this estimate to see it. Use a score from before anyone could change it; or "
            "`keep` a group that could not choose its side"
        )
        refusals.append(CausalError("bunching", problem, advice))
    return Checked([(label, text)], [], {"no_sorting": text}, refusals, {"density_p": found.p})


def _check_covariates(plan: Plan[RdOptions], sample: Sample, cutoff: Cutoff) -> Checked:
    """Each variable's least p, times the number of tests (Bonferroni)."""
    names = plan.options.covariates
    if not names:
        return Checked([], [], {})
    columns = Sample(sample.table, replace(sample.reader, carried=names)).whole().columns
    tests = []
    for name in names:
        known = cutoff.among(~is_missing(columns[name]))
        for values in _as_numbers(sample, name, columns[name]):
            with suppress(CausalError):  # too few rows have it
                if known.values_within() >= VALUES_TO_FIT:
                    tests.append((_p_of_jump(plan, sample, known, np.nan_to_num(values)), name))
    if not tests:
        return Checked([], [], {})
    each = {name: min(1.0, p * len(tests)) for p, name in sorted(tests, reverse=True)}
    worst = min(each, key=each.__getitem__)
    text, refusals = Message("no clear jump in {names:set} ({p:p})", names=each, p=each[worst]), []
    if each[worst] < BEYOND_CHANCE:
        text = Message("{name:name} jumps at the cutoff ({p:p})", name=worst, p=each[worst])
    if each[worst] < FAR_BEYOND_CHANCE:
        problem = Message("{found}, so the two sides differ in more than the treatment", found=text)
        advice = Message(
            "if the treatment affects {name:name}, say so in the graph: `{treatment:name} -> "
            "{name:name}`; else something more changes at this cutoff, and no estimate there can "
            "tell the two apart",
            name=worst,
            treatment=plan.estimand.treatment,
        )
        refusals.append(CausalError("covariate-jump", problem, advice))
    details: list[Detail] = [(Message("Covariates"), text)]
    return Checked(details, [], {"continuity": text}, refusals, {"covariate_p": each})


def _as_numbers(sample: Sample, name: str, values: np.ndarray) -> Iterator[np.ndarray]:
    column = sample.column(name)
    if not is_category(column):
        yield np.asarray(values, float)
    elif len(column.levels) <= _MOST_LEVELS:
        levels = column.levels[len(column.levels) == 2 :]
        yield from (is_level(values, level).astype(float) for level in levels)


def _p_of_jump(plan: Plan[RdOptions], sample: Sample, cutoff: Cutoff, values: np.ndarray) -> float:
    curves = cutoff.curves(values)
    bandwidths = _bandwidths(plan, cutoff, curves)
    found = jump(curves, bandwidths)
    if abs(found.corrected) <= _SLIGHT * values[cutoff.counts > 0].std() + 1e-9 * abs(values).max():
        return 1.0
    _, (_, se), df = _errors(plan, sample, cutoff, values, bandwidths)
    return p_value(found.corrected / se, df) if se else 0.0


def _chart(
    plan: Plan[RdOptions],
    cutoff: Cutoff,
    shown: Mapping[str, Sequence[Curve]],
    bandwidth: float,
    density: Bunching | None,
) -> Chart:
    """A panel for each jump; and one for the numbers of units, where they bunch."""
    panels = [_panel(plan, name, shown[name], bandwidth, 3 * cutoff.spread) for name in shown]
    if density and density.p < BEYOND_CHANCE:
        width, bins = histogram(cutoff, _BINS)
        below, above = (curve.means for curve in bins)
        edges = float(plan.options.cutoff or 0) + width * np.arange(-len(below), len(above) + 1)
        bars = Series("histogram", edges.tolist(), [*below[::-1].tolist(), *above.tolist()])
        panels.append(panels[0]._replace(y_label=Message("rows"), series=[bars]))
    title = Message("Regression discontinuity in {running:name}", running=plan.options.running)
    return Chart(title, panels)


def _panel(
    plan: Plan[RdOptions], name: Prose, curves: Sequence[Curve], bandwidth: float, reach: float
) -> Panel:
    """Means in bands of equal width, and each side's line as far as the bandwidth."""
    at, series = float(plan.options.cutoff or 0), []
    reach = min(max(reach, 2 * bandwidth), max(curve.distances[-1] for curve in curves))
    for sign, curve in zip((-1, 1), curves, strict=True):
        bins = np.minimum(curve.distances / reach * (_BINS - 1e-9), _BINS).astype(np.intp)
        weights, x, y = (
            np.bincount(bins, curve.weights * each)[:_BINS]
            for each in (1, curve.distances, curve.means)
        )
        places, means = (each[weights > 0] / weights[weights > 0] for each in (x, y))
        series.append(
            Series(
                "points", (at + sign * places).tolist(), means.tolist(), Message("mean in a band")
            )
        )
        ends = np.array([0, min(bandwidth, curve.distances[-1])])
        height, slope = curve.apply(curve.smoother(1, bandwidth))
        line = (at + sign * ends).tolist(), (height + slope * ends).tolist()
        series.append(Series("line", *line, Message("local line")))
    label = Message("mean {outcome}", outcome=name)
    return Panel(str(plan.options.running), label, series, [Reference("x", at, Message("cutoff"))])
