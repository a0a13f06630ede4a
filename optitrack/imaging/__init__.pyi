from .calibration import calibrate as calibrate
from .exposures import Segmentation as Segmentation
from .exposures import fit_ratios as fit_ratios
from .exposures import segment as segment
from .restoration import Restoration as Restoration
from .restoration import restore as restore
from .settings import Calibration as Calibration
