//! The terms of a family's regression, and the prior on their coefficients.

use std::ops::Range;

use smallvec::SmallVec;

use super::encoding::{Encoding, Numeric};
use crate::data::{Variable, VariableKind};
use crate::graph::NodeSet;
use crate::math::{log_sum_exp, running_sums};
use crate::spec::NARROW_TABLE;

/// The prior standard deviations of main effects. The small ones let a weak confounder in cheaply.
const MAIN_SCALES: [f64; 4] = [0.1, 0.3, 1.0, 3.0];
/// The same for a measurement, in units of its noise, beside which a slope may be of any size.
const NORMAL_SCALES: [f64; 6] = [0.1, 0.3, 1.0, 3.0, 10.0, 100.0];
/// A scale has its full prior weight once the rows times its square reach these, for each term and for all together.
/// Below that its terms can hardly be told from no arcs at all, and would link independent columns.
pub(super) const LEAST_INFORMATION: f64 = 16.0;
const LEAST_TOTAL_INFORMATION: f64 = 150.0;
/// Beyond a narrow table's variables, both grow by this much for each factor of e.
const STRICTNESS_GROWTH: f64 = 3.0;
/// That of a smooth term or a product, beside main effects of up to 1.
const EXTENSION_SCALE: f64 = 0.3;
const INTERCEPT_SCALE: f64 = 2.5;

/// How a child depends on its linear predictors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Link {
    Logistic,
    /// Each with its number of states.
    Multinomial(usize),
    Ordered(usize),
    /// Poisson with gamma over-dispersion.
    Count,
    Normal,
}

impl Link {
    pub fn predictors(self) -> usize {
        if let Self::Multinomial(states) = self { states - 1 } else { 1 }
    }

    /// The prior standard deviations of the parameters that come before the coefficients: thresholds, or the log dispersion.
    pub fn extras(self) -> Vec<f64> {
        match self {
            Self::Ordered(states) => (1..states).map(|cut| if cut == 1 { INTERCEPT_SCALE } else { 1.0 }).collect(),
            Self::Count => vec![2.0],
            _ => Vec::new(),
        }
    }

    /// The log prior probability of each main scale. Each slope's `information` is its variance times the rows that the
    /// child's column is worth.
    pub fn log_shares(self, information: impl Iterator<Item = f64> + Clone) -> SmallVec<[f64; 6]> {
        let log_weight = |scale: &f64| {
            let own = information.clone().map(|information| (information * scale * scale).max(1e-6));
            let each: f64 =
                own.clone().map(|own| own / LEAST_INFORMATION).filter(|&share| share < 1.0).map(f64::ln).sum();
            0.5 * each + 2.0 * (own.sum::<f64>() / LEAST_TOTAL_INFORMATION).min(1.0).ln()
        };
        let mut weights: SmallVec<[f64; 6]> = self.main_scales().iter().map(log_weight).collect();
        let total = log_sum_exp(weights.iter().copied());
        weights.iter_mut().for_each(|weight| *weight -= total);
        weights
    }

    pub fn main_scales(self) -> &'static [f64] {
        if self == Self::Normal { &NORMAL_SCALES } else { &MAIN_SCALES }
    }
}

/// The product of two features. Feature 0 is the constant.
pub(crate) type Term = [u32; 2];

/// One form of a regression.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shrinkage {
    /// The prior standard deviation of a main effect.
    pub main: f64,
    /// Its smooth terms and products.
    pub extensions: Vec<Term>,
}

impl Shrinkage {
    /// The prior standard deviation of a smooth term or a product. A measurement's is in units of its noise, so it
    /// grows with the slopes'.
    pub(super) fn extension(&self, link: Link) -> f64 {
        EXTENSION_SCALE * if link == Link::Normal { self.main.max(1.0) } else { 1.0 }
    }

    pub fn has_smooth(&self) -> bool {
        self.extensions.iter().any(|term| term[1] == 0)
    }

    pub fn has_products(&self) -> bool {
        self.extensions.iter().any(|term| term[1] > 0)
    }
}

/// A table's variables, and where each one's features lie among them all.
pub(crate) struct Schema {
    pub variables: Vec<Variable>,
    /// Empty if every family is a table.
    pub encodings: Vec<Encoding>,
    starts: Vec<usize>,
    /// The features of each state in turn. Empty for a variable that is left whole.
    by_state: Vec<Vec<f64>>,
    /// The exposure of an effect that is being estimated. Its coefficients are not shrunk with the others.
    pub exposure: Option<usize>,
    /// The children whose weak parents matter most, since they may confound an effect.
    pub responses: NodeSet,
}

impl Schema {
    pub fn new(variables: &[Variable], encodings: &[Encoding]) -> Self {
        let starts = running_sums([1].into_iter().chain(encodings.iter().map(Encoding::width)));
        let tabulate = |(variable, encoding): (&Variable, &Encoding)| {
            let states = if variable.whole || encoding.width() == 0 { 0 } else { variable.states.len() };
            let mut features = vec![0.0; states * encoding.width()];
            (0..states).for_each(|state| encoding.write(state as f64, &mut features[state * encoding.width()..]));
            features
        };
        Self {
            variables: variables.to_vec(),
            encodings: encodings.to_vec(),
            starts,
            by_state: variables.iter().zip(encodings).map(tabulate).collect(),
            exposure: None,
            responses: NodeSet::default(),
        }
    }

    /// Writes one variable's own `features`, for a state, a measurement or a rate.
    #[inline]
    pub fn write(&self, node: usize, value: f64, features: &mut [f64]) {
        match &self.by_state[node][..] {
            [] => self.encodings[node].write(value, features),
            known => {
                let own = &known[value as usize * features.len()..];
                features.iter_mut().zip(own).for_each(|(feature, known)| *feature = *known)
            }
        }
    }

    pub(super) fn by_state(&self, node: usize) -> &[f64] {
        &self.by_state[node]
    }

    /// How many times more information a child's scales need. The more candidates there are, the larger an effect must
    /// be to stand out from chance.
    pub(super) fn strictness(&self, child: usize) -> f64 {
        let breadth =
            if self.responses.contains(child) { 1.0 } else { self.variables.len() as f64 / NARROW_TABLE as f64 };
        1.0 + STRICTNESS_GROWTH * breadth.max(1.0).ln()
    }

    pub fn width(&self) -> usize {
        self.starts[self.encodings.len()]
    }

    pub fn features(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    pub fn mains(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node] + self.encodings[node].mains()
    }

    pub(super) fn smooth(&self, node: usize) -> Range<usize> {
        self.mains(node).end..self.starts[node + 1]
    }

    pub fn numeric(&self, node: usize) -> Option<&Numeric> {
        self.encodings.get(node)?.numeric.as_ref()
    }

    /// The two values at which to compare a variable by default: its quartiles or, failing those, its usual extremes; or
    /// its first state and this `state`.
    pub fn usual_contrast(&self, node: usize, state: usize) -> [f64; 2] {
        let Some(Encoding { quartiles, donors, .. }) = self.encodings.get(node).filter(|_| self.variables[node].whole)
        else {
            return [0.0, state as f64];
        };
        let last = &donors[donors.len() - 1];
        let ends = if quartiles[0] < quartiles[2] {
            [quartiles[0], quartiles[2]]
        } else {
            [donors[0][0], last[last.len() / 2]]
        };
        let numeric = self.numeric(node).filter(|_| self.variables[node].kind == VariableKind::Measurement);
        ends.map(|end| numeric.map_or(end.round(), |numeric| numeric.recorded(end)))
    }

    /// The least and the greatest value seen of a measurement. Other variables have no such limits.
    pub fn range(&self, node: usize) -> [f64; 2] {
        let numeric = self.numeric(node).filter(|_| self.variables[node].kind == VariableKind::Measurement);
        numeric.map_or([f64::MIN, f64::MAX], |own| [own.smallest, own.largest])
    }

    /// The point between a variable's recorded values that divides those below `bound` from the rest.
    pub fn edge(&self, node: usize, bound: f64) -> f64 {
        let variable = &self.variables[node];
        self.numeric(node)
            .filter(|_| variable.whole && variable.kind == VariableKind::Measurement)
            .map_or(bound, |numeric| numeric.edge(bound))
    }

    /// The parts of a child's regression: its own link and, if it has a spike, then that of whether it is off the spike.
    pub fn links(&self, child: usize) -> Vec<Link> {
        let variable = &self.variables[child];
        match (variable.whole, variable.states.len()) {
            (true, _) if variable.kind == VariableKind::Count => vec![Link::Count],
            (true, _) => [Link::Normal]
                .into_iter()
                .chain(self.numeric(child).and_then(|own| own.spike).map(|_| Link::Logistic))
                .collect(),
            (_, 2) => vec![Link::Logistic],
            (_, states) => vec![if variable.is_ordered() { Link::Ordered(states) } else { Link::Multinomial(states) }],
        }
    }
}

/// The terms that all the forms of a regression have. The parameters of a form are its link's extras, and then for each
/// term a coefficient for each predictor.
#[derive(Clone)]
pub(super) struct Terms {
    pub link: Link,
    pub mains: Vec<Term>,
    unshrunk: Range<usize>,
}

impl Terms {
    pub fn new(schema: &Schema, link: Link, parents: &NodeSet) -> Self {
        let intercept = (!matches!(link, Link::Ordered(_))).then_some(0);
        let features = intercept.into_iter().chain(parents.iter().flat_map(|parent| schema.mains(parent)));
        Self {
            link,
            mains: features.map(|feature| [feature as u32, 0]).collect(),
            unshrunk: schema.exposure.map_or(0..0, |node| schema.mains(node)),
        }
    }

    /// The main effects, without the intercept.
    pub fn slopes(&self) -> &[Term] {
        &self.mains[usize::from(!matches!(self.link, Link::Ordered(_)))..]
    }

    pub fn of(&self, form: &Shrinkage) -> Vec<Term> {
        [&self.mains[..], &form.extensions].concat()
    }

    /// The prior precision of each parameter. A measurement's mean has a flat prior.
    pub fn precisions(&self, form: &Shrinkage) -> Vec<f64> {
        let intercept = if self.link == Link::Normal { f64::INFINITY } else { INTERCEPT_SCALE };
        let mains = self.mains.iter().map(|term| match term[0] as usize {
            0 => intercept,
            own if self.unshrunk.contains(&own) => form.main.max(1.0),
            _ => form.main,
        });
        let scales = mains.chain(form.extensions.iter().map(|_| form.extension(self.link)));
        let scales = scales.flat_map(|scale| std::iter::repeat_n(scale, self.link.predictors()));
        self.link.extras().into_iter().chain(scales).map(|scale| 1.0 / (scale * scale)).collect()
    }
}
