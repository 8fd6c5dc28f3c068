//! Checks this crate against NVIDIA's headers.
//!
//! Each definition carries its names in those headers, from which [`assertions`] makes a C file
//! that compiles only against headers that agree. The `check_classes` example compiles it.
//!
//! A name that does not start with `NV` gets the prefix of its module. A field names its parts in the
//! order of their words, each in one of these forms:
//!
//! | Form | Meaning |
//! |---|---|
//! | `GRID_WIDTH` | A range of bits, counted from the start of the layout |
//! | `GP_ENTRY1_LENGTH+32` | A range that is counted from this bit |
//! | `LAUNCH_DMA.FLUSH_ENABLE` | A range in the data word of a method |
//! | `SAMPLER_INDEX=VIA_HEADER_INDEX` | Any of those, and the name of its value 1 |

extern crate alloc;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::{HOPPER, compute, copy, host, method, qmd, ring};

/// What a `definitions!` block declares.
pub(crate) struct Module {
    pub prefix: &'static str,
    pub definitions: &'static [Definition],
}

pub(crate) enum Definition {
    /// `first_method` is the name and the offset of the method that takes the first word.
    Layout {
        first_method: Option<(&'static str, u64)>,
        fields: &'static [Field],
    },
    Choices {
        prefix: &'static str,
        values: &'static [(&'static str, u64)],
    },
}

pub(crate) struct Field {
    pub high: u64,
    pub low: u64,
    pub parts: &'static str,
}

const PREAMBLE: &str = "\
#include <stddef.h>
#include <nvtypes.h>
#include <clcbc0.h>
#include <clcbc0qmd.h>
#include <clc8b5.h>
#include <clc56f.h>
#include <class/clc86f.h>
#include <class/clc361.h>
#include <class/cla06fsubch.h>
#include <ctrl/ctrl2080/ctrl2080mc.h>
#undef MW
#define MW(range) range
";

/// C expressions and their values.
type Facts = Vec<(String, u64)>;

/// The constants that belong to no definition.
fn constants() -> [(&'static str, u64); 10] {
    [
        ("NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GH100", HOPPER.architecture.into()),
        ("HOPPER_COMPUTE_A", HOPPER.compute_class.into()),
        ("HOPPER_DMA_COPY_A", HOPPER.copy_class.into()),
        ("offsetof(Nvc86fControl, GPPut)", ring::USERD_PUT as u64),
        ("NVC361_NV_USERMODE__SIZE", ring::USERMODE_BYTES as u64),
        ("NVC361_NOTIFY_CHANNEL_PENDING", ring::USERMODE_DOORBELL as u64),
        ("NVC86F_GP_ENTRY__SIZE", ring::ENTRY_BYTES as u64),
        ("(1 ? NVCBC0_QMDV04_00_OUTER_STICKY_OVERFLOW) / 8 + 1", qmd::BYTES as u64),
        ("1 << (0 ? NVCBC0_QMDV04_00_CONSTANT_BUFFER_VALID(1)) % 32", qmd::bank_flags(1).into()),
        (
            "1 << (0 ? NVCBC0_QMDV04_00_CONSTANT_BUFFER_VALID(0)) % 32 \
             | 1 << (0 ? NVCBC0_QMDV04_00_CONSTANT_BUFFER_INVALIDATE(0)) % 32",
            qmd::bank_flags(0).into(),
        ),
    ]
}

impl Module {
    fn full_name(&self, name: &str) -> String {
        format!("{}{name}", if name.starts_with("NV") { "" } else { self.prefix })
    }

    fn add_facts(&self, facts: &mut Facts) {
        for definition in self.definitions {
            match *definition {
                Definition::Layout { first_method, fields } => {
                    facts.extend(first_method.map(|(name, offset)| (self.full_name(name), offset)));
                    let start = first_method.map_or(0, |(_, offset)| offset);
                    fields.iter().for_each(|field| self.add_field_facts(field, start, facts));
                }
                Definition::Choices { prefix, values } => {
                    let named = values.iter().filter(|(name, _)| !name.is_empty());
                    facts.extend(named.map(|&(name, bits)| (self.full_name(prefix) + name, bits)));
                }
            }
        }
    }

    /// `start` is the offset of the layout's first method.
    fn add_field_facts(&self, field: &Field, start: u64, facts: &mut Facts) {
        let last = field.parts.split(' ').count() - 1;
        for (index, part) in field.parts.split(' ').enumerate() {
            let (part, one) = part.split_once('=').unwrap_or((part, ""));
            let (part, base) = part.split_once('+').unwrap_or((part, "0"));
            let (name, base) = match part.split_once('.') {
                Some((method, range)) => {
                    let method = self.full_name(method);
                    (format!("{method}_{range}"), format!("8 * ({method} - {start})"))
                }
                None => (self.full_name(part), base.into()),
            };
            // A range is written `high:low`, which completes a conditional expression.
            let [low, high] = [0, 1].map(|end| format!("{base} + ({end} ? {name})"));
            if index == 0 {
                facts.push((low, field.low));
            } else if field.high / 32 > field.low / 32 {
                facts.push((low, (field.low / 32 + index as u64) * 32));
            }
            if index == last {
                facts.push((high, field.high));
            }
            if !one.is_empty() {
                let without_index = name.split('(').next().unwrap_or_default();
                facts.push((format!("{without_index}_{one}"), 1));
            }
        }
    }
}

/// C source that compiles if and only if the headers agree with this crate.
pub fn assertions() -> String {
    let mut facts: Facts = constants().map(|(name, value)| (name.into(), value)).into();
    for module in
        [compute::MODULE, copy::MODULE, host::MODULE, method::MODULE, qmd::MODULE, ring::MODULE]
    {
        module.add_facts(&mut facts);
    }
    let lines = facts.into_iter().map(|(expression, value)| {
        format!("_Static_assert(({expression}) == {value:#x}u, \"{expression}\");\n")
    });
    [PREAMBLE.into()].into_iter().chain(lines).collect()
}
