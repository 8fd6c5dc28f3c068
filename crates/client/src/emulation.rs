//! Starts this executable again, also where an emulator runs it.

use std::process::Command;

/// The program that runs this one. The kernel cannot start a foreign executable by itself.
const EMULATOR: &str = "FERRULE_TEST_EMULATOR";

pub fn this_executable() -> Command {
    let Ok(emulator) = std::env::var(EMULATOR) else {
        // This stays the running executable even when a build replaces the file.
        return Command::new("/proc/self/exe");
    };
    let mut command = Command::new(emulator);
    command.args(std::env::current_exe());
    command
}
