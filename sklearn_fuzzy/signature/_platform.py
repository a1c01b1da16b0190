"""Adapt the preparation of a signature to values on another scale."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from .. import preprocessing
from .._base.records import collect_field
from .._names import match_genes
from .._parameters import check_option
from .._settings.reading import SCALES
from ..preprocessing import CountNormalization, ScaleConversion, StratumCentering, TransformerState
from ._document import Document, Input, build_input_schema
from ._range_check import MAX_LOGARITHM

_MAX_HOUSEKEEPING_COUNT = 30
# Log2 expression of a housekeeping gene varies less than this, and a clinical number more.
_MAX_HOUSEKEEPING_SD = 3.0


def get_input_scale(document: Document) -> str:
    """Return the scale of the inputs; a file that does not state it is judged by its range."""
    if document.scale is not None:
        return document.scale
    highs = collect_field(document.training.features, "high")
    takes_logarithm = any(getattr(step, "log", False) for step in document.preparation)
    return (
        "linear" if takes_logarithm or (len(highs) and np.median(highs) > MAX_LOGARITHM) else "log"
    )


def convert_input_scale(document: Document, scale: str) -> Document:
    """Replace the conversion to log2 expression by the one for ``scale``."""
    check_option("scale", scale, SCALES)
    if scale in ("auto", get_input_scale(document)):
        return document
    return _replace_conversion(document, scale)


def adapt_to_platform(document: Document, X: pd.DataFrame, scale: str) -> Document:
    """Prepare a signature for alignment on ``X``, whose values are on ``scale``.

    Counts and Ct values depend on the amount of RNA. Where the signature cannot normalize them
    by its own reference genes, the other genes of ``X`` serve as housekeeping genes.
    """
    kept = [step for step in document.preparation if not isinstance(step, StratumCentering)]
    document = document.replace_fields(alignment=None, preparation=kept)
    converted = convert_input_scale(document, scale)
    scale = get_input_scale(converted)
    if scale == "counts" and converted is document:
        names = [r.name for s in kept if isinstance(s, CountNormalization) for r in s.references]
        if 2 * len(match_genes(names, X.columns)) > len(names) > 0:
            return document
        converted = _replace_conversion(document, scale)
    if converted is document or scale not in ("counts", "ct"):
        return converted
    return _add_housekeeping_genes(converted, X)


def _is_conversion(step: TransformerState) -> bool:
    return isinstance(step, ScaleConversion | CountNormalization)


def _replace_conversion(document: Document, scale: str) -> Document:
    consumed = {
        name
        for step in filter(_is_conversion, document.preparation)
        for name, _ in step.list_inputs()
    }.difference(*(step.list_outputs() for step in filter(_is_conversion, document.preparation)))
    inputs = [source for source in document.inputs if source.name not in consumed]
    steps = [step for step in document.preparation if not _is_conversion(step)]
    if scale != "log":
        names = [source.name for source in inputs if source.type != "category"]
        steps.insert(0, ScaleConversion("ct" if scale == "ct" else "linear", names))
    return document.replace_fields(scale=scale, inputs=inputs, preparation=steps, alignment=None)


def _add_housekeeping_genes(document: Document, X: pd.DataFrame) -> Document:
    conversion, *steps = document.preparation
    assert isinstance(conversion, ScaleConversion)
    own = match_genes([source.name for source in document.inputs], X.columns).values()
    others = X.drop(columns=list(own)).select_dtypes("number").dropna(axis=1)
    if others.empty:
        return document
    logs = preprocessing.ScaleConverter(conversion.scale).fit_transform(others)
    usable = logs.loc[:, (logs.std() > 0) & (logs.std() < _MAX_HOUSEKEEPING_SD)]
    names = usable.mean().nlargest(_MAX_HOUSEKEEPING_COUNT).index.tolist()
    if not names:
        return document
    inputs = [*document.inputs, *(Input(name, "number") for name in names)]
    normalizer = preprocessing.ReferenceGeneNormalizer(names, n_references=len(names))
    schema = build_input_schema(inputs)
    normalizer.fit(logs[names].reindex(columns=schema.names))
    normalization = normalizer.export_state(schema, set(conversion.features))
    conversion = replace(conversion, features=conversion.features + names)
    return document.replace_fields(inputs=inputs, preparation=[conversion, normalization, *steps])
