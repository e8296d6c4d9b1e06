"""A Jupyter kernel, through which Quarto and MyST run `causal` cells too."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel
from jupyter_client.kernelspec import KernelSpecManager

from causalang import __version__
from causalang.display import markdown, notebook
from causalang.dsl.errors import CausalError, not_one_value
from causalang.dsl.source import Source
from causalang.frontends.completion import suggest, usage_at
from causalang.frontends.console import run_cell
from causalang.grammar.parser import is_unfinished
from causalang.interpreter.answer import Answer
from causalang.interpreter.interpreter import Interpreter
from causalang.messages import Message, speaking


class CausalKernel(Kernel):
    implementation = "causalang"
    implementation_version = __version__
    banner = f"causalang {__version__}"
    language_info: ClassVar = {  # type: ignore[misc]
        "name": "causal",
        "mimetype": "text/x-causal",
        "file_extension": ".causal",
        "pygments_lexer": "causal",
    }

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.interpreter = Interpreter()

    async def do_execute(
        self,
        code: str,
        silent: bool,
        store_history: bool = True,
        user_expressions: dict[str, str] | None = None,
        *_: Any,
        **__: Any,
    ) -> dict[str, Any]:
        reply = {"status": "ok", "execution_count": self.execution_count}
        try:
            events = self.interpreter.execute(Source(code, "<cell>"))
            failures = run_cell(events, (lambda answer: None) if silent else self._show)
            asked = {} if failures else user_expressions or {}
            values = {key: inline_value(self.interpreter, text) for key, text in asked.items()}
        except KeyboardInterrupt:
            with speaking(self.interpreter.language):
                stopped = Message("stopped; the last statement changed nothing")
                failures = [CausalError("interrupted", stopped)]
        if not failures:
            return reply | {"payload": [], "user_expressions": values}
        error = _error(failures)
        self.send_response(self.iopub_socket, "error", error)
        return reply | error | {"status": "error"}

    def _show(self, answer: Answer) -> None:
        with speaking(answer.language):
            for output in notebook.outputs(answer.blocks):
                if isinstance(output, str):
                    self.send_response(
                        self.iopub_socket, "stream", {"name": "stdout", "text": output}
                    )
                else:
                    self.send_response(self.iopub_socket, "display_data", output._asdict())

    async def do_complete(self, code: str, cursor_pos: int) -> dict[str, Any]:
        found = suggest(self.interpreter.session, code[:cursor_pos])
        return {
            "status": "ok",
            "matches": [suggestion.text for suggestion in found],
            "cursor_start": cursor_pos - (found[0].replaces if found else 0),
            "cursor_end": cursor_pos,
            "metadata": {},
        }

    async def do_inspect(self, code: str, cursor_pos: int, *_: Any, **__: Any) -> dict[str, Any]:
        with speaking(self.interpreter.language):
            text = usage_at(code[:cursor_pos])
        data = {"text/plain": text} if text else {}
        return {"status": "ok", "found": bool(text), "data": data, "metadata": {}}

    async def do_is_complete(self, code: str) -> dict[str, Any]:
        return {"status": "incomplete" if is_unfinished(code) else "complete", "indent": ""}


def inline_value(interpreter: Interpreter, question: str) -> dict[str, Any]:
    """The reply to one of `user_expressions`, which is a value for a sentence."""
    try:
        answer = interpreter.query(question)
        if (words := answer.in_a_sentence()) is None:
            with speaking(answer.language):
                raise not_one_value(answer.span)
    except CausalError as error:
        # Quarto shows only `evalue`, which must therefore say which value it was.
        return _error([error]) | {"status": "error", "evalue": str(error)}
    latex = answer.to_dict().get("latex") if words == answer.value else None
    # Quarto takes the Markdown, and MyST the first of the others.
    marked = {"text/latex": f"${latex}$"} if latex else {}
    marked["text/markdown"] = f"${latex}$" if latex else markdown.escape(words)
    return {"status": "ok", "data": marked | {"text/plain": words}, "metadata": {}}


def _error(failures: Sequence[CausalError]) -> dict[str, Any]:
    lines = [str(failure) for failure in failures]
    return {"ename": "CausalError", "evalue": failures[0].message, "traceback": lines}


def install(sys_prefix: bool) -> str:
    """Registers the kernel with Jupyter, and says where."""
    argv = [sys.executable, "-m", "causalang.frontends.kernel", "-f", "{connection_file}"]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "causal")
        folder.mkdir()
        spec = {"argv": argv, "display_name": "causalang", "language": "causal"}
        (folder / "kernel.json").write_text(json.dumps(spec, indent=1))
        try:
            prefix = sys.prefix if sys_prefix else None
            return KernelSpecManager().install_kernel_spec(
                str(folder), user=not prefix, prefix=prefix
            )
        except OSError as error:
            message = Message("cannot install the kernel: {error}", error=error)
            hint = Message("try with or without --sys-prefix")
            raise CausalError("unwritable-file", message, hint) from None


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=CausalKernel)
