use super::mangling::{demangle, mangle};
use super::*;
use crate::front::compile_source;
use crate::llvm::Context;

fn linked(source: &str) -> Module {
    let module = compile_source(source, "-cl-std=CL3.0").unwrap();
    printf::lower(&module).unwrap();
    link(&module).unwrap();
    module.verify().unwrap();
    module
}

fn undefined(module: &Module) -> Vec<String> {
    let declarations = module.functions().filter(|f| f.is_declaration() && !f.is_intrinsic());
    declarations.map(|f| f.name()).filter(|name| !name.starts_with("__ferrule_")).collect()
}

#[test]
fn the_whole_library_is_valid_and_needs_only_primitives() {
    let _context = Context::enter();
    let names = archive::starting_with("").map(|symbol| symbol.name.to_owned()).collect();
    let module = Module::from_text(&join(names)).unwrap();
    module.verify().unwrap();
    assert_eq!(undefined(&module), [""; 0]);
}

#[test]
fn mangling_reproduces_every_name_that_clang_made() {
    for symbol in archive::starting_with("_Z").filter(|symbol| !symbol.name.contains(['.', 'L'])) {
        let signature = demangle(symbol.name).expect(symbol.name);
        assert_eq!(mangle(signature.name, &signature.parameters), symbol.name);
    }
}

#[test]
fn vector_and_address_space_forms_are_made_on_demand() {
    let _context = Context::enter();
    let module = linked(
        r#"kernel void k(global long16* p, constant float* c, local uchar4* l, constant char* s) {
            p[0] = mad_sat(p[1], p[2], clamp(p[3], 0L, 9L));
            l[0] = shuffle(convert_uchar8_sat_rte(vload8(0, c)), l[1]);
            p[1].lo = isnan(convert_double8(p[4].hi));
            printf("%s %s %v4hhu %p %f", "a", s, l[0], p, c[0]);
        }"#,
    );
    assert_eq!(undefined(&module), [""; 0]);
}

#[test]
fn names_outside_the_library_are_not_provided() {
    assert!(provides("_Z3minDv4_ii"));
    for name in
        ["", "min", "_Z3minDv4_iDv2_i", "_Z3minDv5_ii", "_Z3minS_S9_", "_Z99min", "_Z4minei"]
    {
        assert!(!provides(name), "{name}");
    }
}
