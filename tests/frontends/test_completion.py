import subprocess
import sys

import pytest
from pygments.token import Error, Keyword, Name

from causalang import Interpreter
from causalang.display.lexer import CausalLexer
from causalang.frontends.completion import suggest, usage_at
from tests.support import ROOT


@pytest.fixture
def offered(folder):
    (folder / "study.csv").write_text("age,smoking,village\n30,1,a\n")
    model = Interpreter()
    model.run('model trial; age -> {smoking, `annual income`, 肺癌}; data "study.csv"')
    return lambda typed: [suggestion.text for suggestion in suggest(model.session, typed)]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("bac", ["backdoor"]),
        ("dsep(a", ["age", "`annual income`"]),
        ("dsep(age, `ann", ["`annual income`"]),
        ("dsep（age，肺", ["肺癌"]),
        ("a -> b\ndsep(age, 肺癌 | {s", ["smoking"]),
        ("age -> sm", ["smoking"]),
        ("why estimate AT", ["ATE", "ATO", "ATT", "ATU"]),
        ("estimate ATE(smoking, 肺癌) ", ["via", "with"]),
        ("estimate ATE(smoking, 肺癌) via i", ["ipw", "iv"]),
        ("estimate ATE(smoking, 肺癌) via ipw with ad", ["adjust"]),
        ("estimate ATE(smoking, 肺癌) with adjust = {age, s", ["smoking"]),
        ("estimate ATE(smoking, 肺癌) with adjust = {age}, cluster = v", ["village"]),
        ("assert {age} in adjustment(smoking, 肺癌) with kind = o", ["optimal"]),
        ("discover via g", ["ges"]),
        ("power(eff", ["effect"]),
        ('data "st', ["study.csv"]),
        ('data "study.csv" with enc', ["encoding"]),
        ("var age: c", ["categorical"]),
        ("use t", ["trial"]),
        ("age ~ No", ["Normal"]),
        ("keep vi", ["village"]),
        ("help confo", ["confounder", "confounding"]),
        ("# a", []),
        ('keep village = "st', []),
    ],
)
def test_only_what_fits_is_offered(offered, typed, expected):
    assert offered(typed) == expected


def test_the_hint_follows_the_cursor():
    assert usage_at("assert not dsep(a, ").startswith("dsep(X, Y | Z)")
    assert usage_at("estimate ATE(t, y) with level = ").startswith("level = ")
    assert usage_at("x ~ Normal(") == "Normal(mean, sd)"
    assert usage_at("a -> ") is None


def test_the_lexer_knows_a_keyword_from_a_variable():
    kinds = [
        kind for kind, text in CausalLexer().get_tokens('data "a"\ndata -> x') if text == "data"
    ]
    assert kinds == [Keyword, Name]


def test_the_lexer_keeps_every_character_of_the_examples():
    for path in (ROOT / "examples").glob("*.causal"):
        text = path.read_text(encoding="utf-8")
        kinds, pieces = zip(*CausalLexer().get_tokens(text), strict=True)
        assert "".join(pieces) == text
        assert Error not in kinds


def test_completion_loads_only_the_families_that_it_offers():
    script = """
import sys
from causalang import Interpreter
from causalang.frontends import completion, prompt
completion.usage_at("")
assert not [name for name in sys.modules if name.startswith("causalang.stdlib.")]
assert [found.text for found in completion.suggest(Interpreter().session, "dse")] == ["dsep"]
assert not {"numpy", "causalang.stdlib.pictures"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
