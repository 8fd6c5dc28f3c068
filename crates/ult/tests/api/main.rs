//! The API's own rules, on the CPU and on mock GPUs.

mod callbacks;
mod capabilities;
mod command_buffers;
mod devices;
mod errors;
mod events;
mod footprint;
mod host_process;
mod lifetimes;
mod memory;
mod migration;
mod random_calls;
mod semaphores;
mod support;
