//! Variable elimination, compiled to flat index tables so that it can be run many times.

use smallvec::SmallVec;

use super::factor_graph::Axis;
use crate::graph::NodeSet;
use crate::math::{Random, Wide, multinomial, pick};

/// The most index entries of a plan. A wider problem is left to sampling.
const MOST_ENTRIES: f64 = (1 << 24) as f64;
/// Once the variables left have this few cells, they are summed in one step.
const SMALL_ENOUGH: usize = 18;
/// A total below this may have lost terms to underflow, and is recomputed in wide numbers.
pub(super) const SAFE_TOTAL: f64 = 1e-250;

pub(super) type Axes = SmallVec<[Axis; 6]>;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Table(usize),
    /// The message of an earlier step, by its place in the work space.
    Message(usize),
}

/// Multiplies some factors, then sums out the `inner` variables, which change fastest.
pub(super) struct Step {
    pub inner: Axes,
    outer: Axes,
    /// The cells of the inner variables, and of all.
    pub group: usize,
    pub cells: usize,
    /// Where the product starts in the work space. The message follows it.
    pub start: usize,
    /// Each factor, and where its `cells` indices start.
    pub inputs: SmallVec<[(Operand, usize); 4]>,
}

pub(crate) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) indices: Vec<u32>,
    space: usize,
}

/// The products and messages of the last run.
#[derive(Default)]
pub(crate) struct Work(Vec<f64>);

/// Receives a completed row and its number of copies.
pub(crate) trait Visit: FnMut(&[u16], u64) {}
impl<F: FnMut(&[u16], u64)> Visit for F {}

trait Number: Copy + std::ops::Add<Output = Self> {
    fn of(value: f64) -> Self;
    fn times(self, other: Self) -> Self;
}

impl Number for f64 {
    fn of(value: f64) -> Self {
        value
    }
    fn times(self, other: Self) -> Self {
        self * other
    }
}

impl Number for Wide {
    fn of(value: f64) -> Self {
        Wide::ONE.scaled(value).normalised()
    }
    fn times(self, other: Self) -> Self {
        (self * other).normalised()
    }
}

/// Axes for a new table over these variables, the first changing fastest.
fn laid_out(nodes: impl Iterator<Item = Axis>) -> (Axes, usize) {
    let (mut axes, mut cells): (Axes, _) = (nodes.collect(), 1);
    for axis in &mut axes {
        axis.stride = cells;
        cells *= u32::from(axis.arity);
    }
    (axes, cells as usize)
}

fn is_small<'a>(mut nodes: impl Iterator<Item = &'a Axis>) -> bool {
    let grow = |cells: usize, axis: &Axis| Some(cells * usize::from(axis.arity)).filter(|&cells| cells <= SMALL_ENOUGH);
    nodes.try_fold(1, grow).is_some()
}

/// A greedy order, smallest table first, for all but the last few variables and the one `kept`; `None` if it is too wide.
fn elimination_order(nodes: &[Axis], factors: &[Axes], kept: Option<u16>) -> Option<Vec<usize>> {
    if is_small(nodes.iter()) {
        return Some(Vec::new());
    }
    let place = |axis: &Axis| nodes.partition_point(|other| other.node < axis.node);
    let mut cliques = vec![NodeSet::default(); nodes.len()];
    for factor in factors {
        factor.iter().for_each(|axis| factor.iter().for_each(|other| cliques[place(axis)].insert(place(other))));
    }
    let size = |clique: &NodeSet| clique.iter().map(|node| f64::from(nodes[node].arity)).product::<f64>();
    let mut left: Vec<(usize, f64)> = cliques.iter().map(size).enumerate().collect();
    let (mut order, mut entries) = (Vec::new(), 0.0);
    while left.len() > 1 && !is_small(left.iter().map(|entry| &nodes[entry.0])) {
        let free = (0..left.len()).filter(|&entry| Some(nodes[left[entry].0].node) != kept);
        let cheapest = free.min_by(|&a, &b| left[a].1.total_cmp(&left[b].1))?;
        let (node, cells) = left.remove(cheapest);
        entries += 3.0 * cells;
        if entries > MOST_ENTRIES {
            return None;
        }
        let clique = std::mem::take(&mut cliques[node]);
        for other in clique.iter().filter(|&other| other != node) {
            cliques[other] = cliques[other].union(&clique).toggled(node);
            let entry = left.partition_point(|entry| entry.0 < other);
            left[entry].1 = size(&cliques[other]);
        }
        order.push(node);
    }
    Some(order)
}

impl Plan {
    /// A plan to sum the product of `factors` over all their variables but the one `kept`.
    pub fn compile(factors: Vec<Axes>, kept: Option<u16>) -> Option<Self> {
        let mut nodes: Axes = factors.iter().flatten().copied().collect();
        nodes.sort_by_key(|axis| axis.node);
        nodes.dedup_by_key(|axis| axis.node);
        let order = elimination_order(&nodes, &factors, kept)?;
        let mut plan = Self { steps: Vec::with_capacity(order.len() + 1), indices: Vec::new(), space: 0 };
        let mut pool: Vec<(Operand, Axes)> = (0..factors.len()).map(Operand::Table).zip(factors).collect();
        for inner in order.iter().map(|&place| nodes[place]) {
            let is_inner = |axis: &Axis| axis.node == inner.node;
            let bucket: Vec<_> = pool.extract_if(.., |(_, axes)| axes.iter().any(is_inner)).collect();
            pool.push(plan.add_step(is_inner, &bucket));
        }
        plan.add_step(|axis| Some(axis.node) != kept, &pool);
        Some(plan)
    }

    fn add_step(&mut self, is_inner: impl Fn(&Axis) -> bool, bucket: &[(Operand, Axes)]) -> (Operand, Axes) {
        let mut scope: SmallVec<[Axis; 16]> = bucket.iter().flat_map(|factor| factor.1.iter().copied()).collect();
        scope.sort_unstable_by_key(|axis| axis.node);
        scope.dedup_by_key(|axis| axis.node);
        let (inner, group) = laid_out(scope.iter().copied().filter(&is_inner));
        let (outer, groups) = laid_out(scope.iter().copied().filter(|axis| !is_inner(axis)));
        let mut step = Step { inner, outer, group, cells: group * groups, start: self.space, inputs: SmallVec::new() };
        self.indices.reserve(step.cells * bucket.len());
        for (source, axes) in bucket {
            let first = self.indices.len();
            step.inputs.push((*source, first));
            self.indices.push(0);
            for axis in step.inner.iter().chain(&step.outer) {
                let stride = axes.iter().find(|own| own.node == axis.node).map_or(0, |own| own.stride);
                let added = (self.indices.len() - first) * (usize::from(axis.arity) - 1);
                (0..added).for_each(|back| self.indices.push(self.indices[first + back] + stride));
            }
        }
        self.space += step.cells + groups;
        let message = (Operand::Message(step.start + step.cells), step.outer.clone());
        self.steps.push(step);
        message
    }

    pub fn entries(&self) -> usize {
        self.indices.len()
    }

    #[inline]
    fn forward<'t, N: Number>(&self, table: &impl Fn(usize) -> &'t [f64], space: &mut [N]) -> N {
        for step in &self.steps {
            let (earlier, rest) = space.split_at_mut(step.start);
            let (product, message) = rest.split_at_mut(step.cells);
            product.fill(N::of(1.0));
            for &(source, first) in &step.inputs {
                let cells = product.iter_mut().zip(&self.indices[first..]);
                match source {
                    Operand::Table(factor) => {
                        let values = table(factor);
                        cells.for_each(|(cell, &index)| *cell = cell.times(N::of(values[index as usize])));
                    }
                    Operand::Message(start) => {
                        cells.for_each(|(cell, &index)| *cell = cell.times(earlier[start + index as usize]))
                    }
                }
            }
            let groups = product.chunks_exact(step.group).zip(message);
            groups.for_each(|(group, sum)| *sum = group[1..].iter().fold(group[0], |sum, &cell| sum + cell));
        }
        space[self.space - 1]
    }

    /// The sum of the product of the tables, which must hold probabilities.
    #[inline]
    pub fn run<'t>(&self, table: impl Fn(usize) -> &'t [f64], work: &mut Work) -> Wide {
        if work.0.len() < self.space {
            work.0.resize(self.space, 0.0);
        }
        let total = self.forward(&table, &mut work.0);
        if total > SAFE_TOTAL { Wide::of(total) } else { self.run_wide(&table, work) }
    }

    #[cold]
    fn run_wide<'t>(&self, table: &impl Fn(usize) -> &'t [f64], work: &mut Work) -> Wide {
        let mut space = vec![Wide::ZERO; self.space];
        let total = self.forward(table, &mut space);
        // What follows a run needs only each cell's share of its group.
        for step in &self.steps {
            for cell in 0..step.cells {
                let sum = step.start + step.cells + cell / step.group;
                let (own, whole) = (space[step.start + cell], space[sum]);
                work.0[step.start + cell] = if whole.is_zero() { 0.0 } else { own.ratio(whole) };
                work.0[sum] = 1.0;
            }
        }
        total.normalised()
    }

    fn group<'w>(step: &Step, work: &'w Work, row: &[u16]) -> (&'w [f64], f64) {
        let group: usize =
            step.outer.iter().map(|axis| usize::from(row[usize::from(axis.node)]) * axis.stride as usize).sum();
        (&work.0[step.start + group * step.group..][..step.group], work.0[step.start + step.cells + group])
    }

    fn assign(step: &Step, cell: usize, row: &mut [u16]) {
        let state = |axis: &Axis| (cell as u32 / axis.stride % u32::from(axis.arity)) as u16;
        match step.inner.as_slice() {
            [only] => row[usize::from(only.node)] = cell as u16,
            axes => axes.iter().for_each(|axis| row[usize::from(axis.node)] = state(axis)),
        }
    }

    /// After a run, draws all the variables jointly into `row`.
    pub fn draw(&self, work: &Work, random: &mut Random, row: &mut [u16]) {
        for step in self.steps.iter().rev() {
            let (weights, total) = Self::group(step, work, row);
            Self::assign(step, pick(random, total, weights.iter().copied()), row);
        }
    }

    /// After a run, shares `copies` of a row among its completions by multinomial draws.
    pub fn draw_many(&self, work: &Work, random: &mut Random, row: &mut [u16], copies: u64, visit: &mut impl Visit) {
        Self::split(&self.steps, work, random, row, copies, visit);
    }

    fn split(steps: &[Step], work: &Work, random: &mut Random, row: &mut [u16], copies: u64, visit: &mut impl Visit) {
        let Some((step, earlier)) = steps.split_last() else { return visit(row, copies) };
        let mut shares: SmallVec<[u64; 18]> = smallvec::smallvec![0; step.group];
        multinomial(random, copies, Self::group(step, work, row).0, &mut shares);
        for (cell, &share) in shares.iter().enumerate().filter(|&(_, &share)| share > 0) {
            Self::assign(step, cell, row);
            Self::split(earlier, work, random, row, share, visit);
        }
    }

    /// After a run with a positive total, turns each step's product into a joint posterior.
    pub fn condition(&self, work: &mut Work) {
        work.0[self.space - 1] = 1.0;
        for step in self.steps.iter().rev() {
            let (earlier, rest) = work.0.split_at_mut(step.start);
            let (product, message) = rest.split_at_mut(step.cells);
            for (group, &posterior) in product.chunks_exact_mut(step.group).zip(&*message) {
                let total = group.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                group.iter_mut().for_each(|cell| *cell = *cell / total * posterior);
            }
            for &(source, first) in &step.inputs {
                let Operand::Message(start) = source else { continue };
                let indices = &self.indices[first..][..step.cells];
                earlier[start..=start + indices[step.cells - 1] as usize].fill(0.0);
                indices.iter().zip(&*product).for_each(|(&index, cell)| earlier[start + index as usize] += cell);
            }
        }
    }

    /// After [`Plan::condition`], adds a variable's marginal to `sums`, if it is in the plan.
    pub fn add_marginal(&self, work: &Work, node: usize, sums: &mut [f64]) {
        for step in &self.steps {
            let Some(axis) = step.inner.iter().find(|axis| usize::from(axis.node) == node) else { continue };
            let runs = work.0[step.start..][..step.cells].chunks_exact(axis.stride as usize);
            let states = (0..usize::from(axis.arity)).cycle();
            runs.zip(states).for_each(|(run, state)| sums[state] += run.iter().sum::<f64>());
        }
    }

    /// After [`Plan::condition`], visits (factor, cell, part of that cell's posterior probability).
    pub fn for_each_cell(&self, work: &Work, mut visit: impl FnMut(usize, usize, f64)) {
        for step in &self.steps {
            for &(source, first) in &step.inputs {
                let Operand::Table(factor) = source else { continue };
                let cells = work.0[step.start..][..step.cells].iter().zip(&self.indices[first..]);
                cells.for_each(|(&share, &index)| visit(factor, index as usize, share));
            }
        }
    }
}
