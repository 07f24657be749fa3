//! Prints what a pass does with one pack of elements as the CUDA C++ function `visit`.

use crate::{
    device::Operands,
    dtype::DType,
    scalar::{Instruction, Primitive, Program},
};
use smallvec::SmallVec;
use std::fmt::Write;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Visit {
    /// The arrays, in the order of the walk's.
    pub(super) ports: SmallVec<[Port; 4]>,
    /// The values, each with its type. A value is named by its position.
    pub(super) values: SmallVec<[(Value, DType); 4]>,
    /// The values to fold into `totals`.
    pub(super) terms: SmallVec<[usize; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Port {
    pub(super) dtype: DType,
    /// The value to write, or `None` for an array that is read.
    pub(super) stored: Option<usize>,
    /// Whether one element stands for a whole pack.
    pub(super) is_repeated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(
    unpredictable_function_pointer_comparisons,
    reason = "equal pointers are one formula; unequal ones cost a load"
)]
pub(super) enum Value {
    Port(usize),
    /// A parameter, so that a kernel serves every number.
    Number,
    Convert(usize),
    Primitive(Primitive, Operands),
    Formula(fn() -> Program, Operands),
}

/// The fields that `visit` adds to `Parameters`: the ports, and then the numbers.
pub(super) fn fields(visit: &Visit) -> String {
    let mut text = String::new();
    for (number, Port { dtype, stored, .. }) in visit.ports.iter().enumerate() {
        _ = writeln!(text, "    {}{dtype}* array{number};", if stored.is_some() { "" } else { "const " });
    }
    for (position, (_, dtype)) in visit.values.iter().enumerate().filter(|(_, (value, _))| *value == Value::Number) {
        _ = writeln!(text, "    {} number{position};", if dtype.is_floating_point() { "f64" } else { "i64" });
    }
    text
}

/// `visit`, after a function for each of its formulas.
pub(super) fn functions(visit: &Visit) -> String {
    let [mut formulas, mut loads, mut lane, mut stores] = [const { String::new() }; 4];
    for (position, &(value, dtype)) in visit.values.iter().enumerate() {
        let expression = match value {
            Value::Port(port) => format!("convert<{dtype}>(pack{port}[lane])"),
            Value::Number => format!("convert<{dtype}>(p.number{position})"),
            Value::Convert(value) => format!("convert<{dtype}>(v{value})"),
            Value::Primitive(primitive, operands) => apply(primitive, &operands),
            Value::Formula(record, operands) => {
                formulas += &formula(position, &record(), operands.len());
                format!("formula{position}({})", list("v", operands.into_iter()))
            }
        };
        _ = writeln!(lane, "        const {dtype} v{position} = {expression};");
    }
    for (number, &Port { dtype, stored, is_repeated }) in visit.ports.iter().enumerate() {
        let (address, lanes) = (format!("p.array{number} + at.of[{number}]"), if is_repeated { "1" } else { "LANES" });
        let Some(value) = stored else {
            _ = writeln!(loads, "    auto pack{number} = load<{lanes}>({address});");
            continue;
        };
        _ = writeln!(loads, "    Pack<{dtype}, LANES> pack{number};");
        _ = writeln!(lane, "        pack{number}[lane] = convert<{dtype}>(v{value});");
        _ = writeln!(stores, "    store({address}, pack{number});");
    }
    for (total, value) in visit.terms.iter().enumerate() {
        _ = writeln!(lane, "        totals[{total}][lane] = Fold::combine(totals[{total}][lane], v{value});");
    }
    let totals = if visit.terms.is_empty() { "" } else { ", Pack<Total, LINES> (&totals)[TOTALS]" };
    format!(
        "{formulas}template <int LANES, class At> DEVICE void visit(const Parameters& p, At at{totals}) {{\n\
         {loads}    EACH(lane, LANES) {{\n{lane}    }}\n{stores}}}\n\n"
    )
}

fn formula(number: usize, program: &Program, arity: usize) -> String {
    let mut text = format!("template <class T> DEVICE T formula{number}({}) {{\n", list("T x", 0..arity));
    for (position, instruction) in program.instructions.iter().enumerate() {
        let expression = match instruction {
            Instruction::Operand(operand) => format!("x{operand}"),
            Instruction::Constant(value) if value.is_finite() => format!("convert<T>({value:?})"),
            Instruction::Constant(value) => format!("convert<T>(__longlong_as_double({:#x}))", value.to_bits()),
            Instruction::Apply(primitive, arguments) => apply(*primitive, arguments),
        };
        _ = writeln!(text, "    const auto v{position} = {expression};");
    }
    format!("{text}    return v{};\n}}\n\n", program.result)
}

fn apply(primitive: Primitive, values: &[usize]) -> String {
    format!("op_{}({})", primitive.name(), list("v", values.iter().copied()))
}

fn list(prefix: &str, numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", ")
}
