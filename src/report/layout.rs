//! A layered layout (Sugiyama, Tagawa and Toda 1981). A long link has a waypoint of its own in
//! each layer that it passes and bends only between layers, so it never runs through a box.

use std::collections::BTreeMap;
use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

use super::names::short_names;
use super::picture::{Edge, Picture};
use crate::math::stream;

pub(super) const FONT_SIZE: f64 = 13.0;
pub(super) const BOX_HEIGHT: f64 = 26.0;
const MARGIN: f64 = 8.0;
/// Unlinked variables are set in rows at the bottom, this many to a row at least.
const LEAST_IN_ROW: usize = 5;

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
#[derive(Default)]
struct Layers {
    layer_of: Vec<usize>,
    widths: Vec<f64>,
    /// Each point's neighbours in the layer above and in the layer below, with the links' weights.
    near: Vec<[Vec<(usize, f64)>; 2]>,
    rows: Vec<Vec<usize>>,
}

/// (sweep, index) for sweeps over `length` indices that go forwards and backwards in turn.
fn to_and_fro(sweeps: usize, length: usize) -> impl Iterator<Item = (usize, usize)> {
    let index = move |sweep: usize, step: usize| if sweep.is_multiple_of(2) { step } else { length - 1 - step };
    (0..sweeps).flat_map(move |sweep| (0..length).map(move |step| (sweep, index(sweep, step))))
}

/// The layer of each node: below all that point to it, and then moved to shorten its links.
fn assign_layers(order: &[usize], links: &BTreeMap<(usize, usize), f64>) -> Vec<usize> {
    let mut near = vec![[Vec::new(), Vec::new()]; order.len()];
    for (&(upper, lower), &weight) in links {
        near[lower][0].push((upper, weight));
        near[upper][1].push((lower, weight));
    }
    let mut layers = vec![0; order.len()];
    for (round, node) in to_and_fro(6, order.len()).map(|(round, place)| (round, order[place])) {
        let [up, down] = [0, 1].map(|side| near[node][side].iter().map(|(_, weight)| weight).sum::<f64>());
        let [above, below] = &near[node];
        let highest = above.iter().map(|&(upper, _)| layers[upper] + 1).max().unwrap_or(0);
        let lowest = below.iter().filter(|_| round > 0 && down > up).map(|&(lower, _)| layers[lower] - 1).min();
        layers[node] = lowest.unwrap_or(highest);
    }
    let unlinked: Vec<usize> = (0..order.len()).filter(|&node| near[node].iter().all(Vec::is_empty)).collect();
    let first_free = links.keys().map(|&(_, lower)| layers[lower] + 1).max().unwrap_or(0);
    let in_row = order.len().isqrt().max(LEAST_IN_ROW);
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

    /// Joins two boxes through a waypoint in each layer between them, and returns all those points.
    fn link(&mut self, upper: usize, lower: usize, weight: f64) -> Vec<usize> {
        let between = self.layer_of[upper] + 1..self.layer_of[lower];
        let waypoints = between.map(|layer| self.add(layer, 5.0 + 7.0 * weight));
        let points: Vec<usize> = [upper].into_iter().chain(waypoints).chain([lower]).collect();
        for &[above, below] in points.array_windows() {
            // A long link reads best when it runs straight.
            let weight = weight * if above != upper && below != lower { 3.0 } else { 1.0 };
            self.near[above][1].push((below, weight));
            self.near[below][0].push((above, weight));
        }
        points
    }

    fn mean(&self, point: usize, sides: &[usize], xs: &[f64]) -> Option<(f64, f64)> {
        let links = || sides.iter().flat_map(|&side| &self.near[point][side]);
        let total: f64 = links().map(|link| link.1).sum();
        (total > 0.0).then(|| (links().map(|link| link.1 * xs[link.0]).sum::<f64>() / total, total))
    }

    /// The weighted crossings among two points' links, with `left` to the left.
    fn crossings(&self, left: usize, right: usize, xs: &[f64]) -> f64 {
        let of_side = |side: usize| {
            let (left, right) = (&self.near[left][side], &self.near[right][side]);
            left.iter().flat_map(move |a| right.iter().filter(|b| xs[a.0] > xs[b.0]).map(|b| a.1 * b.1))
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
        for (sweep, layer) in to_and_fro(sweeps + 4, self.rows.len()) {
            let mut row = std::mem::take(&mut self.rows[layer]);
            if sweep < sweeps {
                let barycentre = |point: usize| self.mean(point, &[sweep % 2], &xs).map_or(xs[point], |(mean, _)| mean);
                row.sort_by_cached_key(|&point| (1e9 * barycentre(point)) as i64);
            }
            for place in (1..row.len()).chain((1..row.len()).rev()) {
                if self.crossings(row[place], row[place - 1], &xs) < self.crossings(row[place - 1], row[place], &xs) {
                    row.swap(place - 1, place);
                }
            }
            spread(&row, &mut xs);
            self.rows[layer] = row;
        }
        let tails = self.rows.iter().flat_map(|row| (0..row.len()).map(move |place| (row[place], &row[place + 1..])));
        let pairs = tails.flat_map(|(left, others)| others.iter().map(move |&right| (left, right)));
        pairs.map(|(left, right)| self.crossings(left, right, &xs)).sum()
    }

    /// Keeps the least tangled order from several starts, and drops the empty layers.
    fn arrange(&mut self) {
        let (mut random, mut fewest, mut best) = (stream(0, "layout", 0), f64::INFINITY, self.rows.clone());
        for _ in 0..(6000 / self.widths.len()).clamp(1, 40) {
            let crossings = self.untangle(12);
            if crossings < fewest {
                (fewest, best) = (crossings, self.rows.clone());
            }
            self.rows.iter_mut().for_each(|row| rand::seq::SliceRandom::shuffle(row.as_mut_slice(), &mut random));
        }
        self.rows = best.into_iter().filter(|row| !row.is_empty()).collect();
        for (layer, row) in self.rows.iter().enumerate() {
            row.iter().for_each(|&point| self.layer_of[point] = layer);
        }
    }

    /// Moves each point towards its neighbours, keeping the order and the gaps (isotonic regression).
    fn place(&self) -> Vec<f64> {
        let mut xs = vec![0.0; self.widths.len()];
        for row in to_and_fro(120, self.rows.len()).map(|(_, layer)| &self.rows[layer]) {
            let middle = |edge: &mut f64, width: f64| Some(std::mem::replace(edge, *edge + width) + width / 2.0);
            let offsets: Vec<f64> = row.iter().map(|&point| self.widths[point]).scan(0.0, middle).collect();
            let mut blocks: Vec<(f64, f64, usize)> = Vec::new();
            for (&point, offset) in row.iter().zip(&offsets) {
                // A slight pull to the middle keeps separate parts of the graph together.
                let (wanted, mut weight) =
                    self.mean(point, &[0, 1], &xs).map_or((0.0, 0.01), |(mean, weight)| (0.995 * mean, weight));
                let (mut shift, mut count) = (wanted - offset, 1);
                while let Some((last_shift, last_weight, last_count)) = blocks.pop_if(|(last, ..)| *last > shift) {
                    shift = (last_shift * last_weight + shift * weight) / (last_weight + weight);
                    (weight, count) = (last_weight + weight, last_count + count);
                }
                blocks.push((shift, weight, count));
            }
            let shifts = blocks.iter().flat_map(|&(shift, _, count)| std::iter::repeat_n(shift, count));
            row.iter().zip(offsets).zip(shifts).for_each(|((&point, offset), shift)| xs[point] = shift + offset);
        }
        xs
    }
}

pub(super) struct Layout {
    pub centres: Vec<(f64, f64)>,
    pub widths: Vec<f64>,
    pub labels: Vec<String>,
    pub size: (f64, f64),
    /// For each link, by (upper, lower): where it crosses each layer, from the upper box to the lower.
    routes: BTreeMap<(usize, usize), Vec<(f64, f64)>>,
}

impl Layout {
    /// One layout with room for the links of `main` and of all the `others`.
    pub fn of(main: &Picture, others: &[Picture]) -> Self {
        let mut rank = vec![0; main.order.len()];
        main.order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
        let ends = |&Edge { from, to, .. }: &Edge| if rank[from] < rank[to] { (from, to) } else { (to, from) };
        let mut links = BTreeMap::from_iter(others.iter().flat_map(|other| &other.edges).map(|edge| (ends(edge), 0.1)));
        links.extend(main.edges.iter().map(|edge| (ends(edge), edge.probability.unwrap_or(1.0).max(0.1))));
        let box_width = |name: &str| (FONT_SIZE * text_width(name) + 16.0).max(44.0);
        let labels = short_names(main.variables);
        let widths: Vec<f64> = labels.iter().map(|name| box_width(name)).collect();
        let mut layers = Layers::default();
        for (layer, width) in assign_layers(&main.order, &links).into_iter().zip(&widths) {
            layers.add(layer, width + 14.0);
        }
        let chains = Vec::from_iter(links.iter().map(|(&(upper, lower), &weight)| layers.link(upper, lower, weight)));
        layers.arrange();
        let xs = layers.place();
        let reach = |sign: f64| xs.iter().zip(&layers.widths).map(move |(x, width)| sign * x + width / 2.0);
        let [leftwards, rightwards] = [-1.0, 1.0].map(|sign| reach(sign).fold(f64::MIN, f64::max));
        let (left, width) = (leftwards + MARGIN, leftwards + rightwards + 2.0 * MARGIN);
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
            let (last, mut route) = (points.len() - 1, Vec::from_iter(points.iter().map(|&point| centre(point))));
            (route[0], route[last]) = (port(points[0], 1, points[1]), port(points[last], 0, points[last - 1]));
            ((points[0], points[last]), route)
        };
        let size = (width, 2.0 * MARGIN + BOX_HEIGHT + pitch * (layers.rows.len() - 1) as f64);
        let routes = chains.iter().map(route).collect();
        Self { centres: (0..widths.len()).map(centre).collect(), routes, widths, labels, size }
    }

    /// A link's SVG path, stopping `short` of its end; that end; and 1 if it arrives from above, or else −1.
    pub fn route(&self, from: usize, to: usize, short: f64) -> (String, (f64, f64), f64) {
        let (points, sign) = match self.routes.get(&(from, to)) {
            Some(points) => (points.clone(), 1.0),
            None => (self.routes[&(to, from)].iter().rev().copied().collect(), -1.0),
        };
        let half = sign * BOX_HEIGHT / 2.0;
        let [(first_x, first_y), (last_x, last_y)] = [points[0], points[points.len() - 1]];
        let mut path = format!("M{first_x:.1} {:.1}", first_y + half);
        for (step, &[(x, y), (next_x, next_y)]) in points.array_windows().enumerate() {
            let is_last = step + 2 == points.len();
            let end = next_y - half - if is_last { sign * short } else { 0.0 };
            let middle = (y + half).midpoint(end);
            _ = write!(path, "C{x:.1} {middle:.1} {next_x:.1} {middle:.1} {next_x:.1} {end:.1}");
            path += &if is_last { String::new() } else { format!("v{}", 2.0 * half) };
        }
        (path, (last_x, last_y - half), sign)
    }
}
