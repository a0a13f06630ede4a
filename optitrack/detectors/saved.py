"""Opening a saved detector of any kind."""

import json
import os
from pathlib import Path
from typing import Any

from optitrack import detectors

KINDS = ("ALBP", "TLBP", "LBP", "Otsu", "Regions")


def load(path: str | os.PathLike[str]) -> Any:
    """The detector that its ``save`` method wrote."""
    try:
        kind = KINDS[KINDS.index(json.loads(Path(path).read_bytes())["detector"])]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a saved detector") from error
    return getattr(detectors, kind).load(path)
