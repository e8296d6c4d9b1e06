"""`dsep` from text, parsing included, against networkx and ciflypy; and a whole graph-only run."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import ciflypy
import networkx as nx

from benchmarks.harness import Comparison, race, seconds
from causalang import Interpreter

CONNECTED = """
EDGES --> <--
SETS X, Z
START <-- AT X
OUTPUT ...

--> | <-- | current in Z
... | ... | current not in Z
"""

MODEL = "{sex, age} -> {t, y}\nt -> y\ndsep(sex, age | t)\nbackdoor(t, y)\n"
SCRIPT = """
import networkx as nx
graph = nx.DiGraph([("sex", "t"), ("sex", "y"), ("age", "t"), ("age", "y"), ("t", "y")])
print(nx.is_d_separator(graph, {"sex"}, {"age"}, {"t"}))
"""


def random_dag(size, rng, edges_a_node=3):
    """Edges between pairs drawn evenly, from the lower number to the higher."""
    edges = set()
    while len(edges) < edges_a_node * size:
        edges.add(tuple(sorted(rng.sample(range(size), 2))))
    graph = nx.DiGraph()
    graph.add_nodes_from(range(size))
    graph.add_edges_from(sorted(edges))
    return graph


def interpreter_for(graph):
    return Interpreter(graph=nx.relabel_nodes(graph, "v{}".format))


def networkx_peer(graph):
    return lambda x, y, given: nx.is_d_separator(graph, {x}, {y}, set(given))


def ciflypy_peer(graph):
    """With the rules and the graph read beforehand, which is its fastest form."""
    rules = ciflypy.Ruletable(CONNECTED, table_as_string=True)
    loaded = ciflypy.Graph({"-->": list(graph.edges)}, rules)
    return lambda x, y, given: y not in ciflypy.reach(loaded, {"X": x, "Z": given}, rules)


def fresh_queries(size, count, peer, make_peer, target):
    """No question is asked twice, and both sides must give the same answers."""
    rng = random.Random(size)
    graph = random_dag(size, rng)
    ours, theirs = interpreter_for(graph), make_peer(graph)
    ours.query("dsep(v0, v1)")
    queries = [rng.sample(range(size), 2 + rng.randint(0, 5)) for _ in range(count)]
    texts = [f"dsep(v{x}, v{y} | {{{', '.join(f'v{v}' for v in z)}}})" for x, y, *z in queries]
    found, expected = [], []
    our_time = seconds(lambda: found.extend(ours.query(text).value for text in texts))
    peer_time = seconds(lambda: expected.extend(theirs(x, y, z) for x, y, *z in queries))
    assert found == expected
    return Comparison(f"dsep, {size:,} nodes", peer, our_time / count, peer_time / count, target)


def start_up():
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            command = [sys.executable, *arguments]
            return lambda: subprocess.run(command, check=True, capture_output=True)

        model = Path(folder, "model.causal")
        model.write_text(MODEL, encoding="utf-8")
        ours, theirs = run("-m", "causalang", "run", model), run("-c", SCRIPT)
        return race(
            "A graph-only run, start to end", "networkx script", ours, theirs, 1.5, rounds=7
        )


def comparisons():
    yield fresh_queries(20, 2000, "networkx", networkx_peer, None)
    yield fresh_queries(1_000, 500, "networkx", networkx_peer, 25)
    yield fresh_queries(1_000, 500, "ciflypy", ciflypy_peer, None)
    yield fresh_queries(100_000, 200, "ciflypy", ciflypy_peer, 4)
    yield start_up()
