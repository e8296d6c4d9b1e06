"""One number of a quantity as work on a table: a plain moment, a plan, or a function of others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import floor, inf, log10
from typing import NamedTuple, TypeVar

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation import censoring
from causalang.estimation.blanks import spare_rows
from causalang.estimation.cells import TableCell, at_cell, cells_of, describe_cell
from causalang.estimation.checks import enforce
from causalang.estimation.clusters import with_found_cluster
from causalang.estimation.criteria import fixed_by
from causalang.estimation.estimands import (
    Estimand,
    OneWorld,
    as_effect,
    check_outcome,
    effect_estimand,
    in_one_world,
    mean_estimand,
    other_estimand,
    treatments_in,
)
from causalang.estimation.matched_sets import within_sets
from causalang.estimation.missing import check_rows, losses
from causalang.estimation.moments import PartEstimate, combined, moment
from causalang.estimation.plan import Estimate, Plan, Request
from causalang.estimation.planning import check_observed, first_choice, plan_for
from causalang.estimation.repairs import Fitting
from causalang.estimation.sample import Reader, Sample
from causalang.estimation.selection import check_keep
from causalang.estimation.smooth import along_a_curve, searched_once
from causalang.estimation.units import units_behind
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import (
    MOMENTS,
    Arithmetic,
    Effect,
    Measure,
    Quantity,
    Simple,
    is_potential,
    is_quantity,
    variables_in,
)
from causalang.expr.quantity_syntax import read_simple
from causalang.graph.adjustment import Adjustment
from causalang.graph.sequential import bearing_on
from causalang.messages import Message, Prose

T = TypeVar("T")
MAX_INNER_CELLS = 100


@dataclass(frozen=True)
class Task:
    """It holds no data, so that the bootstrap can send it to a cluster."""

    name: Prose
    reader: Reader
    compute: Callable[[Sample, Sequence[PartEstimate]], Estimate]
    plan: Plan | None = None
    parts: Sequence["Task"] = ()
    kind: str = ""  # of a measure: P, E, Var and so on
    function: Callable[[Sequence[float]], float] | None = None  # of its parts' values alone
    arithmetic: Arithmetic | None = None  # how it is made from its parts, as written
    outer: Reader | None = None  # the rows that it reads itself, beside those of its parts


def task_for(request: Request, quantity: Quantity, cell: TableCell) -> Task:
    if isinstance(quantity, Arithmetic):
        parts = [task_for(request, part, cell) for part in quantity.parts]
        task = _function_of(unparse(quantity.source), parts, quantity.combine)
        return replace(task, arithmetic=quantity)
    simple = at_cell(quantity, cell)
    if isinstance(simple, Effect):
        return _planned(request, effect_estimand(simple, request.table, _prefers_dose(request)))
    return replace(_measure(request, simple), kind=simple.kind)


def _planned(request: Request, estimand: Estimand) -> Task:
    plan = check_keep(request, _plan_with_blanks(request, estimand))
    name, reader = unparse(estimand.quantity.source), censoring.reader_for(plan, request.table)
    run = censoring.Weighting(plan) if plan.censoring else Fitting(plan)
    return Task(name, reader, lambda sample, _: run(sample), plan)


def _plan_with_blanks(request: Request, estimand: Estimand) -> Plan:
    if request.common.missing == "drop" or estimand.kind == "other":
        return _plan(request, estimand)
    markers = censoring.loss_markers(request, estimand)
    if not markers or not estimand.treatments.isdisjoint(markers):
        plan = spare_rows(request, _plan(request, estimand))
        return censoring.weighted_if_it_matters(request.table, plan)
    request = censoring.had_none_been_lost(request, markers)
    plan = censoring.with_markers(request, _plan(request, estimand), markers)
    return censoring.by_separation(request, spare_rows(request, plan), markers)


def _plan(request: Request, estimand: Estimand) -> Plan:
    justified = _as_in_other_cells(request, estimand, plan_for, estimand)
    plan = within_sets(request, justified)
    if plan is justified and not request.smooth:
        return _as_in_other_cells(request, estimand, with_found_cluster, plan)
    along = sorted(request.smooth.intersection(map(fixed_by, estimand.given)))
    if len(along) > 1:
        problem = Message("a curve runs along one number, not along {names:names-and}", names=along)
        advice = Message("ask about a range of {name:name}, or group it with `bind`", name=along[1])
        raise CausalError("unsuited-method", problem, advice)
    if along:
        plan = along_a_curve(plan, along[0], request.via or first_choice(estimand), request.shared)
    return with_found_cluster(
        request, searched_once(plan, request.shared) if request.smooth else plan
    )


def _as_in_other_cells(
    request: Request, estimand: Estimand, step: Callable[[Request, T], Plan], start: T
) -> Plan:
    """For a step that gives a plan of adjustment alike whatever values the subgroup has."""
    if request.plans is None or not isinstance(estimand.quantity, Effect):
        return step(request, start)
    given = tuple(fixed_by(condition) or condition for condition in estimand.given)
    key = step, request.graph, replace(estimand.quantity, where=()), given
    if key in request.plans:
        return replace(request.plans[key], estimand=estimand)
    plan = step(request, start)
    if plan.method.adjusts and plan.estimand is estimand and not plan.objection:
        request.plans[key] = plan
    return plan


def _prefers_dose(request: Request) -> bool:
    return bool(request.via and request.via.only_when_named and request.via.numeric)


def _function_of(
    name: str, parts: Sequence[Task], function: Callable[[Sequence[float]], float]
) -> Task:
    return Task(name, _over_all(parts), partial(combined, function), parts=parts, function=function)


def _over_all(parts: Sequence[Task], more: Sequence[str] = ()) -> Reader:
    """The reader of every row, with the columns that any of the parts reads."""
    cluster = next((part.reader.cluster for part in parts if part.reader.cluster), None)
    names = (*more, *(name for part in parts for name in part.reader.names))
    is_required = all(cluster in part.reader.required for part in parts)
    return Reader((cluster,) if cluster and is_required else (), cluster=cluster, carried=names)


def _measure(request: Request, measure: Measure) -> Task:
    if measure.is_nested:
        return _nested(request, measure)
    if measure.is_plain:
        return _plain(request, measure)
    if measure.kind not in ("P", "E"):
        return _from_means(request, measure)
    if measure.policies:
        return _under_policies(request, measure)
    if effect := as_effect(measure, request.graph):
        return _planned(request, effect_estimand(effect, request.table, _prefers_dose(request)))
    if world := in_one_world(measure, request.graph):
        return _under_do(request, world, measure)
    match measure.kind, measure.targets:
        case "E", [tree.Binary("+" | "-" as operator, left, right)]:
            sides = [_mean_of(request, measure, side) for side in (left, right)]
            function = sum if operator == "+" else lambda values: values[0] - values[1]
            return _function_of(unparse(measure.source), sides, function)
    return _planned(request, other_estimand(measure, treatments_in(measure)))


def _plain(request: Request, measure: Measure) -> Task:
    reader = _plain_reader(measure, request.common.cluster)
    check_observed(request.graph, reader.names)
    request.table.require(reader.names)
    for outcome in reader.outcomes:
        check_outcome(request.table, outcome)
    if reader.cluster is None and (units := units_behind(request.table, request.graph, reader)):
        reader = replace(reader, cluster=units, carried=(units,))
    kind, name = measure.kind, unparse(measure.source)
    return Task(name, reader, lambda sample, _: moment(kind, sample))


def _plain_reader(measure: Measure, cluster: str | None) -> Reader:
    outcomes = (tree.chained("and", measure.targets),) if measure.kind == "P" else measure.targets
    # Otherwise a row would count in P(a = 1, b = 1) or not, by the value that it does have.
    required = variables_in(measure.targets) if len(measure.targets) > len(outcomes) else []
    return Reader((*required, *([cluster] if cluster else [])), outcomes, measure.where, cluster)


def _under_do(request: Request, world: OneWorld, asked: Measure) -> Task:
    request, measure = censoring.without_loss(request, world.measure)
    graph = request.graph
    settings = dict(measure.do)

    def as_set(part: tree.Expr) -> tree.Expr | None:
        is_set = isinstance(part, tree.Name) and part.name in settings
        return tree.Constant(settings[part.name]) if is_set else None  # type: ignore[attr-defined]

    measure = replace(measure, targets=tuple(tree.rewrite(t, as_set) for t in measure.targets))
    read, conditions = variables_in(measure.targets), variables_in(measure.where)
    affected = graph.descendants(settings)
    if affected.isdisjoint(conditions):
        if settings and not graph.ancestors(settings).issuperset(read):
            return _planned(
                request,
                mean_estimand(measure, world.among, asked, request.table, _prefers_dose(request)),
            )
        if affected.isdisjoint(read):  # nothing changes its own causes
            where = asked.where if world.among is not None else measure.where
            return _plain(request, replace(measure, do=(), where=where))
    joint = Adjustment(graph, settings, {*read, *conditions} & affected - settings.keys())
    takes_any = request.via and "other" in request.via.estimands
    if takes_any or settings.keys() & conditions or joint.optimal() is None:
        return _planned(request, other_estimand(asked, list(settings)))
    return _as_ratio(request, measure, affected)


def _under_policies(request: Request, asked: Measure) -> Task:
    if asked.is_counterfactual:
        problem = Message("a potential outcome cannot be estimated under a policy")
        raise CausalError("unsupported", problem, Message("write every setting inside `do`"))
    request, measure = censoring.without_loss(request, asked)
    rules = {name: tree.Constant(level) for name, level in measure.do} | dict(measure.policies)

    def as_set(part: tree.Expr) -> tree.Expr | None:
        is_set = isinstance(part, tree.Name) and part.name in rules
        return tree.rewrite(rules[part.name], as_set) if is_set else None  # type: ignore[attr-defined]

    measure = replace(measure, targets=tuple(tree.rewrite(t, as_set) for t in measure.targets))
    causes = bearing_on(request.graph, measure.reads, variables_in(measure.expressions))
    measure = replace(measure, policies=tuple(p for p in measure.policies if p[0] in causes))
    if not measure.policies:
        return _measure(request, measure)
    return _planned(request, mean_estimand(measure, None, asked, request.table, False))


def _as_ratio(request: Request, measure: Measure, affected: set[str]) -> Task:
    """A condition that the treatment affects moves into the outcome."""
    later = [c for c in measure.where if not affected.isdisjoint(variables_in([c]))]
    earlier = replace(measure, where=tuple(c for c in measure.where if c not in later))
    event = tree.chained("and", later)
    outcome = tree.chained("and", measure.targets)
    centred, centre = _centred(request, outcome) if measure.kind == "E" else (outcome, 0)
    both = tree.Conditional(centred, event, tree.Constant(0))
    parts = [_mean_of(request, earlier, expr) for expr in (both, event)]
    return _function_of(unparse(measure.source), parts, lambda v: centre + v[0] / v[1])


@np.errstate(all="ignore")  # the estimate refuses what is not finite
def _centred(request: Request, expr: tree.Expr) -> tuple[tree.Expr, float]:
    """A number less about its mean, so that models of a product with it do not depend on its
    origin. An event is left as it is."""
    table, names = request.table, tree.names_in(expr)
    is_factual = not any(map(is_potential, tree.walk(expr)))
    if not (is_factual and all(map(table.has, names)) and request.graph.latent.isdisjoint(names)):
        return expr, 0
    check_outcome(table, expr)
    sample = Sample(table, Reader((), (expr,)))
    if not sample.n or set(sample.census.outcome_values) <= {0, 1}:
        return expr, 0
    mean = float(moment("E", sample).value)
    spread = max(abs(value - mean) for value in sample.census.outcome_values)
    centre = round(mean, 4 - floor(log10(spread))) if 0 < spread < inf else 0
    return tree.Binary("-" if centre > 0 else "+", expr, tree.Constant(abs(centre))), centre


def _mean_of(request: Request, measure: Measure, expr: tree.Expr) -> Task:
    settings = [tree.equals(tree.Name(name), v) for name, v in measure.do]
    settings += [tree.Binary("=", tree.Name(name), rule) for name, rule in measure.policies]
    given = (*([tree.Call("do", tuple(settings))] if settings else []), *measure.where)
    source = tree.Call("E", (expr,), given or None, "[]")
    return _measure(request, replace(measure, kind="E", targets=(expr,), source=source))


def _from_means(request: Request, measure: Measure) -> Task:
    """A variance, covariance or correlation under an intervention."""
    a, b = (_centred(request, measure.targets[i])[0] for i in (0, -1))
    pairs = [(a, b), (a, a), (b, b)] if measure.kind == "Corr" else [(a, b)]
    exprs = list(dict.fromkeys([a, b, *(tree.Binary("*", *pair) for pair in pairs)]))
    parts = [_mean_of(request, measure, expr) for expr in exprs]
    if any(
        part.plan and (part.plan.estimand.numeric or part.plan.estimand.doses) for part in parts
    ):
        problem = Message(
            "{kind} under a dose needs a model of the spread, which no method fits",
            kind=measure.kind,
        )
        raise CausalError(
            "unsuited-method", problem, Message("group the treatment into levels with `bind`")
        )

    def function(values: Sequence[float]) -> float:
        mean = dict(zip(exprs, values, strict=True))
        first, *others = (mean[tree.Binary("*", x, y)] - mean[x] * mean[y] for x, y in pairs)
        return float(first / np.sqrt(np.prod(others)))

    return _function_of(unparse(measure.source), parts, function)


def _nested(request: Request, measure: Measure) -> Task:
    """`E[E[y | x]]`: each cell of an inner table is a part, and the outer moment reads them."""
    inner = inner_parts(measure, request)
    parts = [replace(task_for(request, i.quantity, i.cell), name=i.name) for i in inner]
    cluster, missing, check = request.common.cluster, request.common.missing, request.common.check
    at_zero = _measure(request, with_values(measure, inner, [0.0] * len(inner)))
    if at_zero.plan or at_zero.parts:
        problem = Message(
            "a quantity inside another can be estimated only if the outer one has no `do`"
        )
        raise CausalError("unsuited-method", problem, Message("estimate the inner quantity alone"))

    def compute(sample: Sample, known: Sequence[PartEstimate]) -> Estimate:
        def outer(values: Sequence[float]) -> PartEstimate:
            reader = _plain_reader(with_values(measure, inner, values), cluster)
            own = Sample.weighted(
                sample.table, replace(reader, resampling=sample.reader.resampling)
            )
            check_rows(own, None)
            if not sample.reader.resampling:
                enforce(losses(own, None, missing, sample.table), check)
            return PartEstimate(own, moment(measure.kind, own))

        own = outer([part.estimate.value for part in known])
        return combined(lambda values: outer(values).estimate.value, sample, known, own)

    reader = _over_all(parts, at_zero.reader.names)
    return Task(unparse(measure.source), reader, compute, parts=parts, outer=at_zero.reader)


class Inner(NamedTuple):
    """One cell of the table that `call` stands for."""

    call: tree.Call
    quantity: Simple
    cell: TableCell

    @property
    def name(self) -> Prose:
        call = replace(self.call, brackets="[]") if self.call.name in MOMENTS else self.call
        quantity, cell = unparse(call), describe_cell(self.cell)
        return Message("{quantity} at {cell}", quantity=quantity, cell=cell) if cell else quantity


def inner_parts(measure: Measure, request: Request) -> list[Inner]:
    """The cells that some row falls in."""
    found = (leaf for expr in measure.expressions for leaf in leaves(expr) if is_quantity(leaf))
    inner = []
    for call in dict.fromkeys(found):
        quantity = read_simple(call)
        cells = cells_of([quantity], request.table)
        if len(cells) > MAX_INNER_CELLS:
            problem = Message(
                "{source} has {n:,} cells, and inside another quantity the limit is {inner_cells}",
                source=unparse(quantity.source),
                n=len(cells),
                inner_cells=MAX_INNER_CELLS,
            )
            raise CausalError("limit", problem, Message("merge values with `bind`"))
        for cell in cells:
            if not cell or Sample(request.table, Reader((), given=(_is_in(cell),))).n:
                inner.append(Inner(call, quantity, cell))
    return inner


def with_values(measure: Measure, inner: Sequence[Inner], values: Sequence[float]) -> Measure:
    """The measure in which each row reads the value of its own cell."""
    lookups: dict[tree.Expr, tree.Expr] = {}
    for (call, _, cell), value in zip(inner, values, strict=True):
        here: tree.Expr = tree.Constant(float(value))
        otherwise = lookups.get(call, here)
        lookups[call] = tree.Conditional(here, _is_in(cell), otherwise) if cell else here

    def filled(exprs: Sequence[tree.Expr]) -> tuple[tree.Expr, ...]:
        return tuple(tree.rewrite(expr, lookups.get) for expr in exprs)

    return replace(measure, targets=filled(measure.targets), where=filled(measure.where))


def _is_in(cell: TableCell) -> tree.Expr:
    return tree.chained(
        "and", [tree.equals(tree.Name(name), level) for name, level in cell.items()]
    )
