"""An answer as programs and notebooks meet it."""

from functools import cached_property
from typing import Any

from causalang.display import html
from causalang.display.text import as_text, format_cell
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Table
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Bounds, Result
from causalang.interpreter.digits import with_digits
from causalang.lazy import pd
from causalang.messages import Message, rendered, speaking
from causalang.messages.languages import in_own_language, spoken
from causalang.messages.numbers import rounding


class Answer:
    """The result of one question. Each field of `to_dict()` is an attribute too, such as `se`."""

    def __init__(self, result: Result, asked: tree.Ask, digits: int | None = None) -> None:
        self._digits = digits
        self._result = result
        self.language = spoken.get()
        self.span = asked.span
        self.is_assert = isinstance(asked.expr, tree.Call) and asked.expr.name == "assert"
        self.value = result.value
        self.failed = result.failed
        self.has_reasons = result.explain is not None  # `why` would say more

    def __getattr__(self, name: str) -> Any:
        fields = {} if name.startswith("_") else self._result.fields
        if name not in fields:
            raise AttributeError(
                f"this answer has no {name}; it has {', '.join(['value', *fields])}"
            )
        with speaking(self.language):
            return rendered(fields[name])

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def question(self) -> str:
        return self.span.text

    @cached_property
    @in_own_language
    def blocks(self) -> list[Block]:
        """The report that a person reads."""
        with rounding(self._digits):
            blocks = list(self._result.report())
        return with_digits(blocks, self._digits)

    @in_own_language
    def in_a_sentence(self) -> str | None:
        """The value as a few words, or None for a table or a picture. It keeps its caveats."""
        if (words := self._in_words()) is None:
            return None
        fields, shown = self._result.fields, Message("{value}", value=words)
        if fields.get("association"):
            shown = Message("{value} (an association, not an effect)", value=shown)
        for warning in fields.get("warnings", ()):
            shown = Message("{value} (warning: {warning})", value=shown, warning=warning)
        return str(shown)

    def _in_words(self) -> str | None:
        if isinstance(self._result.operand, Bounds):
            return str(with_digits(self._result.operand.words, self._digits))
        match self.value:
            case bool() | int() | float() | str():
                return format_cell(with_digits(self.value, self._digits))
            case [*sets] if all(map(_is_flat, sets)):
                listed = Message("{sets:list}", sets=[format_cell(frozenset(s)) for s in sets])
                shown = listed if sets else Message("none")
                is_whole = self._result.fields.get("complete", True)
                return str(shown if is_whole else Message("{sets} and more", sets=shown))
            case [*members] if _is_flat(members):
                return format_cell(frozenset(members))
        return None

    @in_own_language
    def as_error(self) -> CausalError:
        """A failed assert, with its reason."""
        return CausalError(
            "assert", Message("this does not hold\n{reasons}", reasons=self), span=self.span
        )

    @in_own_language
    def to_dict(self) -> dict[str, Any]:
        return {"line": self.line, "value": self.value, **rendered(self._result.fields)}

    @in_own_language
    def to_frame(self) -> "pd.DataFrame":
        """A row for each row or entry of the value; for a single value, one row with its fields."""
        if not isinstance(self.value, list):
            return pd.DataFrame([{"value": self.value, **rendered(self._result.fields)}])
        if not self.value:
            tables = (block for block in self.blocks if isinstance(block, Table))
            return pd.DataFrame(
                columns=next((list(map(str, table.columns)) for table in tables), ["value"])
            )
        return pd.DataFrame(
            self.value if isinstance(self.value[0], dict) else {"value": self.value}
        )

    def __bool__(self) -> bool:
        return bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    @in_own_language
    def __repr__(self) -> str:
        return as_text(self.blocks)

    @in_own_language
    def _repr_html_(self) -> str:
        return html.as_html_fragment(self.blocks)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def _is_flat(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)
