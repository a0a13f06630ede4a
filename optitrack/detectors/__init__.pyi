from .albp import ALBP as ALBP
from .albp import LBP as LBP
from .albp import TLBP as TLBP
from .detector import Detector as Detector
from .detector import IncompleteMovieError as IncompleteMovieError
from .otsu import Otsu as Otsu
from .regions import Regions as Regions
from .saved import load as load
