//! How one network answers one query: the few tables that matter, and how to combine them.
//! Networks that agree on those tables share a recipe.

use std::sync::Arc;

use smallvec::SmallVec;

use super::query::{Contrast, Event, Query, Role};
use super::{Ensemble, Member};
use crate::dataset::MISSING;
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, mix};
use crate::network::{Dirichlets, Piece, Plan, Splitter, Wiring, Work};

/// P(one outcome | the evidence and the outcomes before it).
struct Conditional {
    wiring: Arc<Wiring>,
    row: Vec<u16>,
    piece: Piece,
    plan: Option<Arc<Plan>>,
    offsets: SmallVec<[usize; 16]>,
    node: usize,
    state: usize,
}

pub(super) struct Recipe {
    terms: Vec<Vec<Conditional>>,
    contrast: Option<Contrast>,
    /// The member's tables that are needed, as (child, table's number).
    families: Vec<(usize, u32)>,
    pub key: u64,
    /// The value, if the graph itself says that there is no effect.
    pub no_effect: Option<f64>,
}

/// A recipe's tables, by child.
pub(super) struct Tables {
    pub values: Vec<Vec<f64>>,
    posteriors: Vec<Option<Dirichlets>>,
    /// The rows that the answer depends on, as (child, first cell).
    rows: Vec<(usize, usize)>,
    work: Work,
}

/// The graph in which a probability is computed: each variable that is set loses its parents.
pub(super) fn wiring_for(graph: &[NodeSet], arities: &[usize], events: &[Event]) -> Arc<Wiring> {
    let mut graph = graph.to_vec();
    events.iter().filter(|event| event.role == Role::Set).for_each(|event| graph[event.node] = NodeSet::default());
    Arc::new(Wiring::new(&graph, arities))
}

fn evidence(nodes: usize, events: &[Event]) -> Vec<u16> {
    let mut row = vec![MISSING; nodes];
    events
        .iter()
        .filter(|event| event.role != Role::Outcome)
        .for_each(|event| row[event.node] = event.state.unwrap_or(0) as u16);
    row
}

/// Whether a probability's evidence can occur at all in this member.
pub(super) fn is_possible(
    ensemble: &Ensemble,
    member: &Member,
    wiring: &Wiring,
    events: &[Event],
    splitter: &mut Splitter,
) -> Result<bool> {
    let row = evidence(member.families.len(), events);
    for child in events
        .iter()
        .filter(|event| event.role == Role::Seen)
        .map(|event| event.node)
        .filter(|&child| wiring.is_observed(child, &row))
    {
        if ensemble.mean_table(member.families[child])?[wiring.offset(child, &row)] == 0.0 {
            return Ok(false);
        }
    }
    for piece in splitter.pieces(wiring, &row, |_| false) {
        let mut tables = vec![Vec::new(); row.len()];
        for child in piece.families.iter().map(|&child| usize::from(child)) {
            tables[child] = ensemble.mean_table(member.families[child])?;
        }
        let plan = splitter.plan(wiring, &row, &piece);
        if plan.is_some_and(|plan| {
            piece.run(plan, &piece.offsets(wiring, &row), |child| &tables[child], &mut Work::default()).is_zero()
        }) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Recipe {
    /// `wirings` goes with the query's terms.
    pub fn new(query: &Query, member: &Member, wirings: &[Arc<Wiring>], splitter: &mut Splitter) -> Self {
        let (mut terms, mut keys, mut families) = (Vec::new(), Vec::new(), Vec::new());
        for (events, wiring) in query.terms.iter().zip(wirings) {
            let (mut row, mut conditionals, mut key) = (evidence(member.families.len(), events), Vec::new(), 0u64);
            let mut outcomes: Vec<_> = events
                .iter()
                .filter(|event| event.role == Role::Outcome)
                .map(|event| (event.node, event.state.unwrap_or(0)))
                .collect();
            outcomes.sort_unstable();
            for (node, state) in outcomes {
                // Every other piece is the same with and without the outcome, and cancels.
                let mut piece = Piece::default();
                splitter.begin(row.len());
                splitter.piece_around(wiring, &row, &|other| other == node, node, &mut piece);
                let (plan, offsets) = (splitter.plan(wiring, &row, &piece).cloned(), piece.offsets(wiring, &row));
                let own = piece.families.iter().map(|&child| (usize::from(child), member.families[usize::from(child)]));
                key = own.clone().zip(&offsets).fold(mix(key ^ piece.key) ^ state as u64, |key, (family, &offset)| {
                    mix(mix(key) ^ u64::from(family.1) << 32 ^ offset as u64)
                });
                families.extend(own);
                conditionals.push(Conditional {
                    wiring: wiring.clone(),
                    row: row.clone(),
                    piece,
                    plan,
                    offsets,
                    node,
                    state,
                });
                row[node] = state as u16;
            }
            terms.push(conditionals);
            keys.push(key);
        }
        families.sort_unstable();
        families.dedup();
        let no_effect = query
            .contrast
            .filter(|_| keys[0] == keys[1])
            .map(|contrast| f64::from(u8::from(contrast == Contrast::Ratio)));
        let key = if no_effect.is_some() { 0 } else { keys.iter().fold(1, |sum, &key| mix(sum ^ key)) };
        Self { terms, contrast: query.contrast, families, key, no_effect }
    }

    fn conditionals(&self) -> impl Iterator<Item = &Conditional> {
        self.terms.iter().flatten()
    }

    /// Whether some part is too wide for exact inference.
    pub fn needs_particles(&self) -> bool {
        self.conditionals().any(|conditional| conditional.plan.is_none())
    }

    /// Roughly the nanoseconds of one draw.
    pub fn cost(&self) -> f64 {
        self.conditionals()
            .map(|part| 100 + part.plan.as_ref().map_or(50_000 * part.piece.families.len(), |plan| 25 * plan.entries()))
            .sum::<usize>() as f64
    }

    /// Roughly the nanoseconds of making its tables and two draws.
    pub fn least_cost(&self, ensemble: &Ensemble) -> f64 {
        3.0 * self.cost() + 5.0 * self.families.iter().map(|&(_, family)| ensemble.cells(family)).sum::<f64>()
    }

    /// The tables: those that are fixed, and room to draw the others.
    pub fn tables(&self, ensemble: &Ensemble) -> Result<Tables> {
        let nodes = ensemble.arities.len();
        let mut tables = Tables {
            values: vec![Vec::new(); nodes],
            posteriors: vec![None; nodes],
            rows: Vec::new(),
            work: Work::default(),
        };
        for &(child, family) in &self.families {
            tables.posteriors[child] = ensemble.dirichlets(family)?;
            tables.values[child] = tables.posteriors[child]
                .as_ref()
                .map_or_else(|| ensemble.mean_table(family), |posterior| Ok(vec![0.0; posterior.counts.len()]))?;
        }
        for part in self.conditionals() {
            for (child, offset) in part.piece.families.iter().map(|&child| usize::from(child)).zip(&part.offsets) {
                let states = ensemble.arities[child];
                tables
                    .rows
                    .extend(part.cells(child, *offset, None).into_iter().map(|cell| (child, cell - cell % states)));
            }
        }
        tables.rows.sort_unstable();
        tables.rows.dedup();
        Ok(tables)
    }

    /// The quantity under these tables, and a bound on its error from sampling in a wide network.
    pub fn value(&self, tables: &mut Tables, particles: usize, random: &mut Random) -> (f64, f64) {
        let mut term = |parts: &Vec<Conditional>| {
            parts.iter().fold((1.0, 0.0), |(value, error), part| {
                let (factor, more) = part.value(tables, particles, random);
                (value * factor, f64::hypot(error, more))
            })
        };
        let first = term(&self.terms[0]);
        match self.contrast.map(|contrast| (contrast, term(&self.terms[1]))) {
            None => first,
            Some((Contrast::Difference, second)) => (first.0 - second.0, first.1.hypot(second.1)),
            Some((Contrast::Ratio, second)) => {
                (first.0 / second.0, (first.1 / second.0).hypot(second.1 * first.0 / second.0 / second.0))
            }
        }
    }

    /// The shapes of the quantity's posterior, if it is a Beta. It is where one table holds the
    /// answer: directly, or as the last of a nested run of tables that form one Dirichlet.
    pub fn beta(&self, tables: &Tables, is_hyper_dirichlet: bool) -> Option<(f64, f64)> {
        let [parts] = self.terms.as_slice() else { return None };
        let [part] = parts.as_slice() else { return None };
        let mut families: Vec<(usize, usize)> =
            part.piece.families.iter().map(|&child| usize::from(child)).zip(part.offsets.iter().copied()).collect();
        families.sort_by_key(|family| part.wiring.axes(family.0).len());
        let total = |child: usize| {
            tables.posteriors[child].as_ref().map_or(f64::NAN, |posterior| posterior.counts.iter().sum())
        };
        let nested = |pair: &[(usize, usize)]| {
            let nodes = |child: usize, skip: usize| {
                part.wiring.axes(child)[skip..].iter().map(|axis| usize::from(axis.node)).collect::<NodeSet>()
            };
            is_hyper_dirichlet
                && nodes(pair[0].0, 0) == nodes(pair[1].0, 1)
                && (total(pair[0].0) - total(pair[1].0)).abs() < 0.1
        };
        let &(last, offset) = families.last().filter(|_| families.windows(2).all(nested))?;
        let counts = &tables.posteriors[last].as_ref().filter(|posterior| !posterior.is_pooled())?.counts;
        let sum =
            |state: usize| part.cells(last, offset, Some(state)).into_iter().map(|cell| counts[cell]).sum::<f64>();
        Some((
            sum(part.state),
            (0..usize::from(part.wiring.axes(part.node)[0].arity)).filter(|&state| state != part.state).map(sum).sum(),
        ))
    }

    /// A ratio's moments are finite below this order: the least count that stands between its denominator and zero.
    pub fn finite_moments(&self, tables: &Tables) -> f64 {
        let guards = |term: usize| {
            self.terms[term].iter().flat_map(|part| {
                let families = part.piece.families.iter().map(|&child| usize::from(child)).zip(&part.offsets);
                families.map(|(child, &offset)| (child, part.cells(child, offset, Some(part.state))))
            })
        };
        let count = |(child, cells): (usize, Vec<usize>)| {
            tables.posteriors[child]
                .as_ref()
                .filter(|posterior| !posterior.is_pooled())
                .map(|posterior| cells.iter().map(|&cell| posterior.counts[cell]).sum::<f64>())
        };
        let involves_outcome = |(child, cells): &(usize, Vec<usize>)| {
            self.terms[1]
                .iter()
                .any(|part| part.wiring.axes(*child).iter().any(|axis| usize::from(axis.node) == part.node))
                && !cells.is_empty()
        };
        match self.contrast {
            Some(Contrast::Ratio) => guards(1)
                .filter(involves_outcome)
                .filter(|guard| guards(0).all(|shared| shared != *guard))
                .filter_map(count)
                .fold(f64::INFINITY, f64::min),
            _ => f64::INFINITY,
        }
    }
}

impl Tables {
    pub fn are_fixed(&self) -> bool {
        self.posteriors.iter().all(Option::is_none)
    }

    pub fn redraw(&mut self, random: &mut Random) {
        for rows in self.rows.chunk_by(|a, b| a.0 == b.0) {
            if let Some(posterior) = &self.posteriors[rows[0].0] {
                posterior.draw_rows(rows.iter().map(|row| row.1), random, &mut self.values[rows[0].0]);
            }
        }
    }
}

impl Conditional {
    /// The cells of a table that agree with the evidence and, if given, with this state of the outcome.
    fn cells(&self, child: usize, offset: usize, outcome: Option<usize>) -> Vec<usize> {
        self.wiring.axes(child).iter().filter(|axis| self.row[usize::from(axis.node)] == MISSING).fold(
            vec![offset],
            |cells, axis| {
                let states = outcome
                    .filter(|_| usize::from(axis.node) == self.node)
                    .map_or(0..usize::from(axis.arity), |state| state..state + 1);
                states.flat_map(|state| cells.iter().map(move |cell| cell + state * axis.stride as usize)).collect()
            },
        )
    }

    fn value(&self, tables: &mut Tables, particles: usize, random: &mut Random) -> (f64, f64) {
        let mut marginal: SmallVec<[f64; 8]> =
            smallvec::smallvec![0.0; usize::from(self.wiring.axes(self.node)[0].arity)];
        let Some(plan) = &self.plan else {
            let particles =
                self.piece.particles(&self.wiring, &self.row, |child| &tables.values[child], particles, random);
            particles.add_marginal(self.node, &mut marginal);
            return (if particles.total.is_zero() { f64::NAN } else { marginal[self.state] }, particles.error());
        };
        self.piece.run(plan, &self.offsets, |child| &tables.values[child], &mut tables.work);
        plan.condition(&mut tables.work);
        plan.add_marginal(&tables.work, self.node, 1.0, &mut marginal);
        (marginal[self.state].min(1.0), 0.0)
    }
}
