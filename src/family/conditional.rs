//! A family with its parameters drawn: the distribution of a child given its parents' values.

use smallvec::SmallVec;
use statrs::function::gamma::ln_gamma;

use super::regression::{Linear, Link, Numeric, Scale, Schema};
use crate::data::{Measured, is_gap};
use crate::graph::NodeSet;
use crate::math::{log_rising, logistic, normal_below, normal_quantile};

/// Above this mean, a count's tails are those of a gamma with its mean and variance (Wilson and Hilferty 1931).
const LARGE_COUNT: f64 = 200.0;
/// The positive points and their weights in the 11-point Gauss–Hermite rule for a standard normal.
const HERMITE: [(f64, f64); 5] = [
    (0.928868997381, 0.242240299874),
    (1.876035020155, 0.066138746071),
    (2.865123160644, 0.006720285236),
    (3.936166607130, 1.95671930271e-4),
    (5.188001224375, 8.1218497902e-7),
];

/// One row's values, with the features that regressions read. A discrete value is the number of its state.
#[derive(Clone)]
pub(crate) struct Case<'a> {
    pub schema: &'a Schema,
    pub values: Vec<f64>,
    /// The exposure of each count.
    pub exposures: Vec<f64>,
    pub features: Vec<f64>,
}

impl<'a> Case<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let exposure = |node: usize| schema.encodings.get(node).map_or(1.0, |encoding| encoding.exposure);
        let nodes = schema.variables.len();
        Self {
            schema,
            values: vec![0.0; nodes],
            exposures: (0..nodes).map(exposure).collect(),
            features: vec![1.0; schema.width()],
        }
    }

    /// Takes a whole row.
    pub fn fill(&mut self, row: &Measured) {
        for (node, (&value, exposure)) in row.values.iter().zip(&row.exposures).enumerate() {
            self.exposures[node] = exposure.or(self.schema.encodings.get(node).map(|own| own.exposure)).unwrap_or(1.0);
            // A gap is drawn before it is read.
            self.set(node, if is_gap(value) { 0.0 } else { value });
        }
    }

    /// Where the parents' row begins in the child's table.
    #[inline]
    fn first_cell(&self, child: usize, parents: &NodeSet) -> usize {
        let variables = &self.schema.variables;
        parents.iter().fold(0, |row, node| row * variables[node].states.len() + variables[node].code(self.values[node]))
            * variables[child].states.len()
    }

    #[inline]
    pub fn set(&mut self, node: usize, value: f64) {
        self.values[node] = value;
        if !self.schema.encodings.is_empty() {
            self.schema.write(node, value / self.exposures[node], &mut self.features[self.schema.features(node)]);
        }
    }
}

#[derive(Clone)]
pub(crate) enum Conditional {
    Table(Vec<f64>),
    Regression(Vec<Linear>),
}

/// The distribution of a child in one row.
#[derive(Clone)]
pub(crate) enum Local<'a> {
    States(SmallVec<[f64; 8]>),
    /// Normal on its scale, unless it is on its spike.
    Normal {
        numeric: &'a Numeric,
        mean: f64,
        sd: f64,
        on_spike: f64,
    },
    /// Negative binomial.
    Count {
        mean: f64,
        shape: f64,
    },
}

impl Conditional {
    /// The same as a table, for a family of discrete variables.
    pub fn tabulated(&self, child: usize, parents: &NodeSet, case: &mut Case) -> Self {
        let (variables, mut table) = (&case.schema.variables, Vec::new());
        for mut row in 0..parents.iter().map(|parent| variables[parent].states.len()).product::<usize>() {
            for parent in parents.iter().rev() {
                case.set(parent, (row % variables[parent].states.len()) as f64);
                row /= variables[parent].states.len();
            }
            let Local::States(shares) = self.at(child, parents, case) else { unreachable!("the child has states") };
            table.extend(shares);
        }
        Self::Table(table)
    }

    /// If it is a table, the probability of the child's value under each state of one discrete parent in turn.
    #[inline]
    pub fn by_state(
        &self,
        child: usize,
        parents: &NodeSet,
        parent: usize,
        case: &Case,
    ) -> Option<impl Iterator<Item = &f64> + use<'_>> {
        let Self::Table(table) = self else { return None };
        let later = parents.iter().filter(|&other| other > parent).chain([child]);
        let stride: usize = later.map(|node| case.schema.variables[node].states.len()).product();
        let cell = case.first_cell(child, parents) + case.values[child] as usize;
        Some(table[cell - stride * case.values[parent] as usize..].iter().step_by(stride))
    }
    /// The log density of the child's value, apart from terms that its parents' values cannot change. It is never above 0.
    #[inline]
    pub fn log_kernel(&self, child: usize, parents: &NodeSet, case: &Case) -> f64 {
        match self {
            Self::Table(table) => table[case.first_cell(child, parents) + case.values[child] as usize].ln(),
            Self::Regression(parts) if parts.len() == 1 && parts[0].link != Link::Count => {
                // A measurement's first feature is its value on its scale.
                let value = if parts[0].link == Link::Normal {
                    case.features[case.schema.features(child).start]
                } else {
                    case.values[child]
                };
                parts[0].log_kernel(value, &case.features)
            }
            _ => match self.at(child, parents, case) {
                Local::Normal { numeric, mean, sd, on_spike } if numeric.spike != Some(case.values[child]) => {
                    (1.0 - on_spike).ln() - 0.5 * ((numeric.scale.forward(case.values[child]) - mean) / sd).powi(2)
                }
                local => local.log_density(case.values[child]),
            },
        }
    }

    #[inline]
    pub fn at<'a>(&self, child: usize, parents: &NodeSet, case: &Case<'a>) -> Local<'a> {
        let (Case { schema, features, .. }, variables) = (case, &case.schema.variables);
        let parts = match self {
            Self::Regression(parts) => parts,
            Self::Table(table) => {
                return Local::States(table[case.first_cell(child, parents)..][..variables[child].states.len()].into());
            }
        };
        let own = &parts[0];
        match (own.link, schema.numeric(child)) {
            (Link::Normal, Some(numeric)) => {
                let on_spike = parts
                    .get(1)
                    .map_or(0.0, |whether| logistic(-whether.predictor(features)).clamp(1e-15, 1.0 - 1e-15));
                Local::Normal { numeric, mean: own.predictor(features), sd: own.extras[0], on_spike }
            }
            (Link::Count, _) => Local::Count {
                mean: schema.encodings[child].rate
                    * case.exposures[child]
                    * own.predictor(features).clamp(-40.0, 20.0).exp(),
                shape: own.extras[0],
            },
            _ => Local::States(own.probabilities(features)),
        }
    }
}

/// The probability of each count in turn.
fn count_masses(mean: f64, shape: f64) -> impl Iterator<Item = f64> {
    let (first, ratio) = ((-shape * (mean / shape).ln_1p()).exp(), mean / (mean + shape));
    (0..1_000_000).scan(first, move |mass, count| {
        Some(std::mem::replace(mass, *mass * ratio * (shape + f64::from(count)) / f64::from(count + 1)))
    })
}

/// The mean and the sd of the cube root of a large count over its mean.
fn cube_root(mean: f64, shape: f64) -> (f64, f64) {
    let variance = (1.0 / mean + 1.0 / shape) / 9.0;
    (1.0 - variance, variance.sqrt())
}

/// The mean and the variance of weighted points.
fn of_points(points: &[(f64, f64)]) -> (f64, f64) {
    let mean: f64 = points.iter().map(|(value, weight)| value * weight).sum();
    (mean, points.iter().map(|(value, weight)| weight * (value - mean).powi(2)).sum())
}

impl Local<'_> {
    #[inline]
    pub fn log_density(&self, value: f64) -> f64 {
        match *self {
            Self::States(ref shares) => shares[value as usize].ln(),
            Self::Normal { numeric, on_spike, .. } if numeric.spike == Some(value) => on_spike.ln(),
            Self::Normal { numeric: Numeric { scale, .. }, mean, sd, on_spike } => {
                let z = scale.forward(value);
                ((1.0 - on_spike) * scale.slope(z) / sd / std::f64::consts::TAU.sqrt()).ln()
                    - 0.5 * ((z - mean) / sd).powi(2)
            }
            Self::Count { mean, shape } => {
                log_rising(shape, value)
                    - ln_gamma(value + 1.0)
                    - shape * (mean / shape).ln_1p()
                    - value * (shape / mean).ln_1p()
            }
        }
    }

    /// The probability of a value less than `bound`.
    pub fn below(&self, bound: f64) -> f64 {
        match *self {
            _ if bound.is_infinite() => f64::from(bound > 0.0),
            Self::States(ref shares) => shares.iter().take(bound.ceil() as usize).sum(),
            Self::Normal { numeric, mean, sd, on_spike } => {
                (1.0 - on_spike) * normal_below((numeric.scale.unclamped(bound) - mean) / sd)
                    + on_spike * f64::from(numeric.spike < Some(bound))
            }
            Self::Count { mean, shape } if mean > LARGE_COUNT && bound > 0.0 => {
                let (centre, sd) = cube_root(mean, shape);
                normal_below((((bound.ceil() - 0.5) / mean).cbrt() - centre) / sd)
            }
            Self::Count { mean, shape } => count_masses(mean, shape).take(bound.ceil() as usize).sum(),
        }
    }

    /// The probability of a value less than `low`, and that of one from there up to `high`.
    pub fn between(&self, low: f64, high: f64) -> (f64, f64) {
        let before = self.below(low);
        let Self::States(shares) = self else { return (before, (self.below(high) - before).max(0.0)) };
        (before, shares.iter().take(high.ceil() as usize).skip(low.ceil() as usize).sum())
    }

    /// The value at this level of the distribution, by which a uniform number becomes a draw.
    #[inline]
    pub fn quantile(&self, level: f64) -> f64 {
        let first_past = |masses: &mut dyn Iterator<Item = f64>| {
            masses
                .scan(0.0, |sum, mass| {
                    *sum += mass;
                    Some(*sum)
                })
                .take_while(|&sum| sum <= level.min(1.0 - 1e-12))
                .count()
        };
        match *self {
            Self::States(ref shares) => first_past(&mut shares.iter().copied()).min(shares.len() - 1) as f64,
            Self::Normal { numeric: Numeric { scale, spike, .. }, mean, sd, on_spike } => {
                let before =
                    spike.map_or(1.0, |spike| (1.0 - on_spike) * normal_below((scale.unclamped(spike) - mean) / sd));
                let rest = if level < before { level } else { level - on_spike } / (1.0 - on_spike);
                spike
                    .filter(|_| (before..before + on_spike).contains(&level))
                    .unwrap_or_else(|| scale.back(mean + sd * normal_quantile(rest)))
            }
            Self::Count { mean, shape } if mean > LARGE_COUNT => {
                let (centre, sd) = cube_root(mean, shape);
                (mean * (centre + sd * normal_quantile(level)).max(0.0).powi(3)).round()
            }
            Self::Count { mean, shape } => first_past(&mut count_masses(mean, shape)) as f64,
        }
    }

    /// The quantile at the level that a standard normal variable has at this `score`.
    #[inline]
    pub fn at_score(&self, score: f64) -> f64 {
        match *self {
            Self::Normal { numeric: Numeric { scale, spike: None, .. }, mean, sd, .. } => scale.back(mean + sd * score),
            _ => self.quantile(normal_below(score)),
        }
    }

    /// The mean and the variance. States count as their `levels`.
    pub fn moments(&self, levels: &[f64]) -> (f64, f64) {
        match *self {
            Self::States(ref shares) => of_points(&Vec::from_iter(levels.iter().copied().zip(shares.iter().copied()))),
            Self::Count { mean, shape } => (mean, mean + mean * mean / shape),
            Self::Normal {
                numeric: Numeric { scale: scale @ Scale { width: None, .. }, spike: None, .. },
                mean,
                sd,
                ..
            } => (scale.back(mean), (sd * scale.sd).powi(2)),
            Self::Normal { .. } => self.moments_within([f64::MIN, f64::MAX]),
        }
    }

    /// Those of a number. A measurement is first brought within a range.
    pub fn moments_within(&self, [least, most]: [f64; 2]) -> (f64, f64) {
        let Self::Normal { numeric: Numeric { scale, spike, .. }, mean, sd, on_spike } = *self else {
            return self.moments(&[]);
        };
        let middle = (0.0, 1.0 - 2.0 * HERMITE.iter().map(|(_, weight)| weight).sum::<f64>());
        let rule = HERMITE.into_iter().flat_map(|(point, weight)| [(-point, weight), (point, weight)]).chain([middle]);
        let points =
            rule.map(|(point, weight)| (scale.back(mean + sd * point).clamp(least, most), weight * (1.0 - on_spike)));
        of_points(&points.chain(spike.map(|spike| (spike, on_spike))).collect::<SmallVec<[_; 12]>>())
    }
}
