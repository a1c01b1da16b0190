"""The table of a signature's features."""

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._base.components import get_fitted_components
from .._base.survival_metrics import compute_poor_prognosis_membership
from .._base.targets import SurvivalTarget
from .._table import Table
from .context import StudyContext


def tabulate_features(context: StudyContext, model: Pipeline, frequency: pd.Series) -> pd.DataFrame:
    """Tabulate the features of a fitted model, best first, as in ``signature.csv``."""
    cohort, components = context.cohort, get_fitted_components(model)
    selector, values = components.selector, components.transform(context.X)
    names = pd.Index(selector.selected_features_)
    directions = pd.Series(_describe_directions(context, values), values.schema.names)
    table = pd.DataFrame(
        {
            "feature": names,
            "weight": selector.importances_,
            "direction": directions[names].to_numpy(),
            "selection_frequency": frequency.reindex(names, fill_value=0.0).to_numpy(),
        }
    )
    if cohort.probe_genes is not None:
        table["gene"] = [cohort.probe_genes.get(name, name) for name in names]
    if hasattr(selector, "substitutes_") and context.settings.genes is None:
        table["substitute"] = selector.substitutes_
    return table.join(cohort.summarize_features(names.tolist()), on="feature")


def _describe_directions(context: StudyContext, table: Table) -> list[str]:
    """Say whether each feature is up or down, or name its most telling category or class."""
    target, names = context.cohort.target, np.array(context.cohort.outcome.class_names)
    if isinstance(target, SurvivalTarget):
        poor = compute_poor_prognosis_membership(target.event, target.time)
        memberships = np.column_stack([1 - poor, poor])
    else:
        memberships = np.eye(len(names))[target.values]

    def compute_class_means(values: np.ndarray) -> np.ndarray:
        weights = memberships.T @ ~np.isnan(values)
        return memberships.T @ np.nan_to_num(values) / np.where(weights > 0, weights, np.nan)

    midpoints = table.compute_midpoints()
    means = compute_class_means(midpoints)
    if len(means) == 2:
        directions = np.select([means[1] > means[0], means[1] < means[0]], ["up", "down"], "none")
        texts = directions.tolist()
    else:
        texts = [
            f"up in {name}" for name in names[np.nan_to_num(means, nan=-np.inf).argmax(axis=0)]
        ]
    for feature, levels in table.schema.levels.items():
        if len(levels):
            shares = compute_class_means(midpoints[:, [feature]] == np.arange(len(levels)))
            excess = shares[1] - shares[0] if len(shares) == 2 else np.ptp(shares, axis=0)
            texts[feature] = f"is {levels[excess.argmax()]}"
    return texts
