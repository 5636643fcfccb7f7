//! Small drawings of intervals: the rows of a forest plot, and a variable's dependence on a parent.

use maud::{Markup, html};

use super::charts::{range, ticks};
use crate::data::Variable;
use crate::report::figures::with_interval;
use crate::report::page::legible;
use crate::report::svg::tenths;

const WIDTH: f64 = 260.0;
const MARGIN: f64 = 22.0;
const CURVE_HEIGHT: f64 = 110.0;

/// An axis that several intervals share.
pub(super) struct Axis {
    ends: (f64, f64),
    /// Where there is no effect.
    null: Option<f64>,
}

impl Axis {
    pub fn over(intervals: impl Iterator<Item = [f64; 3]>, null: Option<f64>) -> Self {
        Self { ends: range(intervals.flatten().chain(null).filter(|end| end.is_finite()).collect()), null }
    }

    fn place(&self, value: f64) -> String {
        tenths(MARGIN + (WIDTH - 2.0 * MARGIN) * ((value - self.ends.0) / (self.ends.1 - self.ends.0)).clamp(0.0, 1.0))
    }

    /// One interval, over the scale if it `is_last`.
    pub fn row(&self, [lower, median, upper]: [f64; 3], is_last: bool, words: &str) -> Markup {
        let height = if is_last { 36 } else { 18 };
        html! {
            svg.forest role="img" aria-label=(legible(words)) viewBox={ "0 0 " (WIDTH) " " (height) } width=(WIDTH) height=(height) font-size="10.5" text-anchor="middle" {
                @for (value, text) in ticks(self.ends) {
                    path.grid d={ "M" (self.place(value)) " 0v22" } {}
                    @if is_last { text x=(self.place(value)) y="33" { (text) } }
                }
                @if let Some(null) = self.null { path d={ "M" (self.place(null)) " 0v22" } stroke="#55616e" stroke-dasharray="3 2" {} }
                path d={ "M" (self.place(lower)) " 9H" (self.place(upper)) } stroke="#0b62a8" stroke-width="2.5" {}
                circle cx=(self.place(median)) cy="9" r="4" fill="#0b62a8" {}
            }
        }
    }
}

fn curve(points: &[(f64, [f64; 3])], words: &str) -> Markup {
    let (across, heights) = (
        Axis::over(points.iter().map(|point| [point.0; 3]), None),
        range(points.iter().flat_map(|point| point.1).collect()),
    );
    let down = |height: f64| tenths(6.0 + (CURVE_HEIGHT - 24.0) * (heights.1 - height) / (heights.1 - heights.0));
    let corner = |(value, heights): &(f64, [f64; 3]), which: usize| {
        format!("{},{} ", across.place(*value), down(heights[which]))
    };
    html! {
        svg role="img" aria-label=(legible(words)) viewBox={ "-22 0 " (WIDTH + 22.0) " " (CURVE_HEIGHT) } width=(WIDTH + 22.0) font-size="10.5" {
            @for (height, text) in ticks(heights) {
                path.grid d={ "M" (MARGIN) " " (down(height)) "H" (WIDTH - MARGIN) } {}
                text x=(MARGIN - 4.0) y=(down(height)) dy="4" text-anchor="end" { (text) }
            }
            @for (value, text) in ticks(across.ends) { text x=(across.place(value)) y=(CURVE_HEIGHT - 3.0) text-anchor="middle" { (text) } }
            polygon points={ @for point in points { (corner(point, 0)) } @for point in points.iter().rev() { (corner(point, 2)) } } fill="#0b62a8" fill-opacity="0.2" {}
            polyline points={ @for point in points { (corner(point, 1)) } } fill="none" stroke="#0b62a8" stroke-width="2" {}
        }
    }
}

/// A curve for a parent that is a number, and otherwise an interval for each of its states.
pub(super) fn dependence_chart(child: &Variable, parent: &Variable, points: &[(f64, [f64; 3])]) -> Markup {
    let last = child.states.last().map_or("", String::as_str);
    let subject = if child.whole { format!("Mean of {}", child.name) } else { format!("P({}={last})", child.name) };
    let (title, axis) = (format!("{subject} by {}", parent.name), Axis::over(points.iter().map(|point| point.1), None));
    html! {
        h4 { (legible(&title)) }
        @if parent.whole { (curve(points, &title)) } @else {
            table.points { @for (place, &(state, ends)) in points.iter().enumerate() {
                tr { td { (legible(&parent.states[state as usize])) } td { (axis.row(ends, place + 1 == points.len(), &with_interval([ends[1], ends[0], ends[2]]))) } }
            } }
        }
    }
}
