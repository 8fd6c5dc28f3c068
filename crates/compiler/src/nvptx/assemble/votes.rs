//! `guard-votes`: works around a fault of NVIDIA's assembler.
//!
//! It shortens a vote on a comparison of a choice between two constants, and for `(p ? -1 : 0) < 0` votes on the
//! opposite of `p`. It gets a test for "not 0" right, and looks no further than that:
//!
//! ```text
//! vote.sync.ballot.b32 %r1, %p1, -1;    =>    selp.b32 %bit, 1, 0, %p1; setp.ne.b32 %vote, %bit, 0;
//!                                             vote.sync.ballot.b32 %r1, %vote, -1;
//! ```
//!
//! Needs: PTX as LLVM prints it. It adds no machine code.

pub fn guarded(line: &str) -> Option<String> {
    let (head, operands) = line.strip_prefix("\tvote.sync.")?.split_once(", ")?;
    let (predicate, lanes) = operands.split_once(", ")?;
    predicate.strip_prefix("%p")?.parse::<u32>().ok()?;
    Some(format!(
        "\t{{ .reg .b32 %bit; .reg .pred %vote; selp.b32 %bit, 1, 0, {predicate}; \
         setp.ne.b32 %vote, %bit, 0; vote.sync.{head}, %vote, {lanes} }}"
    ))
}
