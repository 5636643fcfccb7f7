//! A graph's drawing.

use maud::{Markup, html};

use super::figures::counted;
use super::layout::{BOX_HEIGHT, FONT_SIZE, Layout};
use super::page::legible;
use super::picture::{Change, Edge, Picture};
use crate::data::Variable;

/// A coordinate.
pub(super) fn tenths(value: f64) -> String {
    format!("{value:.1}")
}

impl Picture<'_> {
    pub fn standalone_svg(&self) -> String {
        self.svg(&Layout::of(self, &[]), 1.0, true).into_string() + "\n"
    }

    fn edge_svg(&self, layout: &Layout, edge: &Edge, thickness: f64) -> Markup {
        let (colour, width) = match (edge.change, edge.probability) {
            (Change::New, _) => ("#c4450b", 3.4 * thickness),
            (Change::Dropped, _) => ("#0b62a8", 2.4 * thickness),
            (_, Some(_)) if edge.is_required => ("#7a4fa3", 2.7),
            (_, Some(share)) => ("#33404d", 0.4 + 2.3 * share * share),
            _ => ("#55616e", 1.3 * thickness),
        };
        let (head, dots) = (6.5 + 1.4 * width.min(4.0), (edge.change == Change::Dropped).then_some(4.5 * thickness));
        let (path, (x, y), sign) = layout.route(edge.from, edge.to, if edge.is_directed { head - 1.0 } else { 0.0 });
        let tip = format!("M{x:.1} {y:.1}l{:.1} {:.1}h{:.1}z", -0.45 * head, -sign * head, 0.9 * head);
        let [a, b] = [edge.from, edge.to].map(|node| legible(&self.variables[node].name));
        let [forward, back] = [edge.forward, edge.back].map(|share| edge.figure(share));
        html! {
            g.edge data-ends={ (edge.from) " " (edge.to) } data-probability=[edge.probability.map(|own| format!("{own:.4}"))] {
                @if let Some(share) = edge.probability {
                    title { (format!("Linked: {}. {a} → {b}: {forward}. {b} → {a}: {back}.{}", edge.figure(share), if edge.is_required { " Required by the analyst." } else { "" })) }
                }
                path d=(path) fill="none" stroke=(colour) stroke-width=(format!("{width:.2}"))
                    stroke-dasharray=[dots.map(|gap| format!("0.1 {gap:.1}"))] stroke-linecap=[dots.map(|_| "round")] {}
                @if edge.is_directed { path.head d=(tip) fill=(colour) {} }
            }
        }
    }

    /// The drawing at this scale. Without labels it is a thumbnail, whose lines are thickened to stay visible.
    pub(super) fn svg(&self, layout: &Layout, scale: f64, labels: bool) -> Markup {
        let ((width, height), mut edges) = (layout.size, Vec::from_iter(self.edges.iter().rev()));
        let thinnest = |edge: &Edge| {
            if labels {
                0.0
            } else if edge.change == Change::None {
                0.3
            } else {
                0.8
            }
        };
        edges.sort_by_key(|edge| edge.change != Change::None);
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label=(format!("A network of {} and {}", counted(self.variables.len() as u64, "variable"), counted(self.edges.len() as u64, "link"))) viewBox=(format!("0 0 {width:.0} {height:.0}"))
                width=((width * scale).round()) height=((height * scale).round()) font-family="system-ui, sans-serif"
                font-size=(FONT_SIZE) text-anchor="middle" {
                rect width="100%" height="100%" fill="#fff" {}
                @for edge in edges { (self.edge_svg(layout, edge, (thinnest(edge) / scale).max(1.0))) }
                @for (node, Variable { name, latent, .. }) in self.variables.iter().enumerate() {
                    @let ((x, y), width) = (layout.centres[node], layout.widths[node]);
                    g.node data-node=(node) {
                        title { (legible(name)) }
                        rect x=(tenths(x - width / 2.0)) y=(tenths(y - BOX_HEIGHT / 2.0)) width=(tenths(width))
                            height=(BOX_HEIGHT) rx="6" fill=(if labels { "#f3f6f9" } else { "#b9c3cd" })
                            stroke="#55616e" stroke-dasharray=[latent.then_some("4 3")] {}
                        @if labels {
                            text x=(tenths(x)) y=(tenths(y + 0.35 * FONT_SIZE)) fill="#1b242d" { (legible(&layout.labels[node])) }
                        }
                    }
                }
            }
        }
    }
}
