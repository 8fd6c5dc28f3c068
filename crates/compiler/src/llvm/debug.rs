//! Debug information: source locations, and the descriptions of functions, variables and types.

use std::ptr::null_mut;

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::{LLVMDIBuilderRef, LLVMMetadataRef};
use llvm_sys::{LLVMDbgRecordKind, LLVMModuleFlagBehavior};

use super::{Builder, Context, Layout, Module, Type, Value, ffi};

// From the DWARF standard.
const DEREFERENCE: u64 = 0x06;
const ADD_CONSTANT: u64 = 0x23;
const BOOLEAN: u32 = 2;
const FLOAT: u32 = 4;
const SIGNED: u32 = 5;
const UNSIGNED: u32 = 7;

/// Deeper parts of a type are shown as bytes.
const MAX_TYPE_DEPTH: u32 = 4;

/// A file, a scope, a variable or a type.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Node(LLVMMetadataRef);

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Location(LLVMMetadataRef);

/// Says that a variable of the source lies at an address.
pub struct Declaration {
    pub address: Value,
    pub variable: Node,
    pub location: Location,
}

fn as_value(node: LLVMMetadataRef) -> Value {
    Value(ffi!(LLVMMetadataAsValue(Context::raw(), node)))
}

fn as_node(value: Value) -> Node {
    Node(ffi!(LLVMValueAsMetadata(value.0)))
}

impl Node {
    pub fn file(self) -> Node {
        Node(ffi!(LLVMDIScopeGetFile(self.0)))
    }

    pub fn variable_name(self) -> String {
        Value::from_nullable(as_value(self.0).operand(1).0)
            .map(Value::metadata_text)
            .unwrap_or_default()
    }

    /// The function around a scope.
    pub fn function(self) -> Node {
        match ffi!(LLVMGetMetadataKind(self.0)) {
            LLVMMetadataKind::LLVMDISubprogramMetadataKind => self,
            _ => as_node(as_value(self.0).operand(1)).function(),
        }
    }
}

impl Location {
    pub fn new(line: u32, column: u32, scope: Node, inlined_at: Option<Self>) -> Self {
        let caller = inlined_at.map_or(null_mut(), |it| it.0);
        Self(ffi!(LLVMDIBuilderCreateDebugLocation(Context::raw(), line, column, scope.0, caller)))
    }

    pub fn scope(self) -> Node {
        Node(ffi!(LLVMDILocationGetScope(self.0)))
    }

    pub fn inlined_at(self) -> Option<Self> {
        Some(Self(ffi!(LLVMDILocationGetInlinedAt(self.0)))).filter(|it| !it.0.is_null())
    }

    /// The same place, with its outermost function inlined at `root`.
    pub fn below(self, root: Self) -> Self {
        let (line, column) = ffi!((LLVMDILocationGetLine(self.0), LLVMDILocationGetColumn(self.0)));
        Self::new(
            line,
            column,
            self.scope(),
            Some(self.inlined_at().map_or(root, |it| it.below(root))),
        )
    }
}

impl Value {
    pub fn location(self) -> Option<Location> {
        Some(Location(ffi!(LLVMInstructionGetDebugLoc(self.0)))).filter(|it| !it.0.is_null())
    }

    pub fn set_location(self, location: Option<Location>) {
        ffi!(LLVMInstructionSetDebugLoc(self.0, location.map_or(null_mut(), |it| it.0)));
    }

    /// Those that stand before an instruction.
    pub fn declarations(self) -> Vec<Declaration> {
        let records = super::walk(ffi!(LLVMGetFirstDbgRecord(self.0)), LLVMGetNextDbgRecord);
        let declaration = |record| {
            matches!(ffi!(LLVMDbgRecordGetKind(record)), LLVMDbgRecordKind::LLVMDbgRecordDeclare)
                .then_some(())?;
            Some(Declaration {
                address: Self::from_nullable(ffi!(LLVMDbgVariableRecordGetValue(record, 0)))?,
                variable: Node(ffi!(LLVMDbgVariableRecordGetVariable(record))),
                location: Location(ffi!(LLVMDbgRecordGetDebugLoc(record))),
            })
        };
        records.filter_map(declaration).collect()
    }

    /// The name and the type that the source gives a global variable.
    pub fn source_variable(self) -> Option<(String, Node)> {
        let variable = *self.function_metadata("dbg").first()?;
        let name = Self::from_nullable(variable.operand(1).0)?;
        Some((name.metadata_text(), as_node(Self::from_nullable(variable.operand(3).0)?)))
    }
}

impl Builder {
    /// For the instructions that are made from now on.
    pub fn set_location(&self, location: Option<Location>) {
        ffi!(LLVMSetCurrentDebugLocation2(self.0, location.map_or(null_mut(), |it| it.0)));
    }
}

/// Adds one unit to a module's debug information, which is complete when this is dropped.
pub struct DebugBuilder {
    raw: LLVMDIBuilderRef,
    layout: Layout,
}

impl DebugBuilder {
    pub fn new(module: &Module) -> Self {
        const VERSION: &str = "Debug Info Version";
        let (key, length) = (VERSION.as_ptr().cast(), VERSION.len());
        if ffi!(LLVMGetModuleFlag(module.0, key, length)).is_null() {
            let version = as_node(Value::i32(ffi!(LLVMDebugMetadataVersion())));
            let behaviour = LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
            ffi!(LLVMAddModuleFlag(module.0, behaviour, key, length, version.0));
        }
        Self { raw: ffi!(LLVMCreateDIBuilder(module.0)), layout: module.layout() }
    }

    pub fn file(&self, path: &str) -> Node {
        Node(ffi!(LLVMDIBuilderCreateFile(
            self.raw,
            path.as_ptr().cast(),
            path.len(),
            c"".as_ptr(),
            0
        )))
    }

    /// To be called once, before any function is described.
    pub fn start_unit(&self, file: Node) {
        let (language, none) =
            (LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageOpenCL, c"".as_ptr());
        let detail = LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull;
        #[rustfmt::skip]
        ffi!(LLVMDIBuilderCreateCompileUnit(
            self.raw, language, file.0, none, 0, 0, none, 0, 0, none, 0, detail, 0, 0, 0, none, 0, none, 0
        ));
    }

    /// Describes a function, and returns its scope.
    pub fn function(&self, function: Value, name: &str, file: Node, line: u32) -> Node {
        let ty = ffi!(LLVMDIBuilderCreateSubroutineType(
            self.raw,
            file.0,
            [null_mut()].as_mut_ptr(),
            1,
            0
        ));
        let (text, length) = (name.as_ptr().cast(), name.len());
        #[rustfmt::skip]
        let scope = ffi!(LLVMDIBuilderCreateFunction(
            self.raw, file.0, text, length, text, 0, file.0, line, ty, 0, 1, line, 0, 0
        ));
        ffi!(LLVMSetSubprogram(function.0, scope));
        Node(scope)
    }

    /// The part of a function that lies in another file.
    pub fn part_in(&self, function: Node, file: Node) -> Node {
        Node(ffi!(LLVMDIBuilderCreateLexicalBlockFile(self.raw, function.0, file.0, 0)))
    }

    pub fn variable(&self, scope: Node, name: &str, ty: Node) -> Node {
        let (text, file) = (name.as_ptr().cast(), scope.file());
        Node(ffi!(LLVMDIBuilderCreateAutoVariable(
            self.raw,
            scope.0,
            text,
            name.len(),
            file.0,
            0,
            ty.0,
            0,
            0,
            0
        )))
    }

    /// The variable lies where `address` leads: each step loads a pointer, and adds an offset to it.
    pub fn declare(&self, declaration: &Declaration, steps: &[u64], before: Value) {
        let Declaration { address, variable, location } = declaration;
        let mut words: Vec<_> =
            steps.iter().flat_map(|&offset| [DEREFERENCE, ADD_CONSTANT, offset]).collect();
        let path = ffi!(LLVMDIBuilderCreateExpression(self.raw, words.as_mut_ptr(), words.len()));
        ffi!(LLVMDIBuilderInsertDeclareRecordBefore(
            self.raw, address.0, variable.0, path, location.0, before.0
        ));
    }

    fn number(&self, name: &str, bits: u64, encoding: u32) -> Node {
        Node(ffi!(LLVMDIBuilderCreateBasicType(
            self.raw,
            name.as_ptr().cast(),
            name.len(),
            bits,
            encoding,
            0
        )))
    }

    fn array(&self, element: Node, length: u64, bits: u64) -> Node {
        let mut range = ffi!(LLVMDIBuilderGetOrCreateSubrange(self.raw, 0, length as i64));
        Node(ffi!(LLVMDIBuilderCreateArrayType(self.raw, bits, 0, element.0, &mut range, 1)))
    }

    /// `size_t[3]`
    pub fn id_type(&self) -> Node {
        self.array(self.number("size_t", 64, UNSIGNED), 3, 192)
    }

    pub fn pointer_type(&self, target: Option<Type>) -> Node {
        let target = target.map_or(null_mut(), |it| self.plain_type(it, 1).0);
        Node(ffi!(LLVMDIBuilderCreatePointerType(self.raw, target, 64, 0, 0, c"".as_ptr(), 0)))
    }

    /// As much as the IR tells: integers count as signed, and members are numbered.
    pub fn plain_type(&self, ty: Type, depth: u32) -> Node {
        let bits = self.layout.size(ty).saturating_mul(8);
        let part = |ty| self.plain_type(ty, depth + 1);
        match ty {
            _ if depth > MAX_TYPE_DEPTH => {
                self.array(self.number("uchar", 8, UNSIGNED), bits / 8, bits)
            }
            _ if ty.is_ptr() => self.pointer_type(None),
            _ if ty.is_vector() => self.array(part(ty.scalar()), ty.lanes().into(), bits),
            _ if ty.is_array() => self.array(part(ty.element()), ty.array_length(), bits),
            _ if ty.is_struct() => self.structure(ty, bits, &part),
            _ if ty == Type::i1() => self.number("bool", 8, BOOLEAN),
            _ => {
                let size = bits.ilog2().clamp(3, 6) as usize - 3;
                match ty.is_float() {
                    true => self.number(["", "half", "float", "double"][size], bits, FLOAT),
                    false => self.number(["char", "short", "int", "long"][size], bits, SIGNED),
                }
            }
        }
    }

    fn structure(&self, ty: Type, bits: u64, part: &dyn Fn(Type) -> Node) -> Node {
        const MAX_MEMBERS: usize = 16;
        let (none, empty) = (null_mut(), c"".as_ptr());
        let member = |(index, field): (u32, Type)| {
            let name = format!("m{index}");
            let [size, offset] = [self.layout.size(field), self.layout.field_offset(ty, index)]
                .map(|it| it.saturating_mul(8));
            let (text, ty) = (name.as_ptr().cast(), part(field).0);
            ffi!(LLVMDIBuilderCreateMemberType(
                self.raw,
                none,
                text,
                name.len(),
                none,
                0,
                size,
                0,
                offset,
                0,
                ty
            ))
        };
        let mut members: Vec<_> = (0..).zip(ty.fields()).take(MAX_MEMBERS).map(member).collect();
        let (list, count) = (members.as_mut_ptr(), members.len() as u32);
        #[rustfmt::skip]
        let made = ffi!(LLVMDIBuilderCreateStructType(
            self.raw, none, empty, 0, none, 0, bits, 0, 0, none, list, count, 0, none, empty, 0
        ));
        Node(made)
    }
}

impl Drop for DebugBuilder {
    fn drop(&mut self) {
        ffi!((LLVMDIBuilderFinalize(self.raw), LLVMDisposeDIBuilder(self.raw)));
    }
}
