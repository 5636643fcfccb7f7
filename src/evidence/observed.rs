//! The likelihood of the observed cells under one graph, as a function of its tables.
//!
//! Families that a row shows in full are integrated in closed form. What is left is a product
//! over pieces of rows, and only the table rows that those pieces can reach are parameters.
//! Each is a chain of Beta fractions (stick breaking), held as logits.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::logit_beta::{LogitBeta, log_fractions};
use crate::counts::Counts;
use crate::dataset::{Dataset, MISSING};
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::math::Random;
use crate::network::{Dirichlets, Piece, Plan, Splitter, Wiring, Work, table_cells};
use crate::score::Likelihood;

/// Each cell is a dimension to integrate over, and every draw in warm-up holds them all.
const MOST_CELLS: usize = 100_000;

/// Identical pieces of rows.
struct Term {
    piece: Piece,
    plan: Arc<Plan>,
    offsets: SmallVec<[usize; 16]>,
    row: usize,
    copies: u64,
}

/// The numbers of all reachable families' cells, one table after another.
pub(super) type Cells = Vec<f64>;

pub(super) struct Observed<'a> {
    data: &'a Dataset,
    pub wiring: Wiring,
    /// The counts from rows that show a whole family.
    pub seen: Vec<Counts>,
    /// Their log marginal likelihood.
    pub log_closed: f64,
    terms: Vec<Term>,
    /// Where each family's table lies in [`Cells`]; empty if no piece touches it.
    pub spans: Vec<std::ops::Range<usize>>,
    pub prior: Cells,
    /// Prior counts plus seen counts.
    pub base: Cells,
    /// The possible cells of each table row that is a parameter.
    sticks: Vec<Vec<usize>>,
    base_density: Vec<LogitBeta>,
    /// Tables in which the rows that are not parameters are filled in.
    template: Cells,
}

/// One chain's tables and work space.
#[derive(Default)]
pub(super) struct Scratch {
    pub tables: Cells,
    work: Work,
}

impl<'a> Observed<'a> {
    /// Fails with the number of a row that the model makes impossible.
    pub fn new(data: &'a Dataset, dag: &[NodeSet], likelihood: &Likelihood) -> Result<Result<Self, usize>> {
        let (rows, wiring) = (&data.rows, Wiring::new(dag, &data.rows.arities));
        let (mut splitter, mut terms, mut known) = (Splitter::default(), Vec::<Term>::new(), FxHashMap::default());
        for index in (0..rows.len()).filter(|&index| rows.row(index).any(|code| code == MISSING)) {
            let row: Vec<u16> = rows.row(index).collect();
            for piece in splitter.pieces(&wiring, &row, |_| false) {
                let too_wide = || {
                    Error::TooLarge("a row's missing cells are too entangled to sum out exactly; search over graphs instead of listing them".into())
                };
                let (plan, offsets) =
                    (splitter.plan(&wiring, &row, &piece).ok_or_else(too_wide)?.clone(), piece.offsets(&wiring, &row));
                let place = *known.entry((piece.key, offsets.clone())).or_insert(terms.len());
                if place == terms.len() {
                    terms.push(Term { piece, plan, offsets, row: index, copies: 0 });
                }
                terms[place].copies += rows.weights[index];
            }
        }
        let mut is_touched = vec![false; dag.len()];
        terms.iter().flat_map(|term| &term.piece.families).for_each(|&child| is_touched[usize::from(child)] = true);
        let (spans, prior, base, sticks, base_density, template) = Default::default();
        let mut this = Self {
            data,
            wiring,
            seen: Vec::new(),
            log_closed: 0.0,
            terms,
            spans,
            prior,
            base,
            sticks,
            base_density,
            template,
        };
        for (child, parents) in dag.iter().enumerate() {
            let (states, family_prior) = (rows.arities[child], likelihood.prior.family(&rows.arities, child, parents));
            let whole: Vec<usize> = (0..rows.len())
                .filter(|&row| parents.iter().chain([child]).all(|node| rows.columns[node][row] != MISSING))
                .collect();
            let seen = Counts::of(
                &rows.project(&whole, parents.iter().chain([child])),
                parents.len(),
                &(0..parents.len()).collect(),
            );
            this.log_closed += likelihood.of(child, parents, &seen);
            if !this.log_closed.is_finite() {
                let combination = |row: usize| {
                    parents
                        .iter()
                        .fold(0, |number, node| number * rows.arities[node] as u64 + u64::from(rows.columns[node][row]))
                };
                let ruled_out =
                    |&row: &usize| family_prior.row(combination(row))[usize::from(rows.columns[child][row])] == 0.0;
                return Ok(Err(whole.into_iter().find(ruled_out).unwrap_or(0)));
            }
            let (start, cells) =
                (this.base.len(), if is_touched[child] { table_cells(&data.variables, child, parents)? } else { 0 });
            if start + cells > MOST_CELLS {
                return Err(Error::TooLarge(format!(
                    "with '{}', the tables that gaps touch have more than the limit of {MOST_CELLS} cells for one graph; give it fewer parents or states",
                    data.variables[child].name
                )));
            }
            this.spans.push(start..start + cells);
            if is_touched[child] {
                let posterior = Dirichlets::new(&family_prior, &seen, states, cells);
                this.prior.extend(Dirichlets::new(&family_prior, &Counts::default(), states, cells).counts);
                this.base.extend(&posterior.counts);
                this.template.extend(posterior.mean());
            }
            this.seen.push(seen);
        }
        let mut scratch = Scratch {
            tables: this.template.iter().map(|&mean| if mean > 0.0 { 0.5 } else { 0.0 }).collect(),
            ..Scratch::default()
        };
        if let Some(term) = this.terms.iter().find(|term| this.run(term, &mut scratch).is_zero()) {
            return Ok(Err(term.row));
        }
        let reachable = this.expected_counts(&mut scratch).1;
        let possible = |row: std::ops::Range<usize>| {
            row.clone()
                .any(|cell| reachable[cell] > 0.0)
                .then(|| row.filter(|&cell| this.base[cell] > 0.0).collect::<Vec<_>>())
        };
        this.sticks = this.table_rows().filter_map(possible).filter(|cells| cells.len() > 1).collect();
        this.base_density = this.shapes(|cell| this.base[cell]).map(|(a, b)| LogitBeta::new(a, b)).collect();
        Ok(Ok(this))
    }

    pub fn arity(&self, node: usize) -> usize {
        self.data.rows.arities[node]
    }

    pub fn table_rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.spans
            .iter()
            .zip(&self.data.rows.arities)
            .flat_map(|(span, &states)| span.clone().step_by(states).map(move |start| start..start + states))
    }

    pub fn dimension(&self) -> usize {
        self.base_density.len()
    }

    /// Roughly the nanoseconds that the likelihood takes.
    pub fn cost(&self) -> f64 {
        self.terms.iter().map(|term| 40 + 2 * term.plan.entries()).sum::<usize>() as f64
            + 60.0 * self.dimension() as f64
    }

    /// Each fraction's Beta shapes, given a Dirichlet count for each cell.
    pub fn shapes(&self, count: impl Fn(usize) -> f64 + Copy) -> impl Iterator<Item = (f64, f64)> {
        self.sticks.iter().flat_map(move |cells| {
            let mut rest: SmallVec<[f64; 8]> = cells[1..].iter().map(|&cell| count(cell)).collect();
            (1..rest.len()).rev().for_each(|place| rest[place - 1] += rest[place]);
            cells.iter().map(move |&cell| count(cell)).zip(rest)
        })
    }

    /// Fills in the tables that these logits stand for, and returns their log density given the seen counts.
    pub fn set_tables(&self, logits: &[f64], scratch: &mut Scratch) -> f64 {
        scratch.tables.clone_from(&self.template);
        let (mut fractions, mut log_density) = (logits.iter().zip(&self.base_density), 0.0);
        for cells in &self.sticks {
            let mut log_left = 0.0;
            for (&cell, (&logit, density)) in cells[..cells.len() - 1].iter().zip(&mut fractions) {
                let (taken, left) = log_fractions(logit);
                scratch.tables[cell] = (log_left + taken).max(-700.0).exp();
                log_left += left;
                log_density += density.at_fractions(taken, left);
            }
            scratch.tables[cells[cells.len() - 1]] = f64::max(log_left, -700.0).exp();
        }
        log_density
    }

    fn run(&self, term: &Term, scratch: &mut Scratch) -> crate::math::Wide {
        term.piece.run(&term.plan, &term.offsets, |child| &scratch.tables[self.spans[child].clone()], &mut scratch.work)
    }

    pub fn log_likelihood(&self, scratch: &mut Scratch) -> f64 {
        self.terms.iter().map(|term| term.copies as f64 * self.run(term, scratch).log()).sum()
    }

    /// The log likelihood, and the counts that the pieces are expected to add.
    pub fn expected_counts(&self, scratch: &mut Scratch) -> (f64, Cells) {
        let (mut log_likelihood, mut counts) = (0.0, vec![0.0; self.base.len()]);
        for term in &self.terms {
            log_likelihood += term.copies as f64 * self.run(term, scratch).log();
            term.plan.condition(&mut scratch.work);
            let start =
                |factor: usize| self.spans[usize::from(term.piece.families[factor])].start + term.offsets[factor];
            term.plan.for_each_cell(&scratch.work, |factor, cell, share| {
                counts[start(factor) + cell] += share * term.copies as f64
            });
        }
        (log_likelihood, counts)
    }

    /// Imputes every piece, sharing its copies by multinomial draws, and returns the counts that this adds.
    pub fn draw_counts(&self, scratch: &mut Scratch, random: &mut Random) -> Cells {
        let (mut counts, mut values) = (vec![0.0; self.base.len()], vec![0; self.spans.len()]);
        for term in &self.terms {
            self.run(term, scratch);
            // Only the piece's own variables are set, so the offsets supply the observed ones.
            term.plan.draw_many(&scratch.work, random, &mut values, term.copies, &mut |values, copies| {
                for (child, offset) in term.piece.families.iter().map(|&child| usize::from(child)).zip(&term.offsets) {
                    counts[self.spans[child].start + offset + self.wiring.offset(child, values)] += copies as f64;
                }
            });
            term.piece.nodes.iter().for_each(|&node| values[usize::from(node)] = 0);
        }
        counts
    }

    /// For each row of the table, its probability of each state of `node`, times the root of
    /// its count, so that the product of two such tables counts each row in full.
    pub fn memberships(&self, node: usize, scratch: &mut Scratch) -> Vec<Vec<f64>> {
        let (rows, mut splitter) = (&self.data.rows, Splitter::default());
        let mut of_row = |index: usize| {
            let (row, mut shares): (Vec<u16>, _) = (rows.row(index).collect(), vec![0.0; rows.arities[node]]);
            for piece in splitter.pieces(&self.wiring, &row, |_| false) {
                if let Some(plan) = splitter.plan(&self.wiring, &row, &piece) {
                    piece.run(
                        plan,
                        &piece.offsets(&self.wiring, &row),
                        |child| &scratch.tables[self.spans[child].clone()],
                        &mut scratch.work,
                    );
                    plan.condition(&mut scratch.work);
                    plan.add_marginal(&scratch.work, node, (rows.weights[index] as f64).sqrt(), &mut shares);
                }
            }
            shares
        };
        (0..rows.len()).map(&mut of_row).collect()
    }

    /// Every family's counts, with these imputed counts added.
    pub fn completed(&self, imputed: &[f64]) -> Vec<Counts> {
        let added = |span: &std::ops::Range<usize>| {
            Counts::from_dense(&imputed[span.clone()].iter().map(|&count| count as u64).collect::<Vec<_>>())
        };
        self.seen.iter().zip(&self.spans).map(|(seen, span)| seen.plus(&added(span))).collect()
    }
}
