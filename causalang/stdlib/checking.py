"""`why` and `assert`."""

from dataclasses import replace

from causalang.display.text import as_text
from causalang.dsl import tree
from causalang.dsl.blocks import Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.interpreter.expressions import answer
from causalang.interpreter.kinds import QUESTION
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message


@question(
    "why",
    Message("Explain the answer to any question."),
    parameters=[Parameter("QUESTION", QUESTION)],
    details=Message(
        "It gives a rule's proof or the goal that fails, the open path or what blocks each, the "
        "steps that lead to a formula, or the assumptions behind an estimate."
    ),
    example="age -> {t, y}\nt -> y\nwhy backdoor(t, y | {})",
    section="explaining",
    in_rules=False,
)
def why(session: Session, asked: tree.Expr) -> Result:
    result = answer(session, asked)
    reasons = result.reasons()
    return replace(result, report=lambda: reasons, fields=result.fields | {"why": as_text(reasons)})


@question(
    "assert",
    Message("Check that something is true. A failure shows why, and the run ends with status 1."),
    parameters=[Parameter("CLAIM", QUESTION)],
    example="age -> {t, y}\nt -> y\nassert not dsep(t, y)\nassert {age} in backdoor(t, y)",
    section="explaining",
    in_rules=False,
)
def check(session: Session, claim: tree.Expr) -> Result:
    result = answer(session, claim)
    holds = result.value if result.operand is None else result.operand
    if not isinstance(holds, bool):
        hint = Message(
            "compare it with something, as in abs(Q - 2) < 0.01 or {age} in backdoor(t, y)"
        )
        if isinstance(claim, tree.Goals):
            hint = Message("write _ for each variable, to ask whether there is any answer")
        raise CausalError(
            "type",
            Message("{claim} is neither true nor false", claim=unparse(claim)),
            hint,
            claim.span,
        )
    if holds:
        return Result(True, lambda: [Text(Message("holds"), "answer")], explain=result.explain)
    reasons = result.reasons()
    return Result(False, lambda: reasons, {"why": as_text(reasons)}, failed=True)
