//! Line charts, scatter plots and the heat map, as inline SVG.

use maud::{Markup, html};

use crate::posterior::Posterior;
use crate::report::figures::probability;
use crate::report::layout::text_width;
use crate::report::names::short_names;
use crate::report::page::legible;
use crate::report::svg::tenths;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 260.0;
/// Okabe and Ito's colours, each with its own dashes so that colour is never the only cue.
const STYLES: [(&str, &str); 5] =
    [("#0072b2", "7 3"), ("#d55e00", "2 3"), ("#009e73", "10 3 2 3"), ("#b0568c", "none"), ("#a87700", "4 6")];

const MARKS: [&str; 5] =
    ["m-3 0h6m-3-3v6", "m-2.5-2.5l5 5m0-5l-5 5", "m-2.5-2.5h5v5h-5z", "m0-3l3 5h-6z", "m0-3l3 3l-3 3l-3-3z"];

#[derive(Clone, Copy)]
pub(super) enum Pen {
    Main,
    Line(usize),
    Dots(usize),
}

pub(super) struct Series {
    pub name: String,
    pub pen: Pen,
    pub points: Vec<(f64, f64)>,
}

pub(super) struct Chart<'a> {
    pub x_title: &'a str,
    pub y_title: &'a str,
    pub has_y_ticks: bool,
    pub series: Vec<Series>,
}

impl Pen {
    fn draw(self, points: impl Iterator<Item = (f64, f64)>) -> Markup {
        let ((colour, dashes), width) = match self {
            Self::Main => (("#1b242d", "none"), 2.8),
            Self::Line(index) | Self::Dots(index) => (STYLES[index % STYLES.len()], 1.4),
        };
        html! {
            @if let Self::Dots(index) = self {
                path d={ @for (x, y) in points { (format!("M{x:.1} {y:.1}{}", MARKS[index % MARKS.len()])) } }
                    fill="none" stroke=(colour) {}
            } @else {
                polyline points={ @for (x, y) in points { (format!("{x:.1},{y:.1} ")) } }
                    fill="none" stroke=(colour) stroke-width=(width) stroke-dasharray=(dashes) {}
            }
        }
    }
}

/// Round values within a range, with their labels.
pub(super) fn ticks((low, high): (f64, f64)) -> Vec<(f64, String)> {
    let unit = 10f64.powf(((high - low) / 6.0).log10().floor());
    let steps = [1.0, 2.0, 5.0, 10.0].map(|multiple| multiple * unit);
    let step = steps.into_iter().find(|step| (high - low) / step <= 6.0).unwrap_or(high - low);
    let (is_tiny, decimals) = (step < 1e-6 && high.abs() < 1e-4, (-step.log10().floor()).max(0.0) as usize);
    let label = |value: f64| if is_tiny { format!("{value:.1e}") } else { format!("{:.decimals$}", value + 0.0) };
    let values = (0..8).map(|index| ((low / step).ceil() + f64::from(index)) * step);
    values.filter(|&value| value <= high + 1e-9 * step).map(|value| (value, label(value))).collect()
}

/// The least and the greatest value, at least a little apart.
pub(super) fn range(values: Vec<f64>) -> (f64, f64) {
    let (low, high) = values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
    if high > low { (low, high) } else { (low - 0.5, low + 0.5) }
}

impl Chart<'_> {
    pub fn html(&self) -> Markup {
        let (xs, ys) = self.series.iter().flat_map(|series| series.points.iter().copied()).unzip();
        let (xs @ (x_low, x_high), ys @ (y_low, y_high)) = (range(xs), range(ys));
        let y_ticks = if self.has_y_ticks { ticks(ys) } else { Vec::new() };
        let left = 30.0 + y_ticks.iter().map(|(_, label)| 12.0 * text_width(label)).fold(0.0, f64::max);
        let (right, top, bottom) = (WIDTH - 24.0, 10.0, HEIGHT - 42.0);
        let across = |x: f64| left + (x - x_low) / (x_high - x_low) * (right - left);
        let down = |y: f64| bottom - (y - y_low) / (y_high - y_low) * (bottom - top);
        html! {
            figure.chart {
                svg role="img" aria-label={ (legible(self.y_title)) " against " (legible(self.x_title)) } viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } font-size="12" text-anchor="middle" {
                    @for (x, label) in ticks(xs) {
                        path.grid d=(format!("M{:.1} {top}V{bottom}", across(x))) {}
                        text x=(tenths(across(x))) y=(bottom + 16.0) { (label) }
                    }
                    @for (y, label) in y_ticks {
                        path.grid d=(format!("M{left:.1} {:.1}H{right}", down(y))) {}
                        text x=(tenths(left - 6.0)) y=(tenths(down(y) + 4.0)) text-anchor="end" { (label) }
                    }
                    path d=(format!("M{left:.1} {bottom}H{right}")) stroke="#55616e" {}
                    text x=(tenths(left.midpoint(right))) y=(HEIGHT - 6.0) { (legible(self.x_title)) }
                    text transform={ "translate(13 " (f64::midpoint(top, bottom)) ") rotate(-90)" } { (legible(self.y_title)) }
                    @for Series { pen, points, .. } in self.series.iter().rev() {
                        (pen.draw(points.iter().map(|&(x, y)| (across(x), down(y)))))
                    }
                }
                ul.key {
                    @for Series { name, pen, .. } in self.series.iter().filter(|own| !own.name.is_empty()).take(8) {
                        @let xs = if matches!(pen, Pen::Dots(_)) { vec![15.0] } else { vec![0.0, 30.0] };
                        li { svg aria-hidden="true" width="30" height="12" { (pen.draw(xs.into_iter().map(|x| (x, 6.0)))) } (legible(name)) }
                    }
                }
            }
        }
    }
}

/// Arc probabilities, with a row for each parent and a column for each child. The names stay in sight as it scrolls.
pub(super) fn heat_map(posterior: &Posterior) -> Markup {
    let (variables, count) = (&posterior.variables, posterior.variables.len() as f64);
    let cell = (640.0 / count).clamp(12.0, 44.0).floor();
    let (font, grid, names) = ((cell - 3.0).min(12.0), cell * count, short_names(variables));
    let margin = (10.0 + font * names.iter().map(|name| text_width(name)).fold(0.0, f64::max)).ceil();
    let start = |node: usize| cell * variables[node].position as f64;
    let middle = |node: usize| tenths(start(node) + cell / 2.0 + 0.35 * font);
    html! {
        div.scroll.heat.figures[cell >= 40.0] tabindex="0" role="group" aria-label="Arc probabilities" style=(format!("font-size:{font}px;--names:{margin}fr;--cells:{grid}fr")) {
            div.corner {}
            svg.columns aria-hidden="true" viewBox={ "0 0 " (grid) " " (margin) } width=(grid) height=(margin) {
                @for (node, name) in names.iter().enumerate() { text transform={ "translate(" (middle(node)) " " (margin - 6.0) ") rotate(-90)" } { (legible(name)) } }
            }
            svg.rows aria-hidden="true" viewBox={ "0 0 " (margin) " " (grid) } width=(margin) height=(grid) text-anchor="end" {
                @for (node, name) in names.iter().enumerate() { text x=(margin - 6.0) y=(middle(node)) { (legible(name)) } }
            }
            svg role="img" aria-label="A heat map of the arcs, whose figures are in the table of links" viewBox={ "0 0 " (grid) " " (grid) } width=(grid) height=(grid) {
                path.grid d={ @for node in 0..names.len() { "M0 " (start(node)) "h" (grid) "M" (start(node)) " 0v" (grid) } "M0 " (grid) "H" (grid) "V0" } {}
                @for arc in posterior.arcs.iter().filter(|arc| arc.probability >= 0.01) {
                    @let (x, y, share) = (start(arc.to), start(arc.from), arc.probability);
                    @let figure = if posterior.requires(arc.from, arc.to) { "fixed".into() } else { probability(share.min(0.9999)) };
                    rect x=(x) y=(y) width=(cell) height=(cell) fill="#0b3f6e" fill-opacity=(format!("{share:.3}")) {
                        title { (legible(&variables[arc.from].name)) " → " (legible(&variables[arc.to].name)) ": " (figure) }
                    }
                    @if cell >= 40.0 {
                        text x=(x + cell / 2.0) y=(y + cell / 2.0 + 4.0) text-anchor="middle" font-size="10" fill=(if share > 0.55 { "#fff" } else { "#1b242d" }) { (figure) }
                    }
                }
            }
        }
    }
}
