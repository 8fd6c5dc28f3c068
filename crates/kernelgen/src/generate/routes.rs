//! The ways in which values and pointers get from the host into the kernel.

use super::scope::{Sharing, View};
use super::{Feature, Generator};
use crate::language::{Block, Expr, Math, Op, Scalar, Space, Type};
use crate::setup::{Address, Allocation, Argument, Data, Storage};

const GIB: u64 = 1 << 30;

/// Sets every pointer in `data`, given its position among them.
pub fn point(data: &mut Data, target: impl Fn(usize) -> Address) {
    for (index, &at) in data.pointers.iter().enumerate() {
        Scalar::ULong.write(&mut data.bytes[at..], target(index).0);
    }
}

pub fn pointer_field(record: Expr) -> Expr {
    let Type::Record(ty) = &record.ty else { unreachable!("pointers are held in structs") };
    let index = ty.fields.iter().position(|(_, ty)| matches!(ty, Type::Pointer(_)));
    record.field(index.expect("the struct holds a pointer"))
}

impl Generator<'_> {
    /// Adds a parameter to the kernel. `argument` is asked once for each launch.
    pub(super) fn parameter(&mut self, ty: Type, argument: impl Fn(&Self) -> Argument) -> Expr {
        for launch in 0..self.case.setup.launches.len() {
            let argument = argument(self);
            self.case.setup.launches[launch].arguments.push(argument);
        }
        self.parameters.push(self.case.program.variables.len());
        self.private(ty)
    }

    pub(super) fn allocate(&mut self, storage: Storage, element: &Type, data: Data) -> usize {
        let is_far = storage == Storage::SystemSvm && self.dice.chance(70);
        // Offsets then pass 31 or 32 bits, counted in bytes or in elements.
        let far = self.dice.pick(&[2, 4, 4, 5])
            * GIB
            * if self.dice.chance(80) { element.align().min(16) as u64 } else { 1 };
        let align = if self.dice.chance(40) { element.align() } else { 128 };
        let (lead, is_flush_with_end) = (if is_far { far } else { 0 }, self.dice.chance(60));
        self.case.setup.allocations.push(Allocation {
            storage,
            data,
            lead,
            align,
            is_flush_with_end,
        });
        self.case.elements.push(element.clone());
        self.routes.push(0);
        self.routes.len() - 1
    }

    /// A pointer argument.
    pub(super) fn pass(&mut self, address: Address, ty: Type) -> Expr {
        self.parameter(ty, |_| Argument::Pointer(address))
    }

    /// A plain buffer of its own, for reading.
    pub(super) fn table(&mut self, element: Type, data: Data) -> Expr {
        let allocation = self.allocate(Storage::Buffer, &element, data);
        self.pass(Address::of(allocation), element.pointer(Space::Global))
    }

    pub(super) fn holds_pointers(&self) -> bool {
        self.has(Feature::PointersInArguments) || self.has(Feature::PointersInBuffers)
    }

    /// Hands over a pointer inside a struct, which is an argument or lies in a buffer.
    fn hold(&mut self, address: Address, ty: Type, body: &mut Block) -> Expr {
        let record = self.struct_type(vec![ty]);
        let is_argument =
            !self.has(Feature::PointersInBuffers) || self.tries(Feature::PointersInArguments, 50);
        let count = if is_argument { 1 } else { self.dice.between(2, 9) };
        let mut data = self.data(&record, count);
        point(&mut data, |_| address);
        if is_argument {
            return pointer_field(self.parameter(record, |_| Argument::Value(data.clone())));
        }
        let index = self.uniform_if(self.dice.chance(60), || self.fitted(self.fact(), count).expr);
        let entry = self.table(record, data).at(index);
        pointer_field(if self.dice.chance(50) { self.bind(entry, body) } else { entry })
    }

    /// A number that the compiler may or may not know, and may or may not know to be uniform.
    fn disguised(&mut self, value: i64) -> Expr {
        let is_small = i32::try_from(value).is_ok_and(|value| value.abs() < 1 << 20);
        let ty = if is_small {
            self.dice.pick(&[Scalar::Int, Scalar::Long])
        } else {
            self.dice.pick(&[Scalar::ULong, Scalar::Long])
        };
        let filled = |count| Self::data_from(&ty.into(), count, |_| value as u64);
        match self.dice.below(if is_small { 3 } else { 6 }) {
            0 => Expr::literal(ty, value),
            1 => self.parameter(ty.into(), |_| Argument::Value(filled(1))),
            _ => self.table(ty.into(), filled(self.most_items())).at(self.scope.ids[0].clone()),
        }
    }

    /// One more way to an allocation.
    pub(super) fn route(&mut self, allocation: usize, sharing: Sharing, body: &mut Block) -> View {
        let Allocation { storage, lead, ref data, .. } = self.case.setup.allocations[allocation];
        let (element, bytes) = (self.case.elements[allocation].clone(), data.bytes.len() as u64);
        let (size, is_svm) =
            (element.size() as u64, matches!(storage, Storage::Svm | Storage::SystemSvm));
        let space = match (storage, sharing) {
            (Storage::Local, _) => Space::Local,
            (Storage::Buffer, Sharing::ReadOnly) if self.tries(Feature::ConstantMemory, 40) => {
                Space::Constant
            }
            _ => Space::Global,
        };
        let is_displaced = is_svm && self.has(Feature::DisplacedPointers);
        let skipped = match lead {
            0 if is_displaced && self.dice.chance(50) => self.dice.below(bytes / size) as i64,
            _ => -((lead / size) as i64),
        };
        let unit = Scalar::integer(self.dice.pick(&[1, 2, 4, 4]), false);
        let is_cast = is_displaced && unit.size() < element.size() && self.dice.chance(60);
        let units = if is_cast { self.dice.between(1, (size - 1) / unit.size() as u64) } else { 0 };
        let address = Address::of(allocation)
            .plus(skipped * size as i64 + (units * unit.size() as u64) as i64);
        let ty = if is_cast { Type::from(unit) } else { element.clone() }.pointer(space);

        let is_held = is_svm
            && self.holds_pointers()
            && match self.routes[allocation] {
                _ if storage == Storage::SystemSvm => true,
                0 => self.tries(Feature::HiddenAllocations, 50),
                _ => !self.tries(Feature::Aliases, 50),
            };
        self.routes[allocation] += 1;
        let mut base = match is_held {
            true => self.hold(address, self.perhaps_integer(ty), body),
            false => self.pass(address, ty),
        };
        if is_cast {
            base = base.offset(Expr::math(Math::Negate, [Expr::int(units)]));
        }
        if self.has(Feature::Pointers) && self.tries(Feature::IntegerPointers, 15) {
            let ty = self.perhaps_integer(base.ty.clone());
            base = self.bind(base.pointer_cast(ty), body);
        }
        let mut base = base.pointer_cast(element.clone().pointer(space));
        if !matches!(base.op, Op::Variable(_)) && self.dice.chance(60) {
            base = self.bind(base, body);
        }
        let bias = (skipped != 0).then(|| self.disguised(-skipped));
        View { base, bias, element, length: bytes / size, sharing, allocation: Some(allocation) }
    }

    /// Marks some of the arguments that are the only way to their allocation.
    pub(super) fn restrict_parameters(&mut self) {
        for (argument, &id) in self.case.setup.launches[0].arguments.iter().zip(&self.parameters) {
            let Argument::Pointer(address) = argument else { continue };
            let is_alone =
                address.split().is_some_and(|(allocation, _)| self.routes[allocation] <= 1);
            self.case.program.variables[id].is_restrict =
                is_alone && self.tries(Feature::Restrict, 70);
        }
    }
}
