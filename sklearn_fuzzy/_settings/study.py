"""Options of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._parameters import check_number, check_option
from ..exceptions import InputError
from .outcome import SIGNIFICANCE_LEVEL, OutcomeOptions

SAMPLERS = ("over", "under", "smote")
COLLAPSE_RULES = ("mean", "variance", "membas")

# Pairs of options that contradict each other.
_EXCLUSIVE_OPTIONS = (
    ("genes", "size"),
    ("genes", "required_features"),
    ("genes", "candidates"),
    ("genes", "rank_once"),
    ("event_within", "positive"),
    ("event_within", "negative"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class StudySettings(OutcomeOptions):
    """Options of `run_study`; each is also an option of ``sklearn-fuzzy study``.

    Parameters
    ----------
    target : str, optional
        Column to predict. With ``positive`` the study is binary; without, and with three or
        more classes, it is multiclass.
    positive : label, optional
        Value of ``target`` for the class of interest, such as grade 3 or poor prognosis.
    negative : label, optional
        Value for the other class; by default every other value. Samples of neither class are
        not trained on, and are scored by the final model.
    time, event : str, optional
        Columns of the follow-up time and of the event indicator. Without ``target`` and
        ``event_within`` they make a survival study.
    event_value : sequence, optional
        Values of ``event`` that denote an event, if they are not standard status words.
    event_within : float, optional
        In place of ``target``, predict an event within this time, in the unit of ``time``.
    horizon : float, optional
        Time of the predicted risks and time-dependent metrics of a survival study. In a binary
        study, survival is also compared up to this time.
    time_unit : {"days", "months", "years"}, optional
        Unit of ``time``, for axes and text.
    covariates : sequence of str
        Clinical columns, for the clinical model, the added value and the multivariable model.
    patient : str, optional
        Column that identifies each sample's patient.
    strata : str, optional
        Column that identifies each sample's batch or cohort.
    exclude : sequence of str
        Columns of the expression table that are not features.
    include : sequence of str
        Columns that are features although the cohort check would leave them out.
    scale : {"auto", "log", "linear", "counts", "ct"}, default="auto"
        Scale of the expression values.
    samples_in, categorical, repeated_genes, decimal, layer
        Reader options; see `sklearn_fuzzy.io.read_expression`.
    method : {"forward", "membas", "intersym", "rough-anfis"}, default="forward"
        Selector and predictor.
    compare : sequence of str
        Other methods to evaluate on the same folds.
    levels, log : bool, default=False
        For ``"rough-anfis"``: select on three fuzzy levels; take the logarithm first.
    size : int, optional
        Exact number of features in the panel; by default chosen by inner cross-validation.
    required_features : sequence of str
        Features that must be in the panel.
    candidates : sequence of path or of list of str
        Gene lists or expression tables. Only genes that all of them have are searched.
    genes : sequence of str, or path, optional
        Refit on these genes, in place of the search.
    probe_map : Series, mapping or path, optional
        Gene of each probe.
    collapse : {"mean", "variance", "membas"}, default="mean"
        Rule that turns the probes of one gene into one feature.
    sampler : {"over", "under", "smote"}, optional
        Balance the classes inside each training fold.
    sensitivity : float, optional
        Learn the threshold that reaches this sensitivity, in place of 0.5.
    error_rate : float, optional
        Learn the equivocal zone that limits each class's confident errors to about this rate,
        in place of the threshold plus or minus 0.02.
    repeats : int, default=5
        Repeats of the outer five-fold cross-validation.
    permutations : int, optional
        Permutations of the outcome: 99 by default, 39 for ``"rough-anfis"`` or with a sampler.
        0 turns off the permutation test, and with it the verdict.
    random_signatures : int, optional
        Random gene sets to compare with; by default as many as the default permutations.
    control_repeats : int, default=1
        Repeats that each permutation and each random gene set reruns.
    baselines : bool, default=True
        Compare with standard models on the same folds.
    rank_once : bool, default=False
        Also run the optimistic rank-once protocol, beside its permuted control.
    seed : int, default=0
        Seed of every random step.
    n_jobs : int, default=-1
        Number of cores; -1 is all. The results do not depend on it.
    """

    strata: str | None = None
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()
    method: str = "forward"
    compare: Sequence[str] = ()
    levels: bool = False
    log: bool = False
    size: int | None = None
    required_features: Sequence[str] = ()
    candidates: Sequence[Any] = ()
    genes: Any = None
    probe_map: Any = None
    collapse: str = "mean"
    sampler: str | None = None
    sensitivity: float | None = None
    error_rate: float | None = None
    repeats: int = 5
    permutations: int | None = None
    random_signatures: int | None = None
    control_repeats: int = 1
    baselines: bool = True
    rank_once: bool = False
    seed: int = 0
    n_jobs: int = -1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_values()
        for first, second in _EXCLUSIVE_OPTIONS:
            if self.is_set(first) and self.is_set(second):
                raise InputError(f"{first} and {second} cannot be combined; give one of them.")
        if self.negative is not None and self.positive is None:
            raise InputError("--negative needs --positive.")
        if self.collapse != "mean" and self.probe_map is None:
            raise InputError("collapse needs a probe map, to tell which probes share a gene.")
        if self.size is not None and self.size < len(set(self.required_features)):
            raise InputError(
                f"size={self.size} is less than the {len(set(self.required_features))} required "
                "features."
            )

    def is_set(self, name: str) -> bool:
        """Return whether an option whose default is None, False or empty was given."""
        value = getattr(self, name)
        is_empty = isinstance(value, tuple | list) and not value and name != "genes"
        return not (value is None or value is getattr(type(self), name) or is_empty)

    @property
    def named_columns(self) -> list[str]:
        """Columns that an option names as something other than a feature."""
        names = *self.outcome_columns, self.patient, self.strata, *self.covariates, *self.exclude
        return [name for name in names if name]

    def _check_values(self) -> None:
        check_option("collapse", self.collapse, COLLAPSE_RULES)
        check_option("sampler", self.sampler, (None, *SAMPLERS))
        check_number("size", self.size, low=1, integer=True, optional=True)
        for name in ("sensitivity", "error_rate"):
            check_number(name, getattr(self, name), low=0, high=1, exclusive=True, optional=True)
        for name in ("permutations", "random_signatures"):
            check_number(name, getattr(self, name), low=0, high=10**5, integer=True, optional=True)
        if self.permutations and 1 / (self.permutations + 1) > SIGNIFICANCE_LEVEL:
            raise InputError(
                f"permutations must be 0 or at least 19: with {self.permutations}, "
                f"p could never reach {SIGNIFICANCE_LEVEL}."
            )
        check_number("repeats", self.repeats, low=1, high=100, integer=True)
        check_number(
            "control_repeats", self.control_repeats, low=1, high=self.repeats, integer=True
        )
        check_number("seed", self.seed, low=0, high=2**32 - 1, integer=True)
        check_number("n_jobs", self.n_jobs, integer=True)
        if self.n_jobs == 0:
            raise InputError("n_jobs must be a number of cores, or -1 for all; got 0.")
