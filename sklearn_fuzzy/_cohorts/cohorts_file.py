"""Reader of the cohorts file, which has one row for each cohort: its tables and its options."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from .. import io
from .._names import find_duplicate_names, find_name, normalize_name, quote_names
from .._settings.outcome import OutcomeOptions
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError

Settings = TypeVar("Settings", bound=OutcomeOptions)

MAX_COHORTS = 200
_OPTION_DEFAULTS = {f.name: f.default for f in fields(PredictionSettings) if f.name != "explain"}
_COLUMNS = ["name", "expression", "clinical", *_OPTION_DEFAULTS]
_PATH_COLUMNS = {"expression", "probe_map", "reference", "reference_clinical", "training"}
_NUMBER_COLUMNS = {"event_within", "horizon", "min_coverage"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SEPARATOR = ";"


@dataclass(frozen=True, eq=False)
class CohortEntry:
    """Row of a cohorts file.

    Attributes
    ----------
    name : str
        Name of the cohort. It is text from the user, and must not become part of a path.
    expression : Path
    clinical : Path, list of Path or None
    options : dict
        Values of the row's other cells that are not empty, by the name of the option.
    location : str
        File and row, for error messages.
    """

    name: str
    expression: Any
    clinical: Any
    options: dict[str, Any]
    location: str

    @property
    def input_files(self) -> list[Any]:
        """Files that the row names."""
        clinical = self.clinical if isinstance(self.clinical, list) else [self.clinical]
        values = self.expression, *clinical, *self.options.values()
        return [value for value in values if isinstance(value, PathLike)]

    def build_settings(
        self, settings_type: type[Settings], defaults: Mapping[str, Any]
    ) -> Settings:
        """Build settings from ``defaults`` and the row, without the options the type lacks."""
        names = {field.name for field in fields(settings_type)}
        options = {**defaults, **self.options}
        with _prefix_errors(self.location):
            return settings_type(**{name: options[name] for name in options.keys() & names})


def read_cohorts_file(source: str | PathLike[str] | pd.DataFrame) -> list[CohortEntry]:
    """Read and check a table of cohorts.

    Parameters
    ----------
    source : path or DataFrame
        Table with the columns ``name`` and ``expression``, and optionally ``clinical`` and any
        option of `PredictionSettings`. Paths are relative to the file. A cell lists the values
        of a repeatable option with semicolons between them.

    Returns
    -------
    list of CohortEntry
        Rows, in order.

    Raises
    ------
    InputError
        If the table is faulty. The message gives the row and the cause.
    """
    if isinstance(source, pd.DataFrame):
        title, directory = "cohorts", Path.cwd()
        table = source.set_axis(range(1, len(source) + 1)).map(io.label_text)
    else:
        title, directory = str(source), Path(source).absolute().parent
        table = io.read_text_table(source)
    with _prefix_errors(f"{title}, header row"):
        table = _name_columns(table)
    table = table[(table != "").any(axis=1)]
    if not 0 < len(table) <= MAX_COHORTS:
        raise InputError(f"{title} must list 1 to {MAX_COHORTS} cohorts; it has {len(table):,}.")

    entries = []
    row_by_name: dict[str, Any] = {}
    for row, cells in table.iterrows():
        name = cells["name"].strip()
        location = f"{title}, row {row}" + (f" ({quote_names([name])})" if name else "")
        with _prefix_errors(location):
            for column in ("name", "expression"):
                if not cells[column].strip():
                    raise InputError(f"The cell {column!r} is empty.")
            if (first_row := row_by_name.setdefault(normalize_name(name), row)) != row:
                raise InputError(f"The name is a duplicate of that in row {first_row}.")
            options = {
                str(column): _parse_cell(str(column), text.strip(), directory)
                for column, text in cells.drop("name").items()
                if text.strip()
            }
        expression, clinical = options.pop("expression"), options.pop("clinical", None)
        entries.append(CohortEntry(name, expression, clinical, options, location))
    return entries


@contextmanager
def _prefix_errors(location: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _name_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Name each column after its option, whether it is headed ``probe_map`` or ``--probe-map``."""
    headings = [normalize_name(name).lstrip("-").replace("-", "_") for name in table.columns]
    headings = ["covariates" if name == "covariate" else name for name in headings]
    if missing := [name for name in ("name", "expression") if name not in headings]:
        raise InputError(
            f"The column {missing[0]!r} is missing. The columns are {quote_names(headings, 20)}."
        )
    is_used = [bool(name) or (table.iloc[:, i] != "").any() for i, name in enumerate(headings)]
    table = table.set_axis(headings, axis=1).loc[:, is_used]
    if duplicates := find_duplicate_names(table.columns):
        raise InputError(f"Several columns are named {quote_names(duplicates)}.")
    # An unknown heading is refused, since ignoring a misspelled option would change the results.
    return table.rename(columns=lambda name: find_name(name, _COLUMNS, "option"))


def _parse_cell(column: str, text: str, directory: Path) -> Any:
    parts = [part.strip() for part in text.split(_SEPARATOR) if part.strip()]
    if column == "clinical":
        paths = [_find_file(column, part, directory) for part in parts]
        return paths if len(paths) > 1 else next(iter(paths), None)
    if column in _PATH_COLUMNS:
        return _find_file(column, text, directory)
    if column in _NUMBER_COLUMNS:
        number = float(pd.to_numeric(text, errors="coerce"))
        if not math.isfinite(number):
            raise InputError(f"{column} must be a number; got {text!r}.")
        return number
    if isinstance(_OPTION_DEFAULTS[column], bool):
        return _BOOLEANS[find_name(text, list(_BOOLEANS), f"{column} value")]
    return tuple(parts) if _OPTION_DEFAULTS[column] == () else text


def _find_file(column: str, text: str, directory: Path) -> Path:
    path = directory / text
    if not os.path.isfile(path):
        raise InputError(f"The {column} file {text!r} does not exist in {directory}.")
    return path
