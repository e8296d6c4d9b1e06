"""Opens a file, a pattern of files or a frame, with the reader for its format."""

import glob
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from causalang.data import arrow, delimited, packages, workbooks
from causalang.data.cells import ENCODING_HINT, Batch, ReadOptions
from causalang.data.cluster import Cluster
from causalang.data.infer_types import SavedSource
from causalang.data.spellings import folded
from causalang.data.streaming import CachedPart, Scratch, StreamedSource, TablePart, only
from causalang.data.table import DataSource, Notify, ignore
from causalang.dsl.errors import CausalError
from causalang.dsl.files import CHECK_THE_FILE, require_file
from causalang.lazy import Deferred, pd
from causalang.messages import Message, Prose

dask = Deferred("dask")

PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_READ_WHOLE = {
    **dict.fromkeys(packages.LABELLED, packages.read_labelled),
    **dict.fromkeys(packages.R_FILES, packages.read_r),
    **dict.fromkeys((".feather", ".arrow"), arrow.read_feather),
}
_TYPED = (*PARQUET, *_READ_WHOLE)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

MAX_FILES = 100_000
LARGEST_HELD = 200_000_000  # bytes of one file; a larger one is read in blocks
_USUAL_COMPRESSION = 5
_MOST_UNPACKED = 5 * LARGEST_HELD


@dataclass(frozen=True)
class FilePart:
    """A file, or some row groups of a Parquet file. `stamp` tells whether it has changed.

    `partition` has the columns that folders such as `region=north` give to all its rows.
    """

    path: Path
    label: str
    options: ReadOptions
    stamp: tuple[int, int] | None = None
    partition: tuple[tuple[str, str], ...] = ()
    groups: tuple[range, int] | None = None

    def batches(
        self, columns: Collection[str] | None = None, notify: Notify = ignore
    ) -> Iterator[Batch]:
        """At least one batch, with the given columns or else all."""
        with _explaining(self.label, self._may_need_encoding):
            if self.stamp and self.stamp != _stamp_of(self.path):
                problem = Message("{file} has changed since `data` named it", file=self.label)
                raise CausalError(
                    "changed-file", problem, Message("run the `data` statement again")
                )
            for batch in self._read(columns, notify):
                if self.partition:
                    batch = self._with_partition(batch)
                if columns is not None:
                    batch = replace(batch, columns=only(batch.columns, columns, self.label))
                yield batch

    @property
    def _may_need_encoding(self) -> bool:
        return self.path.suffix.lower() not in (*PARQUET, *WORKBOOKS, ".feather", ".arrow")

    def _with_partition(self, batch: Batch) -> Batch:
        own = set(map(folded, batch.columns))
        added = {
            k: arrow.repeated(v, len(batch)) for k, v in self.partition if folded(k) not in own
        }
        return replace(batch, columns={**batch.columns, **added})

    def _read(self, columns: Collection[str] | None, notify: Notify) -> Iterator[Batch]:
        ending = self.path.suffix.lower()
        arguments = (self.path, self.label, self.options)
        if ending in PARQUET:
            return arrow.read_parquet(*arguments, columns, self.groups)
        if ending in WORKBOOKS:
            return workbooks.read_workbook(*arguments, notify)
        if ending in _READ_WHOLE:
            return _READ_WHOLE[ending](*arguments)
        return delimited.read_delimited(*arguments, notify)


@dataclass(frozen=True)
class FramePart:
    """A partition of a Dask frame."""

    frame: "pd.DataFrame"
    label: Prose
    options: ReadOptions

    def batches(self, columns: Collection[str]) -> Iterator[Batch]:
        batch = arrow.frame_batch(self.frame, self.label, self.options)
        yield replace(batch, columns=only(batch.columns, columns, self.label))


def meaningless_options(path: Path) -> set[str]:
    """The options of `data` that a file's format has no use for."""
    ending = path.suffix.lower()
    if ending in _TYPED:
        return {"sep", "skip", "units", "footer", *["sheet"] * (ending not in packages.R_FILES)}
    return {"sep"} if ending in WORKBOOKS else {"sheet"}


def files_of(path: Path) -> list[Path]:
    """The file of that name, or else those that it matches as a pattern, in order of name."""
    if os.path.isdir(path):
        hint = Message(
            'name a file in it, or many with a pattern such as "{folder}/**/*.parquet"',
            folder=path.name,
        )
        raise CausalError("missing-file", Message("{path} is a folder", path=path), hint)
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        require_file(path)
        return [path]
    # The folders that exist are meant as they stand, even with brackets in their names.
    root = next(folder for folder in path.parents if os.path.isdir(folder))
    with _explaining(str(path)):
        found = list(islice(root.glob(str(path.relative_to(root))), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        problem = Message("{path} matches more than {n:,} files", path=path, n=MAX_FILES)
        raise CausalError("limit", problem, Message("narrow the pattern, or join the files"))
    # A link must not count its file twice. Hidden files, and the marks that Spark
    # and Excel leave, hold no rows.
    once = {
        os.path.realpath(file): file for file in sorted(found, reverse=True) if os.path.isfile(file)
    }
    files = sorted(
        file for file in once.values() if not file.name.startswith((".", "_SUCCESS", "~$"))
    )
    if not files:
        hint = Message("a pattern starts from the folder of the file that names it")
        raise CausalError("missing-file", Message("no file matches {path}", path=path), hint)
    return files


def open_files(
    path: Path, files: Sequence[Path], options: ReadOptions, cluster: Cluster, notify: Notify
) -> DataSource:
    """One file is not read until it is used, since `data` may yet say how to read it."""
    if files == [path] and _fits(path):
        part = FilePart(path.absolute(), path.name, options)
        by_hand = path.suffix.lower() not in _TYPED
        return SavedSource(path.name, options, lambda: _whole(part, notify), by_hand)
    root = Path(os.path.commonpath([file.absolute().parent for file in files]))
    whole = [
        FilePart(
            file.absolute(),
            os.path.relpath(file, root),
            options,
            _stamp_of(file),
            _partition_of(file),
        )
        for file in files
    ]
    scratch = Scratch() if cluster is None else None
    parts = cache(lambda: [piece for part in whole for piece in _pieces(part, scratch, notify)])
    return StreamedSource(
        path.name,
        options,
        lambda: list(next(whole[0].batches()).columns),
        lambda _: parts(),
        cluster,
    )


def _partition_of(file: Path) -> tuple[tuple[str, str], ...]:
    """As Hive, Spark and Arrow name the folders that hold a table's files."""
    folders = takewhile(lambda folder: "=" in folder[1:], reversed(file.parent.parts))
    pairs = [folder.replace(_NO_VALUE, "").split("=", 1) for folder in folders]
    return tuple((unquote(key), unquote(value)) for key, value in reversed(pairs))


def _fits(path: Path) -> bool:
    ending = path.suffix.lower()
    if ending in (*WORKBOOKS, *_READ_WHOLE):
        return True
    with _explaining(path.name):
        if ending in PARQUET:
            return arrow.unpacked_bytes(path) <= LARGEST_HELD
        packed = ending in delimited.COMPRESSIONS
        return path.stat().st_size * (_USUAL_COMPRESSION if packed else 1) <= LARGEST_HELD


def _whole(part: FilePart, notify: Notify) -> Batch:
    batches, size = [], 0
    for batch in part.batches(notify=notify):
        batches.append(batch)
        if part.path.suffix.lower() in _READ_WHOLE:
            return batch
        size += sum(cells.nbytes for cells in batch.columns.values())
        if size > _MOST_UNPACKED:
            most = _MOST_UNPACKED // 10**6
            problem = Message("{file} unpacks to more than {n:,} MB", file=part.label, n=most)
            raise CausalError(
                "limit", problem, Message("unpack it first, and it is read in blocks")
            )
    return batches[0].followed_by(batches[1:])


def _pieces(part: FilePart, scratch: Scratch | None, notify: Notify) -> list[TablePart]:
    if part.path.suffix.lower() not in PARQUET:
        return [
            CachedPart(partial(part.batches, notify=notify), part.label, scratch)
            if scratch
            else part
        ]
    with _explaining(part.label):
        return [replace(part, groups=run) for run in arrow.row_groups(part.path)]


def open_frame(data: Any, options: ReadOptions, cluster: Cluster) -> DataSource:
    label = Message("the data frame")
    source: DataSource
    if (loaded := sys.modules.get("dask.dataframe")) and isinstance(data, loaded.DataFrame):
        data = data.copy()
        source = _open_dask(data, label, options, cluster)
    else:
        data = arrow.snapshot(data)
        source = SavedSource(label, options, lambda: arrow.frame_batch(data, label, options))
    source.types = dict.fromkeys(arrow.categorical_columns(data), "categorical")
    return source


def _open_dask(frame: Any, label: Prose, options: ReadOptions, cluster: Cluster) -> DataSource:
    stored = dict(zip(arrow.names_of(frame), frame.columns, strict=True))

    @cache
    def parts(columns: tuple[str, ...]) -> list[TablePart]:
        # One column at least, since a selection of none may lose the number of rows.
        chosen = frame[[stored[column] for column in columns] or list(frame.columns[:1])]
        return [
            dask.delayed(FramePart)(
                partition,
                Message("partition {number} of {frame}", number=number, frame=label),
                dask.delayed(options, traverse=False),
            )
            for number, partition in enumerate(chosen.to_delayed())
        ]

    return StreamedSource(
        label, options, lambda: list(stored), lambda columns: parts(tuple(columns)), cluster
    )


def _stamp_of(path: Path) -> tuple[int, int]:
    about = path.stat()
    return about.st_size, int(about.st_mtime)


@contextmanager
def _explaining(label: str, may_need_encoding: bool = False) -> Iterator[None]:
    """The libraries have many kinds of exception for a damaged file, and all mean the same."""
    try:
        yield
    except (CausalError, MemoryError):
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        hint = CHECK_THE_FILE
        # pyreadstat has one type for all its errors.
        if may_need_encoding and (isinstance(error, UnicodeError) or "encoding" in reason):
            hint = ENCODING_HINT
        problem = Message("cannot read {file}: {reason}", file=label, reason=reason)
        raise CausalError("unreadable-file", problem, hint) from None
