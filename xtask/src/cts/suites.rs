//! The conformance suites that the project runs, and how.

pub struct Suite {
    pub name: &'static str,
    /// Relative to `test_conformance`.
    pub executable: &'static str,
    pub arguments: &'static [&'static str],
    /// Only tests whose names begin with one of these are run; all if there are none.
    pub prefixes: &'static [&'static str],
    name_place: NamePlace,
}

/// Where a suite wants the name of a test among its arguments.
#[derive(Clone, Copy)]
enum NamePlace {
    First,
    Last,
    /// It has one test, and would take that test's name for a filter that nothing passes.
    Nowhere,
}

const fn suite(name: &'static str, executable: &'static str) -> Suite {
    Suite { name, executable, arguments: &[], prefixes: &[], name_place: NamePlace::Last }
}

impl Suite {
    const fn with(self, arguments: &'static [&'static str]) -> Suite {
        Suite { arguments, ..self }
    }

    const fn only(self, prefixes: &'static [&'static str]) -> Suite {
        Suite { prefixes, ..self }
    }

    const fn named(self, name_place: NamePlace) -> Suite {
        Suite { name_place, ..self }
    }

    pub fn arguments_for<'a>(&self, test: &'a str) -> Vec<&'a str> {
        match self.name_place {
            NamePlace::First => [&[test], self.arguments].concat(),
            NamePlace::Last => [self.arguments, &[test]].concat(),
            NamePlace::Nowhere => self.arguments.to_vec(),
        }
    }

    pub fn includes(&self, test: &str) -> bool {
        self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| test.starts_with(prefix))
    }

    /// The arguments that would run the same tests in one process.
    pub fn command_line(&self) -> String {
        let patterns = self.prefixes.iter().map(|prefix| format!("{prefix}*"));
        self.arguments
            .iter()
            .map(|word| word.to_string())
            .chain(patterns)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    suite("computeinfo", "computeinfo/test_computeinfo"),
    suite("api", "api/test_api"),
    suite("basic", "basic/test_basic"),
    suite("buffers", "buffers/test_buffers"),
    suite("compiler", "compiler/test_compiler"),
    suite("events", "events/test_events"),
    suite("profiling", "profiling/test_profiling"),
    suite("device_timer", "device_timer/test_device_timer"),
    suite("device_partition", "device_partition/test_device_partition"),
    suite("mem_host_flags", "mem_host_flags/test_mem_host_flags"),
    suite("multiple_device_context", "multiple_device_context/test_multiples"),
    suite("allocations", "allocations/test_allocations").with(&["single", "5%"]),
    suite("thread_dimensions", "thread_dimensions/test_thread_dimensions").only(&["quick"]),
    suite("atomics", "atomics/test_atomics"),
    suite("c11_atomics", "c11_atomics/test_c11_atomics").with(&[
        "-internalIterations", "100", "-maxDeviceThreads", "256",
    ]).named(NamePlace::First),
    suite("commonfns", "commonfns/test_commonfns"),
    suite("geometrics", "geometrics/test_geometrics"),
    suite("relationals", "relationals/test_relationals"),
    suite("select", "select/test_select").with(&["-w"]),
    suite("vectors", "vectors/test_vectors"),
    suite("contractions", "contractions/test_contractions"),
    suite("integer_ops", "integer_ops/test_integer_ops")
        .only(&["integer_", "quick_", "extended_bit_ops", "popcount", "unary_ops", "vector_scalar"]),
    suite("printf", "printf/test_printf"),
    suite("workgroups", "workgroups/test_workgroups"),
    suite("non_uniform_work_group", "non_uniform_work_group/test_non_uniform_work_group"),
    suite("generic_address_space", "generic_address_space/test_generic_address_space"),
    suite("SVM", "SVM/test_svm"),
    suite("images/clGetInfo", "images/clGetInfo/test_cl_get_info"),
    suite("images/clCopyImage", "images/clCopyImage/test_cl_copy_images"),
    suite("images/clFillImage", "images/clFillImage/test_cl_fill_images"),
    suite("images/clReadWriteImage", "images/clReadWriteImage/test_cl_read_write_images"),
    suite("images/kernel_image_methods", "images/kernel_image_methods/test_kernel_image_methods"),
    suite("images/kernel_read_write", "images/kernel_read_write/test_image_streams").with(&["small_images"]),
    suite("images/samplerlessReads", "images/samplerlessReads/test_samplerless_reads"),
    suite("mipmaps/clCopyImage", "images/clCopyImage/test_cl_copy_images").with(&["test_mipmaps"]),
    suite("mipmaps/clReadWriteImage", "images/clReadWriteImage/test_cl_read_write_images").with(&["test_mipmaps"]),
    suite("mipmaps/kernel_read_write", "images/kernel_read_write/test_image_streams")
        .with(&["test_mipmaps", "small_images", "CL_FILTER_NEAREST"]),
    suite("pipes", "pipes/test_pipes"),
    suite("device_execution", "device_execution/test_device_execution"),
    suite("half", "half/test_half").with(&["-w", "-[4096]"]),
    suite("conversions", "conversions/test_conversions").with(&["-w", "-[4096]"]).named(NamePlace::Nowhere),
    suite("math_brute_force", "math_brute_force/test_bruteforce").with(&["-w", "-[256]"]),
    suite("spirv_new", "spirv_new/test_spirv_new"),
    suite("subgroups", "subgroups/test_subgroups"),
    suite("cl_khr_command_buffer", "extensions/cl_khr_command_buffer/test_cl_khr_command_buffer"),
    suite("cl_khr_command_buffer_mutable_dispatch",
        "extensions/cl_khr_command_buffer/cl_khr_command_buffer_mutable_dispatch/test_cl_khr_mutable_dispatch"),
    suite("cl_ext_cxx_for_opencl", "extensions/cl_ext_cxx_for_opencl/test_cl_ext_cxx_for_opencl"),
    suite("cl_ext_buffer_device_address",
        "extensions/cl_ext_buffer_device_address/test_cl_ext_buffer_device_address"),
    suite("cl_khr_semaphore", "extensions/cl_khr_semaphore/test_cl_khr_semaphore"),
    suite("cl_khr_kernel_clock", "extensions/cl_khr_kernel_clock/test_cl_khr_kernel_clock"),
];
