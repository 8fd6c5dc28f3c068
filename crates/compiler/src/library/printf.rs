//! Replaces calls of `printf` by code that appends a record to the printf buffer, as
//! [`ferrule_binary::printf`] describes it.

use anyhow::{Result, bail, ensure};
use ferrule_binary::printf::{Amount, Piece, Tag, pieces};
use rustc_hash::FxHashMap;

use super::mangling::space;
use crate::llvm::{Builder, Module, Opcode, Type, Value};

/// The built-in that each lowered call starts with.
pub const BEGIN: &str = "__printf_begin";

const SPIR_FUNC: u32 = llvm_sys::LLVMCallConv::LLVMSPIRFUNCCallConv as u32;

/// Lowers every call in `module`, and returns the strings that its records name by index.
pub fn lower(module: &Module) -> Result<Vec<Vec<u8>>> {
    let mut strings = Strings::default();
    for call in module.calls_to("printf") {
        let mut record = Record { module, builder: Builder::before(call), parts: Vec::new() };
        let mut arguments = call.args();
        let format = arguments.next().filter(|format| format.ty().is_ptr());
        let Some(format) = format else { bail!("printf is called without a format") };
        ensure!(call.ty() == Type::i32(), "printf is declared with the wrong result type");
        record.add_text(format, &mut strings);

        let letters = literal(format).map(|format| argument_letters(&format));
        for (place, argument) in arguments.enumerate() {
            let is_text = argument.ty().is_ptr()
                && match &letters {
                    Some(letters) => letters.get(place) == Some(&b's'),
                    None => argument.ty().address_space() == space::CONSTANT,
                };
            if is_text {
                record.add_text(argument, &mut strings);
            } else {
                record.add_numbers(argument)?;
            }
        }
        call.replace(record.write());
    }
    if let Some(printf) = module.function("printf").filter(|printf| !printf.is_used()) {
        printf.erase();
    }
    Ok(strings.list)
}

#[derive(Default)]
struct Strings {
    list: Vec<Vec<u8>>,
    indices: FxHashMap<Vec<u8>, u32>,
}

impl Strings {
    fn index_of(&mut self, text: Vec<u8>) -> u32 {
        *self.indices.entry(text).or_insert_with_key(|text| {
            self.list.push(text.clone());
            self.list.len() as u32 - 1
        })
    }
}

struct Record<'a> {
    module: &'a Module,
    builder: Builder,
    parts: Vec<Part>,
}

enum Part {
    Word(Value),
    /// A string that is only known at run time, and is copied with its tag.
    Text(Value),
}

impl Record<'_> {
    fn add_tag(&mut self, tag: Tag) {
        self.parts.push(Part::Word(Value::i64(tag.encode() as i64)));
    }

    fn add_text(&mut self, pointer: Value, strings: &mut Strings) {
        if let Some(text) = literal(pointer) {
            self.add_tag(Tag::KnownText { index: strings.index_of(text) });
        } else {
            self.parts
                .push(Part::Text(self.builder.pointer_cast(pointer, Type::ptr(space::GENERIC))));
        }
    }

    fn add_numbers(&mut self, argument: Value) -> Result<()> {
        let (ty, count) = (argument.ty().scalar(), argument.ty().lanes());
        ensure!(ty.is_int() || ty.is_float() || ty.is_ptr(), "printf cannot print a {ty:?}");
        self.add_tag(if ty.is_float() { Tag::Floats { count } } else { Tag::Integers { count } });
        let builder = &self.builder;
        for lane in 0..count {
            let mut number = argument;
            if argument.ty().is_vector() {
                number = builder.extract_element(argument, Value::i32(lane));
            }
            self.parts.push(Part::Word(if ty.is_float() {
                builder.bitcast(builder.cast(Opcode::LLVMFPExt, number, Type::f64()), Type::i64())
            } else if ty.is_ptr() {
                builder.pointer_cast(number, Type::i64())
            } else {
                builder.resize_unsigned(number, Type::i64())
            }));
        }
        Ok(())
    }

    /// Returns what `printf` does.
    fn write(&self) -> Value {
        let length = self.parts.iter().fold(Value::i64(1), |length, part| {
            let words = match *part {
                Part::Word(_) => Value::i64(1),
                Part::Text(text) => self.call("__printf_text_words", Type::i64(), &[text]),
            };
            self.builder.add(length, words)
        });
        let start = self.call(BEGIN, Type::i64(), &[length]);
        let end = self.parts.iter().fold(start, |at, part| match *part {
            Part::Word(word) => self.call("__printf_word", Type::i64(), &[at, word]),
            Part::Text(text) => self.call("__printf_text", Type::i64(), &[at, text]),
        });
        self.call("__printf_end", Type::i32(), &[start, end])
    }

    fn call(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let function = self.module.declare(name, Type::function(result, &types));
        function.set_calling_convention(SPIR_FUNC);
        self.builder.call(function, arguments)
    }
}

/// The conversion letter of each argument that `format` takes.
fn argument_letters(format: &[u8]) -> Vec<u8> {
    let mut letters = Vec::new();
    for piece in pieces(format) {
        if let Piece::Conversion(conversion) = piece {
            let amounts = [conversion.width, conversion.precision].into_iter();
            letters
                .extend(amounts.filter(|&amount| amount == Some(Amount::Argument)).map(|_| b'*'));
            letters.push(conversion.letter);
        }
    }
    letters
}

/// The string at `pointer`, if that is a constant array of characters.
fn literal(pointer: Value) -> Option<Vec<u8>> {
    let array =
        (pointer.is_variable() && pointer.is_read_only()).then(|| pointer.initializer())??;
    let is_text = array.ty().is_array() && array.ty().element() == Type::i8();
    let bytes = array.raw_data().filter(|_| is_text)?;
    bytes.split(|&byte| byte == 0).next().map(<[u8]>::to_vec)
}
