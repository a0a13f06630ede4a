from .identity import identity_scores as identity_scores
from .matching import Matching as Matching
from .matching import match as match
from .scores import evaluate as evaluate
