"""From a session and a question's options to plans and estimates."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.blocks import Text
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse, unparse_all
from causalang.estimation.criteria import observed_confounders
from causalang.estimation.inference import Inference, checked_task, estimate_cell
from causalang.estimation.methods import METHODS, all_methods
from causalang.estimation.missing import by_arm, check_rows, lacking, losses
from causalang.estimation.plan import Detail, OptionSpec, Plan, Request
from causalang.estimation.sample import Sample
from causalang.estimation.tasks import Task
from causalang.expr.quantities import Effect, Quantity, parts_of, with_contrast
from causalang.interpreter import kinds, quantities
from causalang.interpreter.data import table_of
from causalang.interpreter.model import selection_name
from causalang.interpreter.quantities import CONTRAST_OPTIONS
from causalang.interpreter.registry import Kind, Option, Parameter
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

MAX_BOOTSTRAP = 100_000


def _read_terms(session: Session, expr: tree.Expr) -> tuple[tree.Expr, ...]:
    written = session.inline(expr)
    terms = written.items if isinstance(written, tree.SetOf) else (written,)
    for part in (part for term in terms for part in tree.walk(term)):
        if isinstance(part, tree.Name):
            kinds.ADJUSTED.read(session, part)
    return terms


def _method_options() -> list[Option]:
    """Sets of variables first, then columns, then the other settings."""
    specs = {name: spec for m in all_methods() for name, spec in m.options.specs().items()}
    order = sorted(specs, key=lambda n: (specs[n].holds != "variables", specs[n].holds != "column"))
    return [Option(name, _kind_of(specs[name]), specs[name].help) for name in order]


def _kind_of(spec: OptionSpec) -> Kind:
    if isinstance(spec.holds, range):
        return kinds.whole_number(spec.holds[0], spec.holds[-1])
    if isinstance(spec.holds, tuple):
        return kinds.choice(*spec.holds)
    return {"variables": kinds.VARIABLES, "column": kinds.COLUMN, "number": kinds.number()}[
        spec.holds
    ]


_OPTIONS = (
    Option(
        "adjust",
        kinds.ADJUSTED,
        Message(
            "The adjustment set, which is checked against the graph. By default, the valid set of "
            "least variance. For `iv`, the instruments' conditioning set."
        ),
    ),
    Option(
        "terms",
        Kind(Message("a set of expressions"), _read_terms, "expression"),
        Message(
            "The terms of the fitted models beyond straight lines, such as {age^2, age * sex}, or "
            "{} for none. By default the data choose them."
        ),
    ),
    *CONTRAST_OPTIONS,
    Option(
        "link", kinds.choice("logit", "probit"), Message("The propensity model; by default, logit.")
    ),
    Option(
        "cluster",
        kinds.COLUMN_OR_NONE,
        Message(
            "A column within whose values the rows may be dependent, or {} for none. By default, "
            "one by whose groups the treatment was assigned."
        ),
    ),
    Option("level", kinds.number(0, 1), Message("The confidence level; by default, 0.95.")),
    Option(
        "bootstrap",
        kinds.whole_number(20, MAX_BOOTSTRAP),
        Message("Take the error and a percentile interval from so many bootstrap draws."),
    ),
    Option("seed", kinds.SEED, Message("The seed of the bootstrap; by default, a fixed one.")),
    Option(
        "missing",
        kinds.choice("drop", "refuse"),
        Message(
            "`drop` just leaves out incomplete rows: however many they are, and with no weights."
        ),
    ),
    Option(
        "check",
        kinds.TRUTH,
        Message(
            "`false` gives a number that the graph or a check on the data refuses, marked as such."
        ),
    ),
    *_method_options(),
)
OPTIONS = {option.name: option for option in _OPTIONS}
EFFECT = [
    Parameter("t", kinds.VARIABLE),
    Parameter("y", kinds.EXPRESSION._replace(completes="variable")),
]


class Asked(NamedTuple):
    request: Request
    quantity: Quantity


def asked_of(session: Session, quantity: Quantity | tree.Expr, options: Mapping[str, Any]) -> Asked:
    """`options` are as the question received them, with `via` among them."""
    if isinstance(quantity, tree.Expr):
        quantity = quantities.read(session, quantity)
    rest = {name: value for name, value in options.items() if value is not None}
    quantity = with_contrast(quantity, rest.pop("treated", None), rest.pop("control", None))
    for part in parts_of(quantity):
        if isinstance(part, Effect) and rest.get("check", True):
            quantities.check_subgroup(session, part)
    return Asked(request_of(session, table_of(session), rest), quantity)


def request_of(session: Session, table: DataTable, options: Mapping[str, Any]) -> Request:
    model, rest = session.model, dict(options)
    filters = frozenset(map(selection_name, model.filters))
    via = METHODS.get(rest.pop("via", ""))
    unplaced = model.filtered_outside_graph()
    return Request(model.sample_graph, table, via, rest, filters, unplaced, model.graph)


def estimate_one(session: Session, quantity: Quantity | tree.Expr, **options: Any) -> Inference:
    """The estimate of a single causal number."""
    asked = asked_of(session, quantity, options)
    _causal_task(asked)
    return estimate_cell(*asked, {})


def prepare(
    session: Session, quantity: Quantity | tree.Expr, **options: Any
) -> tuple[Plan, Sample]:
    """The plan and the rows of a single causal number, with no estimator run."""
    asked = asked_of(session, quantity, options)
    task = _causal_task(asked)
    assert task.plan
    plan, table = task.plan, asked.request.table
    sample = Sample.weighted(table, plan.reader(table))
    check_rows(sample, plan)
    for refusal in losses(
        Sample(table, task.reader) if plan.censoring else sample, plan, plan.common.missing, table
    ):
        raise refusal
    return plan, sample


def _causal_task(asked: Asked) -> Task:
    task = None if asked.quantity.columns else checked_task(*asked, {})
    if task is None or task.plan is None:
        problem = Message(
            "one effect is needed here, not {source}", source=unparse(asked.quantity.source)
        )
        raise CausalError(
            "arguments", problem, Message("write one such as ATE(t, y) or ATT(t, y | x = 1)")
        )
    return task


def effect_of(treatment: str, outcome: tree.Expr, kind: str = "ATE") -> tree.Call:
    return tree.Call(kind.upper(), (tree.Name(treatment), outcome), span=outcome.span)


def best_plan(
    session: Session, effect: Quantity | tree.Expr, **options: Any
) -> tuple[Plan, Sample]:
    """Where no set is valid, it adjusts for the observed confounders, as an association."""
    options = {"via": "regression"} | options | {"check": False}
    plan, sample = prepare(session, effect, **options)
    if not plan.association or plan.adjust or plan.adjust_named:
        return plan, sample
    seen = observed_confounders(plan, session.model.sample_graph)
    return prepare(session, effect, **options, adjust=frozenset(seen))


def numeric_refusal(question: str, treatment: str) -> CausalError:
    name = format_name(treatment)
    problem = Message(
        "{question} compares two arms, and {name} is a number with many values",
        question=question,
        name=name,
    )
    advice = Message("make two arms first, as in `bind {name} = {name} > 10`", name=name)
    return CausalError("unsuited-method", problem, advice)


def rows_line(plan: Plan, sample: Sample) -> Detail:
    conditions = unparse_all((*sample.table.recipe.filters, *plan.estimand.given))
    text = (
        Message("{n:,} used, those with {conditions}", n=sample.n, conditions=conditions)
        if conditions
        else Message("{n:,} used", n=sample.n)
    )
    if sample.dropped:
        lost = Message(
            "{text}; {dropped:,} lack {lacking:either}",
            text=text,
            dropped=sample.dropped,
            lacking=lacking(sample),
        )
        text = by_arm(lost, sample.census.dropped, plan)
    return Message("Rows"), with_weights(text, sample.table)


def with_weights(rows: Message, table: DataTable) -> Message:
    if name := table.source.weights:
        return Message("{rows}; weighted by {name:name}", rows=rows, name=name)
    return rows


def terms_line(plan: Plan) -> list[Detail]:
    words = plan.chosen.words
    return [(Message("Terms added"), Message("{terms:and}", terms=words))] if words else []


def clusters_line(plan: Plan) -> list[Detail]:
    if not (name := plan.common.cluster):
        return []
    return [
        (Message("Clusters"), Message("the tests allow for the groups of {name:name}", name=name))
    ]


def terms_field(plan: Plan) -> dict[str, list[str]]:
    return {"terms": [unparse(term) for term in plan.terms]}


def flaw_of(plan: Plan) -> Prose:
    """Why the plan gives only an association, without the restatement of its set."""
    return plan.objection.flaw if plan.objection else ""


def caution(plan: Plan, consequence: Message) -> Iterator[Text]:
    if plan.objection:
        flaw = plan.objection.flaw
        text = (
            Message(
                "Adjusting for {adjust:set} does not give the effect: {flaw}. {consequence}",
                adjust=plan.adjust,
                flaw=flaw,
                consequence=consequence,
            )
            if plan.adjust
            else Message(
                "Comparing the arms does not give the effect: {flaw}. {consequence}",
                flaw=flaw,
                consequence=consequence,
            )
        )
        yield Text(text, "warning")


DIAGNOSTIC_EXAMPLE = """\
age ~ Normal(50, 10)
treated ~ Bernoulli(logistic((age - 50) / 15))
health := 80 - 0.5 * age + 2 * treated + Normal(0, 3)
simulate 2000
"""  # not prose
DIAGNOSTIC_OPTIONS = [
    OPTIONS[name] for name in ("adjust", "terms", "treated", "control", "cluster", "missing")
]
"""The options that every diagnostic takes."""
