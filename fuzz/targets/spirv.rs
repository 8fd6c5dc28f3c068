//! Takes SPIR-V the whole way from `clCreateProgramWithIL`'s check to a linked executable.

#![no_main]

use std::path::Path;

use ferrule_binary::language::Language;
use ferrule_binary::protocol::{Input, Job};
use ferrule_binary::spirv::Outline;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if Outline::read(bytes).is_ok() {
        let input = Input::Spirv { bytes, constants: vec![(1, 3)] };
        let job = Job::Compile { input, options: "", link: true };
        let built = ferrule_compiler::front::build(&job, &Language::portable(), Path::new(""));
        assert!(built.module.map_or(!built.log.is_empty(), |module| module.is_consistent()));
    }
});
