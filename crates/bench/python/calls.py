"""Times a PyOpenCL call and prints each run's seconds. Arguments: CASE cpu|gpu SIZE.

A fourth argument names a folder that gets each program that PyOpenCL builds.
"""

import hashlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla


def sample(queue: cl.CommandQueue, work: Callable[[], Any]) -> tuple[list[float], Any]:
    """Returns the times of the runs in a tenth of a second, and the last result."""
    samples: list[float] = []
    while sum(samples) < 0.1 or len(samples) < 3:
        start = time.perf_counter()
        result = work()
        queue.finish()
        samples.append(time.perf_counter() - start)
    return samples, result


def save_programs(folder: Path) -> None:
    program_class: Any = cl.Program
    build = program_class.build

    def build_and_save(*arguments: Any, **keywords: Any) -> Any:
        program = build(*arguments, **keywords)
        source = program.get_info(cl.program_info.SOURCE)
        device = program.get_info(cl.program_info.DEVICES)[0]
        path = folder / hashlib.sha256(source.encode()).hexdigest()
        path.with_suffix(".program").write_text(source)
        options = program.get_build_info(device, cl.program_build_info.OPTIONS)
        path.with_suffix(".options").write_text(options)
        return program

    program_class.build = build_and_save


def main() -> None:
    name, kind, size, *folder = sys.argv[1:]
    if folder:
        save_programs(Path(folder[0]))
    wanted = cl.device_type.GPU if kind == "gpu" else cl.device_type.CPU
    context = cl.Context(cl.get_platforms()[-1].get_devices(wanted)[:1])
    queue = cl.CommandQueue(context)
    host = np.random.default_rng(1).integers(0, 9, int(size), dtype=np.int32)
    x: Any = cla.to_device(queue, host)
    one: Any = cla.empty(queue, 1, np.int32)
    source = "kernel void put(global int* out, int value) { *out = value; }"
    put = cl.Kernel(cl.Program(context, source).build(), "put")

    def launch() -> Any:
        put(queue, (1,), None, one.data, np.int32(7))
        return one

    cases: dict[str, tuple[Callable[[], Any], Any]] = {
        "launch": (launch, 7),
        "expression": (lambda: 3 * x + x * x, 3 * host + host * host),
        "reduction": (lambda: cla.sum(x), host.sum()),
        "scan": (lambda: cla.cumsum(x), host.cumsum()),
        "to_device_and_back": (lambda: cla.to_device(queue, host).get(), host),
    }
    work, expected = cases[name]
    sample(queue, work)  # Builds the kernels and warms up.
    samples, result = sample(queue, work)
    got = result.get() if isinstance(result, cla.Array) else result
    if not np.all(got == expected):
        sys.exit("wrong result")
    print(*samples, sep="\n")


main()
