"""The LaTeX of notes as MathML, by math-core. It means what KaTeX takes it to mean, or is an error.

An answer's own formulas go through latex2mathml, in `html`, which also works in a browser.
"""

import re
from collections.abc import Sequence
from html import unescape
from itertools import zip_longest
from typing import NamedTuple
from xml.etree import ElementTree

from causalang.dsl.errors import CausalError
from causalang.dsl.source import Span
from causalang.dsl.terminal import width
from causalang.lazy import Deferred
from causalang.messages import Message

math_core = Deferred("math_core")


class WrittenMaths(NamedTuple):
    latex: str
    is_display: bool
    place: Span


_MACROS = {
    "mbox": r"\text{#1}",
    "hbox": r"\text{#1}",
    "pmb": r"\boldsymbol{#1}",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "thicksim": r"\sim",
    "enskip": r"\enspace",
    **dict.fromkeys(("textnormal", "textup"), r"\text{#1}"),
    **dict.fromkeys(("smash", "mathclap", "mathnormal"), "{#1}"),
    **dict.fromkeys(("dotsb", "dotsi", "dotsm"), r"\cdots"),
    **dict.fromkeys(("dotsc", "dotso"), r"\ldots"),
    **dict.fromkeys(("allowbreak", "nobreak"), ""),
}
_RESPELLINGS = (
    (r"(?<!\\)%.*", ""),  # a comment
    (r"\\m?kern\s*(?:\{\s*([-+\d. ]+mu)\s*\}|([-+\d. ]+mu))", r"\\mkern\1\2 "),
    (r"\\kern\s*\{([^{}]*)\}", r"\\kern\1 "),
    # The sign of independence. math-core would add a relation's space to the kern.
    (r"(?<=\\perp)\s*\\(?:m?kern|hspace)\s*\{?-[\d. ]+[a-z]{2}\}?\s*(?=\\perp)", r"\\!\\!\\!"),
    (r"\\(begin|end)\{split\}", r"\\\1{aligned}"),
    (r"\\(?:boldsymbol|bm|pmb)\s*(\d|\{\d+\})", r"\\mathbf \1"),
    # A stroke that is nudged by hand belongs to the sign that follows.
    (r"\\(?:centernot|not(?=\s*\\[!,]))(?:\s*\\[!,])*", r"\\not "),
)
_TEXT = re.compile(r"(\\(?:text\w*|mbox))\{([^{}$]*\$[^{}]*)\}")
_TAG = re.compile(r"\\tag\*?\s*\{(?:[^{}]|\{[^{}]*\})*\}")
_NUMBERED = re.compile(r"\\begin\{(?:equation|align|alignat|gather|multline)\*?\}")
_LINES = re.compile(r"\s*\\begin\{(align|gather)ed\}(.*)\\end\{\1ed\}\s*", re.DOTALL)
_NESTING = re.compile(r"\\begin\b|\\end\b|\\newline\b|\\.|[{}]", re.DOTALL)


def typeset(formulas: Sequence[WrittenMaths]) -> list[str]:
    """The formulas of one document, which share their numbers, labels and `\\newcommand`s."""
    if not formulas:
        return []
    converter = math_core.LatexToMathML(
        macros=_MACROS, global_group=True, fancy_error=False, allow_unreliable_rendering=True
    )
    respelt = [(_respelt(maths), maths.is_display) for maths in formulas]
    # One at a time, to know which is at fault; then together, for references to later ones.
    for maths, (latex, is_display) in zip(formulas, respelt, strict=True):
        try:
            converter.convert_with_global_state(latex, displaystyle=is_display)
        except math_core.LatexError as error:
            cause = str(error).partition(": ")[2]
            message = Message("this maths cannot be set: {cause}", cause=cause)
            hint = Message(r"mend it, or define it with \newcommand; a dollar sign in prose is \$")
            raise CausalError("maths", message, hint, maths.place) from None
    results: list[str] = converter.convert_all(respelt)
    for maths, result in zip(formulas, results, strict=True):
        if "(??)</a>" in result:
            message = Message("this maths refers to an equation that is not in the notes")
            hint = Message(r"give the equation a \label, and a \tag")
            raise CausalError("maths", message, hint, maths.place)
    return list(map(_for_chromium, results))


def width_in_ems(mathml: str) -> float:
    """A generous guess."""

    def ems(element: ElementTree.Element) -> float:
        if element.tag == "mtable":
            rows = ([ems(cell) + 0.8 for cell in row] for row in element)
            return sum(map(max, zip_longest(*rows, fillvalue=0)))
        parts = list(map(ems, element))
        if element.tag in ("msub", "msup", "msubsup"):
            return parts[0] + 0.75 * max(parts[1:])
        if element.tag in ("mfrac", "munder", "mover", "munderover"):
            return max(parts) + 0.3
        text = element.text or ""
        if element.tag == "mspace":
            return float(next(iter(re.findall(r"[\d.]+", element.get("width", ""))), 0.2))
        if element.tag == "mo" and text not in "()[]{},.\u2061\u2063":
            return 1.35
        return (
            sum(parts) + (0.8 if text.isupper() else 0.55) * width(text) + (element.tag == "msqrt")
        )

    # XML knows none of HTML's entities, such as &ApplyFunction;.
    known = re.sub(r"&(?!lt;|gt;|amp;|quot;)\w+;", lambda entity: unescape(entity[0]), mathml)
    return 1.18 * ems(ElementTree.fromstring(known))  # as the style sheet enlarges it


def _for_chromium(mathml: str) -> str:
    """Marks what the style sheet mends: Chromium sets a combining arrow beside its letter and a
    prime too high, cuts a long brace short, and loses a thin bar on a coarse screen."""
    mathml = re.sub('(?<=")(?=>[¯\u0332]</mo></m(?:over|under)>)', ' class="causal-bar"', mathml)
    mathml = mathml.replace("<mo>⏟", '<mo class="causal-under">⏟')
    mathml = mathml.replace("<mo>⏞", '<mo class="causal-over">⏞')
    mathml = mathml.replace('">\u20d7</mo>', '" class="causal-vector">→</mo>')
    return re.sub("<mo>(?=[′″‴])", '<mo class="causal-prime">', mathml)


def _respelt(maths: WrittenMaths) -> str:
    """What KaTeX takes and math-core does not, in other words."""
    latex = maths.latex
    if re.search(r"\d%", latex):
        message = Message("in maths, % hides the rest of its line")
        raise CausalError("maths", message, Message(r"a percent sign is \%"), maths.place)
    for pattern, replacement in _RESPELLINGS:
        latex = re.sub(pattern, replacement, latex)
    latex = _TEXT.sub(_text_round_maths, latex)
    if _NUMBERED.search(latex):
        return latex
    if _has_line_break(latex):
        latex = rf"\begin{{gathered}}{latex}\end{{gathered}}"
    tags = _TAG.findall(latex)
    if len(tags) > 1 and (lines := _LINES.fullmatch(latex)):
        return rf"\begin{{{lines[1]}*}}{lines[2]}\end{{{lines[1]}*}}"
    if tags and maths.is_display:
        labels = re.findall(r"\\label\{[^{}]*\}", latex)
        for part in (*tags, *labels):
            latex = latex.replace(part, " ")
        return rf"\begin{{equation*}}{latex} {''.join(tags + labels)}\end{{equation*}}"
    return latex


def _text_round_maths(text: re.Match[str]) -> str:
    parts = re.split(r"(?<!\\)\$", text[2])
    if len(parts) % 2 == 0:
        return text[0]
    return "{" + "".join(f"{'' if i % 2 else text[1]}{{{p}}}" for i, p in enumerate(parts)) + "}"


def _has_line_break(latex: str) -> bool:
    """One outside any environment, which math-core would pass over."""
    depth = 0
    for word in _NESTING.findall(latex):
        depth += (word in ("{", r"\begin")) - (word in ("}", r"\end"))
        if depth == 0 and word in ("\\\\", r"\newline"):
            return True
    return False
