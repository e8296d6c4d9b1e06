"""What a site's pages load: their own code, Pyodide, the libraries and this package.

npm and pip fetch what is pinned here and in `page/package.json`, once, into the user's cache.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from causalang.dsl.errors import CausalError
from causalang.dsl.files import name_by_content
from causalang.frontends.page import MATHS_FONT, page_style
from causalang.messages import Message

WHEELS = (
    "lark==1.3.1",
    "latex2mathml==3.81.1",
    "mpmath==1.3.0",
    "networkx==3.6.1",
    "numpy==2.6.0",
    "opt_einsum==3.4.0",
    "platformdirs==4.16.0",
    "pygments==2.21.1",
    "sympy==1.14.0",
    "wcwidth==0.2.14",
)
_FOR_PYODIDE = ("--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14")
_FROM_PYODIDE = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm")
_LINES_OF_OUTPUT_SHOWN = 8

_HERE = Path(__file__).parent
_PACKAGE, _PAGE = _HERE.parent.parent, _HERE / "page"


def runtime_files(say: Callable[[Message], None]) -> dict[str, bytes]:
    """By their names in the site's own folder."""
    fetched = _fetched(say)
    with tempfile.TemporaryDirectory(dir=fetched) as scratch:  # where Node finds the packages
        work, output = Path(scratch), Path(scratch, "output")
        shutil.copytree(fetched / "output", output)
        _copy_page(work)
        (work / "notes.css").write_text(page_style(), encoding="utf-8")
        shutil.copy(MATHS_FONT, work)
        unused = shutil.ignore_patterns("__pycache__", "page", "fonts", "examples", "*.po")
        shutil.copytree(_PACKAGE, work / "package/causalang", ignore=unused)
        shutil.move(work / "package/causalang/frontends/web/scipy", work / "package")
        _run([_tool("node"), "build.mjs", "package", str(fetched / "libraries")], work)
        shutil.copy(_HERE / "startup.py", output / "startup.py.txt")  # some hosts run a .py
        for name in _FROM_PYODIDE:
            shutil.copy(fetched / "node_modules/pyodide" / name, output)
        files = {file.name: file.read_bytes() for file in output.iterdir()}
    lock = json.loads((fetched / "node_modules/pyodide/pyodide-lock.json").read_bytes())
    files["pyodide-lock.json"] = json.dumps(lock | {"packages": {}}).encode()  # none is served
    return files | {"licences.txt": _licences(fetched / "node_modules")}


def _fetched(say: Callable[[Message], None]) -> Path:
    """The cache's folder for these pins. It appears whole or not at all."""
    recipe = [*map(str.encode, WHEELS), *(path.read_bytes() for path in _recipe_files())]
    folder = user_cache_path("causalang") / name_by_content(b"".join(recipe), "-site")
    if folder.exists():
        return folder
    npm, node, pip = _tool("npm"), _tool("node"), _pip()
    say(Message("fetching Pyodide and the libraries, for this first site only"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work = Path(scratch, "site")
        _copy_page(work)
        _run([npm, "install", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"], work)
        plainly = ("--no-deps", "--no-compile", "--only-binary=:all:", "--target", "libraries")
        _run([*pip, "install", "--ignore-requires-python", *plainly, *_FOR_PYODIDE, *WHEELS], work)
        _run([node, "build.mjs", "libraries", str(work / "libraries")], work)
        if not folder.exists():  # another build may have been quicker
            work.rename(folder)
    return folder


def _recipe_files() -> list[Path]:
    return [_PAGE / "package.json", _PAGE / "build.mjs", _HERE / "packing.py"]


def _copy_page(work: Path) -> None:
    shutil.copytree(_PAGE, work, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    shutil.copy(_HERE / "packing.py", work)


def _tool(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise _missing(name, Message("install Node.js 20 or later, which comes with npm"))


def _pip() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if found := shutil.which("pip3") or shutil.which("pip"):
        return [found]
    command = f"{sys.executable} -m ensurepip"  # not prose
    raise _missing("pip", Message("run: {command}", command=command))


def _missing(tool: str, hint: Message) -> CausalError:
    problem = Message("building a site needs {tool}, which is not installed", tool=tool)
    return CausalError("missing-tool", problem, hint)


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        said = [line[:200] for line in done.stderr.strip().split("\n")][-_LINES_OF_OUTPUT_SHOWN:]
        tool = "pip" if "pip" in command else Path(command[0]).stem
        problem = Message("{tool} failed:\n{output:lines}", tool=tool, output=said)
        hint = Message("the first build needs the network, and each needs Node.js 20 or later")
        raise CausalError("system", problem, hint)


def _licences(packages: Path) -> bytes:
    """Of the JavaScript and the font. Each Python library's archive holds its own."""
    found = sorted([*packages.glob("*/LICENSE*"), *packages.glob("@*/*/LICENSE*")])
    texts = {file.parent.relative_to(packages).as_posix(): file for file in found}
    texts["latinmodern-math"] = MATHS_FONT.with_name("LICENSE.txt")
    parts = [f"== {name}\n\n".encode() + file.read_bytes() for name, file in texts.items()]
    return b"\n\n".join([(_PAGE / "NOTICE.txt").read_bytes(), *parts])
