//! The BGe score (Geiger and Heckerman 2002, as corrected by Kuipers, Moffa and Heckerman 2014): normal regressions under
//! one normal–Wishart prior, so that equivalent DAGs score alike. The prior has bnlearn's defaults: the sample's means,
//! one imaginary row for them, and n + 2 for the precision.

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};
use statrs::function::gamma::ln_gamma;

use super::design::Design;
use super::fit::RegressionFit;
use super::form_fit::FormFit;
use super::laplace::{Gaussian, Noise};
use super::terms::{Link, Shrinkage, Terms};
use crate::graph::NodeSet;

/// The diagonal of the prior's scale matrix, in the columns' own units.
const PRIOR_SQUARES: f64 = 0.5;

impl RegressionFit {
    /// The one form of a family whose variables are all linear measurements.
    pub fn of_bge(design: &Design, child: usize, parents: &NodeSet) -> Self {
        let (schema, rows, size) = (&design.schema, design.squares[0], parents.len() as f64);
        let (nodes, feature) = (Vec::from_iter(parents.iter()), |node: usize| schema.features(node).start);
        let sd = |node: usize| schema.numeric(node).map_or(1.0, |numeric| numeric.scale.sd);
        let gram = Vec::from_iter(nodes.iter().map(|&node| design.gram(feature(node))));
        // The posterior's scale matrix, for standardised columns. The intercept comes first.
        let entry = |row: usize, other: usize| match row.checked_sub(1).zip(other.checked_sub(1)) {
            Some((row, other)) => {
                gram[row][feature(nodes[other])]
                    + f64::from(row == other) * (PRIOR_SQUARES / sd(nodes[row]).powi(2)).max(1e-13 * rows)
            }
            None => f64::from(row == other) * (rows + 1.0),
        };
        let shared =
            DVector::from_fn(nodes.len() + 1, |row, _| row.checked_sub(1).map_or(0.0, |row| gram[row][feature(child)]));
        let fit = DMatrix::from_fn(nodes.len() + 1, nodes.len() + 1, entry).cholesky().map(|precision| {
            let (mean, freedom) = (precision.solve(&shared), size + 3.0);
            let squares = (design.squares[feature(child)] - mean.dot(&shared)).max(1e-13 * rows)
                + PRIOR_SQUARES / sd(child).powi(2);
            let log_volume = precision.ln_determinant() + 2.0 * nodes.iter().map(|&node| sd(node).ln()).sum::<f64>();
            let shape = (rows + freedom) / 2.0;
            let log_evidence = ln_gamma(shape) - ln_gamma(freedom / 2.0) - rows / 2.0 * PI.ln()
                + (freedom + size) / 2.0 * PRIOR_SQUARES.ln()
                - shape * (squares.ln() + 2.0 * sd(child).ln())
                - 0.5 * log_volume;
            let posterior = Gaussian {
                log_evidence,
                mean,
                precision,
                noise: Some(Noise { shape, rate: squares / 2.0 }),
                distance: 0.0,
            };
            FormFit { form: Shrinkage { main: 1.0, extensions: Vec::new() }, log_prior: 0.0, posterior }
        });
        Self { terms: Terms::new(schema, Link::Normal, parents), forms: Vec::from_iter(fit) }
    }
}
