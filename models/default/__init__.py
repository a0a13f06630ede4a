"""The model behind `optitrack.track`, which calibrates itself on each movie.

`movie` puts the detections in a canonical form, and `first_pass` links them with plain costs. Then, several
times over, `features` describes every candidate against what the believed links say of the movie (`motion`,
`history`, `company`), and `networks` turn that into costs. `calibration` runs it all, and `model` hands
it over.
"""

from optitrack.models.default.model import Calibrated, Plausible, default_model
from optitrack.models.default.overrides import Overrides

__all__ = ["Calibrated", "Overrides", "Plausible", "default_model"]
