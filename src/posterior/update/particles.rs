//! An importance sample of graphs, and the errors of its shares.

use crate::math::log_sum_exp;

/// A graph of an importance sample.
#[derive(Clone, Copy)]
pub(super) struct Particle {
    pub graph: u32,
    pub log_weight: f64,
    /// The number of independent draws that it stands for.
    pub effective_draws: f64,
}

impl Particle {
    /// One particle for each graph, with weights that add up to 1.
    pub fn merged(mut particles: Vec<Self>) -> Vec<Self> {
        particles.sort_by_key(|particle| particle.graph);
        let log_weight = |some: &[Self]| log_sum_exp(some.iter().map(|particle| particle.log_weight));
        let log_total = log_weight(&particles);
        let merge = |same: &[Self]| Self {
            graph: same[0].graph,
            log_weight: log_weight(same) - log_total,
            effective_draws: same.iter().map(|particle| particle.effective_draws).sum(),
        };
        particles.chunk_by(|a, b| a.graph == b.graph).map(merge).collect()
    }
}

/// Some of an importance sample: its weight, and its part of the reciprocal of the effective sample size.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    pub weight: f64,
    pub spread: f64,
}

impl Share {
    pub fn of(particles: &[Particle]) -> Self {
        particles.iter().fold(Self::default(), Self::with)
    }

    pub fn with(self, particle: &Particle) -> Self {
        let weight = particle.log_weight.exp();
        Self { weight: self.weight + weight, spread: self.spread + weight * weight / particle.effective_draws }
    }

    /// The standard error of its weight, by the delta method. Three more draws allow for the graphs that were missed.
    pub fn error(self, whole: Self) -> f64 {
        let (inside, outside) = (self.spread, (whole.spread - self.spread).max(0.0));
        (inside * (1.0 - self.weight).powi(2) + outside * self.weight.powi(2) + (3.0 * whole.spread).powi(2)).sqrt()
    }
}
