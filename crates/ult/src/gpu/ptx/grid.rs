//! A running launch: its blocks, and where their threads meet.

use std::sync::Arc;

use ferrule_hw::HOPPER;
use ferrule_hw::bank::Prologue;

use super::parse::{Instruction, Program};
use super::thread::{GARBAGE, State, Surroundings, Thread};
use crate::gpu::unified::{BadAddress, Space};

/// The most instructions that a thread runs in one step of the GPU.
const MOST_INSTRUCTIONS: u32 = 64;

const WARP: usize = ferrule_hw::WARP_SIZE as usize;

pub struct Grid {
    program: Arc<Program>,
    resources: Resources,
    prologue: Prologue,
    parameters: Vec<u8>,
    started: u64,
    blocks: Vec<Block>,
    random: fastrand::Rng,
}

/// What each thread or block is given.
pub struct Resources {
    pub registers: u32,
    pub dynamic_shared_bytes: u32,
    pub stack_bytes: u32,
}

struct Block {
    id: [u32; 3],
    threads: Vec<Thread>,
    shared: [Vec<u8>; 2],
    steps: u64,
}

/// The GPU during one step.
pub struct Pace<'a> {
    pub sm_count: u32,
    pub time: u64,
    /// The most steps that any block has lasted.
    pub longest_block: &'a mut u64,
}

impl Grid {
    pub fn new(
        program: Arc<Program>,
        resources: Resources,
        prologue: Prologue,
        parameters: Vec<u8>,
        seed: u64,
    ) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { program, resources, prologue, parameters, started: 0, blocks: Vec::new(), random }
    }

    /// Returns whether the launch is complete.
    pub fn step(&mut self, space: &Space, pace: Pace) -> Result<bool, BadAddress> {
        let Self { program, resources, prologue, parameters, started, blocks, random } = self;
        let ([across, down, deep], threads) =
            (prologue.grid.map(u64::from), prologue.block.iter().product());
        let room =
            HOPPER.multiprocessor.resident_blocks(threads, resources.registers) * pace.sm_count;
        while blocks.len() < room as usize && *started < across * down * deep {
            blocks.push(Block {
                id: [*started % across, *started / across % down, *started / across / down]
                    .map(|it| it as u32),
                threads: (0..threads)
                    .map(|it| Thread::new(program, it, resources.stack_bytes))
                    .collect(),
                shared: [resources.dynamic_shared_bytes.into(), program.static_shared_bytes]
                    .map(|bytes| vec![GARBAGE; bytes as usize]),
                steps: 0,
            });
            *started += 1;
        }
        random.shuffle(blocks);
        for Block { id, threads, shared, steps } in blocks.iter_mut() {
            let mut around = Surroundings {
                program,
                space,
                prologue,
                parameters,
                block: *id,
                shared,
                time: pace.time,
            };
            let first = random.usize(..threads.len());
            for index in (first..threads.len()).chain(0..first) {
                if threads[index].state == State::Running {
                    threads[index].run(random.u32(..=MOST_INSTRUCTIONS), &mut around)?;
                }
            }
            threads.chunks_mut(WARP).for_each(|warp| release_lanes(warp, &around));
            release_barrier(threads, &around);
            let has = |state| threads.iter().any(|thread| thread.state == state);
            assert!(has(State::Running) || !has(State::Waiting), "block {id:?} has deadlocked");
            *steps += 1;
            *pace.longest_block = (*steps).max(*pace.longest_block);
        }
        blocks.retain(|block| block.threads.iter().any(|thread| thread.state != State::Ended));
        Ok(blocks.is_empty() && *started == across * down * deep)
    }
}

fn awaited<'a>(thread: &Thread, around: &Surroundings<'a>) -> Option<&'a Instruction> {
    (thread.state == State::Waiting).then(|| &around.program.instructions[thread.next - 1])
}

/// Lanes go on when all that their mask names have ended, or wait in the same way with the same mask.
fn release_lanes(warp: &mut [Thread], around: &Surroundings) {
    for lane in 0..warp.len() {
        let wait = |thread: &Thread| {
            let instruction = awaited(thread, around).filter(|it| it.name != "barrier")?;
            let mask = thread.read(instruction.operands.last().expect("a mask"), around) as u32;
            Some((&instruction.name, &instruction.modifiers, mask))
        };
        let Some(own @ (name, modifiers, mask)) = wait(&warp[lane]) else { continue };
        assert!(mask >> lane & 1 != 0, "lane {lane} is not in its own mask");
        let members =
            (0..warp.len()).filter(|&it| mask >> it & 1 != 0 && warp[it].state != State::Ended);
        if !members.clone().all(|member| wait(&warp[member]) == Some(own)) {
            continue;
        }
        let operand = |lane: usize, index: usize| {
            warp[lane]
                .read(&awaited(&warp[lane], around).expect("it waits").operands[index], around)
                as u32
        };
        let result = |lane: usize| match (name.as_str(), modifiers[1].as_str()) {
            ("bar", _) => None,
            ("vote", "ballot") => Some(members.clone().map(|it| (operand(it, 1) & 1) << it).sum()),
            ("redux", "min") => members.clone().map(|it| operand(it, 1)).min(),
            ("shfl", "idx") => {
                let source = members.clone().find(|&it| it == operand(lane, 2) as usize % WARP);
                Some(source.map_or(u32::from_le_bytes([GARBAGE; 4]), |source| operand(source, 1)))
            }
            _ => panic!("unknown: {name} {modifiers:?}"),
        };
        let results: Vec<_> = members.clone().map(|lane| (lane, result(lane))).collect();
        results.into_iter().for_each(|(lane, result)| release(&mut warp[lane], result, around));
    }
}

fn release_barrier(threads: &mut [Thread], around: &Surroundings) {
    let live = threads.iter().filter(|thread| thread.state != State::Ended);
    let barriers =
        live.map(|it| Some((it, awaited(it, around).filter(|it| it.name == "barrier")?)));
    let Some(barriers) = barriers.collect::<Option<Vec<_>>>() else { return };
    let votes = barriers
        .iter()
        .map(|(thread, it)| it.operands.get(2).map(|vote| thread.read(vote, around) & 1));
    let votes: Vec<_> = votes.collect();
    assert!(
        votes.iter().all(|vote| vote.is_some() == votes[0].is_some()),
        "barriers of two kinds have met"
    );
    let result = votes.into_iter().flatten().max().map(|vote| vote as u32);
    let waiting = threads.iter_mut().filter(|thread| thread.state == State::Waiting);
    waiting.for_each(|thread| release(thread, result, around));
}

fn release(thread: &mut Thread, result: Option<u32>, around: &Surroundings) {
    let instruction = awaited(thread, around).expect("it waits");
    result.into_iter().for_each(|result| thread.write(&instruction.operands[0], result.into()));
    thread.state = State::Running;
}
