"""Parsed cells of a table, before its rows and columns are interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from .._names import label_text, unify_spelling
from ._cells import clean_cell, parse_cells


@dataclass
class TextCells:
    """Sparse storage of the cells that are neither numbers nor missing."""

    rows: np.ndarray
    columns: np.ndarray
    texts: np.ndarray

    @classmethod
    def from_blocks(cls, blocks: list[tuple[np.ndarray, np.ndarray, list[str]]]) -> Self:
        """Concatenate blocks of row indices, column indices and texts."""
        empty = np.empty(0, dtype=np.intp)
        return cls(
            np.concatenate([empty, *(block[0] for block in blocks)]),
            np.concatenate([empty, *(block[1] for block in blocks)]),
            np.array([clean_cell(text) for block in blocks for text in block[2]], dtype=object),
        )

    @cached_property
    def by_column(self) -> dict:
        """Indices into the three arrays, for each column that has text."""
        return dict(pd.Series(self.columns).groupby(self.columns).indices)

    def select_cells(self, mask: np.ndarray) -> "TextCells":
        """Keep the cells where `mask` is true."""
        return TextCells(self.rows[mask], self.columns[mask], self.texts[mask])


@dataclass
class Grid:
    """Header and cells of a table, in the file's orientation."""

    header: list[str]
    numbers: np.ndarray  # NaN where a cell is missing or text.
    text: TextCells
    lines: np.ndarray  # Each row's number in the file, for messages.
    verbatim: dict[int, list[str]]  # The text of the columns that may hold 007 or NA as a name.
    categorical: set[int] = field(default_factory=set)  # Columns that the source types so.
    # For a format with a fixed layout: genes are rows, and the samples start at this column.
    first_sample: int | None = None
    scale: str | None = None  # The scale that the file itself indicates.
    notes: list[str] = field(default_factory=list)
    file_columns: np.ndarray | None = None  # Each column's number in the file, after `select`.
    is_transposed: bool = False

    @classmethod
    def from_columns(
        cls, header: list[str], columns: Iterable[np.ndarray | list[str]], row_count: int
    ) -> Self:
        """Build a grid from columns that are numeric arrays or lists of text."""
        numbers = np.empty((row_count, len(header)), order="F")
        blocks, verbatim = [], {}
        for index, column in enumerate(columns):
            if isinstance(column, np.ndarray):
                numbers[:, index] = column
                if index == 0:  # Long integer identifiers do not survive float64.
                    verbatim[0] = [label_text(value) for value in column.tolist()]
                continue
            verbatim[index] = texts = [clean_cell(text) for text in column]
            numbers[:, index], rows = parse_cells(pa.array(texts, pa.string()), ".")
            blocks.append((rows, np.full(len(rows), index), [texts[row] for row in rows]))
        lines = np.arange(row_count) + 1
        return cls(header, numbers, TextCells.from_blocks(blocks), lines, verbatim)

    @classmethod
    def from_samples(cls, samples: Sequence[str], columns: dict[str, list[str]]) -> Self:
        """Build the grid of a clinical table from sample names and columns of text."""
        return cls.from_columns(
            ["sample", *columns], [list(samples), *columns.values()], len(samples)
        )

    def select_cells(self, rows: np.ndarray, columns: np.ndarray) -> "Grid":
        """Select rows and columns by ascending index. A contiguous range is not copied."""
        new_row, new_column = (np.full(size, -1) for size in self.numbers.shape)
        new_row[rows], new_column[columns] = np.arange(len(rows)), np.arange(len(columns))
        text = TextCells(new_row[self.text.rows], new_column[self.text.columns], self.text.texts)
        return replace(
            self,
            header=[self.header[column] for column in columns],
            numbers=self.numbers[:, to_slice(columns)][to_slice(rows)],
            text=text.select_cells((text.rows >= 0) & (text.columns >= 0)),
            lines=self.lines[rows],
            verbatim={},
            categorical={new_column[column] for column in self.categorical} - {-1},
            file_columns=columns + 1,
        )

    def swap_axes(self, header: list[str]) -> "Grid":
        """Transpose the cells, and name the new columns with `header`."""
        return replace(
            self,
            header=header,
            numbers=self.numbers.T,
            text=TextCells(self.text.columns, self.text.rows, self.text.texts),
            categorical=set(),
            is_transposed=True,
        )

    def locate_cell(self, row: int, column: int) -> tuple[int, int]:
        """Return a cell's row and column in the file, counted from 1."""
        if self.is_transposed:
            row, column = column, row
        file_column = column + 1 if self.file_columns is None else self.file_columns[column]
        return self.lines[row], file_column

    def get_names(self, column: int) -> list[str]:
        """Return a column as identifiers."""
        return self.verbatim[column] if column in self.verbatim else self.get_labels(column)

    def get_labels(self, column: int) -> list[str]:
        """Return a column as labels: "3" for 3.0, and "" for a missing value."""
        cells = np.full(len(self.numbers), "", dtype=object)
        is_number = ~np.isnan(self.numbers[:, column])
        cells[is_number] = [label_text(x) for x in self.numbers[is_number, column].tolist()]
        indices = self.text.by_column.get(column, [])
        cells[self.text.rows[indices]] = self.text.texts[indices]
        return list(cells)

    def convert_column(self, column: int) -> np.ndarray:
        """Return a column as clinical values: numbers, or labels with NaN for missing ones."""
        names = self.get_names(column)
        # Leading zeros mark identifiers, which may have to match another table's names.
        is_padded = any(name.isdecimal() and name[0] == "0" != name for name in names)
        if is_padded and len(set(names)) == len(names):
            return np.array(names, dtype=object)
        if column not in self.text.by_column:
            return downcast_integers(self.numbers[:, column].astype(float))
        labels = unify_spelling(self.get_labels(column))
        return np.array([np.nan if label is None else label for label in labels], dtype=object)

    def is_text(self, column: int) -> bool:
        """Check whether a column has more text cells than numbers."""
        indices = self.text.by_column.get(column)
        return indices is not None and len(indices) > np.sum(~np.isnan(self.numbers[:, column]))

    def is_blank(self, column: int) -> bool:
        """Check whether a column has neither a heading nor a value."""
        return not (self.header[column] or any(self.get_names(column)))


def downcast_integers(numbers: np.ndarray) -> np.ndarray:
    """Convert `numbers` to integers if all are whole, so that a grade is shown as 3."""
    is_whole = np.all(np.abs(numbers) < 2**53) and np.all(numbers % 1 == 0)
    return numbers.astype(np.int64) if is_whole else numbers


def to_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Convert ascending indices without a gap to a slice, so that indexing makes no copy."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1:
        return slice(indices[0], indices[-1] + 1)
    return indices
