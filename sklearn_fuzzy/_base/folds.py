"""Cross-validation splits that follow the study design."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import check_random_state

from .._parameters import check_number
from ..exceptions import InputError
from .design import Split as Split
from .design import StudyDesign, read_design
from .targets import Target

N_FOLDS = 5


def make_splits(
    cv: Any,
    target: Target,
    design: StudyDesign | None = None,
    *,
    n_repeats: int = 1,
    random_state: Any = None,
) -> list[Split]:
    """List the (train, test) indices of ``cv``: a splitter, splits, or a number of folds.

    A number gives shuffled folds that keep each patient whole and are balanced over the classes
    and the strata. None gives ``n_repeats`` repeats of five such folds, or fewer if a class is
    smaller. A splitter or splits that divide a patient's samples are refused.
    """
    design = read_design(target, design)
    if cv is not None and not isinstance(cv, Integral):
        return _list_given_splits(cv, target, design)

    check_number("cv", cv, low=2, high=design.n_patients, integer=True, optional=True)
    max_fold_count = target.compute_max_fold_count(design)
    fold_count = int(cv or min(N_FOLDS, max_fold_count))
    random = check_random_state(random_state)
    is_simple = design.groups is None and design.strata is None
    assign_folds = _assign_samples if is_simple else _assign_patients
    splits = []
    for _ in range(n_repeats if cv is None else 1):
        folds = assign_folds(target.stratification_codes, design, fold_count, random)
        splits += [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in np.unique(folds)
        ]
    return splits


def check_held_out(splits: list[Split], design: StudyDesign) -> None:
    """Refuse splits that train on a sample, or on a patient, that they also test."""
    patients = design.patients
    for index, (train, test) in enumerate(splits):
        train_counts = np.bincount(patients[train], minlength=patients.max() + 1)
        if len(leaked := test[train_counts[patients[test]] > 0]):
            message = f"Fold {index} of cv tests row {leaked[0]} but trains on "
            if design.groups is None:
                raise InputError(f"{message}it.")
            raise InputError(
                f"{message}its group. Leave cv unset, or use a splitter that takes groups, "
                "such as StratifiedGroupKFold."
            )


def get_repeat_indices(splits: list[Split], n_samples: int) -> np.ndarray:
    """Assign each split to a repeat; a new one begins where a sample would be tested again."""
    indices, is_tested, repeat = [], np.zeros(n_samples, dtype=bool), 0
    for _, test in splits:
        if is_tested[test].any():
            is_tested[:] = False
            repeat += 1
        is_tested[test] = True
        indices.append(repeat)
    return np.array(indices)


def _list_given_splits(cv: Any, target: Target, design: StudyDesign) -> list[Split]:
    rows = np.arange(len(target))
    groups = design.patients if design.has_patient_ids else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # Checked below.
        given = check_cv(cv).split(rows[:, None], target.stratification_codes, groups)
        splits = [(rows[train], rows[test]) for train, test in given]
    if not splits:
        raise InputError("cv gives no folds. A generator of splits can be used only once.")
    if design.groups is not None:
        check_held_out(splits, design)
    return splits


def _assign_samples(
    codes: np.ndarray, design: StudyDesign, fold_count: int, random: np.random.RandomState
) -> np.ndarray:
    """Return the fold of each independent sample, as `StratifiedKFold` assigns it."""
    if fold_count > np.bincount(codes).max():
        return _assign_patients(codes, design, fold_count, random)
    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=random)
    folds = np.empty(len(codes), dtype=np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test) in enumerate(splitter.split(codes, codes)):
            folds[test] = fold
    return folds


def _assign_patients(
    codes: np.ndarray, design: StudyDesign, fold_count: int, random: np.random.RandomState
) -> np.ndarray:
    """Return the fold of each sample, balancing the patients of each class and stratum.

    Patients count equally, whatever their sample counts. The folds are then as likely after any
    exchange of patients, which the permutation test requires.
    """
    _, first_rows, patients = np.unique(design.patients, return_index=True, return_inverse=True)
    has_class = np.zeros((len(first_rows), codes.max() + 1), dtype=bool)
    has_class[patients, codes] = True
    class_sizes = has_class.sum(axis=0)
    rarest_classes = np.where(has_class, class_sizes, len(codes) + 1).argmin(axis=1)
    strata = design.stratum_codes[first_rows]
    stratum_sizes = np.bincount(strata)

    # A cell holds the patients of one stratum that have the same set of classes.
    cells = np.unique(np.column_stack([strata, has_class]), axis=0, return_inverse=True)[1].ravel()
    shuffled = random.permutation(len(cells))
    shuffled = shuffled[np.argsort(cells[shuffled], kind="stable")]
    folds = np.empty(len(cells), dtype=np.intp)
    class_counts = np.zeros((len(class_sizes), fold_count), dtype=np.intp)
    stratum_counts = np.zeros((len(stratum_sizes), fold_count), dtype=np.intp)
    fold_sizes = np.zeros(fold_count, dtype=np.intp)
    for members in np.split(shuffled, np.cumsum(np.bincount(cells))[:-1]):
        patient, stratum = members[0], strata[members[0]]
        in_stratum = stratum_counts[stratum]
        # A fold that tested a whole stratum would have none of it to train on.
        completes_stratum = in_stratum == stratum_sizes[stratum] - 1
        in_class = class_counts[rarest_classes[patient]]
        keys = random.permutation(fold_count), fold_sizes, in_stratum, in_class, completes_stratum
        folds[members] = np.resize(np.lexsort(keys), len(members))
        added = np.bincount(folds[members], minlength=fold_count)
        class_counts[has_class[patient]] += added
        in_stratum += added
        fold_sizes += added
    return folds[patients]
