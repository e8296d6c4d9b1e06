"""`identify` and `identifiable`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice

from causalang.display.text import as_text
from causalang.dsl import blocks, tree
from causalang.dsl.blocks import Block, Code, Details, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.estimation.formulas import Identified, Unidentified, formula_for
from causalang.expr.contrasts import Contrast, Level, choose_contrast
from causalang.expr.formulas import Fixed, Names, probability
from causalang.expr.notation import LATEX, TEXT, Notation, write, write_expression, write_item
from causalang.expr.quantities import (
    Arithmetic,
    Effect,
    Measure,
    Quantity,
    World,
    parts_of,
    variables_in,
    with_contrast,
)
from causalang.graph.identification.explain import diagnosis, picture
from causalang.graph.identification.identify import Identification, find_obstacle
from causalang.graph.identification.query import Query
from causalang.graph.identification.steps import DoStep, steps
from causalang.graph.sequential import Stuck, describe_stages
from causalang.graph.store import Graph
from causalang.interpreter import quantities, truth
from causalang.interpreter.data import has_data, table_of
from causalang.interpreter.kinds import VARIABLES
from causalang.interpreter.quantities import check_subgroup
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import format_name, format_names
from causalang.stdlib import bounds, regimes
from causalang.stdlib.graph_answers import require_effect, same_variable, verdict

MOST_STEPS = 60

_OBSERVED = Message("as it is observed, since no intervention bears on it")


@question(
    "identify",
    Message(
        "The formula of a quantity in observed terms, or the part of the graph that makes one "
        "impossible."
    ),
    parameters=[Parameter("QUANTITY", quantities.OF_THE_GRAPH)],
    options=quantities.CONTRAST_OPTIONS,
    details=Message(
        "It takes probabilities, moments, counterfactuals, effects, and arithmetic on them. It "
        "gives the back-door or the front-door formula where one holds, and else that of the ID "
        "algorithm. Where there is none, it says what one could measure to mend that. After `keep` "
        "or `selected`, the formula is about the kept units. `why identify` gives the steps."
    ),
    example="smoking -> tar -> cancer\nsmoking <-> cancer\n"
    "identify P(cancer | do(smoking))\nidentify ATT(smoking, cancer)",
    section="quantities",
    cost="search",
)
def identify(
    session: Session, quantity: Quantity, treated: Level | None = None, control: Level | None = None
) -> Result:
    return _answer(session, with_contrast(quantity, treated, control))


@question(
    "identifiable",
    Message("Whether P(Y | do(T)) has a formula in observed terms."),
    parameters=[Parameter("T", VARIABLES), Parameter("Y", VARIABLES)],
    given=Parameter("Z", VARIABLES, optional=True),
    details=Message(
        "With a condition, it is about P(Y | do(T), Z). It needs no adjustment set: any "
        "formula will do. `why identifiable` gives the formula, or what stands in its way."
    ),
    example="x -> m -> y\nx <-> y\nidentifiable(x, y)\nlatent m\nidentifiable(x, y)",
    cost="search",
)
def identifiable(
    session: Session,
    treatments: frozenset[str],
    outcomes: frozenset[str],
    given: frozenset[str] = frozenset(),
) -> Result:
    require_effect(treatments, outcomes)
    if both := given & (treatments | outcomes):
        raise same_variable(
            Message(
                "{name:name} is both a condition and the treatment or the outcome", name=min(both)
            )
        )
    query = Query.of_effect(treatments, outcomes, given)
    graph = session.model.sample_graph
    holds = find_obstacle(graph, query) is None
    asked = write(probability(outcomes, given, treatments))
    lacking = _lacks(asked, graph)

    def report() -> list[Block]:
        has = Message("{quantity} has a formula in observed terms", quantity=asked)
        return list(verdict(holds, has if holds else lacking))

    def explain() -> list[Block]:
        over, set_by, by = (tuple(map(tree.Name, sorted(v))) for v in (outcomes, treatments, given))
        source = tree.Call("P", over, (tree.Call("do", set_by), *by))
        do = tuple((name.name, None) for name in set_by)
        result = _answer(session, Measure("P", (), over, (), by, do, source))
        return [*report(), *result.reasons()[1:]]

    return Result(holds, report, explain=explain)


def _answer(session: Session, quantity: Quantity) -> Result:
    graph = session.model.sample_graph
    found: list[Identified] = []
    contrasts: list[tuple[Prose, Prose]] = []
    for part in parts_of(quantity):
        contrast = None
        if isinstance(part, Effect):
            check_subgroup(session, part)
            contrast = _contrast(session, part)
            contrasts.append((Message("Contrast"), contrast.describe(part.treatment)))
        if isinstance(part, Measure) and part.policies:
            if isinstance(staged := regimes.stages_of(graph, part), Stuck):
                return _no_stages(part, staged)
            found.append(regimes.g_formula(graph, part, staged))
            contrasts.append((Message("Adjusted for"), describe_stages(staged)))
            continue
        result = formula_for(graph, part, contrast, partial(_is_binary, session))
        if isinstance(result, Unidentified):
            has_numbers = has_data(session) or session.model.mechanisms
            way = bounds.pointer(session, quantity, None) if has_numbers else None
            return _no_formula(part.source, result, way)
        found.append(result)
    return _formula(quantity, found, contrasts, graph)


def _no_stages(measure: Measure, stuck: Stuck) -> Result:
    text = Message(
        "No formula was found: {quantity} fails the sequential back door, and under a policy no "
        "other is sought.",
        quantity=unparse(measure.source),
    )
    report: list[Block] = [Text(text, "answer"), Details([(Message("Reason"), stuck.problem)])]
    return Result(None, lambda: report, {"latex": None, "reason": stuck.problem})


def _usual_adjustment(quantity: Quantity, graph: Graph) -> Iterator[Block]:
    part = parts_of(quantity)[0]
    if isinstance(part, Measure) and len(part.reads) > 1 and not part.is_counterfactual:
        outcomes = variables_in((*part.targets, *part.over))
        if not isinstance(found := regimes.stages_of(graph, part), Stuck):
            yield from regimes.what_goes_wrong(regimes.usual_sets(graph, found, outcomes))


def _formula(
    quantity: Quantity,
    found: Sequence[Identified],
    details: list[tuple[Prose, Prose]],
    graph: Graph,
) -> Result:
    measures = (part for part in parts_of(quantity) if isinstance(part, Measure))
    in_use = frozenset(quantity.columns).union(name for part in measures for name, _ in part.do)

    def written(notation: Notation) -> str:
        is_part = isinstance(quantity, Arithmetic)
        texts = {
            part.source: write(one.formula, notation, one.events, is_part, in_use)
            for part, one in zip(parts_of(quantity), found, strict=True)
        }
        return write_expression(quantity.source, notation, texts)

    text, latex = written(TEXT), written(LATEX)
    selected = frozenset(graph.selected)

    def report() -> Iterator[Block]:
        routes = dict.fromkeys(_route(piece) for one in found for piece in one.pieces)
        if any(part.policies for part in parts_of(quantity) if isinstance(part, Measure)):
            routes[Message("by the sequential back door (the g-formula)")] = None
        if len(routes) > 1:
            routes.pop(_OBSERVED, None)
        route = reduce(lambda a, b: Message("{route}, and {other}", route=a, other=b), routes)
        yield Text(Message("Identified {route}.", route=route), "answer")
        left, latex_left = unparse(quantity.source), write_expression(quantity.source, LATEX)
        yield blocks.Maths(f"{left} = {text}", f"{latex_left} = {latex}")
        if details:
            yield Details(list(dict.fromkeys(details)))
        yield from (Text(note, "note") for note in _notes(found, selected))

    def explain() -> list[Block]:
        return [*report(), *_derivation(found), *_usual_adjustment(quantity, graph)]

    return Result(text, report, {"latex": latex}, explain)


def _route(found: Identification) -> Message:
    if found.route == "adjustment" and found.through:
        return Message("by adjusting for {z:set} (the back-door formula)", z=found.through)
    general = found.derivation
    if general and general.mediators and all(len(trail) == 1 for trail in general.trails):
        return Message("by the mediation formula")
    return {
        "observed": _OBSERVED,
        "adjustment": Message("with no adjustment needed"),
        "frontdoor": Message("through {m:set} (the front-door formula)", m=found.through),
        "general": Message("by the ID algorithm"),
    }[found.route]


def _notes(found: Sequence[Identified], selected: Names) -> Iterator[Message]:
    if arbitrary := frozenset().union(*[one.arbitrary for one in found]):
        yield Message("Any value of {names:names-and} gives the same answer.", names=arbitrary)
    for name in sorted({one.two_valued[0] for one in found if one.two_valued}):
        yield Message("This holds only if {t:name} has no more than these two values.", t=name)
    if selected:
        yield Message(
            "The sample is selected on {names:names}. Both sides are about the kept units, and may "
            "not hold for everyone.",
            names=selected,
        )


def _lacks(asked: str, graph: Graph) -> Message:
    """Under selection the search is not complete, so it claims less."""
    if graph.selected:
        return Message("no formula was found for {quantity} in the selected sample", quantity=asked)
    return Message("{quantity} has no formula in observed terms", quantity=asked)


def _no_formula(source: tree.Expr, failure: Unidentified, way: Prose | None) -> Result:
    reason, remedy = failure.reason, failure.remedy
    lacking = _lacks(unparse(source), failure.graph)
    diagram = picture(failure.graph, failure.query, failure.obstacle)

    def report(drawn: bool = False) -> Iterator[Block]:
        yield Text(Message("Not identified: {clause}.", clause=lacking), "answer")
        remedies = Message("{lines:lines}", lines=[remedy, way]) if way else remedy
        yield Details([(Message("Reason"), reason), (Message("Remedy"), remedies)])
        if diagram:
            yield Text(Message("The part of the graph at fault:"))
            plain = diagram._replace(
                links=[link._replace(status="plain") for link in diagram.links]
            )
            yield diagram if drawn else Code(as_text([plain]))

    def explain() -> list[Block]:
        return [*report(drawn=True), *map(Text, diagnosis(failure.query, failure.obstacle))]

    fields = {
        "latex": None,
        "reason": reason,
        "at_fault": sorted(failure.obstacle.variables),
        "measure": [[" <-> ".join(one) for one in way] for way in failure.measurements],
    }
    return Result(None, report, fields, explain)


def _contrast(session: Session, effect: Effect) -> Contrast:
    """Where nothing says what values the treatment has, they are those named, or 0 and 1."""
    name, named = effect.treatment, (effect.treated, effect.control)
    stated = [level for level in named if level is not None]
    assumed = stated if len(stated) == 2 else [0, 1]
    levels, may_be_codes = _levels(session, name, assumed)
    declared = session.model.types.get(name)
    if declared == "categorical" and levels is assumed and None in named:
        problem = Message(
            "{t:name} is categorical, and it is not clear which levels to compare", t=name
        )
        hint = Message('name them: with treated = "a", control = "b"')
        raise CausalError("contrast", problem, hint)
    return choose_contrast(name, levels, declared, *named, may_be_codes)


def _is_binary(session: Session, name: str, first: Level, second: Level) -> bool:
    levels, _ = _levels(session, name, (first, second))
    is_allowed = session.model.types.get(name) != "numeric"
    return is_allowed and levels is not None and set(levels) == {first, second}


def _levels(
    session: Session, name: str, assumed: Sequence[Level]
) -> tuple[Sequence[Level] | None, bool]:
    """The variable's values, or None for a number; and whether they may be codes."""
    if has_data(session) and table_of(session).has(name):
        column = table_of(session).column(name)
        return [column.label(level) for level in column.levels] or None, column.kind == "codes"
    mechanisms = session.model.mechanisms
    if name in mechanisms and session.model.graph.ancestors([name]) <= mechanisms.keys():
        return truth.levels_of(session, name), False
    return assumed, False


def _derivation(found: Sequence[Identified]) -> Iterator[Block]:
    shown: set[DoStep] = set()
    for one in found:
        for piece in one.pieces:
            new = (step for step in steps(one.graph, piece) if step not in shown)
            if taken := list(islice(new, MOST_STEPS + 1)):
                shown.update(taken)
                yield Text(Message("Steps for {quantity}:", quantity=_asked(piece.asked)))
                yield from _numbered(taken, one.events, frozenset(one.graph.selected))
        if one.two_valued:
            yield Text(
                Message(
                    "The mean in everyone mixes the two arms of {t:name}. One arm's part is "
                    "observed, and the other's is what remains.",
                    t=one.two_valued[0],
                )
            )


def _numbered(taken: list[DoStep], events: Mapping[str, tree.Expr], kept: Names) -> Iterator[Block]:
    for number, step in enumerate(taken[:MOST_STEPS], 1):
        sentences = [step.words, step.rule.describe(kept)] if step.rule else [step.words]
        yield Details([(f"{number}.", Message("{text:sentences}", text=sentences))])
        if step.right:
            text, latex = (_equation(step, notation, events) for notation in (TEXT, LATEX))
            yield blocks.Maths("    " + text, latex)
    if len(taken) > MOST_STEPS:
        note = Message("The steps are cut at {n}; the others are of the same kinds.", n=MOST_STEPS)
        yield Text(note, "note")


def _equation(step: DoStep, notation: Notation, events: Mapping[str, tree.Expr]) -> str:
    taken = step.left.free if step.left else frozenset()
    sides = (step.left, step.right)
    texts = (write(side, notation, events, in_use=taken) if side else "" for side in sides)
    return " = ".join(texts).lstrip()


def _asked(query: Query) -> str:
    def potentials(part: frozenset[tuple[str, World]]) -> str:
        return ", ".join(sorted(_potential(name, world) for name, world in part))

    if query.is_counterfactual:
        given = f" | {potentials(query.given)}" if query.given else ""
        return f"P({potentials(query.outcomes)}{given})"
    outcomes, conditions = (format_names(name for name, _ in part) for part in query[:2])
    return f"P({outcomes} | do({format_names(query.treatments)}){conditions and ', '}{conditions})"


def _potential(name: str, world: World) -> str:
    settings = (
        _potential(t, value) if isinstance(value, frozenset) else write_item(Fixed(t, value))
        for t, value in sorted(world)
    )
    return format_name(name) + (f"[{', '.join(settings)}]" if world else "")
