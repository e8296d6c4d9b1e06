"""The bare quantities, such as `P` and `ATE`: true values, computed from the mechanisms.

Every bare expression is tried as arithmetic on them, so this module loads no numpy. `why` shows
the truncated factorisation, or the three steps of a counterfactual.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Code, Details, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result
from causalang.dsl.symbolic import has_symbols
from causalang.dsl.unparse import unparse, unparse_all
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import (
    EFFECTS,
    MOMENTS,
    QUANTITIES,
    Arithmetic,
    Effect,
    Measure,
    Quantity,
    is_do,
    is_potential,
    is_quantity,
    parts_of,
    with_contrast,
)
from causalang.expr.quantity_syntax import looks_like_quantity, read_simple
from causalang.interpreter import quantities
from causalang.interpreter.calls import read_options
from causalang.interpreter.data import has_data
from causalang.interpreter.kinds import QUESTION, SEED, whole_number
from causalang.interpreter.quantities import CONTRAST_OPTIONS
from causalang.interpreter.registry import Option, Parameter, form, question
from causalang.interpreter.session import Session
from causalang.interpreter.truth import solver_of
from causalang.messages import Message, Prose
from causalang.messages.names import format_name
from causalang.messages.numbers import format_number
from causalang.scm import jackknife, mechanisms
from causalang.stdlib import bounds, symbols, working
from causalang.stdlib.factorize import equation, product_of, truncation, written

if TYPE_CHECKING:
    from causalang.scm.query import NodeQuery
    from causalang.scm.solution import Solution
    from causalang.scm.solver import Solver

MAX_DRAWS = 20_000_000
_ROWS_PRINTED = 100
_MOST_BARS = 200
_MOST_SHOWN = 12


SAMPLING_OPTIONS = (
    Option(
        "draws",
        whole_number(1_000, MAX_DRAWS),
        Message("How many units to draw, if it is sampled."),
    ),
    Option("seed", SEED, Message("The seed, if it is sampled; by default, a fixed one.")),
)

# Arguments stay as written, to be read together as one quantity.
_VARIABLE = QUESTION._replace(description=Message("a variable"), completes="variable")
_EXPRESSION = QUESTION._replace(description=Message("an expression"))

_RAIN = "P(rain = 1) = 0.2\nP(wet = 1 | rain = 0) = 0.1\nP(wet = 1 | rain = 1) = 0.9\n"
_LINE = "z ~ Normal(0, 1)\nx := z + Normal(0, 1)\ny := 2 * x + 3 * z + Normal(0, 1)\n"
_TRIAL = (
    "frail ~ Bernoulli(0.3)\nt ~ Bernoulli(0.2 + 0.6 * frail)\n"
    "well ~ Bernoulli(0.7 - 0.5 * frail + t * (0.1 + 0.2 * frail))\n"
)
_MEDIATED = "t ~ Bernoulli(0.5)\nm := 2 * t + Normal(0, 1)\ny := t + 3 * m + Normal(0, 1)\n"

_HOW = Message(
    "Alone, it is the true value under the mechanisms: exact for finite and for linear-Gaussian "
    "models, else sampled, with its error. `identify` before it gives its formula under the graph, "
    "and `estimate` its value in the data."
)
_CONDITIONS = Message(
    "After | come conditions, interventions such as do(x = 1), and variables with no value, which "
    "make a table. y[x = 0] is y had x been 0."
)
_CONTRAST = Message(
    "The contrast is true against false, yes against no, the higher of two numbers against the "
    "lower, or one more unit of a numeric treatment; any other is named with `treated` and "
    "`control`. The outcome may be an event, and subgroups go after |."
)

_PAGES = {
    "P": (
        Message("A probability, or a table of them."),
        _RAIN + "P(rain = 1 | wet = 1)\nP(rain = 1 | do(wet = 1))\nP(wet | rain)",
    ),
    "E": (Message("The mean of an expression."), _LINE + "E[y | x = 1]\nE[y | do(x = 1)]"),
    "Var": (Message("The variance of an expression."), _LINE + "Var[y]\nVar[y | x = 1]"),
    "Cov": (Message("The covariance of two expressions."), _LINE + "Cov[x, y] / Var[x]\nCov[x, y]"),
    "Corr": (Message("The correlation of two expressions."), _LINE + "Corr[x, y | z = 0]"),
    "ATE": (
        Message("The average effect of a treatment."),
        _TRIAL + "ATE(t, well | frail)\nATE(t, well)",
    ),
    "ATT": (Message("The average effect in the treated."), _TRIAL + "ATT(t, well)"),
    "ATU": (Message("The average effect in the untreated."), _TRIAL + "ATU(t, well)"),
    "ATO": (
        Message(
            "The average effect among those who might have gone either way: each unit counts "
            "p(1 - p), where p is its propensity. It is for `estimate`, where overlap is poor."
        ),
        _TRIAL + "simulate 2000\nestimate ATO(t, well)",
    ),
    "NDE": (
        Message("The natural direct effect, E[y(1, m(0)) - y(0, m(0))]."),
        _MEDIATED + "NDE(t, m, y)",
    ),
    "NIE": (
        Message(
            "The natural indirect effect, E[y(1, m(1)) - y(1, m(0))]. With NDE it adds up to the "
            "ATE."
        ),
        _MEDIATED + "NIE(t, m, y)",
    ),
}


def _parameters(name: str) -> list[Parameter]:
    if name == "P":
        return [Parameter("EVENT", _EXPRESSION, repeats=True)]
    if name in MOMENTS:
        return [Parameter(x, _EXPRESSION) for x in ("y" if name in ("E", "Var") else "xy")]
    return [Parameter(x, _VARIABLE) for x in ("tmy" if name in ("NDE", "NIE") else "ty")]


def _ask(
    name: str, session: Session, *args: tree.Expr, given: tree.Expr | None = None, **options: Any
) -> Result:
    conditions = given.items if isinstance(given, tree.SetOf) else given and (given,)
    call = tree.Call(name, args, conditions or None, "[]" if name in MOMENTS else "()")
    return answer(session, call, **options)


for _name, (_summary, _example) in _PAGES.items():
    question(
        _name,
        _summary,
        parameters=_parameters(_name),
        given=Parameter("SUBGROUP" if _name in EFFECTS else "CONDITIONS", _EXPRESSION, True),
        options=(*CONTRAST_OPTIONS, *SAMPLING_OPTIONS) if _name in EFFECTS else SAMPLING_OPTIONS,
        details=Message(
            "{both:sentences}", both=[_CONTRAST if _name in EFFECTS else _CONDITIONS, _HOW]
        ),
        example=_example,
        section="quantities",
        brackets="[]" if _name in MOMENTS else "()",
        cost="search",
    )(partial(_ask, _name))


def answer(
    session: Session,
    expr: tree.Expr,
    treated: Level | None = None,
    control: Level | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> Result:
    model = session.model
    if not model.mechanisms and has_data(session):
        message = Message("this model has no mechanisms, so it has no true values")
        hint = Message("for the data, write: estimate {expr}", expr=unparse(expr))
        raise CausalError("no-mechanism", message, hint)
    quantity = with_contrast(quantities.read(session, expr, False, True), treated, control)
    for part in parts_of(quantity):
        if isinstance(part, Effect):
            quantities.check_subgroup(session, part)
    if session.constants and has_symbols(quantity.source):
        return symbols.formula_answer(session, quantity)
    solver, is_selected = solver_of(model, seed, draws), bool(model.filters or model.graph.selected)
    try:
        solution = solver.solve(quantity)
    except CausalError as error:
        if error.code == "undetermined":
            error.advice = bounds.pointer(session, quantity, error.advice)
        if error.code != "symbolic":
            raise
        return symbols.formula_answer(session, quantity)

    def report() -> Iterator[Block]:
        yield from _report(unparse(expr), solution)
        if is_selected:
            yield Text(
                Message("This is for the whole population, before `keep` or `selected`."), "note"
            )

    def explain() -> Iterator[Block]:
        yield from report()
        yield from explanation(solver, quantity, solution)
        yield from working.of_truth(solver, quantity, solution)

    result = Result(solution.value(), report, _fields(solution), explain)
    result.chart = lambda: _chart(unparse(expr), solution)
    result.operand = None if solution.columns else solution.number()
    return result


@form(
    "arithmetic",
    lambda session, expr: (
        not isinstance(expr, tree.Name)
        and looks_like_quantity(session.inline(expr, tables=True, symbols=True))
    ),
)
def arithmetic(session: Session, expr: tree.Expr) -> Result:
    """The parser gives a `with` to every quantity. All but a contrast is for the whole."""
    shared: dict[tree.Option, None] = {}
    has_effect = any(
        isinstance(part, tree.Call) and part.name in EFFECTS for part in tree.walk(expr)
    )

    def strip(call: tree.Expr) -> tree.Expr | None:
        if not (isinstance(call, tree.Call) and call.name in QUANTITIES):
            return None
        if call.via:
            message = Message("alone, a quantity comes from the mechanisms, and has no method")
            hint = Message("put `estimate` before it")
            raise CausalError("unknown-method", message, hint, call.via.span)
        contrast = [o for o in call.options if has_effect and o.name in ("treated", "control")]
        shared.update(dict.fromkeys(o for o in call.options if o not in contrast))
        return replace(call, options=tuple(contrast) if call.name in EFFECTS else ())

    bare, known = tree.rewrite(expr, strip), (*CONTRAST_OPTIONS, *SAMPLING_OPTIONS)
    return answer(
        session, bare, **read_options(session, Message("a quantity"), known, list(shared))
    )


def _fields(solution: "Solution") -> dict[str, Any]:
    fields: dict[str, Any] = {"exact": solution.exact}
    if not solution.exact:
        errors = solution.errors()
        fields["se"] = max(errors) if solution.columns else errors
    if len(solution.contrasts) == 1:
        fields |= solution.contrasts[0][1]._asdict()
    return fields


def _report(title: str, solution: "Solution") -> Iterator[Block]:
    if solution.columns:
        yield Text(title, "answer")
        errors = () if solution.exact else (Message("se"),)
        rows = [
            [*key, jackknife.point(value), *(jackknife.error(value) for _ in errors)]
            for key, value in list(solution.cells.items())[:_ROWS_PRINTED]
        ]
        yield Table([*solution.columns, Message("value"), *errors], rows)
        if more := len(solution.cells) - len(rows):
            yield Text(
                Message("There are {n:# more row|# more rows}; --json has them all.", n=more),
                "note",
            )
    else:
        yield Text(
            f"{title} {'=' if solution.exact else '≈'} {format_number(solution.value())}", "answer"
        )
    lines = [
        (Message("Contrast"), contrast.describe(name)) for name, contrast in solution.contrasts
    ]
    yield Details([*lines, (Message("Source"), _source(solution))])
    if thin := sum(step.thin for step in solution.steps):
        text = Message(
            "Too few units were drawn in {thin:# group|# groups} to give a value there.", thin=thin
        )
        yield Text(text, "note")


def _source(solution: "Solution") -> Message:
    if solution.exact:
        return Message("the mechanisms, exactly")
    steps = [step for step in solution.steps if step.engine == "sampling"]
    draws, useful = max(step.draws for step in steps), min(step.useful for step in steps)
    source = Message("the mechanisms, by {n:,} random draws", n=draws)
    if useful < 0.99 * draws:
        source = Message(
            "the mechanisms, by {n:,} random draws, of which about {useful:,.0f} fit the evidence",
            n=draws,
            useful=useful,
        )
    if solution.columns:
        return source
    if se := solution.errors():
        return Message("{source}; standard error {se:.2g}", source=source, se=se)
    if solution.parts_vary:
        return Message("{source}; their error is too small to show in this", source=source)
    return Message(
        "{source}; they all agreed, so anything rarer than 1 in {n:,.0f} may be missed",
        source=source,
        n=useful / 3,
    )


def _chart(title: str, solution: "Solution") -> Chart:
    """The last variable goes along the axis, and the others make the groups."""
    if len(solution.cells) > _MOST_BARS:
        message = Message(
            "{title} has more than {most_bars} rows, too many for a picture",
            title=title,
            most_bars=_MOST_BARS,
        )
        raise CausalError("limit", message, Message("give some of its variables a value"))
    groups: dict[str, dict[str, Any]] = {}
    for key, value in solution.cells.items():
        group = groups.setdefault(mechanisms.assignments(solution.columns[:-1], key[:-1]), {})
        group[str(key[-1]) if key else title] = value
    series = []
    for label, cells in groups.items():
        bars = Series(
            "bars", list(cells), [jackknife.point(value) for value in cells.values()], label
        )
        if not solution.exact:
            low, high = (
                [jackknife.point(v) + z * jackknife.error(v) for v in cells.values()]
                for z in (-jackknife.Z, jackknife.Z)
            )
            bars = bars._replace(low=low, high=high)
        series.append(bars)
    axis = solution.columns[-1] if solution.columns else ""
    return Chart(title, [Panel(axis, Message("true value"), series, [Reference("y", 0)])])


_ENGINES = {
    "finite": Message(
        "Every variable here has finitely many values, so the sums are done exactly."
    ),
    "linear": Message("All that matters here is a sum of noise terms, so there is a closed form."),
    "thresholds": Message(
        "All that matters of each continuous draw is which thresholds it lies between, so the sums "
        "are done exactly."
    ),
    "mixed": Message(
        "Added noise gives its own mean, and the rest is summed exactly over its values."
    ),
    "sampling": Message(
        "There is no closed form, so units are drawn from the mechanisms and averaged."
    ),
}


def explanation(solver: "Solver", quantity: Quantity, solution: "Solution") -> Iterator[Block]:
    if isinstance(quantity, Arithmetic):
        yield Outline(Message("Its parts:"), [_valued(solver, part) for part in quantity.parts])
        yield Text(Message("`why` before one of them shows its own work."), "note")
        return
    step = solution.steps[0]
    query = solver.query(step.measure)
    measure = quantity if isinstance(quantity, Measure) else step.measure
    if isinstance(quantity, Effect):
        arms = [_mean_of(measure, arm) for arm in tree.children(measure.targets[0])]
        heading = Message(
            "By definition it is {source}, the difference of:", source=unparse(measure.source)
        )
        yield Outline(heading, [_valued(solver, arm) for arm in arms])
    if inner := [p for expr in measure.expressions for p in leaves(expr) if is_quantity(p)]:
        lines = [_valued(solver, read_simple(part)) for part in dict.fromkeys(inner)]
        yield Outline(
            Message("First the inner quantity, as a function of each unit's own values:"), lines
        )
    if (
        isinstance(quantity, Effect)
        and quantity.kind == "ATE"
        and not solution.contrasts[0][1].is_shift
    ):
        yield from _factorised(solver, replace(measure, do=((quantity.treatment, None),)), query)
    elif measure.policies:
        yield Text(
            Message(
                "For {names:names-and}, a policy takes the place of the mechanism. It reads each "
                "variable as the other interventions leave it.",
                names=[name for name, _ in measure.policies],
            )
        )
    elif measure.is_counterfactual:
        yield from _three_steps(solver, step.measure, query)
    else:
        yield from _factorised(solver, measure, query)
    yield Text(_ENGINES[step.engine])


def _factorised(solver: "Solver", measure: Measure, query: "NodeQuery") -> Iterator[Block]:
    settings = dict(measure.do)
    parents = {m.name: m.parents for m in _mechanisms(query) if m.name not in settings}
    if not parents:
        yield Text(Message("Nothing in it is left to chance."))
        return
    if len(parents) == 1 and not settings:
        yield Text(
            Message("It rests on the mechanism of {parents:names-and} alone.", parents=parents)
        )
    else:
        yield Text(
            Message("The variables that bear on it, each with the factor that its mechanism gives:")
        )
        yield equation(list(parents), settings, written(product_of(parents, settings)))
    if settings:
        yield truncation(settings)
    if conditions := (*measure.where, *measure.by):
        given: Prose = unparse_all(conditions)
        if not measure.where:
            given = Message("each value of {variables}", variables=given)
        yield Text(
            Message(
                "Given {given}, only the cases that agree are kept, and scaled to sum to 1.",
                given=given,
            )
        )
    if measure.kind == "P" and measure.where and not measure.columns:
        yield from _quotient(solver, measure)


def _quotient(solver: "Solver", measure: Measure) -> Iterator[Block]:
    texts, values = [], []
    for events in ((*measure.targets, *measure.where), measure.where):
        value = _number(solver, replace(measure, targets=events, where=()))
        if value is None or (not value and events is measure.where):
            return
        given = [c for c in getattr(measure.source, "given", None) or () if is_do(c)]
        texts.append(unparse(tree.Call("P", events, tuple(given) or None)))
        values.append(format_number(value))
    yield Code(f"{' / '.join(texts)} = {' / '.join(values)}")


def _three_steps(solver: "Solver", measure: Measure, query: "NodeQuery") -> Iterator[Block]:
    outcomes = [p for expr in measure.expressions for p in tree.walk(expr) if is_potential(p)]
    worlds = dict.fromkeys(unparse_all(outcome.args) for outcome in outcomes)
    evidence = (*measure.where, *measure.by)
    if evidence:
        abduction = Message(
            "1. Abduction: what {evidence} reveals about the unit is kept, by Bayes' rule.",
            evidence=unparse_all(evidence),
        )
    else:
        abduction = Message(
            "1. Abduction: there is no evidence, so the units are those of the whole population."
        )
    yield Outline(abduction, list(_noise(solver, measure, query)))
    yield Outline(
        Message("2. Action: the mechanisms of what is set are replaced, in a copy of the world."),
        [Outline(Message("set {world}", world=world)) for world in worlds],
    )
    redone = _mechanisms(query, only_changed=True)
    yield Outline(
        Message("3. Prediction: for the same units, what depends on that is worked out again."),
        [Outline(_statement(mechanism)) for mechanism in redone[:_MOST_SHOWN]],
    )


def _noise(solver: "Solver", measure: Measure, query: "NodeQuery") -> Iterator[Outline]:
    """How the evidence shifts each noise term, or each variable that is common to the worlds."""
    network = query.network
    if not measure.where or measure.by:
        return
    upstream = [network.nodes[node] for node in network.ancestors(query.where)]
    changed = {mechanism.name for mechanism in _mechanisms(query, only_changed=True)}
    used = map(network.nodes.__getitem__, network.ancestors(query.targets))
    read = {node.name for node in used if node.mechanism}
    subjects: dict[tree.Expr, Prose] = {}
    for name, mechanism, *_ in upstream:
        if isinstance(mechanism, mechanisms.Equation) and name in changed and mechanism.fixes_units:
            subjects |= {
                d: Message("the noise {d} in {name:name}", d=unparse(d), name=name)
                for d in mechanism.draws
            }
        elif mechanism and name in read and name not in changed:
            subjects[tree.Name(name)] = format_name(name)
    for expr, subject in list(subjects.items())[:_MOST_SHOWN]:
        mean = replace(measure, kind="E", targets=(expr,), over=())
        after, before = _number(solver, mean), _number(solver, replace(mean, where=()))
        if after is not None and before is not None and abs(after - before) > 1e-12:
            yield Outline(
                Message(
                    "{subject} has mean {after:number}, not {before:number}",
                    subject=subject,
                    after=after,
                    before=before,
                )
            )


def _mechanisms(query: "NodeQuery", only_changed: bool = False) -> Sequence["mechanisms.Mechanism"]:
    """Those that the answer rests on, or those of them that an intervention reaches."""
    network, system = query.network, query.network.system
    found, given = {}, network.set_nodes()
    reached: set[int] = set()
    for number in query.nodes:
        name, _, parents, *_ = network.nodes[number]
        is_own = network.is_own(number)
        if (number in given and not is_own) or not reached.isdisjoint(parents):
            reached.add(number)
        if is_own and (number in reached or not only_changed):
            found[name] = system.mechanism(name)
    return list(found.values())


def _statement(mechanism: "mechanisms.Mechanism") -> Prose:
    if isinstance(mechanism, mechanisms.Equation):
        return next(mechanism.statements())
    return Message(
        "{name:name}, from its table given {parents:names-and}",
        name=mechanism.name,
        parents=mechanism.parents,
    )


def _mean_of(measure: Measure, target: tree.Expr) -> Measure:
    given = (*measure.where, *measure.by)
    return replace(
        measure, targets=(target,), source=tree.Call("E", (target,), given or None, "[]")
    )


def _valued(solver: "Solver", quantity: Measure | Effect) -> Outline:
    source = quantity.source
    if isinstance(source, tree.Call) and source.name in MOMENTS:
        source = replace(source, brackets="[]")
    try:
        solution = solver.solve(quantity)
    except CausalError:
        return Outline(unparse(source))
    sign = "=" if solution.exact else "≈"
    if not solution.columns:
        return Outline(f"{unparse(source)} {sign} {format_number(solution.value())}")
    shown = islice(solution.cells.items(), _MOST_SHOWN)
    rows = ((mechanisms.assignments(solution.columns, k), jackknife.point(v)) for k, v in shown)
    cells = [Outline(f"{row}: {format_number(value)}") for row, value in rows]
    return Outline(unparse(source), cells)


def _number(solver: "Solver", measure: Measure) -> float | None:
    try:
        return float(solver.solve(measure).value())
    except CausalError:
        return None
