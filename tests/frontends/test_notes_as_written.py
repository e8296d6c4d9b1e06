"""Maths, Chinese and Mermaid in notes, the students' copy, and which files `render` replaces."""

import re
from pathlib import Path

import pexpect
import pytest

from causalang import CausalError
from causalang.display.maths import WrittenMaths, typeset
from causalang.display.text import as_text
from causalang.dsl.blocks import Text
from causalang.dsl.source import NOWHERE
from causalang.dsl.terminal import width
from causalang.frontends.dialect import markdown_parser
from tests.frontends.test_render import Page, rendered
from tests.pictures.support import svg_texts
from tests.snapshots.test_snapshots import TextFile
from tests.support import COMMAND, ENVIRONMENT, causal

FORMULAS = Path(__file__).with_name("formulas.txt").read_text(encoding="utf-8").splitlines()


def maths_in(text):
    tokens = markdown_parser().parse(text)
    every = (part for token in tokens for part in (token, *(token.children or ())))
    return [token.content.strip() for token in every if token.tag == "math"]


def body(text):
    return rendered(text, "out.html").partition("<main>")[2]


def test_a_hundred_formulas_keep_their_structure(snapshot):
    """Each was compared by eye with KaTeX's, in Chromium. Do so again for one that changes."""
    lines = []
    for latex in FORMULAS:
        (mathml,) = typeset([WrittenMaths(latex, True, NOWHERE)])
        shape = re.sub(r"</?(?:math|mrow|mi|mn|mo|mspace|mtext)\b[^>]*>", "", mathml)
        lines += [latex, "    " + re.sub(r"</\w+>", "⟩", re.sub(r"<(\w+)[^>]*>", r"⟨\1 ", shape))]
    assert "\n".join(lines) == snapshot(extension_class=TextFile)


@pytest.mark.parametrize("latex", [f for f in FORMULAS if r"\not" in f and r"\perp" in f])
def test_a_stroke_is_never_lost(latex):
    assert "⟂\u0338" in typeset([WrittenMaths(latex, False, NOWHERE)])[0]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("$a$, $ b $, $c $, \\(d\\) and \\[ e = f \\]", ["a", "b", "c", "d", "e = f"]),
        ("设$x$为$ 收入 = 2 $元", ["x", "收入 = 2"]),
        ("$5 and $10, $ 5 and $ 10, $5-$6", []),
        ("5$ or 6$", []),
        ("It costs $5 when $x$ is 1", ["x"]),
        ("prices in $ and costs in $ too", []),
        ("\\$a\\$, `$b$`, see \\[1\\]", []),
        ("$\\text{if $x$ holds}$", ["\\text{if $x$ holds}"]),
        ("so\n$$\na\n- b\n\n=\nc\n$$\nthen", ["a\n- b\n\n=\nc"]),
        ("so $$\na\n$$\nand\n$$\nb\n$$", ["a", "b"]),
        ("> $$\n> a\n> $$\n\n1. \\[\n   b\n   \\]", ["a", "b"]),
        ("\\begin{align}\na \\\\\nb\n\\end{align}", ["\\begin{align}\na \\\\\nb\n\\end{align}"]),
        ("| a | b |\n|-|-|\n| $E[Y|X]$ | $|x|$ |", ["E[Y|X]", "|x|"]),
        ("a | b\n-|-\n$P(a\\|b)$ | $\\|x\\|^2$", ["P(a|b)", "\\|x\\|^2"]),
        ("| cost ($) | gain ($) |\n|-|-|\n| $5 | $6 |", []),
    ],
)
def test_what_is_maths(text, found):
    assert maths_in(text) == found


def test_an_inline_value_in_a_table_may_have_a_bar(folder):
    text = "```causal hide\na -> b -> c\n```\n\n| q |\n|-|\n| `{causal} dsep(a, c | b)` |"
    assert "<td>true</td>" in body(text)


@pytest.mark.parametrize(
    "maths",
    [
        "$\\nosuch$",
        "$\\frac{a$",
        "$a & b$",
        "$95%$",
        "$\\eqref{lost}$",
        "$$\na = b",
        "$$\nx^a^b\n$$",
    ],
)
def test_maths_that_cannot_be_set_is_an_error_with_its_line(folder, maths):
    with pytest.raises(CausalError) as caught:
        body(f"# A\n\n$x$ is fine\n{maths}\n")
    assert (caught.value.code, caught.value.span.line) == ("maths", 4)


def test_commands_and_labels_reach_through_the_notes(folder):
    text = "$\\newcommand{\\ate}{\\tau}$ $\\eqref{e}$\n\n$$\\ate \\tag{7} \\label{e}$$"
    assert Page(body(text)).text.split() == ["(7)", "τ(7)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "**注意：**这是。**“相关”**不是",
            "<strong>注意：</strong>这是。<strong>“相关”</strong>不是",
        ),
        ("叫作**效应(ATE)**的量，*“斜”*体", "叫作<strong>效应(ATE)</strong>的量，<em>“斜”</em>体"),
        ("甲 * 乙 * 丙, a**(b)**c", "甲 * 乙 * 丙, a**(b)**c"),
        ("显著**，很显著***，显著**。", "显著**，很显著***，显著**。"),
    ],
)
def test_chinese_bold(text, expected):
    assert markdown_parser().renderInline(text) == expected


def test_chinese_wraps_in_a_terminal():
    text = "相关不是因果（correlation），这是第一课。" * 9
    lines = as_text([Text(text)], 41).split("\n")
    assert "".join(lines) == text and max(map(width, lines)) <= 41
    assert not any(line[0] in "，。）" or line[-1] == "（" for line in lines)


def test_mermaid_is_drawn_with_all_its_words(folder):
    page = body('```mermaid\ngraph TD\nX -->|0.5| A["e(X)"] -- 甲 --> D -.-> X; D --- E\n```')
    svg = re.search("<svg.*</svg>", page, re.DOTALL)[0]
    assert sorted(svg_texts(svg)) == ["0.5", "D", "E", "X", "e(X)", "甲"]
    assert svg.count("stroke-dasharray") == 1


def test_other_mermaid_stays_code_and_says_so(folder):
    Path("n.md").write_text("text\n\n```mermaid\nsequenceDiagram\n```")
    done = causal("render", "n.md")
    assert done.returncode == 0 and done.stderr.startswith("n.md:4:1: notice")
    assert "sequenceDiagram" in Path("n.html").read_text(encoding="utf-8")


SHEET = """\
# Sheet <!-- secret -->

```causal solution
111 * 3; assert 111 * 3 = 333  # secret
assert 333 > 1
```

- Next

  ```causal fold
  let secret = 2
  x ~ Normal(0, 1); plot x
  ```

<details><summary>Solution</summary>

It is secret: `{causal} 330 + 3`. <details><summary>More</summary>secret</details> secret

```causal
333
```

</details>

<details><summary>Hint</summary>Write `<!-- this -->`</details>

The end: `{causal} 40 + 2`.
"""


@pytest.mark.parametrize("output", ["out.html", "out.md"])
def test_the_students_copy_holds_no_solution(folder, output):
    Path("n.md").write_text(SHEET)
    assert causal("render", "n.md", "--no-solutions", "-o", output).returncode == 0
    text = Path(output).read_text(encoding="utf-8").rpartition("</style>")[2]
    assert not re.search("secret|333|<svg|Solution", text)
    assert "111 * 3" in Page(text).text and "Hint" in text and "The end: 42." in text
    assert len(list(folder.iterdir())) == 2


def test_a_page_that_was_not_named_is_replaced_only_if_it_is_ours(folder):
    Path("index.md").write_text("# one")
    Path("index.html").write_text("<p>handwritten</p>")
    done = causal("render", "index.md")
    assert done.returncode == 1 and Path("index.html").read_text() == "<p>handwritten</p>"
    assert causal("render", "index.md", "-o", "index.html").returncode == 0
    Path("index.md").write_text("# two")
    assert causal("render", "index.md").returncode == 0
    assert "two</h1>" in Path("index.html").read_text(encoding="utf-8")


def test_watching_goes_on_after_a_mistake_and_follows_included_files(folder):
    Path("m.causal").write_text("let a = 1")
    Path("n.md").write_text("`{causal} nothing`")
    command = [*COMMAND[1:], "render", "n.md", "--watch"]
    with pexpect.spawn(COMMAND[0], command, env=ENVIRONMENT, timeout=60) as child:
        child.expect("not written")
        Path("n.md").write_text('```causal\ninclude "m.causal"\n```\n`{causal} a`')
        child.expect("wrote")
        Path("m.causal").write_text("let a = 22")
        child.expect("wrote")
        assert "<p>22</p>" in Path("n.html").read_text(encoding="utf-8")
        child.sendintr()
        child.expect("interrupted")
