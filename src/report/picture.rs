//! A graph to draw or export, and its SVG.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::figures::probability;
use super::layout::{BOX_HEIGHT, FONT_SIZE, Layout, short_name};
use super::page::escaped;
use crate::dataset::Variable;
use crate::graph::{arcs, topological_order};
use crate::posterior::{Model, Posterior};

/// An averaged link gets an arrowhead if one direction holds at least this share of it.
pub(super) const SUPPORTED: f64 = 0.8;

/// How a model's link differs from the best model's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    /// Added, or directed differently.
    New,
    Dropped,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_directed: bool,
    /// In an averaged graph, the probability of a link either way.
    pub probability: Option<f64>,
    /// The probabilities of the arc from `from` to `to`, and of the one back.
    pub(super) forward: f64,
    pub(super) back: f64,
    pub(super) change: Change,
}

impl Edge {
    pub(super) fn ends(&self) -> (usize, usize) {
        (self.from.min(self.to), self.from.max(self.to))
    }
}

pub(crate) struct Picture<'a> {
    pub variables: &'a [Variable],
    pub edges: Vec<Edge>,
    /// The variables with the best DAG's parents first, which sets what is drawn above what.
    pub(super) order: Vec<usize>,
}

impl<'a> Picture<'a> {
    pub fn of_model(model: &Model<'a>) -> Self {
        let dag = model.posterior.parents(model.ranked.best);
        let edge = |(from, to)| Edge {
            from,
            to,
            is_directed: !model.ranked.reversible.contains(&(from, to)),
            probability: None,
            forward: 1.0,
            back: 0.0,
            change: Change::None,
        };
        Self {
            variables: &model.posterior.variables,
            edges: arcs(&dag).map(edge).collect(),
            order: topological_order(&dag).expect("a model is acyclic"),
        }
    }

    /// The links of at least this probability, most probable first.
    pub fn of_average(posterior: &'a Posterior, threshold: f64) -> Self {
        let mut pairs: BTreeMap<(usize, usize), [f64; 2]> = BTreeMap::new();
        for arc in &posterior.arcs {
            pairs.entry((arc.from.min(arc.to), arc.from.max(arc.to))).or_default()[usize::from(arc.from > arc.to)] =
                arc.probability;
        }
        let edge = |((a, b), [up, down]): ((usize, usize), [f64; 2])| {
            let ((from, to), forward) = if down > up + 1e-9 { ((b, a), down) } else { ((a, b), up) };
            Edge {
                from,
                to,
                is_directed: forward >= SUPPORTED * (up + down),
                probability: Some((up + down).min(1.0)),
                forward,
                back: up.min(down),
                change: Change::None,
            }
        };
        let mut edges: Vec<Edge> =
            pairs.into_iter().filter(|pair| pair.1[0] + pair.1[1] >= threshold - 1e-12).map(edge).collect();
        edges.sort_by_key(|edge| -(edge.probability.unwrap_or(0.0) * 1e6).round() as i64);
        let order = topological_order(&posterior.parents(posterior.models[0].best)).expect("a model is acyclic");
        Self { variables: &posterior.variables, edges, order }
    }

    /// Marks what differs from `best`, and adds the links that only `best` has.
    pub(super) fn against(mut self, best: &Self) -> Self {
        let mut others: BTreeMap<(usize, usize), &Edge> = best.edges.iter().map(|edge| (edge.ends(), edge)).collect();
        for edge in &mut self.edges {
            let is_same = others.remove(&edge.ends()).is_some_and(|other| {
                other.is_directed == edge.is_directed && (!edge.is_directed || other.from == edge.from)
            });
            edge.change = if is_same { Change::None } else { Change::New };
        }
        self.edges.extend(others.into_values().map(|edge| Edge {
            change: Change::Dropped,
            is_directed: false,
            ..edge.clone()
        }));
        self
    }

    pub fn standalone_svg(&self) -> String {
        self.svg(&Layout::of(self, &[]), 1.0, true) + "\n"
    }

    fn edge_svg(&self, layout: &Layout, edge: &Edge, thickness: f64) -> String {
        let dotted = format!(" stroke-dasharray=\"0.1 {:.1}\" stroke-linecap=\"round\"", 4.5 * thickness);
        let (colour, width, dashes) = match (edge.change, edge.probability) {
            (Change::New, _) => ("#c4450b", 3.4 * thickness, ""),
            (Change::Dropped, _) => ("#0b62a8", 2.4 * thickness, dotted.as_str()),
            (_, Some(share)) => ("#33404d", 0.4 + 2.3 * share * share, ""),
            _ => ("#55616e", 1.3 * thickness, ""),
        };
        let head = 6.5 + 1.4 * width.min(4.0);
        let (path, (x, y), sign) = layout.route(edge.from, edge.to, if edge.is_directed { head - 1.0 } else { 0.0 });
        let mut svg = format!("<g class=\"edge\" data-ends=\"{} {}\"", edge.from, edge.to);
        if let Some(share) = edge.probability {
            let (a, b) = (escaped(&self.variables[edge.from].name), escaped(&self.variables[edge.to].name));
            let [linked, forward, back] = [share, edge.forward, edge.back].map(|share| escaped(&probability(share)));
            _ = write!(
                svg,
                " data-probability=\"{share:.4}\"><title>Linked: {linked}. {a} → {b}: {forward}. {b} → {a}: {back}.</title"
            );
        }
        _ = write!(svg, "><path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width:.2}\"{dashes}/>");
        if edge.is_directed {
            _ = write!(
                svg,
                "<path class=\"head\" d=\"M{x:.1} {y:.1}l{:.1} {:.1}h{:.1}z\" fill=\"{colour}\"/>",
                -0.45 * head,
                -sign * head,
                0.9 * head
            );
        }
        svg + "</g>"
    }

    /// The drawing at this scale. Without labels it is a thumbnail, whose lines are thickened to stay visible.
    pub(super) fn svg(&self, layout: &Layout, scale: f64, labels: bool) -> String {
        let (width, height) = layout.size;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" viewBox=\"0 0 {width:.0} {height:.0}\" width=\"{:.0}\" height=\"{:.0}\" \
             font-family=\"system-ui, sans-serif\" font-size=\"{FONT_SIZE}\" text-anchor=\"middle\"><rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>",
            width * scale,
            height * scale
        );
        let thickness = |edge: &Edge| {
            if labels { 1.0 } else { (if edge.change == Change::None { 0.3 } else { 0.8 } / scale).max(1.0) }
        };
        let mut edges: Vec<&Edge> = self.edges.iter().rev().collect();
        edges.sort_by_key(|edge| edge.change != Change::None);
        svg.extend(edges.into_iter().map(|edge| self.edge_svg(layout, edge, thickness(edge))));
        for (node, variable) in self.variables.iter().enumerate() {
            let ((x, y), width) = (layout.centres[node], layout.widths[node]);
            let (fill, dashes) = (
                if labels { "#f3f6f9" } else { "#b9c3cd" },
                if variable.latent { " stroke-dasharray=\"4 3\"" } else { "" },
            );
            _ = write!(svg, "<g class=\"node\" data-node=\"{node}\"><title>{}</title>", escaped(&variable.name));
            _ = write!(
                svg,
                "<rect x=\"{:.1}\" y=\"{:.1}\" width=\"{width:.1}\" height=\"{BOX_HEIGHT}\" rx=\"6\" fill=\"{fill}\" stroke=\"#55616e\"{dashes}/>",
                x - width / 2.0,
                y - BOX_HEIGHT / 2.0
            );
            if labels {
                _ = write!(
                    svg,
                    "<text x=\"{x:.1}\" y=\"{:.1}\" fill=\"#1b242d\">{}</text>",
                    y + 0.35 * FONT_SIZE,
                    escaped(&short_name(&variable.name))
                );
            }
            svg += "</g>";
        }
        svg + "</svg>"
    }
}
