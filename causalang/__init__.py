"""causalang: a small language for causal inference."""

from typing import Any

from causalang import stdlib
from causalang.dsl.errors import CausalError
from causalang.frontends import magic
from causalang.interpreter.answer import Answer
from causalang.interpreter.interpreter import Interpreter, load

__all__ = ["Answer", "CausalError", "Interpreter", "load", "stdlib"]
__version__ = "0.2.0"


def load_ipython_extension(shell: Any) -> None:
    """Serves `%load_ext causalang`."""
    shell.register_magics(magic.CausalMagics)
