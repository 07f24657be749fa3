//! The rules for foreign memory, with a buffer that stands in for NumPy's, so that they need no Python.

use std::{
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tenshape::{__testing::foreign_tensor, DType, Device, DynTensor, Index, Result};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    ReadOnly,
    WriteThrough,
}

/// Floats that count up from 1, and that the test can change behind the tensors' backs.
struct Outside(Arc<[AtomicU64]>);

impl Outside {
    fn new() -> Self {
        Self((1..=32).map(|value| AtomicU64::new(f64::from(value).to_bits())).collect())
    }

    fn tensor(&self, first: usize, sizes: &[usize], strides: &[isize], access: Access) -> DynTensor {
        let reaches = sizes.iter().zip(strides).map(|(&size, stride)| (size as isize - 1) * stride);
        let ends = reaches.fold([first as isize; 2], |[low, high], reach| [low + reach.min(0), high + reach.max(0)]);
        assert!(ends[0] >= 0 && (ends[1] as usize) < self.0.len());
        let start = NonNull::new(self.0.as_ptr().wrapping_add(first).cast_mut()).unwrap().cast::<f64>();
        // SAFETY: the layout is in bounds, atomics may be written through a shared pointer, and tests have one thread.
        unsafe { foreign_tensor(start, sizes, strides, access == Access::WriteThrough, self.0.clone()) }
    }

    fn square(&self, access: Access) -> DynTensor {
        self.tensor(0, &[3, 3], &[3, 1], access)
    }

    fn values(&self) -> Vec<f64> {
        self.0.iter().map(|bits| f64::from_bits(bits.load(Relaxed))).collect()
    }

    fn overwrite(&self) {
        self.0.iter().for_each(|bits| bits.store((-7.0_f64).to_bits(), Relaxed));
    }
}

fn positions(values: &[i64], sizes: &[usize]) -> DynTensor {
    DynTensor::from_slice(values, sizes).unwrap()
}

type Write = fn(&mut DynTensor) -> Result<()>;

/// Each way to write, with operands that overlap the target where it takes any.
const WRITES: &[Write] = &[
    |x| x.add_(1).map(drop),
    |x| x.sqrt_().map(drop),
    |x| x.mul_(x.detach()).map(drop),
    |x| x.sub_(x.t()?).map(drop),
    |x| x.add_(x.select(0, 0)?).map(drop),
    |x| x.gt_(4).map(drop),
    |x| x.fill_(2).map(drop),
    |x| x.copy_(x.flip(&[0, 1])?).map(drop),
    |x| x.slice_assign(&[Index::Range { start: Some(1), end: None, step: 1 }], x.narrow(0, 0, 2)?).map(drop),
    |x| x.masked_fill_(&x.gt(4)?, 0).map(drop),
    |x| x.scatter_(0, &positions(&[2, 0, 1], &[1, 3]), x.detach()).map(drop),
    |x| x.scatter_add_(1, &positions(&[], &[0, 0]), &x.detach()).map(drop),
    |x| x.index_add_scaled_(0, &positions(&[1, 1, 0], &[3]), x.detach(), 2).map(drop),
    |x| x.t()?.add_out(x.detach(), x).map(drop),
    |x| x.t_()?.select(0, 0).and_then(|row| x.add_(row))?.t_().map(drop),
    |x| x.requires_grad_(true)?.data_mut().mul_(3).map(drop),
    |x| x.mul_(DynTensor::scalar(2.0).requires_grad_(true)?.clone())?.exp_().map(drop),
];

/// The first element and the strides of a 3×3 array: in rows, in columns, with gaps, and flipped.
const LAYOUTS: [(usize, [isize; 2]); 4] = [(0, [3, 1]), (2, [1, 3]), (1, [8, 2]), (20, [-7, -1])];

#[test]
fn every_write_goes_through_and_touches_nothing_else() -> Result<()> {
    for (case, write) in WRITES.iter().enumerate() {
        for (first, strides) in LAYOUTS {
            let outside = Outside::new();
            let mut shared = outside.tensor(first, &[3, 3], &strides, Access::WriteThrough);
            let (mut own, mut expected) = (shared.clone(), outside.values());
            // The second round shows that the tensor still writes through.
            for write in [write, &((|x| x.data_mut().neg_().map(drop)) as Write)] {
                write(&mut own)?;
                write(&mut shared)?;
                for (index, value) in (0..).zip(own.to_vec::<f64>()?) {
                    expected[first.strict_add_signed(index / 3 * strides[0] + index % 3 * strides[1])] = value;
                }
                assert_eq!(outside.values(), expected, "write {case}, strides {strides:?}");
                assert_eq!(shared, own, "write {case}, strides {strides:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn only_the_tensor_that_was_shared_writes_through() -> Result<()> {
    for write in WRITES {
        let outside = Outside::new();
        let (shared, before) = (outside.square(Access::WriteThrough), outside.values());
        let others = [outside.square(Access::ReadOnly), shared.detach(), shared.view(&[3, 3])?, shared.contiguous()?];
        for mut other in others {
            let mut own = other.clone();
            write(&mut other).and(write(&mut own))?;
            assert_eq!(other, own);
        }
        assert_eq!(outside.values(), before);
    }
    Ok(())
}

#[test]
fn two_imports_of_one_buffer_may_meet_in_a_write() -> Result<()> {
    let outside = Outside::new();
    let mut later = outside.tensor(1, &[31], &[1], Access::WriteThrough);
    later.add_(outside.tensor(0, &[31], &[1], Access::ReadOnly))?;
    assert_eq!(outside.values(), Vec::from_iter((0..32).map(|index| f64::from(2 * index + 1))));
    Ok(())
}

#[test]
fn it_is_never_donated() -> Result<()> {
    for access in [Access::ReadOnly, Access::WriteThrough] {
        let outside = Outside::new();
        let before = outside.values();
        let sum = (outside.square(access) + outside.square(access))?;
        assert_eq!((sum.sum()?.item::<f64>()?, outside.values()), (90.0, before));
    }
    Ok(())
}

#[test]
fn results_that_are_not_views_keep_their_values() -> Result<()> {
    let ops: &[fn(&DynTensor) -> Result<DynTensor>] = &[
        |x| Ok(x.clone()),
        |x| x.expand(&[1 << 40, 3])?.clone().select(0, 5),
        |x| x.sum_dim(0),
        |x| x.sum_dims(&[], false),
        |x| x.mean_dim(0),
        |x| x.prod_dim(0),
        |x| x.amax_dim(0),
        |x| x.cumsum(0),
        |x| x.cumprod(0),
        |x| x.pow(1),
        |x| x.floor(),
        |x| x.repeat(&[1, 1]),
        |x| x.roll(&[0], &[]),
        |x| x.tril(9),
        |x| x.dropout(0.5, false),
        |x| x.constant_pad_nd(&[], 0),
        |x| DynTensor::cat(&[x], 0),
        |x| DynTensor::stack(&[x], 0),
        |x| x.scatter(0, &positions(&[], &[0, 0]), 0),
    ];
    for (case, op) in ops.iter().enumerate() {
        let outside = Outside::new();
        let result = op(&outside.tensor(0, &[1, 3], &[3, 1], Access::ReadOnly))?;
        outside.overwrite();
        assert_eq!(result.to_vec::<f64>()?, [1.0, 2.0, 3.0], "op {case}");
    }
    let outside = Outside::new();
    let of_a_number = outside.tensor(0, &[], &[], Access::ReadOnly).cumsum(0)?;
    outside.overwrite();
    assert_eq!(of_a_number.item::<f64>()?, 1.0);
    Ok(())
}

#[test]
fn views_see_later_changes() -> Result<()> {
    let outside = Outside::new();
    let x = outside.square(Access::ReadOnly);
    let views = [x.t()?, x.detach(), x.contiguous()?, x.to(Device::Cpu)?, x.typed::<(usize, usize), f64>()?.into_dyn()];
    outside.overwrite();
    assert!(views.iter().all(|view| view.to_vec::<f64>().unwrap() == [-7.0; 9]));
    Ok(())
}

#[test]
fn gradients_use_the_values_that_the_forward_pass_saw() -> Result<()> {
    let outside = Outside::new();
    let x = outside.square(Access::ReadOnly);
    let [mut a, mut b, mut c] = [(); 3].map(|()| DynTensor::ones(&[3, 3], DType::F64, Device::Cpu).unwrap());
    let loss = (a.requires_grad_(true)?.mul(&x)? + b.requires_grad_(true)?.matmul(&x)?)?.sum()?;
    c.requires_grad_(true)?.backward_with(&x)?;
    let expected = x.clone();
    outside.overwrite();
    loss.backward()?;
    assert_eq!([a.grad().unwrap(), c.grad().unwrap()], [expected.clone(), expected]);
    assert_eq!(b.grad().unwrap().select(0, 0)?.to_vec::<f64>()?, [6.0, 15.0, 24.0]);
    Ok(())
}

/// The key is saved as a dense copy, whose leading dims merge where its own did not.
#[test]
fn attention_has_the_gradient_of_its_copy_for_a_key_with_gaps() -> Result<()> {
    let whole: Arc<[f32]> = (0..2 * 3 * 4 * 128).map(|position| (position as f32).sin()).collect();
    let (sizes, start) = ([2, 3, 2, 16, 8], NonNull::new(whole.as_ptr().cast_mut()).unwrap());
    // SAFETY: the layout is in bounds, and nothing writes to it.
    let key = unsafe { foreign_tensor(start, &sizes, &[1536, 512, 128, 8, 1], false, whole.clone()) };
    let values = DynTensor::randn(&sizes, DType::F32, Device::Cpu)?;
    let gradient = |key: &DynTensor| {
        let query = values.detach().with_requires_grad(true)?;
        query.scaled_dot_product_attention(key, key, None, Default::default())?.sum()?.backward()?;
        query.grad().unwrap().to_vec::<f32>()
    };
    assert_eq!(gradient(&key)?, gradient(&key.contiguous()?)?);
    Ok(())
}

#[test]
fn overlapping_elements_read_correctly() -> Result<()> {
    let windows = Outside::new().tensor(0, &[20, 12], &[1, 1], Access::ReadOnly);
    let own = windows.clone();
    assert!(windows.stride() == [1, 1] && own.is_contiguous());
    assert_eq!(windows.matmul(&windows.t()?)?, own.matmul(&own.t()?)?);
    assert_eq!((windows.sum_dim(1)?, windows.neg()?), (own.sum_dim(1)?, own.neg()?));
    Ok(())
}

#[test]
fn the_last_view_releases_the_memory_on_any_thread() -> Result<()> {
    let outside = Outside::new();
    let row = outside.square(Access::WriteThrough).select(0, 1)?;
    assert_eq!(Arc::strong_count(&outside.0), 2);
    std::thread::spawn(move || drop(row)).join().unwrap();
    assert_eq!(Arc::strong_count(&outside.0), 1);
    Ok(())
}
