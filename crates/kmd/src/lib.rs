//! The operating system and the NVIDIA kernel module behind typed calls.
