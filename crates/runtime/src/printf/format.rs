//! Turns printf records into text. Records come from kernels, so nothing in them is trusted.

use std::ffi::c_char;

use ferrule_binary::printf::{ASSERTION_FORMAT, Amount, Conversion, Piece, Tag, pieces};
use zerocopy::IntoBytes;

/// Larger widths and precisions are taken as this.
const MAX_AMOUNT: u32 = 1 << 16;

#[derive(Default)]
pub struct Printed {
    pub text: Vec<u8>,
    /// The message of the first `assert` that failed.
    pub assertion: Option<Vec<u8>>,
}

/// Adds all complete records in `words`.
pub fn records(mut words: &[u64], strings: &[Vec<u8>], printed: &mut Printed) {
    while let Some(([_, record @ ..], rest)) =
        words.first().and_then(|&length| words.split_at_checked(length as usize))
    {
        let mut items = Items { words: record, strings };
        if let Some(Item::Text(format)) = items.next()
            && let Some(text) = match format == ASSERTION_FORMAT.as_bytes() {
                true => printed.assertion.is_none().then(|| printed.assertion.insert(Vec::new())),
                false => Some(&mut printed.text),
            }
        {
            for piece in pieces(format) {
                match piece {
                    Piece::Literal(literal) => text.extend(literal),
                    Piece::Conversion(conversion) => convert(&conversion, &mut items, text),
                }
            }
        }
        words = rest;
    }
}

enum Item<'a> {
    Text(&'a [u8]),
    Integers(&'a [u64]),
    Floats(&'a [u64]),
}

struct Items<'a> {
    words: &'a [u64],
    strings: &'a [Vec<u8>],
}

impl<'a> Items<'a> {
    fn next(&mut self) -> Option<Item<'a>> {
        Some(match Tag::decode(self.take(1)?[0])? {
            Tag::Text { bytes } => {
                Item::Text(&self.take(bytes.div_ceil(8))?.as_bytes()[..bytes as usize])
            }
            Tag::KnownText { index } => Item::Text(self.strings.get(index as usize)?),
            Tag::Integers { count } => Item::Integers(self.take(count)?),
            Tag::Floats { count } => Item::Floats(self.take(count)?),
        })
    }

    fn take(&mut self, count: u32) -> Option<&'a [u64]> {
        self.words.split_off(..count as usize)
    }

    /// A width or a precision as C takes it from an argument.
    fn amount(&mut self, amount: Amount) -> i32 {
        match amount {
            Amount::Fixed(number) => number.min(MAX_AMOUNT) as i32,
            Amount::Argument => match self.next() {
                Some(Item::Integers(&[number])) => {
                    (number as i32).clamp(-(MAX_AMOUNT as i32), MAX_AMOUNT as i32)
                }
                _ => 0,
            },
        }
    }
}

/// A missing argument prints as nothing, and a number of the wrong kind is converted.
fn convert(conversion: &Conversion, items: &mut Items, text: &mut Vec<u8>) {
    let width = conversion.width.map_or(0, |width| items.amount(width));
    let precision = conversion.precision.map_or(-1, |precision| items.amount(precision));
    let field = Field { conversion, width, precision };
    let (numbers, are_floats) = match items.next() {
        Some(Item::Text(string)) => {
            let length =
                usize::try_from(precision).map_or(string.len(), |most| most.min(string.len()));
            return field.pad(&string[..length], text);
        }
        Some(Item::Integers(numbers)) => (numbers, false),
        Some(Item::Floats(numbers)) => (numbers, true),
        None => return,
    };
    for (place, &word) in numbers.iter().enumerate() {
        text.extend((place > 0).then_some(b','));
        let float = if are_floats { f64::from_bits(word) } else { word as f64 };
        let integer = if are_floats { float as i64 as u64 } else { word };
        let spare = 64 - conversion.bits;
        match conversion.letter {
            b'd' | b'i' => {
                field.print(Number::Integer(((integer << spare) as i64 >> spare) as u64), text)
            }
            b'o' | b'u' | b'x' | b'X' => {
                field.print(Number::Integer(integer << spare >> spare), text)
            }
            b'c' => field.pad(&[integer as u8], text),
            b'p' | b's' => field.pad(format!("{integer:#x}").as_bytes(), text),
            _ => field.print(Number::Float(float), text),
        }
    }
}

#[derive(Clone, Copy)]
enum Number {
    Integer(u64),
    Float(f64),
}

/// A negative width aligns to the left, and a negative precision is none.
struct Field<'a> {
    conversion: &'a Conversion<'a>,
    width: i32,
    precision: i32,
}

impl Field<'_> {
    fn pad(&self, content: &[u8], text: &mut Vec<u8>) {
        let spaces = (self.width.unsigned_abs() as usize).saturating_sub(content.len());
        let is_left = self.width < 0 || self.conversion.flags.contains(&b'-');
        text.extend(std::iter::repeat_n(b' ', if is_left { 0 } else { spaces }));
        text.extend(content);
        text.extend(std::iter::repeat_n(b' ', if is_left { spaces } else { 0 }));
    }

    /// The conversion's letter is one that C defines for this kind of number.
    fn print(&self, number: Number, text: &mut Vec<u8>) {
        let mut format = [0; 16];
        let flags = b"-+ #0".iter().filter(|flag| self.conversion.flags.contains(flag));
        let length: &[u8] = if let Number::Integer(_) = number { b"*.*l" } else { b"*.*" };
        let bytes = b"%".iter().chain(flags).chain(length).chain([&self.conversion.letter]);
        format.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);

        // The largest double has 309 digits before the point.
        let room = self.width.unsigned_abs() as usize + self.precision.max(0) as usize + 330;
        text.reserve(room);
        let (to, format) =
            (text.spare_capacity_mut().as_mut_ptr().cast(), format.as_ptr().cast::<c_char>());
        // SAFETY: the format ends in a zero and takes exactly these arguments. `to` has `room` bytes,
        // of which `snprintf` fills the number that it returns.
        unsafe {
            let length = match number {
                Number::Integer(x) => {
                    libc::snprintf(to, room, format, self.width, self.precision, x)
                }
                Number::Float(x) => libc::snprintf(to, room, format, self.width, self.precision, x),
            };
            text.set_len(text.len() + (length.max(0) as usize).min(room - 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(arguments: &[(Tag, &[u64])]) -> Vec<u64> {
        let mut words = vec![0, Tag::KnownText { index: 0 }.encode()];
        for (tag, payload) in arguments {
            words.push(tag.encode());
            words.extend(*payload);
        }
        words[0] = words.len() as u64;
        words
    }

    fn text(format: &str, words: &[u64]) -> String {
        let mut printed = Printed::default();
        records(words, &[format.into()], &mut printed);
        String::from_utf8(printed.text).unwrap()
    }

    #[test]
    fn vectors_print_each_component_at_the_size_of_the_modifier() {
        let words = record(&[
            (Tag::Integers { count: 3 }, &[0xff, 2, 0x80]),
            (Tag::Floats { count: 2 }, &[0.5f64.to_bits(), f64::INFINITY.to_bits()]),
        ]);
        assert_eq!(text("%+3v3hhd|%.2v2hlf%%", &words), " -1, +2,-128|0.50,inf%");
    }

    #[test]
    fn copied_strings_take_width_and_precision() {
        let string = [u64::from_le_bytes(*b"abcdefgh"), u64::from(b'i')];
        let string = (Tag::Text { bytes: 9 }, &string[..]);
        let words = record(&[string, (Tag::Integers { count: 1 }, &[4]), string]);
        assert_eq!(text("%s|%-*.2s|", &words), "abcdefghi|ab  |");
    }

    #[test]
    fn faulty_formats_and_missing_arguments_do_no_harm() {
        let words = record(&[(Tag::Integers { count: 1 }, &[7])]);
        assert_eq!(text("%n %s %d %", &words), "%n 0x7  %");
        assert_eq!(text("%99999999999d", &words).len(), MAX_AMOUNT as usize);
    }

    #[test]
    fn a_record_that_was_cut_off_is_left_out() {
        let words = record(&[(Tag::Integers { count: 1 }, &[7])]).repeat(2);
        assert_eq!(text("%d;", &words[..words.len() - 1]), "7;");
        assert_eq!(text("%d;", &[0, 1, u64::MAX]), "");
    }
}
