"""LAMDA's self-learning pass, ``WIDTH`` features at a time.

Slot 0 is the non-informative class, and slot k + 1 is cluster k. A prototype is the mean of
the non-informative one and of its members. That equals the method's two rules: open halfway
to the sample, then move by ``(x - rho) / count``.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._progress import show_progress
from .._simd.elementary import log
from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import WIDTH, any_lane, broadcast_scalar, load_lanes, select_lanes, store_lanes
from .._simd.tiles import StridedMatrix, fill_offsets, load_at_offsets, view_as_strided
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Schema, Table
from .connectives import (
    GEOMETRIC,
    add_adequacy,
    choose_accumulator,
    compute_adequacy_score,
    initialize_sums,
    reduce_lanes,
)
from .memberships import (
    FREQUENCY,
    GAUSSIAN,
    SIMILARITY,
    compute_coefficients,
    compute_log_membership,
    compute_similarity,
    scale_to_unit,
)
from .summary import Prototypes, get_level_features

_TIE_TOLERANCE = 1e-9  # Scores this close differ only by rounding.
_MAX_CHUNK_CELLS = 1 << 26  # Marginal adequacies between two updates of the progress bar.


class _Layout(NamedTuple):
    """Features in blocks of one membership form; padding lanes are always missing.

    ``forms`` is indexed by block, ``frequencies`` by level, and the rest by lane. For a category,
    ``lows`` is the offset of its levels. The last three fields are the non-informative prototype.
    """

    forms: np.ndarray
    columns: np.ndarray
    lows: np.ndarray
    inverse_spans: np.ndarray
    centers: np.ndarray
    extents: np.ndarray
    frequencies: np.ndarray


class _Slots(NamedTuple):
    """State of the pass, with one row for each slot. Unopened rows are never touched.

    ``coefficients`` holds `compute_coefficients` for each block. The rest are sums over members.
    """

    observed: np.ndarray
    lowers: np.ndarray
    uppers: np.ndarray
    level_counts: np.ndarray
    coefficients: np.ndarray


class _Workspace(NamedTuple):
    """Scratch arrays: a sample's scaled bounds or level indices, sums and column offsets."""

    lower: np.ndarray
    upper: np.ndarray
    sums: np.ndarray
    offsets: np.ndarray


class _Aggregation(NamedTuple):
    connective: int
    accumulator: int
    exigency: float


# As a constant, it lets the compiler remove every other connective from the inner loop.
_DEFAULT_AGGREGATION = _Aggregation(GEOMETRIC, choose_accumulator(GEOMETRIC, 1.0), 1.0)


class Clusters:
    """Clusters from one pass over a table, starting from the ``non_informative`` prototype.

    ``labels`` is -1 for a sample without a usable value. ``n_forced`` samples would have
    opened a cluster beyond ``max_clusters``. ``unseen``, of shape (n_clusters, n_features), is
    True where no member has a value.
    """

    def __init__(
        self,
        table: Table,
        non_informative: Prototypes,
        connective: int,
        exigency: float,
        max_clusters: int,
    ) -> None:
        self._layout, lanes = _build_layout(table.schema, non_informative)
        self._rule = _Aggregation(
            connective, choose_accumulator(connective, exigency), float(exigency)
        )
        n_lanes, n_levels = len(self._layout.lows), non_informative.frequencies.size
        widths = n_lanes, n_lanes, n_lanes, n_levels, 2 * n_lanes
        self._slots = _Slots(
            *(np.empty((min(max_clusters, len(table)) + 1, width)) for width in widths)
        )
        self.labels, self.n_forced, n_open = np.empty(len(table), dtype=np.intp), 0, 0
        for arguments in self._iter_chunks(table, self.labels, "Clustering"):
            n_open, forced = _learn_samples(*arguments, n_open)
            self.n_forced += forced
        self._slots = slots = _Slots(*(array[:n_open].copy() for array in self._slots))

        observed, lowers, uppers = (array[1:].take(lanes, axis=1) for array in slots[:3])
        extents = _compute_pooled_mean(non_informative.extents, uppers, observed)
        by_level = observed[:, get_level_features(table.schema)]
        self.unseen = observed == 0
        self.prototypes = non_informative._replace(
            centers=_compute_pooled_mean(non_informative.centers, lowers, observed),
            extents=np.where(non_informative.forms == SIMILARITY, extents, non_informative.extents),
            frequencies=_compute_pooled_mean(
                non_informative.frequencies, slots.level_counts[1:], by_level
            ),
        )

    def assign_samples(self, table: Table) -> np.ndarray:
        """Find the best cluster of each sample, raising as `Table.check_values` does."""
        labels = np.empty(len(table), dtype=np.intp)
        for arguments in self._iter_chunks(table, labels, "Assigning"):
            if not _assign_samples(*arguments):
                table.check_values()
        return labels

    def _iter_chunks(self, table: Table, labels: np.ndarray, description: str) -> Iterator[Any]:
        """Yield the kernel arguments for successive chunks of rows."""
        source, rows = view_as_strided(table.source), table.source_rows
        n_lanes = len(self._layout.lows)
        offsets = np.empty((2, n_lanes // WIDTH, WIDTH + 1), dtype=np.intp)
        workspace = _Workspace(np.zeros(n_lanes), np.zeros(n_lanes), np.empty((2, WIDTH)), offsets)
        chunk_size = max(_MAX_CHUNK_CELLS // self._slots.observed.size, 1)
        starts = range(0, len(rows), chunk_size)
        for start in show_progress(starts, description=description) if len(starts) > 1 else starts:
            chunk = slice(start, start + chunk_size)
            yield (
                source,
                rows[chunk],
                self._layout,
                self._rule,
                self._slots,
                workspace,
                labels[chunk],
            )


def _build_layout(schema: Schema, non_informative: Prototypes) -> tuple[_Layout, np.ndarray]:
    """Build the layout, and return it with the lane of each feature."""
    groups = [schema.find_features(kind) for kind in (NUMERIC, INTERVAL, CATEGORICAL)]
    order = np.concatenate(
        [np.append(group, group[-1:].repeat(-len(group) % WIDTH)) for group in groups]
    )
    is_original = np.append(True, order[1:] != order[:-1])
    lanes = np.empty(len(schema), dtype=np.intp)
    lanes[order[is_original]] = np.flatnonzero(is_original)
    is_category = non_informative.forms == FREQUENCY
    layout = _Layout(
        non_informative.forms[order[::WIDTH]],
        np.array([schema.first[order], schema.second[order]]),
        np.where(
            is_original,
            np.where(is_category, non_informative.level_starts[:-1], non_informative.lows)[order],
            np.nan,
        ),
        1 / non_informative.spans[order],
        non_informative.centers[0, order],
        non_informative.extents[0, order],
        non_informative.frequencies[0],
    )
    return layout, lanes


def _compute_pooled_mean(non_informative: Any, total: Any, count: Any) -> Any:
    """Average the non-informative value with ``count`` others whose sum is ``total``."""
    return (non_informative + total) / (count + 1.0)


_inline_pooled_mean = compile_inline(_compute_pooled_mean)


@compile_inline
def _fill_column_offsets(source: StridedMatrix, layout: _Layout, workspace: _Workspace) -> None:
    """Write each block's offsets in a row, and their spacing after them."""
    for bound in range(2):
        for block in range(len(layout.forms)):
            offsets = workspace.offsets[bound, block]
            offsets[WIDTH] = fill_offsets(layout.columns[bound], block * WIDTH, source[2], offsets)


@compile_inline
def _read_sample(
    source: StridedMatrix, row: int, layout: _Layout, workspace: _Workspace
) -> tuple[bool, bool]:
    """Scale a sample into ``workspace``; return whether it is usable and whether it is valid."""
    buffer, offset = source[0], row * source[1]
    usable, invalid = broadcast_scalar(0.0), broadcast_scalar(0.0)
    for block in range(len(layout.forms)):
        start, offsets = block * WIDTH, workspace.offsets[0, block]
        x, low = (
            load_at_offsets(buffer, offset, offsets, offsets[WIDTH]),
            load_lanes(layout.lows, start),
        )
        if layout.forms[block] == FREQUENCY:
            store_lanes(workspace.lower, start, x + low)
            for lane in range(start, start + WIDTH):
                level = workspace.lower[lane]
                if level == level and np.isnan(layout.frequencies[int(level)]):
                    workspace.lower[lane] = np.nan
            x = load_lanes(workspace.lower, start)
        else:
            invalid = select_lanes(x * x == np.inf, 1.0, invalid)
            inverse_span = load_lanes(layout.inverse_spans, start)
            if layout.forms[block] == SIMILARITY:
                offsets = workspace.offsets[1, block]
                upper = load_at_offsets(buffer, offset, offsets, offsets[WIDTH])
                invalid = select_lanes(
                    upper * upper == np.inf, 1.0, select_lanes(x > upper, 1.0, invalid)
                )
                store_lanes(workspace.upper, start, scale_to_unit(upper, low, inverse_span))
                x = select_lanes(upper == upper, x, upper)
            x = scale_to_unit(x, low, inverse_span)
            store_lanes(workspace.lower, start, x)
        usable = select_lanes(x == x, 1.0, usable)
    return any_lane(usable > 0.0), not any_lane(invalid > 0.0)


@compile_inline
def _score_slot(
    layout: _Layout,
    aggregation: _Aggregation,
    slots: _Slots,
    workspace: _Workspace,
    slot: int,
    all_gaussian: bool,
) -> float:
    coefficients, sums = slots.coefficients[slot], initialize_sums(aggregation.accumulator)
    for block in range(len(layout.forms)):
        form, start = GAUSSIAN if all_gaussian else layout.forms[block], block * WIDTH
        x, a, b = (
            load_lanes(workspace.lower, start),
            load_lanes(coefficients, 2 * start),
            load_lanes(coefficients, 2 * start + WIDTH),
        )
        if form == FREQUENCY:
            for lane in range(WIDTH):
                level = workspace.lower[start + lane]
                if level == level:
                    workspace.sums[0, lane] = layout.frequencies[int(level)]
                    workspace.sums[1, lane] = slots.level_counts[slot, int(level)]
            frequency = _inline_pooled_mean(
                load_lanes(workspace.sums, 0), load_lanes(workspace.sums, WIDTH), a
            )
            log_m = select_lanes(x == x, log(frequency), x)
        elif form == SIMILARITY:
            log_m = log(compute_similarity(x, load_lanes(workspace.upper, start), a, b))
        else:
            log_m = compute_log_membership(form, x, a, b)
        sums = add_adequacy(aggregation.accumulator, sums, log_m, 1.0)
    t, s, count = reduce_lanes(aggregation.accumulator, sums, workspace.sums)
    return compute_adequacy_score(aggregation.connective, aggregation.exigency, t, s, count)


@compile_inline
def _find_best_slot(
    layout: _Layout,
    aggregation: _Aggregation,
    slots: _Slots,
    workspace: _Workspace,
    start: int,
    stop: int,
) -> tuple[int, float]:
    best_slot, best_score = start, -np.inf
    # Blocks are sorted by kind, so the last one is Gaussian only if all are.
    is_default = layout.forms[-1] == GAUSSIAN and aggregation == _DEFAULT_AGGREGATION
    for slot in range(start, stop):
        if is_default:
            score = _score_slot(layout, _DEFAULT_AGGREGATION, slots, workspace, slot, True)
        else:
            score = _score_slot(layout, aggregation, slots, workspace, slot, False)
        if score > best_score + _TIE_TOLERANCE:
            best_slot, best_score = slot, score
    return best_slot, best_score


@compile_inline
def _reset_slot(slots: _Slots, slot: int) -> None:
    for sums in (slots.observed, slots.lowers, slots.uppers, slots.level_counts):
        for index in range(sums.shape[1]):
            sums[slot, index] = 0.0


@compile_lean_kernel
def _add_sample(layout: _Layout, slots: _Slots, workspace: _Workspace, slot: int) -> None:
    """Add the sample in ``workspace`` to a slot, and update the slot's coefficients."""
    observed, lowers, uppers = slots.observed[slot], slots.lowers[slot], slots.uppers[slot]
    for block in range(len(layout.forms)):
        form, start = layout.forms[block], block * WIDTH
        x = load_lanes(workspace.lower, start)
        a, b = (
            load_lanes(observed, start) + select_lanes(x == x, 1.0, 0.0),
            load_lanes(layout.extents, start),
        )
        store_lanes(observed, start, a)
        if form == FREQUENCY:  # The first coefficient is the count.
            for level in workspace.lower[start : start + WIDTH]:
                if level == level:
                    slots.level_counts[slot, int(level)] += 1.0
        else:
            if form == SIMILARITY:
                store_lanes(
                    uppers,
                    start,
                    load_lanes(uppers, start)
                    + select_lanes(x == x, load_lanes(workspace.upper, start), 0.0),
                )
                b = _inline_pooled_mean(b, load_lanes(uppers, start), a)
            store_lanes(lowers, start, load_lanes(lowers, start) + select_lanes(x == x, x, 0.0))
            center = _inline_pooled_mean(
                load_lanes(layout.centers, start), load_lanes(lowers, start), a
            )
            a, b = compute_coefficients(form, center, b)
        store_lanes(slots.coefficients[slot], 2 * start, a)
        store_lanes(slots.coefficients[slot], 2 * start + WIDTH, b)


@compile_lean_kernel
def _learn_samples(
    source: StridedMatrix,
    rows: np.ndarray,
    layout: _Layout,
    aggregation: _Aggregation,
    slots: _Slots,
    workspace: _Workspace,
    labels: np.ndarray,
    n_open: int,
) -> tuple[int, int]:
    """Learn from more samples; return the numbers of open slots and of forced assignments."""
    _fill_column_offsets(source, layout, workspace)
    if n_open == 0:  # Adding an all-missing sample initializes the non-informative class.
        for lane in range(len(workspace.lower)):
            workspace.lower[lane] = np.nan
        _reset_slot(slots, n_open)
        _add_sample(layout, slots, workspace, n_open)
        n_open += 1
    n_forced = 0
    for i in range(len(rows)):
        best_slot = 0
        if _read_sample(source, rows[i], layout, workspace)[0]:
            baseline = _find_best_slot(layout, aggregation, slots, workspace, 0, 1)[1]
            best_slot, best_score = _find_best_slot(
                layout, aggregation, slots, workspace, 1, n_open
            )
            if best_score == -np.inf or baseline > best_score + _TIE_TOLERANCE:
                if n_open < len(slots.coefficients):
                    best_slot, n_open = n_open, n_open + 1
                    _reset_slot(slots, best_slot)
                else:
                    n_forced += 1
            _add_sample(layout, slots, workspace, best_slot)
        labels[i] = best_slot - 1
    return n_open, n_forced


@compile_lean_kernel
def _assign_samples(
    source: StridedMatrix,
    rows: np.ndarray,
    layout: _Layout,
    aggregation: _Aggregation,
    slots: _Slots,
    workspace: _Workspace,
    labels: np.ndarray,
) -> bool:
    _fill_column_offsets(source, layout, workspace)
    all_valid = True
    for i in range(len(rows)):
        usable, valid = _read_sample(source, rows[i], layout, workspace)
        all_valid &= valid
        labels[i] = -1
        if usable:
            labels[i] += _find_best_slot(
                layout, aggregation, slots, workspace, 1, len(slots.coefficients)
            )[0]
    return all_valid
