"""`bounds`: the range that the graph allows for a quantity, where it may allow no one value."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import inf, prod
from typing import Any

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Bounds, Result
from causalang.dsl.unparse import unparse
from causalang.estimation.bounds.ranges import Bound, Bounder
from causalang.estimation.bounds.target import as_mean, require_levels
from causalang.estimation.formulas import Identified, formula_for
from causalang.expr.contrasts import Contrast, Level, choose_contrast
from causalang.expr.evaluate import evaluate, leaves
from causalang.expr.joint import Population
from causalang.expr.operators import ARITHMETIC
from causalang.expr.quantities import (
    Effect,
    Measure,
    Quantity,
    Simple,
    column_name,
    expressions_of,
    parts_of,
    refuse_policies,
    set_in,
    variables_in,
    with_contrast,
)
from causalang.interpreter import quantities
from causalang.interpreter.data import has_data, table_of
from causalang.interpreter.populations import Counted, Modelled, whole_population
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.interpreter.truth import solver_of, true_value
from causalang.messages import Message, Prose
from causalang.messages.names import format_settings
from causalang.messages.numbers import format_number
from causalang.scm.counterfactuals import as_measure
from causalang.scm.mechanisms import require_numbers
from causalang.scm.query import summands

MAX_ROWS = 100

_Cell = dict[str, Level]


@question(
    "bounds",
    Message("The range that the graph allows for an effect or a counterfactual probability."),
    parameters=[Parameter("Q", quantities.OF_THE_GRAPH)],
    options=quantities.CONTRAST_OPTIONS,
    details=Message(
        "The treatment and the outcome are discrete, or the outcome is an event. It reads the "
        "data, or with none, what the mechanisms say of the observed variables. The range is the "
        "narrowest possible in the cases of Manski, of Balke and Pearl, and of Tian and Pearl, and "
        "says where it may not be. It leaves out sampling error. `why bounds` shows which "
        "assumption narrows it, and `low` and `high` give its ends."
    ),
    example="latent u\nu ~ Bernoulli(0.5)\noffer ~ Bernoulli(0.5)\n"
    "took ~ Bernoulli(offer * (0.6 + 0.3 * u))\nwell ~ Bernoulli(0.2 + 0.3 * took + 0.3 * u)\n"
    "why bounds ATE(took, well)\nassert low(bounds ATE(took, well)) > 0",
    section="quantities",
    cost="data",
)
def bounds(
    session: Session, quantity: Quantity, treated: Level | None = None, control: Level | None = None
) -> Result:
    asked = _Asked(session, with_contrast(quantity, treated, control))
    rows = asked.rows()
    found = [step for _, one in rows for step in one.final]
    is_sharp = all(one.is_sharp for _, one in rows)
    title, size = unparse(quantity.source), asked.population.size
    truth = None if quantity.columns or size == inf else true_value(session, asked.quantity)
    fields: dict[str, Any] = {
        "sharp": is_sharp,
        "source": "mechanisms" if size == inf else "data",
        "covariates": sorted({x for step in found for x in step.assumptions.covariates}),
        "instruments": sorted({x for step in found for x in step.assumptions.instruments}),
    }
    dropped = max(step.table.dropped for step in found)
    if size == inf:
        fields["exact"] = all(step.table.is_exact for step in found)
    else:
        fields |= {"n": size - dropped, "dropped": dropped}
    fields |= {} if truth is None else {"truth": float(truth)}
    lines: list[tuple[Prose, Prose]] = [
        *((Message("Contrast"), own.describe(e.treatment)) for e, own in asked.contrasts.items()),
        *((Message("Rests on"), text) for _, one in rows for text in one.grounds()),
        (Message("Source"), _source(fields)),
        *([] if truth is None else [(Message("True value"), format_number(truth))]),
    ]
    notes = list(dict.fromkeys(_notes(asked, [one for _, one in rows], is_sharp)))

    def report() -> Iterator[Block]:
        if quantity.columns:
            yield Text(title, "answer")
            headings: list[Prose] = [*quantity.columns, Message("from"), Message("to")]
            yield Table(headings, [[*cell.values(), *one.ends] for cell, one in rows])
        else:
            yield Text(_headline(title, *rows[0][1].ends), "answer")
        yield Details(list(dict.fromkeys(lines)))
        yield from (Text(note, "note") for note in notes)

    def explain() -> Iterator[Block]:
        yield from report()
        for _, one in rows[:1]:
            yield from one.explanation(is_first_row=len(rows) > 1)

    if quantity.columns:
        return Result([cell | {"value": one.ends} for cell, one in rows], report, fields, explain)
    return Result(rows[0][1].ends, report, fields, explain, operand=Bounds(rows[0][1].ends))


def pointer(session: Session, quantity: Quantity, advice: Prose | None) -> Prose | None:
    """The advice of a refusal, with `bounds` as one more way forward where that would answer."""
    try:
        _Asked(session, quantity).rows()
    except (CausalError, ImportError):  # a browser has no solver
        return advice
    effect = quantity if isinstance(quantity, Effect) else None
    code = f"bounds {unparse(quantity.source)}"
    if effect and effect.treated is not None and not getattr(effect.source, "options", ()):
        named = (("treated", effect.treated), ("control", effect.control))
        code += f" with {format_settings((k, v) for k, v in named if v is not None)}"  # not prose
    way = Message("for the range that the graph allows, write: {code}", code=code)
    return Message("{lines:lines}", lines=[advice, way]) if advice else way


class _Asked:
    """A quantity, with the graph and the population that it is put to."""

    def __init__(self, session: Session, quantity: Quantity) -> None:
        model, self.quantity = session.model, quantity
        for part in parts_of(quantity):
            refuse_policies(part)
        names = {*variables_in(expressions_of(quantity)), *set_in(quantity)} - model.graph.latent
        self.population: Population
        if has_data(session):
            table_of(session).require(sorted(names))
            self.graph = model.sample_graph
            self.population = Counted(table_of(session), model.graph.latent)
        elif model.mechanisms:
            whole, solver = model.graph, solver_of(model)
            for name in sorted(whole.ancestors(names)):
                require_numbers(solver.system.mechanism(name))
            self.graph = whole_population(whole)
            self.population = Modelled(solver)
        else:
            message = Message("bounds need numbers, and this model has no data and no mechanisms")
            raise CausalError("no-data", message, Message('name a table, as in data "table.csv"'))
        self.outside = model.filtered_outside_graph() if has_data(session) else []
        self.contrasts: dict[Effect, Contrast] = {}
        for effect in (part for part in parts_of(quantity) if isinstance(part, Effect)):
            quantities.check_subgroup(session, effect)
            name, named = effect.treatment, (effect.treated, effect.control)
            self.contrasts[effect] = choose_contrast(
                name, self._levels(name), "categorical", *named
            )

    def rows(self) -> list[tuple[_Cell, "_Range"]]:
        """One for each combination of the variables with no value, where it can occur."""
        columns, rows = self.quantity.columns, []
        keys = (key for p in parts_of(self.quantity) for key in (*p.by, *getattr(p, "over", ())))
        variables = {column_name(key): variables_in([key])[0] for key in keys}
        axes = [self._levels(variables.get(column, column)) for column in columns]
        if prod(map(len, axes)) > MAX_ROWS:
            message = Message("a table of bounds has at most {most} rows", most=MAX_ROWS)
            raise CausalError("limit", message, Message("give some of its variables a value"))
        for values in product(*axes):
            cell = dict(zip(columns, values, strict=True))
            try:
                rows.append((cell, _Range(self, cell)))
            except CausalError as error:
                if error.code != "impossible-evidence":
                    raise
                refusal = error
        if not rows:
            raise refusal
        return rows

    def _levels(self, name: str) -> Sequence[Level]:
        return require_levels(name, self.graph, self.population.levels(name))


class _Part:
    """One mean. `simple` is the quantity that it is, unless it is a sum of several."""

    def __init__(
        self, asked: _Asked, source: tree.Expr, exprs: Sequence[tree.Expr], simple: Simple | None
    ) -> None:
        self.source = source
        self.bounder = Bounder(exprs, asked.graph, asked.population)
        self.steps = list(self.bounder.steps)
        self.is_identified = False
        if simple and not self.steps[-1].is_point:
            found = formula_for(asked.graph, simple)
            self.is_identified = isinstance(found, Identified)
            if isinstance(found, Identified) and (point := self.bounder.by_formula(found)):
                self.steps.append(point)

    def ground(self, step: Bound) -> Message:
        target, (covariates, ignorable, instruments, experiment) = (
            self.bounder.target,
            step.assumptions,
        )
        x, y = target.treatments, target.outcomes
        if ignorable:
            text = Message("{x:label} is as good as randomised", x=x)
        elif instruments:
            text = Message("{z:label} is an instrument for {x:label}", z=instruments, x=x)
        elif experiment:
            text = Message(
                "the effect of {x:label} is identified from {names:set}",
                x=x,
                names=experiment.variables,
            )
        elif not y:
            return Message("nothing that is set has a directed path to what is asked about")
        else:
            return Message("a unit shows its outcome under the treatment that it got")
        if not covariates:
            return text
        return Message("{assumption}, within each cell of {c:label}", assumption=text, c=covariates)

    def explanation(self) -> Iterator[Block]:
        target, bounder, steps = self.bounder.target, self.bounder, self.steps
        if not steps[0].assumptions.is_bare:
            with suppress(CausalError):
                steps = [bounder.under(bounder.search.bare), *steps]
        rows = [[self.ground(step), step.low, step.high] for step in steps]
        yield Table([Message("assumption"), Message("from"), Message("to")], rows)
        for name in target.outcomes:
            if name not in target.events:
                yield Text(
                    Message(
                        "An outcome that a unit did not show may be any value of {y:name}: "
                        "{levels:levels}.",
                        y=name,
                        levels=target.levels[name],
                    )
                )
        final = steps[-1].assumptions
        if steps[-1].is_point:
            return
        if final.instruments:
            yield Text(_BALKE_PEARL)
        elif final.is_bare:
            yield Text(_MANSKI)
        elif not steps[-1].has_empty_arm:
            yield Text(_TIAN_PEARL)


_MANSKI = Message(
    "These are Manski's bounds, which take the worst and the best case for what is not shown. An "
    "instrument, or the hidden causes measured, would narrow them."
)
_BALKE_PEARL = Message(
    "These are Balke and Pearl's bounds: each value of the instrument has the same mix of units, "
    "and changes only the treatment that they get. They do not assume that no one defies it."
)
_TIAN_PEARL = Message(
    "These are Tian and Pearl's bounds: the outcome's distribution under each treatment is known, "
    "but not how the outcomes of one unit go together. Only an assumption about that closes them, "
    "such as that the treatment harms no one."
)


class _Range:
    """One row of the answer. A weighted sum of means with the same conditions is one mean, and
    other arithmetic goes by the ends of its parts."""

    def __init__(self, asked: _Asked, cell: _Cell) -> None:
        source, means, simples = asked.quantity.source, {}, {}
        for part in parts_of(asked.quantity):
            simple = simples[part.source] = _in_cell(part, cell, asked.contrasts)
            if isinstance(simple, Effect):
                simple = as_measure(simple, Contrast(simple.treated, simple.control))
            means[part.source] = as_mean(simple)
        is_sum = all(term in means or not any(leaves(term)) for _, term in summands(source))
        if is_sum and len(means) > 1 and len({exprs[1:] for exprs in means.values()}) == 1:
            value = tree.rewrite(source, lambda part: means[part][0] if part in means else None)
            means, simples = {source: (value, *next(iter(means.values()))[1:])}, {}
        self.parts = {s: _Part(asked, s, exprs, simples.get(s)) for s, exprs in means.items()}
        self.final = [part.steps[-1] for part in self.parts.values()]
        self.ends = self._ends(source)

    @cached_property
    def is_sharp(self) -> bool:
        open_parts = sum(not step.is_point for step in self.final)
        return open_parts <= 1 and all(step.is_sharp for step in self.final)

    def grounds(self) -> Iterator[Message]:
        return (part.ground(part.steps[-1]) for part in self.parts.values())

    def explanation(self, is_first_row: bool) -> Iterator[Block]:
        for part in self.parts.values():
            yield Text(
                Message("How each assumption narrows the first row:")
                if is_first_row
                else Message("How each assumption narrows {q}:", q=unparse(part.source))
            )
            yield from part.explanation()

    def _ends(self, expr: tree.Expr) -> list[float]:
        if expr in self.parts:
            return list(self.parts[expr].steps[-1][:2])  # type: ignore[arg-type]
        if not any(leaves(expr)):
            return [evaluate(expr, leaves)] * 2
        if isinstance(expr, tree.Unary):
            return [-end for end in self._ends(expr.operand)][::-1]
        if isinstance(expr, tree.Binary) and expr.operator in ("+", "-", "*", "/"):
            left, right = self._ends(expr.left), self._ends(expr.right)
            if expr.operator == "/" and right[0] <= 0 <= right[1]:
                message = Message("{q} may be 0, so the ratio has no bounds", q=unparse(expr.right))
                raise CausalError("not-finite", message, Message("ask for a difference"))
            corners = [ARITHMETIC[expr.operator](a, b) for a in left for b in right]
            return [min(corners), max(corners)]
        message = Message("there are no bounds for {quantity}", quantity=unparse(expr))
        raise CausalError("unsupported", message, Message("combine quantities with + - * / alone"))


def _in_cell(part: Simple, cell: _Cell, contrasts: dict[Effect, Contrast]) -> Simple:
    def valued(keys: Sequence[tree.Expr]) -> Iterator[tree.Expr]:
        return (tree.equals(key, cell[column_name(key)]) for key in keys)

    where = (*part.where, *valued(part.by))
    if isinstance(part, Effect):
        return replace(part, where=where, by=(), **contrasts[part]._asdict())
    do = tuple((name, cell[name] if value is None else value) for name, value in part.do)
    return Measure(part.kind, (*part.targets, *valued(part.over)), (), where, (), do, part.source)


def _headline(title: str, low: float, high: float) -> Prose:
    if format_number(low) == format_number(high):
        return f"{title} = {format_number(low)}"
    return Message("{q} lies between {low:number} and {high:number}", q=title, low=low, high=high)


def _source(fields: dict[str, Any]) -> Message:
    if fields["source"] == "mechanisms":
        if fields["exact"]:
            return Message("the observed variables under the mechanisms, exactly")
        return Message(
            "the observed variables under the mechanisms, by random draws, whose error is left out"
        )
    if fields["dropped"]:
        return Message("{n:# unit|# units} in the data; {dropped:,} more lack a value", **fields)
    return Message("{n:# unit|# units} in the data", n=fields["n"])


def _notes(asked: _Asked, ranges: Sequence[_Range], is_sharp: bool) -> Iterator[Message]:
    if not is_sharp:
        yield Message("These bounds hold, but are perhaps not the narrowest.")
    for part in (part for one in ranges for part in one.parts.values()):
        final = part.steps[-1]
        if final.has_empty_arm and final.assumptions.ignorable and not final.is_point:
            yield Message("Some cells lack a level of the treatment, so its outcome there is open.")
        elif part.is_identified and not final.is_point:
            yield Message("The graph identifies it, though not by discrete cells: try `estimate`.")
        if final.p is not None:
            yield Message(
                "The counts break the instrument inequalities, but within chance ({p:p}), so the "
                "nearest distribution that obeys them is used.",
                p=final.p,
            )
    if asked.graph.selected or asked.outside:
        yield Message("They are about the kept units, and may not hold for everyone.")
    if asked.outside:
        yield Message(
            "They take the `keep` on {names:names-and}, which the graph lacks, to be unrelated to "
            "the treatment.",
            names=asked.outside,
        )
    if asked.population.size != inf:
        yield Message("They take the shares in the data as exact, and leave out sampling error.")
