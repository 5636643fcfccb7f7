//! One self-contained page. The templates escape every piece of text, and the script reads only numbers.

mod blocks;
mod charts;
mod findings;
mod intervals;
mod network;
mod provenance;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use blocks::{block, paragraph, table};
use charts::{Chart, Pen, Series, heat_map};
use provenance::without_folders;

use super::figures::{counted, probability};
use super::layout::Layout;
use super::page::{Block, legible};
use super::picture::Picture;
use super::results::{Quantity, Results};
use crate::error::Result;
use crate::posterior::Model;
use crate::spec::Method;

/// The widest drawing of one model, in pixels, and the least scale at which its labels can be read.
const THUMBNAIL: (f64, f64) = (270.0, 260.0);
const LEAST_LABELLED_SCALE: f64 = 0.6;

impl Results {
    /// A page that needs no network and no other file.
    pub fn to_html(&self) -> Result<String> {
        self.page(&[], None)
    }

    pub(super) fn page(&self, checks: &[Block], misfit: Option<String>) -> Result<String> {
        let posterior = &self.run.posterior;
        let is_ranked = posterior.method != Method::Best;
        let models: Vec<Picture> = self.models().iter().map(Picture::of_model).collect();
        let floor = match posterior.variables.len() {
            ..=12 => 0.05,
            13..=60 => 0.1,
            _ => 0.3,
        };
        let main = if is_ranked { Picture::of_average(posterior, floor) } else { Picture::of_model(&self.models()[0]) };
        let layout = Layout::of(&main, &models);
        let file =
            self.run.table.iter().flat_map(|table| &table.files).find_map(|file| file.rsplit(['/', '\\']).next());
        let title = legible(&format!("Bayesian networks for {}", file.unwrap_or("a table")));
        let stage = network::stage(posterior, &main, &layout, floor, self.deadline)?;
        let heat = html! { @if is_ranked {
            p { "Darker means more probable. Each arc runs from its row's variable to its column's." }
            (heat_map(posterior))
        } };
        let reading = html! { @if let Some(read) = &self.run.table { (paragraph(&without_folders(read).summary())) (table(&read.grid(), &[])) } };
        let provenance = html! {
            @if let Some(command) = self.command() { pre { (legible(&command)) } }
            p { "Seed " (posterior.settings.seed) "; manydags " (env!("CARGO_PKG_VERSION")) "." }
        };
        let sections = [
            ("Findings", self.findings(&main, misfit)),
            (if is_ranked { "The averaged network" } else { "The best network" }, stage),
            ("Links", html! { @if is_ranked { @for own in self.link_blocks() { (block(&own)) } } }),
            ("Models", self.ranked_html(models, &layout)),
            (
                "Quantities",
                html! { @for quantity in self.quantities.iter().filter(|own| own.average.strata.is_empty()) { (self.quantity_html(quantity)) } },
            ),
            ("Arc probabilities", heat),
            ("Convergence", self.chains_html()),
            ("Checks of the model", html! { @for check in checks { (block(check)) } }),
            ("How the table was read", reading),
            ("To reproduce this page", provenance),
        ];
        let sections = Vec::from_iter(sections.iter().filter(|(_, PreEscaped(body))| !body.is_empty()).zip(1..));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    h1 { (title) }
                    @for &((heading, body), number) in &sections {
                        section id={ "part-" (number) } { h2.unseen[number == 1] { (heading) } (body) } "\n"
                        @if number == 1 {
                            nav.screen aria-label="Contents" { @for ((heading, _), number) in &sections[1..] { a href={ "#part-" (number) } { (heading) } " " } }
                        }
                    }
                    script { (PreEscaped(include_str!("report.js"))) }
                }
            }
        };
        Ok(page.into_string() + "\n")
    }

    fn ranked_html(&self, models: Vec<Picture>, layout: &Layout) -> Markup {
        let scale = (THUMBNAIL.0 / layout.size.0).min(THUMBNAIL.1 / layout.size.1).min(0.8);
        // A small graph is worth a larger drawing if that keeps its labels.
        let scale = if scale > 0.45 { scale.max(LEAST_LABELLED_SCALE) } else { scale };
        let best = Picture::of_model(&self.models()[0]);
        let draw = |model: Picture| model.against(&best).svg(layout, scale, scale >= LEAST_LABELLED_SCALE);
        let drawings: Vec<Markup> = models.into_iter().map(draw).collect();
        let mut grid = self.ranked(self.quantities.first(), true);
        if let Some(arcs) = grid.rows[0].last_mut().filter(|_| best.edges.len() > 16) {
            *arcs = counted(best.edges.len() as u64, "link");
        }
        html! {
            h3 { (self.model_heading()) }
            @if let Some(own) = self.quantities.first() { p { "Mode, mean and SD are those of " (legible(&own.average.name)) "." } }
            (table(&grid, &drawings))
            @if drawings.len() > 1 {
                p {
                    "A thick line is a link that the best model lacks or directs differently. "
                    "A dotted line is one that only the best model has."
                }
            }
            (paragraph(&self.window_text().replace("a -- b", "a\u{a0}—\u{a0}b")))
        }
    }

    fn quantity_html(&self, quantity: &Quantity) -> Markup {
        let average = &quantity.average;
        let name = |index: usize, model: &Model| {
            let share = model.probability().map(|share| format!(" ({})", probability(share))).unwrap_or_default();
            model.name().map_or(format!("Model {}", index + 1), str::to_owned) + &share
        };
        let own = self.models().iter().enumerate().zip(&quantity.by_model).filter_map(|((index, model), answer)| {
            let points = answer.as_ref().filter(|answer| !answer.density.is_empty())?.density.clone();
            Some(Series { name: name(index, model), pen: Pen::Line(index), points })
        });
        let mut series = vec![Series { name: "Averaged".into(), pen: Pen::Main, points: average.density.clone() }];
        series.extend(own.take(5));
        let chart = Chart { x_title: &average.name, y_title: "Posterior density", has_y_ticks: false, series };
        html! {
            h3 { (legible(&average.name)) }
            (paragraph(&self.quantity_sentence(quantity)))
            @if !average.density.is_empty() { (chart.html()) }
        }
    }

    fn chains_html(&self) -> Markup {
        let posterior = &self.run.posterior;
        let (chains, by_model) = (&posterior.chains, posterior.convergence.by_model);
        let chart = |x_title, y_title, pen: fn(usize) -> Pen, points: &dyn Fn(usize) -> Vec<(f64, f64)>| {
            let of_chain =
                |chain| Series { name: format!("Chain {}", chain + 1), pen: pen(chain), points: points(chain) };
            let series: Vec<Series> = (0..chains.len().min(5)).map(of_chain).collect();
            let has_points = series.iter().any(|series| !series.points.is_empty());
            has_points.then(|| Chart { x_title, y_title, has_y_ticks: true, series }.html())
        };
        let trace = |chain: usize| {
            let trace = &chains[chain].trace;
            let steps = (0..trace.len()).step_by(trace.len().div_ceil(120).max(1));
            steps.map(|step| (100.0 * step as f64 / trace.len() as f64, trace[step])).collect()
        };
        let agreement = |chain: usize| {
            let pairs = posterior.arcs.iter().zip(&chains[chain].arcs).filter(|(arc, _)| arc.probability > 0.02);
            pairs.map(|(arc, &own)| (arc.probability, own.into())).collect()
        };
        let traced = if by_model { "Best model's main direction" } else { "Log score" };
        let traces = chart("Per cent of the run after warm-up", traced, Pen::Line, &trace);
        let dots = chart("Arc probability in all chains", "In one chain", Pen::Dots, &agreement);
        html! {
            (paragraph(&posterior.verdict()))
            @if let Some(traces) = traces {
                div.charts { (traces) @if let Some(dots) = &dots { (dots) } }
                p {
                    "The traces should overlap and show no trend"
                    @if dots.is_some() { ", and the points should lie along the diagonal" } "."
                }
            }
        }
    }
}
