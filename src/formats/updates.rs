//! Streams new rows into a saved run.

use std::path::Path;

use super::Run;
use crate::dataset::Rows;
use crate::error::{Error, Result, find_name, quoted_list};
use crate::input::{Coder, Memory, TableOptions};
use crate::learn::{LEAST_EFFECTIVE_SAMPLE, Updater, resample_and_move};
use crate::monitor::Monitor;

/// About this many cells are held at a time.
const CHUNK_CELLS: usize = 8 << 20;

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
        let options = TableOptions { usual_count_column: self.count_column(), ..options.clone() };
        let (coder, mut stream) = Coder::open(variables, paths, &options, unknown_as_missing)?;
        // A column that the run has never seen may be counts, which must not pass for single rows.
        let known = || self.table.iter().flat_map(|table| &table.columns).map(|column| column.name.as_str());
        if let Some(name) = coder
            .unused(&stream.header)
            .find(|name| !coder.has_counts() && !name.is_empty() && find_name(name, known()).is_none())
        {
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

    /// The run after more rows, by one pass that reweights its draws. If the weights collapse it needs
    /// the `earlier` table, with which it resamples and moves the graphs; without that it refuses.
    pub fn update<P: AsRef<Path>>(
        &self,
        new: &[P],
        earlier: &[P],
        options: &TableOptions,
        unknown_as_missing: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (mut updater, mut kept) = (Updater::new(self.posterior.clone())?, Vec::new());
        let absent = self.stream(new, options, unknown_as_missing, |rows| {
            if !updater.has_collapsed() {
                updater.add(&rows)?;
            }
            kept.extend((!earlier.is_empty()).then_some(rows));
            if monitor.interrupted() {
                Err(Error::Interrupted)
            } else {
                Ok(!updater.has_collapsed() || !earlier.is_empty())
            }
        })?;
        if !absent.is_empty() {
            monitor.notice(&format!(
                "The new rows have no column for {}, so those cells count as missing.",
                quoted_list(&absent, 8)
            ));
        }
        let posterior = match updater.finish()? {
            Ok(posterior) if posterior.rows == self.posterior.rows => {
                return Err(Error::Input("the new table has no rows of data".into()));
            }
            Ok(posterior) => posterior,
            Err(size) => {
                let cause = match size.is_nan() {
                    true => "Too many of the new rows have gaps to reweight by them".into(),
                    false => format!(
                        "The weights collapse, to an effective sample of {size:.0} where {LEAST_EFFECTIVE_SAMPLE} is needed"
                    ),
                };
                if earlier.is_empty() {
                    return Err(Error::Query(format!(
                        "{cause}. Pass the run's own table with --earlier, so that its graphs can be moved, or learn again from all the rows"
                    )));
                }
                monitor.notice(&format!("{cause}, so the graphs are resampled and moved."));
                let mut seen = Vec::new();
                self.stream(earlier, options, false, |rows| {
                    seen.push(rows);
                    Ok(true)
                })?;
                let joined = |parts: Vec<Rows>| {
                    let (first, rest) =
                        parts.split_first().ok_or_else(|| Error::Input("a table has no rows of data".into()))?;
                    let mut all = first.clone();
                    rest.iter().for_each(|part| all.append(part));
                    Ok::<_, Error>(all)
                };
                resample_and_move(&self.posterior, joined(seen)?, &joined(kept)?, monitor)?
            }
        };
        let mut table = self.table.clone();
        if let Some(table) = &mut table {
            table.files.extend(new.iter().map(|path| crate::input::name_of(path.as_ref())));
            (table.rows, table.missing_cells) = (posterior.rows, posterior.missing_cells);
        }
        Ok(Self { command: None, table, posterior })
    }
}
