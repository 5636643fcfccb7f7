"""Results with named fields."""

import json
from typing import Any


class Result(dict[str, Any]):
    """The fields that the command prints as JSON, as keys and as attributes. It prints as the command does."""

    _text: str | None = None

    @classmethod
    def parse(cls, forms: tuple[str, str]) -> "Result":
        """From the JSON and the text of one result."""
        result: Result = json.loads(forms[0], object_hook=cls)
        result._text = forms[1]
        return result

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field '{name}'; there are {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return self._text or super().__repr__()

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))
