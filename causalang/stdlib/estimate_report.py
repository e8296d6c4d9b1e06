"""What a person sees of an estimate: its report, and its assumptions under `why`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Outline, Table, Text
from causalang.dsl.results import Uncertain
from causalang.dsl.unparse import unparse, unparse_all
from causalang.estimation.cells import TableCell, describe_cell
from causalang.estimation.criteria import adjustment_for, judged_graphs
from causalang.estimation.inference import Inference, most_incomplete, rows_in_all
from causalang.estimation.missing import by_arm, lacking
from causalang.estimation.over_time import StageOptions
from causalang.estimation.plan import NO_TERMS, Assumption, ChosenTerms, Detail, Plan, Request
from causalang.estimation.smooth import CurveOptions
from causalang.expr.batched import isfinite
from causalang.expr.quantities import Quantity
from causalang.graph.lineage import with_scores_spelt_out
from causalang.graph.reasons import purpose
from causalang.interpreter.estimates import with_weights
from causalang.messages import Message, Prose
from causalang.messages.names import format_name, format_names, format_set
from causalang.messages.numbers import format_number

_MOST_WARNINGS = 5
_MOST_PARTS = 12
_MOST_EXPLAINED = 12


class EstimateRow(NamedTuple):
    cell: TableCell
    inference: Inference
    truth: float | None


@dataclass(frozen=True)
class Estimates:
    """All that was found for one question. A single number has one row, with an empty cell."""

    quantity: Quantity
    rows: Sequence[EstimateRow]
    level: float
    selected: Sequence[str]  # as they are written
    unplaced: Sequence[str]  # columns that rows were kept by, and that the graph says nothing of
    table: DataTable

    @property
    def name(self) -> str:
        return unparse(self.quantity.source)

    @property
    def columns(self) -> list[str]:
        """Those that tell its rows apart. A single number has none."""
        return list(self.quantity.columns or self.rows[0].cell)

    @property
    def plans(self) -> list[Plan]:
        return self.rows[0].inference.plans

    @property
    def terms(self) -> ChosenTerms:
        """Those that the data chose, for any of its numbers."""
        each = (leaf.estimate.terms for row in self.rows for leaf in row.inference.leaves())
        return reduce(ChosenTerms.beside, each, NO_TERMS)

    @property
    def written_terms(self) -> tuple[tree.Expr, ...]:
        return self.plans[0].terms if self.plans else ()

    @property
    def assumed_unaffected(self) -> list[str]:
        exempt = {name for plan in self.plans for name in plan.options.indices}
        is_causal = self.plans or is_effect(self)
        return [name for name in self.unplaced if is_causal and name not in exempt]

    @property
    def used_and_dropped(self) -> tuple[int, int]:
        return rows_in_all(self.quantity, ((row.cell, row.inference) for row in self.rows))

    @property
    def warnings(self) -> list[Message]:
        found: dict[Message, Message] = {}
        for cell, inference, _ in self.rows:
            for part in (inference, *inference.leaves()):
                for text in part.estimate.warnings:
                    found.setdefault(
                        text,
                        Message("For {cell}: {text}", cell=describe_cell(cell), text=text)
                        if self.quantity.columns and not self._is_shared(text)
                        else text,
                    )
        return list(found.values())

    def _is_shared(self, warning: Message) -> bool:
        """Whether all the rows have it from one sample."""
        return any(plan.options.narrows_treated for plan in self.plans) and all(
            warning in row.inference.estimate.warnings for row in self.rows
        )


def report(estimates: Estimates) -> Iterator[Block]:
    first = estimates.rows[0].inference
    if estimates.columns:
        yield Text(title(estimates), "answer")
        yield _table(estimates)
    else:
        yield Text(
            Message("{title} = {value:number}", title=title(estimates), value=first.value), "answer"
        )
    yield Details(list(_lines(estimates)))
    if first.parts and not estimates.quantity.columns and len(first.parts) <= _MOST_PARTS:
        parts = [[part.task.name, part.value, or_blank(part.se)] for part in first.parts]
        yield Table([Message("part"), Message("estimate"), Message("se")], parts)
    yield from _remarks(estimates)


def title(estimates: Estimates) -> Prose:
    if any(plan.association for plan in estimates.plans):
        return Message("Association, in place of {name}", name=estimates.name)
    if any(row.inference.refusals for row in estimates.rows):
        return Message("Refused number, in place of {name}", name=estimates.name)
    label = estimates.rows[0].inference.estimate.label
    return (
        Message("{label}, in place of {name}", label=label, name=estimates.name)
        if label
        else estimates.name
    )


def _lines(estimates: Estimates) -> Iterator[Detail]:
    _, inference, truth = estimates.rows[0]
    is_single = not estimates.columns
    if is_single:
        yield (
            Message("{level:percent} interval", level=estimates.level),
            _interval(inference, is_effect(estimates)),
        )
        if truth is not None and not inference.has_interval:
            yield Message("True value"), format_truth(truth)
        elif truth is not None:
            value, is_inside = format_truth(truth), inference.low <= truth <= inference.high
            yield (
                Message("True value"),
                (
                    Message("{value}, inside the interval", value=value)
                    if is_inside
                    else Message("{value}, outside the interval", value=value)
                ),
            )
    yield from dict.fromkeys(line for plan in estimates.plans for line in _plan_lines(plan))
    if words := estimates.terms.words:
        yield Message("Terms added"), Message("{terms:and}", terms=words)
    if is_single and (straight := inference.estimate.straight) is not None:
        yield Message("Straight lines"), Message("would give {value:number}", value=straight)
    yield Message("Rows"), with_weights(_rows(estimates), estimates.table)
    if estimates.selected:
        yield (
            Message("Describes"),
            Message("the kept units only ({selected:list})", selected=estimates.selected),
        )
    if estimates.assumed_unaffected:
        names = [format_name(name) for name in estimates.assumed_unaffected]
        yield (
            Message("Assumes"),
            Message(
                "that neither treatment nor outcome affects {names:list}, which the graph lacks",
                names=names,
            ),
        )
    if cluster := inference.sample.reader.cluster:
        yield Message("Clusters"), _clusters(cluster, inference, is_single)
    if is_single and (plan := inference.plan) and inference.estimate.means:
        means = [
            Message("{mean:number} under {arm}", mean=mean, arm=plan.estimand.arm_name(arm))
            for arm, mean in inference.estimate.means.items()
        ]
        yield Message("Mean outcome"), Message("{means:list}", means=means)
    if not estimates.quantity.columns:
        yield from inference.estimate.details
    if inference.parts or estimates.quantity.columns:
        yield from dict.fromkeys(line for plan in estimates.plans for line in plan.found.details)
    if inference.bootstrap:
        yield Message("Bootstrap"), inference.bootstrap


def _clusters(cluster: str, inference: Inference, is_single: bool) -> Prose:
    text: Prose = format_name(cluster)
    if inference.clusters and is_single:
        text = Message(
            "{clusters:,} values of {cluster:name}", clusters=inference.clusters, cluster=cluster
        )
    if assigned := next(filter(None, (plan.assigned_by_group for plan in inference.plans)), None):
        return Message(
            "{clusters}: {name:name} never varies within one, so it was assigned by group, and the "
            "error allows for that",
            clusters=text,
            name=assigned,
        )
    if all(cluster not in leaf.sample.reader.required for leaf in inference.leaves()):
        return Message(
            "{clusters}: the rows of each are alike, and the error allows for that", clusters=text
        )
    return text


def number_along(estimates: Estimates) -> str | None:
    """The column of a causal table that is a dose, or the number along which a curve runs."""
    for plan in estimates.plans[:1]:
        is_curve = isinstance(plan.options, CurveOptions)
        for name in plan.options.columns if is_curve else plan.estimand.doses:
            if name in estimates.quantity.columns:
                return name
    return None


def is_effect(estimates: Estimates) -> bool:
    """Whether it matters how far the number is from 0."""
    plan = estimates.rows[0].inference.plan
    source = estimates.quantity.source
    is_difference = isinstance(source, tree.Binary) and source.operator == "-"
    return is_difference or bool(plan and plan.estimand.is_contrast)


def _interval(inference: Inference, with_p: bool) -> Message:
    if inference.se == 0 and not inference.has_interval:
        return Message("none, since the outcome is the same in every row")
    if not isfinite(inference.se) and isfinite(inference.p):
        return Message("none for a single unit; its test gives {p:p}", p=inference.p)
    if not isfinite(inference.se) and inference.clusters:
        return Message("none, since the clusters are too few to show how they vary")
    if not isfinite(inference.se):
        return Message("none, since the rows are too few to show how they vary")
    ends = (
        Message("{low:number} to {high:number}", low=inference.low, high=inference.high)
        if isfinite(inference.high)
        else Message("unbounded")
    )
    if inference.interval.null:
        return Message(
            "{ends} (standard error {se:number}; against a ratio of 1, {p:p})",
            ends=ends,
            se=inference.se,
            p=inference.p,
        )
    if with_p:
        return Message(
            "{ends} (standard error {se:number}, {p:p})", ends=ends, se=inference.se, p=inference.p
        )
    return Message("{ends} (standard error {se:number})", ends=ends, se=inference.se)


def _plan_lines(plan: Plan) -> Iterator[Detail]:
    method = plan.method
    if plan.estimand.is_contrast:
        yield Message("Contrast"), contrast_of(plan)
    yield Message("Method"), Message("{title} ({name})", title=method.title, name=method.name)
    if method.grounds:
        yield method.grounds(plan)
    elif method.adjusts:
        yield (
            Message("Adjusted for"),
            plan.with_reason(format_set(plan.adjust) if plan.adjust else Message("nothing")),
        )
    elif plan.reason and not plan.association:
        yield Message("Grounds"), plan.reason
    if plan.adjust and not method.adjusts:
        yield Message("Given"), format_set(plan.adjust)
    if plan.terms_named:
        terms = unparse_all(plan.terms) or Message("straight lines alone")
        yield Message("Terms"), Message("your own, so not checked: {terms}", terms=terms)


def contrast_of(plan: Plan) -> Message:
    estimand = plan.estimand
    if estimand.treated is None:
        return Message(
            "one more unit of {treatment:name} for everyone", treatment=estimand.treatment
        )
    treated, control = map(estimand.arm_name, estimand.signs)
    if estimand.population == "everyone":
        return Message("{treated} against {control}", treated=treated, control=control)
    return Message(
        "{treated} against {control}, among the units with {arm}",
        treated=treated,
        control=control,
        arm=estimand.arm_name(estimand.population),
    )


def _rows(estimates: Estimates) -> Message:
    inference = estimates.rows[0].inference
    plan = None if estimates.quantity.columns else inference.plan
    used, dropped = estimates.used_and_dropped
    text = Message("{used:,} used", used=used)
    text = by_arm(text, inference.sample.units, plan) if plan else text
    if not dropped:
        return text
    worst = most_incomplete(row.inference for row in estimates.rows)
    text = Message(
        "{text}; {dropped:,} left out for lack of {lacking:either}",
        text=text,
        dropped=dropped,
        lacking=lacking(worst),
    )
    return by_arm(text, inference.sample.census.dropped, plan)


def number_headings(level: float) -> list[Message]:
    return [
        Message("estimate"),
        Message("se"),
        Message("{level:percent} low", level=level),
        Message("high"),
        Message("rows"),
    ]


def number_cells(inference: Inference, in_table: bool = False) -> list[float | None]:
    return [
        inference.value,
        *map(or_blank, (inference.se, inference.low, inference.high)),
        inference.described if in_table else inference.used,
    ]


def _table(estimates: Estimates) -> Table:
    has_truth = any(row.truth is not None for row in estimates.rows)
    columns: list[Prose] = [
        *(estimates.quantity.columns or [Message("event")]),  # the one value of `by`
        *number_headings(estimates.level),
        *[Message("truth")] * has_truth,
    ]
    rows = [
        [*cell.values(), *number_cells(inference, True), *[truth] * has_truth]
        for cell, inference, truth in estimates.rows
    ]
    return Table(columns, rows)


def _remarks(estimates: Estimates) -> Iterator[Text]:
    plans, inference = estimates.plans, estimates.rows[0].inference
    for reason in dict.fromkeys(plan.objection.problem for plan in plans if plan.objection):
        yield Text(
            Message("This is an association, not an effect: {reason}.", reason=reason), "warning"
        )
    warnings = estimates.warnings
    yield from (Text(text, "warning") for text in warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        yield Text(
            Message("And {n:# more warning|# more warnings}.", n=len(warnings) - _MOST_WARNINGS),
            "note",
        )
    if any(plan.placebo for plan in plans):
        yield Text(_placebo(estimates), "note")
    notes = (note for leaf in inference.leaves() for note in leaf.estimate.notes)
    yield from (Text(note, "note") for note in dict.fromkeys(notes))
    for method in {p.method.name: p.method for p in plans if p.method.only_when_named}.values():
        assumed = [assumption.statement for assumption in method.assumptions.values()]
        yield Text(
            Message(
                "Beyond the graph, {name} assumes: {assumed:sentences}",
                name=method.name,
                assumed=assumed,
            ),
            "note",
        )
    if codes := _codes(estimates):
        yield Text(
            Message(
                "Taken as categories, since they hold only a few whole numbers: {codes:list}. For "
                "a number, declare `var {codes2}: numeric`.",
                codes=codes,
                codes2=codes[0],
            ),
            "note",
        )


def _placebo(estimates: Estimates) -> Message:
    text = Message(
        "This is a test of the graph, which has no causal path here and so says there is no effect."
    )
    inference = estimates.rows[0].inference
    if estimates.columns or not inference.plan or len(inference.plan.estimand.signs) == 1:
        return text
    if inference.low <= 0 <= inference.high:
        return Message("{text} The data agree.", text=text)
    return Message(
        "{text} The data disagree: unless that is chance, the arms differed already, or an arrow "
        "is missing.",
        text=text,
    )


def _codes(estimates: Estimates) -> list[str]:
    sample = estimates.rows[0].inference.sample
    names = sorted({name for plan in estimates.plans for name in plan.adjust})
    return [format_name(name) for name in names if sample.column(name).kind == "codes"]


def format_truth(truth: float) -> Prose:
    """One that had to be sampled is not exact."""
    return (
        Message("about {truth:number}", truth=truth)
        if isinstance(truth, Uncertain)
        else format_number(truth)
    )


def or_blank(number: float) -> float | None:
    return number if isfinite(number) else None


def explanation(estimates: Estimates, request: Request, more: list[Detail]) -> Iterator[Block]:
    yield from report(estimates)
    if exprs := estimates.terms.exprs:
        more = [(Message("The added terms"), unparse(tree.SetOf(exprs)))]
    if more:
        yield Details(more)
    inference = estimates.rows[0].inference
    causal = {
        (leaf.plan.method.name, leaf.plan.adjust): leaf for leaf in inference.leaves() if leaf.plan
    }
    for leaf in causal.values():
        assert leaf.plan
        yield from _roles(leaf.plan, request)
        is_whole = leaf is inference and not estimates.quantity.columns
        yield Outline(
            Message("{name} rests on these assumptions:", name=leaf.task.name),
            list(_assumed(leaf, is_whole)),
        )
    if not causal:
        yield Text(
            Message(
                "This describes the rows as they were observed. It needs no graph, and says "
                "nothing of what an intervention would do."
            )
        )
    if isfinite(inference.se) or not isfinite(inference.p):
        yield Outline(Message("Its interval rests on these:"), list(_sampling(estimates)))


def _roles(plan: Plan, request: Request) -> Iterator[Outline]:
    is_one_set = plan.method.adjusts and plan.adjust and not isinstance(plan.options, StageOptions)
    if not is_one_set or plan.association or plan.estimand.mediators:
        return
    graph = judged_graphs(request, plan)[1].narrow
    adjustment = adjustment_for(plan, graph)
    names = with_scores_spelt_out(graph, plan.estimand.treatments, plan.adjust)
    roles = [Outline(purpose(adjustment, names, name)) for name in names[:_MOST_EXPLAINED]]
    if more := len(names) - len(roles):
        roles.append(Outline(Message("and {more:,} more", more=more)))
    yield Outline(Message("Why these variables:"), roles)


def _assumed(inference: Inference, with_checks: bool) -> Iterator[Outline]:
    plan, checks = inference.plan, inference.estimate.checks
    assert plan
    assumptions = {
        **(_of_adjustment(plan) if plan.method.adjusts else {}),
        **plan.method.assumptions,
    }
    if plan.censoring:
        assumptions["missing_at_random"] = Assumption(
            Message("Missing at random"),
            Message(
                "Among rows that the weights take to be alike, losing {blank:names-and} has "
                "nothing to do with its value.",
                blank=plan.censoring.blank,
            ),
        )
    assumptions["consistency"] = Assumption(
        Message("Consistency and no interference"),
        Message(
            "Each value of {treatment:name} means one thing for every unit, and no unit's "
            "treatment changes another's outcome.",
            treatment=plan.estimand.treatment,
        ),
    )
    for key, (name, statement, unchecked) in assumptions.items():
        if key not in checks:
            verdict = unchecked
        elif with_checks:
            verdict = Message("What the data show: {checks}.", checks=checks[key])
        else:
            verdict = Message(
                "The data can check this. It was checked for each part; see any warnings."
            )
        yield Outline(
            Message("{name}. {statement}", name=name, statement=statement), [Outline(verdict)]
        )


def _of_adjustment(plan: Plan) -> dict[str, Assumption]:
    estimand = plan.estimand
    treatment, outcome = format_names(estimand.treatments), format_names(estimand.outcomes)
    assumptions = {
        "exchangeability": Assumption(
            Message("No unmeasured confounding"),
            Message(
                "Among units that are alike in {adjust:set}, nothing that bears on {outcome} "
                "decides {treatment}: the graph leaves out no common cause.",
                adjust=plan.adjust,
                outcome=outcome,
                treatment=treatment,
            )
            if plan.adjust
            else Message(
                "Nothing that bears on {outcome} decides {treatment}: the graph leaves out no "
                "common cause.",
                outcome=outcome,
                treatment=treatment,
            ),
            Message("The graph denies this: {problem}.", problem=plan.objection.problem)
            if plan.objection
            else Message(
                "The data cannot check this. `sensitivity` tells how strong a hidden cause would "
                "have to be to matter."
            ),
        )
    }
    if estimand.mediators:
        assumptions["unconfounded_mediators"] = Assumption(
            Message("No confounding of the mediators"),
            Message(
                "The same holds between {mediators:set} and both {treatment} and {outcome}, and "
                "{treatment} causes no common cause of the mediators and {outcome}.",
                mediators=estimand.mediators,
                treatment=treatment,
                outcome=outcome,
            ),
        )
    if estimand.numeric:
        overlap = Message("Each unit could have had another dose.")
    elif estimand.is_tilted:
        overlap = Message("Some units could have been in either arm.")
    elif estimand.population == "everyone":
        overlap = Message("Each unit could have been in the other arm.")
    else:
        overlap = Message(
            "Each unit with {arm} could have been in the other arm.",
            arm=estimand.arm_name(estimand.population),
        )
    return assumptions | {"overlap": Assumption(Message("Overlap"), overlap)}


def _sampling(estimates: Estimates) -> Iterator[Outline]:
    inference = estimates.rows[0].inference
    if cluster := inference.sample.reader.cluster:
        yield Outline(
            Message(
                "Rows with different values of {cluster:name} are independent.", cluster=cluster
            )
        )
    else:
        yield Outline(
            Message("The rows are independent draws. If they come in groups, name `cluster`.")
        )
    yield Outline(Message("There are enough of them for the estimate's error to be nearly normal."))
    if name := estimates.table.source.weights:
        yield Outline(
            Message(
                "Weighted by {name:name}, the rows stand for the population. The weights are taken "
                "as known, and the answer is about that population.",
                name=name,
            )
        )
    if number_along(estimates):
        yield Outline(
            Message("Each interval is for its own value, and not for the whole curve at once.")
        )
    if inference.parts:
        yield Outline(Message("The arithmetic is nearly linear within the errors of its parts."))
    if inference.dropped:
        yield Outline(
            Message(
                "The {dropped:# row|# rows} left out did not go missing because of the outcome. "
                "The data cannot check this.",
                dropped=inference.dropped,
            )
        )
