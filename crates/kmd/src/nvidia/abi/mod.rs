//! The kernel module's interface, as its published headers define it.
//!
//! Each struct and constant carries its C name, from which [`assertions`] writes a C file that
//! compiles only against headers that agree.

use std::fmt::Write;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Release;

/// A struct that the kernel module reads and writes.
pub trait Struct: FromBytes + Immutable + IntoBytes + KnownLayout {
    /// Releases only ever differ in how much of the struct's end they have.
    fn size(release: Release) -> usize;
}

/// Declares structs. `in` gives the releases that have a struct, and `size` its size in each. A field
/// without a C name is padding, or a part that stays zero.
macro_rules! structs {
    ($(
        $name:ident = $c_name:ident $(in $releases:expr,)? $(size $size:expr,)? {
            $($field:ident $(= $c_field:ident)?: $type:ty),* $(,)?
        }
    )*) => {
        $(
            #[doc = concat!("`", stringify!($c_name), "`")]
            #[derive(Clone, Copy)]
            #[derive(zerocopy::FromBytes, zerocopy::Immutable, zerocopy::IntoBytes, zerocopy::KnownLayout)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            impl Default for $name {
                fn default() -> Self {
                    zerocopy::FromZeros::new_zeroed()
                }
            }

            impl super::Struct for $name {
                fn size(_release: super::Release) -> usize {
                    [$(($size as fn(u32) -> usize)(_release.branch()),)? size_of::<Self>()][0]
                }
            }
        )*

        pub(super) fn facts(release: super::Release, facts: &mut super::Facts) {
            $(if [$($releases.contains(&release.branch()),)? true][0] {
                let name = stringify!($c_name);
                facts.push((format!("sizeof({name})"), <$name as super::Struct>::size(release) as u64));
                $($(facts.push((
                    format!("offsetof({name}, {})", stringify!($c_field)),
                    std::mem::offset_of!($name, $field) as u64,
                ));)?)*
            })*
        }
    };
}

pub mod calls;
pub mod classes;
pub mod controls;
pub mod escapes;
pub mod uvm;
pub mod values;

/// C expressions and their values.
type Facts = Vec<(String, u64)>;

const HEADERS: &str = "stddef.h nvtypes.h nvmisc.h nvstatus.h nverror.h nvos.h nv-ioctl.h \
    nv_escape.h nv-unix-nvos-params-wrappers.h alloc/alloc_channel.h class/cl0000.h class/cl0005.h \
    class/cl003e.h class/cl0040.h class/cl0071.h class/cl0080.h class/cl2080.h class/cl9067.h \
    class/cl90f1.h class/cla06c.h class/clb0b5sw.h class/clc661.h class/clc86f.h class/clc8b5.h \
    class/clcbc0.h ctrl/ctrl0000/ctrl0000gpu.h ctrl/ctrl2080.h ctrl/ctrl906f.h ctrl/ctrla06c.h \
    ctrl/ctrlc36f.h uvm_linux_ioctl.h";

/// C source that compiles if and only if the headers of `release` agree with this module.
pub fn assertions(release: Release) -> String {
    let mut facts = Facts::new();
    for collect in [classes::facts, controls::facts, escapes::facts, uvm::facts] {
        collect(release, &mut facts);
    }
    calls::facts(&mut facts);
    values::facts(&mut facts);
    let mut source: String =
        HEADERS.split(' ').map(|name| format!("#include <{name}>\n")).collect();
    for (expression, value) in facts {
        let _ =
            writeln!(source, "_Static_assert(({expression}) == {value:#x}u, \"{expression}\");");
    }
    source
}
