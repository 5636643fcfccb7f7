//! Where Newton's method begins: a step from a foothold, or a fit to a sample of the rows.

use nalgebra::{DMatrix, DVector};

use super::bound::bound_curvature;
use super::foothold::Foothold;
use super::laplace::Expansion;
use super::observations::Observations;
use super::terms::{Link, Term};
use crate::math::cholesky;

/// After a longer step than this, a fit to a sample of the rows is the better start.
const LONG_STEP: f64 = 0.3;
/// The squared distance from the mode at which such a fit stops.
const ROUGH_TOLERANCE: f64 = 10.0;

impl Foothold {
    /// Its parameters among those of more `terms`, and the step from there if every row had the mean curvature.
    fn step(&self, rows: &Observations, terms: &[Term], precisions: &[f64]) -> [DVector<f64>; 2] {
        let (count, at, is_logistic) = (self.slopes.len(), self.among(terms), rows.part.link == Link::Logistic);
        let (size, extras) = (terms.len() * count, at.len() - terms.len() * count);
        let gram = Vec::from_iter(terms.iter().map(|term| rows.design.gram(term[0] as usize)));
        let gram = DMatrix::from_fn(terms.len(), terms.len(), |row, other| gram[row][terms[other][0] as usize]);
        // The variational bound that touches at the intercept has a finite maximum even if the rows are separated.
        let is_first = is_logistic && self.terms.len() == 1;
        let mut matrix = if is_first { gram * bound_curvature(at[0]) } else { gram.kronecker(&self.curvature) };
        (0..size).for_each(|own| matrix[(own, own)] += precisions[extras + own]);
        let pull = DVector::from_fn(size, |own, _| {
            self.slopes[own % count][terms[own / count][0] as usize] - precisions[extras + own] * at[extras + own]
        });
        let step = cholesky(matrix).map_or_else(|| DVector::zeros(size), |factor| factor.solve(&pull));
        // A logit's step falls short by about the share of the variance that it explains (Haggstrom 1983).
        let explained = if is_logistic { step.dot(&pull) / rows.design.squares[0] } else { 0.0 };
        let stretch = (1.0 / (1.0 - explained).max(0.4)).min(4.0 / step.norm());
        [at, (step * stretch).insert_rows(0, extras, 0.0)]
    }
}

/// The first expansion of a fit of main effects.
pub(super) fn first_expansion(
    rows: &Observations,
    terms: &[Term],
    foothold: Option<&Foothold>,
    precisions: &[f64],
) -> Expansion {
    let link = rows.part.link;
    if link == Link::Normal {
        return Expansion::of_measurement(rows, terms);
    }
    let null = || DVector::from_vec(link.start(&rows.part.tallies)).resize_vertically(precisions.len(), 0.0);
    let stepped = foothold.map(|own| own.step(rows, terms, precisions));
    let is_far = stepped.as_ref().is_none_or(|[_, step]| step.norm() > LONG_STEP);
    let start = stepped.map_or_else(null, |[at, step]| at + step);
    let of_draft = is_far.then(|| refined(rows, terms, &start, precisions)).flatten();
    Expansion::at(rows, &rows.columns(terms), of_draft.unwrap_or(start))
}

/// A rough fit to the draft of a long table, which begins from one to the draft's own draft.
fn refined(rows: &Observations, terms: &[Term], start: &DVector<f64>, precisions: &[f64]) -> Option<DVector<f64>> {
    let draft = rows.draft()?;
    let (columns, start) = (draft.columns(terms), refined(&draft, terms, start, precisions).unwrap_or(start.clone()));
    let fit = Expansion::at(&draft, &columns, start)
        .climb(&draft, &columns, precisions, |own| own.distance < ROUGH_TOLERANCE);
    fit.map(|fit| fit.mean)
}
