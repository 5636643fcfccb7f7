//! What a run keeps of a regression, and draws of its parameters.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use smallvec::SmallVec;

use super::derivatives::triangle;
use super::fit::RegressionFit;
use super::form_fit::FormFit;
use super::laplace::{Gaussian, Noise};
use super::links::gamma_shape;
use super::multinomial::loading;
use super::ordered::threshold_steps;
use super::terms::{Link, Schema, Shrinkage, Term, Terms};
use crate::graph::NodeSet;
use crate::math::{Random, argmax, inverse_factor, log_gamma_draw, logistic, normalise, pick, running_sums, thin};

/// The normal posterior of one form's parameters.
#[derive(Clone, Debug)]
pub(crate) struct StoredForm {
    pub weight: f64,
    pub form: Shrinkage,
    pub mean: Vec<f64>,
    /// The inverse of the Cholesky factor of the precision, row by row.
    pub factor: Vec<f32>,
    pub noise: Option<Noise>,
}

impl StoredForm {
    pub(super) fn new(weight: f64, form: &Shrinkage, Gaussian { mean, precision, noise, .. }: &Gaussian) -> Self {
        let inverse = inverse_factor(precision);
        let factor = (0..mean.len())
            .flat_map(|row| (0..=row).map(move |column| (column, row)))
            .map(|place| inverse[place] as f32);
        Self { weight, form: form.clone(), mean: mean.as_slice().to_vec(), factor: factor.collect(), noise: *noise }
    }
}

/// A family's regression, beside the table that it may also be.
#[derive(Clone, Debug)]
pub(crate) struct Regression {
    pub table_weight: f64,
    /// For each of [`Schema::links`], its forms.
    pub parts: Vec<Vec<StoredForm>>,
}

fn draw_sd(noise: Option<Noise>, random: &mut Random) -> f64 {
    noise.map_or(1.0, |noise| (noise.rate / log_gamma_draw(random, noise.shape).exp()).sqrt())
}

impl RegressionFit {
    /// Draws a form, and then its parameters.
    pub fn draw(&self, random: &mut Random) -> Linear {
        let FormFit { form, posterior: Gaussian { mean, precision, noise, .. }, .. } =
            &self.forms[pick(random, 1.0, self.shares())];
        let sd = draw_sd(*noise, random);
        let mut shocks = mean.map(|_| sd * random.sample::<f64, _>(StandardNormal));
        precision.l_dirty().tr_solve_lower_triangular_unchecked_mut(&mut shocks);
        Linear::new(self.terms.link, form, self.terms.of(form).into(), (shocks + mean).data.into(), sd)
    }

    /// The best form at its mode.
    pub fn centre(&self) -> Linear {
        let fit = &self.forms[argmax(self.shares())];
        Linear::new(
            self.terms.link,
            &fit.form,
            self.terms.of(&fit.form).into(),
            fit.posterior.mean.as_slice().into(),
            fit.dispersion().sqrt(),
        )
    }

    pub fn stored(&self, most_forms: usize, random: &mut Random) -> Vec<StoredForm> {
        let shares = Vec::from_iter(self.shares().into_iter().map(|share| if share > 1e-3 { share } else { 0.0 }));
        let store = |(index, weight): (usize, f64)| {
            let FormFit { form, posterior, .. } = &self.forms[index];
            StoredForm::new(weight / shares.iter().sum::<f64>(), form, posterior)
        };
        let most =
            if shares.iter().filter(|&&share| share > 0.0).count() > most_forms { most_forms } else { usize::MAX };
        thin(random, &shares, most).into_iter().map(store).collect()
    }
}

/// One draw of one part of a regression.
#[derive(Clone)]
pub(crate) struct Linear {
    pub link: Link,
    pub has_smooth: bool,
    pub has_products: bool,
    terms: Arc<[Term]>,
    coefficients: Vec<f64>,
    /// An ordinal's thresholds, a count's gamma shape, or the standard deviation of a measurement's noise.
    pub extras: Vec<f64>,
}

impl Linear {
    /// `sd` is that of a measurement's noise.
    fn new(link: Link, form: &Shrinkage, terms: Arc<[Term]>, mut extras: Vec<f64>, sd: f64) -> Self {
        let mut coefficients = extras.split_off(extras.len() - terms.len() * link.predictors());
        match link {
            Link::Ordered(_) => extras = running_sums(threshold_steps(&extras)),
            Link::Count => extras[0] = gamma_shape(extras[0]),
            Link::Normal => extras.push(sd),
            Link::Multinomial(states) => {
                let of_state = |own: &[f64], state: usize| {
                    own.iter().enumerate().map(|(predictor, own)| own * loading(state, predictor)).sum::<f64>()
                };
                coefficients = coefficients
                    .chunks(states - 1)
                    .flat_map(|own| (0..states).map(move |state| of_state(own, state)))
                    .collect();
            }
            Link::Logistic => {}
        }
        Self { link, has_smooth: form.has_smooth(), has_products: form.has_products(), terms, coefficients, extras }
    }

    #[inline]
    pub fn predictor(&self, features: &[f64]) -> f64 {
        self.terms
            .iter()
            .zip(&self.coefficients)
            .map(|(&[a, b], own)| own * features[a as usize] * features[b as usize])
            .sum()
    }

    /// The probability of each state of a discrete child.
    pub fn probabilities(&self, features: &[f64]) -> SmallVec<[f64; 8]> {
        let Link::Multinomial(states) = self.link else {
            let predictor = self.predictor(features);
            if self.link == Link::Logistic {
                return [logistic(-predictor), logistic(predictor)]
                    .map(|share| share.max(1e-300))
                    .into_iter()
                    .collect();
            }
            let below = self.extras.iter().map(|threshold| logistic(threshold - predictor)).chain([1.0]);
            return below.scan(0.0, |last, below| Some((below - std::mem::replace(last, below)).max(1e-17))).collect();
        };
        let mut logits = self.logits(states, features);
        logits.iter_mut().for_each(|logit| *logit = logit.exp());
        normalise(&mut logits);
        logits
    }

    /// A multinomial's, less the largest.
    #[inline]
    fn logits(&self, states: usize, features: &[f64]) -> SmallVec<[f64; 8]> {
        let mut logits =
            if states <= 8 { SmallVec::from_buf_and_len([0.0; 8], states) } else { smallvec::smallvec![0.0; states] };
        let sums = logits.as_mut_slice();
        for (&[a, b], coefficients) in self.terms.iter().zip(self.coefficients.chunks_exact(states)) {
            let feature = features[a as usize] * features[b as usize];
            sums.iter_mut().zip(coefficients).for_each(|(logit, own)| *logit += own * feature);
        }
        let largest = sums.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        sums.iter_mut().for_each(|logit| *logit = (*logit - largest).max(-600.0));
        logits
    }

    /// The log probability of one state, or the exponent of a measurement's density on its scale.
    #[inline]
    pub fn log_kernel(&self, value: f64, features: &[f64]) -> f64 {
        if let Link::Multinomial(states) = self.link {
            let logits = self.logits(states, features);
            return logits[value as usize] - logits.iter().map(|logit| logit.exp()).sum::<f64>().ln();
        }
        let predictor = self.predictor(features);
        let below = |cut: usize| self.extras.get(cut).map_or(1.0, |threshold| logistic(threshold - predictor));
        match self.link {
            Link::Normal => -0.5 * ((value - predictor) / self.extras[0]).powi(2),
            Link::Logistic => logistic((2.0 * value - 1.0) * predictor).max(1e-300).ln(),
            _ => (below(value as usize) - (value as usize).checked_sub(1).map_or(0.0, below)).max(1e-17).ln(),
        }
    }
}

/// A stored regression with the terms of its forms.
pub(crate) struct RegressionPosterior {
    regression: Arc<Regression>,
    links: Vec<Link>,
    terms: Vec<Vec<Arc<[Term]>>>,
}

impl RegressionPosterior {
    /// Fails if the regression does not fit the family, as in a damaged file.
    pub fn new(regression: Arc<Regression>, schema: &Schema, child: usize, parents: &NodeSet) -> Option<Self> {
        let links = schema.links(child);
        let of_part = |(&link, forms): (&Link, &Vec<StoredForm>)| {
            let terms = Terms::new(schema, link, parents);
            let of_form = |StoredForm { form, mean, factor, noise, .. }: &StoredForm| {
                let has_noise = noise.is_some_and(|noise| noise.shape > 0.0 && noise.rate > 0.0);
                let is_known =
                    form.extensions.as_flattened().iter().all(|&feature| (feature as usize) < schema.width());
                let fits =
                    is_known && terms.precisions(form).len() == mean.len() && factor.len() == triangle(mean.len(), 0);
                (fits && has_noise == (link == Link::Normal)).then(|| terms.of(form).into())
            };
            forms.iter().map(of_form).collect::<Option<Vec<_>>>().filter(|terms| !terms.is_empty())
        };
        let terms = links.iter().zip(&regression.parts).map(of_part).collect::<Option<Vec<_>>>()?;
        (terms.len() == links.len()).then_some(Self { regression, links, terms })
    }

    pub fn table_weight(&self) -> f64 {
        self.regression.table_weight
    }

    /// Draws each part's form, and then its parameters.
    pub fn draw(&self, random: &mut Random) -> Vec<Linear> {
        let draw = |part: usize| {
            let (link, forms, terms) = (self.links[part], &self.regression.parts[part], &self.terms[part]);
            let chosen = pick(random, 1.0, forms.iter().map(|form| form.weight));
            let StoredForm { form, mean, factor, noise, .. } = &forms[chosen];
            let sd = draw_sd(*noise, random);
            let mut extras = mean.clone();
            for row in 0..mean.len() {
                let shock = sd * random.sample::<f64, _>(StandardNormal);
                extras
                    .iter_mut()
                    .zip(&factor[triangle(row, 0)..=triangle(row, row)])
                    .for_each(|(own, &entry)| *own += shock * f64::from(entry));
            }
            Linear::new(link, form, terms[chosen].clone(), extras, sd)
        };
        (0..self.links.len()).map(draw).collect()
    }
}
