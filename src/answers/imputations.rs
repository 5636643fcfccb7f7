//! Writes a table back with its gaps filled: once with the best single values, or many times at random.

use rand::RngExt;
use rayon::prelude::*;

use super::ensemble::Ensemble;
use super::fill::Drawn;
use super::sampled::{GapPosterior, SampledFiller};
use crate::data::{
    Coding, Decimal, Emit, Frame, Kind, MISSING, RowSink, Table, Variable, VariableKind, display_order, format_number,
    in_display_order, is_gap, parse_censored, parse_number, without_unit,
};
use crate::error::Result;
use crate::family::{Case, Schema};
use crate::math::{argmax, dot, stream};
use crate::monitor::Deadline;

const CHUNK: usize = 256;
/// Under a time limit, this many rows show how long the others will take.
const TRIAL_ROWS: usize = 300;
/// The cells in rows with gaps, times the networks that fill them; and roughly how many a core gets through.
const MOST_CELLS_READ: f64 = 2e7;
const CELLS_A_SECOND: f64 = 2.5e7;
/// The most rows that multiple imputation writes, once counts are expanded.
const MOST_ROWS_WRITTEN: f64 = 1e9;
/// The share of its distance beyond the values seen that a drawn value keeps. In simulations it leaves pooled curves unbiased.
const SHARE_BEYOND: f64 = 0.6;

/// What [`impute`] writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImputeOptions {
    /// Add a column with the probability of each filled state, or the standard deviation of each filled number.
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
    /// The columns that are no variables and so keep their blanks, each with the number of those.
    pub unfilled: Vec<(String, u64)>,
}

/// For each state of a column: its cells as (code, running weight), in order of value. A bin is filled
/// with one of the measurements seen in it, so that the column stays numeric.
struct Donors {
    column: usize,
    node: usize,
    by_state: Vec<Vec<(usize, u64)>>,
    /// The least and the greatest value where several rows have it, which marks a floor or a ceiling; otherwise infinite.
    bounds: [f64; 2],
}

#[derive(Clone, Copy)]
enum Fill {
    /// With a point in [0, 1) among that state's donors.
    State(usize, f64),
    Number(f64),
}

/// What fills the rows: exact inference in tables, or chains where families may be regressions.
enum Fillers {
    Tables(Drawn),
    Sampled(SampledFiller),
}

struct Writer<'a> {
    table: &'a Table,
    schema: &'a Schema,
    variables: &'a [Variable],
    donors: Vec<Donors>,
    /// For each column that is a variable.
    owners: Vec<Option<(&'a Variable, &'a Coding)>>,
}

impl<'a> Writer<'a> {
    fn new(table: &'a Table, schema: &'a Schema) -> Self {
        let (variables, mut owners) = (&schema.variables, vec![None; table.raw.columns.len()]);
        in_display_order(variables)
            .into_iter()
            .zip(&table.codings)
            .for_each(|own @ (_, coding)| owners[coding.column] = Some(own));
        let donors = |(node, Coding { column, states, .. }): (usize, &Coding)| {
            let (raw, mut by_state) = (&table.raw.columns[*column], vec![Vec::new(); variables[node].states.len()]);
            let totals = raw.totals(&table.weights);
            let decimal = variables[node].decimal.unwrap_or(Decimal::Point);
            let value = |label| {
                let number = without_unit(label, variables[node].unit.as_deref());
                decimal.read(number).or_else(|| parse_censored(number)).unwrap_or(0.0)
            };
            let codes = (0..states.len()).filter(|&code| states[code] != MISSING);
            let mut cells: Vec<(f64, usize)> = codes.map(|code| (value(raw.label(code)), code)).collect();
            cells.sort_by(|a, b| a.0.total_cmp(&b.0).then(raw.cells[a.1].cmp(&raw.cells[b.1])));
            let bound = |end: Option<&(f64, usize)>, open: f64| {
                end.filter(|(_, code)| totals[*code] > 1).map_or(open, |end| end.0)
            };
            let bounds = [bound(cells.first(), f64::NEG_INFINITY), bound(cells.last(), f64::INFINITY)];
            for (_, code) in cells {
                let donors: &mut Vec<(usize, u64)> = &mut by_state[usize::from(states[code])];
                donors.push((code, donors.last().map_or(0, |last| last.1) + totals[code]));
            }
            Donors { column: *column, node, by_state, bounds }
        };
        let with_gaps = display_order(variables).into_iter().zip(&table.codings).filter(|(node, _)| {
            (0..table.raw.rows).any(|row| table.weights[row] > 0 && table.state(&variables[*node], row) == MISSING)
        });
        let mut donors = Vec::from_iter(with_gaps.map(donors));
        donors.sort_by_key(|own| own.column);
        Self { table, schema, variables, donors, owners }
    }

    /// A state, as the table spells it. A bin is filled with the donor at this `point` in [0, 1).
    fn write_state(
        &self,
        writer: &mut impl RowSink,
        Donors { column, node, by_state, .. }: &Donors,
        state: usize,
        point: f64,
        is_long: bool,
    ) {
        let (donors, variable) = (&by_state[state], &self.variables[*node]);
        let Some(&(_, total)) = donors.last() else {
            return writer.label(if variable.has_blank_state { "" } else { &variable.states[state] });
        };
        let (code, _) =
            donors[donors.partition_point(|&(_, end)| end <= (point * total as f64) as u64).min(donors.len() - 1)];
        self.write_seen(writer, *column, code, is_long);
    }

    /// A cell as it was typed or, in the long layout, in the one spelling that other programs will read alike.
    fn write_seen(&self, writer: &mut impl RowSink, column: usize, code: usize, is_long: bool) {
        let Some((variable, coding)) = self.owners[column].filter(|_| is_long) else {
            return writer.typed(self.table.raw.columns[column].cells[code].as_bytes());
        };
        let state = variable.states.get(usize::from(coding.states[code]));
        match coding.values.get(code).copied().filter(|&value| !is_gap(value)) {
            Some(value) => writer.number(value),
            None => writer.label(state.map_or("NA", String::as_str)),
        }
    }

    /// Writes a line's cells, with what `fill` gives for each gap.
    fn cells(&self, writer: &mut impl RowSink, row: usize, is_long: bool, mut fill: impl FnMut(usize) -> Option<Fill>) {
        let mut donors = self.donors.iter().peekable();
        for (index, (column, described)) in
            self.table.raw.columns.iter().zip(&self.table.description().columns).enumerate()
        {
            let gap = donors.next_if(|donors| donors.column == index).filter(|donors| self.lacks(row, donors));
            match gap.map(|donors| (donors, fill(donors.node))) {
                None if is_long && described.kind == Kind::Count => writer.number(1.0),
                None => self.write_seen(writer, index, column.code(row), is_long),
                Some((_, None)) => writer.label("NA"),
                Some((donors, Some(Fill::State(state, point)))) => {
                    self.write_state(writer, donors, state, point, is_long)
                }
                Some((donors, Some(Fill::Number(value))))
                    if !is_long && self.variables[donors.node].decimal == Some(Decimal::Comma) =>
                {
                    writer.typed(format_number(value).replace('.', ",").as_bytes())
                }
                Some((_, Some(Fill::Number(value)))) => writer.number(value),
            }
        }
    }

    fn lacks(&self, row: usize, donors: &Donors) -> bool {
        self.table.weights[row] > 0 && self.table.state(&self.variables[donors.node], row) == MISSING
    }

    fn gaps_in(&self, row: usize) -> usize {
        self.donors.iter().filter(|donors| self.lacks(row, donors)).count()
    }

    /// A value as its column would record it.
    fn number(&self, node: usize, value: f64) -> Fill {
        let numeric = self.schema.numeric(node).filter(|_| self.variables[node].kind == VariableKind::Measurement);
        Fill::Number(numeric.map_or(value.round(), |numeric| numeric.recorded_in_range(value)))
    }

    /// A drawn value may pass those seen, as the rows with gaps may hold the extremes. Cutting it off would
    /// steepen a curve. Leaving it would flatten one, since curves stay level out there, so it goes part of the way.
    fn drawn_number(&self, node: usize, value: f64) -> Fill {
        let bounds = self.donors.iter().find(|own| own.node == node).map(|own| own.bounds);
        match self.schema.numeric(node).zip(bounds).filter(|_| self.variables[node].kind == VariableKind::Measurement) {
            Some((numeric, [least, most])) => {
                let inside = numeric.recorded_in_range(value);
                Fill::Number(numeric.recorded(inside + SHARE_BEYOND * (value - inside)).max(least).min(most))
            }
            _ => self.number(node, value),
        }
    }

    /// The best single value, and its probability or its standard deviation. An ordinal takes the state nearest its mean.
    fn best(&self, node: usize, posterior: &GapPosterior) -> Option<(Fill, f64)> {
        match posterior {
            GapPosterior::Observed => None,
            GapPosterior::Number { mean, square } => Some((
                self.number(node, *mean),
                parse_number(&format!("{:.3e}", (square - mean * mean).max(0.0).sqrt()))?,
            )),
            GapPosterior::States(shares) => {
                let levels = self.schema.encodings.get(node).map_or(&[][..], |encoding| &encoding.levels);
                let mean = dot(levels, shares);
                let state = if levels.is_empty() {
                    argmax(shares.iter().copied())
                } else {
                    argmax(levels.iter().map(|level| -(level - mean).abs()))
                };
                Some((Fill::State(state, 0.5), (shares[state] * 1e4).round() / 1e4))
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.table.raw.columns.iter().map(|column| column.name.clone())
    }

    /// As many networks as can fill the table within the limits.
    fn fillers(&self, ensemble: &Ensemble, seconds: Option<f64>) -> Result<Fillers> {
        let (table, variables, rows) = (self.table, self.variables, self.table.raw.rows);
        if ensemble.has_regressions() {
            return Ok(Fillers::Sampled(ensemble.sampled_filler((0..rows).map(|row| self.gaps_in(row)).sum())?));
        }
        let lines_with_gaps = (0..rows).filter(|&row| self.gaps_in(row) > 0).count();
        let cells = seconds.map_or(MOST_CELLS_READ, |seconds| MOST_CELLS_READ.min(CELLS_A_SECOND * seconds));
        let count = cells as usize / (variables.len() * lines_with_gaps.max(500));
        let mut drawn = ensemble.for_filling(count.clamp(40, 4000))?;
        if seconds.is_some() {
            let trial = (0..rows).step_by(rows.div_ceil(TRIAL_ROWS)).map(|row| table.states(variables, row));
            drawn.fit_into(ensemble.deadline, trial, rows as f64 / rayon::current_num_threads() as f64);
        }
        Ok(Fillers::Tables(drawn))
    }

    fn most_probable<Sink: RowSink>(
        &self,
        ensemble: &Ensemble,
        options: &ImputeOptions,
        has_header: bool,
        emit: Emit<Sink>,
    ) -> Result<f64> {
        let (table, scored) = (self.table, if options.probabilities { &self.donors[..] } else { &[] });
        let extra = scored
            .iter()
            .map(|donors| &self.variables[donors.node])
            .map(|own| format!("{}_{}", own.name, if own.whole { "sd" } else { "probability" }));
        if has_header || options.probabilities {
            emit(Sink::of_row(self.names().chain(extra)))?;
        }
        let fillers = self.fillers(ensemble, options.seconds)?;
        let text = |rows: &[usize]| {
            let (mut writer, mut filler, mut case) = (Sink::default(), None, Case::new(self.schema));
            for &row in rows {
                let posteriors = match &fillers {
                    _ if self.gaps_in(row) == 0 => Vec::new(),
                    Fillers::Sampled(sampled) => sampled.posteriors(&table.measured(self.variables, row), &mut case),
                    Fillers::Tables(drawn) => {
                        let marginals =
                            filler.get_or_insert_with(|| drawn.filler()).marginals(&table.states(self.variables, row));
                        marginals
                            .into_iter()
                            .map(
                                |shares| {
                                    if shares.is_empty() {
                                        GapPosterior::Observed
                                    } else {
                                        GapPosterior::States(shares)
                                    }
                                },
                            )
                            .collect()
                    }
                };
                let best = |node: usize| self.best(node, posteriors.get(node)?);
                self.cells(&mut writer, row, false, |node| best(node).map(|(fill, _)| fill));
                for donors in scored {
                    match best(donors.node) {
                        Some((_, figure)) => writer.number(figure),
                        None => writer.label(""),
                    }
                }
                writer.end_row();
            }
            (writer, filler.map_or(0.0, |filler| filler.inference_error()))
        };
        let has_counts = table.description().columns.iter().any(|column| column.kind == Kind::Count);
        let is_listed = |row: usize| has_counts && table.raw.blank.binary_search(&row).is_err();
        let rows: Vec<usize> = (0..table.raw.rows).filter(|&row| table.weights[row] > 0 || is_listed(row)).collect();
        let mut largest_error = 0.0f64;
        for rows in rows.chunks(64 * CHUNK) {
            for (rows, error) in rows
                .par_chunks(if ensemble.has_regressions() { CHUNK / 16 } else { CHUNK })
                .map(text)
                .collect::<Vec<_>>()
            {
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
        let (mut tables, network, mut case) =
            (ensemble.one_by_one(draws), ensemble.network_drawer(draws), Case::new(self.schema));
        for draw in 0..=draws {
            let network = (draw > 0 && ensemble.has_regressions()).then(|| network(draw - 1)).transpose()?;
            let drawn = (draw > 0 && network.is_none()).then(|| tables.next()).flatten().transpose()?;
            let mut filler = drawn.as_ref().map(Drawn::filler);
            let (mut random, mut writer) = (stream(ensemble.seed, "imputations", draw as u64), Sink::default());
            let rows = (0..table.raw.rows).flat_map(|row| std::iter::repeat_n(row, table.weights[row] as usize));
            for (row, id) in rows.zip(1u64..) {
                let filled =
                    filler.as_mut().map(|filler| filler.complete(&table.states(self.variables, row), 0, &mut random));
                network
                    .iter()
                    .filter(|_| self.gaps_in(row) > 0)
                    .for_each(|network| network.complete(&table.measured(self.variables, row), &mut case, &mut random));
                [draw as f64, id as f64].into_iter().for_each(|number| writer.number(number));
                let fill = |node: usize| match &network {
                    Some(_) if self.variables[node].whole => Some(self.drawn_number(node, case.values[node])),
                    Some(_) => Some(Fill::State(case.values[node] as usize, random.random())),
                    None => Some(Fill::State(filled.as_ref()?[node].into(), random.random())),
                };
                self.cells(&mut writer, row, true, fill);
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

/// The table with its gaps filled, and every other cell as it was typed. It is the table that the `ensemble` was learned
/// from, or new rows that were read for the same variables.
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
    let (writer, ensemble) =
        (Writer::new(table, ensemble.schema()), &ensemble.clone().until(Deadline::after(options.seconds)));
    let error = match options.draws {
        Some(draws) => writer.multiple(ensemble, draws, emit)?,
        None => writer.most_probable(ensemble, options, has_header, emit)?,
    };
    let unfilled = table.description().columns.iter().filter(|column| !column.used && column.missing > 0);
    Ok(ImputationSummary {
        inference_error: (error > 0.0).then_some(error),
        unfilled: unfilled.map(|column| (column.name.clone(), column.missing)).collect(),
    })
}
