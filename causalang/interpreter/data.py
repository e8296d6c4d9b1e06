"""A model's table. The libraries that read it are loaded only when one is used."""

import os
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalang.data import cells, formula, readers, recipe, trials, typed
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.lineage import Lineage
from causalang.interpreter.model import Model
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import current_source
from causalang.lazy import np
from causalang.messages import Message

if TYPE_CHECKING:
    from causalang.data.table import DataSource, DataTable

UNWEIGHTED = Message("These are the sampled rows, without their weights. `estimate` uses those.")


def use_table(session: Session, table: object, **options: Any) -> "DataSource":
    """Binds a frame, a typed table, a file or a pattern of files to the current model."""
    source = open_table(session, table, options)
    set_source(session, source)
    return source


def set_source(session: Session, source: "DataSource") -> None:
    model = session.model
    if source.origin is not None and model.data is not None and model.data.origin is None:
        _unbind(session, model.bindings.keys() & source.names)
    session.journal.assign(model, "data", source)
    model.changed()


def has_data(session: Session) -> bool:
    return session.model.data is not None or session.data_override is not None


def table_of(session: Session) -> "DataTable":
    """The current model's table, with its bindings, filters and types, and its selected rows."""
    return session.model.derived("table", lambda: _selected_rows(session))


def unweighted_table(session: Session, question: str) -> "DataTable":
    """For a question whose method cannot honour sampling weights."""
    if (table := table_of(session)).weighted:
        problem = Message("{name} cannot honour sampling weights", name=question)
        hint = Message("to ask about the sampled rows as they are, leave `weights` out of `data`")
        raise CausalError("weights", problem, hint)
    return table


def table_before_selection(session: Session) -> "DataTable":
    """For `bind` and `keep`, which may yet make sense of a selected variable's column."""
    return session.model.derived("unselected", lambda: _build(session))


def recipe_of(model: Model, claimed: frozenset[str] = frozenset()) -> "recipe.Recipe":
    def predict(table: "DataTable", written: tree.Expr, is_chance: bool) -> "np.ndarray":
        return formula.fitted_values(table, written, is_chance)

    return recipe.Recipe(
        dict(model.bindings), model.own_filters, dict(model.types), claimed, predict
    )


def _unbind(session: Session, names: set[str]) -> None:
    """A simulation gives these variables itself, so how they came from a file no longer applies."""
    if not names:
        return
    model = session.model
    for name in names:
        session.journal.drop(model.bindings, name)
        session.journal.drop(model.bound, name)
    renewed: dict[Lineage, Lineage] = {}
    for old in sorted([*model.bound.values(), *model.kept.values()], key=attrgetter("order")):
        reads = {n: renewed.get(read, read) for n, read in old.reads.items() if n not in names}
        if reads != old.reads:
            earlier = [kept for kept in model.kept.values() if kept.order < old.order]
            new = Lineage.of(old.name, old.written, reads, tuple(kept.value for kept in earlier))
            renewed[old] = replace(new, order=old.order)
            model.enter(renewed[old])
    session.notify(
        Message("the simulation takes the place of `bind` for {names:names}", names=names)
    )


def _build(session: Session) -> "DataTable":
    if not has_data(session):
        hint = Message(
            'name a table first, as in data "table.csv", or draw one with `simulate 1000`'
        )
        raise CausalError("no-data", Message("this model has no data"), hint)
    model = session.model
    source: DataSource = current_source(model) or _stand_in(session)
    claimed = frozenset(n for n in source.names if n in model.graph and n not in model.bindings)
    return source.table(recipe_of(model, claimed), session.cluster)


def _selected_rows(session: Session) -> "DataTable":
    """The graph takes a selected variable as held fixed, so its column must not vary."""
    model, table = session.model, table_before_selection(session)
    filters = []
    for column in table.columns(filter(table.has, sorted(model.graph.selected))):
        name = column.name
        if len(column.levels) == 1 and not column.missing:
            continue
        if column.is_text or not column.levels or not set(column.levels) <= {0, 1}:
            problem = Message(
                "{name:name} is selected, but its column varies, and does not say yes or no",
                name=name,
            )
            hint = Message(
                "`keep` the rows of one value; or, if the sample was already chosen by it, give it "
                "a "
                "selected effect: {name:name} -> sampled; selected sampled",
                name=name,
            )
            raise CausalError("selection", problem, hint)
        filters.append(tree.equals(model.bindings.get(name, tree.Name(name)), 1))
    if not filters:
        return table
    selected = replace(table.recipe, filters=(*table.recipe.filters, *filters))
    return table.source.table(selected, session.cluster)


def _stand_in(session: Session) -> "DataSource":
    """The table for a model that names none, opened once however the model changes."""
    engines = session.model.engines
    if "stand-in" not in engines or engines["stand-in"][0] is not session.data_override:
        engines["stand-in"] = session.data_override, open_table(session, session.data_override, {})
    return engines["stand-in"][1]  # type: ignore[no-any-return]


def open_table(session: Session, table: object, options: dict[str, Any]) -> "DataSource":
    """A frame, a file or a pattern of files, which nothing will write over."""
    tallies = {name: options[name] for name in ("trials", "successes") if name in options}
    how = cells.ReadOptions(
        **{name: options[name] for name in options.keys() - {*tallies, "weights"}}
    )
    if tallies and (len(set(tallies.values())) < 2 or how.counts):
        problem = Message(
            "`trials` and `successes` name two columns, and take the place of `counts`"
        )
        raise CausalError(
            "arguments", problem, Message("write with trials = visits, successes = buys")
        )
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        place = session.files.for_reading(path)
        try:
            files = session.files.with_shadows(place, readers.files_of(place))
        except CausalError:
            if not (files := session.files.with_shadows(place, [])):
                raise
        for file in (path, *files):
            session.files.protect(file)
        source = readers.open_files(place, files, how, session.cluster, session.notify)
        source.reading = path, options
    elif isinstance(table, tree.TypedTable):
        source = typed.open_typed(table.text, how, session.notify)
        source.reading = table, options
    else:
        source = readers.open_frame(table, how, session.cluster)
    source.notify = session.notify
    source = trials.TrialsSource(source, **tallies) if tallies else source
    if "weights" in options:
        source.weights = source.column_of(options["weights"])
        if source.weights in (*source.tallies, *source.matches(how.counts or "")):
            problem = Message("{name:name} cannot be both counts and weights", name=source.weights)
            hint = Message(
                "`counts` says how many units a row holds, and `weights` how much a sampled unit "
                "counts"
            )
            raise CausalError("arguments", problem, hint)
    return source
