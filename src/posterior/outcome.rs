//! What a method of learning, a merge or an update hands back.

use super::builder::{Batch, Builder, Draw, Spare};
use super::convergence::Convergence;
use super::findings::Findings;
use super::ranking::Ranking;
use crate::data::{Collection, Variable};
use crate::spec::{Method, Settings};
use crate::structure::{ArcEstimate, ChainRecord};

pub(super) struct Outcome {
    pub method: Method,
    pub convergence: Convergence,
    pub builder: Builder,
    pub ranking: Ranking,
    pub draws: Vec<Draw>,
    /// The number of equal draws that they stand for.
    pub sample_size: f64,
    pub batches: Vec<Batch>,
    pub log_normaliser: Option<f64>,
    pub arcs: Vec<ArcEstimate>,
    pub chains: Vec<ChainRecord>,
    pub spares: Vec<Spare>,
}

impl Outcome {
    pub fn new(method: Method, convergence: Convergence, builder: Builder, ranking: Ranking, draws: Vec<Draw>) -> Self {
        let (batches, log_normaliser, arcs, chains, spares) = Default::default();
        Self {
            method,
            convergence,
            builder,
            ranking,
            draws,
            sample_size: 1.0,
            batches,
            log_normaliser,
            arcs,
            chains,
            spares,
        }
    }

    /// The findings, for the caller to add what describes the table.
    pub fn findings(self, variables: &[Variable], settings: &Settings) -> Findings {
        let Self {
            method,
            convergence,
            builder,
            ranking,
            draws,
            sample_size,
            batches,
            log_normaliser,
            arcs,
            chains,
            spares,
        } = self;
        let (Ranking { models, complete_to }, (graphs, families)) = (ranking, builder.finish());
        Findings {
            variables: variables.to_vec(),
            settings: settings.clone(),
            rows: 0,
            missing_cells: 0,
            fingerprint: 0,
            seeds: vec![settings.seed],
            sample_size,
            method,
            convergence,
            log_normaliser,
            arcs,
            chains,
            models,
            complete_to,
            draws,
            graphs,
            families,
            batches,
            thinned_weight: 0.0,
            reweighting: None,
            encodings: Vec::new(),
            directions: Vec::new(),
            spares,
            collection: Collection::default(),
            crude: Vec::new(),
            population: None,
        }
    }
}
