//! `guard-narrow-stores`: works around a fault of NVIDIA's assembler.
//!
//! PTX lets a store take the low bits of a wider register. If a floating-point instruction wrote that
//! register, the assembler converts its value to an integer instead. A move in between hides the type:
//!
//! ```text
//! st.b8 [%rd1], %r2;    =>    { .reg .b32 %bits0; mov.b32 %bits0, %r2; st.b8 [%rd1], %bits0; }
//! ```
//!
//! Needs: PTX as LLVM prints it. Linear in the text.

use std::fmt::Write;

pub fn guarded(line: &str) -> Option<String> {
    let (target, values) = line.strip_prefix("\tst.")?.strip_suffix(';')?.split_once("], ")?;
    let stored_bits: u32 = target.split_once(' ')?.0.rsplit_once('.')?.1.get(1..)?.parse().ok()?;
    let (mut moves, mut sources) = (String::new(), Vec::new());
    for (index, value) in values.trim_matches(['{', '}']).split(", ").enumerate() {
        let bits = match value.trim_end_matches(|character: char| character.is_ascii_digit()) {
            "%rs" => 16,
            "%r" => 32,
            "%rd" => 64,
            _ => 0,
        };
        if bits > stored_bits {
            _ = write!(moves, ".reg .b{bits} %bits{index}; mov.b{bits} %bits{index}, {value}; ");
        }
        sources.push(if bits > stored_bits { format!("%bits{index}") } else { value.into() });
    }
    let sources = if values.starts_with('{') {
        format!("{{{}}}", sources.join(", "))
    } else {
        sources.concat()
    };
    (!moves.is_empty()).then(|| format!("\t{{ {moves}st.{target}], {sources}; }}"))
}
