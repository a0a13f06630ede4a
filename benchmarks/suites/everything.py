"""Every published figure."""

import subprocess
import sys

from benchmarks.common import Data

RUNS = (
    "accuracy",
    "solvers --all",
    "peers",
    "scale",
    "scale --model fixed",
    "scale --part growth --size 10000000",
    "scale --part growth --size 10000000 --model fixed",
    "training",
    "review",
    "flies --longest",
    "restoration",
    "segmentation",
    "formats",
)


def everything(data: Data) -> None:
    """Run each suite behind the manual's figures, one at a time, in a process of its own."""
    for run in RUNS:
        print(f"\n== {run}", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks", *run.split(), "--data", data], check=True)
