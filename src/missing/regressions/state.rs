//! One filling of the gaps, with the fits that follow from it and the Gibbs step that renews it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::SharedRow;
use super::table::{Baseline, GappedTable};
use crate::data::Cases;
use crate::error::Result;
use crate::family::{Case, Conditional, FamilyFit, Forms};
use crate::graph::{Family, NodeSet};
use crate::inference::DrawnNetwork;
use crate::math::{Random, mix, multinomial, normalise_logs};
use crate::missing::GapValues;

/// Remembered evidences are dropped when there are this many.
const MOST_EVIDENCES: usize = 1 << 18;

pub(super) struct Filled<'a> {
    pub table: &'a GappedTable<'a>,
    baseline: Arc<Baseline>,
    pub cases: Cases,
    forms: Forms,
    /// A hash of each column's imputed values. With few gaps the same values recur, and so do evidences.
    versions: Vec<u64>,
    evidences: FxHashMap<(Family, u64), f64>,
    fits: FxHashMap<Family, (u64, Arc<FamilyFit>)>,
    /// Roughly the nanoseconds spent so far.
    pub work: u64,
}

impl<'a> Filled<'a> {
    pub fn new(table: &'a GappedTable<'a>, baseline: Arc<Baseline>, cases: Cases) -> Result<Self> {
        let (forms, versions, (evidences, fits)) =
            (table.filled_forms(&cases)?, vec![0; cases.columns.len()], Default::default());
        let mut this = Self { table, baseline, cases, forms, versions, evidences, fits, work: 0 };
        this.update_versions();
        Ok(this)
    }

    /// From first guesses, which are their own baseline.
    pub fn guessed(table: &'a GappedTable<'a>, random: &mut Random) -> Result<Self> {
        let cases = table.rows.guesses(&table.schema, table.data, &table.likelihood.prior, random);
        Self::new(table, table.baseline(&[table.rows.values(&cases)])?, cases)
    }

    pub fn values(&self) -> GapValues {
        self.table.rows.values(&self.cases)
    }

    pub fn rebase(&mut self, baseline: &Arc<Baseline>) {
        if !Arc::ptr_eq(&self.baseline, baseline) {
            (self.baseline, self.evidences, self.fits) = (baseline.clone(), FxHashMap::default(), FxHashMap::default());
        }
    }

    /// Makes its own values its baseline.
    pub fn rebase_on_itself(&mut self) -> Result<()> {
        self.rebase(&self.table.baseline(&[self.values()])?);
        Ok(())
    }

    /// The likeliest form of a family on the baseline, at its centre.
    pub fn centre(&self, family @ (child, parents): (usize, &NodeSet)) -> Result<Conditional> {
        let GappedTable { surrogate, data, .. } = self.table;
        let centre = || {
            self.baseline
                .forms
                .shared_fit(surrogate, child, parents)
                .conditional(surrogate, &data.variables, family, None)
                .ok()
        };
        self.baseline
            .centres
            .get(&(child, parents.clone()), centre)
            .ok_or_else(|| fault!(TooLarge, "the table of '{}' is too large", data.variables[child].name))
    }

    /// To be called once cells or counts have changed.
    pub fn update_versions(&mut self) {
        let (rows, Cases { columns, weights, .. }) = (&self.table.rows, &self.cases);
        self.versions.fill(0);
        let mut add = |row: usize, node: usize| {
            let hash = mix(mix((row * columns.len() + node) as u64) ^ columns[node][row].to_bits());
            self.versions[node] = self.versions[node].wrapping_add(hash.wrapping_mul(weights[row]));
        };
        rows.cells().for_each(|(row, node)| add(row, node));
        rows.shared
            .iter()
            .for_each(|own| own.rows.clone().for_each(|row| own.gaps.iter().for_each(|node| add(row, node))));
        if self.fits.len() > 50 * self.versions.len() {
            self.fits.clear();
        }
    }

    fn version(&self, child: usize, parents: &NodeSet) -> u64 {
        parents.iter().chain([child]).fold(0, |sum, node| sum.wrapping_add(self.versions[node]))
    }

    fn fit(&mut self, child: usize, parents: &NodeSet) -> Arc<FamilyFit> {
        let (family, version) = ((child, parents.clone()), self.version(child, parents));
        if let Some((_, fit)) = self.fits.get(&family).filter(|(known, _)| *known == version) {
            return fit.clone();
        }
        let fit = Arc::new(self.table.refit(&self.baseline, &self.forms, (child, parents)));
        let size = fit.parameters();
        let passes = if self.table.is_anchored { 1 } else { 4 };
        self.work += passes * (5000 + size.pow(3) + self.cases.weights.len() * (20 + size * size / 6)) as u64;
        self.fits.insert(family, (version, fit.clone()));
        fit
    }

    pub fn log_evidence(&mut self, child: usize, parents: &NodeSet) -> f64 {
        let key = ((child, parents.clone()), self.version(child, parents));
        if let Some(&known) = self.evidences.get(&key) {
            return known;
        } else if self.evidences.len() >= MOST_EVIDENCES {
            self.evidences.clear();
        }
        let log_evidence = self.fit(child, parents).log_evidence();
        *self.evidences.entry(key).or_insert(log_evidence)
    }

    pub fn log_likelihood(&mut self, graph: &[NodeSet]) -> f64 {
        graph.iter().enumerate().map(|(child, parents)| self.log_evidence(child, parents)).sum()
    }

    pub fn draw_family(&mut self, child: usize, parents: &NodeSet, random: &mut Random) -> Result<Conditional> {
        self.fit(child, parents).conditional(
            &self.table.likelihood,
            &self.table.data.variables,
            (child, parents),
            Some(random),
        )
    }

    /// A draw of the parameters of every family that has a gap.
    pub fn draw_network(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<DrawnNetwork> {
        let (mut network, table) = (DrawnNetwork::new(graph.to_vec()), self.table);
        for (child, parents) in graph.iter().enumerate().filter(|(child, parents)| table.touches(*child, parents)) {
            let drawn = self.draw_family(child, parents, random)?;
            let is_tabulated = matches!(drawn, Conditional::Regression(_)) && table.is_worth_tabulating(child, parents);
            network.conditionals[child] =
                if is_tabulated { drawn.tabulated(child, parents, &mut Case::new(&table.schema)) } else { drawn };
        }
        Ok(network)
    }

    pub fn read(&self, row: usize, case: &mut Case) {
        for (node, (column, exposures)) in self.cases.columns.iter().zip(&self.cases.exposures).enumerate() {
            (case.values[node], case.exposures[node]) = (column[row], exposures.get(row).copied().unwrap_or(1.0));
        }
        self.forms.design.read(row, &case.values, &mut case.features);
    }

    /// Takes one cell from the case.
    pub fn write(&mut self, row: usize, node: usize, case: &Case) {
        let value = case.values[node];
        if std::mem::replace(&mut self.cases.columns[node][row], value) != value {
            Arc::make_mut(&mut self.forms.rows).columns[node][row] = case.schema.variables[node].code(value) as u16;
            self.forms.design_mut().set(row, node, value, &case.features);
        }
    }

    pub fn set_count(&mut self, row: usize, count: u64) {
        if std::mem::replace(&mut self.cases.weights[row], count) != count {
            Arc::make_mut(&mut self.forms.rows).weights[row] = count;
            self.forms.design_mut().set_count(row, &self.cases.row(row).values, count);
        }
    }

    /// The log density of the families with a gap, for each way to fill a shared row.
    pub fn log_ways(&self, own: &SharedRow, network: &DrawnNetwork, case: &mut Case) -> Vec<f64> {
        let involved: NodeSet = own.gaps.iter().flat_map(|node| network.children[node].iter().chain([node])).collect();
        let of_way = |row: usize| {
            self.read(row, case);
            network.log_density(involved.iter(), case)
        };
        own.rows.clone().map(of_way).collect()
    }

    /// Redraws every gap under these parameters.
    pub fn impute(&mut self, network: &DrawnNetwork, random: &mut Random) {
        let (GappedTable { rows, schema, .. }, mut counts) = (self.table, Vec::new());
        let mut case = Case::new(schema);
        for (row, gaps) in rows.single.iter().enumerate() {
            self.read(row, &mut case);
            network.redraw(gaps, &mut case, random, |_, _, _| {});
            gaps.iter().for_each(|node| self.write(row, node, &case));
            self.work += gaps.iter().map(|node| 150 + 150 * network.children[node].len() as u64).sum::<u64>();
        }
        for own in &rows.shared {
            let mut shares = self.log_ways(own, network, &mut case);
            if normalise_logs(&mut shares).is_finite() {
                counts.resize(shares.len(), 0);
                multinomial(random, own.copies, &shares, &mut counts);
                own.rows.clone().zip(&counts).for_each(|(row, &count)| self.set_count(row, count));
            }
            self.work += 300 * shares.len() as u64;
        }
        self.update_versions();
    }

    /// The Gibbs step: parameters given the completed rows, and then gaps given those.
    pub fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let network = self.draw_network(graph, random)?;
        self.impute(&network, random);
        Ok(())
    }
}
