from ._signature import CohortWarning as CohortWarning
from ._signature import Signature as Signature
