"""Restoration of phase-contrast and DIC images, alone or together."""

from optitrack.models.restoration.model import RestorationModel, RestorationSolution
from optitrack.models.restoration.optics import DIC, Optics, PhaseContrast
from optitrack.models.restoration.preparation import flatten
from optitrack.models.restoration.terms import Canvas, Data, RestorationTerm, Smoothness, Sparsity
from optitrack.solvers.forms.quadratic import Square
from optitrack.solvers.operators import Convolution, Matrix, Operator

__all__ = [
    "DIC",
    "Canvas",
    "Convolution",
    "Data",
    "Matrix",
    "Operator",
    "Optics",
    "PhaseContrast",
    "RestorationModel",
    "RestorationSolution",
    "RestorationTerm",
    "Smoothness",
    "Sparsity",
    "Square",
    "flatten",
]
