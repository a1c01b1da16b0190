"""The record of a study's training samples, by which later runs recognize them."""

from os import PathLike
from pathlib import Path
from typing import Self

import msgspec
import pandas as pd

from .. import io
from ..exceptions import InputError
from ._genes import read_probe_map
from ._harmonize import restrict_to_shared_genes, standardize_cohort

ORIGIN_FILE = "training.json"


class Origin(msgspec.Struct, frozen=True):
    """Contents of training.json: the expression file, its reader options, the samples and patients.

    ``file`` is None for a table in memory. A study of several cohorts lists each in ``cohorts``.
    A signature is passed around, so it holds none of this.
    """

    file: str | None
    outcomes: list[str]
    samples: list[str]
    patients: list[str] = []
    samples_in: str = "auto"
    categorical: list[str] = []
    repeated_genes: str = "error"
    decimal: str | None = None
    layer: str | None = None
    scale: str = "log"
    probe_map: str | None = None
    cohorts: "list[Origin]" = []

    @classmethod
    def load_beside(cls, path: str | PathLike[str]) -> Self | None:
        """Read the training.json in the directory of ``path``, if there is a valid one."""
        try:
            return msgspec.json.decode(Path(path).with_name(ORIGIN_FILE).read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return None

    def read_expression(self) -> pd.DataFrame | None:
        """Read the training samples again, or return None if the file is gone or unreadable."""
        try:
            if not self.cohorts:
                return self._read_file()
            scores = [cohort._read_scores() for cohort in self.cohorts]
        except (OSError, InputError):
            return None
        return pd.concat(restrict_to_shared_genes(scores))

    def _read_file(self) -> pd.DataFrame:
        if self.file is None or not Path(self.file).is_file():
            raise FileNotFoundError(self.file)
        names = "samples_in", "categorical", "repeated_genes", "decimal", "layer"
        options = {name: getattr(self, name) for name in names}
        # As `columns`, the outcomes may hold words, or be in a clinical table instead.
        options |= {"columns": self.outcomes, "samples": self.samples, "keep_unmatched": True}
        table = io.read_cohort(self.file, **options).expression
        table = table[table.index.isin(self.samples)]
        if table.empty:
            raise InputError(f"{self.file} has none of the training samples.")
        return table.drop(columns=list(io.match_names(self.outcomes, table.columns).values()))

    def _read_scores(self) -> pd.DataFrame:
        table = self._read_file()
        probe_genes = read_probe_map(self.probe_map, table.columns) if self.probe_map else None
        return standardize_cohort(table, self.scale, probe_genes)
