//! Draws rows from the posterior predictive distribution.

use rand::RngExt;
use rayon::prelude::*;

use super::batch_plan::{Entry, Networks};
use super::ensemble::Ensemble;
use crate::data::{Cases, Dataset, Emit, Frame, MISSING, RowSink, Variable, display_order};
use crate::error::Result;
use crate::family::{Case, Schema};
use crate::inference::DrawnNetwork;
use crate::math::{running_sums, stream};

/// Rows come in blocks of this many, each from its own random stream.
const BLOCK: usize = 4096;

/// The drawn networks from which rows come, where those must be sampled.
const NETWORKS: usize = 1000;

enum Source {
    Tables(Box<Networks>),
    Drawn(Vec<DrawnNetwork>),
}

pub(crate) struct Simulator<'a> {
    source: Source,
    schema: &'a Schema,
    ends: Vec<f64>,
    /// The observable variables, in the order of their columns.
    pub columns: Vec<usize>,
    seed: u64,
}

impl Simulator<'_> {
    pub fn blocks(rows: usize) -> usize {
        rows.div_ceil(BLOCK)
    }

    /// The values of one block of a table with this many rows, row by row. A discrete value is the number of its state.
    pub fn block(&self, block: usize, rows: usize) -> Vec<f64> {
        let (mut random, mut values) = (stream(self.seed, "simulate", block as u64), Vec::new());
        let (mut row, mut case) = (vec![MISSING; self.schema.variables.len()], Case::new(self.schema));
        for _ in 0..BLOCK.min(rows - block * BLOCK) {
            let point = random.random::<f64>() * self.ends[self.ends.len() - 1];
            let chosen = self.ends.partition_point(|&end| end < point);
            match &self.source {
                Source::Tables(networks) => {
                    let Entry { factors, tables, .. } = &networks.entries[chosen];
                    row.fill(MISSING);
                    factors.fill_forwards(
                        &factors.order,
                        |child| &networks.tables[tables[child] as usize],
                        &mut row,
                        &mut random,
                    );
                    values.extend(self.columns.iter().map(|&node| f64::from(row[node])));
                }
                Source::Drawn(networks) => {
                    networks[chosen].simulate(&mut case, &mut random);
                    values.extend(self.columns.iter().map(|&node| case.values[node]));
                }
            }
        }
        values
    }
}

impl Ensemble {
    /// Independent rows drawn from the networks, with their labels.
    pub fn simulate_frame(&self, rows: usize) -> Result<Frame> {
        Frame::gather(|emit| simulate_rows(self, rows, emit)).map(|(frame, ())| frame)
    }
    pub(crate) fn simulator(&self) -> Result<Simulator<'_>> {
        let source = if self.needs_sampling() {
            Source::Drawn(self.drawn_networks(NETWORKS)?)
        } else {
            Source::Tables(self.with_mean_tables(2000)?.into())
        };
        let ends = match &source {
            Source::Tables(networks) => running_sums(networks.entries.iter().map(|entry| entry.weight)),
            Source::Drawn(networks) => running_sums(networks.iter().map(|_| 1.0)),
        };
        let columns =
            display_order(self.variables()).into_iter().filter(|&node| !self.variables()[node].latent).collect();
        Ok(Simulator { source, schema: self.schema(), ends, columns, seed: self.seed })
    }

    /// Draws independent rows of the observable variables.
    pub fn simulate(&self, rows: usize) -> Result<Dataset> {
        let simulator = self.simulator()?;
        let mut columns = vec![Vec::with_capacity(rows); simulator.columns.len()];
        for block in 0..Simulator::blocks(rows) {
            simulator
                .block(block, rows)
                .into_iter()
                .zip((0..columns.len()).cycle())
                .for_each(|(code, column)| columns[column].push(code));
        }
        let variables: Vec<Variable> = simulator.columns.iter().map(|&node| self.variables()[node].clone()).collect();
        let exposure = |&node: &usize| {
            self.variables()[node]
                .exposure
                .as_ref()
                .map_or_else(Vec::new, |_| vec![self.schema().encodings[node].exposure; rows])
        };
        Dataset::from_cases(
            variables,
            Cases { columns, exposures: simulator.columns.iter().map(exposure).collect(), weights: vec![1; rows] },
        )
    }
}

/// Emits a header, and then `rows` independent rows.
pub(crate) fn simulate_rows<Sink: RowSink>(ensemble: &Ensemble, rows: usize, emit: Emit<Sink>) -> Result<()> {
    let simulator = ensemble.simulator()?;
    let variables: Vec<_> = simulator.columns.iter().map(|&node| &ensemble.variables()[node]).collect();
    // Counts are drawn at their mean exposure.
    let exposure = |&node: &usize| {
        Some((ensemble.variables()[node].exposure.as_ref()?, ensemble.schema().encodings[node].exposure))
    };
    let exposures = std::collections::BTreeMap::from_iter(simulator.columns.iter().filter_map(exposure));
    emit(Sink::of_row(variables.iter().map(|variable| &variable.name).chain(exposures.keys().copied())))?;
    let cells = |block: usize| {
        let mut writer = Sink::default();
        for row in simulator.block(block, rows).chunks_exact(variables.len()) {
            for (variable, &value) in variables.iter().zip(row) {
                if variable.whole { writer.number(value) } else { writer.label(&variable.states[value as usize]) }
            }
            exposures.values().for_each(|&exposure| writer.number(exposure));
            writer.end_row();
        }
        writer
    };
    let (blocks, at_once) = (Simulator::blocks(rows), 2 * rayon::current_num_threads());
    for first in (0..blocks).step_by(at_once) {
        (first..blocks.min(first + at_once))
            .into_par_iter()
            .map(cells)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(&mut *emit)?;
    }
    Ok(())
}
