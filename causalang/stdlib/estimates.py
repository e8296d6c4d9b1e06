"""`estimate`, `estimable` and `compare`: the value of a quantity in the data."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.estimation.cells import TableCell, at_cell
from causalang.estimation.criteria import judged_graphs
from causalang.estimation.inference import Inference, estimate_quantity
from causalang.estimation.methods import METHODS, all_methods, summaries
from causalang.estimation.over_time import stages_for
from causalang.estimation.plan import MODEL_OPTIONS, CommonOptions, Detail, Method
from causalang.expr.batched import uncertain
from causalang.expr.contrasts import Contrast
from causalang.expr.quantities import Arithmetic, Effect, Quantity
from causalang.graph.sequential import Stuck
from causalang.interpreter import kinds
from causalang.interpreter import truth as true_model
from causalang.interpreter.compliers import compliers_effect
from causalang.interpreter.estimates import OPTIONS, Asked, asked_of
from causalang.interpreter.overlap_truth import overlap_effect
from causalang.interpreter.quantities import QUANTITY
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import format_name, format_set
from causalang.stdlib import bounds, permutations, regimes, side_by_side, working
from causalang.stdlib.estimate_charts import chart, forest
from causalang.stdlib.estimate_report import (
    EstimateRow,
    Estimates,
    contrast_of,
    explanation,
    format_truth,
    number_cells,
    number_headings,
    or_blank,
    report,
)

MAX_PERMUTATIONS = 1_000_000

_WORLD = """\
age ~ Normal(50, 10)
treated ~ Bernoulli(logistic((age - 50) / 10))
health := 80 - 0.5 * age + 2 * treated + Normal(0, 3)
simulate 2000 with seed = 1
"""  # not prose
_SHARED: dict[str, Any] = {
    "parameters": [Parameter("Q", QUANTITY)],
    "options": tuple(OPTIONS.values()),
    "section": "estimates",
    "cost": "data",
}
_PERMUTATIONS = Option(
    "permutations",
    kinds.whole_number(2, MAX_PERMUTATIONS),
    Message(
        "Take `p` from so many other assignments of the treatment (Fisher's test), or from all of "
        "them if there are no more."
    ),
)
_REDRAW = Option(
    "redraw", kinds.VARIABLE, Message("Under `repeat`: keep the units, and draw only this afresh.")
)
_QUANTITY_OR_QUESTIONS = QUANTITY._replace(
    read=lambda session, expr: expr if type(expr) is tree.SetOf else QUANTITY.read(session, expr)
)
_RAW = "raw association"  # not prose


@question(
    "estimate",
    Message("The value of a quantity in the data, with its standard error and interval."),
    methods=summaries(),
    details=Message(
        "It identifies first, then estimates. With no `via`, the method is `difference` where "
        "nothing needs adjusting for, else `aipw`, or `regression` for a numeric treatment; with "
        "no valid set, `frontdoor` and then `formula`. A quantity without `do` is the plain sample "
        "value. It refuses, with the cause and a way forward, what the graph or the data do not "
        "justify. `why estimate` lists the assumptions, and what the data could say about them."
    ),
    example=_WORLD + "estimate E[health | treated]\nestimate ATE(treated, health)",
    **_SHARED | {"options": (*OPTIONS.values(), _PERMUTATIONS, _REDRAW)},
)
def estimate(session: Session, quantity: Quantity, **options: Any) -> Result:
    if treatment := options.pop("redraw", None):
        hint = Message("write repeat 1000: estimate ... with redraw = {name:name}", name=treatment)
        raise CausalError("arguments", Message("`redraw` needs `repeat`"), hint)
    number = options.pop("permutations", None)
    asked = asked_of(session, quantity, options)
    try:
        found = estimate_quantity(*asked)
    except CausalError as error:
        if error.code == "not-identified":
            error.advice = bounds.pointer(session, asked.quantity, error.advice)
        if error.code == "too-few-rows" and number and not options.get("via"):
            error.advice = Message("{advice}; for pairs, write `via matching`", advice=error.advice)
        raise
    if number:
        test = asked.request.table, session.model.graph, number
        found = [(cell, permutations.tested(one, *test)) for cell, one in found]
    truths = true_values(session, asked, found)
    rows = [
        EstimateRow(cell, inference, truth)
        for (cell, inference), truth in zip(found, truths, strict=True)
    ]
    graph, filters = asked.request.graph, asked.request.filters
    estimates = Estimates(
        asked.quantity,
        rows,
        asked.request.common.level,
        [name if name in filters else format_name(name) for name in sorted(graph.selected)],
        session.model.filtered_outside_graph(),
        asked.request.table,
    )
    fields = _shared_fields([row.inference for row in rows], estimates)
    result = Result(
        None,
        lambda: [*report(estimates), *(permutations.table_of_tests(rows) if number else ())],
        fields,
        explain=lambda: [
            *explanation(estimates, asked.request, _with_own_terms(asked)),
            *_usual_adjustment(asked, rows[0].inference),
            *working.of_estimate(asked, rows[0].inference),
            *(permutations.explanation(rows) if number else ()),
        ],
        chart=lambda: chart(estimates),
    )
    if estimates.columns:
        result.value = [_table_row(row) for row in rows]
        result.fields |= {} if asked.quantity.columns else rows[0].inference.estimate.fields
        return result
    inference = rows[0].inference
    result.value = inference.value
    means: dict[str, object] = (
        {"means": inference.estimate.means} if inference.estimate.means else {}
    )
    straight = inference.estimate.straight
    means |= {} if straight is None else {"straight": straight}
    result.fields = (
        numbers_of(inference) | fields | means | inference.estimate.fields | _truth(rows[0])
    )
    result.operand = uncertain(inference.value, inference.se, inference.low, inference.high)
    return result


@question(
    "estimable",
    Message("Whether `estimate` would give an answer."),
    methods=summaries(),
    details=Message(
        "It takes the same method and options as `estimate`, and `why` gives the refusal."
    ),
    example=_WORLD + "estimable(ATE(treated, health)) via difference",
    **_SHARED,
)
def estimable(session: Session, quantity: Quantity, **options: Any) -> Result:
    try:
        found = estimate_quantity(*asked_of(session, quantity, options))
    except CausalError as error:
        if error.code in ("same-variable", "unknown-option", "arguments"):
            raise
        blocks: list[Block] = [
            Text("false", "answer"),
            Text(Message("Refused: {problem}", problem=error.problem)),
        ]
        blocks += (
            [Text(Message("Hint: {advice}", advice=error.advice), "note")] if error.advice else []
        )
        return Result(False, lambda: blocks, {"code": error.code, "reason": error.problem})
    methods = _methods([inference for _, inference in found])
    text = (
        Message("`estimate` gives it by {methods:and}.", methods=methods)
        if methods
        else Message("`estimate` gives it as a plain sample value.")
    )
    return Result(True, lambda: [Text("true", "answer"), Text(text)])


def _with_own_terms(asked: Asked) -> list[Detail]:
    """Where the user wrote `terms`, what the data's own would give."""
    options = dict(asked.request.options)
    if options.pop("terms", None) is None or asked.quantity.columns:
        return []
    label, request = Message("With the data's terms"), replace(asked.request, options=options)
    try:
        ((_, found),) = estimate_quantity(request, asked.quantity)
    except CausalError as error:
        return [(label, Message("refused: {problem:headline}", problem=error.problem))]
    words = [word for leaf in found.leaves() for word in leaf.estimate.terms.words]
    text = Message(
        "{value:number} (standard error {se:number}), from {terms:and}",
        value=found.value,
        se=found.se,
        terms=list(dict.fromkeys(words)) or [Message("straight lines")],
    )
    return [(label, text)]


def _usual_adjustment(asked: Asked, inference: Inference) -> Iterator[Block]:
    """For treatments over time: the flaw of each single set, and the number that it gives."""
    plan = next((p for p in inference.plans if len(p.estimand.regime) > 1), None)
    if plan is None:
        return
    graph = judged_graphs(asked.request, plan)[1].narrow
    if isinstance(found := stages_for(plan, graph), Stuck):
        return
    flaws, values = regimes.usual_sets(graph, found, [plan.estimand.outcome_variable]), {}
    for names in () if asked.quantity.columns else flaws:
        with suppress(CausalError):  # a policy has no such number
            usual = _with_options(
                asked, METHODS["regression"], (), adjust=names, check=False, bootstrap=0
            )
            values[names] = estimate_quantity(*usual)[0][1].value
    yield from regimes.what_goes_wrong(flaws, values)


def numbers_of(inference: Inference) -> dict[str, Any]:
    ends = [or_blank(inference.low), or_blank(inference.high)]
    return {"se": or_blank(inference.se), "ci": ends, "p": or_blank(inference.p)}


def _truth(row: EstimateRow) -> dict[str, float]:
    return {} if row.truth is None else {"truth": float(row.truth)}


def _table_row(row: EstimateRow) -> dict[str, Any]:
    inference = row.inference
    beside = numbers_of(inference) | {"n": inference.described} | _truth(row)
    cell = row.cell
    return {**cell, "value": inference.value} | {k: v for k, v in beside.items() if k not in cell}


def _methods(inferences: Iterable[Inference]) -> list[str]:
    return list(dict.fromkeys(plan.method.name for one in inferences for plan in one.plans))


def _shared_fields(inferences: Sequence[Inference], estimates: Estimates) -> dict[str, Any]:
    plans = [plan for inference in inferences for plan in inference.plans]
    used, dropped = estimates.used_and_dropped
    fields: dict[str, Any] = {
        "n": used,
        "dropped": dropped,
        "method": ", ".join(_methods(inferences)) or "sample",
        "adjust": sorted({name for plan in plans for name in plan.adjust}),
        "terms": [unparse(term) for term in estimates.terms.exprs or estimates.written_terms],
        "cluster": inferences[0].sample.reader.cluster or None,
        "warnings": estimates.warnings,
    }
    if name := estimates.table.source.weights:
        fields["weighted_by"] = name
    if estimates.assumed_unaffected:
        fields["assumed_unaffected"] = estimates.assumed_unaffected
    if failed := sorted({refusal.code for one in inferences for refusal in one.refusals}):
        fields["failed_checks"] = failed
    if plans:
        first = plans[0]
        fields |= {
            "association": bool(failed) or any(plan.association for plan in plans),
            "placebo": any(plan.placebo for plan in plans),
        }
        fields |= first.options.json
        fields |= {"mediators": list(first.estimand.mediators)} if first.estimand.mediators else {}
    if plan := inferences[0].plan:
        fields["estimand"] = inferences[0].estimate.label or plan.estimand.kind
        if plan.estimand.is_contrast:
            fields |= {"treated": plan.estimand.treated, "control": plan.estimand.control}
    return fields


def true_values(
    session: Session, asked: Asked, found: Sequence[tuple[TableCell, Inference]]
) -> list[float | None]:
    """One for each finding, or None where it is not known."""
    first = found[0][1]
    if asked.request.table.origin is None or first.estimate.breakdown:
        return [None] * len(found)
    estimands = (plan.estimand for plan in found[0][1].plans)
    contrasts = {
        Contrast(e.treated, e.control) for e in estimands if isinstance(e.quantity, Effect)
    }
    if local := [plan for plan in found[0][1].plans if plan.options.instruments]:
        truth = compliers_effect(session, asked.quantity, local[0])
    elif tilted := [plan for plan in first.plans if plan.estimand.is_tilted]:
        truth = overlap_effect(session, asked.quantity, tilted[0])
    elif any(leaf.estimate.among for leaf in first.leaves()):
        if not isinstance(asked.quantity, Effect):
            return [None] * len(found)
        narrow = replace(asked.quantity, where=(*asked.quantity.where, *first.estimate.among))
        truth = true_model.true_value(session, narrow, contrasts.pop())
    else:
        contrast = contrasts.pop() if len(contrasts) == 1 else None
        truth = true_model.true_value(session, asked.quantity, contrast)
        if truth is None and asked.quantity.columns and not isinstance(asked.quantity, Arithmetic):
            points = (at_cell(asked.quantity, cell) for cell, _ in found)  # as on a grid
            return [true_model.true_value(session, point, contrast) for point in points]
    columns = asked.quantity.columns
    rows = truth if isinstance(truth, list) else [{"value": truth}]
    by_cell = {tuple(map(row.get, columns)): row["value"] for row in rows}
    return [by_cell.get(tuple(cell[column] for column in columns)) for cell, _ in found]


class _Entry(NamedTuple):
    """A row of `compare`. The raw association has no `method`."""

    method: str | None
    inference: Inference

    @property
    def label(self) -> Prose:
        return self.method or Message("raw association")

    @property
    def is_association(self) -> bool:
        is_denied = any(plan.association for plan in self.inference.plans)
        return self.method is None or is_denied or bool(self.inference.refusals)

    @property
    def adjust(self) -> list[str]:
        return sorted({name for plan in self.inference.plans for name in plan.adjust})

    @property
    def note(self) -> Prose:
        remark = Message("not an effect") if self.is_association else self.inference.estimate.label
        remark = remark or (Message("repaired") if self.inference.estimate.is_repaired else "")
        if remark and self.inference.se > 0 and self.inference.high == inf:
            remark = Message("{remark}; unbounded", remark=remark)
        if not self.inference.estimate.warnings:
            return remark
        return (
            Message("{remark}; see the warning", remark=remark)
            if remark
            else Message("see the warning")
        )


@question(
    "compare",
    Message("Every method that applies to a quantity, side by side with the raw association."),
    details=Message(
        "A method that rests on more than the graph joins in when its options are given, as `unit` "
        "and `time` are for `did`, or when the graph has an instrument. Methods that share an "
        "adjustment set share its faults, so their agreement is no proof. Given a set of "
        "questions, it puts their answers side by side, and options go to each."
    ),
    example=_WORLD + "compare ATE(treated, health)\n"
    "compare {regress(health ~ treated), regress(health ~ treated + age)}",
    **_SHARED | {"parameters": [Parameter("Q", _QUANTITY_OR_QUESTIONS)]},
)
def compare(session: Session, quantity: Quantity | tree.SetOf, **options: Any) -> Result:
    if isinstance(quantity, tree.SetOf):
        return side_by_side.side_by_side(session, quantity)
    asked = asked_of(session, quantity, options)
    name, level = unparse(asked.quantity.source), asked.request.common.level
    if asked.quantity.columns or "by" in options:
        problem = Message("{name} is a table, and methods are compared on one number", name=name)
        raise CausalError(
            "arguments", problem, Message("give each variable after | a value, as in x = 1")
        )
    entries, refusals = [], {}
    for method in sorted(all_methods(), key=lambda method: method.only_when_named):
        try:
            entries.append(_Entry(method.name, _by(method, asked)))
        except CausalError as error:
            refusals[method.name] = error.problem
    if not entries:  # the default's refusal is the one that says most
        estimate_quantity(*_with_options(asked, None, MODEL_OPTIONS))
        problem = Message(
            "{name} is a plain sample value, so there are no methods to compare", name=name
        )
        raise CausalError("arguments", problem, Message("compare an effect, such as ATE(t, y)"))
    truth = true_values(session, asked, [({}, entries[0].inference)])[0]
    entries[:0] = _raw(asked, entries[0].inference)
    rows = [
        {"method": e.method or _RAW, "value": e.inference.value, **numbers_of(e.inference)}
        | {"n": e.inference.used, "adjust": e.adjust, "association": e.is_association}
        for e in entries
    ]

    def report() -> Iterator[Block]:
        yield Text(Message("{name}, by each method that applies", name=name), "answer")
        yield _table(entries, level)
        yield from _remarks(
            entries, truth, _with_own_terms(_with_options(asked, None, MODEL_OPTIONS))
        )

    def explain() -> Iterator[Block]:
        yield from report()
        reasons = [
            Outline(Message("{method}: {problem:headline}", method=method, problem=problem))
            for method, problem in refusals.items()
        ]
        yield Outline(Message("The methods that do not apply:"), reasons)

    return Result(
        rows,
        report,
        {"refused": refusals} | ({} if truth is None else {"truth": float(truth)}),
        explain=explain,
        chart=lambda: forest(
            name, {e.label: EstimateRow({}, e.inference, truth) for e in entries}, level
        ),
    )


def _with_options(asked: Asked, via: Method | None, own: Collection[str], **fixed: object) -> Asked:
    options = asked.request.written([*CommonOptions._fields, *own])
    return asked._replace(request=replace(asked.request, via=via, options=options | fixed))


def _by(method: Method, asked: Asked) -> Inference:
    """`adjust` and `terms` are meant for the methods that take any valid set."""
    own = method.takes
    if method.criterion:
        own -= {"adjust", "terms"} if asked.request.options.get("terms") else {"adjust"}
    return estimate_quantity(*_with_options(asked, method, own))[0][1]


def _raw(asked: Asked, example: Inference) -> list[_Entry]:
    plans = example.plans
    if any(plan.estimand.kind in ("NDE", "NIE", "other") for plan in plans):
        return []
    via = METHODS["regression" if any(plan.estimand.numeric for plan in plans) else "difference"]
    fixed = {"adjust": frozenset(), "check": False} | ({"terms": ()} if via.search else {})
    try:
        found = estimate_quantity(*_with_options(asked, via, (), **fixed))
    except CausalError:
        return []
    return [_Entry(None, found[0][1])]


def _table(entries: list[_Entry], level: float) -> Table:
    rows = [[entry.label, *number_cells(entry.inference), entry.note] for entry in entries]
    return Table([Message("method"), *number_headings(level), Message("note")], rows)


def _remarks(entries: list[_Entry], truth: float | None, more: list[Detail]) -> Iterator[Block]:
    lines = [] if truth is None else [(Message("True value"), format_truth(truth))]
    plan = entries[-1].inference.plan
    if plan and plan.estimand.is_contrast:
        lines.append((Message("Contrast"), contrast_of(plan)))
    sets: dict[str, list[Prose]] = {}
    for entry in (entry for entry in entries if entry.adjust):
        sets.setdefault(format_set(entry.adjust), []).append(entry.label)
    lines += [
        (Message("Adjusted for"), Message("{names} in {who:list}", names=names, who=who))
        for names, who in sets.items()
    ]
    leaves = (leaf for entry in entries if entry.method for leaf in entry.inference.leaves())
    if words := list(dict.fromkeys(w for leaf in leaves for w in leaf.estimate.terms.words)):
        lines.append((Message("Terms added"), Message("{terms:and}", terms=words)))
    yield Details([*lines, *more])
    warned: dict[Message, list[Prose]] = {}
    for entry in entries:
        for text in entry.inference.estimate.warnings:
            warned.setdefault(text, []).append(entry.label)
    yield from (
        Text(Message("{who:list}: {text}", who=who, text=text), "warning")
        for text, who in warned.items()
    )
    yield Text(
        Message("The methods rest on the same graph, so their agreement does not test it."), "note"
    )
