//! Copies and elementwise ops whose layouts and sizes reach the transposing, prefetching and streaming paths.

use crate::support::*;
use tenshape::{DType, DynTensor, Result};

/// Small whole numbers, which every dtype holds, in a pattern that differs from row to row.
fn pattern(row: usize, column: usize) -> f64 {
    ((row * 7 + column * 3 + row / 16 + column / 32) % 101) as f64
}

fn grid(rows: usize, columns: usize, dtype: DType) -> Result<DynTensor> {
    let values = (0..rows).flat_map(|row| (0..columns).map(move |column| pattern(row, column)));
    DynTensor::from_vec(values.collect(), &[rows, columns])?.to_dtype(dtype)
}

fn holds(tensor: &DynTensor, expected: impl Fn(usize, usize) -> f64) -> bool {
    let rows = values(tensor);
    let row_holds =
        |(row, found): (usize, &[f64])| (0..found.len()).all(|column| found[column] == expected(row, column));
    rows.chunks(tensor.size()[1]).enumerate().all(row_holds)
}

fn check_transposed(rows: usize, columns: usize, dtype: DType) -> Result<()> {
    let (turned, what) = (grid(columns, rows, dtype)?.t()?, format!("{rows} by {columns} in {dtype}"));
    assert!(holds(&turned.contiguous()?, |row, column| pattern(column, row)), "{what}");
    assert!(holds(&turned.flip(&[1])?.contiguous()?, |row, column| pattern(columns - 1 - column, row)), "{what}");
    let sum = grid(rows, columns, dtype)?.add(&turned)?;
    assert!(holds(&sum, |row, column| pattern(row, column) + pattern(column, row)), "{what}");
    Ok(())
}

#[test]
fn transposes_agree_with_a_plain_loop_at_every_edge() {
    const SIDES: [usize; 9] = [2, 3, 8, 15, 16, 33, 64, 131, 200];
    on_each_instruction_set(|_| {
        for dtype in [DType::U8, DType::BF16, DType::F32, DType::F64] {
            for (rows, columns) in SIDES.into_iter().flat_map(|rows| SIDES.map(|columns| (rows, columns))) {
                check_transposed(rows, columns, dtype).unwrap();
            }
        }
    });
}

#[test]
fn short_rows_are_copied_and_repeated_at_every_width() -> Result<()> {
    for dtype in [DType::U8, DType::BF16, DType::F32, DType::F64] {
        let x = grid(5, 520, dtype)?;
        for columns in (1..=70).chain([127, 128, 129, 256, 257, 512, 513]) {
            let (part, what) = (x.narrow(1, 1, columns)?, format!("{columns} columns of {dtype}"));
            assert!(holds(&part.contiguous()?, |row, column| pattern(row, column + 1)), "{what}");
            let repeated = x.narrow(1, 2, 1)?.expand(&[5, columns as isize])?;
            assert!(holds(&repeated.contiguous()?, |row, _| pattern(row, 2)), "{what}");
        }
    }
    Ok(())
}

#[test]
fn many_short_rows_are_joined_in_order() -> Result<()> {
    for dtype in [DType::U8, DType::BF16, DType::F32, DType::F64] {
        for widths in [&[1, 1, 1][..], &[3, 0, 5], &[50, 70], &[17, 239]] {
            let whole = grid(3 * (20_000 / widths[0] + 1), widths.iter().sum(), dtype)?.unflatten(0, &[3, -1])?;
            let part = |number: usize| {
                whole.narrow(2, widths[..number].iter().sum::<usize>() as isize, widths[number])?.contiguous()
            };
            let parts = (0..widths.len()).map(part).collect::<Result<Vec<_>>>()?;
            assert!(holds(&DynTensor::cat(&parts, 2)?.flatten(0, 1)?, pattern), "{widths:?} of {dtype}");
        }
    }
    Ok(())
}

#[test]
fn picked_rows_are_copied_and_added_at_every_width() -> Result<()> {
    const PICKED: [usize; 5] = [6, 0, 3, 3, 5];
    let index = DynTensor::from_vec(PICKED.map(|row| row as i64).to_vec(), &[5])?;
    for dtype in [DType::U8, DType::BF16, DType::F32, DType::F64] {
        for columns in (1..=70).chain([127, 128, 129, 255, 256, 257, 600]) {
            let (x, what) = (grid(21, columns, dtype)?.view(&[3, 7, -1])?, format!("{columns} columns of {dtype}"));
            let picked = x.index_select(1, &index)?;
            assert!(
                holds(&picked.flatten(0, 1)?, |row, column| pattern(row / 5 * 7 + PICKED[row % 5], column)),
                "{what}"
            );
            let returned = DynTensor::zeros(x.size(), dtype, CPU)?.index_add(1, &index, &picked)?.flatten(0, 1)?;
            let times = |row: usize| PICKED.iter().filter(|&&picked| picked == row % 7).count() as f64;
            assert!(holds(&returned, |row, column| times(row) * pattern(row, column)), "{what}");
        }
    }
    Ok(())
}

#[test]
fn results_that_bypass_the_cache_are_whole() -> Result<()> {
    // Rows that start on cache lines, and rows that do not.
    for (rows, columns) in [(1503, 1408), (1408, 1503)] {
        check_transposed(rows, columns, DType::F64)?;
        let x = grid(rows, columns, DType::F64)?;
        assert!(holds(&x.add(x.select(0, 1)?)?, |row, column| pattern(row, column) + pattern(1, column)));
        assert!(holds(&DynTensor::cat(&[&x, &x], 1)?, |row, column| pattern(row, column % columns)));
        assert!(holds(&tenshape::fuse!(3 * x - x)?, |row, column| 2.0 * pattern(row, column)));
        assert!(holds(&tenshape::fuse!((3 * x).abs() - x)?, |row, column| 2.0 * pattern(row, column)));
        // A chain writes two gradients, of which one leads to the other.
        let (a, b) = (tracked(x.clone()), tracked(x.clone()));
        tenshape::fuse!((a * x + b).square().sum())?.backward()?;
        let twice = |row, column| 2.0 * pattern(row, column) * (pattern(row, column) + 1.0);
        assert!(holds(&b.grad().unwrap(), twice));
        assert!(holds(&a.grad().unwrap(), |row, column| twice(row, column) * pattern(row, column)));
    }
    Ok(())
}
