//! Reading, writing and describing images.

use anyhow::{Result, bail, ensure};
use ferrule_binary::program::ImageType;
use rspirv::spirv::{ImageOperands, Op};

use super::builtin::{Argument, Sign, number};
use super::instruction::Instruction;
use super::types::{Shape, is_integers, is_numbers};
use super::{Operand, Reader};
use crate::library::mangling;
use crate::llvm::{Type, Value};
use crate::spir;

/// SPIR-V numbers channel orders and types from 0, and OpenCL from these.
const FIRST_CHANNEL_ORDER: u32 = 0x10b0;
const FIRST_CHANNEL_TYPE: u32 = 0x10d0;

/// The queries for an image's extents, the number of components in its coordinates, and the number
/// in its colours.
fn geometry(kind: ImageType) -> (&'static [&'static str], u32, u32) {
    match kind {
        ImageType::D1 | ImageType::D1Buffer => (&["width"], 1, 4),
        ImageType::D1Array => (&["width", "array_size"], 2, 4),
        ImageType::D2 => (&["width", "height"], 2, 4),
        ImageType::D2Depth => (&["width", "height"], 2, 1),
        ImageType::D2Array => (&["width", "height", "array_size"], 4, 4),
        ImageType::D2ArrayDepth => (&["width", "height", "array_size"], 4, 1),
        ImageType::D3 => (&["width", "height", "depth"], 4, 4),
    }
}

/// The built-in that reads or writes colours of this type, and the sign of their integers.
fn accessor(verb: &str, colour: Type, operands: &[u32]) -> (String, Sign) {
    let mask = ImageOperands::from_bits_retain(operands.first().copied().unwrap_or(0));
    match colour.scalar() {
        ty if ty == Type::f16() => (format!("{verb}_imageh"), Sign::Signed),
        ty if ty.is_float() => (format!("{verb}_imagef"), Sign::Signed),
        _ if mask.contains(ImageOperands::SIGN_EXTEND) => (format!("{verb}_imagei"), Sign::Signed),
        _ if mask.contains(ImageOperands::ZERO_EXTEND) => {
            (format!("{verb}_imageui"), Sign::Unsigned)
        }
        _ => (format!("__{verb}_image_any_sign"), Sign::Signed),
    }
}

impl Reader<'_> {
    pub(super) fn image(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        Ok(Some(match instruction.op {
            Op::SampledImage => {
                let handle = Type::ptr(spir::PRIVATE);
                let both = [
                    self.value_of(instruction, 0, handle)?,
                    self.value_of(instruction, 1, handle)?,
                ];
                self.assemble(Type::structure(&[handle; 2], false), &both)
            }
            Op::Image => self.image_operand(instruction)?.1[0].value,
            Op::ImageRead | Op::ImageSampleExplicitLod => self.read_image(instruction)?,
            Op::ImageWrite => self.write_image(instruction)?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(instruction)?,
            Op::ImageQueryLevels => {
                let image = self.image_operand(instruction)?.1;
                self.builtin("get_image_num_mip_levels", &image, Type::i32())?
            }
            Op::ImageQueryOrder => self.image_format(instruction, "order", FIRST_CHANNEL_ORDER)?,
            Op::ImageQueryFormat => {
                self.image_format(instruction, "data_type", FIRST_CHANNEL_TYPE)?
            }
            _ => return Ok(None),
        }))
    }

    /// The first operand: its kind, and the image with its sampler if it has one.
    fn image_operand(&mut self, instruction: &Instruction) -> Result<(ImageType, Vec<Argument>)> {
        let mut image = self.operand(instruction, 0)?;
        let mut sampler = None;
        if let Shape::SampledImage(ty) = self.types.shape(image.ty)? {
            let value = self.extract(image.value, 1);
            sampler = Some(Argument { value, ty: mangling::Type::Named("ocl_sampler") });
            image = Operand { value: self.extract(image.value, 0), ty, ..image };
        }
        let Shape::Image(kind, _) = self.types.shape(image.ty)? else { bail!("it has no image") };
        Ok((kind, [self.pass(image, Sign::Signed)?].into_iter().chain(sampler).collect()))
    }

    /// The arguments that name a pixel, and the number of components in a colour.
    fn pixel(&mut self, instruction: &Instruction) -> Result<(Vec<Argument>, u32)> {
        let (kind, mut args) = self.image_operand(instruction)?;
        let (_, coordinates, components) = geometry(kind);
        let at = self.value_if(instruction, 1, is_numbers)?;
        args.push(number(self.resize_vector(at, coordinates), Sign::Signed)?);
        Ok((args, components))
    }

    /// The level or the gradients among the image operands, which begin at `index`. Level 0 needs none.
    fn level_of_detail(
        &mut self,
        instruction: &Instruction,
        index: usize,
    ) -> Result<Vec<Argument>> {
        let mask = ImageOperands::from_bits_retain(instruction.word(index).unwrap_or(0));
        let count = match mask {
            _ if mask.contains(ImageOperands::GRAD) => 2,
            _ if mask.contains(ImageOperands::LOD) => {
                usize::from(!self.value(instruction, index + 1)?.is_zero())
            }
            _ => 0,
        };
        let argument = |place| {
            let value = self.value_if(instruction, index + place, is_numbers)?;
            number(
                if value.ty().lanes() == 3 { self.resize_vector(value, 4) } else { value },
                Sign::Signed,
            )
        };
        (1..=count).map(argument).collect()
    }

    fn read_image(&mut self, instruction: &Instruction) -> Result<Value> {
        let ((mut args, components), ty) =
            (self.pixel(instruction)?, self.result_type(instruction)?);
        args.extend(self.level_of_detail(instruction, 2)?);
        ensure!(is_numbers(ty), "its result type is wrong");
        let colour = if components == 1 { ty.scalar() } else { ty.scalar().vector(components) };
        let colour = self.builtin(&accessor("read", ty, instruction.rest(2)).0, &args, colour)?;
        Ok(self.resize_vector(colour, ty.lanes()))
    }

    fn write_image(&mut self, instruction: &Instruction) -> Result<Value> {
        let (mut args, components) = self.pixel(instruction)?;
        args.extend(self.level_of_detail(instruction, 3)?);
        let colour = self.value_if(instruction, 2, is_numbers)?;
        let (name, sign) = accessor("write", colour.ty(), instruction.rest(3));
        args.push(number(self.resize_vector(colour, components), sign)?);
        self.builtin(&name, &args, Type::void())
    }

    fn image_size(&mut self, instruction: &Instruction) -> Result<Value> {
        let ((kind, image), ty) =
            (self.image_operand(instruction)?, self.result_type(instruction)?);
        let extents = geometry(kind).0;
        ensure!(
            is_integers(ty) && ty.lanes() as usize == extents.len(),
            "its result type is wrong"
        );
        let level = match instruction.op {
            Op::ImageQuerySizeLod => Some(self.integer(instruction, 1, Type::i32())?),
            _ => None,
        };
        let query = |&extent: &&str| {
            let natural = if extent == "array_size" { Type::i64() } else { Type::i32() };
            let mut size = self.builtin(&format!("get_image_{extent}"), &image, natural)?;
            if let Some(level) = level.filter(|level| !level.is_zero() && extent != "array_size") {
                let halved = self.builder.lshr(size, self.builder.and(level, Value::i32(31)));
                size = self.builder.intrinsic("umax", &[natural], &[halved, Value::i32(1)]);
            }
            Ok(self.builder.resize_unsigned(size, ty.scalar()))
        };
        let sizes = extents.iter().map(query).collect::<Result<Vec<_>>>()?;
        Ok(if ty.is_vector() { self.assemble(ty, &sizes) } else { sizes[0] })
    }

    fn image_format(&mut self, instruction: &Instruction, part: &str, first: u32) -> Result<Value> {
        let image = self.image_operand(instruction)?.1;
        let code = self.builtin(&format!("get_image_channel_{part}"), &image, Type::i32())?;
        Ok(self.builder.sub(code, Value::i32(first)))
    }
}
