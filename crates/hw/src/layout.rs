//! Structs whose fields are bit ranges in an array of words.

/// A value that the GPU reads as 32-bit words.
pub trait Layout: Sized {
    type Words: AsRef<[u32]>;

    /// # Panics
    /// If a field does not fit its bits.
    fn encode(&self) -> Self::Words;

    /// `None` if the length is wrong, a field is invalid or a bit outside every field is set.
    fn decode(words: &[u32]) -> Option<Self>;
}

pub(crate) trait Bits: Sized {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Option<Self>;
}

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(bits != 0)
    }
}

impl Bits for u32 {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> Option<Self> {
        bits.try_into().ok()
    }
}

impl Bits for u64 {
    fn to_bits(self) -> u64 {
        self
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(bits)
    }
}

/// A 64-bit value whose upper word comes first.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct UpperFirst(pub u64);

impl Bits for UpperFirst {
    fn to_bits(self) -> u64 {
        self.0.rotate_left(32)
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(Self(bits.rotate_left(32)))
    }
}

/// A multiple of `1 << BITS`, stored without its low bits.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Shifted<const BITS: u32>(pub u64);

impl<const BITS: u32> Bits for Shifted<BITS> {
    fn to_bits(self) -> u64 {
        assert!(self.0.trailing_zeros() >= BITS, "a misaligned value");
        self.0 >> BITS
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(Self(bits << BITS))
    }
}

#[inline(always)]
pub(crate) fn put(words: &mut [u32], high: usize, low: usize, bits: u64) {
    assert!(bits >> (high - low) <= 1, "a value too large for its field");
    let placed = u128::from(bits) << (low % 32);
    for (index, word) in words[low / 32..=high / 32].iter_mut().enumerate() {
        *word |= (placed >> (32 * index)) as u32;
    }
}

pub(crate) fn get(words: &[u32], high: usize, low: usize) -> Option<u64> {
    let span = words.get(low / 32..=high / 32)?.iter().rev();
    let joined = span.fold(0, |joined, &word| joined << 32 | u128::from(word));
    Some((joined >> (low % 32)) as u64 & u64::MAX >> (63 - (high - low)))
}

/// Declares a module's `layout`s, `method`s and `choices`, after the prefix of their names in NVIDIA's
/// headers. [`crate::headers`] explains those names.
macro_rules! definitions {
    ($prefix:literal; $($(#[$doc:meta])* $kind:ident $name:ident $head:tt $body:tt)*) => {
        $($kind! { $(#[$doc])* $name $head $body })*

        pub(crate) const MODULE: $crate::headers::Module =
            $crate::headers::Module { prefix: $prefix, definitions: &[$($name::DEFINITION),*] };
    };
}

/// Declares a struct of so many words. Bits count across words, as in the headers' `MW(high:low)`.
macro_rules! layout {
    (
        $(#[$doc:meta])* $name:ident($count:literal $(, $first_method:expr)?) {
            $($(#[$field_doc:meta])* $high:literal:$low:literal $field:ident: $type:ty = $parts:literal,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }

        impl $name {
            const DEFINITION: $crate::headers::Definition = $crate::headers::Definition::Layout {
                first_method: [$(Some($first_method),)? None][0],
                fields: &[$($crate::headers::Field { high: $high, low: $low, parts: $parts }),*],
            };
        }

        impl $crate::Layout for $name {
            type Words = [u32; $count];

            #[inline]
            fn encode(&self) -> Self::Words {
                #[allow(unused_mut)]
                let mut words = [0; $count];
                $($crate::layout::put(
                    &mut words, $high, $low, $crate::layout::Bits::to_bits(self.$field),
                );)*
                words
            }

            fn decode(words: &[u32]) -> Option<Self> {
                let value = Self {
                    $($field: $crate::layout::Bits::from_bits(
                        $crate::layout::get(words, $high, $low)?,
                    )?),*
                };
                (value.encode() == words).then_some(value)
            }
        }
    };
}

/// Declares a run of so many consecutive methods, with the subchannel, offset and name of the first.
macro_rules! method {
    (
        $(#[$doc:meta])* $name:ident($count:literal @ $subchannel:ident $offset:literal $first:literal)
        $fields:tt
    ) => {
        layout! { $(#[$doc])* $name($count, ($first, $offset)) $fields }

        impl $crate::Method for $name {
            const SUBCHANNEL: $crate::method::Subchannel = $crate::method::Subchannel::$subchannel;
            const OFFSET: u64 = $offset;
        }
    };
}

/// Declares the values of a field, after the prefix of their names. The first is the default.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident($prefix:literal) { $($choice:ident = $bits:literal $c_name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum $name {
            $($choice = $bits),*
        }

        impl $name {
            const DEFINITION: $crate::headers::Definition =
                $crate::headers::Definition::Choices { prefix: $prefix, values: &[$(($c_name, $bits)),*] };
        }

        impl Default for $name {
            fn default() -> Self {
                [$(Self::$choice),*][0]
            }
        }

        impl $crate::layout::Bits for $name {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Option<Self> {
                [$(Self::$choice),*].into_iter().find(|&choice| choice as u64 == bits)
            }
        }
    };
}
