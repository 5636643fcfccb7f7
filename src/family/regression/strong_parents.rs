//! Most families that a chain visits are a few strong parents and some weak ones, so a fit starts from that of its
//! strong parents. Those are chosen by a rule, and never by what happens to be cached.

use std::sync::Arc;

use super::design::Design;
use super::estimates::slopes_and_curvatures;
use super::fit::RegressionFit;
use super::foothold::Foothold;
use super::observations::Observations;
use super::terms::Link;
use crate::family::table::Counts;
use crate::graph::NodeSet;
use crate::math::dot;

/// A parent is strong if a score test gives it this many nats, beyond one for each coefficient.
const STRONG: f64 = 5.0;

impl Foothold {
    /// `rows` are those to fit, and `all` the table's own.
    fn new([rows, all]: [&Observations; 2], parents: &NodeSet, last: Option<Arc<Self>>) -> Option<Self> {
        let (fit, link) = (RegressionFit::of_mains((rows, f64::NEG_INFINITY), parents, last, 0.0), rows.part.link);
        let best = fit.best()?;
        let mean = best.posterior.mean.clone();
        // The intercepts, or the first threshold, move every row alike.
        let level = best.posterior.precision.l_dirty().rows(usize::from(link == Link::Count), link.predictors());
        let curvature = level * level.transpose() / rows.design.squares[0];
        let (scale, (slopes, _)) = (best.form.main, slopes_and_curvatures(all, &fit.terms.mains, mean.as_slice()));
        Some(Self { terms: fit.terms.mains, mean, scale, slopes, curvature })
    }

    /// It depends only on sums of squares, so that the order of states does not matter.
    fn strength(&self, design: &Design, parent: usize) -> f64 {
        let mains = design.schema.mains(parent);
        let explained: f64 = self.slopes.iter().map(|slopes| dot(&slopes[mains.clone()], &slopes[mains.clone()])).sum();
        let curvature = self.curvature.trace() * design.squares[mains.clone()].iter().sum::<f64>();
        (mains.len() * self.slopes.len()) as f64 * (0.5 * explained / curvature.max(1e-300) - 1.0)
    }
}

impl Design {
    /// Fits each part of a family. With the `counts` of a discrete family, it is fitted on their cells, and `count`
    /// gives those of its subsets.
    pub fn fit(
        &self,
        family @ (child, parents): (usize, &NodeSet),
        counts: Option<&Counts>,
        count: impl Fn(&NodeSet) -> Option<Counts>,
        log_table: f64,
    ) -> Vec<RegressionFit> {
        let fit = |part: usize| {
            let foothold = self.foothold(family, part, &count);
            RegressionFit::new(&self.rows_of(family, part, counts), parents, foothold, log_table)
        };
        (0..self.parts[child].len()).map(fit).collect()
    }

    /// The fit of a family's strong parents, short of all its parents. They are taken strongest first, so that each
    /// fit on the way starts the next. A measurement needs none, and rows that change have none.
    fn foothold(
        &self,
        (child, parents): (usize, &NodeSet),
        part: usize,
        count: &impl Fn(&NodeSet) -> Option<Counts>,
    ) -> Option<Arc<Foothold>> {
        (self.has_fixed_rows() && self.parts[child][part].link != Link::Normal && !parents.is_empty()).then_some(())?;
        let (mut held, mut last) = (NodeSet::default(), None);
        loop {
            let fit = || {
                let rows =
                    [&self.rows_of((child, &held), part, count(&held).as_ref()), &self.observations(child, part)];
                Foothold::new(rows, &held, last.clone()).map(Arc::new)
            };
            let Some(own) = self.footholds.get(&(child, held.clone()), fit) else { return last };
            let others = parents.iter().filter(|&parent| !held.contains(parent));
            let (strength, next) =
                others.map(|parent| (own.strength(self, parent), parent)).max_by(|(a, _), (b, _)| a.total_cmp(b))?;
            held.insert(next);
            if strength < STRONG || held.len() == parents.len() {
                return Some(own);
            }
            last = Some(own);
        }
    }
}
