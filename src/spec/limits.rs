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

    pub fn size(&self, child: usize, parents: &NodeSet) -> FamilySize<'_> {
        let own = &self.traits[child];
        let alone = FamilySize {
            limits: self,
            child: own,
            parents: 0,
            cells: own.states as f64,
            terms: Some(1),
            has_whole: own.is_whole,
        };
        parents.iter().fold(alone, FamilySize::with)
    }

    pub fn has_table(&self, child: usize, parents: &NodeSet) -> bool {
        self.size(child, parents).has_table()
    }

    pub fn has_regression(&self, child: usize, parents: &NodeSet) -> bool {
        self.size(child, parents).has_regression()
    }
}

/// All that decides one family's forms.
#[derive(Clone, Copy)]
pub(crate) struct FamilySize<'a> {
    limits: &'a FormLimits,
    child: &'a Traits,
    parents: usize,
    cells: f64,
    terms: Option<usize>,
    has_whole: bool,
}

impl FamilySize<'_> {
    /// With one more parent.
    #[inline]
    pub fn with(self, parent: usize) -> Self {
        let Traits { states, is_whole, terms, .. } = self.limits.traits[parent];
        let terms = self.terms.zip(terms).map(|(sum, own)| sum + own);
        Self {
            parents: self.parents + 1,
            cells: self.cells * states as f64,
            terms,
            has_whole: self.has_whole || is_whole,
            ..self
        }
    }

    #[inline]
    pub fn has_table(self) -> bool {
        (self.parents < 2 || self.cells <= self.limits.most_cells) && (self.child.has_own_prior || !self.has_whole)
    }

    /// With two states and no parents there is nothing that a regression could add to the table.
    #[inline]
    pub fn has_regression(self) -> bool {
        (self.child.is_whole || self.child.states > 2 || self.parents > 0) && self.could_regress()
    }

    #[inline]
    pub fn could_regress(self) -> bool {
        let Some(predictors) = self.child.predictors else { return false };
        let most = if predictors == 1 { MOST_COEFFICIENTS } else { MOST_MULTINOMIAL_COEFFICIENTS };
        self.terms.is_some_and(|terms| terms * predictors <= most)
    }
}
