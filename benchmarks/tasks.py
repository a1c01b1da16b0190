"""Tasks of the accuracy benchmarks.

Defaults are chosen on the development tasks. The reserved ones, a third of the data sets,
are only for reporting. vdx150 is left out: its genes were chosen on its own outcomes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets

from sklearn_fuzzy.survival import event_within

from .harness import get_data_directory, load_cohort

FIVE_YEARS = 5 * 365.25
MIN_CLASS_SIZE, MAX_MISSING_SHARE = 7, 0.2
# An outcome is a clinical column, or the stem of a pair of follow-up columns.
OUTCOMES = {
    "development": {
        "scanb400": ["grade", "er_status", "her2_status", "pgr_status", "overall_survival"],
        "gse3494_100": ["grade", "er", "node", "rfs"],
        "expo353": ["grade", "er", "her2", "pgr"],
        "gse7390_159": ["grade", "er", "dmfs"],
        "gse4922_159": ["dfs_event"],
        "leukemia_golub": ["label"],
    },
    "reserved": {
        "nki295": ["grade", "er", "node", "dmfs"],
        "vantveer2002": ["prognosis", "grade", "angioinvasion", "lymphocytic_infiltrate"],
        "gse11121_159": ["grade", "er", "dmfs"],
        "colon_alon": ["label"],
    },
}
TABLES = {
    "development": [
        *("interval/barcelona_water", "interval/cars", "interval/face", "interval/fish"),
        *("interval/iris", "mixed/breast_ljubljana", "mixed/heart_cleveland"),
        *("mixed/heart_statlog", "mixed/wpbc", "breast_cancer", "digits"),
    ],
    "reserved": [
        *("interval/china_temperature", "interval/fungi"),
        *("mixed/credit_approval", "mixed/hepatitis", "wine"),
    ],
}


class Task(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None


def expression_tasks(part: str) -> Iterator[Task]:
    """Yield two-class tasks: grade 1 against 3, an event within five years, or a status."""
    for cohort, outcomes in OUTCOMES[part].items():
        X, clinical = load_cohort(cohort)
        for outcome in outcomes:
            if outcome not in clinical:
                follow_up = clinical[f"{outcome}_days"], clinical[f"{outcome}_event"]
                y = pd.Series(event_within(*follow_up, FIVE_YEARS))
            elif outcome == "grade":
                y = pd.to_numeric(clinical["grade"], errors="coerce").where(lambda g: g != 2)
            else:
                y = clinical[outcome]
            known = y.notna().to_numpy()
            yield Task(f"{cohort} {outcome}", X[known], pd.factorize(y[known], sort=True)[0])


def load_table_tasks(part: str) -> Iterator[Task]:
    """Yield mixed, interval and multiclass tables."""
    types = pd.read_csv(get_data_directory() / "mixed" / "column_types.csv")
    for path in TABLES[part]:
        name = path.rpartition("/")[2]
        if name == path:
            X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
            yield Task(name, X, y.to_numpy())
            continue
        frame = pd.read_csv(get_data_directory() / f"{path}.csv")
        for column in frame.filter(regex="_lower$"):  # One interval of fungi is inverted.
            frame = frame[~(frame[column] > frame[column.removesuffix("lower") + "upper"])]
        X = frame.drop(columns=["label", "id", "time_months"], errors="ignore")
        declared = types[(types["dataset"] == name) & (types["type"] != "numeric")]
        X = X.astype({column: "category" for column in declared["column"] if column in X})
        stations = frame["id"].str.rsplit("_", n=1).str[0] if "china" in name else None
        yield Task(name, X, frame["label"].to_numpy(), stations)


def load_panel_tasks(panel: str) -> Iterator[tuple[Task, str]]:
    """Yield each task of one panel of panels.csv, and whether it is "development" or "reserved".

    Classes need at least 7 samples. Genes with under 20% missing are filled with their median,
    which uses no outcome, so that every method gets the same complete table.
    """
    rows = pd.read_csv(get_data_directory() / "panels.csv", dtype=str).query("panel == @panel")
    for index, row in enumerate(rows.itertuples()):
        X, clinical = load_cohort(str(row.cohort))
        if panel == "survival":
            follow_up = clinical[[row.event, row.time]]
            known = follow_up.notna().all(axis=1).to_numpy()
            y = np.array(list(follow_up[known].itertuples(index=False, name=None)), "bool, float")
            name = str(row.cohort)
        else:
            labels = clinical[row.target].astype(str).str.removesuffix(".0")
            labels = labels.where(clinical[row.target].notna())
            is_common = labels.map(labels.value_counts()) >= MIN_CLASS_SIZE
            is_listed = labels.isin([row.positive, row.negative])
            known = (is_listed if panel == "binary" else is_common).to_numpy()
            y = pd.factorize(labels[known], sort=True)[0]
            name = f"{row.cohort} {row.positive if panel == 'binary' else row.target}"
            name += f" / {row.negative}" * (panel == "binary")
        values = X.to_numpy()[known]
        values = values[:, np.isnan(values).mean(axis=0) < MAX_MISSING_SHARE]
        values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
        yield Task(name, pd.DataFrame(values), y), "reserved" if index % 3 == 1 else "development"
