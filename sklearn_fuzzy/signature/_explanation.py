"""Contribution of each feature to one sample's score."""

import numpy as np
import pandas as pd
from scipy.special import logit

from .._base.records import Label
from .._table import Table
from ._document import Document

_MIN_SHARE = 1e-15


def explain_sample(document: Document, aligned: Table, label: Label) -> pd.DataFrame:
    """Tabulate the features of the one sample in ``aligned``, the largest contribution first."""
    features_table = document.compute_features(aligned)
    classifier = document.classifier.restore_estimator(features_table, document.classes)
    if hasattr(classifier, "explain"):
        contributions = classifier.explain(features_table, pos_label=label).to_numpy()[0]
    else:
        # The whole sample, then the sample without each feature in turn.
        left_out = (
            features_table.schema.column_features
            == np.arange(-1, len(features_table.schema))[:, None]
        )
        variants = Table(np.where(left_out, np.nan, features_table.values), features_table.schema)
        shares = classifier.predict_proba(variants)[:, document.classes.index(label)]
        odds = logit(np.clip(shares, _MIN_SHARE, 1 - _MIN_SHARE))
        contributions = odds[0] - odds[1:]
    table = pd.DataFrame({"contribution": contributions}, features_table.schema.names)
    table["value"] = pd.Series(_read_values(aligned), dtype=object).infer_objects()
    features = document.training.features
    for code, name in enumerate(document.classes):
        table[f"mean_{name}"] = pd.Series(
            {f.name: f.class_means[code] for f in features}, dtype=float
        )
    ranked = table.sort_values("contribution", key=np.abs, ascending=False, kind="stable")
    return ranked.rename_axis("feature")


def _read_values(sample: Table) -> dict[str, float | str]:
    schema, midpoints = sample.schema, sample.compute_midpoints()[0].tolist()
    for feature, levels in schema.levels.items():
        if not np.isnan(midpoints[feature]):
            midpoints[feature] = levels[int(midpoints[feature])]
    return dict(zip(schema.names, midpoints, strict=True))
