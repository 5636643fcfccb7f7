//! A fit of main effects, with what it takes to add others.

use nalgebra::{DMatrix, DVector};

use super::terms::Term;

pub(super) struct Foothold {
    pub terms: Vec<Term>,
    pub mean: DVector<f64>,
    /// That of its best form.
    pub scale: f64,
    /// For each predictor, the log likelihood's slope by every feature of the table.
    pub slopes: Vec<Vec<f64>>,
    /// A row's mean curvature by each pair of predictors.
    pub curvature: DMatrix<f64>,
}

impl Foothold {
    pub fn bytes(&self) -> usize {
        300 + 8 * self.slopes.len() * self.slopes[0].len()
    }

    /// Its parameters among those of more `terms`.
    pub fn among(&self, terms: &[Term]) -> DVector<f64> {
        let count = self.slopes.len();
        let (extras, held) = self.mean.as_slice().split_at(self.mean.len() - self.terms.len() * count);
        let of_term = |term: &Term| {
            let place = self.terms.binary_search(term).ok();
            (0..count).map(move |own| place.map_or(0.0, |place| held[place * count + own]))
        };
        DVector::from_iterator(
            extras.len() + terms.len() * count,
            extras.iter().copied().chain(terms.iter().flat_map(of_term)),
        )
    }
}
