//! How each variable depends on each of its likely parents, for drawing.

use rayon::prelude::*;

use super::ensemble::Ensemble;
use crate::error::Result;
use crate::family::{Case, Conditional, Local, Schema};
use crate::graph::NodeSet;

const DRAWS: usize = 300;
const CURVE_POINTS: usize = 13;
const MOST_STATES_SHOWN: usize = 12;
const MOST_PARENTS: usize = 8;

/// A variable's mean, or the probability of its last state, as one parent varies and the others stay at their medians
/// or commonest states.
pub(crate) struct Dependence {
    pub parent: usize,
    /// Each value of the parent or number of a state, with the 2.5%, 50% and 97.5% points there.
    pub points: Vec<(f64, [f64; 3])>,
}

fn values_of(schema: &Schema, node: usize) -> Vec<f64> {
    let Some(encoding) = schema.encodings.get(node).filter(|_| schema.variables[node].whole) else {
        return (0..schema.variables[node].states.len().min(MOST_STATES_SHOWN)).map(|state| state as f64).collect();
    };
    let seen = || encoding.donors.iter().flatten().copied();
    let (low, high) = (seen().fold(f64::MAX, f64::min), seen().fold(f64::MIN, f64::max));
    (0..CURVE_POINTS).map(|step| low + (high - low) * step as f64 / (CURVE_POINTS - 1) as f64).collect()
}

impl Ensemble {
    fn dependences_of(&self, node: usize) -> Result<Vec<Dependence>> {
        let (schema, pick_member) = (self.schema(), self.picker(DRAWS));
        let (mut families, mut times) = (Vec::new(), std::collections::BTreeMap::<usize, usize>::new());
        for (member, mut random) in (0..DRAWS).map(pick_member) {
            let (_, parents) = self.family(member.families[node]);
            parents.iter().for_each(|parent| *times.entry(parent).or_default() += 1);
            families.push((parents, self.posterior(member.families[node])?.draw(&mut random)));
        }
        let (mut case, usual) =
            (Case::new(schema), |node: usize| schema.encodings.get(node).map_or(0.0, |own| own.quartiles[1]));
        times.keys().for_each(|&parent| case.set(parent, usual(parent)));
        let dependence = |parent: usize| {
            let point = |value: f64| {
                case.set(parent, value);
                let height =
                    |(parents, conditional): &(&NodeSet, Conditional)| match conditional.at(node, parents, &case) {
                        Local::States(shares) => shares[shares.len() - 1],
                        local => local.moments(&[]).0,
                    };
                let mut heights =
                    Vec::from_iter(families.iter().filter(|(parents, _)| parents.contains(parent)).map(height));
                heights.sort_by(f64::total_cmp);
                (value, [0.025, 0.5, 0.975].map(|level| heights[(level * heights.len() as f64) as usize]))
            };
            let points = values_of(schema, parent).into_iter().map(point).collect();
            case.set(parent, usual(parent));
            Dependence { parent, points }
        };
        Ok(times
            .into_iter()
            .filter(|&(_, times)| 5 * times >= 2 * DRAWS)
            .map(|(parent, _)| parent)
            .take(MOST_PARENTS)
            .map(dependence)
            .collect())
    }

    /// For each variable. One whose table is too large to draw, or that there is no time for, has none.
    pub(crate) fn dependences(&self) -> Vec<Vec<Dependence>> {
        let directed = self.directed();
        let of_node = |node: usize| {
            (self.has_regressions() && !self.deadline.has_passed())
                .then(|| directed.dependences_of(node).ok())
                .flatten()
                .unwrap_or_default()
        };
        (0..self.variables().len()).into_par_iter().map(of_node).collect()
    }
}
