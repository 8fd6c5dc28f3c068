//! A command's place among the others of an out-of-order queue, beyond its wait list.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Placing {
    Free,
    /// After all earlier commands.
    Join,
    /// Before all later ones.
    Fence,
    JoinAndFence,
}

impl Placing {
    pub fn joins(self) -> bool {
        matches!(self, Self::Join | Self::JoinAndFence)
    }

    pub fn fences(self) -> bool {
        matches!(self, Self::Fence | Self::JoinAndFence)
    }
}
