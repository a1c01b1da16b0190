"""The section of a study's report that describes the final model."""

from copy import copy
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd

from .. import plotting
from .._base.components import get_fitted_components
from .._table import CATEGORICAL
from .._table import Table as FeatureTable
from .document import Block, BulletList, Figure, Heading, Section, Table
from .sections import METRIC_TITLES
from .text import format_number

if TYPE_CHECKING:
    from .._discovery import Discovery

_SHOWN_TERM_COUNT = 6
_COLUMN_TITLES = {
    "feature": "Feature",
    "gene": "Gene",
    "weight": "Weight",
    "direction": "Direction",
    "selection_frequency": "Selection frequency",
    "substitute": "Substitute",
}
_DIRECTION_MEANINGS = {
    "binary": "'Up' is higher in the positive class.",
    "multiclass": "The direction names the class with the highest mean.",
    "survival": "'Up' is higher with a worse prognosis.",
}


def get_score_options(study: "Discovery") -> dict[str, Any]:
    """Return the Display options that mark the calls: the mean rule of the folds, if any."""
    rows = study.predictions[study.predictions["held_out"]]
    if "threshold" not in rows:
        return {"threshold": None, "zone": None, "calls": study.predictions["call"].to_numpy()}
    threshold, low, high = rows[["threshold", "zone_low", "zone_high"]].mean()
    return {"threshold": threshold, "zone": (low, high) if high > low else None}


def build_signature_section(study: "Discovery") -> Section:
    """Describe the panel, its size, its features and any fuzzy rules."""
    results, signature = study.results, study.signature.set_index("feature")
    introduction = (
        f"The final model has {len(signature)} of the {results.n_features:,} features, and was "
        f"fitted to all {results.n_samples:,} training samples."
    )
    if results.stability is not None:
        introduction += (
            f" The stability of the selection is "
            f"{format_number(results.stability)}, where 1 is the same features "
            "in every fold and 0 is chance."
        )
    weights = Figure.draw_display(
        "weights",
        "Weights of the leading features, and how often the folds selected them.",
        plotting.GeneWeightsDisplay.from_weights,
        signature["weight"],
        frequency=signature["selection_frequency"],
    )
    caption = f"Features of the signature, best first. {_DIRECTION_MEANINGS[results.task]}"
    if "substitute" in signature:
        caption += " A substitute can replace a feature that fails in an assay, after a refit."
    frame = study.signature.filter(list(_COLUMN_TITLES)).rename(columns=_COLUMN_TITLES)
    components = get_fitted_components(study.model)
    selected = components.transform(study.table)
    return Section(
        "Signature",
        [
            introduction,
            weights,
            _draw_panel_sizes(study),
            _draw_heatmap(study, selected),
            *_describe_predictor(study, components.predictor, selected),
            Table("signature", caption, frame, {"Weight": ".3g"}),
        ],
    )


def _draw_panel_sizes(study: "Discovery") -> Figure | None:
    results = study.results
    if len(results.panel_sizes) < 2:
        return None
    return Figure.draw_display(
        "panel-size",
        "Performance against panel size, from the outer folds, with 95% CIs. Choosing the best "
        "size from this plot would make its estimate optimistic.",
        plotting.PanelSizeDisplay.from_table,
        pd.DataFrame(map(msgspec.structs.asdict, results.panel_sizes)).set_index("size"),
        metric_label=METRIC_TITLES[results.metric],
        chosen_size=results.model.size,
    )


def _draw_heatmap(study: "Discovery", selected: FeatureTable) -> Figure | None:
    by_direction = study.signature.sort_values("direction", ascending=False, kind="stable")
    order = pd.Index(selected.schema.names).get_indexer(pd.Index(by_direction["feature"]))
    numeric = order[selected.schema.kinds[order] != CATEGORICAL]
    if not len(numeric):
        return None
    return Figure.draw_display(
        "heatmap",
        "Numeric features of the signature, with the samples in the order of their scores. The "
        "features were chosen on these samples, so they show a pattern even without a signal.",
        plotting.ExpressionHeatmapDisplay.from_predictions,
        selected.select_features(numeric).to_frame(),
        study.predictions["score"].to_numpy(),
        grade=study.cohort.outcome.display_labels,
        grade_label="",
        **get_score_options(study),
    )


def _describe_predictor(study: "Discovery", predictor: Any, selected: FeatureTable) -> list[Block]:
    """Show the fuzzy rules or the top feature's memberships, under the names of the classes."""
    if study.results.task == "survival":
        return []
    outcome, trained = study.cohort.outcome, study.cohort.is_trained
    predictor = copy(predictor)
    predictor.classes_ = outcome.get_class_names(np.asarray(predictor.classes_))
    if hasattr(predictor, "describe_rules"):
        return [Heading("Rules"), BulletList(predictor.describe_rules(max_terms=_SHOWN_TERM_COUNT))]
    figure = Figure.draw_display(
        "membership",
        "Membership of the top feature's values in each class.",
        plotting.MembershipDisplay.from_estimator,
        predictor,
        selected.take(trained),
        study.results.signature[0],
        y=outcome.get_class_names(outcome.codes[trained]),
    )
    return [figure]
