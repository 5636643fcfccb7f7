//! Cross-validation, learning afresh in each fold.

use rand::seq::SliceRandom;

use crate::answers::ensemble::Ensemble;
use crate::answers::predict::{PredictOptions, Worker};
use crate::data::{Dataset, MISSING, find_variable};
use crate::error::{Error, Result};
use crate::math::{argmax, multinomial, stream};
use crate::monitor::Clock;
use crate::posterior::{Average, Selection, learn_from};
use crate::spec::Settings;

const BINS: usize = 10;

/// Predictions of about the same probability, and how often they came true.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// The predictions, one for each row and state.
    pub count: f64,
    /// Their mean probability.
    pub predicted: f64,
    /// The share that came true.
    pub observed: f64,
}

/// How one way of averaging does on held-out rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FoldScore {
    /// What was averaged over.
    pub average: Average,
    /// The mean log probability of a held-out row; higher is better.
    pub log_score: f64,
    /// The share of rows whose most probable state of the target is the true one.
    pub accuracy: Option<f64>,
    /// The mean of −ln(probability of the target's true state).
    pub log_loss: Option<f64>,
    /// The mean distance between predicted and observed, over the bins.
    pub calibration_error: Option<f64>,
    /// The predictions in tenths of probability.
    pub calibration: Vec<CalibrationBin>,
    /// The folds whose runs did not converge.
    pub unconverged_folds: usize,
}

/// Sums over held-out rows.
#[derive(Default)]
struct Sums {
    log_score: f64,
    scored: f64,
    hits: f64,
    loss: f64,
    bins: [CalibrationBin; BINS],
}

impl Sums {
    fn add(&mut self, ensemble: &Ensemble, held_out: &Dataset, target: Option<usize>) -> Result<()> {
        let cases = held_out.cases();
        let logs = if ensemble.has_regressions() {
            ensemble.log_densities(&cases)?
        } else {
            ensemble.log_predictive(&held_out.rows)?
        };
        self.log_score += logs.iter().zip(&cases.weights).map(|(log, &weight)| log * weight as f64).sum::<f64>();
        let Some(target) = target else { return Ok(()) };
        let (predictor, mut worker) =
            (ensemble.predictor(&[&ensemble.variables()[target].name], &PredictOptions::default())?, Worker::default());
        for (index, &weight) in cases.weights.iter().enumerate() {
            let mut codes = cases.codes(index, &held_out.variables);
            let (truth, weight) = (usize::from(codes[target]), weight as f64);
            worker.measured = cases.row(index);
            let Some(result) =
                (codes[target] != MISSING).then(|| predictor.predict_codes(&mut codes, &mut worker)).flatten()
            else {
                continue;
            };
            (self.scored, self.loss) = (self.scored + weight, self.loss - weight * result.means[truth].ln());
            self.hits += weight * f64::from(u8::from(argmax(result.means.iter().copied()) == truth));
            for (state, probability) in result.means.iter().enumerate() {
                let bin = &mut self.bins[((probability * BINS as f64) as usize).min(BINS - 1)];
                *bin = CalibrationBin {
                    count: bin.count + weight,
                    predicted: bin.predicted + weight * probability,
                    observed: bin.observed + weight * f64::from(u8::from(state == truth)),
                };
            }
        }
        Ok(())
    }

    fn finish(self, average: Average, rows: u64, unconverged_folds: usize) -> FoldScore {
        let mean = |sum: f64| (self.scored > 0.0).then(|| sum / self.scored);
        let bins = self.bins.iter().filter(|bin| bin.count > 0.0);
        let distance = bins.clone().map(|bin| (bin.predicted - bin.observed).abs()).sum::<f64>()
            / bins.clone().map(|bin| bin.count).sum::<f64>();
        let calibration = bins
            .map(|bin| CalibrationBin {
                predicted: bin.predicted / bin.count,
                observed: bin.observed / bin.count,
                ..*bin
            })
            .collect();
        let calibration_error = mean(0.0).map(|_| distance);
        FoldScore {
            average,
            log_score: self.log_score / rows as f64,
            accuracy: mean(self.hits),
            log_loss: mean(self.loss),
            calibration_error,
            calibration,
            unconverged_folds,
        }
    }
}

/// Each fold's count of each row. Single rows are dealt out evenly in a shuffled order, and repeated ones at random.
fn deal(weights: &[u64], folds: usize, seed: u64) -> Vec<Vec<u64>> {
    let (mut random, mut counts, mut shares) =
        (stream(seed, "folds", 0), vec![vec![0; weights.len()]; folds], vec![0; folds]);
    let (mut singles, repeated): (Vec<usize>, Vec<usize>) = (0..weights.len()).partition(|&row| weights[row] == 1);
    singles.shuffle(&mut random);
    singles.into_iter().enumerate().for_each(|(place, row)| counts[place % folds][row] = 1);
    for row in repeated {
        multinomial(&mut random, weights[row], &vec![1.0; folds], &mut shares);
        counts.iter_mut().zip(&shares).for_each(|(counts, &share)| counts[row] = share);
    }
    counts
}

pub(super) fn cross_validate(
    data: &Dataset,
    settings: &Settings,
    folds: usize,
    target: Option<&str>,
    clock: Clock,
) -> Result<Vec<FoldScore>> {
    const AVERAGES: [Average; 3] = [Average::Posterior, Average::Window, Average::Best];
    let target = target.map(|name| find_variable(&data.variables, name)).transpose()?;
    let (mut sums, mut unconverged) = (AVERAGES.map(|_| Sums::default()), 0);
    for (fold, counts) in deal(data.weights(), folds, settings.seed).into_iter().enumerate() {
        let (monitor, deadline) = (clock.monitor, clock.deadline.share(1.0 / (folds - fold) as f64));
        monitor.progress("Cross-validating", fold as f64 / folds as f64);
        let training = data
            .reweighted(&data.weights().iter().zip(&counts).map(|(all, held_out)| all - held_out).collect::<Vec<_>>());
        let posterior = learn_from(
            &training,
            &Settings { seconds: deadline.limit(0.7, settings.seconds), ..settings.clone() },
            &[],
            monitor,
        )?;
        if monitor.interrupted() {
            return Err(Error::Interrupted);
        }
        unconverged += usize::from(!posterior.convergence.converged);
        for (sums, average) in sums.iter_mut().zip(AVERAGES) {
            sums.add(
                // A window that cannot be weighed is known only by its best model.
                &posterior
                    .ensemble(&Selection {
                        average: if average == Average::Window && !posterior.has_model_weights() {
                            Average::Best
                        } else {
                            average
                        },
                        ..Selection::default()
                    })?
                    .until(deadline.share(0.4)),
                &data.reweighted(&counts),
                target,
            )?;
        }
    }
    Ok(sums
        .into_iter()
        .zip(AVERAGES)
        .map(|(sums, average)| sums.finish(average, data.row_count(), unconverged))
        .collect())
}
