//! Bayesian model averaging over discrete Bayesian networks.
//!
//! manydags learns which networks could have produced a table, ranks them by posterior
//! probability, and averages answers over them. An answer then carries the uncertainty
//! about the graph, its parameters and the missing cells.
//!
//! ```
//! use manydags::{PredictOptions, Selection, Settings, Table, TableOptions, learn};
//!
//! let table = Table::read(&["data/coronary.csv"], &TableOptions::default())?;
//! let posterior = learn(table.dataset(), &Settings::default())?;
//!
//! // The plausible models, most probable first.
//! let window = posterior.window(&Selection::default())?;
//! assert_eq!(window.models.len(), 21);
//! println!("{:?} has probability {:?}", window.models[0].undirected(), window.models[0].probability());
//! assert!(posterior.arc_probability("physical_work", "smoking")? > 0.69);
//!
//! // A quantity, with its interval.
//! let answer = posterior.query("P(physical_work=yes | do(smoking=yes))")?;
//! assert!(answer.lower < 0.48 && answer.upper > 0.58);
//!
//! // A prediction. Variables left out are summed out.
//! let ensemble = posterior.ensemble(&Selection::default())?;
//! let predictor = ensemble.predictor(&["pressure"], &PredictOptions::default())?;
//! let forecast = &predictor.predict(&[("smoking", "yes"), ("lipoprotein", "<3")])?[0];
//! assert_eq!(forecast.most_probable(), "<140");
//! # Ok::<(), manydags::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read a file, or build a table in memory | [`Table`], [`Dataset`] |
//! | Say what is known, and learn | [`Settings`], [`Study`], [`learn`] |
//! | See models and arcs | [`Posterior`], [`Window`], [`Model`] |
//! | Query, predict and simulate | [`Ensemble`], [`Predictor`] |
//! | Save, load and print | [`Run`], [`Network`], [`Results`] |
//!
//! The library does not print, exit or handle signals. It runs on the current rayon pool,
//! and gives the same results with any number of threads.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod assess;
mod average;
mod counts;
mod dataset;
mod diagnostics;
mod error;
mod evidence;
mod exact;
mod formats;
mod graph;
mod impute;
mod input;
mod learn;
mod math;
mod mcmc;
mod monitor;
mod network;
mod posterior;
mod prior;
mod report;
mod score;
mod search;

pub use assess::{
    AssessOptions, Assessment, CalibrationBin, Fit, FoldScore, Misfit, Outlier, Sensitivity, Shift, assess,
};
pub use average::{Answer, Ensemble, Forecast, PredictOptions, Predictor, QueryOptions, Standing, Unidentified};
pub use dataset::{Dataset, Decimal, MOST_ROWS, MOST_STATES, MOST_VARIABLES, Variable};
pub use error::{Error, Result};
pub use exact::MOST_EXACT_VARIABLES;
pub use formats::{
    ExportFormat, Exported, FORMAT_VERSION, Guard, ImputationSummary, ImputeOptions, Output, PredictionSummary, Run,
    Saved, Study, TargetScore, write_imputations, write_predictions, write_simulated,
};
pub use graph::Dag;
pub use input::{Bins, Column, Conventions, Description, Kind, MOST_CELL_BYTES, Table, TableOptions};
pub use learn::{
    DagScore, FamilyScore, LEAST_EFFECTIVE_SAMPLE, MOST_LATENT_STATES, learn, learn_with, merge, score_dag,
    score_families, score_network,
};
pub use monitor::{Monitor, Silent};
pub use network::{MOST_TABLE_CELLS, Network};
pub use posterior::{
    ArcProbability, Average, Candidate, ClassRange, Convergence, Method, Model, NamedQuantity, Posterior, Selection,
    Settings, Stop, Window,
};
pub use prior::{ArcPrior, Belief, CellLimit, GraphPrior, Knowledge, Score, TablePrior};
pub use report::{Answers, Comparison, Format, Results, View, printable};
