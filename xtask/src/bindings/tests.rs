//! The generated files against the system's headers, as the C compiler reads those. They may be older
//! than the headers that the files came from, so names that they lack are passed over.

use std::fmt::Write;

use xshell::{Shell, cmd};

use super::{CORE, EXTENSIONS, SLOTS};

const PRELUDE: &str =
    "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>\n#include <stddef.h>\n";

fn shell() -> Shell {
    let shell = Shell::new().unwrap();
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    shell
}

fn assert_compiles(shell: &Shell, checks: &str) {
    let compiler = cmd!(shell, "cc -fsyntax-only -w -x c -").stdin(format!("{PRELUDE}{checks}"));
    let output = compiler.ignore_status().output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn constants_have_the_values_of_the_systems_headers() {
    let shell = shell();
    let text = shell.read_file(CORE).unwrap() + &shell.read_file(EXTENSIONS).unwrap();
    let mut checks = String::from("enum { START = __COUNTER__ };\n");
    for section in
        text.split("\n// ").filter(|section| !section.lines().next().unwrap().ends_with("(beta)"))
    {
        for constant in section.split("pub const ").skip(1) {
            let (name, rest) = constant.split_once(':').unwrap();
            let value = rest
                .split(['=', ';'])
                .nth(1)
                .unwrap()
                .trim()
                .replace("!0", "-1")
                .replace("1 <<", "1L <<");
            let check = format!("_Static_assert(__COUNTER__ && {name} == ({value}), \"{name}\");");
            writeln!(checks, "#ifdef {name}\n{check}\n#endif").unwrap();
        }
    }
    checks += "_Static_assert(__COUNTER__ - START > 500, \"most constants were compared\");\n";
    assert_compiles(&shell, &checks);
}

#[test]
fn slots_lie_where_the_systems_headers_put_them() {
    let shell = shell();
    let text = shell.read_file(SLOTS).unwrap();
    let names: Vec<_> = text.split('"').skip(1).step_by(2).collect();
    let last_of_3_0 =
        names.iter().position(|&name| name == "clSetContextDestructorCallback").unwrap();
    let check = |(slot, name): (usize, &&str)| {
        format!(
            "_Static_assert(offsetof(cl_icd_dispatch, {name}) == {slot} * sizeof(void*), \"{name}\");\n"
        )
    };
    assert_compiles(
        &shell,
        &names[..=last_of_3_0].iter().enumerate().map(check).collect::<String>(),
    );
}
