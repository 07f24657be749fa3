//! tenshape's side of the benchmarks. Shapes arrive at run time, so it uses `DynTensor`, which `Tensor` wraps at no cost.

mod convolutions;
mod denoising;
mod fft;
mod images;
mod indexing;
mod layers;
mod library;
mod linalg;
mod ranks;
mod sequences;
mod steps;

use contestants::{Case, Operand, indices, serve};
use library::{DEVICE, Tenshape};
use tenshape::{Result, func, nn::ConvOptions, prelude::*};

fn dtype(name: &str) -> DType {
    let floats = [DType::F32, DType::F64, DType::F16, DType::BF16];
    floats.into_iter().find(|dtype| dtype.to_string() == name).expect("a float dtype")
}

fn make(operand: &Operand, dtype: DType) -> Result<DynTensor> {
    let order: Vec<isize> = operand.order.iter().map(|&axis| axis as isize).collect();
    DynTensor::from_slice(&operand.values(), &operand.sizes)?.to_dtype(dtype)?.to(*DEVICE)?.permute(&order)
}

/// Random positions in `0..bound`.
fn index_tensor(count: usize, bound: usize) -> Result<DynTensor> {
    DynTensor::from_vec(indices(count, bound), &[count])?.to(*DEVICE)
}

fn tracked(mut tensor: DynTensor) -> Result<DynTensor> {
    tensor.requires_grad_(true)?;
    Ok(tensor)
}

fn elements(tensor: DynTensor) -> Vec<f64> {
    let tensor = if tensor.dtype().is_complex() { tensor.view_as_real().unwrap() } else { tensor };
    tensor.to_dtype(DType::F64).and_then(|values| values.to_vec()).unwrap()
}

fn time(mut work: impl FnMut() -> Result<DynTensor>) {
    serve(|| work().unwrap(), elements, &Tenshape);
}

fn time_pair(mut work: impl FnMut() -> Result<[DynTensor; 2]>) {
    serve(|| work().unwrap(), |pair| pair.map(elements).concat(), &Tenshape);
}

fn chain_grad(w: &DynTensor, x: &DynTensor, b: &DynTensor, y: &DynTensor) -> Result<[DynTensor; 2]> {
    fuse!((0.5 * (w * x + b - y).square()).mean())?.backward()?;
    Ok([w, b].map(|leaf| {
        let gradient = leaf.grad().unwrap();
        leaf.zero_grad();
        gradient
    }))
}

fn regression(steps: usize) -> [DynTensor; 2] {
    let x = view!(linspace!(0, 9.5, 20, device = *DEVICE), -1, 1);
    let y = 2.0 * &x + 5.0;
    let mut w = tensor![0.3, device = *DEVICE, requires_grad = true];
    let mut b = tensor![0.0, device = *DEVICE, requires_grad = true];
    for _ in 0..steps {
        let loss = (0.5 * (&w * &x + &b - &y).pow(2.0)).mean();
        loss.backward();
        let (dw, db) = (w.grad().unwrap(), b.grad().unwrap());
        w.data_mut().sub_(&(0.05 * dw));
        no_grad(|| b -= 0.05 * db);
        w.zero_grad();
        b.zero_grad();
    }
    [w.into_dyn(), b.into_dyn()]
}

/// Computes all four, and returns the two in the middle.
fn example_gradients(xs: &DynTensor, labels: &DynTensor, parameters: &[DynTensor; 4]) -> Result<[DynTensor; 2]> {
    let gradient = |(x, label): &(DynTensor, DynTensor)| {
        func::grad(
            |[w1, b1, w2, b2]| x.linear(w1, Some(b1))?.relu()?.linear(w2, Some(b2))?.cross_entropy(label),
            parameters,
        )
    };
    let [_, b1, w2, _] = func::vmap(gradient, (xs, labels))?;
    Ok([b1, w2])
}

fn mlp_step(x: &DynTensor, labels: &DynTensor, parameters: &mut [DynTensor]) -> Result<DynTensor> {
    let [w1, b1, w2, b2] = &*parameters else { panic!("two layers") };
    let loss = x.linear(w1, Some(b1))?.relu()?.linear(w2, Some(b2))?.cross_entropy(labels)?;
    loss.backward()?;
    for parameter in parameters {
        let gradient = parameter.grad().unwrap();
        parameter.data_mut().sub_scaled_(&gradient, 0.01)?;
        parameter.zero_grad();
    }
    Ok(loss)
}

fn main() -> Result<()> {
    // Under `mpirun` only rank 0 has an input, so the case follows the device in the arguments.
    if let [case, steps, flags @ ..] = &Vec::from_iter(std::env::args().skip(2))[..] {
        return ranks::time_steps(&Case::parse(case), steps.parse().expect("a count"), flags == ["sharded"]);
    }
    let case = Case::read();
    match (&*case.op, dtype(&case.dtype)) {
        ("gpt" | "resnet18", DType::F32) => return steps::time_step::<f32>(&case),
        ("gpt" | "resnet18", DType::BF16) => return steps::time_step::<bf16>(&case),
        ("lstm" | "lstm_grad", DType::F32) => return sequences::time_lstm(&case),
        ("unet", DType::F32) => return denoising::time_step(&case),
        ("adamw", DType::F32) => return steps::time_adamw::<f32>(&case),
        ("adamw", DType::BF16) => return steps::time_adamw::<bf16>(&case),
        _ => {}
    }
    let mut x = case.operands.iter().map(|operand| make(operand, dtype(&case.dtype))).collect::<Result<Vec<_>>>()?;
    if ["log", "log2", "sqrt", "pow"].contains(&&*case.op) {
        x[0] = x[0].abs()?;
    }
    let number = case.argument.parse().unwrap_or(0);
    let dim = number as isize;

    /// Adds an arm for each op whose method takes only the operands.
    macro_rules! dispatch {
        ($($unary:ident)*; $($binary:ident)*; $($arms:tt)*) => {
            match (&*case.op, &x[..]) {
                $((stringify!($unary), [x]) if case.argument.is_empty() => time(|| x.$unary()),)*
                $((stringify!($binary), [x, y]) => time(|| x.$binary(y)),)*
                $($arms)*
            }
        };
    }
    dispatch! {
        exp expm1 log log1p log2 sqrt sin cos tan tanh sigmoid erf gelu sum contiguous;
        add mul div pow atan2 remainder gt matmul;
        ("sum", [x]) => time(|| x.sum_dim(dim)),
        ("amax", [x]) => time(|| x.amax_dim(dim)),
        ("argmax", [x]) => time(|| x.argmax_dim(dim)),
        ("sort", [x]) => time(|| Ok(x.sort(dim, false)?.0)),
        ("topk", [x]) => time(|| Ok(x.topk(number, -1, true)?.0)),
        ("scale", [x]) => time(|| x * 1.5),
        ("linalg", x) => linalg::time_op(&case.argument, x)?,
        ("cat", parts) => time(|| DynTensor::cat(parts, dim)),
        ("conv2d", [x, weight]) => time(|| x.conv2d(weight, None, ConvOptions::new().padding([number; 2]))),
        ("chain", [w, x, b, y]) => time(|| fuse!(0.5 * (w * x + b - y).square())),
        ("regression", []) => time_pair(|| Ok(regression(number))),
        ("randn", []) => {
            let dtype = dtype(&case.dtype);
            time(|| DynTensor::randn(&[number], dtype, *DEVICE));
        }
        ("randperm", []) => time(|| DynTensor::randperm(number, DType::I64, *DEVICE)),
        ("to", [x]) => {
            let dtype = dtype(&case.argument);
            time(|| x.to_dtype(dtype));
        }
        ("where", [condition, yes, no]) => {
            let mask = condition.gt(0)?;
            time(|| mask.where_cond(yes, no));
        }
        ("index_select", [table]) => {
            let rows = index_tensor(number, table.size()[0])?;
            time(|| table.index_select(0, &rows));
        }
        ("chain_grad", [w, x, b, y]) => {
            let (w, b) = (tracked(w.clone())?, tracked(b.clone())?);
            time_pair(|| chain_grad(&w, x, &b, y));
        }
        ("mlp_step", [x, values @ ..]) => {
            let labels = index_tensor(x.size()[0], values[3].numel())?;
            let mut parameters = values.iter().map(|values| tracked((0.05 * values)?)).collect::<Result<Vec<_>>>()?;
            time(steps::captured_if(case.is_captured, || mlp_step(x, &labels, &mut parameters)));
        }
        ("example_gradients", [x, w1, b1, w2, b2]) => {
            let labels = index_tensor(x.size()[0], b2.numel())?;
            let parameters = [(0.05 * w1)?, (0.05 * b1)?, (0.05 * w2)?, (0.05 * b2)?];
            time_pair(|| example_gradients(x, &labels, &parameters));
        }
        ("scatter_add", [source]) => {
            let (bins, index) = (source.new_full(&[number], 0)?, index_tensor(source.numel(), number)?);
            time(|| bins.scatter_add(0, &index, source));
        }
        (op, [x]) if fft::OPS.contains(&op) => fft::time_transform(&case, x)?,
        _ => layers::time_layer(&case, x)?,
    }
    Ok(())
}
