"""The rows of a table that one estimate uses, with their arms and outcome, and sums over them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from math import inf
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from causalang.data.block import RowBlock, add, ones
from causalang.data.column import Column
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.estimation.estimands import ARMS, Group, Regime
from causalang.expr.batched import as_array, as_float
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts, is_missing, numbers
from causalang.expr.contrasts import Level
from causalang.lazy import Deferred
from causalang.messages import Message, Prose
from causalang.stats.bootstrap import Resampling
from causalang.stats.design import Design
from causalang.stats.power_sums import Moments, PowerSums

threadpoolctl = Deferred("threadpoolctl")

T = TypeVar("T")
_MOST_CELLS_KEPT = 40_000_000  # of a design matrix
_FEW_BLOCKS = 4
_ESTIMATING = Message("estimating")
_GLANCE = 256  # rows that are enough to tell roughly where a column lies
_PILOT = 16_384  # and to guess at a model, for a table of many more


class Filler(NamedTuple):
    """What takes a blank's place. If it `is_marked`, models get an indicator of the blanks."""

    value: Level
    is_marked: bool


def blank_indicator(name: str) -> str:
    """The column of `Rows` that is 1 where a variable was filled in."""
    return f"missing({name})"


@dataclass(frozen=True, eq=False)
class Reader:
    """How a block becomes `Rows`. It holds no data, so it can be sent to where the blocks are."""

    required: tuple[str, ...]  # the columns that must have a value
    outcomes: tuple[tree.Expr, ...] = ()  # the expressions that must
    given: tuple[tree.Expr, ...] = ()
    cluster: str | None = None
    treatment: str | None = None
    arms: Mapping[Group, Regime] = field(default_factory=dict)  # as the blocks hold them
    numeric: bool = False
    resampling: Resampling | None = None
    carried: tuple[str, ...] = ()  # columns that are read, and may lack values
    filled: Mapping[str, Filler] = field(default_factory=dict)
    weigh: Callable[["Rows"], np.ndarray] | None = None  # how many units each unit stands for
    scale: float | None = None  # of the table's sampling weights, which None leaves unused

    @cached_property
    def names(self) -> list[str]:
        read = (name for expr in (*self.outcomes, *self.given) for name in tree.names_in(expr))
        drawn = [self.resampling.cluster] if self.resampling and self.resampling.cluster else []
        return list(dict.fromkeys([*self.required, *read, *self.carried, *drawn]))

    @property
    def groups(self) -> tuple[Group, ...]:
        """Those that an outcome is averaged in."""
        return ARMS if self.arms else ("everyone",)

    def read(self, block: RowBlock) -> "Rows":
        if self.resampling:
            name, batch = self.resampling.cluster, block.identity
            clusters = cluster_keys(block, name) if name else None
            block = replace(
                block, weights=self.resampling.counts(block.frequencies, clusters, batch)
            )
        block = self._filled_in(block) if self.filled else block
        wanted = np.ones(len(block), bool) if block.weights is None else block.weights > 0
        undecided = np.zeros(len(block), bool)
        for condition in self.given:
            holds = numbers(block.evaluate(condition, wanted), condition)
            wanted, undecided = wanted & (holds != 0), undecided | np.isnan(holds)
        wanted, undecided = wanted & ~undecided, wanted & undecided
        complete = block.complete(self.required)
        values = [numbers(block.evaluate(expr, wanted & complete), expr) for expr in self.outcomes]
        for column in values:
            complete = complete & ~np.isnan(column)
        used, incomplete = wanted & complete, wanted & ~complete
        if used.all():
            return self._weighted(Rows(self, block, values, used, incomplete))
        at = used.nonzero()[0]
        rows = Rows(self, block.take(at), [v[at] for v in values], used, incomplete | undecided)
        rows.left_out = block.take(incomplete)
        rows.undecided = block.count(undecided)
        return self._weighted(rows)

    def _filled_in(self, block: RowBlock) -> RowBlock:
        columns = dict(block.columns)
        for name, (value, _) in self.filled.items():
            column, blank = block[name], is_missing(block[name])
            columns.setdefault(blank_indicator(name), blank.astype(float))
            if isinstance(column, Texts):
                codes = np.where(blank, column.levels.index(str(value)), column.codes)
                columns[name] = Texts(codes, column.levels)
            else:
                columns[name] = np.where(blank, value, column)
        return replace(block, columns=columns)

    def _weighted(self, rows: "Rows") -> "Rows":
        if self.weigh and len(rows):
            rows.factors = self.weigh(rows)
            rows.counts = rows.counts * rows.factors
            rows.block = replace(rows.block, weights=rows.counts)
        if self.scale and rows.block.sampling is not None:
            sampling = rows.block.sampling * self.scale
            rows.factors = sampling if rows.factors is None else rows.factors * sampling
            rows.counts = rows.counts * sampling
        return rows

    def member(self, block: RowBlock, group: Group) -> np.ndarray:
        """The mask of the rows in a group. A control arm with no level of its own is the rest."""
        inside = np.ones(len(block), bool)
        if group == "control" and group not in self.arms:
            known = block.complete(name for name, _ in self.arms.get("treated", ()))
            return known & ~self.member(block, "treated")
        for name, level in self.arms.get(group, ()):
            inside = inside & is_level(block[name], level)
        return inside


class Rows:
    """The rows of one block that a sample uses.

    In the block that they came from, `used` marks them, and `lacking` marks the rows that lack a
    value: those of the subgroup, which are `left_out`, and those that may or may not be in it,
    which `undecided` counts. `memo` keeps what has been worked out from these rows.
    """

    left_out: RowBlock | None = None
    undecided = 0
    factors: np.ndarray | None = None  # the part of `counts` that is a weight, and no frequency
    widest_kept = inf  # a design matrix with more columns is built again for each pass
    keeps_cheap = True  # and so is whatever costs less to work out than fresh memory does

    def __init__(
        self,
        reader: Reader,
        block: RowBlock,
        outcomes: list[np.ndarray],
        used: np.ndarray,
        lacking: np.ndarray,
    ) -> None:
        self.reader = reader
        self.block = block
        self.columns = block.columns
        self.outcomes = outcomes
        self.used = used
        self.lacking = lacking
        self.counts = block.frequencies
        self.memo: dict[Hashable, Any] = {}
        self._passing: dict[Hashable, Any] | None = None

    def __len__(self) -> int:
        return len(self.block)

    @property
    def y(self) -> np.ndarray:
        return self.outcomes[0]

    @property
    def t(self) -> np.ndarray:
        """A numeric treatment itself; else 1 in the treated arm and 0 elsewhere."""
        if self.reader.numeric and self.reader.treatment:
            return as_array(self.columns[self.reader.treatment])
        return self.member("treated")

    @property
    def clusters(self) -> np.ndarray | None:
        """A number for each row, which is the same within a cluster, in every block."""
        return cluster_keys(self.block, self.reader.cluster) if self.reader.cluster else None

    @property
    def squared_counts(self) -> np.ndarray:
        """For a sum of squares, in which a sampling weight counts squared and a frequency once."""
        is_weighted = self.reader.scale and self.factors is not None
        return self.counts * self.factors if is_weighted else self.counts

    @property
    def compared(self) -> np.ndarray:
        """The counts, with 0 at a level of the treatment that is in neither arm."""
        if self.reader.numeric:
            return self.counts
        return as_array(self.counts * (self.member("treated") + self.member("control")))

    def member(self, group: Group) -> np.ndarray:
        """1 for the rows in the group, and 0 for the others."""
        if group == "everyone":
            return ones(len(self))
        return self.once(group, lambda: self.reader.member(self.block, group).astype(float))

    def matrix(self, design: Design) -> np.ndarray:
        is_kept = design.width <= self.widest_kept and (self.keeps_cheap or not design.is_plain)
        return self.once(design, lambda: design.matrix(self.block), is_kept)

    def once(self, key: Hashable, work: Callable[[], T], is_kept: bool | None = None) -> T:
        """The work's value, which is shared, so never write to it. It lasts for a pass at least."""
        is_kept = self.keeps_cheap if is_kept is None else is_kept
        store = self.memo if is_kept else {} if self._passing is None else self._passing
        if key not in store:
            store[key] = work()
        found: T = store[key]
        return found

    def in_a_pass(self, function: Callable[["Rows"], T]) -> T:
        """The function's value. What is not kept lasts while that is worked out."""
        self._passing = {}
        try:
            return function(self)
        finally:
            self._passing = None

    def had(self, name: str, values: Any) -> "Rows":
        """The same rows, had a column held other numbers, or one level."""
        column = self.columns[name]
        if isinstance(column, Texts):
            column = Texts(np.full(len(self), column.levels.index(values)), column.levels)
        else:
            column = np.broadcast_to(values, len(self))
        columns = self.columns | {name: column}
        block = replace(self.block, columns=columns)
        other = Rows(self.reader, block, self.outcomes, self.used, self.lacking)
        other.counts, other.factors = self.counts, self.factors
        return other


def values_in(name: str, rows: Rows) -> np.ndarray:
    return as_array(rows.columns[name])


def cluster_keys(block: RowBlock, name: str) -> np.ndarray:
    """A row with a blank is a cluster of its own."""
    keys, blank = keys_of(block[name]).astype(float), is_missing(block[name])
    if blank.any():
        keys[blank] = -(2.0**52) - block.identity[1] % 2**20 * 2.0**32 - block.rows[blank]
    return keys


def is_level(values: np.ndarray | Texts, level: Level | None) -> np.ndarray:
    """The mask of the rows that hold a level."""
    if isinstance(values, Texts):
        return as_array(values.codes == values.levels.index(str(level)))
    return as_array(values == level)


@dataclass(frozen=True)
class Range:
    """The least and the greatest of some numbers. Those of blocks add up."""

    low: float
    high: float

    @staticmethod
    def of(values: np.ndarray) -> "Range":
        return Range(as_float(values.min(initial=np.inf)), as_float(values.max(initial=-np.inf)))

    def __add__(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class FewValues:
    """The least and the greatest of some numbers, and one between them if there is any."""

    values: tuple[float, ...] = ()

    @staticmethod
    def of(column: np.ndarray) -> "FewValues":
        low, high = column.min(), column.max()
        between = (column > low) & (column < high)
        others = [column[between.argmax()], high] if between.any() else [high] * bool(low < high)
        return FewValues(tuple(map(as_float, [low, *others])))

    def __add__(self, other: "FewValues") -> "FewValues":
        return FewValues.of(np.array([*self, *other])) if other else self

    def __iter__(self) -> Iterator[float]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)


@dataclass
class FirstRows:
    block: RowBlock

    def __add__(self, other: "FirstRows") -> "FirstRows":
        return self


class SampleCounts(NamedTuple):
    """What one look at the rows finds. The numbers are of units, so they allow for counts."""

    sizes: dict[Group, float]
    units: dict[Group, float]  # the same, without sampling weights
    dropped: dict[Group, float]
    missing: dict[str, int]  # among the dropped rows, by column
    undecided: int  # rows that may or may not be in the subgroup
    height: int  # the rows themselves, however many units each stands for
    outcome_values: FewValues
    first: FirstRows | None
    powers: PowerSums | None = None  # of the outcome, where they would cost a pass of their own


class Sample:
    """Sums run in the same way over a frame, a file larger than memory, and a cluster."""

    def __init__(self, table: DataTable, reader: Reader) -> None:
        self.table = table
        self.reader = reader

    @staticmethod
    def weighted(table: DataTable, reader: Reader) -> "Sample":
        """With the table's sampling weights, if it has any, scaled to average 1 in these rows."""
        plain = Sample(table, reader)
        if not table.weighted or reader.scale or not plain.n:
            return plain
        total = plain.sum(lambda rows: rows.counts @ cast(np.ndarray, rows.block.sampling))
        return Sample(table, replace(reader, scale=plain.sizes["everyone"] / total))

    @cached_property
    def effective(self) -> "Sample":
        """With sampling weights scaled so that their sum is the number of unweighted units that
        would tell as much (Kish's effective size). It is for tests that take weights for counts."""
        if not (self.reader.scale and self.n):
            return self
        squares = self.sum(lambda rows: rows.counts @ cast(np.ndarray, rows.block.sampling))
        return Sample(self.table, replace(self.reader, scale=self.sizes["everyone"] / squares))

    def sum(self, function: Callable[[Rows], T], label: Prose = _ESTIMATING) -> T:
        """The total over the blocks of numbers, arrays, or tuples and dicts of those.

        The function may run in another process, so it must not hold on to the sample.
        """
        if not self.table.streamed:
            with _one_thread() if len(self.held) > 1 else nullcontext():
                return reduce(add, (rows.in_a_pass(function) for rows in self.held if len(rows)))
        reader = self.reader

        def on_block(block: RowBlock) -> Any:
            rows = reader.read(block)
            return function(rows) if len(rows) else None

        with _one_thread():
            total: T = self.table.sum(on_block, reader.names, label)
        return total

    def whole(self) -> Rows:
        """All the rows at once, or a refusal if they would not fit in memory."""
        return self._whole

    def column(self, name: str) -> Column:
        return self.table.column(name)

    def is_discrete(self, name: str) -> bool:
        return self.column(name).kind != "numeric"

    @cached_property
    def census(self) -> SampleCounts:
        if not self.table.streamed:
            return reduce(add, map(_census, self.held))
        reader = self.reader
        return self.table.sum(
            lambda block: _census_with_powers(reader.read(block)), reader.names, Message("counting")
        )

    @property
    def sizes(self) -> dict[Group, float]:
        return self.census.sizes

    @property
    def units(self) -> dict[Group, float]:
        return self.census.units

    @cached_property
    def shapes(self) -> dict[Group, Moments]:
        """Of the outcome in each of the reader's groups."""
        powers = self.census.powers or self.sum(_powers)
        return dict(zip(self.reader.groups, powers.shapes(), strict=True))

    @cached_property
    def products(self) -> dict[Design, np.ndarray]:
        """The sums of products of each design's columns, as far as they have been asked for."""
        return {}

    @property
    def has_other_levels(self) -> bool:
        """Whether some units are in neither arm."""
        return self.units["treated"] + self.units["control"] < self.units["everyone"]

    @property
    def n(self) -> int:
        return round(self.sizes["everyone"])

    @property
    def dropped(self) -> int:
        return round(self.census.dropped.get("everyone", 0)) + self.census.undecided

    @property
    def glance(self) -> RowBlock:
        """The first few rows."""
        assert self.census.first
        return self.census.first.block.take(slice(_GLANCE))

    @cached_property
    def pilot(self) -> "Sample | None":
        """The first rows of a large sample, as one of their own."""
        if self.census.first is None or self.census.height < 8 * _PILOT:
            return None
        first = self.census.first.block
        own = replace(first, columns={name: first[name] for name in self.reader.names})
        return Sample(self.table.holding(own), replace(self.reader, resampling=None, weigh=None))

    @property
    def outcome_levels(self) -> tuple[float, float] | None:
        """The two values of a binary outcome, in order."""
        outcome, values = self.reader.outcomes[0], self.census.outcome_values
        if len(values) != 2 or (
            isinstance(outcome, tree.Name) and not self.is_discrete(outcome.name)
        ):
            return None
        return min(values), max(values)

    @cached_property
    def held(self) -> list[Rows]:
        """The blocks of a table in memory. Those of a streamed one are never kept."""
        if self.table.streamed:
            return []
        held = [self.reader.read(block) for block in self.table.blocks(self.reader.names)]
        widest = _MOST_CELLS_KEPT / max(sum(map(len, held)), 1)
        for rows in held:
            rows.widest_kept, rows.keeps_cheap = widest, len(held) <= _FEW_BLOCKS
        return held

    def release(self) -> None:
        """Lets go of the rows, with all that was worked out from them. They can be read again."""
        for name in ("held", "_whole", "effective"):
            vars(self).pop(name, None)

    @cached_property
    def _whole(self) -> Rows:
        if len(self.held) == 1:
            return self.held[0]
        return self.reader.read(self.table.read(self.reader.names))


def _census(rows: Rows) -> SampleCounts:
    groups: list[Group] = ["everyone", "treated", "control"] if rows.reader.arms else ["everyone"]
    sizes = {group: as_float(rows.counts @ rows.member(group)) for group in groups}
    units = sizes
    if rows.reader.scale:
        units = {group: as_float(rows.block.frequencies @ rows.member(group)) for group in groups}
    dropped: dict[Group, float] = {}
    missing = {}
    if lost := rows.left_out:
        dropped = {group: lost.count(rows.reader.member(lost, group)) for group in groups}
        missing = {name: lost.count(is_missing(values)) for name, values in lost.columns.items()}
    if not len(rows):
        return SampleCounts(sizes, units, dropped, missing, rows.undecided, 0, FewValues(), None)
    first = FirstRows(rows.block.take(slice(_PILOT)))
    values = FewValues.of(rows.y) if rows.outcomes else FewValues()
    return SampleCounts(sizes, units, dropped, missing, rows.undecided, len(rows), values, first)


def _census_with_powers(rows: Rows) -> SampleCounts:
    return _census(rows)._replace(powers=_powers(rows) if len(rows) and rows.outcomes else None)


def _powers(rows: Rows) -> PowerSums:
    counts = None if rows.block.weights is None and rows.factors is None else rows.counts
    return PowerSums.of_members(rows.y, counts, [*map(rows.member, rows.reader.groups)])


def _one_thread() -> AbstractContextManager[object]:
    """A block's products are too small to gain from more. Further threads spin while they wait,
    and on a busy machine that takes time from the one that works."""
    return cast(AbstractContextManager[object], _controller().limit(limits=1, user_api="blas"))


@cache
def _controller() -> Any:
    return threadpoolctl.ThreadpoolController()
