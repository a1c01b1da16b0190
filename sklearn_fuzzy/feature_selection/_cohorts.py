"""One signature from several cohorts."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np

from .._base.cohorts import (
    concatenate_cohorts,
    group_rows,
    merge_signatures,
    normalize_cohort,
    select_feature_indices,
)
from .._base.selector import RankingSelector
from .._parallel import run_tasks
from .._parameters import check_number, check_option
from .._table import Table, read_table
from .._table.labels import read_labels
from ..exceptions import InputError
from ._rough import FuzzyRoughSelector


class CohortSelector(RankingSelector):
    """Run a selector on several cohorts, and combine the signatures.

    Each cohort is normalized separately before selection, so their scales may differ.
    ``transform`` only selects columns: it returns the values as they are in ``X``.

    Parameters
    ----------
    selector : estimator, optional
        Any feature selector, or a pipeline that ends in one. By default `FuzzyRoughSelector`.
    combine : {"union", "vote", "meta"}, default="union"
        Keep the features of any cohort's signature; those of at least ``min_votes`` cohorts'
        signatures; or the one signature of the pooled cohorts.
    min_votes : int, optional
        By default, more than half of the cohorts. If no feature has that many votes, those
        with the most are kept, with a warning.
    normalizer : transformer, optional
        Fitted to each cohort, such as `SignedLogNormalizer`; it must keep every column.
        By default each feature gets mean 0 and standard deviation 1 in each cohort.
    n_jobs : int, optional
        The number of cohorts fitted at once, through joblib.

    Attributes
    ----------
    selected_features_ : ndarray of str
        By votes, then by mean rank; for ``"meta"``, in the selector's order.
    signatures_ : dict
        Each cohort's own feature names. Empty for ``"meta"``.
    votes_ : ndarray of shape (n_features,)
        Number of signatures that contain each feature.

    See Also
    --------
    cross_cohort_tables : Evaluate each cohort's signature in every cohort.

    References
    ----------
    Dehnavi, A. M., Sehhati, M. R. and Rabbani, H. (2013). Hybrid method for prediction of
    metastasis in breast cancer patients using gene expression signals. Journal of Medical Signals
    and Sensors.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import MEMBAS, CohortSelector
    >>> X, y = np.random.default_rng(0).normal(size=(60, 8)), np.arange(60) % 2
    >>> X[:, 5] += 3 * y
    >>> cohorts = np.repeat(["first", "second"], 30)
    >>> CohortSelector(MEMBAS(1)).fit(X, y, cohorts).selected_features_.tolist()
    ['x5']
    """

    __metadata_request__fit: ClassVar = {"cohorts": True}

    def __init__(
        self,
        selector: Any = None,
        *,
        combine: str = "union",
        min_votes: int | None = None,
        normalizer: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.selector = selector
        self.combine = combine
        self.min_votes = min_votes
        self.normalizer = normalizer
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, cohorts: Any = None) -> Self:
        """Select in each cohort, or in the pooled cohorts.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            The samples of all the cohorts.
        y : array-like of shape (n_samples,)
            Their classes.
        cohorts : array-like of shape (n_samples,)
            Their cohorts. With metadata routing on, a pipeline passes it here by default.
            Without it all samples count as one cohort, with a warning.

        Returns
        -------
        self
        """
        check_option("combine", self.combine, ["union", "vote", "meta"])
        table = read_table(self, X, reset=True)
        y = read_labels(X, y).values
        if cohorts is None:
            message = "fit was given no cohorts, so all samples count as one cohort."
            warnings.warn(message, UserWarning, stacklevel=2)
            cohorts = np.zeros(len(table), dtype=int)
        cohort_rows = group_rows(X, cohorts, "cohorts")
        check_number(
            "min_votes", self.min_votes, low=1, high=len(cohort_rows), integer=True, optional=True
        )
        selector = FuzzyRoughSelector() if self.selector is None else self.selector
        parts = [
            normalize_cohort(table.take(rows), self.normalizer) for rows in cohort_rows.values()
        ]
        targets = [y[rows] for rows in cohort_rows.values()]
        if self.combine == "meta":
            pooled = concatenate_cohorts(parts)
            signatures = [select_feature_indices(selector, pooled, np.concatenate(targets))]
            self.signatures_ = {}
        else:
            for name, target in zip(cohort_rows, targets, strict=True):
                if len(set(target)) < 2:
                    raise InputError(f"Cohort {name!r} holds only one class.")
            signatures = run_tasks(
                _select_in_cohort,
                selector,
                zip(parts, targets, strict=True),
                n_jobs=self.n_jobs,
                description="Cohorts",
            )
            self.signatures_ = {
                name: table.schema.names[signature]
                for name, signature in zip(cohort_rows, signatures, strict=True)
            }
        self.votes_ = np.bincount(np.concatenate(signatures), minlength=len(table.schema))
        ranked = merge_signatures(signatures, table)
        self.selected_indices_ = ranked[
            self.votes_[ranked] >= self._get_required_votes(len(cohort_rows))
        ]
        return self

    def _get_required_votes(self, n_cohorts: int) -> int:
        if self.combine != "vote":
            return 1
        required, highest = self.min_votes or n_cohorts // 2 + 1, int(self.votes_.max())
        if highest < required:
            message = f"No feature has {required} votes; those with {highest} are kept."
            warnings.warn(message, UserWarning, stacklevel=3)
        return min(required, highest)


def _select_in_cohort(selector: Any, cohort: tuple[Table, np.ndarray]) -> np.ndarray:
    return select_feature_indices(selector, *cohort)
