//! What a reader of an effect should also know: its size if the run drew no graph with it, the open directions that it
//! turns on, and whether the exposed have their like among the unexposed.

use std::collections::BTreeMap;

use super::answer::{Answer, QueryOptions};
use super::component::Component;
use super::ensemble::Ensemble;
use super::sampling_error::Sampling;
use crate::data::{display_order, find_variable};
use crate::error::Result;
use crate::family::Case;
use crate::math::{add_scaled, stream};
use crate::posterior::{Draw, Spare};
use crate::spec::{Event, Measure, Query, Role, contrast_of, has_mean};

/// A link is named if its direction explains this share of an answer's variance, and is at least this much in doubt.
const LEAST_EXPLAINED: f64 = 0.05;
const LEAST_DOUBT: f64 = 0.05;
const MOST_LINKS: usize = 3;
/// A row has no counterpart if one level of the exposure is this many times rarer for it than overall.
const RARER: f64 = 20.0;
/// The networks and the rows of each from which overlap is judged.
const OVERLAP_SAMPLE: (usize, usize) = (20, 200);

impl Ensemble {
    /// The spare graphs that join a variable on which a contrast's terms differ to one that they ask about.
    pub(super) fn spares(&self, query: &Query) -> Option<Self> {
        let (run, [first, second]) = (self.run()?, &query.terms[..]) else { return None };
        let differs = |node: usize| {
            first
                .iter()
                .chain(second)
                .any(|event| event.node == node && first.contains(event) != second.contains(event))
        };
        let is_asked = |node: usize| first.iter().any(|event| event.node == node && event.is_asked());
        let joins = |from: usize, to: usize| differs(from) && is_asked(to);
        let fits = |&&Spare { from, to, graph }: &&Spare| {
            (joins(from, to) || (joins(to, from) && !query.is_causal()))
                && self.members.iter().all(|own| own.graph != graph)
        };
        let draws = Draw::merged(run.spares.iter().filter(fits).map(|spare| Draw { graph: spare.graph, weight: 1.0 }));
        (!draws.is_empty()).then(|| {
            Self::of_run(run, &draws, Sampling::default()).with_seed(self.seed).until(self.deadline.share(0.3))
        })
    }

    pub(super) fn open_links(&self, components: &[Component]) -> Vec<(String, String)> {
        let has_value = |own: &&Component| own.weight > 0.0 && own.shape.moments()[0].is_finite();
        let (Some(run), valued) = (self.run(), Vec::from_iter(components.iter().filter(has_value))) else {
            return Vec::new();
        };
        // For each link and each direction: the weight, and the weighted sum of the answer.
        let (mut links, mut whole) = (BTreeMap::<_, [[f64; 2]; 2]>::new(), [0.0; 3]);
        for component in valued {
            let [mean, variance, _] = component.shape.moments();
            add_scaled(&mut whole, component.weight, &[1.0, mean, variance + mean * mean]);
            for member in &component.members {
                for (from, to) in
                    run.families_of(member.graph).flat_map(|own| own.parents.iter().map(|parent| (parent, own.child)))
                {
                    let [weight, sum] =
                        &mut links.entry((from.min(to), from.max(to))).or_default()[usize::from(from < to)];
                    (*weight, *sum) = (*weight + member.weight, *sum + member.weight * mean);
                }
            }
        }
        let squares = whole[2] - whole[1] * whole[1] / whole[0];
        let explained = |(link, [[a, sum_a], [b, sum_b]]): (_, [[f64; 2]; 2])| {
            let share = a * b / (a + b) * (sum_a / a - sum_b / b).powi(2) / squares;
            (a.min(b) > LEAST_DOUBT * whole[0] && share > LEAST_EXPLAINED).then_some((share, link))
        };
        let mut found = Vec::from_iter(links.into_iter().filter_map(explained));
        found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        found
            .into_iter()
            .take(MOST_LINKS)
            .map(|(_, (a, b))| (run.variables[a].name.clone(), run.variables[b].name.clone()))
            .collect()
    }

    /// The share of the population in which one of two `levels` of an exposure hardly occurs.
    pub(crate) fn share_without_overlap(&self, exposure: usize, levels: [f64; 2]) -> Result<f64> {
        let (mut case, mut random, mut lacking) = (Case::new(self.schema()), stream(self.seed, "overlap", 0), 0);
        let networks = self.drawn_networks(OVERLAP_SAMPLE.0)?;
        for network in &networks {
            let densities = |_| {
                network.simulate(&mut case, &mut random);
                levels.map(|level| network.local(exposure, &case).log_density(level).exp())
            };
            let rows = Vec::from_iter((0..OVERLAP_SAMPLE.1).map(densities));
            let overall = [0, 1].map(|level| rows.iter().map(|row| row[level]).sum::<f64>() / rows.len() as f64);
            lacking += rows.iter().filter(|row| (0..2).any(|level| RARER * row[level] < overall[level])).count();
        }
        Ok(lacking as f64 / (networks.len() * OVERLAP_SAMPLE.1) as f64)
    }

    /// The total effect of each other variable on an `outcome`, as a difference in its mean or in the probability of its
    /// last state. It compares a variable's last state with its first, or its upper quartile with its lower.
    pub fn effects_on(&self, outcome: &str, options: &QueryOptions) -> Result<Vec<Answer>> {
        let (variables, directed) = (self.variables(), self.directed());
        let outcome = find_variable(variables, outcome).map_err(|error| error.about("effects_on"))?;
        let causes = Vec::from_iter(
            display_order(variables).into_iter().filter(|&node| node != outcome && variables[node].states.len() > 1),
        );
        let options = QueryOptions { draws: (4 * options.draws / causes.len().max(4)).max(2000), ..*options };
        let effect = |&exposure: &usize| {
            let levels = self.schema().usual_contrast(exposure, variables[exposure].states.len() - 1);
            let asked = if has_mean(&variables[outcome]) {
                Event::bare(Role::Mean, outcome)
            } else {
                Event::at(Role::Outcome, outcome, &variables[outcome], variables[outcome].states.len() as f64 - 1.0)
            };
            let query = contrast_of(variables, asked, exposure, levels, &[], Measure::Difference);
            let mut answers = directed.answer(&query.text(variables), &query, &options)?;
            Ok(Answer { strata: vec![("cause".into(), variables[exposure].name.clone())], ..answers.swap_remove(0) })
        };
        if causes.is_empty() {
            Err(fault!(Query, "there is no other variable"))
        } else {
            causes.iter().map(effect).collect()
        }
    }
}
