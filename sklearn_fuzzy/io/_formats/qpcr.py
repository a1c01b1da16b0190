"""Exports of qPCR instruments: a row for each well, with its sample, target and Ct value."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from ...exceptions import InputError
from .._cells import is_number
from .._parsing import parse_records
from .._records import CELL_END, Lines, read_lines, split_lines, split_record
from .._scale import SCALE_ATTRIBUTE
from .._sources import NON_DETECT_CODES, QPCR_HEADINGS
from .base import FileFormat, ParseOptions

# Matches a line that has each of the headings as a whole cell.
_HEADER = "".join(
    rf'(?=(?:.*[\t,;])?[ "]*(?:{heading})[ "]*(?:[\t,;]|$))' for heading in QPCR_HEADINGS.values()
)


def _read_expression(path: Path, options: ParseOptions) -> pd.DataFrame:
    # The instruments write the Δ of their other headings in a legacy encoding.
    lines = read_lines(path, errors="replace")
    rows = list(dropwhile(lambda entry: not re.match(_HEADER, entry[1]), lines))
    records = list(split_lines(iter(rows), max("\t;,", key=rows[0][1].count)))
    header = split_record(records[0][1])
    sample, target, ct = (
        next(j for j, name in enumerate(header) if re.fullmatch(QPCR_HEADINGS[role], name))
        for role in ("sample", "target", "ct")
    )
    wells = _take_wells(iter(records), len(header), ct)
    grid = parse_records(wells, decimal=options.decimal, all_verbatim=True, allow_titles=False)
    for index in grid.text.by_column.get(ct, []):
        if (text := grid.text.texts[index]).lower() not in NON_DETECT_CODES:
            line = grid.lines[grid.text.rows[index]]
            raise InputError(f"The Ct value on line {line} is {text!r}, which is not a number.")
    table = pd.DataFrame({"sample": grid.get_names(sample), "target": grid.get_names(target)})
    is_used = table.ne("").all(axis=1)
    if "Omit" in header:
        is_used &= np.array([c.lower() != "true" for c in grid.get_names(header.index("Omit"))])
    table = table.assign(ct=grid.numbers[:, ct])[is_used]
    if table.empty:
        raise InputError("No well of this qPCR export has both a sample and a target.")
    means = table.groupby(["sample", "target"])["ct"].mean().unstack()
    frame = means.loc[table["sample"].unique(), table["target"].unique()].rename_axis(columns=None)
    note = (
        f"Averaged the Ct values of {len(table):,} wells by sample and target, without the "
        f"{table['ct'].isna().sum():,} that have none."
    )
    frame.attrs = {"notes": [note], SCALE_ATTRIBUTE: "ct"}
    return frame


def _take_wells(records: Lines, width: int, ct_column: int) -> Lines:
    """Yield the header and the wells, up to a blank line that starts another section."""
    yield next(records)
    follows_blank = False
    for line, record in records:
        record += CELL_END * (width - 1 - record.count(CELL_END))  # SDS omits last empty cells.
        if record.strip():
            cell = split_record(record)[ct_column]
            if follows_blank and not (is_number(cell) or cell.lower() in NON_DETECT_CODES):
                return
            yield line, record
        follows_blank = not record.strip()


FORMAT = FileFormat(
    "a qPCR instrument's export",
    signature=rf"(?m)(?:.*\n)*?{_HEADER}",
    read_expression=_read_expression,
    usage="Give it as the expression table.",
)
