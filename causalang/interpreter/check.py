"""The static pass: what is wrong with a program, found without reading a table or asking anything.

    for error in check(Source("a -> b\\nbackdor(a, b)")):
        error.span, error.problem, error.advice   # advice that is a `Correction` can be applied

It reports only what a run would refuse too. So wherever a name may come from a table or from an
imported file, any name passes. Names are kept in a `Session` that has no mechanisms, data or
values, which lets the errors, completion and `help` be those of a run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from causalang.datalog.clauses import Clauses
from causalang.dsl import tree, words
from causalang.dsl.errors import CausalError, did_you_mean
from causalang.dsl.files import read_source
from causalang.dsl.source import Source, Span
from causalang.expr.quantities import QUANTITIES
from causalang.grammar.recovery import Broken, Parsed, parse_all
from causalang.grammar.tokenizer import scan
from causalang.interpreter import calls
from causalang.interpreter.digits import DIGITS
from causalang.interpreter.expressions import is_question, refuse_slips, unknown
from causalang.interpreter.kinds import unknown_model, unknown_variable
from causalang.interpreter.model import Model
from causalang.interpreter.registry import (
    DECLARATIONS,
    GLOSSARIES,
    QUESTIONS,
    TOPICS,
    Kind,
    Option,
)
from causalang.interpreter.saved_rows import FILE
from causalang.interpreter.session import MAX_INCLUDE_DEPTH, MAX_INCLUDES, Session
from causalang.messages import Message, Prose

MAX_ERRORS = 200  # of names; each takes a search for what was meant


def check(source: Source, session: Session | None = None) -> list[CausalError]:
    """The errors of a program, in order. `session` is what earlier input has declared."""
    checker = Checker(session)
    checker.run(source)
    return checker.errors


@dataclass
class Scope:
    """What a model is known to hold, beside its graph."""

    is_open: bool = False  # an import may have declared anything
    has_table: bool = False
    others: set[str] = field(default_factory=set)  # names that are no variables, as in facts
    predicates: set[str] = field(default_factory=set)
    unchecked_rules: dict[str, tuple[Parsed, ...]] = field(default_factory=dict)

    def copy(self) -> "Scope":
        return Scope(*map(copy, vars(self).values()))


class Checker:
    """Goes through the texts of one program, such as the blocks of some notes, in order."""

    def __init__(
        self, earlier: Session | None = None, read: Callable[[Path], Source] = read_source
    ) -> None:
        self.session = Session()
        self.scopes = {"main": Scope()}
        self.errors: list[CausalError] = []
        self.statements: list[Parsed] = []  # with those of included files, in the order of a run
        self._read = read
        self._doubtful: set[str] = set()  # names that a broken statement may have declared
        self._edges: list[tuple[Parsed, Parsed | None]] = []  # not yet searched for a cycle
        self._including: list[Path] = []
        self._included = 0
        self._outermost: Parsed | None = None  # the `include` in the text being checked
        self._has_exported = self._may_fail = False
        if earlier:
            self._start_from(earlier)

    @property
    def scope(self) -> Scope:
        return self.scopes[self.session.model.name]

    def run(self, source: Source, may_fail: bool = False, until: int | None = None) -> None:
        """With `may_fail`, errors are expected, and not kept. `until` is an offset to stop at."""
        self._may_fail, first = may_fail, len(self.errors)
        for parsed in parse_all(source):
            if until is not None and parsed.shift + parsed.statement.span.end >= until:
                break
            self._statement(parsed)
        self._connect()
        self.session.journal.forget()
        self.session.model.changed()
        found = {(e.span.start, e.code): e for e in self.errors[first:] if e.span}
        self.errors[first:] = [] if may_fail else [found[key] for key in sorted(found)]

    def _start_from(self, earlier: Session) -> None:
        session = self.session
        session.constants = dict(earlier.constants)
        for name, model in earlier.models.items():
            own = session.models[name] = Model(name, session.journal)
            own.graph.add_nodes(model.graph)
            own.clauses = {key: Clauses(key[0]) for key in model.clauses}
            terms = {t for held in model.clauses.values() for t in held.terms() if type(t) is str}
            has_table = model.data is not None or earlier.data_override is not None
            self.scopes[name] = Scope(
                False, has_table, {*model.bound, *terms}, {name for name, _ in model.clauses}
            )
        session.model = session.models[earlier.model.name]

    def _report(self, error: CausalError, span: Span | None = None) -> None:
        error = self._parsed.placed(error, span)
        if self._outermost and error.span and error.span.source is not self._outermost.source:
            problem = Message(
                "in {file}, line {line}: {problem}",
                file=Path(error.span.source.name).name,
                line=error.span.line,
                problem=error.problem,
            )
            hint = error.advice and Message("{lines:lines}", lines=[error.advice])  # not a fix here
            error = self._outermost.placed(CausalError(error.code, problem, hint))
        self.errors.append(error)

    @contextmanager
    def _reporting(self, span: Span | None = None) -> Iterator[None]:
        try:
            yield
        except CausalError as error:
            self._report(error, span)

    def _statement(self, parsed: Parsed) -> None:
        self.statements.append(parsed)
        self._parsed, statement = parsed, parsed.statement
        if isinstance(statement, Broken):
            self._report(statement.error)
            tokens = list(scan(statement.span.text))
            self._doubtful.update(str(token) for token in tokens if token.type == "NAME")
            self.scope.is_open |= any(t.type in ("IMPORT", "INCLUDE") for t in tokens)
            self.scope.has_table |= any(token.type == "DATA" for token in tokens)
        elif isinstance(statement, tree.Edges):
            self.session.model.graph.add_nodes(statement.names)
            self._edges += [] if self._may_fail else [(parsed, self._outermost)]
        elif isinstance(statement, tree.Ask):
            self._ask(statement.expr)
        else:
            with suppress(RecursionError):
                self._declare(statement)

    def _ask(self, expr: tree.Expr) -> None:
        if self._including:  # the questions of an included file are passed over
            return
        try:
            if not (self.scope.is_open or self._doubtful):
                refuse_slips(self.session, expr)
            self._expression(expr, strict=True)
        except CausalError as error:
            self._report(error)
        except RecursionError:
            pass

    def _declare(self, statement: tree.Statement) -> None:
        graph, scope = self.session.model.graph, self.scope
        if options := getattr(statement, "options", ()):
            word = type(statement).__name__.lower()
            self._options(word, DECLARATIONS[type(statement)].options, options)
        match statement:
            case tree.Variables(word, typed):
                graph.add_nodes(variable.name for variable, _ in typed)
                graph.latent.update(variable.name for variable, _ in typed if word == "latent")
            case tree.Define(name, value):
                self._mechanism(value)
                graph.add_nodes([name.name])
            case tree.TableEntry(event, value):
                graph.add_nodes(n for n in tree.names_in(event) if not self._is_constant(n))
                self._expression(value, strict=True)
            case tree.Let(name, value):
                self._expression(value, strict=True)
                self.session.constants[name.name] = 0
            case tree.Symbols(names):
                self.session.constants.update({name.name: 0 for name in names})
            case tree.Bind(name):
                graph.add_nodes([name.name])
            case tree.Data() | tree.Import():
                scope.has_table |= isinstance(statement, tree.Data)
                scope.is_open |= isinstance(statement, tree.Import)
            case tree.Clause():
                self._clause(statement)
            case tree.Include(path):
                with self._reporting(path.span):
                    self._include(path)
            case _:
                self._take_back_or_switch(statement)

    def _take_back_or_switch(self, statement: tree.Statement) -> None:
        session = self.session
        graph = session.model.graph
        if isinstance(statement, tree.Simulate | tree.Fit | tree.Keep | tree.Never):
            return
        self._connect()
        match statement:
            case tree.RemoveEdges(edges):
                if all(name in graph for name in edges.names):
                    graph.discard_edges(edges.directed, edges.bidirected)
            case tree.EdgeRule(removes=True):  # which of them, only a run can tell
                graph.discard_edges(graph.edges())
            case tree.RemoveVariables(names):
                for name in names:
                    self._name(name, is_variable=True)
                    if name.name in graph:
                        session.model.remove_variable(name.name)
                        self.scope.others.add(name.name)  # a simulated table keeps its column
                        graph.add_nodes([name.name] * self._may_fail)
            case tree.NewModel(name, original):
                old = original and self._model(original)
                model = old.copy(name.name) if old else Model(name.name, session.journal)
                scope = self.scopes[old.name].copy() if old else Scope(is_open=bool(original))
                session.model = session.models[name.name] = model
                self.scopes[name.name] = scope
            case tree.UseModel(name):
                if used := self._model(name):
                    session.model = used
                else:
                    self.scope.is_open = True

    def _model(self, name: tree.Name) -> Model | None:
        if name.name in self.session.models:
            return self.session.models[name.name]
        if name.name not in self._doubtful and not self._has_exported:
            self._report(unknown_model(self.session, name))
        return None

    def _connect(self) -> None:
        """Adds the waiting edges. Searching for a cycle after each would take quadratic time."""
        waiting, self._edges = self._edges, []
        here = (self._parsed, self._outermost) if waiting else None
        self._connect_some(waiting)
        if here:
            self._parsed, self._outermost = here

    def _connect_some(self, some: Sequence[tuple[Parsed, Parsed | None]]) -> None:
        all_edges = [p.statement for p, _ in some if isinstance(p.statement, tree.Edges)]
        journal = self.session.journal
        mark = journal.mark()
        try:
            self.session.model.connect(
                [edge for edges in all_edges for edge in edges.directed],
                [edge for edges in all_edges for edge in edges.bidirected],
            )
        except CausalError as error:
            journal.roll_back(mark)
            if len(some) == 1:
                self._parsed, self._outermost = some[0]
                self._report(error)
            elif len(self.errors) < MAX_ERRORS:
                self._connect_some(some[: len(some) // 2])
                self._connect_some(some[len(some) // 2 :])

    def _include(self, written: tree.Constant) -> None:
        parsed, scope = self._parsed, self.scope
        was_open, scope.is_open = scope.is_open, True  # unless the file can be read
        if self._has_exported:  # it may be this very file
            return
        path = self.session.files.locate(written.value, parsed.place(written.span))
        source = self._read(path)
        self._included += 1
        too_many = len(self._including) == MAX_INCLUDE_DEPTH or self._included > MAX_INCLUDES
        if too_many or path.resolve() in self._including:
            return
        scope.is_open = was_open
        outer, self._outermost = self._outermost, self._outermost or parsed
        self._including.append(path.resolve())
        for inner in parse_all(source):
            self._statement(inner)
        self._including.pop()
        self._parsed, self._outermost = parsed, outer

    def _clause(self, clause: tree.Clause) -> None:
        name, scope = clause.head.name, self.scope
        if (name, len(clause.head.args)) not in self.session.model.clauses:
            self.session.model.clauses[name, len(clause.head.args)] = Clauses(name)
        scope.predicates.add(name)
        scope.others.update(tree.names_in(clause.head))
        if clause.body:  # it may use a predicate that is defined later, until it is asked about
            scope.unchecked_rules[name] = (*scope.unchecked_rules.get(name, ()), self._parsed)

    def _mechanism(self, expr: tree.Expr) -> None:
        for part in tree.walk(expr):
            if type(part) is tree.Name and part.name not in _PARAMETERS:
                self._name(part, is_variable=True)
            elif type(part) is tree.Call and part.name not in _COMPUTED:
                hint = did_you_mean(
                    part.name, _COMPUTED, Message("`help distributions` lists them")
                )
                problem = Message("{name:name} is not a distribution or a function", name=part.name)
                self._report(CausalError("unknown-name", problem, hint), _callee(part))

    def _is_constant(self, name: str) -> bool:
        return name in self.session.constants or name in words.TRUTH_VALUES

    def _may_be_known(self, name: str) -> bool:
        scope = self.scope
        return (
            name in self.session.model.graph.parents
            or self._is_constant(name)
            or scope.is_open
            or name in scope.others
            or name in self._doubtful
            or len(self.errors) >= MAX_ERRORS
        )

    def _name(self, name: tree.Name, is_variable: bool) -> None:
        if self._may_be_known(name.name):
            return
        if is_variable and not name.name.startswith("keep "):
            error = unknown_variable(self.session, name.name, name)
            error.advice = did_you_mean(
                name.name, self.session.model.graph, error.advice, also=self.session.constants
            )
            self._report(error)
        elif not is_variable and not self._is_predicate(name.name):
            self._report(unknown(self.session, name))

    def _expression(self, expr: tree.Expr, strict: bool, is_variable: bool = False) -> None:
        """Unless `strict`, a name may be a column or a level, and a call a form of its question."""
        if type(expr) is tree.Name:
            if strict:
                self._name(expr, is_variable)
        elif type(expr) is tree.Call:
            self._call(expr, strict, is_variable)
        elif type(expr) is tree.Binary and is_variable and expr.operator in ("=", "!=", "in"):
            self._expression(expr.left, strict, is_variable)
            self._expression(expr.right, strict=False)
        else:
            for part in tree.children(expr):
                self._expression(part, strict, is_variable)

    def _call(self, call: tree.Call, strict: bool, is_variable: bool) -> None:
        name = call.name
        is_outcome = call.brackets == "[]" and name not in QUANTITIES  # y[t = 1]
        if not is_outcome and is_question(self.session, call):
            return self._question(call)
        if rules := self.scope.unchecked_rules.pop(name, None):
            self._rules(rules)
        if is_outcome:
            if strict and is_variable:
                self._name(tree.Name(name, span=_callee(call)), is_variable)
        elif strict and name and name not in _COMPUTED and name not in _FORMS:
            is_bare_name = not call.args and self._may_be_known(name)  # gap with digits = 1
            strict = is_bare_name or self._is_predicate(name)
            if not (strict or is_variable):
                self._report(unknown(self.session, call), _callee(call))
        for part in (*call.args, *(call.given or ())):
            self._expression(part, strict and name not in words.DISTRIBUTIONS, is_variable)
        return None

    def _is_predicate(self, name: str) -> bool:
        is_own = name in self.scope.predicates
        is_unsure = self.scope.is_open or name in self._doubtful or len(self.errors) >= MAX_ERRORS
        return is_own or is_unsure or name in QUESTIONS or name in _library()

    def _rules(self, rules: Sequence[Parsed]) -> None:
        here = self._parsed, self._outermost
        for rule in rules:
            assert isinstance(rule.statement, tree.Clause)
            # A rule of another text is reported at the question that needs it.
            self._parsed, self._outermost = rule, here[1] or here[0]
            for goal in rule.statement.body:
                self._expression(goal, strict=True)
        self._parsed, self._outermost = here

    def _question(self, call: tree.Call) -> None:
        question = QUESTIONS[call.name]
        self._has_exported |= call.name == "export"
        if call.name == "help":
            return
        if call.name in ("plot", "compare", "bounds") and call.args:
            inner = [part for part in tree.walk(call.args[0]) if type(part) is tree.Call]
            if call.name == "plot" or any(part.via or part.options for part in inner):
                return self._passed_on([call, *inner])
        try:
            arguments, options = calls.written_arguments(question, call)
            given = calls.written_condition(question, call)
        except CausalError as error:
            return self._report(error, call.span)
        for parameter, expr in (*arguments, (question.given, given)):
            if parameter and expr:
                self._argument(call.name, parameter.kind, expr)
        if options:
            self._options(
                call.name, question.options, options, _taken_by_any(call.name in QUANTITIES)
            )
        if call.via:
            with self._reporting():
                calls.read_method(question, call.via)
        return None

    def _argument(self, owner: str, kind: Kind, expr: tree.Expr) -> None:
        has_columns = self.scope.has_table
        if kind.completes == "variable":
            self._expression(expr, not has_columns or type(expr) in _NAMES, is_variable=True)
        elif kind.completes != "expression":
            self._value(kind, expr)
        elif owner in QUANTITIES:
            self._expression(expr, strict=not has_columns, is_variable=True)
        else:
            is_asked = owner in ("why", "assert", "repeat")
            is_quantity = owner in words.VERBS and type(expr) is tree.Call and expr.brackets == "()"
            self._expression(expr, strict=is_asked or is_quantity)

    def _passed_on(self, parts: Sequence[tree.Call]) -> None:
        """A picture or a comparison hands `via` and `with` round among the questions in it."""
        owners = [QUESTIONS[p.name] for p in parts if p.name in QUESTIONS] + [QUESTIONS["estimate"]]
        known = list({option.name: option for q in owners for option in q.options}.values())
        methods = {name: about for owner in owners for name, about in owner.methods.items()}
        for part in parts:
            unlisted = [o for o in part.options if all(o.name != k.name for k in known)]
            self._options(owners[0].name, known, unlisted, _taken_by_any())
            if part.via:
                with self._reporting():
                    calls.read_method(replace(owners[0], methods=methods), part.via)

    def _options(
        self,
        owner: Prose,
        known: Sequence[Option],
        written: Sequence[tree.Option],
        also: frozenset[str] = frozenset(),
    ) -> None:
        for option in written:
            kind = next((each.kind for each in known if each.name == option.name), None)
            if kind and kind.completes == "variable":
                self._expression(option.value, strict=True, is_variable=True)
            elif kind:
                self._value(kind, option.value)
            elif option.name not in also:
                with self._reporting(_first_token(option.span)):
                    calls.read_options(self.session, owner, known, [option])

    def _value(self, kind: Kind, expr: tree.Expr) -> None:
        """A number, a text or one of some words is read just as in a run."""
        is_word = type(expr) is tree.Name and kind.choices and not self._is_declared(expr.name)
        if kind.completes == "nothing" and (is_word or type(expr) is tree.Constant):
            with self._reporting(expr.span):
                kind.read(self.session, expr)

    def _is_declared(self, name: str) -> bool:
        return name in self.session.constants or name in self._doubtful


_NAMES = (tree.Name, tree.SetOf)
_COMPUTED = frozenset([*words.DISTRIBUTIONS, *words.FUNCTIONS])
_PARAMETERS = frozenset(name for names in words.DISTRIBUTIONS.values() for name in names)
_FORMS = ("do", "count", "sum", "mean", "set")


@cache
def _library() -> frozenset[str]:
    return frozenset(name for each in GLOSSARIES.values() for name in each.summaries(Session()))


@cache
def _taken_by_any(is_quantity: bool = False) -> frozenset[str]:
    """The options of a whole statement or query, which the parser gives to a question in it."""
    options = [DIGITS, FILE, *TOPICS["queries"].options]
    if is_quantity:  # ATE(t, y) / E[y] with treated = 2
        options += [option for name in QUANTITIES for option in QUESTIONS[name].options]
    return frozenset(option.name for option in options)


def _first_token(span: Span) -> Span:
    token = next(token for token in scan(span.text) if not token.type.startswith("OPEN"))
    return Span(span.source, span.start + token.start_pos, span.start + token.end_pos)


def _callee(call: tree.Call) -> Span:
    return _first_token(call.span)
