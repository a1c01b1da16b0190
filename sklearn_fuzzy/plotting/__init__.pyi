from ._forest import ForestDisplay as ForestDisplay
from ._gene_weights import GeneWeightsDisplay as GeneWeightsDisplay
from ._heatmap import ExpressionHeatmapDisplay as ExpressionHeatmapDisplay
from ._kaplan_meier import KaplanMeierDisplay as KaplanMeierDisplay
from ._membership import MembershipDisplay as MembershipDisplay
from ._roc import RocCurvesDisplay as RocCurvesDisplay
from ._scores import ScoreDisplay as ScoreDisplay
from ._signature_size import SignatureSizeDisplay as SignatureSizeDisplay
