//! A Gaussian process with a squared-exponential kernel and noise.

use std::f64::consts::TAU;
use tenshape::{Result, linalg, nn::Module, optim::Lbfgs, prelude::*};

dims!(pub Points);

pub type Vector<N> = Tensor<shape![N], f64>;
type Matrix<Rows, Columns> = Tensor<shape![Rows, Columns], f64>;
type Number = Tensor<shape![], f64>;

/// The share of the signal's variance that is added to the noise's, so that data with no noise can still be factorised.
const JITTER: f64 = 1e-8;

/// The scales are held as logarithms, which keeps them positive.
#[derive(Module)]
pub struct Kernel {
    log_length: Number,
    log_amplitude: Number,
    log_noise: Number,
}

impl Kernel {
    /// The length scale, and the standard deviations of the signal and of the noise.
    pub fn scales(&self) -> [f64; 3] {
        [&self.log_length, &self.log_amplitude, &self.log_noise].map(|log| log.item().exp())
    }

    fn variance(&self) -> Number {
        (2.0 * &self.log_amplitude).exp()
    }

    fn between<A: Dim, B: Dim>(&self, a: &Vector<A>, b: &Vector<B>) -> Matrix<A, B> {
        let distances = (a.unsqueeze::<1>() - b.unsqueeze::<0>()) / self.log_length.exp();
        self.variance() * (-0.5 * distances.square()).exp()
    }

    /// The Cholesky factor of the covariance of noisy values at `x`.
    fn factor(&self, x: &Vector<Points>) -> Result<Matrix<Points, Points>> {
        let (points,) = x.shape();
        let noise = (2.0 * &self.log_noise).exp() + JITTER * self.variance();
        linalg::cholesky(&(self.between(x, x) + noise * eye![points, dtype = f64, device = x.device()]))
    }

    /// The negative log marginal likelihood, for each point, of values whose mean is 0.
    fn loss(&self, x: &Vector<Points>, y: &Vector<Points>) -> Result<Number> {
        let factor = self.factor(x)?;
        let whitened = linalg::solve_triangular(&factor, &y.unsqueeze::<1>(), false)?;
        Ok(0.5 * whitened.square().mean() + diagonal!(factor).log().mean() + 0.5 * TAU.ln())
    }
}

pub struct Process {
    pub kernel: Kernel,
    x: Vector<Points>,
    mean: Number,
    centred: Vector<Points>,
}

impl Process {
    /// Chooses the kernel under which the data is likeliest, starting from the data's own scales.
    pub fn fit(x: &Vector<Points>, y: &Vector<Points>) -> Result<Self> {
        let learnt = |scale: Number| scale.log().with_requires_grad(true);
        let mut kernel = Kernel {
            log_length: learnt(x.std() / 2.0),
            log_amplitude: learnt(y.std()),
            log_noise: learnt(y.std() / 2.0),
        };
        let (mean, centred) = (y.mean(), y - y.mean());
        let mut lbfgs = Lbfgs::new(1.0).max_iter(100).strong_wolfe(true);
        lbfgs.try_step(&mut kernel, |kernel| kernel.loss(x, &centred).inspect(Number::backward))?;
        kernel.requires_grad_(false);
        Ok(Self { kernel, x: x.clone(), mean, centred })
    }

    pub fn loss(&self) -> Result<f64> {
        Ok(self.kernel.loss(&self.x, &self.centred)?.item())
    }

    /// The mean and the standard deviation of the signal at each of `queries`, given the data.
    pub fn predict<Queries: Dim>(&self, queries: &Vector<Queries>) -> Result<(Vector<Queries>, Vector<Queries>)> {
        let factor = self.kernel.factor(&self.x)?;
        let covariances = linalg::solve_triangular(&factor, &self.kernel.between(&self.x, queries), false)?;
        let whitened = linalg::solve_triangular(&factor, &self.centred.unsqueeze::<1>(), false)?;
        let variance = self.kernel.variance() - covariances.square().sum_dim::<0>();
        Ok((&self.mean + whitened.squeeze::<1>().matmul(&covariances), variance.relu().sqrt()))
    }
}
