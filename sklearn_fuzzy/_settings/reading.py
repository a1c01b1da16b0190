"""Options that say how to read an expression table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from .._parameters import check_option

SCALES = ("auto", "log", "linear", "counts", "ct")


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadingOptions:
    """Reader options shared by ``study``, ``predict`` and ``validate``."""

    samples_in: str = "auto"
    categorical: Sequence[str] = ()
    repeated_genes: str = "error"
    decimal: str | None = None
    layer: str | None = None
    scale: str = "auto"

    def __post_init__(self) -> None:
        check_option("scale", self.scale, SCALES)
        for field in fields(self):
            # A repeatable option given one value would otherwise be iterated by character.
            if field.default == () and not isinstance(getattr(self, field.name), list | tuple):
                object.__setattr__(self, field.name, _wrap_in_tuple(getattr(self, field.name)))

    def get_reader_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of the readers in `sklearn_fuzzy.io`."""
        names = "samples_in", "categorical", "repeated_genes", "decimal", "layer"
        return {name: getattr(self, name) for name in names}


def _wrap_in_tuple(value: Any) -> tuple[Any, ...]:
    is_collection = hasattr(value, "__iter__") and not isinstance(value, str)
    return tuple(value) if is_collection else (value,)
