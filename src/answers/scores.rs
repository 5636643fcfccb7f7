//! How well a target was predicted, summed over rows in bounded memory.

use std::collections::BTreeMap;

use crate::data::Variable;
use crate::math::{add_scaled, argmax};

/// For the AUC, logits that agree to this many steps in a unit count as tied.
const LOGIT_STEPS: f64 = 4096.0;

/// How well one target was predicted in the rows that give its value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TargetScore {
    /// The target.
    pub name: String,
    /// The rows scored.
    pub rows: f64,
    /// The mean of −ln(probability of the true state).
    pub log_loss: f64,
    /// The share of rows whose most probable state is the true one.
    pub accuracy: f64,
    /// The mean squared distance of the probabilities from the truth: of the second state's if there are two, and
    /// otherwise summed over the states.
    pub brier: f64,
    /// For two states, the area under the ROC curve, if both occur.
    pub auc: Option<f64>,
    /// For a variable that is left whole, the root mean squared error. The figures above are then those of its bins.
    pub rmse: Option<f64>,
}

#[derive(Clone, Default)]
pub(super) struct ScoreSums {
    /// The weight, the log loss, the hits, the Brier score and the squared error.
    sums: [f64; 5],
    /// For two states, the weight of each by its predicted logit.
    by_logit: BTreeMap<i32, [f64; 2]>,
}

impl ScoreSums {
    /// `error` is that of a predicted number.
    pub fn add(&mut self, probabilities: &[f64], truth: usize, error: f64, weight: f64) {
        let squares: f64 =
            probabilities.iter().enumerate().map(|(state, own)| (own - f64::from(state == truth)).powi(2)).sum();
        let is_hit = argmax(probabilities.iter().copied()) == truth;
        let terms = [
            1.0,
            -probabilities[truth].ln(),
            f64::from(is_hit),
            if probabilities.len() == 2 { squares / 2.0 } else { squares },
            error * error,
        ];
        self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        if let [first, second] = probabilities {
            self.by_logit
                .entry(((second / first).ln().clamp(-40.0, 40.0) * LOGIT_STEPS).round() as i32)
                .or_default()[truth] += weight;
        }
    }

    pub fn merge(&mut self, other: Self) {
        add_scaled(&mut self.sums, 1.0, &other.sums);
        for (logit, [first, second]) in other.by_logit {
            let own = self.by_logit.entry(logit).or_default();
            *own = [own[0] + first, own[1] + second];
        }
    }

    pub fn score(&self, target: &Variable) -> Option<TargetScore> {
        let [rows, loss, hits, brier, squares] = self.sums;
        let (below, pairs) = self.by_logit.values().fold((0.0, 0.0), |(below, pairs), [first, second]| {
            (below + first, pairs + second * (below + first / 2.0))
        });
        let auc = Some(pairs / below / (rows - below)).filter(|auc: &f64| auc.is_finite() && !target.whole);
        let rmse = target.whole.then(|| (squares / rows).sqrt());
        (rows > 0.0).then(|| TargetScore {
            name: target.name.clone(),
            rows,
            log_loss: loss / rows,
            accuracy: hits / rows,
            brier: brier / rows,
            auc,
            rmse,
        })
    }
}
