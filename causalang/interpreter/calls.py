"""Checks a call against its registration, and runs it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from causalang.dsl import tree
from causalang.dsl.errors import CausalError, did_you_mean
from causalang.dsl.results import Result
from causalang.dsl.words import VERBS
from causalang.expr.quantities import QUANTITIES
from causalang.interpreter.registry import Option, Parameter, Question
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose


def ask(session: Session, question: Question, call: tree.Call) -> Result:
    try:
        arguments, keywords = read_call(session, question, call)
        return question.answer(session, *arguments, **keywords)
    except CausalError as error:
        raise error.at(call.span) from error.__cause__


def read_call(
    session: Session, question: Question, call: tree.Call
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and keyword arguments that `question.answer` takes for this call."""
    written, options = written_arguments(question, call)
    arguments = [parameter.kind.read(session, expr) for parameter, expr in written]
    keywords = read_options(session, question.name, question.options, options) if options else {}
    if (given := written_condition(question, call)) and question.given:
        keywords["given"] = question.given.kind.read(session, given)
    if call.via:
        keywords["via"] = read_method(question, call.via)
    return arguments, keywords


def written_arguments(
    question: Question, call: tree.Call
) -> tuple[Iterable[tuple[Parameter, tree.Expr]], Sequence[tree.Option]]:
    """Each argument with its parameter, and the options."""
    written, options = named_options(question, call)
    parameters = parameters_for(question, len(written))
    if parameters is None:
        raise _misuse(
            question,
            Message(
                "{name} cannot take {n:# argument|# arguments}", name=question.name, n=len(written)
            ),
        )
    return zip(parameters, written, strict=True), options


def named_options(
    question: Question, call: tree.Call
) -> tuple[tuple[tree.Expr, ...], tuple[tree.Option, ...]]:
    """The arguments and the options, where these may stand in the brackets: power(effect = 0.1)."""
    if not question.parameters:
        settings = [option for option in map(as_option, call.args) if option]
        if len(settings) == len(call.args):
            return (), (*settings, *call.options)
    return call.args, call.options


def written_condition(question: Question, call: tree.Call) -> tree.Expr | None:
    """All that stands after `|`, as one expression."""
    if call.given is None:
        if question.given and not question.given.optional:
            raise _misuse(question, Message("{name} needs a condition after |", name=question.name))
        return None
    if question.given is None:
        raise _misuse(question, Message("{name} takes no condition after |", name=question.name))
    first, last = call.given[0], call.given[-1]
    return first if first is last else tree.SetOf(call.given, span=first.span.to(last.span))


def parameters_for(question: Question, count: int) -> Sequence[Parameter] | None:
    """The parameter for each of so many arguments, or None if the question cannot take so many."""
    parameters = question.parameters
    if count > len(parameters):
        repeats = parameters and parameters[-1].repeats
        return [*parameters, *[parameters[-1]] * (count - len(parameters))] if repeats else None
    return parameters[:count] if count == len(parameters) or parameters[count].optional else None


def read_options(
    session: Session, owner: Prose, known: Sequence[Option], written: Sequence[tree.Option]
) -> dict[str, Any]:
    by_name = {option.name: option for option in known}
    values: dict[str, Any] = {}
    for option in written:
        if option.name not in by_name:
            otherwise = (
                Message("its options are {options:list}", options=by_name)
                if known
                else Message("it takes no options")
            )
            hint = did_you_mean(option.name, by_name, otherwise, also=["digits"])
            if option.name == "digits":
                hint = Message("`digits` belongs to a question whose answer is printed")
            raise CausalError(
                "unknown-option",
                Message("{owner} has no option {name}", owner=owner, name=option.name),
                hint,
                option.span,
            )
        if option.name in values:
            raise CausalError(
                "arguments",
                Message("{name} is set twice", name=option.name),
                Message("keep one"),
                option.span,
            )
        values[option.name] = by_name[option.name].kind.read(session, option.value)
    return values


def without_options(
    expr: tree.Expr,
    is_taken: Callable[[tree.Option], bool],
    keeps: Callable[[tree.Call], bool] = lambda call: False,
) -> tuple[tree.Expr, list[tree.Option]]:
    """The parser gives a statement's `with` to each question in it. This takes some of the options
    back, each once, except from a call that `keeps` its own."""
    taken: dict[tree.Option, None] = {}

    def strip(part: tree.Expr) -> tree.Expr | None:
        if isinstance(part, tree.Call) and keeps(part):
            return part
        if not isinstance(part, tree.Call) or not any(map(is_taken, part.options)):
            return None
        taken.update(dict.fromkeys(filter(is_taken, part.options)))
        rest = replace(part, options=tuple(o for o in part.options if not is_taken(o)))
        if part.name and rest == tree.Call(part.name):  # `bias with digits = 1`
            return tree.Name(part.name, span=part.span)
        return tree.rewrite(rest, strip)

    return tree.rewrite(expr, strip), list(taken)


def take_option(
    session: Session,
    expr: tree.Expr,
    option: Option,
    keeps: Callable[[tree.Call], bool] = lambda call: False,
) -> tuple[tree.Expr, list[tree.Option], Any]:
    """The expression without one option, where that was written, and its value."""
    if not tree.has_options(expr):
        return expr, [], None
    expr, taken = without_options(expr, lambda written: written.name == option.name, keeps)
    return expr, taken, read_options(session, "", [option], taken).get(option.name)


def signature(question: Question) -> str:
    """How the question is written, such as `dsep(X, Y | Z)`."""
    inside = ", ".join(p.name + ", ..." * p.repeats for p in question.parameters)
    if question.given:
        inside += f" | {question.given.name}"
    if question.name in VERBS:
        text = f"{question.name} {inside.replace(', ', ': ')}"
    else:
        text = question.name + (inside.join(question.brackets) if inside else "")
    return text + (" via METHOD" if question.methods else "")


def as_option(expr: tree.Expr) -> tree.Option | None:
    match expr:
        case tree.Binary("=", tree.Name(name), value):
            return tree.Option(name, value, span=expr.span)
    return None


def read_method(question: Question, via: tree.Name) -> str:
    method = via.name.lower()
    if method not in question.methods:
        otherwise = (
            Message("choose {methods:choices}", methods=list(question.methods))
            if question.methods
            else Message("it takes no `via`")
        )
        if question.name in QUANTITIES and not question.methods:
            otherwise = Message(
                "a method belongs to an estimate: put `estimate` before the quantity"
            )
        hint = did_you_mean(via.name, question.methods, otherwise)
        raise CausalError(
            "unknown-method",
            Message("{name} has no method {method}", name=question.name, method=via.name),
            hint,
            via.span,
        )
    return method


def _misuse(question: Question, message: Message) -> CausalError:
    return CausalError(
        "arguments",
        message,
        Message("write {usage}; see `help {name}`", usage=signature(question), name=question.name),
    )
