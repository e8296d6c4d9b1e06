"""True values against pyAgrum, `.bif` loading against pgmpy, and `simulate` against numpy by hand.

The networks are those of the bnlearn repository, as pgmpy ships them. Both sides have theirs loaded
before a query. Our time runs from the query's text; pyAgrum's from its evidence, with one target.
"""

import gzip
from functools import partial
from importlib.resources import files
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import pyagrum
from pgmpy.readwrite import BIFReader

from benchmarks.harness import race
from causalang import Interpreter

QUERIES = 50

WAGES = """\
ability ~ Normal(0, 1)
school ~ Choice(12: 0.3, 16: 0.7)
trained ~ Bernoulli(logistic(0.8 * ability))
visits ~ Poisson(exp(0.2 * ability))
wage := 10 + 2 * trained + 3 * ability + 0.5 * school + Normal(0, 2)
"""


def wages_by_hand(size):
    random = np.random.default_rng(1)
    ability = random.normal(0, 1, size)
    school = np.where(random.random(size) < 0.3, 12, 16)
    trained = random.random(size) < 1 / (1 + np.exp(-0.8 * ability))
    visits = random.poisson(np.exp(0.2 * ability))
    return visits, 10 + 2 * trained + 3 * ability + 0.5 * school + random.normal(0, 2, size)


def load(path):
    model = Interpreter()
    model.run(f'import "{path.as_posix()}"')
    return model


def load_pgmpy(path):
    return BIFReader(str(path)).get_model()


def queries(model, observed):
    """Targets, each with evidence from a simulated unit, which is therefore possible."""
    random = Random(observed)
    for unit in model.query(f"simulate {QUERIES}; show with limit = {QUERIES}").value:
        target, *seen = random.sample(sorted(unit), observed + 1)
        yield target, {name: str(unit[name]) for name in seen}


def as_text(target, evidence):
    given = ", ".join(f'{name} = "{level}"' for name, level in evidence.items())
    return f"P({target} | {given})" if given else f"P({target})"


def ask(model, texts):
    return [[row["value"] for row in model.query(text).value] for text in texts]


def ask_pyagrum(network, asked):
    answers = []
    for target, evidence in asked:
        inference = pyagrum.LazyPropagation(network)
        inference.setEvidence(evidence)
        inference.addTarget(target)
        answers.append(inference.posterior(target).tolist())
    return answers


def network_comparisons(name, path):
    ours, theirs = partial(load, path), partial(load_pgmpy, path)
    yield race(f"load {name}.bif", "pgmpy", ours, theirs, 10, rounds=2)
    model, network = load(path), pyagrum.loadBN(str(path))
    for observed in (0, 3, 10):
        asked = list(queries(model, observed))
        ours = partial(ask, model, [as_text(*query) for query in asked])
        theirs = partial(ask_pyagrum, network, asked)
        assert np.allclose(np.concatenate(ours()), np.concatenate(theirs()), atol=1e-6)
        yield race(
            f"{QUERIES} queries on {name}, {observed} observed", "pyAgrum", ours, theirs, 2, 5
        )


def comparisons():
    pyagrum.setNumberOfThreads(1)  # its fastest on networks of this size
    with TemporaryDirectory() as folder:
        for name in ("alarm", "barley", "hailfinder", "hepar2", "win95pts", "andes"):
            packed = files("pgmpy.utils") / "example_models" / f"{name}.bif.gz"
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            yield from network_comparisons(name, path)
    model = Interpreter()
    model.run(WAGES)
    for size in (10_000, 100_000, 3_000_000):
        ours, theirs = partial(model.run, f"simulate {size}"), partial(wages_by_hand, size)
        yield race(f"simulate {size:,} units", "numpy by hand", ours, theirs, 1 / 1.5, rounds=7)
