//! Bayesian model averaging over Bayesian networks.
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
//! println!("{:?} has probability {:?}", window.models[0].undirected(), window.models[0].probability());
//! assert!(posterior.arc_matrix().sum() > 4.0);
//!
//! // A quantity, with its interval.
//! let answer = posterior.query("P(physical_work=yes | do(smoking=yes))")?;
//! assert!(answer.lower < 0.5 && answer.upper > 0.55);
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
//! | Read a file, or take columns in memory | [`Table`], [`Frame`], [`Dataset`] |
//! | Say what is known, and learn | [`Settings`], [`Study`], [`learn`] |
//! | See models and arcs | [`Posterior`], [`Window`], [`Model`] |
//! | Query, predict, impute and simulate | [`Ensemble`], [`Predictor`], [`impute`] |
//! | Save, load and print | [`Run`], [`Network`], [`Results`] |
//!
//! The library does not print, exit or handle signals. It runs on the current rayon pool,
//! and gives the same results with any number of threads. Without the default `cli` feature it has none of the
//! command's dependencies.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[macro_use]
mod error;

mod answers;
mod data;
mod family;
mod graph;
mod inference;
mod io;
mod math;
mod missing;
mod monitor;
mod posterior;
mod report;
mod spec;
mod structure;

pub use answers::{
    Answer, AssessOptions, Assessment, CalibrationBin, Coefficient, Ensemble, Fit, FoldScore, Forecast, IfEffect,
    ImputationSummary, ImputeOptions, Misfit, NodeSummary, Outlier, PredictOptions, PredictionSummary, Predictive,
    Predictor, QueryOptions, Sensitivity, Shift, Standing, TargetScore, Unidentified, assess, impute,
};
pub use data::{
    Bins, Column, Conventions, Dataset, Decimal, Description, Frame, Kind, MOST_ROWS, MOST_STATES, MOST_TABLE_CELLS,
    MOST_VARIABLES, Table, TableOptions, Values, Variable, VariableKind,
};
pub use error::{Error, Problem, Remedy, Result, Setting};
pub use graph::Dag;
pub use inference::Network;
pub use io::{
    ExportFormat, Exported, FORMAT_VERSION, Guard, MOST_CELL_BYTES, Output, Study, write_imputations,
    write_predictions, write_simulated,
};
pub use monitor::{Monitor, Silent};
pub use posterior::{
    ArcProbability, Average, Convergence, DagScore, FamilyScore, LEAST_EFFECTIVE_SAMPLE, MOST_LATENT_STATES, Model,
    Posterior, Run, Saved, Selection, Stop, Window, learn, learn_with, merge, score_dag, score_families, score_network,
};
pub use report::{Answers, Comparison, Format, Results, View, printable};
pub use spec::{
    ArcPrior, Belief, Candidate, CellLimit, ClassRange, Effect, GraphPrior, Knowledge, Method, NamedQuantity,
    PopulationPrior, Score, Settings, TablePrior,
};
pub use structure::MOST_EXACT_VARIABLES;
