//! `pad-constants`: works around a fault of LLVM's code generator, which leaves out the padding after a
//! vector of three in a constant, and so moves all that follows. Such vectors get a fourth component:
//!
//! ```text
//! [2 x <3 x i8>] [<1, 2, 3>, <4, 5, 6>]    =>    [2 x <4 x i8>] [<1, 2, 3, 0>, <4, 5, 6, 0>]
//! ```
//!
//! Needs nothing. Linear in the size of the constants.

use crate::llvm::{Module, Type, Value};

pub fn pad(module: &Module) {
    for old in module.variables().collect::<Vec<_>>() {
        let Some(content) = old.initializer().filter(|it| padded_type(it.ty()) != it.ty()) else {
            continue;
        };
        let (name, align) = (old.name(), old.align().max(module.layout().align(content.ty())));
        old.set_name("");
        let new = module.add_variable(&name, padded_type(content.ty()), old.ty().address_space());
        new.with_align(align).set_initializer(padded(content));
        new.set_linkage(old.linkage());
        new.set_read_only(old.is_read_only());
        old.replace(new);
    }
}

/// The type itself if it holds no such vector.
fn padded_type(ty: Type) -> Type {
    if ty.is_vector() && ty.lanes() == 3 {
        ty.element().vector(4)
    } else if ty.is_array() {
        padded_type(ty.element()).array(ty.array_length())
    } else if ty.is_struct() {
        let fields: Vec<_> = ty.fields().into_iter().map(padded_type).collect();
        if fields == ty.fields() { ty } else { Type::structure(&fields, ty.is_packed()) }
    } else {
        ty
    }
}

fn padded(constant: Value) -> Value {
    let ty = padded_type(constant.ty());
    if ty == constant.ty() {
        return constant;
    } else if constant.is_undef() {
        return ty.undef();
    }
    let mut parts: Vec<_> = (0..).map_while(|index| constant.element(index)).map(padded).collect();
    parts.extend(ty.is_vector().then(|| ty.element().zero()));
    ty.const_composite(&parts)
}
