"""`import` and `export`: the files of other tools, told apart by their endings."""

import os
import re
from itertools import chain, count
from pathlib import Path
from typing import Any

from causalang.data import recipe, writing
from causalang.dsl import tree
from causalang.dsl.blocks import Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Vertex
from causalang.dsl.results import Result
from causalang.graph.formats import readers as graph_files
from causalang.interpreter.data import has_data, table_of
from causalang.interpreter.diagrams import (
    GRAPH_ENDINGS,
    attributes_of,
    diagram_of,
    ending_of,
    save,
    size_in_words,
)
from causalang.interpreter.kinds import COLUMN, TEXT, TRUTH, choice
from causalang.interpreter.model import Model
from causalang.interpreter.registry import (
    DECLARATIONS,
    Option,
    Parameter,
    Topic,
    declaration,
    question,
)
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import Symbol
from causalang.stdlib import mechanism_files, model_text, table_imports

_READING = ("sep", "decimal", "thousands", "encoding", "skip", "footer", "sheet", "na")
_TABLE_ENDINGS = (
    *(".csv", ".tsv", ".tab", ".bz2", ".xz", ".zip", ".zst", ".xlsx", ".xlsm", ".xls"),
    *(".parquet", ".pq", ".parq", ".feather", ".arrow", ".dta", ".sav", ".zsav", ".por"),
    *(".rds", ".rdata", ".rda", ".sas7bdat", ".xpt"),
)
_TABLES = (".csv", ".parquet")
_ENDINGS = (*GRAPH_ENDINGS, ".causal", ".bif", *_TABLES)


@declaration(
    tree.Import,
    Topic(
        "import",
        Message(
            "Add a graph from another tool's file, a .bif network, or a table of edges or facts."
        ),
        usage='import "study.dagitty"\nimport "study.mmd" with names = labels\nimport "edges.csv"\n'
        'import "costs.csv" with predicate = cost',
        details=Message(
            "The ending tells the format: .dagitty, .dot or .gv, .mmd, .gml, .graphml, .bif. A "
            ".txt file may hold any of these, Tetrad's text or bnlearn's, and .gz may follow. "
            "Latent and selected marks become part of the model. Labels, positions, and exposure, "
            "outcome and adjusted marks are kept for `draw` and `export`, and change no answer. An "
            "edge with no direction is an error. A table may have any format that `data` reads. It "
            "is an edge list, with the header from and to, source and target, cause and effect, or "
            "parent and child; or with `predicate`, each row is a fact, whose text cells are names."
        ),
        options=[
            Option(
                "names",
                choice("ids", "labels"),
                Message("Whether `A[Smoking]` is called `A` (ids, the default) or `Smoking`."),
            ),
            Option(
                "predicate",
                COLUMN._replace(description=Message("a name"), completes="nothing"),
                Message("For a table: the predicate whose facts its rows are."),
            ),
            Option(
                "header",
                TRUTH,
                Message(
                    "For a table: whether its first row is a header. An edge list with no usual "
                    "header needs it, and is read from its first two columns."
                ),
            ),
            Option(
                "missing",
                choice("drop"),
                Message("For facts: leave out the rows that lack a value."),
            ),
            *(option for option in DECLARATIONS[tree.Data].options if option.name in _READING),
        ],
    ),
)
def import_file(
    session: Session, statement: tree.Import, names: str | None = None, **options: Any
) -> None:
    written = statement.path
    path = session.files.locate(written.value, written.span)
    try:
        if _is_table(session, path, bool(options)):
            if names:
                problem = Message("a table has no labels, so it takes no `names`")
                raise CausalError("unknown-option", problem, Message("remove it"))
            return table_imports.import_table(session, path, **options)
        if options:
            problem = Message(
                "{option} is an option for a table, and this is a graph", option=min(options)
            )
            raise CausalError("unknown-option", problem, Message("remove it"))
        ending = ending_of(
            graph_files.plain_name(written.value),
            graph_files.ENDINGS,
            lambda ending: Message("cannot import a {ending} file", ending=ending),
        )
        source = graph_files.read_text(session.files.for_reading(path))
        session.files.protect(path)
    except CausalError as error:
        if path.suffix.lower() == ".causal":
            error.advice = Message("write {word} {file}", word="include", file=written.span.text)
        raise error.at(written.span) from None
    form = graph_files.format_of(source, ending)
    if form == "bif":
        return mechanism_files.import_bif(session, source)
    imported = graph_files.read_graph(source, form).finish(labels_as_names=names == "labels")
    model = session.model
    model.extend(imported.names, imported.directed, imported.bidirected)
    for vertex in imported.described:
        _describe(model, vertex)
    for note in imported.notes:
        session.notify(note)
    return None


def _is_table(session: Session, path: Path, has_table_options: bool) -> bool:
    ending = Path(graph_files.plain_name(path.name)).suffix.lower()
    if ending != ".txt":
        return ending in _TABLE_ENDINGS or (has_table_options and ending not in graph_files.ENDINGS)
    if has_table_options:
        return True
    first_line = (
        graph_files.read_text(session.files.for_reading(path)).text.lstrip().partition("\n")[0]
    )
    is_header = re.fullmatch(r"""[\w\s,;|"'.]*""", first_line)
    return bool(is_header and table_imports.edge_columns(re.findall(r"\w+", first_line)))


@question(
    "export",
    Message("Write the graph, the whole model or its data to a file."),
    parameters=[Parameter("FILE", TEXT._replace(completes="file"))],
    options=[Option("data", TRUTH, Message("For .causal: false leaves the model's table out."))],
    details=Message(
        "The ending tells the format. The graph as a picture: .svg, .png, .pdf, .tex (TikZ); for "
        "other tools: .dagitty, .dot, .mmd. The whole model: .causal. A network with its tables: "
        ".bif. The data: .csv, .parquet. The file must be below the program's folder or the "
        "working folder, and must not be one that the model has read. It is written whole or not "
        "at all."
    ),
    example='age -> {t, y}\nt -> y\nexport("graph.svg")\nexport("graph.dagitty")',
    section="pictures",
    in_rules=False,
)
def export(session: Session, file: str, data: bool | None = None) -> Result:
    ending = ending_of(
        file, _ENDINGS, lambda ending: Message("cannot export a {ending} file", ending=ending)
    )
    path = session.files.output(file, session.place)
    if data is not None and ending != ".causal":
        message = Message("only a .causal file has the option data")
        raise CausalError("unknown-option", message, Message("remove it"))
    if ending == ".causal":
        content = _write_program(session, file, path, data is not False)
    elif ending == ".bif":
        session.files.write(path, mechanism_files.bif_text(session.model).encode())
        content = Message("the graph and its probability tables")
    elif ending in _TABLES:
        content = _write_data(session, path)
    else:
        diagram = diagram_of(session.model)
        save(session, diagram, file)
        content = Message("the graph, {size}", size=size_in_words(diagram))
    answer = Message("Wrote {file}: {content}", file=file, content=content)
    return Result(file, lambda: [Text(answer, "answer")], {"file": str(path)})


def _describe(model: Model, vertex: Vertex) -> None:
    name, graph = vertex.name, model.graph
    if vertex.latent or vertex.selected:
        latent = vertex.latent or name in graph.latent
        selected = vertex.selected or name in graph.selected
        if latent and selected:
            message = Message("{name:name} cannot be both latent and selected", name=name)
            hint = Message("keep the selected mark alone: a selected variable needs no column")
            raise CausalError("conflict", message, hint)
        model.mark(name, latent, selected)
    if vertex.type:
        model.journal.put(model.types, name, vertex.type)
    if attributes := attributes_of(vertex):
        model.journal.put(model.attributes, name, model.attributes.get(name, {}) | attributes)


def _write_data(session: Session, path: Path) -> Message:
    """A simulation knows its latent variables, but a table for others to analyse must not."""
    table = table_of(session)
    hidden = session.model.graph.latent.intersection(table.names) if table.origin else set()
    with session.files.writing(path) as draft:
        writing.write_table(table, draft, without=hidden)
    content = Message("the data, {n:# row|# rows}", n=table.size)
    if table.counted:
        content = Message("the data, {n:# unit|# units}", n=table.size)
    if options := writing.options_to_read(table, hidden):
        if table.counted:
            options["counts"] = Symbol(str(options["counts"]))
        clause = model_text.with_clause(options).strip()
        content = Message("{content} (read it `{clause}`)", content=content, clause=clause)
    if hidden:
        return Message("{content}, without the latent {names:names}", content=content, names=hidden)
    return content


def _write_program(session: Session, file: str, path: Path, with_data: bool) -> Message:
    """Rows that no statement can give again, such as a data frame's, are saved beside the file."""
    data = model_text.data_statement(session, path.parent) if with_data else ""
    if data is not None or not has_data(session):
        session.files.write(path, model_text.declarations(session, data or "").encode())
        return Message("the model") if with_data else Message("the model, without its data")

    table = table_of(session).source.table(recipe.Recipe(), session.cluster)
    endings = chain([".data.parquet"], (f".data{number}.parquet" for number in count(2)))
    beside = next(p for p in map(path.with_suffix, endings) if _is_free(session, p))
    options = writing.options_to_read(table)
    text = model_text.declarations(session, model_text.reading(beside, options, path.parent))
    with session.files.writing(beside) as draft:
        writing.write_table(table, draft, signed=True)
    session.files.write(path, text.encode())
    return Message("the model, with its data in {file}", file=Path(file).with_name(beside.name))


def _is_free(session: Session, path: Path) -> bool:
    """The user did not choose the name, so only an earlier export's rows may make way."""
    if session.files.has_read(path):
        return False
    return not os.path.lexists(path) or (not path.is_symlink() and writing.is_signed(path))
