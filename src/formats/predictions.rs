//! Streams a table through a predictor, keeping every row and column.

use std::path::Path;

use csv::ByteRecord;
use rayon::prelude::*;

use super::{Output, RowWriter};
use crate::average::{Predictor, Worker};
use crate::dataset::{MISSING, Variable};
use crate::error::{Error, Result};
use crate::input::{Coder, Memory, Place, TableOptions};
use crate::math::argmax;

/// The rows that a thread takes at a time.
const CHUNK: usize = 1024;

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
}

/// What [`write_predictions`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PredictionSummary {
    /// The rows written.
    pub rows: u64,
    /// The predictors that the table has no column for.
    pub absent: Vec<String>,
    /// The cells with a new label that were taken as missing.
    pub unknown_cells: u64,
    /// A score for each target that the table has a column for.
    pub scores: Vec<TargetScore>,
    /// Where a network is too wide for exact inference, a bound on the standard error from sampling it.
    pub inference_error: Option<f64>,
}

/// One thread's rows and memory.
#[derive(Default)]
struct Lane {
    records: Vec<(Place, ByteRecord)>,
    filled: usize,
    worker: Worker,
    memory: Memory,
}

struct Job<'a> {
    predictor: &'a Predictor<'a>,
    coder: Coder<'a>,
}

impl Job<'_> {
    fn header(&self, input: &[String]) -> Vec<u8> {
        let mut names = input.to_vec();
        for Variable { name, states, .. } in
            self.predictor.targets.iter().map(|&target| &self.predictor.variables[target])
        {
            names.extend(states.iter().map(|state| format!("P({name}={state})")));
            names.push(format!("{name}_predicted"));
            names.extend(
                states
                    .iter()
                    .filter(|_| self.predictor.has_intervals())
                    .flat_map(|state| ["lower", "upper"].map(|end| format!("P({name}={state})_{end}"))),
            );
        }
        RowWriter::row(names.iter().map(String::as_str))
    }

    /// The text of a lane's rows, and each target's sums of [weight, log loss, hits].
    fn run(&self, lane: &mut Lane) -> Result<(Vec<u8>, Vec<[f64; 3]>)> {
        let Predictor { variables, targets, .. } = self.predictor;
        let (mut writer, mut sums) = (RowWriter::new(), vec![[0.0; 3]; targets.len()]);
        let (mut row, mut truths) = (vec![MISSING; variables.len()], Vec::new());
        for index in 0..lane.filled {
            let (place, record) = &lane.records[index];
            let weight = self.coder.read(record, *place, &mut lane.memory, &mut row)? as f64;
            truths.clear();
            truths.extend(targets.iter().map(|&target| usize::from(row[target])));
            let fail = |message: &str| Error::Query(format!("{}: {message}", self.coder.locate(*place)));
            let result = self.predictor.predict_codes(&mut row, &mut lane.worker).ok_or_else(|| {
                fail("this evidence is impossible in every network; correct the row, or blank a cell")
            })?;
            record.iter().for_each(|cell| writer.typed(cell));
            for ((&target, &truth), sums) in targets.iter().zip(&truths).zip(&mut sums) {
                let cells = self.predictor.cells(target);
                let probabilities = &result.means[cells.clone()];
                let predicted = argmax(probabilities.iter().copied());
                probabilities.iter().for_each(|probability| writer.number(probability.min(1.0)));
                writer.label(&variables[target].states[predicted]);
                result
                    .intervals
                    .get(cells)
                    .unwrap_or_default()
                    .iter()
                    .flat_map(|interval| [interval.0, interval.1])
                    .for_each(|end| writer.number(end.min(1.0)));
                if let Some(probability) = probabilities.get(truth).filter(|_| weight > 0.0) {
                    *sums = [
                        sums[0] + weight,
                        sums[1] - weight * probability.ln(),
                        sums[2] + weight * f64::from(u8::from(predicted == truth)),
                    ];
                }
            }
            writer.end_row();
        }
        Ok((writer.into_bytes(), sums))
    }
}

/// Writes each row of a table followed by its predictions, as CSV, in constant memory. Columns are
/// matched by name, and a target's own column is used only to score the predictions.
pub fn write_predictions(
    predictor: &Predictor,
    paths: &[impl AsRef<Path>],
    options: &TableOptions,
    unknown_as_missing: bool,
    mut output: Output,
) -> Result<PredictionSummary> {
    let variables = predictor.variables;
    let (coder, mut stream) = Coder::open(variables, paths, options, unknown_as_missing)?;
    let absent = coder
        .absent()
        .filter(|node| !predictor.targets.contains(node))
        .map(|node| variables[node].name.clone())
        .collect();
    let (mut summary, job) = (PredictionSummary { absent, ..Default::default() }, Job { predictor, coder });
    let mut first_bytes = job.header(&stream.header);
    let mut lanes: Vec<Lane> = (0..rayon::current_num_threads()).map(|_| Lane::default()).collect();
    let (mut totals, mut more) = (vec![[0.0; 3]; predictor.targets.len()], true);
    while more {
        for lane in &mut lanes {
            lane.records.resize_with(CHUNK, Default::default);
            lane.filled = 0;
            while more && lane.filled < CHUNK {
                let (place, record) = &mut lane.records[lane.filled];
                more = stream.next(record)?.map(|found| *place = found).is_some();
                lane.filled += usize::from(more);
            }
            summary.rows += lane.filled as u64;
        }
        for result in lanes.par_iter_mut().map(|lane| job.run(lane)).collect::<Vec<_>>() {
            let (bytes, sums) = result?;
            output.put(std::mem::take(&mut first_bytes))?;
            output.put(bytes)?;
            totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()).for_each(|(total, sum)| *total += sum);
        }
    }
    output.finish()?;
    let score = |(&target, [rows, loss, hits]): (&usize, [f64; 3])| {
        (rows > 0.0).then(|| TargetScore {
            name: variables[target].name.clone(),
            rows,
            log_loss: loss / rows,
            accuracy: hits / rows,
        })
    };
    summary.scores = predictor.targets.iter().zip(totals).filter_map(score).collect();
    summary.unknown_cells = lanes.iter().map(|lane| lane.memory.unknown_cells).sum();
    summary.inference_error =
        lanes.iter().map(|lane| lane.worker.inference_error()).reduce(f64::max).filter(|&error| error > 0.0);
    Ok(summary)
}
