//! Answers averaged over networks: quantities, predictions, imputations, simulated rows and checks.

mod answer;
mod assess;
mod batch_plan;
mod beta;
mod component;
mod density;
mod dependence;
mod effects;
mod ensemble;
mod fill;
mod identify;
mod imputations;
mod node;
mod population;
mod predict;
mod predictions;
mod quantity;
mod query_plan;
mod ranks;
mod sampled;
mod sampling_error;
mod scores;
mod simulate;
mod summary;

pub use answer::{Answer, IfEffect, QueryOptions, Standing};
pub use assess::{
    AssessOptions, Assessment, CalibrationBin, Fit, FoldScore, Misfit, Outlier, Sensitivity, Shift, assess,
};
pub(crate) use dependence::Dependence;
pub use ensemble::Ensemble;
pub use identify::Unidentified;
pub(crate) use imputations::impute_rows;
pub use imputations::{ImputationSummary, ImputeOptions, impute};
pub use node::{Coefficient, NodeSummary};
pub use predict::{Forecast, PredictOptions, Predictor};
pub use predictions::PredictionSummary;
pub(crate) use predictions::predict_rows;
pub use sampled::Predictive;
pub use scores::TargetScore;
pub(crate) use simulate::{Simulator, simulate_rows};
