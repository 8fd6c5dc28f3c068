//! Types. IR forgets what pointers point to and what kind an image is, so those are kept here.

use std::rc::Rc;

use anyhow::{Context as _, Result, bail, ensure};
use ferrule_binary::program::{Access, ImageType};
use rspirv::spirv::{Decoration, Dim, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::Reader;
use super::instruction::{Id, Instruction};
use crate::llvm::{Layout, Type};
use crate::spir;

/// SPIR-V's own limit on nesting.
const MAX_DEPTH: u32 = 255;
/// The most types in the tree of one type. Sharing could otherwise make that exponential.
const MAX_WEIGHT: u64 = 1 << 16;
const MAX_BYTES: u64 = 1 << 40;

pub const QUEUE: &str = "ocl_queue";

#[derive(Clone)]
pub enum Shape {
    /// Void, or an opaque struct.
    Unsized,
    /// A boolean, an integer or a float.
    Scalar,
    /// A vector or an array, with its element and length.
    Sequence(Id, u64),
    Struct {
        members: Rc<[Id]>,
        is_packed: bool,
    },
    /// With its pointee, which is 0 after only a forward declaration.
    Pointer(Id),
    /// The result, then the parameters.
    Function(Rc<[Id]>),
    Image(ImageType, Access),
    /// With its image type. In IR it is a pair of an image and a sampler.
    SampledImage(Id),
    Sampler,
    Event,
    Pipe(Access),
    /// A queue, an event of the device, or a reservation in a pipe; with its name in mangled symbols.
    Handle(&'static str),
}

struct Entry {
    ir: Type,
    shape: Shape,
    depth: u32,
    weight: u64,
    holds_packed: bool,
}

pub struct Types {
    pub layout: Layout,
    entries: FxHashMap<Id, Entry>,
}

impl Types {
    pub fn new(layout: Layout) -> Self {
        Self { layout, entries: FxHashMap::default() }
    }

    fn entry(&self, id: Id) -> Result<&Entry> {
        self.entries.get(&id).with_context(|| format!("%{id} is not a type"))
    }

    pub fn shape(&self, id: Id) -> Result<Shape> {
        Ok(self.entry(id)?.shape.clone())
    }

    pub fn ir(&self, id: Id) -> Result<Type> {
        Ok(self.entry(id)?.ir)
    }

    /// A type that values can have.
    pub fn sized(&self, id: Id) -> Result<Type> {
        let entry = self.entry(id)?;
        ensure!(!matches!(entry.shape, Shape::Unsized | Shape::Function(_)), "%{id} has no size");
        Ok(entry.ir)
    }

    pub fn pointee(&self, pointer: Id) -> Result<Id> {
        let Shape::Pointer(pointee) = self.shape(pointer)? else {
            bail!("%{pointer} is no pointer")
        };
        Ok(pointee)
    }

    /// Whether the type is or contains a packed struct.
    pub fn holds_packed(&self, id: Id) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.holds_packed)
    }

    /// The type of a composite's part.
    pub fn part(&self, composite: Id, index: u64) -> Result<Id> {
        match self.shape(composite)? {
            Shape::Sequence(element, length) => (index < length).then_some(element),
            Shape::Struct { members, .. } => members.get(index as usize).copied(),
            _ => None,
        }
        .with_context(|| format!("%{composite} has no part {index}"))
    }

    fn add(&mut self, id: Id, ir: Type, shape: Shape) -> Result<()> {
        let parts = match &shape {
            Shape::Sequence(element, _) => std::slice::from_ref(element),
            Shape::Struct { members, .. } => members,
            _ => &[],
        };
        let (mut depth, mut weight) = (0, 1);
        let mut holds_packed = matches!(shape, Shape::Struct { is_packed: true, .. });
        for &part in parts {
            depth = depth.max(self.entry(part)?.depth + 1);
            weight += self.entry(part)?.weight;
            holds_packed |= self.entry(part)?.holds_packed;
        }
        ensure!(depth <= MAX_DEPTH && weight <= MAX_WEIGHT, "the type is too complex");
        ensure!(parts.is_empty() || self.layout.size(ir) <= MAX_BYTES, "the type is too large");
        // Only a pointer is declared twice: ahead of its pointee, and then in full.
        let earlier = self.entries.insert(id, Entry { ir, shape, depth, weight, holds_packed });
        let completes =
            |earlier: Entry| matches!(earlier.shape, Shape::Pointer(0)) && earlier.ir == ir;
        ensure!(earlier.is_none_or(completes), "it contradicts an earlier declaration");
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn declare_type(&mut self, instruction: &Instruction) -> Result<()> {
        let handle = Type::ptr(spir::PRIVATE);
        let types = &self.types;
        let sized_list =
            |ids: &[Id]| ids.iter().map(|&id| types.sized(id)).collect::<Result<Vec<_>>>();
        let (ir, shape) = match (instruction.op, instruction.operands) {
            (Op::TypeVoid | Op::TypeOpaque, _) => (Type::void(), Shape::Unsized),
            (Op::TypeBool, _) => (Type::i1(), Shape::Scalar),
            (Op::TypeInt, &[bits @ 2..=64, _]) => (Type::int(bits), Shape::Scalar),
            (Op::TypeFloat, [16]) => (Type::f16(), Shape::Scalar),
            (Op::TypeFloat, [32]) => (Type::f32(), Shape::Scalar),
            (Op::TypeFloat, [64]) => (Type::f64(), Shape::Scalar),
            (Op::TypeVector, &[element, lanes @ (2 | 3 | 4 | 8 | 16)]) => {
                ensure!(matches!(types.shape(element)?, Shape::Scalar), "its element is no scalar");
                (types.ir(element)?.vector(lanes), Shape::Sequence(element, lanes.into()))
            }
            (Op::TypeArray, &[element, length]) => {
                let (ir, length) = (types.sized(element)?, self.literal(length)?);
                let bytes = self.types.layout.size(ir).max(1).saturating_mul(length);
                ensure!(bytes <= MAX_BYTES, "the type is too large");
                (ir.array(length), Shape::Sequence(element, length))
            }
            (Op::TypeStruct, members) => {
                let is_packed = self.notes.has(instruction.id, Decoration::CPacked);
                let ir = Type::structure(&sized_list(members)?, is_packed);
                (ir, Shape::Struct { members: members.into(), is_packed })
            }
            (Op::TypePointer, &[class, pointee]) => {
                types.shape(pointee)?;
                (Type::ptr(address_space(class)?), Shape::Pointer(pointee))
            }
            (Op::TypeForwardPointer, &[id, class]) => {
                return self.types.add(id, Type::ptr(address_space(class)?), Shape::Pointer(0));
            }
            (Op::TypeFunction, all @ [result, params @ ..]) => {
                let is_void = types.ir(*result)?.is_void();
                let result = if is_void { Type::void() } else { types.sized(*result)? };
                (Type::function(result, &sized_list(params)?), Shape::Function(all.into()))
            }
            (Op::TypeImage, &[_, dim, depth, arrayed, 0, _, _, ref access @ ..]) => {
                let access = access_of(access.first().copied().unwrap_or(0));
                (handle, Shape::Image(image_type(dim, depth == 1, arrayed == 1)?, access))
            }
            (Op::TypeSampledImage, &[image]) => {
                (Type::structure(&[handle; 2], false), Shape::SampledImage(image))
            }
            (Op::TypeSampler, _) => (handle, Shape::Sampler),
            (Op::TypeEvent, _) => (handle, Shape::Event),
            (Op::TypePipe, &[access]) => (handle, Shape::Pipe(access_of(access))),
            (Op::TypeReserveId, _) => (handle, Shape::Handle("ocl_reserveid")),
            (Op::TypeDeviceEvent, _) => (handle, Shape::Handle("ocl_clkevent")),
            (Op::TypeQueue, _) => (handle, Shape::Handle(QUEUE)),
            _ => bail!("this type is not supported"),
        };
        self.types.add(instruction.id, ir, shape)
    }
}

fn access_of(qualifier: u32) -> Access {
    match qualifier {
        1 => Access::WriteOnly,
        2 => Access::ReadWrite,
        _ => Access::ReadOnly,
    }
}

fn address_space(class: u32) -> Result<u32> {
    Ok(match StorageClass::from_u32(class) {
        Some(StorageClass::Function | StorageClass::Input) => spir::PRIVATE,
        Some(
            StorageClass::CrossWorkgroup
            | StorageClass::DeviceOnlyALTERA
            | StorageClass::HostOnlyALTERA,
        ) => spir::GLOBAL,
        Some(StorageClass::UniformConstant) => spir::CONSTANT,
        Some(StorageClass::Workgroup) => spir::LOCAL,
        Some(StorageClass::Generic) => spir::GENERIC,
        _ => bail!("storage class {class} is not supported"),
    })
}

fn image_type(dim: u32, is_depth: bool, is_array: bool) -> Result<ImageType> {
    Ok(match (Dim::from_u32(dim), is_depth, is_array) {
        (Some(Dim::Dim1D), false, false) => ImageType::D1,
        (Some(Dim::Dim1D), false, true) => ImageType::D1Array,
        (Some(Dim::DimBuffer), false, false) => ImageType::D1Buffer,
        (Some(Dim::Dim2D), false, false) => ImageType::D2,
        (Some(Dim::Dim2D), false, true) => ImageType::D2Array,
        (Some(Dim::Dim2D), true, false) => ImageType::D2Depth,
        (Some(Dim::Dim2D), true, true) => ImageType::D2ArrayDepth,
        (Some(Dim::Dim3D), false, false) => ImageType::D3,
        _ => bail!("OpenCL has no such image"),
    })
}

/// Integers or vectors of them; booleans are not.
pub fn is_integers(ty: Type) -> bool {
    ty.scalar().is_int() && !is_booleans(ty)
}

pub fn is_floats(ty: Type) -> bool {
    ty.scalar().is_float()
}

pub fn is_booleans(ty: Type) -> bool {
    ty.scalar() == Type::i1()
}

pub fn is_numbers(ty: Type) -> bool {
    is_integers(ty) || is_floats(ty)
}
