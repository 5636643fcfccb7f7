//! A layered layout (Sugiyama, Tagawa and Toda 1981). A long link has a waypoint of its own in
//! each layer that it passes and bends only between layers, so it never runs through a box.

use std::collections::BTreeMap;
use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

use super::picture::Picture;
use crate::math::stream;

pub(super) const FONT_SIZE: f64 = 13.0;
pub(super) const BOX_HEIGHT: f64 = 26.0;
const MARGIN: f64 = 8.0;
const LONGEST_NAME: usize = 26;
/// Unlinked variables are set in rows at the bottom, this many to a row at least.
const LEAST_IN_ROW: usize = 5;

pub(super) fn short_name(name: &str) -> String {
    if name.chars().count() > LONGEST_NAME {
        name.chars().take(LONGEST_NAME - 1).chain(['…']).collect()
    } else {
        name.into()
    }
}

/// A generous guess at the width of text in a sans-serif font, in ems.
pub(super) fn text_width(text: &str) -> f64 {
    let ems = |letter: char| match letter {
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' => 1.0,
        'i' | 'l' | 'j' | 'I' | '.' | ',' | ' ' | '\'' => 0.33,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.42,
        'a'..='z' | '0'..='9' | '_' => 0.62,
        'A'..='Z' => 0.72,
        other => 0.84 * other.width().unwrap_or(4) as f64,
    };
    text.chars().map(ems).sum()
}

/// Boxes and waypoints in layers. The first points are the variables.
struct Layers {
    layer_of: Vec<usize>,
    widths: Vec<f64>,
    /// Each point's neighbours in the layer above and in the layer below, with the links' weights.
    near: Vec<[Vec<(usize, f64)>; 2]>,
    rows: Vec<Vec<usize>>,
}

/// The layer of each node: below all that point to it, and then moved to shorten its links.
fn assign_layers(order: &[usize], links: &BTreeMap<(usize, usize), f64>) -> Vec<usize> {
    let mut near = vec![[Vec::new(), Vec::new()]; order.len()];
    for (&(upper, lower), &weight) in links {
        near[lower][0].push((upper, weight));
        near[upper][1].push((lower, weight));
    }
    let mut layers = vec![0; order.len()];
    for (round, &node) in (0..6).flat_map(|round| {
        (0..order.len()).map(move |place| (round, &order[if round % 2 == 0 { place } else { order.len() - 1 - place }]))
    }) {
        let [up, down] = [0, 1].map(|side| near[node][side].iter().map(|link| link.1).sum::<f64>());
        let highest = near[node][0].iter().map(|link| layers[link.0] + 1).max().unwrap_or(0);
        layers[node] = near[node][1]
            .iter()
            .filter(|_| round > 0 && down > up)
            .map(|link| layers[link.0] - 1)
            .min()
            .unwrap_or(highest);
    }
    let unlinked: Vec<usize> = (0..order.len()).filter(|&node| near[node].iter().all(Vec::is_empty)).collect();
    let (first_free, in_row) =
        (links.keys().map(|link| layers[link.1] + 1).max().unwrap_or(0), order.len().isqrt().max(LEAST_IN_ROW));
    unlinked.iter().enumerate().for_each(|(place, &node)| layers[node] = first_free + place / in_row);
    layers
}

impl Layers {
    fn add(&mut self, layer: usize, width: f64) -> usize {
        self.rows.resize(self.rows.len().max(layer + 1), Vec::new());
        self.rows[layer].push(self.widths.len());
        self.layer_of.push(layer);
        self.widths.push(width);
        self.near.push(Default::default());
        self.widths.len() - 1
    }

    fn mean(&self, point: usize, sides: &[usize], xs: &[f64]) -> Option<(f64, f64)> {
        let links = || sides.iter().flat_map(|&side| &self.near[point][side]);
        let total: f64 = links().map(|link| link.1).sum();
        (total > 0.0).then(|| (links().map(|link| link.1 * xs[link.0]).sum::<f64>() / total, total))
    }

    /// The weighted crossings among two points' links, with `left` to the left.
    fn crossings(&self, left: usize, right: usize, xs: &[f64]) -> f64 {
        let of_side = |side: usize| {
            self.near[left][side]
                .iter()
                .flat_map(move |a| self.near[right][side].iter().filter(|b| xs[a.0] > xs[b.0]).map(|b| a.1 * b.1))
        };
        of_side(0).chain(of_side(1)).sum()
    }

    /// Orders each layer by the barycentres of its neighbours, then by swaps. Returns the crossings left.
    fn untangle(&mut self, sweeps: usize) -> f64 {
        let mut xs = vec![0.0; self.widths.len()];
        let spread = |row: &[usize], xs: &mut [f64]| {
            row.iter().enumerate().for_each(|(place, &point)| xs[point] = (place as f64 + 0.5) / row.len() as f64)
        };
        self.rows.iter().for_each(|row| spread(row, &mut xs));
        for (sweep, step) in
            (0..sweeps + 4).flat_map(|sweep| (0..self.rows.len()).map(move |step| (sweep, step))).collect::<Vec<_>>()
        {
            let layer = if sweep % 2 == 0 { step } else { self.rows.len() - 1 - step };
            let mut row = std::mem::take(&mut self.rows[layer]);
            if sweep < sweeps {
                row.sort_by_cached_key(|&point| {
                    (1e9 * self.mean(point, &[sweep % 2], &xs).map_or(xs[point], |mean| mean.0)) as i64
                });
            }
            for place in (1..row.len()).chain((1..row.len()).rev()) {
                if self.crossings(row[place], row[place - 1], &xs) < self.crossings(row[place - 1], row[place], &xs) {
                    row.swap(place - 1, place);
                }
            }
            spread(&row, &mut xs);
            self.rows[layer] = row;
        }
        self.rows
            .iter()
            .flat_map(|row| (0..row.len()).flat_map(move |a| (a + 1..row.len()).map(move |b| (row[a], row[b]))))
            .map(|(a, b)| self.crossings(a, b, &xs))
            .sum()
    }

    /// Moves each point towards its neighbours, keeping the order and the gaps (isotonic regression).
    fn place(&self) -> Vec<f64> {
        let mut xs = vec![0.0; self.widths.len()];
        for (sweep, step) in (0..120).flat_map(|sweep| (0..self.rows.len()).map(move |step| (sweep, step))) {
            let row = &self.rows[if sweep % 2 == 0 { step } else { self.rows.len() - 1 - step }];
            let offsets: Vec<f64> = row
                .iter()
                .scan(0.0, |edge, &point| {
                    Some(std::mem::replace(edge, *edge + self.widths[point]) + self.widths[point] / 2.0)
                })
                .collect();
            let mut blocks: Vec<(f64, f64, usize)> = Vec::new();
            for (&point, offset) in row.iter().zip(&offsets) {
                // A slight pull to the middle keeps separate parts of the graph together.
                let (wanted, weight) =
                    self.mean(point, &[0, 1], &xs).map_or((0.0, 0.01), |(mean, weight)| (0.995 * mean, weight));
                let mut block = (wanted - offset, weight, 1);
                while let Some(last) = blocks.pop_if(|last| last.0 > block.0) {
                    block = (
                        (last.0 * last.1 + block.0 * block.1) / (last.1 + block.1),
                        last.1 + block.1,
                        last.2 + block.2,
                    );
                }
                blocks.push(block);
            }
            let shifts = blocks.iter().flat_map(|block| std::iter::repeat_n(block.0, block.2));
            row.iter().zip(offsets).zip(shifts).for_each(|((&point, offset), shift)| xs[point] = shift + offset);
        }
        xs
    }
}

pub(super) struct Layout {
    pub centres: Vec<(f64, f64)>,
    pub widths: Vec<f64>,
    pub size: (f64, f64),
    /// For each link, by (upper, lower): where it crosses each layer, from the upper box to the lower.
    routes: BTreeMap<(usize, usize), Vec<(f64, f64)>>,
}

impl Layout {
    /// One layout with room for the links of `main` and of all the `others`.
    pub fn of(main: &Picture, others: &[Picture]) -> Self {
        let mut rank = vec![0; main.order.len()];
        main.order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
        let mut links = BTreeMap::new();
        for (edge, weight) in others
            .iter()
            .flat_map(|other| &other.edges)
            .map(|edge| (edge, 0.1))
            .chain(main.edges.iter().map(|edge| (edge, edge.probability.unwrap_or(1.0).max(0.1))))
        {
            links.insert(
                if rank[edge.from] < rank[edge.to] { (edge.from, edge.to) } else { (edge.to, edge.from) },
                weight,
            );
        }
        let widths: Vec<f64> = main
            .variables
            .iter()
            .map(|variable| (FONT_SIZE * text_width(&short_name(&variable.name)) + 16.0).max(44.0))
            .collect();
        let mut layers = Layers { layer_of: Vec::new(), widths: Vec::new(), near: Vec::new(), rows: Vec::new() };
        assign_layers(&main.order, &links)
            .into_iter()
            .zip(&widths)
            .for_each(|(layer, width)| _ = layers.add(layer, width + 14.0));
        let mut chain = |(&(upper, lower), &weight): (&(usize, usize), &f64)| {
            let waypoints: Vec<usize> = (layers.layer_of[upper] + 1..layers.layer_of[lower])
                .map(|layer| layers.add(layer, 5.0 + 7.0 * weight))
                .collect();
            let points = [&[upper], waypoints.as_slice(), &[lower]].concat();
            for pair in points.windows(2) {
                // A long link reads best when it runs straight.
                let weight = weight * if pair[0] != upper && pair[1] != lower { 3.0 } else { 1.0 };
                layers.near[pair[0]][1].push((pair[1], weight));
                layers.near[pair[1]][0].push((pair[0], weight));
            }
            points
        };
        let chains: Vec<Vec<usize>> = links.iter().map(&mut chain).collect();
        let (mut random, mut best) = (stream(0, "layout", 0), (f64::INFINITY, layers.rows.clone()));
        for _ in 0..(6000 / layers.widths.len()).clamp(1, 40) {
            let crossings = layers.untangle(12);
            best = if crossings < best.0 { (crossings, layers.rows.clone()) } else { best };
            layers.rows.iter_mut().for_each(|row| rand::seq::SliceRandom::shuffle(row.as_mut_slice(), &mut random));
        }
        layers.rows = best.1;
        layers.rows.retain(|row| !row.is_empty());
        layers
            .rows
            .iter()
            .enumerate()
            .flat_map(|(layer, row)| row.iter().map(move |&point| (point, layer)))
            .for_each(|(point, layer)| layers.layer_of[point] = layer);
        let xs = layers.place();
        let extent =
            |sign: f64| xs.iter().zip(&layers.widths).map(|(x, width)| sign * x + width / 2.0).fold(f64::MIN, f64::max);
        let (left, width) = (extent(-1.0) + MARGIN, extent(-1.0) + extent(1.0) + 2.0 * MARGIN);
        let pitch = BOX_HEIGHT + (width / 28.0).clamp(34.0, 70.0);
        let centre =
            |point: usize| (xs[point] + left, MARGIN + BOX_HEIGHT / 2.0 + pitch * layers.layer_of[point] as f64);
        // The links at one side of a box leave it at separate places, in the order of where they go.
        let port = |node: usize, side: usize, towards: usize| {
            let near = &layers.near[node][side];
            let place =
                near.iter().filter(|other| xs[other.0] < xs[towards]).count() as f64 - (near.len() as f64 - 1.0) / 2.0;
            (centre(node).0 + place * ((widths[node] - 10.0) / near.len() as f64).min(16.0), centre(node).1)
        };
        let route = |points: &Vec<usize>| {
            let (last, mut route): (_, Vec<_>) =
                (points.len() - 1, points.iter().map(|&point| centre(point)).collect());
            (route[0], route[last]) = (port(points[0], 1, points[1]), port(points[last], 0, points[last - 1]));
            ((points[0], points[last]), route)
        };
        let size = (width, 2.0 * MARGIN + BOX_HEIGHT + pitch * (layers.rows.len() - 1) as f64);
        Self {
            centres: (0..widths.len()).map(centre).collect(),
            routes: chains.iter().map(route).collect(),
            widths,
            size,
        }
    }

    /// A link's SVG path, stopping `short` of its end; that end; and 1 if it arrives from above, or else −1.
    pub fn route(&self, from: usize, to: usize, short: f64) -> (String, (f64, f64), f64) {
        let (points, sign) = self.routes.get(&(from, to)).map_or_else(
            || (self.routes[&(to, from)].iter().rev().copied().collect(), -1.0),
            |points| (points.clone(), 1.0),
        );
        let half = sign * BOX_HEIGHT / 2.0;
        let mut path = format!("M{:.1} {:.1}", points[0].0, points[0].1 + half);
        for (step, pair) in points.windows(2).enumerate() {
            let is_last = step + 2 == points.len();
            let (start, end) = (pair[0].1 + half, pair[1].1 - half - if is_last { sign * short } else { 0.0 });
            _ = write!(
                path,
                "C{:.1} {middle:.1} {x:.1} {middle:.1} {x:.1} {end:.1}",
                pair[0].0,
                middle = start.midpoint(end),
                x = pair[1].0
            );
            path += &if is_last { String::new() } else { format!("v{}", 2.0 * half) };
        }
        (path, (points[points.len() - 1].0, points[points.len() - 1].1 - half), sign)
    }
}
