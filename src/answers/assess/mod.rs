//! Checks of a posterior against its table: predictive scores, odd rows, fit, and sensitivity to the prior.

mod fit;
mod folds;
mod sensitivity;

pub use fit::{Fit, Misfit};
pub use folds::{CalibrationBin, FoldScore};
pub use sensitivity::{Sensitivity, Shift};

use super::ensemble::Ensemble;
use super::predict::{PredictOptions, Worker};
use crate::data::{Dataset, MISSING, Table, display_order, find_variable};
use crate::error::{Result, require};
use crate::math::argmax;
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
    /// Its probability.
    pub probability: f64,
    /// The value that the rest of the row suggests.
    pub expected: String,
    /// Its codes, in the order of the columns.
    pub(crate) states: Vec<u16>,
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

fn outliers(data: &Dataset, ensemble: &Ensemble, left_out: &[f64], most: usize) -> Result<Vec<Outlier>> {
    let mut order: Vec<usize> =
        (0..left_out.len()).filter(|&row| data.rows.row(row).any(|code| code != MISSING)).collect();
    order.sort_by(|&a, &b| left_out[a].total_cmp(&left_out[b]));
    let blank = |&row: &usize| {
        let (variable, state, expected) = Default::default();
        Outlier {
            lines: Vec::new(),
            log_probability: left_out[row],
            variable,
            state,
            probability: f64::INFINITY,
            expected,
            states: data.rows.row(row).collect(),
        }
    };
    let mut outliers: Vec<Outlier> = order.iter().take(most).map(blank).collect();
    let mut predictor = ensemble.predictor(&[""; 0], &PredictOptions { networks: Some(30), intervals: false })?;
    for (node, variable) in
        data.variables.iter().enumerate().take_while(|&(node, _)| node < 10 || !ensemble.deadline.has_passed())
    {
        predictor.aim_at(vec![node]);
        let mut worker = Worker::default();
        for outlier in outliers.iter_mut().filter(|outlier| outlier.states[node] != MISSING) {
            let Some(result) = predictor.predict_codes(&mut outlier.states.clone(), &mut worker) else { continue };
            let (state, expected) = (usize::from(outlier.states[node]), argmax(result.means.iter().copied()));
            if result.means[state] < outlier.probability {
                (outlier.variable, outlier.probability) = (variable.name.clone(), result.means[state]);
                (outlier.state, outlier.expected) = (variable.states[state].clone(), variable.states[expected].clone());
            }
        }
    }
    let order = display_order(&data.variables);
    outliers.iter_mut().for_each(|outlier| outlier.states = order.iter().map(|&node| outlier.states[node]).collect());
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
    let (data, clock) = (&posterior.own_table(data)?, Clock::new(monitor, options.seconds));
    let runs = options.folds.unwrap_or(0) + 2;
    let deadline = clock.deadline.share(2.0 / (runs + 2) as f64);
    monitor.progress("Leaving out each row", 0.0);
    let ensemble = posterior.ensemble(&Selection::default())?;
    ensemble.check_room(fit::LEAST_NETWORKS, "checking the fit")?;
    let ensemble = ensemble.until(deadline.share(0.3));
    let left_out = ensemble.log_left_out(&data.rows)?;
    let ensemble = ensemble.until(deadline.share(0.15));
    let outliers = outliers(data, &ensemble, &left_out, options.top)?;
    let fit = fit::check_pairs(data, &ensemble.until(deadline.share(0.6)))?;
    let models = posterior.window(&Selection::default())?.models;
    let models = models.iter().take(options.top).filter(|model| model.probability() != Some(0.0));
    let of_model = |model: &Model| {
        let ensemble = model.ensemble()?.until(deadline.share(1.0 / options.top as f64));
        Ok(weighted_mean(&ensemble.log_left_out(&data.rows)?, &data.rows.weights))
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
        leave_one_out: weighted_mean(&left_out, &data.rows.weights),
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
        for Outlier { lines, states, .. } in outliers {
            let rows = self.lines_with(|node| states[self.dataset().variables[node].position]);
            *lines = rows.take(5).map(|row| self.raw.place(row).line).collect();
        }
    }
}
