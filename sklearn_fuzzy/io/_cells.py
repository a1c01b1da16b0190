"""Classification of cells as numbers, missing values or text.

A block of rows is parsed as one flat array, which costs the same for a wide table as for a tall
one. A columnar parser pays for each of 25,000 columns in every block.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from ._sources import MISSING_CODES

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
AMBIGUOUS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Leading apostrophes are part of the pattern, so that a name that has one survives a round trip.
FORMULA = re.compile(r"['\s]*(?:[=@]|[-+].)", re.DOTALL)

_SWAP_DECIMAL_MARKS = bytes.maketrans(b".,", b",.")
_FRACTIONAL_NUMBER = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")


def is_missing(cell: str) -> bool:
    """Check whether `cell` is empty or a missing-value code."""
    return cell.strip().lower() in MISSING_CODES


def is_number(cell: str) -> bool:
    """Check whether `cell` is a number with either decimal mark."""
    return re.fullmatch(NUMBER, cell.strip().replace(",", ".")) is not None


def clean_cell(cell: str) -> str:
    """Strip whitespace, and the apostrophe with which `write_csv` escapes a formula."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:].lstrip() if cell.startswith("'") and FORMULA.match(cell) else cell


def parse_cells(
    cells: pa.Array, decimal: str, is_numeric_column: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers in `cells`, NaN where there is none, and the indices of the text cells.

    `cells` is a string array with no nulls and offset 0. The mask `is_numeric_column` affects
    only speed: one name such as 1p36 would send the whole block down the slow path.
    """
    _, offsets, data = cells.buffers()
    if not data:
        return np.full(len(cells), np.nan), np.empty(0, dtype=np.intp)
    original = cells
    if decimal == ",":
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_DECIMAL_MARKS))
        cells = pa.StringArray.from_buffers(len(cells), offsets, data)

    # Fast path: one cast for the cells that may be plain numbers, with the others masked as null.
    bounds = np.frombuffer(offsets, dtype=np.int32, count=len(cells) + 1)
    is_pending = bounds[1:] > bounds[:-1]
    is_plain = is_pending.copy()
    if is_numeric_column is not None:
        is_plain.reshape(-1, len(is_numeric_column))[:, ~is_numeric_column] = False
    # Codes such as NA would fail the cast, and inf would pass it. Neither ends in a digit.
    last_bytes = np.frombuffer(data, dtype=np.uint8).take(bounds[1:] - 1, mode="wrap")
    is_plain &= last_bytes - np.uint8(ord("0")) < 10
    try:
        validity = pa.py_buffer(np.packbits(is_plain, bitorder="little"))
        parsed = pa.StringArray.from_buffers(len(cells), offsets, data, validity).cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = np.full(len(cells), np.nan)
    else:
        numbers = np.frombuffer(parsed.buffers()[1], dtype=np.float64, count=len(cells))
        numbers[~is_plain] = np.nan
        is_pending &= ~is_plain

    pending = np.flatnonzero(is_pending)
    texts = pc.replace_substring(pc.utf8_trim_whitespace(cells.take(pending)), "\u2212", "-")
    is_numeric = pc.match_substring_regex(texts, f"^{NUMBER}$").to_numpy(zero_copy_only=False)
    numbers[pending[is_numeric]] = texts.filter(is_numeric).cast(pa.float64()).to_numpy()
    pending = pending[~is_numeric]
    texts = pc.ascii_lower(pc.utf8_trim_whitespace(original.take(pending)))
    is_code = pc.is_in(texts, pa.array(MISSING_CODES)).to_numpy(zero_copy_only=False)
    return numbers, pending[~is_code]


def detect_decimal(rows: Sequence[tuple[int, list[str]]], separator: str) -> str:
    """Detect the decimal mark of numbered rows, and refuse one that may group thousands."""
    cells_by_mark: dict[str, list[tuple[int, int, str]]] = {".": [], ",": []}
    integer_columns = set()
    for line, cells in rows:
        for column, cell in enumerate(map(str.strip, cells)):
            if cell.isdigit():
                if len(cell) <= 3:
                    integer_columns.add(column)
            elif number := _FRACTIONAL_NUMBER.fullmatch(cell):
                cells_by_mark[number[1]].append((line, column, cell))
    mark = "," if len(cells_by_mark[","]) > len(cells_by_mark["."]) else "."
    found = cells_by_mark[mark]
    if not found or not all(AMBIGUOUS_THOUSANDS.fullmatch(cell) for _, _, cell in found):
        return mark
    if separator == ";":  # Either mark is usual here: only 950 beside 1.234 is ambiguous.
        found = [entry for entry in found if entry[1] in integer_columns]
    elif mark == ".":
        return mark
    if found:
        line, _, cell = found[0]
        raise InputError(
            f"In {cell!r} on line {line}, {mark!r} may be a decimal mark or a thousands "
            "separator. Save the numbers without thousands separators, or if it is a decimal "
            f"mark, set the option decimal (--decimal) to {mark!r}."
        )
    return mark
