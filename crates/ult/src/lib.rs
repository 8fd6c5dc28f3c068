//! Mock OS, clock and GPU, and the API tests that run on them.
