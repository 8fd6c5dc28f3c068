//! The compiled library: the IR text of every symbol, sorted by name. `build/builtins.rs` gives the
//! format, and `build/symbols.rs` what a symbol's text may contain.

static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/builtins.ll"));
static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtins.index"));

/// A function's definition or declaration, or a variable.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static str,
    pub text: &'static str,
}

impl Symbol {
    pub fn is_function_definition(self) -> bool {
        self.text.starts_with("define")
    }

    /// The IR type that this function returns.
    pub fn result_type(self) -> &'static str {
        let head = self.text.split(" @").next().unwrap_or_default();
        let start = head.find('<').or(head.rfind("ptr")).or(head.rfind(' ')).unwrap_or(0);
        head[start..].trim()
    }
}

pub fn find(name: &str) -> Option<Symbol> {
    starting_with(name).next().filter(|symbol| symbol.name == name)
}

pub fn starting_with(prefix: &str) -> impl Iterator<Item = Symbol> {
    let count = INDEX.len() / 8;
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if field(2 * middle) < prefix {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    (low..count)
        .map(|place| Symbol { name: field(2 * place), text: field(2 * place + 1) })
        .take_while(move |symbol| symbol.name.starts_with(prefix))
}

/// The symbols that `text` names, its own among them. Intrinsics need no declaration and are left out.
pub fn references(text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.';
    text.split('@')
        .skip(1)
        .filter_map(move |rest| rest.split(ends_name).next())
        .filter(|name| !name.starts_with("llvm."))
}

fn field(place: usize) -> &'static str {
    let offset = |place: usize| u32::from_le_bytes(INDEX.as_chunks().0[place]) as usize;
    &TEXT[offset(place)..offset(place + 1)]
}
