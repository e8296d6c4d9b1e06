"""Notes as one HTML page that holds all it needs, and can neither run nor fetch anything."""

import base64
import mimetypes
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from causalang.display import html, maths, pictures
from causalang.dsl.blocks import Code
from causalang.dsl.errors import CausalError
from causalang.dsl.files import read_bytes
from causalang.dsl.source import Source, Span
from causalang.dsl.terminal import CHINESE
from causalang.frontends.dialect import fence_words, markdown_parser
from causalang.frontends.notes import (
    COMMENT,
    Cell,
    Notes,
    Piece,
    arrange,
    failure_text,
    inline_text,
)
from causalang.graph.formats import mermaid
from causalang.interpreter.sandbox import Sandbox
from causalang.interpreter.session import Notice
from causalang.messages import Message

SIGNATURE = b".causal-wide"
"""What the style sheet of each of our pages holds, and a page by anyone else does not."""

MATHS_FONT = Path(__file__).with_name("fonts") / "latinmodern-math.woff2"

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
_WIDEST_IN_A_LINE = 25  # ems. Browsers break no line inside a formula.
_HARMLESS_TAG = re.compile(
    r"(</?(?:details|summary|br|hr|sub|sup|b|i|u|em|strong|kbd|mark|small)(?: open)? ?/?>)", re.I
)


class Page:
    def __init__(self, notes: Notes, files: Sandbox) -> None:
        self.notes, self.files = notes, files
        self.notices: list[Notice] = []
        self._cells = {id(cell.token): cell for cell in notes.cells}
        found = dict(self._formulas())
        self._mathml = dict(zip(found, maths.typeset(list(found.values())), strict=True))

    def html(self) -> str:
        body, style = self.body(), page_style()
        if "<math" in body:  # without such a font, browsers stretch no bracket and misplace accents
            font = _data_address("font/woff2", MATHS_FONT.read_bytes())
            style += f'@font-face{{font-family:"Latin Modern Math";src:url({font})}}\n'  # not prose
        language = "zh" if self.notes.is_chinese else None
        head, body = f"<style>\n{style}</style>\n", f"<body>\n<main>\n{body}</main>\n</body>"
        return html.document(self.notes.title, language, _POLICY, head, body)

    def body(self) -> str:
        parser = markdown_parser()
        assert isinstance(parser.renderer, RendererHTML)
        for kind, write in {
            "fence": self._fence,
            "code_inline": self._code,
            "html_block": _raw_html,
            "html_inline": _raw_html,
            "math_inline": self._formula,
            "math_display": self._formula,
            "math_block": self._formula,
            "footnote_reference_open": _footnote,
            "footnote_reference_close": lambda token: "</aside>",
            "footnote_ref": lambda token: f"<sup>{html.escape(token.meta['label'])}</sup>",
        }.items():
            parser.add_render_rule(kind, _rule(write))
        for token in self.notes.tokens:
            _join_chinese_lines(token)
            for child in token.children or ():
                if child.type == "image":
                    self._embed(child, self.notes.lines(token))
        return parser.renderer.render(self.notes.tokens, parser.options, {})

    def _formulas(self) -> Iterator[tuple[int, maths.WrittenMaths]]:
        """Each by the id of its token."""
        for token in self.notes.tokens:
            if token.type == "math_block" or fence_words(token)[0] == "math":
                yield id(token), maths.WrittenMaths(token.content, True, self.notes.lines(token))
            for child in (child for child in token.children or () if child.tag == "math"):
                row = (token.map or [0])[0] + child.meta["row"]
                place = self.notes.source.span_of_rows(row, row + child.content.count("\n"))
                if child.type == "math_unclosed":
                    hint = Message("end the maths with $$")
                    raise CausalError("maths", Message("this $$ is never closed"), hint, place)
                yield (
                    id(child),
                    maths.WrittenMaths(child.content, child.type == "math_display", place),
                )

    def _formula(self, token: Token) -> str:
        mathml = self._mathml[id(token)]
        ems = maths.width_in_ems(mathml)
        is_in_line = token.type == "math_inline" and ems < _WIDEST_IN_A_LINE
        return mathml if is_in_line else html.fitted(mathml, ems, "span")

    def _fence(self, token: Token) -> str:
        if id(token) in self._cells:
            return self._cell(self._cells[id(token)])
        if id(token) in self._mathml:
            return self._formula(token)
        if fence_words(token)[0] == "mermaid":
            place = self.notes.lines(token)
            source = Source(token.content, self.notes.source.name, None, place.line + 1)
            try:
                svg = pictures.picture_bytes(mermaid.read_sketch(source), "svg")
                return f"<figure>{svg.decode()}</figure>\n"
            except CausalError as error:
                message = Message("this Mermaid is shown as code: {problem}", problem=error.problem)
                self.notices.append(Notice(message, error.span or place))
        return html.highlighted(token.content, fence_words(token)[0] or "text")

    def _code(self, token: Token) -> str:
        if id(token) in self._cells:
            return html.escape(inline_text(self._cells[id(token)]))
        return f"<code>{html.escape(token.content)}</code>"

    def _cell(self, cell: Cell) -> str:
        pieces = arrange(cell, self.notes.has_solutions)
        shown, folded = ("\n".join(map(_piece, part)) for part in pieces)
        if folded:
            label = html.escape(self.notes.solution_label)
            shown += f"<details><summary>{label}</summary>{folded}</details>"
        section = shown and f'<section class="cell">{shown}</section>\n'
        if cell.flags & {"solution", "fold"} and not self.notes.has_solutions:
            return section + '<div class="room-to-write"></div>\n'
        return section

    def _embed(self, image: Token, place: Span) -> None:
        address = str(image.attrGet("src"))
        if address.startswith("data:"):
            return
        if urlsplit(address).netloc:
            message = Message("a page that needs no network cannot show {address}", address=address)
            hint = Message("save the image beside the notes")
            raise CausalError("forbidden-path", message, hint, place)
        path = (self.notes.source.folder or Path()) / unquote(address)
        media_type = mimetypes.guess_type(path.name)[0] or ""
        if not media_type.startswith("image/"):
            message = Message("{path} is not an image", path=path)
            raise CausalError("type", message, Message("use PNG, JPEG, GIF or SVG"), place)
        try:
            content = read_bytes(self.files.for_reading(path))
        except CausalError as error:
            raise error.at(place) from None
        self.files.protect(path)
        image.attrSet("src", _data_address(media_type, content))


def page_style() -> str:
    return html.answer_style() + Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def _data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _piece(piece: Piece) -> str:
    if isinstance(piece, CausalError):
        return f'<pre class="failure">{html.escape(failure_text(piece))}</pre>'
    return html.highlighted(piece.text) if isinstance(piece, Code) else html.as_html(piece)


def _rule(write: Callable[[Token], str]) -> Callable[..., str]:
    return lambda renderer, tokens, index, options, env: write(tokens[index])


def _join_chinese_lines(text: Token) -> None:
    """Browsers show a line end as a space, and Chinese has no spaces between its words."""
    parts = text.children or []
    for before, end, after in zip(parts, parts[1:], parts[2:], strict=False):
        beside = before.content[-1:] + after.content[:1]
        if end.type == "softbreak" and len(re.findall(CHINESE, beside)) == 2:
            end.type = "text"


def _raw_html(token: Token) -> str:
    """A few tags that take no attributes pass, comments go, and the rest is shown as text."""
    parts = _HARMLESS_TAG.split(COMMENT.sub("", token.content))
    return "".join(part if i % 2 else html.escape(part) for i, part in enumerate(parts))


def _footnote(token: Token) -> str:
    return f"<aside><sup>{html.escape(token.meta['label'])}</sup>"
