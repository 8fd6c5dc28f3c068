//! The front end accepts what a device's language has, and nothing else.

use std::path::Path;

use ferrule_binary::language::Language;
use ferrule_binary::protocol::{Build, Input, Job, Refusal};

fn build(input: Input, options: &str, language: &Language) -> Build {
    crate::front::build(&Job::Compile { input, options, link: true }, language, Path::new(""))
}

fn build_source(source: &str, options: &str, language: &Language) -> Build {
    build(Input::Source { text: source.as_bytes(), headers: Vec::new().into() }, options, language)
}

#[test]
fn macros_are_defined_for_the_names_of_the_language_alone() {
    let full = Language::portable();
    let names: Vec<&str> =
        full.extensions.iter().chain(&full.features).map(|name| &**name).collect();
    // Every device of the full profile has 64-bit integers.
    let optional: Vec<_> =
        names.iter().copied().filter(|&name| name != "__opencl_c_int64").collect();
    for language in [full.clone(), full.clone().without(&optional)] {
        let check = |name: &&str| {
            let test = if language.has(name) { "ifndef" } else { "ifdef" };
            format!("#{test} {name}\n#error {name}\n#endif\n")
        };
        let built =
            build_source(&names.iter().map(check).collect::<String>(), "-cl-std=CL3.0", &language);
        assert!(built.module.is_ok() && built.log.is_empty(), "{}", built.log);
    }
}

#[test]
fn versions_that_the_language_lacks_are_invalid_options() {
    let language = Language { c_versions: vec![(1, 2)], has_cxx: false, ..Language::portable() };
    assert!(build_source("", "-cl-std=CL1.2", &language).module.is_ok());
    for options in ["-cl-std=CL3.0", "-cl-std=CLC++"] {
        let built = build_source("", options, &language);
        assert_eq!(built.module, Err(Refusal::InvalidOptions));
        assert!(built.log.contains("is none of CL1.2\n"), "{}", built.log);
    }
}

#[test]
fn spirv_needs_its_version_and_its_capabilities() {
    let log = |language| {
        let bytes = include_bytes!("../../../testdata/tour.spv");
        build(Input::Spirv { bytes, constants: Vec::new() }, "", &language).log
    };
    assert_eq!(log(Language::portable()), "");
    let later = Language { spirv_minor_versions: 7..=7, ..Language::portable() };
    assert!(log(later).contains("does not take SPIR-V 1."));
    let mut lesser = Language::portable();
    lesser
        .spirv_capabilities
        .retain(|&number| number != rspirv::spirv::Capability::ImageBasic as u32);
    assert!(log(lesser).contains("the capability ImageBasic is not supported"));
}
