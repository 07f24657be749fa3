//! tenshape's side of `benches/compare.py`. Given a case's name, it prints a checksum of the result, and then
//! answers each line of its input with the median time of a round, in microseconds.

use std::{hint::black_box, io, time::Instant};
use tenshape::prelude::*;

/// Values in -1..1 with no pattern that a kernel could profit from, the same as PyTorch's side makes.
macro_rules! data {
    ($seed:expr; $($size:literal),*) => {{
        let positions = DynTensor::arange(0, 1_usize $(* $size)*, 1, DType::F64, Device::Cpu).unwrap();
        let positions = positions.typed::<shape![usize], f64>().unwrap();
        view!((positions * 0.37 + $seed).sin().to_dtype::<f32>(), $($size),*)
    }};
}

fn regression() -> Tensor<shape![2]> {
    let x = view!(linspace!(0, 9.5, 20), -1, 1);
    let y = 2.0 * &x + 5.0;
    let mut w = tensor![0.3, requires_grad = true];
    let mut b = tensor![0.0, requires_grad = true];
    for _ in 0..1000 {
        let loss = (0.5 * (&w * &x + &b - &y).pow(2.0)).mean();
        loss.backward();
        let (dw, db) = (w.grad().unwrap(), b.grad().unwrap());
        w.data_mut().sub_(&(0.05 * dw));
        no_grad(|| b -= 0.05 * db);
        w.zero_grad();
        b.zero_grad();
    }
    cat!([w, b], dim = 0)
}

fn serve<S: Shape>(case: impl Fn() -> Tensor<S>) {
    let result = case().into_dyn().to_dtype(DType::F64).unwrap().to_vec::<f64>().unwrap();
    println!(
        "{}",
        result.iter().enumerate().map(|(position, value)| value.abs() * (position % 7 + 1) as f64).sum::<f64>()
    );

    let time = |calls: usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box(black_box(&case)())));
        start.elapsed().as_secs_f64()
    };
    for _ in io::stdin().lines() {
        let calls = (0..).map(|doublings| 1 << doublings).find(|&calls| time(calls) > 0.005).unwrap();
        let mut samples = [(); 11].map(|()| time(calls) / calls as f64);
        samples.sort_by(f64::total_cmp);
        println!("{}", samples[5] * 1e6);
    }
}

fn main() {
    macro_rules! case {
        ($($name:ident = $value:expr),* => $work:expr) => {{
            $(let $name = $value;)*
            serve(|| $work)
        }};
    }
    let rows = || (arange!(0, 4096) * 7919).remainder(50257);
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "add_small" => case!(a = data![1; 4, 4], b = data![2; 4, 4] => &a + &b),
        "add_1m" => case!(a = data![1; 1048576], b = data![2; 1048576] => &a + &b),
        "add_16m" => case!(a = data![1; 16777216], b = data![2; 16777216] => &a + &b),
        "bias_add" => case!(a = data![1; 1024, 1024], b = data![2; 1024] => &a + &b),
        "add_transposed" => case!(a = data![1; 2048, 2048], b = data![2; 2048, 2048] => &a + b.t()),
        "exp_1m" => case!(a = data![1; 1048576] => a.exp()),
        "tanh_1m" => case!(a = data![1; 1048576] => a.tanh()),
        "sum_16m" => case!(a = data![1; 16777216] + 0.5 => a.sum()),
        "sum_rows" => case!(a = data![1; 2048, 2048] => a.sum_dim::<1>()),
        "sum_cols" => case!(a = data![1; 2048, 2048] => a.sum_dim::<0>()),
        "softmax" => case!(a = data![1; 1024, 1024] => a.softmax::<-1>()),
        "transpose_copy" => case!(a = data![1; 2048, 2048] => a.t().contiguous()),
        "cat" => case!(a = data![1; 1024, 1024], b = data![2; 1024, 1024] => cat!([a, b], dim = 1)),
        "index_select" => case!(a = data![1; 50257, 768], rows = rows() => a.index_select::<0>(&rows)),
        "randn_1m" => case!(=> randn![1048576]),
        "matmul_64" => case!(a = data![1; 64, 64], b = data![2; 64, 64] => a.matmul(&b)),
        "matmul_256" => case!(a = data![1; 256, 256], b = data![2; 256, 256] => a.matmul(&b)),
        "matmul_1024" => case!(a = data![1; 1024, 1024], b = data![2; 1024, 1024] => a.matmul(&b)),
        "matmul_2048" => case!(a = data![1; 2048, 2048], b = data![2; 2048, 2048] => a.matmul(&b)),
        "matvec" => case!(a = data![1; 1, 768], b = data![2; 768, 3072] => a.matmul(&b)),
        "bmm" => case!(a = data![1; 48, 128, 64], b = data![2; 48, 64, 128] => a.matmul(&b)),
        "regression" => serve(regression),
        _ => println!("run `python benches/compare.py`, which times these cases beside PyTorch"),
    }
}
