"""Gene lists, candidate genes, required features and probe maps, in the table's spelling."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from os.path import isfile
from typing import Any

import pandas as pd

from .. import io
from .._names import Note, find_name, quote_names
from .._settings.study import StudySettings
from ..exceptions import InputError

_MIN_COVERAGE = 0.5
# A table of genes with fewer numeric columns is a list with statistics, such as fold changes.
_MIN_SAMPLE_COUNT = 10


@dataclass(frozen=True, eq=False)
class GeneSelection:
    """Features that the user's options select.

    Attributes
    ----------
    probe_genes : Series or None
        Gene of each probe that has one. The other attributes then hold gene names.
    genes, candidates : list of str or None
        Fixed panel; genes to search among.
    required_features : list of str
        Features that must be in the panel.
    lists : list
        Sources of those names that may have been chosen by outcome.
    """

    probe_genes: pd.Series | None
    genes: list[str] | None
    candidates: list[str] | None
    required_features: list[str]
    lists: list[Any]


def select_genes(features: pd.Index, settings: StudySettings) -> tuple[GeneSelection, list[Note]]:
    """Resolve ``probe_map``, ``genes``, ``candidates`` and ``required_features``."""
    probe_genes, genes, candidates, lists, notes = None, None, None, [], []
    available = features.tolist()
    if settings.probe_map is not None:
        probe_genes = read_probe_map(settings.probe_map, features)
        available = probe_genes.unique().tolist()
        text = (
            f"The probe map gives {len(available):,} genes for {len(probe_genes):,} probes. "
            f"The other {len(features) - len(probe_genes):,} features were left out."
        )
        notes.append(Note(text))
    if settings.genes is not None:
        genes, missing_notes = _read_fixed_genes(settings.genes, available)
        lists.append(settings.genes)
        notes += missing_notes
    required = _find_required_features(settings.required_features, available)
    if required:
        lists.append(required)
    if sources := _get_candidate_sources(settings.candidates):
        shared = set(available)
        for source in sources:
            names, is_list = _read_candidate_names(source, available)
            shared.intersection_update(_match_some(names, available))
            lists += [source] * is_list
        if not shared:
            raise InputError("No gene of the expression table is in every --candidates file.")
        notes.append(Note(f"The search is limited to {len(shared):,} candidate genes."))
        shared.update(required)
        candidates = [name for name in available if name in shared]
    if settings.size is not None and settings.size > (count := len(candidates or available)):
        raise InputError(f"size={settings.size} exceeds the {count:,} features to choose from.")
    return GeneSelection(probe_genes, genes, candidates, required, lists), notes


def read_probe_map(probe_map: Any, probes: pd.Index, column: str | None = None) -> pd.Series:
    """Read the gene of each of ``probes`` that has one, from ``column`` if it is a file."""
    if isinstance(probe_map, str | PathLike):
        probe_map = io.read_identifier_map(probe_map, target=column, identifiers=probes)
    genes = pd.Series(probe_map).dropna().map(io.label_text).rename(index=io.label_text)
    spelling = io.match_genes(probes, genes.index)
    if not spelling:
        raise InputError(
            f"The probe map has none of the table's features. It maps {quote_names(genes.index)}; "
            f"the table has {quote_names(probes)}."
        )
    return genes[list(spelling.values())].set_axis(list(spelling))


def _read_gene_names(source: Any, available: list[str], *, skip_dates: bool = False) -> list[str]:
    """Read a file or a collection of names; a frame is a study's signature table."""
    if isinstance(source, str | PathLike):
        source = io.read_gene_list(source, genes=available, skip_dates=skip_dates)
    elif isinstance(source, pd.DataFrame):
        source = source[io.find_column(source, "feature")]
    return list(dict.fromkeys(map(io.label_text, source)))


def _read_fixed_genes(source: Any, available: list[str]) -> tuple[list[str], list[Note]]:
    listed = _read_gene_names(source, available)
    found = io.match_genes(listed, available)
    missing = [gene for gene in listed if gene not in found]
    if not found or len(found) < _MIN_COVERAGE * len(listed):
        raise InputError(
            f"The table has {len(found)} of the {len(listed)} listed genes, and needs at least "
            f"half. It lacks {quote_names(missing)}, and has names such as "
            f"{quote_names(available, 3)}. A probe map (--probe-map) translates identifiers."
        )
    text = (
        f"The table lacks {len(missing)} of the {len(listed)} listed genes: "
        f"{quote_names(missing, 30)}."
    )
    return list(dict.fromkeys(found.values())), [Note(text)] if missing else []


def _find_required_features(names: Sequence[str], available: list[str]) -> list[str]:
    found = io.match_genes(names, available) if names else {}
    resolved = (found.get(name) or find_name(name, available, "feature") for name in names)
    return list(dict.fromkeys(resolved))


def _get_candidate_sources(candidates: Sequence[Any]) -> Sequence[Any]:
    """Return the sources; a flat list of gene names is one source."""
    are_names = len(candidates) > 1 and all(isinstance(item, str) for item in candidates)
    return [candidates] if are_names and not any(map(isfile, candidates)) else candidates


def _read_candidate_names(source: Any, available: list[str]) -> tuple[list[str], bool]:
    """Read the genes of a list or an expression table, and whether it was a list."""
    if isinstance(source, pd.DataFrame) and "feature" not in source:
        return list(map(io.label_text, source.columns)), False
    if hasattr(source, "var_names"):  # AnnData
        return list(source.var_names), False
    if isinstance(source, str | PathLike):
        with suppress(InputError):  # A list of names is no expression table.
            table = io.read_expression(source, genes=available, repeated_genes="mean")
            is_table = len(table) >= _MIN_SAMPLE_COUNT and io.match_genes(table.columns, available)
            if is_table and "training_min" not in table.index:
                return table.columns.tolist(), False
    return _read_gene_names(source, available, skip_dates=True), True


def _match_some(names: list[str], available: list[str]) -> list[str]:
    if not (found := io.match_genes(names, available)):
        raise InputError(
            f"The table has none of the {len(names):,} candidates {quote_names(names, 3)}. It has "
            f"names such as {quote_names(available, 3)}. A probe map (--probe-map) translates "
            "identifiers."
        )
    return list(found.values())
