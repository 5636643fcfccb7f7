//! Chooses a regression's extensions: the smooth terms of single parents, and the products of single pairs.
//!
//! Of each kind, every further one halves the prior, and sets of one size are equally probable. Score tests screen
//! them, and forward selection on one quadratic expansion finds the sets that are worth a fit.

use std::borrow::Cow;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::derivatives::{Detail, triangle};
use super::form_fit::{FormFit, score_gain};
use super::laplace::Expansion;
use super::observations::Observations;
use super::terms::{Link, Schema, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{add_scaled, argmax, cholesky, cross_products, inner_products, sum};

/// An extension is looked at closely if a score test gives it these log odds, and this log Bayes factor. Without
/// that, its fit would be much like the fit without it.
const PROMISING: f64 = -3.0;
const LEAST_GAIN: f64 = 0.5;
/// A set is fitted if it is within this many nats of the best.
pub(super) const NOTABLE: f64 = 2.5;
/// The most coefficients that are looked at closely at one time.
const MOST_COEFFICIENTS: usize = 64;

/// One parent's smooth terms, or the products of two parents' main effects.
#[derive(Clone)]
struct Extension {
    first: Range<usize>,
    /// The constant alone, for smooth terms.
    second: Range<usize>,
}

impl Extension {
    fn kind(&self) -> usize {
        usize::from(self.second.start > 0)
    }

    fn terms(&self) -> impl Iterator<Item = Term> {
        self.first.clone().flat_map(|a| self.second.clone().map(move |b| [a as u32, b as u32]))
    }
}

/// The extensions that a family has not yet taken.
pub(super) struct Extensions {
    left: Vec<Extension>,
    /// Of each kind: all that there are, and those taken.
    totals: [usize; 2],
    taken: [usize; 2],
}

/// The next extension of forward selection.
pub(super) struct Step {
    pub terms: Vec<Term>,
    /// Their places in the [`Selection`]'s expansion.
    pub parameters: Range<usize>,
    pub log_prior_odds: f64,
    /// An estimate of the posterior's.
    pub log_odds: f64,
}

pub(super) struct Selection {
    pub steps: Vec<Step>,
    /// The log of the factor by which all other sets add to the evidence.
    pub log_others: f64,
    /// The log likelihood of every extension that was looked at closely, if any was.
    pub expansion: Option<Expansion>,
}

/// A quadratic in the parameters, from which some have been integrated out.
struct Quadratic {
    curvature: DMatrix<f64>,
    pull: DVector<f64>,
    /// For a measurement: half the degrees of freedom, the sum of squares left, and the least that it can be.
    noise: Option<[f64; 3]>,
}

impl Quadratic {
    /// Parameters before `first` are never read again.
    fn integrate_out(&mut self, parameters: Range<usize>, first: usize) {
        let size = self.pull.len();
        for own in parameters {
            let (column, pull, first) = (self.curvature.column(own).into_owned(), self.pull[own], first.min(own));
            let inverse = 1.0 / column[own].max(1e-300);
            for (other, entries) in self.curvature.as_mut_slice().chunks_exact_mut(size).enumerate().skip(first) {
                add_scaled(&mut entries[first..], -inverse * column[other], &column.as_slice()[first..]);
            }
            self.pull.axpy(-inverse * pull, &column, 1.0);
            self.noise.iter_mut().for_each(|[_, squares, _]| *squares -= pull * pull * inverse);
        }
    }

    /// The log Bayes factor for letting some parameters, of this prior `variance`, differ from 0.
    fn gain(&self, Range { start, end }: Range<usize>, variance: f64) -> Option<f64> {
        let block = cholesky(self.curvature.view_range(start..end, start..end).into_owned())?;
        let pull = self.pull.rows_range(start..end);
        let explained = block.solve(&pull).dot(&pull);
        let of_noise =
            |[shape, squares, least]: [f64; 3]| shape * (squares.max(least) / (squares - explained).max(least)).ln();
        let log_volume = block.ln_determinant() + (end - start) as f64 * variance.ln();
        Some(self.noise.map_or(0.5 * explained, of_noise) - 0.5 * log_volume).filter(|gain| gain.is_finite())
    }
}

impl Extensions {
    pub fn new(schema: &Schema, link: Link, parents: &NodeSet) -> Self {
        let smooth = parents.iter().map(|parent| Extension { first: schema.smooth(parent), second: 0..1 });
        let pairs = parents.iter().flat_map(|b| parents.iter().take_while(move |&a| a < b).map(move |a| (a, b)));
        let products = pairs.map(|(a, b)| Extension { first: schema.mains(b), second: schema.mains(a) });
        let fits = |own: &Extension| {
            (1..=MOST_COEFFICIENTS).contains(&(own.first.len() * own.second.len() * link.predictors()))
        };
        let left = Vec::from_iter(smooth.chain(products).filter(fits));
        let totals = [0, 1].map(|kind| left.iter().filter(|own| own.kind() == kind).count());
        Self { left, totals, taken: [0; 2] }
    }

    pub fn is_empty(&self) -> bool {
        self.left.is_empty()
    }

    /// The log prior probability of having none.
    pub fn log_prior_of_none(&self) -> f64 {
        self.totals.iter().map(|&total| -(2.0 - 0.5f64.powi(total as i32)).ln()).sum()
    }

    fn log_prior_odds(&self, taken: [usize; 2]) -> [f64; 2] {
        [0, 1].map(|kind| (0.5 * (taken[kind] + 1) as f64 / (self.totals[kind] - taken[kind]).max(1) as f64).ln())
    }

    /// Takes note of those that a form has.
    pub fn take(&mut self, form: &Shrinkage) {
        let taken = self.left.extract_if(.., |own| own.terms().any(|term| form.extensions.contains(&term)));
        taken.for_each(|own| self.taken[own.kind()] += 1);
    }

    /// Each one's log odds by a score test at the `base`.
    fn screen(&self, rows: &Observations, terms: &Terms, base: &FormFit) -> Vec<f64> {
        let columns = rows.columns(&terms.of(&base.form));
        let found = rows.derivatives(&columns, base.posterior.mean.as_slice(), Detail::Diagonal);
        let (slopes, variance, sd) =
            (terms.slopes(), base.form.extension(terms.link).powi(2), base.dispersion().sqrt());
        let mains = Vec::from_iter(columns[terms.mains.len() - slopes.len()..][..slopes.len()].iter().map(Cow::as_ref));
        let (priors, squares) = (self.log_prior_odds(self.taken), &rows.design.squares);
        let mut odds = Vec::from_iter(self.left.iter().map(|own| priors[own.kind()]));
        let (count, precisions, lower) =
            (terms.link.predictors(), terms.precisions(&base.form), base.posterior.precision.l_dirty());
        let first = precisions.len() - (slopes.len() + base.form.extensions.len()) * count;
        let smooth = self.left.iter().filter(|own| own.kind() == 0).flat_map(Extension::terms);
        let smooth = Vec::from_iter(smooth.map(|term| rows.feature(term[0] as usize)));
        for (predictor, residuals) in found.residuals.iter().enumerate() {
            let total = sum(&found.curvatures[triangle(predictor, predictor)]).max(1e-300);
            let products = if self.totals[1] > 0 { cross_products(&mains, &[residuals]) } else { Vec::new() };
            // Two features are taken to be independent, which leaves a product's curvature a product too.
            let size = |own: usize| (lower.row(own).norm_squared() - precisions[own]).max(0.0);
            let sizes = Vec::from_iter((0..slopes.len()).map(|main| size(first + main * count + predictor)));
            let (place, mut bends) = (
                |feature: usize| slopes.partition_point(|term| (term[0] as usize) < feature),
                inner_products(residuals, &smooth).into_iter(),
            );
            for (own, odds) in self.left.iter().zip(&mut odds) {
                let test = |[a, b]: Term| match b {
                    0 => (bends.next().unwrap_or(0.0), total * squares[a as usize] / squares[0]),
                    _ => {
                        let [a, b] = [a, b].map(|feature| place(feature as usize));
                        (products[a * mains.len() + b], sizes[a] * sizes[b] / total)
                    }
                };
                *odds += own
                    .terms()
                    .map(test)
                    .map(|(slope, curvature)| score_gain(slope / sd, curvature, variance))
                    .sum::<f64>();
            }
        }
        odds
    }

    /// Forward selection from the `base`.
    pub fn select(&self, rows: &Observations, terms: &Terms, base: &FormFit) -> Selection {
        let mut screened = Vec::from_iter(self.screen(rows, terms, base).into_iter().zip(&self.left));
        screened.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let (known, mut form, mut candidates, mut others) =
            (base.posterior.mean.len(), base.form.clone(), Vec::new(), 0.0);
        let priors = self.log_prior_odds(self.taken);
        let size = |form: &Shrinkage| (form.extensions.len() - base.form.extensions.len()) * terms.link.predictors();
        for (log_odds, own) in screened {
            if log_odds > PROMISING.max(priors[own.kind()] + LEAST_GAIN) && size(&form) < MOST_COEFFICIENTS {
                let start = known + size(&form);
                form.extensions.extend(own.terms());
                candidates.push((own, start..known + size(&form)));
            } else {
                others += log_odds.min(0.0).exp();
            }
        }
        if candidates.is_empty() {
            return Selection { steps: Vec::new(), log_others: others.ln_1p(), expansion: None };
        }
        let expansion = Expansion::of(rows, &terms.of(&form), &base.posterior.mean);
        let (mut curvature, pull) = expansion.with_prior(&terms.precisions(&form));
        curvature.fill_upper_triangle_with_lower_triangle();
        let noise =
            base.posterior.noise.map(|noise| [noise.shape, expansion.height, expansion.least_squares(rows.part)]);
        let mut quadratic = Quadratic { curvature, pull, noise };
        quadratic.integrate_out(0..known, known);
        let (mut steps, mut taken, mut behind) = (Vec::new(), self.taken, 0.0f64);
        while !candidates.is_empty() {
            let priors = self.log_prior_odds(taken);
            let weigh = |(own, parameters): &(&Extension, Range<usize>)| {
                priors[own.kind()]
                    + quadratic
                        .gain(parameters.clone(), form.extension(terms.link).powi(2))
                        .unwrap_or(f64::NEG_INFINITY)
            };
            let mut odds = Vec::from_iter(candidates.iter().map(weigh));
            let best = argmax(odds.iter().copied());
            behind = (behind + odds[best]).min(0.0);
            if behind < -NOTABLE {
                others += odds.iter().map(|odds| odds.min(-NOTABLE).exp()).sum::<f64>();
                break;
            }
            let ((own, parameters), log_odds) = (candidates.remove(best), odds.swap_remove(best));
            steps.push(Step {
                terms: own.terms().collect(),
                parameters: parameters.clone(),
                log_prior_odds: priors[own.kind()],
                log_odds,
            });
            taken[own.kind()] += 1;
            quadratic.integrate_out(parameters, known);
        }
        Selection { steps, log_others: others.ln_1p(), expansion: Some(expansion) }
    }
}
