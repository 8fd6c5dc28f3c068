//! `split-short-pairs`: works around a fault of NVIDIA's assembler.
//!
//! From sm_90 on, one instruction adds or compares two pairs of shorts. If one operand is a constant and only the
//! upper result is used, the assemblers of CUDA 12.2 to 13.0 can take that constant for 0. They find constants
//! where LLVM does not, so every such instruction is split:
//!
//! ```text
//! add.s16x2 %r3, %r1, %r2;    =>    mov.b32 {%a0, %a1}, %r1; mov.b32 {%b0, %b1}, %r2;
//!                                   add.s16 %a0, %a0, %b0; add.s16 %a1, %a1, %b1; mov.b32 %r3, {%a0, %a1};
//! ```
//!
//! Needs: PTX as LLVM prints it. Linear in the text.

pub fn split(line: &str) -> Option<String> {
    let (operation, operands) = line.strip_prefix('\t')?.strip_suffix(';')?.split_once("x2 \t")?;
    let (operation, is_clamped) = match operation {
        "add.s16" | "min.s16" | "max.s16" | "min.u16" | "max.u16" => (operation, false),
        "min.relu.s16" => ("min.s16", true),
        "max.relu.s16" => ("max.s16", true),
        _ => return None,
    };
    let [to, first, second] = operands.split(", ").collect::<Vec<_>>()[..] else { return None };
    let half = |index| {
        let (a, b) = (format!("%first{index}"), format!("%second{index}"));
        let clamp = if is_clamped { format!(" max.s16 {a}, {a}, 0;") } else { String::new() };
        format!("{operation} {a}, {a}, {b};{clamp}")
    };
    Some(format!(
        "\t{{ .reg .b16 %first<2>, %second<2>; mov.b32 {{%first0, %first1}}, {first}; \
         mov.b32 {{%second0, %second1}}, {second}; {} {} mov.b32 {to}, {{%first0, %first1}}; }}",
        half(0),
        half(1)
    ))
}
