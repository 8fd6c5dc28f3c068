//! Moves between memory's order, where a lane's fields lie together, and one vector for each field.

use crate::llvm::{Builder, Value};

/// Joins vectors of one type, end to end.
pub fn concatenate(builder: &Builder, vectors: &[Value]) -> Value {
    let lanes = vectors.len() as u32 * vectors[0].ty().lanes();
    let mut level = vectors.to_vec();
    while level.len() > 1 {
        let both = 0..2 * level[0].ty().lanes();
        let join = |pair: &[Value]| {
            builder.shuffle(
                pair[0],
                pair.get(1).copied().unwrap_or(pair[0].ty().poison()),
                both.clone(),
            )
        };
        level = level.chunks(2).map(join).collect();
    }
    if level[0].ty().lanes() == lanes {
        level[0]
    } else {
        builder.shuffle(level[0], level[0].ty().poison(), 0..lanes)
    }
}

/// The inverse of [`concatenate`].
pub fn slices(builder: &Builder, whole: Value, width: u32) -> Vec<Value> {
    let slice = |first| builder.shuffle(whole, whole.ty().poison(), first..first + width);
    (0..whole.ty().lanes()).step_by(width as usize).map(slice).collect()
}

/// From `n` vectors that hold `n` fields for each lane in turn, to a vector for each field.
pub fn deinterleave(builder: &Builder, vectors: &[Value]) -> Vec<Value> {
    let (count, width) = (vectors.len() as u32, vectors[0].ty().lanes());
    if count == 1 {
        return vectors.to_vec();
    }
    if count % 2 == 1 {
        let whole = concatenate(builder, vectors);
        let field = |field| {
            builder.shuffle(whole, whole.ty().poison(), (0..width).map(|lane| lane * count + field))
        };
        return (0..count).map(field).collect();
    }
    // Halving takes n log n two-input shuffles, where one field at a time would take n squared.
    let [even, odd] = [0, 1].map(|first| {
        let alternate = |pair: &[Value]| {
            builder.shuffle(pair[0], pair[1], (0..width).map(|lane| 2 * lane + first))
        };
        deinterleave(builder, &vectors.chunks(2).map(alternate).collect::<Vec<_>>())
    });
    even.into_iter().zip(odd).flat_map(<[Value; 2]>::from).collect()
}

/// The inverse of [`deinterleave`].
pub fn interleave(builder: &Builder, fields: &[Value]) -> Vec<Value> {
    let (count, width) = (fields.len() as u32, fields[0].ty().lanes());
    if count == 1 {
        return fields.to_vec();
    }
    if count % 2 == 1 {
        let whole = concatenate(builder, fields);
        let order = (0..count * width).map(|at| at % count * width + at / count);
        return slices(builder, builder.shuffle(whole, whole.ty().poison(), order), width);
    }
    let [even, odd] = [0, 1].map(|first| {
        interleave(builder, &fields.iter().copied().skip(first).step_by(2).collect::<Vec<_>>())
    });
    let zip = |(even, odd)| {
        [0, width / 2].map(|first| {
            builder.shuffle(even, odd, (0..width).map(|at| first + at / 2 + at % 2 * width))
        })
    };
    even.into_iter().zip(odd).flat_map(zip).collect()
}
