//! First values for the gaps, from which no family has yet been fitted.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::layout::GapRows;
use crate::data::{Cases, Dataset, MISSING, Rows, Variable, is_gap};
use crate::family::{Case, Schema};
use crate::graph::NodeSet;
use crate::math::{Random, argmax, pick};
use crate::spec::ParameterPrior;

/// The pairs of cells from which ties are judged, and the ties that each column may use.
const TIE_WORK: usize = 3_000_000;
const MOST_TIES: usize = 3;

/// The starts of k-means, and the steps of each.
const STARTS: usize = 4;
const STEPS: usize = 8;

/// Clusters rows by k-means from spread seeds (Arthur and Vassilvitskii 2007).
fn clusters(points: &[Vec<f64>], count: usize, random: &mut Random) -> Vec<usize> {
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let assign = |centres: &[Vec<f64>]| -> (Vec<usize>, Vec<f64>) {
        let nearest = |point: &Vec<f64>| argmax(centres.iter().map(|centre| -distance(point, centre)));
        points.iter().map(|point| (nearest(point), distance(point, &centres[nearest(point)]))).unzip()
    };
    let attempt = |_| {
        let mut centres = vec![points[random.random_range(0..points.len())].clone()];
        while centres.len() < count {
            let (_, distances) = assign(&centres);
            centres.push(points[pick(random, distances.iter().sum(), distances.iter().copied())].clone());
        }
        for _ in 0..STEPS {
            let (labels, _) = assign(&centres);
            let mut sizes = vec![0.0; count];
            for (point, &label) in points.iter().zip(&labels) {
                sizes[label] += 1.0;
                centres[label].iter_mut().zip(point).for_each(|(mean, value)| *mean += (value - *mean) / sizes[label]);
            }
        }
        let (labels, distances) = assign(&centres);
        (distances.iter().sum::<f64>(), labels)
    };
    (0..STARTS).map(attempt).min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, labels)| labels).unwrap_or_default()
}

/// By how many nats two variables are tied, in the rows that show both, beyond what chance gives.
fn tie(rows: &Rows, a: usize, b: usize) -> f64 {
    let (mut joint, mut margins) = (FxHashMap::<_, f64>::default(), [a, b].map(|node| vec![0.0; rows.arities[node]]));
    for ((&own, &other), &weight) in rows.columns[a].iter().zip(&rows.columns[b]).zip(&rows.weights) {
        if own != MISSING && other != MISSING {
            *joint.entry((own, other)).or_default() += weight as f64;
            margins[0][usize::from(own)] += weight as f64;
            margins[1][usize::from(other)] += weight as f64;
        }
    }
    let entropy = |counts: &mut dyn Iterator<Item = &f64>| {
        -counts.filter(|&&count| count > 0.0).map(|count| count * count.ln()).sum::<f64>()
    };
    let total = entropy(&mut [margins[0].iter().sum()].iter());
    let freedom = ((rows.arities[a] - 1) * (rows.arities[b] - 1)) as f64;
    entropy(&mut margins.iter().flatten()) - total - entropy(&mut joint.values()) - 0.5 * freedom - 2.0
}

/// The values that a column shows, and the same by the state of each variable that it is most closely tied to.
struct Donations {
    all: Vec<f64>,
    matched: Vec<(usize, Vec<Vec<f64>>)>,
}

impl Donations {
    fn new(variables: &[Variable], cases: &Cases, sample: &Rows, node: usize) -> Self {
        let others = (0..variables.len()).filter(|&other| other != node);
        let mut ties =
            Vec::from_iter(others.map(|other| (tie(sample, node, other), other)).filter(|&(tie, _)| tie > 0.0));
        ties.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let seen = || cases.columns[node].iter().copied().enumerate().filter(|&(_, value)| !is_gap(value));
        let by_state = |(_, other): (f64, usize)| {
            let mut groups = vec![Vec::new(); variables[other].states.len()];
            for (row, value) in seen() {
                groups
                    .get_mut(variables[other].code(cases.columns[other][row]))
                    .into_iter()
                    .for_each(|group| group.push(value));
            }
            (other, groups)
        };
        Self {
            all: seen().map(|(_, value)| value).collect(),
            matched: ties.into_iter().take(MOST_TIES).map(by_state).collect(),
        }
    }
}

impl GapRows {
    /// A gap takes its value from a row that agrees with its own in a closely tied variable, since values drawn blindly
    /// could hide a link for good. A latent variable takes the cluster that its row is in.
    pub(super) fn guesses(
        &self,
        schema: &Schema,
        data: &Dataset,
        prior: &ParameterPrior,
        random: &mut Random,
    ) -> Cases {
        let (mut cases, nodes, variables) = (self.cases.clone(), 0..schema.variables.len(), &schema.variables);
        let (all, sample) = (data.cases(), data.rows.sample((TIE_WORK / variables.len().pow(2)).max(200)));
        let mut donations = FxHashMap::default();
        for (row, node) in self.cells() {
            let Donations { all, matched } =
                &*donations.entry(node).or_insert_with(|| Donations::new(variables, &all, &sample, node));
            let mut alike = matched
                .iter()
                .filter_map(|(other, groups)| groups.get(variables[*other].code(cases.columns[*other][row])));
            cases.columns[node][row] =
                alike.find(|group| !group.is_empty()).unwrap_or(all).choose(random).copied().unwrap_or(0.0);
        }
        for latent in nodes.clone().filter(|&node| schema.variables[node].latent && !self.single.is_empty()) {
            let (own, mut case) = (prior.family(latent, &NodeSet::default()), Case::new(schema));
            let possible = Vec::from_iter((0..own.row(0).len()).filter(|&state| own.row(0)[state] > 0.0));
            let point = |row: usize| {
                case.fill(&cases.row(row));
                let observed = nodes.clone().filter(|&node| !schema.variables[node].latent);
                observed.flat_map(|node| schema.mains(node)).map(|feature| case.features[feature]).collect()
            };
            let labels = clusters(&Vec::from_iter((0..self.single.len()).map(point)), possible.len(), random);
            cases.columns[latent].iter_mut().zip(labels).for_each(|(value, label)| *value = possible[label] as f64);
        }
        cases
    }
}
