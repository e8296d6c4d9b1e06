"""`python -m benchmarks.survey`: every question at three sizes, and through each interface.

There is no peer here. It shows where time goes, and what grows faster than its input. Name
`by_size` or `by_interface` for one of the tables, and a number to take only the first sizes.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from math import isqrt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import seconds
from causalang import CausalError, Interpreter
from causalang.interpreter.registry import QUESTIONS

SIZES = [(10, 1000), (3000, 100_000), (30_000, 1_000_000)]  # variables, rows

ON_A_GRAPH = """\
dsep(t, y | m); paths(t, y); backdoor(t, y); why backdoor(t, y)
adjustment(t, y) with kind = optimal
frontdoor(t, y); instruments(t, y); independencies; equivalence; factorize; identifiable(t, y)
identify ATE(t, y); why identify ATE(t, y); confounder(?c, t, y); why ancestor(v0, y)
spoilers(m, y | t); assert not dsep(t, y); export("graph.dagitty"); help
separators(t, y); same_graph(main); equivalent(main); differences(main)
supposing(edge(t, y), dsep(t, y | m)); size(union(parents(t), children(t)))
size(intersection(ancestors(y), descendants(v0))); size(without(ancestors(y), parents(y)))"""

WORLD = """\
a ~ Normal(0, 1); b ~ Bernoulli(0.4); z ~ Bernoulli(0.5)
t := a + b + z + Normal(0, 1.5) > 1
m := t + Normal(0, 1)
y := a + b + t * b + m + Normal(0, 1)
"""
ON_DATA = """\
P(t = 1); E[y | do(t = 1)]; Var[y]; Cov[a, y]; Corr[a, y]; ATE(t, y); ATT(t, y); ATU(t, y)
NDE(t, m, y); NIE(t, m, y); describe; show(t, y); estimable(ATE(t, y)); estimate E[y]
estimate ATE(t, y); why estimate ATE(t, y) via ipw; estimate ATE(t, y) via iv; compare ATE(t, y)
regress(y ~ t + a); balance(t, y); overlap(t, y); simpson(t, y | b); decompose(t, y)
sensitivity ATE(t, y); power(effect = 0.1, sd = 1); repeat 10: estimate E[y]; test
discover via pc; discover via ges; draw(t, y); plot y; estimate ATO(t, y)
bounds ATE(t, y > 0); estimate ATE(t, y | b); estimate ATE(z, y) with bootstrap = 20
estimate ATE(z, y) with permutations = 100"""
MORE_ON_DATA = """\
estimate E[y | do(t = (a > 0))]; estimate E[y | do(z = 1, t = 1)] via ipw; estimate ATE(t, y | a)
estimate ATT(t, y) via matching; estimate ATE(t, y) via stratification; estimate NIE(t, m, y)
estimate E[y | do(t = 1)] / E[y | do(t = 0)]; compare {regress(y ~ t), regress(y ~ t + a)}
repeat 20: estimate ATE(z, y) with redraw = z; why estimate ATE(z, y); plot y with file = "y.svg"
show(t, y) with file = "rows.csv"; discover via pc with forbid = edge(?b, ?a)"""

SYMBOLS = "symbol p, q; c ~ Normal(0, 1); t := p * c + Normal(0, 1); y := q * t + c + Normal(0, 1)"
ON_SYMBOLS = "Var[y]; why Cov[t, y]; regress(y ~ t); ATE(t, y)"

RULES = """\
steps(?b, min(1)) :- edge(v0, ?b).
steps(?c, min(?n + 1)) :- steps(?b, ?n), edge(?b, ?c).
near(?a) :- edge(?a, y) or edge(?a, t).
never edge(y, _).
"""
ON_RULES = "steps(?v, ?n) with order = ?n; near(?a); dsep(y[t = 0], t); threat(m, ?b, t, y, {})"

DESIGNS = """\
score -> {award, earnings}; award -> earnings; {town, year} -> {opened, reading}; opened -> reading
x -> {t, y, lost}; t -> y; bind lost = missing(y)
"""
ON_DESIGNS = """\
estimate ATE(award, earnings) via rd with running = score, cutoff = 0
estimate ATT(opened, reading) via did with unit = town, time = year, by = event
estimate ATT(opened, reading) via did with unit = town, time = year
estimate ATE(t, y); estimate ATE(t, y) with cluster = town; estimate E[earnings | region]"""
ON_FEW_UNITS = "estimate ATT(alone, reading) via synth with unit = town, time = year"
ON_WEIGHTS = "estimate ATE(t, earnings); estimate E[earnings | region]; regress(earnings ~ t + x)"

IN_A_NOTEBOOK = """
import json, nbclient, nbformat.v4 as v4
cells = ["%load_ext causalang", *("%%causal\\n" + cell for cell in json.load(open("cells.json")))]
nbclient.execute(v4.new_notebook(cells=[*map(v4.new_code_cell, cells)]))
"""


def graph_of(size):
    rng = random.Random(size)
    lines = [f"v{rng.randrange(i)} -> v{i}" for i in range(1, size) for _ in range(3)]
    return "\n".join([*lines, f"v{size - 1} -> t -> m -> y <- v{size - 2}\n"])


def panel_of(rows, years):
    """Writes a file, and gives the statement that reads it."""
    rng = np.random.default_rng(rows)
    town, year = np.divmod(np.arange(rows), years)
    x, score, *noise = rng.normal(size=(7, rows))
    opened, alone = year >= 4 + 3 * (town % 4), (town == 0) & (year >= years - 5)
    t, is_lost = x + 2 * noise[0] > 0, x + noise[1] > 2
    columns = {"town": town, "year": year, "opened": opened, "alone": alone, "x": x, "t": t}
    columns |= {"score": score, "award": score >= 0, "earnings": score + (score >= 0) + noise[2]}
    columns |= {"reading": opened + town % 7 + year / years + noise[3], "w": rng.random(rows) + 0.5}
    columns |= {"y": np.where(is_lost, np.nan, t + x + noise[4])}
    columns |= {"region": rng.choice(["north", "south", "east", "west"], rows)}
    pyarrow.csv.write_csv(pa.table(columns), name := f"{rows}-{years}.csv")
    return f'data "{name}"'


def families(variables, rows):
    """Each has its model, and the questions for it."""
    graph, world = graph_of(variables), f"{WORLD}simulate {rows}"
    panel, long_panel = panel_of(rows, 10), panel_of(rows, isqrt(rows * 10) // 10 * 10)
    found = {
        "graphs": (graph, ON_A_GRAPH),
        "rules": (graph + RULES, ON_RULES),
        "symbols": (SYMBOLS, ON_SYMBOLS),
        "simulated data": (world, f"{ON_DATA}\n{MORE_ON_DATA}"),
        "designs": (DESIGNS + panel, ON_DESIGNS),
        "synthetic control": (f"alone -> reading; {long_panel}", ON_FEW_UNITS),
        "sampling weights": (f"x -> t -> earnings <- x; {panel} with weights = w", ON_WEIGHTS),
    }
    return {name: (model, re.split("\n|; ", asked)) for name, (model, asked) in found.items()}


def by_size(sizes):
    headings = [f"{variables:,} variables or {rows:,} rows" for variables, rows in sizes]
    _print_head("Question, with its report (ms)", headings)
    # The first model only takes the cost of imports.
    for family in zip(*(families(*size).values() for size in [sizes[0], *sizes]), strict=True):
        models = [Interpreter() for _ in family]
        for model, (setup, _) in zip(models, family, strict=True):
            model.run(setup)
        for question in family[0][1]:
            times = [_time(model, question) for model in models][1:]
            _print_row(question.replace("|", "\\|"), times)


def by_interface(sizes):
    _print_head("Questions, from start to end (s)", ["Python", "run", "REPL", "render", "notebook"])
    script = "import causalang; print(*causalang.Interpreter().run(open('all.causal').read()))"
    causal = ["-m", "causalang"]
    ways = [["-c", script], [*causal, "run", "all.causal"], causal, [*causal, "render", "all.md"]]
    ways.append(["-c", IN_A_NOTEBOOK])
    jobs = {"starting": ("a -> b", ["dsep(a, b)"])}
    for variables, rows in sizes[:2]:
        for name, family in families(variables, rows).items():
            jobs[f"{name}, {variables:,} variables or {rows:,} rows"] = family
    for name, (model, questions) in jobs.items():
        program = "\n".join([model, *questions, ""])
        Path("all.causal").write_text(program)
        Path("all.md").write_text(f"```causal\n{program}```\n")
        Path("cells.json").write_text(json.dumps([model, *questions]))
        run = partial(subprocess.run, input=program.encode(), capture_output=True, check=True)
        _print_row(name, [f"{seconds(partial(run, [sys.executable, *way])):.1f}" for way in ways])


def _time(model, question):
    try:
        return f"{seconds(lambda: str(model.query(question))) * 1000:,.1f}"
    except CausalError as error:
        return f"refused: {error.code}"


def _print_head(first, headings):
    print()
    _print_row(first, headings)
    print("|---|" + "--:|" * len(headings))


def _print_row(first, cells):
    print("| " + " | ".join([first, *cells]) + " |", flush=True)


if __name__ == "__main__":
    assert not [name for name in QUESTIONS if name not in ON_A_GRAPH + ON_DATA]
    count = next((int(word) for word in sys.argv[1:] if word.isdigit()), len(SIZES))
    tables = by_size, by_interface
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for table in [table for table in tables if table.__name__ in sys.argv] or tables:
            table(SIZES[:count])
