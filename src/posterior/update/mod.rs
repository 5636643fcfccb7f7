//! Takes new rows into a saved run.

mod contradiction;
mod particles;
mod reweight;

pub use reweight::LEAST_EFFECTIVE_SAMPLE;
use reweight::{Refusal, Updater, learn_again};

use super::run::Run;
use crate::data::{Cases, Coder, Frame, Memory, RowSource, Rows, TableOptions, quoted_list};
use crate::error::{Error, Result};
use crate::monitor::Monitor;

/// About this many cells are held at a time.
const CHUNK_CELLS: usize = 4 << 20;

impl Run {
    /// Reads a table in chunks, for as long as `take` asks for more. Returns the variables that it lacks.
    fn stream(
        &self,
        source: &mut dyn RowSource,
        options: &TableOptions,
        unknown_as_missing: bool,
        cases: &mut Cases,
        mut take: impl FnMut(Rows, &mut Cases) -> Result<bool>,
    ) -> Result<Vec<&str>> {
        let variables = &self.posterior.variables;
        let options = TableOptions { usual: self.table_options().usual, ..options.clone() };
        let coder = Coder::new(variables, source, &options, unknown_as_missing)?;
        // A column that the run has never seen may be counts, which must not pass for single rows.
        if let Some(name) = coder.strangers.first().filter(|_| !coder.has_counts()) {
            let error = fault!(Input, "the run has no column '{name}'").at(&source.files()[0]);
            let error = error.remedy("count_column", format!("'{name}' if it counts the rows"));
            return Err(error.remedy("drop", format!("'{name}'")));
        }
        let (mut memory, mut lines) = (Memory::default(), 4096);
        std::mem::swap(&mut memory.cases, cases);
        while let Some(rows) = coder.chunk(source, &mut memory, lines)?
            && take(rows, &mut memory.cases)?
        {
            lines = (4 * lines).min(CHUNK_CELLS / variables.len());
        }
        *cases = memory.cases;
        Ok(coder.absent().map(|node| variables[node].name.as_str()).collect())
    }

    fn explain(&self, refusal: Refusal) -> Error {
        let name = |node: usize| &self.posterior.variables[node].name;
        let cause = match refusal {
            Refusal::Collapsed(size) => format!(
                "The weights collapse, to an effective sample of {size:.0} where {LEAST_EFFECTIVE_SAMPLE} is needed"
            ),
            Refusal::TooManyGaps => "Too many of the new rows have gaps to reweight by them".into(),
            Refusal::GapsInRegressions => {
                "The new rows have gaps, and regressions cannot take those in one pass".into()
            }
            Refusal::TooManyUpdates => {
                "Updates have already added more than a quarter to the rows on which the graphs were drawn".into()
            }
            Refusal::Contradicted(a, b) => format!(
                "The new rows contradict the run's graphs on how '{}' depends on '{}', and reweighting cannot reach a graph that was not drawn",
                name(b),
                name(a)
            ),
        };
        fault!(Query, "{cause}").remedy("earlier", "with the run's own table, or learn again from all the rows")
    }

    /// The run after more rows. With the `earlier` table, which must be exactly the rows that it has seen, it learns
    /// again on them all. Without, one pass reweights its draws, and it refuses if those cannot give the answer.
    pub fn update_frame(
        &self,
        new: &Frame,
        earlier: Option<&Frame>,
        options: &TableOptions,
        unknown_as_missing: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        self.update_from(new.rows(), earlier.map(Frame::rows), options, unknown_as_missing, monitor)
    }

    pub(crate) fn update_from<Source: RowSource>(
        &self,
        mut new: Source,
        earlier: Option<Source>,
        options: &TableOptions,
        unknown_as_missing: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (mut updater, mut refusal, mut cases) = (Updater::new(&self.posterior)?, None, Cases::default());

        let (mut kept, mut added) = (Rows::none(&self.posterior.variables), 0);
        let absent = self.stream(&mut new, options, unknown_as_missing, &mut cases, |rows, cases| {
            added += rows.total();
            if earlier.is_none() {
                refusal = updater.add(&rows, std::mem::take(cases))?;
            } else {
                kept.append(&rows);
            }
            if monitor.interrupted() { Err(Error::Interrupted) } else { Ok(refusal.is_none()) }
        })?;
        if added == 0 {
            bail!(Input, "the new table has no rows of data");
        } else if !absent.is_empty() {
            let absent = quoted_list(&absent, 8);
            monitor.notice(&format!("The new rows have no column for {absent}, so those cells count as missing."));
        }
        let posterior = if let Some(mut earlier) = earlier {
            let mut seen = Rows::none(&self.posterior.variables);
            self.stream(&mut earlier, options, unknown_as_missing, &mut cases, |rows, _| {
                seen.append(&rows);
                Ok(true)
            })?;
            learn_again(&self.posterior, seen, &kept, &cases, monitor)?
        } else {
            let outcome = if let Some(refusal) = refusal { Err(refusal) } else { updater.finish()? };
            outcome.map_err(|refusal| self.explain(refusal))?
        };
        let mut table = self.table.clone();
        if let Some(table) = &mut table {
            table.files.extend(new.files());

            (table.rows, table.missing_cells) = (posterior.rows, posterior.missing_cells);
        }
        Ok(Self { command: None, table, posterior })
    }
}
