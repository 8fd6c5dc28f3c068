"""Compares OpenCV's operations on the OpenCL device with the same ones on the host."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

cv: Any = importlib.import_module("cv2")
TURN = cv.getRotationMatrix2D((960, 540), 20, 2.0)
DISC = cv.getStructuringElement(cv.MORPH_ELLIPSE, (5, 5))
SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)


def grey(image: Any) -> Any:
    return cv.cvtColor(image, cv.COLOR_BGR2GRAY)


def real(image: Any) -> Any:
    return cv.multiply(grey(image), 1 / 255, dtype=cv.CV_32F)


# Each operation, and by how much its two results may differ.
OPERATIONS: dict[str, tuple[Callable[[Any], Any], float]] = {
    "cvtColor": (lambda x: cv.cvtColor(x, cv.COLOR_BGR2YCrCb), 1),
    "GaussianBlur": (lambda x: cv.GaussianBlur(x, (7, 7), 2), 1),
    "medianBlur": (lambda x: cv.medianBlur(x, 5), 0),
    "bilateralFilter": (lambda x: cv.bilateralFilter(grey(x), 7, 30, 5), 1),
    "filter2D": (lambda x: cv.filter2D(x, -1, SHARPEN), 1),
    "Sobel": (lambda x: cv.Sobel(x, cv.CV_16S, 1, 0), 0),
    "dilate": (lambda x: cv.dilate(x, DISC), 0),
    "resize": (lambda x: cv.resize(x, (1280, 720)), 1),
    "warpAffine": (lambda x: cv.warpAffine(x, TURN, (1920, 1080)), 2),
    "pyrDown": (cv.pyrDown, 1),
    "transpose": (cv.transpose, 0),
    "equalizeHist": (lambda x: cv.equalizeHist(cv.extractChannel(x, 0)), 1),
    "integral": (lambda x: cv.integral(cv.extractChannel(x, 0)), 0),
    "phase": (lambda x: cv.phase(real(x), cv.flip(real(x), 0)), 0.03),
    "dft": (lambda x: cv.dft(cv.multiply(real(x), 0.001), flags=cv.DFT_COMPLEX_OUTPUT), 0.02),
}


def launches() -> int | None:
    """The kernels that have run, if the driver is Ferrule, whose trace shows them."""
    trace = Path(os.environ["FERRULE_TRACE"])
    return trace.read_text().count('"cat":"kernel"') if trace.exists() else None


def main() -> None:
    if not cv.ocl.useOpenCL():
        sys.exit("OpenCV does not use OpenCL")
    noise = np.random.default_rng(1).integers(0, 256, (135, 240, 3), np.uint8)
    image = cv.resize(noise, (1920, 1080), interpolation=cv.INTER_CUBIC)
    for name, (operation, tolerance) in OPERATIONS.items():
        before = launches()
        got = operation(cv.UMat(image)).get()
        if before is not None and launches() == before:
            sys.exit(f"{name} fell back to the host")
        difference = np.abs(got.astype(np.float64) - operation(image)).max()
        if not difference <= tolerance:
            sys.exit(f"{name} differs by {difference}")
    print(f"{len(OPERATIONS)} operations match")


main()
