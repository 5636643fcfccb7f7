//! Summaries of a mixture: mode, quantiles, moments, tails, and the split of the variance.

use std::collections::BTreeMap;

use super::answer::{Answer, Errors, IfEffect, QueryOptions};
use super::beta;
use super::component::{Component, Shape};
use super::sampling_error::Sampling;
use crate::math::{argmax, dirichlet, stream};
use crate::spec::Query;

/// With more Betas than this, quantiles and the density come from draws. Tails and moments stay exact.
const MOST_EXACT_BETAS: usize = 64;
const GRID: usize = 400;

/// Weighted Betas and sorted weighted points.
struct Mixture {
    betas: Vec<[f64; 3]>,
    /// (value, weight, the weight up to and including it).
    points: Vec<[f64; 3]>,
}

impl Mixture {
    fn new<'c>(components: impl Iterator<Item = &'c Component> + Clone, options: &QueryOptions, seed: u64) -> Self {
        let is_exact = components.clone().filter(|component| matches!(component.shape, Shape::Beta(..))).count()
            <= MOST_EXACT_BETAS;
        let (mut betas, mut points, mut random) = (Vec::new(), Vec::new(), stream(seed, "betas", 0));
        for &Component { weight, ref shape, .. } in components {
            match *shape {
                Shape::NoEffect(value) => points.push([value, weight, 0.0]),
                Shape::Beta(a, b) if is_exact => betas.push([weight, a, b]),
                Shape::Beta(a, b) => {
                    let count = (weight * options.draws as f64).ceil();
                    let mut draw = |mut shapes: [f64; 2]| {
                        dirichlet(&mut random, &mut shapes);
                        [shapes[0], weight / count, 0.0]
                    };
                    points.extend((0..count as usize).map(|_| draw([a, b])));
                }
                Shape::Draws(ref draws) => {
                    points.extend(draws.iter().map(|&draw| [draw, weight / draws.len() as f64, 0.0]))
                }
            }
        }
        points.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        points.iter_mut().fold(0.0, |sum, point| {
            point[2] = sum + point[1];
            point[2]
        });
        Self { betas, points }
    }

    fn total(&self) -> f64 {
        self.betas.iter().map(|beta| beta[0]).sum::<f64>() + self.points.last().map_or(0.0, |point| point[2])
    }

    fn quantile(&self, level: f64) -> f64 {
        let wanted = level * self.total();
        if self.betas.is_empty() {
            return self.points[self.points.partition_point(|point| point[2] < wanted).min(self.points.len() - 1)][0];
        }
        let below = |x: f64| {
            let points =
                self.points[..self.points.partition_point(|point| point[0] <= x)].last().map_or(0.0, |point| point[2]);
            points + self.betas.iter().map(|&[weight, a, b]| weight * beta::tails(a, b, x).0).sum::<f64>()
        };
        // Halving the bit patterns finds a tiny quantile to the same relative precision as a large one.
        let (mut low, mut high) = (0, 1f64.to_bits());
        while high - low > 1 << 10 {
            let middle = u64::midpoint(low, high);
            *(if below(f64::from_bits(middle)) < wanted { &mut low } else { &mut high }) = middle;
        }
        f64::from_bits(if low == 0 { 0 } else { high })
    }

    /// The density on a grid: exact for the Betas, and a kernel estimate, reflected at the `bounds`, for the points.
    fn density(&self, bounds: (f64, f64)) -> Vec<(f64, f64)> {
        let [low, first, third, high] = [0.001, 0.25, 0.75, 0.999].map(|level| self.quantile(level));
        let spread = third - first;
        let (low, high) = (low.max(first - 8.0 * spread) - 0.3 * spread, high.min(third + 8.0 * spread) + 0.3 * spread);
        let (low, high) = (low.max(bounds.0), high.min(bounds.1));
        let step = (high - low) / GRID as f64;
        if step <= 1e-14 * high.abs().max(1e-280) {
            return Vec::new();
        }
        let mut bins = [0.0; GRID + 1];
        for &[value, weight, _] in self.points.iter().filter(|point| (low..=high).contains(&point[0])) {
            let place = ((value - low) / step).min(GRID as f64 - 1e-9);
            bins[place as usize] += weight * (1.0 - place.fract());
            bins[place as usize + 1] += weight * place.fract();
        }
        // The rate n^(−1/7) suits a mode, which is the zero of a slope.
        let size = self.total().powi(2) / self.points.iter().map(|point| point[1] * point[1]).sum::<f64>();
        let width = (0.7 * spread * size.powf(-1.0 / 7.0) / step).max(1.0);
        let kernel: Vec<f64> = (0..=2 * GRID)
            .map(|distance| {
                (-0.5 * (distance as f64 / width).powi(2)).exp() / (width * step * std::f64::consts::TAU.sqrt())
            })
            .collect();
        let height = |place: usize| {
            let mirrored = |bin: usize| {
                f64::from(u8::from(low == bounds.0)) * kernel[place + bin]
                    + f64::from(u8::from(high == bounds.1)) * kernel[2 * GRID - place - bin]
            };
            let smooth = bins
                .iter()
                .enumerate()
                .filter(|bin| *bin.1 > 0.0)
                .map(|(bin, weight)| weight * (kernel[place.abs_diff(bin)] + mirrored(bin)));
            let x = if place == GRID { high } else { low + step * place as f64 };
            (
                x,
                smooth.sum::<f64>()
                    + self.betas.iter().map(|&[weight, a, b]| weight * beta::density(a, b, x)).sum::<f64>(),
            )
        };
        (0..=GRID).map(height).collect()
    }

    fn mode(&self, density: &[(f64, f64)]) -> f64 {
        if let ([[_, a, b]], []) = (self.betas.as_slice(), self.points.as_slice()) {
            return if a.min(*b) > 1.0 {
                (a - 1.0) / (a + b - 2.0)
            } else {
                (f64::from(u8::from(a > b)) + f64::from(u8::from(a >= b))) / 2.0
            };
        }
        // A light Beta's spike at 0 or 1 is infinite, but holds too little to be the peak.
        let inner = argmax(density.iter().map(|point| if point.1.is_finite() { point.1 } else { 0.0 }));
        match density.get(inner.saturating_sub(1)..inner + 2) {
            Some(&[(left, a), (x, b), (_, c)]) if (a + c).is_finite() && a + c < 2.0 * b => {
                x + (x - left) * (a - c) / (2.0 * (a - 2.0 * b + c))
            }
            Some(&[a, _, c]) if !(a.1 + c.1).is_finite() => {
                if a.1.is_finite() {
                    c.0
                } else {
                    a.0
                }
            }
            _ => density.get(inner).map_or_else(|| self.quantile(0.5), |point| point.0),
        }
    }
}

/// The variance of the models' means, less the part that is only noise in those means.
fn variance_between(components: &[Component], moments: &[[f64; 3]], mean: f64) -> f64 {
    let mut groups: BTreeMap<u32, [f64; 3]> = BTreeMap::new();
    let mut shared_noise = 0.0;
    for (component, &[own_mean, _, noise]) in components.iter().zip(moments) {
        let mut shares: BTreeMap<u32, f64> = BTreeMap::new();
        component.members.iter().for_each(|member| *shares.entry(member.group).or_default() += member.weight);
        for (group, weight) in shares {
            let sums = groups.entry(group).or_default();
            *sums = [sums[0] + weight, sums[1] + weight * (own_mean - mean), sums[2] + weight * weight * noise];
        }
        shared_noise += component.weight.powi(2) * noise;
    }
    if groups.len() < 2 {
        0.0
    } else {
        groups.values().map(|[weight, excess, noise]| (excess * excess - noise) / weight).sum::<f64>() + shared_noise
    }
}

/// `None` if no component has a value.
pub(super) fn summarise(
    mut components: Vec<Component>,
    options: &QueryOptions,
    query: &Query,
    sampling: &Sampling,
    seed: u64,
) -> Option<Answer> {
    components.retain(|component| {
        component.weight > 0.0 && !matches!(&component.shape, Shape::Draws(draws) if draws.is_empty())
    });
    let contrast = query.contrast;
    let total = components.iter().map(|component| component.weight).reduce(|a, b| a + b)?;
    for component in &mut components {
        component.weight /= total;
        component.members.retain(|member| member.weight > 0.0);
        component.members.iter_mut().for_each(|member| member.weight /= total);
    }
    let moments: Vec<[f64; 3]> = components.iter().map(|component| component.shape.moments()).collect();
    let average = |of: &dyn Fn(&Component, [f64; 3]) -> f64| {
        components
            .iter()
            .zip(&moments)
            .map(|(component, &moments)| component.weight * of(component, moments))
            .sum::<f64>()
    };
    let mean = average(&|_, moments| moments[0]);
    let variance = average(&|component, [own, variance, noise]| {
        variance + (own - mean).powi(2) - noise * (1.0 - component.weight)
    });
    let between = variance_between(&components, &moments, mean).clamp(0.0, variance.max(0.0));
    let order = components.iter().map(|component| component.finite_moments).fold(f64::INFINITY, f64::min);
    let (scale, has_effect) = (options.scale, |component: &&Component| !matches!(component.shape, Shape::NoEffect(_)));
    let whole = Mixture::new(components.iter(), options, seed);
    let effects = (contrast.is_some() && components.iter().any(|component| has_effect(&component)))
        .then(|| Mixture::new(components.iter().filter(has_effect), options, seed));
    let smooth = effects.as_ref().unwrap_or(&whole);
    let density = smooth.density(query.bounds());
    let second = |value: f64| Some(value * scale * scale).filter(|value| order > 2.0 && value.is_finite());
    let error = |of: &dyn Fn(&Shape) -> (f64, f64)| {
        sampling.error(&components, &components.iter().map(|component| of(&component.shape)).collect::<Vec<_>>())
    };
    let [(lower, lower_error), (median, median_error), (upper, upper_error)] = [0.025, 0.5, 0.975].map(|level| {
        let quantile = whole.quantile(level);
        let slack = error(&|shape| shape.tail(quantile)).min(0.9 * level.min(1.0 - level));
        let width = if slack > 1e-9 { whole.quantile(level + slack) - whole.quantile(level - slack) } else { 0.0 };
        (quantile * scale, width / 2.0 * scale)
    });
    let mean_error =
        sampling.error(&components, &moments.iter().map(|&[mean, _, noise]| (mean, noise)).collect::<Vec<_>>()) * scale;
    let errors = Errors {
        // A density's peak is found less surely than its middle.
        mode: if smooth.points.is_empty() { 1.0 } else { 3.0 }
            * median_error.max(if order > 2.0 { mean_error } else { 0.0 }),
        median: median_error,
        mean: mean_error,
        sd: error(&|shape| shape.square(mean)) / (2.0 * variance.max(1e-300).sqrt()) * scale,
        lower: lower_error,
        upper: upper_error,
        above: options.above.map_or(0.0, |threshold| error(&|shape| shape.tail(threshold / scale))),
        no_effect: error(&|shape| (f64::from(u8::from(matches!(shape, Shape::NoEffect(_)))), 0.0)),
    };
    Some(Answer {
        mode: smooth.mode(&density) * scale,
        median,
        errors,
        error: Some(mean_error).filter(|error| order > 2.0 && error.is_finite()),
        mean: Some(mean * scale).filter(|mean| order > 1.0 && mean.is_finite()),
        sd: second(variance.max(0.0)).map(f64::sqrt),
        lower,
        upper,
        above: options
            .above
            .map(|threshold| average(&|component, _| component.shape.above(threshold / scale)).min(1.0)),
        no_effect: contrast.map(|_| average(&|component, _| f64::from(u8::from(!has_effect(&component)))).min(1.0)),
        if_effect: effects.as_ref().map(|effects| {
            let [lower, median, upper] = [0.025, 0.5, 0.975].map(|level| scale * effects.quantile(level));
            let total = average(&|component, [mean, ..]| if has_effect(&component) { mean } else { 0.0 });
            IfEffect {
                median,
                mean: Some(scale * total / effects.total()).filter(|mean| order > 1.0 && mean.is_finite()),
                lower,
                upper,
            }
        }),
        variance_within: second(variance.max(0.0) - between),
        variance_between: second(between),
        inference_error: Some(average(&|component, _| component.inference_error) * scale).filter(|&error| error > 0.0),
        density: density
            .into_iter()
            .filter(|point| point.1.is_finite())
            .map(|(x, height)| (x * scale, height / scale))
            .collect(),
        ..Answer::default()
    })
}
