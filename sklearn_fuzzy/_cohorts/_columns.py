"""Columns of an expression table that are not measurements, and would reveal the outcome.

docs/guides/study-design.md gives the rules.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import chdtr

from .._names import Note, quote_names
from ..exceptions import InputError
from ._matrix import get_numeric_mask, spread_indices, take_values
from ._outcome import Outcome
from ._tables import MatchedTables
from ._vocabulary import find_design_names, find_outcome_names

_MIN_GENE_COUNT = 50
_MAX_PROFILE_ROWS = 128
_GENE_SAMPLE_SIZE = 500
_MAX_CODE_COUNT = 10
_MAX_LOG_VALUE = 45
_MIN_COUNTER_LENGTH = 12
_MIN_AGREEMENT = 0.9
_MIN_RANK_CORRELATION = 0.97
# Expected number of genes that a rule on chance coincidences may drop from one table.
_FALSE_ALARM_RATE = 1e-3


class _ColumnProfiles:
    """Sorted values of every numeric column, on a bounded number of rows."""

    def __init__(self, expression: pd.DataFrame) -> None:
        self.expression = expression
        self.is_numeric = get_numeric_mask(expression)
        self.names = expression.columns[self.is_numeric]
        self.values = take_values(expression, self.is_numeric)
        rows = spread_indices(len(expression), _MAX_PROFILE_ROWS)
        # Columns x rows, with NaN last.
        self.sorted = np.sort(np.ascontiguousarray(self.values[rows].T), axis=1)
        self.is_first = np.isfinite(self.sorted)
        self.observed_count = self.is_first.sum(axis=1)
        self.is_first[:, 1:] &= self.sorted[:, 1:] != self.sorted[:, :-1]
        self.level_count = self.is_first.sum(axis=1)
        # A sparse count table has few levels in most genes, but no clinical table is that wide.
        is_continuous = self.level_count > min(_MAX_CODE_COUNT, len(rows) // 4)
        self.is_gene_matrix = bool(
            len(self.names) >= 10 * _MIN_GENE_COUNT
            or is_continuous.sum() >= max(_MIN_GENE_COUNT, expression.shape[1] / 2)
        )

    def get_quantile(self, fraction: float) -> np.ndarray:
        """Return an order statistic of each column's observed values."""
        index = (fraction * np.maximum(self.observed_count - 1, 0)).astype(np.intp)
        return self.sorted[np.arange(len(index)), index]


def find_design_columns(expression: pd.DataFrame) -> list[str]:
    """Find the columns of an expression table that name patients or batches."""
    names = []
    for name in find_design_names(expression.columns.tolist()):
        # A measurement may have such a name, but an identifier has no fractions.
        numbers = pd.to_numeric(expression[name].astype(object), errors="coerce")
        if not (numbers % 1 > 0).any():
            names.append(name)
    return names


@np.errstate(invalid="ignore", over="ignore")  # Infinity is refused later, with its position.
def find_non_genes(
    tables: MatchedTables, outcome: Outcome, target: str | None, include: Collection[str]
) -> tuple[list[str], list[Note]]:
    """Find the columns to leave out, other than those in ``include``, and say why.

    Raises
    ------
    InputError
        If a table that is no gene matrix has a recoding of the outcome.
    """
    profiles = _ColumnProfiles(tables.expression)
    columns, among_genes = profiles.expression.columns, profiles.is_gene_matrix
    rules: dict[str, Collection[str]] = {
        "are named like an outcome": find_outcome_names(
            columns.tolist(), target, among_genes=among_genes
        ),
        "number the samples": profiles.names[_find_counters(profiles)],
    }
    recodings = [
        *_find_class_recodings(profiles, outcome, target),
        *_find_time_recodings(profiles, outcome, tables.clinical),
    ]
    if among_genes:
        is_rounded = _find_rounded(profiles)
        rules["recode the outcome"] = recodings
        rules["hold text or a few codes"] = [
            *columns[~profiles.is_numeric],
            *profiles.names[_find_coded(profiles, is_rounded)],
        ]
        rules["differ from the genes in precision or range"] = profiles.names[
            is_rounded | _find_out_of_range(profiles)
        ]
    dropped: list[str] = []
    notes = []
    for reason, names in rules.items():
        skipped = {*include, *dropped}
        if names := [name for name in dict.fromkeys(names) if name not in skipped]:
            dropped += names
            text = (
                f"Left out {len(names):,} column(s) of the expression table that {reason}: "
                f"{quote_names(names, 30)}. --include keeps a column that is known at diagnosis."
            )
            notes.append(Note(text))
    if leaks := sorted(set(recodings) - {*include, *dropped}):
        raise InputError(
            f"The feature(s) {quote_names(leaks)} recode the outcome {outcome.name!r}, so a model "
            "would only read the answer from them. Leave them out with --exclude, or keep a "
            "feature that is known at diagnosis with --include."
        )
    return dropped, notes


def _find_counters(profiles: _ColumnProfiles) -> np.ndarray:
    """Mark distinct integers that follow the row order, or that fill their range."""
    row_count = len(profiles.values)
    is_counter = profiles.level_count == profiles.sorted.shape[1]
    if row_count < _MIN_COUNTER_LENGTH:
        return np.zeros_like(is_counter)
    head = profiles.values[:_MIN_COUNTER_LENGTH]
    is_counter &= (head == np.rint(head)).all(axis=0)
    values = profiles.values[:, is_counter]
    is_monotone = np.abs(np.sign(np.diff(values, axis=0)).sum(axis=0)) == row_count - 1
    # Among fewer samples, a gene's counts can fill their range by chance.
    is_dense = (np.ptp(values, axis=0) < 1.1 * row_count) & (row_count >= 2 * _MIN_COUNTER_LENGTH)
    is_counter[is_counter] = is_monotone | is_dense
    return is_counter


def _find_coded(profiles: _ColumnProfiles, is_rounded: np.ndarray) -> np.ndarray:
    """Mark columns of a few levels that no detection limit explains."""
    counts = profiles.level_count
    limit = np.minimum(min(_MAX_CODE_COUNT, np.median(counts) / 3), profiles.observed_count / 3)
    is_coded = (counts > 1) & (counts <= limit)
    # Codes repeat, whereas a gene's values above a detection limit do not.
    is_repeated = profiles.is_first[is_coded, :-1] & ~profiles.is_first[is_coded, 1:]
    is_repeated &= np.isfinite(profiles.sorted[is_coded, 1:])
    is_coded[is_coded] = is_repeated.sum(axis=1) >= 2
    # With a detection limit or with counts, logged or not, many other genes have ties too.
    has_ties = (counts > limit) & (counts < 0.75 * np.quantile(counts, 0.95)) & ~is_rounded
    has_ties &= profiles.observed_count > 0.9 * profiles.sorted.shape[1]
    is_whole = profiles.get_quantile(1) % 1 == 0
    is_discrete = has_ties.sum() >= max(5, len(counts) / 200) or is_whole.mean() > 0.5
    if is_discrete or is_coded.sum() >= _MIN_GENE_COUNT:
        is_coded[is_coded] = _is_unlike_weak_gene(profiles, is_coded)
    return is_coded


def _is_unlike_weak_gene(profiles: _ColumnProfiles, mask: np.ndarray) -> np.ndarray:
    """Mark the integer columns in ``mask`` that small counts, logged or not, cannot produce."""
    values, sizes = profiles.sorted[mask].astype(np.float64), profiles.observed_count[mask]
    log_limit = np.log(len(mask) / _FALSE_ALARM_RATE)
    # Poisson frequencies obey n[k + 1] >= n[k]^2 / n[k - 1] / 2, so a frequent top level
    # predicts samples above it.
    top_counts = np.sum(values == profiles.get_quantile(1)[mask, None], axis=1)
    is_truncated = (3 * top_counts > sizes) & (top_counts**2 / (sizes - top_counts) / 2 > log_limit)
    # The variance of counts is at least their mean.
    ratios = np.nanvar(values, axis=1) / np.maximum(np.nanmean(values, axis=1), 1e-9)
    is_underdispersed = chdtr(sizes - 1, sizes * ratios) < np.exp(-log_limit)
    # A weak gene's values occur in other genes too.
    upper = profiles.get_quantile(0.75)[mask]
    genes = profiles.sorted[np.flatnonzero(~mask)[:: len(mask) // _GENE_SAMPLE_SIZE + 1]]
    is_foreign = ~np.isin(upper, genes) & (upper > values[:, 0])
    is_integer = (np.nan_to_num(values) % 1 == 0).all(axis=1)
    return is_integer & (is_truncated | is_underdispersed | is_foreign)


def _find_rounded(profiles: _ColumnProfiles) -> np.ndarray:
    """Mark columns with fewer decimals than the genes, beyond what chance explains."""
    column_count = len(profiles.names)
    rows = spread_indices(column_count, _GENE_SAMPLE_SIZE)
    levels = profiles.sorted[rows, 1:][profiles.is_first[rows, 1:]]
    is_rounded = np.zeros(column_count, dtype=bool)
    for factor in (1, 10, 100):
        # The lowest level of a column is often a detection limit, so it is no evidence.
        chance = np.mean(_is_multiple(levels, factor)) if len(levels) else 1.0
        if chance > 0.5:
            break
        evidence = (profiles.level_count - 1) * -np.log(max(chance, 0.1))
        is_candidate = evidence > np.log(column_count / _FALSE_ALARM_RATE)
        # A gene's few rescaled counts are evenly spaced, and can all be round together.
        is_candidate &= (factor == 1) | (2 * profiles.level_count > profiles.observed_count)
        is_candidate &= _is_multiple(profiles.get_quantile(1), factor)
        values = np.nan_to_num(profiles.sorted[is_candidate])
        is_candidate[is_candidate] = _is_multiple(values, factor).all(axis=1)
        if is_candidate.sum() < _MIN_GENE_COUNT:  # More are the genes of a second source.
            is_rounded |= is_candidate
    return is_rounded


def _is_multiple(values: np.ndarray, factor: int) -> np.ndarray:
    scaled = values.astype(np.float64) * factor
    return np.abs(scaled - np.rint(scaled)) <= 1.2e-7 * np.abs(scaled)  # float32 rounding


def _find_out_of_range(profiles: _ColumnProfiles) -> np.ndarray:
    """Mark columns too large to be logarithms, in a table of logarithms."""
    upper = np.nan_to_num(profiles.get_quantile(0.75), posinf=0)
    is_log_table = np.sum(upper > _MAX_LOG_VALUE / 2) <= _MAX_CODE_COUNT
    return (upper > _MAX_LOG_VALUE) & is_log_table


def _find_class_recodings(
    profiles: _ColumnProfiles, outcome: Outcome, target: str | None
) -> list[str]:
    """Find the columns whose levels determine a class or, without a target, the event."""
    # Among genes, more levels may be those of a weak gene that one class alone expresses.
    limit = len(outcome.class_names) + 1 if profiles.is_gene_matrix else _MAX_CODE_COUNT
    is_coded = (profiles.level_count > 1) & (profiles.level_count <= limit)
    is_coded &= profiles.observed_count >= 0.5 * profiles.sorted.shape[1]
    others = profiles.expression.iloc[:, np.flatnonzero(~profiles.is_numeric)]
    names = profiles.names[is_coded].append(others.columns)
    if names.empty:
        return []
    columns = [*profiles.values[:, is_coded].T, *(column for _, column in others.items())]
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    is_recoding = _determines_class(codes, outcome.codes)
    if target is None and outcome.follow_up is not None:
        is_recoding |= _determines_class(codes, outcome.follow_up["event"].fillna(-1).to_numpy(int))
    return names[is_recoding].tolist()


def _find_time_recodings(
    profiles: _ColumnProfiles, outcome: Outcome, clinical: pd.DataFrame
) -> list[str]:
    """Find the columns that are monotone in the follow-up time, or in another such time."""
    names = find_outcome_names(list(map(str, clinical.columns)), None, among_genes=False)
    others = clinical.loc[:, clinical.columns.isin(names)].select_dtypes("number")
    times = [column for _, column in others.items()]
    if outcome.follow_up is not None:
        times.append(outcome.follow_up["time"])
    masks = (_find_monotone(profiles.values, t.to_numpy(float, na_value=np.nan)) for t in times)
    return [name for mask in masks for name in profiles.names[mask]]


def _determines_class(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mark the columns of ``codes`` that predict some class against the rest almost exactly."""
    codes, classes = codes[classes >= 0], classes[classes >= 0]
    is_small = codes.max(axis=0, initial=0) < min(_MAX_CODE_COUNT, len(codes) / 4)
    class_count, level_count = classes.max(initial=0) + 1, _MAX_CODE_COUNT + 1
    cells = np.arange(codes.shape[1]) * level_count + np.where(is_small, codes + 1, 0)
    table = np.bincount(
        (cells * class_count + classes[:, None]).ravel(),
        minlength=codes.shape[1] * level_count * class_count,
    ).reshape(-1, level_count, class_count)[:, 1:]  # Columns x observed levels x classes.
    rest = table.sum(axis=2, keepdims=True) - table
    errors = np.minimum(table, rest).sum(axis=1)
    baseline = np.minimum(table.sum(axis=1), rest.sum(axis=1))
    return ((errors <= (1 - _MIN_AGREEMENT) * baseline) & (baseline >= 5)).any(axis=1)


def _find_monotone(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Mark the columns whose ranks are those of ``reference``, or their reverse."""
    levels, rows = np.unique(reference, return_index=True)
    rows = rows[~np.isnan(levels)]
    is_monotone = np.zeros(values.shape[1], dtype=bool)
    if len(rows) < _MIN_COUNTER_LENGTH:
        return is_monotone
    # A few rows rule out nearly every gene; the rest are compared on all rows.
    steps = np.diff(values[rows[spread_indices(len(rows), _MIN_COUNTER_LENGTH)]], axis=0)
    candidates = np.flatnonzero((steps > 0).any(axis=0) != (steps < 0).any(axis=0))
    ranks = pd.DataFrame(values[rows][:, candidates]).dropna(axis=1, thresh=_MIN_COUNTER_LENGTH)
    correlations = ranks.rank().corrwith(pd.Series(np.arange(len(rows))))
    is_monotone[candidates[correlations.index[correlations.abs() > _MIN_RANK_CORRELATION]]] = True
    return is_monotone
