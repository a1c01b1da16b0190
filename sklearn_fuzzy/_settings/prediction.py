"""Options of a prediction, and of each cohort of a validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from .._parameters import check_number, check_option
from ..exceptions import InputError
from .outcome import OutcomeOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class PredictionSettings(OutcomeOptions):
    """Options of `run_prediction` and `run_validation`. Each table is a DataFrame or a path.

    Parameters
    ----------
    align : {None, "cohort"}, default=None
        Match each feature to training over this cohort, which assumes a similar case mix.
    reference : table, optional
        Samples from the cohort's platform, labeled by ``target``, to align on instead.
    reference_clinical : table, optional
        Their labels, if neither ``reference`` nor the cohort's clinical table has them.
    not_aligned : sequence of str
        Features to leave as they are, such as age.
    probe_map : path, mapping or Series, optional
        Gene of each probe, if the cohort and the signature name their features differently.
    map_to : str, optional
        Column of the ``probe_map`` file that has the genes.
    min_coverage : float, default=0.7
        Share of the signature's features that the cohort must provide.
    target : str, optional
        Column of observed classes. With a clinical table, by default the study's own target.
    positive, negative : label, optional
        How that column writes the signature's classes, if differently.
    time, event : str, optional
        Columns of follow-up.
    event_value : sequence
        Values of ``event`` that denote an event, if the coding is not a usual one.
    event_within : float, optional
        Take an event by this time as the positive class, in place of ``target``.
    horizon : float, optional
        Time of the predicted risks and the time-dependent estimates, in the unit of ``time``.
        By default that of the signature's study.
    time_unit : {"days", "months", "years"}, optional
        Unit of ``time``. If the study stated another, its horizon is converted.
    covariates : sequence of str
        Clinical variables to adjust for.
    patient : str, optional
        Column that names each sample's patient. One sample of each patient is validated.
    training : table, optional
        Expression of the training cohort, in which to look for this cohort's patients. A
        validation reads by default the file that the study beside the signature was run on.
    distinct_patients : bool, default=False
        Declare that samples which only share their name with those of the training cohort, or of
        another cohort, come from different patients.
    explain : sequence of str
        Samples whose scores to explain.
    scale : {"auto", "log", "linear", "counts", "ct"}, default="auto"
        What the expression values are.
    samples_in, categorical, repeated_genes, decimal, layer
        As in `sklearn_fuzzy.io.read_cohort`.
    """

    align: str | None = None
    reference: Any = None
    reference_clinical: Any = None
    not_aligned: Sequence[str] = ()
    probe_map: Any = None
    map_to: str | None = None
    min_coverage: float = 0.7
    training: Any = None
    distinct_patients: bool = False
    explain: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("align", self.align, [None, "cohort"])
        check_number("min_coverage", self.min_coverage, low=0, high=1)
        has_reference = self.reference is not None
        if self.align and has_reference:
            raise InputError("Give --align cohort or --reference, not both.")
        if self.reference_clinical is not None and not has_reference:
            raise InputError("--reference-clinical needs --reference.")
        if self.not_aligned and not (self.align or has_reference):
            raise InputError("--not-aligned needs --align or --reference.")
        if self.map_to and self.probe_map is None:
            raise InputError("--map-to needs --probe-map.")

    @property
    def input_files(self) -> list[Any]:
        """Files that the options name."""
        tables = self.reference, self.reference_clinical, self.training, self.probe_map
        return [table for table in tables if isinstance(table, str | PathLike)]
