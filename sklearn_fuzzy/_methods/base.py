"""The interface of a method, and the problem that it is built for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .._settings.study import StudySettings

Step = tuple[str, Any]

# A narrower table is a chosen panel or clinical data, rather than a transcriptome.
WIDE_TABLE_FEATURE_COUNT = 100


@dataclass(frozen=True)
class Problem:
    """Properties of a cohort that decide how the procedure is built.

    Attributes
    ----------
    task : {"binary", "multiclass", "survival"}
        Kind of target.
    n_features : int
        Number of features that the search selects from.
    scale : str
        Scale of the expression values.
    columns : list of str or None
        Input features that may be searched, or None for all.
    required_features : list of str
        Features that every panel holds, as the table spells them.
    protected_columns : list of str
        Input features that no filter may drop, because the user named them.
    probe_genes : Series or None
        Gene of each probe.
    stratum_column : str or None
        Categorical column of the table that holds each sample's stratum.
    """

    task: str
    n_features: int
    scale: str
    columns: list[str] | None = None
    required_features: Sequence[str] = ()
    protected_columns: Sequence[str] = ()
    probe_genes: Any = None
    stratum_column: str | None = None

    @property
    def is_converted(self) -> bool:
        """Whether the procedure starts by converting the values to log2 expression."""
        return self.scale != "log"


class Method(ABC):
    """Selector and predictor that ``--method`` names.

    Attributes
    ----------
    title : str
        Name in tables and plots.
    tasks : tuple of str
        Kinds of target that it supports.
    options : tuple of str
        Settings that only this method reads.
    permutation_count : int
        Default number of permutations and of random signatures.
    """

    title: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "survival")
    options: ClassVar[tuple[str, ...]] = ()
    permutation_count: ClassVar[int] = 99

    @abstractmethod
    def build_search_arguments(self, settings: StudySettings, problem: Problem) -> dict[str, Any]:
        """Build the arguments of the search estimator, such as its selector."""

    @abstractmethod
    def describe_selection(self, settings: StudySettings) -> str:
        """Describe the selection of features for the Methods paragraph."""

    @abstractmethod
    def describe_predictor(self, settings: StudySettings) -> str:
        """Describe the predictor for the Methods paragraph."""

    def build_probe_steps(self, settings: StudySettings, problem: Problem) -> list[Step]:
        """Build the steps that precede stratum centering and the collapse of probes."""
        return []

    def build_gene_steps(self, settings: StudySettings, problem: Problem) -> list[Step]:
        """Build the steps that come just before the search."""
        return []
