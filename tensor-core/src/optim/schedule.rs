//! Learning-rate schedules.

use std::f64::consts::PI;
use tenshape_macros::on_demand;

/// A learning-rate schedule: a linear warm-up from 0 to a peak, followed by a decay.
///
/// The rate depends only on the step, so a schedule has no state to save or restore.
///
/// ```
/// use tenshape::optim::Schedule;
///
/// let schedule = Schedule::cosine(1.0, 110).warmup(10).floor(0.5);
/// assert_eq!([0, 5, 10, 60, 110, 999].map(|step| schedule.at(step)), [0.0, 0.5, 1.0, 0.75, 0.5, 0.5]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Schedule {
    decay: Decay,
    peak: f64,
    floor: f64,
    warmup_steps: usize,
    total_steps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Decay {
    None,
    Linear,
    Cosine,
}

#[on_demand(unoptimized)]
impl Schedule {
    /// Stays at `rate`, after any warm-up.
    pub fn constant(rate: f64) -> Self {
        Self { decay: Decay::None, peak: rate, floor: 0.0, warmup_steps: 0, total_steps: 0 }
    }

    /// Decays linearly from `peak`, and reaches the floor at `total_steps`, which include any warm-up.
    pub fn linear(peak: f64, total_steps: usize) -> Self {
        Self { decay: Decay::Linear, total_steps, ..Self::constant(peak) }
    }

    /// Decays along half a cosine from `peak`, and reaches the floor at `total_steps`, which include any warm-up.
    pub fn cosine(peak: f64, total_steps: usize) -> Self {
        Self { decay: Decay::Cosine, total_steps, ..Self::constant(peak) }
    }

    /// Sets the number of warm-up steps. The default is 0.
    pub fn warmup(self, steps: usize) -> Self {
        Self { warmup_steps: steps, ..self }
    }

    /// Sets the final rate, which applies from the end of the decay on. The default is 0.
    pub fn floor(self, rate: f64) -> Self {
        Self { floor: rate, ..self }
    }

    /// The learning rate after `step` steps.
    pub fn at(&self, step: usize) -> f64 {
        let Some(since_peak) = step.checked_sub(self.warmup_steps) else {
            return self.peak * step as f64 / self.warmup_steps as f64;
        };
        let progress = (since_peak as f64 / self.total_steps.saturating_sub(self.warmup_steps).max(1) as f64).min(1.0);
        let height = match self.decay {
            Decay::None => return self.peak,
            Decay::Linear => 1.0 - progress,
            // Use libm rather than the system's cosine, so that a run resumed on another machine gets the same rates.
            Decay::Cosine => (1.0 + libm::cos(PI * progress)) / 2.0,
        };
        self.floor + (self.peak - self.floor) * height
    }
}
