"""Tables of hazard ratios and odds ratios."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from .._base.covariates import describe_covariates
from .._base.design import read_design
from .._base.metrics import NORMAL_QUANTILE
from .._base.regression import RegressionFit, fit_cox, fit_logistic
from .._base.survival_metrics import compute_c_index
from .._base.targets import BinaryTarget, SurvivalTarget, read_target
from .._table.columns import check_same_rows
from ..exceptions import InputError
from ._estimability import Estimability, assess_estimability, list_comparisons
from ._follow_up import read_follow_up

NOT_CONVERGED = "the model did not converge"


class RegressionTerm(msgspec.Struct, frozen=True):
    """Row of a regression table. Its estimates are None if the term is not estimable.

    Attributes
    ----------
    term : str
        Name of a numeric covariate, or ``"name: level vs first level"``.
    ratio, ci_low, ci_high : float or None
        Hazard ratio or odds ratio per unit, with Wald's 95% CI.
    p : float or None
        P-value of Wald's test.
    n : int
        Samples in the model, which are those without a missing value.
    note : str or None
        Why the term is not estimable, if it is not.
    """

    term: str
    ratio: float | None
    ci_low: float | None
    ci_high: float | None
    p: float | None
    n: int
    note: str | None = None


class RegressionTables(msgspec.Struct, frozen=True):
    """Result of :func:`tabulate_regression`.

    Attributes
    ----------
    measure : {"hazard_ratio", "odds_ratio"}
        Meaning of each term's ``ratio``.
    univariable, multivariable : list of RegressionTerm
        Terms from one model per covariate, and from the model of all covariates.
    """

    measure: str
    univariable: list[RegressionTerm]
    multivariable: list[RegressionTerm]


@dataclass(frozen=True)
class CoxModel:
    """Result of :func:`cox_model`.

    Attributes
    ----------
    table : DataFrame
        One row per term: `hazard_ratio`, its 95% CI `ci_low` and `ci_high`, the Wald test's `p`,
        and a `note` that says why a term is not estimable, in which case the estimates are NaN.
    n, n_events : int
        Patients in the model, and their events.
    n_missing : int
        Patients left out for a missing value.
    concordance : float
        Harrell's C-index on the patients that the model was fitted to, and so optimistic. NaN if
        a coefficient is infinite.
    """

    table: pd.DataFrame
    n: int
    n_events: int
    n_missing: int
    concordance: float

    def to_dict(self) -> dict[str, Any]:
        """Convert to JSON types, with None for a value that is not estimable."""
        totals = {name: value for name, value in vars(self).items() if name != "table"}
        terms = self.table.reset_index().to_dict("records")
        return {**replace_nan(totals), "terms": [replace_nan(term) for term in terms]}


def replace_nan(fields: dict[Any, Any]) -> dict[str, Any]:
    """Replace NaN values with None."""
    return {name: None if pd.isna(value) else value for name, value in fields.items()}


def compute_ratio_ci(log_ratio: Any, margin: Any) -> np.ndarray:
    """Compute a ratio and its confidence limits from values on the log scale."""
    with np.errstate(over="ignore"):
        return np.exp([log_ratio, log_ratio - margin, log_ratio + margin])


def cox_model(
    time: ArrayLike,
    event: ArrayLike,
    covariates: pd.DataFrame,
    *,
    strata: ArrayLike | None = None,
    horizon: float | None = None,
) -> CoxModel:
    """Fit a Cox model, with Efron's treatment of ties.

    Parameters
    ----------
    time, event, strata, horizon
        As in :func:`read_follow_up`.
    covariates : DataFrame of shape (n_samples, n_covariates)
        A numeric or boolean column gives a hazard ratio per unit. Any other column gives one for
        each level against its first. Patients with a missing value are left out and counted.

    Returns
    -------
    CoxModel
    """
    follow_up = read_follow_up(time, event, strata=strata, horizon=horizon)
    covariates = pd.DataFrame(covariates)
    check_same_rows(time=time, event=event, covariates=covariates, strata=strata)
    complete = follow_up.known & covariates.notna().all(axis=1).to_numpy()
    follow_up = follow_up.take(complete)
    target = SurvivalTarget(follow_up.event, follow_up.time)
    table, predictor = _fit_terms(target, covariates[complete], follow_up.stratum)
    c_index = np.nan
    if not np.isnan(predictor).any() and target.event.any():
        c_index = float(compute_c_index(target.event, target.time, predictor, follow_up.stratum))
    table = table.rename(columns={"ratio": "hazard_ratio"})
    return CoxModel(table, len(target), int(target.event.sum()), int(np.sum(~complete)), c_index)


def tabulate_regression(
    y: Any,
    covariates: pd.DataFrame,
    *,
    groups: Any = None,
    strata: Any = None,
    pos_label: Any = None,
) -> RegressionTables:
    """Fit univariable and multivariable models: Cox for survival, logistic for two classes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Structured survival array, or labels of two classes.
    covariates : DataFrame of shape (n_samples, n_covariates)
        As in :func:`cox_model`. Each model uses the samples that are complete for it.
    groups : array-like of shape (n_samples,), optional
        Patient of each sample. Variances are inflated as if a patient's samples were copies.
    strata : array-like of shape (n_samples,), optional
        Each stratum has its own baseline hazard or intercept.
    pos_label : label, optional
        Class whose odds are modeled; by default the later in sorted order.

    Returns
    -------
    RegressionTables
    """
    covariates = pd.DataFrame(covariates)
    target = read_target(covariates, y, pos_label=pos_label)
    if not isinstance(target, BinaryTarget | SurvivalTarget):
        raise InputError("Regression tables need a survival target or exactly two classes.")
    design = read_design(covariates, groups, strata)
    codes = np.zeros(len(target), np.intp) if design.strata is None else design.strata

    def tabulate_model(columns: pd.DataFrame) -> list[RegressionTerm]:
        rows = columns.notna().all(axis=1).to_numpy()
        sizes = np.bincount(design.patients[rows])
        design_effect = float(sizes @ sizes / sizes.sum()) if rows.any() else 1.0
        table, _ = _fit_terms(target.take(rows), columns[rows], codes[rows], design_effect)
        records = table.reset_index().to_dict("records")
        return [RegressionTerm(**replace_nan(record), n=int(rows.sum())) for record in records]

    multivariable = tabulate_model(covariates)
    univariable = [row for name in covariates for row in tabulate_model(covariates[[name]])]
    measure = "hazard_ratio" if isinstance(target, SurvivalTarget) else "odds_ratio"
    return RegressionTables(measure, univariable, multivariable)


class _CoxLikelihood(NamedTuple):
    target: SurvivalTarget
    design: np.ndarray
    strata: np.ndarray

    def fit_model(self) -> RegressionFit:
        return fit_cox(self.design, self.target.event, self.target.time, self.strata)

    def reduce_to_estimable(self) -> tuple[Estimability, "_CoxLikelihood"]:
        """Remove the separable comparisons, which leaves a model with finer strata."""
        pairs = list_comparisons(self.target.event, self.target.time, self.strata)
        result = assess_estimability(self.design[pairs[0]] - self.design[pairs[1]])
        edges = np.ones(result.binding.sum()), pairs[:, result.binding]
        graph = sparse.coo_matrix(edges, shape=(len(self.design),) * 2)
        strata = connected_components(graph, directed=False)[1]
        return result, _CoxLikelihood(self.target, self.design[:, result.fitted], strata)


class _LogisticLikelihood(NamedTuple):
    positive: np.ndarray
    design: np.ndarray

    def fit_model(self) -> RegressionFit:
        return fit_logistic(self.design, self.positive)

    def reduce_to_estimable(self) -> tuple[Estimability, "_LogisticLikelihood"]:
        """Remove the samples that can be predicted perfectly."""
        result = assess_estimability(np.where(self.positive, 1, -1)[:, None] * self.design)
        rows = result.binding
        return result, _LogisticLikelihood(self.positive[rows], self.design[rows][:, result.fitted])


def _fit_terms(
    target: BinaryTarget | SurvivalTarget,
    covariates: pd.DataFrame,
    strata: np.ndarray,
    design_effect: float = 1.0,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Fit one model to complete rows; return its table and its linear predictor."""
    names, design = _expand_terms(covariates)
    design = design - design[:1]  # A constant column becomes exactly 0.
    likelihood: _CoxLikelihood | _LogisticLikelihood
    if isinstance(target, SurvivalTarget):
        likelihood, event_count = _CoxLikelihood(target, design, strata), target.event.sum()
    else:
        positive = target.labels.codes == target.positive
        design = np.hstack([strata[:, None] == np.unique(strata), design])
        likelihood = _LogisticLikelihood(positive, design)
        event_count = min(positive.sum(), np.sum(~positive))

    coefficients, errors = np.full((2, design.shape[1]), np.nan)
    notes = np.full(design.shape[1], "there are fewer events than terms", dtype=object)
    distinct = np.ones(design.shape[1], dtype=bool)
    if event_count >= len(names):
        fit, fitted, finite = likelihood.fit_model(), distinct, distinct
        if not (design.any(axis=0).all() and fit.is_finite(design)):
            (distinct, finite, fitted, _), likelihood = likelihood.reduce_to_estimable()
            fit = likelihood.fit_model() if finite.any() else fit
        if finite.any():
            coefficients[fitted], errors[fitted] = fit.coefficients, fit.standard_errors
            coefficients[~finite] = np.nan
        notes[:] = "it is constant, or follows from the strata and earlier terms"
        notes[distinct] = "the likelihood has no maximum, as when a group has no events"
        notes[finite] = NOT_CONVERGED
        notes[~np.isnan(coefficients)] = None

    errors *= np.sqrt(design_effect)
    ratio, low, high = compute_ratio_ci(coefficients, NORMAL_QUANTILE * errors)
    p = 2 * ndtr(-np.abs(coefficients / errors))
    table = pd.DataFrame({"ratio": ratio, "ci_low": low, "ci_high": high, "p": p, "note": notes})
    table = table.iloc[-len(names) :].set_axis(pd.Index(names, name="term"))
    return table, design[:, distinct] @ coefficients[distinct]


def _expand_terms(covariates: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """Return the names and values of the terms, with each first level as the reference."""
    names, blocks = [], []
    for index, covariate in enumerate(describe_covariates(covariates)):
        values = covariate.encode_column(covariates.iloc[:, index])
        reference, *levels = covariate.levels or [""]
        names += [f"{covariate.name}: {lv} vs {reference}" for lv in levels] or [covariate.name]
        blocks.append(values[:, 1:] if levels else values)
    return names, np.hstack(blocks)
