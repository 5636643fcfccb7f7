//! Streams new rows into a saved run.

use std::path::Path;

use super::Run;
use crate::dataset::Rows;
use crate::error::{Error, Result, quoted_list};
use crate::input::{Coder, Memory, TableOptions};
use crate::learn::{LEAST_EFFECTIVE_SAMPLE, Refusal, Updater, learn_again};
use crate::monitor::Monitor;

/// About this many cells are held at a time.
const CHUNK_CELLS: usize = 4 << 20;

impl Run {
    /// Reads a table in chunks, for as long as `take` asks for more. Returns the variables that it lacks.
    fn stream(
        &self,
        paths: &[impl AsRef<Path>],
        options: &TableOptions,
        unknown_as_missing: bool,
        mut take: impl FnMut(Rows) -> Result<bool>,
    ) -> Result<Vec<&str>> {
        let variables = &self.posterior.variables;
        let options = TableOptions { usual: self.table_options().usual, ..options.clone() };
        let (coder, mut stream) = Coder::open(variables, paths, &options, unknown_as_missing)?;
        // A column that the run has never seen may be counts, which must not pass for single rows.
        if let Some(name) = coder.strangers.first().filter(|_| !coder.has_counts()) {
            return Err(Error::Input(format!(
                "{}: the run has no column '{name}'; pass --count-column '{name}' if it counts the rows, or else --drop '{name}'",
                stream.file(0)
            )));
        }
        let (mut memory, mut lines) = (Memory::default(), 4096);
        while let Some(rows) = coder.chunk(&mut stream, &mut memory, lines)?
            && take(rows)?
        {
            lines = (4 * lines).min(CHUNK_CELLS / variables.len());
        }
        Ok(coder.absent().map(|node| variables[node].name.as_str()).collect())
    }

    fn explain(&self, refusal: Refusal) -> Error {
        let name = |node: usize| &self.posterior.variables[node].name;
        let cause = match refusal {
            Refusal::Collapsed(size) => format!(
                "The weights collapse, to an effective sample of {size:.0} where {LEAST_EFFECTIVE_SAMPLE} is needed"
            ),
            Refusal::TooManyGaps => "Too many of the new rows have gaps to reweight by them".into(),
            Refusal::TooManyUpdates => {
                "Updates have already added more than a quarter to the rows on which the graphs were drawn".into()
            }
            Refusal::Contradicted(a, b) => format!(
                "The new rows contradict the run's graphs on how '{}' depends on '{}', and reweighting cannot reach a graph that was not drawn",
                name(b),
                name(a)
            ),
        };
        Error::Query(format!("{cause}. Pass the run's own table with --earlier, or learn again from all the rows"))
    }

    /// The run after more rows. With the `earlier` table, which must be exactly the rows that it has seen, it learns
    /// again on them all. Without, one pass reweights its draws, and it refuses if those cannot give the answer.
    pub fn update<P: AsRef<Path>>(
        &self,
        new: &[P],
        earlier: &[P],
        options: &TableOptions,
        unknown_as_missing: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (mut updater, mut refusal) = (Updater::new(&self.posterior)?, None);
        let (mut kept, mut added) = (Rows::none(&self.posterior.variables), 0);
        let absent = self.stream(new, options, unknown_as_missing, |rows| {
            added += rows.total();
            if earlier.is_empty() {
                refusal = updater.add(&rows)?;
            } else {
                kept.append(&rows);
            }
            if monitor.interrupted() { Err(Error::Interrupted) } else { Ok(refusal.is_none()) }
        })?;
        if added == 0 {
            return Err(Error::Input("the new table has no rows of data".into()));
        } else if !absent.is_empty() {
            monitor.notice(&format!(
                "The new rows have no column for {}, so those cells count as missing.",
                quoted_list(&absent, 8)
            ));
        }
        let posterior = if earlier.is_empty() {
            refusal
                .map_or_else(|| updater.finish(), |refusal| Ok(Err(refusal)))?
                .map_err(|refusal| self.explain(refusal))?
        } else {
            let mut seen = Rows::none(&self.posterior.variables);
            self.stream(earlier, options, unknown_as_missing, |rows| {
                seen.append(&rows);
                Ok(true)
            })?;
            learn_again(&self.posterior, seen, &kept, monitor)?
        };
        let mut table = self.table.clone();
        if let Some(table) = &mut table {
            table.files.extend(new.iter().map(|path| crate::input::name_of(path.as_ref())));
            (table.rows, table.missing_cells) = (posterior.rows, posterior.missing_cells);
        }
        Ok(Self { command: None, table, posterior })
    }
}
