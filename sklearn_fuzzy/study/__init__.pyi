from ._examples import run_example as run_example
from ._prediction import Prediction as Prediction
from ._prediction import PredictionSettings as PredictionSettings
from ._prediction import run_prediction as run_prediction
from ._run import run_study as run_study
from ._settings import StudySettings as StudySettings
from ._study import Study as Study
