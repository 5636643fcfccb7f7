//! Estimates from one fit of what adding or removing each parent would gain (Rossell, Abril and Bhattacharya 2021).
//! They only propose: whatever uses them checks against the true evidence.

use nalgebra::DMatrix;

use super::design::{Design, Observations};
use super::fit::RegressionFit;
use super::form_fit::score_gain;
use super::links::triangle;
use super::terms::{LEAST_INFORMATION, Link};
use crate::family::table::Counts;
use crate::graph::NodeSet;
use crate::math::{add_scaled, elementwise, inner_product, log_product, log_sum_exp};

impl RegressionFit {
    /// Adds its estimates to `gains`, where those are finite. `rows` must be the table's own.
    pub(super) fn add_gains(&self, rows: &Observations, parents: &NodeSet, gains: &mut [f64]) {
        let Some(best) = self.best() else { return };
        let (design, terms) = (rows.design, self.terms.of(&best.form));
        let (schema, total, dispersion) = (&design.schema, design.squares[0], best.dispersion());
        // For a measurement, Wald and score statistics are functions of the likelihood ratio, which is undone here.
        let freedom = best.posterior.noise.map(|noise| noise.shape);
        let (covariance, precisions) = (best.posterior.precision.inverse(), self.terms.precisions(&best.form));
        let (count, extras) = (self.terms.link.predictors(), self.terms.link.extras().len());
        for parent in parents.iter() {
            // The Savage–Dickey ratio: the posterior density at 0 over the prior's.
            let is_own = |&term: &usize| {
                terms[term].iter().any(|&feature| schema.features(parent).contains(&(feature as usize)))
            };
            let own = Vec::from_iter(
                (0..terms.len()).filter(is_own).flat_map(|term| extras + term * count..extras + (term + 1) * count),
            );
            let Some(block) = covariance.select_rows(&own).select_columns(&own).cholesky() else { continue };
            let mean = best.posterior.mean.select_rows(&own);
            let loss = 0.5 * block.solve(&mean).dot(&mean) / dispersion;
            let log_volume = block.ln_determinant() + own.iter().map(|&own| precisions[own].ln()).sum::<f64>();
            gains[parent] -= freedom.map_or(loss, |shape| shape * (loss / shape).ln_1p()) + 0.5 * log_volume;
        }
        let found = rows.derivatives(&rows.columns(&terms), best.posterior.mean.as_slice());
        let slopes = Vec::from_iter(found.residuals.iter().map(|residuals| design.against(residuals)));
        // Every row is taken to have the mean curvature, so that the table's Gram matrix says what is new in a feature.
        let curvatures = Vec::from_iter(
            (0..count).map(|own| inner_product(&found.curvatures[triangle(own, own)], &design.columns[0]) / total),
        );
        let held = Vec::from_iter(parents.iter().flat_map(|parent| schema.mains(parent)));
        let gram = Vec::from_iter(held.iter().map(|&feature| design.gram(feature)));
        let ridge = |row: usize, other: usize| {
            f64::from(row == other) * (1e-9 * total + best.form.main.powi(-2) / curvatures[0].max(1e-9))
        };
        let Some(factor) =
            DMatrix::from_fn(held.len(), held.len(), |row, other| gram[row][held[other]] + ridge(row, other))
                .cholesky()
        else {
            return;
        };
        let (mut novel, mut whitened) = (design.squares.clone(), Vec::<Vec<f64>>::new());
        for (row, sums) in gram.iter().enumerate() {
            let mut own = sums.to_vec();
            whitened
                .iter()
                .enumerate()
                .for_each(|(earlier, column)| add_scaled(&mut own, -factor.l_dirty()[(row, earlier)], column));
            own.iter_mut().for_each(|entry| *entry /= factor.l_dirty()[(row, row)]);
            add_scaled(&mut novel, -1.0, &elementwise(&own, &own));
            whitened.push(own);
        }
        let gain_of = |features: std::ops::Range<usize>, scale: f64| {
            let of_pair = |feature: usize, own: usize| {
                let curvature = curvatures[own] * novel[feature].max(0.0);
                let (gain, cost) = (
                    score_gain(slopes[own][feature] / dispersion.sqrt(), curvature, scale * scale),
                    score_gain(0.0, curvature, scale * scale),
                );
                freedom.map_or(gain, |shape| cost - shape * (-((gain - cost) / shape).min(0.999)).ln_1p())
            };
            features.map(|feature| (0..count).map(|own| of_pair(feature, own)).sum::<f64>()).sum::<f64>()
        };
        let is_new = |(node, gain): &(usize, &mut f64)| gain.is_finite() && !parents.contains(*node);
        for (node, gain) in gains.iter_mut().enumerate().filter(is_new) {
            let (mains, link) = (schema.mains(node), self.terms.link);
            *gain += if held.is_empty() {
                let scales = link
                    .main_scales()
                    .iter()
                    .zip(link.log_shares(mains.clone().map(|feature| rows.information(feature))));
                log_sum_exp(
                    Vec::from_iter(scales.map(|(&scale, share)| share + gain_of(mains.clone(), scale))).into_iter(),
                )
            } else {
                // The prior of a small scale falls with each slope that it leaves undetectable.
                let faint = mains.clone().map(|feature| {
                    (rows.information(feature) * best.form.main.powi(2) / LEAST_INFORMATION).clamp(1e-6, 1.0)
                });
                gain_of(mains, best.form.main) + if best.form.main < 3.0 { 0.5 * log_product(faint) } else { 0.0 }
            };
            *gain += (gain_of(schema.smooth(node), best.form.extension(rows.part.link)) - 2.0).max(0.0);
        }
    }
}

impl Design {
    /// Fits each part of a family. With the `counts` of a discrete family, it is fitted on their cells.
    pub fn fit(&self, child: usize, parents: &NodeSet, counts: Option<&Counts>) -> Vec<RegressionFit> {
        let rows = |part: usize| match counts.filter(|counts| 2 * counts.cells.len() < self.rows) {
            Some(counts) => self.cells(child, parents, counts),
            None => self.observations(child, part),
        };
        (0..self.parts[child].len()).map(|part| RegressionFit::new(&rows(part), parents)).collect()
    }

    /// Adds to each finite entry of `gains` an estimate of the gain in log evidence from toggling that parent.
    pub fn estimate_gains(&self, child: usize, parents: &NodeSet, fits: &[RegressionFit], gains: &mut [f64]) {
        fits.iter().enumerate().for_each(|(part, fit)| fit.add_gains(&self.observations(child, part), parents, gains));
    }

    /// The variational bound on the log evidence, if the regression is logistic.
    pub fn log_bound(&self, child: usize, fits: &[RegressionFit]) -> Option<f64> {
        fits.first()
            .filter(|fit| fit.terms.link == Link::Logistic)
            .map(|fit| fit.log_bound(&self.observations(child, 0)))
    }
}
