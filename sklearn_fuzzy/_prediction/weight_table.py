"""Published signatures that are given as a table of genes and weights."""

import re
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .. import io, preprocessing
from .._names import Note, normalize_gene, normalize_name, quote_names
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError

_IDENTIFIER_HEADING = re.compile(
    r"(?!.*(description|title))(.*(gene|symbol|probe|entrez|ensembl|genbank|feature).*|id|name)"
)
# In order of preference. A direction, such as up or down, stands for a weight of 1 or -1.
_WEIGHT_HEADINGS = ("weights?", ".*(weight|coef|beta).*", "correlation", "direction|sign|up_in_.*")
_DIRECTIONS = {"up": 1.0, "+": 1.0, "down": -1.0, "-": -1.0}


class LinearScores(NamedTuple):
    """Score of each sample, the genes that the cohort lacks, and what was assumed."""

    scores: np.ndarray
    missing: list[str]
    notes: list[Note]


@dataclass(frozen=True, eq=False)
class WeightTable:
    """Fixed linear score: the sum of each gene's weight times its log expression.

    Attributes
    ----------
    identifiers : DataFrame of shape (n_genes, n_kinds)
        Names of each gene, such as its probe and its symbol; "" where one is unknown.
    weights : ndarray of shape (n_genes,)
    weight_column : str
        Heading of the column that gave the weights.
    """

    identifiers: pd.DataFrame
    weights: np.ndarray
    weight_column: str

    @classmethod
    def read_file(cls, source: str | PathLike[str] | pd.DataFrame | pd.Series) -> Self:
        """Read a table with columns ``gene`` and ``weight``, or a Series of weights by gene."""
        if isinstance(source, pd.Series):
            source = pd.DataFrame({"gene": source.index, "weight": source.to_numpy()})
        if isinstance(source, pd.DataFrame):
            return cls._from_text(source.set_axis(range(1, len(source) + 1)).map(io.label_text))
        table = io.read_text_table(source)
        try:
            return cls._from_text(table)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @classmethod
    def _from_text(cls, table: pd.DataFrame) -> Self:
        table = table.rename(columns=normalize_name)[(table != "").any(axis=1)]
        if "selection_frequency" in table:
            raise InputError(
                "This is the feature list of a study, whose weights are not coefficients. Give "
                "the study's signature.json."
            )
        found = [
            name for rule in _WEIGHT_HEADINGS for name in table if re.fullmatch(rule, str(name))
        ]
        is_identifier = [bool(_IDENTIFIER_HEADING.fullmatch(n)) and n not in found for n in table]
        if not found or not any(is_identifier) or table.empty:
            raise InputError(
                "A signature is a signature.json, or a table with the columns 'gene' and 'weight' "
                f"and at least one row. This one has the columns {quote_names(table.columns, 10)}."
            )
        if list(table).count(column := str(found[0])) > 1:
            raise InputError(f"Several columns are named {column!r}.")
        identifiers = table.loc[:, is_identifier].replace(["NA", "---"], "")
        if (is_unnamed := (identifiers == "").all(axis=1)).any():
            raise InputError(f"Row {is_unnamed.idxmax()} has no gene.")
        weights = _read_weights(table[column], column)
        return cls(identifiers[weights != 0], weights[weights != 0], column)

    @property
    def features(self) -> list[str]:
        """First name of each gene."""
        return [next(filter(None, names)) for names in self.identifiers.to_numpy()]

    def possible_columns(self, identifiers: Any = None) -> list[str]:
        """List the names under which a cohort may provide the genes."""
        names = dict.fromkeys(filter(None, self.identifiers.to_numpy().ravel()))
        return [*names, *(probe for probe, gene in _read_map(identifiers).items() if gene in names)]

    def compute_scores(
        self, expression: pd.DataFrame, identifiers: Any, settings: PredictionSettings
    ) -> LinearScores:
        """Score the rows of ``expression``, with NaN for one that has under half of the genes."""
        expression, notes = _convert_to_logs(expression, settings.scale)
        values, min_coverage = (
            self._collect_values(expression, _read_map(identifiers)),
            settings.min_coverage,
        )
        is_found = values.notna().any().to_numpy()
        missing = [name for name, found in zip(self.features, is_found, strict=True) if not found]
        if not is_found.any() or is_found.mean() < min_coverage:
            raise InputError(
                f"The cohort has {is_found.sum():,} of the signature's {len(is_found):,} genes, "
                f"which is below --min-coverage {min_coverage:g}. It lacks {quote_names(missing)}. "
                "If it names its genes differently, give --probe-map."
            )
        values = values.loc[:, is_found]
        # A missing value takes the gene's mean, so that it moves the sample in neither direction.
        scores = values.fillna(values.mean()).to_numpy() @ self.weights[is_found]
        scores[values.notna().mean(axis=1).to_numpy() < 0.5] = np.nan
        text = f"The cohort lacks {len(missing):,} of the signature's {len(is_found):,} genes."
        return LinearScores(scores, missing, [*notes, Note(text)] if missing else notes)

    def _collect_values(self, expression: pd.DataFrame, gene_of: dict[str, str]) -> pd.DataFrame:
        """Average the columns of each row, under the first of its names that the cohort has."""
        rows = [
            [normalize_gene(name) for name in (*row, *map(gene_of.get, row)) if name]
            for row in self.identifiers.to_numpy()
        ]
        columns = _find_columns({name for row in rows for name in row}, expression.columns, gene_of)
        sources = [next((columns[name] for name in row if name in columns), []) for row in rows]
        used = pd.Index(list(dict.fromkeys(column for source in sources for column in source)))
        matrix = expression[used].apply(pd.to_numeric, errors="coerce").to_numpy(float)
        membership = np.array([used.isin(source) for source in sources], float).T
        sums, counts = np.nan_to_num(matrix) @ membership, ~np.isnan(matrix) @ membership
        return pd.DataFrame(sums / np.where(counts, counts, np.nan))


def _find_columns(
    genes: set[str], columns: pd.Index, gene_of: dict[str, str]
) -> dict[str, list[str]]:
    """Find each gene's own column, or else its probes: mapped, or named as in ``TP53|17``."""
    by_gene = defaultdict(list)
    probes = [probe for probe, gene in gene_of.items() if normalize_gene(gene) in genes]
    for probe, column in io.match_genes(probes, columns).items():
        by_gene[normalize_gene(gene_of[probe])].append(column)
    for column in (column for column in columns if "|" in column):
        by_gene[normalize_gene(column.partition("|")[0])].append(column)
    own = io.match_genes(sorted(genes), columns)
    return {**by_gene, **{gene: [column] for gene, column in own.items()}}


def _convert_to_logs(expression: pd.DataFrame, scale: str) -> tuple[pd.DataFrame, list[Note]]:
    scale = io.detect_scale(expression).scale if scale == "auto" else scale
    if scale == "log":
        return expression, []
    converter = (
        preprocessing.CountNormalizer()
        if scale == "counts"
        else preprocessing.ScaleConverter(scale)
    )
    note = Note(f"The values were converted from the scale {scale!r} to log2 expression.")
    return converter.fit_transform(expression), [note]


def _read_map(identifiers: Any) -> dict[str, str]:
    pairs = () if identifiers is None else pd.Series(identifiers).dropna().items()
    return {io.label_text(probe): io.label_text(gene) for probe, gene in pairs}


def _read_weights(cells: pd.Series, heading: str) -> np.ndarray:
    numbers = pd.to_numeric(cells.str.replace(",", ".").str.replace("−", "-"), errors="coerce")
    numbers = numbers.fillna(cells.str.lower().map(_DIRECTIONS)).astype(float)
    if (is_invalid := ~np.isfinite(numbers)).any():
        row = is_invalid.idxmax()
        raise InputError(f"In row {row}, {heading!r} must be a number; got {cells[row]!r}.")
    if heading.startswith("up_in_"):
        # The cells name the level in which each gene is up, such as grade 1 or grade 3.
        if numbers.nunique() != 2:
            raise InputError(f"{heading!r} must hold two levels; it has {numbers.nunique()}.")
        return np.where(numbers == numbers.max(), 1.0, -1.0)
    if not numbers.any():
        raise InputError(f"Every {heading!r} is 0.")
    return numbers.to_numpy()
