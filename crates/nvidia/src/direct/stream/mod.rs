//! A queue's timeline on the GPU. Each of these layers imports only from those above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`halt`], [`profile`], [`state`] | Hold the stream's data |
//! | [`rounds`] | Runs long work piece by piece, and resumes suspended blocks |
//! | [`journal`] | Keeps the launches that may have to run again |
//! | [`encoder`] | Submits the next point |

pub mod encoder;
mod halt;
mod journal;
mod profile;
mod rounds;
mod state;
