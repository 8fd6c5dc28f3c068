//! Inline PTX: what it may do, and its constraints.
//!
//! `restore-constraints` gives each operand its class of register. On the direct path, `guard-inline-ptx`
//! refuses what could hold the GPU without a poll, and makes an instruction that waits for other lanes wait only for those that are
//! there:
//!
//! ```text
//! "mul.wide.u32 ...", "=r,r"                     =>    "mul.wide.u32 ...", "=l,r"
//! shfl.sync.bfly.b32 a, b, 1, 31, 0xffffffff;    =>    shfl.sync.bfly.b32 a, b, 1, 31, lanes;
//! ```
//!
//! `name-architecture` asks for `sm_90a` where the text has instructions that only Hopper will ever run.
//!
//! Needs: nothing but the text and the operands' types. Linear in the module and the text.

use anyhow::{Result, bail, ensure};

use crate::library::primitive::BALLOT;
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::suspend;

/// The instructions that neither branch nor wait for another thread.
const PLAIN: &str = "abs activemask add addc and atom bfe bfi bfind bmsk brev clz cnot copysign cos \
    createpolicy cvt cvta div dp2a dp4a ex2 fence fma fns isspacep ld ldu lg2 lop3 mad mad24 madc max \
    membar min mov mul mul24 neg not or popc prefetch prefetchu prmt rcp red rem rsqrt sad selp set setp \
    shf shl shr sin slct sqrt st sub subc szext tanh testp vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 \
    vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4 xor";

/// Those that wait for the lanes that their last operand names, and those that need all 32.
const MASKED: [&str; 5] = ["shfl.sync", "bar.warp.sync", "vote.sync", "match.", "redux.sync"];
const WHOLE_WARP: [&str; 5] = ["mma.", "wmma.", "ldmatrix.", "stmatrix.", "movmatrix."];

fn statements(module: &Module) -> Vec<(Value, String)> {
    let instructions = module.functions().flat_map(Value::instructions);
    let calls = instructions.filter(|instruction| instruction.is(Opcode::LLVMCall));
    calls.filter_map(|call| Some((call, without_comments(&call.assembly()?)))).collect()
}

fn without_comments(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(start) = [text.find("//"), text.find("/*")].into_iter().flatten().min() {
        let close = if text[start..].starts_with("//") { "\n" } else { "*/" };
        plain = plain + &text[..start] + " ";
        text = text[start + 2..].split_once(close).map_or("", |(_, rest)| rest);
    }
    plain + text
}

/// A statement without the braces before it, which LLVM writes as `$(` and `$)`.
fn bare(statement: &str) -> &str {
    statement.trim_start_matches(|it: char| it.is_whitespace() || "{}$()".contains(it))
}

pub fn make_safe(module: &Module) -> Result<()> {
    for (call, text) in statements(module) {
        let old = call.constraints();
        let (clobbers, mut operands): (Vec<_>, Vec<_>) =
            old.split(',').filter(|it| !it.is_empty()).partition(|it| it.starts_with('~'));
        let Some(safe) = with_lanes(&text, &format!("${}", operands.len()))? else { continue };
        ensure!(!old.contains('*'), "inline PTX that waits for other lanes has a memory operand");
        let builder = Builder::before(call);
        let lanes = suspend::call(module, &builder, BALLOT, Type::i32(), &[Value::bool(true)]);
        let args: Vec<_> = call.args().chain([lanes]).collect();
        operands.push("r");
        let constraints = [operands, clobbers].concat().join(",");
        let new = builder.inline_assembly(&safe, &constraints, call.ty(), &args, true);
        new.add_attribute("convergent");
        call.replace(new);
    }
    Ok(())
}

/// Rewrites `text` to wait only for the lanes in the operand `lanes`; `None` if it waits for none.
fn with_lanes(text: &str, lanes: &str) -> Result<Option<String>> {
    let refusal = "is refused, since the driver could not keep it from holding the GPU for ever; \
                   FERRULE_GPU=cuda lets it run through libcuda";
    ensure!(!text.contains("ctaid"), "inline PTX may not read %ctaid or %nctaid; use get_group_id");
    let (mut waits, mut safe) = (false, Vec::new());
    for statement in text.split(';') {
        let (body, mut words) = (bare(statement), bare(statement).split_whitespace());
        let is_guarded = body.starts_with('@');
        let operation = words.nth(is_guarded.into()).unwrap_or_default();
        let family = operation.split('.').next().unwrap_or_default();
        let is_among =
            |starts: [&str; 5]| !is_guarded && starts.iter().any(|it| operation.starts_with(it));
        let before = &statement[..statement.len() - body.len()];
        let has_label =
            body.replace("::", "").split(['$', '[']).next().is_some_and(|it| it.contains(':'));
        safe.push(if has_label {
            bail!("inline PTX with a label (`{}`) {refusal}", body.trim())
        } else if body.is_empty()
            || operation.starts_with(".reg")
            || PLAIN.split(' ').any(|it| it == family)
        {
            format!("{statement};")
        } else if is_among(MASKED) {
            let (start, mask) = body.trim_end().rsplit_once([',', ' ', '\t']).unwrap_or_default();
            let is_full =
                ["-1", "0xffffffff", "0xffffffffu"].contains(&mask.to_lowercase().as_str());
            // More lanes than were named change no shuffle and no barrier, but they would change a vote.
            ensure!(
                is_full || ["shfl", "bar"].contains(&family),
                "inline PTX: `{operation}` must name all lanes"
            );
            let comma = if family == "bar" || start.trim_end().ends_with(',') { "" } else { "," };
            waits = true;
            format!("{before}{start}{comma} {lanes};")
        } else if is_among(WHOLE_WARP) {
            waits = true;
            let guard = format!("$( .reg .pred %whole; setp.eq.u32 %whole, {lanes}, 0xffffffff;");
            format!("{before}{guard} @%whole bar.warp.sync 0xffffffff; @%whole {body}; $)")
        } else {
            bail!("inline PTX with `{operation}` {refusal}")
        });
    }
    // What follows the last semicolon is no statement.
    Ok(waits.then(|| safe.concat()).map(|safe| safe.strip_suffix(';').unwrap_or(&safe).into()))
}

/// A suspended thread keeps neither the carry flag nor registers that inline PTX has declared.
pub fn check_suspendable(module: &Module) -> Result<()> {
    let mut has_carry = None;
    for (call, text) in statements(module) {
        let mut depth = 0;
        for statement in text.split(';') {
            let count = |brace: [&str; 2]| {
                brace.iter().map(|it| statement.matches(it).count() as i32).sum::<i32>()
            };
            depth += count(["{", "$("]) - count(["}", "$)"]);
            let leaks = bare(statement).starts_with(".reg") && depth == 0;
            let operation = bare(statement)
                .split_whitespace()
                .find(|it| !it.starts_with('@'))
                .unwrap_or_default();
            let takes_carry = ["addc", "subc", "madc"].iter().any(|it| operation.starts_with(it));
            ensure!(
                !leaks && (!takes_carry || has_carry == Some(call.block())),
                "in a kernel with long loops, inline PTX must declare its registers within braces, \
                 and may not keep a carry across a branch"
            );
            has_carry = if operation.contains(".cc") { Some(call.block()) } else { has_carry };
        }
    }
    Ok(())
}

pub fn name_architecture(ptx: &str) -> String {
    match ["wgmma.", "setmaxnreg."].iter().any(|name| ptx.contains(name)) {
        true => ptx.replacen("\n.target sm_90\n", "\n.target sm_90a\n", 1),
        false => ptx.into(),
    }
}

/// The front end turns every register constraint into `r`. Here each gets its operand's class back.
pub fn restore_constraints(module: &Module) {
    for (call, _) in statements(module) {
        let outputs = if call.ty().is_struct() { call.ty().fields() } else { vec![call.ty()] };
        let (mut outputs, mut inputs) = (outputs.into_iter(), call.args().map(Value::ty));
        let restore = |constraint: &str| {
            let is_result = constraint.starts_with('=') && !constraint.contains('*');
            let ty = if is_result { outputs.next() } else { inputs.next() };
            match (constraint.strip_suffix('r'), ty) {
                (Some(prefix), Some(ty)) => format!("{prefix}{}", register_class(module, ty)),
                _ => constraint.into(),
            }
        };
        let restored: Vec<_> = call.constraints().split(',').map(restore).collect();
        call.set_constraints(&restored.join(","));
    }
}

/// Registers differ only in their size.
fn register_class(module: &Module, ty: Type) -> char {
    match module.layout().size(ty) {
        1 | 2 => 'h',
        8 => 'l',
        _ => 'r',
    }
}
