"""The rounds of `repeat`: one question, asked of many samples.

Small samples are asked about together, as the hidden axis of `expr.batched`. Each round still goes
through the code of a single question, and one that is refused is run again alone, for its message.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from causalang.data.cluster import spread
from causalang.data.table import DataSource
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.expr.batched import FEWEST_ROUNDS, Batch, Batched, as_float, isfinite
from causalang.interpreter import redrawing
from causalang.interpreter.data import table_of
from causalang.interpreter.expressions import answer
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import draw
from causalang.messages import Message
from causalang.scm.simulation import Samples, Simulation

_TRIAL_ROUNDS = 10  # if all of these are refused, so is the question
_MOST_TOGETHER = 1024
_ROWS_TOGETHER = 2**17
_CELLS_TOGETHER = 2**22
_NOT_KEYS = ("value", "se", "ci", "p", "n", "truth")
_REPEATING = Message("repeating")

RowKey = tuple[tuple[str, Any], ...]
"""What names a row of an answer, such as its term. A single number has nothing."""


class RoundEstimate(NamedTuple):
    """In the outcome of several rounds, a number that differs between them is an array."""

    value: Any
    se: Any = None
    low: Any = None
    high: Any = None
    truth: Any = None


class Outcome(NamedTuple):
    """What some rounds found, or why they were refused. `rounds` has their numbers."""

    rounds: Sequence[int]
    found: dict[RowKey, RoundEstimate] | CausalError


@dataclass
class Rounds:
    """A question, and the sample of each round. It holds no rows, so a worker can be sent it."""

    session: Session
    sample: Callable[[int], Simulation | DataSource]
    asked: tree.Expr
    truths: "Sequence[redrawing.OwnValue] | None" = None  # in place of the population's

    @classmethod
    def of(
        cls, session: Session, sample: Callable[[int], Simulation | DataSource], asked: tree.Expr
    ) -> "Rounds":
        bare = Session()
        bare.only_numbers = True
        bare.constants, bare.model = session.constants, copy(session.model)
        bare.model.journal, bare.model.engines, bare.model.data = bare.journal, {}, None
        bare.model.changed()
        return cls(bare, sample, asked)

    def run(self, count: int, session: Session) -> list[Outcome]:
        """The outcomes, in order. The first rounds are run alone and in this process, to show a
        mistake at once and to work out the true values."""
        outcomes = [self.alone(0)]
        while isinstance(outcomes[-1].found, CausalError):
            if len(outcomes) == min(count, _TRIAL_ROUNDS):
                raise outcomes[0].found  # type: ignore[misc]
            outcomes.append(self.alone(len(outcomes)))
        rest, step = range(len(outcomes), count), self._most_together()
        batches = [rest[at : at + step] for at in range(0, len(rest), step)]
        done, waiting = self.together(batches.pop(0)) if batches else ([], [])
        outcomes += done
        if not done:  # nor would the others stay together
            batches, waiting = [], list(rest)
        for done, others in spread(self.together, batches, session.cluster, _REPEATING):
            outcomes += done
            waiting += others
        outcomes += spread(self.alone, waiting, session.cluster, _REPEATING)
        return sorted(outcomes, key=lambda outcome: outcome.rounds[0])

    def alone(self, number: int) -> Outcome:
        try:
            return Outcome([number], self._ask(self.sample(number)))
        except CausalError as error:
            return Outcome([number], error.with_traceback(None))  # which would keep the rows

    def together(self, numbers: range) -> tuple[list[Outcome], list[int]]:
        """The outcomes of the rounds that can be run together, and the numbers of the others."""
        if len(numbers) < FEWEST_ROUNDS:
            return [], list(numbers)
        samples, rounds = Samples(list(map(self.sample, numbers))), np.array(numbers)  # type: ignore[arg-type]
        outcomes, alone, groups = [], [], [np.arange(len(numbers))]
        for places in groups:
            batch = Batch(len(places))
            found = self._in_batch(samples.at(places, batch), batch)
            own = rounds[places[batch.live]].tolist()
            if found is None:
                alone += own
            else:
                outcomes.append(Outcome(own, found))
            groups += (places[left] for left in batch.left)
        return outcomes, alone

    def _in_batch(self, sample: Simulation, batch: Batch) -> dict[RowKey, RoundEstimate] | None:
        def plain(number: Any) -> Any:
            return batch.of_live(number.values) if type(number) is Batched else number

        if batch.size < FEWEST_ROUNDS:
            return None
        try:
            with np.errstate(all="ignore"):  # the rounds that have left may hold anything
                found = self._ask(sample)
        except Exception:  # a refusal or a fault will come again when each round is run alone
            return None
        return {key: RoundEstimate(*map(plain, one)) for key, one in found.items()}

    def _most_together(self) -> int:
        if not isinstance(sample := self.sample(0), Simulation):
            return 1
        rows = min(_ROWS_TOGETHER, _CELLS_TOGETHER // len(sample.system.written))
        return min(max(rows // sample.size, 1), _MOST_TOGETHER)

    def _ask(self, sample: Simulation | DataSource) -> dict[RowKey, RoundEstimate]:
        # Copies, since a worker may run several rounds at once.
        session = copy(self.session)
        session.model, session.notices = copy(session.model), []
        session.model.changed()
        session.model.data = draw(sample) if isinstance(sample, Simulation) else sample
        found = self._estimates(answer(session, self.asked))
        if self.truths is None:
            return found
        own = {tuple(truth.cell.items()): truth for truth in self.truths}
        return {
            key: one._replace(truth=own[key](table_of(session)) if key in own else None)
            for key, one in found.items()
        }

    def _estimates(self, result: Result) -> dict[RowKey, RoundEstimate]:
        value = result.value
        if isinstance(value, list) and isinstance(result.operand, float):
            value = result.operand  # one coefficient of a regression
        if isinstance(value, int | float | np.bool_):
            if not isfinite(as_float(value)):
                problem = Message("{asked} is not finite", asked=unparse(self.asked))
                advice = Message("repeat a comparison instead, as in low(estimate Q) > 0")
                raise CausalError("not-finite", problem, advice)
            return {(): _of_estimate({"value": value, **result.fields})}
        rows = value if isinstance(value, list) and all(isinstance(r, dict) for r in value) else []
        if rows and all({"term", "estimate"} <= row.keys() for row in rows):
            return {(("term", row["term"]),): _of_coefficient(row) for row in rows}
        if rows and all(map(_is_cell_of_estimate, rows)):
            return {_key(row): _of_estimate(row) for row in rows}
        message = Message(
            "{asked} gives no number to follow from round to round", asked=unparse(self.asked)
        )
        raise CausalError("arguments", message, Message("repeat an `estimate` or a `regress`"))


def _is_cell_of_estimate(row: dict[str, Any]) -> bool:
    """The rows of `compare` have a value and an interval too, but also a list of names."""
    return {"value", "ci"} <= row.keys() and not any(isinstance(v, list) for _, v in _key(row))


def _key(row: dict[str, Any]) -> RowKey:
    return tuple((name, value) for name, value in row.items() if name not in _NOT_KEYS)


def _of_estimate(fields: dict[str, Any]) -> RoundEstimate:
    low, high = fields.get("ci") or (None, None)
    return RoundEstimate(
        as_float(fields["value"]), fields.get("se"), low, high, fields.get("truth")
    )


def _of_coefficient(row: dict[str, Any]) -> RoundEstimate:
    return RoundEstimate(row["estimate"], *map(row.get, ("se", "low", "high", "truth")))
