//! The evidence of a graph of lists, and the posterior of the number that they all missed (Madigan and York 1997).
//!
//! Given the size N, the likelihood is N!/m! times the marginal likelihood of the table with m = N − n in the cell of no
//! list. Strata are independent but for a factor that depends on N alone, so each is summed on a grid, and draws from
//! them are weighed by that factor.

use rustc_hash::FxHashMap;
use statrs::function::gamma::ln_gamma;

use super::captures::{Captures, Stratum};
use crate::family::{Counts, Likelihood};
use crate::graph::{Family, NodeSet};
use crate::math::{Random, add_scaled, log_rising, normalise_logs, running_sums, stratified};
use crate::posterior::population::grid_widths;
use crate::spec::{ParameterPrior, PopulationPrior};

/// The grid has every whole number until its steps would grow by this share, and ends at this many times those found.
const STEP: f64 = 0.0025;
const REACH: f64 = 1000.0;
const DRAWS: usize = 4000;

/// The numbers missed that are summed over.
pub(super) fn grid(found: f64) -> Vec<f64> {
    std::iter::successors(Some(0.0f64), |&last| {
        Some(last + (STEP * last).floor().max(1.0)).filter(|&next| next <= REACH * found.max(10.0))
    })
    .collect()
}

/// The sums for one stratification, under one prior on tables.
pub(super) struct MissedSums<'a> {
    captures: &'a Captures<'a>,
    pub covariates: NodeSet,
    pub strata: Vec<Stratum>,
    pub grid: &'a [f64],
    likelihood: Likelihood,
    size_prior: Option<PopulationPrior>,
    /// For each stratum and number missed: the log of all the factors that do not depend on the graph.
    bases: Vec<Vec<f64>>,
    /// The stratum's share of the factor of the size, as if the others were missed in proportion.
    own_sizes: Vec<Vec<f64>>,
    /// For a family of lists, the same for its marginal likelihood.
    families: FxHashMap<Family, Vec<Vec<f64>>>,
}

/// One graph's posterior.
pub(super) struct Missed {
    pub log_evidence: f64,
    /// The probability of each total on the grid.
    pub totals: Vec<f64>,
    /// Draws of the number missed in each stratum, with their weights.
    pub draws: Vec<(Vec<u64>, f64)>,
}

impl<'a> MissedSums<'a> {
    pub fn new(
        captures: &'a Captures<'a>,
        covariates: &NodeSet,
        grid: &'a [f64],
        prior: ParameterPrior,
        size_prior: Option<PopulationPrior>,
    ) -> Self {
        let (strata, own_count) = (captures.strata(covariates), 1.0 / captures.cells(covariates) as f64);
        // The strata's shares have a Dirichlet prior whose counts add up to 1. Only what the missed add to it counts.
        let base = |stratum: &Stratum| {
            let found = stratum.rows.total() as f64;
            grid.iter()
                .zip(grid_widths(grid))
                .map(|(&missed, width)| log_rising(own_count + found, missed) - ln_gamma(missed + 1.0) + width.ln())
                .collect()
        };
        let bases = strata.iter().map(base).collect();
        let (own_sizes, families) = Default::default();
        let mut this = Self {
            captures,
            covariates: covariates.clone(),
            strata,
            grid,
            likelihood: Likelihood::new(prior),
            size_prior,
            bases,
            own_sizes,
            families,
        };
        let own_size = |stratum: &Stratum| {
            let share = stratum.rows.total() as f64 / captures.data.rows.total() as f64;
            grid.iter().map(|missed| share * this.log_of_size(missed / share)).collect()
        };
        this.own_sizes = this.strata.iter().map(own_size).collect();
        this
    }

    /// The log of the factor that depends on the size alone: its prior, and a constant that the strata's shares leave.
    fn log_of_size(&self, missed: f64) -> f64 {
        let found = self.captures.data.rows.total() as f64;
        let negative_binomial = |PopulationPrior { mean, sd }| {
            let (chance, size) = (mean / (sd * sd), found + missed);
            let shape = mean * chance / (1.0 - chance);
            log_rising(shape, size) - ln_gamma(size + 1.0) + shape * chance.ln() + size * (-chance).ln_1p()
        };
        ln_gamma(found + 1.0) + self.size_prior.map_or(-(found + missed).ln(), negative_binomial)
    }

    /// Prepares for a graph of the lists.
    pub fn add(&mut self, dag: &[NodeSet]) {
        let Self { captures, covariates, strata, grid, likelihood, families, .. } = self;
        for child in captures.lists.iter() {
            let parents = dag[child].union(covariates);
            let of_stratum = |Stratum { rows, unseen }: &Stratum| {
                let (counts, states) = (Counts::of(rows, child, &parents), rows.arities[child] as u64);
                let row = parents.iter().fold(0, |row, node| row * rows.arities[node] as u64 + u64::from(unseen[node]));
                let (prior, own) = (likelihood.prior.family(child, &parents), row * states + u64::from(unseen[child]));
                let seen = |cells| counts.within(cells).iter().map(|cell| cell.count as f64).sum::<f64>();
                let of_cell = prior.row(row)[usize::from(unseen[child])] + seen(own..own + 1);
                let (of_row, log_seen) = (
                    prior.row(row).iter().sum::<f64>() + seen(row * states..(row + 1) * states),
                    likelihood.of(child, &parents, &counts),
                );
                grid.iter().map(|&missed| log_seen + log_rising(of_cell, missed) - log_rising(of_row, missed)).collect()
            };
            families.entry((child, dag[child].clone())).or_insert_with(|| strata.iter().map(of_stratum).collect());
        }
    }

    /// For each stratum, the probability of each number missed, and the log of all their totals' product.
    fn by_stratum(&self, dag: &[NodeSet]) -> (Vec<Vec<f64>>, f64) {
        let of_stratum = |(stratum, base): (usize, &Vec<f64>)| {
            let mut logs = base.clone();
            self.captures
                .lists
                .iter()
                .for_each(|child| add_scaled(&mut logs, 1.0, &self.families[&(child, dag[child].clone())][stratum]));
            add_scaled(&mut logs, 1.0, &self.own_sizes[stratum]);
            let log_total = normalise_logs(&mut logs);
            (logs, log_total)
        };
        let (shares, totals): (_, Vec<f64>) = self.bases.iter().enumerate().map(of_stratum).unzip();
        (shares, totals.iter().sum())
    }

    fn log_of_own_size(&self, stratum: usize, missed: f64) -> f64 {
        self.own_sizes[stratum][self.grid.partition_point(|&point| point < missed)]
    }

    /// An estimate that is exact without strata, and is otherwise good enough to tell which graphs matter.
    pub fn rough_log_evidence(&self, dag: &[NodeSet]) -> f64 {
        self.by_stratum(dag).1
    }

    pub fn posterior(&self, dag: &[NodeSet], random: &mut Random) -> Missed {
        let (mut shares, log_evidence) = self.by_stratum(dag);
        let ends = Vec::from_iter(shares.iter().map(|shares| running_sums(shares.iter().copied())));
        let levels = stratified(ends.len(), 0..ends.len(), DRAWS, random);
        let draw = |index: usize| {
            let places = ends
                .iter()
                .zip(&levels)
                .map(|(ends, levels)| ends.partition_point(|&end| end < levels[index]).min(ends.len() - 1));
            let missed = Vec::from_iter(places.map(|place| self.grid[place]));
            let assumed: f64 =
                missed.iter().enumerate().map(|(stratum, &own)| self.log_of_own_size(stratum, own)).sum();
            (Vec::from_iter(missed.iter().map(|&own| own as u64)), self.log_of_size(missed.iter().sum()) - assumed)
        };
        let (missed, mut weights): (Vec<Vec<u64>>, Vec<f64>) = (0..DRAWS).map(draw).unzip();
        let log_mean = normalise_logs(&mut weights) - (DRAWS as f64).ln();
        let mut totals = shares.swap_remove(0);
        if !shares.is_empty() {
            totals.fill(0.0);
            let place = |missed: &Vec<u64>| {
                self.grid.partition_point(|&point| point < missed.iter().sum::<u64>() as f64).min(self.grid.len() - 1)
            };
            missed.iter().zip(&weights).for_each(|(missed, weight)| totals[place(missed)] += weight);
        }
        Missed { log_evidence: log_evidence + log_mean, totals, draws: missed.into_iter().zip(weights).collect() }
    }
}
