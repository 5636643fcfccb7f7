//! Takes more rows into a stored regression, whose posterior stands for the rows before.

use nalgebra::{DMatrix, DVector};

use super::derivatives::triangle;
use super::design::Design;
use super::draws::StoredForm;
use super::earlier::Earlier;
use super::fit::RegressionFit;
use super::laplace::{Expansion, Gaussian};
use super::observations::Observations;
use super::terms::{Term, Terms};
use crate::graph::NodeSet;
use crate::math::normalise_logs;

/// The squared distance from the mode at which Newton's method stops.
const TOLERANCE: f64 = 0.01;

impl StoredForm {
    fn as_earlier(&self) -> Earlier {
        let (size, mean) = (self.mean.len(), DVector::from_column_slice(&self.mean));
        let inverse =
            DMatrix::from_fn(
                size,
                size,
                |row, column| if column <= row { self.factor[triangle(row, column)].into() } else { 0.0 },
            );
        let mut factor = DMatrix::identity(size, size);
        inverse.solve_lower_triangular_unchecked_mut(&mut factor);
        let curvature = &factor * factor.transpose();
        let (at, height, gradient) = match self.noise {
            Some(noise) => {
                (DVector::zeros(size), 2.0 * noise.rate + mean.dot(&(&curvature * &mean)), &curvature * mean)
            }
            None => (mean, 0.0, DVector::zeros(size)),
        };
        Earlier { at, height, gradient, curvature, log_jacobian: 0.0 }
    }

    /// Its posterior after these rows, and the log of their probability given the earlier ones.
    fn after(&self, rows: Observations, terms: &[Term]) -> Option<(Gaussian, f64)> {
        let (earlier, flat) = (self.as_earlier(), vec![0.0; self.mean.len()]);
        let (before, rows) = (Expansion::of_earlier(&earlier), rows.after(&earlier));
        let mut expansion = Expansion::of(&rows, terms, &earlier.at);
        let (old, new) = match self.noise {
            Some(_) => (
                before.solve_measurement(&rows, &flat)?.log_evidence - rows.part.log_jacobian,
                expansion.solve_measurement(&rows, &flat)?,
            ),
            None => (
                before.solve(&flat)?.log_evidence,
                expansion.climb(&rows, &rows.columns(terms), &flat, |own| own.distance < TOLERANCE)?,
            ),
        };
        let gain = new.log_evidence - old;
        Some((new, gain))
    }
}

impl Design {
    /// The parts of a regression after this design's rows, and the log of their probability.
    pub fn updated(
        &self,
        child: usize,
        parents: &NodeSet,
        parts: &[Vec<StoredForm>],
    ) -> Option<(Vec<Vec<StoredForm>>, f64)> {
        let of_part = |(part, forms): (usize, &Vec<StoredForm>)| {
            let terms = Terms::new(&self.schema, self.parts[child][part].link, parents);
            let after = |own: &StoredForm| own.after(self.observations(child, part), &terms.of(&own.form));
            let (posteriors, mut weights): (Vec<Gaussian>, Vec<f64>) =
                forms.iter().map(after).collect::<Option<_>>()?;
            weights.iter_mut().zip(forms).for_each(|(weight, own)| *weight += own.weight.ln());
            let gain = normalise_logs(&mut weights);
            let stored = forms
                .iter()
                .zip(posteriors)
                .zip(weights)
                .map(|((own, posterior), weight)| StoredForm::new(weight, &own.form, &posterior));
            Some((stored.collect(), gain))
        };
        let (parts, gains): (_, Vec<f64>) = parts.iter().enumerate().map(of_part).collect::<Option<_>>()?;
        Some((parts, gains.iter().sum()))
    }
}

impl RegressionFit {
    /// The share of its forms that have a curve or a product which none of the `stored` ones has.
    pub fn share_beyond(&self, stored: &[StoredForm]) -> f64 {
        let is_known = |term: &Term| stored.iter().any(|own| own.form.extensions.contains(term));
        self.forms
            .iter()
            .zip(self.shares())
            .filter(|(own, _)| !own.form.extensions.iter().all(is_known))
            .map(|(_, share)| share)
            .sum()
    }
}
