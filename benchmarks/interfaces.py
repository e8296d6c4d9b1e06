"""The work round the questions: loading, editing, printing, completing and starting."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import pandas as pd
from prompt_toolkit.completion import CompleteEvent, WordCompleter
from prompt_toolkit.document import Document

from benchmarks.harness import race
from causalang import Interpreter
from causalang.frontends.completion import suggest

NODES = 33_334


def process(*arguments, typed=""):
    command = [sys.executable, "-m", *map(str, arguments)]
    return lambda: subprocess.run(command, input=typed.encode(), capture_output=True, check=True)


def comparisons():
    rng = random.Random(1)
    lines = [f"v{rng.randrange(i)} -> v{i}" for i in range(1, NODES) for _ in range(3)]
    rng.shuffle(lines)
    text = "\n".join(lines)

    def load_networkx():
        graph = nx.parse_edgelist(text.split("\n"), delimiter=" -> ", create_using=nx.DiGraph)
        assert nx.is_directed_acyclic_graph(graph)
        return graph

    yield race("load 100,000 edges", "networkx", lambda: Interpreter().run(text), load_networkx)

    # A long list of edges gets its sets at the first change, so that is timed too.
    model, graph = Interpreter(), load_networkx()
    changed = f"{text}\nvar extra"
    yield race(
        "load them and make a change", "networkx", lambda: Interpreter().run(changed), load_networkx
    )
    model.run(changed)
    pairs = [[f"v{i}" for i in sorted(rng.sample(range(NODES), 2))] for _ in range(100)]

    def add_to_networkx():
        for a, b in pairs:
            assert not nx.has_path(graph, b, a)
            graph.add_edge(a, b)

    def add_to_ours():
        for a, b in pairs:
            model.run(f"{a} -> {b}")

    yield race(
        "add 100 edges to them, one at a time", "networkx", add_to_ours, add_to_networkx, rounds=1
    )
    yield race(
        "print all of them as a table",
        "pandas",
        lambda: str(model.query("edge(?a, ?b) with limit = 200000")),
        lambda: pd.DataFrame(sorted(graph.edges)).to_string(),
    )

    names = [f"name{i}" for i in range(10_000)]
    model.run("model names; var " + ", ".join(names))
    completer = WordCompleter(names, ignore_case=True)
    yield race(
        "complete among 10,000 names",
        "prompt_toolkit",
        lambda: suggest(model.session, "dsep(name12"),
        lambda: list(completer.get_completions(Document("name12"), CompleteEvent())),
    )

    yield race(
        "REPL, from start to first answer",
        "IPython with networkx",
        process("causalang", typed="a -> b\ndsep(a, b)\n"),
        process(
            "IPython",
            typed="import networkx as nx\nnx.is_d_separator(nx.DiGraph(['ab']), 'a', 'b', set())\n",
        ),
    )
    with tempfile.TemporaryDirectory() as folder:
        notes = Path(folder, "notes.md")
        notes.write_text(
            "# Notes\n\n" + "Text.\n\n```causal\nc -> {t, y}\nbackdoor(t, y)\n```\n\n" * 50
        )
        yield race(
            "render 50 blocks",
            "markdown-it, running none",
            process("causalang", "render", notes),
            process("markdown_it.cli.parse", notes),
        )
