//! The score of one graph.

use super::figures::exact;
use super::page::{Block, Format, Grid, Page};
use crate::posterior::DagScore;

impl DagScore {
    /// The score, family by family.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    /// What to tell the user if the chains have not converged.
    pub fn warning(&self) -> Option<String> {
        (!self.converged).then(|| "NOT CONVERGED: the chains that sum out the missing cells disagree, so the total may be off by more than its error. Leave out the emptiest columns.".into())
    }

    fn grid(&self, header: [&str; 4], bound: &str, figure: impl Fn(Option<f64>) -> String) -> Grid {
        let mut grid = Grid::new(header);
        let families = self.families.iter().map(|family| {
            vec![
                family.variable.clone(),
                figure(family.log_marginal_likelihood),
                figure(Some(family.log_prior)),
                family.parents.join(", "),
            ]
        });
        grid.rows = families
            .chain([vec![
                "Total".into(),
                figure(Some(self.log_marginal_likelihood)),
                figure(Some(self.log_prior)),
                String::new(),
            ]])
            .collect();
        if self.families.iter().any(|family| family.log_variational_bound.is_some()) {
            let bounds = self.families.iter().map(|family| family.log_variational_bound).chain([None]);
            grid.header.insert(2, bound.into());
            grid.rows.iter_mut().zip(bounds).for_each(|(row, bound)| row.insert(2, figure(bound)));
        }
        grid
    }
}

impl Page for DagScore {
    fn blocks(&self) -> Vec<Block> {
        let grid =
            self.grid(["Variable", "Log marginal likelihood", "Log prior", "Parents"], "Variational bound", |value| {
                value.map(|value| format!("{value:.6}")).unwrap_or_default()
            });
        let note = format!(
            "The missing cells are summed out by Monte Carlo, with a standard error of {:.3} in the total.",
            self.error
        );
        self.warning()
            .map(Block::Paragraph)
            .into_iter()
            .chain([Block::Table(grid)])
            .chain((self.error > 0.0).then_some(Block::Paragraph(note)))
            .collect()
    }

    fn csv(&self) -> Grid {
        self.grid(["variable", "log_marginal_likelihood", "log_prior", "parents"], "log_variational_bound", exact)
    }
}
