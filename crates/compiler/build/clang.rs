//! Builds the C++ shim and names the libraries behind it.

use std::fs;
use std::path::Path;

use crate::toolchain::{Toolchain, out_dir, run};

const SHIM: &str = "src/front/clang.cpp";

const CLANG_LIBRARIES: &str = "CodeGen Frontend Driver Options Parse Serialization Sema APINotes \
    AnalysisLifetimeSafety Analysis Edit ASTMatchers AST Support Lex Basic";

const LLVM_COMPONENTS: &str = "x86codegen x86asmparser aarch64codegen aarch64asmparser nvptx passes \
    linker bitwriter irreader coverage lto option frontenddriver frontendhlsl frontendopenmp windowsdriver plugins";

/// `llvm::TargetExtType::get`, which the shim replaces.
const OPAQUE_TYPE_SYMBOL: &str =
    "_ZN4llvm13TargetExtType3getERNS_11LLVMContextENS_9StringRefENS_8ArrayRefIPNS_4TypeEEENS4_IjEE";

pub fn build_shim(toolchain: &Toolchain) {
    println!("cargo:rerun-if-changed={SHIM}");
    let out = out_dir();
    println!("cargo:rustc-link-search=native={}", out.display());

    // The script also runs when a built-in changes, and clang's headers are slow to compile.
    let source = fs::read_to_string(SHIM).expect("the shim is readable");
    let inputs =
        format!("{}{:?}{source}", toolchain.config(&["--version", "--prefix"]), toolchain.cxx());
    let stamp = out.join("shim.stamp");
    if fs::read_to_string(&stamp).is_ok_and(|built| built == inputs) {
        return;
    }
    let object = out.join("shim.o");
    run(toolchain
        .cxx()
        .arg("-I")
        .arg(toolchain.target_folder("include"))
        .args(toolchain.config(&["--cxxflags"]).split_whitespace())
        .arg(format!("-DOPAQUE_TYPE_WRAPPER=__wrap_{OPAQUE_TYPE_SYMBOL}"))
        .args(["-O2", "-DNDEBUG", "-fPIC", "-fno-rtti", "-c", SHIM, "-o"])
        .arg(&object));
    run(toolchain.tool("llvm-ar").arg("crs").arg(out.join("libshim.a")).arg(object));
    fs::write(stamp, inputs).expect("OUT_DIR is writable");
}

/// Links everything but glibc statically and at a fixed address: the compiler starts for each cold
/// build, and shared libraries and relocations would be a large part of that time.
pub fn link(toolchain: &Toolchain) {
    let link_static = |name: &str| println!("cargo:rustc-link-lib=static:-bundle={name}");
    let libraries = toolchain.target_folder("lib");
    println!("cargo:rustc-link-search=native={}", libraries.display());
    link_static("shim");
    for library in CLANG_LIBRARIES.split_whitespace() {
        link_static(&format!("clang{library}"));
    }
    let mut query = vec!["--link-static", "--libs"];
    query.extend(LLVM_COMPONENTS.split_whitespace());
    // Only clang's own back end, which the linker discards, calls Polly. Debian packages it apart.
    for flag in toolchain.config(&query).split_whitespace().filter(|flag| !flag.contains("Polly")) {
        link_static(flag.trim_start_matches("-l"));
    }
    for library in ["stdc++", "z", "zstd"] {
        let file = format!("lib{library}.a");
        let found = run(toolchain.cxx().arg(format!("-print-file-name={file}")));
        let beside_llvm = libraries.join(file).exists().then_some(&*libraries);
        match beside_llvm.or(Path::new(&found).parent().filter(|folder| folder.is_absolute())) {
            Some(folder) => {
                println!("cargo:rustc-link-search=native={}", folder.display());
                link_static(library);
            }
            None => println!("cargo:rustc-link-lib=dylib={library}"),
        }
    }
    println!("cargo:rustc-link-arg=-no-pie");
    // The driver's cache tells compiler builds apart by this note.
    println!("cargo:rustc-link-arg=-Wl,--build-id");
    println!("cargo:rustc-link-arg=-Wl,--wrap={OPAQUE_TYPE_SYMBOL}");

    let resources = run(toolchain.tool("clang").arg("-print-resource-dir"));
    println!("cargo:rustc-env=CLANG_INCLUDE_DIR={resources}/include");
}
