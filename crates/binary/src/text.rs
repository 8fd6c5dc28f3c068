//! Options and file names as text, although C and Linux allow any bytes in them.
//!
//! Each byte that is not UTF-8 travels as a character of Unicode's last private block, and becomes
//! that byte again where the text goes to clang or to the file system.

/// Plus a byte from 0x80 up, it gives the character that stands for it.
const ESCAPES: u32 = 0x10_ff00;

fn escaped_byte(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(ESCAPES)?).ok().filter(|byte| !byte.is_ascii())
}

pub fn from_bytes(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| char::from_u32(ESCAPES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match escaped_byte(letter) {
                Some(_) => text.extend(letter.to_string().as_bytes().iter().filter_map(escape)),
                None => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match escaped_byte(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_plain_text_stays() {
        for bytes in [&b"donn\xe9es"[..], b"\xf4\x8f\xbf", "a\u{10ffe9}".as_bytes(), b"\xff\xc3"] {
            assert_eq!(to_bytes(&from_bytes(bytes)), bytes);
        }
        assert_eq!(from_bytes("-I données".as_bytes()), "-I données");
    }
}
