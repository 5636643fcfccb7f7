//! The terms of a family's regression, and the prior on their coefficients.

use std::ops::Range;

use super::encoding::{Encoding, Numeric};
use crate::data::{Variable, VariableKind};
use crate::graph::NodeSet;
use crate::math::{log_sum_exp, running_sums};
use crate::spec::MOST_EXTENDED_COEFFICIENTS;

/// The prior standard deviations of main effects. The small ones let a weak confounder in cheaply.
const MAIN_SCALES: [f64; 3] = [0.1, 0.3, 1.0];
/// The same for a measurement, in units of its noise, beside which a slope may be of any size.
const NORMAL_SCALES: [f64; 6] = [0.1, 0.3, 1.0, 3.0, 10.0, 100.0];
/// A scale has its full prior weight once the rows times its square reach these, for each term and for all together.
/// Below that its terms can hardly be told from no arcs at all, and would link independent columns.
const LEAST_INFORMATION: f64 = 10.0;
const LEAST_TOTAL_INFORMATION: f64 = 150.0;
/// The most coefficients of a multinomial logit with smooth terms or products. Its cost grows with their cube.
const MOST_EXTENDED_MULTINOMIAL: usize = 36;
const SMOOTH_SCALE: f64 = 0.25;
const PRODUCT_SCALE: f64 = 0.2;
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

    /// The log prior probability of a scale for this many `slopes`, where the child's column is worth this many `rows`.
    pub fn log_share(self, scale: f64, slopes: usize, rows: f64) -> f64 {
        let log_weight = |scale: f64| {
            let (information, slopes) = (rows * scale * scale, slopes.max(1) as f64);
            slopes / 2.0 * (information / LEAST_INFORMATION).ln().min(0.0)
                + 2.0 * (slopes * information / LEAST_TOTAL_INFORMATION).ln().min(0.0)
        };
        log_weight(scale) - log_sum_exp(self.main_scales().iter().map(|&scale| log_weight(scale)))
    }

    pub fn main_scales(self) -> &'static [f64] {
        if self == Self::Normal { &NORMAL_SCALES } else { &MAIN_SCALES }
    }
}

/// The product of two features. Feature 0 is the constant.
pub(super) type Term = [u32; 2];

/// One form of a regression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shrinkage {
    /// The prior standard deviation of a main effect.
    pub main: f64,
    pub has_smooth: bool,
    pub has_products: bool,
}

impl Shrinkage {
    pub(super) fn smooth(self) -> f64 {
        SMOOTH_SCALE * self.main.max(1.0)
    }

    pub(super) fn product(self) -> f64 {
        PRODUCT_SCALE * self.main.max(1.0)
    }
}

/// A table's variables, and where each one's features lie among them all.
pub(crate) struct Schema {
    pub variables: Vec<Variable>,
    /// Empty if every family is a table.
    pub encodings: Vec<Encoding>,
    starts: Vec<usize>,
}

impl Schema {
    pub fn new(variables: &[Variable], encodings: &[Encoding]) -> Self {
        let starts = running_sums([1].into_iter().chain(encodings.iter().map(Encoding::width)));
        Self { variables: variables.to_vec(), encodings: encodings.to_vec(), starts }
    }

    pub fn width(&self) -> usize {
        self.starts[self.encodings.len()]
    }

    pub fn features(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    pub(super) fn mains(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node] + self.encodings[node].mains()
    }

    pub fn numeric(&self, node: usize) -> Option<&Numeric> {
        self.encodings.get(node)?.numeric.as_ref()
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

/// All the terms that a family's forms may have. The parameters of a form are its link's extras, and then for each
/// term a coefficient for each predictor.
pub(super) struct Terms {
    pub link: Link,
    pub mains: Vec<Term>,
    pub smooth: Vec<Term>,
    pub products: Vec<Term>,
    /// Whether there is one form alone.
    pub is_lone: bool,
}

impl Terms {
    pub fn new(schema: &Schema, link: Link, parents: &NodeSet) -> Self {
        let alone = |feature: usize| [feature as u32, 0];
        let intercept = (!matches!(link, Link::Ordered(_))).then_some(0);
        let mains = Vec::from_iter(
            intercept.into_iter().chain(parents.iter().flat_map(|parent| schema.mains(parent))).map(alone),
        );
        let mut smooth = Vec::from_iter(
            parents.iter().flat_map(|parent| schema.mains(parent).end..schema.features(parent).end).map(alone),
        );
        let most = if link.predictors() > 1 {
            MOST_EXTENDED_MULTINOMIAL / link.predictors()
        } else {
            MOST_EXTENDED_COEFFICIENTS
        };
        let room = most.saturating_sub(mains.len());
        smooth.truncate(if smooth.len() > room { 0 } else { room });
        let pairs = parents.iter().flat_map(|b| parents.iter().take_while(move |&a| a < b).map(move |a| (a, b)));
        let of_pair = |(a, b)| schema.mains(a).flat_map(move |a| schema.mains(b).map(move |b| [b as u32, a as u32]));
        let mut products = Vec::from_iter(pairs.flat_map(of_pair).take(room + 1));
        products.truncate(if smooth.len() + products.len() > room { 0 } else { room });
        Self { link, mains, smooth, products, is_lone: false }
    }

    /// The log prior probability of a form, for a child whose column is worth this many `rows`.
    pub fn log_prior(&self, form: Shrinkage, rows: f64) -> f64 {
        if self.is_lone {
            return 0.0;
        }
        let slopes = self.mains.iter().filter(|term| term[0] > 0).count();
        let of_scale = if slopes > 0 { self.link.log_share(form.main, slopes, rows) } else { 0.0 };
        of_scale + (self.scales().len() as f64 / self.forms() as f64).ln()
    }

    /// The number of forms.
    pub fn forms(&self) -> usize {
        if self.is_lone {
            return 1;
        }
        self.scales().len() << (usize::from(!self.smooth.is_empty()) + usize::from(!self.products.is_empty()))
    }

    /// With no slopes, one scale is as good as another.
    pub fn scales(&self) -> &'static [f64] {
        let scales = self.link.main_scales();
        if self.mains.iter().any(|term| term[0] > 0) { scales } else { &scales[..1] }
    }

    pub fn of(&self, form: Shrinkage) -> Vec<Term> {
        let smooth = self.smooth.iter().filter(|_| form.has_smooth);
        self.mains.iter().chain(smooth).chain(self.products.iter().filter(|_| form.has_products)).copied().collect()
    }

    /// The prior precision of each parameter. A measurement's mean has a flat prior.
    pub fn precisions(&self, form: Shrinkage) -> Vec<f64> {
        let intercept = if self.link == Link::Normal { f64::INFINITY } else { INTERCEPT_SCALE };
        let mains = self.mains.iter().map(|term| if term[0] == 0 { intercept } else { form.main });
        let smooth = self.smooth.iter().filter(|_| form.has_smooth).map(|_| form.smooth());
        let scales =
            mains.chain(smooth).chain(self.products.iter().filter(|_| form.has_products).map(|_| form.product()));
        let scales = scales.flat_map(|scale| std::iter::repeat_n(scale, self.link.predictors()));
        self.link.extras().into_iter().chain(scales).map(|scale| scale.powi(-2)).collect()
    }
}
