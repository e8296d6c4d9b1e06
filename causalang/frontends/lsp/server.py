"""The requests of the Language Server Protocol. Only `causal.graph` runs any statement."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from causalang import __version__
from causalang.display.markdown import as_markdown
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Code
from causalang.dsl.errors import CausalError, Correction
from causalang.dsl.source import Span
from causalang.frontends import completion
from causalang.frontends.lsp import renaming
from causalang.frontends.lsp.mentions import DEFINITION, Mention, mentions, spans_of, tokens_in
from causalang.frontends.lsp.program import ProgramFile
from causalang.frontends.lsp.workspace import Files
from causalang.interpreter.dispatch import as_causal_error
from causalang.interpreter.registry import QUESTIONS
from causalang.messages import Message, speaking
from causalang.messages.languages import default_language, language_of
from causalang.stdlib.help import show_help

T = TypeVar("T")

_PAUSE = 0.002  # seconds, in which changes that are waiting overtake the one being checked
_MOST_DEFINITIONS_SHOWN = 8


class Server(LanguageServer):
    chosen_language: str | None = None  # by --lang, which beats the front matter of notes
    language = "en"

    def report_server_error(self, error: Exception, source: object) -> None:
        """A refusal is the answer to its request, and needs no second window."""
        if not isinstance(error, JsonRpcException):
            super().report_server_error(error, source)  # type: ignore[arg-type]


# Whole texts, since pygls applies a partial change by Python's idea of a line, not the protocol's.
server = Server("causal", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)


def serve(language: str | None) -> None:
    server.chosen_language, server.language = language, default_language()
    server.start_io()


@server.feature(types.INITIALIZE)
def take_editor_language(params: types.InitializeParams) -> None:
    if params.locale and not (server.chosen_language or os.environ.get("CAUSAL_LANG")):
        server.language = language_of(params.locale) or server.language


@contextmanager
def _opened(uri: str) -> Iterator[tuple[Files, ProgramFile]]:
    """Inside, prose is in the file's language, and an error is the answer to the request."""
    files = Files(server.workspace)
    program = files.program(uri)
    with speaking(server.chosen_language or program.language or server.language):
        try:
            yield files, program
        except CausalError as error:
            failed = types.LSPErrorCodes.RequestFailed.value
            raise JsonRpcException(str(error.problem), failed) from None


class CursorInFile(NamedTuple):
    files: Files
    program: ProgramFile
    span: Span

    @property
    def typed(self) -> str:
        return self.span.source.text[: self.span.start]

    def mention(self) -> tuple[Mention | None, list[Mention]]:
        """The one at the cursor, and all that are like it. A name never declared has none."""
        every, (source, at, _) = mentions(self.program.checked.statements), self.span
        here = [m for m in every if m.span.source is source and m.span.start <= at <= m.span.end]
        return (here[-1], list(filter(here[-1].is_like, every))) if here else (None, [])


Handler = Callable[..., T | None]


def at_cursor(method: str, options: object = None) -> Callable[[Handler[T]], Handler[T]]:
    """Registers a handler of a `CursorInFile` and the request. Outside code there is no answer."""

    def register(answer: Handler[T]) -> Handler[T]:
        @server.feature(method, options)
        def handle(params: types.TextDocumentPositionParams) -> T | None:
            with _opened(params.text_document.uri) as (files, program):
                span = program.cursor(files.place(program, params.position))
                return answer(CursorInFile(files, program, span), params) if span else None

        return answer

    return register


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
async def check_changed(
    params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams,
) -> None:
    await asyncio.sleep(_PAUSE)
    uri, version = params.text_document.uri, params.text_document.version
    if server.workspace.get_text_document(uri).version == version:
        _publish(uri)
        _check_includers(but=uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def forget_closed(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
    _check_includers()


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def check_after_change_on_disk(_: types.DidChangeWatchedFilesParams) -> None:
    _check_includers()


def _check_includers(but: str | None = None) -> None:
    for document in list(server.workspace.text_documents.values()):
        if document.uri != but and "include" in document.source:
            _publish(document.uri)


def _publish(uri: str) -> None:
    with _opened(uri) as (files, program):
        found = [_diagnostic(files, error) for error in program.errors]
    version = server.workspace.get_text_document(uri).version
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))


def _diagnostic(files: Files, error: CausalError) -> types.Diagnostic:
    assert error.span
    return types.Diagnostic(
        files.range(error.span),
        "\n".join(map(str, [error.problem, *error.hint_lines])),
        types.DiagnosticSeverity.Error,
        code=error.code,
        source="causal",
    )


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
)
def quick_fixes(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, asked, actions = params.text_document.uri, params.range, []
    with _opened(uri) as (files, program):
        for error in program.errors:
            fix, diagnostic = error.advice, _diagnostic(files, error)
            if not (isinstance(fix, Correction) and fix.span and files.is_in_place(fix.span)):
                continue
            if asked.start.line <= diagnostic.range.start.line <= asked.end.line:
                edit = types.WorkspaceEdit({uri: [types.TextEdit(files.range(fix.span), fix.text)]})
                is_under_cursor = diagnostic.range.start <= asked.start <= diagnostic.range.end
                kind = types.CodeActionKind.QuickFix
                actions.append(
                    types.CodeAction(str(fix), kind, [diagnostic], is_under_cursor, edit=edit)
                )
    return sorted(actions, key=lambda action: not action.is_preferred)


@at_cursor(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[*'("/`']))
def complete(cursor: CursorInFile, _: object) -> types.CompletionList:
    source, at, _ = cursor.span
    session = cursor.program.checked_until(cursor.span).session
    suggestions = completion.suggest(session, cursor.typed, source.folder)
    items = []
    for rank, (text, replaces, about) in enumerate(suggestions):
        typed = Span(source, at - replaces, at)
        items.append(
            types.CompletionItem(
                text,
                detail=str(about),
                sort_text=f"{rank:04}",
                filter_text=text if typed.text.startswith("`") else text.lstrip("`"),
                text_edit=types.TextEdit(cursor.files.range(typed), text),
            )
        )
    return types.CompletionList(len(items) >= completion.MAX_SUGGESTIONS, items)


@at_cursor(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions([*"([,|"]))
def show_signature(cursor: CursorInFile, _: object) -> types.SignatureHelp | None:
    usage, _, about = (completion.usage_at(cursor.typed) or "").partition("    ")
    return types.SignatureHelp([types.SignatureInformation(usage, about)]) if usage else None


@at_cursor(types.TEXT_DOCUMENT_HOVER)
def hover(cursor: CursorInFile, _: object) -> types.Hover | None:
    """For a name of the program, the statements that declare it; for any other word, its help."""
    here, alike = cursor.mention()
    blocks: list[Block]
    if here and any(mention.standing for mention in alike):
        stated = dict.fromkeys(mention.statement.text for mention in alike if mention.standing)
        shown = list(stated)[:_MOST_DEFINITIONS_SHOWN]
        blocks = [Code("\n".join(shown + ["..."] * (len(stated) > len(shown))))]
        word = here.span
    elif found := _word_at(cursor.span):
        word = found
        try:
            session = cursor.program.checked.session
            blocks = list(show_help(session, tree.Name(word.text)).report())
        except CausalError:
            return None
    else:
        return None
    content = types.MarkupContent(types.MarkupKind.Markdown, as_markdown(blocks))
    return types.Hover(content, cursor.files.range(word))


def _word_at(cursor: Span) -> Span | None:
    source, at = cursor.source, cursor.start
    row = source.locate(at)[0]
    for _, span in tokens_in(source.span_of_rows(row, row)):
        if span.start <= at <= span.end and span.text.isidentifier():
            return span
    return None


@at_cursor(types.TEXT_DOCUMENT_DEFINITION)
def go_to_definition(cursor: CursorInFile, _: object) -> list[types.Location]:
    """Each statement that defines the name, or else the first that brings it in."""
    alike = cursor.mention()[1]
    found = [m for m in alike if m.standing == DEFINITION] or [m for m in alike if m.standing][:1]
    return _locations(cursor.files, spans_of(found))


@at_cursor(types.TEXT_DOCUMENT_REFERENCES)
def find_references(cursor: CursorInFile, _: object) -> list[types.Location]:
    if not (here := cursor.mention()[0]):
        return []
    programs = renaming.sharing(here, cursor.program, cursor.files.includers(cursor.program))
    return _locations(cursor.files, renaming.references(here, programs))


def _locations(files: Files, spans: list[Span]) -> list[types.Location]:
    return [types.Location(files.uri(span), files.range(span)) for span in spans]


def _to_rename(cursor: CursorInFile) -> Mention:
    here, alike = cursor.mention()
    is_declared = any(mention.standing for mention in alike)
    if not here or (not is_declared and (here.sort == "model" or here.name in QUESTIONS)):
        raise CausalError("rename", Message("only a name of the program's own can be renamed"))
    return here


@at_cursor(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(cursor: CursorInFile, _: object) -> types.Range:
    return cursor.files.range(_to_rename(cursor).span)


@at_cursor(types.TEXT_DOCUMENT_RENAME, types.RenameOptions(prepare_provider=True))
def rename(cursor: CursorInFile, params: types.RenameParams) -> types.WorkspaceEdit:
    files, program, target = cursor.files, cursor.program, _to_rename(cursor)
    programs = renaming.sharing(target, program, files.includers(program))
    spelling = renaming.new_spelling(target, params.new_name, programs)
    changes: dict[str, list[types.TextEdit]] = {}
    for span in renaming.references(target, programs):
        is_inline = any(
            span.source is part.source and part.is_inline
            for each in programs
            for part in each.parts
        )
        if not files.is_in_place(span) or (is_inline and "`" in spelling):
            problem = Message("the name cannot be changed in line {line}", line=span.line)
            raise CausalError("rename", problem)
        changes.setdefault(files.uri(span), []).append(types.TextEdit(files.range(span), spelling))
    if caution := renaming.caution(target, spelling, programs):
        server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, str(caution)))
    return types.WorkspaceEdit(changes)


@server.thread()
@server.command("causal.graph")
def draw_graph(uri: str, line: int) -> dict[str, str]:
    """`svg`, the graph of the model at a line that is counted from 0; or else `error`."""
    with _opened(uri) as (_, program):
        try:
            return {"svg": program.graph_svg(line)}
        except Exception as error:
            return {"error": str(as_causal_error(error))}
