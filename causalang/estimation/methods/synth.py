"""Synthetic control: one treated unit against a blend of the others, with a placebo test.

This follows Abadie, Diamond and Hainmueller (2010), with the earlier outcomes as the predictors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import Movement
from causalang.estimation.panels import PanelOptions, by_units, in_subgroup, panel_of
from causalang.estimation.plan import Assumption, Checked, Detail, Estimate, Plan, method
from causalang.estimation.sample import Sample
from causalang.expr.columns import Texts
from causalang.expr.contrasts import Level
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stats.synthetic import Synthetic, blend, placebos

FEWEST_EARLIER = 3  # periods
MOST_UNITS = 5_000
_SHOWN_WEIGHT = 0.0005
_MOST_DRAWN = 100  # placebos
_WORST_DRAWN = 5  # times the treated unit's misfit


@dataclass(frozen=True)
class SynthOptions(PanelOptions):
    @property
    def narrows_treated(self) -> bool:
        return True


class Paths(NamedTuple):
    """Outcomes in the treated unit's periods, of which the first `earlier` precede its treatment,
    and those that are `asked` are averaged. The `incomplete` donors lack one, and are left out."""

    name: Level
    outcomes: np.ndarray
    donor_names: list[Level]
    donors: np.ndarray
    periods: list[Level]
    earlier: int
    asked: np.ndarray
    incomplete: list[Level]

    def ratio(self, found: Synthetic) -> float:
        return float(np.sqrt(np.mean(found.gaps[self.asked] ** 2)) / found.misfit)


def by_donors(plan: Plan[SynthOptions], graph: Graph) -> Plan:
    if not (plan.options.unit and plan.options.time) or plan.common.cluster:
        problem = Message("synth needs `unit` and `time`, and takes no `cluster`")
        raise CausalError("arguments", problem, Message("write `with unit = state, time = year`"))
    plan = by_units(replace(plan, adjust_named=True), graph)
    reason = Message("a blend that followed the unit before would have gone on following it")
    return replace(plan.with_common(cluster=""), reason=reason)


@method(
    Message(
        "Synthetic control, for the ATT of one treated unit: its mean gap from the blend of other "
        "units that best follows its earlier outcomes. It has a placebo test, and no interval."
    ),
    title=Message("synthetic control"),
    assumptions={
        "fit": Assumption(
            Message("A lasting likeness"),
            Message(
                "Untreated, the unit would have gone on following its blend: nothing else befell "
                "it, or its donors, at that time."
            ),
        ),
        "no_anticipation": Assumption(
            Message("No anticipation"), Message("The treatment has no effect before it starts.")
        ),
    },
    model_options=(),
    options=SynthOptions,
    estimands=("ATT",),
    criterion=by_donors,
    bootstrap=False,
    only_when_named=True,
)
def synth(plan: Plan[SynthOptions], sample: Sample) -> Estimate:
    paths = _paths(plan, sample)
    own = blend(paths.outcomes, paths.donors, paths.earlier)
    others = placebos(paths.donors, paths.earlier)
    rank = 1 + sum(paths.ratio(other) >= paths.ratio(own) for other in others)
    estimate = Estimate(
        float(own.gaps[paths.asked].mean()),
        se=math.nan,
        averaged=int(paths.asked.sum()),
        p=rank / (len(others) + 1),
        chart=lambda: _chart(plan, paths, own, others),
    )
    estimate.including(_describe(plan, paths, own, rank))
    return estimate.including(_check_fit(plan, paths, own, others))


def _paths(plan: Plan[SynthOptions], sample: Sample) -> Paths:
    panel, rows = panel_of(plan, sample), sample.whole()
    if panel.disorder:
        raise panel.disorder
    shape = int(panel.units.max()) + 1, int(panel.periods.max()) + 1
    _check_units(plan, panel.treated_units, shape[0])
    unit, start = int(panel.starts.argmin()), int(panel.starts.min())
    periods = np.unique(panel.periods[(panel.units == unit) & (panel.counts > 0)])
    used = np.isin(panel.periods, periods)
    cells = panel.units[used] * len(periods) + np.searchsorted(periods, panel.periods[used])
    counts, totals, treated = (
        np.bincount(cells, (panel.counts * each)[used], shape[0] * len(periods)).reshape(
            shape[0], -1
        )
        for each in (1, panel.outcome, panel.treatment * in_subgroup(plan, sample))
    )
    is_whole, is_other = counts.all(axis=1), np.arange(shape[0]) != unit
    names = _labels(
        sample, str(plan.options.unit), rows.columns[str(plan.options.unit)], panel.units
    )
    times = _labels(
        sample, str(plan.options.time), rows.columns[str(plan.options.time)], panel.periods
    )
    donors = np.flatnonzero(is_whole & is_other)
    paths = Paths(
        names[unit],
        totals[unit] / counts[unit],
        [names[k] for k in donors],
        totals[donors] / counts[donors],
        [times[k] for k in periods],
        int((periods < start).sum()),
        treated[unit] > 0,
        [names[k] for k in np.flatnonzero(~is_whole)],
    )
    if paths.earlier < FEWEST_EARLIER or len(donors) < 2:
        problem = Message(
            "synth needs {fewest} periods before the treatment, and 2 other units with an outcome "
            "in each of the treated unit's periods; here there are {earlier} and {donors}",
            fewest=FEWEST_EARLIER,
            earlier=paths.earlier,
            donors=len(donors),
        )
        raise CausalError("too-few-rows", problem, Message("use `via did`"))
    return paths


def _check_units(plan: Plan[SynthOptions], treated: int, units: int) -> None:
    if treated != 1:
        problem = Message("synth is for one treated unit, and {n:,} are treated", n=treated)
        advice = Message("use `via did`; or `keep` one of them, with the untreated units")
        raise CausalError("unsuited-method", problem, advice)
    if units > MOST_UNITS:
        problem = Message(
            "{unit:name} has {n:,} values, and the limit for synth is {most:,}",
            unit=plan.options.unit,
            n=units,
            most=MOST_UNITS,
        )
        raise CausalError("limit", problem, Message("`keep` the units that are most alike"))


def _labels(
    sample: Sample, name: str, values: np.ndarray | Texts, codes: np.ndarray
) -> list[Level]:
    """What each code stands for, as the table spells it."""
    first = np.unique(codes, return_index=True)[1]
    if isinstance(values, Texts):
        return [values.levels[code] for code in values.codes[first]]
    return [sample.column(name).label(value) for value in values[first]]


def _called(plan: Plan[SynthOptions], unit: Level) -> str:
    """`Texas`, or `city 14`."""
    return unit if isinstance(unit, str) else f"{plan.options.unit} {unit}"


def _describe(plan: Plan[SynthOptions], paths: Paths, own: Synthetic, rank: int) -> Checked:
    order = np.argsort(-own.weights, kind="stable")
    weights = {str(paths.donor_names[k]): float(own.weights[k]) for k in order}
    shown = [
        Message(
            "{unit} ({weight:.3f})", unit=_called(plan, paths.donor_names[k]), weight=own.weights[k]
        )
        for k in order
        if own.weights[k] >= min(_SHOWN_WEIGHT, own.weights.max())
    ]
    units = len(weights) + 1
    treated = Message(
        "{name} from {start}, against {n:# donor|# donors}",
        name=_called(plan, paths.name),
        start=paths.periods[paths.earlier],
        n=len(weights),
    )
    test = Message(
        "its gap is {ratio:,.1f} times as large after as before, which ranks {rank} of {units} "
        "when each donor is taken as treated",
        ratio=paths.ratio(own),
        rank=rank,
        units=units,
    )
    if own.is_exact:  # there is no earlier gap to speak of
        test = Message(
            "it ranks {rank} of {units} when each donor is taken as treated", rank=rank, units=units
        )
    details: list[Detail] = [
        (Message("Treated unit"), treated),
        (Message("Weights"), Message("{weights:and}", weights=shown)),
        (Message("Placebo test"), test),
    ]
    if paths.incomplete:
        names = [_called(plan, unit) for unit in paths.incomplete]
        text = Message("{units:and}, for lack of some periods", units=names)
        details.append((Message("Not donors"), text))
    gaps = [
        {
            "time": period,
            "actual": float(actual),
            "synthetic": float(actual - gap),
            "gap": float(gap),
        }
        for period, actual, gap in zip(paths.periods, paths.outcomes, own.gaps, strict=True)
    ]
    fields = {"weights": weights, "treated_unit": paths.name, "rank": rank, "gaps": gaps}
    return Checked(details, [], {}, (), fields | {"pre_rmspe": own.misfit * (not own.is_exact)})


def _check_fit(
    plan: Plan[SynthOptions], paths: Paths, own: Synthetic, others: Sequence[Synthetic]
) -> Checked:
    """Whether the earlier gaps have a level or a drift, which would pass for an effect. The
    placebos' mean gaps, and the unit's own noise, stand in for a standard error."""
    label = Message("Earlier fit")
    if own.is_exact:
        text = Message("exact in all {n} earlier periods", n=paths.earlier)
        warning = Message(
            "With so many donors for so few periods, an exact fit may be chance. Of the weights "
            "that fit, these are the most even."
        )
        return Checked([(label, text)], [warning], {"fit": text})
    gaps, times = own.gaps[: paths.earlier], np.arange(len(own.gaps))
    line = np.polyval(np.polyfit(times[: len(gaps)], gaps, 1), times)
    explained, left = np.sum(line[: len(gaps)] ** 2), np.sum((gaps - line[: len(gaps)]) ** 2)
    p = float((left / (left + explained)) ** ((len(gaps) - 2) / 2))  # of F with 2 and n - 2
    spread = 1.48 * np.median([abs(other.gaps[paths.asked].mean()) for other in others])
    shift = Movement(float(line[paths.asked].mean()), max(spread, math.sqrt(left / len(gaps))), p)
    text = Message(
        "a typical gap of {misfit:number} in the {n} earlier periods",
        misfit=own.misfit,
        n=paths.earlier,
    )
    refusals = []
    if shift.matters:
        problem = Message(
            "no blend of the other units follows {name} before its treatment ({p:p}), and that "
            "alone would make a gap of about {size:number}",
            name=_called(plan, paths.name),
            p=p,
            size=shift.size,
        )
        advice = Message(
            "`plot` this estimate to see it. If the unit differs only in size, use an outcome per "
            "head, or `via did`"
        )
        refusals.append(CausalError("poor-fit", problem, advice))
    return Checked([(label, text)], [], {"fit": text}, refusals)


def _chart(
    plan: Plan[SynthOptions], paths: Paths, own: Synthetic, others: Sequence[Synthetic]
) -> Chart:
    """The unit beside its blend; then its gap among the placebos' that fit about as well."""
    time, outcome = str(plan.options.time), unparse(plan.estimand.outcome)
    x = [float(period) for period in paths.periods if not isinstance(period, str)]
    axis: Message | str = time
    if len(x) < len(paths.periods):
        x = [float(k - paths.earlier) for k in range(len(paths.periods))]
        axis = Message("periods since the start")
    start = Reference("x", (x[paths.earlier - 1] + x[paths.earlier]) / 2, Message("start"))
    name = _called(plan, paths.name)
    lines = [
        Series("line", x, paths.outcomes.tolist(), name),
        Series("line", x, (paths.outcomes - own.gaps).tolist(), Message("synthetic control")),
    ]
    limit = _WORST_DRAWN * max(own.misfit, float(np.median([other.misfit for other in others])))
    drawn = [other for other in others if other.misfit <= limit]
    gaps = [
        Series("line", x, other.gaps.tolist(), Message("placebos"), faint=True)
        for other in drawn[:: math.ceil(len(drawn) / _MOST_DRAWN)]
    ]
    gaps.append(Series("line", x, own.gaps.tolist(), name))
    return Chart(
        Message("Synthetic control for {name}", name=name),
        [
            Panel(axis, outcome, lines, [start]),
            Panel(
                axis, Message("gap in {outcome}", outcome=outcome), gaps, [start, Reference("y", 0)]
            ),
        ],
    )
