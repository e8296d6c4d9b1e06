"""The Markdown of lecture notes: CommonMark, with maths and with bold that works in Chinese.

Maths becomes a token `math_inline`, `math_display` (inside a paragraph) or `math_block`, whose
`content` is its LaTeX. A `$$` that is never closed becomes `math_unclosed`.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from causalang.dsl.terminal import CHINESE

CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)

_LONGEST_INLINE = 2000  # characters, and lines of a block: no search for an end goes further


def markdown_parser() -> MarkdownIt:
    parser = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .use(front_matter_plugin)
        .use(anchors_plugin, max_level=6)
        .use(footnote_plugin, inline=False, move_to_end=False)
    )
    parser.inline.ruler.before("escape", "math_inline", _inline_math)
    parser.inline.ruler.at("emphasis", _emphasis)
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "math_block", _block_math, {"alt": interrupts})
    parser.core.ruler.before("block", "hide_bars", _hide_bars)
    parser.core.ruler.after("block", "restore_bars", _restore_bars)
    return parser


def fence_words(token: Token) -> list[str]:
    """A fenced block's language, and then its marks. Any other token has an empty language."""
    return re.findall(r"[^\s,{}]+", token.info.lower() if token.type == "fence" else "") or [""]


_MATH = re.compile(
    r"\$\$(?P<display>(?:\\.|[^\\$`]|\$(?!\$))++)\$\$"
    r"|(?<![\d$])\$(?P<dollars>(?:\\(?:text\w*|mbox)\{[^{}]*+\}|\\.|[^\\$`])++)\$(?!\d)"
    r"|\\\((?P<round>(?:\\[^()]|[^\\`])++)\\\)"
    r"|\\\[(?P<square>(?:\\[^][]|[^\\`])++)\\\]",
    re.DOTALL,
)
_SIGN = re.compile(r"[\\=^_{|<>+]")
_WORDS = re.compile(rf"[^\W\d_]{{2}},?\s+[^\W\d_]{{2}}|\A\s*\d.*(?:[^\W\d_]{{2}}|{CHINESE})")


def _math_at(text: str, start: int, end: int) -> re.Match[str] | None:
    """The maths that starts here, unless it is prices or escaped brackets, as in \\[1\\]."""
    found = _MATH.match(text, start, min(end, start + _LONGEST_INLINE))
    if not found or found["display"] or found["round"]:
        return found
    if found["square"]:
        return found if _SIGN.search(found["square"]) else None
    latex = found["dollars"]
    if latex == latex.strip():
        return found
    is_price = latex[0].isdigit() and not _SIGN.search(latex.replace("+", "").replace("|", ""))
    is_prose = not _SIGN.search(latex) and _WORDS.search(latex)
    return None if is_price or is_prose or latex.isspace() else found


def _inline_math(state: StateInline, silent: bool) -> bool:
    if found := _math_at(state.src, state.pos, state.posMax):
        kind = "math_display" if found.lastgroup in ("display", "square") else "math_inline"
        latex, end = found[found.lastgroup or 0], found.end()
    elif state.src.startswith(("$$ \\", "$$\\", "$$\n"), state.pos):
        kind, latex, end = "math_unclosed", "", state.pos + 2
    else:
        return False
    if not silent:
        token = state.push(kind, "math", 0)
        token.content, token.meta["row"] = latex, state.src.count("\n", 0, state.pos)
    state.pos = end
    return True


_OPENING = re.compile(r"\$\$|\\\[|\\begin\{((?:equation|align|alignat|gather|multline)\*?)\}")


def _block_math(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Maths with lines to itself. They may look like a list or a heading, or be blank."""

    def line(row: int) -> str:
        return state.src[state.bMarks[row] + state.tShift[row] : state.eMarks[row]].rstrip()

    opening = _OPENING.match(line(first))
    if not opening or state.is_code_block(first):
        return False
    before = state.getLines(state.line, first, 0, False) if silent else ""
    if len(re.findall(r"(?<!\\)\$+|\\[][]", before)) % 2:  # it belongs to maths that is open
        return False
    closing = {"$$": "$$", "\\[": "\\]"}.get(opening[0], f"\\end{{{opening[1]}}}")
    lines = [line(first)[opening.end() :]]
    while closing not in lines[-1]:
        row = first + len(lines)
        if row >= min(last, first + _LONGEST_INLINE) or line(row).startswith(("```", "~~~")):
            return False
        lines.append(line(row))
    latex, _, after = "\n".join(lines).partition(closing)
    if after:
        return False
    if not silent:
        state.line = first + len(lines)
        token = state.push("math_block", "math", 0)
        token.content = opening[0] + latex + closing if opening[1] else latex
        token.map = [first, state.line]
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside `**注意：**`, and Chinese has none. So beside a Chinese
    character, stars need only have no space on their inner side."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if state.src[start] == "*" and re.search(CHINESE, before + after):
        for star in state.delimiters[known:]:
            star.open |= bool(after.strip()) and after not in "，。、；：？！）”"
            star.close |= bool(before.strip()) and before not in "（“"
    return True


_HIDDEN_BAR = "\ufdd0"  # Unicode keeps it for a program's own use
_TABLE = re.compile(
    r"^(?=.*\|).*+\n(?P<rule>[ \t>]*+(?=.*-)[-:| \t]++)$(?:\n(?=.*\|).*)*+", re.MULTILINE
)
_NORM = re.compile(r"(?<![\w)\]}])(?<![\w)\]}] )\\\|(.+?)\\\|")


def _hide_bars(state: StateCore) -> None:
    """A table cuts its rows at every `|`, before it knows of maths or code."""

    def table(found: re.Match[str]) -> str:
        cells = _count_cells(found["rule"])
        return "\n".join(_with_hidden_bars(row, cells) for row in found[0].split("\n"))

    state.src = _TABLE.sub(table, state.src)


def _count_cells(row: str) -> int:
    return len(re.findall(r"(?<!\\)\|", row.strip(" \t>").removeprefix("|").removesuffix("|"))) + 1


def _with_hidden_bars(row: str, cells: int) -> str:
    """A row that has the right number of cells is cut rightly, whatever dollars it has. And `\\|`
    is GitHub's way to write a bar, except round a norm."""
    has_too_many = _count_cells(row) > cells
    at = 0
    while at < len(row):
        found = CODE_SPAN.match(row, at) or _math_at(row, at, len(row))
        if not found:
            at += 2 if row[at] == "\\" else 1
            continue
        part = found[0]
        if found.re is _MATH:
            part = _NORM.sub(rf"\\{_HIDDEN_BAR}\1\\{_HIDDEN_BAR}", part)
        if has_too_many:
            part = re.sub(r"(?<!\\)\|", _HIDDEN_BAR, part)
        row, at = row[:at] + part + row[found.end() :], found.end()
    return row


def _restore_bars(state: StateCore) -> None:
    for token in state.tokens:
        token.content = token.content.replace(_HIDDEN_BAR, "|")
