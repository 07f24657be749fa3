//! The search for a step length that meets the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and Wright's
//! *Numerical Optimization*. The safeguards have PyTorch's values, so that both try the same points.

use super::objective::{Evaluation, Objective, largest, number};
use crate::{DynTensor, Result};
use tenshape_macros::on_demand;

/// The share of the decrease that the first slope promises, which a point must reach.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// The share of the first slope that may be left at a point.
const MAX_SLOPE_LEFT: f64 = 0.9;
/// The search ends when the bracket's ends differ by less than this in every parameter.
const MIN_BRACKET: f64 = 1e-9;
/// The share of the bracket, at each end, where a trial makes too little progress.
const MARGIN: f64 = 0.1;

#[derive(Clone)]
pub(super) struct Trial {
    pub(super) length: f64,
    pub(super) evaluation: Evaluation,
    slope: f64,
}

#[on_demand]
impl Trial {
    fn new(length: f64, mut evaluation: Evaluation, direction: &DynTensor) -> Result<Self> {
        let slope = number(&evaluation.gradient.dot(direction)?)?;
        if !(evaluation.loss.is_finite() && slope.is_finite()) {
            evaluation.loss = f64::INFINITY;
        }
        Ok(Self { length, evaluation, slope })
    }

    fn loss(&self) -> f64 {
        self.evaluation.loss
    }
}

/// Searches from `position`, which evaluates to `here`, and tries `length` first. If the objective's evaluations pass
/// `max_evaluations` first, it returns the best point that it holds.
#[on_demand]
pub(super) fn strong_wolfe(
    objective: &mut Objective<'_>,
    position: &DynTensor,
    here: &Evaluation,
    direction: &DynTensor,
    length: f64,
    max_evaluations: usize,
) -> Result<Trial> {
    let mut retries = max_evaluations.saturating_sub(objective.evaluations());
    let mut try_length =
        |length: f64| Trial::new(length, objective.evaluate(&position.add(direction.mul(length)?)?)?, direction);
    let start = Trial::new(0.0, here.clone(), direction)?;
    let is_too_high = |trial: &Trial| trial.loss() > start.loss() + SUFFICIENT_DECREASE * trial.length * start.slope;
    let is_level = |trial: &Trial| trial.slope.abs() <= -MAX_SLOPE_LEFT * start.slope;

    // Go further, until the last two trials have a minimum between them.
    let (mut near, mut far, mut extensions) = (start.clone(), try_length(length)?, 0);
    loop {
        if retries == 0 {
            return Ok(if start.loss() <= far.loss() { start } else { far });
        } else if is_too_high(&far) || (extensions > 1 && far.loss() >= near.loss()) {
            break;
        } else if is_level(&far) {
            return Ok(far);
        } else if far.slope >= 0.0 {
            break;
        }
        let further = cubic_minimum(&near, &far, far.length + 0.01 * (far.length - near.length), 10.0 * far.length);
        (near, far) = (far, try_length(further)?);
        (retries, extensions) = (retries - 1, extensions + 1);
    }

    // Narrow that bracket.
    let (mut best, mut other) = if near.loss() <= far.loss() { (near, far) } else { (far, near) };
    let (reach, mut was_near_end) = (largest(direction)?, false);
    for _ in 0..retries {
        let (low, high) = (best.length.min(other.length), best.length.max(other.length));
        if (high - low) * reach < MIN_BRACKET {
            break;
        }
        let guess = cubic_minimum(&best, &other, low, high);
        let inside = guess.max(low + MARGIN * (high - low)).min(high - MARGIN * (high - low));
        // A guess near an end is tried, but not twice in a row.
        was_near_end = guess != inside && !was_near_end && low < guess && guess < high;
        let trial = try_length(if was_near_end { guess } else { inside })?;
        if is_too_high(&trial) || trial.loss() >= best.loss() {
            other = trial;
            if other.loss() < best.loss() {
                (best, other) = (other, best);
            }
        } else if is_level(&trial) {
            return Ok(trial);
        } else if trial.slope * (other.length - best.length) >= 0.0 {
            (best, other) = (trial, best);
        } else {
            best = trial;
        }
    }
    Ok(best)
}

/// The minimum, kept within `low..=high`, of the cubic with the losses and slopes of two trials. If it has none, the
/// middle of that range.
#[on_demand]
fn cubic_minimum(a: &Trial, b: &Trial, low: f64, high: f64) -> f64 {
    let (left, right) = if a.length <= b.length { (a, b) } else { (b, a) };
    let width = right.length - left.length;
    let bend = left.slope + right.slope - 3.0 * (right.loss() - left.loss()) / width;
    let root = (bend * bend - left.slope * right.slope).sqrt();
    let minimum = right.length - width * (right.slope + root - bend) / (right.slope - left.slope + 2.0 * root);
    if minimum.is_nan() { low.midpoint(high) } else { minimum.max(low).min(high) }
}
