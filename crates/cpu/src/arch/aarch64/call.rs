//! The call into a kernel's machine code.

use std::arch::asm;

use ferrule_binary::code::cpu::GroupFn;

/// Writes the code out of the data caches, and drops older lines from every core's instruction cache.
pub fn publish_code(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped, and the call changes no content.
    unsafe { __clear_cache(range.start, range.end) }
}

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
    // SAFETY: either stack is aligned. The call follows the C ABI, in which x20 to x22 survive, and the
    // stack pointer, FPCR and FPSR are put back.
    unsafe {
        asm!(
            "mov x20, sp",
            "cmp x10, 0",
            "csel x10, x20, x10, eq",
            "mov sp, x10",
            "mrs x21, fpcr",
            "mrs x22, fpsr",
            // Zero rounds to nearest, keeps denormals and traps nothing. Writing the register is slow.
            "cbz x21, 2f",
            "msr fpcr, xzr",
            // Another core may have written the code, and this one may have fetched ahead.
            "2: isb",
            "blr x9",
            "msr fpsr, x22",
            "cbz x21, 3f",
            "msr fpcr, x21",
            "3: mov sp, x20",
            in("x0") block,
            in("x1") local,
            in("x2") private,
            in("x3") groups[0],
            in("x4") groups[1],
            in("x5") groups[2],
            in("x6") groups[3],
            in("x7") slots,
            in("x9") function,
            in("x10") stack_top.unwrap_or_default(),
            out("x20") _,
            out("x21") _,
            out("x22") _,
            clobber_abi("C"),
        );
    }
}
