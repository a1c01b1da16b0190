"""Parsing of records into a grid, block by block, so that only the numbers are held in full."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..exceptions import InputError
from . import _limits
from ._cells import clean_cell, detect_decimal, is_missing, is_number, parse_cells
from ._grid import Grid, TextCells
from ._header import Row, check_header, find_header, is_identifier_heading, is_units_row
from ._records import BLOCK_LENGTH, CELL_END, Lines, peek_lines

# One thread reads lines about as fast as two parse them.
_THREAD_COUNT = 2
_MIN_FLOAT32_CELLS = 20_000_000

_Block = list[tuple[int, str]]


class _ParsedBlock(NamedTuple):
    lines: list[int]
    cells: pa.Array
    numbers: np.ndarray
    text_indices: np.ndarray


class _NumberBuffer:
    """Flat array that grows in place, whereas concatenating blocks would need two copies.

    A large table of counts is held as float32, so that it and its normalized copy together take
    the memory of one float64 matrix.
    """

    def __init__(self) -> None:
        self._data = bytearray()
        self._dtype: type[np.floating] = np.float64
        self._is_counts = True

    def append_block(self, numbers: np.ndarray) -> None:
        """Append float64 values."""
        self._is_counts = self._is_counts and not np.any(
            (np.floor(numbers) < numbers) | (np.abs(numbers) > 2**32)
        )
        is_large = len(self.get_values()) >= _MIN_FLOAT32_CELLS
        dtype = np.float32 if self._is_counts and is_large else np.float64
        if dtype != self._dtype:
            converted = bytearray(len(self.get_values()) * np.dtype(dtype).itemsize)
            np.frombuffer(converted, dtype=dtype)[:] = self.get_values()
            self._data, self._dtype = converted, dtype
        self._data += numbers.astype(dtype, copy=False).data

    def get_values(self) -> np.ndarray:
        """Return a view of the values."""
        return np.frombuffer(self._data, dtype=self._dtype)


def parse_records(
    records: Lines,
    *,
    separator: str = "",
    decimal: str | None = None,
    all_verbatim: bool = False,
    allow_titles: bool = True,
) -> Grid:
    """Parse `records`. Without `allow_titles`, the first one is the header."""
    preview, records = peek_lines(records)
    if not preview:
        raise InputError("The file is empty.")
    _limits.check_shape(1, 1 + max(record.count(CELL_END) for _, record in preview))
    rows = [(line, record.split(CELL_END)) for line, record in preview]
    header_line, header = find_header(rows if allow_titles else rows[:1])
    check_header(header_line, header)
    width = len(header)
    rows = [row for row in rows if row[0] > header_line]
    notes = []
    if allow_titles and is_units_row(rows):
        header_line = rows[0][0]
        notes.append(f"Left out row {header_line}, which has neither a name nor a number.")
    # Names such as 1.1 in the first column say nothing about the decimal mark.
    body = [(line, [cells[0].replace(".", "x"), *cells[1:2000]]) for line, cells in rows]
    parse_block = partial(
        _parse_block,
        decimal=decimal or detect_decimal(body, separator),
        is_numeric_column=_guess_numeric_columns(rows, width),
    )

    verbatim: dict[int, list[str]] = {
        column: []
        for column, heading in enumerate(header)
        if all_verbatim or column == 0 or is_identifier_heading(heading)
    }
    numbers = _NumberBuffer()
    lines: list[int] = []
    text_blocks = []
    text_count = 0
    for block in _map_in_threads(parse_block, _iterate_blocks(records, header_line)):
        indices, cells = block.text_indices, block.cells
        _limits.check_shape(len(lines) + len(block.lines), width)
        text_count += max(len(indices), len(verbatim) * len(block.lines))
        _limits.check_limit(text_count, _limits.MAX_TEXT_CELLS, "cells of text")
        numbers.append_block(block.numbers)
        texts = cells.take(indices).to_pylist()
        text_blocks.append((indices // width + len(lines), indices % width, texts))
        for column, names in verbatim.items():
            names += map(clean_cell, cells.take(np.arange(column, len(cells), width)).to_pylist())
        lines += block.lines
    matrix = numbers.get_values().reshape(len(lines), width)
    text = TextCells.from_blocks(text_blocks)
    return Grid(header, matrix, text, np.array(lines, dtype=np.intp), verbatim, notes=notes)


def _guess_numeric_columns(rows: list[Row], width: int) -> np.ndarray:
    """Mark all columns but the first, and those leading columns that have text in `rows`."""
    is_numeric = np.ones(width, dtype=bool)
    is_numeric[0] = False
    for _, cells in rows[:50]:
        for column, cell in enumerate(cells[: min(width, 30)]):
            is_numeric[column] &= is_number(cell) or is_missing(cell)
    return is_numeric


def _iterate_blocks(records: Lines, header_line: int) -> Iterator[_Block]:
    """Group the non-blank records under the header into blocks."""
    block: _Block = []
    length = 0
    for line, record in records:
        if line > header_line and record and not record.isspace():
            block.append((line, record))
            length += len(record)
        if length >= BLOCK_LENGTH:
            yield block
            block, length = [], 0
    if block:
        yield block


def _map_in_threads(
    parse_block: Callable[[_Block], _ParsedBlock], blocks: Iterator[_Block]
) -> Iterator[_ParsedBlock]:
    """Map with a bounded queue. `Executor.map` would read the whole file first."""
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        pending: deque[Future[_ParsedBlock]] = deque()
        for block in blocks:
            pending.append(executor.submit(parse_block, block))
            if len(pending) > _THREAD_COUNT:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _parse_block(block: _Block, decimal: str, is_numeric_column: np.ndarray) -> _ParsedBlock:
    width = len(is_numeric_column)
    cells = _split_block(block, width)
    if cells is None:
        block = list(_normalize_row_width(block, width))
        cells = _split_block(block, width)
    numbers, text_indices = parse_cells(cells, decimal, is_numeric_column)
    return _ParsedBlock([line for line, _ in block], cells, numbers, text_indices)


def _split_block(block: _Block, width: int) -> pa.Array | None:
    """Split records into a flat array of cells, or return None unless each has `width` cells.

    This is three times as fast as `pyarrow.compute.split_pattern`.
    """
    records = [record.encode() for _, record in block]
    data = np.frombuffer(CELL_END.encode().join([*records, b""]), dtype=np.uint8)
    is_end = data == ord(CELL_END)
    ends = np.flatnonzero(is_end)
    record_ends = np.cumsum([len(record) + 1 for record in records]) - 1
    if not np.array_equal(ends[width - 1 :: width], record_ends):
        return None
    # Once the separators are removed, cell i ends i bytes earlier.
    offsets = np.zeros(len(ends) + 1, dtype=np.int32)
    np.subtract(ends, np.arange(len(ends), dtype=np.int32), out=offsets[1:], casting="unsafe")
    characters = b"".join(records).translate(None, CELL_END.encode())
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(characters))


def _normalize_row_width(block: _Block, width: int) -> Lines:
    """Drop comments and empty cells past the last column. Any other ragged row is an error."""
    for line, record in block:
        cells = record.split(CELL_END, width)
        if len(cells) < width and record.startswith("#"):
            continue
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InputError(
                f"Line {line}, which starts with {cells[0][:40]!r}, has "
                f"{record.count(CELL_END) + 1:,} cell(s), but the header has {width:,}."
            )
        yield line, CELL_END.join(cells[:width])
