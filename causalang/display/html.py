"""Blocks as HTML that needs no script and no network."""

import html
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from causalang.display import maths, pictures
from causalang.display.lexer import CausalLexer
from causalang.display.text import as_text, format_cell, numeric_columns
from causalang.dsl import blocks
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.terminal import printable, unbroken_parts, width
from causalang.lazy import Deferred
from causalang.messages import Prose

latex2mathml = Deferred("latex2mathml.converter")

_DEEPEST_LIST = 40
_MATH_TAGS = {
    "math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "msub", "msup", "msubsup", "munder",
    "mover", "munderover", "mfrac", "msqrt", "mroot", "mtable", "mtr", "mtd", "mstyle", "mpadded",
    "mphantom", "menclose",
}  # fmt: skip
_MATH_ATTRIBUTES = {
    "display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent",
    "separator", "width", "linethickness", "columnalign", "columnspacing", "rowspacing", "lspace",
    "rspace", "minsize", "maxsize", "movablelimits", "notation", "mathcolor",
}  # fmt: skip


@cache
def answer_style() -> str:
    return Path(__file__).with_name("answer.css").read_text(encoding="utf-8")


def as_html_fragment(report: Iterable[blocks.Block]) -> str:
    """An answer with its own style, for a notebook, whose own maths must leave its text alone."""
    # MyST makes Word and PDF from this. It drops MathML and each <div>, but keeps hidden text.
    parts = (
        f"{_block(block)}<p hidden>{escape(block.text)}</p>"
        if isinstance(block, blocks.Maths)
        else _block(block)
        for block in report
    )
    body = "\n".join(parts)
    body = (
        f'<div class="tex2jax_ignore mathjax_ignore"><div class="causal-answer">{body}</div></div>'
    )
    return f"<style>{answer_style()}</style>" + re.sub(r"(</?)div\b", r"\1article", body)


def document(title: str, language: str | None, policy: str, head: str, body: str) -> str:
    """A whole page. `head` and `body` are markup, and `policy` says what it may load or run."""
    lang = f' lang="{language}"' if language else ""
    return (
        f'<!doctype html>\n<html{lang}>\n<head>\n<meta charset="utf-8">\n'  # not prose
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n{head}</head>\n{body}\n</html>\n"
    )


def as_html(report: Iterable[blocks.Block]) -> str:
    return '<div class="causal-answer">' + "\n".join(map(_block, report)) + "</div>"


def escape(text: Prose) -> str:
    return html.escape(printable(text))


def fitted(content: str, ems: float, tag: str = "div") -> str:
    """A table or a formula about so wide. The style sheet makes it smaller where it must."""
    return f'<{tag} class="causal-wide" style="--ems: {max(ems, 1):.0f}">{content}</{tag}>'


@cache
def _formatter() -> "HtmlFormatter[str]":
    """To make one takes longer than to highlight a block."""
    return HtmlFormatter(nowrap=True)


def highlighted(code: str, language: str = "causal") -> str:
    try:
        lexer = CausalLexer() if language == "causal" else get_lexer_by_name(language)
    except ClassNotFound:
        return f'<pre class="causal-code">{escape(code)}</pre>'
    marked = highlight(printable(code), lexer, _formatter())
    return f'<pre class="causal-code">{marked.rstrip()}</pre>'


def _mathml(latex: str) -> list[str]:
    """An answer's formula, in pieces for a line to break between; or its source, if unreadable."""
    try:
        formula = latex2mathml.convert_to_element(latex, display="block")
    except Exception:  # the converter has no common class for its errors
        return [f"<code>{escape(latex)}</code>"]
    for element in formula.iter():
        # The converter leaves entities in the text, and lets \href and \style add attributes.
        element.text = element.text and html.unescape(element.text)
        element.tag = element.tag if element.tag in _MATH_TAGS else "mrow"
        element.attrib = {k: v for k, v in element.attrib.items() if k in _MATH_ATTRIBUTES}
    return [
        ElementTree.tostring(piece, encoding="unicode", short_empty_elements=False)
        for piece in _factors(formula)
    ]


def _factors(formula: ElementTree.Element) -> list[ElementTree.Element]:
    """Browsers break no line inside a formula, so cut it after each equals sign and factor."""
    pieces, depth, ended = [], 0, True
    for part in formula[0]:
        if ended:
            pieces.append(ElementTree.Element("math", displaystyle="true"))
        pieces[-1].append(part)
        if part.tag == "mo":
            depth += (part.text in ("(", "[")) - (part.text in (")", "]"))
        ended = depth == 0 and (part.tag == "mspace" or (part.tag, part.text) == ("mo", "="))
    return pieces


def _block(block: blocks.Block) -> str:
    match block:
        case blocks.Text(text, tone):
            return f'<p class="causal-{tone}-text">{escape(text)}</p>'
        case blocks.Details(items):
            pairs = (f"<dt>{escape(label)}</dt><dd>{escape(text)}</dd>" for label, text in items)
            return f"<dl>{''.join(pairs)}</dl>"
        case blocks.Table():
            return _table(block)
        case blocks.Outline(text, children):
            return f"<p>{escape(text)}</p>{_list(children, 0)}"
        case blocks.Maths():
            pieces = _mathml(block.latex)
            widest = max(map(maths.width_in_ems, pieces), default=0)
            return fitted(f'<div class="causal-formula">{"<wbr>".join(pieces)}</div>', widest)
        case blocks.Code():
            return highlighted(block.text)
        case Diagram() | Chart():
            return _picture(block)
    return f"<pre>{escape(as_text([block]))}</pre>"


def _picture(picture: Diagram | Chart) -> str:
    try:
        return f"<figure>{pictures.picture_bytes(picture, 'svg').decode()}</figure>"
    except CausalError as error:  # too large to draw, so its text stands in
        return f"<pre>{escape(as_text([blocks.Text(error.problem, 'warning'), picture]))}</pre>"


def _table(table: blocks.Table) -> str:
    classes = [' class="causal-number"' if right else "" for right in numeric_columns(table)]

    def row(cells: Sequence[object], tag: str) -> str:
        marked = zip(classes, map(format_cell, cells), strict=True)
        return "<tr>" + "".join(f"<{tag}{c}>{escape(text)}</{tag}>" for c, text in marked) + "</tr>"

    head, body = row(table.columns, "th"), "\n".join(row(cells, "td") for cells in table.rows)
    # At its narrowest, each column is as wide as its longest word.
    words = (
        unbroken_parts(printable(" ".join(map(format_cell, column))))
        for column in zip(table.columns, *table.rows, strict=False)
    )
    ems = sum(0.64 * max(map(width, set(column)), default=0) + 1.4 for column in words)
    return fitted(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>", ems)


def _list(items: Sequence[blocks.Outline], depth: int) -> str:
    if not items:
        return ""
    if depth == _DEEPEST_LIST:
        return f"<pre>{escape(as_text(items))}</pre>"
    entries = (f"<li>{escape(item.text)}{_list(item.children, depth + 1)}</li>" for item in items)
    return f"<ul>{''.join(entries)}</ul>"
