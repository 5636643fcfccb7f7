//! The likelihood of the observed cells under one graph, as a function of its tables.
//!
//! Families that a row shows in full are integrated in closed form. What is left is a product
//! over pieces of rows, and only the table rows that those pieces can reach are parameters.
//! Each is a chain of Beta fractions (stick breaking), held as logits.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::logit_beta::{LogitBeta, log_fractions};
use crate::data::{Dataset, MISSING, Rows, table_cells};
use crate::error::Result;
use crate::family::{Counts, Dirichlets, Likelihood};
use crate::graph::NodeSet;
use crate::inference::{Eliminator, FactorGraph, Piece, Solution, Splitter, Work};
use crate::math::{Random, stream};
use crate::missing::tables::gaps::impossible_row;
use crate::missing::tables::labels::{Cells, Memberships};

/// Each cell is a dimension to integrate over, and every draw in warm-up holds them all.
const MOST_CELLS: usize = 100_000;

/// Identical pieces of rows.
struct Term {
    piece: Piece,
    offsets: SmallVec<[usize; 16]>,
    row: usize,
    copies: u64,
}

pub(super) struct Observed<'a> {
    data: &'a Dataset,
    pub factors: FactorGraph,
    /// The counts from rows that show a whole family.
    pub seen: Vec<Counts>,
    /// Their log marginal likelihood.
    pub log_closed: f64,
    terms: Vec<Term>,
    /// Where each family's table lies in [`Cells`]; empty if no piece touches it.
    pub spans: Vec<Range<usize>>,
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

fn terms(rows: &Rows, factors: &FactorGraph) -> Result<Vec<Term>> {
    let (mut splitter, mut terms, mut known) = (Splitter::default(), Vec::<Term>::new(), FxHashMap::default());
    for index in (0..rows.len()).filter(|&index| rows.has_gaps(index)) {
        let row: Vec<u16> = rows.row(index).collect();
        for piece in splitter.pieces(factors, &row, |_| false) {
            if piece.plan.is_none() {
                let advice = "search over graphs instead of listing them";
                bail!(TooLarge, "a row's missing cells are too entangled to sum out exactly; {advice}");
            }
            let offsets = piece.offsets(factors, &row);
            let place = *known.entry((piece.key, offsets.clone())).or_insert(terms.len());
            terms.extend((place == terms.len()).then_some(Term { piece, offsets, row: index, copies: 0 }));
            terms[place].copies += rows.weights[index];
        }
    }
    Ok(terms)
}

/// A family's counts from the rows that show all of it, and their log marginal likelihood.
fn closed_part(data: &Dataset, likelihood: &Likelihood, child: usize, parents: &NodeSet) -> Result<(Counts, f64)> {
    let (rows, family) = (&data.rows, || parents.iter().chain([child]));
    let whole = Vec::from_iter((0..rows.len()).filter(|&row| family().all(|node| rows.columns[node][row] != MISSING)));
    let seen = Counts::over(&rows.project(&whole, family()), 0..=parents.len());
    let log_likelihood = likelihood.of(child, parents, &seen);
    if log_likelihood.is_finite() {
        return Ok((seen, log_likelihood));
    }
    let (prior, columns) = (&likelihood.prior, &rows.columns);
    let ruled_out = |&row: &usize| prior.always_rules_out(child, parents, |node| columns[node][row].into());
    Err(impossible_row(data, &Vec::from_iter(rows.row(whole.into_iter().find(ruled_out).unwrap_or(0)))))
}

impl<'a> Observed<'a> {
    pub fn new(data: &'a Dataset, dag: &[NodeSet], likelihood: &Likelihood) -> Result<Self> {
        let (variables, factors) = (&data.variables, FactorGraph::new(dag, &data.rows.arities));
        let (terms, mut is_touched) = (terms(&data.rows, &factors)?, vec![false; dag.len()]);
        terms.iter().flat_map(|term| &term.piece.families).for_each(|&child| is_touched[usize::from(child)] = true);
        let (seen, log_closed, spans, prior, base, sticks, base_density, template) = Default::default();
        let mut this =
            Self { data, factors, seen, log_closed, terms, spans, prior, base, sticks, base_density, template };
        for (child, parents) in dag.iter().enumerate() {
            let (seen, log_closed) = closed_part(data, likelihood, child, parents)?;
            let start = this.base.len();
            let cells = if is_touched[child] { table_cells(variables, child, parents)? } else { 0 };
            if start + cells > MOST_CELLS {
                let (name, advice) = (&variables[child].name, "give it fewer parents or states");
                let limit = format!("the limit of {MOST_CELLS} cells for one graph");
                bail!(TooLarge, "with '{name}', the tables that gaps touch have more than {limit}; {advice}");
            }
            this.spans.push(start..start + cells);
            if is_touched[child] {
                let mut posterior = Dirichlets::new(&likelihood.prior, variables, child, parents, &Counts::default())?;
                this.prior.extend(&posterior.counts);
                seen.add_to(&mut posterior.counts);
                this.base.extend(&posterior.counts);
                this.template.extend(posterior.mean());
            }
            this.seen.push(seen);
            this.log_closed += log_closed;
        }
        let tables = this.template.iter().map(|&mean| if mean > 0.0 { 0.5 } else { 0.0 }).collect();
        let mut scratch = Scratch { tables, work: Work::default() };
        if let Some(term) = this.terms.iter().find(|term| this.solve(term, &mut scratch).total.is_zero()) {
            return Err(impossible_row(data, &Vec::from_iter(data.rows.row(term.row))));
        }
        let (_, reachable) = this.expected_counts(&mut scratch);
        let reached = this.table_rows().filter(|row| row.clone().any(|cell| reachable[cell] > 0.0));
        let possible = reached.map(|row| Vec::from_iter(row.filter(|&cell| this.base[cell] > 0.0)));
        this.sticks = possible.filter(|cells| cells.len() > 1).collect();
        this.base_density = this.shapes(|cell| this.base[cell]).map(|(a, b)| LogitBeta::new(a, b)).collect();
        Ok(this)
    }

    pub fn table_rows(&self) -> impl Iterator<Item = Range<usize>> {
        let tables = self.spans.iter().zip(&self.data.rows.arities);
        tables.flat_map(|(span, &states)| span.clone().step_by(states).map(move |start| start..start + states))
    }

    pub fn dimension(&self) -> usize {
        self.base_density.len()
    }

    /// Roughly the nanoseconds that the likelihood takes.
    pub fn cost(&self) -> f64 {
        let pieces: usize = self.terms.iter().map(|term| 40 + 2 * term.piece.entries()).sum();
        pieces as f64 + 60.0 * self.dimension() as f64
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

    fn solve<'s>(&self, term: &'s Term, Scratch { tables, work }: &'s mut Scratch) -> Solution<'s> {
        let table = |child: usize| &tables[self.spans[child].clone()];
        term.piece.solve_exactly(&term.offsets, table, work).expect("every term has a plan")
    }

    pub fn log_likelihood(&self, scratch: &mut Scratch) -> f64 {
        self.terms.iter().map(|term| term.copies as f64 * self.solve(term, scratch).total.log()).sum()
    }

    /// The log likelihood, and the counts that the pieces are expected to add.
    pub fn expected_counts(&self, scratch: &mut Scratch) -> (f64, Cells) {
        let (mut log_likelihood, mut counts) = (0.0, vec![0.0; self.base.len()]);
        for term in &self.terms {
            let (solution, copies) = (self.solve(term, scratch), term.copies as f64);
            log_likelihood += copies * solution.total.log();
            let add = |child: usize, cell: usize, share: f64| counts[self.spans[child].start + cell] += share * copies;
            solution.for_each_cell(&term.offsets, add);
        }
        (log_likelihood, counts)
    }

    /// Imputes every piece, sharing its copies by multinomial draws, and returns the counts that this adds.
    pub fn draw_counts(&self, scratch: &mut Scratch, random: &mut Random) -> Cells {
        let (mut counts, mut values) = (vec![0.0; self.base.len()], vec![0; self.spans.len()]);
        for term in &self.terms {
            // Only the piece's own variables are set, so the offsets supply the observed ones.
            self.solve(term, scratch).draw_many(random, &mut values, term.copies, |values, copies| {
                for (child, offset) in term.piece.families.iter().map(|&child| usize::from(child)).zip(&term.offsets) {
                    counts[self.spans[child].start + offset + self.factors.offset(child, values)] += copies as f64;
                }
            });
            term.piece.nodes.iter().for_each(|&node| values[usize::from(node)] = 0);
        }
        counts
    }

    pub fn memberships(&self, latent: usize, tables: &Cells) -> Memberships {
        let (rows, mut eliminator, mut random) = (&self.data.rows, Eliminator::default(), stream(0, "memberships", 0));
        let tables = |child: usize| &tables[self.spans[child].clone()];
        let of_row = |index: usize| {
            let (row, mut shares): (Vec<u16>, _) = (rows.row(index).collect(), vec![0.0; rows.arities[latent]]);
            let read = |solution: Solution, _: &mut Random| solution.add_marginals([(latent, 0)], &mut shares);
            eliminator.solve_pieces((&self.factors, &row), |_| false, tables, &mut random, read);
            shares.iter().map(|share| share * (rows.weights[index] as f64).sqrt()).collect()
        };
        (0..rows.len()).map(of_row).collect()
    }

    /// Every family's counts, with these imputed counts added.
    pub fn completed(&self, imputed: &[f64]) -> Vec<Counts> {
        let added = |span: Range<usize>| Vec::from_iter(imputed[span].iter().map(|&count| count as u64));
        let families = self.seen.iter().zip(self.spans.iter().cloned());
        families.map(|(seen, span)| seen.plus(&Counts::from_dense(&added(span)))).collect()
    }
}
