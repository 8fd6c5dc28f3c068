//! Reads the PTX that LLVM writes for one kernel without calls.

use std::collections::HashMap;

/// Where the program's constants lie, and its `local` variables unless they are dynamic.
pub const CONSTANTS: u64 = 0xf8_0000_0000;
pub const STATIC_SHARED: u64 = 0x8_0000;
pub const DYNAMIC_SHARED: u64 = ferrule_hw::HOPPER.reserved_shared_bytes as u64;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Type {
    /// `b`, `u`, `s`, `f`, or `p` for a predicate.
    pub kind: char,
    pub bits: u32,
    /// Whether a register holds two.
    pub is_pair: bool,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Register(usize),
    Negated(usize),
    Number(u64),
    /// `%tid.x` and the like, or the address of the thread's variables.
    Special(String),
    Vector(Vec<Operand>),
    Address(Box<Operand>, u64),
}

#[derive(Debug)]
pub struct Instruction {
    pub guard: Option<Operand>,
    pub name: String,
    pub modifiers: Vec<String>,
    pub types: Vec<Type>,
    pub operands: Vec<Operand>,
}

impl Instruction {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|it| it == modifier)
    }
}

#[derive(Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub registers: usize,
    pub constants: Vec<u8>,
    pub static_shared_bytes: u64,
    /// The size and the alignment of a thread's variables.
    pub private: (u64, u64),
}

#[derive(Default)]
struct Names<'a> {
    symbols: HashMap<&'a str, u64>,
    registers: HashMap<&'a str, usize>,
    /// Inline PTX may use one label many times.
    labels: HashMap<&'a str, Vec<usize>>,
}

impl Program {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default().trim());
        let header = [".version", ".target", ".address_size"];
        let lines: Vec<_> =
            lines.filter(|line| !header.iter().any(|it| line.starts_with(it))).collect();
        let text = lines.join(" ").replace('\t', " ");
        assert!(!text.contains(".func"), "the mock GPU cannot run calls");
        let (variables, kernel) = text.split_once(".visible .entry").expect("a kernel");
        let body = kernel.split_once('{').expect("a body").1;

        let (mut program, mut names, mut statements) =
            (Self::default(), Names::default(), Vec::new());
        names.symbols.insert("ferrule_kernel_param_0", 0);
        for mut statement in variables.split(';').chain(body.split(';')) {
            loop {
                statement = statement.trim_start_matches([' ', '{', '}']);
                let label =
                    statement.split_once(':').filter(|(name, _)| !name.contains([' ', '.']));
                let Some((name, rest)) = label else { break };
                names.labels.entry(name).or_default().push(statements.len());
                statement = rest;
            }
            match statement.split(' ').next() {
                Some("" | ".reg" | ".pragma") | None => {}
                Some(word) if word.starts_with('.') && word != ".branchtargets" => {
                    program.declare(statement, &mut names)
                }
                Some(_) => statements.push(statement.trim()),
            }
        }
        let instructions = statements.into_iter().enumerate();
        program.instructions =
            instructions.map(|(place, text)| names.instruction(text, place)).collect();
        program.registers = names.registers.len();
        program
    }

    fn declare<'a>(&mut self, statement: &'a str, names: &mut Names<'a>) {
        let (head, values) = statement.split_once('=').unwrap_or((statement, ""));
        let words: Vec<_> = head.split_whitespace().collect();
        let [.., ".align", align, ty, name] = words[..] else { panic!("unknown: {statement}") };
        let (name, count) = name.trim_end_matches(']').split_once('[').unwrap_or((name, "1"));
        let size = u64::from(type_named(&ty[1..]).expect("a type").bits / 8);
        let (bytes, align) = (size * count.parse().unwrap_or(0), align.parse().expect("a number"));
        let address = match words[0] {
            ".local" => return self.private = (bytes, align),
            ".extern" => DYNAMIC_SHARED,
            ".shared" => {
                self.static_shared_bytes = self.static_shared_bytes.next_multiple_of(align) + bytes;
                STATIC_SHARED + self.static_shared_bytes - bytes
            }
            _ => {
                let start = self.constants.len().next_multiple_of(align as usize);
                self.constants.resize(start, 0);
                for value in values.split([',', ' ', '{', '}']).filter(|it| !it.is_empty()) {
                    self.constants
                        .extend(&number(value).expect("a number").to_le_bytes()[..size as usize]);
                }
                self.constants.resize(start + bytes as usize, 0);
                CONSTANTS + start as u64
            }
        };
        names.symbols.insert(name, address);
    }
}

impl<'a> Names<'a> {
    fn instruction(&mut self, text: &'a str, place: usize) -> Instruction {
        let guarded = text.strip_prefix('@').and_then(|text| text.split_once(' '));
        let text = guarded.map_or(text, |(_, rest)| rest.trim());
        let (operation, operands) = text.split_once(' ').unwrap_or((text, ""));
        let mut parts = operation.split('.');
        Instruction {
            guard: guarded.map(|(guard, _)| self.operand(guard, place)),
            name: parts.next().expect("a name").into(),
            types: parts.clone().filter_map(type_named).collect(),
            modifiers: parts.map(String::from).collect(),
            operands: self.list(operands, place),
        }
    }

    fn list(&mut self, text: &'a str, place: usize) -> Vec<Operand> {
        let mut is_in_vector = false;
        let parts = text.split(|character| {
            is_in_vector = (is_in_vector || character == '{') && character != '}';
            character == ',' && !is_in_vector
        });
        parts.map(str::trim).filter(|it| !it.is_empty()).map(|it| self.operand(it, place)).collect()
    }

    fn operand(&mut self, text: &'a str, place: usize) -> Operand {
        let specials =
            ["%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%globaltimer", "%clock", "__local"];
        if let Some(inside) = text.strip_prefix('{') {
            Operand::Vector(self.list(inside.trim_end_matches('}'), place))
        } else if let Some((low, high)) = text.split_once('|') {
            Operand::Vector(vec![self.operand(low, place), self.operand(high, place)])
        } else if let Some(inside) = text.strip_prefix('[') {
            let inside = inside.trim_end_matches(']');
            let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
            Operand::Address(self.operand(base, place).into(), number(offset).expect("an offset"))
        } else if let Some(places) = self.labels.get(text) {
            Operand::Number(*places.iter().find(|&&it| it > place).unwrap_or(&places[0]) as u64)
        } else if let Some(value) = number(text).or(self.symbols.get(text).copied()) {
            Operand::Number(value)
        } else if specials.iter().any(|it| text.starts_with(it)) {
            Operand::Special(text.into())
        } else {
            let count = self.registers.len();
            let index = *self.registers.entry(text.trim_start_matches('!')).or_insert(count);
            if text.starts_with('!') { Operand::Negated(index) } else { Operand::Register(index) }
        }
    }
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0f" | "0d", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse::<i128>().ok().map(|number| number as u64),
    }
}

fn type_named(name: &str) -> Option<Type> {
    let kind = name.chars().next().filter(|kind| "busfp".contains(*kind))?;
    let bits = if name == "pred" { 1 } else { name[1..].trim_end_matches("x2").parse().ok()? };
    Some(Type { kind, bits, is_pair: name.ends_with("x2") })
}
