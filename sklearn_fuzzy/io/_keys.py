"""Choice of the pair of key columns that joins two tables."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._names import label_text, normalize_name
from ._header import is_identifier_heading, is_row_numbering
from ._sample_names import NamePairs, pair_samples, parse_barcode

_MAX_KEYS = 60
_MAX_LEADING_COLUMNS = 20
_MIN_GUESS_COVERAGE = 0.8
_ROW_NUMBERS, _COUNTER, _NUMBERS, _TEXT = range(4)


@dataclass(frozen=True, eq=False)
class Key:
    """Index or column whose values may name a table's rows."""

    heading: str
    names: list[str]
    column: Any = None  # None for the index.

    @cached_property
    def rank(self) -> int:
        """Rank by how unlikely the values are to overlap with another key's by chance."""
        if is_row_numbering(self.heading, self.names):
            return _ROW_NUMBERS
        if not all(name.isdecimal() for name in self.names if name):
            return _TEXT
        counters = ([str(i + start) for i in range(len(self.names))] for start in (0, 1))
        return _COUNTER if self.names in counters else _NUMBERS

    @cached_property
    def is_unique(self) -> bool:
        """Whether no name occurs twice."""
        names = list(filter(None, self.names))
        return len(set(names)) == len(names)

    @property
    def is_row_numbers(self) -> bool:
        """Whether the values only number the rows."""
        return self.rank == _ROW_NUMBERS

    @property
    def is_declared(self) -> bool:
        """Whether the table itself presents the values as names."""
        return self.column is None or is_identifier_heading(self.heading)


class KeyMatch(NamedTuple):
    """Result of `choose_keys`."""

    score: tuple[int, float]
    left: Key
    right: Key
    name_pairs: NamePairs


def get_index_key(frame: pd.DataFrame) -> Key:
    """Return the index of `frame` as a key."""
    return Key(label_text(frame.index.name), [label_text(name) for name in frame.index])


def list_column_keys(
    frame: pd.DataFrame, integer_columns: Collection[Any] = (), excluded: Collection[str] = ()
) -> list[Key]:
    """List the columns of `frame` that could name its rows, most likely first.

    A numeric column qualifies only by its heading, or as one of `integer_columns`.
    """
    keys, excluded = [], set(map(normalize_name, excluded))
    for index, (column, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        is_text = dtype.kind == "O"
        if not (is_text or index < _MAX_LEADING_COLUMNS or column in integer_columns):
            continue
        values = frame.iloc[:, index].dropna()
        if is_identifier_heading(str(column)):
            is_key = True
        elif is_text:
            is_key = values.nunique() > min(len(values) / 2, 50)
        else:
            is_key = column in integer_columns and dtype.kind in "fiu" and values.is_unique
            is_key = is_key and bool(np.all(values % 1 == 0))
        if is_key and len(values) and normalize_name(column) not in excluded:
            keys.append(Key(str(column), list(map(label_text, frame.iloc[:, index])), column))
    return sorted(keys, key=lambda key: not key.is_declared)[:_MAX_KEYS]


def has_names(keys: list[Key]) -> bool:
    """Check whether a table has a key, other than row numbers, that is meant to name its rows."""
    return any(
        not key.is_row_numbers and (key.column is None or (key.is_declared and key.is_unique))
        for key in keys
    )


def choose_keys(left_keys: list[Key], right_keys: list[Key]) -> KeyMatch | None:
    """Choose the pair of keys by the overlap of their values, or return None if none overlaps.

    Names beat numbers, and numbers beat row numbers, whatever the size of the overlaps. A table
    that has names is joined by its row numbers only if the other table has nothing else.
    """
    if has_names(left_keys) and has_names(right_keys):
        left_keys, right_keys = (
            [key for key in keys if not key.is_row_numbers] for keys in (left_keys, right_keys)
        )
    best = None
    # The first of equal scores wins, so two columns of row numbers are tried last.
    candidates = product(left_keys, right_keys)
    for left, right in sorted(candidates, key=lambda keys: all(k.is_row_numbers for k in keys)):
        name_pairs = pair_samples(left.names, right.names)
        match = KeyMatch(_score_keys(left, right, name_pairs.pairs), left, right, name_pairs)
        if match.score[1] and (best is None or match.score > best.score):
            best = match
            if match.score == (_TEXT, len(left.names)):  # No other pair can do better.
                break
    return best


def _score_keys(left: Key, right: Key, pairs: dict[str, list[str]]) -> tuple[int, float]:
    """Return the pair's rank, and its overlap with less weight for keys that name patients."""
    rank = min(left.rank, right.rank)
    guesses = [key for key in (left, right) if not key.is_declared]
    if guesses and len(pairs) < _MIN_GUESS_COVERAGE * min(len(left.names), len(right.names)):
        # A variable's values can equal a few names by chance, above all if they are numbers.
        if any(key.rank != _TEXT for key in guesses):
            return rank, 0
        rank = min(rank, _COUNTER)
    overlap = 0.0
    for name, (match, *_) in pairs.items():
        barcode = None if normalize_name(name) == normalize_name(match) else parse_barcode(match)
        overlap += 0.5 if barcode and barcode.text == barcode.patient else 1
    return rank, overlap * 0.5 ** [left.is_unique, right.is_unique].count(False)
