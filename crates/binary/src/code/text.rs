//! The text forms of a [`Target`] and a [`Variant`], for logs, traces, command lines and tests.
//!
//! A variant is a list of terms, such as `narrow aligned local=16,4 global=1024,512 @152=7`.

use std::collections::BTreeMap;
use std::fmt;
use std::mem::offset_of;
use std::str::FromStr;

use super::nvidia::PtxTarget;
use super::{Suspension, Target, Variant};
use crate::abi::{LaunchHeader, MAX_GROUP_SIZE};
use crate::isa::Isa;

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu(isa) => isa.fmt(out),
            Self::Nvidia { .. } => out.write_str("gpu"),
            Self::Cuda(PtxTarget { sm, version: PtxTarget::LATEST_VERSION }) => {
                write!(out, "sm_{sm}")
            }
            Self::Cuda(PtxTarget { sm, version }) => write!(out, "sm_{sm}+ptx{version}"),
        }
    }
}

impl Target {
    /// Those for libcuda, with each version of PTX.
    pub fn all_for_cuda() -> impl Iterator<Item = Self> {
        PtxTarget::ALL.into_iter().flat_map(|PtxTarget { sm, version }| {
            (version..=PtxTarget::LATEST_VERSION)
                .map(move |version| Self::Cuda(PtxTarget { sm, version }))
        })
    }
}

impl FromStr for Target {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        match name {
            "cpu" => Ok(Self::Cpu(Isa::host())),
            "gpu" => Ok(Self::Nvidia { sm: 90 }),
            _ if name.starts_with("sm_") => Self::all_for_cuda()
                .find(|target| target.to_string() == name)
                .ok_or_else(|| ParseError(format!("`{name}` is not a known target for libcuda"))),
            _ => name.parse().map(Self::Cpu).map_err(|error| {
                ParseError(format!("`{name}` is neither `cpu` nor `gpu`, and {error}"))
            }),
        }
    }
}

/// Stands for the variant that assumes nothing, whose list would be empty.
const GENERAL: &str = "general";

const SUSPENSIONS: [(&str, Suspension); 2] =
    [("everywhere", Suspension::Everywhere), ("resuming", Suspension::Resuming)];

fn flags(variant: &mut Variant) -> [(&'static str, &mut bool); 7] {
    let Variant { quick, narrow, disjoint, aligned, checked, races, debug, .. } = variant;
    [
        ("quick", quick),
        ("narrow", narrow),
        ("disjoint", disjoint),
        ("aligned", aligned),
        ("checked", checked),
        ("races", races),
        ("debug", debug),
    ]
}

fn numbers(variant: &mut Variant) -> [(&'static str, &mut u32); 2] {
    [("sub-groups", &mut variant.sub_group_size), ("cache", &mut variant.cache_mebibytes)]
}

/// A term that gives fields of the launch header. Each of its places holds the same numbers.
struct Field {
    name: &'static str,
    places: &'static [usize],
    count: usize,
    /// The words of each number.
    words: usize,
    /// The least number, which also stands for those that are left out.
    least: u64,
}

const LOCAL_SIZE: usize = offset_of!(LaunchHeader, local_size);
const ENQUEUED_SIZE: usize = offset_of!(LaunchHeader, enqueued_local_size);

const FIELDS: [Field; 8] = [
    Field::new("local", &[LOCAL_SIZE, ENQUEUED_SIZE], 3, 1, 1),
    Field::new("actual-local", &[LOCAL_SIZE], 3, 1, 1),
    Field::new("enqueued-local", &[ENQUEUED_SIZE], 3, 1, 1),
    Field::new("global", &[offset_of!(LaunchHeader, global_size)], 3, 2, 1),
    Field::new("groups", &[offset_of!(LaunchHeader, num_groups)], 3, 2, 1),
    Field::new("offset", &[offset_of!(LaunchHeader, global_offset)], 3, 2, 0),
    Field::new("first-group", &[offset_of!(LaunchHeader, first_group)], 3, 2, 0),
    Field::new("dimensions", &[offset_of!(LaunchHeader, work_dim)], 1, 1, 1),
];

type Words = BTreeMap<u32, u32>;

impl Field {
    const fn new(
        name: &'static str,
        places: &'static [usize],
        count: usize,
        words: usize,
        least: u64,
    ) -> Self {
        Self { name, places, count, words, least }
    }

    /// The words that `numbers` stand for; `None` if those do not fit.
    fn encode(&self, numbers: &[u64]) -> Option<Vec<(u32, u32)>> {
        let range = self.least..=u64::MAX >> (64 - 32 * self.words);
        let fits = numbers.len() <= self.count && numbers.iter().all(|it| range.contains(it));
        let words = (0..self.count * self.words).map(|index| {
            let number = numbers.get(index / self.words).unwrap_or(&self.least);
            (number >> (32 * (index % self.words))) as u32
        });
        let at = |&place: &usize| (place as u32..).step_by(4).zip(words.clone());
        fits.then(|| self.places.iter().flat_map(at).collect())
    }

    /// If all of the field's words are known, removes them and returns their numbers.
    fn take(&self, known: &mut Words) -> Option<Vec<u64>> {
        let number = |index: usize| {
            (0..self.words).rev().try_fold(0, |high: u64, word| {
                let offset = self.places[0] + 4 * (index * self.words + word);
                Some(high << 32 | u64::from(*known.get(&(offset as u32))?))
            })
        };
        let mut numbers = (0..self.count).map(number).collect::<Option<Vec<_>>>()?;
        while numbers.len() > 1 && numbers.pop_if(|last| *last == self.least).is_some() {}
        let words = self.encode(&numbers)?;
        words.iter().all(|(offset, value)| known.get(offset) == Some(value)).then(|| {
            words.iter().for_each(|(offset, _)| _ = known.remove(offset));
            numbers
        })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut terms = Vec::new();
        for (name, is_set) in flags(&mut self.clone()) {
            terms.extend(is_set.then(|| name.to_owned()));
        }
        let suspension = SUSPENSIONS.iter().find(|it| it.1 == self.suspension);
        terms.extend(suspension.map(|(name, _)| format!("suspension={name}")));
        for (name, &mut number) in numbers(&mut self.clone()) {
            terms.extend((number > 0).then(|| format!("{name}={number}")));
        }
        let mut known = Words::from_iter(self.known_words.iter().copied());
        for field in &FIELDS {
            if let Some(numbers) = field.take(&mut known) {
                let numbers: Vec<_> = numbers.iter().map(u64::to_string).collect();
                terms.push(format!("{}={}", field.name, numbers.join(",")));
            }
        }
        terms.extend(known.iter().map(|(offset, value)| format!("@{offset}={value}")));
        out.write_str(&if terms.is_empty() { GENERAL.into() } else { terms.join(" ") })
    }
}

impl FromStr for Variant {
    type Err = ParseError;

    /// A later term overrides an earlier one.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (mut variant, mut known) = (Self::default(), Words::new());
        for term in text.split_whitespace().filter(|&term| term != GENERAL) {
            apply(term, &mut variant, &mut known)
                .map_err(|reason| ParseError(format!("`{term}` {reason}")))?;
        }
        let sizes = (0..3).filter_map(|axis| known.get(&(LOCAL_SIZE as u32 + 4 * axis)));
        let items = sizes.fold(1u32, |items, size| items.saturating_mul(*size));
        if !(1..=MAX_GROUP_SIZE).contains(&items) {
            return Err(ParseError(format!("a group has 1 to {MAX_GROUP_SIZE} work-items")));
        }
        Ok(Self { known_words: known.into_iter().collect(), ..variant })
    }
}

fn apply(term: &str, variant: &mut Variant, known: &mut Words) -> Result<(), String> {
    let (name, value) = term.split_once('=').unwrap_or((term, ""));
    if let Some((_, flag)) = flags(variant).into_iter().find(|flag| flag.0 == term) {
        *flag = true;
    } else if name == "suspension" {
        let found = SUSPENSIONS.iter().find(|it| it.0 == value);
        variant.suspension = found.ok_or("needs `everywhere` or `resuming`")?.1;
    } else if let Some((_, number)) = numbers(variant).into_iter().find(|it| it.0 == name) {
        *number = value.parse().map_err(|_| "needs a number")?;
    } else if let Some(field) = FIELDS.iter().find(|field| field.name == name) {
        let numbers: Option<Vec<u64>> = value.split(',').map(|it| it.parse().ok()).collect();
        let Field { count, least, words, .. } = field;
        let reason = format!("needs 1 to {count} {}-bit numbers of at least {least}", 32 * words);
        known.extend(numbers.and_then(|numbers| field.encode(&numbers)).ok_or(reason)?);
    } else if let Some(offset) = name.strip_prefix('@') {
        let offset = offset.parse().ok().filter(|offset: &u32| offset.is_multiple_of(4));
        let value = value.parse().or_else(|_| value.parse().map(i32::cast_unsigned)).ok();
        let word = offset.zip(value).ok_or("needs a multiple of 4, `=` and a 32-bit number")?;
        known.extend([word]);
    } else {
        let flags = flags(variant).map(|flag| flag.0).join(", ");
        let numbers = numbers(variant).map(|number| number.0).join("=, ");
        let fields = FIELDS.map(|field| field.name).join("=, ");
        return Err(format!("is none of {flags}, suspension=, {numbers}=, {fields}= and @OFFSET="));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn terms_stand_for_words_of_the_launch_block() {
        let text = "narrow suspension=everywhere cache=32 local=16,4 global=4294967298 @152=7";
        let variant: Variant = text.parse().unwrap();
        let global = [(24, 2), (28, 1), (32, 1), (36, 0), (40, 1), (44, 0)];
        let local = [(96, 16), (100, 4), (104, 1), (108, 16), (112, 4), (116, 1)];
        assert_eq!(variant.known_words, [&global[..], &local, &[(152, 7)]].concat());
        assert_eq!(variant.to_string(), text);
        assert_eq!(Variant::default().to_string(), "general");
        assert_eq!("@8=-1".parse::<Variant>().unwrap().known_words, [(8, u32::MAX)]);
    }

    #[test]
    fn a_wrong_term_is_named() {
        let terms = "fast quick=1 local local=0 local=1,1,1,1 local=4294967297 @6=1 @8 cache=x";
        for term in terms.split(' ') {
            let error = format!("narrow {term}").parse::<Variant>().unwrap_err();
            assert!(error.0.starts_with(&format!("`{term}` ")), "{error}");
        }
        assert!("@96=64 @100=64".parse::<Variant>().is_err());
    }

    #[test]
    fn a_target_is_read_back() {
        for target in Isa::all()
            .map(Target::Cpu)
            .chain([Target::Nvidia { sm: 90 }])
            .chain(Target::all_for_cuda())
        {
            assert_eq!(target.to_string().parse(), Ok(target));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_variant_is_read_back(
            [quick, narrow, disjoint, aligned, checked, races, debug] in any::<[bool; 7]>(),
            suspension in 0..3usize,
            [sub_group_size, cache_mebibytes] in [0..3u32, 0..3u32],
            words in prop::collection::vec(prop::option::weighted(0.9, 0..3u32), 0..48),
        ) {
            let suspension = SUSPENSIONS.get(suspension).map(|it| it.1).unwrap_or_default();
            let is_size = |offset| (LOCAL_SIZE..ENQUEUED_SIZE + 12).contains(&(offset as usize));
            let word = |(offset, value): (u32, Option<u32>)| {
                Some((offset, value?.max(is_size(offset).into())))
            };
            let known_words = (0..).step_by(4).zip(words).filter_map(word).collect();
            let variant = Variant {
                quick, narrow, disjoint, aligned, checked, races, debug, sub_group_size, suspension,
                cache_mebibytes, known_words
            };
            prop_assert_eq!(variant.to_string().parse(), Ok(variant));
        }
    }
}
