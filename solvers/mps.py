"""Binary programs as MPS files, which every MIP solver reads."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from optitrack.solvers.backends.highs import pose
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.forms.form import Form
from optitrack.solvers.result import Options, UnsupportedError


def write_mps(form: Form, path: str | Path) -> None:
    """Write a form that is or converts to a binary program. Column ``c17`` is ``x[17]``."""
    from highspy import HighsStatus

    if BinaryProgram not in form.widenings():
        raise UnsupportedError(f"MPS holds binary programs, and this is a {form.title}")
    form = form.widened_to(BinaryProgram)
    highs = pose(form, Options())
    highs.changeColsCost(form.size, np.arange(form.size, dtype=np.int32), form.cost)  # Undoes the scaling.
    with tempfile.TemporaryDirectory() as folder:
        named = Path(folder, "optitrack.mps")  # HiGHS takes the format from the suffix.
        if highs.writeModel(str(named)) == HighsStatus.kError:
            raise OSError(f"HiGHS could not write {named}")
        shutil.copyfile(named, path)
