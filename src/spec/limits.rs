//! Which forms each family may take.

use super::parameters::ParameterPrior;
use crate::data::Variable;
use crate::graph::NodeSet;

/// The most coefficients of a regression with one linear predictor.
const MOST_COEFFICIENTS: usize = 500;
/// The most with several predictors.
const MOST_MULTINOMIAL_COEFFICIENTS: usize = 150;
/// A discrete child with more states has only its table.
const MOST_REGRESSED_STATES: usize = 40;

#[derive(Clone)]
struct Traits {
    states: usize,
    is_whole: bool,
    /// Its terms as a parent, and its linear predictors as a child, if it can be either in a regression.
    terms: Option<usize>,
    predictors: Option<usize>,
    /// An expert's table, or a latent variable's, takes a measurement by its bin.
    has_own_prior: bool,
}

#[derive(Clone)]
pub(crate) struct FormLimits {
    traits: Vec<Traits>,
    most_cells: f64,
}

impl FormLimits {
    pub fn new(variables: &[Variable], prior: &ParameterPrior, most_cells: f64) -> Self {
        let traits = |(node, variable): (usize, &Variable)| {
            let (states, has_own_prior) = (variable.states.len(), variable.latent || !prior.is_default(node));
            let can_regress = !has_own_prior && (variable.whole || (2..=MOST_REGRESSED_STATES).contains(&states));
            let predictors = can_regress.then(|| if variable.is_ordered() { 1 } else { states - 1 });
            Traits { states, is_whole: variable.whole, terms: variable.main_terms(), predictors, has_own_prior }
        };
        Self { traits: variables.iter().enumerate().map(traits).collect(), most_cells }
    }

    pub fn is_whole(&self, node: usize) -> bool {
        self.traits[node].is_whole
    }

    pub fn has_table(&self, child: usize, parents: &NodeSet) -> bool {
        let members = || parents.iter().chain([child]).map(|node| &self.traits[node]);
        let fits = parents.len() < 2 || members().map(|own| own.states as f64).product::<f64>() <= self.most_cells;
        fits && (self.traits[child].has_own_prior || members().all(|own| !own.is_whole))
    }

    /// With two states and no parents there is nothing that a regression could add to the table.
    pub fn has_regression(&self, child: usize, parents: &NodeSet) -> bool {
        let Traits { states, is_whole, predictors: Some(predictors), .. } = self.traits[child] else { return false };
        let terms: Option<usize> = parents.iter().map(|parent| self.traits[parent].terms).sum();
        let most = if predictors == 1 { MOST_COEFFICIENTS } else { MOST_MULTINOMIAL_COEFFICIENTS };
        (is_whole || states > 2 || !parents.is_empty()) && terms.is_some_and(|terms| (terms + 1) * predictors <= most)
    }
}
