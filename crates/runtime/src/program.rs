//! Program objects: where each came from, and what has been built of it for each device.

mod build;
mod installed;

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrule_binary::container::{self, Saved};
use ferrule_binary::program::{Module, ModuleKind};
use ferrule_binary::spirv::Outline;

pub use self::installed::{InstalledExecutable, LoadedKernel};
use crate::cl::*;
use crate::compiler::compiler;
use crate::context::{Context, Member};
pub use crate::executable::Executable;
use crate::object::{Header, Kind};
use crate::platform::LogicalDevice;
use crate::sync::Mutex;
use crate::{Result, bail, ensure, error, object, variants};

#[repr(C)]
pub struct Program {
    header: Header,
    pub context: Arc<Context>,
    pub origin: Origin,
    /// The indices of its devices among the context's members.
    members: Vec<usize>,
    state: Mutex<State>,
}

object!(Program, Program, _cl_program, CL_INVALID_PROGRAM);

pub enum Origin {
    Source(Vec<u8>),
    Spirv(Vec<u8>, Outline),
    /// One for each device.
    Binaries(Vec<Product>),
    Link,
}

struct State {
    /// One for each device.
    builds: Vec<DeviceBuild>,
    spec_constants: BTreeMap<u32, u64>,
    attached_kernels: usize,
}

/// The outcome of the last build, compilation or link for one device.
#[derive(Clone)]
pub struct DeviceBuild {
    /// A `cl_build_status`.
    pub status: i32,
    pub options: Vec<u8>,
    pub log: String,
    pub product: Option<Product>,
    /// Kept from the first request on, since its size and its bytes are asked for separately.
    binary: Option<Arc<Vec<u8>>>,
}

#[derive(Clone)]
pub enum Product {
    /// An object or a library.
    Unlinked(Arc<Module>),
    Executable(Arc<InstalledExecutable>),
    /// The portable IR of an executable that another build of the compiler saved.
    Foreign(Arc<Vec<u8>>),
}

impl Product {
    /// Opens a saved binary.
    pub fn load(binary: &[u8]) -> Result<Self> {
        match container::load(binary, compiler().id()) {
            Ok(Saved::Native { module, codes }) if module.kind == ModuleKind::Executable => {
                Ok(Self::install(Arc::new(Executable::new(module, codes))))
            }
            Ok(Saved::Native { module, .. }) => Ok(Self::Unlinked(Arc::new(module))),
            Ok(Saved::Foreign(ir)) => Ok(Self::Foreign(Arc::new(ir))),
            Err(invalid) => bail!(CL_INVALID_BINARY, "{invalid}"),
        }
    }

    fn install(executable: Arc<Executable>) -> Self {
        Self::Executable(Arc::new(InstalledExecutable::new(executable)))
    }

    pub fn kind(&self) -> ModuleKind {
        match self {
            Self::Unlinked(module) => module.kind,
            Self::Executable(_) | Self::Foreign(_) => ModuleKind::Executable,
        }
    }

    fn save(&self, device: &LogicalDevice) -> Vec<u8> {
        match self {
            Self::Unlinked(module) => container::save(module, &[], compiler().id()),
            Self::Executable(installed) => {
                variants::anticipate(&installed.executable, device.info());
                installed.executable.save()
            }
            Self::Foreign(ir) => {
                let module = Module::unlinked(ModuleKind::Executable, ir.to_vec());
                container::save(&module, &[], &Default::default())
            }
        }
    }
}

impl DeviceBuild {
    fn new(status: i32, product: Option<Product>) -> Self {
        Self { status, options: Vec::new(), log: String::new(), product, binary: None }
    }

    /// What kernels can be made from.
    pub fn installed(&self) -> Option<&Arc<InstalledExecutable>> {
        match &self.product {
            Some(Product::Executable(installed)) if self.status == CL_BUILD_SUCCESS => {
                Some(installed)
            }
            _ => None,
        }
    }
}

impl Program {
    pub fn from_source(context: &Arc<Context>, mut source: Vec<u8>) -> Arc<Self> {
        // Applications often count a string's closing zero in its length.
        if source.contains(&0) {
            source.retain(|&byte| byte != 0);
        }
        Self::new(context, (0..context.members().len()).collect(), Origin::Source(source))
    }

    pub fn from_spirv(context: &Arc<Context>, bytes: &[u8]) -> Result<Arc<Self>> {
        let outline = Outline::read(bytes).map_err(|why| error!(CL_INVALID_VALUE, "{why}"))?;
        let members = (0..context.members().len()).collect();
        Ok(Self::new(context, members, Origin::Spirv(bytes.to_vec(), outline)))
    }

    pub fn from_binaries(context: &Arc<Context>, binaries: Vec<(&Member, Product)>) -> Arc<Self> {
        let members = binaries.iter().map(|(member, _)| member.index).collect();
        let products = binaries.into_iter().map(|(_, product)| product).collect();
        Self::new(context, members, Origin::Binaries(products))
    }

    fn new(context: &Arc<Context>, members: Vec<usize>, origin: Origin) -> Arc<Self> {
        let build = |position| DeviceBuild::new(CL_BUILD_NONE, origin.binary(position).cloned());
        let builds = (0..members.len()).map(build).collect();
        let state = State { builds, spec_constants: BTreeMap::new(), attached_kernels: 0 };
        let (header, context) = (Header::new(Kind::Program), context.clone());
        Arc::new(Self { header, context, origin, members, state: Mutex::new(state) })
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.iter().map(|&index| &self.context.members()[index])
    }

    /// The position of a device in [`Self::members`].
    pub fn position_of(&self, device: &LogicalDevice) -> Result<usize> {
        let found = self.members().position(|member| std::ptr::eq(&*member.device, device));
        found.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
    }

    pub fn build_for(&self, device: &LogicalDevice) -> Result<DeviceBuild> {
        let position = self.position_of(device)?;
        Ok(self.state.lock().builds[position].clone())
    }

    /// The executable of the first device that has one.
    pub fn executable(&self) -> Result<Arc<Executable>> {
        let state = self.state.lock();
        let installed = state.builds.iter().find_map(DeviceBuild::installed);
        Ok(installed.ok_or_else(not_built)?.executable.clone())
    }

    /// A saved binary for each device; empty where nothing is built.
    pub fn binaries(&self) -> Vec<Arc<Vec<u8>>> {
        let binary = |(build, member): (&mut DeviceBuild, &Member)| match &build.product {
            Some(product) => {
                build.binary.get_or_insert_with(|| Arc::new(product.save(&member.device))).clone()
            }
            None => Arc::default(),
        };
        self.state.lock().builds.iter_mut().zip(self.members()).map(binary).collect()
    }

    pub fn set_spec_constant(&self, id: u32, value: Option<&[u8]>) -> Result<()> {
        let Origin::Spirv(_, outline) = &self.origin else {
            bail!(CL_INVALID_PROGRAM, "only SPIR-V programs have specialisation constants")
        };
        let Some(size) = outline.spec_constant_size(id) else {
            bail!(CL_INVALID_SPEC_ID, "the module has no specialisation constant {id}")
        };
        let Some(value) = value else { bail!(CL_INVALID_VALUE, "the value is null") };
        ensure!(value.len() == size, CL_INVALID_VALUE, "constant {id} has {size} bytes");
        let bits = value.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.state.lock().spec_constants.insert(id, bits);
        Ok(())
    }

    /// The executable for each member of the context. No build can replace them until
    /// [`Self::detach_kernel`].
    pub(crate) fn attach_kernel(&self) -> Vec<Option<Arc<InstalledExecutable>>> {
        let mut state = self.state.lock();
        state.attached_kernels += 1;
        let mut installed = vec![None; self.context.members().len()];
        for (&index, build) in self.members.iter().zip(&state.builds) {
            installed[index] = build.installed().cloned();
        }
        installed
    }

    pub(crate) fn detach_kernel(&self) {
        self.state.lock().attached_kernels -= 1;
    }
}

impl Origin {
    fn binary(&self, position: usize) -> Option<&Product> {
        if let Self::Binaries(products) = self { products.get(position) } else { None }
    }
}

pub(crate) fn not_built() -> crate::Error {
    error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has no executable for the device")
}
