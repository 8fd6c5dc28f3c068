"""Checks tinygrad's OpenCL back end against NumPy, on a layer of attention and its gradient."""

import sys
from typing import Any

import numpy
from tinygrad import Device, Tensor

SIDE = 256


def softmax(scores: Any) -> Any:
    powers = numpy.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def main() -> int:
    arrays = numpy.random.default_rng(1).standard_normal((3, SIDE, SIDE), numpy.float32)
    queries, keys, values = (Tensor(array) for array in arrays)
    output = ((queries @ keys.T / 16).softmax() @ values).relu()
    (gradient,) = output.sum().gradient(values)
    weights = softmax(arrays[0] @ arrays[1].T / 16)
    found = output.numpy()
    pairs = {
        "attention": (found, numpy.maximum(weights @ arrays[2], 0)),
        "gradient": (gradient.numpy(), weights.T @ (found > 0)),
        "cumsum": (keys.cumsum(1).numpy(), arrays[1].cumsum(1)),
        "argmax": (values.argmax(0).numpy(), arrays[2].argmax(0)),
    }
    wrong = [name for name, pair in pairs.items() if not numpy.allclose(*pair, 1e-3, 1e-3)]
    print(f"these differ: {wrong}" if wrong else f"{len(pairs)} results match")
    return 1 if wrong or Device.DEFAULT != "CL" else 0


if __name__ == "__main__":
    sys.exit(main())
