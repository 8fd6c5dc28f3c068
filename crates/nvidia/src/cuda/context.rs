//! A CUDA context. It is current only during a call, so CUDA code on the same thread keeps its own.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUctx_st, CUdevice, CUevent_st, CUresult, CUstreamCaptureMode};
use ferrule_runtime::process::{asynchronous_signals, generation, with_signals_blocked};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result, ensure, error};

use super::call::{Failure, Handle, Status};
use crate::common::chip::Chip;
use crate::common::grid::Direction;
use crate::common::waiting::{nap, spin};

/// Nothing wakes a sleeper, so it looks this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// What discovery has learnt about a GPU.
#[derive(Clone)]
pub struct Card {
    pub device: CUdevice,
    pub chip: Chip,
    /// Whether the GPU allows one context only.
    pub is_exclusive: bool,
    pub is_under_wsl: bool,
    /// The [`generation`] of the process that started libcuda.
    pub generation: u32,
}

pub struct Context {
    handle: Handle<CUctx_st>,
    pub card: Card,
    /// Those without a time, and those with one.
    pub idle_events: [Mutex<Vec<Handle<CUevent_st>>>; 2],
    pub direction: Direction,
    fault: OnceLock<Error>,
}

/// While this lives, a context is the thread's current one.
pub struct Current<'a> {
    outer_mode: CUstreamCaptureMode,
    _context: PhantomData<(&'a Context, *const ())>,
}

impl Context {
    /// With a context of its own, neither a reset nor a wait in CUDA code reaches Ferrule's work.
    pub fn open(card: &Card) -> Result<Arc<Self>> {
        ensure!(
            card.generation == generation(),
            CL_OUT_OF_RESOURCES,
            "libcuda does not work in a child that was forked after the devices were listed"
        );
        // SAFETY: the device is libcuda's. A new context is current, until it is popped here.
        let create = || unsafe {
            if card.is_exclusive {
                return cuda_value!(cuDevicePrimaryCtxRetain(card.device));
            }
            cuda_value!(cuCtxCreate_v2(0, card.device))?;
            cuda_value!(cuCtxPopCurrent_v2())
        };
        // The threads that libcuda starts must take none of the application's signals.
        let handle = Handle(with_signals_blocked(&asynchronous_signals(), create)?);
        let (idle_events, direction, fault) = Default::default();
        Ok(Arc::new(Self { handle, card: card.clone(), idle_events, direction, fault }))
    }

    pub fn enter(&self) -> Status<Current<'_>> {
        if self.card.generation != generation() {
            return Err(Failure::FORKED);
        }
        // In any other mode, our calls would spoil a graph that CUDA code is capturing.
        let mut outer_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the context is live, and the result undoes both calls.
        unsafe {
            cuda!(cuCtxPushCurrent_v2(self.handle.0))?;
            _ = cuda!(cuThreadExchangeStreamCaptureMode(&raw mut outer_mode));
        }
        Ok(Current { outer_mode, _context: PhantomData })
    }

    /// Frees an object. That fails only once the context is beyond use, as it is at exit.
    pub fn release(&self, free: impl FnOnce() -> Status) {
        _ = self.enter().and_then(|_current| free());
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// For a failure to ask about work. libcuda has then ended all of the context's.
    pub fn lose(&self, cause: Failure) -> Error {
        self.fault
            .get_or_init(|| error!(CL_OUT_OF_RESOURCES, "the GPU has stopped: {cause}"))
            .clone()
    }

    /// Asks whether some work is complete.
    pub fn is_ready(&self, query: impl FnOnce() -> Status) -> bool {
        let note = |failure: &Failure| {
            if !failure.is(CUresult::CUDA_ERROR_NOT_READY) {
                self.lose(*failure);
            }
        };
        self.enter().and_then(|_current| query()).inspect_err(note).is_ok()
    }

    /// libcuda's own waits either keep a core busy, or cost each event an interrupt.
    pub fn wait(&self, is_done: impl Fn() -> bool) -> Result<()> {
        let is_over = || is_done() || self.fault.get().is_some();
        if !spin(is_over) {
            let start = Instant::now();
            while !is_over() {
                std::thread::sleep(nap(start, LONGEST_SLEEP));
            }
        }
        self.check().or_else(|fault| if is_done() { Ok(()) } else { Err(fault) })
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread pushed the context.
        unsafe {
            _ = cuda!(cuThreadExchangeStreamCaptureMode(&raw mut self.outer_mode));
            _ = cuda_value!(cuCtxPopCurrent_v2());
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each of the context's other objects holds it, so none is left.
        unsafe {
            for event in self.idle_events.iter().flat_map(|idle| std::mem::take(&mut *idle.lock()))
            {
                self.release(|| cuda!(cuEventDestroy_v2(event.0)));
            }
            _ = match self.card.is_exclusive {
                _ if self.card.generation != generation() => Ok(()),
                true => cuda!(cuDevicePrimaryCtxRelease_v2(self.card.device)),
                false => cuda!(cuCtxDestroy_v2(self.handle.0)),
            };
        }
    }
}
