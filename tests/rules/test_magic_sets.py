"""A bound query derives what it touches, not the whole closure."""

import pytest

import causalang.datalog.limits as limits
from causalang import Interpreter
from tests.support import last

LENGTH = 2000  # whose closure has two million facts
RULES = """
left(?a, ?b) :- edge(?a, ?b).    left(?a, ?c) :- left(?a, ?b), edge(?b, ?c).
right(?a, ?b) :- edge(?a, ?b).   right(?a, ?c) :- edge(?a, ?b), right(?b, ?c).
double(?a, ?b) :- edge(?a, ?b).  double(?a, ?c) :- double(?a, ?b), double(?b, ?c).
odd(?a, ?b) :- edge(?a, ?b).     odd(?a, ?c) :- edge(?a, ?b), even(?b, ?c).
even(?a, ?c) :- edge(?a, ?b), odd(?b, ?c).
before(?v, ?t) :- node(?v), node(?t), not ancestor(?t, ?v).
causes(?v, count(?a)) :- ancestor(?a, ?v).
treatment(v500). outcome(v1500). picked(v3). picked(v5).
"""


@pytest.fixture(scope="module")
def chain():
    model = Interpreter()
    model.run(" -> ".join(f"v{i}" for i in range(LENGTH + 1)) + "; v10 -> v2000" + RULES)
    return model


@pytest.mark.parametrize(
    ("query", "size"),
    [
        *((f"{name}(v0, ?d)", LENGTH) for name in ("left", "right", "double")),
        *((f"{name}(?a, v2000)", LENGTH) for name in ("left", "right", "double")),
        ("odd(v100, ?d)", 950),
        ("even(?a, v1000)", 500),
        ("confounder(?c, v1000, v2000)", 11),
        ("treatment(?t), outcome(?y), mediator(?m, ?t, ?y)", 999),
        ("picked(?t), outcome(?y), mediator(?m, ?t, ?y)", 1496 + 1494),
        ("picked(?v), ancestor(?a, ?v)", 8),
        ("?v = v7, descendant(?d, ?v)", LENGTH - 7),
        ("latent(?u), ancestor(?u, ?d)", 0),
        ("before(?v, v99)", 100),
        ("causes(v1999, ?n)", 1),
    ],
)
def test_constants_are_pushed(chain, query, size, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FACTS", 10 * LENGTH)
    assert len(chain.query(query).value) == size


def test_a_small_query_reads_little_of_a_large_graph():
    """Only a fresh list of edges is read whole, which is quicker than making its sets."""
    model, chain = Interpreter(), " -> ".join(f"v{i}" for i in range(LENGTH))
    model.run(f"{chain}\nconfounder(?c, v5, v9)")
    assert not {"parents", "children"} & vars(model.session.model.graph).keys()
    model.run(f"model changed\n{chain}\nvar extra\nconfounder(?c, v5, v9)")
    assert len(model.session.model.engines["rules"].databases[0].ids) < 20


def test_predicates_may_nest_deeper_than_python_does():
    rules = "".join(f"p{i + 1}(?x) :- p{i}(?x).\n" for i in range(1200))
    assert last(f"p0(1).\n{rules}why p1200(?x)").value == [{"x": 1}]
