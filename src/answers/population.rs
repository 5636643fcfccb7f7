//! The size of a population, as an answer.

use super::answer::{Answer, Errors, QueryOptions};
use super::ensemble::Ensemble;
use crate::math::{argmax, normalise, running_sums};
use crate::posterior::{POPULATION, Population, grid_widths};

/// A moment is taken not to exist if the last tenth of the grid's points holds this share of it.
const TAIL_SHARE: f64 = 0.02;
/// A density is drawn at about this many points.
const POINTS: usize = 200;

impl Population {
    /// The answer for some probabilities of the sizes.
    pub(crate) fn answer(&self, shares: &[f32], options: &QueryOptions) -> Answer {
        let (mut shares, scale) = (Vec::from_iter(shares.iter().map(|&share| f64::from(share))), options.scale);
        normalise(&mut shares);
        let (sizes, ends) =
            (Vec::from_iter(self.sizes.iter().map(|size| size * scale)), running_sums(shares.iter().copied()));
        let place = |level: f64| ends.partition_point(|&end| end < level).min(ends.len() - 1);
        let heights = Vec::from_iter(shares.iter().zip(grid_widths(&sizes)).map(|(share, width)| share / width));
        let moment = |of: &dyn Fn(f64) -> f64| {
            let terms = Vec::from_iter(shares.iter().zip(&sizes).map(|(share, &size)| share * of(size)));
            Some(terms.iter().sum())
                .filter(|total| terms.iter().skip(sizes.len() * 9 / 10).sum::<f64>() <= TAIL_SHARE * total)
        };
        let mean = moment(&|size| size);
        let variance = mean.and_then(|mean: f64| moment(&|size: f64| (size - mean).powi(2)));
        // Draws leave their heights rough, so neighbours are averaged.
        let (first, last, reach) = (place(0.001), place(0.995), (place(0.75) - place(0.25)) / 8);
        let is_rough = heights[first..=last].array_windows().filter(|[a, b, c]| b > a && b > c).count() > 5;
        let smooth = |own: usize| {
            let near = &heights[own.saturating_sub(reach * usize::from(is_rough))
                ..=(own + reach * usize::from(is_rough)).min(heights.len() - 1)];
            near.iter().sum::<f64>() / near.len() as f64
        };
        Answer {
            name: POPULATION.into(),
            mode: sizes[argmax((0..heights.len()).map(smooth))],
            median: sizes[place(0.5)],
            mean,
            error: variance.map(|_| 0.0),
            sd: variance.map(f64::sqrt),
            lower: sizes[place(0.025)],
            upper: sizes[place(0.975)],
            above: options.above.map(|threshold| {
                shares.iter().zip(&sizes).filter(|&(_, &size)| size > threshold).map(|(share, _)| share).sum()
            }),
            density: (first..=last).step_by((last - first) / POINTS + 1).map(|own| (sizes[own], smooth(own))).collect(),
            errors: Errors {
                mode: scale,
                median: scale,
                mean: scale,
                sd: scale / 10.0,
                lower: scale,
                upper: scale,
                ..Errors::default()
            },
            ..Answer::default()
        }
    }
}

impl Ensemble {
    /// If the run is from lists.
    pub(super) fn population(&self, options: &QueryOptions) -> Option<Answer> {
        let (run, population) = (self.run()?, self.run()?.population.as_ref()?);
        let mut shares = if self.members.len() == run.draws.len() { population.average.clone() } else { Vec::new() };
        for (model, own) in
            run.models.iter().zip(&population.by_model).filter(|_| self.members.len() != run.draws.len())
        {
            let group = run.graphs[model.best as usize].group;
            let weight: f64 =
                self.members.iter().filter(|member| member.group == group).map(|member| member.weight).sum();
            shares.resize(shares.len().max(own.len()), 0.0);
            shares.iter_mut().zip(own).for_each(|(sum, share)| *sum += weight as f32 * share);
        }
        Some(population.answer(&shares, options))
    }
}
