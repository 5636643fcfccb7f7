//! How one network answers one query: the few tables that matter, and how to combine them.
//! Networks that agree on those tables share a plan.

use std::sync::Arc;

use rand::RngExt;
use smallvec::SmallVec;

use super::ensemble::{Ensemble, Member};
use crate::data::MISSING;
use crate::error::Result;
use crate::family::FamilyPosterior;
use crate::graph::{NodeSet, reached};
use crate::inference::{Eliminator, FactorGraph, Piece, Splitter, Work};
use crate::math::{Random, mix, stream};
use crate::spec::{Contrast, Event, Query, Role};

/// P(one outcome | the evidence and the outcomes before it).
struct Conditional {
    factors: Arc<FactorGraph>,
    row: Vec<u16>,
    piece: Piece,
    offsets: SmallVec<[usize; 16]>,
    node: usize,
    state: usize,
}

pub(super) struct QueryPlan {
    terms: Vec<Vec<Conditional>>,
    query: Query,
    /// The member's tables that are needed, as (child, table's number).
    families: Vec<(usize, u32)>,
    pub key: u64,
    /// The value, if the graph itself says that there is no effect.
    pub no_effect: Option<f64>,
}

/// A quantity in one network, and a bound on its error from sampling if the network is wide.
pub(super) struct Value {
    pub value: f64,
    pub error: f64,
}

/// A plan's tables, by child.
pub(super) struct Tables {
    pub values: Vec<Vec<f64>>,
    posteriors: Vec<Option<FamilyPosterior>>,
    /// The rows that the answer depends on, as (child, first cell).
    rows: Vec<(usize, usize)>,
    work: Work,
}

/// The graph in which a probability is computed: each variable that is set loses its parents.
pub(super) fn mutilated(graph: &[NodeSet], arities: &[usize], events: &[Event]) -> Arc<FactorGraph> {
    let mut graph = graph.to_vec();
    events.iter().filter(|event| event.role == Role::Set).for_each(|event| graph[event.node] = NodeSet::default());
    Arc::new(FactorGraph::new(&graph, arities))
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
    factors: &FactorGraph,
    events: &[Event],
    eliminator: &mut Eliminator,
) -> Result<bool> {
    let (row, seen) = (evidence(member.families.len(), events), events.iter().filter(|event| event.role == Role::Seen));
    let mut tables = vec![Vec::new(); row.len()];
    for child in
        reached(row.len(), |node| ensemble.family(member.families[node]).1, seen.map(|event| event.node)).ones()
    {
        tables[child] = ensemble.mean_table(member.families[child])?;
    }
    // A variable that is set has its state for certain.
    events
        .iter()
        .filter(|event| event.role == Role::Set)
        .for_each(|event| tables[event.node] = vec![1.0; ensemble.arities[event.node]]);
    let (_, log) = eliminator.complete((factors, &row), false, |child| &tables[child], &mut stream(0, "possible", 0));
    Ok(log.is_finite())
}

impl QueryPlan {
    /// `factor_graphs` goes with the query's terms.
    pub fn new(query: &Query, member: &Member, factor_graphs: &[Arc<FactorGraph>], splitter: &mut Splitter) -> Self {
        let (mut terms, mut keys, mut families) = (Vec::new(), Vec::new(), Vec::new());
        for (events, factors) in query.terms.iter().zip(factor_graphs) {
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
                splitter.piece_around(factors, &row, &|other| other == node, node, &mut piece);
                splitter.compile(factors, &row, &mut piece);
                let offsets = piece.offsets(factors, &row);
                let own = piece.families.iter().map(|&child| (usize::from(child), member.families[usize::from(child)]));
                key = own.clone().zip(&offsets).fold(mix(key ^ piece.key) ^ state as u64, |key, (family, &offset)| {
                    mix(mix(key) ^ u64::from(family.1) << 32 ^ offset as u64)
                });
                families.extend(own);
                conditionals.push(Conditional {
                    factors: factors.clone(),
                    row: row.clone(),
                    piece,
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
        let no_effect = query.no_effect().filter(|_| keys[0] == keys[1]);
        let key = if no_effect.is_some() { 0 } else { keys.iter().fold(1, |sum, &key| mix(sum ^ key)) };
        Self { terms, query: Query { terms: Vec::new(), ..*query }, families, key, no_effect }
    }

    fn conditionals(&self) -> impl Iterator<Item = &Conditional> {
        self.terms.iter().flatten()
    }

    /// Whether some part is too wide for exact inference.
    pub fn needs_particles(&self) -> bool {
        self.conditionals().any(|conditional| conditional.piece.plan.is_none())
    }

    /// Roughly the nanoseconds of one draw.
    pub fn cost(&self) -> f64 {
        self.conditionals()
            .map(|part| {
                100 + part.piece.plan.as_ref().map_or(50_000 * part.piece.families.len(), |plan| 25 * plan.entries())
            })
            .sum::<usize>() as f64
    }

    /// Roughly the nanoseconds of making its tables and two draws.
    pub fn least_cost(&self, ensemble: &Ensemble) -> f64 {
        3.0 * self.cost() + 5.0 * self.families.iter().map(|&(_, family)| ensemble.cells(family)).sum::<f64>()
    }

    /// The posteriors of its tables, and room to draw them.
    pub fn tables(&self, ensemble: &Ensemble) -> Result<Tables> {
        let nodes = ensemble.arities.len();
        let mut tables = Tables {
            values: vec![Vec::new(); nodes],
            posteriors: vec![None; nodes],
            rows: Vec::new(),
            work: Work::default(),
        };
        for &(child, family) in &self.families {
            tables.posteriors[child] = Some(ensemble.posterior(family)?);
            tables.values[child] = vec![0.0; ensemble.cells(family) as usize];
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

    /// The quantity under these tables.
    pub fn value(&self, tables: &mut Tables, particles: usize, random: &mut Random) -> Value {
        let mut term = |parts: &Vec<Conditional>| {
            parts.iter().fold(Value { value: 1.0, error: 0.0 }, |product, part| {
                let factor = part.value(tables, particles, random);
                Value { value: product.value * factor.value, error: product.error.hypot(factor.error) }
            })
        };
        let terms: SmallVec<[Value; 2]> = self.terms.iter().map(&mut term).collect();
        let shifted =
            |moved: usize| self.query.value(|own| terms[own].value + if own == moved { terms[own].error } else { 0.0 });
        let value = self.query.value(|own| terms[own].value);
        Value {
            value,
            error: (0..terms.len())
                .filter(|&own| terms[own].error > 0.0)
                .fold(0.0, |error, own| (shifted(own) - value).hypot(error)),
        }
    }

    /// The shapes of the quantity's posterior, if it is a Beta. It is where one table holds the
    /// answer: directly, or as the last of a nested run of tables that form one Dirichlet.
    pub fn beta(&self, tables: &Tables, is_hyper_dirichlet: bool) -> Option<(f64, f64)> {
        let [parts] = self.terms.as_slice() else { return None };
        let ([part], false) = (parts.as_slice(), self.query.has_odds()) else { return None };
        let mut families: Vec<(usize, usize)> =
            part.piece.families.iter().map(|&child| usize::from(child)).zip(part.offsets.iter().copied()).collect();
        families.sort_by_key(|&(child, _)| part.factors.axes(child).len());
        let total = |child: usize| tables.counts(child).map(|counts| counts.iter().sum::<f64>());
        let nested = |&[(earlier, _), (later, _)]: &[(usize, usize); 2]| {
            let nodes = |child: usize, skip: usize| {
                part.factors.axes(child)[skip..].iter().map(|axis| usize::from(axis.node)).collect::<NodeSet>()
            };
            is_hyper_dirichlet
                && nodes(earlier, 0) == nodes(later, 1)
                && total(earlier).zip(total(later)).is_some_and(|(a, b)| (a - b).abs() < 0.1)
        };
        let &(last, offset) = families.last().filter(|_| families.array_windows().all(nested))?;
        let counts = tables.counts(last)?;
        let sum =
            |state: usize| part.cells(last, offset, Some(state)).into_iter().map(|cell| counts[cell]).sum::<f64>();
        Some((
            sum(part.state),
            (0..usize::from(part.factors.axes(part.node)[0].arity)).filter(|&state| state != part.state).map(sum).sum(),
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
            tables.counts(child).map(|counts| cells.iter().map(|&cell| counts[cell]).sum::<f64>())
        };
        let involves_outcome = |(child, cells): &(usize, Vec<usize>)| {
            self.terms[1]
                .iter()
                .any(|part| part.factors.axes(*child).iter().any(|axis| usize::from(axis.node) == part.node))
                && !cells.is_empty()
        };
        match self.query.contrast {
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
    /// A table's posterior counts, if it is Dirichlet.
    fn counts(&self, child: usize) -> Option<&[f64]> {
        Some(&self.posteriors[child].as_ref()?.dirichlets()?.counts)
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
        self.factors.axes(child).iter().filter(|axis| self.row[usize::from(axis.node)] == MISSING).fold(
            vec![offset],
            |cells, axis| {
                let states = outcome
                    .filter(|_| usize::from(axis.node) == self.node)
                    .map_or(0..usize::from(axis.arity), |state| state..state + 1);
                states.flat_map(|state| cells.iter().map(move |cell| cell + state * axis.stride as usize)).collect()
            },
        )
    }

    /// It is 0/0 if the evidence is impossible.
    fn value(&self, tables: &mut Tables, particles: usize, random: &mut Random) -> Value {
        let mut marginal: SmallVec<[f64; 8]> =
            smallvec::smallvec![0.0; usize::from(self.factors.axes(self.node)[0].arity)];
        let (place, Tables { values, work, .. }) = ((&*self.factors, &self.row[..], &self.offsets[..]), tables);
        let solution = self.piece.solve(place, |child| &values[child], work, || (particles, random.random()));
        let error = solution.error();
        solution.add_marginals([(self.node, 0)], &mut marginal);
        Value { value: marginal[self.state] / marginal.iter().sum::<f64>(), error }
    }
}
