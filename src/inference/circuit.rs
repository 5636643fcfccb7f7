//! A mixture of networks as one arithmetic circuit (Darwiche 2003). Evidence enters as indicators, so the same
//! operations serve every pattern of gaps, and many rows go through them side by side.

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use super::factor_graph::{Axis, FactorGraph};
use super::plan::{Axes, Operand, Plan, SAFE_TOTAL};
use crate::data::MISSING;
use crate::math::mix;

const LANES: usize = 32;

/// One value for each of the rows in hand.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

/// A sum of `terms`, each of which is a coefficient times `width` earlier values.
struct Gate {
    terms: u32,
    width: u32,
    /// Its number or, once the circuit is finished, where its value is kept.
    place: u32,
}

pub(crate) struct Circuit {
    /// Where each variable's indicators start. They are the first values.
    starts: Vec<u32>,
    gates: Vec<Gate>,
    coefficients: Vec<f64>,
    operands: Vec<u32>,
    /// For each target and each of its states, the probability of that state and the evidence.
    outputs: Vec<Vec<u32>>,
    places: usize,
}

/// A network of a mixture: its weight, its graph, and the number of each variable's table.
pub(crate) type Weighted<'a> = (f64, &'a FactorGraph, &'a [u32]);

impl Circuit {
    pub const LANES: usize = LANES;

    /// `None` if a row would take more than `most_products`.
    pub fn compile(
        networks: &[Weighted],
        tables: &[Vec<f64>],
        arities: &[usize],
        targets: &[usize],
        most_products: usize,
    ) -> Option<Self> {
        let mut starts = vec![0];
        arities.iter().for_each(|&arity| starts.push(starts[starts.len() - 1] + arity as u32));
        let places = starts[arities.len()] as usize;
        let (gates, coefficients, operands, outputs) = Default::default();
        let (mut circuit, mut known) =
            (Self { starts, gates, coefficients, operands, outputs, places }, Default::default());
        for &target in targets {
            let mut firsts = Vec::new();
            for network in networks {
                firsts.push(circuit.add_network(network, tables, target, &mut known, most_products)?);
            }
            let mixture = |state| {
                circuit.coefficients.extend(networks.iter().map(|network| network.0));
                circuit.operands.extend(firsts.iter().map(|first| first + state));
                circuit.add_gate(networks.len(), 1)
            };
            let outputs = (0..arities[target] as u32).map(mixture).collect();
            circuit.outputs.push(outputs);
        }
        circuit.reuse_places();
        Some(circuit)
    }

    /// The multiplications for one row.
    pub fn products(&self) -> usize {
        self.operands.len()
    }

    fn add_gate(&mut self, terms: usize, width: usize) -> u32 {
        self.gates.push(Gate { terms: terms as u32, width: width as u32, place: self.places as u32 });
        self.places += 1;
        self.places as u32 - 1
    }

    /// Sums out all but the target, and returns its first state's gate. Networks share the steps that are `known`.
    fn add_network(
        &mut self,
        &(_, factors, own_tables): &Weighted,
        tables: &[Vec<f64>],
        target: usize,
        known: &mut FxHashMap<u64, u32>,
        most_products: usize,
    ) -> Option<u32> {
        let count = own_tables.len();
        let indicators = (0..count).map(|node| Axes::from_elem(Axis { stride: 1, ..factors.axes(node)[0] }, 1));
        let scopes = (0..count).map(|child| factors.axes(child).into()).chain(indicators).collect();
        let plan = Plan::compile(scopes, Some(target as u16))?;
        let (mut messages, mut first) = (FxHashMap::<usize, u32>::default(), 0);
        for step in &plan.steps {
            let mut key = step.inner.iter().fold(0, |key, axis| mix(key + 1 + u64::from(axis.node)));
            let (mut constants, mut varying) = (Vec::new(), Vec::new());
            for &(operand, at) in &step.inputs {
                let indices = &plan.indices[at..][..step.cells];
                let start = match operand {
                    Operand::Table(child) if child < count => {
                        constants.push((&tables[own_tables[child] as usize], indices));
                        key = key.wrapping_add(mix(!u64::from(own_tables[child])));
                        continue;
                    }
                    Operand::Table(indicator) => self.starts[indicator - count],
                    Operand::Message(place) => messages[&place],
                };
                varying.push((start, indices));
                key = key.wrapping_add(mix(1 << 32 | u64::from(start)));
            }
            first = *known.entry(key).or_insert(self.places as u32);
            messages.insert(step.start + step.cells, first);
            if first as usize != self.places {
                continue;
            } else if self.products() + step.cells * varying.len() > most_products {
                return None;
            }
            for group in (0..step.cells).step_by(step.group) {
                for cell in group..group + step.group {
                    let cells = constants.iter().map(|(table, indices)| table[indices[cell] as usize]);
                    self.coefficients.push(cells.product());
                    self.operands.extend(varying.iter().map(|(start, indices)| start + indices[cell]));
                }
                self.add_gate(step.group, varying.len());
            }
        }
        Some(first)
    }

    /// Lets a gate take the place of a value that is no longer needed, so that the values stay in the cache.
    fn reuse_places(&mut self) {
        let mut uses = vec![0u32; self.places];
        self.operands.iter().chain(self.outputs.iter().flatten()).for_each(|&value| uses[value as usize] += 1);
        self.places -= self.gates.len();
        let (mut kept_at, mut free) = (Vec::from_iter(0..self.places as u32), Vec::new());
        let mut operands = self.operands.iter_mut();
        for gate in &mut self.gates {
            for operand in operands.by_ref().take((gate.terms * gate.width) as usize) {
                let value = *operand as usize;
                (*operand, uses[value]) = (kept_at[value], uses[value] - 1);
                free.extend((uses[value] == 0).then_some(*operand));
            }
            gate.place = free.pop().unwrap_or(self.places as u32);
            self.places = self.places.max(gate.place as usize + 1);
            kept_at.push(gate.place);
        }
        self.outputs.iter_mut().flatten().for_each(|output| *output = kept_at[*output as usize]);
    }

    /// For each row, the targets' distributions one after another; `None` if its probability is too small to trust.
    pub fn distributions(&self, rows: &[&[u16]]) -> Vec<Option<Vec<f64>>> {
        let (mut values, mut found) = (vec![Lanes([0.0; LANES]); self.places], Vec::with_capacity(rows.len()));
        for rows in rows.chunks(LANES) {
            for (node, ends) in self.starts.windows(2).enumerate() {
                for (state, indicator) in (0..).zip(&mut values[ends[0] as usize..ends[1] as usize]) {
                    for (allowed, row) in indicator.0.iter_mut().zip(rows.iter().cycle()) {
                        *allowed = u8::from(row[node] == state || row[node] == MISSING).into();
                    }
                }
            }
            evaluate(self, &mut values);
            found.extend((0..rows.len()).map(|lane| {
                self.outputs.iter().try_fold(Vec::new(), |mut shares, outputs| {
                    let joint = outputs.iter().map(|&place| values[place as usize].0[lane]);
                    let total: f64 = joint.clone().sum();
                    shares.extend(joint.map(|own| own / total));
                    (total > SAFE_TOTAL).then_some(shares)
                })
            }));
        }
        found
    }
}

#[multiversion(targets = "simd")]
fn evaluate(circuit: &Circuit, values: &mut [Lanes]) {
    let (mut coefficients, mut operands) = (circuit.coefficients.iter(), circuit.operands.iter());
    for gate in &circuit.gates {
        let mut sum = [0.0; LANES];
        for &coefficient in coefficients.by_ref().take(gate.terms as usize) {
            let mut term = [coefficient; LANES];
            for &operand in operands.by_ref().take(gate.width as usize) {
                let Lanes(own) = &values[operand as usize];
                for lane in 0..LANES {
                    term[lane] *= own[lane];
                }
            }
            for lane in 0..LANES {
                sum[lane] += term[lane];
            }
        }
        values[gate.place as usize].0 = sum;
    }
}
