//! Checks of a posterior against its table: predictive scores, odd rows, fit, and sensitivity to the prior.

mod fit;
mod folds;
mod sensitivity;

pub use fit::{Fit, Misfit};
pub use folds::{CalibrationBin, FoldScore};
pub use sensitivity::{Sensitivity, Shift};

use super::ensemble::Ensemble;
use super::predict::{PredictOptions, Worker};
use super::sampled::Predictive;
use crate::data::{Dataset, MISSING, Table, display_order, find_variable, format_number};
use crate::error::{Result, require};
use crate::math::{argmax, normal_below};
use crate::monitor::{Clock, Monitor};
use crate::posterior::{Model, Posterior, Selection};

/// What [`assess`] does.
#[derive(Clone, Debug)]
pub struct AssessOptions {
    /// Cross-validate with this many folds, learning afresh in each.
    pub folds: Option<usize>,
    /// In cross-validation, also score the predictions of this variable.
    pub target: Option<String>,
    /// The most models to score, and the most odd rows to list.
    pub top: usize,
    /// A time limit. If it is short, the checks rest on fewer draws, and fewer models are scored alone.
    pub seconds: Option<f64>,
}

impl Default for AssessOptions {
    fn default() -> Self {
        Self { folds: None, target: None, top: 10, seconds: None }
    }
}

impl AssessOptions {
    /// Refuses options that do not suit the table.
    pub fn check(&self, data: &Dataset) -> Result<()> {
        let fits = |folds| (2..=data.row_count().min(1000) as usize).contains(&folds);
        require(self.folds.is_none_or(fits), "folds", "must be from 2 to 1000, and no more than the rows")?;
        let target = self
            .target
            .as_ref()
            .map(|name| find_variable(&data.variables, name).map_err(|error| error.about("target")))
            .transpose()?;
        let is_scored = |target: usize| self.folds.is_some() && !data.variables[target].latent;
        require(target.is_none_or(is_scored), "target", "must be a variable that is observed, and needs folds")
    }
}

/// A row that the others make surprising.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outlier {
    /// The lines that hold it, once [`Table::locate`](crate::Table::locate) has found them.
    pub lines: Vec<u64>,
    /// The log of its conditional predictive ordinate: its probability given all the other rows.
    pub log_probability: f64,
    /// The variable whose value is least probable given the rest of the row.
    pub variable: String,
    /// That value.
    pub state: String,
    /// Its probability; for a measurement, that of a normal value as far from the prediction.
    pub probability: f64,
    /// The value that the rest of the row suggests.
    pub expected: String,
    /// Its values or codes, in the order of the columns.
    pub(crate) values: Vec<f64>,
}

/// The result of [`assess`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assessment {
    /// The mean log probability of a row given the others, averaged over the posterior.
    pub leave_one_out: f64,
    /// The same under each top model alone, in order of rank.
    pub leave_one_out_by_model: Vec<f64>,
    /// The whole posterior, Occam's window and the best model, if folds were asked for.
    pub cross_validation: Vec<FoldScore>,
    /// The most surprising rows first.
    pub outliers: Vec<Outlier>,
    /// Posterior predictive checks on pairs of variables.
    pub fit: Fit,
    /// How answers move with the equivalent sample size, where the score has one.
    pub sensitivity: Option<Sensitivity>,
}

fn weighted_mean(values: &[f64], weights: &[u64]) -> f64 {
    values.iter().zip(weights).map(|(value, &weight)| value * weight as f64).sum::<f64>()
        / weights.iter().sum::<u64>() as f64
}

/// The log probability of each of the table's distinct rows given the others.
fn left_out(data: &Dataset, ensemble: &Ensemble) -> Result<Vec<f64>> {
    if ensemble.has_regressions() {
        ensemble.log_densities_left_out(&data.cases())
    } else {
        ensemble.log_left_out(&data.rows)
    }
}

fn outliers(data: &Dataset, ensemble: &Ensemble, left_out: &[f64], most: usize) -> Result<Vec<Outlier>> {
    let cases = data.cases();
    let mut order = Vec::from_iter(
        (0..left_out.len()).filter(|&row| cases.codes(row, &data.variables).iter().any(|&code| code != MISSING)),
    );
    order.sort_by(|&a, &b| left_out[a].total_cmp(&left_out[b]));
    let blank = |&row: &usize| {
        let (variable, state, expected) = Default::default();
        let values = display_order(&data.variables).into_iter().map(|node| cases.columns[node][row]).collect();
        Outlier {
            lines: Vec::new(),
            log_probability: left_out[row],
            variable,
            state,
            probability: f64::INFINITY,
            expected,
            values,
        }
    };
    let mut outliers: Vec<Outlier> = order.iter().take(most).map(blank).collect();
    let mut predictor = ensemble.predictor(&[""; 0], &PredictOptions { networks: Some(30), intervals: false })?;
    for (node, variable) in
        data.variables.iter().enumerate().take_while(|&(node, _)| node < 10 || !ensemble.deadline.has_passed())
    {
        predictor.aim_at(vec![node]);
        let mut worker = Worker::default();
        for (outlier, &row) in outliers.iter_mut().zip(&order) {
            let (mut codes, value) = (cases.codes(row, &data.variables), cases.columns[node][row]);
            worker.measured = cases.row(row);
            let Some(result) =
                (codes[node] != MISSING).then(|| predictor.predict_codes(&mut codes, &mut worker)).flatten()
            else {
                continue;
            };
            let label = |state: usize| variable.states[state].clone();
            let (probability, state, expected) = match result.numbers.first() {
                Some(&Some(Predictive { mean, sd, .. })) => {
                    (2.0 * normal_below(-((value - mean) / sd).abs()), format_number(value), (mean as f32).to_string())
                }
                _ => (result.means[value as usize], label(value as usize), label(argmax(result.means.iter().copied()))),
            };
            if probability < outlier.probability {
                (outlier.variable, outlier.probability, outlier.state, outlier.expected) =
                    (variable.name.clone(), probability, state, expected);
            }
        }
    }
    Ok(outliers)
}

/// Checks a posterior against the table that it was learned from.
pub fn assess(
    data: &Dataset,
    posterior: &Posterior,
    options: &AssessOptions,
    monitor: &dyn Monitor,
) -> Result<Assessment> {
    options.check(data)?;
    posterior.check_plain("checking a model")?;
    let (data, clock) = (&posterior.own_table(data)?, Clock::new(monitor, options.seconds));
    let runs = options.folds.unwrap_or(0) + 2;
    let deadline = clock.deadline.share(2.0 / (runs + 2) as f64);
    monitor.progress("Leaving out each row", 0.0);
    let ensemble = posterior.ensemble(&Selection::default())?;
    if !ensemble.has_regressions() {
        ensemble.check_room(fit::LEAST_NETWORKS, "checking the fit")?;
    }
    let ensemble = ensemble.until(deadline.share(0.3));
    let logs = left_out(data, &ensemble)?;
    let ensemble = ensemble.until(deadline.share(0.15));
    let outliers = outliers(data, &ensemble, &logs, options.top)?;
    let fit = fit::check_pairs(data, &ensemble.until(deadline.share(0.6)))?;
    let models = posterior.window(&Selection::default())?.models;
    let models = models.iter().take(options.top).filter(|model| model.probability() != Some(0.0));
    let of_model = |model: &Model| {
        let ensemble = model.ensemble()?.until(deadline.share(1.0 / options.top as f64));
        Ok(weighted_mean(&left_out(data, &ensemble)?, data.weights()))
    };
    let leave_one_out_by_model = models.take_while(|_| !deadline.has_passed()).map(of_model).collect::<Result<_>>()?;
    let cross_validate = |folds| {
        folds::cross_validate(
            data,
            &posterior.settings,
            folds,
            options.target.as_deref(),
            clock.share(folds as f64 / runs as f64),
        )
    };
    Ok(Assessment {
        leave_one_out: weighted_mean(&logs, data.weights()),
        leave_one_out_by_model,
        outliers,
        fit,
        cross_validation: options.folds.map(cross_validate).transpose()?.unwrap_or_default(),
        sensitivity: sensitivity::vary_ess(data, posterior, clock)?,
    })
}

impl Table {
    /// Fills in the first few lines that hold each of these rows.
    pub fn locate(&self, outliers: &mut [Outlier]) {
        for Outlier { lines, values, .. } in outliers {
            let rows = self.lines_with(|node| values[self.dataset().variables[node].position]);
            *lines = rows.take(5).map(|row| self.raw.place(row).line).collect();
        }
    }
}
