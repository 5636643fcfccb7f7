//! Line charts, scatter plots and the heat map, as inline SVG.

use std::fmt::Write;

use crate::posterior::Posterior;
use crate::report::figures::probability;
use crate::report::layout::{short_name, text_width};
use crate::report::page::escaped;

const SIZE: (f64, f64) = (520.0, 260.0);
/// Okabe and Ito's colours, each with its own dashes so that colour is never the only cue.
const STYLES: [(&str, &str); 5] =
    [("#0072b2", "7 3"), ("#d55e00", "2 3"), ("#009e73", "10 3 2 3"), ("#b0568c", "none"), ("#a87700", "4 6")];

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
    fn draw(self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let (colour, dashes, width) = match self {
            Self::Main => ("#1b242d", "none", 2.8),
            Self::Line(index) | Self::Dots(index) => {
                (STYLES[index % STYLES.len()].0, STYLES[index % STYLES.len()].1, 1.4)
            }
        };
        if let Self::Dots(index) = self {
            let mark = [
                "m-3 0h6m-3-3v6",
                "m-2.5-2.5l5 5m0-5l-5 5",
                "m-2.5-2.5h5v5h-5z",
                "m0-3l3 5h-6z",
                "m0-3l3 3l-3 3l-3-3z",
            ][index % STYLES.len()];
            return format!(
                "<path d=\"{}\" fill=\"none\" stroke=\"{colour}\"/>",
                points.map(|(x, y)| format!("M{x:.1} {y:.1}{mark}")).collect::<String>()
            );
        }
        let points: String = points.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        format!(
            "<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" stroke-dasharray=\"{dashes}\"/>"
        )
    }
}

/// Round values within a range, with their labels.
fn ticks((low, high): (f64, f64)) -> Vec<(f64, String)> {
    let unit = 10f64.powf(((high - low) / 6.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .into_iter()
        .map(|multiple| multiple * unit)
        .find(|step| (high - low) / step <= 6.0)
        .unwrap_or(high - low);
    let label = |value: f64| {
        if step < 1e-6 && high.abs() < 1e-4 {
            format!("{value:.1e}")
        } else {
            format!("{:.*}", (-step.log10().floor()).max(0.0) as usize, value + 0.0)
        }
    };
    (0..8)
        .map(|index| ((low / step).ceil() + f64::from(index)) * step)
        .filter(|&value| value <= high + 1e-9 * step)
        .map(|value| (value, label(value)))
        .collect()
}

impl Chart<'_> {
    pub fn html(&self) -> String {
        let range = |of: fn(&(f64, f64)) -> f64| {
            let (low, high) = self
                .series
                .iter()
                .flat_map(|series| &series.points)
                .map(of)
                .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
            if high > low { (low, high) } else { (low - 0.5, low + 0.5) }
        };
        let (xs, ys) = (range(|point| point.0), range(|point| point.1));
        let y_ticks = if self.has_y_ticks { ticks(ys) } else { Vec::new() };
        let left = 30.0 + y_ticks.iter().map(|tick| 12.0 * text_width(&tick.1)).fold(0.0, f64::max);
        let (right, top, bottom) = (SIZE.0 - 24.0, 10.0, SIZE.1 - 42.0);
        let at = |&(x, y): &(f64, f64)| {
            (left + (x - xs.0) / (xs.1 - xs.0) * (right - left), bottom - (y - ys.0) / (ys.1 - ys.0) * (bottom - top))
        };
        let mut svg = format!(
            "<figure class=\"chart\"><svg role=\"img\" viewBox=\"0 0 {} {}\" font-size=\"12\" text-anchor=\"middle\">",
            SIZE.0, SIZE.1
        );
        for (x, label) in ticks(xs).into_iter().map(|(value, label)| (at(&(value, ys.0)).0, label)) {
            _ = write!(
                svg,
                "<path class=\"grid\" d=\"M{x:.1} {top}V{bottom}\"/><text x=\"{x:.1}\" y=\"{}\">{label}</text>",
                bottom + 16.0
            );
        }
        for (y, label) in y_ticks.into_iter().map(|(value, label)| (at(&(xs.0, value)).1, label)) {
            _ = write!(
                svg,
                "<path class=\"grid\" d=\"M{left:.1} {y:.1}H{right}\"/><text x=\"{:.1}\" y=\"{:.1}\" text-anchor=\"end\">{label}</text>",
                left - 6.0,
                y + 4.0
            );
        }
        _ = write!(
            svg,
            "<path d=\"M{left:.1} {bottom}H{right}\" stroke=\"#55616e\"/><text x=\"{:.1}\" y=\"{}\">{}</text>",
            left.midpoint(right),
            SIZE.1 - 6.0,
            escaped(self.x_title)
        );
        _ = write!(
            svg,
            "<text transform=\"translate(13 {}) rotate(-90)\">{}</text>",
            top.midpoint(bottom),
            escaped(self.y_title)
        );
        svg.extend(self.series.iter().rev().map(|series| series.pen.draw(series.points.iter().map(at))));
        let key = |series: &Series| {
            let sample =
                if matches!(series.pen, Pen::Dots(_)) { [(15.0, 6.0)].as_slice() } else { &[(0.0, 6.0), (30.0, 6.0)] };
            format!(
                "<li><svg width=\"30\" height=\"12\">{}</svg>{}</li>",
                series.pen.draw(sample.iter().copied()),
                escaped(&series.name)
            )
        };
        format!(
            "{svg}</svg><ul class=\"key\">{}</ul></figure>",
            self.series.iter().filter(|series| !series.name.is_empty()).take(8).map(key).collect::<String>()
        )
    }
}

/// Arc probabilities, with a row for each parent and a column for each child.
pub(super) fn heat_map(posterior: &Posterior) -> String {
    let (variables, count) = (posterior.variables(), posterior.variables.len() as f64);
    let cell = (640.0 / count).clamp(12.0, 44.0).floor();
    let font = (cell - 3.0).min(12.0);
    let names: Vec<String> = variables.iter().map(|variable| short_name(&variable.name)).collect();
    let margin = (10.0 + font * names.iter().map(|name| text_width(name)).fold(0.0, f64::max)).ceil();
    let (side, grid) = (margin + cell * count + 2.0, cell * count);
    let mut svg = format!(
        "<svg role=\"img\" viewBox=\"0 0 {side} {side}\" width=\"{side}\" height=\"{side}\" font-size=\"{font}\">"
    );
    for (index, name) in names.iter().map(|name| escaped(name)).enumerate() {
        let start = margin + cell * index as f64;
        let middle = start + cell / 2.0 + 0.35 * font;
        _ = write!(
            svg,
            "<text x=\"{}\" y=\"{middle:.1}\" text-anchor=\"end\">{name}</text><text transform=\"translate({middle:.1} {}) rotate(-90)\">{name}</text>",
            margin - 6.0,
            margin - 6.0
        );
        _ = write!(svg, "<path class=\"grid\" d=\"M{margin} {start}h{grid}M{start} {margin}v{grid}\"/>");
    }
    for arc in posterior.arcs.iter().filter(|arc| arc.probability >= 0.01) {
        let (from, to, share) = (&posterior.variables[arc.from], &posterior.variables[arc.to], arc.probability);
        let (x, y) = (margin + cell * to.position as f64, margin + cell * from.position as f64);
        let title = escaped(&format!("{} → {}: {}", from.name, to.name, probability(share)));
        _ = write!(
            svg,
            "<rect x=\"{x}\" y=\"{y}\" width=\"{cell}\" height=\"{cell}\" fill=\"#0b3f6e\" fill-opacity=\"{share:.3}\"><title>{title}</title></rect>"
        );
        if cell >= 32.0 {
            let ink = if share > 0.55 { "#fff" } else { "#1b242d" };
            _ = write!(
                svg,
                "<text x=\"{}\" y=\"{}\" text-anchor=\"middle\" font-size=\"11\" style=\"fill:{ink}\">{share:.2}</text>",
                x + cell / 2.0,
                y + cell / 2.0 + 4.0
            );
        }
    }
    format!("{svg}<rect class=\"grid\" x=\"{margin}\" y=\"{margin}\" width=\"{grid}\" height=\"{grid}\"/></svg>")
}
