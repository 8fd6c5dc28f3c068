//! Stands in for NVIDIA's assembler library. Its machine code is the PTX itself, which the mock GPU runs.

use std::ffi::c_void;

fn cubin(ptx: &str) -> Vec<u8> {
    // The thread's variables, their alignment, and some room for spills.
    let depot = ptx.lines().find(|line| line.trim_start().starts_with(".local")).unwrap_or("");
    let numbers = depot.split([' ', '\t', '[', ']']).filter_map(|word| word.parse::<u32>().ok());
    let stack = numbers.sum::<u32>() + 64;
    let record = |attribute: u8, value: u32| [[4, attribute, 8, 0], [0; 4], value.to_le_bytes()].concat();
    let sections = [
        ("", Vec::new()),
        (".text.ferrule_kernel", [ptx.as_bytes(), &[0]].concat()),
        (".nv.info", [record(0x2f, 64), record(0x12, stack)].concat()),
        (".nv.shared.ferrule_kernel", vec![0; 1024]),
    ];
    let names: String = sections.iter().map(|(name, _)| format!("{name}\0")).collect();
    let (mut file, mut headers, mut name) = (vec![0; 64], Vec::new(), 0);
    for (title, content) in sections.into_iter().chain([("", names.into_bytes())]) {
        let kind: u64 = if title.is_empty() { 3 * u64::from(name > 0) } else { 1 };
        let own_name = if title.is_empty() { 0 } else { name };
        let fields = [own_name | kind << 32, 0, 0, file.len() as u64, content.len() as u64, 0, 1, 0];
        headers.extend(fields.map(u64::to_le_bytes).concat());
        name += title.len() as u64 + 1;
        file.extend(content);
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let table = file.len() as u64;
    file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    file[40..48].copy_from_slice(&table.to_le_bytes());
    file[58..64].copy_from_slice(&[64, 0, 5, 0, 4, 0]);
    [file, headers].concat()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvPTXCompilerCreate(handle: &mut *mut Vec<u8>, length: usize, ptx: *const u8) -> i32 {
    // SAFETY: the caller passes a text and its length.
    let ptx = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(ptx, length) });
    *handle = Box::into_raw(Box::new(cubin(&ptx)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvPTXCompilerCompile(_: &Vec<u8>, _: i32, _: *const c_void) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvPTXCompilerDestroy(handle: &mut Option<Box<Vec<u8>>>) -> i32 {
    *handle = None;
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvPTXCompilerGetCompiledProgramSize(cubin: &Vec<u8>, size: &mut usize) -> i32 {
    *size = cubin.len();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvPTXCompilerGetCompiledProgram(cubin: &Vec<u8>, to: *mut u8) -> i32 {
    // SAFETY: the caller has asked for the size.
    unsafe { to.copy_from(cubin.as_ptr(), cubin.len()) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvPTXCompilerGetErrorLogSize() {}

#[unsafe(no_mangle)]
extern "C" fn nvPTXCompilerGetErrorLog() {}
