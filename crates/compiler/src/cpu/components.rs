//! Vectors, structs and arrays as flat lists of their scalar *components*.

use crate::llvm::{Builder, Type, Value};

fn members(ty: Type) -> Option<Vec<Type>> {
    if ty.is_vector() {
        Some(vec![ty.element(); ty.lanes() as usize])
    } else if ty.is_array() {
        Some(vec![ty.element(); ty.array_length() as usize])
    } else {
        ty.is_struct().then(|| ty.fields())
    }
}

pub fn types(ty: Type) -> Vec<Type> {
    match members(ty) {
        Some(members) => members.into_iter().flat_map(types).collect(),
        None if ty.is_void() => Vec::new(),
        None => vec![ty],
    }
}

/// The number of components before the member of a struct or an array that `path` names.
pub fn position(mut ty: Type, path: &[u32]) -> usize {
    let mut before = 0;
    for &index in path {
        let members = members(ty).unwrap_or_default();
        before +=
            members[..index as usize].iter().map(|&member| types(member).len()).sum::<usize>();
        ty = members[index as usize];
    }
    before
}

pub fn split(builder: &Builder, value: Value) -> Vec<Value> {
    let Some(members) = members(value.ty()) else { return vec![value] };
    let member = |index| match value.ty().is_vector() {
        true => builder.extract_element(value, Value::i32(index)),
        false => builder.extract_value(value, index),
    };
    (0..members.len() as u32).flat_map(|index| split(builder, member(index))).collect()
}

/// Builds a value from components, which `next` makes in order.
pub fn join(builder: &Builder, ty: Type, next: &mut dyn FnMut(Type) -> Value) -> Value {
    let Some(members) = members(ty) else { return next(ty) };
    (0..).zip(members).fold(ty.poison(), |whole, (index, member)| {
        let member = join(builder, member, next);
        match ty.is_vector() {
            true => builder.insert_element(whole, member, Value::i32(index)),
            false => builder.insert_value(whole, member, index),
        }
    })
}
