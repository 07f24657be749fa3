//! How much memory ops ask for, counted by an allocator of this test's own. Counts repeat exactly, as times do not.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};
use tenshape::{DType, Device, DynTensor, Index, Result, autograd::GradOptions, no_grad};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Usage {
    allocations: usize,
    /// In all, freed or not.
    bytes: usize,
    live: isize,
    peak: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { allocations: 0, bytes: 0, live: 0, peak: 0 }) };
}

struct Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        USAGE.with(|usage| {
            let Usage { allocations, bytes, live, peak } = usage.get();
            let live = live + layout.size() as isize;
            usage.set(Usage { allocations: allocations + 1, bytes: bytes + layout.size(), live, peak: peak.max(live) });
        });
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        USAGE.set(Usage { live: USAGE.get().live - layout.size() as isize, ..USAGE.get() });
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn measure(work: impl FnOnce() -> Result<()>) -> Usage {
    USAGE.set(Usage::default());
    work().unwrap();
    USAGE.get()
}

fn ones(sizes: &[usize]) -> DynTensor {
    DynTensor::ones(sizes, DType::F32, Device::Cpu).unwrap()
}

fn leaf(sizes: &[usize]) -> DynTensor {
    ones(sizes).with_requires_grad(true).unwrap()
}

#[test]
fn a_small_op_allocates_once_and_a_donated_one_not_at_all() {
    let (mut x, y, row) = (ones(&[4, 4]), ones(&[4, 4]), ones(&[4]));
    assert_eq!(measure(|| x.add(&y).map(drop)).allocations, 1);
    assert_eq!(measure(|| x.lerp(&row, 0.5).map(drop)).allocations, 1);
    assert_eq!(measure(|| (((&x + &y)? * 2.0)? - &row).map(drop)).allocations, 1);
    assert_eq!(measure(|| x.sum().map(drop)).allocations, 1);
    assert_eq!(measure(|| x.sum_dim(0).map(drop)).allocations, 1);
    // The matmul library sets up its workspace on first use.
    _ = x.matmul(&y).unwrap();
    assert_eq!(measure(|| x.matmul(&y).map(drop)).allocations, 1);
    assert_eq!(measure(|| x.mul_(&y)?.exp_().map(drop)).allocations, 0);
    assert_eq!(measure(|| y.add_out(&row, &mut x)).allocations, 0);
}

#[test]
fn a_copied_slice_starts_on_a_cache_line() -> Result<()> {
    for length in [0, 1, 100, 100_000, 2_000_000] {
        let values: Vec<i32> = (0..length).collect();
        let x = DynTensor::from_slice(&values, &[values.len()])?;
        assert_eq!((x.data_ptr().addr() % 64, x.to_vec::<i32>()?), (0, values));
    }
    Ok(())
}

#[test]
fn a_few_terms_do_not_convert_the_whole_tensor_that_they_go_to() -> Result<()> {
    use tenshape::ScatterReduction::{Amax, Amin, Prod, Sum};
    let rows = DynTensor::from_vec(vec![5_i64, 0, 5, 7, 5, 0], &[6])?;
    let columns = DynTensor::from_vec(vec![1_i64, 2, 1, 0, 3, 2], &[6])?;
    let index = DynTensor::stack(&[&rows, &columns], 1)?;
    for dtype in [DType::BF16, DType::F16, DType::I32, DType::U8] {
        let terms = DynTensor::from_vec(vec![3, 1, 2, 5, 1, 4, 2, 2, 3, 1, 6, 3], &[6, 2])?.to_dtype(dtype)?;
        let write = |x: &mut DynTensor, reduction| match reduction {
            Some(reduction) => x.scatter_reduce_(0, &index, &terms, reduction, true).map(drop),
            None => x.index_put_(&[&rows, &columns], terms.select(1, 0)?, true).map(drop),
        };
        for reduction in [None, Some(Sum), Some(Prod), Some(Amax), Some(Amin)] {
            let [mut small, mut large] = [8, 100_000].map(|rows| ones(&[rows, 4]).mul(2)?.to_dtype(dtype));
            let (small, large) = (small.as_mut().unwrap(), large.as_mut().unwrap());
            write(small, reduction)?;
            tenshape::empty_cache();
            let bytes = measure(|| write(large, reduction)).bytes;
            assert!(bytes < 50_000, "{reduction:?} of {dtype} took {bytes} bytes");
            assert!(large.narrow(0, 0, 8)?.eq(&*small)?.all()?.item::<bool>()?, "{reduction:?} of {dtype}");
            assert!(large.narrow(0, 8, 99_992)?.eq(2)?.all()?.item::<bool>()?, "{reduction:?} of {dtype}");
        }
    }
    Ok(())
}

#[test]
fn a_broadcast_matrix_and_its_gradient_are_held_once() {
    let (matrix, stack) = (leaf(&[96, 96]), leaf(&[2, 1, 96, 96]));
    let (columns, rows) = (ones(&[2, 200, 96, 1]), ones(&[2, 200, 1, 96]));
    let spaced = leaf(&[96, 2, 96, 2]).select(3, 0).and_then(|x| x.select(1, 0)).unwrap();
    let products: [&dyn Fn() -> Result<DynTensor>; 7] = [
        &|| matrix.matmul(&columns),
        &|| spaced.matmul(&columns),
        &|| stack.matmul(&columns),
        &|| rows.matmul(&stack),
        &|| rows.matmul(&stack.transpose(2, 3)?),
        &|| rows.linear(&matrix, None),
        &|| DynTensor::einsum("...ij,...jk->...ik", &[&stack, &columns]),
    ];
    for (number, product) in products.into_iter().enumerate() {
        tenshape::empty_cache();
        // A matrix for each of the batch would take 14 MB.
        let peak = measure(|| product()?.sum()?.backward()).peak;
        assert!(peak < 2 << 20, "product {number} took {peak} bytes");
    }
}

#[test]
fn attention_takes_memory_linear_in_the_length_and_copies_no_shared_key_or_mask() {
    use tenshape::{__testing::with_fast_paths, nn::AttentionOptions, profiler::profile};
    // The profiler counts tensors alone, and not the freed buffers that are kept for reuse.
    let peak = |has_fast_paths: bool, [heads, queries, keys]: [usize; 3], depth: usize| {
        let (query, key) = (leaf(&[heads, queries, depth]), leaf(&[2, keys, depth]));
        let (padding, options) = (ones(&[keys]).gt(0).unwrap(), AttentionOptions::new().is_causal_from_end(true));
        let work = || query.grouped_query_attention(&key, &key, Some(&padding), options)?.sum()?.backward();
        profile(|| with_fast_paths(has_fast_paths, work).0.unwrap()).1.peak_memory(Device::Cpu)
    };
    // One copy of all the scores would take 46 MB.
    let [kernel, default] = [true, false].map(|has_fast_paths| peak(has_fast_paths, [2, 2400, 2400], 1));
    assert!(kernel < 4 << 20 && default < 16 << 20, "{kernel} bytes with a kernel, and {default} without");
    // A copy of the keys for each head would take 16 MB.
    let shared = peak(true, [64, 1, 2000], 32);
    assert!(shared < 4 << 20, "{shared} bytes");
}

#[test]
fn a_large_buffer_is_reused() {
    let x = ones(&[3_000_000]);
    _ = x.exp().unwrap();
    assert!(measure(|| x.exp().map(drop)).bytes < 10_000);
}

#[test]
fn a_training_loop_peaks_as_high_after_100_000_steps_as_after_1_000() {
    let train = |steps: usize| {
        let (x, mut w) = (ones(&[20, 1]), leaf(&[1]));
        for _ in 0..steps {
            let loss = (x.mul(&w)? - 2.0)?.pow(2.0)?.mean()?;
            loss.backward()?;
            no_grad(|| w.sub_scaled_(w.grad().unwrap(), 0.05).map(drop))?;
            w.zero_grad();
        }
        Ok(())
    };
    let [short, long] = [1_000, 100_000].map(|steps| measure(|| train(steps)));
    assert_eq!((long.peak, long.live), (short.peak, 0));
}

#[test]
fn a_model_peaks_as_high_after_1_000_steps_as_after_10() {
    use tenshape::{nn::*, optim::*, prelude::*};
    let train = |steps: usize| {
        let conv = Conv2d::<_, _, 3>::new(dim![1], dim![2]);
        let mut model = (conv, BatchNorm2d::new(dim![2]), Dropout::new(0.1), Linear::new(dim![8], dim![3]));
        let mut optimizer = AdamW::new(0.01);
        for _ in 0..steps {
            let (conv, norm, dropout, head) = &model;
            let features = dropout.forward(&norm.forward(&conv.forward(&randn![4, 1, 4, 4])).relu());
            head.forward(&view!(features, 4, -1)).cross_entropy(&randint!(3, [4])).backward();
            clip_grad_norm_(&model, 0.01);
            optimizer.step(&mut model);
            model.zero_grad();
        }
        Ok(())
    };
    // The first run sets up the kernels' workspaces.
    let [_, short, long] = [1, 10, 1_000].map(|steps| measure(|| train(steps)));
    assert_eq!((long.peak, long.live), (short.peak, 0));
}

#[test]
fn an_optimiser_allocates_no_tensor_after_its_first_step() {
    use tenshape::{optim::*, prelude::*};
    let nesterov = Sgd::new(0.1).momentum(0.9).nesterov(true).weight_decay(0.1);
    fn check<T: Float>(mut optimizer: impl Optimizer) {
        let mut w = ones![8000, dtype = T, requires_grad = true];
        w.square().sum().backward();
        optimizer.step(&mut w);
        let usage = measure(|| {
            optimizer.step(&mut w);
            Ok(())
        });
        assert!(usage.bytes < w.numel() * size_of::<f32>(), "{usage:?}");
    }
    fn check_each(optimizer: impl Optimizer + Clone) {
        check::<f32>(optimizer.clone());
        check::<bf16>(optimizer);
    }
    check_each(nesterov);
    check_each(Adam::new(0.1).amsgrad(true));
    check_each(AdamW::new(0.1));
    check_each(RmsProp::new(0.1).weight_decay(0.1).momentum(0.5).centered(true));
}

#[test]
fn loading_a_model_allocates_little_more_than_its_weights() -> Result<()> {
    use tenshape::nn::{Linear, Module, skip_init};
    let new = || Vec::from_iter((0..20).map(|_| Linear::<usize, usize>::new(90, 90)));
    let (folder, saved) = (tempfile::tempdir().unwrap(), new());
    let path = folder.path().join("model.safetensors");
    saved.save_safetensors(&path)?;
    let weights = saved.num_parameters() * size_of::<f32>();
    let peak = measure(|| skip_init(new).load_safetensors(&path)).peak as usize;
    assert!((weights..weights * 13 / 10).contains(&peak), "{peak} bytes for weights of {weights}");
    Ok(())
}

#[test]
fn graphs_that_are_dropped_leave_nothing_behind() {
    let forward_only = measure(|| (0..100).try_for_each(|_| leaf(&[8]).exp()?.softmax(0).map(drop)));
    // Here each leaf's gradient refers back to the leaf.
    let recorded = measure(|| {
        (0..100).try_for_each(|_| leaf(&[8]).exp()?.sum()?.backward_using(None, GradOptions::new().create_graph(true)))
    });
    assert_eq!((forward_only.live, recorded.live), (0, 0));
}

#[test]
fn backward_releases_saved_values_so_that_an_update_copies_nothing() -> Result<()> {
    let mut w = leaf(&[100]);
    let loss = w.square()?.sum()?;
    loss.backward()?;
    assert_eq!(measure(|| w.data_mut().mul_(0.5).map(drop)).allocations, 0);
    Ok(())
}

#[test]
fn ten_times_the_pieces_allocate_about_ten_times_the_bytes() {
    fn sum_of_squares(pieces: Vec<DynTensor>) -> Result<DynTensor> {
        DynTensor::stack(&pieces, 0)?.square()?.sum()
    }
    type Work = fn(&DynTensor) -> Result<()>;
    let works: [(&str, Work); 5] = [
        ("unbind", |x| sum_of_squares(x.unbind(0)?)?.backward()),
        ("split", |x| sum_of_squares(x.split(1, 0)?)?.backward()),
        ("select", |x| {
            sum_of_squares((0..x.size()[0] as isize).map(|i| x.select(0, i)).collect::<Result<_>>()?)?.backward()
        }),
        ("twice", |x| {
            sum_of_squares(x.unbind(0)?)?.backward_using(None, GradOptions::new().create_graph(true))?;
            x.grad().unwrap().square()?.sum()?.backward()
        }),
        ("assign", |x| {
            let mut y = ones(x.size());
            (0..x.size()[0] as isize).try_for_each(|i| y.slice_assign(&[Index::At(i)], x.select(0, i)?).map(drop))?;
            y.square()?.sum()?.backward()
        }),
    ];
    // Small enough that no buffer comes from the cache of large ones, where this allocator would not see it.
    for (name, work) in works {
        let [few, many] = [100, 1000].map(|rows| measure(|| work(&leaf(&[rows, 8]))).bytes);
        assert!(many < 12 * few, "{name}: {few} bytes, then {many}");
    }
}
