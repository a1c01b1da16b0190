"""Published cohorts that ship inside other packages."""

import pandas as pd
from sklearn.utils import Bunch

_GRADES = {"well differentiated": 1, "intermediate": 2, "poorly differentiated": 3}


def load_transbig() -> Bunch:
    """Load the TRANSBIG breast cancer cohort (GSE7390): 198 patients and 76 probes.

    It needs scikit-survival, which the ``examples`` extra installs. Another study chose the
    76 probes for prognosis, so this is an easier task than a whole array.

    Returns
    -------
    Bunch
        ``expression`` has a row for each patient. ``clinical`` has ``grade`` (1, 2, 3 or missing),
        ``age``, ``er``, ``size_cm``, and ``days`` and ``metastasis`` for the follow-up.
        ``description`` says where the data comes from.
    """
    try:
        from sksurv.datasets import load_breast_cancer
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "The TRANSBIG cohort comes with scikit-survival. Install it with "
            "'pip install scikit-survival', or use the gbsg2 or simulated example."
        ) from error
    features, outcome = load_breast_cancer()
    features.index = _make_patient_names(len(features))
    clinical = features[["age", "er", "size"]].rename(columns={"size": "size_cm"})
    clinical.insert(0, "grade", features["grade"].astype(object).map(_GRADES).astype("Int64"))
    return Bunch(
        expression=features.drop(columns=["age", "er", "grade", "size"]),
        clinical=clinical.assign(days=outcome["t.tdm"], metastasis=outcome["e.tdm"].astype(int)),
        description=(
            "Real data: the TRANSBIG cohort (GSE7390; Desmedt et al. 2007), as distributed with "
            "scikit-survival. Its 76 probes were preselected by another study."
        ),
    )


def load_gbsg2() -> Bunch:
    """Load the German Breast Cancer Study Group 2 trial: 686 patients, 8 clinical features.

    Returns
    -------
    Bunch
        ``expression`` holds the features, numeric and categorical; there are no genes.
        ``clinical`` has ``days`` and ``recurrence`` (1 for recurrence or death).
        ``description`` says where the data comes from.
    """
    from lifelines import datasets

    trial = datasets.load_gbsg2()
    trial.index = _make_patient_names(len(trial))
    return Bunch(
        expression=trial.drop(columns=["time", "cens"]),
        clinical=pd.DataFrame({"days": trial["time"], "recurrence": trial["cens"]}),
        description=(
            "Real data: the German Breast Cancer Study Group 2 trial (Schumacher et al. 1994), "
            "as distributed with lifelines. Its features are clinical, not genes."
        ),
    )


def _make_patient_names(count: int) -> pd.Index:
    return pd.Index([f"P{number:03d}" for number in range(1, count + 1)], name="sample")
