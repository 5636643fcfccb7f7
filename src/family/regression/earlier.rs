//! The log likelihood of some parameters to second order, which can stand for rows that are not read again.

use nalgebra::{DMatrix, DVector};

#[derive(Clone)]
pub(super) struct Earlier {
    pub at: DVector<f64>,
    /// For a measurement, `at` is 0 and this is the sum of squares.
    pub height: f64,
    pub gradient: DVector<f64>,
    pub curvature: DMatrix<f64>,
    pub log_jacobian: f64,
}
