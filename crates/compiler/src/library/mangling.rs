//! The part of the Itanium C++ name mangling that OpenCL C's built-ins use on `spir64`.

use std::fmt::Write;

pub use super::space;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Scalar {
    Void,
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Scalar {
    /// Each type with its mangled and its IR spelling, in order of declaration.
    const SPELLINGS: [(Self, &str, &str); 13] = [
        (Self::Void, "v", "void"),
        (Self::Bool, "b", "i1"),
        (Self::Char, "c", "i8"),
        (Self::UChar, "h", "i8"),
        (Self::Short, "s", "i16"),
        (Self::UShort, "t", "i16"),
        (Self::Int, "i", "i32"),
        (Self::UInt, "j", "i32"),
        (Self::Long, "l", "i64"),
        (Self::ULong, "m", "i64"),
        (Self::Half, "Dh", "half"),
        (Self::Float, "f", "float"),
        (Self::Double, "d", "double"),
    ];

    pub fn ir(self) -> &'static str {
        Self::SPELLINGS[self as usize].2
    }

    fn code(self) -> &'static str {
        Self::SPELLINGS[self as usize].1
    }
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Qualifiers {
    pub space: u32,
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Type<'a> {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Atomic(Scalar),
    /// An enumeration (`memory_order`), a struct, or an opaque type (`ocl_image2d_ro`).
    Named(&'a str),
    Pointer(Qualifiers, Box<Type<'a>>),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub parameters: Vec<Type<'a>>,
}

/// What a later `S_` can stand for: a type, or a pointer's target with its qualifiers.
type Substitution<'a> = (Option<Qualifiers>, Type<'a>);

pub fn mangle(name: &str, parameters: &[Type]) -> String {
    let mut mangler = Mangler { text: overload_prefix(name), seen: Vec::new() };
    for parameter in parameters {
        mangler.write(None, parameter);
    }
    if parameters.is_empty() { mangler.text + "v" } else { mangler.text }
}

/// What the mangled names of all overloads of `name` start with.
pub fn overload_prefix(name: &str) -> String {
    format!("_Z{}{name}", name.len())
}

/// `None` if `mangled` is no name that a built-in could have.
pub fn demangle(mangled: &str) -> Option<Signature<'_>> {
    let mut reader = Demangler { rest: mangled.strip_prefix("_Z")?, seen: Vec::new() };
    let name = reader.identifier()?;
    let mut parameters = Vec::new();
    while reader.rest != "v" && !reader.rest.is_empty() {
        parameters.push(reader.parameter()?);
    }
    Some(Signature { name, parameters })
}

struct Mangler<'a> {
    text: String,
    seen: Vec<Substitution<'a>>,
}

impl<'a> Mangler<'a> {
    fn write(&mut self, qualifiers: Option<Qualifiers>, ty: &Type<'a>) {
        let whole = (qualifiers, ty.clone());
        if let Some(place) = self.seen.iter().position(|seen| *seen == whole) {
            let digit = place.checked_sub(1).and_then(|number| char::from_digit(number as u32, 36));
            self.text.push('S');
            self.text.extend(digit.map(|digit| digit.to_ascii_uppercase()));
            return self.text.push('_');
        }
        match (qualifiers, ty) {
            (Some(qualifiers), _) => {
                if qualifiers.space != space::PRIVATE {
                    let _ = write!(self.text, "U3AS{}", qualifiers.space);
                }
                self.text.extend(qualifiers.is_volatile.then_some('V'));
                self.text.extend(qualifiers.is_const.then_some('K'));
                self.write(None, ty);
            }
            (None, Type::Scalar(scalar)) => return self.text.push_str(scalar.code()),
            (None, Type::Vector(scalar, n)) => self.text += &format!("Dv{n}_{}", scalar.code()),
            (None, Type::Atomic(scalar)) => self.text += &format!("U7_Atomic{}", scalar.code()),
            (None, Type::Named(name)) => self.text += &format!("{}{name}", name.len()),
            (None, Type::Pointer(qualifiers, target)) => {
                self.text.push('P');
                self.write(Some(*qualifiers), target);
            }
        }
        self.seen.push(whole);
    }
}

struct Demangler<'a> {
    rest: &'a str,
    seen: Vec<Substitution<'a>>,
}

impl<'a> Demangler<'a> {
    fn parameter(&mut self) -> Option<Type<'a>> {
        if !self.take("P") {
            return self.value();
        }
        let mut qualifiers = Qualifiers::default();
        if self.take("U3AS") {
            qualifiers.space = self.digit(10)?;
        }
        qualifiers.is_volatile = self.take("V");
        qualifiers.is_const = self.take("K");
        let (known, target) =
            if self.take("S") { self.substitution()? } else { (None, self.value()?) };
        if known.is_none() {
            self.seen.push((Some(qualifiers), target.clone()));
        }
        Some(self.remember(Type::Pointer(known.unwrap_or(qualifiers), Box::new(target))))
    }

    fn value(&mut self) -> Option<Type<'a>> {
        let ty = if self.take("S") {
            return Some(self.substitution()?.1);
        } else if self.take("Dv") {
            let width = self.number().filter(|width| matches!(width, 2 | 3 | 4 | 8 | 16))?;
            self.take("_").then_some(Type::Vector(self.scalar()?, width))?
        } else if self.take("U7_Atomic") {
            Type::Atomic(self.scalar()?)
        } else if let Some(scalar) = self.scalar() {
            return Some(Type::Scalar(scalar));
        } else {
            Type::Named(self.identifier()?)
        };
        Some(self.remember(ty))
    }

    fn substitution(&mut self) -> Option<Substitution<'a>> {
        let place = self.digit(36).map_or(0, |number| number as usize + 1);
        self.take("_").then_some(self.seen.get(place)?.clone())
    }

    fn remember(&mut self, ty: Type<'a>) -> Type<'a> {
        self.seen.push((None, ty.clone()));
        ty
    }

    fn scalar(&mut self) -> Option<Scalar> {
        Scalar::SPELLINGS.iter().find(|(_, code, _)| self.take(code)).map(|spelling| spelling.0)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let identifier;
        (identifier, self.rest) = self.rest.split_at_checked(length as usize)?;
        Some(identifier)
    }

    fn number(&mut self) -> Option<u32> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        digits.parse().ok()
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = self.rest.chars().next()?.to_digit(radix)?;
        self.rest = &self.rest[1..];
        Some(digit)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}
