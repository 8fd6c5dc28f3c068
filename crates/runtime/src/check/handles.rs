//! The objects that the application of a checked process still holds, which are listed at its exit.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::object::{Kind, Object};
use crate::process::{PerProcess, complain};
use crate::sync::Mutex;

/// The objects of one kind that are described.
const MAX_NAMED: usize = 5;

/// A kind, and what tells the object from others of it.
type Held = (Kind, Option<String>);

/// By address. A forked child does not answer for its parent's.
static HELD: PerProcess<Mutex<BTreeMap<usize, Held>>> = PerProcess::new();

/// Spares any other process all work at its exit.
static IS_USED: AtomicBool = AtomicBool::new(false);

/// The application has got its first reference.
#[cold]
pub fn hold<T: Object>(object: &T) {
    if !matches!(T::KIND, Kind::Platform | Kind::MutableCommand) {
        IS_USED.store(true, Relaxed);
        let entry = (T::KIND, describe(object));
        HELD.get(Mutex::default).lock().insert(std::ptr::from_ref(object).addr(), entry);
    }
}

#[cold]
pub fn let_go<T: Object>(object: &T) {
    HELD.get(Mutex::default).lock().remove(&std::ptr::from_ref(object).addr());
}

fn describe(object: &dyn std::any::Any) -> Option<String> {
    let kernel =
        object.downcast_ref::<crate::kernel::Kernel>().map(|it| format!("'{}'", it.info().name));
    kernel
        .or_else(|| Some(format!("{} bytes", object.downcast_ref::<crate::memory::Memory>()?.size)))
}

/// One line for each kind of object.
pub fn list() {
    if !IS_USED.load(Relaxed) {
        return;
    }
    let mut kinds = BTreeMap::<_, (usize, Vec<String>)>::new();
    // Another thread may be in a call while this one exits.
    for (kind, description) in HELD.get(Mutex::default).try_lock().iter().flat_map(|it| it.values())
    {
        let (count, named) = kinds.entry(kind.c_name()).or_default();
        *count += 1;
        named.extend(description.clone().filter(|_| *count <= MAX_NAMED));
    }
    for (kind, (count, named)) in kinds {
        let rest = if count > named.len() { ", ..." } else { "" };
        let named =
            if named.is_empty() { String::new() } else { format!(" ({}{rest})", named.join(", ")) };
        complain(format_args!("still alive at exit: {count} {kind}{named}"));
    }
}
