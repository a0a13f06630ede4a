"""Learning classifiers, and costs from them, with few labels or none."""

from optitrack.models.training.context import Context
from optitrack.models.training.examples import Examples, Logistic
from optitrack.models.training.features import plain_features
from optitrack.models.training.groups import Groups
from optitrack.models.training.labels import LabelledMovie
from optitrack.models.training.learned import Classifier, Learned
from optitrack.models.training.lineages import lineage_training
from optitrack.models.training.losses import (
    CrossEntropy,
    Loss,
    OnePerPath,
    PathConstraint,
    Prior,
    Residuals,
    Supervised,
)
from optitrack.models.training.model import TrainingModel, TrainingSolution
from optitrack.models.training.refining import train
from optitrack.models.training.weights import Weights

__all__ = [
    "Classifier",
    "Context",
    "CrossEntropy",
    "Examples",
    "Groups",
    "LabelledMovie",
    "Learned",
    "Logistic",
    "Loss",
    "OnePerPath",
    "PathConstraint",
    "Prior",
    "Residuals",
    "Supervised",
    "TrainingModel",
    "TrainingSolution",
    "Weights",
    "lineage_training",
    "plain_features",
    "train",
]
