//! Streams a table through a predictor, keeping every row and column.

use std::sync::{Mutex, PoisonError};

use csv::ByteRecord;
use rayon::prelude::*;

use super::predict::{Predictor, Worker};
use super::sampled::Predictive;
use super::scores::{ScoreSums, TargetScore};
use crate::data::{Coder, Emit, Frame, MISSING, Measured, Memory, Place, RowSink, RowSource, TableOptions, Variable};
use crate::error::Result;
use crate::math::argmax;

/// The rows that a thread takes at a time.
const CHUNK: usize = 256;
/// The columns that a thread's chunks may have in all. Several chunks even out the work.
const COLUMNS_IN_HAND: usize = 2000;

/// What [`Predictor::predict_frame`] or [`write_predictions`](crate::write_predictions) did.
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
fn refill(chunks: &mut [Chunk], stream: &mut dyn RowSource) -> Result<bool> {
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

/// A chunk's rows, and each target's scores.
type Predicted<Sink> = (Sink, Vec<ScoreSums>);

#[derive(Default)]
struct CodedRow {
    codes: Vec<u16>,
    measured: Measured,
    /// The codes that its targets came with.
    truths: Vec<usize>,
    weight: f64,
}

/// What one thread keeps between chunks.
#[derive(Default)]
struct Lane {
    worker: Worker,
    memory: Memory,
    rows: Vec<CodedRow>,
}

struct Job<'a> {
    predictor: &'a Predictor,
    coder: Coder<'a>,
}

impl Job<'_> {
    fn header(&self, input: &[String]) -> Vec<String> {
        let mut names = input.to_vec();
        for Variable { name, states, whole, .. } in
            self.predictor.targets.iter().map(|&target| &self.predictor.variables()[target])
        {
            if *whole {
                let count = if self.predictor.has_intervals() { 4 } else { 2 };
                names.extend(
                    ["predicted", "sd", "lower", "upper"][..count].iter().map(|figure| format!("{name}_{figure}")),
                );
                continue;
            }
            names.extend(states.iter().map(|state| format!("P({name}={state})")));
            names.push(format!("{name}_predicted"));
            names.extend(
                states
                    .iter()
                    .filter(|_| self.predictor.has_intervals())
                    .flat_map(|state| ["lower", "upper"].map(|end| format!("P({name}={state})_{end}"))),
            );
        }
        // A table that was predicted before has these names already.
        for name in &mut names[input.len()..] {
            let mut choices = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
            *name = choices.find(|choice| !input.contains(choice)).unwrap_or_default();
        }
        names
    }

    /// Codes the chunk's rows, with their targets blanked.
    fn code(&self, chunk: &Chunk, memory: &mut Memory, rows: &mut Vec<CodedRow>) -> Result<()> {
        rows.resize_with(chunk.filled, Default::default);
        for ((place, record), row) in chunk.records.iter().zip(rows) {
            row.codes.resize(self.predictor.variables().len(), MISSING);
            row.weight = self.coder.read(record, *place, memory, &mut row.codes)? as f64;
            row.measured.clone_from(&memory.measured);
            let blank = |&target: &usize| usize::from(std::mem::replace(&mut row.codes[target], MISSING));
            row.truths.clear();
            row.truths.extend(self.predictor.targets.iter().map(blank));
        }
        Ok(())
    }

    fn run<Sink: RowSink>(&self, chunk: &Chunk, Lane { worker, memory, rows }: &mut Lane) -> Result<Predicted<Sink>> {
        let (variables, targets) = (self.predictor.variables(), &self.predictor.targets);
        let (mut writer, mut sums) = (Sink::default(), vec![ScoreSums::default(); targets.len()]);
        self.code(chunk, memory, rows)?;
        let together = self.predictor.predict_together(&Vec::from_iter(rows.iter().map(|row| &row.codes[..])));
        for (((place, record), row), found) in chunk.records.iter().zip(rows).zip(&together) {
            let CodedRow { codes, measured, truths, weight } = row;
            worker.measured.clone_from(measured);
            let fail = |message: &str| fault!(Query, "{}: {message}", self.coder.locate(*place));
            let result = found.as_ref().or_else(|| self.predictor.predict_codes(codes, worker)).ok_or_else(|| {
                fail("this evidence is impossible in every network; correct the row, or blank a cell")
            })?;
            record.iter().for_each(|cell| writer.typed(cell));
            for (place, ((&target, &truth), sums)) in targets.iter().zip(&*truths).zip(&mut sums).enumerate() {
                let cells = self.predictor.cells(target);
                let probabilities = &result.means[cells.clone()];
                let predicted = argmax(probabilities.iter().copied());
                let number = result.numbers.get(place).copied().flatten();
                if let Some(Predictive { mean, sd, interval }) = number {
                    [(mean, sd)]
                        .into_iter()
                        .chain(interval)
                        .flat_map(<[f64; 2]>::from)
                        .for_each(|figure| writer.number(figure));
                } else {
                    probabilities.iter().for_each(|probability| writer.number(probability.min(1.0)));
                    writer.label(&variables[target].states[predicted]);
                    let ends = result
                        .intervals
                        .get(cells)
                        .unwrap_or_default()
                        .iter()
                        .flat_map(|&(lower, upper)| [lower, upper]);
                    ends.for_each(|end| writer.number(end.min(1.0)));
                }
                if truth < probabilities.len() && *weight > 0.0 {
                    sums.add(
                        probabilities,
                        truth,
                        number.map_or(0.0, |own| own.mean - measured.values[target]),
                        *weight,
                    );
                }
            }
            writer.end_row();
        }
        Ok((writer, sums))
    }
}

impl Predictor {
    /// The frame's columns, followed by those of its predictions. Columns are matched by name, and a target's own is
    /// used only to score the predictions.
    pub fn predict_frame(
        &self,
        frame: &Frame,
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<(Frame, PredictionSummary)> {
        Frame::gather(|emit| predict_rows(self, &mut frame.rows(), options, unknown_as_missing, emit))
    }
}

/// Emits a header, and then each row followed by its predictions, in constant memory.
pub(crate) fn predict_rows<Sink: RowSink>(
    predictor: &Predictor,
    stream: &mut dyn RowSource,
    options: &TableOptions,
    unknown_as_missing: bool,
    emit: Emit<Sink>,
) -> Result<PredictionSummary> {
    let variables = predictor.variables();
    let coder = Coder::new(variables, stream, options, unknown_as_missing)?;
    let absent = coder
        .absent()
        .filter(|node| !predictor.targets.contains(node))
        .map(|node| variables[node].name.clone())
        .collect();
    let (mut summary, job) = (PredictionSummary { absent, ..Default::default() }, Job { predictor, coder });
    let mut header = Some(Sink::of_row(job.header(stream.header())));
    let threads = rayon::current_num_threads();
    let lanes: Vec<Mutex<Lane>> = (0..threads).map(|_| Mutex::default()).collect();
    let run = |chunk: &Chunk| {
        let lane = &lanes[rayon::current_thread_index().unwrap_or(0)];
        job.run(chunk, &mut lane.lock().unwrap_or_else(PoisonError::into_inner))
    };
    let chunks = threads * (COLUMNS_IN_HAND / stream.header().len().max(1)).clamp(1, 8);
    let [mut current, mut next] = [(); 2].map(|()| (0..chunks).map(|_| Chunk::default()).collect::<Vec<_>>());
    let (mut totals, mut finished) = (vec![ScoreSums::default(); predictor.targets.len()], Vec::new());
    let mut write = |finished: Vec<Result<Predicted<Sink>>>| {
        finished.into_iter().try_for_each(|result| {
            let (rows, sums) = result?;
            totals.iter_mut().zip(sums).for_each(|(total, sums)| total.merge(sums));
            header.take().into_iter().chain([rows]).try_for_each(&mut *emit)
        })
    };
    let (mut read, mut is_last) = (refill(&mut current, stream), false);
    while !is_last {
        is_last = !matches!(read, Ok(true));
        summary.rows += current.iter().map(|chunk| chunk.filled as u64).sum::<u64>();
        let earlier = std::mem::take(&mut finished);
        // This thread writes the rows before and reads the rows after, while the pool predicts.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| finished = current.par_iter().with_max_len(1).map(run).collect());
            let written = write(earlier);
            if !is_last && written.is_ok() {
                read = refill(&mut next, stream);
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

    summary.scores =
        predictor.targets.iter().zip(totals).filter_map(|(&target, sums)| sums.score(&variables[target])).collect();
    summary.unknown_cells = lanes.iter().map(|lane| lane.memory.unknown_cells).sum();
    summary.inference_error =
        lanes.iter().map(|lane| lane.worker.inference_error()).reduce(f64::max).filter(|&error| error > 0.0);
    Ok(summary)
}
