"""Difference in differences: with one earlier measurement, or on a panel by imputation."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.unparse import unparse
from causalang.estimation.arm_means import ArmMean, adjusted_contrast, contrast, difference_in_means
from causalang.estimation.checks import BEYOND_CHANCE, FAR_BEYOND_CHANCE, enforce, shift_between
from causalang.estimation.estimands import Group
from causalang.estimation.imputation import EventStudy, Imputation, MeanGap
from causalang.estimation.methods.experiments import BeforeOptions
from causalang.estimation.methods.synth import FEWEST_EARLIER
from causalang.estimation.models import ForRows, design_for, fit_outcome
from causalang.estimation.panel_terms import for_panel
from causalang.estimation.panels import (
    PanelData,
    PanelOptions,
    by_units,
    check_unaffected,
    drifting,
    in_subgroup,
    panel_of,
)
from causalang.estimation.plan import (
    Assumption,
    ChosenTerms,
    Detail,
    Estimate,
    Plan,
    method,
    option,
)
from causalang.estimation.sample import Rows, Sample
from causalang.estimation.terms import for_adjustment
from causalang.graph.separation import directed_path
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.intervals import critical_value

FEW_UNITS = 10
MAX_UNIMPUTED_SHARE = 0.05


@dataclass(frozen=True)
class DidOptions(BeforeOptions, PanelOptions):
    by: str | None = option(
        None,
        ("event",),
        Message("For `did`: `event` gives a number for each period before and since the start."),
    )
    picked_by: str | None = None  # the graph's path from the earlier outcome to the treatment

    @property
    def narrows_treated(self) -> bool:
        return self.before is None


def by_trends(plan: Plan[DidOptions], graph: Graph) -> Plan:
    if plan.options.before is None and plan.options.unit and plan.options.time:
        return by_units(plan, graph)
    if plan.options.before is None or plan.options.unit or plan.options.time or plan.options.by:
        raise CausalError(
            "arguments",
            Message("`by = event` needs `unit` and `time`, and no `before`")
            if plan.options.by
            else Message("did needs either `unit` and `time`, or `before`"),
            Message(
                "with a row for each unit and period, write `with unit = id, time = year`; with "
                "one row a unit, name the earlier outcome: `with before = y0`"
            ),
        )
    if plan.options.before in graph and (
        route := directed_path(graph, [plan.options.before], plan.estimand.treatments)
    ):
        plan = replace(plan, options=replace(plan.options, picked_by=str(route)))
    reason = Message("the arms would have changed alike, which the graph cannot show")
    return check_unaffected(replace(plan, reason=reason), graph)


def _search(plan: Plan[DidOptions], sample: Sample) -> ChosenTerms:
    if plan.options.before:
        return for_adjustment(plan, _changes(plan, sample))
    return for_panel(plan, sample)


@method(
    Message(
        "Difference in differences, for the ATT. With `unit` and `time`, their effects are fitted "
        "on the untreated rows and the treated rows' gaps are averaged, which is right under "
        "staggered starts too. With `before`, the arms' changes are compared."
    ),
    title=Message("difference in differences"),
    assumptions={
        "parallel_trends": Assumption(
            Message("Parallel trends"),
            Message(
                "Untreated, the treated units would have changed as the others did. Their levels "
                "may differ, for any reason that stays the same."
            ),
        ),
        "no_anticipation": Assumption(
            Message("No anticipation"), Message("The treatment has no effect before it starts.")
        ),
    },
    options=DidOptions,
    estimands=("ATT",),
    criterion=by_trends,
    search=_search,
    only_when_named=True,
)
def did(plan: Plan[DidOptions], sample: Sample) -> Estimate:
    return compared_changes(plan, sample) if plan.options.before else imputed_gap(plan, sample)


def _changes(plan: Plan[DidOptions], sample: Sample) -> Sample:
    before = str(plan.options.before)
    if sample.column(before).is_text or sample.column(before).kind == "categorical":
        problem = Message(
            "{before:name} is not a number, so nothing can be subtracted", before=before
        )
        raise CausalError(
            "type", problem, Message("`before` names an earlier measurement of the outcome")
        )
    change = tree.Binary("-", plan.estimand.outcome, tree.Name(before))
    return Sample(sample.table, replace(sample.reader, outcomes=(change,)))


def compared_changes(plan: Plan[DidOptions], sample: Sample) -> Estimate:
    """With adjusted variables, this is the doubly robust form (Sant'Anna and Zhao 2020)."""
    estimand, before, changes = plan.estimand, str(plan.options.before), _changes(plan, sample)
    estimate = (
        adjusted_contrast(plan, changes, weighted=True, modelled=True)
        if plan.adjust
        else difference_in_means(plan, changes)
    )
    estimate.influence = partial(_on_changes, cast(ForRows, estimate.influence), before)
    arms = list(estimand.signs)
    totals = sample.sum(
        lambda rows: {
            arm: tuple(rows.counts * rows.member(arm) @ v for v in (rows.columns[before], rows.y))
            for arm in arms
        }
    )
    means = {arm: [float(total / sample.sizes[arm]) for total in totals[arm]] for arm in arms}
    moves = [
        Message(
            "{start:number} to {end:number} where {arm}",
            start=start,
            end=end,
            arm=estimand.arm_name(arm),
        )
        for arm, (start, end) in means.items()
    ]
    estimate.details.insert(
        0, (Message("Before and after"), Message("{moves:clauses}", moves=moves))
    )
    estimate.means = {}  # they are those of the changes
    estimate.fields["means"] = {
        arm: dict(zip(("before", "after"), means[arm], strict=True)) for arm in arms
    }
    estimate.checks["parallel_trends"] = Message(
        "not checked: one earlier measurement shows no trend"
    )
    if plan.options.picked_by and before not in plan.adjust and not sample.reader.resampling:
        estimate.refusals += _drifting_back(plan, sample, estimate)
    estimate.chart = lambda: _changes_chart(plan, means, estimate.value)
    return estimate


def _drifting_back(plan: Plan[DidOptions], sample: Sample, estimate: Estimate) -> list[CausalError]:
    """Regression to the mean, which shows as a gap from the estimate that adjusts for `before`."""
    given = replace(plan, adjust=(*plan.adjust, str(plan.options.before)))
    design = design_for(sample, given.adjust, plan.terms)
    control = ArmMean("control", "treated", fit_outcome(sample, design, "control"))
    other = contrast(given, sample, {"treated": ArmMean("treated", "treated"), "control": control})
    if not shift_between(sample, estimate, other).matters:
        return []
    problem = Message(
        "the earlier outcome decides the treatment ({route}), and units picked for being high or "
        "low drift back anyway, which breaks parallel trends",
        route=plan.options.picked_by,
    )
    advice = Message(
        "leave out `via did` and `before`, so that {before:name} is adjusted for",
        before=plan.options.before,
    )
    return [CausalError("parallel-trends", problem, advice)]


def _on_changes(influence: ForRows, before: str, rows: Rows) -> np.ndarray:
    """The influence will be asked about the rows of the sample, whose outcome is not the change."""
    changes = copy(rows)
    changes.outcomes = [rows.y - rows.columns[before]]
    return influence(changes)


def _changes_chart(plan: Plan[DidOptions], means: dict[Group, list[float]], effect: float) -> Chart:
    moments = [Message("before"), Message("after")]
    series = [
        Series("line", moments, values, plan.estimand.arm_name(arm))
        for arm, values in means.items()
    ]
    start, end = means["treated"]
    series.append(
        Series("line", moments, [start, end - effect], Message("the treated, had they not been"))
    )
    return Chart(
        Message("Difference in differences"),
        [Panel("", Message("mean {outcome}", outcome=unparse(plan.estimand.outcome)), series)],
    )


def imputed_gap(plan: Plan[DidOptions], sample: Sample) -> Estimate:
    panel = panel_of(plan, sample)
    treated = panel.treatment > 0
    imputation = Imputation(panel, ~treated)
    lapses = None
    if panel.lapsed.any() and not panel.disorder:
        imputation, lapses = _with_lapses(panel, sample, imputation)
    inside = in_subgroup(plan, sample)
    asked = treated & inside
    lost = _check_imputable(plan, panel, asked, imputation)
    asked &= imputation.imputable
    controls = None
    if plan.estimand.given:
        imputation, controls = _with_controls(panel, sample, imputation, asked, inside)
    gap = imputation.mean_gap(asked)
    estimate = gap.estimate
    if sample.reader.resampling:
        return estimate
    study = EventStudy(panel, imputation, asked)
    estimate.details += [_describe(plan, panel), *panel.details]
    estimate.details += [(Message("After treatment"), lapses)] if lapses else []
    estimate.details += [(Message("Controls"), controls)] if controls else []
    estimate.details += _few_clusters(gap)
    estimate.warnings += _lone_cluster(plan, gap)
    if _suits_synth(panel) and estimate.warnings:
        estimate.warnings[0] = Message(
            "{warning} `via synth` is made for one treated unit.", warning=estimate.warnings[0]
        )
    estimate.fields |= {"treated_units": panel.treated_units, "unimputed": round(lost)}
    if lost:
        estimate.details.append(
            (
                Message("Not imputed"),
                Message("{unimputed}, and are left out", unimputed=_unimputed(plan, lost)),
            )
        )
    if plan.options.by and panel.disorder:
        raise panel.disorder
    if error := panel.disorder:
        estimate.checks["parallel_trends"] = Message(
            "not checked: {problem}. To check them, {advice}",
            problem=error.problem,
            advice=error.advice,
        )
    else:
        _check_trends(plan, estimate, panel, study)
        estimate.chart = lambda: _chart(plan, study)
    if plan.options.by:
        gaps = study.leads | study.lags
        estimate.breakdown = {time: gap.estimate for time, gap in gaps.items()}
    estimate.details.append((Message("Earlier trends"), estimate.checks["parallel_trends"]))
    return estimate


def _with_lapses(
    panel: PanelData, sample: Sample, imputation: Imputation
) -> tuple[Imputation, Message]:
    """Rows after a unit's treatment has stopped serve as controls, unless its effect lingers."""
    strict = Imputation(panel, (panel.treatment == 0) & ~panel.lapsed)
    rows = (panel.treatment > 0) & strict.imputable & imputation.imputable
    if not rows.any():
        return imputation, Message(
            "the rows after it stops serve as controls, which is right only if its effect stops too"
        )
    usual, careful = (each.mean_gap(rows).estimate for each in (imputation, strict))
    shift = shift_between(sample, usual, careful)
    if not shift.matters:
        return imputation, Message(
            "the rows after it stops serve as controls; leaving them out changes little"
        )
    return strict, Message(
        "the rows after it stops are left out, since its effect lingers ({p:p}); as controls they "
        "would give {value:number}",
        p=shift.p,
        value=usual.value,
    )


def _with_controls(
    panel: PanelData,
    sample: Sample,
    imputation: Imputation,
    asked: np.ndarray,
    inside: np.ndarray,
) -> tuple[Imputation, Message]:
    """All the untreated rows serve a subgroup, unless its own show that it has its own trend."""
    everyone = Message("all the untreated rows, inside the subgroup or not")
    members = (np.bincount(panel.units, inside) > 0)[panel.units]
    fitted = imputation.fitted & members
    if not (fitted & ~np.isfinite(panel.since)).any() or members.all():
        return imputation, everyone
    own = Imputation(panel, fitted)
    if (asked & ~own.imputable).any():
        return imputation, everyone
    usual, careful = (each.mean_gap(asked).estimate for each in (imputation, own))
    if not (shift := shift_between(sample, usual, careful)).matters:
        return imputation, everyone
    return own, Message(
        "only the subgroup's, since it has a trend of its own ({p:p}); all of them would give "
        "{value:number}",
        p=shift.p,
        value=usual.value,
    )


def _suits_synth(panel: PanelData) -> bool:
    is_alone = panel.treated_units == 1 and len(panel.starts) > 2
    return bool(is_alone and panel.starts.min() >= FEWEST_EARLIER and not panel.disorder)


def _check_imputable(
    plan: Plan[DidOptions], panel: PanelData, asked: np.ndarray, imputation: Imputation
) -> float:
    lost, treated = panel.counts @ (asked & ~imputation.imputable), panel.counts @ asked
    problem = Message(
        "{unimputed}, so nothing says how they would have fared untreated",
        unimputed=_unimputed(plan, lost),
    )
    if lost == treated and not plan.estimand.given:
        name = format_name(plan.estimand.treatment)
        advice = Message(
            "{name} must be 1 only while a unit is treated, with some units still untreated then. "
            "From a group and a period, write `bind {name} = group * after`",
            name=name,
        )
        raise CausalError("overlap", problem, advice)
    if lost == treated:  # with `missing = drop`, a table goes on without this row
        advice = Message("`keep` the periods in which some unit is still untreated")
        raise CausalError(
            "no-rows" if plan.common.missing == "drop" else "overlap", problem, advice
        )
    if lost > MAX_UNIMPUTED_SHARE * treated and plan.common.missing != "drop":
        advice = Message(
            "`keep` the periods in which some unit is still untreated; or add `missing = drop` to "
            "the options, for the effect in the other treated rows"
        )
        raise CausalError("overlap", problem, advice)
    return float(lost)


def _check_trends(
    plan: Plan[DidOptions], estimate: Estimate, panel: PanelData, study: EventStudy
) -> None:
    p = study.pre_trend_p()
    estimate.fields["pre_trend_p"] = p
    if p is None:
        found = Message(
            "not checked: that takes two or more periods before the treatment, and several units"
        )
    else:
        n = len(study.leads)
        found = (
            Message("differ in the {n:# period|# periods} before the treatment ({p:p})", n=n, p=p)
            if p < BEYOND_CHANCE
            else Message(
                "show no clear difference in the {n:# period|# periods} before the treatment "
                "({p:p})",
                n=n,
                p=p,
            )
        )
        if p < FAR_BEYOND_CHANCE:
            advice = Message(
                "`plot` this estimate to see the drift. Then give the graph what sets these units "
                "apart, so that it gets a trend of its own; or `keep` controls that are more alike"
            )
            if _suits_synth(panel):
                advice = Message("for one treated unit, use `via synth`, which matches its trend")
            refusals = [drifting(p, advice)]
            if plan.options.by:  # which is how one looks at them
                estimate.warnings += enforce(refusals, check=False)
            else:
                estimate.refusals += refusals
    estimate.checks["parallel_trends"] = found


def _chart(plan: Plan[DidOptions], study: EventStudy) -> Chart:
    series = [
        _gaps(gaps, label, plan.common.level)
        for gaps, label in (
            (study.leads, Message("before (placebo)")),
            (study.lags, Message("while treated")),
        )
        if gaps
    ]
    marks = [Reference("y", 0), Reference("x", -0.5)]
    picture = Panel(
        Message("periods since the start"),
        Message("gap in {outcome}", outcome=unparse(plan.estimand.outcome)),
        series,
        marks,
    )
    return Chart(
        Message("Event study of {treatment:name}", treatment=plan.estimand.treatment), [picture]
    )


def _gaps(gaps: dict[int, MeanGap], label: Message, level: float) -> Series:
    values = np.array([gap.value for gap in gaps.values()])
    reach = np.nan_to_num([critical_value(level, gap.df) * gap.se for gap in gaps.values()])
    low, high = (values - reach).tolist(), (values + reach).tolist()
    return Series("points", list(gaps), values.tolist(), label, low, high)


def _unimputed(plan: Plan[DidOptions], count: float) -> Message:
    if plan.adjust:
        return Message(
            "{count:# treated row has|# treated rows have} no untreated row of the same "
            "{unit:name}, or none at the same {time:name}, or with the same adjusted values",
            count=count,
            unit=plan.options.unit,
            time=plan.options.time,
        )
    return Message(
        "{count:# treated row has|# treated rows have} no untreated row of the same {unit:name}, "
        "or none at the same {time:name}",
        count=count,
        unit=plan.options.unit,
        time=plan.options.time,
    )


def _describe(plan: Plan[DidOptions], panel: PanelData) -> Detail:
    units, periods = panel.units.max() + 1, panel.periods.max() + 1
    size = Message(
        "{units:# unit|# units} ({unit:name}) over {periods:# period|# periods}",
        units=units,
        unit=plan.options.unit,
        periods=periods,
    )
    if not panel.is_staggered or panel.start_times == 1:
        return Message("Panel"), Message(
            "{size}; {treated_units:,} treated", size=size, treated_units=panel.treated_units
        )
    return Message("Panel"), Message(
        "{size}; {treated_units:,} treated, starting at {start_times:,} different times",
        size=size,
        treated_units=panel.treated_units,
        start_times=panel.start_times,
    )


def _lone_cluster(plan: Plan[DidOptions], gap: MeanGap) -> list[Message]:
    by_unit = plan.common.cluster == plan.options.unit
    if math.isnan(gap.se):
        return [
            Message("With one treated unit and so few rows, nothing shows how large the error is.")
            if by_unit
            else Message(
                "With one treated cluster and so few rows, nothing shows how large the error is."
            )
        ]
    lone = _LONE_UNIT if by_unit else _LONE_CLUSTER
    return [] if gap.spread_from == "both" else [lone[gap.spread_from]]


def _few_clusters(gap: MeanGap) -> list[Detail]:
    few = min(filter(None, [gap.treated_clusters, gap.control_clusters]), default=FEW_UNITS)
    if gap.spread_from != "both" or math.isnan(gap.se) or few >= FEW_UNITS:
        return []
    return [
        (Message("Interval"), Message("allows for resting on only about {few} clusters", few=few))
    ]


_LONE_UNIT = {
    "rows": Message(
        "Only one unit is treated, against one other: too few for a clustered error. This one "
        "takes the rows as independent, so it leaves out any shock to a whole unit."
    ),
    "controls": Message(
        "Only one unit is treated: too few for a clustered error to hold. This one assumes that it "
        "is as noisy as the untreated units, and describes only the units at hand."
    ),
    "treated": Message(
        "Only one unit is untreated: too few for a clustered error to hold. This one assumes that "
        "it is as noisy as the treated units, and describes only the units at hand."
    ),
}
_LONE_CLUSTER = {
    "rows": Message(
        "Only one cluster is treated, against one other: too few for a clustered error. This one "
        "takes the rows as independent, so it leaves out any shock to a whole cluster."
    ),
    "controls": Message(
        "Only one cluster is treated: too few for a clustered error to hold. This one assumes that "
        "it is as noisy as the untreated clusters, and describes only the clusters at hand."
    ),
    "treated": Message(
        "Only one cluster is untreated: too few for a clustered error to hold. This one assumes "
        "that it is as noisy as the treated clusters, and describes only the clusters at hand."
    ),
}
