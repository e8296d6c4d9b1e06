"""The working: an adjusted or front-door sum with its numbers, as one would write it on paper."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import inf, isclose, isnan, prod

from causalang.dsl import blocks, tree
from causalang.dsl.blocks import Block, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.formulas import Identified, formula_for
from causalang.estimation.inference import Inference
from causalang.expr import formulas
from causalang.expr.contrasts import Contrast
from causalang.expr.formulas import Combination, Formula, Mean, Probability, Product, Shift
from causalang.expr.joint import JointTable, Population
from causalang.expr.notation import LATEX, TEXT, write, write_expression
from causalang.expr.quantities import (
    Arithmetic,
    Effect,
    Quantity,
    expressions_of,
    set_in,
    variables_in,
)
from causalang.graph.store import Graph
from causalang.interpreter.estimates import Asked
from causalang.interpreter.populations import Counted, Modelled, whole_population
from causalang.messages import Message
from causalang.messages.numbers import format_number
from causalang.scm.solution import Solution
from causalang.scm.solver import Solver

_MOST_CELLS = 64
_MOST_NUMBERS = 60
_MOST_NAMED_TERMS = 14  # beyond which only their numbers are written
_MOST_ROWS = 4
_TERMS_IN_A_LINE = 6


def of_truth(solver: Solver, quantity: Quantity, solution: Solution) -> list[Block]:
    if not solution.exact:
        return []
    contrast = solution.contrasts[0][1] if solution.contrasts else None
    graph = whole_population(solver.system.graph)
    return _working(graph, Modelled(solver), quantity, contrast, None)


def of_estimate(asked: Asked, inference: Inference) -> list[Block]:
    plan, graph = inference.plan, asked.request.graph
    if not plan or plan.association:
        return []
    estimand, contrast = plan.estimand, None
    if isinstance(asked.quantity, Effect):
        contrast = Contrast(estimand.treated, estimand.control)
    value = None if asked.quantity.columns else inference.value
    population = Counted(asked.request.table, graph.latent)
    # With all else hidden, the formula is in the variables that the estimate used.
    used = {*plan.adjust, *estimand.mediators, *set_in(asked.quantity), *graph.selected}
    hidden = graph.parents.keys() - used - set(variables_in(expressions_of(asked.quantity)))
    narrow = Graph(graph.edges(), graph.bidirected_edges(), graph, hidden, graph.selected)
    return _working(narrow, population, asked.quantity, contrast, value) or _working(
        graph, population, asked.quantity, contrast, value
    )


def _working(
    graph: Graph,
    population: Population,
    quantity: Quantity,
    contrast: Contrast | None,
    value: float | None,
) -> list[Block]:
    """Nothing, unless the sum is short and its cells are all there. `value` is the answer that was
    given, if that is a single number."""
    if isinstance(quantity, Arithmetic) or (contrast and contrast.is_shift):
        return []
    if not isinstance(quantity, Effect) and quantity.is_plain:
        return []
    try:
        found = formula_for(graph, quantity, contrast)
        if not isinstance(found, Identified) or not (table := _table(found, population)):
            return []
        return list(_sums(found, table, quantity, value, population.size != inf))
    except CausalError:
        return []


def _table(found: Identified, population: Population) -> JointTable | None:
    routes = {piece.route for piece in found.pieces if piece.through}
    terms = list(formulas.observations(found.formula))
    items = [item for term in terms for item in formulas.items_of(term)]
    if not routes or any(isinstance(getattr(item, "value", None), Shift) for item in items):
        return None
    names = sorted({*map(formulas.variable_of, items), *found.formula.free})
    levels = {x: (0, 1) if x in found.events else population.levels(x) or () for x in names}
    if not 0 < prod(map(len, levels.values())) <= _MOST_CELLS:
        return None
    means = list(dict.fromkeys(term.expression for term in terms if isinstance(term, Mean)))
    table = population.joint(levels, {x: e for x, e in found.events.items() if x in levels}, means)
    return table if table.is_exact else None


def _sums(
    found: Identified, table: JointTable, quantity: Quantity, value: float | None, is_counted: bool
) -> Iterator[Block]:
    free = sorted(found.formula.free - table.events)
    cells = [dict(zip(free, key, strict=True)) for key in product(*(table.levels[x] for x in free))]
    rows = [formulas.fix(found.formula, cell) for cell in cells[:_MOST_ROWS]]
    results, expanded = list(map(table.value, rows)), list(map(table.written_out, rows))
    if any(map(isnan, results)) or _count(expanded[0]) > _MOST_NUMBERS:
        return
    yield Text(
        Message("The working, from the counts in each cell:")
        if is_counted
        else Message("The working, from the observed variables alone:")
    )
    yield blocks.Maths(
        f"{unparse(quantity.source)} = {write(found.formula, TEXT, found.events)}",
        f"{write_expression(quantity.source, LATEX)} = {write(found.formula, LATEX, found.events)}",
    )
    for cell, formula, result in zip(cells, expanded, results, strict=False):
        if cell:
            yield Text(Message("For {cell:settings}:", cell=list(cell.items())))
        terms = _terms(formula)
        if _count(formula) <= _MOST_NAMED_TERMS:
            yield from _lines(
                [[write(t, n, found.events) for n in (TEXT, LATEX)] for t in terms], 1
            )
        filled = [_numbers(term, table, is_counted) for term in terms]
        yield from _lines(filled, _TERMS_IN_A_LINE * len(terms) // _count(formula) or 1)
        if len(terms) > 1:
            yield from _lines(
                [[format_number(table.value(t))] * 2 for t in terms], _TERMS_IN_A_LINE
            )
        yield from _lines([[format_number(result)] * 2], 1)
    if value is not None and not isclose(value, results[0], rel_tol=5e-5, abs_tol=5e-5):
        note = Message(
            "The estimate differs from this, since its method fits a model or adjusts for other "
            "variables."
        )
        yield Text(note, "note")


def _count(formula: Formula) -> int:
    return sum(1 for _ in formulas.observations(formula))


def _terms(formula: Formula) -> list[Formula]:
    if isinstance(formula, Combination) and all(weight == 1 for weight, _ in formula.terms):
        return list(formula.parts)
    return [formula]


def _lines(terms: Sequence[Sequence[str]], in_a_line: int) -> Iterator[Block]:
    """A sum after an equals sign. Each term is given as its text and its LaTeX."""
    for start in range(0, len(terms), in_a_line):
        text, latex = (
            " + ".join(side).replace("+ -", "- ")
            for side in zip(*terms[start : start + in_a_line], strict=True)
        )
        if start:
            yield blocks.Maths(f"    + {text}", rf"\quad + {latex}")
        else:
            yield blocks.Maths(f"  = {text}", f"= {latex}")


def _numbers(formula: Formula, table: JointTable, is_counted: bool) -> list[str]:
    """The text and the LaTeX, with a share of counted units as its fraction."""
    fractions: dict[tree.Expr, tuple[str, str]] = {}

    def filled(part: Formula) -> tree.Expr:
        if isinstance(part, Probability | Mean):
            above, below = table.ratio(part)
            if not (is_counted and above % 1 == below % 1 == 0 and above >= 0):
                return tree.Constant(float(format_number(above / below)))
            name = tree.Name(f"{above:.0f}/{below:.0f}")
            fractions[name] = name.name, rf"\frac{{{above:.0f}}}{{{below:.0f}}}"
            return name
        if isinstance(part, Product):
            total = tree.chained("*", [*map(filled, part.factors)] or [tree.Constant(1)])
            for divisor in part.divisors:
                total = tree.Binary("/", total, tree.Constant(round(table.value(divisor), 4)))
            return total
        if not isinstance(part, Combination) or not part.terms:
            return tree.Constant(float(format_number(table.value(part))))
        terms = [
            filled(one) if abs(w) == 1 else tree.Binary("*", tree.Constant(abs(w)), filled(one))
            for w, one in part.terms
        ]
        total = terms[0] if part.terms[0][0] > 0 else tree.Unary("-", terms[0])
        for (weight, _), term in zip(part.terms[1:], terms[1:], strict=True):
            total = tree.Binary("+" if weight > 0 else "-", total, term)
        return total

    expr = filled(formula)
    text, latex = (
        write_expression(expr, notation, {name: both[side] for name, both in fractions.items()})
        for side, notation in enumerate((TEXT, LATEX))
    )
    return [text.replace("*", "×"), latex.replace(r"\cdot", r"\times")]
