//! Answers averaged over networks: quantities, predictions, imputations, simulated rows and checks.

mod answer;
mod assess;
mod batch_plan;
mod beta;
mod component;
mod density;
mod ensemble;
mod fill;
mod identify;
mod imputations;
mod node;
mod predict;
mod predictions;
mod quantity;
mod query_plan;
mod ranks;
mod sampled;
mod sampling_error;
mod simulate;
mod summary;

pub use answer::{Answer, QueryOptions, Standing};
pub use assess::{
    AssessOptions, Assessment, CalibrationBin, Fit, FoldScore, Misfit, Outlier, Sensitivity, Shift, assess,
};
pub use ensemble::Ensemble;
pub use identify::Unidentified;
pub(crate) use imputations::impute_rows;
pub use imputations::{ImputationSummary, ImputeOptions, impute};
pub use node::{Coefficient, NodeSummary};
pub use predict::{Forecast, PredictOptions, Predictor};
pub(crate) use predictions::predict_rows;
pub use predictions::{PredictionSummary, TargetScore};
pub use sampled::Predictive;
pub(crate) use simulate::Simulator;
