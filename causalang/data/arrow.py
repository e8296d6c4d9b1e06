"""Formats whose columns have types: Parquet, Feather and pandas frames. They are held by
pyarrow, as is the text that it cuts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from causalang.data.cells import Batch, Cells, ReadOptions, as_bytes
from causalang.data.spellings import folded, unique_names
from causalang.dsl.errors import CausalError
from causalang.lazy import Deferred, pa, pc, pd
from causalang.messages import Message, Prose

parquet = Deferred("pyarrow.parquet")
feather = Deferred("pyarrow.feather")

# Larger batches leave the cache, and are given fresh pages.
_ROWS_IN_A_BATCH = 65_536
_ROWS_IN_A_PART = 1_000_000  # small row groups are joined up to this, for one task on a cluster
_POWERS_OF_TEN = np.array([float(10**n) for n in range(23)])  # all that are exact
_BUFFER_BYTES = 1 << 20  # without a buffer, a whole row group is read at once


class ArrowCells(Cells):
    def __init__(self, cells: "pa.ChunkedArray") -> None:
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        self._array = cells
        self.is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)

    def __reduce__(self) -> tuple[type, tuple["pa.ChunkedArray"]]:
        # Copied, since a slice would be stored with all that it was cut from.
        chunks = self._array.chunks or [pa.nulls(0, self._array.type)]
        return ArrowCells, (pa.chunked_array([pa.concat_arrays(chunks)]),)

    def __iter__(self) -> Iterator[bytes]:
        return (cell or b"" for cell in self._spelt().to_pylist())

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        if isinstance(rows, slice):
            return ArrowCells(self._array[rows])
        bits = pa.py_buffer(np.packbits(rows, bitorder="little"))
        mask = pa.Array.from_buffers(pa.bool_(), len(rows), [None, bits])
        return ArrowCells(self._array.filter(mask))

    def followed_by(self, others: Sequence[Cells]) -> Cells:
        arrays = [cells._array for cells in (self, *others) if isinstance(cells, ArrowCells)]
        if len(arrays) <= len(others):
            return super().followed_by(others)
        chunks = [chunk for array in arrays for chunk in array.chunks]
        return ArrowCells(pa.chunked_array(chunks, self._array.type))

    @property
    def nbytes(self) -> int:
        return int(self._array.nbytes)

    def content(self) -> bytes:
        return b"".join(chunk.buffers()[2] or b"" for chunk in self._array.chunks)

    def made_of(self, characters: str) -> np.ndarray:
        return _to_numpy(pc.binary_length(pc.utf8_trim(self._array, characters)), np.int32, 0) == 0

    def numbers(self, decimal: str) -> np.ndarray | None:
        cells = self._array
        if decimal != ".":
            if b"." in self.content():
                return None
            cells = pc.replace_substring(cells, decimal, ".")
        with suppress(pa.ArrowException):
            if self.is_text:
                cells[:100].cast(pa.float64())  # a cast that fails is slow on a long column
            if pa.types.is_float32(cells.type):
                return _as_written(_to_numpy(cells, np.float32, np.nan))
            if not pa.types.is_temporal(cells.type):
                return _to_numpy(cells, np.float64, np.nan)
        return None

    def factorize(self) -> tuple[np.ndarray, list[bytes]]:
        encoded = self._spelt().combine_chunks().dictionary_encode()
        return _to_numpy(encoded.indices, np.int32, -1), encoded.dictionary.to_pylist()

    def _spelt(self) -> "pa.ChunkedArray":
        """The cells as UTF-8. Raises TypeError, with the type's name, for lists and the like."""
        kind = self._array.type
        with suppress(pa.ArrowException):
            if not pa.types.is_duration(kind):  # its text would be a count of unnamed units
                texts = self._array.cast(pa.large_string())
                if pa.types.is_timestamp(kind):
                    texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
                return texts.cast(pa.large_binary())
        raise TypeError(str(kind))


class _NumpyCells(ArrowCells):
    """Numbers, which go to Arrow only if more than their values is wanted."""

    is_text = False

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    @cached_property
    def _array(self) -> "pa.ChunkedArray":  # type: ignore[override]
        return pa.chunked_array([pa.array(self._values)])

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        return _NumpyCells(self._values[rows])

    def followed_by(self, others: Sequence[Cells]) -> Cells:
        parts = [cells._values for cells in (self, *others) if isinstance(cells, _NumpyCells)]
        if len(parts) <= len(others):
            return super().followed_by(others)
        return _NumpyCells(np.concatenate(parts))

    def numbers(self, decimal: str) -> np.ndarray | None:
        if self._values.dtype == np.float32:
            return _as_written(self._values)
        return np.ascontiguousarray(self._values, np.float64)


def _as_written(singles: np.ndarray) -> np.ndarray:
    """Single precision holds 0.1 as 0.100000001, which is greater than a program's 0.1. So each
    becomes the decimal of six or seven digits that it stands for, where there is one."""
    exact = singles.astype(np.float64)
    with np.errstate(all="ignore"):
        first = np.nan_to_num(np.floor(np.log10(np.abs(exact)))).clip(-16, 6).astype(np.intp)
        written = exact
        for digits in (7, 6):
            scale = _POWERS_OF_TEN[(digits - 1 - first).clip(0)]
            rounded = np.rint(exact * scale) / scale
            written = np.where(rounded.astype(np.float32) == singles, rounded, written)
    return written


def _to_numpy(cells: "pa.Array | pa.ChunkedArray", dtype: type, blank: float) -> np.ndarray:
    """With `blank` for each null. Arrow's own conversion imports pandas, which takes longer than
    a whole small analysis."""
    stored = np.dtype(dtype)
    if pa.types.is_integer(cells.type):  # numpy converts these without loading Arrow's kernels
        stored = np.dtype(str(cells.type))
    elif cells.type != (wanted := pa.from_numpy_dtype(dtype)):
        cells = cells.cast(wanted, safe=False)
    parts = []
    for chunk in filter(len, cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]):
        values: np.ndarray = np.frombuffer(chunk.buffers()[1], stored, chunk.offset + len(chunk))
        values = values[chunk.offset :].astype(dtype, copy=False)
        if chunk.null_count:
            values = np.where(_to_numpy(chunk.is_null(), np.int8, 0), blank, values)
        parts.append(values)
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def unpacked_bytes(path: Path) -> int:
    about = parquet.read_metadata(path)
    stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    return int(max(stored, 8 * about.num_rows * about.num_columns))


def row_groups(path: Path) -> list[tuple[range, int]]:
    """Runs of row groups, each with the number of rows before it."""
    about = parquet.read_metadata(path)
    runs, start, before, rows = [], 0, 0, 0
    for group in range(about.num_row_groups):
        rows += about.row_group(group).num_rows
        if rows - before >= _ROWS_IN_A_PART:
            runs.append((range(start, group + 1), before))
            start, before = group + 1, rows
    if rows > before or not runs:
        runs.append((range(start, about.num_row_groups), before))
    return runs


def read_parquet(
    path: Path,
    label: str,
    options: ReadOptions,
    columns: Collection[str] | None = None,
    groups: tuple[range, int] | None = None,
) -> Iterator[Batch]:
    """At least one batch. It has the columns that may match `columns`, or else all."""
    with parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        schema = file.schema_arrow
        wanted = None if columns is None else set(map(folded, columns))
        stored = {
            name: field
            for name, field in zip(unique_names(schema.names), schema, strict=True)
            if _is_column(name) and (wanted is None or folded(name) in wanted)
        }
        run, before = groups or (range(file.num_row_groups), 0)
        empty = {
            name: ArrowCells(pa.chunked_array([], field.type)) for name, field in stored.items()
        }
        yield Batch(empty, np.arange(0), label, options)
        fields = [field.name for field in stored.values()]
        is_wide = len(fields) > 2  # or threads, one to a column, cost more than they save
        for rows in file.iter_batches(_ROWS_IN_A_BATCH, run, fields, is_wide) if run else ():
            cells = {
                name: ArrowCells(pa.chunked_array([rows[field.name]]))
                for name, field in stored.items()
            }
            yield Batch(cells, np.arange(before + 1, before + 1 + len(rows)), label, options)
            before += len(rows)


class _FrameColumns(Mapping[str, Cells]):
    """Converts a column only when it is asked for."""

    def __init__(self, frame: "pd.DataFrame") -> None:
        labels: Sequence[Any] = frame.columns.tolist()
        names = unique_names(list(map(str, labels)))
        if names != labels:
            frame = frame.set_axis(labels := range(len(names)), axis=1)  # quicker than `iloc`
        self._frame = frame
        self._labels = {name: label for name, label in zip(names, labels, strict=True) if name}

    def __getitem__(self, name: str) -> Cells:
        return _cells_of(self._frame[self._labels[name]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


def _cells_of(series: "pd.Series") -> Cells:
    kind = series.dtype
    if isinstance(kind, np.dtype) and kind.kind in "iuf" and kind.isnative and kind.itemsize <= 8:
        return _NumpyCells(series.to_numpy())
    stored = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    if not isinstance(stored, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):  # cells of several types
            return ArrowCells(pa.table([series], ["cells"])[0])
    pairs = zip(series, series.isna(), strict=True)
    return Cells(b"" if gap else as_bytes(str(cell)) for cell, gap in pairs)


def names_of(frame: Any) -> list[str]:
    return unique_names([str(name) for name in frame.columns.tolist()])


def categorical_columns(frame: Any) -> Collection[str]:
    marks = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes.tolist()]
    return list(compress(names_of(frame), marks)) if any(marks) else []


def snapshot(data: Any) -> "pd.DataFrame":
    """A frame that the caller's later changes do not reach, with a named index as columns."""
    if not isinstance(data, pd.DataFrame):
        try:
            data = pd.DataFrame(data) if isinstance(data, Mapping) else pa.table(data).to_pandas()
        except (TypeError, ValueError) as error:
            problem = Message(
                "this {kind} is not a table: {reason}", kind=type(data).__name__, reason=str(error)
            )
            hint = Message("pass a pandas or Dask frame, or a path")
            raise CausalError("arguments", problem, hint) from None
    named = [name for name in data.index.names if name is not None and name not in data.columns]
    copies_on_write = int(pd.__version__.partition(".")[0]) >= 3
    return data.reset_index(named) if named else data.copy(deep=not copies_on_write)


def frame_batch(frame: "pd.DataFrame", label: Prose, options: ReadOptions) -> Batch:
    rows = np.arange(1, len(frame) + 1, dtype=np.int32 if len(frame) < 2**31 - 1 else np.int64)
    return Batch(_FrameColumns(frame), rows, label, options)


def read_feather(path: Path, label: str, options: ReadOptions) -> Iterator[Batch]:
    table = feather.read_table(path)
    named = zip(unique_names(table.column_names), table.columns, strict=True)
    columns = {name: ArrowCells(cells) for name, cells in named if _is_column(name)}
    yield Batch(columns, np.arange(1, len(table) + 1), label, options)


def _is_column(name: str) -> bool:
    return bool(name) and not name.startswith("__index_level_")


def repeated(text: str, rows: int) -> Cells:
    return ArrowCells(pa.chunked_array([pa.repeat(text or pa.scalar(None, pa.string()), rows)]))
