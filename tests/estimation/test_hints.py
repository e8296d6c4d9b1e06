"""Each hint of a refusal, when followed, gives an answer or a different refusal.

`MOVES` reads a hint as a user would. Every troubled world is asked every question, and each move
that a hint offers is made in turn, and again from the refusal that it leads to. `ways_forward.py`
has the refusals that take a program of their own.
"""

import ast
import re
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from causalang import CausalError, Interpreter
from tests.estimation import incomplete
from tests.estimation.incomplete import GRAPH, LOST, PANEL, blanked, complete, panel
from tests.estimation.ways_forward import REFUSALS
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@dataclass(frozen=True)
class Question:
    model: str
    kind: str = "ATE"
    via: str = ""
    options: dict = field(default_factory=dict)

    def __str__(self):
        options = ", ".join(f"{name} = {value}" for name, value in self.options.items())
        clauses = f" via {self.via}" * bool(self.via) + f" with {options}" * bool(options)
        return f"{self.model}\nestimate {self.kind}(t, y){clauses}"

    def by(self, via, **options):
        common = {k: v for k, v in self.options.items() if k in ("missing", "check")}
        return replace(self, via=via, options=common | options)

    def setting(self, name, value):
        return replace(self, options=self.options | {name: value})

    def without(self, name):
        assert name in self.options, f"there is no `{name}` to leave out of: {self}"
        return replace(self, options={k: v for k, v in self.options.items() if k != name})

    def without_via(self):
        assert self.via, f"there is no `via` to leave out of: {self}"
        return self.by("")

    def after(self, statement):
        return replace(self, model=f"{self.model}\n{statement}")


def _did(question, options):
    return replace(question.by("did", **dict(re.findall(r"(\w+) = (\w+)", options))), kind="ATT")


IN_PANEL = {"unit": "id", "time": "time"}
MOVES = {
    r"ask for (?:the )?(AT[ETUO])": lambda q, kind: replace(q, kind=kind),
    r"`(?:with )?(check|missing|adjust) = (\w+|\{.*?\})`": Question.setting,
    r"(\{[^{}]*\}) is valid": lambda q, names: q.setting("adjust", names),
    r"leave out `?via": Question.without_via,
    r"leave out `?(adjust|terms|bootstrap|permutations)": Question.without,
    r"`via (aipw|ipw|regression|stratification|frontdoor|iv)`": Question.by,
    r"the methods for it are (\w+)": Question.by,
    r"`estimate ATT\(.*?\) via did with (.*?)`": _did,
    r"`(bind \w+ = (?:coalesce|round)\(.*?\))`": Question.after,
    r"`(bind lost = .*?)`.*`(\w+ -> lost)`": lambda q, a, b: q.after(a).after(b),
    r"`via (did|fixed_effects)`(?! and)": lambda q, via: q.by(via, **IN_PANEL),
    r"widen `(bandwidth)`": Question.without,
    r"`(?:with )?(cutoff) = (-?[\d.]+)`": Question.setting,
    r"`estimate ATE\(t, y\) via rd with running = (\w+), cutoff = (.*?)`": lambda q, name, at: (
        replace(q.by("rd", running=name, cutoff=at), kind="ATE")
    ),
    r"`((?!.*lost`)\w+ -> \w+)` if": Question.after,
}


def decided(rng, n=600):
    """The treatment is a rule."""
    x = rng.uniform(-1, 1, n)
    return pd.DataFrame({"x": x, "t": 1 * (x > 0), "y": x + 2 * (x > 0) + rng.normal(size=n)})


def one_sided(rng):
    return complete(rng).assign(t=lambda d: d.t * (d.x > -0.3))


def both_tails(rng):
    return complete(rng).assign(t=lambda d: np.where(d.x.abs() > 0.8, d.x > 0, d.t))


def in_cells(rng):
    frame = complete(rng).assign(x=lambda d: d.x.clip(-2, 2).round(), w=lambda d: 1 * (d.w > 0))
    return frame.assign(t=frame.t * (frame.x < 1))


def discrete(rng):
    return 1 * (complete(rng) > 0.3)


def unlike_before(rng):
    return complete(rng).assign(y0=lambda d: 3 * d.x + rng.normal(size=len(d)))


def drifting(rng):
    return panel(rng, 600, trend=lambda x: x)


SURVEY = complete(np.random.default_rng(1), 200).assign(w=lambda d: np.exp(d.w / 3))
WEIGHTED = f'data """\n{SURVEY.to_csv(index=False)}""" with weights = w'
WORLDS = {
    "a rule decides": (decided, GRAPH),
    "none treated below a line": (one_sided, GRAPH),
    "one arm in each tail": (both_tails, GRAPH),
    "a tail in a variable for precision": (one_sided, "{t, x} -> y"),
    "cells with one arm": (in_cells, GRAPH + "w -> {t, y}"),
    "hidden confounding": (complete, "t -> y; t <-> y"),
    "hidden confounding in a panel": (panel, PANEL),
    "hidden confounding of discrete data": (discrete, "t -> y; t <-> y"),
    "a front door": (complete, "t -> m -> y; t <-> y"),
    "an instrument": (complete, "x -> t -> y; t <-> y"),
    "a useless instrument": (complete, "w -> t -> y; t <-> y"),
    "only a formula, on numbers": (complete, "w -> x -> t -> y; w <-> t; w <-> y"),
    "a dose": (incomplete.dose, GRAPH),
    "a hidden cause of a dose": (lambda r: complete(r).assign(t=lambda d: d.m), "t -> y; t <-> y"),
    "a selected mediator": (complete, GRAPH + "t -> m -> y; keep m > 0"),
    "a keep outside the graph": (complete, GRAPH + "keep m > 0"),
    "many lost outcomes": (incomplete.by_x, GRAPH),
    "outcomes lost in one arm": (blanked("y", lambda d: 0.08 * d.t), GRAPH),
    "losses with an account": (incomplete.by_x, LOST),
    "losses by the outcome": (incomplete.by_x, LOST + "y -> lost"),
    "a kind that is always lost": (blanked("y", lambda d: 1.0 * (d.x > 1)), LOST),
    "blanks in a confounder": (blanked("x", lambda d: 0.2), GRAPH),
    "blanks in the treatment": (blanked("t", lambda d: 0.2), GRAPH),
    "blanks at a keep": (blanked("w", lambda d: 0.2), GRAPH + "keep w > -9"),
    "few rows": (lambda rng: complete(rng, 7), GRAPH + "w -> {t, y}"),
}
METHODS = ["", "difference", "ipw", "matching", "stratification", "iv", "frontdoor", "formula"]
SPECIAL = [
    (complete, Question(GRAPH + "t -> m -> y", options={"adjust": "{m}"})),
    (complete, Question(GRAPH, via="difference", options={"adjust": "{x}"})),
    (complete, Question(GRAPH, via="matching", options={"bootstrap": 50})),
    (lambda rng: complete(rng, 9), Question("t -> y", options={"bootstrap": 200})),
    (both_tails, Question(GRAPH, options={"terms": "{x^3}"})),
    (unlike_before, Question("t -> y", via="cuped", options={"before": "y0"})),
    (unlike_before, Question("y0 -> {t, y}; t -> y", "ATT", "did", {"before": "y0"})),
    (unlike_before, Question(PANEL, "ATE", "did", {"before": "y0"})),
    (drifting, Question(PANEL, "ATT", "did", IN_PANEL)),
    (drifting, Question(PANEL, "ATE", "did", IN_PANEL)),
    (
        lambda r: panel(r, starts=(2, 4), growth=2),
        Question(PANEL, "ATE", "fixed_effects", IN_PANEL),
    ),
    (decided, Question(GRAPH)),
    (decided, Question(GRAPH, via="rd", options={"running": "x", "cutoff": 0.3})),
    (decided, Question(GRAPH, via="rd", options={"running": "x", "cutoff": 0, "bandwidth": 0.001})),
    (decided, Question(GRAPH, "ATT", "rd", {"running": "x", "cutoff": 0})),
    (panel, Question(PANEL, "ATT", "synth", IN_PANEL)),
    (panel, Question(PANEL, "ATT", "did", IN_PANEL | {"permutations": 20})),
    (complete, Question(GRAPH + WEIGHTED, via="matching")),
    (complete, Question("t -> y\n" + WEIGHTED, options={"permutations": 20})),
    (lambda r: panel(r, starts=(0, 3, 99)), Question(PANEL, "ATT", "did", IN_PANEL)),
]


class Follower:
    def __init__(self, world):
        self.frame, self.known, self.dead_ends = world(np.random.default_rng(1)), {}, []

    def refusal(self, question):
        if str(question) not in self.known:
            try:
                Interpreter(data=self.frame).run(str(question))
                self.known[str(question)] = None
            except CausalError as error:
                assert error.code != "internal" and error.hint, f"{question}\n{error}"
                self.known[str(question)] = error
        return self.known[str(question)]

    def follow(self, question, earlier=()):
        if (refusal := self.refusal(question)) is None or len(earlier) > 2:
            return
        hint = " ".join(refusal.hint.split())
        for pattern, move in MOVES.items():
            for found in re.finditer(pattern, hint):
                following = move(question, *found.groups())
                then = self.refusal(following)
                if (then and then.message in (*earlier, refusal.message)) or (
                    then and then.code in ("syntax", "unknown-option")
                ):
                    self.dead_ends.append(f"{question} [{found[0]}] {then.message}")
                else:
                    self.follow(following, (*earlier, refusal.message))


@pytest.mark.parametrize("name", WORLDS)
def test_no_hint_leads_back(name):
    world, model = WORLDS[name]
    follower = Follower(world)
    for via in METHODS:
        for kind in ("ATE", "ATT"):
            follower.follow(Question(model, kind, via))
    assert any(follower.known.values())
    assert not follower.dead_ends, "\n".join(dict.fromkeys(follower.dead_ends))


@pytest.mark.parametrize(("world", "question"), SPECIAL)
def test_the_hints_of_a_methods_own_options_lead_to_an_answer(world, question):
    follower = Follower(world)
    follower.follow(question)
    assert follower.refusal(question) and None in follower.known.values()
    assert not follower.dead_ends, "\n".join(follower.dead_ends)


@pytest.mark.parametrize(
    ("name", "says", "statement"),
    [
        ("one arm in each tail", "`keep` a range", "keep abs(x) < 0.8"),
        ("a kind that is always lost", "`keep` the kinds", "keep x < 1"),
    ],
)
def test_hints_that_take_judgement_work_too(name, says, statement):
    world, model = WORLDS[name]
    follower, question = Follower(world), Question(model)
    assert says in follower.refusal(question).hint
    assert follower.refusal(question.after(statement)) is None


def refusal_of(program, frame):
    try:
        Interpreter(data=None if program.startswith("data") else frame).run(program)
    except CausalError as error:
        assert error.code not in ("internal", "syntax") and error.hint, str(error)
        return error
    return None


@cache
def refused(number):
    frame = REFUSALS[number].world(np.random.default_rng(1))
    return frame, refusal_of(REFUSALS[number].program, frame)


@pytest.mark.parametrize("number", range(len(REFUSALS)))
def test_each_way_forward_works(number):
    case, (frame, refusal) = REFUSALS[number], refused(number)
    assert refusal and case.ways, case.program
    for words, way in case.ways.items():
        found = re.search(words, " ".join(refusal.hint.split()))
        assert found, f"{words} is not in the hint: {refusal.message} {refusal.hint}"
        way, _, code = way.rpartition(" !") if re.search(r" ![a-z-]+$", way) else (way, "", "")
        program = case.program
        for change in way.split(" && "):
            old, new = change.split("=>")
            old, new = old.strip(), found.expand(new.strip())
            before, present, after = program.rpartition(old) if old else (program, "end", "")
            assert present, f"the program has no {old}"
            program = f"{before} {new} {after}"
        then = refusal_of(program, frame)
        assert (then.code if then else "") == code, f"{words} leads to {then}"
        assert not then or then.message != refusal.message, f"{words} leads back"


def hints_with_code():
    """The templates in `estimation/` that are a refusal's advice, and show something to write."""
    for path in sorted((ROOT / "causalang/estimation").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            match node:
                case ast.Call(ast.Name("CausalError"), [_, _, advice, *_]):
                    pass
                case ast.Assign([ast.Name("advice" | "hint")], advice):
                    pass
                case _:
                    continue
            for part in ast.walk(advice):
                match part:
                    case ast.Call(ast.Name("Message"), [ast.Constant(text)]) if "`" in text:
                        yield text


def test_every_hint_that_shows_code_is_followed():
    hints = [refused(number)[1].hint for number in range(len(REFUSALS))]
    parts = {
        text: map(re.escape, re.split(r"\{\w[^{}]*\}", text.replace("{{}}", "{}")))
        for text in hints_with_code()
    }
    patterns = {text: re.compile(".*".join(each), re.S) for text, each in parts.items()}
    assert len(patterns) > 50
    assert not [text for text, pattern in patterns.items() if not any(map(pattern.search, hints))]
