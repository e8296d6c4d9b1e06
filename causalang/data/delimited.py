"""CSV and its relatives, plain or compressed, read a few megabytes at a time."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from causalang.data import grid, totals
from causalang.data.arrow import ArrowCells
from causalang.data.cells import ENCODING_HINT, Batch, ReadOptions, as_bytes
from causalang.data.grid import Header, NumberedRow
from causalang.data.table import Notify
from causalang.dsl.errors import CausalError
from causalang.dsl.files import is_binary
from causalang.lazy import Deferred, pa
from causalang.messages import Message, Prose

arrow_csv = Deferred("pyarrow.csv")

MAX_LINE = 10_000_000  # characters
_CHUNK = 4_000_000
_SEPARATORS = "\t;,|"  # where two fit equally, the comma is more likely part of the values
_ROWS_IN_A_BATCH = 20_000
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zip": "zipfile", ".zst": "pyarrow"}


class FileLayout(NamedTuple):
    sep: str
    header: Header
    width: int  # of the usual row, which may end in a spare separator
    label: Prose
    options: ReadOptions


def read_delimited(path: Path, label: str, options: ReadOptions, notify: Notify) -> Iterator[Batch]:
    """At least one batch, which may have no rows."""
    # UTF-16 with its byte order in its name has no mark at the start, and looks binary.
    is_unmarked = (options.encoding or "").lower().endswith(("le", "be"))
    if not is_unmarked and is_binary(lambda: _open(path)):
        hint = Message("save the table as CSV, or give the file the ending of its format")
        raise CausalError("unreadable-file", Message("{file} is not a text file", file=label), hint)

    # Every byte is kept as it is. The header, and each column that is used, is checked by itself.
    def opened() -> IO[str]:
        return io.TextIOWrapper(_open(path), options.encoding or "utf-8", "surrogateescape")

    return read_text(opened, label, options, notify)


def read_text(
    opened: Callable[[], IO[str]], label: Prose, options: ReadOptions, notify: Notify
) -> Iterator[Batch]:
    """A text that ends in a total is opened a second time, to check the sums."""

    def all_rows() -> Iterator[Batch]:
        with opened() as stream:
            chunks = _chunks(stream, label)
            first = next(chunks, "").removeprefix("\ufeff")
            layout = _find_layout(first, label, options)
            below = "".join(first.split("\n", layout.header.end)[layout.header.end :])
            yield from _batches(chain([below], chunks), layout)

    return totals.data_rows(all_rows, notify)


def _open(path: Path) -> IO[bytes]:
    library = COMPRESSIONS.get(path.suffix.lower())
    if library == "pyarrow":
        return pa.input_stream(path, "zstd")  # type: ignore[no-any-return]
    if library != "zipfile":
        return import_module(library or "io").open(path, "rb")  # type: ignore[no-any-return]
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) != 1:
            problem = Message("{file} holds {n} files, not one table", file=path.name, n=len(names))
            raise CausalError("unreadable-file", problem, Message("unpack it, and name the file"))
        return archive.open(names[0])  # type: ignore[no-any-return]


def _chunks(stream: IO[str], label: Prose) -> Iterator[str]:
    """Whole lines, each with its end."""
    while chunk := stream.read(_CHUNK):
        rest = stream.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            problem = Message(
                "{file} has a line of more than {n:,} characters", file=label, n=MAX_LINE
            )
            hint = Message("check that it is a table with a line for each row")
            raise CausalError("limit", problem, hint)
        chunk += rest
        yield chunk if chunk.endswith("\n") else chunk + "\n"


def _find_layout(text: str, label: Prose, options: ReadOptions) -> FileLayout:
    above = max(options.skip or 0, len(text) - len(text.lstrip("\n")))
    most = above + options.units + grid.TOP_ROWS
    lines = [line + "\n" for line in text.split("\n", most)[:most]]
    if "\0" in lines[0]:  # as in UTF-16
        encoding = options.encoding or "UTF-8"
        problem = Message("{file} is not {encoding} text", file=label, encoding=encoding)
        raise CausalError("encoding", problem, ENCODING_HINT)
    lines[: options.skip or 0] = ["\n"] * min(options.skip or 0, len(lines))
    sep = options.sep
    if announced := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):  # Excel's own convention
        sep, lines[0] = sep or announced[1], "\n"
    sep = sep or max(_SEPARATORS, key=lambda candidate: _fit(lines, candidate))
    top = list(_cut(lines, sep, strict=False))
    header = grid.find_header(top, options, label)
    body = [cells for number, cells in top if number > header.end and not grid.is_blank(cells)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header.names)
    quoted = all(line.startswith('"') for line in lines[header.end - 1 : header.end + 1])
    if (
        quoted
        and width == len(header.names) + 1
        and all(cells[-1] and cells[0].isdigit() for cells in body)
    ):
        header = header._replace(names=["", *header.names])  # R's row names have no heading
    options = replace(options, writes_na=quoted and f"{sep}NA" in "".join(lines))
    return FileLayout(
        sep, grid.with_unnamed(header, top), width, label, grid.with_habits(options, top, sep)
    )


def _fit(lines: list[str], sep: str) -> tuple[int, bool]:
    """How many rows a separator cuts into the same number of cells, give or take the last."""
    widths = Counter(len(cells) for _, cells in _cut(lines, sep, strict=False) if len(cells) > 1)
    if not widths:
        return 0, sep == ","
    usual = widths.most_common(1)[0][0]
    has_near_miss = sep != "," and widths[usual - 1] + widths[usual + 1] > 0
    return widths[usual] + has_near_miss, False


def _cut(lines: Iterable[str], sep: str, strict: bool) -> Iterator[NumberedRow]:
    """The rows, each with the number of its last line."""
    taken: list[str] = []  # the lines of the current row
    feed = (taken.append(line) or line for line in lines)  # type: ignore[func-returns-value]
    reader, number = csv.reader(feed, delimiter=sep, skipinitialspace=True, strict=strict), 0
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _cut_long_row("".join(taken), feed, sep)
            if strict and not cells:
                raise
        number += len(taken)
        taken.clear()
        yield number, cells


def _cut_long_row(start: str, lines: Iterator[str], sep: str) -> list[str]:
    """`csv` refuses a long cell, by a limit that belongs to the whole process. Such a row is
    cut here. A row that is malformed gives no cells."""
    parts, quotes, length = [start], start.count('"'), len(start)
    while quotes % 2 and length < MAX_LINE and (line := next(lines, "")):
        parts.append(line)
        quotes, length = quotes + line.count('"'), length + len(line)
    row, mark = "".join(parts).removesuffix("\n") + sep, re.escape(sep)
    cell = rf' *+(?:"((?:[^"]++|"")*+)"|(?!")([^{mark}\n]*+)){mark}'
    if not re.fullmatch(f"(?:{cell})+", row):
        return []
    return [quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, row)]


def _batches(chunks: Iterator[str], layout: FileLayout) -> Iterator[Batch]:
    line = layout.header.end + 1
    for chunk in chunks:
        batch = _regular(chunk, line, layout)
        if batch is None:
            rows = _checked_rows(chain([chunk], chunks), line, layout)
            while some := list(islice(rows, _ROWS_IN_A_BATCH)):
                yield grid.batch_of(some, layout.header, layout.label, layout.options)
            yield grid.batch_of([], layout.header, layout.label, layout.options)
            return
        yield batch
        line += len(batch)


def _regular(chunk: str, line: int, layout: FileLayout) -> Batch | None:
    """The quick way, for lines that are each one row of the usual width."""
    names, sep = layout.header.names, layout.sep
    needed = grid.filled_width(names)
    if (
        layout.width < needed
        or sep == " "
        or ('"' in chunk and (chunk.count('"') % 2 or f'{sep} "' in chunk))
    ):
        return None
    positions = [str(position) for position in range(layout.width)]
    content = as_bytes(chunk)
    try:
        # Arrow's threads may let go of the buffer as Python exits, which aborts if Python owns it.
        copy = pa.BufferOutputStream()
        copy.write(content)
        table = arrow_csv.read_csv(
            copy.getvalue(),
            # On a chunk of this size, threads double the processor time.
            arrow_csv.ReadOptions(column_names=positions, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=sep, ignore_empty_lines=False, newlines_in_values='"' in chunk
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(positions, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except ImportError:  # a browser has no pyarrow
        return None
    except pa.ArrowInvalid:
        return None
    spare = table.columns[len(names) :]
    has_long_rows = '"' in chunk and len(table) != content.count(b"\n")
    if has_long_rows or any(cells.null_count < len(table) for cells in spare):
        return None
    columns = {
        name: ArrowCells(cells) for name, cells in zip(names, table.columns, strict=False) if name
    }
    return Batch(
        columns, np.arange(line, line + len(table)), layout.label, layout.options, is_guarded=True
    )


def _checked_rows(chunks: Iterable[str], line: int, layout: FileLayout) -> Iterator[NumberedRow]:
    """The careful way, which allows line ends in quotes and says which row is wrong."""
    names, sep, label = layout.header.names, layout.sep, layout.label
    padding = re.compile(f'" +(?={re.escape(sep)}|\n)')
    lines = (one for chunk in chunks for one in io.StringIO(padding.sub('"', chunk)))
    needed, number = grid.filled_width(names), line
    ragged: list[NumberedRow] = []  # held back, since a footer may have any shape
    try:
        for last, cells in _cut(lines, sep, strict=True):
            if not grid.is_blank(cells):
                too_short = len(cells) < needed and not totals.is_remark(cells)
                if ragged or too_short or not grid.is_blank(cells[len(names) :]):
                    ragged.append((number, cells))
                if len(ragged) > (layout.options.footer or 0):
                    raise _ragged(ragged[0], layout)
                yield number, cells
            number = line + last
    except csv.Error as error:
        problem = Message(
            "row {row} of {file} has a quotation mark that is not closed properly ({reason})",
            row=number,
            file=label,
            reason=str(error),
        )
        hint = Message(
            'put the whole cell in quotes, and write a quotation mark inside it twice: ""'
        )
        raise CausalError("bad-row", problem, hint) from None


def _ragged(row: NumberedRow, layout: FileLayout) -> CausalError:
    number, cells = row
    expected, sep = len(layout.header.names), layout.sep.replace("\t", "\\t")
    problem = Message(
        "row {row} of {file} has {n:# cell|# cells}, but the header in row {header} has {expected}",
        row=number,
        file=layout.label,
        n=len(cells),
        header=layout.header.end,
        expected=expected,
    )
    mend = Message("give every row all its cells, even blank ones")
    if len(cells) > expected:
        mend = Message(
            "put quotes round any value with {sep:literal} in it, such as a number with a decimal "
            "comma",
            sep=sep,
        )
    hint = Message(
        "{mend}\nthe separator is taken to be {sep:literal}: `with sep = ...` names another, `skip "
        "= 2` passes over two title rows, and `footer = 1` over a last row",
        mend=mend,
        sep=sep,
    )
    return CausalError("bad-row", problem, hint)
