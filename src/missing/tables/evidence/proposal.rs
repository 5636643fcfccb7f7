//! A mixture fitted to posterior draws of the logits. Its components follow curved ridges,
//! which appear where the data cannot identify a parameter.

use super::logit_beta::{LogitBeta, draw_logit};
use crate::math::{Random, dot, log_sum_exp, pick};

/// A fraction with a smaller shape than this is too skewed for linear dependence to help.
const WELL_INFORMED: f64 = 2.5;
const MOST_CORRELATED: usize = 250;
const DEEPEST_SPLIT: usize = 5;

/// A posterior draw, and the Beta shapes of its fractions given the imputed counts.
pub(super) struct Point {
    pub logits: Vec<f64>,
    pub shapes: Vec<(f64, f64)>,
}

/// Independent logit-Beta noise, of which the `linked` coordinates are standardised and
/// then mixed by a triangular matrix.
#[derive(Clone)]
struct Component {
    log_weight: f64,
    noise: Vec<LogitBeta>,
    linked: Vec<Link>,
    log_jacobian: f64,
}

#[derive(Clone)]
struct Link {
    coordinate: usize,
    noise_mean: f64,
    noise_sd: f64,
    /// The mean of the coordinate.
    mean: f64,
    /// Its row of the Cholesky factor, ending on the diagonal.
    factor: Vec<f64>,
}

/// The Beta with the mean and variance of one fraction, averaged over the imputations.
fn marginal(points: &[&Point], coordinate: usize) -> LogitBeta {
    let (count, shapes) = (points.len() as f64, || points.iter().map(|point| point.shapes[coordinate]));
    let average = |moment: &dyn Fn(f64, f64) -> f64| shapes().map(|(a, b)| moment(a, b)).sum::<f64>() / count;
    let (mean, rest) = (average(&|a, b| a / (a + b)), average(&|a, b| b / (a + b)));
    let variance = average(&|a, b| a * b / ((a + b).powi(2) * (a + b + 1.0)) + (a / (a + b) - mean).powi(2));
    let strength = (mean * rest / variance - 1.0).max(1e-9);
    // No tail of the posterior is heavier than that of its heaviest imputation.
    let (least_a, least_b) = shapes().fold((f64::MAX, f64::MAX), |(x, y), (a, b)| (x.min(a), y.min(b)));
    let floor = |shape: f64, least: f64| if least < 1.0 { shape.max(least) } else { shape };
    LogitBeta::new(floor(mean * strength, least_a), floor(rest * strength, least_b))
}

impl Component {
    fn fit(points: &[&Point], log_weight: f64) -> Self {
        let count = points.len() as f64;
        let noise = Vec::from_iter((0..points[0].logits.len()).map(|coordinate| marginal(points, coordinate)));
        let shapes = noise.iter().map(|density| density.shapes);
        let informed = shapes.enumerate().filter(|&(_, (a, b))| a.min(b) >= WELL_INFORMED);
        let (mut linked, mut residuals) = (Vec::new(), Vec::<Vec<f64>>::new());
        for (coordinate, (a, b)) in informed.take(MOST_CORRELATED.min(points.len() / 5)) {
            // Gram–Schmidt on the draws gives the Cholesky factor. Terms that could be noise are dropped.
            let mean = points.iter().map(|point| point.logits[coordinate]).sum::<f64>() / count;
            let mut residual: Vec<f64> = points.iter().map(|point| point.logits[coordinate] - mean).collect();
            let mut factor = Vec::new();
            for earlier in &residuals {
                let slope = dot(&residual, earlier) / count;
                let slope = if slope.powi(2) * count * count > 8.0 * dot(&residual, &residual) { slope } else { 0.0 };
                residual.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= slope * earlier);
                factor.push(slope);
            }
            let spread = (dot(&residual, &residual) / count).sqrt().max(1e-9);
            residual.iter_mut().for_each(|value| *value /= spread);
            residuals.push(residual);
            factor.push(spread * (1.0 + 2.0 * factor.len() as f64 / count).sqrt());
            let (a, b) = (a - 0.5, b - 0.5);
            let noise_sd = (1.0 / a + 1.0 / b).sqrt();
            linked.push(Link { coordinate, noise_mean: (a / b).ln(), noise_sd, mean, factor });
        }
        Self { log_weight, noise, linked, log_jacobian: 0.0 }.widened(1.0)
    }

    fn widened(mut self, by: f64) -> Self {
        self.linked.iter_mut().flat_map(|link| &mut link.factor).for_each(|entry| *entry *= by);
        self.log_jacobian =
            self.linked.iter().map(|link| (link.noise_sd / link.factor[link.factor.len() - 1]).ln()).sum();
        self
    }

    fn log_density(&self, logits: &[f64], noise: &mut Vec<f64>, standard: &mut Vec<f64>) -> f64 {
        noise.clear();
        noise.extend(logits);
        standard.clear();
        for &Link { coordinate, noise_mean, noise_sd, mean, ref factor } in &self.linked {
            let value = (logits[coordinate] - mean - dot(factor, standard)) / factor[standard.len()];
            standard.push(value);
            noise[coordinate] = noise_mean + noise_sd * value;
        }
        let log_noise: f64 = self.noise.iter().zip(noise).map(|(density, value)| density.log_density(*value)).sum();
        self.log_weight + self.log_jacobian + log_noise
    }

    fn draw(&self, random: &mut Random) -> Vec<f64> {
        let mut logits: Vec<f64> = self.noise.iter().map(|density| draw_logit(random, density.shapes)).collect();
        let standard: Vec<f64> =
            self.linked.iter().map(|link| (logits[link.coordinate] - link.noise_mean) / link.noise_sd).collect();
        self.linked.iter().for_each(|link| logits[link.coordinate] = link.mean + dot(&link.factor, &standard));
        logits
    }

    /// The first principal axis of the correlations, as weights on the centred logits.
    fn main_axis(&self) -> Vec<f64> {
        let spreads: Vec<f64> = self.linked.iter().map(|link| dot(&link.factor, &link.factor).sqrt()).collect();
        let mut axis: Vec<f64> = (0..spreads.len()).map(|index| 1.0 / (1.0 + index as f64)).collect();
        for _ in 0..20 {
            let mut inner = vec![0.0; axis.len()];
            for ((link, weight), spread) in self.linked.iter().zip(&axis).zip(&spreads) {
                inner.iter_mut().zip(&link.factor).for_each(|(sum, entry)| *sum += entry * weight / spread);
            }
            let length = dot(&inner, &inner).sqrt();
            let links = self.linked.iter().zip(&spreads);
            axis = links.map(|(link, spread)| dot(&link.factor, &inner) / spread / length).collect();
        }
        axis.iter().zip(spreads).map(|(weight, spread)| weight / spread).collect()
    }

    fn along(&self, axis: &[f64], logits: &[f64]) -> f64 {
        self.linked.iter().zip(axis).map(|(link, weight)| weight * (logits[link.coordinate] - link.mean)).sum()
    }

    /// Cuts across the main axis for as long as the halves fit clearly better than the whole.
    fn split(self, points: &[&Point], depth: usize, components: &mut Vec<Self>) {
        let axis = self.main_axis();
        let (below, above): (Vec<_>, Vec<_>) =
            points.iter().copied().partition(|point| self.along(&axis, &point.logits) < 0.0);
        if depth < DEEPEST_SPLIT && below.len().min(above.len()) >= 40.max(6 * self.linked.len()) {
            let share = |half: &[&Point]| half.len() as f64 / points.len() as f64;
            let halves = [below, above].map(|half| (Self::fit(&half, self.log_weight + share(&half).ln()), half));
            let (mut noise, mut standard) = (Vec::new(), Vec::new());
            let mut gain = |logits: &[f64]| {
                let mut density = |component: &Self| component.log_density(logits, &mut noise, &mut standard);
                log_sum_exp(halves.each_ref().map(|(half, _)| density(half)).into_iter()) - density(&self)
            };
            let gain: f64 = points.iter().map(|point| gain(&point.logits)).sum();
            if gain > 0.03 * points.len() as f64 + 6.0 * self.noise.len() as f64 {
                return halves.into_iter().for_each(|(component, half)| component.split(&half, depth + 1, components));
            }
        }
        components.push(self);
    }
}

pub(super) struct Proposal {
    /// The first is a wide fit to all the draws, which guards the tails.
    components: Vec<Component>,
    axis: Vec<f64>,
}

impl Proposal {
    pub fn fit(points: &[Point]) -> Self {
        let points: Vec<&Point> = points.iter().collect();
        let whole = Component::fit(&points, 0.9f64.ln());
        let (axis, size) = (whole.main_axis(), whole.linked.len().max(1) as f64);
        let wide = whole.clone().widened(1.0 + 1.2 / size.sqrt());
        let mut components = vec![Component { log_weight: 0.1f64.ln(), ..wide }];
        whole.split(&points, 0, &mut components);
        Self { components, axis }
    }

    pub fn draw(&self, random: &mut Random) -> Vec<f64> {
        let weights = self.components.iter().map(|component| component.log_weight.exp());
        self.components[pick(random, 1.0, weights)].draw(random)
    }

    pub fn log_density(&self, logits: &[f64]) -> f64 {
        let (mut noise, mut standard) = (Vec::with_capacity(logits.len()), Vec::with_capacity(logits.len()));
        let densities: smallvec::SmallVec<[f64; 16]> =
            self.components.iter().map(|component| component.log_density(logits, &mut noise, &mut standard)).collect();
        log_sum_exp(densities.iter().copied())
    }

    /// A draw's place along the direction in which the posterior varies most.
    pub fn position(&self, logits: &[f64]) -> f64 {
        self.components[0].along(&self.axis, logits)
    }

    /// Roughly the nanoseconds that a density takes.
    pub fn cost(&self) -> f64 {
        let cost = |component: &Component| 25 * component.noise.len() + component.linked.len().pow(2) / 2;
        self.components.iter().map(cost).sum::<usize>() as f64
    }
}
