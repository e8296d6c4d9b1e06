import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from statsmodels.stats.multitest import multipletests

from causalang import Interpreter
from causalang.stats.nested_models import NestedModels, Terms
from causalang.stats.observations import Observations
from tests.discovery.worlds import draw, random_dag, seeded
from tests.support import error_of, last


def row(question, frame):
    return last(question, data=frame).value[0]


def test_partial_correlation_is_the_regressions_t_test():
    frame = pd.DataFrame(seeded(1).normal(size=(60, 4)), columns=list("xyab"))
    fitted = sm.OLS(frame.y, sm.add_constant(frame[["x", "a", "b"]])).fit()
    assert row("test(x, y | a, b)", frame)["p"] == pytest.approx(fitted.pvalues.x)
    frame["a"] = 1.0 * (frame.a > 0)
    fitted = sm.OLS(frame.y, sm.add_constant(frame[["x", "a", "b"]])).fit()
    found = row("test(x, y | a, b)", frame)
    assert found["p"] == pytest.approx(fitted.pvalues.x)
    assert np.sign(found["size"]) == np.sign(fitted.params.x)


def test_chi_squared_is_pearsons_in_a_full_table_and_reads_counts(folder):
    rng = seeded(2)
    frame = pd.DataFrame({"x": rng.choice(list("abc"), 5000), "y": rng.integers(4, size=5000)})
    found = row("test(x, y)", frame)
    assert found["p"] == pytest.approx(
        stats.chi2_contingency(pd.crosstab(frame.x, frame.y)).pvalue, abs=2e-3
    )
    frame.value_counts().reset_index().to_csv("t.csv", index=False)
    assert last('data "t.csv" with counts = count; test(x, y)').value[0]["p"] == pytest.approx(
        found["p"]
    )


def test_the_likelihood_ratio_is_that_of_two_multinomial_logits():
    rng = seeded(3)
    z = rng.normal(size=3000)
    frame = pd.DataFrame({"z": z, "x": 1.0 * (z + rng.logistic(size=3000) > 0)})
    frame["y"] = np.digitize(z + rng.normal(size=3000), [-1, 1])
    ratios = []
    for response, added in (
        ("y", frame[["x"]]),
        ("x", pd.get_dummies(frame.y, drop_first=True, dtype=float)),
    ):
        designs = (frame[["z"]].to_numpy(), np.c_[z, added])
        small, large = (
            sm.MNLogit(frame[response], sm.add_constant(d)).fit(disp=0).llf for d in designs
        )
        ratios.append(2 * (large - small))
    assert row("test(x, y | z)", frame)["p"] == pytest.approx(
        stats.chi2.sf(min(ratios), 2), abs=2e-3
    )


def best_likelihood(codes, *columns):
    """Of a multinomial logit, by a general optimiser."""
    design, seen = np.vstack([np.ones(len(codes)), *columns]), np.unique(codes)[:, None] == codes

    def loss(flat):
        odds = flat.reshape(len(seen), -1) @ design
        logs = special.log_softmax(odds, axis=0)
        return -logs[seen].sum(), ((np.exp(logs) - seen) @ design.T).ravel()

    start = np.zeros(len(seen) * len(design))
    return -optimize.minimize(loss, start, jac=True, options={"gtol": 1e-8}).fun


def gain_of(y, x, z):
    data = Observations({"y": y, "x": x, "z": z}, {"y"}, np.ones(len(y)))
    return NestedModels(Terms(data), ["z"]).logit_gain("y", "x")


@pytest.mark.parametrize("seed", range(12))
def test_a_logit_reaches_its_top_where_levels_are_all_but_predicted(seed):
    x, z, noise = seeded(seed).standard_t(2, (3, 200))
    y = np.digitize(30 * z + x + noise / 2, [-20, 0, 20])
    expected = best_likelihood(y, z, x) - best_likelihood(y, z)
    assert gain_of(y, x, z) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("effect", [0, 0.05, 1])
def test_a_pilot_changes_no_test_on_many_rows(effect):
    x, z, noise = seeded(5).normal(size=(3, 70_000))
    y = np.digitize(z + effect * x + noise, [-5, 0.5])  # its first level is rare
    expected = best_likelihood(y, z, x) - best_likelihood(y, z)
    assert min(gain_of(y, x, z), 2000) == pytest.approx(min(expected, 2000), abs=0.01)


@pytest.mark.parametrize(
    ("kind", "rows"), [("gaussian", 50), ("discrete", 60), ("discrete", 500), ("mixed", 200)]
)
def test_a_true_graph_is_rejected_no_more_often_than_the_level(kind, rows):
    rng = seeded(4)
    graphs = [random_dag(rng, 5, 5) for _ in range(200)]
    answers = [last("test", graph=graph, data=draw(rng, graph, rows, kind)) for graph in graphs]
    wrong = sum(any(found["rejected"] for found in answer.value) for answer in answers)
    assert wrong <= stats.binom.ppf(0.99, 200, 0.05)


@pytest.mark.parametrize("kind", ["gaussian", "discrete", "mixed"])
def test_a_missing_edge_is_found_and_named(kind):
    rng, model = seeded(5), Interpreter()
    model.run("a -> b -> c -> d -> e; a -> d")
    model.use_data(draw(rng, model.to_networkx(), 4000, kind))
    answer = model.query("remove a -> d; test")
    assert "a -> d would account for" in str(answer)
    corrected = multipletests([found["raw_p"] for found in answer.value], method="holm")[1]
    assert [found["p"] for found in answer.value] == pytest.approx(corrected)


def test_selection_and_latent_variables_change_what_is_tested():
    frame = pd.DataFrame(seeded(6).normal(size=(100, 3)), columns=list("abs"))
    for program in (
        "{a, b} -> k; selected k; latent s",
        "latent s; s -> {a, b}",
        "{a, b} -> s; keep s > 0",
    ):
        answer = last(program + "; test", data=frame)
        assert (answer.value, "nothing that can be tested" in str(answer)) == ([], True)
    assert error_of("latent s; var a; test(a, s)", data=frame).code == "latent"


def test_sparse_cells_and_missing_values_are_said():
    frame = pd.DataFrame(seeded(7).integers(6, size=(60, 4)), columns=list("xyab"))
    assert "too sparse" in str(last("test(x, y | a, b)", data=frame))
    frame.loc[:20, "a"] = None
    assert error_of("test(x, y | a)", data=frame).code == "missing-values"
    assert row("test(x, y | a) with missing = drop", frame)["n"] == 39


def test_the_missing_edge_is_offered_the_way_round_that_fits():
    frame = draw(seeded(8), nx.DiGraph([("rain", "harvest"), ("sun", "harvest")]), 2000)
    assert "rain -> harvest would" in str(last("var rain; sun -> harvest; test", data=frame))


@pytest.mark.parametrize("noise", [0, 1])
def test_what_a_cutoff_decides_depends_on_nothing_else(noise):
    rng = seeded(9)
    score = rng.normal(size=300_000)
    assert gain_of(1.0 * (score > 1), rng.normal(np.exp(score), noise), score) == 0
