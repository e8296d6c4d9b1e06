"""Every example that a user can read is run. `test_twins` runs the lessons and the tutorial."""

import re
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise

import pandas as pd
import pytest
from causaldata import nhefs

from causalang import Interpreter
from causalang.frontends.console import is_failure
from causalang.frontends.dialect import markdown_parser
from causalang.frontends.render import render
from tests.support import ENVIRONMENT, ROOT
from tests.test_twins import TWINS


def files(*patterns):
    return sorted(path.relative_to(ROOT).as_posix() for p in patterns for path in ROOT.glob(p))


PAGES = files("README*.md", "docs/*.md", "examples/**/*.md")


def blocks(page, language):
    tokens = markdown_parser().parse((ROOT / page).read_text(encoding="utf-8"))
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


@pytest.fixture
def copy(folder):
    """A working folder with the manual and the examples, which may write files."""
    for name in ("docs", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    for name in files("README*.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def failures(events):
    return [str(getattr(e, "as_error", lambda e=e: e)()) for e in events if is_failure(e)]


@pytest.mark.parametrize("name", files("examples/*.causal"))
def test_an_example_runs(name, copy):
    model = Interpreter()
    events = list(model.execute(model.session.files.read(copy / name)))
    assert failures(events) == []
    assert all(str(event) for event in events)


@pytest.mark.parametrize("page", sorted({*PAGES} - {*TWINS, *TWINS.values()}))
def test_a_page_renders(page, copy):
    assert failures(render(Interpreter(), copy / page, copy / "out.html")) == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_of_a_page_runs(page, copy):
    script = "\n".join(blocks(page, "python"))
    done = subprocess.run(
        [sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def anchors(path):
    """The names that GitHub gives to a page's headings."""
    tokens = markdown_parser().parse(path.read_text(encoding="utf-8"))
    headings = [text.content for tag, text in pairwise(tokens) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    path = ROOT / page
    links = re.findall(r"\]\(([\w./-]+)?(?:#([\w-]+))?\)", path.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = path.parent / name if name else path
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text(encoding="utf-8") == reference["text"]()


def test_the_nhefs_table_is_that_of_causaldata():
    shipped = pd.read_csv(ROOT / "examples/nhefs.csv").astype(float)
    pd.testing.assert_frame_equal(shipped, nhefs.load_pandas().data[shipped.columns].astype(float))
