"""`~`, `:=` and table entries: they put mechanisms into a model, with the edges that they bring."""

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.dsl.words import DISTRIBUTIONS
from causalang.expr.contrasts import Level, find_level
from causalang.interpreter.expressions import value_of
from causalang.interpreter.kinds import expected
from causalang.interpreter.quantities import check_names
from causalang.interpreter.registry import Topic, declaration, describe
from causalang.interpreter.session import Session
from causalang.interpreter.truth import install
from causalang.messages import Message
from causalang.scm.mechanisms import Equation, as_level, in_order, read_equation
from causalang.scm.system import PartialTable


@declaration(
    tree.Define,
    Topic(
        "mechanisms",
        Message("Say how a variable comes about, so that the model knows the true answers."),
        usage="t ~ Bernoulli(logistic(0.8 * ability))\nwage := 10 + 2 * t + Normal(0, 1)",
        details=Message(
            "`~` gives a distribution, given the parents that it names. `:=` gives a structural "
            "equation, in which each draw is a noise term of its own. Both fix what happens under "
            "observation and intervention. Only `:=` whose draws have constant parameters also "
            "fixes how one unit would have behaved in another world.\n\nA mechanism adds the edges "
            "from the variables that it names, which must be declared already. A second one for a "
            "variable replaces the first, and the edges that only it had added. `help "
            "distributions` lists the draws."
        ),
        example="ability ~ Normal(0, 1)\nt ~ Bernoulli(logistic(0.8 * ability))\n"
        "wage := 10 + 2 * t + 3 * ability + Normal(0, 1)\nATE(t, wage)",
    ),
)
def define_equation(session: Session, statement: tree.Define) -> None:
    name, written = statement.name.name, session.inline(in_order(statement.value), symbols=True)
    equation = read_equation(name, written, statement.structural)
    if name in equation.parents:
        hint = Message(
            "give each moment its own variable, as in {later:name} := {name:name} + 1",
            later=name + "2",
            name=name,
        )
        message = Message("the mechanism of {name:name} reads {name:name} itself", name=name)
        raise CausalError("cycle", message, hint)
    if not all(parent in session.model.graph for parent in equation.parents):
        check_names(session, [equation.expr])
    install(session.model, [equation])


describe(
    Topic(
        "distributions",
        Message("The random draws that a mechanism can hold."),
        usage="\n".join(f"{name}({', '.join(names)})" for name, names in DISTRIBUTIONS.items()),
        details=Message(
            "A parameter is any expression of the parents. Normal takes a standard deviation, not "
            "a variance; Exponential and Gamma take a rate, not a scale. The levels of Choice are "
            "numbers, or texts in quotes."
        ),
        example="school ~ Choice(12: 0.3, 16: 0.7)\nvisits ~ Poisson(school / 4)\nE[school]",
    )
)


@declaration(
    tree.TableEntry,
    Topic(
        "tables",
        Message("Give a discrete variable its probabilities, an entry at a time."),
        usage="P(rain = 1) = 0.2\nP(wet = 1 | rain = 1, sprinkler = 0) = 0.8\n"
        'P(season = "dry") = 0.6; P(season = "wet") = 0.4',
        details=Message(
            "An entry declares its variables and their edges. The last level of a row is implied, "
            "and a variable whose entries name only 0 or 1 is binary. A table is checked when it "
            "is first used: every row must be there, and sum to 1. To test a probability rather "
            "than set it, write `assert` before it."
        ),
        example="P(rain = 1) = 0.2\nP(wet = 1 | rain = 0) = 0.1\nP(wet = 1 | rain = 1) = 0.9\n"
        "P(rain = 1 | wet = 1)",
    ),
)
def add_entry(session: Session, statement: tree.TableEntry) -> None:
    model, event = session.model, statement.event
    if len(event.args) != 1:
        raise _not_an_entry(statement, event)
    name, level = _assignment(session, statement, event.args[0])
    pairs = [_assignment(session, statement, condition) for condition in event.given or ()]
    given = dict(pairs)
    if len(given) < len(pairs) or name in given:
        raise CausalError(
            "arguments", Message("this entry names a variable twice"), Message("name each once")
        )
    probability = _probability(session, statement, name)
    entries = _entries_for(session, name, given)
    if entries.base:
        level = find_level(name, level, entries.base.levels)
    first = next(iter(next(iter(entries.rows.values()), {level: 0})))
    if isinstance(first, str) != isinstance(level, str):
        message = Message(
            "{name:name} has the level {first:literal}, so it cannot have {level:literal}",
            name=name,
            first=first,
            level=level,
        )
        hint = Message("the levels of a variable are all numbers, or all texts")
        raise CausalError("type", message, hint, event.args[0].span)
    row = tuple(given[parent] for parent in entries.parents)
    if row not in entries.rows:
        model.journal.put(entries.rows, row, {})
    model.journal.put(entries.rows[row], level, probability)


def _entries_for(session: Session, name: str, given: dict[str, Level]) -> PartialTable:
    old = session.model.mechanisms.get(name)
    if isinstance(old, Equation):
        session.notify(
            Message(
                "this entry starts a table for {name:name}, in place of its equation", name=name
            )
        )
        old = None
    if old and set(old.parents) != given.keys():
        message = Message(
            "the table of {name:name} is given {parents:set}, and this entry is given {given:set}",
            name=name,
            parents=old.parents,
            given=given,
        )
        hint = Message(
            "every entry of a table names the same parents; to start it afresh, first write "
            "{name:name} := 0; to test a probability, write `assert` before it",
            name=name,
        )
        raise CausalError("table-parents", message, hint)
    if isinstance(old, PartialTable):
        return old
    entries = PartialTable(name, old.parents if old else tuple(given), old)
    install(session.model, [entries])
    return entries


def _assignment(session: Session, statement: tree.TableEntry, expr: tree.Expr) -> tuple[str, Level]:
    if not (isinstance(expr, tree.Binary) and expr.operator == "="):
        raise _not_an_entry(statement, expr)
    variable, written = expr.left, session.inline(expr.right)
    if not isinstance(variable, tree.Name):
        raise _not_an_entry(statement, expr)
    if isinstance(written, tree.Name):
        hint = Message("a text goes in quotes: {text:literal}", text=written.name)
        raise expected(Message("a level"), written, hint)
    level = value_of(session, written)
    if not isinstance(level, int | float | str):
        raise expected(Message("a number or a text"), written)
    return variable.name, as_level(level)


def _probability(session: Session, statement: tree.TableEntry, name: str) -> float:
    probability = value_of(session, statement.value)
    if not (isinstance(probability, int | float) and 0 <= probability <= 1):
        message = Message(
            "a probability of {name:name} must be a number from 0 to 1, not {value}",
            name=name,
            value=unparse(statement.value),
        )
        hint = Message(
            "20% is written 0.2; a probability that depends on a number needs ~ Bernoulli(...)"
        )
        raise CausalError("parameter", message, hint, statement.value.span)
    return float(probability)


def _not_an_entry(statement: tree.TableEntry, part: tree.Expr) -> CausalError:
    gap = f"{unparse(statement.event)} - {unparse(statement.value, 8)}"
    claim = f"assert abs({gap}) < 1e-9"  # not prose
    message = Message(
        "{part} cannot stand in a table entry, which gives one variable one level",
        part=unparse(part),
    )
    hint = Message(
        "an entry is written P(y = 1 | x = 0) = 0.2; to test a value, write {claim}",
        claim=claim,
    )
    return CausalError("arguments", message, hint, part.span)
