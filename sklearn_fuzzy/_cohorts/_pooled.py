"""One training cohort from several, with the cohort as stratum."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import io
from .._names import Note, normalize_name, quote_names
from .._settings.study import StudySettings
from ..exceptions import InputError
from ._checks import CheckedSamples, load_samples
from ._genes import read_probe_map
from ._harmonize import restrict_to_shared_genes, standardize_cohort
from ._origin import Origin
from ._outcome import DAYS_PER_UNIT, Outcome
from ._overlap import KnownSamples, find_shared_samples
from ._study import MIN_CLASS_SIZE, StudyCohort, build_study_cohort
from ._tables import Exclusion, MatchedTables, make_exclusion
from .cohorts_file import CohortEntry, read_cohorts_file

_MIN_SHARED_GENES = 5


@dataclass(frozen=True, eq=False)
class _Member:
    """Checked cohort, whose expression holds z-scores by gene."""

    entry: CohortEntry
    samples: CheckedSamples


def load_pooled_cohort(cohorts: Any, settings: StudySettings) -> StudyCohort:
    """Check each cohort of a cohorts file, and stack their z-scores on the shared genes.

    The cells of a row override ``settings``. A patient is kept in the first cohort that has them.
    """
    entries = read_cohorts_file(cohorts)
    if len(entries) < 2:
        raise InputError("--cohorts needs at least two cohorts, to leave each out in turn.")
    units = (entry.options.get("time_unit") for entry in entries)
    time_unit = settings.time_unit or next(filter(None, units), None)
    members: list[_Member] = []
    for entry in entries:
        try:
            samples = _load_member(entry, settings, time_unit)
            _check_compatible(samples, [member.samples for member in members])
            for earlier in members:
                samples = _drop_shared_patients(samples, entry, earlier)
            _check_can_be_left_out(samples)
        except InputError as error:
            raise InputError(f"{entry.location}: {error}") from None
        members.append(_Member(entry, samples))
    return build_study_cohort(
        _pool_members(members), replace(settings, probe_map=None, collapse="mean")
    )


def _load_member(
    entry: CohortEntry, defaults: StudySettings, time_unit: str | None
) -> CheckedSamples:
    options = {field.name: getattr(defaults, field.name) for field in fields(defaults)}
    settings = entry.build_settings(StudySettings, options)
    samples = load_samples(entry.expression, entry.clinical, settings)
    expression, outcome, probe_genes = samples.tables.expression, samples.outcome, None
    if settings.probe_map is not None:
        probe_genes = read_probe_map(
            settings.probe_map, expression.columns, entry.options.get("map_to")
        )
    scores = standardize_cohort(expression, samples.scale.scale, probe_genes, samples.strata)
    if outcome.follow_up is not None and settings.time_unit and time_unit:
        factor = DAYS_PER_UNIT[settings.time_unit] / DAYS_PER_UNIT[time_unit]
        follow_up = outcome.follow_up.assign(time=outcome.follow_up["time"] * factor)
        outcome = replace(outcome, follow_up=follow_up)
    note = Note(f"The scale is {samples.scale.scale!r}. {samples.scale.reason}")
    tables = replace(samples.tables, expression=scores).add_notes([note])
    return replace(samples, tables=tables, outcome=outcome, strata=None)


def _check_compatible(samples: CheckedSamples, earlier: list[CheckedSamples]) -> None:
    """Refuse a cohort with another kind of outcome than the earlier ones, or with other genes."""
    if not earlier:
        return
    first = earlier[0]
    if samples.outcome.task != first.outcome.task:
        raise InputError(
            f"The outcome is {samples.outcome.task}, but {first.outcome.task} in the first cohort."
        )
    headers = [part.tables.expression[:0] for part in (*earlier, samples)]
    if (gene_count := restrict_to_shared_genes(headers)[0].shape[1]) < _MIN_SHARED_GENES:
        raise InputError(
            f"The cohorts so far share {gene_count} gene(s), and at least {_MIN_SHARED_GENES} are "
            f"required. This one has {quote_names(headers[-1].columns, 3)}; the first has "
            f"{quote_names(headers[0].columns, 3)}. A probe_map column translates identifiers."
        )


def _drop_shared_patients(
    samples: CheckedSamples, entry: CohortEntry, earlier: _Member
) -> CheckedSamples:
    """Leave out the patients whom an earlier cohort has."""
    expression = samples.tables.expression
    known = KnownSamples.from_expression(earlier.samples.tables.expression)
    title = quote_names([earlier.entry.name])
    is_distinct = entry.options.get("distinct_patients", False)
    shared = find_shared_samples(
        expression, known, title=title, trust_names=False, distinct_patients=is_distinct
    )
    is_shared = np.isin(samples.patients, samples.patients[shared.mask])
    if not is_shared.any():
        return samples
    tables = samples.tables.drop_samples(is_shared, f"Patients also in the cohort {title}")
    return replace(
        samples,
        tables=tables.add_notes(shared.notes),
        outcome=samples.outcome.take(~is_shared),
        covariates=None if samples.covariates is None else samples.covariates[~is_shared],
        patients=samples.patients[~is_shared],
    )


def _check_can_be_left_out(samples: CheckedSamples) -> None:
    """Refuse a cohort on which no metric can be computed."""
    codes = samples.outcome.codes
    count = len(set(samples.patients[codes >= 0]))
    is_survival = samples.outcome.task == "survival"
    has_contrast = (codes == 1).any() if is_survival else len(set(codes[codes >= 0])) > 1
    if count < MIN_CLASS_SIZE or not has_contrast:
        message = (
            f"The cohort has {count} usable patient(s); it needs at least {MIN_CLASS_SIZE}, "
            f"with {'an event' if is_survival else 'two classes'} among them."
        )
        raise InputError("\n".join([message, *map(str, samples.tables.notes)]))


def _pool_members(members: list[_Member]) -> CheckedSamples:
    names, parts = [m.entry.name for m in members], [m.samples for m in members]
    scores = restrict_to_shared_genes([part.tables.expression for part in parts])
    gene_count = scores[0].shape[1]
    labels = np.repeat(np.array(names, dtype=object), [len(table) for table in scores])
    index = pd.Index([name for table in scores for name in table.index], name="sample")
    if not index.is_unique:
        index = pd.Index(labels + ": " + index.to_numpy(), name="sample")
    strata = pd.Series(labels, index, name="cohort")

    notes = [
        Note(f"Cohort {name!r}: {note.text}", note.samples)
        for name, part in zip(names, parts, strict=True)
        for note in part.tables.notes
    ]
    reason = f"Each of the {gene_count:,} shared genes was standardized within each cohort."
    tables = MatchedTables(
        pd.concat(scores).set_axis(index),
        pd.concat([part.tables.clinical.astype(object) for part in parts]).set_axis(index),
        notes=notes,
        flow=_pool_flows(members),
    )
    offsets = np.cumsum([0, *(part.patients.max() + 1 for part in parts)])
    patients = np.concatenate(
        [p.patients + offset for p, offset in zip(parts, offsets, strict=False)]
    )
    origins = [part.origin for part in parts]
    return CheckedSamples(
        tables,
        _pool_outcomes([part.outcome for part in parts], index),
        _pool_covariates([part.covariates for part in parts], index),
        pd.factorize(patients)[0],
        strata,
        io.ScaleDecision("log", reason),
        Origin(
            file=None,
            outcomes=[],
            samples=[name for origin in origins for name in origin.samples],
            patients=[name for origin in origins for name in origin.patients],
            cohorts=origins,
        ),
    )


def _pool_flows(members: list[_Member]) -> list[Exclusion]:
    steps = [(m.entry.name, step) for m in members for step in m.samples.tables.flow]
    remaining_count = sum(len(m.samples.patients) for m in members)
    remaining_count += sum(step.sample_count for _, step in steps)
    flow = []
    for name, step in steps:
        remaining_count -= step.sample_count
        flow.append(make_exclusion(f"{name}: {step.reason}", step.samples, remaining_count))
    return flow


def _pool_outcomes(outcomes: list[Outcome], index: pd.Index) -> Outcome:
    """Stack outcomes; two classes correspond by role, and more by name."""
    first = outcomes[0]
    if first.task == "multiclass":
        spellings = {normalize_name(n): n for o in outcomes[::-1] for n in o.class_names}
        keys = list(dict.fromkeys(normalize_name(n) for o in outcomes for n in o.class_names))
        first = replace(first, class_names=tuple(spellings[key] for key in keys))
        maps = [[*(keys.index(normalize_name(n)) for n in o.class_names), -1] for o in outcomes]
        codes = np.concatenate([np.array(m)[o.codes] for m, o in zip(maps, outcomes, strict=True)])
    else:
        codes = np.concatenate([outcome.codes for outcome in outcomes])
    observed = pd.concat([outcome.observed for outcome in outcomes]).set_axis(index)
    follow_up = None
    if any(outcome.follow_up is not None for outcome in outcomes):
        frames = [
            pd.DataFrame(np.nan, o.observed.index, ["time", "event"])
            if o.follow_up is None
            else o.follow_up
            for o in outcomes
        ]
        follow_up = pd.concat(frames).set_axis(index)
    observed = observed.where(codes < 0, first.get_class_names(codes))
    return replace(first, observed=observed, codes=codes, follow_up=follow_up)


def _pool_covariates(frames: list[pd.DataFrame | None], index: pd.Index) -> pd.DataFrame | None:
    """Stack covariates by position, under the names that the first cohort has."""
    present = [frame for frame in frames if frame is not None]
    if not present:
        return None
    if len(present) < len(frames) or len({frame.shape[1] for frame in present}) > 1:
        raise InputError("Every cohort must have the same number of covariates.")
    return pd.concat([f.set_axis(present[0].columns, axis=1) for f in present]).set_axis(index)
