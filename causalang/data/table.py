"""A table's own columns (`DataSource`), and the model's view of them (`DataTable`): under the
model's names, and with only the kept rows."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from causalang.data import no_answer
from causalang.data.block import RowBlock, Values, add
from causalang.data.cluster import Cluster
from causalang.data.column import Column, Tally, classify, tally, tally_all
from causalang.data.recipe import BlockTransform, Recipe, narrowed
from causalang.data.spellings import REPEATED_NAME, folded, truth_of, yes_no_spellings
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Span
from causalang.dsl.spelling import closest
from causalang.dsl.unparse import unparse
from causalang.expr.batched import as_array, look_up
from causalang.expr.columns import Texts
from causalang.expr.evaluate import leaves
from causalang.expr.lineage import PREDICTIONS, Prediction
from causalang.messages import Message, Prose
from causalang.messages.names import first_few, format_name

T = TypeVar("T")

Wanted = Mapping[str, str | None]
"""Columns, each with the type that the model declares for it, which settles doubtful cells."""

Notify = Callable[[Message], None]
"""Tells the user how something was read."""

READING = Message("reading")
_SIMULATED = Message("the simulated data")
_COLUMNS_SHOWN = 15


def ignore(notice: Message) -> None:
    pass


class Decoded(NamedTuple):
    values: Values
    spellings: dict[float, str]  # see `Column`


class _Kept(NamedTuple):
    """The rows that meet some filters, when the columns are read with these types."""

    filters: tuple[tree.Expr, ...]
    types: Mapping[str | None, str]
    mask: np.ndarray | None


class DataSource:
    """A column is decoded on first use, so trouble in others stops nothing."""

    def __init__(self, label: Prose, counts: str | None = None, dates: str | None = None) -> None:
        self.label = label
        self.counts = counts
        self.weights: str | None = None  # the column of sampling weights
        self.dates = dates  # the order of day, month and year
        self.origin: Any = None  # the simulation that drew the rows
        # As a `data` statement gave it.
        self.reading: tuple[Path | tree.TypedTable, dict[str, Any]] | None = None
        self.types: Mapping[str, str] = {}  # those that the table itself declares
        self.may_have_codes = False  # for no answer
        self.tallies: frozenset[str] = frozenset()  # the columns of trials and successes
        self.notify: Notify = ignore
        self._decoded: dict[tuple[str, str | None], Decoded] = {}
        self._matches: dict[str, list[str]] = {}
        # Each statement makes a new table, which takes up the work of the last one from here.
        self.last_kept = _Kept((), {}, None)
        self.predictions: dict[Hashable, np.ndarray] = {}

    @cached_property
    def names(self) -> Sequence[str]:
        raise NotImplementedError

    @cached_property
    def rows(self) -> np.ndarray:
        """The number that a user knows each row by."""
        raise NotImplementedError

    def decode(self, column: str, declared: str | None) -> Decoded:
        raise NotImplementedError

    def table(self, recipe: Recipe | None = None, cluster: Cluster = None) -> "DataTable":
        """The kind of table that can read this source."""
        return DataTable(self, recipe, cluster)

    def excerpt(self, count: int) -> "DataSource":
        """For a quick look that gives no notices. It has more rows where those cost little."""
        return self

    def matches(self, name: str) -> list[str]:
        """The columns of exactly this name, else those that differ in case or outer spaces."""
        if name not in self._matches:
            near = self._by_folded_name.get(folded(name), [])
            exact = [column for column in near if name in (column, REPEATED_NAME.sub("", column))]
            self._matches[name] = exact or [
                column for column in near if not REPEATED_NAME.search(name)
            ]
        return self._matches[name]

    def column_of(self, name: str, span: Span | None = None) -> str:
        """The one column that a name stands for."""
        if len(self.matches(name)) != 1:
            raise _no_column(self, name, span)
        return self.matches(name)[0]

    def load(self, wanted: Wanted) -> RowBlock:
        columns = {column: self._cached(column, wanted[column]).values for column in wanted}
        return RowBlock(columns, self.rows, self.label)

    def spellings(self, column: str, declared: str | None) -> dict[float, str]:
        return self._cached(column, declared).spellings

    def first_cells(self, column: str) -> Iterable[bytes]:
        """Some cells from the top of a file, as they were saved."""
        return ()

    def _cached(self, column: str, declared: str | None) -> Decoded:
        if (column, declared) not in self._decoded:
            self._decoded[column, declared] = self.decode(column, declared)
        return self._decoded[column, declared]

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(folded(name), []).append(name)
        return groups


def _no_column(source: DataSource, name: str, span: Span | None = None) -> CausalError:
    matches = source.matches(name)
    listed = first_few(map(format_name, matches or source.names), _COLUMNS_SHOWN)
    if len(matches) > 1:
        problem = Message(
            "{name:name} could be any of the columns {columns} of {table}",
            name=name,
            columns=listed,
            table=source.label,
        )
        hint = Message(
            "choose one, as in: bind {name:name} = {column:name}", name=name, column=matches[0]
        )
        return CausalError("ambiguous-column", problem, hint, span)
    if matches:
        hint = Message(
            "{column:name} is another variable of the model: spell both alike", column=matches[0]
        )
    elif near := closest(name, source.names):
        hint = Message(
            "did you mean {column:name}? To use that column under this name, write: bind "
            "{name:name} = {column:name}",
            name=name,
            column=near,
        )
    else:
        hint = Message(
            "its columns are {columns}\nname one with `bind {name:name} = ...`, or write `latent "
            "{name:name}` if it was not measured",
            columns=listed,
            name=name,
        )
        if source.reading:
            hint = Message(
                "{hint}\nif that is a title row, add `with skip = 1` to `data`; see also `sep`",
                hint=hint,
            )
    problem = Message("{table} has no column {name:name}", table=source.label, name=name)
    return CausalError("missing-column", problem, hint, span)


class ArraySource(DataSource):
    """Columns of equal length that need no checking."""

    def __init__(
        self, columns: Mapping[str, Values], origin: object = None, label: Prose = _SIMULATED
    ) -> None:
        super().__init__(label)
        self.origin = origin
        self.names = list(columns)
        self._columns = columns

    @cached_property
    def rows(self) -> np.ndarray:
        return np.arange(1, len(next(iter(self._columns.values()), ())) + 1)

    def decode(self, column: str, declared: str | None) -> Decoded:
        values = self._columns[column]
        if isinstance(values, Texts):
            return from_texts(values)
        return Decoded(as_array(values, float), {})


def from_texts(texts: Texts) -> Decoded:
    """Yes and no as 1 and 0, and other texts with their levels in order."""
    if spellings := yes_no_spellings(texts.levels):
        return Decoded(
            look_up(np.array([*map(truth_of, texts.levels), np.nan]), texts.codes), spellings
        )
    levels = tuple(sorted(texts.levels))
    return Decoded(Texts(texts.recoded(levels), levels), {})


def _may_see_codes(part: tree.Expr) -> bool:
    if isinstance(part, tree.Binary):
        return part.operator not in ("+", "-", "*", "/", "^")
    if isinstance(part, tree.Call):
        return part.name in ("missing", "min", "max", *PREDICTIONS)
    return isinstance(part, tree.Conditional)


class DataTable:
    """A table in memory. It never changes, so all that is worked out about it is kept."""

    streamed = False

    def __init__(
        self, source: DataSource, recipe: Recipe | None = None, cluster: Cluster = None
    ) -> None:
        self.source = source
        self.recipe = recipe or Recipe()
        self.cluster = cluster
        self.label = source.label
        self.origin = source.origin
        self.counted = source.counts is not None
        self.weighted = source.weights is not None
        self.checks_codes = source.may_have_codes
        self._columns: dict[str, Column] = {}
        self._held: RowBlock | None = None
        self._predictions: dict[str, np.ndarray] = {}
        self._prediction_names: dict[Prediction, str] = {}

    @property
    def names(self) -> list[str]:
        """The table's own columns, then the names that `bind` adds. The counts are left out."""
        own = [name for name in self.source.names if name != self._counts]
        return list(dict.fromkeys([*own, *self.recipe.bindings]))

    def has(self, name: str) -> bool:
        if name in self.recipe.bindings:
            return True
        matches = self.source.matches(name)
        return matches == [name] or (len(matches) == 1 and matches[0] not in self.recipe.claimed)

    def require(self, names: Iterable[str]) -> None:
        """Raises the error for the first name that has no column."""
        for name in names:
            if not self.has(name):
                raise _no_column(self.source, name)

    @cached_property
    def size(self) -> int:
        """The number of kept units: of rows, unless there are counts."""
        return self.read([]).size

    def column(self, name: str) -> Column:
        return self._columns.get(name) or self.columns([name])[0]

    def columns(self, names: Iterable[str]) -> list[Column]:
        names = list(names)
        if new := [name for name in dict.fromkeys(names) if name not in self._columns]:
            types = {name: self._type(name) for name in new}
            whole = {name: types[name] in ("binary", "categorical") for name in new}
            tallies = self._tallies(whole)
            if self.checks_codes:
                self._check_codes(tallies)
            for name, found in tallies.items():
                self._columns[name] = classify(name, found, types[name], self._spellings(name))
        return [self._columns[name] for name in names]

    def padded_width(self, name: str) -> int:
        """The number of digits of a column of whole numbers such as 02134, or else 0."""
        column = self._own_column(name)
        cells = [cell.strip() for cell in self.source.first_cells(column)] if column else []
        return max((len(c) for c in cells if c.isdigit() and c[:1] == b"0" and c[1:]), default=0)

    def levels(self, name: str) -> tuple[Any, ...]:
        """All the distinct values, sorted, even of a numeric column such as a cluster's number."""
        return self.column(name).levels or self._tallies({name: True})[name].levels()

    def read(self, names: Iterable[str]) -> RowBlock:
        """All the kept rows at once."""
        names = list(names)
        held = self._held
        new = [name for name in names if held is None or name not in held.columns]
        if new or held is None:
            kept = self._kept
            transform, wanted = self._plan(new)
            block = transform(self._load(wanted), kept)
            if not len(block):
                raise self.recipe.no_rows(self.label)
            for name, values in block.columns.items():
                if isinstance(values, Texts):
                    block.columns[name] = narrowed(values, tally(block, name, True).levels())
            block.columns.update(held.columns if held else {})
            held = self._held = block
        columns = {name: held[name] for name in names}
        return RowBlock(columns, held.rows, held.label, held.weights, held.sampling)

    def head(self, names: Iterable[str], count: int) -> RowBlock:
        return self.read(names).take(slice(count))

    def blocks(self, names: Iterable[str], label: Prose = READING) -> Iterable[RowBlock]:
        """The kept rows in order, a block at a time, in this process. No block is empty."""
        return self.read(names).pieces()

    def sum(
        self,
        function: Callable[[RowBlock], T],
        names: Iterable[str],
        label: Prose = READING,
        add: Callable[[T, T], T] = add,
    ) -> T:
        """The total of a function over the blocks, in their order. It must be picklable."""
        return reduce(add, map(function, self.blocks(names, label)))

    def on(self, source: DataSource) -> "DataTable":
        """The same names, filters and types, on other rows."""
        return source.table(self.recipe)

    def holding(self, block: RowBlock) -> "DataTable":
        """A table of a resampled or reweighted block of this one, with kinds and levels as here."""
        table = DataTable(ArraySource(block.columns, label=self.label))
        table._columns = {column.name: column for column in self.columns(block.columns)}
        table._held = block if block.weights is None else block.take(block.weights > 0)
        table.counted, table.weighted = block.weights is not None, block.sampling is not None
        return table

    @cached_property
    def _counts(self) -> str | None:
        return self.source.counts and self.source.column_of(self.source.counts)

    def _tallies(self, whole: dict[str, bool]) -> dict[str, Tally]:
        return tally_all(whole, self.read(whole))

    def _check_codes(self, tallies: Mapping[str, Tally]) -> None:
        """Refuses codes for no answer in the kept rows of the columns that these names stand on."""
        known = {self._own_column(name): found for name, found in tallies.items()}
        used = {column for name in tallies for column in self._amounts_in(name)}
        if not (spreads := self._far_codes(used, known)):
            return
        others = {column for name in self.recipe.claimed for column in self._amounts_in(name)}
        with suppress(CausalError):  # so that one option can settle the whole model
            spreads |= self._far_codes(others - used, known)
        raise no_answer.error_for(spreads)

    def _amounts_in(self, name: str) -> list[str]:
        """The columns that a name does arithmetic on. A condition may well deal with the codes."""
        expr = self.recipe.bindings.get(name, tree.Name(name))
        if self._type(name) == "categorical" or any(map(_may_see_codes, tree.walk(expr))):
            return []
        columns = (self.source.column_of(n.name) for n in leaves(expr) if isinstance(n, tree.Name))
        return [c for c in columns if self._declared.get(c) != "categorical" and c != self._counts]

    def _far_codes(
        self, columns: set[str], known: Mapping[str | None, Tally]
    ) -> dict[str, no_answer.Spread]:
        found = dict(known)
        if new := columns - found.keys():
            own = replace(self.recipe, bindings={}, types=self._declared)  # type: ignore[arg-type]
            found.update(self.source.table(own, self.cluster)._tallies(dict.fromkeys(new, False)))
        return {c: s for c in sorted(columns) if (s := found[c].spread) and s.far_codes}

    @cached_property
    def _kept(self) -> np.ndarray | None:
        """The mask of the kept rows. A run of `keep`s costs one pass each."""
        filters = self.recipe.filters
        done, types, mask = self.source.last_kept
        if types != self._declared or filters[: len(done)] != done:
            done, mask = (), None
        for count in range(len(done), len(filters)):
            transform, wanted = self._plan([], filters[count : count + 1])
            mask = transform.kept(self._load(wanted), mask)
            self.source.last_kept = _Kept(filters[: count + 1], self._declared, mask)
        return mask

    def _plan(
        self, names: Sequence[str], filters: tuple[tree.Expr, ...] = ()
    ) -> tuple[BlockTransform, Wanted]:
        """The transform that gives these names, and the columns that it reads."""
        definitions = {name: self._definition(name) for name in names}
        filters = tuple(map(self._exact, filters))
        used = [name for expr in (*definitions.values(), *filters) for name in tree.names_in(expr)]
        weights = self.source.weights if self.weighted else None
        used += filter(None, [self._counts, weights])
        wanted = {column: self._declared.get(column) for column in used}
        return BlockTransform(definitions, filters, self._counts, {}, weights), wanted

    def _load(self, wanted: Wanted) -> RowBlock:
        block = self.source.load({c: t for c, t in wanted.items() if c not in self._predictions})
        block.columns.update({c: self._predictions[c] for c in wanted if c in self._predictions})
        return block

    def _definition(self, name: str) -> tree.Expr:
        if name in self.recipe.bindings:
            return self._exact(self.recipe.bindings[name])
        self.require([name])
        return tree.Name(self.source.column_of(name))

    def _exact(self, expr: tree.Expr) -> tree.Expr:
        """The expression with each column spelt as the source spells it."""

        def respell(part: tree.Expr) -> tree.Expr | None:
            if isinstance(part, tree.Name):
                return replace(part, name=self.source.column_of(part.name, part.span))
            if isinstance(part, Prediction):
                return tree.Name(self._predicted(part), span=part.span)
            return None

        return tree.rewrite(expr, respell)

    def _predicted(self, call: Prediction) -> str:
        """Takes a prediction as one more column, and gives its name."""
        if call not in self._prediction_names:
            types = tuple(map(self.recipe.types.get, tree.names_in(call)))
            key = call, types, frozenset(self._declared.items())
            if key not in self.source.predictions:
                self.source.predictions[key] = self._predict(call)
            name = unparse(call)
            if name in self._predictions:  # the same formula, on other rows
                name += f" #{len(self._predictions)}"
            self._prediction_names[call] = name
            self._predictions[name] = self.source.predictions[key]
        return self._prediction_names[call]

    def _predict(self, call: Prediction) -> np.ndarray:
        recipe = replace(self.recipe, bindings=call.bindings, filters=call.filters)
        then = DataTable(self.source, replace(recipe, claimed=frozenset()))
        then._declared = self._declared
        formula = call.args[0]
        assert recipe.predict and isinstance(formula, tree.Binary)
        values = recipe.predict(then, formula, call.name == "propensity")
        block = then.read(tree.names_in(formula.left))
        if call.name == "residual":
            values = block.evaluate(formula.left) - values
        column = np.full(len(self.source.rows), np.nan)
        transform, wanted = then._plan([])
        kept = transform.used(then._load(wanted), then._kept)
        column[slice(None) if kept is None else kept] = values
        return column

    def _own_column(self, name: str) -> str | None:
        """The source's column that a name takes as it is, if there is one."""
        if (bound := self.recipe.bindings.get(name)) is not None:
            if not isinstance(bound, tree.Name):
                return None
            name = bound.name
        matches = self.source.matches(name)
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _declared(self) -> dict[str | None, str]:
        """The declared types of the source's columns."""
        types = {self._own_column(name): kind for name, kind in self.recipe.types.items()}
        types.pop(None, None)
        return {**self.source.types, **types}  # type: ignore[dict-item]

    def _type(self, name: str) -> str | None:
        return self.recipe.types.get(name) or self._declared.get(self._own_column(name))

    def _spellings(self, name: str) -> dict[float, str]:
        column = self._own_column(name)
        return {} if column is None else self.source.spellings(column, self._declared.get(column))
