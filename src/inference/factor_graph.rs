//! A graph laid out for looking up its tables, and the sampling of whole rows.

use crate::data::MISSING;
use crate::graph::{NodeSet, children, topological_order};
use crate::math::{Random, Wide, mix, pick};

/// A variable of a table, and how far one of its states moves in that table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub node: u16,
    pub arity: u16,
    pub stride: u32,
}

pub(crate) struct FactorGraph {
    axes: Vec<Axis>,
    starts: Vec<u32>,
    /// A hash of each family.
    pub keys: Vec<u64>,
    /// For each variable, a sketch of the others that share a table with it.
    neighbours: Vec<u64>,
    pub children: Vec<NodeSet>,
    pub order: Vec<usize>,
}

impl FactorGraph {
    pub fn new(graph: &[NodeSet], arities: &[usize]) -> Self {
        let (mut axes, mut starts, mut keys) = (Vec::new(), vec![0], Vec::new());
        let mut neighbours = vec![0; graph.len()];
        for (child, parents) in graph.iter().enumerate() {
            let family = || parents.iter().chain([child]);
            family().for_each(|node| neighbours[node] |= Self::sketch(family().filter(|&other| other != node)));
            let (mut stride, mut key) = (1u32, 0);
            for node in [child].into_iter().chain(parents.iter().rev()) {
                axes.push(Axis { node: node as u16, arity: arities[node] as u16, stride });
                stride = stride.saturating_mul(arities[node] as u32);
                key = mix(key ^ node as u64);
            }
            starts.push(axes.len() as u32);
            keys.push(key);
        }
        let order = topological_order(graph).expect("graphs are kept acyclic");
        Self { axes, starts, keys, neighbours, children: children(graph), order }
    }

    /// A set of variables in one word. Sets whose sketches share no bit share no variable.
    pub fn sketch(nodes: impl Iterator<Item = usize>) -> u64 {
        nodes.fold(0, |bits, node| bits | 1 << (node % 64))
    }

    /// True only if none of the `missing` variables shares a table with this one.
    #[inline]
    pub fn is_alone(&self, node: usize, missing: u64) -> bool {
        self.neighbours[node] & missing == 0
    }

    /// A family's variables, the child first.
    #[inline]
    pub fn axes(&self, child: usize) -> &[Axis] {
        &self.axes[self.starts[child] as usize..self.starts[child + 1] as usize]
    }

    /// A row's cell in a family's table, taking any missing value as state 0.
    #[inline]
    pub fn offset(&self, child: usize, row: &[u16]) -> usize {
        let state = |code: u16| if code == MISSING { 0 } else { usize::from(code) };
        self.axes(child).iter().map(|axis| state(row[usize::from(axis.node)]) * axis.stride as usize).sum()
    }

    #[inline]
    pub fn is_observed(&self, child: usize, row: &[u16]) -> bool {
        self.axes(child).iter().all(|axis| row[usize::from(axis.node)] != MISSING)
    }

    /// Draws each missing value in `order` given its parents, and returns the likelihood of the other values.
    pub fn fill_forwards<'t>(
        &self,
        order: &[usize],
        table: impl Fn(usize) -> &'t [f64],
        row: &mut [u16],
        random: &mut Random,
    ) -> Wide {
        order.iter().fold(Wide::ONE, |likelihood, &child| {
            let cells = &table(child)[self.offset(child, row)..];
            if row[child] != MISSING {
                return likelihood.scaled(cells[0]).normalised();
            }
            row[child] = pick(random, 1.0, cells[..usize::from(self.axes(child)[0].arity)].iter().copied()) as u16;
            likelihood
        })
    }
}
