"""The mean outcome under treatments that are given over time, by Robins's g-methods.

At each stage a rule, which may be a constant, picks the treatment from the history. Going
backwards, the prediction m of the next stage is fitted on this stage's history, and predicted under
the rule; at the last stage m is the outcome. The weight w of a row that has followed the rules so
far is one over its chance of that. The mean is that of

    m(first) + the sum over the stages of w * (m(next) - m(this))

(Bang and Robins, 2005). Regression has no w. Weighting has no m, and divides by the sum of the last
w. The error allows for every fitted model, and for each one's pull on those that are fitted to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from causalang.data.column import Column
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.cells import few_values
from causalang.estimation.models import (
    FittedModel,
    ForRows,
    at_level,
    design_for,
    fit,
    fit_outcome,
    is_flexible,
    shrinkage,
)
from causalang.estimation.plan import ChosenTerms, Estimate, Plan
from causalang.estimation.sample import Rows, Sample, values_in
from causalang.estimation.terms import Target, choose_terms
from causalang.expr.columns import Texts
from causalang.expr.contrasts import Level
from causalang.graph.sequential import Stage
from causalang.messages import Message
from causalang.messages.names import format_settings
from causalang.stats.basis import Role
from causalang.stats.design import Design


@dataclass(frozen=True, eq=False)
class Decision:
    """A stage, with the rule that sets its treatment and the `levels` that the rule gives to some
    row. A dose has no levels, and one outcome model for all its values."""

    stage: Stage
    column: Column
    rule: tree.Expr
    levels: tuple[Level, ...] = ()
    propensities: tuple[FittedModel, ...] = ()  # of each level
    models: tuple[FittedModel, ...] = ()

    @property
    def name(self) -> str:
        return self.stage.treatment

    @property
    def arms(self) -> list[ForRows]:
        return [partial(at_level, self.name, level) for level in self.levels]

    def values(self, rows: Rows) -> np.ndarray:
        """What the rule gives each row, as the column holds it."""
        values = rows.block.evaluate(self.rule)
        if isinstance(values, Texts):
            return np.asarray(np.array(list(map(self.column.level, values.levels)))[values.codes])
        return np.asarray(values)

    def picks(self, rows: Rows) -> list[np.ndarray]:
        """For each level, the mask of the rows that the rule sends there."""
        values = self.values(rows)
        return [values == level for level in self.levels]

    def followed(self, rows: Rows) -> np.ndarray:
        picked = zip(self.picks(rows), self.arms, strict=True)
        return np.asarray(sum(pick * arm(rows) for pick, arm in picked))

    def chance(self, rows: Rows) -> np.ndarray:
        """That of following the rule, given the history."""
        picked = zip(self.picks(rows), self.propensities, strict=True)
        return np.maximum(sum(pick * model.predict(rows) for pick, model in picked), 1e-100)

    def predictions(self, rows: Rows) -> list[tuple[FittedModel, Rows, np.ndarray | float]]:
        """Each outcome model, the rows as it sees them, and those that it speaks for."""
        if not self.levels:
            return [(self.models[0], rows.had(self.name, self.values(rows)), 1.0)]
        return [(m, rows, pick) for m, pick in zip(self.models, self.picks(rows), strict=True)]

    def predict(self, rows: Rows) -> np.ndarray:
        key = self.models, "predict"
        if key not in rows.memo:
            rows.memo[key] = sum(on * m.predict(seen) for m, seen, on in self.predictions(rows))
        return np.asarray(rows.memo[key])


def decisions_of(plan: Plan, sample: Sample, stages: Sequence[Stage]) -> list[Decision]:
    """With no models yet."""
    estimand, found = plan.estimand, []
    rules = {name: tree.Constant(level) for name, level in estimand.regime} | dict(
        estimand.policies
    )
    for stage in stages:
        column = sample.column(stage.treatment)
        decision = Decision(stage, column, rules[stage.treatment])
        if stage.treatment not in estimand.doses:
            every = replace(decision, levels=column.levels or few_values(sample.table, column.name))
            decision = replace(every, levels=_levels_picked(every, sample))
        found.append(decision)
    return found


def _levels_picked(decision: Decision, sample: Sample) -> tuple[Level, ...]:
    def count(rows: Rows) -> np.ndarray:
        return np.array(decision.picks(rows)) @ rows.block.frequencies

    picked = sample.sum(count)
    if picked.sum() < sample.units["everyone"] * (1 - 1e-12):
        problem = Message(
            "the policy gives {name:name} a value that no row has", name=decision.name
        )
        advice = Message("its values are {levels}", levels=decision.column.shown_levels())
        raise CausalError("overlap", problem, advice)
    return tuple(level for level, n in zip(decision.levels, picked, strict=True) if n)


def _design(sample: Sample, decision: Decision, terms: Sequence[tree.Expr]) -> Design:
    """Each stage has those of the terms that its history can give."""
    names = [*decision.stage.history, *([] if decision.levels else [decision.name])]
    own = [term for term in terms if set(tree.names_in(term)).issubset(names)]
    return design_for(sample, names, own)


def with_propensities(plan: Plan, sample: Sample, decision: Decision) -> Decision:
    design = _design(sample, decision, plan.terms)
    penalty = shrinkage(sample, design) if is_flexible(plan, sample) else None
    fits = (fit(sample, design, arm, plan.link, penalty=penalty) for arm in decision.arms)
    return replace(decision, propensities=tuple(fits))


def with_models(plan: Plan, sample: Sample, decisions: Sequence[Decision]) -> list[Decision]:
    fitted: list[Decision] = []
    for decision in reversed(decisions):
        fitted.insert(0, _with_model(plan, sample, decision, _response(fitted)))
    return fitted


def _response(later: Sequence[Decision]) -> ForRows:
    return later[0].predict if later else lambda rows: rows.y


def _with_model(plan: Plan, sample: Sample, decision: Decision, response: ForRows) -> Decision:
    design, flexible = _design(sample, decision, plan.terms), is_flexible(plan, sample)
    if not decision.levels:
        return replace(
            decision, models=(fit_outcome(sample, design, "everyone", response, flexible),)
        )
    sizes = sample.sum(lambda rows: [rows.block.frequencies @ arm(rows) for arm in decision.arms])
    for level, size in zip(decision.levels, sizes, strict=True):
        if size <= design.width:
            problem = Message(
                "the arm {arm} has {sizes:# row|# rows}, too few to tell the error of "
                "{parameters:# fitted number|# fitted numbers}",
                arm=format_settings([(decision.name, decision.column.label(level))]),
                sizes=size,
                parameters=design.width,
            )
            advice = Message("use more rows, or fewer `terms` and adjusted variables")
            raise CausalError("too-few-rows", problem, advice)
    models = (fit_outcome(sample, design, arm, response, flexible) for arm in decision.arms)
    return replace(decision, models=tuple(models))


def search(plan: Plan, sample: Sample, stages: Sequence[Stage]) -> ChosenTerms:
    """The terms that any stage's models need, from the last stage to the first."""
    chosen, later = ChosenTerms(), list[Decision]()
    for decision in reversed(decisions_of(plan, sample, stages)):
        name, history, response = decision.name, decision.stage.history, _response(later)
        link = "logit" if sample.outcome_levels and not later else "identity"
        roles: dict[str, Role] = {}
        if decision.levels:
            arms = decision.arms[: 1 if len(decision.column.levels) == 2 else None]
            targets = [Target(response, link, decision.arms), *(Target(a, "logit") for a in arms)]
        else:
            history, roles = (*history, name), {name: "dose"}
            targets = [Target(response, link), Target(partial(values_in, name))]
        chosen = chosen.beside(choose_terms(sample, history, targets, roles))
        later.insert(0, _with_model(plan.with_terms(chosen), sample, decision, response))
    return chosen


def weights_of(decisions: Sequence[Decision], rows: Rows) -> np.ndarray:
    """A row for each stage: one over the chance of having followed the rules up to there."""
    return np.cumprod([each.followed(rows) / each.chance(rows) for each in decisions], axis=0)


@dataclass(frozen=True, eq=False)
class RegimeMean:
    """`caps` bound each stage's weights. Without them there are no weights at all."""

    decisions: Sequence[Decision]
    caps: np.ndarray | None

    def _parts(self, rows: Rows, mean: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights, and the predictions with the outcome below them. Weighting alone is the
        case where every prediction is the mean."""
        weights = np.zeros((len(self.decisions), len(rows)))
        if self.caps is not None:
            weights = np.minimum(weights_of(self.decisions, rows), self.caps[:, None])
        predicted = [
            d.predict(rows) if d.models else np.full(len(rows), mean) for d in self.decisions
        ]
        return weights, np.array([*predicted, rows.y])

    def estimate(self, sample: Sample) -> Estimate:
        last, origin = self.decisions[-1], float(min(sample.census.outcome_values))

        def sums(rows: Rows) -> tuple[float, float]:
            weights, predicted = self._parts(rows, origin)
            terms = predicted[0] - origin + (weights * np.diff(predicted, axis=0)).sum(axis=0)
            return rows.counts @ terms, (rows.counts * (1 if last.models else weights[-1])).sum()

        total, size = sample.sum(sums)
        value = origin + total / size
        gradients = self._of_propensities(sample, value) | self._of_models(sample)

        def influence(rows: Rows) -> np.ndarray:
            weights, predicted = self._parts(rows, value)
            gaps = weights * np.diff(predicted, axis=0)
            for decision, gap in zip(self.decisions, gaps, strict=True):
                for model in decision.models:
                    gap *= model.inflation(rows)
            fitted = sum(model.influence(rows, gradient) for model, gradient in gradients.items())
            return np.asarray((predicted[0] - value + gaps.sum(axis=0) + fitted) / size)

        low, high = sample.outcome_levels or (-np.inf, np.inf)
        return Estimate(
            min(max(value, low), high),
            influence,
            parameters=max([1, *(m.parameters for m in last.models)]),
        )

    def _of_propensities(self, sample: Sample, value: float) -> dict[FittedModel, np.ndarray]:
        """The derivatives of the sum in their coefficients. Each is in all the later weights."""
        if (caps := self.caps) is None:
            return {}

        def sums(rows: Rows) -> list[np.ndarray]:
            weights, predicted = self._parts(rows, value)
            terms = weights * (weights < caps[:, None]) * np.diff(predicted, axis=0)
            onward = np.cumsum(terms[::-1], axis=0)[::-1]
            return [
                model.gradient(rows, -rows.counts * pick * later / decision.chance(rows))
                for decision, later in zip(self.decisions, onward, strict=True)
                for model, pick in zip(decision.propensities, decision.picks(rows), strict=True)
            ]

        models = [model for decision in self.decisions for model in decision.propensities]
        return dict(zip(models, sample.sum(sums), strict=True))

    def _of_models(self, sample: Sample) -> dict[FittedModel, np.ndarray]:
        """A prediction enters the sum itself, and is the response of the stage before."""
        found: dict[FittedModel, np.ndarray] = {}
        earlier: dict[FittedModel, np.ndarray] = {}
        for at, decision in enumerate(self.decisions if self.decisions[0].models else ()):
            gradients = sample.sum(partial(self._of_stage, at, earlier))
            earlier = dict(zip(decision.models, gradients, strict=True))
            found |= earlier
        return found

    def _of_stage(
        self, at: int, earlier: dict[FittedModel, np.ndarray], rows: Rows
    ) -> list[np.ndarray]:
        weights, _ = self._parts(rows, 0)
        pull = (weights[at - 1] if at else 1) - weights[at]
        for model, gradient in earlier.items():
            moved = rows.matrix(model.design) @ (model.inverse @ gradient)
            pull = pull + model.member(rows) * moved / np.ptp(model.between)
        return [
            model.gradient(seen, rows.counts * pull * on)
            for model, seen, on in self.decisions[at].predictions(rows)
        ]
