//! The labellings of a latent variable that the priors cannot tell apart.

use crate::graph::NodeSet;
use crate::spec::ParameterPrior;

pub(super) struct Labellings {
    pub latent: usize,
    /// The states that can occur.
    pub states: Vec<usize>,
    /// Among those: 0 where one may take another's label, and otherwise −∞.
    pub allowed: Vec<Vec<f64>>,
}

impl Labellings {
    pub fn new(prior: &ParameterPrior, graph: &[NodeSet], latent: usize) -> Self {
        let arities = &prior.arities;
        let tables = (0..graph.len())
            .filter(|&child| !prior.is_default(child) && (child == latent || graph[child].contains(latent)));
        // The prior counts of the cells that have this state.
        let counts_of = |&state: &usize| {
            let of_table = |child: usize| {
                let later =
                    graph[child].iter().filter(|&node| node > latent).chain([child]).filter(|_| child != latent);
                let (stride, own): (usize, _) =
                    (later.map(|node| arities[node]).product(), prior.family(child, &graph[child]));
                let rows = 0..graph[child].iter().map(|parent| arities[parent] as u64).product();
                let cells = rows.flat_map(|row| own.row(row)).enumerate();
                Vec::from_iter(
                    cells.filter(|(cell, _)| cell / stride % arities[latent] == state).map(|(_, &count)| count),
                )
            };
            Vec::from_iter(tables.clone().flat_map(of_table))
        };
        let own = prior.family(latent, &NodeSet::default());
        let states = Vec::from_iter((0..arities[latent]).filter(|&state| own.row(0)[state] > 0.0));
        let counts = Vec::from_iter(states.iter().map(counts_of));
        let allowed = counts
            .iter()
            .map(|a| counts.iter().map(|b| if a == b { 0.0 } else { f64::NEG_INFINITY }).collect())
            .collect();
        Self { latent, states, allowed }
    }
}
