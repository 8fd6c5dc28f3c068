//! Makes the overloads that the library's sources leave out from those they define.
//!
//! - A pointer to any address space is passed to a `generic` parameter.
//! - An opaque type is passed to a pointer to the struct of its name, without the access suffix:
//!   `ocl_image2d_ro` to `struct ocl_image2d*`.
//! - Vectors are passed to scalar parameters a component at a time, and pointers to vectors receive
//!   what the scalar function stores. `convert_int4` uses `convert_int`. Where the vector form of
//!   `f` means something else than the scalar form, the sources define `__component_f`.

use super::archive::{self, Symbol};
use super::mangling::{self, Scalar, Signature, Type, space};

/// Above this many instructions in all, components are computed in a loop.
const UNROLL_LIMIT: usize = 400;

pub struct Overload<'a> {
    name: &'a str,
    callee: Symbol,
    operands: Vec<Operand>,
    /// The number of components, if the callee is called for each.
    width: Option<u32>,
}

/// One parameter's IR type, and how it reaches the callee.
struct Operand {
    ty: String,
    passing: Passing,
}

enum Passing {
    Whole,
    ToGeneric,
    Components(Scalar, u32),
    /// A pointer to a vector, whose components the callee stores.
    Output(Scalar, u32),
}

impl<'a> Overload<'a> {
    pub fn resolve(name: &'a str) -> Option<Self> {
        let wanted = mangling::demangle(name)?;
        let scalar_name = match wanted.name.strip_prefix("convert_") {
            Some(_) => wanted.name.replace(|c: char| c.is_ascii_digit(), ""),
            None => wanted.name.to_owned(),
        };
        Self::among(name, &wanted, &format!("__component_{scalar_name}"))
            .filter(|overload| overload.width.is_some())
            .or_else(|| Self::among(name, &wanted, &scalar_name))
    }

    /// The overload of `family` that takes the most operands unchanged.
    fn among(name: &'a str, wanted: &Signature, family: &str) -> Option<Self> {
        archive::starting_with(&mangling::overload_prefix(family))
            .filter(|symbol| symbol.is_function_definition())
            .filter_map(|callee| Self::adapt(name, wanted, callee))
            .min_by_key(|overload| {
                let changed =
                    overload.operands.iter().filter(|o| !matches!(o.passing, Passing::Whole));
                (overload.width, changed.count())
            })
    }

    fn adapt(name: &'a str, wanted: &Signature, callee: Symbol) -> Option<Self> {
        let offered = mangling::demangle(callee.name)?.parameters;
        if offered.len() != wanted.parameters.len() {
            return None;
        }
        let pairs = wanted.parameters.iter().zip(&offered);
        let operands: Vec<_> = pairs
            .map(|(wanted, offered)| {
                passing(wanted, offered).map(|passing| Operand { ty: ir_type(wanted), passing })
            })
            .collect::<Option<_>>()?;
        let mut widths = operands.iter().filter_map(|operand| match operand.passing {
            Passing::Components(_, width) | Passing::Output(_, width) => Some(width),
            Passing::Whole | Passing::ToGeneric => None,
        });
        let width = widths.next();
        let gives_scalar = !callee.result_type().starts_with(['<', 'v', 'p']);
        let fits = widths.all(|other| Some(other) == width) && (width.is_none() || gives_scalar);
        fits.then_some(Self { name, callee, operands, width })
    }

    /// The function's definition, as the archive would hold it.
    pub fn text(&self) -> String {
        let scalar = self.callee.result_type();
        let result = self.width.map_or(scalar.to_owned(), |width| format!("<{width} x {scalar}>"));
        let parameters: Vec<_> = self.each().map(|(i, ty, _)| format!("{ty} %a{i}")).collect();
        let mut lines = vec![
            format!(
                "define spir_func {result} @{}({}) convergent nounwind {{",
                self.name,
                parameters.join(", ")
            ),
            "start:".to_owned(),
        ];
        for (i, ty, passing) in self.each() {
            match *passing {
                Passing::ToGeneric => {
                    lines.push(format!("%p{i} = addrspacecast {ty} %a{i} to ptr addrspace(4)"));
                }
                Passing::Output(scalar, _) => {
                    lines.push(format!("%t{i} = alloca {}", scalar.ir()));
                    lines.push(format!("%p{i} = addrspacecast ptr %t{i} to ptr addrspace(4)"));
                }
                Passing::Whole | Passing::Components(..) => {}
            }
        }
        match self.width {
            None if scalar == "void" => lines.push(self.call(0)),
            None => lines.push(format!("%r.end = {}", self.call(0))),
            Some(width) if inlined_size(self.callee) * width as usize <= UNROLL_LIMIT => {
                self.write_unrolled(width, &mut lines);
            }
            Some(width) => self.write_loop(width, &mut lines),
        }
        for (i, ty, passing) in self.each() {
            if let Passing::Output(scalar, width) = passing {
                lines.push(format!("store <{width} x {}> %o{i}.end, {ty} %a{i}", scalar.ir()));
            }
        }
        let value = if scalar == "void" { "" } else { "%r.end" };
        lines.join("\n") + &format!("\nret {result} {value}\n}}\n")
    }

    fn write_unrolled(&self, width: u32, lines: &mut Vec<String>) {
        for component in 0..width {
            self.write_component(component, "a", lines);
            for (name, ty) in self.results() {
                let before = match component.checked_sub(1) {
                    Some(last) => format!("%{name}.{last}"),
                    None => "poison".to_owned(),
                };
                let after = if component + 1 == width { "end" } else { &component.to_string() };
                lines.push(format!(
                    "%{name}.{after} = insertelement <{width} x {ty}> {before}, \
                     {ty} %{name}.c{component}, i32 {component}"
                ));
            }
        }
    }

    /// Each pass works on component 0 and then rotates every vector, so that no index varies.
    fn write_loop(&self, width: u32, lines: &mut Vec<String>) {
        let mask: Vec<_> = (1..=width).map(|i| format!("i32 {}", i % width)).collect();
        let rotate = |ty: &str, value: String| {
            format!(
                "shufflevector {ty} %{value}, {ty} poison, <{width} x i32> <{}>",
                mask.join(", ")
            )
        };
        let inputs = || self.each().filter(|each| matches!(each.2, Passing::Components(..)));

        lines.push("br label %pass\npass:\n%n = phi i32 [0, %start], [%n.end, %pass]".to_owned());
        for (i, ty, _) in inputs() {
            lines.push(format!("%v{i} = phi {ty} [%a{i}, %start], [%v{i}.end, %pass]"));
        }
        for (name, ty) in self.results() {
            lines.push(format!(
                "%{name} = phi <{width} x {ty}> [zeroinitializer, %start], [%{name}.end, %pass]"
            ));
        }
        self.write_component(0, "v", lines);
        for (i, ty, _) in inputs() {
            lines.push(format!("%v{i}.end = {}", rotate(ty, format!("v{i}"))));
        }
        for (name, ty) in self.results() {
            let vector = format!("<{width} x {ty}>");
            lines.push(format!(
                "%{name}.0 = insertelement {vector} %{name}, {ty} %{name}.c0, i32 0"
            ));
            lines.push(format!("%{name}.end = {}", rotate(&vector, format!("{name}.0"))));
        }
        lines.push(format!("%n.end = add i32 %n, 1\n%done = icmp eq i32 %n.end, {width}"));
        lines.push("br i1 %done, label %end, label %pass, !llvm.loop !0\nend:".to_owned());
    }

    /// Computes one component of each result from the vectors whose names start with `source`.
    fn write_component(&self, component: u32, source: &str, lines: &mut Vec<String>) {
        for (i, ty, passing) in self.each() {
            if let Passing::Components(..) = passing {
                lines.push(format!(
                    "%a{i}.c{component} = extractelement {ty} %{source}{i}, i32 {component}"
                ));
            }
        }
        lines.push(format!("%r.c{component} = {}", self.call(component)));
        for (i, _, passing) in self.each() {
            if let Passing::Output(scalar, ..) = passing {
                lines.push(format!("%o{i}.c{component} = load {}, ptr %t{i}", scalar.ir()));
            }
        }
    }

    fn call(&self, component: u32) -> String {
        let arguments: Vec<_> = self
            .each()
            .map(|(i, ty, passing)| match *passing {
                Passing::Whole => format!("{ty} %a{i}"),
                Passing::ToGeneric | Passing::Output(..) => format!("ptr addrspace(4) %p{i}"),
                Passing::Components(scalar, _) => format!("{} %a{i}.c{component}", scalar.ir()),
            })
            .collect();
        let callee = self.callee;
        format!(
            "call spir_func {} @{}({})",
            callee.result_type(),
            callee.name,
            arguments.join(", ")
        )
    }

    /// The name and component type of the return value and of each output.
    fn results(&self) -> impl Iterator<Item = (String, &'static str)> {
        let outputs = self.each().filter_map(|(i, _, passing)| match passing {
            Passing::Output(scalar, ..) => Some((format!("o{i}"), scalar.ir())),
            _ => None,
        });
        outputs.chain([("r".to_owned(), self.callee.result_type())])
    }

    fn each(&self) -> impl Iterator<Item = (usize, &str, &Passing)> {
        self.operands.iter().enumerate().map(|(i, operand)| (i, &*operand.ty, &operand.passing))
    }
}

fn passing(wanted: &Type, offered: &Type) -> Option<Passing> {
    match (wanted, offered) {
        _ if wanted == offered => Some(Passing::Whole),
        (&Type::Vector(scalar, width), &Type::Scalar(component)) if scalar == component => {
            Some(Passing::Components(scalar, width))
        }
        (Type::Named(opaque), Type::Pointer(_, target)) => {
            let name = ["_ro", "_wo", "_rw"].iter().find_map(|access| opaque.strip_suffix(access));
            (**target == Type::Named(name.unwrap_or(opaque))).then_some(Passing::Whole)
        }
        (Type::Pointer(from, wanted), Type::Pointer(to, offered)) => {
            match (&**wanted, &**offered) {
                _ if wanted == offered && from.space == to.space => Some(Passing::Whole),
                _ if to.space != space::GENERIC => None,
                _ if wanted == offered => Some(Passing::ToGeneric),
                (&Type::Vector(scalar, width), &Type::Scalar(component)) if scalar == component => {
                    Some(Passing::Output(scalar, width))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn ir_type(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) | Type::Atomic(scalar) => scalar.ir().to_owned(),
        Type::Vector(scalar, width) => format!("<{width} x {}>", scalar.ir()),
        Type::Named(name) if name.starts_with("ocl_") => "ptr".to_owned(),
        Type::Named(_enumeration) => "i32".to_owned(),
        Type::Pointer(qualifiers, _) => format!("ptr addrspace({})", qualifiers.space),
    }
}

/// About how many instructions a call of `function` turns into.
fn inlined_size(function: Symbol) -> usize {
    let Some((header, body)) = function.text.split_once('\n') else { return 0 };
    if header.contains("noinline") {
        return 1;
    }
    let callees = archive::references(body).filter_map(archive::find).map(inlined_size);
    // A call gives way to the callee's body, without its `ret` and closing brace.
    body.lines().count().saturating_sub(2)
        + callees.map(|size| size.saturating_sub(1)).sum::<usize>()
}
