"""Input past a limit is refused quickly, in little memory."""

import re
import sys
import tracemalloc

import pytest

from causalang import Interpreter
from causalang.dsl.files import MAX_TEXT_BYTES
from tests.support import ROOT, causal, error_of, json_lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is capped only there")

MEMORY, SECONDS = 4 * 2**30, 60  # of address space, and of processor time


def names(prefix, count):
    return ", ".join(f"{prefix}{i}" for i in range(count))


def lines(shape, count):
    return "".join(shape.format(i=i, next=i + 1) + "\n" for i in range(count))


COINS = lines("a{i} ~ Bernoulli(0.5)", 40)
STUDY = "c ~ Normal(0, 1); t ~ Bernoulli(0.5); y := t + c + Normal(0, 1); c -> t\n"
PAST_A_LIMIT = {
    "brackets": ("(" * 101 + "1" + ")" * 101, "nested"),
    "operators": ("not " * 5000 + "true", "nested"),
    "sets": ("let s0 = {}\n" + lines("let s{next} = {{s{i}, {{s{i}}}}}", 60) + "s60", "sets"),
    "edges": (f"{{{names('a', 3000)}}} -> {{{names('b', 3000)}}}", "edges"),
    "facts": (f"var {names('a', 5000)}\nnode(?a), node(?b), node(?c)", "facts"),
    "rounds": ("n(0). n(?x + 1) :- n(?x).\nn(?x)", "recursion"),
    "table": (COINS + f"P({names('a', 40)})", "too many rows"),
    "simulation": (STUDY + "simulate 1e9", "too many"),
    "categories": (STUDY + "simulate 5000; var c: categorical; estimate ATE(t, y)", "columns"),
    "picture": (f'var {names("a", 2001)}\nexport("g.svg")', "2,000"),
}


def cap():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def refusal(folder, program):
    (folder / "model.causal").write_text(program, encoding="utf-8")

    finished = causal("run", "model.causal", "--json", preexec_fn=cap)
    assert finished.returncode == 1, finished.stderr
    error = json_lines(finished)[-1]["error"]
    assert error["code"] == "limit" and error["hint"], error
    return error["message"]


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_program_past_a_limit_is_refused(case, folder):
    program, cause = PAST_A_LIMIT[case]
    assert cause in refusal(folder, program)


def test_a_file_that_is_too_large_is_refused(folder):
    with (folder / "large.causal").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    assert "larger than" in refusal(folder, 'include "large.causal"')


@pytest.mark.parametrize(("depth", "times"), [(40, 1), (25, 2)])
def test_includes_that_go_on_and_on_are_refused(depth, times, folder):
    for i in range(depth):
        (folder / f"{i}.causal").write_text(f'include "{i + 1}.causal"\n' * times)
    (folder / f"{depth}.causal").write_text("a -> b")
    assert "includes" in refusal(folder, 'include "0.causal"')


@pytest.mark.parametrize("opening", '`"')
def test_a_long_unclosed_text_takes_no_more_memory_than_a_few_copies(opening):
    program = opening + "a " * 500_000
    error_of(opening)
    tracemalloc.start()
    code = error_of(program).code
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert code == "syntax" and peak < 20 * len(program)


def test_sets_nest_up_to_the_limit():
    assert Interpreter().query("{{{{1}}}}").value == [[[[1]]]]
    assert error_of("{{{{{1}}}}}").code == "limit"


def test_a_wrong_kind_of_argument_gets_a_hint():
    assert "whole number" in error_of("x ~ Normal(0, 1); simulate 0").hint


def test_the_manual_gives_the_limits_as_they_are():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    page += (ROOT / "docs/reference.md").read_text(encoding="utf-8").split("### Other limits")[1]
    source = "\n".join(path.read_text("utf-8") for path in (ROOT / "causalang").rglob("*.py"))
    constants = re.findall(r"^_?(?:MAX|MOST)_\w+ = ([\d_* ]+?)(?:  #.*)?$", source, re.M)
    limits = {eval(value, {}) for value in constants}  # noqa: S307
    cells = re.findall(r"\| ([\d,; ]+) \|", page)
    figures = {int(figure.replace(",", "")) for cell in cells for figure in cell.split(";")}
    assert figures and figures <= limits
