"""The `causal` command. Each front end is loaded only when it is asked for."""

import argparse
import atexit
import gc
import gettext
import io
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from causalang import __version__
from causalang.dsl.errors import CausalError
from causalang.dsl.files import decode_source, names_notes, read_stream, require_file
from causalang.dsl.source import Source
from causalang.frontends import examples, kernel, lsp, notes, render, repl
from causalang.frontends.console import Console, JsonConsole, QuietConsole, watch_progress
from causalang.frontends.grading import command as grading
from causalang.frontends.web import site
from causalang.grammar import recovery
from causalang.interpreter.dispatch import Event, as_causal_error
from causalang.interpreter.interpreter import Interpreter
from causalang.interpreter.sandbox import Sandbox
from causalang.messages import Message, Prose, languages, speaking

Job = Callable[[argparse.Namespace], bool]  # whether all went well

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals
_KEPT_FOR_REUSE = 30_000_000  # bytes


def main() -> int:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console that is not UTF-8
    chosen = _language_option().parse_known_args(namespace=argparse.Namespace(lang=None))[0]
    language = chosen.lang or languages.default_language()
    if language != "en":  # for the words of argparse itself
        os.environ["LANGUAGE"] = language
        gettext.bindtextdomain(gettext.textdomain(languages.DOMAIN), languages.CATALOGUES)
    with speaking(language):
        return _do_job(_parser().parse_args(namespace=chosen))


def _do_job(arguments: argparse.Namespace) -> int:
    # A large file is many small objects, and none is garbage. But a Ctrl+C that falls in a long
    # collection is lost in the finaliser of a prompt's event loop, so the REPL collects as usual.
    if arguments.job is not _repl:
        gc.set_threshold(100_000)
    # Once glibc has freed so large a piece, it keeps smaller ones for reuse. Otherwise each batch
    # of a file is given fresh pages, which costs more than to read it.
    bytes(_KEPT_FOR_REUSE)
    atexit.register(gc.freeze)  # a last collection would only delay the exit
    if sys.stderr.isatty():
        watch_progress()
    try:
        return 0 if arguments.job(arguments) else 1
    except KeyboardInterrupt:
        print(Message("interrupted"), file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        with suppress(OSError):
            Console().show(as_causal_error(error))
        return 1
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Or Python would try it again at its exit, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            if not stream.closed:  # the language server closes its own
                stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _language_option() -> argparse.ArgumentParser:
    """It is read first, since the other options' help is in that language."""
    parser = argparse.ArgumentParser(prog="causal", add_help=False)
    parser.add_argument(
        "--lang",
        type=lambda tag: languages.language_of(tag) or tag,
        choices=languages.languages(),
        default=argparse.SUPPRESS,  # so that it may stand before or after the command
        help=str(Message("the language of all prose (default: CAUSAL_LANG, or the locale's)")),
    )
    return parser


def _parser() -> argparse.ArgumentParser:
    about = Message("A small language for causal inference. With no command, it starts the REPL.")
    shared = [_language_option()]
    parser = argparse.ArgumentParser(prog="causal", description=str(about), parents=shared)
    about, version = Message("show program's version number and exit"), f"causalang {__version__}"
    parser.add_argument("--version", action="version", version=version, help=str(about))
    parser.set_defaults(job=_repl, file=None, data=None, scheduler=None)
    commands = parser.add_subparsers(metavar="COMMAND")

    def command(name: str, job: Job, summary: Message) -> Callable[..., None]:
        """Gives the function that adds an argument to the new command."""
        added = commands.add_parser(name, help=str(summary), parents=shared)
        added.set_defaults(job=job)

        def add(names: str, about: Prose | None = None, **settings: Any) -> None:
            added.add_argument(*names.split(), help=str(about) if about else None, **settings)

        return add

    run = command("run", _run, Message("run a file and print its answers"))
    run("file", Message("a .causal file, Markdown notes, or - for standard input"), metavar="FILE")

    about = Message("run files and report only errors, failed asserts and notices")
    check = command("check", _check, about)
    check("files", Message("a .causal file or Markdown notes"), metavar="FILE", nargs="+")

    write = command("render", _render, Message("write Markdown notes with their answers in place"))
    write("file", metavar="NOTES.md", type=Path)
    about = Message("OUT.html or OUT.md (default: NOTES.html)")
    write("-o --output", about, metavar="OUT", type=_output_path)  # not prose
    about = Message("write it again whenever the notes or their files change")
    write("--watch", about, action="store_true")

    grade = command("grade", _grade, Message("mark students' files against a key"))
    grade("key", Message("a file whose asserts are the points"), metavar="KEY", type=Path)
    grade("files", Message("a student's file, or a folder of them"), metavar="FILE", nargs="+")
    about = Message("write a table of the marks")
    grade("-o --output", about, metavar="MARKS.csv", type=_table_path)  # not prose
    about = Message("write each student's feedback in this folder")
    grade("--feedback", about, metavar="DIR", type=Path)
    about = Message("for the teacher: print the full reasons, which show the key")
    grade("--why", about, action="store_true")
    about = Message(
        "the processor time for a file, and for each statement of the key (default: 10)"
    )
    grade("--seconds", about, metavar="N", type=_positive, default=10)
    about = Message("the memory for a file (default: 2000)")
    grade("--memory", about, metavar="MB", type=_positive, default=2000)

    web = command("site", _site, Message("write a playground and live notes, for any web host"))
    web("folder", metavar="DIR", type=Path)
    about = Message("Markdown notes (default: the course)")
    web("notes", about, metavar="NOTES.md", nargs="*", type=Path)

    ask = command("repl", _repl, Message("ask questions one at a time"))
    ask("file", Message("a file to run first"), metavar="FILE", nargs="?")

    for add in (run, grade):
        add("--json", Message("print one JSON object a line"), action="store_true")
    for add in (write, web):
        about = Message("the students' copy: leave out every solution")
        add("--no-solutions", about, dest="solutions", action="store_false")
    for add in (run, check, write, ask, grade):
        about = Message("a table to use in place of the file's `data`")
        add("--data", about, metavar="TABLE", type=Path)
    for add in (run, check, write, ask):
        add("--scheduler", Message("a Dask scheduler to compute on"), metavar="ADDRESS")

    about = Message("write the examples and the course to a folder")
    command("examples", _examples, about)("folder", metavar="DIR", type=Path)

    editors = command("lsp", _lsp, Message("serve an editor, on standard input and output"))
    editors("--stdio", argparse.SUPPRESS, action="store_true")  # clients add it

    jupyter = command("kernel", _kernel, Message("set up the Jupyter kernel"))
    jupyter("action", choices=["install"])
    about = Message("for this Python environment, not this user")
    jupyter("--sys-prefix", about, action="store_true")
    return parser


def _positive(written: str) -> float:
    with suppress(ValueError):
        if float(written) > 0:
            return float(written)
    raise argparse.ArgumentTypeError(Message("a number above 0 is needed"))


def _table_path(written: str) -> Path:
    if not written.lower().endswith(".csv"):
        raise argparse.ArgumentTypeError(Message("the name must end in .csv"))
    return Path(written)


def _output_path(written: str) -> Path:
    if not written.lower().endswith((".html", ".htm", ".md")):
        raise argparse.ArgumentTypeError(Message("the name must end in .html or .md"))
    return Path(written)


def _interpreter(arguments: argparse.Namespace) -> Interpreter:
    interpreter = Interpreter(client=arguments.scheduler, language=arguments.lang)
    if arguments.data:
        interpreter.use_data(arguments.data, override=True)
    return interpreter


def _events(name: str, arguments: argparse.Namespace, dry: bool = False) -> Iterator[Event]:
    try:
        interpreter = _interpreter(arguments)
        if name == "-":
            source = decode_source(read_stream(sys.stdin.buffer, Message("the input")), "<stdin>")
        else:
            source = interpreter.session.files.read(Path(name))
        document = notes.Notes(source) if names_notes(name) else None
        if dry and (mistakes := _syntax_errors(source, document, interpreter)):
            yield from mistakes
            return
        with interpreter.session.files.dry_run() if dry else nullcontext():
            yield from document.run(interpreter) if document else interpreter.execute(source)
    except (CausalError, OSError) as error:
        yield as_causal_error(error)


def _syntax_errors(
    source: Source, document: "notes.Notes | None", interpreter: Interpreter
) -> list[CausalError]:
    if document is None:
        return recovery.syntax_errors(source)
    with speaking(None if interpreter.language_is_chosen else document.language):
        return [error for code in document.programs for error in recovery.syntax_errors(code)]


def _run(arguments: argparse.Namespace) -> bool:
    return (JsonConsole() if arguments.json else Console()).show_all(
        _events(arguments.file, arguments)
    )


def _check(arguments: argparse.Namespace) -> bool:
    events = (event for name in arguments.files for event in _events(name, arguments, dry=True))
    return QuietConsole().show_all(events)


def _grade(arguments: argparse.Namespace) -> bool:
    grading.grade_class(arguments)
    return True


def _render(arguments: argparse.Namespace) -> bool:
    require_file(arguments.file)
    if arguments.watch:
        Console().say(Message("watching {file}; Ctrl+C stops", file=arguments.file))
        render.watch(arguments.file, lambda: _render_once(arguments)[1])
    return _render_once(arguments)[0]


def _render_once(arguments: argparse.Namespace) -> tuple[bool, list[Path]]:
    """Whether all went well, and the files that were read."""
    interpreter = _interpreter(arguments)
    events = render.render(interpreter, arguments.file, arguments.output, arguments.solutions)
    succeeded = Console().show_all(events)
    output = arguments.output or render.default_output(arguments.file)
    failure = Message("{output} was not written", output=output)
    Console().say(Message("wrote {output}", output=output) if succeeded else failure)
    return succeeded, interpreter.session.files.inputs()


def _site(arguments: argparse.Namespace) -> bool:
    console, folder = Console(), arguments.folder
    made = site.Site(examples.shipped(), arguments.solutions, arguments.lang, console.say)
    if not console.show_all(made.build(folder, arguments.notes)):
        console.say(Message("{output} was not written", output=folder))
        return False
    console.say(Message("wrote {output}", output=folder))
    command = f"python -m http.server -b localhost -d {shlex.quote(str(folder))}"  # not prose
    console.say(Message("copy it to any web host, or try it with: {command}", command=command))
    return True


def _repl(arguments: argparse.Namespace) -> bool:
    repl.start(_interpreter(arguments), arguments.file)
    return True


def _lsp(arguments: argparse.Namespace) -> bool:
    lsp.server.serve(arguments.lang)
    return True


def _kernel(arguments: argparse.Namespace) -> bool:
    folder = kernel.install(arguments.sys_prefix)
    Console().say(Message("installed the kernel causal in {folder}", folder=folder))
    return True


def _examples(arguments: argparse.Namespace) -> bool:
    """A file that is there already may hold the user's work, so it is kept."""
    folder, files = arguments.folder, examples.in_language(languages.default_language())
    new = [name for name in files if not os.path.lexists(folder / name)]
    for name in new:
        Sandbox().write(folder / name, files[name])
    done = Message("wrote {n:# file|# files} to {folder}", n=len(new), folder=folder)
    if kept := len(files) - len(new):
        done = Message("{done}, and left {n} that were there already", done=done, n=kept)
    Console().say(done)
    guide, example = folder / "README.md", folder / "nhefs.causal"
    Console().say(
        Message("start with {guide}, or: causal run {example}", guide=guide, example=example)
    )
    return True
