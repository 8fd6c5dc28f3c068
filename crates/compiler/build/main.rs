//! Links clang and LLVM into the compiler, and prepares the files that it embeds.

mod builtins;
mod clang;
mod symbols;
mod toolchain;

fn main() {
    let toolchain = toolchain::Toolchain::find();
    clang::build_shim(&toolchain);
    clang::link(&toolchain);
    builtins::build(&toolchain);
}
