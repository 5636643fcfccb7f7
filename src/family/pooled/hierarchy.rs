//! Exchangeable binomial rates: logit r ~ Normal(μ, 1/τ), μ ~ Normal(0, 1000²), τ ~ Gamma(0.001, 0.001).
//! The posterior is integrated on grids: over (μ, ln τ), and for each of those over each row's logit.

use rand::RngExt;
use rand_distr::{Distribution, StandardNormal};
use statrs::function::gamma::ln_gamma;

use crate::math::{Random, log_sum_exp, logistic, normalise_logs, pick};

const MEAN_SD: f64 = 1000.0;
const PRECISION_PRIOR: f64 = 0.001;
/// Each inner grid has this many points on either side of its centre, this many sds apart.
const REACH: i32 = 18;
const STEP: f64 = 0.4;
const PRECISIONS: usize = 48;

fn log_normal(value: f64, mean: f64, precision: f64) -> f64 {
    0.5 * (precision / std::f64::consts::TAU).ln() - 0.5 * precision * (value - mean).powi(2)
}

/// A row's counts of the first state and of the second. The logit is that of the second.
type Row = [f64; 2];

/// The mode of a row's logit given (μ, τ), and the curvature there.
fn mode([failures, successes]: Row, (mean, precision): (f64, f64)) -> (f64, f64) {
    let (mut logit, mut curvature) = (((successes + 0.5) / (failures + 0.5)).ln(), precision);
    for _ in 0..200 {
        let rate = logistic(logit);
        curvature = (failures + successes) * rate * (1.0 - rate) + precision;
        let step = (successes * (1.0 - rate) - failures * rate - precision * (logit - mean)) / curvature;
        logit += step.clamp(-1.0, 1.0);
        if step * step * curvature < 1e-8 {
            break;
        }
    }
    (logit, curvature)
}

/// A row's logits on a grid with their log weights, which add up to its likelihood; and the grid's step.
fn row_grid(row: Row, (mean, precision): (f64, f64)) -> (impl Iterator<Item = (f64, f64)> + Clone, f64) {
    let (centre, curvature) = mode(row, (mean, precision));
    let step = STEP / curvature.sqrt();
    let constant = step.ln() + log_normal(0.0, 0.0, precision);
    let weigh = move |logit: f64| {
        let softplus = logit.max(0.0) + (-logit.abs()).exp().ln_1p();
        (logit, row[1] * logit - (row[0] + row[1]) * softplus + constant - 0.5 * precision * (logit - mean).powi(2))
    };
    ((-REACH..=REACH).map(move |point| weigh(centre + f64::from(point) * step)), step)
}

pub(crate) struct Hierarchy {
    /// Points (μ, τ), and their posterior probabilities.
    points: Vec<(f64, f64)>,
    shares: Vec<f64>,
    pub log_marginal_likelihood: f64,
}

/// The grid of μ at one τ, with log weights per unit of ln τ.
fn slice(rows: &[Row], log_precision: f64) -> Vec<((f64, f64), f64)> {
    let precision = log_precision.exp();
    let pooled = rows.iter().fold([0.5, 0.5], |sum, row| [sum[0] + row[0], sum[1] + row[1]]);
    let (mut centre, mut information) = ((pooled[1] / pooled[0]).ln(), 0.0);
    for _ in 0..30 {
        let modes = rows.iter().map(|&row| mode(row, (centre, precision)));
        let start = (-centre / MEAN_SD.powi(2), MEAN_SD.powi(-2));
        let (slope, curvature) = modes.fold(start, |sum, (logit, curvature)| {
            (sum.0 + precision * (logit - centre), sum.1 + precision * (1.0 - precision / curvature))
        });
        (centre, information) = (centre + (slope / curvature).clamp(-1.0, 1.0), curvature);
        if slope * slope < 1e-4 * curvature {
            break;
        }
    }
    let step = 1.25 * STEP / information.sqrt();
    let log_prior =
        PRECISION_PRIOR * (PRECISION_PRIOR.ln() + log_precision - precision) - ln_gamma(PRECISION_PRIOR) + step.ln();
    let weigh = |mean: f64| {
        let log_likelihood: f64 =
            rows.iter().map(|&row| log_sum_exp(row_grid(row, (mean, precision)).0.map(|point| point.1))).sum();
        ((mean, precision), log_prior + log_normal(mean, 0.0, MEAN_SD.powi(-2)) + log_likelihood)
    };
    (-REACH + 4..=REACH - 4).map(|point| weigh(centre + f64::from(point) * step)).collect()
}

impl Hierarchy {
    /// `rows` need hold only the rows that have counts.
    pub fn new(rows: &[Row]) -> Self {
        // A coarse scan finds where ln τ has its mass.
        let mass_at = |at: f64| (at, log_sum_exp(slice(rows, at).iter().map(|&(_, log_weight)| log_weight)));
        let scan: Vec<(f64, f64)> = (-6..=5).map(|point| mass_at(2.0 * f64::from(point))).collect();
        let peak = scan.iter().map(|&(_, mass)| mass).fold(f64::MIN, f64::max);
        let heavy = scan.iter().filter(|&&(_, mass)| mass > peak - 14.0).map(|&(at, _)| at);
        let (low, high) = heavy.fold((f64::MAX, f64::MIN), |(low, high), at| (low.min(at - 2.0), high.max(at + 2.0)));
        let step = (high - low) / PRECISIONS as f64;
        let (points, mut shares): (Vec<_>, Vec<_>) =
            (0..PRECISIONS).flat_map(|point| slice(rows, low + (point as f64 + 0.5) * step)).unzip();
        let log_marginal_likelihood = normalise_logs(&mut shares) + step.ln();
        let (points, shares) = points.into_iter().zip(shares).filter(|point| point.1 > 1e-9).unzip();
        Self { points, shares, log_marginal_likelihood }
    }

    /// The posterior mean of a row's rate.
    pub fn mean(&self, row: Row) -> f64 {
        let given = |hyper: (f64, f64)| {
            let grid = row_grid(row, hyper).0;
            let total = log_sum_exp(grid.clone().map(|point| point.1));
            grid.map(|(logit, log_weight)| logistic(logit) * (log_weight - total).exp()).sum::<f64>()
        };
        self.points.iter().zip(&self.shares).map(|(&hyper, share)| share * given(hyper)).sum::<f64>()
            / self.shares.iter().sum::<f64>()
    }

    /// Draws (μ, τ), given which the rows are independent.
    pub fn draw_shared(&self, random: &mut Random) -> (f64, f64) {
        self.points[pick(random, 1.0, self.shares.iter().copied())]
    }

    /// Draws a row's two probabilities.
    pub fn draw_row(row: Row, hyper: (f64, f64), random: &mut Random) -> Row {
        let logit = if row == [0.0; 2] {
            hyper.0 + Distribution::<f64>::sample(&StandardNormal, random) / hyper.1.sqrt()
        } else {
            let (grid, step) = row_grid(row, hyper);
            let (logits, mut weights): (Vec<f64>, Vec<f64>) = grid.unzip();
            normalise_logs(&mut weights);
            logits[pick(random, 1.0, weights)] + step * (random.random::<f64>() - 0.5)
        };
        [-logit, logit].map(|logit| logistic(logit.max(-200.0)))
    }
}
