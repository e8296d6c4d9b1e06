"""Writes what each example of the manual prints into the `output` block right below it.

    python -m tools.outputs [PAGE ...]

An example is a `causal`, `python` or `sh` block. A block marked `title="key.causal"` is first saved
under that name, for the commands to read. An `output` block marked `only="ATE|Rows"` shows just the
entries that start so, with `...` for the rest.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from causalang import CausalError, Interpreter
from causalang.frontends.notes import Notes
from causalang.interpreter.session import Notice

ROOT = Path(__file__).resolve().parent.parent


def pages():
    every = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
    return [page for page in every if "```output" in page.read_text(encoding="utf-8")]


def with_outputs(page):
    """The page's text. It runs in a copy of the project, since an example may write files."""
    language = "zh" if ".zh." in page.name else "en"
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        copy = page.resolve().relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(page, copy)
        interpreter = Interpreter(language=language)
        notes = Notes(interpreter.session.files.read(copy))
        list(notes.run(interpreter))
        outputs = list(_outputs(notes, language))
    lines = list(notes.source.lines)
    for block, text in reversed(outputs):
        start, end = block.map
        lines[start + 1 : end - 1] = [line.rstrip() for line in text.strip("\n").split("\n")]
    return "\n".join(lines)


def _outputs(notes, language):
    """Each `output` block, with the text that belongs in it."""
    events = {id(cell.token): cell.events for cell in notes.cells}
    namespace = {}
    for example, below in pairwise(notes.tokens):
        if name := _attribute(example, "title"):
            Path(name).write_text(example.content, encoding="utf-8")
        if not below.info.startswith("output"):
            continue
        if example.info == "sh":
            text = _run_commands(example.content, language)
        elif example.info == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(example.content, namespace)  # noqa: S102
            text = printed.getvalue()
        else:
            text = "\n\n".join(map(_shown, events[id(example)]))
        only = _attribute(below, "only")
        yield below, _excerpt(text, tuple(only.split("|"))) if only else text


def _attribute(block, name):
    found = re.search(rf'\b{name}="(.*?)"', block.info)
    return found and found[1]


def _run_commands(commands, language):
    causal = f'causal() {{ {shlex.quote(sys.executable)} -u -m causalang "$@"; }}'
    return subprocess.run(
        ["sh", "-c", f"{causal}\n{commands}"],
        env=os.environ | {"PYTHONPATH": str(ROOT), "CAUSAL_LANG": language, "NO_COLOR": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ).stdout


def _shown(event):
    """An error or a notice comes without its place, which every edit of the page would move."""
    if isinstance(event, Notice):
        event = event._replace(span=None)
    elif isinstance(event, CausalError):
        event.span = None
    return str(event)


def _excerpt(text, starts):
    """An entry is a line, with the indented ones below it."""
    entries = re.split(r"\n(?! )", text)
    for start in starts:
        if not any(entry.startswith(start) for entry in entries):
            raise ValueError(f"no line starts with {start!r} in:\n{text}")
    runs = groupby(entries, lambda entry: not entry or entry.startswith(starts))
    return "\n".join("\n".join(run) if kept else "..." for kept, run in runs)


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or pages():
        path.write_text(with_outputs(path), encoding="utf-8")
