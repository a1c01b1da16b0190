from ._discretizer import FuzzyDiscretizer as FuzzyDiscretizer
from ._interval_noise import IntervalNoise as IntervalNoise
from ._interval_scaler import IntervalScaler as IntervalScaler
from ._probes import ProbeCollapser as ProbeCollapser
from ._probes import map_identifiers as map_identifiers
from ._reference_genes import ReferenceGeneNormalizer as ReferenceGeneNormalizer
from ._signed_log import SignedLogNormalizer as SignedLogNormalizer
from ._unexpressed import UnexpressedFilter as UnexpressedFilter
