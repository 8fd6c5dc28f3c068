//! The call into a kernel's machine code.

use std::arch::asm;

use ferrule_binary::code::cpu::GroupFn;

/// Round to nearest, keep denormals, mask all exceptions.
const KERNEL_MXCSR: u32 = 0x1f80;

/// Calls `function` with these arguments, on the stack below `stack_top` or else on the thread's own.
/// The application's floating-point state does not affect the kernel, and is unchanged afterwards.
///
/// # Safety
/// The arguments suit the function. The stack has room for it, and its top is aligned to 16 bytes.
#[inline]
pub unsafe fn call_groups(
    function: GroupFn,
    block: *const u8,
    [local, private]: [*mut u8; 2],
    groups: [u32; 4],
    slots: u32,
    stack_top: Option<*mut u8>,
) {
    // SAFETY: either stack is aligned for a call. The call follows the C ABI, in which r12
    // survives, and both the stack pointer and MXCSR are put back.
    unsafe {
        asm!(
            "mov r12, rsp",
            "test r13, r13",
            "cmovnz rsp, r13",
            "sub rsp, 32",
            "stmxcsr [rsp + 16]",
            "mov dword ptr [rsp + 20], {mxcsr}",
            "ldmxcsr [rsp + 20]",
            "mov [rsp], r10",
            "mov [rsp + 8], r11",
            "call rax",
            "ldmxcsr [rsp + 16]",
            "mov rsp, r12",
            mxcsr = const KERNEL_MXCSR,
            in("rax") function,
            in("rdi") block,
            in("rsi") local,
            in("rdx") private,
            in("ecx") groups[0],
            in("r8d") groups[1],
            in("r9d") groups[2],
            in("r10") u64::from(groups[3]),
            in("r11") u64::from(slots),
            in("r13") stack_top.unwrap_or_default(),
            out("r12") _,
            clobber_abi("C"),
        );
    }
}
