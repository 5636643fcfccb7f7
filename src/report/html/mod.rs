//! One self-contained page. Every piece of a user's text passes through `escaped`, and the script reads only numbers.

mod charts;
mod network;

use charts::{Chart, Pen, Series, heat_map};

use super::Results;
use super::figures::{counted, probability, significant};
use super::layout::Layout;
use super::page::{Block, Grid, escaped};
use super::picture::{Edge, Picture};
use super::results::Quantity;
use crate::error::Result;
use crate::posterior::Method;

/// The widest drawing of one model, in pixels, and the least scale at which its labels can be read.
const THUMBNAIL: (f64, f64) = (270.0, 260.0);
const LEAST_LABELLED_SCALE: f64 = 0.6;

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", escaped(text))
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<section>\n<h2>{}</h2>\n{body}</section>\n", escaped(title)) }
}

/// A table, with a column of ready-made `pictures` before its last.
fn table(grid: &Grid, pictures: &[String]) -> String {
    let classes: Vec<&str> =
        (0..grid.header.len()).map(|column| if grid.is_numeric(column) { " class=\"number\"" } else { "" }).collect();
    let row = |tag: &str, cells: &[String], picture: Option<&String>| {
        let text = |cell: &String| escaped(&cell.replace(" -> ", "\u{a0}→\u{a0}").replace(" -- ", "\u{a0}—\u{a0}"));
        let mut cells: Vec<String> =
            cells.iter().zip(&classes).map(|(cell, class)| format!("<{tag}{class}>{}</{tag}>", text(cell))).collect();
        if !pictures.is_empty() {
            cells.insert(cells.len() - 1, format!("<{tag}>{}</{tag}>", picture.map_or("", String::as_str)));
        }
        format!("<tr>{}</tr>\n", cells.concat())
    };
    let body: String =
        grid.rows.iter().enumerate().map(|(index, cells)| row("td", cells, pictures.get(index))).collect();
    format!(
        "<div class=\"scroll\"><table>\n<thead>{}</thead>\n<tbody>{body}</tbody></table></div>\n",
        row("th", &grid.header, None)
    )
}

fn blocks(blocks: &[Block]) -> String {
    let html = |block: &Block| match block {
        Block::Heading(text) => format!("<h3>{}</h3>\n", escaped(text)),
        Block::Paragraph(text) => paragraph(text),
        Block::Table(grid) => table(grid, &[]),
    };
    blocks.iter().map(html).collect()
}

impl Results<'_> {
    /// A page that needs no network and no other file.
    pub fn to_html(&self) -> Result<String> {
        self.page(&[])
    }

    pub(super) fn page(&self, checks: &[Block]) -> Result<String> {
        let posterior = &self.run.posterior;
        let is_ranked = posterior.method != Method::Best;
        let models: Vec<Picture> = self.models().iter().map(Picture::of_model).collect();
        let floor = if posterior.variables.len() > 60 {
            0.3
        } else if posterior.variables.len() > 12 {
            0.1
        } else {
            0.05
        };
        let main = if is_ranked { Picture::of_average(posterior, floor) } else { Picture::of_model(&self.models()[0]) };
        let layout = Layout::of(&main, &models);
        let files = self
            .run
            .table
            .iter()
            .flat_map(|table| &table.files)
            .map(|file| file.rsplit(['/', '\\']).next().unwrap_or(file));
        let title = escaped(&format!("Bayesian networks for {}", files.take(1).next().unwrap_or("a table")));
        let heat = is_ranked.then(|| format!("<p>Darker means more probable. Each arc runs from its row's variable to its column's.</p>\n<div class=\"scroll tall\">{}</div>\n", heat_map(posterior)));
        let sections = [
            section("Findings", &self.findings(&main)),
            section(
                if is_ranked { "The averaged network" } else { "The best network" },
                &network::html(posterior, &main, &layout, floor, self.deadline)?,
            ),
            section(&self.model_heading(), &self.ranked_html(models, &layout)),
            section(
                "Quantities",
                &self.quantities.iter().map(|quantity| self.quantity_html(quantity)).collect::<String>(),
            ),
            section("Arc probabilities", &heat.unwrap_or_default()),
            section("Convergence", &self.chains_html()),
            section("Checks of the model", &blocks(checks)),
            section(
                "How the table was read",
                &self
                    .run
                    .table
                    .iter()
                    .map(|read| paragraph(&read.summary()) + &table(&read.grid(), &[]))
                    .collect::<String>(),
            ),
            section("To reproduce this page", &self.provenance()),
        ];
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{}<script>\n{}</script>\n</body>\n</html>\n",
            include_str!("report.css"),
            sections.concat(),
            include_str!("report.js")
        ))
    }

    fn findings(&self, main: &Picture) -> String {
        let posterior = &self.run.posterior;
        let mut sentences: Vec<String> =
            self.quantities.iter().take(4).map(|quantity| self.quantity_sentence(quantity)).collect();
        let size = format!(
            "The table has {} and {}.",
            counted(posterior.rows, "row"),
            counted(posterior.variables.len() as u64, "variable")
        );
        if posterior.method == Method::Best {
            sentences.push(format!("{size} The best network has {}.", counted(main.edges.len() as u64, "link")));
        } else {
            let within = |range: std::ops::Range<f64>| {
                main.edges.iter().filter(move |edge| edge.probability.is_some_and(|share| range.contains(&share)))
            };
            let name = |edge: &Edge| {
                format!("{} with {}", posterior.variables[edge.from].name, posterior.variables[edge.to].name)
            };
            let clause = |range: std::ops::Range<f64>, standing: &str| {
                let names: Vec<String> = within(range).map(name).collect();
                let list = if names.len() <= 4 { format!(": {}", names.join("; ")) } else { String::new() };
                (!names.is_empty()).then(|| {
                    format!(
                        "{} {} {standing}{list}.",
                        counted(names.len() as u64, "link"),
                        if names.len() == 1 { "is" } else { "are" }
                    )
                })
            };
            let certain = clause(0.95..2.0, "nearly certain").unwrap_or("No link is nearly certain.".into());
            sentences.push(format!(
                "{size} {certain} {}",
                clause(0.5..0.95, "less sure, but more likely than not").unwrap_or_default()
            ));
            let best = &self.models()[0];
            let name = best.name().map(|name| format!(", '{name}',")).unwrap_or_default();
            sentences.push(match best.probability() {
                Some(share) if share >= 0.9 => format!("The best model{name} has probability {}, so the data leave little doubt about the graph.", probability(share)),
                Some(share) => format!("The best model{name} has probability {}, so answers should average over the models.", significant(share, 2)),
                None => "So many models are plausible that none has a probability large enough to measure. Rely on the links, not on one graph.".into(),
            });
        }
        let verdict = format!(
            "<p class=\"{}\">{}</p>\n",
            if posterior.convergence.converged { "verdict" } else { "verdict warning" },
            escaped(&posterior.verdict())
        );
        sentences.iter().chain(&self.notes).map(|sentence| paragraph(sentence)).collect::<String>() + &verdict
    }

    fn ranked_html(&self, models: Vec<Picture>, layout: &Layout) -> String {
        let scale = (THUMBNAIL.0 / layout.size.0).min(THUMBNAIL.1 / layout.size.1).min(0.8);
        // A small graph is worth a larger drawing if that keeps its labels.
        let scale = if scale > 0.45 { scale.max(LEAST_LABELLED_SCALE) } else { scale };
        let best = Picture::of_model(&self.models()[0]);
        let drawings: Vec<String> = models
            .into_iter()
            .map(|model| model.against(&best).svg(layout, scale, scale >= LEAST_LABELLED_SCALE))
            .collect();
        let mut grid = self.ranked(self.quantities.first(), true);
        if let Some(arcs) = grid.rows[0].last_mut().filter(|_| best.edges.len() > 16) {
            *arcs = counted(best.edges.len() as u64, "link");
        }
        let key = (drawings.len() > 1).then_some("A thick line is a link that the best model lacks or directs differently. A dotted line is one that only the best model has.");
        table(&grid, &drawings)
            + &key.map(paragraph).unwrap_or_default()
            + &paragraph(&self.window_text().replace("a -- b", "a\u{a0}—\u{a0}b"))
    }

    fn quantity_html(&self, quantity: &Quantity) -> String {
        let average = &quantity.average;
        let name = |(index, model): (usize, &crate::Model)| {
            let share = model.probability().map(|share| format!(" ({})", probability(share))).unwrap_or_default();
            model.name().map_or(format!("Model {}", index + 1), str::to_owned) + &share
        };
        let own = self.models().iter().enumerate().zip(&quantity.by_model).filter_map(|(model, answer)| {
            Some(Series {
                name: name(model),
                pen: Pen::Line(model.0),
                points: answer.as_ref().filter(|answer| !answer.density.is_empty())?.density.clone(),
            })
        });
        let series = [Series { name: "Averaged".into(), pen: Pen::Main, points: average.density.clone() }]
            .into_iter()
            .chain(own.take(5))
            .collect();
        let chart = (!average.density.is_empty())
            .then(|| Chart { x_title: &average.name, y_title: "Posterior density", has_y_ticks: false, series }.html());
        format!(
            "<h3>{}</h3>\n{}{}",
            escaped(&average.name),
            paragraph(&self.quantity_sentence(quantity)),
            chart.unwrap_or_default()
        )
    }

    fn chains_html(&self) -> String {
        let posterior = &self.run.posterior;
        let (chains, by_model) = (&posterior.chains, posterior.convergence.by_model);
        let chart = |x_title, y_title, pen: fn(usize) -> Pen, points: &dyn Fn(usize) -> Vec<(f64, f64)>| {
            let series: Vec<Series> = (0..chains.len().min(5))
                .map(|chain| Series { name: format!("Chain {}", chain + 1), pen: pen(chain), points: points(chain) })
                .collect();
            if series.iter().all(|series| series.points.is_empty()) {
                String::new()
            } else {
                Chart { x_title, y_title, has_y_ticks: true, series }.html()
            }
        };
        let trace = |chain: usize| {
            let trace = &chains[chain].trace;
            let every = trace.len().div_ceil(120).max(1);
            trace
                .iter()
                .enumerate()
                .step_by(every)
                .map(|(step, &value)| (100.0 * step as f64 / trace.len() as f64, value))
                .collect()
        };
        let agreement = |chain: usize| {
            posterior
                .arcs
                .iter()
                .zip(&chains[chain].arcs)
                .filter(|arc| arc.0.probability > 0.02)
                .map(|(arc, &own)| (arc.probability, own.into()))
                .collect()
        };
        let charts = chart(
            "Per cent of the run after warm-up",
            if by_model { "Best model's main direction" } else { "Log score" },
            Pen::Line,
            &trace,
        ) + &chart("Arc probability in all chains", "In one chain", Pen::Dots, &agreement);
        let help = if by_model {
            "The traces should overlap and show no trend."
        } else {
            "The traces should overlap and show no trend, and the points should lie along the diagonal."
        };
        paragraph(&posterior.verdict())
            + &if charts.is_empty() {
                charts
            } else {
                format!("<div class=\"charts\">{charts}</div>\n{}", paragraph(help))
            }
    }

    fn provenance(&self) -> String {
        let command = self
            .run
            .command
            .as_ref()
            .map(|command| format!("<pre>{} --report report.html</pre>\n", escaped(command)))
            .unwrap_or_default();
        command
            + &paragraph(&format!("Seed {}; manydags {}.", self.run.posterior.settings.seed, env!("CARGO_PKG_VERSION")))
    }
}
