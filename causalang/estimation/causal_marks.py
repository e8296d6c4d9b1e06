"""Which coefficients of a regression the graph makes causal."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from causalang.data.formula import INTERCEPT, ModelFormula
from causalang.dsl import tree
from causalang.dsl.unparse import unparse
from causalang.graph.adjustment import Adjustment, Criterion
from causalang.graph.reasons import flaw
from causalang.graph.store import Graph
from causalang.messages import Message

_WORDS = {
    "total": Message("yes"),
    "direct": Message("direct effect only"),
    "unknown": Message("unknown"),
    "no": Message("no"),
}
_WORDS_IF_SHARED = _WORDS | {
    "total": Message("with other terms"),
    "direct": Message("direct, with other terms"),
}
_KINDS = ("total", "direct", "unknown", "no")  # a product takes the first that a factor has


class Mark(NamedTuple):
    """`variable` is whose effect is in question, and `is_shared` whether other terms read it."""

    kind: str
    variable: str | None = None
    is_shared: bool = False

    @property
    def causal(self) -> bool | None:
        return None if self.kind == "unknown" else self.kind == "total" and not self.is_shared

    @property
    def words(self) -> Message:
        return (_WORDS_IF_SHARED if self.is_shared else _WORDS)[self.kind]


class Marks:
    """The marks of a formula's terms. A latent variable that it reads counts as observed."""

    def __init__(self, graph: Graph, formula: ModelFormula, binary: Set[str]) -> None:
        self._formula = formula
        self._outcomes = set(tree.names_in(formula.outcome))
        self._regressors = set(formula.regressors)
        self._absent = {name for name in formula.names if name not in graph}
        self._uses = Counter(name for term in formula.terms for name in tree.names_in(term))
        # Variables of which the terms tell only a part, as `x > 0` does of x.
        self._coarsened = self._regressors - {_fixed_by(term, binary) for term in formula.terms}
        self._graph = graph
        if seen := graph.latent.intersection(formula.names):
            self._graph = graph.copy()
            for name in seen:
                self._graph.mark(name, latent=False, selected=False)
        self._kinds = {name: self._kind(name) for name in self._regressors}
        self.of = {term: self._mark(term) for term in formula.terms if term != INTERCEPT}

    def _kind(self, name: str) -> str:
        if self._absent or not self._outcomes:
            return "unknown"
        if self._outcomes & self._regressors:
            return "no"
        others = self._regressors - {name}
        criteria: tuple[Criterion, ...] = ("total", "direct")
        for criterion in criteria:
            adjustment = Adjustment(self._graph, [name], self._outcomes, criterion)
            if adjustment.accepts(others):
                is_sharp = name not in self._coarsened and (
                    not self._coarsened or adjustment.accepts(others - self._coarsened)
                )
                return criterion if is_sharp else "unknown"
        return "no"

    def _mark(self, term: tree.Expr) -> Mark:
        names = tree.names_in(term)
        if not names:
            return Mark("unknown")
        name = min(names, key=lambda name: _KINDS.index(self._kinds[name]))
        return Mark(self._kinds[name], name, self._uses[name] > 1)

    @property
    def not_in_graph(self) -> Message | None:
        """Why nothing can be said, if that is so."""
        if not self._absent:
            return None
        return Message(
            "{names:names-and} {n:is|are} not in the graph, so it cannot judge this model",
            names=self._absent,
            n=len(self._absent),
        )

    def reason(self, term: tree.Expr) -> Message:
        """A clause on why the term has its mark."""
        kind, variable, is_shared = self.of[term]
        if self._absent or variable is None or not self._outcomes:
            return self.not_in_graph or Message("the term or the outcome reads no variable")
        if both := self._outcomes & self._regressors:
            return Message("{both:names-and} stands on both sides of ~", both=both)
        if kind == "unknown":
            return Message(
                "no term is {names:names-or} itself, so rows that agree in the terms may differ in "
                "it",
                names=self._coarsened,
            )
        others = self._regressors - {variable}
        total = Adjustment(self._graph, [variable], self._outcomes)
        if why_not := flaw(total, others):
            return (
                Message("it is only the direct effect: {flaw}", flaw=why_not)
                if kind == "direct"
                else why_not
            )
        held = (
            Message("holding {names:set} fixed", names=others)
            if others
            else Message("with nothing held fixed")
        )
        if is_shared:
            return Message(
                "{held}, no path biases the effect of {name:name}; but that effect is made of all "
                "the terms that read {name:name}, not of one coefficient. `estimate` averages it",
                held=held,
                name=variable,
            )
        outcome = unparse(self._formula.outcome)
        if total.causal_nodes:
            return Message(
                "{held}, no non-causal path is open, so it is the effect on {outcome}",
                held=held,
                outcome=outcome,
            )
        return Message(
            "{held}, no non-causal path is open, so it is the effect on {outcome}, which the graph "
            "says is 0",
            held=held,
            outcome=outcome,
        )


def _fixed_by(term: tree.Expr, binary: Set[str]) -> str | None:
    """The variable that is known once the term is: as by `log(x)`, but not by `x > 0` or `x^2`."""
    match term:
        case tree.Name(name):
            return name
        case tree.Call("log" | "exp" | "sqrt", (inner,)) | tree.Unary("-", inner):
            return _fixed_by(inner, binary)
        case tree.Binary("+" | "-" | "*" | "/", inner, tree.Constant()):
            return _fixed_by(inner, binary)
        case tree.Binary("+" | "-" | "*" | "/", tree.Constant(), inner):
            return _fixed_by(inner, binary)
    name, *others = tree.names_in(term) or [""]
    return name if name in binary and not others else None
