"""Rules against clingo, and against DuckDB's recursive SQL where that can say the same.

Each system has the graph loaded, unless the job says otherwise. It then reads the rules, derives
the whole relation and counts it. The counts must agree. DuckDB may use every core.
Paths, tables, suppositions and constraints are timed against networkx.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import clingo
import duckdb
import networkx as nx

from benchmarks.harness import Comparison, race, seconds
from causalang import Interpreter

Edges = list[tuple[int, int]]
Work = Callable[[], int]


class Program(NamedTuple):
    """Each defines `out` with two arguments. clingo takes the rules too, unless it has its own."""

    rules: str
    sql: str | None
    clingo: str | None = None


REACH = "reach(?A, ?B) :- edge(?A, ?B). reach(?A, ?C) :- reach(?A, ?B), edge(?B, ?C). "
REACH_SQL = "reach(a, b) AS (FROM edge UNION SELECT r.a, e.b FROM reach r JOIN edge e ON r.b = e.a)"
PROGRAMS = {
    "linear closure": Program(REACH.replace("reach", "out"), REACH_SQL.replace("reach", "out")),
    "non-linear closure": Program(
        "out(?A, ?B) :- edge(?A, ?B). out(?A, ?C) :- out(?A, ?B), out(?B, ?C).", None
    ),
    "same generation": Program(
        "out(?A, ?B) :- edge(?P, ?A), edge(?P, ?B), ?A != ?B. "
        "out(?A, ?B) :- edge(?P, ?A), out(?P, ?Q), edge(?Q, ?B).",
        "out(a, b) AS (SELECT x.b, y.b FROM edge x JOIN edge y ON x.a = y.a AND x.b <> y.b UNION "
        "SELECT x.b, y.b FROM out o JOIN edge x ON x.a = o.a JOIN edge y ON y.a = o.b)",
    ),
    "negation": Program(
        REACH + "end(?A) :- edge(?A, _). end(?A) :- edge(_, ?A). "
        "out(?A, ?B) :- end(?A), end(?B), not reach(?A, ?B), not reach(?B, ?A).",
        REACH_SQL + ", ends(v) AS (SELECT a FROM edge UNION SELECT b FROM edge), out AS "
        "(FROM (SELECT x.v AS a, y.v AS b FROM ends x, ends y) p "
        "ANTI JOIN reach r ON r.a = p.a AND r.b = p.b "
        "ANTI JOIN reach s ON s.a = p.b AND s.b = p.a)",
    ),
    "aggregation": Program(
        REACH + "out(?A, count(?B)) :- reach(?A, ?B).",
        REACH_SQL + ", out AS (SELECT a, count(*) FROM reach GROUP BY a)",
        REACH + "out(A, N) :- edge(A, _), N = #count { B : reach(A, B) }.",
    ),
}
FROM_ONE = Program(
    "up(?A, ?B) :- edge(?A, ?B). up(?A, ?C) :- edge(?A, ?B), up(?B, ?C). "
    "out(v0, ?B) :- up(v0, ?B).",
    None,
    # clingo pushes no constants, so it is given the program that has them pushed.
    "out(v0, B) :- edge(v0, B). out(v0, C) :- out(v0, B), edge(B, C).",
)


def dag(nodes: int, parents: int, window: int) -> Edges:
    """Each node has some parents among the `window` nodes before it."""
    rng = random.Random(nodes)
    return [
        (a, b)
        for b in range(1, nodes)
        for a in rng.sample(range(max(0, b - window), b), min(b, parents))
    ]


JOBS = [
    ("linear closure", "sparse", (2000, 2, 50)),
    ("linear closure", "shallow", (40_000, 1, 40_000)),
    ("linear closure", "small tree", (5000, 1, 5000)),
    ("linear closure", "deep tree", (3000, 1, 8)),
    ("linear closure", "dense", (700, 25, 700)),
    ("non-linear closure", "sparse", (350, 2, 20)),
    ("non-linear closure", "dense", (300, 25, 300)),
    ("same generation", "sparse", (3000, 1, 300)),
    ("same generation", "deep tree", (6000, 1, 6)),
    ("same generation", "dense", (300, 8, 300)),
    ("negation", "sparse", (1200, 2, 1200)),
    ("negation", "dense", (700, 25, 700)),
    ("aggregation", "sparse", (1500, 2, 100)),
    ("aggregation", "dense", (500, 25, 500)),
]


def ours(edges: Edges, program: Program) -> Work:
    model = _model(edges)
    return lambda: model.query(f"{program.rules}\nn(count(?A)) :- out(?A, _).\nn(?n)").value[0]["n"]


def by_clingo(edges: Edges, program: Program) -> Work:
    control = clingo.Control(["--warn=none"])
    control.add("graph", [], "".join(f"edge(v{a}, v{b}).\n" for a, b in edges))
    control.ground([("graph", [])])

    def work() -> int:
        rules = (program.clingo or program.rules).replace("?", "")
        control.add("rules", [], rules + "n(N) :- N = #count { A, B : out(A, B) }.")
        control.ground([("rules", [])])  # which is all the work that a stratified program needs
        return next(control.symbolic_atoms.by_signature("n", 1)).symbol.arguments[0].number

    return work


def by_duckdb(edges: Edges, program: Program) -> Work:
    database = duckdb.connect()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        path.write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in edges))
        database.execute("CREATE TABLE edge AS FROM read_csv(?)", [str(path)])
    query = f"WITH RECURSIVE {program.sql} SELECT count(*) FROM out"
    return lambda: database.execute(query).fetchall()[0][0]


def _compare(job: str, edges: Edges, program: Program, loading: bool) -> Iterator[Comparison]:
    counts = []

    def timed(system: Callable[[Edges, Program], Work]) -> float:
        work = (lambda: system(edges, program)()) if loading else system(edges, program)
        return seconds(lambda: counts.append(work()))

    our_seconds = min(timed(ours) for _ in range(3))
    peers = [("clingo", timed(by_clingo), 20)]
    if program.sql:
        peers.append(("DuckDB", min(timed(by_duckdb) for _ in range(3)), 2))
    assert len(set(counts)) == 1, (job, counts)
    for peer, peer_seconds, target in peers:
        label = f"{job}, {counts[0]:,} rows" + ", loading included" * loading
        yield Comparison(label, peer, our_seconds, peer_seconds, 1 if loading else target)


PATHS = Program(
    "out(?A, ?B, min(1)) :- edge(?A, ?B). out(?A, ?C, min(?N + 1)) :- out(?A, ?B, ?N), edge(?B, "
    "?C).",
    None,
)


def _model(edges: Edges) -> Interpreter:
    model = Interpreter()
    model.run("".join(f"v{a} -> v{b}\n" for a, b in edges))
    return model


def _shortest_paths(shape: str, edges: Edges) -> Comparison:
    graph, models, counts = nx.DiGraph(edges), [_model(edges) for _ in range(3)], set()
    query = f"{PATHS.rules}\nn(count(?A)) :- out(?A, _, _).\nn(?n)"

    def by_networkx() -> None:
        lengths = dict(nx.all_pairs_shortest_path_length(graph))
        counts.add(sum(map(len, lengths.values())) - len(graph))

    job = f"all shortest paths, 3,000 variables, {shape}"
    found = race(
        job, "networkx", lambda: counts.add(models.pop().query(query).value[0]["n"]), by_networkx, 1
    )
    assert len(counts) == 1
    return found


def _edge_list(shape: str, edges: Edges) -> Comparison:
    """networkx only loads it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        path.write_text("from,to\n" + "".join(f"v{a},v{b}\n" for a, b in edges))
        program = f'import "{path.as_posix()}"\nancestor(?a, v{edges[-1][1]})'
        return race(
            f"a million edges from CSV and an ancestor query, {shape}",
            "networkx",
            lambda: Interpreter().query(program),
            lambda: nx.read_edgelist(path, delimiter=",", create_using=nx.DiGraph),
            1,
            rounds=2,
        )


def _every_edge(edges: Edges) -> Comparison:
    """networkx adds each edge in turn, checks for a cycle, and tests the separation."""
    graph, model, counts = nx.DiGraph(edges), _model(edges), set()
    given = set(graph.pred[50])
    query = f"supposing(edge(?a, ?b), not dsep(v50, v49 | {{{', '.join(f'v{v}' for v in given)}}}))"

    def opens(a: int, b: int) -> bool:
        if graph.has_edge(a, b) or nx.has_path(graph, b, a):
            return False
        graph.add_edge(a, b)
        separated = nx.is_d_separator(graph, {50}, {49}, given)
        graph.remove_edge(a, b)
        return not separated

    found = race(
        "every one-edge change to 100 variables",
        "networkx",
        lambda: counts.add(len(model.query(query).value)),
        lambda: counts.add(sum(opens(a, b) for a in list(graph) for b in list(graph))),
    )
    assert len(counts) == 1
    return found


def _growth(job: str, start: str, step: str, size: int) -> Comparison:
    """A ratio near 1 is linear time."""
    small, large = (
        start + "".join(step.format(i=i, j=i + 1) for i in range(n)) for n in (size // 10, size)
    )
    return race(
        f"{size:,} {job}",
        "a tenth, ten times",
        lambda: Interpreter().run(large),
        lambda: [Interpreter().run(small) for _ in range(10)],
        0.5,
        rounds=2,
    )


def _graph_work() -> Iterator[Comparison]:
    yield _shortest_paths("deep", dag(3000, 2, 50))
    yield _shortest_paths("shallow", dag(3000, 3, 3000))
    yield _edge_list("deep", dag(250_003, 4, 50))
    yield _edge_list("shallow", dag(250_003, 4, 250_000))
    yield _every_edge(dag(100, 2, 100))
    never = "never edge(?a, ?b), year(?a, ?i), year(?b, ?j), ?i > ?j.\n"
    yield _growth("edges under a constraint", never, "year(v{i}, {i}).\nv{i} -> v{j}\n", 10_000)
    yield _growth("facts and queries in turn", "", "p(v{i}, {i}).\np(v{i}, ?n)\n", 5000)


def comparisons() -> Iterator[Comparison]:
    for name, shape, size in JOBS:
        yield from _compare(f"{name}, {shape}", dag(*size), PROGRAMS[name], loading=False)
    name, shape, size = JOBS[1]
    yield from _compare(f"{name}, {shape}", dag(*size), PROGRAMS[name], loading=True)
    yield from _compare("one source on a chain", dag(100_001, 1, 1), FROM_ONE, loading=True)
    yield from _graph_work()
