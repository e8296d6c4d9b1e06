"""The formula of a quantity in observed terms, or the reason why it has none.

Each probability or mean in it is asked of the graph as one distribution of potential outcomes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.expr.contrasts import Contrast, Level
from causalang.expr.evaluate import evaluate, leaves
from causalang.expr.formulas import (
    Combination,
    Formula,
    Names,
    Root,
    Shift,
    average,
    difference,
    equality,
    fix,
    items_of,
    observations,
    product,
    total,
    variable_of,
)
from causalang.expr.quantities import (
    ACTUAL,
    Effect,
    Measure,
    PotentialOutcome,
    Simple,
    World,
    is_potential,
    is_quantity,
    potential,
    refuse_policies,
    settings_of,
    under,
    variables_in,
)
from causalang.graph.identification import explain
from causalang.graph.identification.factorisation import Obstacle, unobserved
from causalang.graph.identification.identify import Identification, identify
from causalang.graph.identification.query import Query, names_of, settings_in
from causalang.graph.store import Graph
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

IsBinary = Callable[[str, Level, Level], bool]
"""Whether a variable has these two values and no others."""


class Identified(NamedTuple):
    """`events` are conditions such as `age > 50`, which the formula treats as variables, and which
    `graph` has as such. The formula holds at any values of its `arbitrary` variables. `pieces` are
    the distributions that it was put together from."""

    formula: Formula
    events: dict[str, tree.Expr]
    arbitrary: Names
    pieces: list[Identification]
    graph: Graph
    two_valued: tuple[str, Level, Level] | None  # a treatment that must have just these values

    @property
    def variables(self) -> tuple[str, ...]:
        """Those of the model that its probabilities are of, or are conditioned on."""
        terms = observations(self.formula)
        names = {variable_of(item) for term in terms for item in items_of(term)}
        return tuple(sorted(names - self.events.keys() | {*variables_in(self.events.values())}))


@dataclass
class Unidentified:
    """Its properties read the graph, so take them before the model changes."""

    graph: Graph
    query: Query
    first_obstacle: Obstacle

    @cached_property
    def obstacle(self) -> Obstacle:
        return explain.smallest(self.first_obstacle, self.query.treatments)

    @cached_property
    def measurements(self) -> list[list[explain.Unmeasured]]:
        return explain.measurements(self.graph, self.query, self.obstacle)

    @property
    def reason(self) -> Prose:
        return explain.reason(self.graph, self.query, self.obstacle)

    @property
    def remedy(self) -> Prose:
        return explain.remedy(self.obstacle, self.measurements)


def formula_for(
    graph: Graph,
    quantity: Simple,
    contrast: Contrast | None = None,
    is_binary: IsBinary = lambda name, a, b: False,
) -> Identified | Unidentified:
    """`graph` is the sample's, and the quantity is about the kept units. An effect with no
    `contrast` compares the levels that it names, or else 1 with 0."""
    refuse_policies(quantity)
    expectations = Expectations(graph, is_binary)
    try:
        if isinstance(quantity, Effect):
            formula = _effect(expectations, quantity, contrast or _named_contrast(quantity))
        else:
            formula = _measure(expectations, quantity)
    except Blocked as blocked:
        return Unidentified(expectations.graph, *blocked.args)
    columns = {*quantity.columns, *variables_in(quantity.by)}
    if isinstance(quantity, Measure):
        columns.update(variables_in(quantity.over))
    return Identified(
        formula,
        expectations.events,
        formula.free - columns,
        expectations.pieces,
        expectations.graph,
        expectations.two_valued,
    )


class Blocked(Exception):
    """Carries a query and its obstacle."""


class _Conditions(NamedTuple):
    given: frozenset[PotentialOutcome]
    values: dict[str, Level]
    known: dict[str, Level]  # those of the values that hold in the actual world
    twice: str | None = None  # a variable that is given two values


class Expectations:
    """Works out formulas over one graph, and keeps what they were made from.

    A condition that is no plain `z = 1` becomes a variable of its own in `events` and in `graph`:
    a child of the variables that it reads, which is given as true.
    """

    def __init__(self, graph: Graph, is_binary: IsBinary) -> None:
        self.graph, self.is_binary = graph, is_binary
        self.events: dict[str, tree.Expr] = {}
        self.pieces: list[Identification] = []
        self.two_valued: tuple[str, Level, Level] | None = None

    def of(self, expr: tree.Expr, measure: Measure) -> Formula:
        """The mean of an expression, under the conditions and the `do` of a measure."""
        worlds = {world for _, world in read(expr, frozenset(measure.do), {}).potentials}
        if len(worlds) > 1:  # a mean of a sum needs no joint distribution
            match expr:
                case tree.Binary("-", left, right):
                    return difference(self.of(left, measure), self.of(right, measure))
                case tree.Binary("+", left, right):
                    return Combination(((1, self.of(left, measure)), (1, self.of(right, measure))))
                case tree.Unary("-", operand):
                    return Combination(((-1, self.of(operand, measure)),))
                case tree.Binary("/", part, tree.Constant(int() | float() as number)) if number:
                    return Combination(((1 / number, self.of(part, measure)),))
                case tree.Binary("*", tree.Constant(int() | float() as number), part) | tree.Binary(
                    "*", part, tree.Constant(int() | float() as number)
                ):
                    return Combination(((number, self.of(part, measure)),))
        return self.of_events(replace(measure, targets=(expr,)))

    def of_events(self, measure: Measure) -> Formula:
        """The mean of the product of the targets, jointly with the variables in `over`."""
        conditions = self._conditions(measure)
        try:
            return self._directly(measure, conditions)
        except Blocked as blocked:
            formula = self._from_other_arm(measure, blocked.args[0], conditions)
            if formula is None:
                raise
            return formula

    def _directly(self, measure: Measure, conditions: _Conditions) -> Formula:
        world, known = frozenset(measure.do), conditions.known
        listed = frozenset().union(*[read(e, world, known).potentials for e in measure.over])
        kept = names_of(listed | conditions.given)
        outcomes, values, others = set(listed), dict(conditions.values), []
        for target in measure.targets:
            expr, potentials = read(target, world, known)
            outcomes |= potentials
            event = equality(expr)
            is_joint = len(measure.targets) + len(listed) > 1
            if is_joint and event and event[0] not in kept | values.keys():
                values.update([event])
            else:
                others.append(expr)
        worlds = {own for _, own in outcomes | conditions.given}
        shifted = {t for own in worlds for t, v in settings_in(own) if isinstance(v, Shift)}
        outcomes |= {PotentialOutcome(t, ACTUAL) for t in shifted}
        query = Query(frozenset(outcomes), conditions.given, frozenset(known.items()))
        formula = self._identified(query).formula
        if conditions.twice:  # with a formula, that variable is the same in all the worlds
            problem = Message(
                "{twice:name} cannot have both of its given values", twice=conditions.twice
            )
            raise CausalError(
                "impossible-evidence", problem, Message("leave out one of the conditions")
            )
        summed = names_of(outcomes) - kept - values.keys()
        if others:
            expr = tree.chained("and", others)
            over = summed.intersection(tree.names_in(expr))
            formula, summed = average(expr, over, formula), summed - over
        return fix(total(summed, formula), values)

    def _identified(self, query: Query) -> Identification:
        found = next((piece for piece in self.pieces if piece.asked == query), None)
        if found:
            return found
        result = identify(self.graph, query)
        if isinstance(result, Obstacle):
            raise Blocked(query, result)
        self.pieces.append(result)
        return result

    def _from_other_arm(
        self, measure: Measure, query: Query, conditions: _Conditions
    ) -> Formula | None:
        """Where a treatment has two values, the mean in one arm is what the other leaves of the
        mean in everyone."""
        settings = {pair for world in query.worlds for pair in world}
        if len(settings) != 1 or measure.do:
            return None
        ((t, level),) = settings
        own = conditions.values.get(t) if (t, ACTUAL) in conditions.given else None
        if own is None or own == level or not isinstance(level, int | float | str):
            return None
        if not self.is_binary(t, own, level):
            return None
        where = tuple(c for c in measure.where if equality(c) != (t, own))
        everyone = replace(measure, where=where)
        this, other = (tree.equals(tree.Name(t), v) for v in (own, level))
        shares = [Measure("P", (arm,), where=where, by=measure.by) for arm in (this, other)]
        try:
            whole, rest, this_share, other_share = (
                self._directly(part, self._conditions(part))
                for part in (everyone, replace(measure, where=(other, *where)), *shares)
            )
        except Blocked:
            return None
        self.two_valued = t, own, level
        return product([difference(whole, product([rest, other_share]))], [this_share])

    def _conditions(self, measure: Measure) -> _Conditions:
        world = frozenset(measure.do)
        events = measure.where
        # What is asked for may stand in for a setting only in the numerator.
        if measure.kind == "P" and not replace(measure, targets=(), over=()).is_counterfactual:
            events = (*measure.targets, *events)
        stated = (equality(event) for event in events if not world)
        known = dict(filter(None, stated))
        conditions = _Conditions(frozenset(), {}, known)
        given: set[PotentialOutcome] = set()
        for condition in (*measure.by, *measure.where):
            expr, potentials = read(condition, world, conditions.known)
            if not potentials and world:
                problem = Message(
                    "{condition} is settled by the intervention, so it is no condition",
                    condition=unparse(condition),
                )
                advice = Message(
                    "for the units that had another value, write P(y[x = 0] = 1 | x = 1)"
                )
                raise CausalError("arguments", problem, advice, condition.span)
            event = equality(expr)
            if event and event[0] not in names_of(given):
                conditions.values.update([event])
            elif not isinstance(expr, tree.Name):
                if event and conditions.values.get(event[0], event[1]) != event[1]:
                    conditions = conditions._replace(twice=event[0])
                potentials = frozenset([self._event(expr, potentials)])
                conditions.values.update(dict.fromkeys(names_of(potentials), True))
            given |= potentials
        return conditions._replace(given=frozenset(given))

    def _event(self, expr: tree.Expr, potentials: frozenset[PotentialOutcome]) -> PotentialOutcome:
        worlds = {world for _, world in potentials}
        if len(worlds) > 1:
            advice = Message("write a condition for each potential outcome")
            raise CausalError(
                "unsupported",
                Message("no formula is sought for one condition on several worlds"),
                advice,
                expr.span,
            )
        if obstacle := unobserved(self.graph, names_of(potentials)):
            raise Blocked(Query(potentials), obstacle)
        name = unparse(expr)
        while name in self.graph and name not in self.events:
            name += " "
        if name not in self.events:
            if not self.events:
                self.graph = self.graph.copy()
            self.events[name] = expr
            self.graph.add_nodes([name])
            self.graph.add_edges((parent, name) for parent, _ in potentials)
        return PotentialOutcome(name, next(iter(worlds), ACTUAL))


def _named_contrast(effect: Effect) -> Contrast:
    return Contrast(1, 0) if effect.treated is None else Contrast(effect.treated, effect.control)


def _measure(expectations: Expectations, measure: Measure) -> Formula:
    if measure.kind == "P":
        return expectations.of_events(measure)

    def mean(expr: tree.Expr) -> Formula:
        return expectations.of(expr, measure)

    def covariance(a: tree.Expr, b: tree.Expr) -> Formula:
        both = tree.Binary("^", a, tree.Constant(2)) if a == b else tree.Binary("*", a, b)
        return difference(mean(both), product([mean(a), mean(b)]))

    first, last = measure.targets[0], measure.targets[-1]
    if measure.kind == "E":
        return mean(first)
    if measure.kind == "Corr":
        spreads = product([covariance(first, first), covariance(last, last)])
        return product([covariance(first, last)], [Root(spreads)])
    return covariance(first, last)


def _effect(expectations: Expectations, effect: Effect, contrast: Contrast) -> Formula:
    t, kind = effect.treatment, effect.kind
    subgroup = Measure("E", (), where=effect.where, by=effect.by)
    if contrast.treated is None or contrast.control is None:
        if kind in ("ATT", "ATU"):
            problem = Message(
                "{t:name} is a number, so no units are the treated or the untreated", t=t
            )
            advice = Message(
                "name two of its values, with treated = ..., control = ...; or ask for the ATE"
            )
            raise CausalError("contrast", problem, advice)
        one_more = tree.Binary("+", tree.Name(t), tree.Constant(1))
        return _contrast(expectations, effect, subgroup, {t: one_more}, {})
    levels: tuple[Level, Level] = contrast.treated, contrast.control
    if kind == "ATE":  # one search serves both arms
        opened = Measure("E", (), where=effect.where, by=effect.by, do=((t, None),))
        mean = expectations.of(effect.outcome, opened)
        return difference(*(fix(mean, {t: level}) for level in levels))
    treated, control = map(tree.Constant, levels)
    if kind in ("ATT", "ATU"):
        arm = tree.Binary("=", tree.Name(t), treated if kind == "ATT" else control)
        subgroup = Measure("E", (), where=(arm, *effect.where), by=effect.by)
    return _contrast(expectations, effect, subgroup, {t: treated}, {t: control})


def _contrast(
    expectations: Expectations,
    effect: Effect,
    subgroup: Measure,
    treated: dict[str, tree.Expr],
    control: dict[str, tree.Expr],
) -> Formula:
    """The difference that the effect stands for, between two settings of its treatment."""

    def mean(direct: dict[str, tree.Expr], mediated: dict[str, tree.Expr]) -> Formula:
        settings = direct | {m: potential(m, mediated) for m in effect.mediators}
        return expectations.of(under(effect.outcome, settings), subgroup)

    if effect.kind == "NIE":
        return difference(mean(treated, treated), mean(treated, control))
    return difference(mean(treated, control), mean(control, control))


class Reading(NamedTuple):
    """An expression of plain names, and the world that each of them is read in."""

    expression: tree.Expr
    potentials: frozenset[PotentialOutcome]


def read(expr: tree.Expr, world: World, known: Mapping[str, Level]) -> Reading:
    """A variable that its own world sets is replaced by that value. `known` are actual values."""
    potentials: set[PotentialOutcome] = set()

    def plain(part: tree.Expr) -> tree.Expr | None:
        if is_quantity(part):
            advice = Message("identify the inner one alone: identify {part}", part=unparse(part))
            raise CausalError(
                "unsupported",
                Message("no formula is sought for a quantity inside another"),
                advice,
                part.span,
            )
        if not (isinstance(part, tree.Name) or is_potential(part)):
            return None
        own = _world_of(part, world, known) if is_potential(part) else world
        value = dict(own).get(part.name, ...)
        if isinstance(value, int | float | str):
            return tree.Constant(value, span=part.span)
        if value is not ...:
            problem = Message(
                "{name:name} is set here, so it cannot be asked about too", name=part.name
            )
            raise CausalError("arguments", problem, Message("leave out one of the two"), part.span)
        potentials.add(PotentialOutcome(part.name, own))
        return tree.Name(part.name, span=part.span)

    return Reading(tree.rewrite(expr, plain), frozenset(potentials))


def _world_of(outcome: tree.Call, outer: World, known: Mapping[str, Level]) -> World:
    if any(value is None for _, value in outer):
        advice = Message("give the intervention a value, as in do(x = 1)")
        raise CausalError(
            "unsupported",
            Message("no formula is sought for a potential outcome under a `do` that has no value"),
            advice,
            outcome.span,
        )
    written = settings_of(outcome).items()
    own = {name: _setting(name, value, outer, known) for name, value in written}
    return frozenset((dict(outer) | own).items())


def _setting(name: str, value: tree.Expr, outer: World, known: Mapping[str, Level]) -> Any:
    if not any(True for _ in leaves(value)):
        return evaluate(value, str)
    if is_potential(value) and value.name == name and name not in settings_of(value):
        inner = _world_of(value, outer, known)
        return dict(inner).get(name, inner)
    match value:
        case tree.Binary(
            "+" | "-" as sign, tree.Name(same), tree.Constant(int() | float() as step)
        ):
            if same == name and outer == ACTUAL:
                amount, start = step if sign == "+" else -step, known.get(name)
                return start + amount if isinstance(start, int | float) else Shift(amount)
    t = format_name(name)
    advice = Message(
        "set it to a level, to {t} + 1, or to a potential outcome of its own, {t}[x = 0]", t=t
    )
    raise CausalError(
        "unsupported",
        Message("no formula is sought for setting {t} to {value}", t=t, value=unparse(value)),
        advice,
        value.span,
    )
