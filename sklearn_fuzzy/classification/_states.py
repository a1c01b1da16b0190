"""Records of the classifiers that a signature file can hold."""

from ._lamda_state import Lamda
from ._rule_state import Anfis, NeuroFuzzy

ClassifierState = Lamda | Anfis | NeuroFuzzy
