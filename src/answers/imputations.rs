//! Writes a table back with its gaps filled: once with the most probable values, or many times at random.

use rand::RngExt;
use rayon::prelude::*;

use super::ensemble::Ensemble;
use super::fill::Drawn;
use crate::data::{
    Coding, Decimal, Emit, Frame, Kind, MISSING, RowSink, Table, Variable, display_order, parse_censored,
};
use crate::error::Result;
use crate::math::{argmax, stream};
use crate::monitor::Deadline;

const CHUNK: usize = 256;
/// Under a time limit, this many rows show how long the others will take.
const TRIAL_ROWS: usize = 300;
/// The cells in rows with gaps, times the networks that fill them; and roughly how many a core gets through.
const MOST_CELLS_READ: f64 = 2e7;
const CELLS_A_SECOND: f64 = 2.5e7;
/// The most rows that multiple imputation writes, once counts are expanded.
const MOST_ROWS_WRITTEN: f64 = 1e9;

/// What [`impute`] writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImputeOptions {
    /// Add a column with the probability of each filled value.
    pub probabilities: bool,
    /// Write this many proper imputations after the original, in the long layout of R's mice.
    pub draws: Option<usize>,
    /// The time for finding the most probable values. If it is short, they are averaged over fewer networks.
    pub seconds: Option<f64>,
}

/// What [`impute`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImputationSummary {
    /// Where a row's gaps are too entangled for exact inference, a bound on the standard error from sampling them.
    pub inference_error: Option<f64>,
}

/// For each state of a column: its cells as (code, running weight), in order of value. A bin is filled
/// with one of the measurements seen in it, so that the column stays numeric.
struct Donors {
    column: usize,
    node: usize,
    by_state: Vec<Vec<(usize, u64)>>,
}

struct Writer<'a> {
    table: &'a Table,
    variables: &'a [Variable],
    donors: Vec<Donors>,
}

impl<'a> Writer<'a> {
    fn new(table: &'a Table, variables: &'a [Variable]) -> Self {
        let donors = |(node, Coding { column, states, .. }): (usize, &Coding)| {
            let (raw, mut by_state) = (&table.raw.columns[*column], vec![Vec::new(); variables[node].states.len()]);
            let totals = raw.totals(&table.weights);
            let decimal = variables[node].decimal.unwrap_or(Decimal::Point);
            let value = |label| decimal.read(label).or_else(|| parse_censored(label)).unwrap_or(0.0);
            let codes = (0..states.len()).filter(|&code| states[code] != MISSING);
            let mut cells: Vec<(f64, usize)> = codes.map(|code| (value(raw.label(code)), code)).collect();
            cells.sort_by(|a, b| a.0.total_cmp(&b.0).then(raw.cells[a.1].cmp(&raw.cells[b.1])));
            for (_, code) in cells {
                let donors: &mut Vec<(usize, u64)> = &mut by_state[usize::from(states[code])];
                donors.push((code, donors.last().map_or(0, |last| last.1) + totals[code]));
            }
            Donors { column: *column, node, by_state }
        };
        let with_gaps = display_order(variables).into_iter().zip(&table.codings).filter(|(node, _)| {
            (0..table.raw.rows).any(|row| table.weights[row] > 0 && table.state(&variables[*node], row) == MISSING)
        });
        Self { table, variables, donors: with_gaps.map(donors).collect() }
    }

    /// Writes a line's cells. `fill` gives a gap's state and a point in [0, 1) among that state's donors.
    fn cells(
        &self,
        writer: &mut impl RowSink,
        row: usize,
        states: &[u16],
        is_expanded: bool,
        mut fill: impl FnMut(usize) -> Option<(usize, f64)>,
    ) {
        let mut donors = self.donors.iter().peekable();
        let columns = self.table.raw.columns.iter().zip(&self.table.description().columns);
        for (index, (column, described)) in columns.enumerate() {
            let own = donors.next_if(|donors| donors.column == index);
            let gap = own.filter(|donors| states[donors.node] == MISSING && self.table.weights[row] > 0);
            let Some(Donors { node, by_state, .. }) = gap else {
                let is_one = is_expanded && described.kind == Kind::Count;
                writer.typed(if is_one { b"1" } else { column.cells[column.code(row)].as_bytes() });
                continue;
            };
            match fill(*node).map(|(state, point)| (state, &by_state[state], point)) {
                None => writer.label("NA"),
                Some((state, donors, _)) if donors.is_empty() => writer.label(&self.variables[*node].states[state]),
                Some((_, donors, point)) => {
                    let wanted = (point * donors[donors.len() - 1].1 as f64) as u64;
                    let (code, _) = donors[donors.partition_point(|&(_, end)| end <= wanted).min(donors.len() - 1)];
                    writer.typed(column.cells[code].as_bytes());
                }
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.table.raw.columns.iter().map(|column| column.name.clone())
    }

    /// As many networks as can fill the table within the limits.
    fn networks(&self, ensemble: &Ensemble, seconds: Option<f64>) -> Result<Drawn> {
        let (table, variables, rows) = (self.table, self.variables, self.table.raw.rows);
        let lacks = |row: usize, donors: &Donors| table.state(&variables[donors.node], row) == MISSING;
        let lines_with_gaps = (0..rows).filter(|&row| self.donors.iter().any(|donors| lacks(row, donors))).count();
        let cells = seconds.map_or(MOST_CELLS_READ, |seconds| MOST_CELLS_READ.min(CELLS_A_SECOND * seconds));
        let count = cells as usize / (variables.len() * lines_with_gaps.max(500));
        let mut drawn = ensemble.for_filling(count.clamp(40, 4000))?;
        if seconds.is_some() {
            let trial = (0..rows).step_by(rows.div_ceil(TRIAL_ROWS)).map(|row| table.states(variables, row));
            drawn.fit_into(ensemble.deadline, trial, rows as f64 / rayon::current_num_threads() as f64);
        }
        Ok(drawn)
    }

    fn most_probable<Sink: RowSink>(
        &self,
        ensemble: &Ensemble,
        options: &ImputeOptions,
        has_header: bool,
        emit: Emit<Sink>,
    ) -> Result<f64> {
        let (table, scored) = (self.table, if options.probabilities { &self.donors[..] } else { &[] });
        let extra = scored.iter().map(|donors| format!("{}_probability", self.variables[donors.node].name));
        if has_header || options.probabilities {
            emit(Sink::of_row(self.names().chain(extra)))?;
        }
        let drawn = self.networks(ensemble, options.seconds)?;
        let text = |rows: &[usize]| {
            let (mut writer, mut filler) = (Sink::default(), drawn.filler());
            for &row in rows {
                let states = table.states(self.variables, row);
                let has_gaps =
                    table.weights[row] > 0 && self.donors.iter().any(|donors| states[donors.node] == MISSING);
                let marginals = if has_gaps { filler.marginals(&states) } else { vec![Vec::new(); states.len()] };
                let likeliest = |node: usize| Some((argmax(marginals[node].iter().copied()), 0.5));
                self.cells(&mut writer, row, &states, false, likeliest);
                for donors in scored {
                    match marginals[donors.node].iter().copied().reduce(f64::max) {
                        Some(probability) => writer.number((probability * 1e4).round() / 1e4),
                        None => writer.label(""),
                    }
                }
                writer.end_row();
            }
            (writer, filler.inference_error())
        };
        let has_counts = table.description().columns.iter().any(|column| column.kind == Kind::Count);
        let is_listed = |row: usize| has_counts && table.raw.blank.binary_search(&row).is_err();
        let rows: Vec<usize> = (0..table.raw.rows).filter(|&row| table.weights[row] > 0 || is_listed(row)).collect();
        let mut largest_error = 0.0f64;
        for rows in rows.chunks(64 * CHUNK) {
            for (rows, error) in rows.par_chunks(CHUNK).map(text).collect::<Vec<_>>() {
                emit(rows)?;
                largest_error = largest_error.max(error);
            }
        }
        Ok(largest_error)
    }

    fn multiple<Sink: RowSink>(&self, ensemble: &Ensemble, draws: usize, emit: Emit<Sink>) -> Result<f64> {
        let (table, written) = (self.table, (draws as f64 + 1.0) * self.table.dataset().row_count() as f64);
        if draws == 0 || draws > 10_000 || written > MOST_ROWS_WRITTEN {
            let error = fault!(TooLarge, "must be from 1 to 10000, and write at most {MOST_ROWS_WRITTEN} rows in all");
            return Err(error.about("draws"));
        }
        emit(Sink::of_row([".imp".into(), ".id".into()].into_iter().chain(self.names())))?;
        let mut largest_error = 0.0f64;
        for (draw, drawn) in std::iter::once(None).chain(ensemble.one_by_one(draws).map(Some)).enumerate() {
            let drawn = drawn.transpose()?;
            let mut filler = drawn.as_ref().map(Drawn::filler);
            let (mut random, mut writer) = (stream(ensemble.seed, "imputations", draw as u64), Sink::default());
            let rows = (0..table.raw.rows).flat_map(|row| std::iter::repeat_n(row, table.weights[row] as usize));
            for (row, id) in rows.zip(1u64..) {
                let states = table.states(self.variables, row);
                let filled = filler.as_mut().map(|filler| filler.complete(&states, 0, &mut random));
                [draw as f64, id as f64].into_iter().for_each(|number| writer.number(number));
                let fill = |node: usize| Some((filled.as_ref()?[node].into(), random.random()));
                self.cells(&mut writer, row, &states, true, fill);
                writer.end_row();
                if id % 4096 == 0 {
                    emit(std::mem::take(&mut writer))?;
                }
            }
            emit(writer)?;
            largest_error = filler.iter().map(|filler| filler.inference_error()).fold(largest_error, f64::max);
        }
        Ok(largest_error)
    }
}

/// The table that the `ensemble` was learned from, with its gaps filled and every other cell as it was typed.
pub fn impute(table: &Table, ensemble: &Ensemble, options: &ImputeOptions) -> Result<(Frame, ImputationSummary)> {
    Frame::gather(|emit| impute_rows(table, ensemble, options, true, emit))
}

pub(crate) fn impute_rows<Sink: RowSink>(
    table: &Table,
    ensemble: &Ensemble,
    options: &ImputeOptions,
    has_header: bool,
    emit: Emit<Sink>,
) -> Result<ImputationSummary> {
    let (variables, data) = (ensemble.variables(), table.dataset());
    let mut own = display_order(variables).into_iter().map(|node| &variables[node]);
    if !own
        .by_ref()
        .take(data.variables.len())
        .map(Variable::in_bins)
        .eq(data.variables().into_iter().map(Variable::in_bins))
        || own.any(|added| !added.latent)
    {
        bail!(Settings, "the networks were not learned from this table");
    }
    let (writer, ensemble) = (Writer::new(table, variables), &ensemble.clone().until(Deadline::after(options.seconds)));
    let error = match options.draws {
        Some(draws) => writer.multiple(ensemble, draws, emit)?,
        None => writer.most_probable(ensemble, options, has_header, emit)?,
    };
    Ok(ImputationSummary { inference_error: (error > 0.0).then_some(error) })
}
