//! A small part of a large tensor neither makes each write copy the whole, nor keeps the whole alive.

use tenshape::prelude::*;

/// How often `step` moves the matrix to another buffer. What it returns is kept, so that no buffer is used twice.
fn moves<R>(mut step: impl FnMut(&mut Tensor<(usize, usize)>, usize) -> R) -> usize {
    let (rows, columns) = (400, 300);
    let (mut matrix, mut kept) = (zeros![rows, columns], Vec::new());
    let has_moved = |&i: &usize| {
        let before = matrix.data_ptr();
        kept.push(step(&mut matrix, i));
        matrix.data_ptr() != before
    };
    (1..100).filter(has_moved).count()
}

#[test]
fn kept_parts_do_not_make_each_write_copy_the_matrix() {
    let rows = moves(|m, i| {
        let previous = slice!(m[i - 1]);
        slice!(m[i] = &previous + 1.0);
        assert_eq!(slice!(m[i, -1]).item(), i as f32);
        previous
    });
    let columns = moves(|m, i| {
        let previous = slice!(m[.., i - 1]);
        slice!(m[.., i] = &previous + 1.0);
        previous
    });
    let batches = moves(|m, i| {
        let batch = slice!(m[..32]);
        slice!(m[i % 32] = i as f32);
        assert_eq!(batch.max().item(), (i - 1) as f32);
        batch
    });
    let added = moves(|m, i| {
        let previous = slice!(m[i - 1..i]);
        m.index_add_::<0>(&full!([1], i as i64), &previous);
        previous
    });
    assert_eq!([rows, columns, batches, added], [1; 4]);
    let written_first = moves(|m, i| {
        slice!(m[i] = 1.0);
        slice!(m[i])
    });
    assert_eq!(written_first, 0);
    let growing = moves(|m, i| {
        slice!(m[i] = 1.0);
        slice!(m[..i + 1])
    });
    assert!(growing <= 7, "{growing}");
}

#[test]
fn rows_that_backward_saves_do_not_make_each_write_copy_the_matrix() {
    let (w, mut last) = (ones![usize::from(300_u16), requires_grad = true], None);
    let count = moves(|m, i| {
        slice!(m[i] = slice!(m[i - 1]) * &w + 1.0);
        last = Some(slice!(m[i]).sum());
    });
    last.unwrap().backward();
    assert_eq!((count, w.grad().unwrap().to_vec()), (1, vec![(99 * 98 / 2) as f32; 300]));
}

#[test]
fn a_clone_or_a_result_of_a_small_part_lets_go_of_the_rest() {
    type Row = Tensor<shape![300]>;
    let keeps: [fn(Row) -> Row; 3] = [|row| row.clone(), |row| row * 1.0, |row| fuse!(row * 1.0)];
    for keep in keeps {
        let row = slice!(ones![400, 300][-1]);
        let in_the_matrix = row.data_ptr();
        let kept = keep(row);
        assert!(kept.data_ptr() != in_the_matrix && kept == ones![300]);
    }
}

#[test]
fn other_parts_are_views() {
    let mut matrix = ones![400, 300];
    assert_eq!(slice!(matrix[0]).data_ptr(), matrix.data_ptr());
    slice!(matrix[0] = 2.0);
    // Copies stop once they have cost as much as a copy of the matrix.
    assert_eq!((0..1000).filter(|_| slice!(matrix[0]).data_ptr() != matrix.data_ptr()).count(), 400);
    assert_eq!(slice!(matrix[..2]).data_ptr(), matrix.data_ptr());
    assert_eq!(slice!(matrix[..200]).clone().data_ptr(), matrix.data_ptr());
}
