"""y = a * x + y on the first OpenCL device, with PyOpenCL."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void saxpy(float a, global const float* x, global float* y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
"""


def main() -> None:
    device = cl.get_platforms()[0].get_devices()[0]
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    saxpy = cl.Kernel(cl.Program(context, SOURCE).build(), "saxpy")

    x = np.arange(1 << 20, dtype=np.float32)
    y = np.ones_like(x)
    x_buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x)
    y_buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=y)
    saxpy(queue, x.shape, None, np.float32(2), x_buffer, y_buffer)
    cl.enqueue_copy(queue, y, y_buffer)

    np.testing.assert_array_equal(y, 2 * x + 1)
    print(f"saxpy is right on {device.name}")


if __name__ == "__main__":
    main()
