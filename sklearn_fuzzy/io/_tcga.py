"""Application of the conventions of TCGA's tables, as cBioPortal, GDC and Xena serve them."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from .._names import Note, label_text, match_names, normalize_name
from . import _sources
from ._sample_names import parse_barcode

_MAX_TISSUE_LABELS = 10


def find_layout(headings: Collection[str]) -> _sources.ClinicalLayout | None:
    """Recognize a source's clinical table by its headings."""
    layouts = _sources.CLINICAL_LAYOUTS
    return next((one for one in layouts if one.key in headings and one.patient in headings), None)


def select_primary_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows on a patient's other diagnoses, unless the patient has no other rows."""
    layout = find_layout([table.index.name, *table.columns])
    if layout is None or layout.is_primary not in table.columns:
        return table
    patients = table[layout.patient] if layout.patient in table.columns else table.index
    is_primary = table[layout.is_primary].map(normalize_name).eq("true").to_numpy(dtype=bool)
    return table[is_primary | ~np.asarray(patients.isin(patients[is_primary]))]


def complete_survival_time(
    table: pd.DataFrame, outcomes: Sequence[str]
) -> tuple[pd.DataFrame, list[Note]]:
    """Combine the times of death and of last contact if one is the time for vital status.

    Either column alone would restrict the study to the dead or to the living.
    """
    used = list(match_names(outcomes, table.columns).values())
    death, contact = (
        _find_heading(pattern, [*used, *table.columns])
        for pattern in (_sources.DEATH_TIME_HEADING, _sources.LAST_CONTACT_HEADING)
    )
    time = next((column for column in used if column in (death, contact)), None)
    if None in (death, contact, time, _find_heading(_sources.VITAL_STATUS_HEADING, used)):
        return table, []
    combined = np.where(table[death].notna(), table[death], table[contact])
    note = Note(f"The follow-up time is {death!r} where that is given, and otherwise {contact!r}.")
    return table.assign(**{str(time): combined}), [note]


def find_patients(clinical: pd.DataFrame) -> pd.Series | None:
    """Find each sample's patient from barcodes or a source's patient column."""
    patients = [barcode.patient if (barcode := parse_barcode(n)) else "" for n in clinical.index]
    headings = [layout.patient for layout in _sources.CLINICAL_LAYOUTS]
    if column := next((heading for heading in headings if heading in clinical.columns), None):
        patients = [label_text(a) or b for a, b in zip(clinical[column], patients, strict=True)]
    if not any(patients):
        return None
    names = [patient or name for patient, name in zip(patients, clinical.index, strict=True)]
    return pd.Series(names, clinical.index, name="patient")


def find_unused_normals(clinical: pd.DataFrame, outcomes: Sequence[str]) -> np.ndarray:
    """Mark the samples of normal tissue, unless an outcome separates them from the tumors."""
    barcodes = map(parse_barcode, clinical.index)
    codes = [barcode.tissue_code if barcode else None for barcode in barcodes]
    is_normal = np.array([code in _sources.NORMAL_TISSUE_CODES for code in codes], dtype=bool)
    if column := _find_heading(_sources.TISSUE_HEADING, clinical.columns):
        labels = map(label_text, clinical[column])
        is_normal |= [bool(_sources.NORMAL_TISSUE_LABEL.fullmatch(label)) for label in labels]
    is_used = is_normal.all() or any(
        _separates_tissue(clinical[column], is_normal)
        for column in match_names(outcomes, clinical.columns).values()
    )
    return is_normal & bool(outcomes) & (not is_used)


def _separates_tissue(column: pd.Series, is_normal: np.ndarray) -> bool:
    normal, tumor = (set(column[mask].dropna()) for mask in (is_normal, ~is_normal))
    # Follow-up times can be disjoint by chance, but they have many values.
    has_few_labels = len(normal | tumor) <= min(_MAX_TISSUE_LABELS, max(2, len(column) / 2))
    return bool(normal) and has_few_labels and normal.isdisjoint(tumor)


def _find_heading(pattern: re.Pattern[str], headings: Iterable[str]) -> str | None:
    return next((heading for heading in headings if pattern.fullmatch(str(heading))), None)
