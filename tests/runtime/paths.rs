//! Every instruction set and thread count, against plain loops and against each other.

use crate::{support::*, table::rows};
use tenshape::{DType, DynTensor, Result, manual_seed, set_num_threads};

/// Around each vector width, unrolling, staging size, fold length and threading threshold.
fn lengths() -> impl Iterator<Item = usize> {
    [2, 4, 8, 16, 32, 64, 96, 128, 192, 256, 768, 1024, 2048, 4096].into_iter().flat_map(|edge| edge - 1..=edge + 1)
}
const LONG: [usize; 5] = [32_768, 32_769, 65_535, 65_536, 131_075];

/// The value that `dtype` holds for an exact result.
fn stored(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::U8 => value.rem_euclid(256.0),
        DType::Bool => f64::from(value != 0.0),
        _ => value,
    }
}

#[test]
fn elementwise_kernels_agree_with_a_plain_loop_and_with_each_other() {
    manual_seed(6);
    for row in rows() {
        let Some(reference) = row.reference else { continue };
        for &dtype in row.dtypes {
            let whole = row.operands(&[LONG[4]], dtype);
            let columns: Vec<Vec<f64>> = whole.iter().map(values).collect();
            let plain = |i: usize| stored(reference(&[0, 1, 2].map(|n| columns[n % row.arity][i])[..row.arity]), dtype);
            let expected: Vec<f64> = (0..LONG[4]).map(plain).collect();

            let mut first = None;
            on_each_instruction_set(|set| {
                let what = format!("{} on {dtype} with {set:?}", row.name);
                let result = (row.call)(&whole).unwrap();
                assert_close(&values(&result), &expected, 4.0 * epsilon(dtype), &what);
                let first = &first.get_or_insert_with(|| bits(&result)).2;
                for length in lengths().chain(LONG) {
                    let start = (LONG[4] - length).min(3);
                    let parts: Vec<DynTensor> =
                        whole.iter().map(|x| x.narrow(0, start as isize, length).unwrap()).collect();
                    assert!(
                        bits(&(row.call)(&parts).unwrap()).2 == first[start..start + length],
                        "{what} at length {length}"
                    );
                }
            });
        }
    }
}

#[test]
fn broadcasting_agrees_with_a_plain_loop() {
    on_each_instruction_set(|_| {
        for (rows, columns) in lengths().flat_map(|length| [(3, length), (length, 3), (37, length)]) {
            let count = |n: usize, scale: i64| (DynTensor::arange(0, n, 1, DType::F32, CPU).unwrap() * scale).unwrap();
            let grid = count(rows * columns, 1).view(&[rows as isize, -1]).unwrap();
            let sum = grid.add_scaled(count(rows, 3).unsqueeze(1).unwrap(), 2).unwrap().add(count(columns, 5)).unwrap();
            let expected: Vec<f64> =
                (0..rows * columns).map(|i| (i + i / columns * 6 + i % columns * 5) as f64).collect();
            assert!(values(&sum) == expected, "{rows} by {columns}");
        }
    });
}

#[test]
fn ops_along_a_dim_agree_with_plain_loops() {
    manual_seed(7);
    on_each_instruction_set(|set| {
        let short = lengths().flat_map(|length| [[3, length, 1], [2, length, 5], [1, 5, length]]);
        for sizes in short.chain(LONG.map(|length| [1, length, 1])).chain([[1, 4097, 33], [70_000, 3, 1]]) {
            for dtype in [DType::F32, DType::F64, DType::F16, DType::I64, DType::I32] {
                check_along_dim_1(sizes, dtype, &format!("{dtype} {sizes:?} with {set:?}")).unwrap();
            }
        }
    });
}

fn check_along_dim_1(sizes @ [outer, length, inner]: [usize; 3], dtype: DType, what: &str) -> Result<()> {
    // Small integers, so that sums are exact in any order and there are ties.
    let x = DynTensor::randint(-20, 21, &sizes, dtype, CPU)?;
    let data = values(&x);
    let line = |n: usize| (0..length).map(|i| data[(n / inner * length + i) * inner + n % inner]).collect::<Vec<f64>>();
    let lines: Vec<Vec<f64>> = (0..outer * inner).map(line).collect();
    let check = |op: &str, found: DynTensor, plain: &dyn Fn(&[f64]) -> Vec<f64>| {
        let expected: Vec<f64> = lines.iter().flat_map(|line| plain(line)).collect();
        assert_close(
            &values(&found.transpose(1, 2).unwrap()),
            &expected,
            4.0 * epsilon(found.dtype()),
            &format!("{op} on {what}"),
        );
    };
    let max = |line: &[f64]| line.iter().copied().fold(f64::MIN, f64::max);
    let descending = |line: &[f64]| {
        let mut order: Vec<usize> = (0..length).collect();
        order.sort_by(|&a, &b| line[b].total_cmp(&line[a]));
        order.into_iter().map(|i| i as f64).collect::<Vec<f64>>()
    };
    check("sum", x.sum_keepdim(1)?, &|line| vec![line.iter().sum()]);
    check("amax", x.amax_keepdim(1)?, &|line| vec![max(line)]);
    check("amin", x.amin_keepdim(1)?, &|line| vec![line.iter().copied().fold(f64::MAX, f64::min)]);
    check("argmax", x.argmax_keepdim(1)?, &|line| descending(line)[..1].to_vec());
    check("argsort", x.argsort(1, true)?, &descending);
    check("topk", x.topk(length / 3, 1, true)?.1, &|line| descending(line)[..length / 3].to_vec());
    check("cumsum", x.cumsum(1)?, &|line| {
        line.iter().scan(0.0, |total, value| Some(*total + value).inspect(|sum| *total = *sum)).collect()
    });
    let signs = (x.ge(0)?.to_dtype(dtype)? * 2)?.sub(1)?;
    check("prod", signs.prod_keepdim(1)?, &|line| vec![line.iter().map(|value| 1_f64.copysign(*value)).product()]);
    if dtype.is_floating_point() {
        check("softmax", x.softmax(1)?, &|line| {
            let largest = max(line);
            let total: f64 = line.iter().map(|value| (value - largest).exp()).sum();
            line.iter().map(|value| (value - largest).exp() / total).collect()
        });
    }
    Ok(())
}

#[test]
fn matmul_agrees_with_a_plain_loop() {
    manual_seed(8);
    let shapes = [
        [1, 1, 1],
        [1, 70, 1],
        [1, 5000, 3],
        [1, 300, 1100],
        [1100, 300, 1],
        [7, 1, 9],
        [5, 4, 3],
        [17, 33, 65],
        [97, 513, 49],
        [33, 700, 130],
        [3, 200, 21],
        [21, 5000, 2],
        [9, 20, 64],
        [96, 90, 150],
        [19, 1030, 801],
        [1, 1_100_000, 2],
    ];
    on_each_instruction_set(|set| {
        for ([m, k, n], dtype) in
            shapes.into_iter().flat_map(|shape| [DType::F32, DType::F64, DType::I32].map(|dtype| (shape, dtype)))
        {
            let [left, right] = [[m, k], [k, n]].map(|sizes| DynTensor::randint(-4, 5, &sizes, dtype, CPU).unwrap());
            let (a, b) = (values(&left), values(&right));
            let expected: Vec<f64> =
                (0..m * n).map(|i| (0..k).map(|j| a[i / n * k + j] * b[j * n + i % n]).sum()).collect();
            let both_orders = |x: &DynTensor| [x.clone(), x.t().unwrap().roll(&[0], &[0]).unwrap().t().unwrap()];
            for (left, right) in
                both_orders(&left).iter().flat_map(|left| both_orders(&right).map(|right| (left, right)))
            {
                assert!(values(&left.matmul(&right).unwrap()) == expected, "{m}x{k}x{n} in {dtype} with {set:?}");
            }
        }
    });
}

#[test]
fn results_are_bit_identical_on_1_2_and_7_threads() {
    let _settings = kernel_settings();
    let on_any_count = |what: &str, compute: &dyn Fn() -> Result<DynTensor>| {
        let [one, two, seven] = [1, 2, 7].map(|threads| {
            set_num_threads(threads);
            manual_seed(9);
            bits(&compute().unwrap())
        });
        assert!(one == two && one == seven, "{what}");
    };
    for row in rows() {
        on_any_count(row.name, &|| (row.call)(&row.operands(&[3, 301, 259], DType::F32)));
    }
    for dtype in [DType::F32, DType::F64] {
        on_any_count("randn", &|| DynTensor::randn(&[300_001], dtype, CPU));
        for [m, k, n] in [[301, 1100, 259], [113, 600, 1300], [1, 900, 2001], [2001, 900, 1], [17, 9000, 17]] {
            on_any_count("matmul", &|| {
                DynTensor::randn(&[m, k], dtype, CPU)?.matmul(&DynTensor::randn(&[k, n], dtype, CPU)?)
            });
            on_any_count("matmul", &|| {
                DynTensor::randn(&[k, m], dtype, CPU)?.t()?.matmul(&DynTensor::randn(&[n, k], dtype, CPU)?.t()?)
            });
        }
    }
}

#[test]
fn many_threads_can_run_large_ops_at_once() {
    let x = ones(&[500_000]);
    std::thread::scope(|scope| {
        for factor in 1..=6 {
            let x = &x;
            scope.spawn(move || {
                (0..20)
                    .for_each(|_| assert_eq!(values(&x.mul(factor).unwrap().sum().unwrap()), [f64::from(factor) * 5e5]))
            });
        }
    });
}
