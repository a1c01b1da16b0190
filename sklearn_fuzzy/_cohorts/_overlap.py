"""Samples of a cohort that also belong to another one, such as a signature's training cohort."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from .. import io
from .._names import Note, normalize_gene, normalize_punctuation
from ._matrix import get_numeric_mask, spread_indices
from ._origin import Origin

if TYPE_CHECKING:
    from ..signature import Signature

Identifiers: TypeAlias = Mapping[Any, Any] | pd.Series | None

_COMPACT_GENE_COUNT = 5000
_COMPARED_GENE_COUNT = 1000


@dataclass(frozen=True, eq=False)
class KnownSamples:
    """Samples to compare a cohort with: their names and, if known, profiles and patients."""

    names: pd.Index
    expression: pd.DataFrame | None = None
    patients: Sequence[str] = ()

    @classmethod
    def from_expression(
        cls, expression: pd.DataFrame, identifiers: Identifiers = None, *, compact: bool = False
    ) -> Self:
        """Keep the samples of a table; with ``compact``, at most 5,000 genes of it, as float32."""
        table = _rename_to_genes(expression, identifiers)
        if compact:
            table = table.iloc[:, np.flatnonzero(get_numeric_mask(table))]
            # A choice by hash keeps the same genes of every cohort, whatever their order.
            hashes = [zlib.crc32(name.encode()) for name in table.columns]
            kept = np.sort(np.argsort(hashes)[:_COMPACT_GENE_COUNT])
            table = table.iloc[:, kept].astype(np.float32)
        return cls(expression.index, table)


@dataclass(frozen=True, eq=False)
class SharedSamples:
    """Result of `find_shared_samples`.

    Attributes
    ----------
    matches : ndarray of shape (n_samples,)
        Name of each sample's match among the known samples, or "".
    notes : list of Note
        What was compared and found.
    is_thorough : bool
        Whether a patient who was measured again under another name would have been found.
    """

    matches: np.ndarray
    notes: list[Note]
    is_thorough: bool

    @property
    def mask(self) -> np.ndarray:
        """Mask of the shared samples."""
        return self.matches != ""


def load_training_samples(
    signature: "Signature", signature_file: str | PathLike[str], identifiers: Identifiers = None
) -> KnownSamples | None:
    """Load the training samples from the training.json beside a signature file, if there is one.

    Their profiles are included if the study's expression file still holds the training data.
    """
    if (origin := Origin.load_beside(signature_file)) is None:
        return None
    table = origin.read_expression()
    if table is None or not (origin.cohorts or signature.was_trained_on(table)):
        return KnownSamples(pd.Index(origin.samples), None, origin.patients)
    return replace(KnownSamples.from_expression(table, identifiers), patients=origin.patients)


def find_shared_samples(
    expression: pd.DataFrame,
    known: KnownSamples,
    *,
    title: str = "training",
    identifiers: Identifiers = None,
    patient_names: pd.Series | None = None,
    trust_names: bool = True,
    distinct_patients: bool = False,
) -> SharedSamples:
    """Find the samples of ``expression`` that have the profile or the name of a known sample.

    Parameters
    ----------
    expression : DataFrame
        Samples x features.
    known : KnownSamples
        Samples to compare with.
    title : str, default="training"
        Name of the known samples' cohort in the notes.
    identifiers : mapping or Series, optional
        Gene of each column of ``expression``.
    patient_names : Series, optional
        Identifier of each sample's patient, to compare with those of ``known``.
    trust_names : bool, default=True
        Whether equal names always count. Unrelated cohorts often both have an "S1", so if False
        they count only where the profiles cannot decide, or confirm one such pair.
    distinct_patients : bool, default=False
        Whether equal names are declared a coincidence, so that only profiles are compared.
    """
    samples = expression.index
    shared = _match_profiles(_rename_to_genes(expression, identifiers), known.expression, title)
    matches, notes = shared.matches, shared.notes
    are_names_confirmed = not shared.is_thorough or (matches == samples).any()
    if distinct_patients or not (trust_names or are_names_confirmed):
        return shared
    comparisons = {"sample": (samples, known.names), "patient": (patient_names, known.patients)}
    for kind, (own, other) in comparisons.items():
        if own is None or (_are_row_numbers(own) and _are_row_numbers(other)):
            continue
        spelling = io.match_names(own.dropna(), other)
        found = np.array([spelling.get(name, "") for name in own], dtype=object)
        if (is_added := (found != "") & (matches == "")).any():
            matches[is_added] = found[is_added]
            text = (
                f"{is_added.sum():,} sample(s) have a {kind} name that the {title} cohort has too, "
                "and count as the same patients. If they are not, give --distinct-patients."
            )
            notes.append(Note(text, tuple(samples[is_added])))
    return shared


def _match_profiles(table: pd.DataFrame, known: pd.DataFrame | None, title: str) -> SharedSamples:
    """Match two tables whose columns are gene keys."""
    matches = np.full(len(table), "", dtype=object)
    if known is None or (genes := table.columns.intersection(known.columns)).empty:
        return SharedSamples(matches, [], is_thorough=False)
    genes = genes[spread_indices(len(genes), _COMPARED_GENE_COUNT)]
    repeats = io.find_repeats(table[genes].set_axis(range(len(table))), known[genes])
    # Leaving out a doubtful match costs one sample; keeping it biases every estimate.
    closest = pd.concat([repeats.confident, repeats.possible]).drop_duplicates("sample")
    rows = closest["sample"].to_numpy(dtype=np.intp)
    is_grouped = np.isin(repeats.groups[rows], repeats.groups[len(table) :])
    matches[rows[is_grouped]] = closest["match"][is_grouped]
    text = (
        f"Compared on {len(genes):,} features, {is_grouped.sum():,} sample(s) are also in the "
        f"{title} cohort."
    )
    notes = [Note(text, tuple(table.index[matches != ""]))]
    if not repeats.is_thorough:
        notes.append(Note("With so few features or samples, a remeasured patient may be missed."))
    return SharedSamples(matches, notes, repeats.is_thorough)


def _are_row_numbers(names: Iterable[Any]) -> bool:
    """Return whether the names are increasing numbers from about 0, as unnamed rows get."""
    numbers = pd.to_numeric(pd.Series(list(names), dtype=object), errors="coerce")
    return bool(numbers.is_monotonic_increasing and numbers.max() <= 2 * len(numbers))


def _rename_to_genes(table: pd.DataFrame, identifiers: Identifiers) -> pd.DataFrame:
    """Keep one column for each gene, named by its key, so that two platforms can be compared."""
    gene_of = {}
    if identifiers is not None:
        gene_of = pd.Series(identifiers).dropna().rename(index=io.label_text).to_dict()
    table = table.copy(deep=False)
    table.columns = pd.Index([_compute_gene_key(gene_of.get(n, n)) for n in table.columns.tolist()])
    return table if table.columns.is_unique else table.loc[:, ~table.columns.duplicated()]


# Every pair of cohorts is compared, and most share their gene names.
@lru_cache(maxsize=2**17)
def _compute_gene_key(name: Any) -> str:
    return normalize_punctuation(normalize_gene(io.label_text(name).partition("|")[0]))
