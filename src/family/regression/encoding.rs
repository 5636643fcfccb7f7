//! How each variable enters a regression as a parent: its main features, and then its smooth ones.

use super::scale::{Distribution, Scale};
use crate::data::{Cases, Variable, VariableKind, format_number, is_gap};
use crate::math::{add_scaled, argmax, dot};

/// Where a smooth term bends (Harrell 2015, section 2.4.6).
const KNOT_LEVELS: [f64; 5] = [0.05, 0.275, 0.5, 0.725, 0.95];
/// The standard deviations of the smooth features, each of which bends more often than the last.
const SMOOTH_SIZES: [f64; 3] = [1.0, 0.5, 0.3];
/// A value is a spike if it holds this share of the rows, and this many times as many as any other.
const SPIKE_SHARE: f64 = 0.15;
const SPIKE_HEIGHT: f64 = 5.0;
/// The values that stand for each bin when a regression is written out as a table.
const DONORS: usize = 5;

/// Entry `column` of a state's Helmert contrasts. Any two states are 2 apart, so that they are exchangeable.
pub(super) fn contrast(state: usize, column: usize) -> f64 {
    let size = column as f64 + 1.0;
    let entry = if state <= column {
        -1.0
    } else if state == column + 1 {
        size
    } else {
        0.0
    };
    entry * (2.0 / (size * (size + 1.0))).sqrt()
}

/// How far a number's encoding may follow its column.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    /// No transformation, spike or smooth term.
    Linear,
    /// Its skew may be that of latent classes.
    Mixture,
    Full,
}

/// A variable whose values have an order and a size.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Numeric {
    pub scale: Scale,
    pub knots: Vec<f64>,
    /// Each smooth feature as a sum of 1, z and the natural splines. On the data, they are orthogonal to z and to each other.
    pub smooth: Vec<Vec<f64>>,
    /// A value so common that it is modelled apart: whether, and how much otherwise.
    pub spike: Option<f64>,
    /// The smallest value, the largest, and the step to which values are rounded.
    pub smallest: f64,
    pub largest: f64,
    pub grain: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub numeric: Option<Numeric>,
    /// For an ordinal, the number that each state stands for.
    pub levels: Vec<f64>,
    /// The mean of each of a category's contrasts, or of a spike's.
    pub centres: Vec<f64>,
    /// The quartiles. For a category, each is the commonest state.
    pub quartiles: Vec<f64>,
    /// For a variable that is left whole, a few values from each of its bins.
    pub donors: Vec<Vec<f64>>,
    /// For a count: its mean exposure, which is 1 if it has none, and its overall rate.
    pub exposure: f64,
    pub rate: f64,
}

/// 1, z, and the natural cubic splines with these knots.
#[inline]
fn splines(knots: &[f64], z: f64) -> [f64; 5] {
    let mut basis = [1.0, z, 0.0, 0.0, 0.0];
    if let [inner @ .., before, last] = knots {
        let term = |knot: f64| ((z - knot).max(0.0).powi(3) - (z - last).max(0.0).powi(3)) / (last - knot);
        let shared = term(*before);
        basis[2..].iter_mut().zip(inner).for_each(|(spline, &knot)| *spline = term(knot) - shared);
    }
    basis
}

impl Numeric {
    fn new(column: &Distribution, may_spike: bool, freedom: Freedom) -> Self {
        let is_linear = freedom == Freedom::Linear;
        let top = argmax(column.weights.iter().copied());
        let others = || column.rows().filter(move |&(value, _)| value != column.values[top]);
        let least =
            (SPIKE_HEIGHT * others().map(|(_, weight)| weight).fold(1.0, f64::max)).max(SPIKE_SHARE * column.total());
        let spike = (may_spike && !is_linear && column.values.len() > 5 && column.weights[top] >= least)
            .then(|| column.values[top]);
        let rest = Distribution::new(column.rows().filter(|&(value, _)| Some(value) != spike));
        let scale = if is_linear {
            Scale::standardising(&rest, None)
        } else {
            Scale::choose(&rest, freedom == Freedom::Mixture)
        };
        let scaled = Distribution::new(
            rest.rows().map(|(value, weight)| (scale.forward(value).clamp(scale.least, scale.most), weight)),
        );
        let mut knots = Vec::from(KNOT_LEVELS.map(|level| scaled.quantile(level)));
        knots.dedup();
        if knots.len() < scaled.values.len().min(5) {
            let (last, count) = (scaled.values.len() - 1, scaled.values.len().min(5));
            knots = (0..count).map(|place| scaled.values[(place * last + (count - 1) / 2) / (count - 1)]).collect();
        }
        knots.truncate(if is_linear { 0 } else { 5 });
        // Gram–Schmidt on the columns of the basis, carrying each one's coefficients along.
        let rows = Vec::from_iter(scaled.values.iter().map(|&z| splines(&knots, z)));
        let inner = |a: &[f64], b: &[f64]| {
            rows.iter().zip(&scaled.weights).map(|(row, weight)| weight * dot(row, a) * dot(row, b)).sum::<f64>()
                / scaled.total()
        };
        let mut found: Vec<Vec<f64>> = Vec::new();
        for index in 0..knots.len() {
            let mut own = Vec::from_iter((0..5).map(|place| f64::from(place == index)));
            let size = inner(&own, &own);
            for earlier in &found {
                let along = inner(&own, earlier);
                add_scaled(&mut own, -along, earlier);
            }
            let left = inner(&own, &own);
            found.extend((left > 1e-10 * size).then(|| own.iter().map(|entry| entry / left.sqrt()).collect()));
        }
        let damped = |(own, size): (Vec<f64>, f64)| own.iter().map(|entry| size * entry).collect();
        let smooth = found.into_iter().skip(2).zip(SMOOTH_SIZES).map(damped).collect();
        Self {
            scale,
            knots,
            smooth,
            spike,
            smallest: column.values[0],
            largest: column.quantile(1.0),
            grain: column.grain(),
        }
    }

    /// The point between recorded values that divides those below `bound` from the rest.
    pub fn edge(&self, bound: f64) -> f64 {
        if self.smallest >= 0.0 && bound <= 0.0 {
            return f64::NEG_INFINITY;
        }
        // Bounds that exclude their value have been moved up by one unit in the last place.
        let is_strict = bound.is_finite() && format_number(bound.next_down()).len() < format_number(bound).len();
        let steps = ((bound - self.smallest) / self.grain + if is_strict { 1e-6 } else { -1e-6 }).ceil();
        if steps.abs() < 1e9 { self.smallest + (steps - 0.5) * self.grain } else { bound }
    }

    /// A value as the column would record it.
    pub fn recorded(&self, value: f64) -> f64 {
        if Some(value) == self.spike {
            return value;
        }
        let value = if self.smallest >= 0.0 {
            value.max(if self.smallest > 0.0 { self.grain.min(self.smallest) } else { 0.0 })
        } else {
            value
        };
        let unit = 10f64.powi((-self.grain.log10() - 1e-6).ceil().clamp(-300.0, 300.0) as i32);
        Some((value * unit).round() / unit + 0.0).filter(|rounded| rounded.is_finite()).unwrap_or(value)
    }

    /// That, and within the range of the values seen.
    pub fn recorded_in_range(&self, value: f64) -> f64 {
        self.recorded(value).min(self.largest).max(self.smallest)
    }
}

impl Encoding {
    fn new(variable: &Variable, cases: &Cases, unit: f64, node: usize, freedom: Freedom) -> Self {
        let seen = Vec::from_iter((0..cases.weights.len()).filter(|&row| !is_gap(cases.columns[node][row])));
        let observed = |column: &[f64]| Vec::from_iter(seen.iter().filter_map(|&row| column.get(row).copied()));
        let (mut values, exposures) = (observed(&cases.columns[node]), observed(&cases.exposures[node]));
        // A variable that is never seen counts as showing each state once.
        values.extend((0..if seen.is_empty() { variable.states.len() } else { 0 }).map(|state| state as f64));
        let weights = || seen.iter().map(|&row| cases.weights[row] as f64 / unit).chain(std::iter::repeat(1.0));
        let column = Distribution::new(values.iter().copied().zip(weights()));
        let exposure = if exposures.is_empty() {
            1.0
        } else {
            weights().zip(&exposures).map(|(weight, own)| weight * own).sum::<f64>() / column.total()
        };
        let levels = if variable.is_ordered() && !variable.whole { variable.levels() } else { Vec::new() };
        let number = |(row, &value): (usize, &f64)| {
            levels.get(value as usize).copied().unwrap_or(value) / exposures.get(row).unwrap_or(&1.0)
        };
        let numbers = || Distribution::new(values.iter().enumerate().map(number).zip(weights()));
        let numeric = variable
            .is_ordered()
            .then(|| Numeric::new(&numbers(), variable.whole && variable.kind == VariableKind::Measurement, freedom));
        let centres = match &numeric {
            Some(Numeric { spike, .. }) => {
                spike.iter().map(|&spike| column.mean_of(|value| contrast(usize::from(value != spike), 0))).collect()
            }
            None => (0..variable.main_terms().unwrap_or(0))
                .map(|own| column.mean_of(|state| contrast(state as usize, own)))
                .collect(),
        };
        let quartile = |level: f64| match variable.is_ordered() {
            true if variable.whole => column.quantile(level),
            true => column.quantile(level).floor(),
            false => column.values[argmax(column.weights.iter().copied())],
        };
        let donors = |bin: usize| {
            let own = Distribution::new(column.rows().filter(|&(value, _)| variable.bin(value) == bin));
            let edge = variable.cuts.get(bin.saturating_sub(1)).copied().unwrap_or(0.0);
            (0..DONORS)
                .map(
                    |place| {
                        if own.values.is_empty() { edge } else { own.quantile((place as f64 + 0.5) / DONORS as f64) }
                    },
                )
                .collect()
        };
        let donors = (0..if variable.whole { variable.states.len() } else { 0 }).map(donors).collect();
        let rate = if variable.kind == VariableKind::Count {
            (column.mean_of(|count| count) + 0.5 / column.total()) / exposure
        } else {
            1.0
        };
        Self { numeric, levels, centres, quartiles: [0.25, 0.5, 0.75].map(quartile).into(), donors, exposure, rate }
    }

    pub fn all(variables: &[Variable], cases: &Cases, unit: u64, is_linear: bool) -> Vec<Self> {
        use rayon::prelude::*;
        let freedom = match is_linear {
            true => Freedom::Linear,
            false if variables.iter().any(|own| own.latent) => Freedom::Mixture,
            false => Freedom::Full,
        };
        variables
            .par_iter()
            .enumerate()
            .map(|(node, variable)| Self::new(variable, cases, unit as f64, node, freedom))
            .collect()
    }

    pub fn mains(&self) -> usize {
        self.centres.len() + usize::from(self.numeric.is_some())
    }

    pub fn width(&self) -> usize {
        self.mains() + self.numeric.as_ref().map_or(0, |numeric| numeric.smooth.len())
    }

    /// Writes the features of a state, a measurement or a rate.
    #[inline]
    pub fn write(&self, value: f64, features: &mut [f64]) {
        let Some(Numeric { scale, knots, smooth, spike, .. }) = &self.numeric else {
            return self
                .centres
                .iter()
                .enumerate()
                .for_each(|(own, centre)| features[own] = contrast(value as usize, own) - centre);
        };
        let value = if self.levels.is_empty() { value } else { self.levels[value as usize] };
        let (indicator, rest) = features[..self.width()].split_at_mut(self.centres.len());
        indicator
            .iter_mut()
            .for_each(|feature| *feature = contrast(usize::from(Some(value) != *spike), 0) - self.centres[0]);
        if Some(value) == *spike {
            return rest.fill(0.0);
        }
        rest[0] = scale.forward(value);
        let basis = splines(knots, rest[0].clamp(scale.least, scale.most));
        rest[1..].iter_mut().zip(smooth).for_each(|(feature, coefficients)| *feature = dot(&basis, coefficients));
    }

    /// Whether one that came from a file fits its variable.
    pub fn suits(&self, variable: &Variable) -> bool {
        let is_sound = |own: &Numeric| {
            own.knots.len() <= 5
                && own.scale.least <= own.scale.most
                && own.scale.sd > 0.0
                && own.grain > 0.0
                && own.smallest <= own.largest
                && self.centres.len() == usize::from(own.spike.is_some())
        };
        let (states, is_ordinal) = (variable.states.len(), variable.is_ordered() && !variable.whole);
        self.numeric.as_ref().map_or(!variable.is_ordered(), is_sound)
            && self.levels.len() == if is_ordinal { states } else { 0 }
            && (!variable.whole || (self.donors.len() == states && self.donors.iter().all(|donors| !donors.is_empty())))
            && self.quartiles.len() == 3
            && (variable.whole || self.quartiles.iter().all(|&state| (0.0..states as f64).contains(&state)))
    }
}
