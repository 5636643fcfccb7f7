//! What each link says of some rows, and the pieces that their kernels share.

use nalgebra::DMatrix;

/// A child's values in some rows.
#[derive(Clone, Copy)]
pub(super) struct Response<'a> {
    pub values: &'a [f64],
    pub weights: &'a [f64],
    /// For a count, the log of each row's expectation under the overall rate.
    pub offsets: &'a [f64],

    /// For each predictor of a multinomial, the weighted sum of its loadings in each row. A row may hold several states.
    pub loadings: &'a [&'a [f64]],
}

/// How many of the second derivatives are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    All,
    /// Only each predictor's own. Nothing is said of the extras or of the log likelihood.
    Diagonal,
}

/// Of the rows' log likelihood, without [`Link::add_tallies`], by each row's predictors and by the link's extras. Second
/// derivatives are negated.
#[derive(Default)]
pub(super) struct Derivatives {
    pub log_likelihood: f64,
    /// For each predictor.
    pub residuals: Vec<Vec<f64>>,
    /// For each pair of predictors; see [`triangle`].
    pub curvatures: Vec<Vec<f64>>,
    pub extra_gradient: Vec<f64>,
    pub extra_curvature: DMatrix<f64>,
    /// For each extra, with the one predictor.
    pub mixed: Vec<Vec<f64>>,
}

/// The place of entry (row, column) of a lower triangle.
pub(super) fn triangle(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

#[inline(always)]
pub(super) fn zeros<const COLUMNS: usize>(rows: usize) -> [Vec<f64>; COLUMNS] {
    std::array::from_fn(|_| vec![0.0; rows])
}
