from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from causalang import CausalError, Interpreter
from causalang.display.markdown import escape
from causalang.frontends.render import render
from tests.support import causal

NOTES = """\
# Confounding

```causal hide
age -> {t, y}; t -> y; let secret = 21
```

Twice that is `{causal} 2 * secret`, and $x^2$ needs `{causal} backdoor(t, y)`.

1. Which set is enough?

   ```causal solution
   backdoor(t, y)
   ```

```causal fails
y -> age
```

```causal
draw(t, y)
identify P(y | do(t))
```
"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def rendered(text, output):
    Path("notes.md").write_bytes(text.encode())
    for event in render(Interpreter(), Path("notes.md"), Path(output)):
        if isinstance(event, CausalError):
            raise event
    return Path(output).read_text(encoding="utf-8")


def test_html_holds_everything_it_needs(folder):
    page = Page(rendered(NOTES, "out.html"))
    assert {"svg", "math", "details"} <= page.tags
    assert page.addresses == []
    assert "Twice that is 42, and" in page.text
    assert "needs {age}." in page.text
    assert "cycle" in page.text
    assert "secret" not in page.text


def test_markdown_keeps_the_prose_and_the_list(folder):
    text = rendered("\ufeff" + NOTES.replace("\n", "\r\n"), "out.md")
    assert "Twice that is 42, and $x^2$ needs {age}." in text
    assert "\n   <details>\n" in text
    assert "```mermaid" in text
    assert "```math" in text


def test_a_chart_in_markdown_is_a_file_beside_it(folder):
    text = rendered("```causal\ny ~ Normal(0, 1); simulate 50\nplot y\n```", "my notes.md")
    (image,) = (folder / "my notes_files").iterdir()
    assert f"(my%20notes_files/{image.name})" in text


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("# A\n\n> ```causal\n> var a\n> dsep(a, b)\n> ```", "5:11"),
        ("# A\n\ntext\nand `{causal} 1 + nothing`", "4:19"),
        ("| a |\n|---|\n| `{causal} 1 / 0` |", "3:13"),
        ("text\n\n```causal fails\n1\n```", "3:1"),
        ("```causal hidden\n1\n```", "1:1"),
        ("```causal\nassert 1 > 2\n```", "2:1"),
        ("`{causal} var a, b; a -> b; paths(a, b)`", "1:1"),
        ("text\n\n![a](missing.png)", "3:1"),
        ("text\n\nfine $x$\nand $\\href{a}{b}$", "4:1"),
    ],
)
def test_a_failure_gives_the_documents_place_and_keeps_the_old_output(folder, text, place):
    (folder / "notes.md").write_text(text)
    (folder / "out.html").write_text("old")
    done = causal("render", "notes.md", "-o", "out.html")
    assert done.returncode == 1
    assert done.stderr.startswith(f"notes.md:{place}: ")
    assert (folder / "out.html").read_text() == "old"
    assert len(list(folder.iterdir())) == 2


def test_check_marks_notes_without_writing(folder):
    (folder / "notes.md").write_text(NOTES)
    done = causal("check", "notes.md")
    assert (done.returncode, done.stdout, len(list(folder.iterdir()))) == (0, "", 1)


def test_notes_are_not_written_over(folder):
    with pytest.raises(CausalError, match="not written over"):
        rendered(NOTES, "notes.md")


@pytest.mark.parametrize("name", ["<script>", 'a"b', "50%_x", "end", "*a*|$b$", "&lt;", "[a](b)"])
@pytest.mark.parametrize("output", ["out.html", "out.md"])
def test_a_name_stays_text(folder, name, output):
    program = (
        f"`{name}` -> {{t, y}}; t -> y; cost(`{name}`).\ncost(?x)\ndraw\nidentify P(y | do(t))"
    )
    text = rendered(f"```causal hide\n{program}\n```\n", output)
    page = Page(MarkdownIt().enable("table").render(text) if output == "out.md" else text)
    assert name in page.text
    assert not {"script", "em", "a"} & page.tags


@pytest.mark.parametrize(
    "text", ["# a", "1. a", "- a", "> a", "-0.5", "a <- b", "_a_ b_c", "`a`", "a\\"]
)
def test_escaped_markdown_reads_as_it_was(text):
    page = Page(MarkdownIt().render(escape(text)))
    assert (page.text.strip(), page.tags) == (text, {"p"})


def test_escaped_markdown_has_none_of_pandocs_superscripts_or_citations():
    assert escape("m^2*s^2, @home; x^2 + z^2, a@b") == r"m\^2\*s^2, \@home; x^2 + z^2, a@b"


def test_a_students_own_html_cannot_run(folder):
    prose = "<script>alert(1)</script>\n\n<!-- key: b -->a<sub>1</sub>\n\n"
    prose += r"$$\text{<img src=x>} a \tag{<img src=x>}$$"
    page = Page(rendered(prose, "out.html"))
    assert ("sub" in page.tags, {"script", "img"} & page.tags, page.addresses) == (True, set(), [])
    assert "key: b" not in page.text


def test_chinese_notes_have_a_chinese_label_and_no_spaces_at_line_ends(folder):
    notes = "# 吸烟\n\n第一句。\n第二句。\nthen\nEnglish\n\n```causal fold\n1 + 1\n```\n"
    page = rendered(notes, "out.html")
    assert "第一句。第二句。\nthen\nEnglish" in page
    assert "<summary>解答</summary>" in page
    assert "<summary>解答</summary>" in rendered(notes, "out.md")


def test_a_link_can_lead_to_a_heading(folder):
    assert '<h2 id="the-back-door">' in rendered("## The back door\n", "out.html")


def test_a_formula_can_break_between_its_factors_only(folder):
    page = rendered("```causal hide\nz -> {t, y}; t -> y\nfactorize\n```\n", "out.html")
    pieces = page[page.index("<math") : page.rindex("</math>")].split("<wbr>")
    assert [Page(piece).text.replace("∣", "|") for piece in pieces] == [
        "P(t,y,z)=",
        "P(z)",
        "P(t|z)",
        "P(y|t,z)",
    ]


def test_markdown_answers_do_not_pass_for_code_and_steps_are_numbered(folder):
    notes = "```causal hide\nz -> {t, y}; t -> y\nbackdoor(t, y)\nwhy identify P(y | do(t))\n```\n"
    text = rendered(notes, "out.md")
    assert "```text\n{z}\n```" in text
    assert "```causal" not in text
    assert "\n1. " in text
