"""`factorize`: the joint distribution as a product of one factor for each variable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from causalang.dsl import blocks, tree
from causalang.dsl.blocks import Block, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.expr.contrasts import Level
from causalang.expr.formulas import Fixed, Formula, Item, Product, Sum, probability
from causalang.expr.notation import LATEX, TEXT, write
from causalang.expr.quantities import is_do
from causalang.expr.quantity_syntax import read_interventions
from causalang.interpreter import kinds
from causalang.interpreter.registry import Kind, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message

Interventions = Mapping[str, Level | None]


def product_of(parents: Mapping[str, Iterable[str]], settings: Interventions) -> Formula:
    """A factor for each variable that is not set, in their order."""
    factors = (
        probability([name], _items(own, settings))
        for name, own in parents.items()
        if name not in settings
    )
    return Product(tuple(factors))


def written(formula: Formula) -> blocks.Maths:
    return blocks.Maths(write(formula, TEXT), write(formula, LATEX))


def equation(names: Sequence[str], settings: Interventions, product: blocks.Maths) -> blocks.Maths:
    free = [name for name in names if name not in settings]
    joint = written(probability(free, do=_items(settings, settings)))
    return blocks.Maths(f"{joint.text} = {product.text}", f"{joint.latex} = {product.latex}")


def _read_do(session: Session, expr: tree.Expr) -> tree.Expr:
    if not is_do(expr):
        raise kinds.expected(
            Message("an intervention"), expr, Message("write factorize(do(x)), or factorize alone")
        )
    return session.inline(expr)


@question(
    "factorize",
    Message(
        "The joint distribution as a product, with one factor for each variable given its parents."
    ),
    parameters=[
        Parameter("do(X)", Kind(Message("an intervention"), _read_do, "expression"), True, True)
    ],
    details=Message(
        "With do, the factors of the variables that are set are struck out: the truncated "
        "factorisation. Each <-> is written as a hidden variable that is summed over. It needs no "
        "mechanisms."
    ),
    example="z -> {x, y}\nx -> y\nfactorize\nfactorize(do(x = 1))",
)
def factorize(session: Session, *interventions: tree.Call) -> Result:
    graph, settings = session.model.graph, dict(read_interventions(interventions))
    if not len(graph):
        message = Message("this model has no variables")
        hint = Message("add edges, as in x -> y")
        raise CausalError("empty-model", message, hint)
    for name in settings:
        kinds.read_variable(session, tree.Name(name))
    order = graph.topological_order()
    parents = {name: set(graph.parents[name]) for name in order}
    fresh = (name for number in count(1) if (name := f"U{number}") not in graph)
    pairs = (pair for pair in graph.bidirected_edges() if not settings.keys() >= set(pair))
    hidden = dict(zip(fresh, pairs, strict=False))
    for cause, pair in hidden.items():
        for name in pair:
            parents[name].add(cause)
    product = product_of({**dict.fromkeys(hidden, ()), **parents}, settings)
    shown = written(Sum(frozenset(hidden), product) if hidden else product)

    def report() -> Iterator[Block]:
        yield equation(order, settings, shown)
        for cause, (a, b) in hidden.items():
            yield Text(
                Message(
                    "{cause} is the hidden cause in {a:name} <-> {b:name}.", cause=cause, a=a, b=b
                ),
                "note",
            )

    def explain() -> Iterator[Block]:
        yield from report()
        yield Text(
            Message(
                "By the chain rule, each variable depends on all that come before it. The graph "
                "says that, given its parents, the others add nothing, so only the parents are "
                "left."
            )
        )
        if settings:
            yield truncation(settings)

    return Result(shown.text, report, {"latex": shown.latex}, explain)


def truncation(settings: Interventions) -> Text:
    return Text(
        Message(
            "The intervention replaces the mechanism of {names:names}: {n:its factor is|their "
            "factors are} struck out, and the other factors stay as they were, at the values that "
            "are set.",
            names=list(settings),
            n=len(settings),
        )
    )


def _items(names: Iterable[str], settings: Interventions) -> list[Item]:
    return [name if (value := settings.get(name)) is None else Fixed(name, value) for name in names]
