//! Puts into words what checked code reports.

use ferrule_binary::check::{
    Access, Action, Fault, ITEM_SHIFT, LAST_ACCESS, MISALIGNED, NO_OBJECT, TIME_SHIFT,
    UNINITIALISED,
};
use ferrule_binary::program::ArgKind;
use ferrule_runtime::check::allocations::{self, Kind};
use ferrule_runtime::check::{self, gap};

use super::Running;
use super::objects::{self, BLOCK, BUFFER, FREED};

/// What the stamps of all accesses past the last index stand for.
static UNKNOWN_ACCESS: Access =
    Access { place: String::new(), action: Action::Updates, may_be_published: true };

fn work_item([x, y, z]: [u64; 3]) -> String {
    format!("work-item ({x}, {y}, {z})")
}

impl Running<'_> {
    fn is_new(&self, key: [u64; 4]) -> bool {
        self.recent.borrow_mut().reports.insert(key)
    }

    /// Another program may have a kernel of the same name.
    fn fault(&self, key: String, text: impl FnOnce() -> String) {
        check::fault(format!("{:?} {key}", self.run.program.hash()), text);
    }

    fn location(&self, place: &str) -> String {
        let comma = if place.is_empty() { "" } else { ", " };
        format!("kernel '{}'{comma}{place}", self.run.info().name)
    }

    fn name(&self, object: u32) -> &str {
        match object {
            BLOCK | FREED => "an SVM or USM allocation",
            BUFFER => "a buffer",
            _ => self.checks.objects.get(object as usize).map_or("memory", |name| name),
        }
    }

    fn is_freed(&self, object: u32) -> bool {
        let argument =
            self.run.info().args.get(object as usize).filter(|it| it.kind != ArgKind::Local);
        let address = argument.map(|it| objects::argument_address(&self.run.block, it.offset));
        object == FREED
            || address.and_then(allocations::find).is_some_and(|found| found.1 == Kind::Freed)
    }

    pub(super) fn report(&self, index: u32, [a, b, c, d]: [i64; 4], id: [u64; 3]) {
        let site = &self.checks.sites[index as usize];
        if !self.is_new([0, index.into(), d as u64, 0]) {
            return;
        }
        let (location, item, object) = (self.location(&site.place), work_item(id), d as u32);
        let text = || match site.fault {
            Fault::OutOfBounds(action) if object == NO_OBJECT => {
                format!(
                    "{item} {} {c} bytes at address {a:#x}, where there is no memory",
                    action.verb()
                )
            }
            Fault::OutOfBounds(action) => {
                let state =
                    if self.is_freed(object) { "been freed".into() } else { format!("{b} bytes") };
                format!(
                    "{item} {} {c} bytes at offset {a} of {}, which has {state}",
                    action.verb(),
                    self.name(object)
                )
            }
            Fault::FewAtBarrier => {
                format!("only {a} of {b} work-items reach the barrier, in the group of {item}")
            }
            Fault::BarrierInTurns => {
                format!("{item} reaches the barrier in another iteration than others of its group")
            }
            Fault::OutsideImage => {
                format!("{item} writes pixel ({a}, {b}, {c}), which lies outside its image")
            }
        };
        self.fault(format!("{location} {:?} {}", site.fault, self.name(object)), || {
            format!("{location}: {}", text())
        });
    }

    pub(super) fn conflict(&self, own: u64, rival: u64, object: u32, offset: u64) {
        let is_stamp = rival > MISALIGNED;
        let excuse = is_stamp.then(|| self.excuse(own, rival)).flatten();
        let index = |stamp: u64| stamp & u64::from(LAST_ACCESS);
        let kind = if is_stamp { MISALIGNED + 1 + u64::from(excuse.is_some()) } else { rival };
        if !self.is_new([kind, index(own), index(rival), object.into()]) {
            return;
        }
        let (access, name) = (self.access(own), self.name(object));
        let location = self.location(&access.place);
        if let Some(excuse) = excuse {
            return gap(format!("{location}: races in {name}, {excuse}"));
        }
        let what =
            |stamp| format!("{} {}", work_item(self.id(stamp)), self.access(stamp).action.verb());
        let deed = || format!("{} offset {offset} of {name}", what(own));
        match rival {
            UNINITIALISED => self.fault(format!("{location} unset {name}"), || {
                format!("{location}: {}, which no work-item of its group has written", deed())
            }),
            MISALIGNED => self.fault(format!("{location} misaligned {name}"), || {
                format!("{location}: {}, which is not aligned as its type needs", deed())
            }),
            _ => {
                let other = &self.access(rival).place;
                let (first, second) = (other.min(&access.place), other.max(&access.place));
                let at = if other.is_empty() { String::new() } else { format!(" at {other}") };
                self.fault(format!("{} race {second} {name}", self.location(first)), || {
                    format!("{location}: race: {}, and {} it{at}", deed(), what(rival))
                });
            }
        }
    }

    /// Why two accesses may be ordered after all.
    fn excuse(&self, own: u64, rival: u64) -> Option<&'static str> {
        let header = &self.header;
        let is_of_group = |stamp: u64| (stamp ^ own) & header.group_mask == 0;
        let is_full = |mask: u64| mask != 0 && own & mask == mask;
        if is_of_group(rival) && (is_full(header.epoch_mask) || is_full(header.sub_epoch_mask)) {
            return Some("after more barriers than can be counted");
        }
        let acquired = header.of_local.stamps as *const u64;
        // SAFETY: this thread's local shadow memory starts with two stamps.
        let acquired = unsafe { acquired.add(usize::from(!is_of_group(rival))).read() };
        (is_of_group(acquired) && self.access(rival).may_be_published)
            .then_some("where atomics may order the accesses")
    }

    fn access(&self, stamp: u64) -> &Access {
        let index = stamp as u32 & LAST_ACCESS;
        self.checks
            .accesses
            .get(index as usize)
            .filter(|_| index < LAST_ACCESS)
            .unwrap_or(&UNKNOWN_ACCESS)
    }

    /// The global id of the work-item that made a stamp.
    fn id(&self, stamp: u64) -> [u64; 3] {
        let launch = self.run.block.header();
        let mut group =
            stamp.wrapping_sub(self.header.first_stamp) >> self.header.group_mask.trailing_zeros();
        let mut item = (stamp & ((1 << TIME_SHIFT) - 1)) >> ITEM_SHIFT;
        [0, 1, 2].map(|axis| {
            let (count, size) =
                (launch.num_groups[axis], u64::from(launch.enqueued_local_size[axis]));
            let first = group % count * size;
            let size = size.min(launch.global_size[axis] - first);
            let id = launch.global_offset[axis] + first + item % size;
            (group, item) = (group / count, item / size);
            id
        })
    }
}
