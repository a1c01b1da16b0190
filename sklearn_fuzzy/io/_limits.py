"""Size limits of the readers. docs/file-formats.md states them."""

from ..exceptions import InputError

MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_LINE_LENGTH = 30_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 300_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_TEXT_CELLS = 10_000_000


def check_limit(amount: float, limit: int, unit: str) -> None:
    """Refuse an `amount` above `limit`."""
    if amount > limit:
        raise InputError(
            f"The file is too large: the limit is {limit:,} {unit}. "
            "Keep only the samples and genes that you need."
        )


def check_shape(row_count: int, column_count: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check_limit(row_count, MAX_ROWS, "rows")
    check_limit(column_count, MAX_COLUMNS, "columns")
    check_limit(row_count * column_count, MAX_CELLS, "cells")


def check_text(line_count: int, line_length: int, length: int) -> None:
    """Refuse text with too many lines or characters. This runs for every line."""
    if line_count > MAX_ROWS or line_length > MAX_LINE_LENGTH or length > MAX_BYTES:
        check_limit(line_count, MAX_ROWS, "rows")
        check_limit(line_length, MAX_LINE_LENGTH, "characters a line")
        check_limit(length, MAX_BYTES, "bytes")
