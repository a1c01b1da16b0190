"""The patient and the stratum of each sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import io
from .._base.design import StudyDesign
from .._names import Note, quote_names
from ..exceptions import InputError
from ._outcome import UNKNOWN_LABEL, Outcome, read_labels
from ._vocabulary import is_batch_name, is_patient_name

NO_COLUMN = "none"
MERGED_STRATUM = "small strata"
_MIN_PATIENT_LEVELS = 3
_MIN_STRATUM_SIZE = 5
_MIN_COMPARABLE_COUNT = 3
_HIGH_CORRELATION = 0.9


def is_disabled(option: str | None) -> bool:
    """Return whether ``--patient`` or ``--strata`` turns the detection of a column off."""
    return option is not None and option.lower() == NO_COLUMN


@dataclass(frozen=True, eq=False)
class NamedPatients:
    """Patient code of each sample, the identifiers if a column has them, and the notes."""

    codes: np.ndarray
    names: pd.Series | None
    notes: list[Note]


def read_named_patients(
    clinical: pd.DataFrame, known: pd.Series | None, option: str | None, outcomes: Sequence[str]
) -> NamedPatients:
    """Read the patients from the column ``option``, or else from every column of patients.

    ``known`` holds the patients that the reader derived, such as from barcodes. A sample with
    a missing value is its own patient.
    """
    columns = _read_columns(clinical, option, is_patient_name, outcomes)
    if option is None:
        # A column such as "patient" with the values yes and no is no identifier.
        columns = [column for column in columns if column.nunique() >= _MIN_PATIENT_LEVELS]
    source = f"the column {columns[0].name!r}" if columns else "their identifiers"
    if option is None and known is not None:
        columns.insert(0, known)
    codes = merge_groups(np.arange(len(clinical)), *(pd.factorize(c)[0] for c in columns))
    count = len(set(codes))
    text = (
        f"According to {source}, the {len(codes):,} samples come from {count:,} patients. "
        "The samples of a patient are not treated as independent."
    )
    return NamedPatients(codes, next(iter(columns), None), [Note(text)] * (count < len(codes)))


def merge_profile_matches(
    expression: pd.DataFrame,
    patients: np.ndarray,
    classes: np.ndarray,
    strata: pd.Series | None = None,
) -> tuple[np.ndarray, list[Note]]:
    """Merge the patients whose samples have matching profiles, doubtful matches included."""
    merged = merge_groups(patients, _match_profiles(expression, classes, strata))
    is_new = pd.Series(patients).groupby(merged).transform("nunique").to_numpy() > 1
    if not is_new.any():
        return merged, []
    order = np.argsort(merged[is_new], kind="stable")
    text = (
        f"By their expression profiles, {is_new.sum():,} samples are replicates from "
        f"{len(set(merged[is_new])):,} patient(s). They are not treated as independent."
    )
    return merged, [Note(text, tuple(expression.index[is_new][order]))]


def _match_profiles(
    expression: pd.DataFrame, classes: np.ndarray, strata: pd.Series | None
) -> np.ndarray:
    """Compute the groups of matching profiles, with -1 where the classes contradict a match."""
    repeats = io.find_repeats(expression.set_axis(range(len(expression))), strata=strata)
    groups, confident = repeats.groups, repeats.confident
    confident_groups = groups[confident["sample"].to_numpy(dtype=np.intp)]
    sizes = np.bincount(groups)[groups]
    labels = pd.Series(classes)
    # A loose group that holds most of a class is that class's expression pattern.
    shares = labels.groupby([groups, classes]).transform("size") / labels.map(labels.value_counts())
    class_groups = np.setdiff1d(
        groups[(shares > 0.5) & (classes >= 0) & (sizes > 2)],
        confident_groups[confident["correlation"] >= _HIGH_CORRELATION],
    )
    # Outside a paired design, a doubtful pair from two classes is more likely two patients, and
    # separating it cannot inflate an estimate.
    lowest, highest = (labels.groupby(groups).transform(name) for name in ("min", "max"))
    is_discordant = (sizes == 2) & (lowest >= 0) & (lowest < highest) & (np.mean(sizes > 1) < 0.05)
    rejected = [*class_groups, *np.setdiff1d(groups[is_discordant], confident_groups)]
    return np.where(np.isin(groups, rejected), -1, groups)


def merge_groups(*groupings: np.ndarray) -> np.ndarray:
    """Compute the connected components of samples that share a code, other than -1, anywhere.

    The components are numbered in order of their first sample.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(groupings[0])
    links = []
    for codes in groupings:
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        links.append(np.where(codes < 0, np.arange(count), first[inverse]))
    edges = np.tile(np.arange(count), len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def read_strata(
    clinical: pd.DataFrame, option: str | None, outcomes: Sequence[str]
) -> pd.Series | None:
    """Read the column ``option``, or else combine the columns that name a batch or a plate."""
    strata = None
    columns = _read_columns(clinical, option, is_batch_name, outcomes)
    for column in sorted(columns, key=pd.Series.nunique):
        if option is not None and column.isna().any():
            missing = quote_names(column.index[column.isna()])
            raise InputError(f"The strata column {column.name!r} is empty for {missing}.")
        labels = column.where(column.notna(), UNKNOWN_LABEL)
        if labels.nunique() == 1:
            continue
        if strata is not None:
            labels = (strata + " / " + labels).rename(f"{strata.name} / {labels.name}")
        # Crossing with a fine column would leave small strata, and undo the coarse adjustment.
        if strata is None or labels.map(labels.value_counts()).median() >= 2 * _MIN_STRATUM_SIZE:
            strata = labels
    return strata


def build_design(
    patients: np.ndarray, strata: pd.Series | None, outcome: Outcome
) -> tuple[StudyDesign, pd.Series | None, list[Note]]:
    """Build the design, the final stratum labels and the notes on them.

    Samples cannot be centered or compared within a small stratum. Those strata are merged into
    one, and each shares a fold as a patient does, so that its batch effect cannot be learned.
    """
    if strata is None:
        return StudyDesign(patients), None, []
    codes, trained = pd.factorize(strata)[0], outcome.codes >= 0
    sizes = pd.Series(patients[trained]).groupby(codes[trained]).nunique()
    is_small = ~np.isin(codes, sizes.index[sizes >= _MIN_STRATUM_SIZE])
    notes = []
    if is_small[trained].any():
        patients = merge_groups(patients, np.where(is_small & trained, codes, -1))
        text = (
            f"{np.sum(sizes < _MIN_STRATUM_SIZE):,} value(s) of {strata.name!r} have fewer than "
            f"{_MIN_STRATUM_SIZE} patients, too few for a stratum. They are merged, and the "
            "samples of each share a fold."
        )
        notes.append(Note(text))
    strata = strata.mask(is_small, MERGED_STRATUM)
    if (count := strata[trained].nunique()) == 1:
        return StudyDesign(patients), None, notes
    if outcome.task != "survival":
        _check_not_confounded(outcome, strata)
    text = (
        f"The column {strata.name!r} defines {count:,} strata. Genes are centered by stratum "
        "inside each training fold, and samples are compared within strata."
    )
    return StudyDesign(patients, pd.factorize(strata)[0]), strata, [Note(text), *notes]


def _check_not_confounded(outcome: Outcome, strata: pd.Series) -> None:
    """Refuse a class that has (almost) no sample of another class in its strata."""
    trained = outcome.codes >= 0
    counts = pd.crosstab(strata.to_numpy()[trained], outcome.codes[trained])
    comparable = np.minimum(counts, counts.rsub(counts.sum(axis=1), axis=0)).sum()
    if comparable.min() < _MIN_COMPARABLE_COUNT:
        name = outcome.class_names[int(comparable.idxmin())]
        raise InputError(
            f"The target {outcome.name!r} is confounded with {strata.name!r}: within strata, the "
            f"class {name!r} and the other samples form {comparable.min()} pair(s), and at least "
            f"{_MIN_COMPARABLE_COUNT} are required. No analysis can tell the class from the batch "
            f"effect. If {strata.name!r} does not affect the measurements, give --strata none."
        )


def _read_columns(
    clinical: pd.DataFrame,
    option: str | None,
    is_candidate: Callable[[str], bool],
    outcomes: Sequence[str],
) -> list[pd.Series]:
    """Read the column ``option``, or else those other than ``outcomes`` with a candidate name."""
    if option is not None:
        return [] if is_disabled(option) else [read_labels(clinical, option)]
    reserved = io.match_names(outcomes, clinical.columns).values()
    names = (name for name in clinical.columns if name not in reserved)
    return [read_labels(clinical, name) for name in names if is_candidate(str(name))]
