//! Trains GPT-2 on a text file. `run` prepares the model and the text, and `train` is the loop.
//!
//! Under `mpirun` the ranks share each step's sequences, and rank 0 prints and saves.

mod batches;
mod folder;
mod history;
mod options;
mod settings;
mod start;
mod text;

use anyhow::{Result, bail, ensure};
use batches::{Batches, Sequences};
use clap::Parser;
use folder::Folder;
use history::{History, Row};
use indicatif::ProgressBar;
use models::cli;
use networks::gpt2::Gpt2;
use options::{Options, Precision, Recipe};
use settings::Settings;
use start::Start;
use std::{fmt::Display, process::ExitCode, time::Instant};
use tenshape::distributed::{DataParallel, ReduceOp, World};
use tenshape::optim::{self, AdamW, Optimizer, Schedule};
use tenshape::{ErrorKind, nn::Module, prelude::*};

/// What a checkpoint holds, besides the random generator.
struct State<T: Float> {
    model: Gpt2<T>,
    /// For the weight matrices and the embeddings.
    decayed: DataParallel<AdamW>,
    /// For the biases and the norms, which have no weight decay.
    undecayed: DataParallel<AdamW>,
    history: History,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = tenshape::catch(|| match options.recipe.dtype {
        Precision::F32 => run::<f32>(&options, &World::init()?),
        Precision::Bf16 => run::<bf16>(&options, &World::init()?),
    });
    cli::report(outcome.unwrap_or_else(|error| match error.kind() {
        ErrorKind::OutOfMemory => bail!("{error}\nAdd --recompute, or lower --batch-size and raise --accumulate."),
        _ => Err(error.into()),
    }))
}

fn run<T: Float>(options: &Options, world: &World) -> Result<()> {
    let recipe = &options.recipe;
    // The tokenizer's threads must keep to this rank's share of the cores, as those of the tensors do.
    rayon_core::ThreadPoolBuilder::new().num_threads(tenshape::get_num_threads()).build_global()?;

    // Everything that can be refused comes first, and the cheapest checks before the others.
    let (text, mut start, settings) = rank_zero_first(world, || {
        recipe.check_ranks(world.size())?;
        let (text, start) = (text::read(&options.text, options.encoding)?, Start::new(options)?);
        let settings = Settings::new(options, &start, &text)?;
        Folder::check(&options.out, &settings).map(|()| (text, start, settings))
    })?;
    settings.check_ranks(world)?;
    let batches = Batches::new(text::tokenize(text, &start)?, &start, options, world)?;
    let folder = rank_zero_first(world, || Folder::open(&options.out, settings, world))?;

    // A run starts from its last checkpoint, or else from rank 0's pretrained or random weights.
    manual_seed(recipe.seed);
    let is_resumed = folder.has_checkpoint();
    let mut model = if is_resumed || world.rank() > 0 { start.empty_model::<T>()? } else { start.model()? };
    model.to(options.device)?;
    model.set_recompute(options.recompute);
    let ranks = if world.size() > 1 { format!(" on {} ranks", world.size()) } else { String::new() };
    print(world, format!("{} parameters in {}{ranks}, and {batches}", model.num_parameters(), T::DTYPE));
    let adamw = |decay| AdamW::new(recipe.learning_rate).betas(0.9, 0.95).weight_decay(decay);
    let (mut decayed, mut undecayed) = (adamw(recipe.weight_decay), adamw(0.0));
    let history = if is_resumed { folder.load(&mut model, &mut decayed, &mut undecayed)? } else { History::default() };
    let wrap = if options.shard_optimizer { DataParallel::sharded } else { DataParallel::new };
    let (decayed, undecayed) = (wrap(world, &mut model, decayed)?, wrap(world, &mut model, undecayed)?);
    let mut state = State { model, decayed, undecayed, history };
    if is_resumed {
        print(world, format!("resuming after step {}", state.history.steps()));
    } else {
        let validation_loss = validate(&mut state.model, &batches, world)?;
        state.history.push(Row { validation_loss, ..Row::default() });
        print(world, state.history.latest());
    }

    train(&mut state, &batches, options, &start, &folder, world)?;
    folder.save(&state, &start)?;
    print(world, format!("saved step {} of {} in {}", state.history.steps(), recipe.steps, options.out.display()));
    Ok(())
}

fn train<T: Float>(
    state: &mut State<T>,
    batches: &Batches,
    options: &Options,
    start: &Start,
    folder: &Folder,
    world: &World,
) -> Result<()> {
    let (recipe, done) = (&options.recipe, state.history.steps());
    let peak = recipe.learning_rate;
    let schedule = Schedule::cosine(peak, recipe.steps).warmup(recipe.warmup()).floor(peak / 10.0);
    let last_step = recipe.steps.min(options.stop_after.unwrap_or(usize::MAX));
    let bar = if world.rank() == 0 { cli::progress_bar(recipe.steps, "steps") } else { ProgressBar::hidden() };
    bar.set_position(done as u64);
    bar.reset_eta();
    let (mut tokens, mut seconds) = (0, 0.0);

    for (step, sequences) in (done + 1..=last_step).zip(&batches.training(done)) {
        let began = Instant::now();
        let loss = backward(state, &sequences?, recipe, world)?;
        let gradient_norm = optim::clip_grad_norm_(&state.model, recipe.clip);

        let learning_rate = schedule.at(step);
        state.decayed.set_learning_rate(learning_rate);
        state.undecayed.set_learning_rate(learning_rate);
        state.decayed.step_where(&mut state.model, &|_, parameter| parameter.ndim() >= 2);
        state.undecayed.step_where(&mut state.model, &|_, parameter| parameter.ndim() < 2);
        state.model.zero_grad();

        // This is the step's first wait for a GPU.
        let (loss, gradient_norm) = (f64::from(loss.item()), f64::from(gradient_norm));
        ensure!(
            loss.is_finite() && gradient_norm.is_finite(),
            "step {step} has a loss of {loss} and a gradient norm of {gradient_norm}: lower --learning-rate"
        );
        tokens += recipe.sequences() * start.context;
        seconds += began.elapsed().as_secs_f64();
        let speed = describe_speed(tokens as f64 / seconds, start, options, world);

        let is_reported = step % options.validate_every == 0 || step == recipe.steps;
        let validation_loss = if is_reported { validate(&mut state.model, batches, world)? } else { f64::NAN };
        state.history.push(Row { step, loss, learning_rate, gradient_norm, validation_loss });
        bar.set_message(format!("loss {loss:.3}, {speed}"));
        bar.inc(1);
        if is_reported {
            bar.suspend(|| print(world, format!("{}, {speed}", state.history.latest())));
            (tokens, seconds) = (0, 0.0);
        }
        if step % options.save_every == 0 && step < last_step {
            folder.save(state, start)?;
        }
    }
    Ok(())
}

/// Returns the mean loss of the step's sequences, of which this rank has `own`, and leaves its gradient in the model.
fn backward<T: Float>(state: &State<T>, own: &Sequences, recipe: &Recipe, world: &World) -> Result<Tensor<shape![]>> {
    let (mut loss, batches) = (zeros![device = own.0.device()], batches::cut(own, recipe.batch_size));
    // A batch counts by its size. The ranks' gradients are averaged, not added, so each rank's count for more.
    let mut add = |(inputs, targets): &Sequences| {
        let parts = recipe.sequences() as f64 / (inputs.size()[0] * world.size()) as f64;
        let share = state.model.loss(inputs, targets) / parts;
        share.backward();
        loss += share.detach();
    };
    let (last, others) = batches.split_last().expect("every rank has a sequence");
    state.decayed.no_sync(|| others.iter().for_each(&mut add));
    add(last);
    Ok(world.all_reduce(&loss, ReduceOp::Avg)?)
}

/// The mean loss of the held-out tokens, without dropout. It is NaN if there are none.
fn validate<T: Float>(model: &mut Gpt2<T>, batches: &Batches, world: &World) -> Result<f64> {
    model.eval();
    let (mut total, mut count) = (0.0, 0.0);
    for batch in &batches.validation() {
        let (inputs, targets) = batch?;
        total += f64::from(no_grad(|| model.loss(&inputs, &targets)).item()) * inputs.numel() as f64;
        count += inputs.numel() as f64;
    }
    model.train();
    let sums = world.all_reduce(&tensor![total, count, dtype = f64], ReduceOp::Sum)?.to_vec();
    Ok(sums[0] / sums[1])
}

fn describe_speed(tokens_per_second: f64, start: &Start, options: &Options, world: &World) -> String {
    let speed = format!("{tokens_per_second:.0} tokens/s");
    let Some(peak) = options.peak_tflops.map(|each| each * 1e12 * world.size() as f64) else { return speed };
    let share = tokens_per_second * start.config.training_flop_per_token(start.context) / peak;
    format!("{speed}, {:.0}% of peak", 100.0 * share)
}

/// Runs `body` on rank 0 and then on the others, so that a file is downloaded once, and a refusal is printed once.
fn rank_zero_first<R>(world: &World, body: impl FnOnce() -> Result<R>) -> Result<R> {
    if world.rank() == 0 {
        let result = body()?;
        world.barrier()?;
        Ok(result)
    } else {
        world.barrier()?;
        body()
    }
}

fn print(world: &World, line: impl Display) {
    if world.rank() == 0 {
        println!("{line}");
    }
}
