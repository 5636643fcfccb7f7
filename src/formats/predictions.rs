//! Streams a table through a predictor, keeping every row and column.

use std::path::Path;

use csv::ByteRecord;
use rayon::prelude::*;

use super::{Output, RowWriter};
use crate::average::{Predictor, Worker};
use crate::dataset::{MISSING, Variable, display_order, is_missing_label};
use crate::error::{Error, Result, find_name, quoted_list};
use crate::input::{Cell, CellMap, Decimal, Place, RowStream, TableOptions, as_text, cell, is_marked, lone_number};
use crate::math::argmax;

/// The rows that a thread takes at a time, and the distinct cells that it remembers for each column.
const CHUNK: usize = 1024;
const MOST_REMEMBERED: usize = 4096;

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

/// A variable's column in the input.
struct Source<'a> {
    node: usize,
    column: usize,
    variable: &'a Variable,
    marks: Vec<String>,
    decimal: Option<Decimal>,
}

impl Source<'_> {
    fn code(&self, text: &[u8]) -> Result<u16, String> {
        let label = cell::label(as_text(text));
        if let Some(state) = self.variable.states.iter().position(|state| state == label) {
            return Ok(state as u16);
        } else if is_missing_label(label)
            || is_marked(label, &self.marks)
            || (label == "." && !self.variable.cuts.is_empty())
        {
            return Ok(MISSING);
        }
        let plain = lone_number(label, self.decimal)?.map(|value| value.to_string());
        let by_value = plain.and_then(|plain| self.variable.find_state(&plain));
        let state = by_value.map_or_else(|| self.variable.state(label), Ok);
        state
            .map(|state| state as u16)
            .map_err(|error| format!("{error} To take new labels as missing, pass --unknown-as-missing"))
    }
}

/// One thread's rows and memory.
#[derive(Default)]
struct Lane {
    records: Vec<(Place, ByteRecord)>,
    filled: usize,
    worker: Worker,
    codes: Vec<CellMap<u16>>,
    unknown_cells: u64,
}

struct Job<'a> {
    predictor: &'a Predictor<'a>,
    sources: Vec<Source<'a>>,
    count_column: Option<usize>,
    unknown_as_missing: bool,
    files: Vec<String>,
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

    fn read_row(&self, lane: &mut Lane, index: usize, row: &mut [u16]) -> Result<()> {
        let (place, record) = &lane.records[index];
        row.fill(MISSING);
        for (source, known) in self.sources.iter().zip(&mut lane.codes) {
            let cell @ Cell { text, .. } = Cell::of(record, source.column);
            if let Some(code) = known.get(cell) {
                row[source.node] = code;
                continue;
            }
            row[source.node] = match source.code(text) {
                Ok(code) if known.len() < MOST_REMEMBERED => known.insert(cell, code),
                Ok(code) => code,
                Err(_)
                    if self.unknown_as_missing && lone_number(cell::label(as_text(text)), source.decimal).is_ok() =>
                {
                    lane.unknown_cells += 1;
                    MISSING
                }
                Err(message) => {
                    return Err(Error::Input(format!(
                        "{}, column '{}': {message}",
                        self.locate(place),
                        source.variable.name
                    )));
                }
            };
        }
        Ok(())
    }

    fn locate(&self, place: &Place) -> String {
        format!("{}, line {}", self.files[place.part], place.line)
    }

    /// The text of a lane's rows, and each target's sums of [weight, log loss, hits].
    fn run(&self, lane: &mut Lane) -> Result<(Vec<u8>, Vec<[f64; 3]>)> {
        let Predictor { variables, targets, .. } = self.predictor;
        let (mut writer, mut sums) = (RowWriter::new(), vec![[0.0; 3]; targets.len()]);
        let (mut row, mut truths) = (vec![MISSING; variables.len()], Vec::new());
        lane.codes.resize_with(self.sources.len(), CellMap::default);
        for index in 0..lane.filled {
            self.read_row(lane, index, &mut row)?;
            truths.clear();
            truths.extend(targets.iter().map(|&target| usize::from(row[target])));
            let (place, record) = &lane.records[index];
            let fail = |message: &str| Error::Query(format!("{}: {message}", self.locate(place)));
            let count = |column: usize| {
                lone_number(cell::label(as_text(&record[column])), self.sources[0].decimal)
                    .ok()
                    .flatten()
                    .filter(|count| *count >= 0.0)
            };
            let weight = self
                .count_column
                .map_or(Some(1.0), count)
                .ok_or_else(|| fail("the count must be a number, 0 or more"))?;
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
    let (variables, order) = (predictor.variables, display_order(predictor.variables));
    let names: Vec<String> = order.iter().map(|&node| variables[node].name.clone()).collect();
    let mut stream = RowStream::open(paths, options, names.clone())?;
    let header = stream.header.clone();
    let dropped = crate::input::named(&options.drop, &header, "--drop")?;
    let source = |&node: &usize| {
        let variable = &variables[node];
        let column =
            find_name(&variable.name, header.iter().map(String::as_str)).filter(|column| !dropped.contains(column))?;
        Some(Source {
            node,
            column,
            variable,
            marks: [variable.missing.clone(), options.missing_marks(&header, column)].concat(),
            decimal: options.decimal,
        })
    };
    let sources: Vec<Source> = order.iter().filter_map(source).collect();
    let is_twice = |name: &&String| header.iter().filter(|other| other == name).count() > 1;
    if let Some(name) = sources.iter().map(|source| &header[source.column]).find(is_twice) {
        return Err(Error::Input(format!("{}: two columns are named '{name}'; rename one", stream.file(0))));
    } else if sources.is_empty() {
        return Err(Error::Input(format!(
            "{}: none of its columns is a variable of the model; it has {}, and the model has {}",
            stream.file(0),
            quoted_list(&header, 6),
            quoted_list(&names, 6)
        )));
    }
    let is_absent = |&&node: &&usize| {
        !variables[node].latent
            && !predictor.targets.contains(&node)
            && sources.iter().all(|source| source.node != node)
    };
    let mut summary = PredictionSummary {
        absent: order.iter().filter(is_absent).map(|&node| variables[node].name.clone()).collect(),
        ..Default::default()
    };
    let count_column = crate::input::named(&options.count_column, &header, "--count-column")?.first().copied();
    let job = Job { predictor, sources, count_column, unknown_as_missing, files: stream.files() };
    let mut first_bytes = job.header(&header);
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
    summary.unknown_cells = lanes.iter().map(|lane| lane.unknown_cells).sum();
    summary.inference_error =
        lanes.iter().map(|lane| lane.worker.inference_error()).reduce(f64::max).filter(|&error| error > 0.0);
    Ok(summary)
}
