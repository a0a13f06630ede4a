"""Learning classifiers, and costs from them, with few labels or none."""

from optitrack.models.training.examples import Examples, Logistic
from optitrack.models.training.groups import Groups
from optitrack.models.training.losses import Loss, OnePerPath, PathConstraint, Prior, Residuals, Supervised
from optitrack.models.training.model import TrainingModel, TrainingSolution

__all__ = [
    "Examples",
    "Groups",
    "Logistic",
    "Loss",
    "OnePerPath",
    "PathConstraint",
    "Prior",
    "Residuals",
    "Supervised",
    "TrainingModel",
    "TrainingSolution",
]
