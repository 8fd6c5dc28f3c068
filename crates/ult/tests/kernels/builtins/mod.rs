//! Checks built-in functions against references on the host. A function is one [`Row`] in a table.
//!
//! Each row runs in every type as a scalar, and at one vector width that changes from row to row;
//! `FERRULE_TEST_WIDTHS=all` runs every width. One type of each row also runs as C++ for OpenCL, in
//! a launch small enough for the CPU's quick code.

mod common;
mod conversions;
mod inputs;
mod integer;
mod math;
mod relational;
mod row;
mod scalar;

use ferrule_ult::rig::{Argument, Program, Rig};

use crate::HOT_ITEMS;
use row::Row;
use scalar::Scalar;

fn check(rows: &[Row]) {
    check_built_with("", rows);
}

fn check_built_with(options: &str, rows: &[Row]) {
    let all_widths = std::env::var("FERRULE_TEST_WIDTHS").is_ok_and(|value| value == "all");
    let (mut in_c, mut in_cxx) = (Vec::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        for (turn, &ty) in (index..).zip(row.types) {
            let chosen = row.widths[row.widths.len() - 1 - turn % (row.widths.len() - 1).max(1)];
            let widths = row.widths.iter().filter(|&&n| all_widths || n == 1 || n == chosen);
            in_c.extend(widths.map(|&width| Case { row, ty, width }));
        }
        in_cxx.push(Case { row, ty: row.types[index % row.types.len()], width: row.widths[0] });
    }

    Rig::each(|rig| {
        let mut faults = Vec::new();
        for (language, cases, is_hot) in [("CL3.0", &in_c, true), ("CLC++", &in_cxx, false)] {
            let kernels = cases.iter().enumerate().map(|(index, case)| case.source(index));
            let source = PROLOGUE.to_owned() + &kernels.collect::<String>();
            let program = rig.build(&source, &format!("-cl-std={language} {options}"));
            for (index, case) in cases.iter().enumerate() {
                let fault = case.run(rig, &program, index, is_hot).err();
                faults.extend(fault.map(|fault| format!("{language}: {fault}")));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}

const PROLOGUE: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define vload1(i, p) p[i]
#define vstore1(value, i, p) p[i] = value
";

/// One kernel.
struct Case<'a> {
    row: &'a Row,
    ty: Scalar,
    width: usize,
}

impl Case<'_> {
    fn result_width(&self) -> usize {
        if self.row.reduces { 1 } else { self.width }
    }

    fn source(&self, index: usize) -> String {
        let Self { row, ty, width } = *self;
        let suffix = if width == 1 { String::new() } else { width.to_string() };
        let (mut parameters, mut loads) = (String::new(), String::new());
        for (name, operand) in ('a'..).zip(&row.operands) {
            let ty = (operand.kind)(ty).name();
            parameters += &format!(", global const {ty}* {name}s");
            loads += &format!("{ty}{suffix} {name} = vload{width}(i, {name}s); ");
        }
        let (result, ty) = ((row.result)(ty).name(), ty.name());
        let (expression, result_width) =
            (row.expression.replace("{N}", &suffix), self.result_width());
        format!(
            "kernel void case{index}(global {result}* results{parameters}) {{
                typedef {ty} T;
                if (get_global_id(1) > 0) return;
                size_t i = get_global_id(0);
                {loads}{ty}{suffix} out; int{suffix} out_int;
                vstore{result_width}(({expression}), i, results);
            }}\n"
        )
    }

    /// The error describes the first wrong result.
    fn run(&self, rig: &Rig, program: &Program, index: usize, is_hot: bool) -> Result<(), String> {
        let Self { row, ty, width } = *self;
        let (result, items) = ((row.result)(ty), inputs::COUNT / width);
        let columns = inputs::generate(ty, &row.operands);
        let mut buffers = vec![rig.zeros::<u8>(items * self.result_width() * result.size())];
        for (operand, column) in row.operands.iter().zip(&columns) {
            buffers.push(rig.buffer(&(operand.kind)(ty).write(column)));
        }
        let arguments: Vec<_> = buffers.iter().map(|buffer| buffer as &dyn Argument).collect();
        let planes = if is_hot { HOT_ITEMS.div_ceil(items) } else { 1 };
        rig.launch(&program.kernel(&format!("case{index}"), &arguments), &[items, planes], &[]);

        let results = result.read(&rig.read(&buffers[0]));
        for (item, actual) in results.chunks(self.result_width()).enumerate() {
            let operands: Vec<_> =
                columns.iter().map(|all| &all[item * width..][..width]).collect();
            let expected = (row.reference)(ty, &operands);
            assert_eq!(expected.len(), actual.len(), "the reference of {}", row.expression);
            let is_right = expected.iter().zip(actual).all(|(expected, &actual)| {
                expected.is_none_or(|expected| row.bound.admits(result, expected, actual))
            });
            if !is_right {
                return Err(format!(
                    "`{}` in {ty:?} x {width} of {operands:?} gave {actual:?}, not {expected:?}",
                    row.expression
                ));
            }
        }
        Ok(())
    }
}
