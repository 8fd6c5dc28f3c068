//! Evaluates expressions that have no effects, one lane at a time.

use super::item::Item;
use super::memory::Contents;
use super::races::Access;
use super::{Illegal, MOST_STEPS, Machine, Result, arithmetic, require};
use crate::language::{Expr, Op, Type};
use crate::setup::Address;

fn without_access(why: Illegal) -> Illegal {
    if why == Illegal::OutOfBounds { Illegal::Stray } else { why }
}

impl Machine<'_> {
    pub(super) fn count_step(&mut self) -> Result<()> {
        self.steps += 1;
        require(self.steps < MOST_STEPS, Illegal::TooLong)
    }

    pub(super) fn lane(&mut self, item: &Item, expr: &Expr, lane: usize) -> Result<u64> {
        self.count_step()?;
        let (ty, operands) = (expr.ty.number(), &expr.operands[..]);
        let mut operand = |index: usize, lane| self.lane(item, &operands[index], lane);
        let sign = |index: usize| 1 << (operands[index].scalar().bits() - 1);
        Ok(match &expr.op {
            Op::Literal(bits) => *bits,
            Op::Variable(_) | Op::Target | Op::Element | Op::Field(_) | Op::Packed => {
                let address = self.lane_address(item, expr, lane)?;
                self.memory.load(address, ty.scalar, Access::Read)?
            }
            Op::Swizzle(lanes) => operand(0, lanes[lane])?,
            Op::Component => {
                let lane = self.subscript(item, &operands[1], operands[0].ty.number().lanes)?;
                self.lane(item, &operands[0], lane)?
            }
            Op::AddressOf => self.address(item, &operands[0]).map_err(without_access)?.0,
            Op::Offset => {
                self.advanced(item, &operands[0], &operands[1]).map_err(without_access)?.0
            }
            Op::PointerCast => operand(0, 0)?,
            Op::Query(query, axis) => item.group.answer(*query, *axis, item.local_id) as u64,
            Op::Math(op) => {
                let mut values = [0; 3];
                for (index, value) in values[..operands.len()].iter_mut().enumerate() {
                    *value = operand(index, lane)?;
                }
                arithmetic::math(*op, ty.scalar, values)?
            }
            Op::Compare(relation) => {
                let (a, b) = (operand(0, lane)?, operand(1, lane)?);
                let holds = arithmetic::compare(*relation, operands[0].scalar(), a, b);
                u64::from(holds) * if ty.lanes == 1 { 1 } else { ty.scalar.mask() }
            }
            Op::Convert { saturates } => {
                arithmetic::convert(operands[0].scalar(), ty.scalar, *saturates, operand(0, lane)?)?
            }
            Op::Reinterpret => {
                let (from, first) = (operands[0].scalar(), lane as u32 * ty.scalar.bits());
                let mut bits = 0;
                for at in (first..first + ty.scalar.bits()).step_by(from.bits() as usize) {
                    let part = operand(0, (at / from.bits()) as usize)?;
                    require(!from.is_nan(part), Illegal::Unspecified)?;
                    bits |= part >> (at % from.bits()) << (at - first);
                }
                bits & ty.scalar.mask()
            }
            Op::Compose => {
                let widths = operands.iter().map(|part| part.ty.number().lanes).enumerate();
                let lanes = widths.flat_map(|(index, width)| (0..width).map(move |at| (index, at)));
                let (index, lane) = lanes.cycle().nth(lane).ok_or(Illegal::Malformed)?;
                operand(index, lane)?
            }
            Op::Shuffle => {
                let chosen = operand(1, lane)? as usize % operands[0].ty.number().lanes;
                operand(0, chosen)?
            }
            Op::Select => {
                let sides = [operand(0, lane)?, operand(1, lane)?];
                sides[usize::from(operand(2, lane)? & sign(2) != 0)]
            }
            Op::Conditional => {
                let side = if operand(0, 0)? != 0 { 1 } else { 2 };
                operand(side, lane)?
            }
            Op::AndThen => (operand(0, 0)? != 0 && operand(1, 0)? != 0).into(),
            Op::OrElse => (operand(0, 0)? != 0 || operand(1, 0)? != 0).into(),
            Op::Any | Op::All => {
                let (mut some, mut every) = (0, u64::MAX);
                for lane in 0..operands[0].ty.number().lanes {
                    let bits = operand(0, lane)?;
                    (some, every) = (some | bits, every & bits);
                }
                ((if expr.op == Op::Any { some } else { every }) & sign(0) != 0).into()
            }
            Op::Call(_) | Op::Atomic { .. } | Op::Collective(..) => return Err(Illegal::Malformed),
        })
    }

    /// A whole value, laid out as in memory. Lanes that are only moved need not be defined.
    pub(super) fn value(&mut self, item: &Item, expr: &Expr) -> Result<Contents> {
        if let Type::Record(_) = expr.ty {
            let address = self.address(item, expr)?;
            return self.memory.copy_out(address, expr.ty.size());
        }
        let (ty, mut value) = (expr.ty.number(), Contents::unset(expr.ty.size()));
        for lane in 0..ty.lanes {
            value.put(lane * ty.scalar.size(), ty.scalar, self.lane(item, expr, lane)?);
        }
        Ok(value)
    }

    pub(super) fn assign(&mut self, item: &Item, place: &Expr, value: &Expr) -> Result<()> {
        if let Type::Record(_) = place.ty {
            let (value, address) = (self.value(item, value)?, self.address(item, place)?);
            return self.memory.copy_in(address, &value);
        }
        let (ty, mut stores) = (place.ty.number(), [(Address(0), 0); 16]);
        for (lane, store) in stores[..ty.lanes].iter_mut().enumerate() {
            *store = (self.lane_address(item, place, lane)?, self.lane(item, value, lane)?);
        }
        stores[..ty.lanes].iter().try_for_each(|&(address, bits)| {
            self.memory.store(address, ty.scalar, bits, Access::Write)
        })
    }

    fn integer(&mut self, item: &Item, expr: &Expr) -> Result<i128> {
        Ok(expr.scalar().to_integer(self.lane(item, expr, 0)?))
    }

    fn subscript(&mut self, item: &Item, index: &Expr, length: usize) -> Result<usize> {
        let index = self.integer(item, index)?;
        require((0..length as i128).contains(&index), Illegal::Stray)?;
        Ok(index as usize)
    }

    fn advanced(&mut self, item: &Item, pointer: &Expr, index: &Expr) -> Result<Address> {
        let bytes = self.integer(item, index)? * pointer.ty.as_pointer().target.size() as i128;
        let start = Address(self.lane(item, pointer, 0)?);
        self.memory.offset(start, bytes)
    }

    fn lane_address(&mut self, item: &Item, place: &Expr, lane: usize) -> Result<Address> {
        match (&place.op, &place.operands[..]) {
            (Op::Swizzle(lanes), [vector]) => self.lane_address(item, vector, lanes[lane]),
            (Op::Component, [vector, index]) => {
                let lane = self.subscript(item, index, vector.ty.number().lanes)?;
                self.lane_address(item, vector, lane)
            }
            _ => Ok(self.address(item, place)?.plus((lane * place.scalar().size()) as i64)),
        }
    }

    pub(super) fn address(&mut self, item: &Item, place: &Expr) -> Result<Address> {
        let Some(whole) = place.operands.first() else {
            let Op::Variable(id) = place.op else { return Err(Illegal::Malformed) };
            return Ok(self.memory.variable(id));
        };
        match (&place.op, &whole.ty) {
            (Op::Packed, _) => self.lane(item, whole, 0).map(Address),
            (Op::Target, _) => {
                let address = self.advanced(item, whole, &place.operands[1])?;
                require(address.0.is_multiple_of(place.ty.align() as u64), Illegal::Misaligned)?;
                Ok(address)
            }
            (Op::Element, Type::Array(element, length)) => {
                let (index, size) =
                    (self.integer(item, &place.operands[1])?, element.size() as i128);
                let start = self.address(item, whole)?;
                if !(0..*length as i128).contains(&index) {
                    self.memory.offset(start, index * size)?;
                    self.memory.offset(start, index * size + 1)?;
                    return Err(Illegal::Stray);
                }
                Ok(start.plus((index * size) as i64))
            }
            (Op::Field(index), Type::Record(record)) => {
                Ok(self.address(item, whole)?.plus(record.fields[*index].0 as i64))
            }
            _ => Err(Illegal::Malformed),
        }
    }
}
