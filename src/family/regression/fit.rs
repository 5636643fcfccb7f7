//! Fits the forms of one regression, and averages their evidence.

use nalgebra::DVector;

use super::bound::{variational_bound, variational_start};
use super::design::Observations;
use super::laplace::{Expansion, Gaussian};
use super::links::triangle;
use super::terms::{Link, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{argmax, elementwise, inner_product, log_sum_exp, normalise_logs};

/// A form is fitted until its squared distance from the mode, times the square of its weight beside the best, is below this.
const TOLERANCE: f64 = 0.03;
/// Smooth terms or products are fitted only if a score test puts them within this many nats of the main effects.
const NEGLIGIBLE: f64 = -4.0;

/// With fewer effective rows than this for each coefficient, a regression has no products.
const ROWS_FOR_A_COEFFICIENT: f64 = 5.0;
/// A form with a smaller prior is not fitted.
const LEAST_LOG_PRIOR: f64 = -12.0;

pub(crate) struct FormFit {
    pub form: Shrinkage,
    pub(super) posterior: Gaussian,
}

/// The forms of one part of a family that are not negligible.
pub(crate) struct RegressionFit {
    pub(super) terms: Terms,
    pub(super) forms: Vec<FormFit>,
    /// See [`Part::effective_rows`](super::design::Part::effective_rows).
    pub(super) size: f64,
}

/// The log Bayes factor for adding a coefficient with this prior `variance`, from the likelihood's `slope` and `curvature` at 0.
pub(super) fn score_gain(slope: f64, curvature: f64, variance: f64) -> f64 {
    0.5 * (slope * slope * variance / (1.0 + curvature * variance) - (curvature * variance).ln_1p())
}

impl FormFit {
    /// The variance of a measurement's noise, and otherwise 1.
    pub fn dispersion(&self) -> f64 {
        self.posterior.noise.map_or(1.0, |noise| noise.rate / noise.shape)
    }
}

impl RegressionFit {
    pub(super) fn new(rows: &Observations, parents: &NodeSet) -> Self {
        let link = rows.part.link;
        let mut fit = Self {
            terms: Terms::new(&rows.design.schema, link, parents),
            forms: Vec::new(),
            size: rows.part.effective_rows(rows.design.squares[0]),
        };
        let coefficients =
            (fit.terms.mains.len() + fit.terms.smooth.len() + fit.terms.products.len()) * link.predictors();
        if coefficients as f64 * ROWS_FOR_A_COEFFICIENT > fit.size {
            fit.terms.products.clear();
        }
        fit.add_forms(rows, [false; 2], &link.start(rows.response().tallies));
        let Some(best) = fit.best().filter(|_| fit.terms.forms() > fit.terms.scales().len()) else { return fit };
        let (start, found) = (
            best.posterior.mean.as_slice().to_vec(),
            rows.derivatives(&rows.columns(&fit.terms.mains), best.posterior.mean.as_slice()),
        );
        let promise = |terms: &[Term], scale: f64| {
            let of_term = |&term: &Term| {
                let column = rows.column(term);
                let squares = elementwise(&column, &column);
                let of_predictor = |(own, residuals): (usize, &Vec<f64>)| {
                    let (slope, curvature) = (
                        inner_product(&column, residuals),
                        inner_product(&squares, &found.curvatures[triangle(own, own)]),
                    );
                    // Terms that overlap cost less together than apart.
                    score_gain(slope / best.dispersion().sqrt(), curvature, scale * scale)
                        - 0.1 * score_gain(0.0, curvature, scale * scale)
                };
                found.residuals.iter().enumerate().map(of_predictor).sum::<f64>()
            };
            (!terms.is_empty()).then(|| terms.iter().map(of_term).sum::<f64>())
        };
        let promises =
            [promise(&fit.terms.smooth, best.form.smooth()), promise(&fit.terms.products, best.form.product())];
        let sets = [[true, false], [false, true], [true, true]].map(|set| {
            (set, promises.iter().zip(set).filter(|&(_, has)| has).map(|(own, _)| *own).sum::<Option<f64>>())
        });
        let bar = NEGLIGIBLE + 0.5 * sets.iter().filter_map(|&(_, promise)| promise).fold(0.0, f64::max);
        sets.into_iter()
            .filter(|&(_, promise)| promise > Some(bar))
            .for_each(|(set, _)| fit.add_forms(rows, set, &start));
        fit
    }

    /// Adds the form with these groups of terms for each scale of the main effects. Parameters that `start` lacks begin at 0.
    pub(super) fn add_forms(&mut self, rows: &Observations, [has_smooth, has_products]: [bool; 2], start: &[f64]) {
        let forms = self.terms.scales().iter().rev().map(|&main| Shrinkage { main, has_smooth, has_products });
        let forms = Vec::from_iter(forms.filter(|&form| self.terms.log_prior(form, self.size) > LEAST_LOG_PRIOR));
        let (terms, widest) = (self.terms.of(forms[0]), self.terms.precisions(forms[0]));
        if self.terms.link == Link::Normal {
            let expansion = Expansion::of_measurement(rows, &terms);
            let solve = |form| {
                Some(FormFit { form, posterior: expansion.solve_measurement(rows.part, &self.terms.precisions(form))? })
            };
            return self.forms.extend(forms.into_iter().filter_map(solve));
        }
        let (columns, mut at) =
            (rows.columns(&terms), DVector::from_fn(widest.len(), |own, _| start.get(own).copied().unwrap_or(0.0)));
        if self.terms.link == Link::Logistic && self.forms.is_empty() && terms.len() > 1 {
            at = variational_start(rows, &columns, at, &widest);
        }
        let found = rows.derivatives(&columns, at.as_slice());
        // A rough fit shows whether these terms can matter beside the forms so far.
        let mut expansion = Expansion::new(&columns, at, &found).climb(
            rows,
            &columns,
            &widest,
            if self.forms.is_empty() { TOLERANCE } else { 30.0 },
        );
        for form in forms {
            let precisions = self.terms.precisions(form);
            let mut posterior = expansion.solve(&precisions);
            let behind = posterior.as_ref().zip(self.best()).map_or(0.0, |(own, best)| {
                (self.log_weight(best) - own.log_evidence - self.terms.log_prior(form, self.size)).max(0.0)
            });
            let tolerance = TOLERANCE * (2.0 * (behind - 1.0).max(0.0)).exp();
            if posterior.as_ref().is_none_or(|own| own.distance > tolerance) {
                expansion = expansion.climb(rows, &columns, &precisions, tolerance);
                posterior = expansion.solve(&precisions);
            }
            self.forms.extend(posterior.map(|posterior| FormFit { form, posterior }));
        }
    }

    pub(super) fn best(&self) -> Option<&FormFit> {
        self.forms.get(argmax(self.forms.iter().map(|fit| self.log_weight(fit))))
    }

    fn log_weight(&self, fit: &FormFit) -> f64 {
        fit.posterior.log_evidence + self.terms.log_prior(fit.form, self.size)
    }

    /// The mean over all the forms, of which those left out count as 0.
    fn log_mean(&self, of: impl Fn(&FormFit) -> f64) -> f64 {
        log_sum_exp(
            Vec::from_iter(self.forms.iter().map(|fit| of(fit) + self.terms.log_prior(fit.form, self.size)))
                .into_iter(),
        )
    }

    pub fn log_evidence(&self) -> f64 {
        self.log_mean(|fit| fit.posterior.log_evidence)
    }

    /// For a logistic regression, a lower bound on that.
    pub(super) fn log_bound(&self, rows: &Observations) -> f64 {
        self.log_mean(|fit| {
            variational_bound(rows, &self.terms.of(fit.form), &fit.posterior.mean, &self.terms.precisions(fit.form))
        })
    }

    /// Each form's posterior probability.
    pub fn shares(&self) -> Vec<f64> {
        let mut shares = Vec::from_iter(self.forms.iter().map(|fit| self.log_weight(fit)));
        normalise_logs(&mut shares);
        shares
    }
}
