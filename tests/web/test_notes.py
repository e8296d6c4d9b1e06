"""Notes whose blocks can be edited and run, and the command that builds them."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import ROOT
from tests.web.pages import downloaded, press, records, retype, text_of

NOTES = """# Rain </script>

```causal hide
rain ~ Bernoulli(0.2)
```

```causal
wet ~ Bernoulli(0.9 if rain else 0.1)
P(wet = 1)
```

It is wet with a chance of `{causal} P(wet = 1)`.

```causal solution
P(rain = 1 | do(wet = 1))
assert P(rain = 1) < 0.2468
```

```causal fold
include "answer.causal"
let secret = 0.1357
```

```causal
secret + 1
```

## Model

```causal
model survey
data "../tables/rows.csv"
estimate E[x]
```
"""


@pytest.fixture(scope="module")
def handout(chromium, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    for name, text in {
        "notes/第 1 课.md": NOTES,
        "notes/answer.causal": "let another = 0.9753",
        "tables/rows.csv": "x\n1\n2\n6\n",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return build("handout", folder / "notes/第 1 课.md", "--no-solutions")


def test_a_students_site_holds_no_solution_and_no_path(handout, tmp_path_factory):
    assert sorted(path.name for path in handout.glob("*.html")) == ["index.html", "第 1 课.html"]
    for path in [*handout.glob("*.html"), *handout.glob("causal/*.data")]:
        text = path.read_text(encoding="utf-8")
        for private in (
            "< 0.2468",
            "0.2468<",
            "secret = ",
            "another = ",
            str(tmp_path_factory.getbasetemp()),
        ):
            assert private not in text, path


def test_a_student_reads_edits_and_runs(handout, visitor, server):
    page = visitor()
    page.goto(f"{server.url}handout/")
    page.get_by_text("Lessons").click()
    page.get_by_role("link", name="Rain </script>").click()
    blocks, sentence = page.locator("div.block"), page.locator("span[data-block]")
    expect(blocks.nth(1)).to_contain_text("0.26")
    expect(page.locator("h2#model")).to_have_css("display", "block")  # unlike the playground's
    before = len(server.requests)
    page.reload()
    expect(blocks.nth(4)).to_contain_text("builds on the exercise")
    assert not [
        path for _, path in server.requests[before:] if "pyodide" in path or "worker" in path
    ]

    press(blocks.nth(3), "Edit")
    retype(blocks.nth(3), "let secret = 4")
    press(blocks.nth(1), "Edit")
    retype(blocks.nth(1), "wet ~ Bernoulli(0.5 if rain else 0)\nP(wet = 1)")
    page.keyboard.press("Control+Enter")
    expect(page.locator("body[aria-busy=false]")).to_be_attached()
    assert [record["value"] for record in records(page)] == pytest.approx([0.1, 5, 3])
    expect(sentence).to_have_text("0.1")
    expect(blocks.nth(2)).not_to_contain_text("0.2")  # until it is run itself
    blocks.nth(1).get_by_text("why?").click()
    expect(blocks.nth(1).locator(".why .causal-answer")).to_be_visible()
    assert b"let secret = 4" in downloaded(page, "Download the model")

    page.reload()
    expect(blocks.nth(1).locator(".cm-content")).to_contain_text("0.5 if rain")
    press(blocks.nth(1), "Reset")
    expect(page.locator("body[aria-busy=false]")).to_be_attached()
    assert "0.9 if rain" in text_of(blocks.nth(1))
    expect(sentence).to_have_text("0.26")


def site(*arguments, **settings):
    command = [sys.executable, "-m", "causalang", "site", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **settings)


def test_a_missing_tool_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "a.md").write_text("# A")
    done = site(tmp_path / "out", tmp_path / "a.md")
    assert done.returncode == 1 and "install Node.js" in done.stderr
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_over_another_page_or_after_a_failure(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "did not make it" in site(tmp_path).stderr
    assert (tmp_path / "index.html").read_text() == "mine"
    (tmp_path / "a.md").write_text("```causal\nassert 1 > 2\n```")
    done = site(tmp_path / "out", tmp_path / "a.md")
    assert done.returncode == 1 and "a.md:2" in done.stderr
    assert not (tmp_path / "out").exists()
