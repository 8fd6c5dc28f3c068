//! One thread, up to the instructions that involve others.

use ferrule_hw::bank::Prologue;

use super::arithmetic::compute;
use super::parse::{CONSTANTS, DYNAMIC_SHARED, Instruction, Operand, Program, STATIC_SHARED};
use crate::gpu::unified::{BadAddress, Space};

/// What memory and registers hold before they are written.
pub const GARBAGE: u8 = 0xa5;

const WINDOW_BYTES: u64 = 1 << 24;

/// What the mock's assembler adds above a thread's variables, as if for spilled registers.
const SPILL_BYTES: u64 = 64;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    Running,
    /// At an instruction that involves other threads.
    Waiting,
    Ended,
}

pub struct Thread {
    pub state: State,
    pub next: usize,
    index: u32,
    registers: Vec<u64>,
    /// The end of the local window.
    stack: Vec<u8>,
}

/// What a block's threads have in common.
pub struct Surroundings<'a> {
    pub program: &'a Program,
    pub space: &'a Space,
    pub prologue: &'a Prologue,
    pub parameters: &'a [u8],
    pub block: [u32; 3],
    /// Dynamic, then static.
    pub shared: &'a mut [Vec<u8>; 2],
    pub time: u64,
}

/// Where the thread's variables start.
fn private_address(program: &Program, prologue: &Prologue) -> u64 {
    let (bytes, align) = program.private;
    (u64::from(prologue.stack_top) - SPILL_BYTES - bytes) & !(align.max(1) - 1)
}

impl Thread {
    pub fn new(program: &Program, index: u32, stack_bytes: u32) -> Self {
        let registers = vec![u64::from_le_bytes([GARBAGE; 8]); program.registers];
        Self {
            state: State::Running,
            next: 0,
            index,
            registers,
            stack: vec![GARBAGE; stack_bytes as usize],
        }
    }

    pub fn read(&self, operand: &Operand, around: &Surroundings) -> u64 {
        match operand {
            Operand::Register(index) => self.registers[*index],
            Operand::Negated(index) => !self.registers[*index],
            Operand::Number(number) => *number,
            Operand::Address(base, offset) => self.read(base, around).wrapping_add(*offset),
            Operand::Vector(_) => panic!("a vector is no value"),
            Operand::Special(name) => {
                let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
                let (axis, [width, height, _]) =
                    (usize::from(axis.as_bytes()[0] - b'x'), around.prologue.block);
                u64::from(match name {
                    "%tid" => [
                        self.index % width,
                        self.index / width % height,
                        self.index / width / height,
                    ][axis],
                    "%ntid" => around.prologue.block[axis],
                    "%ctaid" => around.block[axis],
                    "%nctaid" => around.prologue.grid[axis],
                    "%laneid" => self.index % 32,
                    "__local_depot0" => return private_address(around.program, around.prologue),
                    "%globaltimer" | "%globaltimer_lo" | "%clock64" => return around.time,
                    _ => panic!("unknown: {name}"),
                })
            }
        }
    }

    pub fn write(&mut self, operand: &Operand, value: u64) {
        let Operand::Register(index) = operand else { panic!("{operand:?} is no register") };
        self.registers[*index] = value;
    }

    /// Runs up to `count` instructions.
    pub fn run(&mut self, count: u32, around: &mut Surroundings) -> Result<(), BadAddress> {
        // Real code may spill registers at any time.
        let top = self.stack.len() - (WINDOW_BYTES - u64::from(around.prologue.stack_top)) as usize;
        self.stack[top - SPILL_BYTES as usize..top].fill(GARBAGE);
        for _ in 0..count {
            let instruction = &around.program.instructions[self.next];
            self.next += 1;
            if instruction.guard.as_ref().is_none_or(|guard| self.read(guard, around) & 1 != 0) {
                self.execute(instruction, around)?;
            }
            if self.state != State::Running {
                break;
            }
        }
        Ok(())
    }

    fn execute(
        &mut self,
        instruction: &Instruction,
        around: &mut Surroundings,
    ) -> Result<(), BadAddress> {
        let operands = &instruction.operands[..];
        let windows =
            [("shared", around.prologue.shared_window), ("local", around.prologue.local_window)];
        let window = || windows.iter().find(|(name, _)| instruction.has(name)).map_or(0, |it| it.1);
        match (instruction.name.as_str(), operands) {
            ("ret" | "exit", _) => self.state = State::Ended,
            ("barrier" | "bar" | "vote" | "shfl" | "redux", _) => self.state = State::Waiting,
            // The one without a name is a table of branch targets.
            ("membar" | "fence" | "", _) => {}
            ("brx", [index, table]) => {
                let targets =
                    &around.program.instructions[self.read(table, around) as usize].operands;
                self.next =
                    self.read(&targets[self.read(index, around) as u32 as usize], around) as usize;
            }
            ("bra", [target]) => self.next = self.read(target, around) as usize,
            ("mov", [Operand::Vector(parts), whole]) => {
                let (whole, bits) =
                    (self.read(whole, around), instruction.types[0].bits as usize / parts.len());
                parts
                    .iter()
                    .enumerate()
                    .for_each(|(index, part)| self.write(part, whole >> (bits * index)));
            }
            ("mov", [whole, Operand::Vector(parts)]) => {
                let bits = instruction.types[0].bits as usize / parts.len();
                let part = |part| self.read(part, around) & ((1 << bits) - 1);
                self.write(whole, parts.iter().rev().fold(0, |high, low| high << bits | part(low)));
            }
            ("mov", [to, from]) => self.write(to, self.read(from, around)),
            ("cvta", [to, from]) => {
                let step = if instruction.has("to") { window().wrapping_neg() } else { window() };
                self.write(to, self.read(from, around).wrapping_add(step));
            }
            ("isspacep", [to, from]) => {
                self.write(
                    to,
                    (self.read(from, around).wrapping_sub(window()) < WINDOW_BYTES).into(),
                );
            }
            ("ld", [values, address]) | ("st", [address, values]) => {
                let values = if let Operand::Vector(all) = values {
                    all
                } else {
                    std::slice::from_ref(values)
                };
                let (ty, is_load) = (instruction.types[0], instruction.name == "ld");
                let (size, address) = (ty.bits as usize / 8, self.read(address, around));
                let place = self.resolve(instruction, address, size * values.len(), around)?;
                for (index, value) in values.iter().enumerate() {
                    let mut bytes =
                        if is_load { [0; 8] } else { self.read(value, around).to_le_bytes() };
                    let (place, own) = (place.wrapping_add(index * size), bytes.as_mut_ptr());
                    let (from, to) = if is_load { (place, own) } else { (own, place) };
                    // SAFETY: the place was resolved, and only `st` writes it.
                    unsafe { to.copy_from(from, size) };
                    if is_load {
                        self.write(value, ty.integer(u64::from_le_bytes(bytes)) as u64);
                    }
                }
            }
            ("atom", [to, address, rest @ ..]) => {
                let (size, mut bytes) = (instruction.types[0].bits as usize / 8, [0; 8]);
                let place = self.resolve(instruction, self.read(address, around), size, around)?;
                // SAFETY: the place was resolved, and one thread runs at a time.
                let place = unsafe { std::slice::from_raw_parts_mut(place, size) };
                bytes[..size].copy_from_slice(place);
                let mut sources = self.sources([address].into_iter().chain(rest), around);
                sources[0] = u64::from_le_bytes(bytes);
                let mut names =
                    ["add", "and", "or", "xor", "min", "max", "exch", "cas"].into_iter();
                let name = names.find(|name| instruction.has(name)).expect("a known atomic");
                place.copy_from_slice(&compute(instruction, name, sources).to_le_bytes()[..size]);
                self.write(to, sources[0]);
            }
            ("setp", [Operand::Vector(pair), sources @ ..]) => {
                assert!(instruction.types[0].is_pair, "unknown: {instruction:?}");
                let both = compute(instruction, "setp", self.sources(sources.iter(), around));
                self.write(&pair[0], both & 1);
                self.write(&pair[1], both >> 16);
            }
            (name, [to, sources @ ..]) => {
                self.write(to, compute(instruction, name, self.sources(sources.iter(), around)));
            }
            _ => panic!("unknown: {instruction:?}"),
        }
        Ok(())
    }

    fn sources<'a>(
        &self,
        mut operands: impl Iterator<Item = &'a Operand>,
        around: &Surroundings,
    ) -> [u64; 4] {
        [(); 4].map(|()| operands.next().map_or(0, |operand| self.read(operand, around)))
    }

    fn resolve(
        &mut self,
        instruction: &Instruction,
        address: u64,
        bytes: usize,
        around: &mut Surroundings,
    ) -> Result<*mut u8, BadAddress> {
        assert!(
            address.is_multiple_of(bytes as u64),
            "{instruction:?} is not aligned at {address:#x}"
        );
        let within = |memory: &[u8], offset: u64| {
            let fits =
                offset.checked_add(bytes as u64).is_some_and(|end| end <= memory.len() as u64);
            assert!(fits, "{instruction:?} is out of range at {address:#x}");
            offset as usize
        };
        let in_window = |name: &str, window: u64| match instruction.has(name) {
            true => Some(address),
            false => address
                .checked_sub(window)
                .filter(|&it| it < WINDOW_BYTES && !instruction.has("global")),
        };
        let (memory, offset) = if instruction.has("param") {
            return Ok(around.parameters[within(around.parameters, address)..].as_ptr().cast_mut());
        } else if let Some(offset) = in_window("shared", around.prologue.shared_window) {
            let is_static = offset >= STATIC_SHARED;
            let start = if is_static { STATIC_SHARED } else { DYNAMIC_SHARED };
            (&mut around.shared[usize::from(is_static)], offset.wrapping_sub(start))
        } else if let Some(offset) = in_window("local", around.prologue.local_window) {
            let start = WINDOW_BYTES - self.stack.len() as u64;
            (&mut self.stack, offset.wrapping_sub(start))
        } else if let Some(offset) = address.checked_sub(CONSTANTS).filter(|&it| it < WINDOW_BYTES)
        {
            assert_eq!(instruction.name, "ld", "a constant is written");
            let constants = &around.program.constants;
            return Ok(constants[within(constants, offset)..].as_ptr().cast_mut());
        } else {
            return around.space.resolve(address, bytes);
        };
        let offset = within(memory, offset);
        Ok(memory[offset..].as_mut_ptr())
    }
}
