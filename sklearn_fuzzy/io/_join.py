"""Join of clinical tables to the rows of an expression table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._names import Note, match_names, normalize_name, quote_names
from ..exceptions import InputError
from ._expression import list_feature_keys, rename_samples
from ._features import FeatureTable
from ._keys import Key, KeyMatch, choose_keys, get_index_key, has_names, list_column_keys
from ._tcga import find_layout


class JoinedTable(NamedTuple):
    """Clinical table whose index holds row positions of the expression table."""

    values: pd.DataFrame
    conflicting: list[int]  # Positions whose rows disagree on a column in use.
    repeated: list[int]  # Positions that matched several rows.
    unmatched: list[str]  # Names of the clinical rows that matched no sample.
    notes: list[Note]


def list_sample_hints(tables: Sequence[pd.DataFrame], outcomes: Sequence[str]) -> list[str]:
    """List the names under which the expression table may have the samples of `tables`."""
    hints = []
    for table in tables:
        keys = [get_index_key(table), *list_column_keys(table, excluded=outcomes)]
        skip_numbers = has_names(keys)
        hints += [n for key in keys if not (skip_numbers and key.is_row_numbers) for n in key.names]
    return list(dict.fromkeys(filter(None, hints)))


def join_tables(
    expression: FeatureTable,
    tables: Sequence[pd.DataFrame],
    outcomes: Sequence[str],
    columns: Sequence[str],
) -> tuple[FeatureTable, list[JoinedTable]]:
    """Join each table by its best pair of keys. One table can supply the key of the next."""
    headings = {heading for table in tables for heading in (table.index.name, *table.columns)}
    left_keys = list_feature_keys(expression, headings, excluded=outcomes)
    own_count, left_headings = len(left_keys), {key.heading for key in left_keys}
    pending = [
        (table, [get_index_key(table), *list_column_keys(table, left_headings, outcomes)])
        for table in tables
    ]
    joined: list[JoinedTable] = []
    while pending:
        matches = {
            i: m for i, (_, keys) in enumerate(pending) if (m := choose_keys(left_keys, keys))
        }
        if not matches:
            raise InputError(
                "No sample is in both tables. The expression table has "
                f"{quote_names(left_keys[0].names, 3)}; the clinical table has "
                f"{quote_names(_get_display_key(pending[0][1]).names, 3)}."
            )
        index = max(matches, key=lambda i: matches[i].score)
        table, _ = pending.pop(index)
        if not joined and matches[index].left in left_keys[:own_count]:
            expression = rename_samples(expression, matches[index].left)
        samples = expression.features.index
        joined.append(_join_table(table, matches[index], samples, [*outcomes, *columns]))
        if pending:
            values = joined[-1].values.reindex(range(len(samples)))
            left_keys += [key for key in list_column_keys(values) if key.is_declared]
    return expression, joined


def _get_display_key(keys: list[Key]) -> Key:
    return next((key for key in keys if key.is_declared and not key.is_row_numbers), keys[0])


def _join_table(
    table: pd.DataFrame, match: KeyMatch, samples: pd.Index, used_columns: list[str]
) -> JoinedTable:
    rows_by_name = defaultdict(list)
    for row, name in enumerate(match.right.names):
        rows_by_name[name].append(row)
    pairs = match.name_pairs.pairs
    links = [
        (position, row)
        for position, name in enumerate(match.left.names)
        for other in pairs.get(name, ())
        for row in rows_by_name[other]
    ]
    positions, rows = np.array(links).T
    values = _arrange_columns(table, match.right, used_columns).iloc[rows].set_axis(positions)
    repeated = values.index[values.index.duplicated()].unique().tolist()
    conflicting = []
    if repeated:
        groups = values.groupby(level=0)
        is_conflict = groups.nunique() > 1
        # A source's rows for one patient are expected to differ in the treatment columns.
        is_selective = used_columns or find_layout([table.index.name, *table.columns])
        checked = match_names(used_columns, values.columns).values() if is_selective else values
        conflicting = is_conflict.index[is_conflict[list(checked)].any(axis=1)].tolist()
        values = groups.first()
        values = values.mask(is_conflict | values.isna())
    matched = {other for others in pairs.values() for other in others}
    unmatched = [name for name in rows_by_name if name and name not in matched]
    return JoinedTable(values, conflicting, repeated, unmatched, _describe_match(match, samples))


def _arrange_columns(table: pd.DataFrame, key: Key, used_columns: list[str]) -> pd.DataFrame:
    """Drop row numbers, and keep the index as a column if it is in use or is not the key."""
    index = get_index_key(table)
    table = table.drop(columns="", errors="ignore")
    is_other_name = key.column is not None and not index.is_row_numbers
    if index.heading not in ("", *table.columns) and (
        is_other_name or match_names(used_columns, [index.heading])
    ):
        table.insert(0, index.heading, index.names)
    return table


def _describe_match(match: KeyMatch, samples: pd.Index) -> list[Note]:
    notes = []
    if match.right.is_row_numbers and match.left.is_row_numbers:
        notes.append(Note("Matched the tables by row number, since they share no sample names."))
    elif match.right.column is not None:
        notes.append(Note(f"Matched the samples by the clinical column {match.right.heading!r}."))
    for description, names in match.name_pairs.names_by_rule.items():
        affected = tuple(samples[pd.Index(match.left.names).isin(names)])
        notes.append(Note(f"Matched {len(affected):,} sample(s) {description}.", affected))
    return notes


def combine_tables(
    tables: Sequence[pd.DataFrame], positions: np.ndarray, used_columns: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Put joined tables side by side, and mark the rows where they contradict each other."""
    columns: dict[str, pd.Series] = {}
    is_conflict = np.zeros(len(positions), dtype=bool)
    for table in tables:
        for name, column in table.reindex(positions).items():
            if (first := columns.get(name)) is not None:
                if match_names(used_columns, [name]):
                    differs = first.map(normalize_name).astype(str) != column.map(
                        normalize_name
                    ).astype(str)
                    is_conflict |= (differs & first.notna() & column.notna()).to_numpy()
                column = (
                    first.astype(object).where(first.notna(), column.astype(object)).infer_objects()
                )
            columns[name] = column
    return pd.DataFrame(columns, index=positions), is_conflict
