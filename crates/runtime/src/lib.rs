//! OpenCL's objects and rules, scheduling, and the Device trait.
