"""`causal site`: this same package, run in a browser by Pyodide.

When the site is built: `site` writes the folder, `lessons` the pages of notes, `words` what the
controls say, and `runtime` gets Pyodide and the libraries. `packing` makes their archives.

In the browser: `page/` is the page's own code. Its worker runs `startup`, and then passes each call
to `engine`, which has `runs` for the answers and `sketch` for the live picture. `scipy/` stands in
for the few numerical routines that the classroom core takes from scipy, which has no wheel for
Pyodide on PyPI. Each is tested against scipy.

The page is TypeScript, with no causal or statistical logic: run `npm install` and `npm run lint` in
`page/`. Graphviz's WebAssembly build places a graph for the same painting code as in the command,
and Vega draws the charts. Versions are pinned in `runtime` and `page/package.json`; numpy's wheel
must be for Pyodide's Python. `tests/web` needs npm and Chromium, and is skipped without them, but
not in `.ci/run`, which installs them.
"""

from causalang.lazy import submodules

__getattr__ = submodules(__name__)
