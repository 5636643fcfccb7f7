//! Fits the forms of one regression, and averages their evidence.

use nalgebra::DVector;

use super::bound::{variational_bound, variational_start};
use super::extensions::{Extensions, NOTABLE, Selection};
use super::form_fit::FormFit;
use super::laplace::{Expansion, Gaussian};
use super::observations::Observations;
use super::terms::{Link, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{argmax, log_sum_exp, normalise_logs, running_sums};

/// A form is fitted until its squared distance from the mode, times the square of its weight beside the best
/// form or the table, is below this.
const TOLERANCE: f64 = 0.03;
/// Over so short a step the likelihood is a quadratic, so a long table's fit may stop a standard deviation away.
const SHORT_STRIDE: f64 = 0.01;
/// The squared distance for a fit to a sample of the rows, which only starts another.
const ROUGH_TOLERANCE: f64 = 10.0;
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

/// Where Newton's method begins on the main effects.
fn first_expansion(rows: &Observations, terms: &[Term], precisions: &[f64]) -> Expansion {
    let link = rows.part.link;
    if link == Link::Normal {
        return Expansion::of_measurement(rows, terms);
    }
    let columns = rows.columns(terms);
    let of_draft = rows.draft().and_then(|draft| {
        first_expansion(&draft, terms, precisions)
            .climb(&draft, &draft.columns(terms), precisions, |own| own.distance < ROUGH_TOLERANCE)
    });
    let null = || DVector::from_vec(link.start(&rows.part.tallies)).resize_vertically(precisions.len(), 0.0);
    let start = match of_draft {
        Some(fit) => fit.mean,
        None if link == Link::Logistic && terms.len() > 1 => variational_start(rows, &columns, null(), precisions),
        None => null(),
    };
    Expansion::at(rows, &columns, start)
}

impl RegressionFit {
    /// `log_rival` is the evidence of the family's table, if it has one. Far behind that, fits are rough.
    pub(super) fn new(rows: &Observations, parents: &NodeSet, log_rival: f64) -> Self {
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
        let widest = Shrinkage { main: scales[scales.len() - 1].0, extensions: Vec::new() };
        fit.add_forms(
            (rows, log_rival),
            &[],
            &scales,
            first_expansion(rows, &fit.terms.mains, &fit.terms.precisions(&widest)),
        );
        for round in 1..=MOST_ROUNDS {
            if extensions.is_empty() || !fit.extend((rows, log_rival), &mut extensions, round < MOST_ROUNDS) {
                break;
            }
        }
        fit
    }

    /// Adds the likeliest extensions of the best form. Returns whether to look for more.
    fn extend(
        &mut self,
        (rows, log_rival): (&Observations, f64),
        extensions: &mut Extensions,
        may_go_on: bool,
    ) -> bool {
        let Some(base) = self.best() else { return false };
        let Selection { steps, log_others, expansion } = extensions.select(rows, &self.terms, base);
        let gains = running_sums(steps.iter().map(|step| step.log_odds));
        let most = gains.iter().copied().fold(0.0, f64::max);
        let (goes_on, known, mut terms) =
            (may_go_on && most > DECISIVE, base.posterior.mean.len(), base.form.extensions.clone());
        let mut parameters = Vec::from_iter(0..known);
        let is_near = |own: &&FormFit| {
            own.form.extensions == terms && own.log_weight() > base.log_weight() - NEGLIGIBLE - most.min(NEGLIGIBLE)
        };
        let mut scales =
            Vec::from_iter(self.forms.iter().rev().filter(is_near).map(|own| (own.form.main, own.log_prior)));
        for (step, gain) in steps.into_iter().zip(gains) {
            terms.extend(step.terms);
            parameters.extend(step.parameters);
            scales.iter_mut().for_each(|(_, log_prior)| *log_prior += step.log_prior_odds);
            if gain >= most - if goes_on { 0.0 } else { NOTABLE }
                && let Some(expansion) = &expansion
            {
                self.add_forms((rows, log_rival), &terms, &scales, expansion.restricted(&parameters));
            }
        }
        let taken = self.best().filter(|best| goes_on && best.posterior.mean.len() > known);
        let goes_on = taken.inspect(|best| extensions.take(&best.form)).is_some();
        self.forms.iter_mut().filter(|_| !goes_on).for_each(|own| own.log_prior += log_others);
        goes_on
    }

    /// Adds the form with these `extensions` for each (scale, log prior), in increasing order of scale.
    fn add_forms(
        &mut self,
        (rows, log_rival): (&Observations, f64),
        extensions: &[Term],
        scales: &[(f64, f64)],
        mut expansion: Expansion,
    ) {
        let is_normal = self.terms.link == Link::Normal;
        let columns = if is_normal { Vec::new() } else { rows.columns(&[&self.terms.mains, extensions].concat()) };
        for &(main, log_prior) in scales.iter().rev() {
            let form = Shrinkage { main, extensions: extensions.to_vec() };
            let (precisions, best) =
                (self.terms.precisions(&form), self.best().map_or(f64::NEG_INFINITY, FormFit::log_weight));
            // A form that is far behind needs only a rough fit. Until it is near its mode, it may yet gain a good deal.
            let is_done = |own: &Gaussian| {
                let log_weight = own.log_evidence + log_prior;
                let behind = (best - log_weight - 1.0 - 0.25 * own.distance)
                    .max(log_rival - log_weight - 2.0 - 0.75 * own.distance)
                    .max(0.0);
                own.distance < TOLERANCE * (2.0 * behind).exp() || (own.distance < 1.0 && own.stride < SHORT_STRIDE)
            };
            let posterior = if is_normal {
                expansion.solve_measurement(rows, &precisions)
            } else {
                expansion.climb(rows, &columns, &precisions, is_done)
            };
            self.forms.extend(posterior.map(|posterior| FormFit { form, log_prior, posterior }));
        }
    }

    pub fn link(&self) -> Link {
        self.terms.link
    }

    pub fn forms(&self) -> usize {
        self.forms.len()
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
