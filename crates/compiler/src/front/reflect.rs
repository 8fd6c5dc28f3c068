//! Describes a kernel for the API, and lays out its launch block.

use anyhow::{Result, bail, ensure};
use ferrule_binary::abi::{LaunchHeader, MAX_ALIGN};
use ferrule_binary::program::{ArgInfo, ArgKind, KernelInfo, MAX_BLOCK_SIZE};

use super::usage::Usage;
use crate::llvm::{Layout, Type, Value};
use crate::spir;

/// The most bytes of private variables that one work-item may have.
const MAX_PRIVATE_BYTES: u64 = 64 << 20;

pub fn describe(kernel: Value, usage: &Usage, layout: Layout) -> Result<KernelInfo> {
    ensure!(
        usage.private_bytes <= MAX_PRIVATE_BYTES,
        "its private variables take {} bytes; the limit is {} MiB for each work-item",
        usage.private_bytes,
        MAX_PRIVATE_BYTES >> 20
    );
    let (args, block_size) = arguments(kernel, layout)?;
    let required_local_size = numbers(kernel, "reqd_work_group_size").try_into().ok();
    ensure!(
        required_local_size.is_none_or(|size: [u32; 3]| !size.contains(&0)),
        "its required work-group size is zero"
    );
    Ok(KernelInfo {
        name: kernel.name(),
        attributes: attributes(kernel),
        args,
        block_size,
        required_local_size,
        required_sub_group_size: numbers(kernel, "intel_reqd_sub_group_size").first().copied(),
        required_sub_group_count: numbers(kernel, spir::SUB_GROUP_COUNT).first().copied(),
        uniform_groups: kernel.string_attribute(spir::UNIFORM_GROUPS).is_some_and(|v| v == "true"),
        static_local_bytes: usage.local_bytes,
        private_bytes: usage.private_bytes,
        uses_printf: usage.printf,
        uses_assembly: usage.assembly,
        enqueues: usage.enqueues,
        is_debugged: kernel.string_attribute(spir::DEBUGGED).is_some(),
        is_block: spir::is_block(kernel),
    })
}

/// The arguments, and the size of the launch block that holds them.
fn arguments(kernel: Value, layout: Layout) -> Result<(Vec<ArgInfo>, u32)> {
    let columns = spir::ARGUMENT_COLUMNS.map(|column| kernel.function_metadata(column));
    let mut args = Vec::new();
    let mut end = size_of::<LaunchHeader>() as u64;
    for (index, param) in (0..).zip(kernel.params()) {
        let [name, type_name, base_type, qualifiers, access] = columns.each_ref().map(|column| {
            column.get(index as usize).map(|text| text.metadata_text()).unwrap_or_default()
        });
        let ty = kernel.param_pointee(index, "byval");
        let kind = match ty {
            Some(_) => ArgKind::Value,
            None if qualifiers.contains("pipe") => ArgKind::Pipe(spir::access_named(&access)),
            None if index == 0 && spir::is_block(kernel) => ArgKind::Global,
            None => match classify(param.ty(), &base_type, &access) {
                Some(kind) => kind,
                None => bail!("argument {index} '{name}' has the unsupported type '{type_name}'"),
            },
        };
        let ty = ty.unwrap_or(param.ty());
        let (size, align) = match kind.fixed_size() {
            Some(size) => (size.into(), size.min(8)),
            None => (layout.size(ty), layout.align(ty).max(kernel.param_align(index))),
        };
        let offset = end.next_multiple_of(align.clamp(4, MAX_ALIGN).into());
        end = offset.saturating_add(size);
        ensure!(
            end <= MAX_BLOCK_SIZE.into(),
            "its arguments take more than {} KiB",
            MAX_BLOCK_SIZE >> 10
        );
        args.push(ArgInfo {
            kind,
            offset: offset as u32,
            size: size as u32,
            name,
            type_name,
            is_const: qualifiers.contains("const"),
            is_restrict: qualifiers.contains("restrict"),
            is_volatile: qualifiers.contains("volatile"),
        });
    }
    Ok((args, end.next_multiple_of(8) as u32))
}

fn classify(ty: Type, base_type: &str, access: &str) -> Option<ArgKind> {
    if !ty.is_ptr() {
        return Some(ArgKind::Value);
    }
    match ty.address_space() {
        spir::GLOBAL => Some(ArgKind::Global),
        spir::CONSTANT => Some(ArgKind::Constant),
        spir::LOCAL => Some(ArgKind::Local),
        spir::PRIVATE if base_type == "sampler_t" => Some(ArgKind::Sampler),
        spir::PRIVATE if base_type == "queue_t" => Some(ArgKind::Queue),
        spir::PRIVATE => {
            Some(ArgKind::Image(spir::image_type_named(base_type)?, spir::access_named(access)))
        }
        _ => None,
    }
}

fn numbers(kernel: Value, attribute: &str) -> Vec<u32> {
    let items = kernel.function_metadata(attribute);
    items.into_iter().filter_map(|item| item.as_uint()?.try_into().ok()).collect()
}

/// `CL_KERNEL_ATTRIBUTES`.
fn attributes(kernel: Value) -> String {
    let mut found = Vec::new();
    for name in ["reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size"] {
        let values: Vec<_> = numbers(kernel, name).iter().map(u32::to_string).collect();
        if !values.is_empty() {
            found.push(format!("{name}({})", values.join(",")));
        }
    }
    if let [sample, signed] = kernel.function_metadata("vec_type_hint")[..] {
        found.push(format!(
            "vec_type_hint({})",
            spir::number_type_name(sample.ty(), !signed.is_zero())
        ));
    }
    found.join(" ")
}
