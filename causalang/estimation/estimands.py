"""The estimand: the causal number that a question asks for, whatever the method."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

from causalang.data.column import Column
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.cells import few_values
from causalang.expr.contrasts import Level, choose_contrast, find_level
from causalang.expr.evaluate import evaluate, leaves
from causalang.expr.quantities import (
    Effect,
    Measure,
    Simple,
    is_potential,
    settings_of,
    variables_in,
)
from causalang.graph.store import Graph
from causalang.messages import Message, Prose
from causalang.messages.names import format_literal, format_name, format_settings

Group = Literal["everyone", "treated", "control"]
ARMS: tuple[Group, Group] = ("treated", "control")

EstimandKind = Literal["ATE", "ATT", "ATU", "ATO", "mean", "counterfactual", "NDE", "NIE", "other"]
"""`mean` is the outcome of everyone under the regime; `counterfactual` is that of the units who
followed the reference. An `other` has no arms, and only its `quantity` says what it is."""

EFFECTS: tuple[EstimandKind, ...] = ("ATE", "ATT", "ATU")
EFFECTS_AND_MEANS: tuple[EstimandKind, ...] = (*EFFECTS, "mean", "counterfactual")

Regime = tuple[tuple[str, Level | None], ...]
"""A level for each treatment, as in `do(x = 1, w = 0)`. A dose comes first."""


@dataclass(frozen=True)
class Estimand:
    """The mean outcome under a `regime`, or its contrast with that under a `reference`.

    In the regime, a level of None is one more unit of a dose. In the reference, it is whatever
    else the units had.
    """

    kind: EstimandKind
    outcome: tree.Expr  # an expression of columns, such as `y` or `y = "survived"`
    regime: Regime
    reference: Regime
    quantity: Simple  # the same question as it was asked, with no table in it
    numeric: bool = False  # the first treatment enters models as a number, and has no arms
    given: tuple[tree.Expr, ...] = ()  # the subgroup: only these rows are in the sample
    mediators: tuple[str, ...] = ()  # of a natural effect
    policies: tuple[tuple[str, tree.Expr], ...] = ()  # for treatments with no level in the regime
    doses: tuple[str, ...] = ()  # of a mean: all the treatments that enter models as numbers

    @property
    def reads(self) -> dict[str, list[str]]:
        """Each treatment, with the variables that its policy reads."""
        rules = dict(self.policies)
        return {name: tree.names_in(rules.get(name, tree.Constant(0))) for name, _ in self.regime}

    @property
    def treatment(self) -> str:
        """The one whose levels tell the arms apart."""
        return self.regime[0][0]

    @property
    def treatments(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.regime)

    @property
    def treated(self) -> Level | None:
        return self.regime[0][1]

    @property
    def control(self) -> Level | None:
        return self.reference[0][1]

    @property
    def arms(self) -> dict[Group, Regime]:
        """Those that have a level of their own."""
        both: dict[Group, Regime] = {"treated": self.regime, "control": self.reference}
        return {arm: regime for arm, regime in both.items() if regime[0][1] is not None}

    def arm_name(self, arm: Group) -> Prose:
        """`t = 1`, as reports name an arm."""
        return format_settings(self.arms[arm]) if arm in self.arms else Message("the rest")

    @property
    def population(self) -> Group:
        """Whom it averages over."""
        if self.kind in ("ATU", "counterfactual"):
            return "control"
        return "treated" if self.kind == "ATT" else "everyone"

    @property
    def is_tilted(self) -> bool:
        """Whether each unit counts p(1 - p), where p is its propensity."""
        return self.kind == "ATO"

    @property
    def signs(self) -> Mapping[Group, int]:
        """The arms whose mean outcomes, with these signs, add up to it."""
        if self.kind in ("mean", "counterfactual"):
            return {"treated": 1}
        return {"treated": 1, "control": -1}

    @property
    def is_contrast(self) -> bool:
        return len(self.signs) == 2 and self.kind != "other"

    @property
    def dose_change(self) -> float:
        """What a slope is multiplied by."""
        if self.numeric and self.treated is not None and self.control is not None:
            return float(self.treated) - float(self.control)
        return 1.0

    @property
    def outcomes(self) -> frozenset[str]:
        return frozenset(tree.names_in(self.outcome))

    @property
    def outcome_variable(self) -> str:
        """The outcome in the graph that a criterion sees, where even `y - x` has a node."""
        return min(self.outcomes) if len(self.outcomes) == 1 else unparse(self.outcome)

    @property
    def variables(self) -> list[str]:
        """Those that each row needs, apart from the subgroup's."""
        asked = self.quantity
        others = (
            variables_in(asked.expressions)
            if self.kind == "other" and isinstance(asked, Measure)
            else []
        )
        return [*sorted(self.treatments | self.outcomes), *self.mediators, *others]


def effect_estimand(effect: Effect, table: DataTable, prefers_dose: bool) -> Estimand:
    """With `prefers_dose`, a numeric treatment is a dose even where it has only a few values."""
    name = effect.treatment
    if name in effect.outcomes and len(effect.outcomes) == 1:
        problem = Message("{name:name} is both the treatment and the outcome", name=name)
        raise CausalError("same-variable", problem, Message("name two different variables"))
    table.columns([name, *effect.outcomes])  # in one pass
    check_outcome(table, effect.outcome)
    column = table.column(name)
    treated, control = _spelt(column, effect.treated), _spelt(column, effect.control)
    labels = _arms_of(table, column, [treated, control], prefers_dose)
    declared = None if labels and column.kind == "numeric" else table.recipe.types.get(name)
    contrast = choose_contrast(name, labels, declared, treated, control, column.kind == "codes")
    if contrast.is_shift and effect.kind in ("ATT", "ATU", "ATO"):
        problem = Message(
            "{name:name} is a number, so no units are the treated or the untreated", name=name
        )
        advice = Message("ask for the ATE, which is the effect of one more unit for everyone")
        raise CausalError("contrast", problem, advice)
    return Estimand(
        cast(EstimandKind, effect.kind),
        effect.outcome,
        ((name, contrast.treated),),
        ((name, contrast.control),),
        replace(effect, treated=contrast.treated, control=contrast.control),
        numeric=labels is None,
        given=effect.where,
        mediators=effect.mediators,
    )


def mean_estimand(
    measure: Measure, among: Level | None, asked: Measure, table: DataTable, prefers_dose: bool
) -> Estimand:
    """`measure` is a mean or a probability under `do`, in a subgroup that the treatment does not
    affect; `among` narrows it to the units at one level of the treatment."""
    outcome = tree.chained("and", measure.targets)
    check_outcome(table, outcome)
    doses, arms = [], []
    for name, written in measure.do:
        column = table.column(name)
        level = _spelt(column, written)
        assert level is not None
        if labels := _arms_of(table, column, [level, _spelt(column, among)], prefers_dose):
            arms.append((name, find_level(name, level, labels)))
        else:
            doses.append((name, level))
    ruled = [(name, None) for name, _ in measure.policies]
    numbers = [name for name, _ in ruled if table.column(name).kind == "numeric"]
    (name, _), *others = regime = (*ruled, *doses, *arms)
    reference = ((name, _spelt(table.column(name), among)), *others)
    kind: EstimandKind = "mean" if among is None else "counterfactual"
    return Estimand(
        kind,
        outcome,
        regime,
        reference,
        asked,
        bool(doses) and not ruled,
        measure.where,
        policies=measure.policies,
        doses=(*numbers, *(name for name, _ in doses)),
    )


def other_estimand(measure: Measure, treatments: Sequence[str]) -> Estimand:
    """What only the identified formula can give."""
    unset = ((treatments[0], None),)
    return Estimand("other", tree.Constant(0), unset, unset, measure)


def check_outcome(table: DataTable, outcome: tree.Expr) -> None:
    """Refuses the mean of a category."""
    if not isinstance(outcome, tree.Name):
        return
    column, name = table.column(outcome.name), format_name(outcome.name)
    if column.is_text or column.kind == "categorical":
        example = f"{name} = {format_literal(column.label(column.levels[-1]))}"
        raise CausalError(
            "type",
            Message(
                "{name} is a category ({shown_levels}), so it has no mean",
                name=name,
                shown_levels=column.shown_levels(),
            ),
            Message(
                "name the event that you mean, as in ATE(t, {example}) or P({example})",
                example=example,
            ),
            outcome.span,
        )


def _spelt(column: Column, written: Level | None) -> Level | None:
    """A written level as the data spell it, so that 1, true and "yes" all find "Yes"."""
    if written is None or column.is_text:
        return written
    return column.label(column.level(written))


def _arms_of(
    table: DataTable, column: Column, named: Sequence[Level | None], prefers_dose: bool
) -> list[Level] | None:
    """The levels of a treatment whose rows are compared as arms; None for a dose."""
    if column.kind != "numeric":
        return [column.label(level) for level in column.levels]
    values = few_values(table, column.name)
    wanted = {level for level in named if level is not None}
    # No line is drawn through a few doses when the very ones asked about were given.
    if wanted and wanted <= set(values) and not prefers_dose:
        return [column.label(value) for value in values]
    is_one_step = not wanted and len(values) == 2 and values[1] - values[0] == 1
    return [column.label(value) for value in values] if is_one_step or len(values) == 1 else None


class OneWorld(NamedTuple):
    """A measure under `do`, among the units that really are at one level of the treatment."""

    measure: Measure
    among: Level | None = None


def treatments_in(measure: Measure) -> list[str]:
    potentials = (p for expr in measure.expressions for p in tree.walk(expr) if is_potential(p))
    names = [name for name, _ in measure.do] + [x for p in potentials for x in settings_of(p)]
    return list(dict.fromkeys(names))


def in_one_world(measure: Measure, graph: Graph) -> OneWorld | None:
    """None where it speaks of two worlds at once, beyond who was treated."""
    if not measure.is_counterfactual:
        return OneWorld(measure)
    worlds = {_constant_settings(p) for p in _potentials(measure.expressions)}
    if measure.do or len(worlds) != 1 or (settings := worlds.pop()) is None:
        return None
    among, where = _split_off_arm(measure.where, settings[0][0] if len(settings) == 1 else None)
    affected = graph.descendants(name for name, _ in settings)
    factual = (part for expr in (*measure.targets, *where) for part in leaves(expr))
    if any(isinstance(part, tree.Name) and part.name in affected for part in factual):
        return None
    if among is not None and _potentials(where):
        return None
    plain = replace(
        measure, targets=tuple(map(_bare, measure.targets)), where=tuple(map(_bare, where))
    )
    if among == settings[0][1]:  # they were given that level anyway
        return OneWorld(replace(plain, where=tuple(map(_bare, measure.where))))
    return OneWorld(replace(plain, do=settings), among)


def as_effect(measure: Measure, graph: Graph) -> Effect | None:
    """`E[y[t = 1] - y[t = 0] | t = 1]` is the ATT, and `E[y[t = t + 1] - y]` the ATE of a dose."""
    target, treatments = measure.targets[0], treatments_in(measure)
    if measure.kind != "E" or measure.do or len(treatments) != 1 or _potentials(measure.where):
        return None
    if not (isinstance(target, tree.Binary) and target.operator == "-"):
        return None
    name, outcome = treatments[0], _bare(target.left)
    among, where = _split_off_arm(measure.where, name)
    if outcome != _bare(target.right) or graph.descendants([name]) & set(variables_in(where)):
        return None
    effect = Effect("ATE", name, outcome, where=where, source=measure.source)
    one_more = {name: tree.Binary("+", tree.Name(name), tree.Constant(1))}
    if is_potential(target.left) and settings_of(target.left) == one_more:
        return effect if among is None and target.right == outcome else None
    sides = [in_one_world(Measure("E", (side,)), graph) for side in (target.left, target.right)]
    levels = [side.measure.do[0][1] for side in sides if side and side.measure.do]
    if len(levels) != 2 or among not in (None, *levels):
        return None
    kind = "ATE" if among is None else "ATT" if among == levels[0] else "ATU"
    return replace(effect, kind=kind, treated=levels[0], control=levels[1])


def _potentials(exprs: Iterable[tree.Expr]) -> list[tree.Call]:
    return [part for expr in exprs for part in leaves(expr) if is_potential(part)]


def _constant_settings(outcome: tree.Call) -> tuple[tuple[str, Level], ...] | None:
    settings = settings_of(outcome)
    if any(any(leaves(value)) for value in settings.values()):
        return None
    return tuple((name, evaluate(settings[name], str)) for name in sorted(settings))


def _bare(expr: tree.Expr) -> tree.Expr:
    return tree.rewrite(expr, lambda part: tree.Name(part.name) if is_potential(part) else None)


def _split_off_arm(
    conditions: tuple[tree.Expr, ...], treatment: str | None
) -> tuple[Level | None, tuple[tree.Expr, ...]]:
    """The level that a condition gives the treatment, and the other conditions."""
    for condition in conditions:
        match condition:
            case tree.Binary("=", tree.Name(name), tree.Constant(level)) if name == treatment:
                return level, tuple(other for other in conditions if other is not condition)
    return None, conditions
