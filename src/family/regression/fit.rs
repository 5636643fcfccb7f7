//! Fits the forms of one regression, and averages their evidence.

use nalgebra::DVector;

use super::bound::{variational_bound, variational_start};
use super::design::Observations;
use super::extensions::{Extensions, NOTABLE};
use super::form_fit::FormFit;
use super::laplace::{Expansion, Gaussian};
use super::terms::{Link, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{argmax, log_sum_exp, normalise_logs, running_sums};

/// A form is fitted until its squared distance from the mode, times the square of its weight beside the best, is below this.
const TOLERANCE: f64 = 0.03;
/// A scale with a smaller prior is not fitted.
const LEAST_LOG_PRIOR: f64 = -9.0;
/// Only the scales within this many nats of the best are tried with extensions.
const NEGLIGIBLE: f64 = 6.0;
/// Extensions that gain this much change the residuals enough for another look, of which there are at most this many.
const DECISIVE: f64 = 12.0;
const MOST_ROUNDS: usize = 3;

/// The forms of one part of a family that are not negligible.
pub(crate) struct RegressionFit {
    pub(super) terms: Terms,
    pub(super) forms: Vec<FormFit>,
}

impl RegressionFit {
    pub(super) fn new(rows: &Observations, parents: &NodeSet) -> Self {
        let (link, schema) = (rows.part.link, &rows.design.schema);
        let (mut fit, mut extensions) = (
            Self { terms: Terms::new(schema, link, parents), forms: Vec::new() },
            Extensions::new(schema, link, parents),
        );
        let (slopes, of_none) = (fit.terms.slopes(), extensions.log_prior_of_none());
        let shares = || link.log_shares(slopes.iter().map(|term| rows.information(term[0] as usize)));
        // With no slopes, one scale is as good as another.
        let mut scales = match slopes {
            [] => vec![(1.0, 0.0)],
            _ => {
                link.main_scales().iter().copied().zip(shares()).filter(|&(_, share)| share > LEAST_LOG_PRIOR).collect()
            }
        };
        scales.iter_mut().for_each(|(_, share)| *share += of_none);
        fit.add_forms(rows, &[], &scales, &link.start(rows.response().tallies));
        for round in 1..=MOST_ROUNDS {
            if extensions.is_empty() || !fit.extend(rows, &mut extensions, round < MOST_ROUNDS) {
                break;
            }
        }
        fit
    }

    /// Adds the likeliest extensions of the best form. Returns whether to look for more.
    fn extend(&mut self, rows: &Observations, extensions: &mut Extensions, may_go_on: bool) -> bool {
        let Some(base) = self.best() else { return false };
        let (steps, log_others) = extensions.select(rows, &self.terms, base);
        let gains = running_sums(steps.iter().map(|step| step.log_odds));
        let most = gains.iter().copied().fold(0.0, f64::max);
        let (goes_on, start, mut terms) =
            (may_go_on && most > DECISIVE, base.posterior.mean.clone(), base.form.extensions.clone());
        let is_near = |own: &&FormFit| {
            own.form.extensions == terms && own.log_weight() > base.log_weight() - NEGLIGIBLE - most.min(NEGLIGIBLE)
        };
        let mut scales =
            Vec::from_iter(self.forms.iter().rev().filter(is_near).map(|own| (own.form.main, own.log_prior)));
        for (step, gain) in steps.into_iter().zip(gains) {
            terms.extend(step.terms);
            scales.iter_mut().for_each(|(_, log_prior)| *log_prior += step.log_prior_odds);
            if gain >= most - if goes_on { 0.0 } else { NOTABLE } {
                self.add_forms(rows, &terms, &scales, start.as_slice());
            }
        }
        let taken = self.best().filter(|best| goes_on && best.posterior.mean.len() > start.len());
        let goes_on = taken.inspect(|best| extensions.take(&best.form)).is_some();
        self.forms.iter_mut().filter(|_| !goes_on).for_each(|own| own.log_prior += log_others);
        goes_on
    }

    /// Adds the form with these `extensions` for each (scale, log prior), in increasing order of scale.
    /// Parameters that `start` lacks begin at 0.
    fn add_forms(&mut self, rows: &Observations, extensions: &[Term], scales: &[(f64, f64)], start: &[f64]) {
        let form = |&(main, log_prior): &(f64, f64)| (Shrinkage { main, extensions: extensions.to_vec() }, log_prior);
        let forms = Vec::from_iter(scales.iter().rev().map(form));
        let (terms, widest) = (self.terms.of(&forms[0].0), self.terms.precisions(&forms[0].0));
        if self.terms.link == Link::Normal {
            let expansion = Expansion::of_measurement(rows, &terms);
            let solve = |(form, log_prior)| {
                Some(FormFit {
                    posterior: expansion.solve_measurement(rows, &self.terms.precisions(&form))?,
                    form,
                    log_prior,
                })
            };
            return self.forms.extend(forms.into_iter().filter_map(solve));
        }
        let (columns, mut at) =
            (rows.columns(&terms), DVector::from_fn(widest.len(), |own, _| start.get(own).copied().unwrap_or(0.0)));
        if self.terms.link == Link::Logistic && self.forms.is_empty() && terms.len() > 1 {
            at = variational_start(rows, &columns, at, &widest);
        }
        let mut expansion = Expansion::at(rows, &columns, at);
        for (form, log_prior) in forms {
            let (precisions, best) =
                (self.terms.precisions(&form), self.best().map_or(f64::NEG_INFINITY, FormFit::log_weight));
            // A form that is far behind needs only a rough fit. Until it is near its mode, it may yet gain a good deal.
            let is_done = |own: &Gaussian| {
                own.distance
                    < TOLERANCE
                        * (2.0 * (best - own.log_evidence - log_prior - 1.0 - 0.25 * own.distance).max(0.0)).exp()
            };
            let posterior = expansion.climb(rows, &columns, &precisions, is_done);
            self.forms.extend(posterior.map(|posterior| FormFit { form, log_prior, posterior }));
        }
    }

    pub fn parameters(&self) -> usize {
        self.forms.iter().map(|own| own.posterior.mean.len()).max().unwrap_or(0)
    }

    pub(super) fn best(&self) -> Option<&FormFit> {
        self.forms.get(argmax(self.forms.iter().map(FormFit::log_weight)))
    }

    pub fn log_evidence(&self) -> f64 {
        log_sum_exp(self.forms.iter().map(FormFit::log_weight))
    }

    /// For a logistic regression, a lower bound on that.
    pub(super) fn log_bound(&self, rows: &Observations) -> f64 {
        let bound = |FormFit { form, log_prior, posterior }: &FormFit| {
            log_prior + variational_bound(rows, &self.terms.of(form), &posterior.mean, &self.terms.precisions(form))
        };
        log_sum_exp(Vec::from_iter(self.forms.iter().map(bound)).into_iter())
    }

    /// Each form's posterior probability.
    pub fn shares(&self) -> Vec<f64> {
        let mut shares = Vec::from_iter(self.forms.iter().map(FormFit::log_weight));
        normalise_logs(&mut shares);
        shares
    }
}
