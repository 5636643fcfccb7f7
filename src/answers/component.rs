//! One part of a quantity's posterior: what some graphs say of it.

use super::beta;
use crate::math::mean_and_variance;

pub(super) enum Shape {
    NoEffect(f64),
    Beta(f64, f64),
    Draws(Vec<f64>),
}

/// A graph's part in a component.
pub(super) struct Share {
    pub graph: u32,
    pub group: u32,
    pub weight: f64,
    /// The part of that weight that it holds for graphs that were thinned away.
    pub stand_in: f64,
}

pub(super) struct Component {
    pub weight: f64,
    pub members: Vec<Share>,
    pub shape: Shape,
    pub finite_moments: f64,
    pub inference_error: f64,
}

impl Shape {
    /// The mean, the variance, and the variance of the estimate of the mean.
    pub fn moments(&self) -> [f64; 3] {
        match *self {
            Self::NoEffect(value) => [value, 0.0, 0.0],
            Self::Beta(a, b) => [a / (a + b), a * b / ((a + b).powi(2) * (a + b + 1.0)), 0.0],
            Self::Draws(ref draws) => {
                let (mean, variance) = mean_and_variance(draws.iter().copied());
                [mean, variance, variance / draws.len() as f64]
            }
        }
    }

    /// The mean of the squared distance from `centre`, and the variance of that estimate.
    pub fn square(&self, centre: f64) -> (f64, f64) {
        let Self::Draws(draws) = self else {
            let [mean, variance, _] = self.moments();
            return (variance + (mean - centre).powi(2), 0.0);
        };
        let (mean, variance) = mean_and_variance(draws.iter().map(|draw| (draw - centre).powi(2)));
        (mean, variance / draws.len() as f64)
    }

    /// [`Shape::above`], and the variance of that estimate.
    pub fn tail(&self, threshold: f64) -> (f64, f64) {
        let share = self.above(threshold);
        (share, if let Self::Draws(draws) = self { share * (1.0 - share) / draws.len() as f64 } else { 0.0 })
    }

    pub fn above(&self, threshold: f64) -> f64 {
        match *self {
            Self::NoEffect(value) => f64::from(u8::from(value > threshold)),
            Self::Beta(a, b) => beta::tails(a, b, threshold).1,
            Self::Draws(ref draws) => {
                draws.iter().filter(|&&draw| draw > threshold).count() as f64 / draws.len() as f64
            }
        }
    }
}

/// The order below which the moments of these draws seem finite, by Hill's (1975) estimate from the largest.
pub(super) fn tail_index(draws: impl Iterator<Item = f64>) -> f64 {
    let mut sizes = Vec::from_iter(draws.map(f64::abs).filter(|&size| size > 0.0));
    sizes.sort_by(|a, b| b.total_cmp(a));
    let count = (sizes.len() as f64).sqrt() as usize;
    if count < 4 {
        return f64::INFINITY;
    }
    count as f64 / sizes[..count].iter().map(|size| (size / sizes[count]).ln()).sum::<f64>()
}
