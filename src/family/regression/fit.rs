//! Fits the forms of one regression, and averages their evidence.

use std::sync::Arc;

use super::bound::variational_bound;
use super::extensions::{Extensions, NOTABLE, Selection};
use super::foothold::Foothold;
use super::form_fit::FormFit;
use super::laplace::{Expansion, Gaussian};
use super::observations::Observations;
use super::start::first_expansion;
use super::terms::{Link, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{argmax, log_sum_exp, normalise_logs, running_sums};

/// A form is fitted until its squared distance from the mode, times the square of its weight beside the best
/// form or the table, is below this.
const TOLERANCE: f64 = 0.03;
/// Over so short a step the likelihood is a quadratic, so a long table's fit may stop a standard deviation away.
const SHORT_STRIDE: f64 = 0.01;
/// A scale with a smaller prior is not fitted.
const LEAST_LOG_PRIOR: f64 = -9.0;
/// Only the scales within this many nats of the best are tried with extensions.
const NEGLIGIBLE: f64 = 6.0;
/// Extensions that gain this much change the residuals enough for another look, of which there are at most this many.
const DECISIVE: f64 = 12.0;
const MOST_ROUNDS: usize = 3;

/// A scale of the main effects, and the log prior of a form that has it.
type Scaled = (f64, f64);

/// The forms of one part of a family that are not negligible.
pub(crate) struct RegressionFit {
    pub(super) terms: Terms,
    pub(super) forms: Vec<FormFit>,
    /// Where it began, if not from nothing.
    pub(super) foothold: Option<Arc<Foothold>>,
}

impl RegressionFit {
    /// `log_rival` is the evidence of the family's table, if it has one. Far behind that, fits are rough.
    pub(super) fn new(rows: &Observations, parents: &NodeSet, foothold: Option<Arc<Foothold>>, log_rival: f64) -> Self {
        let mut extensions = Extensions::new(&rows.design.schema, rows.part.link, parents);
        let mut fit = Self::of_mains((rows, log_rival), parents, foothold, extensions.log_prior_of_none());
        for round in 1..=MOST_ROUNDS {
            if extensions.is_empty() || !fit.extend((rows, log_rival), &mut extensions, round < MOST_ROUNDS) {
                break;
            }
        }
        fit
    }

    /// The forms that have main effects alone, which together have this `log_prior`.
    pub(super) fn of_mains(
        (rows, log_rival): (&Observations, f64),
        parents: &NodeSet,
        foothold: Option<Arc<Foothold>>,
        log_prior: f64,
    ) -> Self {
        let link = rows.part.link;
        let mut fit = Self { terms: Terms::new(&rows.design.schema, link, parents), forms: Vec::new(), foothold };
        let (slopes, foothold) = (fit.terms.slopes(), fit.foothold.as_deref());
        let shares = || link.log_shares(slopes.iter().map(|term| rows.design.information(rows.part, term[0] as usize)));
        // With no slopes, one scale is as good as another.
        let mut scales = match slopes {
            [] => vec![(1.0, 0.0)],
            _ => {
                link.main_scales().iter().copied().zip(shares()).filter(|&(_, share)| share > LEAST_LOG_PRIOR).collect()
            }
        };
        scales.iter_mut().for_each(|(_, share)| *share += log_prior);
        let first =
            scales.partition_point(|&(scale, _)| scale < foothold.map_or(1.0, |own| own.scale)).min(scales.len() - 1);
        let precisions = fit.terms.precisions(&Shrinkage { main: scales[first].0, extensions: Vec::new() });
        let expansion = first_expansion(rows, &fit.terms.mains, foothold, &precisions);
        fit.add_forms((rows, log_rival), &[], scales.split_at(first), expansion);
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
        let mut scales = Vec::from_iter(self.forms.iter().filter(is_near).map(|own| (own.form.main, own.log_prior)));
        scales.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let first = scales.partition_point(|&(scale, _)| scale < base.form.main);
        for (step, gain) in steps.into_iter().zip(gains) {
            terms.extend(step.terms);
            parameters.extend(step.parameters);
            scales.iter_mut().for_each(|(_, log_prior)| *log_prior += step.log_prior_odds);
            if gain >= most - if goes_on { 0.0 } else { NOTABLE }
                && let Some(expansion) = &expansion
            {
                self.add_forms((rows, log_rival), &terms, scales.split_at(first), expansion.restricted(&parameters));
            }
        }
        let taken = self.best().filter(|best| goes_on && best.posterior.mean.len() > known);
        let goes_on = taken.inspect(|best| extensions.take(&best.form)).is_some();
        self.forms.iter_mut().filter(|_| !goes_on).for_each(|own| own.log_prior += log_others);
        goes_on
    }

    /// Adds the form with these `extensions` for each scale, in increasing order of scale. The
    /// `expansion` is for the first of the `wider`, and fits go outwards from there.
    fn add_forms(
        &mut self,
        (rows, log_rival): (&Observations, f64),
        extensions: &[Term],
        (narrower, wider): (&[Scaled], &[Scaled]),
        mut expansion: Expansion,
    ) {
        let is_normal = self.terms.link == Link::Normal;
        let columns = if is_normal { Vec::new() } else { rows.columns(&[&self.terms.mains, extensions].concat()) };
        let mut add = |expansion: &mut Expansion, &(main, log_prior): &Scaled| {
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
        };
        let Some((first, wider)) = wider.split_first() else { return };
        add(&mut expansion, first);
        let mut copy = expansion.clone();
        wider.iter().for_each(|scale| add(&mut copy, scale));
        narrower.iter().rev().for_each(|scale| add(&mut expansion, scale));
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
