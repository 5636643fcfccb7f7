//! Streams a table through a predictor, keeping every row and column.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use csv::ByteRecord;
use rayon::prelude::*;

use super::{Output, RowWriter};
use crate::average::{Predictor, Worker};
use crate::dataset::{MISSING, Variable};
use crate::error::{Error, Result};
use crate::input::{Coder, Memory, Place, RowStream, TableOptions};
use crate::math::argmax;

/// The rows that a thread takes at a time.
const CHUNK: usize = 256;
/// The columns that a thread's chunks may have in all. Several chunks even out the work.
const COLUMNS_IN_HAND: usize = 2000;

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

/// Rows that one thread takes. The records keep their memory from one filling to the next.
#[derive(Default)]
struct Chunk {
    records: Vec<(Place, ByteRecord)>,
    filled: usize,
}

/// Fills the chunks, and returns whether there may be more rows.
fn refill(chunks: &mut [Chunk], stream: &mut RowStream) -> Result<bool> {
    chunks.iter_mut().for_each(|chunk| chunk.filled = 0);
    for chunk in chunks {
        chunk.records.resize_with(CHUNK, Default::default);
        for (place, record) in &mut chunk.records {
            let Some(found) = stream.next(record)? else { return Ok(false) };
            (*place, chunk.filled) = (found, chunk.filled + 1);
        }
    }
    Ok(true)
}

/// The text of a chunk's rows, and each target's sums of [weight, log loss, hits].
type Predicted = (Vec<u8>, Vec<[f64; 3]>);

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

    fn run(&self, chunk: &Chunk, (worker, memory): &mut (Worker, Memory)) -> Result<Predicted> {
        let Predictor { variables, targets, .. } = self.predictor;
        let (mut writer, mut sums) = (RowWriter::new(), vec![[0.0; 3]; targets.len()]);
        let (mut row, mut truths) = (vec![MISSING; variables.len()], Vec::new());
        for (place, record) in &chunk.records[..chunk.filled] {
            let weight = self.coder.read(record, *place, memory, &mut row)? as f64;
            truths.clear();
            truths.extend(targets.iter().map(|&target| usize::from(row[target])));
            let fail = |message: &str| Error::Query(format!("{}: {message}", self.coder.locate(*place)));
            let result = self.predictor.predict_codes(&mut row, worker).ok_or_else(|| {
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
    let threads = rayon::current_num_threads();
    let lanes: Vec<Mutex<(Worker, Memory)>> = (0..threads).map(|_| Mutex::default()).collect();
    let run = |chunk: &Chunk| {
        let lane = &lanes[rayon::current_thread_index().unwrap_or(0)];
        job.run(chunk, &mut lane.lock().unwrap_or_else(PoisonError::into_inner))
    };
    let chunks = threads * (COLUMNS_IN_HAND / stream.header.len().max(1)).clamp(1, 8);
    let [mut current, mut next] = [(); 2].map(|()| (0..chunks).map(|_| Chunk::default()).collect::<Vec<_>>());
    let (mut totals, mut finished) = (vec![[0.0; 3]; predictor.targets.len()], Vec::new());
    let mut write = |finished: Vec<Result<Predicted>>| {
        finished.into_iter().try_for_each(|result| {
            let (bytes, sums) = result?;
            totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()).for_each(|(total, sum)| *total += sum);
            output.put(std::mem::take(&mut first_bytes))?;
            output.put(bytes)
        })
    };
    let (mut read, mut is_last) = (refill(&mut current, &mut stream), false);
    while !is_last {
        is_last = !matches!(read, Ok(true));
        summary.rows += current.iter().map(|chunk| chunk.filled as u64).sum::<u64>();
        let earlier = std::mem::take(&mut finished);
        // This thread writes the rows before and reads the rows after, while the pool predicts.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| finished = current.par_iter().with_max_len(1).map(run).collect());
            let written = write(earlier);
            if !is_last && written.is_ok() {
                read = refill(&mut next, &mut stream);
            }
            written
        })?;
        std::mem::swap(&mut current, &mut next);
    }
    // A row that could not be predicted comes before the one that could not be read.
    let finished: Vec<_> = finished.into_iter().collect::<Result<_>>()?;
    read?;
    write(finished.into_iter().map(Ok).collect())?;
    let lanes: Vec<_> =
        lanes.into_iter().map(|lane| lane.into_inner().unwrap_or_else(PoisonError::into_inner)).collect();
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
    summary.unknown_cells = lanes.iter().map(|lane| lane.1.unknown_cells).sum();
    summary.inference_error =
        lanes.iter().map(|lane| lane.0.inference_error()).reduce(f64::max).filter(|&error| error > 0.0);
    Ok(summary)
}
