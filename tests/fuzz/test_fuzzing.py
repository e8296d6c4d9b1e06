from collections import Counter

import pytest

from causalang import Interpreter
from causalang.frontends.completion import suggest, usage_at
from causalang.interpreter.registry import QUESTIONS
from tests.fuzz import faults


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    """Sampling would take most of the time, and more draws reach no more code."""
    monkeypatch.setattr("causalang.scm.sampling.DEFAULT_DRAWS", 10_000)
    monkeypatch.setattr("causalang.scm.simulation.MAX_SIMULATED_CELLS", 2_000_000)


def test_generated_programs_meet_no_fault(folder):
    trials = [faults.generated(seed) for seed in range(6)]
    assert [fault for trial in trials for fault in trial.faults] == []
    answered = sum((trial.answered for trial in trials), Counter())
    assert len(answered) > 0.7 * len(QUESTIONS), "the programs must get past the checks"


@pytest.mark.parametrize("seed", range(6))
def test_mutated_examples_meet_no_fault(seed, folder):
    assert faults.mutations(seed).faults == []


def test_completion_works_at_every_place_in_every_example(folder):
    session = Interpreter().session
    for example in faults.EXAMPLES:
        for end in range(len(example) + 1):
            typed = example[:end]
            assert all(suggestion.text for suggestion in suggest(session, typed))
            assert usage_at(typed) != ""
