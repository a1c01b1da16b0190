"""Find a signature's inputs among a cohort's columns, by name."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._names import label_text, match_genes, match_names, quote_names
from .._table import NUMERIC, Schema, Table, as_table, get_bound_names, read_output
from ..exceptions import InputError
from ._document import Input, build_input_schema

Identifiers: TypeAlias = Mapping[Any, Any] | pd.Series | None


def as_frame(X: Any) -> pd.DataFrame:
    """Convert to a frame with one row for each sample, and text for column names."""
    if isinstance(X, pd.Series):
        X = X.to_frame().T.infer_objects()
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        raise InputError(
            f"X must be a DataFrame, since features are matched by name; got {type(X).__name__}."
        )
    if not len(X):
        raise InputError("X has no samples.")
    X = X.copy(deep=False)
    X.columns, X.attrs = pd.Index(list(map(label_text, X.columns)), dtype=object), {}
    return X


def read_inputs(
    inputs: list[Input], X: pd.DataFrame, identifiers: Identifiers
) -> tuple[Table, np.ndarray, list[str]]:
    """Read the inputs, with NaN for what ``X`` lacks; also return which it has, and notes."""
    schema = build_input_schema(inputs)
    sources = _find_sources(inputs, X.columns, identifiers)
    used = X.columns[X.columns.isin({name for names in sources.values() for name in names})]
    if not used.is_unique:
        raise InputError(f"Several columns are named {quote_names(used[used.duplicated()])}.")
    required = [source for source in inputs if not source.optional]
    columns: dict[str, Any] = {}
    notes: list[str] = []
    for source in inputs:
        if (names := sources.get(source.name)) is None:
            continue
        if source.categories is not None:
            columns[source.name] = _read_categories(X[names[0]], source, notes)
        elif source.type == "interval":
            whole = len(names) == 1
            bounds = as_table(X[names], "interval").values.T if whole else (X[n] for n in names)
            columns |= dict(zip(get_bound_names(source.name), bounds, strict=True))
        else:
            columns[source.name] = X[names[0]] if len(names) == 1 else _average_columns(X[names])
    if several := [
        s.name for s in required if s.type == "number" and len(sources.get(s.name, ())) > 1
    ]:
        notes.append(f"Averaged the columns that map to each of {quote_names(several)}.")
    if substituted := [s.name for s in required if s.gene and s.gene in sources.get(s.name, ())]:
        notes.append(f"Took their genes in place of the probes {quote_names(substituted)}.")
    absent = np.full(len(X), np.nan, dtype=np.float32)
    frame = pd.DataFrame(
        {name: _drop_index(columns.get(name, absent)) for name in schema.columns}, X.index
    )
    found = np.array([source.name in sources for source in inputs])
    return read_output(frame, schema), found, notes


def list_possible_columns(inputs: list[Input], identifiers: Identifiers) -> list[str]:
    """List the names of the columns that `read_inputs` would use."""
    gene_of = read_gene_map(identifiers)
    genes = (source.gene or gene_of.get(source.name) for source in inputs)
    names = dict.fromkeys([*build_input_schema(inputs).columns, *filter(None, genes)])
    return list(names | {name: None for name, gene in gene_of.items() if gene in names})


def read_gene_map(identifiers: Identifiers) -> dict[str, str]:
    pairs = () if identifiers is None else pd.Series(identifiers).dropna().items()
    return {label_text(name): label_text(gene) for name, gene in pairs}


def _find_sources(
    inputs: list[Input], columns: pd.Index, identifiers: Identifiers
) -> dict[str, list[str]]:
    """Find the columns behind each input."""
    gene_of = read_gene_map(identifiers)
    mapped = defaultdict(list)
    for column, name in match_names(columns, gene_of).items() if gene_of else ():
        mapped[gene_of[name]].append(column)
    own = {column: [column] for column in columns}
    numbers = [source for source in inputs if source.type == "number"]
    itself = {source.name: source.name for source in numbers}
    its_gene = {source.name: source.gene or gene_of.get(source.name) for source in numbers}
    others = {source.name: source.name for source in inputs if source.type != "number"}
    sources: dict[str, list[str]] = {}
    for sought, offered in ((itself, mapped), (itself | others, own), (its_gene, mapped | own)):
        left = {name: alias for name, alias in sought.items() if alias and name not in sources}
        spelling = match_genes(left.values(), offered)
        sources |= {name: offered[spelling[as_]] for name, as_ in left.items() if as_ in spelling}
    intervals = [source.name for source in inputs if source.type == "interval"]
    spelling = match_names((bound for name in intervals for bound in get_bound_names(name)), own)
    for name in intervals:
        if all(bound in spelling for bound in get_bound_names(name)):
            sources[name] = [spelling[bound] for bound in get_bound_names(name)]
    return sources


def _read_categories(column: pd.Series, source: Input, notes: list[str]) -> pd.Series:
    """Convert a column to the signature's spelling; a category that it does not know is missing."""
    # One value at a time, so that no sample's reading depends on the others.
    spelling = {
        value: match_names([label_text(value)], source.categories or ()).get(label_text(value))
        for value in column.dropna().unique()
    }
    if unknown := [value for value, known in spelling.items() if known is None]:
        notes.append(
            f"Training had no {quote_names(unknown)} in {source.name!r}, so that counts as "
            f"missing. It had {quote_names(source.categories or ())}."
        )
    return column.astype(object).map(spelling)


def _average_columns(columns: pd.DataFrame) -> pd.Series:
    schema = Schema.from_kinds(np.full(columns.shape[1], NUMERIC), columns.columns.to_numpy())
    return pd.DataFrame(read_output(columns, schema).values).mean(axis=1)


def _drop_index(values: Any) -> Any:
    """Drop the index, which may have duplicates."""
    return values.array if isinstance(values, pd.Series) else values
