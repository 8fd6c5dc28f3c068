//! The installable client driver: OpenCL's C entry points.
