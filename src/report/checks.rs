//! What `assess` prints.

use super::figures::{counted, exact, grouped, probability, significant};
use super::page::{Block, Format, Grid, Page};
use super::results::Results;
use crate::answers::{Assessment, FoldScore, Misfit, Outlier, Sensitivity, Shift};
use crate::error::Result;
use crate::posterior::Average;

const MOST_LISTED: usize = 15;

fn titled<'a>(
    title: String,
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> [Block; 2] {
    [Block::Heading(title), Block::Table(Grid { rows: rows.collect(), ..Grid::new(header) })]
}

fn average_name(average: Average) -> String {
    ["The whole posterior", "Occam's window", "The best model"][average as usize].into()
}

fn fold_blocks(scores: &[FoldScore]) -> Vec<Block> {
    let Some(first) = scores.first() else { return Vec::new() };
    let columns = if first.accuracy.is_some() { 5 } else { 2 };
    let row = |score: &FoldScore| {
        let figures =
            [Some(score.log_score), score.accuracy, score.log_loss, score.calibration_error].into_iter().flatten();
        [average_name(score.average)].into_iter().chain(figures.map(|figure| format!("{figure:.4}"))).collect()
    };
    let header = ["Averaged over", "Log score", "Accuracy", "Log loss", "Calibration error"];
    let mut blocks = Vec::from(titled(
        "Cross-validation, learning afresh in each fold".into(),
        header.into_iter().take(columns),
        scores.iter().map(row),
    ));
    blocks.extend(
        (first.unconverged_folds > 0).then(|| {
            Block::Paragraph(format!("NOT CONVERGED in {}.", counted(first.unconverged_folds as u64, "fold")))
        }),
    );
    let bins = first
        .calibration
        .iter()
        .map(|bin| vec![probability(bin.predicted), probability(bin.observed), grouped(bin.count as u64)]);
    blocks.extend(
        titled(
            "Calibration of the whole posterior's predictions".into(),
            ["Predicted", "Came true", "Predictions"],
            bins,
        )
        .into_iter()
        .filter(|_| columns > 2),
    );
    blocks
}

fn sensitivity_blocks(found: &Sensitivity) -> Vec<Block> {
    let row = |name: &str, figures: [String; 3]| [name.to_owned()].into_iter().chain(figures).collect();
    let quantities = found
        .quantities
        .iter()
        .map(|Shift { name, values }| row(&format!("Median of {name}"), values.map(|value| significant(value, 4))));
    let arcs = found
        .arcs
        .iter()
        .take(MOST_LISTED)
        .map(|Shift { name, values }| row(name, values.map(|value| probability(value.clamp(1e-9, 0.9999)))));
    let rows = quantities
        .chain([row("Expected number of arcs", found.arc_count.map(|count| format!("{:.1}", count.abs())))])
        .chain(arcs);
    let sizes = found.ess.map(|ess| format!("ess {ess}"));
    let mut blocks = Vec::from(titled(
        "Sensitivity to the prior".into(),
        [""].into_iter().chain(sizes.iter().map(String::as_str)),
        rows,
    ));
    let warning = if found.converged.contains(&false) { " NOT CONVERGED in at least one of these runs." } else { "" };
    blocks
        .push(Block::Paragraph(format!("Arcs whose probability moves by 0.1 or more: {}.{warning}", found.arcs.len())));
    blocks
}

impl Assessment {
    /// The checks as text, JSON, CSV or Markdown. CSV holds the surprising rows.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    /// The run's page, with these checks in it.
    pub fn to_html(&self, results: &Results) -> Result<String> {
        results.page(&self.blocks())
    }
}

fn lines(outlier: &Outlier) -> String {
    outlier.lines.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}

impl Page for Assessment {
    fn blocks(&self) -> Vec<Block> {
        let models = self.leave_one_out_by_model.iter().zip(1..).map(|(&score, rank)| (format!("Model {rank}"), score));
        let scores = [(average_name(Average::Posterior), self.leave_one_out)]
            .into_iter()
            .chain(models)
            .map(|(name, score)| vec![name, format!("{score:.5}")]);
        let mut blocks = Vec::from(titled(
            "Leave-one-out: the mean log probability of a row given the others (higher is better)".into(),
            ["Averaged over", "Log score"],
            scores,
        ));
        blocks.extend(fold_blocks(&self.cross_validation));
        let odd = |row: &Outlier| {
            vec![
                lines(row),
                format!("{:.2}", row.log_probability),
                format!("{}={}", row.variable, row.state),
                significant(row.probability, 2),
                row.expected.clone(),
            ]
        };
        blocks.extend(titled(
            "The most surprising rows".into(),
            ["Line", "Log probability", "Oddest cell", "Its probability", "Expected"],
            self.outliers.iter().map(odd),
        ));
        let checked = format!(
            "{}, against {} simulated tables of {}",
            counted(self.fit.pairs as u64, "pair"),
            self.fit.replicates,
            counted(self.fit.rows as u64, "row")
        );
        let misfit = |Misfit { pair: [a, b], z, cell, observed, expected }: &Misfit| {
            vec![
                format!("{a}={}, {b}={}", cell[0], cell[1]),
                grouped(*observed),
                format!("{expected:.1}"),
                format!("{z:.1}"),
            ]
        };
        match self.fit.misfits.len() {
            0 => blocks.push(Block::Paragraph(format!("No pair of columns fits badly ({checked})."))),
            count => blocks.extend(titled(
                format!("Pairs that fit badly: {count} of {checked}"),
                ["The pair's worst cell", "Observed", "Expected", "z"],
                self.fit.misfits.iter().take(MOST_LISTED).map(misfit),
            )),
        }
        blocks.extend(self.sensitivity.iter().flat_map(sensitivity_blocks));
        blocks
    }

    fn csv(&self) -> Grid {
        let row = |row: &Outlier| {
            vec![
                lines(row),
                exact(row.log_probability),
                row.variable.clone(),
                row.state.clone(),
                exact(row.probability),
                row.expected.clone(),
            ]
        };
        Grid {
            rows: self.outliers.iter().map(row).collect(),
            ..Grid::new(["lines", "log_probability", "variable", "state", "probability", "expected"])
        }
    }
}
