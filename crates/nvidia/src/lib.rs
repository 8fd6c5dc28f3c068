//! The NVIDIA Hopper device.
