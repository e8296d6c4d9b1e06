"""Tables as facts and edges, sets, rows written out, constraints, and graphs made by rules."""

import random

import pandas as pd
import pytest

from causalang import CausalError, Interpreter
from causalang.dsl.source import Source
from tests.support import error_of, last

EDGES = [{"a": "a", "b": "b"}, {"a": "b", "b": "total"}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("e.csv", "from,to\na,b\nb,total\na,b\n", ""),
        ("e.csv", "\ufeffweight;Target;SOURCE\r\n1; b ;a\r\n2;total;b\r\n", ""),
        ("e.tsv", "cause\teffect\na\tb\nb\ttotal\nalone\t\n", ""),
        ("e.csv", "x,y\na,b\nb,total\n", "with header = true"),
        ("e.csv", "a,b\nb,total\n", "with header = false"),
        ("e.txt", "parent child\na b\nb total\n", ""),
        ("e.txt", "a b\nb total\n", "with header = false"),
        ("e.txt", "a -> b -> total\n", ""),
    ],
)
def test_edge_lists(folder, name, text, options):
    (folder / name).write_bytes(text.encode())
    assert last(f'import "{name}" {options}\nedge(?a, ?b)').value == EDGES


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "parquet", "xlsx", "dta"])
def test_facts_from_any_format(ending):
    frame = pd.DataFrame({"v": ["age", "血压", "age"], "price": [2, 0.5, 2]})
    write = {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(ending, frame.to_csv)
    if ending == "dta":
        frame.to_stata("c.dta", write_index=False, version=118)
    else:
        write(f"c.{ending}", index=False)
    program = f'age -> y\ncost(y, 7).\nimport "c.{ending}" with predicate = cost\n'
    assert last(program + "cost(?v, ?p) with order = ?p").value == [
        {"v": "血压", "p": 0.5},
        {"v": "age", "p": 2},
        {"v": "y", "p": 7},
    ]
    assert last(program + "remove cost(y, 7)\nnode(?v), cost(?v, 2)").value == [{"v": "age"}]


def test_cells_keep_their_meaning(folder):
    (folder / "c.csv").write_text("02134,true,NA,1\n2134,FALSE,US,n/a\n")
    load = 'import "c.csv" with predicate = p, header = false'
    assert "row 2 of c.csv" in error_of(load).message
    assert last(load + ", missing = drop\np(?a, ?b, ?c, ?d)").value == [
        {"a": "02134", "b": True, "c": "NA", "d": 1}
    ]


@pytest.mark.parametrize(
    ("text", "code"), [("a,b\nb,c\n", "unknown-format"), ("from,to\na,b\nb,a\n", "cycle")]
)
def test_a_table_that_is_refused_leaves_nothing(folder, text, code):
    (folder / "e.csv").write_text(text)
    model = Interpreter()
    with pytest.raises(CausalError) as caught:
        model.run('import "e.csv"')
    assert (caught.value.code, model.query("node(_)").value) == (code, False)


@pytest.mark.parametrize("many", [1, 10**6])
def test_a_long_edge_list_gives_the_same_graph(folder, monkeypatch, many):
    monkeypatch.setattr("causalang.interpreter.model._MANY_EDGES", many)
    rng = random.Random(many)
    edges = [[f"v{v}" for v in sorted(rng.sample(range(30), 2))] for _ in range(90)]
    (folder / "e.csv").write_text("from,to\n" + "".join(f"{a},{b}\n" for a, b in edges))
    imported, typed = Interpreter(), Interpreter()
    imported.run('v3 -> v9\nimport "e.csv"')
    for a, b in [("v3", "v9"), *edges]:
        typed.run(f"{a} -> {b}")
    for question in ("edge(?a, ?b)", "ancestor(?a, v20)", "observed(?v)", "not edge(v9, v3)"):
        assert imported.query(question).value == typed.query(question).value
    ours, theirs = imported.session.model.graph, typed.session.model.graph
    assert (ours.edges(), ours.parents, ours.arrows) == (
        theirs.edges(),
        theirs.parents,
        len(theirs.edges()),
    )
    for start, text in [("", "a,b\nb,a"), ("", "a,a"), ("v0 -> v1", "v1,a\na,b\nb,v0")]:
        (folder / "e.csv").write_text(f"from,to\n{text}\n")
        model = Interpreter()
        with pytest.raises(CausalError, match="makes a cycle"):
            model.run(f'{start}\nimport "e.csv"')
        assert (
            len(model.query("edge(?a, ?b)").value)
            == model.session.model.graph.arrows
            == bool(start)
        )


@pytest.mark.parametrize("seed", range(40))
def test_a_listed_graph_changes_as_any_other(monkeypatch, seed):
    """The same statements, with every run of edges listed and with none."""
    rng = random.Random(seed)

    def statement():
        a, b = (f"v{v}" for v in sorted(rng.sample(range(12), 2)))
        pairs = [sorted(rng.sample(range(12), 2)) for _ in range(rng.choice([1, 5, 40]))]
        run = "".join(f"v{tail} -> v{head}\n" for tail, head in pairs)
        changes = [f"{b} -> {a}", f"{a} <-> {b}", f"latent {a}", f"remove {b}", f"let {a} = 1"]
        questions = ["edge(?a, ?b)", f"dsep({a}, {b})", f"supposing(edge({a}, {b}), edge(?a, {b}))"]
        return rng.choice([run, run, f"{run}{b} -> {a}", *changes, *questions, "model m = main"])

    def transcript(many):
        monkeypatch.setattr("causalang.interpreter.model._MANY_EDGES", many)
        model = Interpreter()
        said = [list(map(str, model.execute(Source(text)))) for text in statements]
        graph = model.session.model.graph
        return said, list(graph), graph.parents, graph.children, graph.arrows, graph.spouses

    statements = [statement() for _ in range(12)]
    assert transcript(1) == transcript(10**6)


def test_rows_are_written_whole_and_read_back(folder):
    model = Interpreter()
    model.run('a -> b -> total\nedge(?from, ?to) with file = "e.csv", limit = 1')
    assert last('import "e.csv"\nedge(?a, ?b)').value == EDGES
    model.run('latent(?u) with file = "none.csv"\nbackdoor(b, total) with file = "s.parquet"')
    assert (folder / "none.csv").read_text() == "u\n"
    assert pd.read_parquet("s.parquet").value.tolist() == ["{}"]
    model.run('let rows = ancestors(total)\nrows with file = "named.csv"')
    assert (folder / "named.csv").read_text() == "value\na\nb\n"
    assert error_of('a -> b\ndsep(a, b) with file = "d.csv"').code == "unknown-option"
    assert error_of('import "e.csv"\nnode(?v) with file = "e.csv"').code == "forbidden-path"


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("parents(y)", ["m", "u"]),
        ("ancestors({m, y})", ["t", "u"]),
        ("descendants(t)", ["m", "y"]),
        ("dsep(y, t | parents(y))", True),
        ("size(union(children(u), {red}))", 3),
        ("intersection(ancestors(y), without(children(u), y))", ["t"]),
        ("size(parents(?v)) > 1", [{"v": "y"}]),
        ("?n in {1, 2}, ?k in {3, 4}, ?k > ?n + 1 with order = {-?k, -?n}", None),
    ],
)
def test_sets(question, value):
    ordered = [{"n": 2, "k": 4}, {"n": 1, "k": 4}, {"n": 1, "k": 3}]
    program = "latent u; u -> {t, y}; t -> m -> y; colour(red).\n" + question
    assert last(program).value == (ordered if value is None else value)


@pytest.mark.parametrize(
    ("program", "value"),
    [
        (
            "a -> b\nparents(?v, count(?p)) :- edge(?p, ?v).\nparents(b, 1) and a in parents(b)",
            True,
        ),
        ("a -> b\nparents(?v) :- edge(?v, _).\nparents(b)", False),
        ("big(?v) :- size(?v, ?n), ?n > 1.\nsize(a, 2).\nbig(?v) with limit = 1", [{"v": "a"}]),
        ("size(3). union(a, b).\nassert size(3) and union(a, b)", True),
        ("threat(a). supposing(a, b).\nthreat(?x), supposing(?x, _)", [{"x": "a"}]),
        ("t -> y; threat(t).\nthreat(t, y, t, y, {})", True),
        ("never -> or -> size\nnever(or).\nnever(?v), parent(?v, size)", [{"v": "or"}]),
        ("never ~ Bernoulli(0.5)\nP(never = 1)", 0.5),
    ],
)
def test_no_new_word_is_reserved(program, value, recwarn):
    assert last(program).value == value
    assert not recwarn


YEARS = """year(a, 1). year(b, 2). year(c, 3). var a, b, c
never edge(?a, ?b), year(?a, ?i), year(?b, ?j), ?i > ?j.
"""


def test_a_breach_shows_its_proof_and_takes_back_what_was_not_checked():
    model = Interpreter()
    with pytest.raises(CausalError) as caught:
        model.run(YEARS + "a -> b\nnode(a)\na -> c\nlet k = 1\nc -> b\nnode(a)")
    assert caught.value.code == "constraint"
    assert "the graph has c -> b" in caught.value.message
    assert model.query("edge(?a, ?b)").value == EDGES[:1]
    for breach in ("year(a, 5).", "model other = main\nc -> a\nuse main", "c -> a\nuse nowhere"):
        with pytest.raises(CausalError):
            model.run(breach)
        assert model.query("edge(?a, ?b), year(?a, 1), not year(?a, 5)").value == EDGES[:1]
        assert not model.query("edge(c, _)")
    model.run("c -> b\nremove c -> b")
    model.run("remove " + YEARS.splitlines()[1] + "\nc -> b")


def test_an_exported_model_keeps_its_constraints_and_imported_facts(folder):
    (folder / "p.csv").write_text("v,n\nblood pressure,1.5\n")
    last(YEARS + 'import "p.csv" with predicate = p\nexport("m.causal")')
    assert last('include "m.causal"\np(`blood pressure`, 1.5)').value
    assert error_of('include "m.causal"\nb -> a').code == "constraint"


def test_a_copy_and_its_original_change_apart():
    model = Interpreter()
    model.run("P(a = 1) = 0.5\np(1). q(?x) :- p(?x).\nq(1)\nmodel other = main")
    model.run("P(a = 1) = 0.2\np(2). a -> b; latent b")
    assert (model.query("P(a = 1)").value, model.query("q(2)").value) == (0.2, True)
    with pytest.raises(CausalError, match="its own negation"):
        model.run("p(?x) :- node(?x), not q(?x).")
    model.run("use main\nassert not q(2) and not latent(_) and P(a = 1) == 0.5")


def test_edges_are_added_and_removed_by_rules():
    model = Interpreter()
    model.run(YEARS + "?b <- ?a :- year(?a, ?i), year(?b, ?j), ?i < ?j.\n?v <-> c :- root(?v).")
    model.run("remove ?v -> {b, c} :- ?v in {a, c}.\nyear(d, 0).")
    assert model.query("edge(?a, ?b)").value == [{"a": "b", "b": "c"}]
    assert model.query("bidirected(c, ?v)").value == [{"v": "a"}]
    for rule in (
        "?a -> ?b :- node(?a), node(?b).",
        "?a -> c :- year(?a, _).",
        "a -> ?n :- year(_, ?n).",
    ):
        with pytest.raises(CausalError):
            model.run(rule)
        assert len(model.query("edge(?a, ?b)").value) == 1


def test_facts_and_queries_in_turn_follow_every_change():
    rng, model, truth = random.Random(0), Interpreter(), {(i, i) for i in range(200)}
    model.run("".join(f"p({a}, {b}). " for a, b in truth) + "q(?b, ?a) :- p(?a, ?b).")
    for _ in range(150):
        row = (rng.randrange(4), rng.randrange(4))
        model.run(f"remove p{row}" if row in truth else f"p{row}.")
        truth ^= {row}
        found = model.query(f"q({row[1]}, ?a)").value
        assert [r["a"] for r in found] == sorted(a for a, b in truth if b == row[1])
    assert not model.session.model.engines["rules"].databases[0].ids.keys() - set(range(200))


TIERS = """a ~ Normal(0, 1); b := a + Normal(0, 1); c := b + Normal(0, 1); d ~ Normal(0, 1)
simulate 2000
tier(a, 1). tier(b, 2). tier(c, 3).
later(?a, ?b) :- tier(?a, ?i), tier(?b, ?j), ?i > ?j.
"""


@pytest.mark.parametrize("method", ["pc", "ges"])
def test_discovery_takes_knowledge_from_rules(method):
    def found(options):
        return last(f"{TIERS}discover via {method} with {options}").value

    assert found("forbid = later(?a, ?b)") == {
        "directed": [["a", "b"], ["b", "c"]],
        "undirected": [],
    }
    assert found("forbid = ancestor(?a, ?b)")["directed"] == [["b", "a"], ["c", "b"]]
    assert ["d", "a"] in found("require = (?x = d, tier(?y, 1))")["directed"]
    apart = found("forbid = (?x in {a, b}, ?y in {a, b})")
    assert not any({*edge} == {"a", "b"} for edges in apart.values() for edge in edges)
    clash = f"{TIERS}discover via {method} with forbid = later(?a, ?b), require = later(?a, ?b)"
    assert error_of(clash).code == "conflict"
