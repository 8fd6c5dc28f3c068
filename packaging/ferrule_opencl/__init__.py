"""The Ferrule OpenCL driver. PyOpenCL finds it unaided; `ferrule run` gives it to any program."""

import os
import sys
from pathlib import Path


def main() -> None:
    """Becomes the `ferrule` command, which must lie beside the driver."""
    os.execv(Path(__file__).with_name("ferrule"), ["ferrule", *sys.argv[1:]])
