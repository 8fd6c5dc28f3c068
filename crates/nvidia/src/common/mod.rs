//! What both paths to a GPU share. A path implements the traits here.
//!
//! | Module | Job |
//! |---|---|
//! | [`chip`] | Describes a GPU |
//! | [`heap`], [`heaps`] | Pool video memory and pinned host memory |
//! | [`pieces`], [`staging`] | Cut copies, and pass them through pinned memory on several threads |
//! | [`kernel`], [`grid`], [`movers`] | Choose each launch's code and shape, also to copy and fill |
//! | [`encoder`], [`backlog`], [`stream`] | Keep a queue's order, where some points need a thread |
//! | [`flusher`] | Bounds how long launches are held back |
//! | [`device`] | Offers a GPU to the runtime |

mod backlog;
pub mod chip;
pub mod device;
pub mod encoder;
pub mod flusher;
pub mod grid;
mod group_size;
pub mod heap;
pub mod heaps;
pub mod kernel;
pub mod movers;
pub mod pieces;
pub mod ranges;
pub mod staging;
mod stream;
pub mod unforked;
pub mod waiting;
