//! Naive Bayes and latent classes (Madigan and Ridgeway 2002, section 5.3), as listed models.

use super::Candidate;
use crate::dataset::{Variable, find_variable};
use crate::error::Result;
use crate::prior::{Belief, TablePrior};

fn star(variables: &[Variable], centre: usize) -> Vec<String> {
    let leaves = variables.iter().enumerate().filter(|leaf| leaf.0 != centre);
    leaves.map(|(_, leaf)| format!("{}->{}", variables[centre].name, leaf.name)).collect()
}

impl Candidate {
    /// The model in which `target` is the only parent of every other variable.
    pub(crate) fn naive_bayes(variables: &[Variable], target: &str) -> Result<Self> {
        let centre = find_variable(variables, target).map_err(|error| error.at("--naive-bayes"))?;
        Ok(Self { name: "naive Bayes".into(), arcs: star(variables, centre), weight: 1.0, priors: Vec::new() })
    }

    /// Naive Bayes on a latent variable of which only the first `classes` states can occur. Every prior count is 1.
    pub(crate) fn classes(variables: &[Variable], latent: usize, classes: usize) -> Self {
        let states = &variables[latent].states;
        let prior = |(node, variable): (usize, &Variable)| {
            let sizes = || {
                states
                    .iter()
                    .enumerate()
                    .map(|(class, state)| (state.clone(), f64::from(u8::from(class < classes))))
                    .collect()
            };
            TablePrior {
                variable: variable.name.clone(),
                given: Vec::new(),
                belief: if node == latent { Belief::Counts(sizes()) } else { Belief::Even(states.len() as f64) },
            }
        };
        let name = if classes == 1 { "1 class".into() } else { format!("{classes} classes") };
        Self {
            name,
            arcs: star(variables, latent),
            weight: 1.0,
            priors: variables.iter().enumerate().map(prior).collect(),
        }
    }
}
