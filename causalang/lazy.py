"""Modules that are loaded on first use, so that a question about a graph loads no heavy library.

The libraries are listed here. A package of ours whose `__init__` calls `submodules` defers its own
modules too: `from causalang.scm import solver` then costs nothing until `solver.solve` is reached,
while `from causalang.scm.solver import solve` loads it at once.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any


class _Namespace:
    pass


class Deferred(_Namespace):
    """Stands for a module. Unlike importlib's lazy loader, it puts nothing in `sys.modules`.

    Once that is loaded the two share one dictionary, so that an attribute costs no call.
    """

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "_name", name)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return vars(_load(self))

    def __getattr__(self, attribute: str) -> Any:
        return getattr(_load(self), attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        setattr(_load(self), attribute, value)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Deferred, (self._name,)  # a function that is sent to a cluster may name one


def _load(deferred: Deferred) -> ModuleType:
    module = import_module(deferred._name)
    vars(_Namespace)["__dict__"].__set__(deferred, vars(module))
    return module


def submodules(package: str) -> Callable[[str], Any]:
    """The `__getattr__` of a package whose modules are deferred."""

    @cache
    def defer(name: str) -> Deferred:
        if name.startswith("__") or not find_spec(f"{package}.{name}"):
            raise AttributeError(f"{package}.{name}")
        return Deferred(f"{package}.{name}")

    return defer


if TYPE_CHECKING:
    import networkx as nx
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy import special
else:
    nx = Deferred("networkx")
    np = Deferred("numpy")
    pa = Deferred("pyarrow")
    pc = Deferred("pyarrow.compute")
    pd = Deferred("pandas")
    special = Deferred("scipy.special")

__all__ = ["Deferred", "np", "nx", "pa", "pc", "pd", "special", "submodules"]
