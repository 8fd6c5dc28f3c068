"""Checks ten operations of dpnp against NumPy, and prints the best time of each.

Arguments choose among the operations.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import dpnp
import numpy

SIDE = 2048

# Each takes the array module, a matrix of reals and a vector of integers.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "arithmetic": lambda xp, a, keys: a * 2 + a / 3,
    "functions": lambda xp, a, keys: xp.arctan2(a, 1 - a) + xp.log1p(a),
    "where": lambda xp, a, keys: xp.where(a > 0.5, a, -a),
    "sum": lambda xp, a, keys: xp.sum(a, axis=0),
    "argmax": lambda xp, a, keys: xp.argmax(a, axis=1),
    "cumsum": lambda xp, a, keys: xp.cumsum(keys),
    "sort": lambda xp, a, keys: xp.sort(keys[: 1 << 19]),
    "transpose": lambda xp, a, keys: xp.ascontiguousarray(a.T),
    "take": lambda xp, a, keys: xp.take(a.reshape(-1), keys),
    "mask": lambda xp, a, keys: a[a > 0.75],
}


def best_seconds(run: Callable[[], Any]) -> float:
    """The operation runs at least five times, and for at least a second."""
    times: list[float] = []
    while len(times) < 5 or sum(times[1:]) < 1:
        start = time.perf_counter()
        run().sycl_queue.wait()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    random = numpy.random.default_rng(1)
    reals = random.random((SIDE, SIDE), numpy.float32)
    keys = random.integers(0, SIDE * SIDE, SIDE * SIDE, numpy.int32)
    on_device = dpnp.asarray(reals), dpnp.asarray(keys)
    print(on_device[0].sycl_device.name)
    failures = 0
    for name in sys.argv[1:] or OPERATIONS:
        operation = OPERATIONS[name]
        found = dpnp.asnumpy(operation(dpnp, *on_device))
        wanted = operation(numpy, reals, keys)
        tolerance = 1e-4 if wanted.dtype.kind == "f" else 0
        is_right = found.shape == wanted.shape and numpy.allclose(found, wanted, tolerance)
        seconds = best_seconds(lambda: operation(dpnp, *on_device))  # noqa: B023
        print(f"{name:16} {seconds * 1000:9.3f} ms  {'right' if is_right else 'WRONG'}", flush=True)
        failures += not is_right
    print(f"{failures} operations differ from NumPy's" if failures else "all operations match")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
