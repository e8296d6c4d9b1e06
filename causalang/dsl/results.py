"""What a question returns, and the values that it can stand for in an expression."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from causalang.dsl.blocks import Block
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.symbolic import Symbolic
from causalang.messages import Message, Prose

MAX_LISTED = 100_000


@dataclass(slots=True)
class Result:
    """An answer as data.

    `value` and `fields` are what `--json` prints, so they hold plain Python values only.
    `report` builds what a person reads. It may be called long after the model has changed, so it
    reads only what was computed for the answer. `explain` serves `why` and `chart` serves `plot`;
    those are called at once or never, and may read the model.
    `operand` is what the answer stands for in an expression or a rule, where that is not `value`.
    """

    value: Any
    report: Callable[[], Iterable[Block]]
    fields: dict[str, Any] = field(default_factory=dict)
    explain: Callable[[], Iterable[Block]] | None = None
    chart: Callable[[], Chart | Diagram] | None = None
    operand: Any = None
    failed: bool = False  # an assert that does not hold
    columns: Sequence[str] = ()  # of a query's rows, which may be none
    remarks: Mapping[str, Prose] = field(default_factory=dict)  # on rows, which `compare` keeps

    def reasons(self) -> list[Block]:
        """What `why` shows: the explanation, or else the report."""
        return list((self.explain or self.report)())


class Uncertain(float):
    """An estimate as an operand: its number, with the rest for `se`, `low` and `high`."""

    se: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, se: float, low: float, high: float) -> Self:
        number = cls(value)
        number.se, number.low, number.high = se, low, high
        return number


class Bounds(list[float]):
    """Bounds as an operand: two numbers, which `low` and `high` read."""

    @property
    def low(self) -> float:
        return self[0]

    @property
    def high(self) -> float:
        return self[1]

    @property
    def words(self) -> Message:
        return Message("{low:number} to {high:number}", low=self.low, high=self.high)


class Listing:
    """A list as an operand: whole, however much of it was printed, and made only on demand.

    `contains` decides membership without making the list.
    """

    def __init__(
        self, items: Callable[[], Iterable[Any]], contains: Callable[[Any], bool] | None = None
    ) -> None:
        self._items = items
        self._contains = contains

    def __iter__(self) -> Iterator[Any]:
        for count, item in enumerate(self._items()):
            if count == MAX_LISTED:
                raise CausalError(
                    "limit",
                    Message(
                        "the list has more than {most:,} entries, too many to go through",
                        most=MAX_LISTED,
                    ),
                    Message("check one candidate at a time, as in backdoor(t, y | {a, b})"),
                )
            yield item

    def __contains__(self, item: object) -> bool:
        return self._contains(item) if self._contains else item in iter(self)


Value = int | float | str | Symbolic | frozenset[Any] | list[Any] | dict[str, Any] | Listing | None
"""What an expression comes to, and a `let` name holds. A list or a dict is an answer's table."""
