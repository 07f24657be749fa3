//! Every instruction set and thread count, against plain loops and against each other.

use crate::{
    support::*,
    table::{float_rows, rows},
};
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
            let (x, y, z) = (&columns[0][..], &columns[1 % row.arity][..], &columns[2 % row.arity][..]);
            let expected = list(LONG[4], |i| stored(reference(&[x[i], y[i], z[i]]), dtype));

            let mut first = None;
            on_each_instruction_set(|set| {
                let what = format!("{} on {dtype} with {set:?}", row.name);
                let first = first.get_or_insert_with(|| {
                    let result = values(&(row.call)(&whole).unwrap());
                    assert_close(&result, &expected, 4.0 * epsilon(dtype), &what);
                    result
                });
                for length in lengths().chain(LONG) {
                    let start = (LONG[4] - length).min(3);
                    let parts: Vec<DynTensor> =
                        whole.iter().map(|x| x.narrow(0, start as isize, length).unwrap()).collect();
                    let found = values(&(row.call)(&parts).unwrap());
                    assert!(identical(&found, &first[start..start + length]), "{what} at length {length}");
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
            let expected = list(rows * columns, |i| (i + i / columns * 6 + i % columns * 5) as f64);
            assert!(identical(&values(&sum), &expected), "{rows} by {columns}");
        }
    });
}

/// A thread takes its neighbouring tiles as one, along a row or down a plane, and must stop at the end of either.
#[test]
fn large_broadcasts_agree_with_a_plain_loop_however_threads_share_them() -> Result<()> {
    let _settings = kernel_settings();
    let count = |sizes: [usize; 3]| {
        DynTensor::arange(0, sizes.iter().product::<usize>(), 1, DType::F32, CPU)?.view(&sizes.map(|n| n as isize))
    };
    for sizes @ [planes, rows, columns] in [[3, 5, 70_001], [2, 3, 32_768], [3, 333, 1000], [3, 40_001, 7]] {
        for kept in [[1, 1, 1], [1, 1, columns], [1, rows, 1], [planes, 1, columns], [planes, rows, 1], sizes] {
            let expected = list(planes * rows * columns, |i| {
                let [plane, row, column] = [i / columns / rows, i / columns % rows, i % columns];
                (i + (plane % kept[0] * kept[1] + row % kept[1]) * kept[2] + column % kept[2]) as f64
            });
            for threads in [1, 2, 7] {
                set_num_threads(threads);
                let (mut x, other) = (count(sizes)?, count(kept)?);
                assert!(identical(&values(&x.add(&other)?), &expected), "{sizes:?} + {kept:?} on {threads}");
                x.add_(&other)?;
                assert!(identical(&values(&x), &expected), "{sizes:?} += {kept:?} on {threads}");
            }
        }
    }
    set_num_threads(0);
    Ok(())
}

/// Only the loops of `#[hot]` float formulas prefetch. The others are then called a few hundred bytes at a time.
#[test]
fn ops_too_large_for_the_cache_agree_with_their_parts() -> Result<()> {
    manual_seed(13);
    let (rows, columns) = (3000, 1501);
    for dtype in [DType::F32, DType::I64] {
        let draw = |sizes: &[usize]| DynTensor::randint(-1000, 1000, sizes, dtype, CPU);
        let (whole, wider) = (draw(&[rows, columns])?, draw(&[rows, columns + 3])?);
        let others = [draw(&[rows, columns])?, draw(&[1, columns])?, draw(&[rows, 1])?, draw(&[1, 1])?];
        for (x, other) in [whole, wider.narrow(1, 2, columns)?].iter().flat_map(|x| others.iter().map(move |y| (x, y)))
        {
            let (found, expanded) = (x.minimum(other)?, other.expand(&[rows as isize, columns as isize])?);
            for first in (0..rows as isize).step_by(10) {
                let [x, other, found] = [x, &expanded, &found].map(|x| x.narrow(0, first, 10).unwrap());
                assert!(found == x.minimum(&other)?, "{dtype} at row {first}, with strides {:?}", other.stride());
            }
        }
    }
    Ok(())
}

/// Loops read such an operand from one short buffer, again and again.
#[test]
fn a_column_or_one_element_gives_the_bits_of_its_expanded_copy() {
    manual_seed(10);
    for row in rows().into_iter().filter(|row| row.reference.is_some() && row.arity > 1) {
        for (&dtype, columns) in
            row.dtypes.iter().flat_map(|dtype| [16, 47, 96, 401, 2500].map(|columns| (dtype, columns)))
        {
            let whole = row.operands(&[9, columns], dtype);
            for (operand, height) in (0..row.arity).flat_map(|operand| [(operand, 1), (operand, 9)]) {
                let (mut repeated, mut copied) = (whole.clone(), whole.clone());
                let corner = whole[operand].narrow(0, 0, height).unwrap().narrow(1, 0, 1).unwrap();
                repeated[operand] = corner.expand(&[9, columns as isize]).unwrap();
                copied[operand] = repeated[operand].contiguous().unwrap();
                let [found, expected] = [repeated, copied].map(|operands| values(&(row.call)(&operands).unwrap()));
                assert!(identical(&found, &expected), "{} on {dtype}, {height} by {columns} at {operand}", row.name);
            }
        }
    }
}

#[test]
fn the_exact_form_of_a_formula_reads_a_column_too() -> Result<()> {
    // Quotients this large are beyond the quick form.
    let (dividend, divisor) = (|i: usize| 1e30 * (1 + i % 7) as f64, |row: usize| 3.0 + row as f64);
    let x = DynTensor::from_vec(list(5 * 300, dividend), &[5, 300])?;
    let found = x.remainder(DynTensor::from_vec(list(5, divisor), &[5, 1])?)?;
    assert!(identical(&values(&found), &list(5 * 300, |i| dividend(i) % divisor(i / 300))));
    Ok(())
}

#[test]
fn extremes_keep_a_nan_from_any_row() {
    on_each_instruction_set(|set| {
        let data = list(150 * 151, |i| if i / 151 == i % 151 { f64::NAN } else { (i % 151) as f64 });
        let x = DynTensor::from_vec(data, &[150, 151]).unwrap().to_dtype(DType::F32).unwrap();
        let down = list(151, |column| if column < 150 { f64::NAN } else { 150.0 });
        for extreme in [DynTensor::amax_dim, DynTensor::amin_dim] {
            assert!(identical(&values(&extreme(&x, 0).unwrap()), &down), "{set:?}");
            assert!(values(&extreme(&x, 1).unwrap()).iter().all(|value| value.is_nan()), "{set:?}");
        }
    });
}

#[test]
fn ops_along_a_dim_agree_with_plain_loops() {
    manual_seed(7);
    let short = lengths().flat_map(|length| [[3, length, 1], [2, length, 5], [1, 5, length]]);
    for sizes in short.chain(LONG.map(|length| [1, length, 1])).chain([[1, 4097, 33], [70_000, 3, 1]]) {
        check_along_dim_1(sizes);
    }
}

fn check_along_dim_1(sizes @ [outer, length, inner]: [usize; 3]) {
    // Small integers, so that every dtype holds them, sums are exact in any order, and there are ties.
    let x = DynTensor::randint(-20, 21, &sizes, DType::I32, CPU).unwrap();
    let data = &values(&x)[..];
    let line = |n: usize| list(length, |i| data[(n / inner * length + i) * inner + n % inner]);
    let lines: Vec<Vec<f64>> = (0..outer * inner).map(line).collect();
    let each_line = |plain: fn(&[f64]) -> Vec<f64>| Vec::from_iter(lines.iter().map(|line| plain(line)));
    let check = |name: &str, dtypes: &[DType], op: &dyn Fn(&DynTensor) -> Result<DynTensor>, expected: &[Vec<f64>]| {
        let expected = expected.concat();
        on_each_instruction_set(|set| {
            for &dtype in dtypes {
                let found = op(&x.to_dtype(dtype).unwrap()).unwrap().transpose(1, 2).unwrap();
                let what = format!("{name} on {dtype} {sizes:?} with {set:?}");
                assert_close(&values(&found), &expected, 4.0 * epsilon(found.dtype()), &what);
            }
        });
    };
    let order = each_line(descending);
    let first = |count: usize| Vec::from_iter(order.iter().map(|line| line[..count].to_vec()));
    let signs = |x: &DynTensor| (x.ge(0)?.to_dtype(x.dtype())? * 2)?.sub(1);
    let sign = |line: &[f64]| vec![line.iter().map(|value| 1_f64.copysign(*value)).product()];

    let dtypes = &[DType::F32, DType::F64, DType::F16, DType::I64, DType::I32];
    check("sum", dtypes, &|x| x.sum_keepdim(1), &each_line(|line| vec![line.iter().sum()]));
    check("amax", dtypes, &|x| x.amax_keepdim(1), &each_line(|line| vec![largest(line)]));
    check("amin", dtypes, &|x| x.amin_keepdim(1), &each_line(|line| vec![smallest(line)]));
    check("argmax", dtypes, &|x| x.argmax_keepdim(1), &first(1));
    check("argsort", dtypes, &|x| x.argsort(1, true), &order);
    check("topk", dtypes, &|x| Ok(x.topk(length / 3, 1, true)?.1), &first(length / 3));
    check("cumsum", dtypes, &|x| x.cumsum(1), &each_line(running_sums));
    check("prod", dtypes, &|x| signs(x)?.prod_keepdim(1), &each_line(sign));
    check("softmax", &dtypes[..3], &|x| x.softmax(1), &each_line(softmax));
}

fn largest(line: &[f64]) -> f64 {
    line.iter().copied().fold(f64::MIN, f64::max)
}

fn smallest(line: &[f64]) -> f64 {
    line.iter().copied().fold(f64::MAX, f64::min)
}

/// The positions from the largest value to the smallest, with ties in their own order.
fn descending(line: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..line.len()).collect();
    order.sort_by(|&a, &b| line[b].total_cmp(&line[a]));
    list(line.len(), |i| order[i] as f64)
}

fn running_sums(line: &[f64]) -> Vec<f64> {
    line.iter().scan(0.0, |total, value| Some(*total + value).inspect(|sum| *total = *sum)).collect()
}

fn softmax(line: &[f64]) -> Vec<f64> {
    let largest = largest(line);
    let total: f64 = line.iter().map(|value| (value - largest).exp()).sum();
    list(line.len(), |i| (line[i] - largest).exp() / total)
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
        [7, 300, 21],
        [30, 4200, 12],
        [21, 5000, 2],
        [9, 20, 64],
        [96, 90, 150],
        [19, 1030, 801],
        [128, 32, 64],
        [98, 1030, 305],
        [295, 37, 571],
        [1, 1_100_000, 2],
    ];
    let both_orders = |x: DynTensor| [x.t().unwrap().roll(&[0], &[0]).unwrap().t().unwrap(), x];
    for [m, k, n] in shapes {
        let operands = [[m, k], [k, n]].map(|sizes| DynTensor::randint(-4, 5, &sizes, DType::I32, CPU).unwrap());
        let (a, b) = (&values(&operands[0])[..], &values(&operands[1])[..]);
        let expected = list(m * n, |i| (0..k).fold(0.0, |sum, j| sum + a[i / n * k + j] * b[j * n + i % n]));
        on_each_instruction_set(|set| {
            for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16, DType::I32] {
                let expected = values(&vector(&expected).to_dtype(dtype).unwrap());
                let [lefts, rights] = operands.each_ref().map(|x| both_orders(x.to_dtype(dtype).unwrap()));
                for (left, right) in lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right))) {
                    let what = format!("{m}x{k}x{n} in {dtype} with {set:?}");
                    assert_close(&values(&left.matmul(right).unwrap()), &expected, 0.0, &what);
                }
            }
        });
    }
}

#[test]
fn a_product_of_halves_is_that_of_their_f32s_in_any_batch_and_layout() -> Result<()> {
    manual_seed(11);
    for [m, k, n] in [[1, 37, 50], [50, 37, 1], [3, 131, 19], [13, 33, 35], [40, 64, 70], [50, 34, 530]] {
        for dtype in [DType::F16, DType::BF16] {
            // Up to eight bits each, so that sums are exact in `f32` and in any order.
            let draw = |sizes: &[usize]| DynTensor::randint(-255, 256, sizes, dtype, CPU)?.div(64);
            let (left, right) = (draw(&[2, 1, m, k])?, draw(&[3, k, n])?);
            let variants = |x: &DynTensor| -> Result<Vec<DynTensor>> {
                let sizes: Vec<isize> = x.size().iter().map(|&size| size as isize).collect();
                let turned = x.transpose(-2, -1)?.contiguous()?.transpose(-2, -1)?;
                let spaced = DynTensor::stack(&[x, x], -1)?.select(-1, 1)?;
                Ok(vec![x.clone(), turned, spaced, x.narrow(-1, 0, 1)?.expand(&sizes)?])
            };
            for left in variants(&left)? {
                for right in variants(&right)? {
                    let expected = left.to_dtype(DType::F32)?.matmul(&right.to_dtype(DType::F32)?)?.to_dtype(dtype)?;
                    let found = left.matmul(&right)?;
                    assert_eq!((found.size(), found.dtype()), (&[2, 3, m, n][..], dtype));
                    assert_close(&values(&found), &values(&expected), 0.0, &format!("{m}x{k}x{n} in {dtype}"));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn casts_between_all_dtypes_agree_with_a_plain_loop() {
    // Longer than the buffer of a cast that goes through `f32`, and no whole number of vectors.
    const LENGTH: usize = 2 * 1024 + 3;
    let number = |i: usize| (i * i % 251) as f64 / 2.0;
    let cast = |value: f64, dtype: DType| match dtype {
        DType::I64 | DType::I32 | DType::U8 => value.trunc(),
        _ => stored(value, dtype),
    };
    on_each_instruction_set(|set| {
        for &from in ALL {
            let x = shaped(&list(LENGTH, number), &[LENGTH], from, CPU);
            for &to in ALL {
                let expected = list(LENGTH, |i| cast(cast(number(i), from), to));
                assert!(identical(&values(&x.to_dtype(to).unwrap()), &expected), "{from} to {to} with {set:?}");
            }
        }
    });
}

#[test]
fn a_sum_of_halves_is_that_of_their_f32s() {
    manual_seed(12);
    on_each_instruction_set(|set| {
        for dtype in [DType::F16, DType::BF16] {
            for sizes in [[70, 64], [5, 100], [40, 1024], [3, 2048 + 128], [2, 200_001]] {
                let x = DynTensor::randn(&sizes, dtype, CPU).unwrap();
                let expected = x.to_dtype(DType::F32).and_then(|x| x.sum_keepdim(1)?.to_dtype(dtype)).unwrap();
                let found = x.sum_keepdim(1).unwrap();
                assert!(identical(&values(&found), &values(&expected)), "{sizes:?} in {dtype} with {set:?}");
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
            compute().unwrap()
        });
        for other in [two, seven] {
            assert_eq!((other.dtype(), other.size()), (one.dtype(), one.size()), "{what}");
            assert!(identical(&values(&other), &values(&one)), "{what}");
        }
    };
    for row in float_rows() {
        on_any_count(row.name, &|| (row.call)(&row.operands(&[3, 301, 259], DType::F32)));
    }
    for dtype in [DType::F32, DType::F64, DType::BF16] {
        on_any_count("randn", &|| DynTensor::randn(&[300_001], dtype, CPU));
        for [m, k, n] in
            [[301, 1100, 259], [113, 600, 1300], [1, 900, 2001], [2001, 900, 1], [17, 9000, 17], [11, 500, 403]]
        {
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
