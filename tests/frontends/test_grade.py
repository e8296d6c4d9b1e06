import csv
from pathlib import Path

import pytest

from causalang.frontends.grading.key import read_key
from causalang.frontends.grading.marking import Attempt, Verdict, mark
from causalang.interpreter.sandbox import Sandbox
from tests.support import ROOT, causal, json_lines


@pytest.fixture
def marked(folder):
    """Marks one text against another in this process: what was earned, and the feedback."""

    def run(key, answer, name="answer.causal"):
        (folder / "key.causal").write_text(key, encoding="utf-8")
        (folder / "class").mkdir(exist_ok=True)
        file = folder / "class" / name
        file.write_bytes(answer if isinstance(answer, bytes) else answer.encode())
        attempt = Attempt(file, {}, frozenset())
        reports = list(mark(attempt, read_key(folder / "key.causal", Sandbox()), None))
        verdicts = {report.number: report for report in reports if type(report) is Verdict}.values()
        said = [*(r for r in reports if type(r) is str), *(v.feedback for v in verdicts)]
        return "".join(str(int(verdict.earned)) for verdict in verdicts), "\n".join(said)

    return run


EDGES = "assert edge(a, b)\nassert edge(b, c)\n"
TABLE = 'model k\ndata """\ny\n1\n2\n6\n"""\n'
UPSTREAM = "model t = main\np -> q -> r\nassert upstream(p, r)\n"


@pytest.mark.parametrize(
    ("key", "answer", "earned"),
    [
        (EDGES, "", "00"),
        (EDGES, "a -> b\nb -> c\nmodel other\n", "11"),
        (EDGES, "a -> b\nb -> a\nb -> c", "10"),
        (EDGES, "a -> b\nb -> $\nb -> c", "10"),
        (EDGES, "a -> b; b -> {c,\n\nd", "10"),
        (EDGES, "a -> b\n# 因果关系\nb -> c".encode("gbk"), "10"),
        (EDGES, "a -> b\ndsep(no, such)\nassert false\nb -> c", "11"),
        (EDGES, "a -> b; var c\nnever edge(_, c).\ndsep(a, b)\nb -> c", "10"),
        ("c -> d\n" + EDGES, "a -> b -> c\nnever edge(c, _).", "11"),
        # A declaration of the key that fails costs only what rests on it.
        ("let n = size(parents(z))\nassert n == 1\n" + EDGES, "let n = 1\na -> b -> c", "011"),
        ("model k\na -> b\nuse two\nassert edge(a, b)\nuse main\n" + EDGES, "a -> b", "010"),
        ("b -> a\nassert edge(a, b)\nuse two\nassert node(z)", "a -> b\nmodel two\nvar z", "01"),
        ("model k = no\nuse main\nassert same_graph(k)", "model k", "0"),
        # The library and the key keep their meanings.
        ("assert confounder(c, t, y)", "var c, t, y\nconfounder(?c, t, y) :- node(?c).", "0"),
        ("assert confounder(c, t, y)", "c -> {t, y}\nconfounder(?c, ?t) :- edge(?c, ?t).", "1"),
        ("assert ancestor(a, b, 1)", "a -> b\nancestor(?a, ?b, 1) :- edge(?a, ?b).", "1"),
        ("use m\nassert ancestor(b, a)", "model m\na -> b\nancestor(?a, ?b) :- edge(?b, ?a).", "0"),
        ("model k\na -> b\nuse main\nassert same_graph(k)", "same_graph(k).", "0"),
        ("model k\na -> b\nuse main\nassert same_graph(k)", "model k\nmodel main", "0"),
        ("good(?v) :- edge(?v, b).\nassert good(a)", "var a, b\ngood(a).", "0"),
        ("good :- edge(a, b).\nassert good", "var a, b\nlet good = true", "0"),
        ("right(b).\nassert right(answer)", "var a, b\nright(a).\nlet answer = a", "0"),
        ("let truth = 2\nassert answer == truth", "let truth = 1\nlet answer = 1", "0"),
        ("model k\nlet t = 2\nuse main\nassert answer == t", "var t\nlet answer = t", "0"),
        ("let t = 2\nassert answer == t", "var t\nlet answer = 2", "1"),
        ("model k\nz -> x\nuse main\nassert dsep(x, y | z)", "x -> w -> y\nlet z = w", "0"),
        ("a -> b\nassert dsep(a, b) == true", "let true = false", "0"),
        ("ref(?a, ?b) :- ancestor(?a, ?b).\n" + UPSTREAM, "upstream(?a, ?b) :- ref(?a, ?b).", "0"),
        ("model k\nright(b).\nassert right(answer)", "let b = 1\nlet answer = 1", "0"),
        (TABLE + "assert abs(answer - (estimate E[y])) < 0.1", "let y = 0\nlet answer = 0", "0"),
        (TABLE + "assert abs(answer - (estimate E[y])) < 0.1", "let y = 0\nlet answer = 3", "1"),
        # The file's own rules keep theirs, and work on the key's facts.
        (
            UPSTREAM,
            "child(?a, ?c) :- edge(?a, ?b), edge(?b, ?c).\nupstream(?a, ?b) :- child(?a, ?b).",
            "1",
        ),
        (
            "two(?a) :- node(?a).\n" + UPSTREAM,
            "two(?c) :- edge(_, ?c).\nupstream(?a, ?b) :- node(?a), two(?b).",
            "1",
        ),
        (
            "cost(a, 1). cost(b, 9).\nassert cheap(a), not cheap(b)",
            "cost(b, 1).\ncheap(?v) :- cost(?v, 1).",
            "1",
        ),
    ],
)
def test_a_file_scores_what_it_earned(marked, key, answer, earned):
    assert marked(key, answer)[0] == earned


def test_notes_can_be_handed_in(marked):
    assert marked(EDGES, "# Mine\n```causal\na -> b\n```\n```causal\nb ->\n```", "a.md")[0] == "10"


@pytest.mark.parametrize(
    "statement",
    [
        'include "../key.causal"',
        'include "mate.causal"',
        'import "../truth.csv"',
        'data "../*.csv"',
    ],
)
def test_a_file_reads_no_solution(marked, folder, statement):
    (folder / "class").mkdir()
    (folder / "class/mate.causal").write_text("a -> secret")
    (folder / "truth.csv").write_text("from,to\na,secret\n")
    earned, said = marked('model k\nimport "truth.csv"\nuse main\nassert same_graph(k)', statement)
    assert (earned, "forbidden-path" in said, "secret" in said) == ("0", True, False)


@pytest.mark.parametrize("path", ["t.csv", "../t.csv", "C:/Users/me/t.csv"])
def test_a_table_of_the_key_is_known_by_its_name(marked, folder, path):
    (folder / "t.csv").write_text("y\n1\n2\n6\n")
    key = 'model k\ndata "t.csv"\nassert abs(mean - 3) < 0.01'
    assert marked(key, f'var y\ndata "{path}"\nlet mean = estimate E[y]')[0] == "1"


def test_what_a_file_writes_reaches_neither_the_disk_nor_the_key(marked, folder):
    (folder / "truth.dot").write_text("digraph { a -> b }")
    key = 'model k\nimport "truth.dot"\nuse main\nassert same_graph(k)'
    answer = 'b -> a\nlet x = export("../truth.dot")\nlet y = export("new.dot")\nexport("b.dot")'
    assert marked(key, answer)[0] == "0"
    assert [file.name for file in folder.rglob("*.dot")] == ["truth.dot"]
    assert "a -> b" in (folder / "truth.dot").read_text()


def test_feedback_tells_of_the_file_and_not_of_the_key(marked):
    key = """model k
        secret -> {x, y}; x -> y; let truth = 0.731
        assert backdoor(x, y | controls)
        use main
        assert same_graph(k)
        assert controls == {secret}
        assert abs(effect - truth) < 0.01
        assert abs(E[y] - 0.731) < 0.01
        assert dsep(x, y)
        assert edge(y, x)"""
    answer = "x ~ Bernoulli(0.25)\ny := x\nlet controls = {}\nlet effect = 0.5"
    earned, said = marked(key, answer)
    assert earned == "0000000"
    for told in ("controls = {}", "2 missing", "effect = 0.5", "E[y] is 0.25", "x -> y is open"):
        assert told in said
    for kept in ("secret", "0.731", "truth", "assert", "y -> x"):
        assert kept not in said


def test_a_point_is_named_by_its_comment(folder):
    key = (
        'assert "#" == "#" # one\nassert true; assert true # two\nassert (1 # three\n< 2)\nassert '
        "true"
    )
    (folder / "key.causal").write_text(key)
    points = read_key(folder / "key.causal", Sandbox()).points.values()
    assert list(points) == [(1, "one"), (2, "two"), (2, "two"), (3, "three"), (5, "")]


def test_the_worked_assignment(folder):
    homework = ROOT / "examples/homework"
    options = ["--json", "-o", "marks.csv", "--feedback", "out"]
    done = causal("grade", homework / "key.causal", homework / "answers", *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert [
        (Path(r["file"]).stem, r["score"], r["total"], r["failed"]) for r in json_lines(done)
    ] == [
        ("broken", 3, 7, [19, 20, 25, 26]),
        ("complete", 7, 7, []),
        ("slips", 3, 7, [15, 19, 20, 26]),
    ]
    assert "1 missing" in (folder / "out/slips.causal.txt").read_text()


def test_an_endless_or_greedy_file_keeps_its_points_and_stops_nobody(folder):
    (folder / "key.causal").write_text(
        "assert edge(a, b) # =1+1\nassert slow(a)\nassert edge(b, c)"
    )
    files = {
        "=endless": (
            "a ~ Normal(0, 1)\nb := a\nsimulate 100000\nlet r = repeat 100000: estimate E[a]\nb -> "
            "c"
        ),
        "greedy": "a ~ Normal(0, 1)\nb := a\nsimulate 60000000\nb -> c",
        "fine": "a -> b -> c\nslow(a).",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    caps = ["--seconds", "2", "--memory", "300"]
    endless, greedy, fine = json_lines(
        causal("grade", "key.causal", *files, "--json", "-o", "m.csv", *caps)
    )
    assert (endless["failed"], greedy["failed"], fine["failed"]) == ([2, 3], [2, 3], [])
    assert "2 seconds" in endless["stopped"] and "300 MB" in greedy["stopped"]
    cells = [cell for row in csv.reader((folder / "m.csv").open()) for cell in row]
    assert "'=endless" in cells and not any(cell.startswith("=") for cell in cells)


def test_a_point_that_never_ends_costs_only_itself(folder):
    key = "assert edge(a, b)\nlet r = repeat n: estimate E[a]\nassert r == r\nassert edge(a, b)"
    (folder / "key.causal").write_text(key)
    (folder / "slow").write_text("a ~ Normal(0, 1)\nb := a\nsimulate 100000\nlet n = 100000")
    (marks,) = json_lines(causal("grade", "key.causal", "slow", "--json", "--seconds", "2"))
    assert marks["failed"] == [3] and "2 seconds" in marks["feedback"][0]["message"]


def test_the_marks_are_not_written_over_a_file_that_was_read(folder):
    (folder / "key.causal").write_text("var y\nassert abs((estimate E[y]) - mean) < 0.01")
    (folder / "t.csv").write_text("y\n1\n2\n6\n")
    (folder / "a").write_text('var y\ndata "mine.csv"\nlet mean = estimate E[y]')
    done = causal("grade", "key.causal", "a", "--data", "t.csv", "-o", "t.csv")
    assert "a: 1 of 1" in done.stdout and "forbidden-path" in done.stderr
    assert (folder / "t.csv").read_text() == "y\n1\n2\n6\n"


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ("a -> b", "arguments"),
        ("assert (", "syntax"),
        ('data "no.csv"\nassert true', "missing-file"),
    ],
)
def test_a_faulty_key_marks_nobody(folder, key, code):
    (folder / "key.causal").write_text(key)
    done = causal("grade", "key.causal", "key.causal")
    assert (done.returncode, done.stdout) == (1, "") and f"[{code}]" in done.stderr
