from ._best_probe import BestProbeSelector as BestProbeSelector
from ._cohorts import CohortSelector as CohortSelector
from ._forward import ForwardMarginSelector as ForwardMarginSelector
from ._margin import MEMBAS as MEMBAS
from ._margin import InterSym as InterSym
from ._margin import membas_score as membas_score
from ._rough import FuzzyRoughSelector as FuzzyRoughSelector
