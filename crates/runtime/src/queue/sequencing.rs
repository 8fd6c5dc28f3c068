//! How a command is ordered against the others of an out-of-order queue, beyond its wait list.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Sequencing {
    Free,
    /// After all earlier commands.
    Join,
    /// Before all later ones.
    Fence,
    JoinAndFence,
}

impl Sequencing {
    pub fn joins(self) -> bool {
        matches!(self, Self::Join | Self::JoinAndFence)
    }

    pub fn fences(self) -> bool {
        matches!(self, Self::Fence | Self::JoinAndFence)
    }
}
