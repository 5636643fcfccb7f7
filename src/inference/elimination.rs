//! The one driver of inference: it sums out a piece exactly if it can, and otherwise by likelihood weighting.

use rand::RngExt;

use super::factor_graph::FactorGraph;
use super::pieces::{Piece, Splitter};
use super::plan::{Plan, Work};
use crate::math::{Random, Wide, dot, pick, stream};

/// The particles with which a row's piece is sampled, if it is too wide for a plan.
const PARTICLES: usize = 2000;

enum Solver<'a> {
    Exact(&'a Plan, &'a mut Work),
    /// The particles' shares, and their values of the piece's variables.
    Sampled(Vec<f64>, Vec<u16>),
}

/// A piece that has been summed out, from which marginals and draws can be read.
pub(crate) struct Solution<'a> {
    pub piece: &'a Piece,
    /// The probability of the piece's families.
    pub total: Wide,
    solver: Solver<'a>,
}

impl Piece {
    /// Sums the piece out by its plan, if it has one. The `offsets` are those of [`Piece::offsets`].
    #[inline]
    pub fn solve_exactly<'a, 't>(
        &'a self,
        offsets: &[usize],
        table: impl Fn(usize) -> &'t [f64],
        work: &'a mut Work,
    ) -> Option<Solution<'a>> {
        let plan = self.plan.as_deref()?;
        let total = plan.run(|factor| &table(usize::from(self.families[factor]))[offsets[factor]..], work);
        Some(Solution { piece: self, total, solver: Solver::Exact(plan, work) })
    }

    /// Sums the piece out. `sampling` is asked for a number of particles and a seed only if there is no plan.
    #[inline]
    pub fn solve<'a, 't>(
        &'a self,
        (factors, row, offsets): (&FactorGraph, &[u16], &[usize]),
        table: impl Fn(usize) -> &'t [f64],
        work: &'a mut Work,
        sampling: impl FnOnce() -> (usize, u64),
    ) -> Solution<'a> {
        self.solve_exactly(offsets, &table, work).unwrap_or_else(|| self.sample(factors, row, &table, sampling()))
    }

    #[cold]
    fn sample<'t>(
        &self,
        factors: &FactorGraph,
        row: &[u16],
        table: &dyn Fn(usize) -> &'t [f64],
        (count, seed): (usize, u64),
    ) -> Solution<'_> {
        let is_own = |&child: &usize| self.families.contains(&(child as u16));
        let order: Vec<usize> = factors.order.iter().copied().filter(is_own).collect();
        let (mut filled, mut states, mut random) = (row.to_vec(), Vec::new(), stream(seed, "particles", self.key));
        let particle = |_| {
            filled.copy_from_slice(row);
            let weight = factors.fill_forwards(&order, table, &mut filled, &mut random);
            states.extend(self.nodes.iter().map(|&node| filled[usize::from(node)]));
            weight
        };
        let weights: Vec<Wide> = (0..count).map(particle).collect();
        let total = weights.iter().fold(Wide::ZERO, |sum, &weight| sum + weight).normalised();
        let shares = weights.iter().map(|weight| if total.is_zero() { 0.0 } else { weight.ratio(total) }).collect();
        Solution { piece: self, total: total.scaled(1.0 / count as f64), solver: Solver::Sampled(shares, states) }
    }
}

impl Solution<'_> {
    /// A bound on the standard error of any probability read from it.
    #[inline]
    pub fn error(&self) -> f64 {
        let Solver::Sampled(shares, _) = &self.solver else { return 0.0 };
        0.5 * dot(shares, shares).sqrt()
    }

    /// Draws the piece's variables jointly into `row`.
    #[inline]
    pub fn draw(&self, random: &mut Random, row: &mut [u16]) {
        match &self.solver {
            Solver::Exact(plan, work) => plan.draw(work, random, row),
            Solver::Sampled(shares, states) => {
                let chosen = &states[pick(random, 1.0, shares.iter().copied()) * self.piece.nodes.len()..];
                self.piece.nodes.iter().zip(chosen).for_each(|(&node, &state)| row[usize::from(node)] = state);
            }
        }
    }

    /// Shares `copies` of a row among its completions.
    pub fn draw_many(&self, random: &mut Random, row: &mut [u16], copies: u64, mut visit: impl FnMut(&[u16], u64)) {
        if let Solver::Exact(plan, work) = &self.solver {
            return plan.draw_many(work, random, row, copies, &mut visit);
        }
        self.draw(random, row);
        visit(row, copies);
    }

    /// Adds the marginal of each of these variables to `sums`, from the place given with it.
    #[inline]
    pub fn add_marginals(self, wanted: impl IntoIterator<Item = (usize, usize)>, sums: &mut [f64]) {
        match self.solver {
            Solver::Exact(plan, work) => {
                plan.condition(work);
                wanted.into_iter().for_each(|(node, at)| plan.add_marginal(work, node, &mut sums[at..]));
            }
            Solver::Sampled(shares, states) => {
                for (node, at) in wanted {
                    let values = states.iter().zip(self.piece.nodes.iter().cycle());
                    let values = values.filter(|&(_, &own)| usize::from(own) == node);
                    values.zip(&shares).for_each(|((&state, _), share)| sums[at + usize::from(state)] += share);
                }
            }
        }
    }

    /// Visits (child, cell of its table, part of that cell's posterior probability), if the solution is exact.
    #[inline]
    pub fn for_each_cell(self, offsets: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
        let Solver::Exact(plan, work) = self.solver else { return };
        plan.condition(work);
        let families = &self.piece.families;
        plan.for_each_cell(work, |factor, cell, share| visit(families[factor].into(), offsets[factor] + cell, share));
    }
}

/// Solves whole rows, keeping its plans from one to the next.
#[derive(Default)]
pub(crate) struct Eliminator {
    pub splitter: Splitter,
    work: Work,
    /// The largest [`Solution::error`] so far.
    pub error: f64,
}

impl Eliminator {
    /// The probability of the families that have gaps. Each piece that bears on an observed or `wanted` variable goes to `read`.
    pub fn solve_pieces<'t>(
        &mut self,
        (factors, row): (&FactorGraph, &[u16]),
        wanted: impl Fn(usize) -> bool,
        table: impl Fn(usize) -> &'t [f64],
        random: &mut Random,
        mut read: impl FnMut(Solution, &mut Random),
    ) -> Wide {
        let mut total = Wide::ONE;
        for piece in self.splitter.pieces(factors, row, wanted) {
            let place = (factors, row, &piece.offsets(factors, row)[..]);
            let solution = piece.solve(place, &table, &mut self.work, || (PARTICLES, random.random()));
            (total, self.error) = ((total * solution.total).normalised(), self.error.max(solution.error()));
            read(solution, random);
        }
        total
    }

    /// The row with its gaps drawn jointly, unless they are not `wanted` and do not matter; and the log probability of its observed cells.
    pub fn complete<'t>(
        &mut self,
        place @ (factors, row): (&FactorGraph, &[u16]),
        wanted: bool,
        table: impl Fn(usize) -> &'t [f64],
        random: &mut Random,
    ) -> (Vec<u16>, f64) {
        let mut filled = row.to_vec();
        let read = |solution: Solution, random: &mut Random| solution.draw(random, &mut filled);
        let total = self.solve_pieces(place, |_| wanted, &table, random, read);
        let shown = (0..row.len()).filter(|&child| factors.is_observed(child, row));
        let cells = shown.map(|child| table(child)[factors.offset(child, row)]);
        (filled, cells.fold(total, |total, cell| total.scaled(cell).normalised()).log())
    }
}
