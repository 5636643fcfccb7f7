//! A table as it was typed, and the variables made from its columns.

use rayon::prelude::*;

use super::cases::{Cases, Measured};
use super::coder::Coder;
use super::codes::is_index_name;
use super::column::{Reading, Wishes};
use super::dataset::Dataset;
use super::description::{Column, Description, Dialect, Kind};
use super::frame::Frame;
use super::gap::{GAP, MISSING, is_gap, state_value};
use super::missingness::notes_on_gaps;
use super::names::{find_name, mentions, quoted_list};
use super::numbers::Decimal;
use super::options::{Bins, TableOptions, named};
use super::raw::{Coding, Raw, RawColumn};
use super::records::{RowSource, column_name};
use super::survey::{add_experiments, sampling_weights};
use super::types::{Declared, declared, exposure};
use super::variable::{Variable, VariableKind, find_variable, in_display_order};
use super::{kinds, weights};
use crate::error::{Error, Result, Setting};

/// A table from files or from a [`Frame`]: its cells as typed, and the variables made from them.
pub struct Table {
    pub(crate) raw: Raw,
    /// Each line's count; 0 for a line that is not data.
    pub(crate) weights: Vec<u64>,
    /// For each variable by position.
    pub(crate) codings: Vec<Coding>,
    exposures: Vec<Coding>,
    dataset: Dataset,
    description: Description,
}

/// What the options say about each column.
fn wishes<'a>(options: &'a TableOptions, names: &[String], doubts_points: bool) -> Result<Vec<Wishes<'a>>> {
    let (dropped, kept) = (named(&options.drop, names, "drop")?, named(&options.keep, names, "keep")?);
    let plain = |column: usize| Wishes {
        drop: dropped.contains(&column),
        keep: kept.contains(&column),
        missing: options.missing_marks(names, column),
        decimal: options.decimal,
        doubts_points,
        ..Wishes::default()
    };
    let mut wishes: Vec<Wishes> = (0..names.len()).map(plain).collect();
    for (name, bins) in &options.bins {
        bins.check().map_err(|error| error.about("bins"))?;
        match (name, bins) {
            (None, Bins::Count(count)) => wishes.iter_mut().for_each(|wishes| wishes.default_bins = Some(*count)),
            _ => named(name, names, "bins")?.into_iter().for_each(|column| wishes[column].bins = Some(bins)),
        }
    }
    for Variable { name, states, .. } in options.declared.iter().filter(|variable| !variable.latent) {
        named([name], names, "variables")?.into_iter().for_each(|column| wishes[column].states = Some(states));
    }
    for entry in &options.types {
        let (columns, own) = declared(entry, names)?;
        columns
            .into_iter()
            .for_each(|column| (wishes[column].declared, wishes[column].keep) = (Some(own.clone()), true));
    }
    for column in named(&options.blank_as_state, names, "blank_as_state")? {
        (wishes[column].has_blank_state, wishes[column].keep) = (true, true);
    }
    for entry in &options.exposures {
        let (counts, denominator) = exposure(entry, names)?;
        for count in counts {
            let wishes = &mut wishes[count];
            (wishes.declared, wishes.keep, wishes.exposure) =
                (Some(Declared { kind: VariableKind::Count, order: None }), true, Some(denominator));
        }
        (wishes[denominator].is_exposure, wishes[denominator].drop) = (true, false);
    }
    for (own, name) in wishes.iter_mut().zip(names).filter(|_| !options.only_mentioned_in.is_empty()) {
        own.drop |= own.is_free() && !options.only_mentioned_in.iter().any(|text| mentions(text, name));
    }
    Ok(wishes)
}

/// Each line's count, and the decimal mark of the counts.
fn weigh(
    raw: &Raw,
    count_column: Option<usize>,
    wishes: &[Wishes],
    notes: &mut Vec<String>,
) -> Result<(Vec<u64>, Option<Decimal>)> {
    let (mut weights, mut decimal) = (weights::data_rows(raw, notes), None);
    let is_count = |&column: &usize| wishes[column].is_free() && weights::looks_like_counts(raw, column, &weights);
    if let Some(column) = count_column {
        (weights, decimal) = weights::counts(raw, &raw.columns[column], &weights, wishes[column].decimal)?;
    } else if let Some(column) = (0..wishes.len()).rfind(is_count) {
        let name = column_name((column, &raw.columns[column].name));
        let error = fault!(Input, "'{name}' looks like a count of each row").at(&raw.files[0]);
        let error = error.remedy("count_column", format!("'{name}' if it is"));
        return Err(error
            .remedy("keep", format!("'{name}' if it is a variable"))
            .remedy("weights", format!("'{name}' if it holds sampling weights")));
    }
    weights::check_totals(raw, &weights, count_column.is_some(), |column| wishes[column].is_free())?;
    if weights.iter().all(|&weight| weight == 0) {
        bail!(Input, "{}: it has no rows of data; add some below the header", raw.files[0]);
    }
    Ok((weights, decimal))
}

/// Adds the declared latent variables to those made from columns, of which there must be some.
fn add_latent(options: &TableOptions, variables: &mut Vec<Variable>, columns: &mut Vec<Column>) -> Result<()> {
    if variables.is_empty() {
        let fates = Vec::from_iter(columns.iter().take(6).map(|own| format!("'{}' is {}", own.name, own.kind.noun())));
        let error = fault!(Input, "no column can be a variable: {}", fates.join(", "));
        return Err(error
            .remedy("keep", "to name the columns to use")
            .remedy("separator", "if the cells are split wrongly"));
    }
    for latent in options.declared.iter().filter(|variable| variable.latent) {
        let (name, states) = (latent.name.clone(), latent.states.clone());
        if find_variable(variables, &name).is_ok() {
            let error = fault!(Settings, "'{name}' is declared latent, but it is a column").about("variables");
            return Err(error.naming(&name).remedy("drop", "to leave the column out, or rename one"));
        }
        columns.push(Column {
            name,
            kind: Kind::Latent,
            used: true,
            whole: false,
            states,
            distinct: 0,
            range: Vec::new(),
            reason: "declared".into(),
            missing: 0,
        });
        variables.push(latent.clone());
    }
    Ok(())
}

/// The rows as states or, if some variable is left whole, as values.
fn code(
    raw: &Raw,
    variables: &[Variable],
    codings: &[Coding],
    exposures: &[Vec<f64>],
    weights: &[u64],
) -> Result<Dataset> {
    let (variables, mut exposures) = (variables.to_vec(), exposures.to_vec());
    if variables.iter().any(|variable| variable.whole) {
        let values = |(variable, Coding { column, states, values }): (&Variable, &Coding)| match variable.whole {
            true => raw.columns[*column].mapped(values),
            false => raw.columns[*column].mapped(&Vec::from_iter(states.iter().map(|&state| state_value(state)))),
        };
        let mut columns = Vec::from_iter(variables.iter().zip(codings).map(values));
        columns.resize(variables.len(), vec![GAP; raw.rows]);
        exposures.resize(variables.len(), Vec::new());
        return Dataset::from_cases(variables, Cases { columns, exposures, weights: weights.to_vec() });
    }
    let codes = |Coding { column, states, .. }: &Coding| raw.columns[*column].mapped(states);
    let column = |position: usize| codings.get(position).map_or_else(|| vec![MISSING; raw.rows], codes).into();
    Dataset::from_codes(variables, column, weights)
}

impl Table {
    /// Makes a table from columns in memory, typing them as a file's would be.
    pub fn from_frame(frame: &Frame, options: &TableOptions) -> Result<Self> {
        Self::from_raw(Raw::read(&mut frame.rows())?, true, options, false, Vec::new())
    }

    pub(crate) fn from_raw(
        raw: Raw,
        has_header: bool,
        options: &TableOptions,
        doubts_points: bool,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let in_file = |error: Error| error.at(&raw.files[0]);
        let names: Vec<String> = raw.columns.iter().map(|column| &column.name).enumerate().map(column_name).collect();
        let mut wishes = wishes(options, &names, doubts_points).map_err(in_file)?;
        let only = |name: &Option<String>, setting| {
            named(name, &names, setting).map(|columns| columns.first().copied()).map_err(in_file)
        };
        let (weight_column, intervened) =
            (only(&options.weights, "weights")?, only(&options.intervened, "intervened")?);
        weight_column.iter().chain(&intervened).for_each(|&column| wishes[column].keep = true);
        let count_column = only(&options.count_column, "count_column")?;
        let (mut weights, count_decimal) = weigh(&raw, count_column, &wishes, &mut notes)?;
        let sampled = weight_column
            .map(|column| sampling_weights(&raw, &raw.columns[column], &weights, options.decimal))
            .transpose()?;
        // A row with no weight says nothing of the population.

        sampled.iter().for_each(|(fine, _)| {
            weights.iter_mut().zip(fine).for_each(|(count, &fine)| *count *= u64::from(fine > 0))
        });
        let read = |(index, column): (usize, &RawColumn)| {
            let is_unique = column.cells.len() + raw.blank.len() >= raw.rows;
            let is_unnamed_index = index == 0
                && column.name.is_empty()
                && (is_unique || names.len() > 1 && raw.columns[1..].iter().all(|other| !other.name.is_empty()));
            let skipped = |kind| Ok(Reading::new(kind, column.cells.len(), None));
            match index {
                _ if count_column == Some(index) => skipped(Kind::Count),
                _ if weight_column == Some(index) => skipped(Kind::Weight),
                _ if intervened == Some(index) => skipped(Kind::Intervened),
                _ if wishes[index].drop => skipped(Kind::Dropped),
                _ if wishes[index].is_free() && (is_unnamed_index || is_index_name(&column.name)) => {
                    skipped(Kind::Identifier).map(|own: Reading| own.because("an unnamed index"))
                }
                _ => kinds::read(column, &names[index], &weights, &wishes[index])
                    .map_err(|bad| raw.error_at(column, bad.code, &weights, bad.error)),
            }
        };
        let readings: Vec<Result<_>> = raw.columns.par_iter().enumerate().map(read).collect();
        let readings: Vec<Reading> = readings.into_iter().collect::<Result<_>>()?;

        let exposure_of =
            |column: usize| wishes[column].exposure.map(|own| raw.columns[own].mapped(&readings[own].values));
        let denominators: Vec<Vec<f64>> = (0..names.len())
            .filter(|&column| readings[column].variable.is_some())
            .map(|column| exposure_of(column).unwrap_or_default())
            .collect();
        let (mut variables, mut codings, mut exposures, mut columns) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (column, (reading, name)) in readings.into_iter().zip(names.clone()).enumerate() {
            let Reading { kind, mut variable, states, values, distinct, missing, merged, reason, note } = reading;
            let seen = || values.iter().copied().filter(|&value| !is_gap(value));
            let range = Vec::from_iter(seen().reduce(f64::min).into_iter().chain(seen().reduce(f64::max)));
            notes.extend(note);
            if let Some(variable) = &mut variable {
                variable.exposure = wishes[column].exposure.map(|own| names[own].clone());
                if !variable.whole {
                    variable.check_binnable().map_err(in_file)?;
                }
            }
            let whole = variable.as_ref().is_some_and(|variable| variable.whole);
            let note = |spellings: &Vec<String>| format!("In '{name}', {} are one state.", quoted_list(spellings, 4));
            notes.extend(merged.iter().take(3).map(note));
            match kind {
                Kind::Exposure => exposures.push(Coding { column, states, values }),
                _ => codings.extend(variable.is_some().then_some(Coding { column, states, values })),
            }
            let states = variable.as_ref().map(|variable| variable.states.clone()).unwrap_or_default();
            columns.push(Column {
                name,
                kind,
                used: variable.is_some(),
                whole,
                states,
                distinct,
                range,
                reason: reason.into(),
                missing,
            });
            variables.extend(variable);
        }
        add_latent(options, &mut variables, &mut columns).map_err(in_file)?;
        let table_of = |weights: &[u64]| code(&raw, &variables, &codings, &denominators, weights).map_err(in_file);
        let mut dataset = table_of(&weights)?;
        if let Some((fine, effective_rows)) = sampled {
            dataset = table_of(&fine)?.weighted(effective_rows, dataset.row_count(), dataset.missing_cells());
            notes.push(format!("The weights give an effective sample of {effective_rows:.0}."));
        }
        if let Some(column) = intervened {
            add_experiments(&mut dataset, &raw, &raw.columns[column], &weights, table_of)?;
        }
        let is_weight =
            |column: &usize| weights::looks_like_weights(&raw.columns[*column], &weights, dataset.weights().len());
        let doubt = |column: usize| {
            format!(
                "'{}' looks like sampling weights, which as counts would make every interval far too narrow; if so, use {}.",
                names[column],
                Setting("weights")
            )
        };
        notes.splice(0..0, count_column.filter(is_weight).map(doubt));
        let TableOptions { separator, encoding, sheet, .. } = options.clone();
        let dialect = Dialect { separator, encoding, has_header: Some(has_header), sheet, count_decimal };
        let (files, rows, missing_cells) = (raw.files.clone(), dataset.row_count(), dataset.missing_cells());
        notes.extend(notes_on_gaps(&dataset));
        let description = Description { files, rows, missing_cells, columns, notes, dialect };
        Ok(Self { raw, weights, codings, exposures, dataset, description })
    }

    /// New rows, read as the `variables` of a model. One that has no column gets a blank one.
    pub(crate) fn of_new_rows(
        variables: &[Variable],
        source: &mut dyn RowSource,
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<Self> {
        let coder = Coder::new(variables, source, options, unknown_as_missing)?;
        let mut raw = Raw::read(source)?;
        coder.absent().for_each(|node| raw.add_blank_column(&variables[node].name));
        let (weights, _) = weigh(
            &raw,
            coder.count_column,
            &Vec::from_iter(raw.columns.iter().map(|_| Wishes {
                keep: true,
                decimal: coder.count_decimal,
                ..Wishes::default()
            })),
            &mut Vec::new(),
        )?;
        let (codings, exposures) = coder.codings(&raw, &weights)?;
        let describe = |(index, column): (usize, &RawColumn)| {
            let coding = codings.iter().find(|own| own.column == index);
            let gaps = |own: &Coding| {
                column
                    .totals(&weights)
                    .iter()
                    .zip(&own.states)
                    .filter(|(_, state)| **state == MISSING)
                    .map(|(rows, _)| rows)
                    .sum()
            };
            let (name, used, missing) = (column.name.clone(), coding.is_some(), coding.map_or(0, gaps));
            let kind = if coder.count_column == Some(index) {
                Kind::Count
            } else if used {
                Kind::Category
            } else {
                Kind::Dropped
            };
            Column {
                name,
                kind,
                used,
                whole: false,
                states: Vec::new(),
                distinct: column.cells.len(),
                range: Vec::new(),
                reason: String::new(),
                missing,
            }
        };
        let (columns, observed) = (
            raw.columns.iter().enumerate().map(describe).collect(),
            in_display_order(variables).into_iter().filter(|own| !own.latent),
        );
        let dataset = code(&raw, &Vec::from_iter(observed.cloned()), &codings, &[], &weights)?;
        let dialect =
            Dialect { has_header: Some(options.usual.dialect.has_header != Some(false)), ..Dialect::default() };
        let description = Description {
            files: raw.files.clone(),
            rows: dataset.row_count(),
            missing_cells: dataset.missing_cells(),
            columns,
            notes: Vec::new(),
            dialect,
        };
        Ok(Self { raw, weights, codings, exposures, dataset, description })
    }

    /// The table with the chosen variables cut into their bins.
    pub(crate) fn binning(mut self, is_chosen: impl Fn(&Variable) -> bool) -> Result<Self> {
        self.dataset = self.dataset.binning(&is_chosen)?;
        let used = self.description.columns.iter_mut().filter(|column| column.used);
        used.zip(self.dataset.variables()).for_each(|(column, variable)| column.whole = variable.whole);

        Ok(self)
    }

    /// The value in a line, or the number of its state.
    pub(crate) fn value(&self, variable: &Variable, row: usize) -> f64 {
        let coding = self.codings.get(variable.position).filter(|_| variable.whole);
        coding.map_or_else(
            || state_value(self.state(variable, row)),
            |own| own.values[self.raw.columns[own.column].code(row)],
        )
    }

    /// The variables and their coded rows.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// How it was read.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// A line's values, for the table's variables and any latent ones that were added to them.
    pub(crate) fn measured(&self, variables: &[Variable], row: usize) -> Measured {
        let exposure = |variable: &Variable| {
            let coding = self.exposures.iter().find(|own| {
                variable.exposure.as_ref().is_some_and(|name| {
                    find_name(name, std::iter::once(self.description.columns[own.column].name.as_str())).is_some()
                })
            })?;
            Some(coding.values[self.raw.columns[coding.column].code(row)]).filter(|&value| !is_gap(value))
        };
        Measured {
            values: variables.iter().map(|variable| self.value(variable, row)).collect(),
            exposures: variables.iter().map(exposure).collect(),
        }
    }

    /// A line's states, for the table's variables and any latent ones that were added to them.
    pub(crate) fn states(&self, variables: &[Variable], row: usize) -> Vec<u16> {
        variables.iter().map(|variable| self.state(variable, row)).collect()
    }

    pub(crate) fn state(&self, variable: &Variable, row: usize) -> u16 {
        self.codings
            .get(variable.position)
            .map_or(MISSING, |Coding { column, states, .. }| states[self.raw.columns[*column].code(row)])
    }

    /// The lines that hold a row, whose [`Table::value`] for each of the table's variables is given.
    pub(crate) fn lines_with(&self, value: impl Fn(usize) -> f64) -> impl Iterator<Item = usize> {
        let variables = || self.dataset.variables.iter().enumerate();
        let is_it = move |&row: &usize| {
            variables().all(|(node, variable)| self.value(variable, row).total_cmp(&value(node)).is_eq())
        };
        (0..self.raw.rows).filter(|&row| self.weights[row] > 0).filter(is_it)
    }

    /// Adds what this table knows to an error from learning: the line of an impossible row, or the fate of a column.
    #[must_use]
    pub fn explain(&self, error: Error) -> Error {
        let columns = &self.description.columns;
        let subject = error.problem().and_then(|problem| problem.subject.as_deref());
        let column = subject.and_then(|name| find_name(name, columns.iter().map(|column| column.name.as_str())));
        if let Some(Column { name, kind, used: false, .. }) = column.map(|column| &columns[column]) {
            let error = fault!(Settings, "the column '{name}' was left out, as it is {}", kind.noun());
            return error.remedy("keep", format!("'{name}' to have it"));
        } else if let Error::Impossible { states, .. } = &error
            && let Some(row) = (0..self.raw.rows)
                .find(|&row| self.weights[row] > 0 && self.states(&self.dataset.variables, row) == *states)
        {
            return fault!(Input, "{error}").at(self.raw.locate(row));
        }
        error
    }
}
