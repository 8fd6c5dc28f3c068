//! Programs.

use ferrule_binary::program::Module;

/// A linked program.
pub struct Executable {
    module: Module,
}

impl Executable {
    pub fn module(&self) -> &Module {
        &self.module
    }
}
