"""Expression and clinical tables with the same samples in the same order."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._names import Note, find_column, match_names, quote_names
from ..exceptions import InputError
from ._clinical import load_clinical, read_clinical
from ._expression import finalize_features, list_names, load_features, read_expression
from ._features import FeatureOptions, FeatureTable
from ._formats import cls, detect_format, geo, h5ad
from ._formats.base import FileFormat, ParseOptions
from ._grid import downcast_integers, to_slice
from ._header import is_row_numbering
from ._join import JoinedTable, combine_tables, join_tables, list_sample_hints
from ._records import FilePath, guard_file
from ._tcga import complete_survival_time, find_patients, find_unused_normals, select_primary_rows

_MIN_GENE_TABLE_WIDTH = 100

# Each reason completes the sentence "Left out 3 sample(s) ...".
_REPEATED_EXPRESSION = "repeated in the expression table with different values"
_ONLY_EXPRESSION = "that only the expression table has"
_CONFLICTING = "repeated in the clinical table with different values"
_NORMAL_TISSUE = "of normal tissue"


@dataclass(frozen=True)
class Cohort:
    """Two tables with the same samples in the same order, and a record of what was left out.

    Attributes
    ----------
    expression : DataFrame of shape (n_samples, n_features)
        In the order and spelling of the expression table.
    clinical : DataFrame of shape (n_samples, n_columns)
        The clinical tables, with the outcomes and annotations of the expression table.
    only_expression, only_clinical : list of str
        The samples that the other table lacks.
    repeated : list of str
        The samples that a table has more than once. Rows that agree count once.
    typed_notes : list of Note
        What was left out or assumed. Each note has ``text``, which names no sample, and
        ``samples``.
    taken_out : list of str
        The outcomes that were columns of the expression table.
    exclusions : dict of str to list of str
        The samples of the expression table that were left out, by reason, in order.
    patients : Series of shape (n_samples,) or None
        Each sample's patient, if barcodes or the patient column of cBioPortal, GDC or Xena
        give it.
    """

    expression: pd.DataFrame
    clinical: pd.DataFrame
    only_expression: list[str]
    only_clinical: list[str]
    repeated: list[str]
    typed_notes: list[Note]
    taken_out: list[str] = field(default_factory=list)
    exclusions: dict[str, list[str]] = field(default_factory=dict)
    patients: pd.Series | None = None

    @property
    def notes(self) -> list[str]:
        """Notes as sentences to show, with the first few sample names."""
        return [str(note) for note in self.typed_notes]


def read_cohort(
    expression: Any,
    clinical: Any = None,
    *,
    outcomes: Iterable[str] = (),
    columns: Iterable[str] = (),
    keep_unmatched: bool = False,
    samples: Iterable[str] | None = None,
    genes: Iterable[str] | None = None,
    samples_in: Literal["auto", "rows", "columns"] = "auto",
    categorical: Iterable[str] = (),
    repeated_genes: Literal["error", "mean"] = "error",
    decimal: str | None = None,
    layer: str | None = None,
) -> Cohort:
    """Read a cohort's tables, and match their samples.

    Parameters
    ----------
    expression : path-like, DataFrame or AnnData
        Anything that `read_expression` takes.
    clinical : path-like, DataFrame or list of them, optional
        Anything that `read_clinical` takes, or a CLS file, whose labels become the column
        ``class``. Without it, the sample annotations of an AnnData or of a GEO or GCT file
        are used, and any other expression table must hold the `outcomes`.
    outcomes : iterable of str, default=()
        The columns that must not be features: the target, and the time and event of follow-up.
        They end up in the clinical table, whichever table has them. If any are given, TCGA's
        samples of normal tissue are left out, unless an outcome tells them from the tumors.
    columns : iterable of str, default=()
        Other clinical columns in use, such as covariates. Several clinical rows of one sample
        must agree on these and on `outcomes`, or on every column if neither is given.
    keep_unmatched : bool, default=False
        Whether to keep, with missing outcomes, the samples that would be left out for a
        clinical reason.
    samples, genes, samples_in, categorical, repeated_genes, decimal, layer
        As in `read_expression`.

    Returns
    -------
    Cohort

    Raises
    ------
    InputError
        If no sample is left, neither table has an outcome, or the tables look swapped.
    """
    outcomes, columns, genes = list_names(outcomes), list_names(columns), list_names(genes)
    is_several = isinstance(clinical, list | tuple)
    sources = list(clinical) if is_several else [] if clinical is None else [clinical]
    label_files = [source for source in sources if _detect_format(source) is cls.FORMAT]
    others = [source for source in sources if _detect_format(source) is not cls.FORMAT]
    tables = [load_clinical(source, ParseOptions(decimal)) for source in others]
    options = FeatureOptions(
        samples=[*list_names(samples), *list_sample_hints(tables, outcomes)],
        genes=genes,
        outcomes=outcomes,
        columns=columns,
        categorical=list_names(categorical),
        samples_in=samples_in,
        repeated_genes=repeated_genes,
    )
    features = load_features(expression, options, ParseOptions(decimal, None, layer, tuple(genes)))
    tables += [cls.read_cls(file, features.features.index).to_frame() for file in label_files]
    headings = [heading for table in tables for heading in table.columns]
    _check_not_swapped(features.features.columns, headings, outcomes)
    used = {*outcomes, *columns}
    lacks_columns = not tables or len(match_names(used, headings)) < len(used)
    if lacks_columns and _embeds_clinical(expression):
        tables.append(load_clinical(expression, ParseOptions()))

    notes = [Note(text) for table in tables for text in table.attrs.get("notes", ())]
    for index, table in enumerate(tables):
        tables[index], time_notes = complete_survival_time(select_primary_rows(table), outcomes)
        notes += time_notes
    features, joined = join_tables(features, tables, outcomes, columns)
    return _build_cohort(features, joined, notes, outcomes, columns, keep_unmatched)


def match_samples(
    expression: Any, clinical: Any = None, *, outcomes: Iterable[str] = (), layer: str | None = None
) -> Cohort:
    """Match the rows of tables in memory by sample name, as `read_cohort` does by default.

    Parameters
    ----------
    expression : DataFrame of shape (n_samples, n_features) or AnnData
        The sample names are its index, or a column that the clinical table shares.
    clinical : DataFrame or list of DataFrame, optional
        The sample names are its index, or a column such as the titles of a GEO series.
    outcomes, layer
        As in `read_cohort`.

    Returns
    -------
    Cohort
    """
    return read_cohort(expression, clinical, outcomes=outcomes, layer=layer)


def read_series_matrix(path: FilePath) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read a GEO series matrix.

    Parameters
    ----------
    path : path-like
        The file, plain or gzipped.

    Returns
    -------
    expression, clinical : DataFrame
        Indexed by sample accession. The clinical table has each sample's title and source, and
        a column for each key among the characteristics.

    Raises
    ------
    InputError
        If the file holds no expression table. `read_clinical` still reads such a file.
    """
    if _detect_format(path) is not geo.FORMAT:
        raise InputError(f"{path}: A series matrix starts with a line such as !Series_title.")
    return read_expression(path), read_clinical(path)


def _detect_format(source: Any) -> FileFormat | None:
    if not isinstance(source, str | os.PathLike):
        return None
    with guard_file(source) as file:
        return detect_format(file)


def _embeds_clinical(source: Any) -> bool:
    file_format = _detect_format(source)
    return file_format.embeds_clinical if file_format else h5ad.is_anndata(source)


def _check_not_swapped(features: pd.Index, headings: list[str], outcomes: list[str]) -> None:
    """Refuse swapped tables, which would match, with follow-up as a feature and no gene."""
    if len(headings) < max(_MIN_GENE_TABLE_WIDTH, len(features)) or match_names(outcomes, headings):
        return
    if misplaced := match_names(outcomes, features):
        raise InputError(
            f"The two tables look swapped: the expression table has {quote_names(misplaced)} "
            f"among {len(features):,} columns, and the clinical table has {len(headings):,} other "
            "columns. Give the expression table first."
        )


def _build_cohort(
    table: FeatureTable,
    joined: list[JoinedTable],
    clinical_notes: list[Note],
    outcomes: list[str],
    columns: list[str],
    keep_unmatched: bool,
) -> Cohort:
    features = finalize_features(table)
    names, positions = features.index, np.arange(len(features))
    taken_out = list(match_names(outcomes, features.columns).values())
    clinical, is_conflict = combine_tables(
        [one.values for one in joined], positions, [*outcomes, *columns]
    )
    clinical = _add_own_columns(clinical.set_axis(names), table, taken_out, columns)
    for outcome in outcomes:
        if not match_names([outcome], clinical.columns):  # Raise, and list the likely columns.
            find_column(clinical if clinical.shape[1] > len(taken_out) else features, outcome)
    matched = [position for one in joined for position in one.values.index]
    masks = {
        _REPEATED_EXPRESSION: _find_conflicting_repeats(features),
        _ONLY_EXPRESSION: ~np.isin(positions, matched) & bool(joined),
        _CONFLICTING: is_conflict | np.isin(positions, [p for j in joined for p in j.conflicting]),
        _NORMAL_TISSUE: find_unused_normals(clinical, outcomes),
    }
    notes = [*map(Note, table.notes), *clinical_notes, *(n for one in joined for n in one.notes)]
    # A patient file and a sample file list the same people under different names.
    only_clinical = max((one.unmatched for one in joined), key=len, default=[])
    notes += _describe_samples(
        "Left out {} sample(s) that only the clinical table has.", only_clinical
    )
    # A sample counts under the first reason that applies to it.
    is_kept, is_labeled, exclusions = ~names.duplicated(), np.ones(len(names), dtype=bool), {}
    for reason, mask in masks.items():
        affected = names[mask & is_kept & is_labeled].tolist()
        if keep_unmatched and reason != _REPEATED_EXPRESSION:
            is_labeled &= ~mask
            notes += _describe_samples(f"No outcome is used for {{}} sample(s) {reason}.", affected)
        elif affected:
            is_kept &= ~mask
            exclusions[reason] = affected
            notes += _describe_samples(f"Left out {{}} sample(s) {reason}.", affected)
    if not is_kept.any():
        raise InputError(f"No sample is left. {' '.join(map(str, notes))}")
    repeats = {
        "expression": names.duplicated(keep=False),
        "clinical": np.isin(positions, [p for one in joined for p in one.repeated]),
    }
    for title, mask in repeats.items():
        text = f"Merged the rows of {{}} sample(s) repeated in the {title} table, which agree."
        notes += _describe_samples(text, names[mask & is_kept & is_labeled].tolist())
    for name in match_names(outcomes, clinical.columns).values():
        clinical[name] = clinical[name].where(is_labeled)

    rows = to_slice(np.flatnonzero(is_kept))
    features = (features.drop(columns=taken_out) if taken_out else features).iloc[rows]
    clinical = _restore_integers(clinical.iloc[rows])
    return Cohort(
        expression=features,
        clinical=clinical,
        only_expression=names[masks[_ONLY_EXPRESSION]].unique().tolist(),
        only_clinical=only_clinical,
        repeated=names[repeats["expression"] | repeats["clinical"]].unique().tolist(),
        typed_notes=notes,
        taken_out=taken_out,
        exclusions=exclusions,
        patients=find_patients(clinical),
    )


def _add_own_columns(
    clinical: pd.DataFrame, table: FeatureTable, taken_out: list[str], columns: list[str]
) -> pd.DataFrame:
    """Add the expression table's outcomes and annotations that `clinical` lacks."""
    own = {name: table.features[name].to_numpy() for name in taken_out}
    index = table.features.index
    if index.name and match_names(columns, [index.name]):
        own[index.name] = index.to_numpy()
    for name, values in table.annotations.items():
        if name and not is_row_numbering(name, list(map(str, values))):
            own[name] = values
    present = match_names(own, clinical.columns)
    added = {name: values for name, values in own.items() if name not in present}
    return pd.concat([clinical, pd.DataFrame(added, clinical.index)], axis=1)


def _restore_integers(clinical: pd.DataFrame) -> pd.DataFrame:
    """Undo the conversion to float that the join's missing rows cause."""
    floats = clinical.select_dtypes([np.float32, np.float64]).items()
    return clinical.astype({name: downcast_integers(c.to_numpy()).dtype for name, c in floats})


def _find_conflicting_repeats(features: pd.DataFrame) -> np.ndarray:
    """Mark the rows whose name also has a row with different values."""
    repeated = features[features.index.duplicated(keep=False)]
    cells = repeated.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None  # NaN does not equal NaN.
    versions = Counter(name for name, _ in set(zip(repeated.index, map(tuple, cells), strict=True)))
    return features.index.isin([name for name, count in versions.items() if count > 1])


def _describe_samples(template: str, samples: list[str]) -> list[Note]:
    return [Note(template.format(f"{len(samples):,}"), tuple(samples))] if samples else []
