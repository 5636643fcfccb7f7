//! What `assess` prints.

use super::figures::{counted, exact, grouped, probability, significant};
use super::page::{Block, Format, Grid, Page};
use super::results::Results;
use crate::answers::{Assessment, FoldScore, Misfit, Outlier, Sensitivity, Shift};
use crate::error::Result;
use crate::posterior::Average;

const MOST_LISTED: usize = 15;

fn titled(title: &str, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Block> {
    let grid = Grid { rows: rows.collect(), ..Grid::new(header.iter().copied()) };
    vec![Block::Heading(title.into()), Block::Table(grid)]
}

fn average_name(average: Average) -> String {
    ["The whole posterior", "Occam's window", "The best model"][average as usize].into()
}

fn fold_blocks(scores: &[FoldScore]) -> Vec<Block> {
    let Some(first) = scores.first() else { return Vec::new() };
    let columns = if first.accuracy.is_some() { 5 } else { 2 };
    let row = |score: &FoldScore| {
        let figures = [Some(score.log_score), score.accuracy, score.log_loss, score.calibration_error];
        let figures = figures.into_iter().flatten().map(|figure| format!("{figure:.4}"));
        [average_name(score.average)].into_iter().chain(figures).collect()
    };
    let header = ["Averaged over", "Log score", "Accuracy", "Log loss", "Calibration error"];
    let title = "Cross-validation, learning afresh in each fold";
    let mut blocks = titled(title, &header[..columns], scores.iter().map(row));
    if first.unconverged_folds > 0 {
        blocks.push(Block::Paragraph(format!("NOT CONVERGED in {}.", counted(first.unconverged_folds as u64, "fold"))));
    }
    if first.accuracy.is_some() {
        let bins = first.calibration.iter();
        let rows =
            bins.map(|bin| vec![probability(bin.predicted), probability(bin.observed), grouped(bin.count as u64)]);
        let title = "Calibration of the whole posterior's predictions";
        blocks.extend(titled(title, &["Predicted", "Came true", "Predictions"], rows));
    }
    blocks
}

fn sensitivity_blocks(found: &Sensitivity) -> Vec<Block> {
    let row = |name: &str, figures: [String; 3]| [name.to_owned()].into_iter().chain(figures).collect();
    let median =
        |Shift { name, values }: &Shift| row(&format!("Median of {name}"), values.map(|own| significant(own, 4)));
    let arc = |Shift { name, values }: &Shift| row(name, values.map(|value| probability(value.clamp(1e-9, 0.9999))));
    let mut rows: Vec<Vec<String>> = found.quantities.iter().map(median).collect();
    rows.push(row("Expected number of arcs", found.arc_count.map(|count| format!("{:.1}", count.abs()))));
    rows.extend(found.arcs.iter().take(MOST_LISTED).map(arc));
    let [low, usual, high] = found.ess.map(|ess| format!("ess {ess}"));
    let mut blocks = titled("Sensitivity to the prior", &["", &low, &usual, &high], rows.into_iter());
    let warning = if found.converged.contains(&false) { " NOT CONVERGED in at least one of these runs." } else { "" };
    blocks
        .push(Block::Paragraph(format!("Arcs whose probability moves by 0.1 or more: {}.{warning}", found.arcs.len())));
    blocks
}

fn surprise_blocks(outliers: &[Outlier]) -> Vec<Block> {
    let row = |odd: &Outlier| {
        let (surprise, cell) = (format!("{:.2}", odd.log_probability), format!("{}={}", odd.variable, odd.state));
        vec![lines(odd), surprise, cell, significant(odd.probability, 2), odd.expected.clone()]
    };
    let header = ["Line", "Log probability", "Oddest cell", "Its probability", "Expected"];
    titled("The most surprising rows", &header, outliers.iter().map(row))
}

impl Assessment {
    /// The checks as text, JSON, CSV or Markdown. CSV holds the surprising rows.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    /// The run's page, with these checks in it.
    pub fn to_html(&self, results: &Results) -> Result<String> {
        let misfit = self.fit.misfits.first().map(|Misfit { pair: [a, b], .. }| format!("THE MODEL FITS BADLY: it does not reproduce {} of columns, the worst being {a} with {b}. See the checks below.", counted(self.fit.misfits.len() as u64, "pair")));
        results.page(&self.blocks(), misfit)
    }
}

fn lines(outlier: &Outlier) -> String {
    outlier.lines.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}

impl Page for Assessment {
    fn blocks(&self) -> Vec<Block> {
        let models = self.leave_one_out_by_model.iter().zip(1..).map(|(&score, rank)| (format!("Model {rank}"), score));
        let scores = [(average_name(Average::Posterior), self.leave_one_out)].into_iter().chain(models);
        let rows = scores.map(|(name, score)| vec![name, format!("{score:.5}")]);
        let title = "Leave-one-out: the mean log probability of a row given the others (higher is better)";
        let mut blocks = titled(title, &["Averaged over", "Log score"], rows);
        blocks.extend(fold_blocks(&self.cross_validation));
        blocks.extend(surprise_blocks(&self.outliers));
        let (pairs, rows) = (counted(self.fit.pairs as u64, "pair"), counted(self.fit.rows as u64, "row"));
        let checked = format!("{pairs}, against {} simulated tables of {rows}", self.fit.replicates);
        let misfit = |Misfit { pair: [a, b], z, cell, observed, expected }: &Misfit| {
            let cell = format!("{a}={}, {b}={}", cell[0], cell[1]);
            vec![cell, grouped(*observed), format!("{expected:.1}"), format!("{z:.1}")]
        };
        let header = ["The pair's worst cell", "Observed", "Expected", "z"];
        let rows = self.fit.misfits.iter().take(MOST_LISTED).map(misfit);
        match self.fit.misfits.len() {
            0 => blocks.push(Block::Paragraph(format!("No pair of columns fits badly ({checked})."))),
            count => blocks.extend(titled(&format!("Pairs that fit badly: {count} of {checked}"), &header, rows)),
        }
        blocks.extend(self.sensitivity.iter().flat_map(sensitivity_blocks));
        blocks
    }

    fn csv(&self) -> Grid {
        let row = |odd: &Outlier| {
            let [variable, state, expected] = [&odd.variable, &odd.state, &odd.expected].map(String::clone);
            vec![lines(odd), exact(odd.log_probability), variable, state, exact(odd.probability), expected]
        };
        let header = ["lines", "log_probability", "variable", "state", "probability", "expected"];
        Grid { rows: self.outliers.iter().map(row).collect(), ..Grid::new(header) }
    }
}
