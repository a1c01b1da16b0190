"""CLS files: a label for each column of an expression table, by position."""

from collections.abc import Sequence

import pandas as pd

from ..._names import match_names, quote_names
from ...exceptions import InputError
from .._cells import is_missing, is_number
from .._records import FilePath, guard_file, read_lines
from .base import FileFormat

FORMAT = FileFormat(
    "a CLS file",
    suffixes=(".cls",),
    usage="It has only class labels, without sample names: give it as the clinical file beside "
    "its expression table, or use read_cls.",
)


def read_cls(path: FilePath, samples: Sequence[str] | pd.Index | None = None) -> pd.Series:
    """Read the class labels, or the one numeric profile, of a CLS file.

    Parameters
    ----------
    path : path-like
        The file, plain or gzipped.
    samples : sequence of str, optional
        The sample names in the order of the expression file, since a CLS file has none.

    Returns
    -------
    Series
        The class name of each sample. The series is called ``class``.
    """
    with guard_file(path) as file:
        rows = [line.strip() for _, line in read_lines(file) if line.strip()]
        if len(rows) < 3 or not rows[1].startswith("#"):
            raise InputError(
                "A CLS file has three lines: the numbers of samples and classes, '#' with the "
                "class names, and the labels."
            )
        cells = " ".join(rows[2:]).split()
        labels: pd.Series
        if rows[0].lower() == "#numeric":
            labels = pd.Series(_parse_numbers(cells), name="class")
        else:
            labels = pd.Series(
                _parse_classes(rows[0].split(), rows[1][1:].split(), cells), name="class"
            )
        if samples is None:
            return labels
        if len(samples) != len(labels):
            raise InputError(f"The file has {len(labels)} labels for {len(samples)} samples.")
        return labels.set_axis(pd.Index(samples, name="sample"))


def _parse_numbers(cells: list[str]) -> list[float]:
    if texts := [cell for cell in cells if not (is_number(cell) or is_missing(cell))]:
        raise InputError(f"Expected one profile of numbers, but found {quote_names(texts)}.")
    return [float("nan" if is_missing(cell) else cell.replace(",", ".")) for cell in cells]


def _parse_classes(sizes: list[str], names: list[str], cells: list[str]) -> list[str]:
    if sizes[:2] != [str(len(cells)), str(len(names))]:
        raise InputError(
            f"The first line is {' '.join(sizes)[:40]!r}, but the file has {len(cells)} labels "
            f"and {len(names)} class names."
        )
    used = list(dict.fromkeys(cells))
    by_name = {cell: name for cell in used for name in match_names([cell], names).values()}
    if len(by_name) == len(used):
        return [by_name[cell] for cell in cells]
    by_code = {str(code): name for code, name in enumerate(names)}
    by_order = dict(zip(used, names, strict=False))
    if set(used) <= set(by_code):
        if len(used) == len(names) and used != list(by_code):
            raise InputError(
                f"The first labels used are {quote_names(used)}. Some programs take the class "
                "names in the order of the codes and others in the order of use, so they could "
                "be swapped. Write the class names in place of the codes."
            )
        return [by_code[cell] for cell in cells]
    if len(used) == len(names) and not by_name:
        return [by_order[cell] for cell in cells]
    raise InputError(
        f"The labels {quote_names(used)} do not fit the class names {quote_names(names)}."
    )
