//! Estimates from one fit of what adding or removing each parent would gain (Rossell, Abril and Bhattacharya 2021).
//! They only propose: whatever uses them checks against the true evidence.

use nalgebra::DMatrix;

use super::derivatives::{Detail, triangle};
use super::design::Design;
use super::fit::RegressionFit;
use super::foothold::Foothold;
use super::observations::Observations;
use super::terms::{LEAST_INFORMATION, Link, Term};
use crate::graph::NodeSet;
use crate::math::{
    add_scaled, cholesky, cross_products, elementwise, inverse_factor, log_product, log_sum_exp, sum, whitened,
};

/// Slopes are extrapolated over this squared distance, and one more for each coefficient.
const NEAR: f64 = 25.0;

/// For each predictor: the log likelihood's slope by every feature of the table, and a row's mean curvature.
pub(super) fn slopes_and_curvatures(
    rows: &Observations,
    terms: &[Term],
    parameters: &[f64],
) -> (Vec<Vec<f64>>, Vec<f64>) {
    let design = rows.design;
    if let Some(own) = rows.own_feature().filter(|_| terms.iter().all(|term| term[1] == 0)) {
        let mut slopes = design.gram(own).to_vec();
        terms
            .iter()
            .zip(parameters)
            .for_each(|(term, own)| add_scaled(&mut slopes, -own, &design.gram(term[0] as usize)));
        return (vec![slopes], vec![1.0]);
    }
    let found = rows.derivatives(&rows.columns(terms), parameters, Detail::Diagonal);
    let of_predictor = |(own, residuals): (usize, &Vec<f64>)| {
        (design.against(residuals), sum(&found.curvatures[triangle(own, own)]) / design.squares[0])
    };
    found.residuals.iter().enumerate().map(of_predictor).unzip()
}

impl Foothold {
    /// [`slopes_and_curvatures`] with no pass over the rows, for main effects whose `parameters` are near its own.
    fn extrapolated(&self, design: &Design, terms: &[Term], parameters: &[f64]) -> Option<(Vec<Vec<f64>>, Vec<f64>)> {
        let (count, own) = (self.slopes.len(), self.among(terms));
        let extras = own.len() - terms.len() * count;
        let step = DMatrix::from_iterator(count, terms.len(), (extras..own.len()).map(|at| parameters[at] - own[at]));
        let (falls, gram) =
            (&self.curvature * &step, Vec::from_iter(terms.iter().map(|term| design.gram(term[0] as usize))));
        let (mut slopes, mut distance) = (self.slopes.clone(), 0.0);
        for (predictor, slopes) in slopes.iter_mut().enumerate() {
            gram.iter().enumerate().for_each(|(term, sums)| add_scaled(slopes, -falls[(predictor, term)], sums));
            for (term, &[feature, _]) in terms.iter().enumerate() {
                distance +=
                    step[(predictor, term)] * (self.slopes[predictor][feature as usize] - slopes[feature as usize]);
            }
        }
        (distance < NEAR + step.len() as f64).then(|| (slopes, self.curvature.diagonal().as_slice().to_vec()))
    }
}

impl RegressionFit {
    /// Adds its estimates to `gains`, where those are finite. It is the fit of this `part` of the child.
    fn add_gains(&self, design: &Design, (child, parents): (usize, &NodeSet), part: usize, gains: &mut [f64]) {
        let Some(best) = self.best() else { return };
        let terms = self.terms.of(&best.form);
        let information = |feature: usize| design.information(&design.parts[child][part], feature);
        let (schema, total, dispersion) = (&design.schema, design.squares[0], best.dispersion());
        // For a measurement, Wald and score statistics are functions of the likelihood ratio, which is undone here.
        let freedom = best.posterior.noise.map(|noise| noise.shape);
        let (root, precisions) =
            (inverse_factor(&best.posterior.precision).transpose(), self.terms.precisions(&best.form));
        let (count, extras) = (self.terms.link.predictors(), self.terms.link.extras().len());
        for parent in parents.iter() {
            // The Savage–Dickey ratio: the posterior density at 0 over the prior's.
            let is_own = |&term: &usize| {
                terms[term].iter().any(|&feature| schema.features(parent).contains(&(feature as usize)))
            };
            let own = Vec::from_iter(
                (0..terms.len()).filter(is_own).flat_map(|term| extras + term * count..extras + (term + 1) * count),
            );
            let columns = Vec::from_iter(own.iter().map(|&own| &root.as_slice()[own * root.nrows()..][..root.nrows()]));
            let covariance = cross_products(&columns, &[&vec![1.0; root.nrows()]]);
            let Some(block) = cholesky(DMatrix::from_row_slice(own.len(), own.len(), &covariance)) else { continue };
            let mean = best.posterior.mean.select_rows(&own);
            let loss = 0.5 * block.solve(&mean).dot(&mean) / dispersion;
            let log_volume = block.ln_determinant() + log_product(own.iter().map(|&own| precisions[own]));
            gains[parent] -= freedom.map_or(loss, |shape| shape * (loss / shape).ln_1p()) + 0.5 * log_volume;
        }
        // Every row is taken to have the mean curvature, so that the table's Gram matrix says what is new in a feature.
        let mean = best.posterior.mean.as_slice();
        let nearby = self
            .foothold
            .as_ref()
            .filter(|_| best.form.extensions.is_empty())
            .and_then(|foothold| foothold.extrapolated(design, &terms, mean));
        let (slopes, curvatures) =
            nearby.unwrap_or_else(|| slopes_and_curvatures(&design.observations(child, part), &terms, mean));
        let held = Vec::from_iter(parents.iter().flat_map(|parent| schema.mains(parent)));
        let gram = Vec::from_iter(held.iter().map(|&feature| design.gram(feature)));
        let ridge = |row: usize, other: usize| {
            f64::from(row == other) * (1e-9 * total + best.form.main.powi(-2) / curvatures[0].max(1e-9))
        };
        let Some(factor) =
            cholesky(DMatrix::from_fn(held.len(), held.len(), |row, other| gram[row][held[other]] + ridge(row, other)))
        else {
            return;
        };
        let mut novel = design.squares.clone();
        whitened(&factor, &gram).iter().for_each(|own| add_scaled(&mut novel, -1.0, &elementwise(own, own)));
        let gain_of = |features: std::ops::Range<usize>, scale: f64| {
            let (variance, mut explained) = (scale * scale, 0.0);
            let mut spread = |(feature, own): (usize, usize)| {
                let spread = 1.0 + variance * curvatures[own] * novel[feature].max(0.0);
                explained += 0.5 * variance * slopes[own][feature].powi(2) / (dispersion * spread);
                spread
            };
            let cost = 0.5
                * log_product(features.flat_map(|feature| (0..count).map(move |own| (feature, own))).map(&mut spread));
            freedom.map_or(explained, |shape| -shape * (1.0 - (explained / shape).min(0.999)).ln()) - cost
        };
        let is_new = |(node, gain): &(usize, &mut f64)| gain.is_finite() && !parents.contains(*node);
        for (node, gain) in gains.iter_mut().enumerate().filter(is_new) {
            let (mains, link) = (schema.mains(node), self.terms.link);
            *gain += if held.is_empty() {
                let scales = link.main_scales().iter().zip(link.log_shares(mains.clone().map(information)));
                log_sum_exp(
                    Vec::from_iter(scales.map(|(&scale, share)| share + gain_of(mains.clone(), scale))).into_iter(),
                )
            } else {
                // The prior of a small scale falls with each slope that it leaves undetectable.
                let faint = mains.clone().map(|feature| {
                    (information(feature) * best.form.main.powi(2) / LEAST_INFORMATION).clamp(1e-6, 1.0)
                });
                gain_of(mains, best.form.main) + if best.form.main < 3.0 { 0.5 * log_product(faint) } else { 0.0 }
            };
            if !schema.smooth(node).is_empty() {
                *gain += (gain_of(schema.smooth(node), best.form.extension(link)) - 2.0).max(0.0);
            }
        }
    }
}

impl Design {
    /// Adds to each finite entry of `gains` an estimate of the gain in log evidence from toggling that parent.
    pub fn estimate_gains(&self, child: usize, parents: &NodeSet, fits: &[RegressionFit], gains: &mut [f64]) {
        fits.iter().enumerate().for_each(|(part, fit)| fit.add_gains(self, (child, parents), part, gains));
    }

    /// The variational bound on the log evidence, if the regression is logistic.
    pub fn log_bound(&self, child: usize, fits: &[RegressionFit]) -> Option<f64> {
        fits.first()
            .filter(|fit| fit.terms.link == Link::Logistic)
            .map(|fit| fit.log_bound(&self.observations(child, 0)))
    }
}
