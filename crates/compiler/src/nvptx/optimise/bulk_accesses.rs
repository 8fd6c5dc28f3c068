//! `widen-bulk-accesses`: copies and fills long values in words. LLVM would do so byte by byte.
//!
//! ```text
//! int a[64] = {0};    =>    for (i = 0; i < 256; i += 4) *(int*)(a + i) = 0;
//! ```
//!
//! Needs: a constant length. Linear in the module.

use crate::llvm::{Builder, Module, Type, Value};
use crate::nvptx::target::{LONG_COPY_BYTES, WIDEST_ACCESS_BYTES};

pub fn widen(module: &Module) {
    let calls: Vec<_> = module.functions().flat_map(Value::instructions).collect();
    calls.into_iter().for_each(|call| _ = widen_call(call));
}

fn widen_call(call: Value) -> Option<()> {
    let name = call.intrinsic().filter(|name| name == "memcpy" || name == "memset")?;
    let [to, from, length, is_volatile] = [0, 1, 2, 3].map(|index| call.operand(index));
    let bytes =
        u32::try_from(length.as_uint()?).ok().filter(|&it| u64::from(it) >= LONG_COPY_BYTES)?;
    let fill = if name == "memset" { Some(from.as_uint()? as u8) } else { None };
    let align = call.param_align(0).min(fill.map_or(call.param_align(1), |_| WIDEST_ACCESS_BYTES));
    let unit = (1 << bytes.trailing_zeros()).min(align).min(WIDEST_ACCESS_BYTES);
    if unit < 2 || !is_volatile.is_zero() {
        return None;
    }
    let word = Type::int(8 * unit.min(4));
    let ty = if unit > 4 { word.vector(unit / 4) } else { word };
    let (builder, rest) = Builder::cut_before(call);
    builder.count(Value::i64(0), Value::i64(bytes.into()), unit, |at| {
        let value = match fill.map(|byte| word.const_int(i64::from_ne_bytes([byte; 8]))) {
            Some(pattern) if unit > 4 => builder.splat(pattern, unit / 4),
            Some(pattern) => pattern,
            None => builder.load(ty, builder.offset(from, at)).with_align(unit),
        };
        builder.store(value, builder.offset(to, at)).with_align(unit);
    });
    builder.br(rest);
    call.erase();
    Some(())
}
