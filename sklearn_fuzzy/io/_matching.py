"""Public names defined outside this package, which the lazy export list cannot reach."""

from .._names import find_column, find_label, label_text, match_genes, match_names
from ._repeats import Repeats, find_repeats

__all__ = [
    "Repeats",
    "find_column",
    "find_label",
    "find_repeats",
    "label_text",
    "match_genes",
    "match_names",
]
