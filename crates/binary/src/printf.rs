//! How a kernel's `printf` calls reach the host, and the syntax of their formats.
//!
//! The printf buffer is an array of 64-bit words: the number of words that calls have claimed, the
//! capacity for records, the records, and one spare word that takes whatever does not fit. A record
//! is its own length in words, then an item for the format and one for each argument. An item is a
//! [`Tag`] and the words that it announces. `builtins/printf.cl` writes them.

/// The words before the records.
pub const HEADER_WORDS: usize = 2;

/// A record with this format is a failed `assert`. It goes to standard error, and its command fails.
pub const ASSERTION_FORMAT: &str =
    "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Tag {
    /// This many bytes follow, padded to whole words.
    Text { bytes: u32 },
    /// One of the program's `printf_strings`. Nothing follows.
    KnownText { index: u32 },
    /// Each component follows in a word, zero-extended. Pointers are integers.
    Integers { count: u32 },
    /// Each component follows as a double.
    Floats { count: u32 },
}

impl Tag {
    pub fn encode(self) -> u64 {
        let (kind, number) = match self {
            Self::Text { bytes } => (0, bytes),
            Self::KnownText { index } => (1, index),
            Self::Integers { count } => (2, count),
            Self::Floats { count } => (3, count),
        };
        kind << 32 | u64::from(number)
    }

    pub fn decode(word: u64) -> Option<Self> {
        let number = word as u32;
        match word >> 32 {
            0 => Some(Self::Text { bytes: number }),
            1 => Some(Self::KnownText { index: number }),
            2 => Some(Self::Integers { count: number }),
            3 => Some(Self::Floats { count: number }),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Literal(&'a [u8]),
    Conversion(Conversion<'a>),
}

/// `%[flags][width][.precision][vN][length]letter`
#[derive(Debug, PartialEq)]
pub struct Conversion<'a> {
    pub flags: &'a [u8],
    pub width: Option<Amount>,
    pub precision: Option<Amount>,
    /// The size of an integer, as the length modifier gives it.
    pub bits: u32,
    pub letter: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Fixed(u32),
    /// `*`: an argument before the value gives it.
    Argument,
}

/// Splits a format. A `%` that starts no conversion is literal text.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let piece;
        (piece, format) = match format {
            [] => return None,
            [b'%', b'%', rest @ ..] => (Piece::Literal(b"%"), rest),
            [b'%', rest @ ..] => conversion(rest).unwrap_or((Piece::Literal(b"%"), rest)),
            _ => (Piece::Literal(take_while(&mut format, |byte| byte != b'%')), format),
        };
        Some(piece)
    })
}

fn conversion(mut text: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    let flags = take_while(&mut text, |byte| b"-+ #0".contains(&byte));
    let width = amount(&mut text);
    let precision = take(&mut text, b'.').then(|| amount(&mut text).unwrap_or(Amount::Fixed(0)));
    // The argument knows its own width.
    if take(&mut text, b'v') {
        amount(&mut text)?;
    }
    let bits = match take_while(&mut text, |byte| b"hlzjt".contains(&byte)) {
        b"hh" => 8,
        b"h" => 16,
        b"" | b"hl" => 32,
        _ => 64,
    };
    let (&letter, rest) = text.split_first()?;
    let conversion = Conversion { flags, width, precision, bits, letter };
    b"diouxXfFeEgGaAcsp".contains(&letter).then_some((Piece::Conversion(conversion), rest))
}

fn amount(text: &mut &[u8]) -> Option<Amount> {
    if take(text, b'*') {
        return Some(Amount::Argument);
    }
    let digits = take_while(text, |byte| byte.is_ascii_digit()).iter();
    let digits = digits.map(|digit| u32::from(digit - b'0'));
    digits.reduce(|sum, digit| sum.saturating_mul(10).saturating_add(digit)).map(Amount::Fixed)
}

fn take(text: &mut &[u8], byte: u8) -> bool {
    text.strip_prefix(&[byte]).map(|rest| *text = rest).is_some()
}

fn take_while<'a>(text: &mut &'a [u8], belongs: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|&&byte| belongs(byte)).count());
    taken
}
