"""Blocks as text for a terminal, and a table's cells as text for every format."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from operator import itemgetter

from causalang.dsl import blocks
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.terminal import printable, unbroken_parts, width
from causalang.messages import Message, Prose
from causalang.messages.names import Symbol, format_literal, format_name
from causalang.messages.numbers import format_number

WARNING = Message("Warning:")

_STATUSES = {"causal": Message("causal"), "open": Message("open"), "blocked": Message("blocked")}
_ANSI_CODES = {"answer": "1", "note": "2", "warning": "33", "error": "31", "question": "36"}
_LONGEST_BAR = 40
_MOST_LINKS = 1500
_DEEPEST_INDENT = 40


def as_text(report: Iterable[blocks.Block], columns: int = 100, colour: bool = False) -> str:
    """Prose is wrapped at `columns`; tables, code and formulas never are."""
    lines = []
    for block in report:
        tone = block.tone if isinstance(block, blocks.Text) else "plain"
        if own := list(_lines(block, columns)):
            lines.append(styled(printable("\n".join(own)), tone, colour))
    return "\n".join(lines)


def styled(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m" if colour and style in _ANSI_CODES else text


def _lines(block: blocks.Block, columns: int) -> Iterable[str]:
    match block:
        case blocks.Text(text, tone):
            lead = Message("{sentence} {next}", sentence=WARNING, next="")
            return _wrap(text, columns, str(lead) if tone == "warning" else "")
        case blocks.Details(items):
            room = max((width(str(label)) for label, _ in items), default=0) + 2
            return [
                line
                for label, text in items
                for line in _wrap(text, columns, _pad(str(label), room))
            ]
        case blocks.Table():
            return _table(block)
        case blocks.Outline():
            return _outline(block, columns)
        case blocks.Maths() | blocks.Code():
            return block.text.split("\n")
        case blocks.TextHistogram():
            return _histogram(block)
        case Diagram():
            return _diagram(block)
        case Chart():
            return [str(block.title)]


def _wrap(text: Prose, columns: int, lead: str = "") -> Iterator[str]:
    """Later lines are lined up after `lead`."""
    margin = width(lead)
    for paragraph in str(text).split("\n"):
        line, used = "", margin
        for part in unbroken_parts(paragraph):
            if line.strip() and used + width(part.rstrip()) > max(columns, margin + 30):
                yield lead + line.rstrip()
                lead, line, used = " " * margin, "", margin
            line += part
            used += width(part)
        yield lead + line
        lead = " " * margin


def _pad(text: str, room: int, right: bool = False) -> str:
    gap = " " * (room - width(text))
    return gap + text if right else text + gap


def _table(table: blocks.Table) -> Iterable[str]:
    columns = []
    for at, (heading, right) in enumerate(zip(table.columns, numeric_columns(table), strict=True)):
        texts = [format_cell(heading), *map(format_cell, map(itemgetter(at), table.rows))]
        if (whole := "".join(texts)).isascii() and whole.isprintable():
            room = max(map(len, texts))
            padded = [text.rjust(room) if right else text.ljust(room) for text in texts]
        else:
            texts = [printable(text).replace("\n", "\\n").replace("\t", " ") for text in texts]
            room = max(map(width, texts))
            padded = [_pad(text, room, right) for text in texts]
        columns.append([padded[0], "-" * room, *padded[1:]])
    return map(str.rstrip, map("  ".join, zip(*columns, strict=True)))


def outline_items(outline: blocks.Outline) -> Iterator[tuple[int, str]]:
    """Each line with its depth. Lines below a depth that a page can hold are not indented more."""
    pending = [(outline, 0)]
    while pending:
        item, depth = pending.pop()
        yield min(depth, _DEEPEST_INDENT), str(item.text)
        pending += [(child, depth + 1) for child in reversed(item.children)]


def _outline(outline: blocks.Outline, columns: int) -> Iterator[str]:
    for depth, text in outline_items(outline):
        yield from _wrap(text, columns, "  " * (depth - 1) + "- " if depth else "")


def _histogram(histogram: blocks.TextHistogram) -> Iterator[str]:
    starts = [format_number(float(f"{edge:.5g}")) for edge in histogram.edges[:-1]]
    room, tallest = max(map(len, starts)), max(1, *histogram.counts)
    for start, count in zip(starts, histogram.counts, strict=True):
        yield f"{start:>{room}} | {'#' * round(_LONGEST_BAR * count / tallest)} {count}"


def _diagram(diagram: Diagram) -> Iterator[str]:
    fixed = {vertex.name: vertex.fixed for vertex in diagram.vertices if vertex.fixed}
    for link in diagram.links[:_MOST_LINKS]:
        tail = fixed.get(link.tail, link.tail) if link.kind == "->" else link.tail
        edge = f"{format_name(tail)} {link.kind} {format_name(link.head)}"
        remarks = list(filter(None, (link.label, _STATUSES.get(link.status))))
        if link.status == "cut":
            yield f"# {Message('cut: {edge}', edge=edge)}"
        else:
            yield f"{edge}    # {', '.join(map(str, remarks))}" if remarks else edge
    if len(diagram.links) > _MOST_LINKS:
        more = len(diagram.links) - _MOST_LINKS
        yield f"# {Message('and {n:,} more edges; `export` writes them all', n=more)}"
    kept = [link for link in diagram.links if link.status != "cut"]
    linked = {link.head for link in kept}
    linked |= {link.tail for link in kept if link.tail not in fixed or link.kind != "->"}
    for word, names in (
        ("var", [v.name for v in diagram.vertices if v.name not in linked and not v.latent]),
        ("latent", [v.name for v in diagram.vertices if v.latent]),
        ("selected", [v.name for v in diagram.vertices if v.selected]),
    ):
        if names:
            yield f"{word} {', '.join(map(format_name, names))}"
    if given := [format_name(v.name) for v in diagram.vertices if v.conditioned]:
        yield f"# {Message('conditioned on: {names:list}', names=given)}"


def format_cell(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, frozenset):
        return format_literal(frozenset(Symbol(m) if isinstance(m, str) else m for m in cell))
    if isinstance(cell, bool):
        return format_literal(cell)
    return format_number(cell) if isinstance(cell, int | float) else str(cell)


def numeric_columns(table: blocks.Table) -> Sequence[bool]:
    """Which columns hold only numbers, and so line up on the right."""

    def is_number(cell: object) -> bool:
        return cell is None or (isinstance(cell, Real) and not isinstance(cell, bool))

    return [all(is_number(row[i]) for row in table.rows) for i in range(len(table.columns))]
