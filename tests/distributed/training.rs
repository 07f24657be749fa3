//! The ranks together train as one process does on all their batches.

use crate::{assert_fails_with, start};
use approx::assert_abs_diff_eq;
use tenshape::autograd::{GradOptions, grad};
use tenshape::distributed::{DataParallel, World};
use tenshape::nn::{self, BatchNorm1d, Embedding, Linear, Module};
use tenshape::optim::{self, AdamW, Optimizer, Sgd};
use tenshape::{Generator, Result, catch, prelude::*};

type Table<T> = Embedding<dim![8], dim![4], T>;
type Layer<T> = Linear<dim![4], dim![4], T>;

#[derive(Clone, Default, Module)]
pub struct Model<T: Float> {
    /// It is also the output's weight.
    embedding: Table<T>,
    /// It runs twice, once in a checkpoint.
    shared: Layer<T>,
    on_odd_ranks: Layer<T>,
    unused: Layer<T>,
}

impl<T: Float> Model<T> {
    /// Each rank has other weights.
    pub fn new(rank: usize, device: Device) -> Result<Self> {
        let mut model = Generator::new(rank as u64).scope(Self::default);
        model.to(device).map(|()| model)
    }

    /// Each rank has a batch of another size.
    pub fn loss(&self, rank: usize, batch: usize, dropout: f64) -> Tensor<shape![], T> {
        let tokens = Tensor::from_iter((0..rank + 2).map(|at| ((at * 3 + batch + rank) % 8) as i64));
        let tokens = tokens.to(self.embedding.weight.device());
        let x = self.shared.forward(&self.embedding.forward(&tokens)).dropout(dropout, true);
        let x = nn::checkpoint(&self.shared, &x, |layer, x| layer.forward(x).tanh());
        let x = if rank % 2 == 1 { self.on_odd_ranks.forward(&x) } else { x };
        x.matmul(&self.embedding.weight.t()).cross_entropy(&tokens)
    }
}

#[track_caller]
pub fn assert_same_on_all_ranks(world: &World, model: &impl Module) {
    for (name, tensor) in model.state_dict() {
        assert!(world.broadcast_dyn(&tensor, 0).unwrap() == tensor, "{name}");
    }
}

#[test]
fn accumulated_clipped_tied_unused_and_checkpointed_as_in_one_process() -> Result<()> {
    let (world, device) = start()?;
    let (mut model, mut alone) = (Model::<f32>::new(world.rank(), device)?, Model::<f32>::new(0, device)?);
    let sgd = || Sgd::new(0.5).momentum(0.9).weight_decay(0.1);
    let (mut optimizer, mut plain) = (DataParallel::new(&world, &mut model, sgd())?, sgd());
    for step in 0..4 {
        let (first, second) = (2 * step, 2 * step + 1);
        let backward = |batch| model.loss(world.rank(), batch, 0.0).backward();
        if step % 2 == 0 {
            backward(first)
        } else {
            optimizer.no_sync(|| backward(first))
        }
        backward(second);
        for (rank, batch) in (0..world.size()).flat_map(|rank| [(rank, first), (rank, second)]) {
            (alone.loss(rank, batch, 0.0) / world.size() as f64).backward();
        }
        let [norm, expected] = [&model, &alone].map(|model| f64::from(optim::clip_grad_norm_(model, 0.05)));
        assert!(expected > 0.05 && (norm - expected).abs() < 1e-5, "{norm} {expected}");
        assert!(model.unused.weight.grad().is_none());
        optimizer.step(&mut model);
        plain.step(&mut alone);
        (&model, &alone).zero_grad();
    }
    for (found, expected) in model.parameters().into_iter().zip(alone.parameters()) {
        assert_abs_diff_eq!(found, expected, epsilon = 1e-5);
    }
    assert_same_on_all_ranks(&world, &model);
    Ok(())
}

#[test]
fn gradients_that_no_backward_has_averaged_are_averaged_by_the_step() -> Result<()> {
    let (world, device) = start()?;
    let (own, mean) = (world.rank() as f64, (world.size() - 1) as f32 / 2.0);
    let mut weights = [(); 2].map(|()| zeros![2, device = device, requires_grad = true]);
    let mut optimizer = DataParallel::new(&world, &mut weights, Sgd::new(1.0))?;
    optimizer.no_sync(|| (&weights[0] * own).sum().backward());
    weights[1].set_grad(grad((&weights[1] * own).sum(), &weights[1])?);
    assert!(weights.iter().all(|weight| weight.grad().unwrap().to_vec() == [own as f32; 2]));
    optimizer.step(&mut weights);
    weights.iter().for_each(|weight| assert_abs_diff_eq!(weight.to_vec()[..], [-mean; 2], epsilon = 1e-6));

    // Without its wrapper, a model is this rank's own again.
    drop(optimizer);
    weights.zero_grad();
    (&weights[0] * own).sum().backward();
    assert_eq!(weights[0].grad().unwrap().to_vec(), [own as f32; 2]);
    Ok(())
}

#[test]
fn ranks_draw_different_masks_and_keep_the_buffers_of_rank_zero() -> Result<()> {
    let (world, device) = start()?;
    Generator::new(0).make_current();
    let mut norm = BatchNorm1d::<dim![64]>::default();
    drop(norm.forward(&full!([2, 64], world.rank() as f32)));
    norm.to(device)?;
    let mut optimizer = DataParallel::new(&world, &mut norm, AdamW::new(0.1))?;
    assert_eq!(norm.running_mean().unwrap().to_vec(), [0.0; 64]);
    for _ in 0..2 {
        let x = ones![3, 64, device = device].dropout(0.5, true);
        let masks = world.all_gather_dyn(x.as_dyn())?.unbind(0)?;
        assert_eq!(masks.iter().filter(|mask| *mask == x.as_dyn()).count(), 1);
        norm.forward(&x).tanh().sum().backward();
        optimizer.step(&mut norm);
        assert_same_on_all_ranks(&world, &norm);
    }
    Ok(())
}

#[test]
fn groups_share_a_model_and_models_share_a_backward_pass() -> Result<()> {
    let (world, device) = start()?;
    let (mut single, mut double) = (Model::<f32>::new(world.rank(), device)?, Model::<f64>::new(world.rank(), device)?);
    single.unused.requires_grad_(false);
    let mut matrices = DataParallel::sharded(&world, &mut single, AdamW::new(0.1))?;
    let mut others = DataParallel::new(&world, &mut single, AdamW::new(0.1))?;
    let mut second = DataParallel::new(&world, &mut double, AdamW::new(0.1))?;
    let before = (&single, &double).state_dict();
    (single.loss(world.rank(), 0, 0.0).to_dtype::<f64>() + double.loss(world.rank(), 0, 0.0)).backward();
    matrices.step_where(&mut single, &|_, parameter| parameter.ndim() == 2);
    others.step_where(&mut single, &|_, parameter| parameter.ndim() == 1);
    second.step(&mut double);
    for (name, after) in (&single, &double).state_dict() {
        let is_used = !name.contains("unused") && (world.size() > 1 || !name.contains("odd"));
        assert_eq!(after != before[&name], is_used, "{name}");
    }
    assert_same_on_all_ranks(&world, &(&single, &double));
    Ok(())
}

#[test]
#[ignore = "needs several ranks"]
fn what_cannot_be_averaged_is_refused() -> Result<()> {
    let (world, device) = start()?;
    let mut model = Model::<f32>::new(0, device)?;
    let mut optimizer = DataParallel::new(&world, &mut model, Sgd::new(0.1))?;
    let with_graph = || model.loss(0, 0, 0.0).backward_using(None, GradOptions::new().create_graph(true));
    assert_fails_with(catch(with_graph), &["cannot be differentiated", "grad_using"]);

    model.shared = Model::new(0, device)?.shared;
    model.loss(0, 0, 0.0).backward();
    assert_fails_with(catch(|| optimizer.step(&mut model)), &["\"shared.weight\" was not averaged"]);
    Ok(())
}

#[test]
#[ignore = "needs several ranks"]
fn ranks_on_one_machine_share_its_cores() -> Result<()> {
    let world = World::init()?;
    assert_eq!((world.local_rank(), world.local_size()), (world.rank(), world.size()));
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(tenshape::get_num_threads(), (cores / world.size()).max(1));
    Ok(())
}
